// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each branch that was taken, with its source and its target. */
#include "tools/views/listing.h"

#define ADDRESS_WIDTH	 16
#define TEXT_CACHE_BITS	 13
#define CACHED_TEXT_SIZE 160
#define KIND_SIZE	 9

static const char kinds[BRANCH_INVALID][KIND_SIZE + 1] = {
	[BRANCH_NONE] = "custom   ",	      [BRANCH_JUMP] = "jmp      ",
	[BRANCH_CALL] = "call     ",	      [BRANCH_CONDITIONAL] = "jcc      ",
	[BRANCH_RETURN] = "return   ",	      [BRANCH_INDIRECT_JUMP] = "jmp*     ",
	[BRANCH_INDIRECT_CALL] = "call*    ", [BRANCH_FAR_JUMP] = "far-jmp  ",
	[BRANCH_FAR_CALL] = "syscall  ",      [BRANCH_FAR_RETURN] = "sysret   ",
	[BRANCH_VM_ENTRY] = "vmentry  ",
};

/* A program takes the same few branches again and again. */
struct cached_text {
	struct step step;
	u8 size; /* 0 if the text is too long */
	char text[CACHED_TEXT_SIZE];
};

struct branches {
	struct listing listing;
	struct cached_text cache[BIT(TEXT_CACHE_BITS)];
};

static void begin(struct view *view, const struct timeline *timeline)
{
	listing_begin(to_listing(view), timeline);
	listing_heading(to_listing(view), "KIND                 FROM => TO");
}

static char *put_end(char *at, u64 address, struct place place)
{
	at = put_text(put_hex_field(at, address, ADDRESS_WIDTH), " ");
	return address ? put_place(at, place) : put_text(at, "[untraced]");
}

static char *put_branch(char *at, const char *kind, u64 from, struct place from_place, u64 to,
			struct place to_place)
{
	at = put_end(put_bytes(at, kind, KIND_SIZE), from, from_place);
	return put_end(put_text(at, " => "), to, to_place);
}

/* @room is for a name that needs padding. */
static const char *kind_of(const struct graph *graph, const struct space *space,
			   const struct step *step, char room[KIND_SIZE + 1])
{
	const struct block *block = &graph->blocks[step->block];
	u64 address = step->address + branch_offset(block);
	u8 bytes[MAX_INSTRUCTION_SIZE];
	const char *name;

	if (block->kind != BRANCH_FAR_CALL && block->kind != BRANCH_FAR_RETURN)
		return kinds[block->kind];
	name = isa_far_branch_name(block->mode, bytes,
				   graph_read(graph, space, step->block, step->address, address,
					      bytes, sizeof(bytes)));
	if (!name)
		return kinds[block->kind];
	snprintf(room, KIND_SIZE + 1, "%-*s", KIND_SIZE, name);
	return room;
}

static __attribute__((noinline)) char *put_new_step(char *at, struct names *names,
						    const struct moment *now,
						    const struct step *step,
						    struct cached_text *cached)
{
	const struct block *block = &names->graph->blocks[step->block];
	u32 last = branch_offset(block);
	char room[KIND_SIZE + 1];
	char *end = put_branch(at, kind_of(names->graph, now->space, step, room),
			       step->address + last, place_in_block(names, step->block, last),
			       step->target, place_in_block(names, step->next, 0));

	cached->step = *step;
	cached->size = end - at <= CACHED_TEXT_SIZE ? end - at : 0;
	memcpy(cached->text, at, cached->size);
	return end;
}

static __always_inline char *put_step(char *at, struct branches *branches, const struct moment *now,
				      const struct step *step)
{
	u64 hash = (step->address + (step->target << 16)) * GOLDEN_RATIO_64;
	struct cached_text *cached = &branches->cache[hash >> (64 - TEXT_CACHE_BITS)];

	if (unlikely(!cached->size || memcmp(&cached->step, step, sizeof(*step)) != 0))
		return put_new_step(at, &branches->listing.names, now, step, cached);
	/* A fixed size is copied without a call. */
	memcpy(at, cached->text, CACHED_TEXT_SIZE);
	return at + cached->size;
}

static char *put_sources(char *at, struct listing *listing, const struct moment *now, u64 from,
			 u64 to)
{
	char *end = put_source_at(at, &listing->source, SOURCE_LEAD, now, from);

	return put_source_at(end, &listing->source, end == at ? SOURCE_LEAD "=> " : " => ", now,
			     to);
}

static void show_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct listing *listing = to_listing(view);
	const struct block *blocks = listing->names.graph->blocks;
	u64 instructions = 0;

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &blocks[step->block];
		char *at;

		instructions += block->nr_instructions;
		if (!step->taken)
			continue;
		at = put_step(put_prefix_after(line_begin(), listing, now, instructions),
			      (struct branches *)view, now, step);
		if (unlikely(listing->shows_source))
			at = put_sources(at, listing, now, step->address + branch_offset(block),
					 step->target);
		line_end(at);
	}
}

static void show_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct listing *listing = to_listing(view);
	const struct image *image = &listing->trace->image;
	u64 from = event->transfer.from, to = event->transfer.to;

	if (event->kind == FLOW_NOTE)
		listing_note(view, now, &event->note);
	/* Otherwise the branch that turned tracing off has been shown. */
	else if (event->kind == FLOW_ENABLE || event->transfer.asynchronous)
		line_end(put_sources(
			put_branch(put_prefix(line_begin(), listing, now),
				   event->kind == FLOW_ENABLE  ? "start    " :
				   event->transfer.system_call ? kinds[BRANCH_FAR_CALL] :
								 "async    ",
				   from, place_at(image, now->space, from, known_time(now)), to,
				   place_at(image, now->space, to, known_time(now))),
			listing, now, from, to));
}

struct view *branches_view(const struct view_options *options)
{
	struct view *view = listing_view(sizeof(struct branches), options);

	view->begin = begin;
	view->steps = show_steps;
	view->event = show_event;
	return view;
}
