// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/capture/jitdump.h"
#include "record/host/jit-code.h"
#include "record/host/proc.h"

#define MAP_PATH "/tmp/perf-%llu.map"

struct compiler {
	u64 pid;
	u64 since;
	char *dump_path;
	int dump; /* opened early, before its container can go away; or -1 */
	struct jit_memory memory;
};

static struct compiler *compiler_of(struct jit_collector *collector,
				    const struct sideband_event *mapping)
{
	void **slot = table_slot(&collector->compilers, &mapping->pid, sizeof(mapping->pid));
	struct compiler *compiler = *slot;

	if (!compiler) {
		*slot = compiler = xcalloc(1, sizeof(*compiler));
		*compiler = (struct compiler){ .pid = mapping->pid,
					       .since = mapping->time,
					       .dump = -1 };
	}
	return compiler;
}

void jit_note_anonymous(struct jit_collector *collector, const struct sideband_event *mapping)
{
	compiler_of(collector, mapping);
}

void jit_note_dump(struct jit_collector *collector, const struct sideband_event *mapping)
{
	__autofree char *in_its_root = xasprintf("/proc/%llu/root%s", mapping->pid, mapping->path);
	struct compiler *compiler = compiler_of(collector, mapping);

	if (compiler->dump >= 0)
		return;
	free(compiler->dump_path);
	compiler->dump_path = xstrdup(mapping->path);
	/* An earlier program of this process may have had anonymous code too. */
	compiler->since = mapping->time;
	compiler->dump = open_regular(in_its_root, O_NOFOLLOW);
	if (compiler->dump < 0)
		compiler->dump = open_regular(mapping->path, O_NOFOLLOW);
}

void jit_find_dump(struct jit_collector *collector, const struct sideband_event *anonymous)
{
	__autofree char *path = xasprintf("/proc/%llu/maps", anonymous->tid);
	PROC_MAPS(maps, fopen(path, "re"));
	struct sideband_event dump = *anonymous;
	struct task_event found;

	while (proc_maps_next(&maps, &found)) {
		dump.path = found.sideband.path;
		if (is_jitdump_path(dump.path))
			jit_note_dump(collector, &dump);
	}
}

void jit_note_fork(struct jit_collector *collector, u64 pid, u64 monotonic_ns)
{
	*table_slot(&collector->fork_times, &pid, sizeof(pid)) = (void *)(size_t)monotonic_ns;
}

bool jit_has_dump(const struct jit_collector *collector, u64 pid)
{
	const struct compiler *compiler = table_get(&collector->compilers, &pid, sizeof(pid));

	return compiler && compiler->dump_path;
}

struct jit_memory *jit_memory_of(const struct jit_collector *collector, u64 pid)
{
	struct compiler *compiler = table_get(&collector->compilers, &pid, sizeof(pid));

	return compiler ? &compiler->memory : NULL;
}

/* The map's name has the PID as seen in the process's own namespace, as does the dump's. */
static char *find_map(const struct compiler *compiler)
{
	const char *number = compiler->dump_path ? strrchr(compiler->dump_path, '-') + 1 : NULL;
	u64 own_pid = number ? strtoull(number, NULL, 10) : compiler->pid;
	__autofree char *in_its_root =
		xasprintf("/proc/%llu/root" MAP_PATH, compiler->pid, own_pid);
	__autofree char *here = xasprintf(MAP_PATH, compiler->pid);

	if (!access(in_its_root, R_OK))
		return xstrdup(in_its_root);
	return access(here, R_OK) ? NULL : xstrdup(here);
}

static void read_map(const struct compiler *compiler, struct capture_writer *capture,
		     struct lines *map, struct jit_functions *functions)
{
	__autofree char *path = find_map(compiler);
	size_t nr_bad;

	if (!path || lines_open(map, path, AT_FDCWD, path, O_NOFOLLOW))
		return;
	nr_bad = perf_map_parse(functions, map);
	if (nr_bad)
		capture_warn(capture, "%s has %zu line%s other than 'ADDRESS SIZE NAME'", path,
			     nr_bad, plural(nr_bad));
}

/* Returns the name of the dump's copy in the capture, or NULL. */
static const char *read_dump(const struct compiler *compiler, struct capture_writer *capture,
			     struct mapped_file *dump, struct jit_functions *functions)
{
	const char *fault;

	if (!compiler->dump_path)
		return NULL;
	if (compiler->dump < 0 || map_fd(compiler->dump, dump))
		fault = "it was deleted or unreadable";
	else
		fault = jitdump_parse(functions, dump->data, dump->size);
	if (fault)
		capture_warn(capture,
			     "cannot use all of %s: %s; some compiled code will show as gaps",
			     compiler->dump_path, fault);
	return functions->list.count ? capture_store_bytes(capture, dump->data, dump->size) : NULL;
}

static bool can_date(const struct jit_collector *collector, const struct jit_functions *functions)
{
	return functions->arch_clock ? collector->has_arch_clock : collector->clock.count;
}

static u64 time_of(const struct jit_collector *collector, const struct jit_functions *functions,
		   const struct jit_function *function)
{
	if (!function->offset || !can_date(collector, functions))
		return 0;
	if (functions->arch_clock)
		return function->timestamp;
	return clock_convert(collector->clock.items, collector->clock.count, function->timestamp);
}

/*
 * If the dump is inherited from a parent, returns the time of the fork: the parent's later records
 * do not apply to this process. Otherwise returns U64_MAX.
 */
static u64 parting_time(const struct jit_collector *collector, const struct compiler *compiler)
{
	u64 forked =
		(size_t)table_get(&collector->fork_times, &compiler->pid, sizeof(compiler->pid));
	__autofree char *own = xasprintf("/jit-%llu.dump", compiler->pid);

	return forked && compiler->dump_path && !has_suffix(compiler->dump_path, own) ? forked :
											U64_MAX;
}

static void store(const struct jit_collector *collector, const struct compiler *compiler,
		  struct capture_writer *capture)
{
	__cleanup(unmap_file) struct mapped_file dump = {};
	struct jit_functions functions = {};
	const char *code = read_dump(compiler, capture, &dump, &functions);
	u64 parted = parting_time(collector, compiler);
	__autovec VEC(struct sideband_event) dated = {};
	struct lines map = {};

	if (code && !can_date(collector, &functions))
		capture_warn(
			capture,
			"cannot relate the times in %s to the trace's; where it reuses an address, all is decoded as the last code there",
			compiler->dump_path);
	read_map(compiler, capture, &map, &functions);
	vec_for_each(function, &functions.list) {
		u64 time = time_of(collector, &functions, function);
		struct sideband_event event = {
			.kind = SIDEBAND_JIT,
			/* Entries with code must sort after those that only give a name. */
			.time = max(time, compiler->since + !!function->offset),
			.pid = compiler->pid,
			.tid = compiler->pid,
			.address = function->address,
			.length = function->size,
			.offset = function->offset,
			.name = function->name,
			.code = function->offset ? code : NULL,
			.sequence = function - functions.list.items,
		};

		if (function->timestamp > parted && !functions.arch_clock &&
		    function->pid != compiler->pid)
			continue;
		/* A child has not seen what its parent patched. */
		event.verified =
			time && parted == U64_MAX && jit_memory_covers(&compiler->memory, &event);
		capture_add_event(capture, &event);
		if (time && event.code && compiler->memory.changes.count)
			*vec_push(&dated) = event;
	}
	vec_sort(&dated, order_sideband_events);
	jit_memory_store(&compiler->memory, dated.items, dated.count, dump.data, capture);
	vec_free(&functions.list);
	free(map.text);
}

static void free_compiler(void *pointer)
{
	struct compiler *compiler = pointer;

	close_indirect(&compiler->dump);
	jit_memory_free(&compiler->memory);
	free(compiler->dump_path);
	free(compiler);
}

void jit_finish(struct jit_collector *collector, struct capture_writer *capture)
{
	table_for_each(compiler, &collector->compilers)
		store(collector, compiler->value, capture);
	table_free(&collector->compilers, free_compiler);
	table_free(&collector->fork_times, NULL);
	vec_free(&collector->clock);
}
