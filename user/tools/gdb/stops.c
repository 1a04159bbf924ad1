// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/gdb/stops.h"

#define MAX_THUNK_BLOCKS 8

bool scope_has_thread(const struct scope *scope, const struct traced_thread *thread)
{
	return thread->program == scope->program ||
	       (scope->has_whole_kernel && thread->ran_in_kernel);
}

static struct traced_thread *current_thread(const struct scope *scope)
{
	const struct event_context *context = iter_context(scope->iter);

	return index_thread(&scope->index, context->thread, context->stream);
}

struct traced_thread *scope_thread_of_block(const struct scope *scope)
{
	struct traced_thread *thread = current_thread(scope);

	/* gdb has one address size at a time, so a 32-bit program hides a 64-bit kernel. */
	if (is_64_bit(current_block(scope)->mode) && !is_64_bit(scope->mode))
		return NULL;
	return thread->program == scope->program || (scope->has_whole_kernel &&
						     scope->iter->event.flags & SPT_IN_KERNEL) ?
		       thread :
		       NULL;
}

bool load_block(const struct scope *scope, u64 position)
{
	scope->iter->kinds = SPT_BLOCK;
	return !iter_seek(scope->iter, (struct spt_position){ position, 0 }) &&
	       iter_next(scope->iter) > 0;
}

struct stop stop_in_block(const struct scope *scope, u32 index)
{
	const struct iter *iter = scope->iter;
	const u8 *lengths = &iter->timeline.flow.graph.lengths[current_block(scope)->lengths];
	struct stop stop = {
		.thread = current_thread(scope),
		.key = key_of(iter->current->instructions + index),
		.address = iter->event.address,
		.space = iter_context(iter)->space,
		.time = iter->event.time,
		.code_time = iter_code_time(iter),
		.in_kernel = iter->event.flags & SPT_IN_KERNEL,
	};

	for (u32 i = 0; i < index; i++)
		stop.address += lengths[i];
	return stop;
}

struct stop stop_at_arrival(const struct scope *scope, struct traced_thread *thread,
			    const struct arrival *arrival)
{
	struct stop stop;

	if (!arrival->after || !load_block(scope, arrival->after - 1) ||
	    !scope_thread_of_block(scope))
		return (struct stop){};
	stop = stop_in_block(scope, 0);
	stop.key = 2 * arrival->after;
	stop.address = arrival->address;
	return stop;
}

static struct stop instruction_from(const struct scope *scope, struct traced_thread *thread,
				    u64 position)
{
	struct iter *iter = scope->iter;

	for (size_t i = vec_partition_point(&thread->runs, item, item->to <= position);
	     i < thread->runs.count; i++) {
		const struct thread_run *run = &thread->runs.items[i];

		for (bool more = load_block(scope, max(position, run->from));
		     more && run->to > iter->current->instructions; more = iter_next(iter) > 0) {
			u64 first = iter->current->instructions;

			if (scope_thread_of_block(scope) == thread)
				return stop_in_block(scope, max(first, position) - first);
		}
	}
	return (struct stop){};
}

static struct stop instruction_before(const struct scope *scope, struct traced_thread *thread,
				      u64 position)
{
	struct iter *iter = scope->iter;

	for (size_t i = vec_partition_point(&thread->runs, item, item->from < position); i--;) {
		const struct thread_run *run = &thread->runs.items[i];

		if (!load_block(scope, min(position, run->to) - 1))
			break;
		while (iter_prev(iter) > 0 && iter->current->instructions >= run->from) {
			u64 first = iter->current->instructions;

			if (scope_thread_of_block(scope) == thread)
				return stop_in_block(
					scope,
					min(position - first, (u64)iter->event.instructions) - 1);
		}
	}
	return (struct stop){};
}

/* gdb stops at two arrivals of a thread: this one, and then its last. Either may be empty. */
static struct arrival crash_arrival(const struct scope *scope, const struct traced_thread *thread)
{
	return scope->crash && scope->crash->thread == thread ? scope->crash->arrival :
								(struct arrival){};
}

static struct stop thread_stop_from(const struct scope *scope, struct traced_thread *thread,
				    u64 key)
{
	struct stop stop = instruction_from(scope, thread, position_from(key));
	const struct arrival arrivals[] = { crash_arrival(scope, thread), thread->last };

	for (size_t i = 0; i < ARRAY_SIZE(arrivals); i++)
		if (arrivals[i].after && 2 * arrivals[i].after >= key &&
		    (!stop.thread || 2 * arrivals[i].after < stop.key))
			return stop_at_arrival(scope, thread, &arrivals[i]);
	return stop;
}

static struct stop thread_stop_before(const struct scope *scope, struct traced_thread *thread,
				      u64 key)
{
	struct stop stop = instruction_before(scope, thread, position_from(key));
	const struct arrival arrivals[] = { crash_arrival(scope, thread), thread->last };

	for (size_t i = ARRAY_SIZE(arrivals); i--;)
		if (stop.thread && 2 * arrivals[i].after == stop.key + 1 && stop.key + 1 < key)
			return stop_at_arrival(scope, thread, &arrivals[i]);
	return stop;
}

/* Each thread costs a seek, so those whose runs cannot have an earlier stop are skipped. */
struct stop stop_from(const struct scope *scope, struct traced_thread *thread, u64 key)
{
	struct stop best = {};

	if (thread)
		return thread_stop_from(scope, thread, key);
	vec_for_each(each, &scope->index.threads) {
		size_t run = vec_partition_point(&(*each)->runs, item, 2 * item->to < key);
		struct stop stop;

		if (!scope_has_thread(scope, *each) || run == (*each)->runs.count ||
		    (best.thread && key_of((*each)->runs.items[run].from) > best.key))
			continue;
		stop = thread_stop_from(scope, *each, key);
		if (stop.thread && (!best.thread || stop.key < best.key))
			best = stop;
	}
	return best;
}

struct stop stop_before(const struct scope *scope, struct traced_thread *thread, u64 key)
{
	struct stop best = {};

	if (thread)
		return thread_stop_before(scope, thread, key);
	for (size_t i = scope->index.threads.count; i--;) {
		struct traced_thread *each = scope->index.threads.items[i];
		size_t count = vec_partition_point(&each->runs, item, key_of(item->from) < key);
		struct stop stop;

		if (!scope_has_thread(scope, each) || !count ||
		    2 * each->runs.items[count - 1].to < best.key)
			continue;
		stop = thread_stop_before(scope, each, key);
		if (stop.key > best.key)
			best = stop;
	}
	return best;
}

/* Moves the iterator to the interrupt, disable or gap that caused the arrival @stop. */
static bool load_arrival_event(const struct scope *scope, const struct stop *stop)
{
	const struct traced_thread *thread = stop->thread;
	const struct arrival *arrival =
		2 * thread->last.after == stop->key ? &thread->last : &scope->crash->arrival;
	struct iter *iter = scope->iter;

	iter->kinds = SPT_DISABLE | SPT_INTERRUPT | SPT_GAP;
	if (iter_seek(iter, (struct spt_position){ arrival->event_at, 0 }))
		return false;
	while (iter_next(iter) > 0 && iter->current->instructions == arrival->event_at)
		if (current_thread(scope) == thread)
			return true;
	return false;
}

enum role current_role(const struct scope *scope)
{
	const struct function *function = function_around(&scope->iter->buffer.stacks.functions,
							  scope->iter->current->step.block);

	return function ? function->role : ROLE_PLAIN;
}

static bool has_code(const struct scope *scope, const struct stop *stop)
{
	const struct mapping *mapping = image_find_at(&scope->index.trace->image, stop->space,
						      stop->address, stop->code_time);

	return mapping && mapping->region;
}

/*
 * Moves the iterator to where it has the stack of @stop. A call that is still in a thunk, or that
 * led to unknown code, has no frame yet. In that case the iterator gets the caller's stack, and
 * this returns true.
 */
static bool load_stack(const struct scope *scope, const struct stop *stop)
{
	u64 position = (stop->key - 1) / 2;
	bool is_arrival = !(stop->key % 2);
	struct stop branch = { .key = key_of(position) };
	enum branch_kind kind;

	if (is_arrival && has_code(scope, stop) && load_arrival_event(scope, stop))
		return false;
	if (!load_block(scope, position) || (!is_arrival && current_role(scope) != ROLE_THUNK))
		return false;
	for (int i = 0; i < MAX_THUNK_BLOCKS && current_role(scope) == ROLE_THUNK; i++) {
		branch =
			instruction_before(scope, stop->thread, scope->iter->current->instructions);
		if (!branch.thread)
			break;
	}
	kind = branch.key ? current_block(scope)->kind : BRANCH_NONE;
	if ((kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL) &&
	    current_role(scope) != ROLE_THUNK)
		return true;
	load_block(scope, position);
	return false;
}

/* The frame that the last call of iter_frame() described. */
static const struct kept_frame *described_frame(const struct iter *iter)
{
	const struct kept_frame *frames = iter->buffer.frames.items;

	return &frames[iter->callee ? frames[iter->callee].caller : iter->current->frame];
}

/* Describes the frame at *@level, and advances that past any frames that tail-called it. */
static bool take_frame(const struct scope *scope, const struct stop *stop, u64 *level,
		       struct stop_frame *result)
{
	struct iter *iter = scope->iter;
	const struct spt_frame *frame = iter_frame(iter, *level);

	if (!frame || (*level && !frame->return_address) ||
	    (stop->thread->program != scope->program && !(frame->flags & SPT_IN_KERNEL)))
		return false;
	*result = (struct stop_frame){
		.pc = *level ? frame->return_address : stop->address,
		.call = *level && frame->address != frame->return_address ? frame->address : 0,
		.entry = frame->entry,
		.was_interrupted = *level && frame->address == frame->return_address,
		.is_inferred = *level && frame->flags & SPT_INFERRED,
	};
	do
		result->depth = described_frame(iter)->depth;
	while (++*level, frame->flags & SPT_TAIL_CALL && (frame = iter_frame(iter, *level)));
	result->next = *level + 1;
	return true;
}

size_t stop_frames(const struct scope *scope, const struct stop *stop, u64 from,
		   struct stop_frame *frames, size_t count)
{
	bool lacks_top = load_stack(scope, stop);
	const struct spt_event *event = &scope->iter->event;
	u64 level = from - !!from;
	size_t done = 0;

	if (!scope->iter->current)
		return 0;
	if (lacks_top && !from)
		frames[done++] = (struct stop_frame){ stop->address, .entry = stop->address,
						      .depth = event->depth + 1, .next = 1 };
	for (; done < count; done++) {
		bool is_caller = lacks_top && !level;

		if (!take_frame(scope, stop, &level, &frames[done]))
			break;
		if (is_caller) {
			frames[done].pc = event->address + event->size;
			frames[done].call = frames[done].pc - current_block(scope)->last_length;
		}
	}
	return done;
}
