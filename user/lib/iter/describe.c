// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Turns the events in the iterator's buffer into those of spt.h. */
#include "lib/base/text.h"
#include "lib/iter/iter.h"

enum text_slot {
	TEXT_STREAM,
	TEXT_PATH,
	TEXT_INLINED,
};

/* Caches a region's address in one space, because finding it takes a search. */
struct region_start {
	const struct space *space;
	u64 address;
	bool is_mapped;
};

static const char *const branch_names[] = {
	[BRANCH_JUMP] = "jump",
	[BRANCH_CALL] = "call",
	[BRANCH_CONDITIONAL] = "conditional",
	[BRANCH_RETURN] = "return",
	[BRANCH_INDIRECT_JUMP] = "indirect-jump",
	[BRANCH_INDIRECT_CALL] = "indirect-call",
	[BRANCH_FAR_JUMP] = "far-jump",
	[BRANCH_FAR_CALL] = "far-call",
	[BRANCH_FAR_RETURN] = "far-return",
	[BRANCH_VM_ENTRY] = "vm-entry",
	[BRANCH_INVALID] = NULL,
};

static const char *keep_printable(struct iter *iter, enum text_slot slot, const char *text)
{
	free(iter->texts[slot]);
	iter->texts[slot] = text ? make_printable(xstrdup(text)) : NULL;
	return iter->texts[slot];
}

u64 iter_code_time(const struct iter *iter)
{
	const struct event_context *context = iter_context(iter);

	if (!context->timed)
		return UNKNOWN_TIME;
	return iter->buffer.raw_ticks ? stream_time(context->stream, iter->current->time) :
					iter->current->time;
}

/* Converts an offset in @block's file to an address. Returns 0 if the file is no longer mapped. */
static u64 address_in_file(struct iter *iter, u32 block, u64 file_offset)
{
	const struct image *image = &iter->timeline.trace->image;
	const struct space *space = iter_context(iter)->space;
	u32 region = iter->buffer.stacks.blocks[block].region;
	struct region_start *start = vec_slot(&iter->region_starts, region);

	if (start->space != space) {
		start->space = space;
		start->is_mapped = image_locate(image, space, region, &start->address);
	}
	return start->is_mapped ?
		       start->address + file_offset - image_region(image, region)->offset :
		       0;
}

static u64 address_of_place(struct iter *iter, const struct function *function, struct place place)
{
	struct functions *functions = &iter->buffer.stacks.functions;
	const struct block *block = &iter->buffer.stacks.blocks[function->block];
	u64 offset = place.symbol->offset + place.offset;

	if (place.symbol == place_in_block(&functions->names, function->block, 0).symbol)
		offset = image_region(&iter->timeline.trace->image, block->region)->offset +
			 block->offset + distance_to_place(functions, function->block, place);
	return address_in_file(iter, function->block, offset);
}

static u32 frame_flags(const struct iter *iter, const struct kept_frame *kept)
{
	const struct frame *frame = &kept->frame;
	bool is_inferred =
		frame->kind == FRAME_RESUMED || kept->depth < iter_context(iter)->nr_unsure;

	return (frame->kind == FRAME_TAIL ? SPT_TAIL_CALL : 0) |
	       (frame->kind == FRAME_INTERRUPT ? SPT_ASYNCHRONOUS : 0) |
	       (is_call(frame) ? 0 : SPT_UNSEEN) | (is_inferred ? SPT_INFERRED : 0) |
	       (frame->function->in_kernel ? SPT_IN_KERNEL : 0);
}

static void set_place(struct spt_event *event, struct place place)
{
	event->function = place.symbol ? place.symbol->name : NULL;
	event->offset = place.offset;
}

static void describe_address(struct iter *iter, u64 address)
{
	iter->event.address = address;
	set_place(&iter->event, place_at(&iter->timeline.trace->image, iter_context(iter)->space,
					 address, iter_code_time(iter)));
}

static void describe_code(struct iter *iter, const struct step *step, u32 within)
{
	const struct graph *graph = &iter->timeline.flow.graph;
	const struct block *block = &graph->blocks[step->block];
	const u8 *lengths = &graph->lengths[block->lengths];
	struct spt_event *event = &iter->event;
	u32 offset = 0;

	event->size = block->size;
	event->instructions = block->nr_instructions;
	if (iter->kinds & SPT_INSTRUCTION) {
		for (u32 i = 0; i < within; i++)
			offset += lengths[i];
		event->kind = SPT_INSTRUCTION;
		event->size = lengths[within];
		event->instructions = 1;
	}
	event->address = step->address + offset;
	set_place(event, place_in_block(&iter->buffer.stacks.functions.names, step->block, offset));
	if (image_region(graph->image, block->region)->overlay == &graph->image->kernel)
		event->flags |= SPT_IN_KERNEL;
	if (offset + event->size < block->size) {
		event->target = event->address + event->size;
		return;
	}
	event->target = step->target;
	event->name = branch_names[block->kind];
	event->flags |= step->taken ? SPT_TAKEN : 0;
}

static void describe_call(struct iter *iter, const struct kept_event *kept)
{
	const struct kept_frame *top = &iter->buffer.frames.items[kept->frame];
	const struct counters *entered = &top->frame.entered;
	const struct function *function = top->frame.function;
	struct spt_event *event = &iter->event;

	event->function = function->name;
	event->address = address_of_place(iter, function, function->place);
	if (kept->kind == SPT_CALL) {
		event->flags |= frame_flags(iter, top);
		return;
	}
	event->flags |= frame_flags(iter, top) & ~SPT_UNSEEN;
	event->instructions = kept->at_return.instructions - entered->instructions;
	event->duration = iter_time(iter, kept->at_return.time) - iter_time(iter, entered->time);
}

static void describe_gap(struct iter *iter, const struct gap *gap)
{
	struct spt_event *event = &iter->event;

	describe_address(iter, gap->address);
	event->name = gap_cause_name(gap->cause);
	event->text = gap_remedy(gap);
	event->value = gap->offset;
	event->size = gap->skipped + gap->absent;
}

static void describe_details(struct iter *iter, const struct kept_event *kept)
{
	struct spt_event *event = &iter->event;

	switch (kept->kind) {
	case SPT_CALL:
	case SPT_RETURN:
		describe_call(iter, kept);
		break;
	case SPT_GAP:
		describe_gap(iter, &iter->buffer.gaps.items[kept->gap]);
		break;
	case SPT_SWITCH:
		event->value = kept->previous_tid;
		break;
	case SPT_MARKER:
		event->name = kept->marker->name;
		event->text = kept->marker->text;
		event->flags |= kept->marker->approximate ? SPT_INFERRED : 0;
		break;
	case SPT_NOTE:
		event->name = kept->note.label;
		event->value = kept->note.value;
		break;
	default:
		describe_address(iter, kept->kind == SPT_ENABLE ? kept->transfer.to :
								  kept->transfer.from);
		event->target = kept->transfer.to;
	}
}

void describe_event(struct iter *iter, const struct kept_event *kept, u32 within)
{
	const struct event_context *context = &iter->buffer.contexts.items[kept->context];
	u32 depth = iter->buffer.frames.items[kept->frame].depth;

	if (unlikely(context->stream != iter->named_stream))
		keep_printable(iter, TEXT_STREAM, context->stream->name);
	iter->named_stream = context->stream;
	iter->current = kept;
	iter->callee = iter->level = 0;
	iter->event = (struct spt_event){
		.kind = kept->kind,
		.flags = kept->flags,
		.time = context->timed ? iter_time(iter, kept->time) : SPT_NO_TIME,
		.stream = iter->texts[TEXT_STREAM],
		.cpu = context->stream->info.cpu,
		.pid = context->thread->pid,
		.tid = context->thread->tid,
		.goroutine = context->goroutine,
		.comm = context->thread->comm,
		.depth = depth - min(depth, context->base),
	};
	if (likely(kept->kind == SPT_BLOCK))
		describe_code(iter, &kept->step, within);
	else
		describe_details(iter, kept);
}

/* Fills in the address in @caller at which @callee was called, or interrupted it. */
static void describe_wait(struct iter *iter, const struct function *caller,
			  const struct frame *callee)
{
	const struct image *image = &iter->timeline.trace->image;
	const struct block *call = &iter->buffer.stacks.blocks[callee->call];
	struct spt_frame *frame = &iter->frame;

	if (callee->call != NOWHERE) {
		frame->return_address = address_in_file(iter, callee->call,
							image_region(image, call->region)->offset +
								call->offset + call->size);
		frame->address =
			frame->return_address ? frame->return_address - call->last_length : 0;
	} else if ((callee->kind == FRAME_INTERRUPT || callee->kind == FRAME_TRAP) &&
		   callee->resume.symbol) {
		u64 address = address_of_place(iter, caller, callee->resume);

		/* The interrupted code may be in another file than its frame's function. */
		if (place_at(image, iter_context(iter)->space, address, iter_code_time(iter))
			    .symbol == callee->resume.symbol)
			frame->address = frame->return_address = address;
	}
}

const struct spt_frame *iter_frame(struct iter *iter, u64 level)
{
	const struct kept_frame *frames = iter->buffer.frames.items, *kept;
	u32 number;

	if (level < iter->level)
		iter->callee = iter->level = 0;
	for (;; iter->level++) {
		number = iter->callee ? frames[iter->callee].caller : iter->current->frame;
		if (!number)
			return NULL;
		if (iter->level == level)
			break;
		iter->callee = number;
	}
	kept = &frames[number];
	iter->frame = (struct spt_frame){
		.flags = frame_flags(iter, kept),
		.function = kept->frame.function->name,
		.entry = address_of_place(iter, kept->frame.function, kept->frame.function->place),
		.entry_time = iter_context(iter)->timed ?
				      iter_time(iter, kept->frame.entered.time) :
				      SPT_NO_TIME,
	};
	if (level)
		describe_wait(iter, kept->frame.function, &frames[iter->callee].frame);
	else
		iter->frame.address = iter->event.address;
	return &iter->frame;
}

const struct spt_source *iter_source(struct iter *iter, u64 address, u64 level)
{
	const struct mapping *mapping =
		image_find_at(&iter->timeline.trace->image, iter_context(iter)->space, address,
			      iter_code_time(iter));
	const struct source_frame *frame;

	iter->source_stack.frames.count = 0;
	if (mapping && mapping->file)
		source_stack_at(&iter->lines, mapping->file,
				address - mapping->start + mapping->offset, &iter->source_stack);
	if (level >= iter->source_stack.frames.count)
		return NULL;
	frame = &iter->source_stack.frames.items[level];
	iter->source = (struct spt_source){
		.path = keep_printable(iter, TEXT_PATH, frame->path),
		.line = frame->number,
		.inlined = keep_printable(iter, TEXT_INLINED, frame->inlined),
	};
	return &iter->source;
}

size_t iter_read(struct iter *iter, u64 address, u8 *bytes, size_t size)
{
	const struct graph *graph = &iter->timeline.flow.graph;
	const struct space *space = iter_context(iter)->space;
	const struct step *step = &iter->current->step;
	size_t known =
		image_read_at(graph->image, space, address, iter_code_time(iter), bytes, size);

	/* Near a change of the code the time may pick the wrong version, so use the block's own. */
	if (iter->current->kind == SPT_BLOCK &&
	    address - step->address < graph->blocks[step->block].size)
		graph_read(graph, space, step->block, step->address, address, bytes,
			   min(known, (size_t)(step->address + graph->blocks[step->block].size -
					       address)));
	return known;
}

void descriptions_free(struct iter *iter)
{
	for (size_t i = 0; i < ARRAY_SIZE(iter->texts); i++)
		free(iter->texts[i]);
	vec_free(&iter->region_starts);
	vec_free(&iter->source_stack.frames);
	source_lines_free(&iter->lines);
}
