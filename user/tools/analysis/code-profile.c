// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "tools/analysis/code-profile.h"
#include "tools/analysis/inlined-stacks.h"

/* Calls are told apart by the count at their site. Those without one have these in its place. */
#define SITE_CALLER	  BIT(29)
#define SITE_COPY	  BIT(30)
#define SITE_ASYNCHRONOUS BIT(31)

static const struct graph *graph_of(const struct code_profile *profile)
{
	return &profile->counts.stacks.timeline->flow.graph;
}

/*
 * The versions of a compiled function share their unchanged blocks, so no count belongs to one
 * version. All are put at their addresses in the last.
 */
static const struct region *listed_region(const struct code_profile *profile, u32 id)
{
	const struct block *block = &graph_of(profile)->blocks[id];
	const struct region *region = image_region(graph_of(profile)->image, block->region);
	const struct mapping *last;

	if (!region->origin)
		return region;
	last = overlay_find(region->overlay, region->address + block->offset, UNKNOWN_TIME, NULL);
	return last->origin == region->origin && last->region ? last->region : region;
}

struct code_place block_place(const struct code_profile *profile, u32 id)
{
	const struct block *block = &graph_of(profile)->blocks[id];
	const struct region *region = image_region(graph_of(profile)->image, block->region);
	const struct region *listed = listed_region(profile, id);

	return (struct code_place){ NULL, listed->file,
				    listed->offset + (region->address - listed->address) +
					    block->offset };
}

static struct code_place place_of_branch(const struct code_profile *profile, u32 index)
{
	const struct block_count *count = &profile->counts.all.items[index];
	const struct block *block = &graph_of(profile)->blocks[count->block];
	struct code_place place = block_place(profile, count->block);

	place.function = count->function;
	place.offset += block->size - block->last_length;
	return place;
}

static struct call_arc new_call_arc(struct code_profile *profile, const struct frame *frame,
				    u32 site)
{
	struct call_arc arc = {
		.site.function = running_function(frame - 1),
		.caller = frame[-1].function,
		.callee = frame->function,
		.copy = frame->function->inlined ? frame->copy : NULL,
		.is_asynchronous = frame->kind == FRAME_INTERRUPT,
	};

	if (site && !arc.copy)
		arc.site = place_of_branch(profile, site);
	return arc;
}

static void book_call(struct block_counts *counts, const struct frame *frame, u32 site,
		      struct cost cost)
{
	struct code_profile *profile = container_of(counts, struct code_profile, counts);
	struct call_arc *arc;
	u32 key = site;
	u64 *number;

	if (frame->function->inlined)
		key = SITE_COPY | frame->copy->id;
	else if (!site)
		key = SITE_CALLER | frame[-1].function->id;
	if (frame->kind == FRAME_INTERRUPT)
		key |= SITE_ASYNCHRONOUS;
	number = id_map_slot(&profile->calls_by_site, key, frame->function->id);
	if (!*number) {
		*vec_push(&profile->calls) = new_call_arc(profile, frame, site);
		*number = profile->calls.count;
	}
	arc = &profile->calls.items[*number - 1];
	arc->calls += is_call(frame);
	cost_add(&arc->cost, cost);
}

struct view *code_profile_init(struct code_profile *profile, const struct selection *selection)
{
	*profile = (struct code_profile){ .counts.book_call = book_call };
	return block_counts_init(&profile->counts, (struct stack_view){}, selection);
}

int order_code_places(const struct code_place *a, const struct code_place *b)
{
	if (a->function != b->function)
		return compare(a->function->id, b->function->id);
	if (a->file == b->file)
		return compare(a->offset, b->offset);
	if (!a->file || !b->file)
		return a->file ? 1 : -1;
	return strcmp(a->file->path, b->file->path) ?: compare(a->file, b->file);
}

/* Code that was patched has several instructions at one place, which count as one. */
static int order_instructions(const void *left, const void *right)
{
	const struct instruction_profile *a = left, *b = right;

	return order_code_places(&a->place, &b->place) ?: compare(b->runs, a->runs);
}

static void add_block(struct code_profile *profile, const struct block_count *count)
{
	const struct graph *graph = graph_of(profile);
	const struct block *block = &graph->blocks[count->block];
	struct code_place place = block_place(profile, count->block);

	place.function = count->function;
	for (u32 i = 0; i < block->nr_instructions; i++) {
		bool is_last = i + 1 == block->nr_instructions;

		*vec_push(&profile->instructions) = (struct instruction_profile){
			.place = place,
			.block = count->block,
			.length = graph->lengths[block->lengths + i],
			.kind = is_last ? block->kind : BRANCH_NONE,
			.runs = count->runs,
			.taken = is_last ? count->taken : 0,
			.time = time_of_instruction(count, i, block->nr_instructions),
		};
		place.offset += vec_last(&profile->instructions)->length;
	}
}

/* Blocks overlap wherever a branch leads into the middle of one. */
static void settle_instructions(struct code_profile *profile)
{
	struct instruction_profile *last = NULL;
	size_t kept = 0;

	for (size_t i = 1; i < profile->counts.all.count; i++)
		add_block(profile, &profile->counts.all.items[i]);
	vec_sort(&profile->instructions, order_instructions);
	vec_for_each(instruction, &profile->instructions) {
		if (!last || order_code_places(&last->place, &instruction->place)) {
			last = &profile->instructions.items[kept++];
			*last = *instruction;
			continue;
		}
		last->runs += instruction->runs;
		last->taken += instruction->taken;
		last->time += instruction->time;
	}
	profile->instructions.count = kept;
}

static int order_calls(const void *left, const void *right)
{
	const struct call_arc *a = left, *b = right;
	int order = order_code_places(&a->site, &b->site);

	order = order ?: compare(a->is_asynchronous, b->is_asynchronous);
	order = order ?: compare(a->caller->id, b->caller->id);
	order = order ?: compare(a->callee->id, b->callee->id);
	return order ?: compare(a->copy ? a->copy->id : 0, b->copy ? b->copy->id : 0);
}

static void settle_calls(struct code_profile *profile)
{
	struct call_arc *last = NULL;
	size_t kept = 0;

	vec_sort(&profile->calls, order_calls);
	vec_for_each(arc, &profile->calls) {
		if (!last || order_calls(last, arc)) {
			last = &profile->calls.items[kept++];
			*last = *arc;
			continue;
		}
		last->calls += arc->calls;
		cost_add(&last->cost, arc->cost);
	}
	profile->calls.count = kept;
}

/* The numbers of blocks depend on which thread found them first, so they must not decide. */
static int order_jumps(const void *left, const void *right)
{
	const struct jump_arc *a = left, *b = right;

	return order_code_places(&a->site, &b->site) ?:
		       order_code_places(&a->target_place, &b->target_place);
}

static bool is_tail_call(struct code_profile *profile, u32 site, u32 target)
{
	struct functions *functions = &profile->counts.stacks.functions;

	return target != NOWHERE && profile->calls_by_site.count &&
	       id_map_probe(&profile->calls_by_site, site, function_at(functions, target)->id)
		       ->first;
}

static void settle_jumps(struct code_profile *profile)
{
	const struct id_map *jumps = &profile->counts.jumps;
	struct jump_arc *last = NULL;
	size_t kept = 0;

	for (size_t i = 0; i < jumps->capacity; i++) {
		const struct id_entry *jump = &jumps->entries[i];

		if (jump->first && !is_tail_call(profile, jump->first, jump->second))
			*vec_push(&profile->jumps) = (struct jump_arc){
				place_of_branch(profile, jump->first), jump->second,
				jump->second ? block_place(profile, jump->second) :
					       (struct code_place){},
				jump->value
			};
	}
	vec_sort(&profile->jumps, order_jumps);
	vec_for_each(arc, &profile->jumps) {
		if (last && !order_jumps(last, arc)) {
			last->count += arc->count;
			continue;
		}
		last = &profile->jumps.items[kept++];
		*last = *arc;
	}
	profile->jumps.count = kept;
}

void code_profile_settle(struct code_profile *profile)
{
	settle_instructions(profile);
	settle_calls(profile);
	settle_jumps(profile);
}

void code_profile_repeat(struct code_profile *profile, const struct timeline *earlier)
{
	struct view *view = code_profile_init(profile, &earlier->selection);

	profile->timeline = timeline_again(earlier, view);
	if (timeline_run_inlined(&profile->timeline, &profile->selected, false))
		give_up();
	code_profile_settle(profile);
}

u64 code_address(struct code_profile *profile, u32 block, u64 offset)
{
	const struct region *region = listed_region(profile, block);
	void **slot = table_slot(&profile->segments, &region->file, sizeof(void *));
	struct load_segments *segments = *slot;

	if (region->overlay)
		return region->address + offset - region->offset;
	if (!segments) {
		*slot = segments = xcalloc(1, sizeof(*segments));
		code_file_segments(region->file, segments);
	}
	vec_for_each(segment, &segments->list)
		if (offset - segment->offset < segment->size)
			return segment->address + offset - segment->offset;
	return offset;
}

static void free_segments(void *pointer)
{
	struct load_segments *segments = pointer;

	vec_free(&segments->list);
	free(segments);
}

void code_profile_free(struct code_profile *profile)
{
	block_counts_free(&profile->counts);
	vec_free(&profile->instructions);
	vec_free(&profile->calls);
	vec_free(&profile->jumps);
	id_map_free(&profile->calls_by_site);
	table_free(&profile->segments, free_segments);
	inlined_code_free(&profile->source);
	inlined_code_free(&profile->selected);
	if (profile->timeline.trace)
		timeline_free(&profile->timeline);
}
