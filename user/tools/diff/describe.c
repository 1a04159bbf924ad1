// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/image/source-lines.h"
#include "tools/diff/describe.h"

static const char *const actions[] = {
	[MOVE_NOT_TAKEN] = "not taken", [MOVE_TAKEN] = "taken", [MOVE_INDIRECT] = "indirect",
	[MOVE_ENTER] = "enter",		[MOVE_END] = "end",
};

struct describer {
	struct source_lines *lines;
	struct run *run;
	struct description description;
	bool has_own_frame;
};

/* Adds the first or the last instruction of @block, and the lines at which it was inlined. */
static void add_frame(struct describer *describer, const struct function *function, u32 id,
		      bool last)
{
	const struct block *block = &describer->run->stacks.blocks[id];
	struct source_place location = { .function = function->name };
	struct source_stack source = {};
	struct source_frame unused;
	int own = -1;

	if (id != NOWHERE) {
		const struct region *region =
			image_region(&describer->run->timeline.trace->image, block->region);

		location.code = region->file;
		location.offset = region->offset + block->offset +
				  (last ? block->size - block->last_length : 0);
		source_stack_at(describer->lines, location.code, location.offset, &source);
		if (!describer->has_own_frame)
			own = own_frame_at(describer->lines, location.code, location.offset,
					   &unused);
		describer->has_own_frame |= own >= 0;
	}
	if (!source.frames.count)
		*vec_push(&source.frames) = (struct source_frame){};
	for (size_t i = 0; i < source.frames.count; i++) {
		const struct source_frame *frame = &source.frames.items[i];

		location.function = frame->inlined ?: function->name;
		location.file = frame->path;
		location.line = frame->number;
		location.is_own = (int)i == own;
		*vec_push(&describer->description.stack) = location;
	}
	vec_free(&source.frames);
}

static void find_target(struct describer *describer, u32 block)
{
	struct description *description = &describer->description;

	add_frame(describer, function_at(&describer->run->stacks.functions, block), block, false);
	description->target = description->stack.items[0];
	description->stack.count = 0;
	describer->has_own_frame = false;
}

const struct source_place *own_frame(const struct description *description)
{
	vec_for_each(frame, &description->stack)
		if (frame->is_own)
			return frame;
	return NULL;
}

struct description describe_position(struct source_lines *lines, struct run *run,
				     const struct position *position)
{
	const struct move *move = &position->move;
	struct describer describer = {
		lines, run->again, { .action = actions[move->kind] }, false
	};
	const struct trace *trace = run->timeline.trace;
	bool enters = move->kind == MOVE_ENTER;
	u32 block = enters ? move->to : move->from;

	if (!enters && move->to != NOWHERE)
		find_target(&describer, move->to);
	for (u32 number = move->frame; number; enters = false) {
		const struct window_frame *frame = &position->window->frames.items[number - 1];

		add_frame(&describer, frame->function, block, !enters);
		block = frame->call;
		number = frame->caller;
	}
	describer.description.timed = trace->clock_hz && trace->origin != UNKNOWN_TIME;
	if (describer.description.timed)
		describer.description.nanoseconds = trace_nanoseconds(trace, move->time);
	return describer.description;
}
