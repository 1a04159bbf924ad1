// SPDX-License-Identifier: GPL-2.0
/*
 * Prints the end of each ring to the kernel's log, in the format of simple-pt-crash.h.  Consoles
 * lose and garble lines, so each line has its position and a checksum.  Both are in angle brackets,
 * which simple-pt's base64log.py skips.
 * Context: any, unless a function says otherwise.
 */
#include <linux/base64.h>
#include <linux/crc32.h>
#include <linux/hash.h>
#include <linux/nmi.h>
#include <linux/timekeeping.h>

#include "core/config.h"
#include "core/cpu.h"
#include "core/freeze.h"
#include "core/hook.h"
#include "core/trace.h"
#include "crash/crash.h"

#define DUMP_ID_BITS 24
#define MAX_HEADING  180
#define MAX_PAYLOAD  576

struct description {
	struct simple_pt_log_info info;
	struct simple_pt_caps caps;
};

static_assert(sizeof(struct description) <= MAX_PAYLOAD);
static_assert(sizeof(struct simple_pt_module) <= MAX_PAYLOAD);
static_assert(sizeof(struct simple_pt_patching) <= MAX_PAYLOAD);

static u64 kernel_text;

static __printf(3, 4) void print_line(const void *bytes, size_t size, const char *heading, ...)
{
	char line[MAX_HEADING + 4 * DIV_ROUND_UP(MAX_PAYLOAD, 3)];
	va_list arguments;
	int length;

	va_start(arguments, heading);
	length = vscnprintf(line, MAX_HEADING, heading, arguments);
	va_end(arguments);
	length += base64_encode(bytes, size, line + length, true, BASE64_STD);
	/* Not pr_info(): old scripts look for the markers at the start of a line. */
	_printk(KERN_INFO "%.*s<%08x>\n", length, line, crc32_be(~0, line, length));
	/* A serial console takes ten milliseconds for each line. */
	touch_nmi_watchdog();
}

static u8 byte_at(const struct spt_buffer *buffer, u64 position)
{
	u64 offset = position % buffer->size;
	size_t region_size = spt_region_size(buffer);

	return buffer->regions[offset / region_size].bytes[offset % region_size];
}

/* Goes back from @end by @count sync points, or as far as allowed, and returns the position. */
static u64 find_start(const struct spt_buffer *buffer, u64 end, unsigned int count)
{
	u64 limit = end - min3(end, buffer->size, (u64)SIMPLE_PT_LOG_MAX_BYTES);
	u8 window[SPT_SYNC_WINDOW] = {};
	u64 start = end;

	while (count && start > limit) {
		memmove(window + 1, window, sizeof(window) - 1);
		window[0] = byte_at(buffer, --start);
		count -= spt_hardware.is_sync(window);
	}
	return start;
}

static void print_trace(const struct spt_buffer *buffer, u32 dump, unsigned int cpu, u64 start,
			u64 end)
{
	u8 bytes[SIMPLE_PT_LOG_LINE_BYTES];

	for (; start < end; start += sizeof(bytes)) {
		size_t i, size = min_t(u64, end - start, sizeof(bytes));

		for (i = 0; i < size; i++)
			bytes[i] = byte_at(buffer, start + i);
		print_line(bytes, size, SIMPLE_PT_LOG_DATA "%06x %u %llx>", dump, cpu, start);
	}
}

/*
 * Returns how many sync points to print with @cpu, and sets @info->flags.
 *
 * CPUs may share a ring, which is complete only when the last of them has stopped.  It is printed
 * with the first of them, with @psbs sync points for each CPU.
 */
static unsigned int look_at_users(struct spt_rings *rings, unsigned int cpu, unsigned int psbs,
				  struct simple_pt_log_info *info)
{
	unsigned int other, count = 0;
	bool first = true;

	info->flags = 0;
	for_each_possible_cpu(other) {
		if (spt_rings_find(rings, other) != spt_rings_find(rings, cpu))
			continue;
		if (spt_cpu_is_enabled(other))
			info->flags = SIMPLE_PT_LOG_UNFINISHED;
		first &= other >= cpu;
		count += min(psbs, UINT_MAX - count);
	}
	return first ? count : 0;
}

static bool print_cpu(struct spt_rings *rings, u32 dump, unsigned int cpu,
		      struct description *description, unsigned int psbs)
{
	const struct spt_ring *ring = spt_rings_find(rings, cpu);
	const struct simple_pt_caps *caps = spt_cpu_caps(cpu);
	struct simple_pt_log_info *info = &description->info;

	if (!ring || !caps)
		return true;
	description->caps = *caps;
	psbs = look_at_users(rings, cpu, psbs, info);
	info->control = ring->control;
	/* Pairs with the hardware's disable(). */
	info->end = smp_load_acquire(&ring->buffer->written);
	info->start = find_start(ring->buffer, info->end, psbs);

	print_line(description, sizeof(*description),
		   SIMPLE_PT_LOG_START "%llx CPU %u ID %06x INFO ", info->start, cpu, dump);
	print_trace(ring->buffer, dump, cpu, info->start, info->end);
	print_line(description, sizeof(*description), SIMPLE_PT_LOG_END "%llx CPU %u ID %06x INFO ",
		   info->end, cpu, dump);
	return !info->flags;
}

static void print_changed_modules(u32 dump, const struct spt_modules *modules, unsigned int count)
{
	const struct simple_pt_module *module = modules->list;
	unsigned int i;

	if (count && modules->patching.size)
		print_line(&modules->patching, sizeof(modules->patching),
			   SIMPLE_PT_LOG_PATCHING "%06x ", dump);
	for (i = 0; i < min_t(unsigned int, count, ARRAY_SIZE(modules->list)); i++, module++)
		print_line(module, module->size,
			   SIMPLE_PT_LOG_MODULE "%06x %x %llx %llx %*phN%s %s ", dump, i,
			   module->text, module->text_size, (int)module->build_id_size,
			   module->build_id, module->build_id_size ? "" : "-", module->name);
}

/*
 * Returns false if a CPU was still tracing.  The CPU that crashed is printed first, which gives the
 * others time to stop.
 */
bool spt_log_rings(struct spt_rings *rings, const struct simple_pt_state *cause, unsigned int psbs)
{
	u32 dump = hash_64(ktime_get_mono_fast_ns() ^ cause->id, DUMP_ID_BITS);
	struct description description = { {
		.size = sizeof(description.info),
		.kernel_text = kernel_text,
		.trace_id = cause->id,
		.event = cause->event,
		.cpu = cause->cpu,
		.address = cause->address,
	} };
	const struct spt_modules *modules = spt_modules_get();
	/* Pairs with find_entry() in modules.c. */
	unsigned int cpu, nr_modules = smp_load_acquire(&modules->count);
	bool complete;

	description.info.nr_modules = nr_modules;
	description.info.last_patch = READ_ONCE(modules->last_patch);
	print_changed_modules(dump, modules, nr_modules);
	complete = print_cpu(rings, dump, cause->cpu, &description, psbs);
	for_each_possible_cpu(cpu) {
		if (cpu != cause->cpu)
			complete &= print_cpu(rings, dump, cpu, &description, psbs);
	}
	print_changed_modules(dump, modules, nr_modules);
	return complete;
}

/* The trace goes on afterwards.  Context: process. */
void spt_log_on_request(unsigned int psbs)
{
	struct simple_pt_state state;
	struct spt_view view;

	spt_pause();
	spt_trace_get_state(&state);
	if (!(state.flags & SIMPLE_PT_STATUS_FROZEN))
		state.event = SIMPLE_PT_ON_REQUEST;
	spt_trace_view(&view);
	spt_log_rings(view.rings, &state, psbs);
	spt_rings_put(view.rings);
	spt_resume();
}

/* Context: process. */
void spt_log_init(void)
{
	struct simple_pt_refusal why;

	/* If this fails, a log can be decoded only with the code that "spt start" saved. */
	spt_parse_address("_stext", false, &kernel_text, &why);
}
