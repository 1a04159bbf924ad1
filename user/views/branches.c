// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each branch that was taken, with its source and its target. */
#include "views/listing.h"
#include "views/views.h"

#define ADDRESS_WIDTH 16
#define KIND_SIZE     9

/* Padded, so that a fixed size can be copied. */
static const char kinds[BRANCH_INVALID][KIND_SIZE + 1] = {
	[BRANCH_JUMP] = "jmp      ",	      [BRANCH_CALL] = "call     ",
	[BRANCH_CONDITIONAL] = "jcc      ",   [BRANCH_RETURN] = "return   ",
	[BRANCH_INDIRECT_JUMP] = "jmp*     ", [BRANCH_INDIRECT_CALL] = "call*    ",
	[BRANCH_FAR_JUMP] = "far-jmp  ",      [BRANCH_FAR_CALL] = "syscall  ",
	[BRANCH_FAR_RETURN] = "sysret   ",    [BRANCH_VM_ENTRY] = "vmentry  ",
};

static void begin(struct view *view, const struct timeline *timeline)
{
	listing_begin(to_listing(view), timeline);
	listing_heading(to_listing(view), "KIND                 FROM => TO");
}

static __always_inline char *put_end(char *at, u64 address, struct place place)
{
	at = put_hex_field(at, address, ADDRESS_WIDTH);
	*at++ = ' ';
	return address ? put_place(at, place) : put_text(at, "[untraced]");
}

static __always_inline void show_branch(struct listing *listing, const struct moment *now,
					const char *kind, u64 from, struct place from_place, u64 to,
					struct place to_place)
{
	char *at = put_bytes(put_prefix(line_begin(), listing, now), kind, KIND_SIZE);

	at = put_text(put_end(at, from, from_place), " => ");
	line_end(put_end(at, to, to_place));
}

static void show_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct listing *listing = to_listing(view);
	struct names *names = &listing->names;

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &names->graph->blocks[step->block];
		u32 last = block->size - block->last_length;

		if (block->kind < BRANCH_JUMP ||
		    (block->kind == BRANCH_CONDITIONAL && !step->taken))
			continue;
		show_branch(listing, now, kinds[block->kind], step->address + last,
			    place_in_block(names, step->block, last), step->target,
			    place_in_block(names, step->next, 0));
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
		show_branch(listing, now, event->kind == FLOW_ENABLE ? "start    " : "async    ",
			    from, place_at(image, now->space, from), to,
			    place_at(image, now->space, to));
}

struct view *branches_view(const struct view_options *options)
{
	struct listing *listing = xcalloc(1, sizeof(*listing));

	listing->view = (struct view){ begin, show_steps, show_event, listing_gap, listing_end };
	listing->raw_ticks = options->raw_ticks;
	return &listing->view;
}
