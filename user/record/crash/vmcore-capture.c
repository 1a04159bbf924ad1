// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/task-event.h"
#include "lib/format/crash/vmcore.h"
#include "record/crash/vmcore-capture.h"
#include "record/host/kernel-code.h"
#include "record/module/device.h"

/* struct notifier_block, which has not changed in decades. */
#define NOTIFIER_NEXT 8
#define NOTIFIER_SIZE 24
/* The list's head begins with a lock, whose size depends on how the kernel was built. */
#define MAX_LOCK_SIZE 128
#define MAX_NOTIFIERS 256

#define MAX_RING_SIZE (2 * GIB)

struct reader {
	struct vmcore vmcore;
	struct simple_pt_index index;
	struct capture_writer *capture;
	char *symbols; /* as /proc/kallsyms had them */
	size_t symbols_size;
	struct table build_ids; /* of the modules, by name */
	struct module_history history;
	u64 rings;
	u64 bytes;
	unsigned int nr_streams;
};

static u64 find_data(const struct reader *reader, const char *name)
{
	for (const char *type = "dDbB"; *type; type++) {
		__autofree char *ending = xasprintf(" %c %s\n", *type, name);
		const char *found = strstr(reader->symbols, ending);

		/* Each address has sixteen digits. */
		if (found)
			return strtoull(found - 16, NULL, 16);
	}
	return 0;
}

static int find_index(struct reader *reader)
{
	u64 head = find_data(reader, "panic_notifier_list");
	struct vmcore *vmcore = &reader->vmcore;

	if (!head)
		return fail(
			"the kernel in %s was built without CONFIG_KALLSYMS_ALL, so its trace cannot be found",
			vmcore->path);
	for (u64 word = head; word <= head + MAX_LOCK_SIZE; word += sizeof(u64)) {
		u64 block = vmcore_word(vmcore, word);

		for (int i = 0; block && i < MAX_NOTIFIERS; i++) {
			vmcore_structure(vmcore, block + NOTIFIER_SIZE, &reader->index,
					 sizeof(reader->index));
			if (reader->index.magic == SIMPLE_PT_INDEX_MAGIC)
				return 0;
			block = vmcore_word(vmcore, block + NOTIFIER_NEXT);
		}
	}
	return fail(
		"the kernel in %s had not loaded spt's module; load it and run 'spt start' before the next crash",
		vmcore->path);
}

/* An older module's index leads to none. */
static void read_history(struct reader *reader)
{
	const struct simple_pt_index *index = &reader->index;
	struct module_history *history = &reader->history;
	struct vmcore *vmcore = &reader->vmcore;
	u64 count = min(vmcore_word(vmcore, index->modules_count), (u64)SIMPLE_PT_LOG_MAX_MODULES);

	history->forgotten = vmcore_word(vmcore, index->modules_forgotten);
	vmcore_structure(vmcore, index->patching, &history->kernel.patching,
			 sizeof(history->kernel.patching));
	for (u64 i = 0; i < count; i++) {
		struct changed_module *module = vec_push(&history->modules);
		struct simple_pt_module *facts = &module->facts;
		__autofree char *build_id = NULL;

		vmcore_structure(vmcore, index->modules + i * index->modules_stride, facts,
				 sizeof(*facts));
		facts->name[sizeof(facts->name) - 1] = '\0';
		build_id = build_id_text(facts->build_id,
					 min(facts->build_id_size, (u64)sizeof(facts->build_id)));
		snprintf(module->build_id, sizeof(module->build_id), "%s",
			 *build_id ? build_id : "-");
	}
}

static int read_tables(struct reader *reader)
{
	__autofclose FILE *list = open_memstream(&reader->symbols, &reader->symbols_size);
	struct vmcore *vmcore = &reader->vmcore;

	if (!list)
		die("out of memory");
	if (vmcore_list_kernel(vmcore, list) || fflush(list) || find_index(reader))
		return -1;
	reader->rings = vmcore_word(vmcore, reader->index.rings);
	if (!reader->rings)
		return fail(
			"no trace was running when the kernel in %s crashed; run 'spt start' before the next crash",
			vmcore->path);
	vmcore_list_modules(vmcore, &reader->index, find_data(reader, "modules"), list,
			    &reader->build_ids);
	read_history(reader);
	return 0;
}

static u64 per_cpu(struct reader *reader, u64 address, u64 cpu)
{
	return address +
	       vmcore_word(&reader->vmcore, reader->index.per_cpu_offsets + cpu * sizeof(u64));
}

/* A page that the dump lacks is a gap. */
static void copy_ring(struct reader *reader, u64 buffer, u64 size, u64 region_size,
		      const char *file)
{
	const struct simple_pt_index *index = &reader->index;
	struct vmcore *vmcore = &reader->vmcore;
	u64 end = vmcore_word(vmcore, buffer + index->buffer_written);
	u64 position = end - min(end, size), saved = 0, missing = 0;
	u8 bytes[4096];

	if (position)
		capture_add_break(reader->capture,
				  &(struct stream_break){ file, 0, position, .cause = "wrap" });
	for (size_t part; position < end; position += part) {
		u64 offset = position % size;
		u64 region =
			vmcore_word(vmcore, buffer + index->buffer_regions +
						    offset / region_size * index->region_stride);
		bool found;

		part = min(end - position, sizeof(bytes) - offset % sizeof(bytes));
		found = vmcore_read(vmcore, region + offset % region_size, bytes, part);
		missing += found ? 0 : part;
		if (missing && (found || position + part == end)) {
			capture_add_break(reader->capture,
					  &(struct stream_break){ file, saved, missing,
								  .cause = BREAK_DAMAGE });
			missing = 0;
		}
		if (found && capture_append(reader->capture, file, bytes, part))
			return;
		saved += found ? part : 0;
	}
	reader->bytes += saved;
}

static void save_cpu(struct reader *reader, u64 cpu, u64 ring)
{
	__autofree char *file = xasprintf("cpu%llu" CAPTURE_STREAM_SUFFIX, cpu);
	const struct simple_pt_index *index = &reader->index;
	struct vmcore *vmcore = &reader->vmcore;
	u64 buffer = vmcore_word(vmcore, ring + index->ring_buffer);
	u64 size = vmcore_word(vmcore, buffer + index->buffer_size);
	u64 nr_regions = vmcore_number(vmcore, buffer + index->buffer_nr_regions, sizeof(u32));
	struct simple_pt_caps caps;
	struct stream_info stream;
	struct clock_pair pair;

	if (!nr_regions || size < nr_regions || size > MAX_RING_SIZE || size % 4096) {
		capture_warn(reader->capture,
			     "the ring of CPU %llu is missing from the dump, or damaged", cpu);
		return;
	}
	vmcore_structure(vmcore, per_cpu(reader, index->per_cpu_caps, cpu), &caps, sizeof(caps));
	caps.cpu = cpu;
	stream = module_stream(&caps, vmcore_word(vmcore, ring + index->ring_control), file);
	capture_add_stream(reader->capture, &stream);
	if (module_history_note_stream(&reader->history, &stream, &pair))
		capture_add_clock_pair(reader->capture, &pair);
	copy_ring(reader, buffer, size, size / nr_regions, file);
	reader->nr_streams++;
	if (vmcore_number(vmcore, per_cpu(reader, index->per_cpu_enabled, cpu), 1))
		capture_warn(reader->capture, CPU_HAD_NOT_STOPPED, cpu);
}

static void learn_functions(struct host_kernel *kernel, const struct kernel_text *text)
{
	for (const struct kernel_symbol *symbol = text->symbols;
	     symbol < text->symbols + text->nr_symbols; symbol++) {
		u64 offset = symbol->address - text->symbols->address;

		if (symbol->global && offset < text->size)
			host_kernel_add_function(
				kernel, symbol->name, symbol->address,
				(struct bytes){ text->bytes + offset, text->size - offset });
	}
}

/* Where modules come and go, the dump's code holds only from the latest change on. */
static void save_text(void *context, const struct kernel_text *text)
{
	struct reader *reader = context;
	const char *owner = text->symbols->owner;
	u64 address = text->symbols->address;
	u64 since = *owner ? module_history_since(&reader->history, address, text->size) : 0;
	__autofree char *kernel_id = *owner ? NULL : vmcore_note(&reader->vmcore, "BUILD-ID");
	struct sideband_event event = {
		.kind = SIDEBAND_KERNEL,
		.address = address,
		.length = text->size,
		.path = FREED_PATH,
	};

	if (since)
		capture_add_event(reader->capture, &event);
	if (since == U64_MAX) {
		capture_warn(
			reader->capture,
			"other code has been where %s is, and the trace has no times to tell them apart; it will not decode",
			text->path);
		return;
	}
	event.time = since;
	event.path = text->path;
	event.build_id = kernel_id ?: table_get(&reader->build_ids, owner, strlen(owner));
	if (text->bytes) {
		event.code = kernel_elf_store(reader->capture, text);
		event.offset = KERNEL_ELF_TEXT_OFFSET;
		learn_functions(&reader->history.kernel, text);
	} else {
		capture_warn(reader->capture, "the dump lacks the code of %s; it will not decode",
			     text->path);
	}
	capture_add_event(reader->capture, &event);
}

static void save_change(void *context, const struct sideband_event *event)
{
	struct capture_writer *capture = context;
	struct sideband_event record = *event;

	if (event->new_bytes.size) {
		record.length = event->new_bytes.size;
		record.code = capture_store_bytes(capture, event->new_bytes.data, record.length);
	}
	capture_add_event(capture, &record);
}

static int save_kernel(struct reader *reader, const struct module_paths *modules)
{
	__cleanup(kernel_symbols_free) struct kernel_symbols symbols = {};
	struct sideband_event last_patch = { .kind = SIDEBAND_PATCH,
					     .time = vmcore_word(&reader->vmcore,
								 reader->index.last_patch) };

	if (last_patch.time)
		capture_add_event(reader->capture, &last_patch);
	kernel_symbols_parse(&symbols, reader->symbols);
	reader->symbols = NULL;
	kernel_text_visit(&reader->vmcore.memory, &symbols, save_text, reader);
	reader->history.context = reader->capture;
	return module_history_replay(&reader->history, modules);
}

static int save(struct reader *reader, const char *output, const struct module_paths *modules)
{
	const struct simple_pt_index *index = &reader->index;
	struct vmcore *vmcore = &reader->vmcore;
	struct simple_pt_state state;
	struct simple_pt_caps caps;
	struct capture_crash crash;

	vmcore_structure(vmcore, per_cpu(reader, index->per_cpu_caps, 0), &caps, sizeof(caps));
	reader->capture = capture_create(
		output, &(struct capture_header){
				.source = "vmcore", .arch = "x86_64", .clock_hz = caps.clock_hz });
	if (!reader->capture)
		return -1;
	vmcore_structure(vmcore, index->state, &state, sizeof(state));
	crash = module_crash(state.event, state.cpu, state.address);
	capture_add_crash(reader->capture, &crash);
	for (u64 cpu = 0; cpu < min(index->nr_cpus, (u64)SIMPLE_PT_MAX_CPUS); cpu++) {
		u64 ring = vmcore_word(vmcore,
				       reader->rings + index->rings_of_cpu + cpu * sizeof(u64));

		if (ring)
			save_cpu(reader, cpu, ring);
	}
	if (!reader->bytes) {
		capture_discard(reader->capture);
		return fail("the rings in %s are empty, or were left out of it", vmcore->path);
	}
	if (save_kernel(reader, modules)) {
		capture_discard(reader->capture);
		return -1;
	}
	if (capture_commit(reader->capture))
		return -1;
	notice("saved %llu bytes of trace from %u CPU%s in %s", reader->bytes, reader->nr_streams,
	       plural(reader->nr_streams), output);
	return 0;
}

int vmcore_dump(const char *path, const char *output, const struct module_paths *modules)
{
	struct reader reader = { .history = { .knows_end = true, .add_event = save_change } };
	int error = vmcore_open(&reader.vmcore, path) ?:
			    read_tables(&reader)      ?:
							save(&reader, output, modules);

	module_history_free(&reader.history);
	table_free(&reader.build_ids, free);
	free(reader.symbols);
	vmcore_close(&reader.vmcore);
	return error;
}
