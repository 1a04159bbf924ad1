// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "tools/diff/identities.h"

/* Not compared by default: their paths depend on alignment, the clock and the order of threads. */
static const char *const system_files[] = {
	"ld-*.so*",	   "ld.so*",	   "libc.so*", "libc-[0-9]*.so", "libc.musl*",
	"libpthread*.so*", "libgcc_s.so*", "\\[vdso]", "\\[vsyscall]",	 NULL,
};

/* The same code in a static program, and the stubs that bind lazily. */
static const char *const system_functions[] = {
	"*@plt",    "__str*",	 "__stp*",	 "__mem*",     "__rawmemchr*", "__wcs*",
	"__wmem*",  "pthread_*", "__pthread_*",	 "__lll_*",    "__futex_*",    "_dl_*",
	"__libc_*", "__nptl_*",	 "start_thread", "__tunable*", NULL,
};

static const char *const scheduler_functions[] = {
	"schedule", "__schedule", "preempt_schedule*", "__cond_resched", NULL,
};

static bool is_named(const char *const *names, size_t count, const struct function *function)
{
	const struct selection selection = { .functions = { .items = (const char **)names,
							    .count = count } };

	return names_function(&selection, function->name, function->place.symbol);
}

static const struct region *region_of(const struct run *run, u32 block)
{
	return image_region(&run->timeline.trace->image,
			    run->timeline.flow.graph.blocks[block].region);
}

static bool is_in_kernel(const struct run *run, u32 block)
{
	const struct image *image = &run->timeline.trace->image;
	u64 start;

	return image_locate(image, &image->nothing, region_of(run, block)->id, &start) &&
	       (s64)start < 0;
}

bool is_compared_code(const struct run *run, u32 block, struct place place)
{
	return run->options->system ||
	       !(is_in_kernel(run, block) ||
		 matches_any(system_files, region_of(run, block)->file->whole.name) ||
		 (place.named && matches_any(system_functions, place.symbol->name)));
}

u8 treatment_of(const struct run *run, const struct function *function)
{
	const struct diff_options *options = run->options;
	u8 treatment = TREAT_KNOWN;

	if (is_compared_code(run, function->block, function->place))
		treatment |= TREAT_COMPARED;
	if (is_named(options->ignored.items, options->ignored.count, function) ||
	    (is_in_kernel(run, function->block) &&
	     matches_any(scheduler_functions, function->name)))
		treatment |= TREAT_IGNORED;
	if (options->from && is_named(&options->from, 1, function))
		treatment |= TREAT_AS_START;
	return treatment;
}

u64 place_identity(struct place place)
{
	if (!place.symbol)
		return 0;
	return mix(mix(0, place.named ? hash_bytes(place.symbol->name, place.symbol->name_length) :
					place.symbol->size),
		   place.offset);
}

u64 start_identity(const struct run *run, struct names *names, u32 block)
{
	_Atomic u64 *known = &run->blocks[block].start;
	u64 identity = atomic_load_explicit(known, memory_order_relaxed);

	if (unlikely(!identity)) {
		identity = place_identity(place_in_block(names, block, 0));
		atomic_store_explicit(known, identity, memory_order_relaxed);
	}
	return identity;
}

/* An interrupt may split a block, so a branch is identified by its own address, not its block's. */
u64 end_identity(const struct run *run, struct names *names, u32 id)
{
	const struct block *block = &names->graph->blocks[id];
	_Atomic u64 *known = &run->blocks[id].branch;
	u64 identity = atomic_load_explicit(known, memory_order_relaxed);

	if (unlikely(!identity)) {
		identity =
			place_identity(place_in_block(names, id, block->size - block->last_length));
		atomic_store_explicit(known, identity, memory_order_relaxed);
	}
	return identity;
}

u64 branch_identity(const struct run *run, struct names *names, u32 from, enum move_kind kind,
		    u32 to)
{
	u64 branch = end_identity(run, names, from);

	return kind == MOVE_INDIRECT ? indirect_identity(branch, start_identity(run, names, to)) :
				       mix(branch, kind);
}

/* Orders threads by creation. IDs increase from that of the first process, and may wrap. */
static int order_by_age(const void *left, const void *right, void *first)
{
	const struct sideband_event *a = left, *b = right;

	return compare(a->tid - *(u64 *)first, b->tid - *(u64 *)first);
}

/* Thread IDs differ between runs, so threads are identified by parent and order of creation. */
void trace_lineages(struct run *run)
{
	const struct capture *capture = &run->timeline.trace->capture;
	struct table lineages = {}, nr_children = {};
	VEC(struct sideband_event) forks = {};

	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_FORK)
			*vec_push(&forks) = *event;
	/* The emulator records a thread when it first runs, not when it is created. */
	if (capture->header.emulated && forks.count)
		qsort_r(forks.items, forks.count, sizeof(*forks.items), order_by_age,
			&capture->events.items->pid);
	vec_for_each(event, &forks) {
		size_t parent, child;
		void **count;

		parent = (size_t)table_get(&lineages, &event->parent_tid, sizeof(u64));
		count = table_slot(&nr_children, &event->parent_tid, sizeof(u64));
		*count = (void *)((size_t)*count + 1);
		child = mix(parent, (size_t)*count);
		*table_slot(&lineages, &event->tid, sizeof(u64)) = (void *)child;
	}
	vec_for_each(thread_log, &run->thread_logs)
		if (*thread_log)
			(*thread_log)->lineage = (size_t)table_get(
				&lineages, &(*thread_log)->first.thread->tid, sizeof(u64));
	table_free(&lineages, NULL);
	table_free(&nr_children, NULL);
	vec_free(&forks);
}
