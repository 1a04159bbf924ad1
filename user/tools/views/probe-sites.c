// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "lib/calls/roles.h"
#include "lib/stack/frames.h"
#include "tools/views/probe-sites.h"

#define NO_FRAME SIZE_MAX

static bool is_probe(const struct function *function)
{
	return function->role == ROLE_PROBE || function->role == ROLE_RETURN_PROBE ||
	       has_prefix(function->name, "__traceiter_");
}

static bool is_printk(const struct function *function)
{
	return function->in_kernel && strstr(function->name, "printk");
}

/* What these report is the instruction that was interrupted: a WARN(), or a loop that hangs. */
static bool reports_interrupted_code(const struct function *function)
{
	return strstr(function->name, "report_bug") || !strcmp(function->name, "watchdog_timer_fn");
}

static bool is_interrupt(const struct frame *frame)
{
	return frame->kind == FRAME_INTERRUPT || frame->kind == FRAME_TRAP;
}

static bool may_be_site(const struct frame *frame)
{
	const struct function *function = frame->function;

	return function->in_kernel && (is_interrupt(frame) || function->role == ROLE_TRACER ||
				       is_probe(function) || is_printk(function));
}

static struct frame_sites *frame_sites_of(struct probe_sites *sites, const struct call_stack *stack)
{
	return vec_slot(&sites->by_stack, stack->index);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct probe_sites *sites = container_of(stacks, struct probe_sites, stacks);
	struct frame_sites *entries = frame_sites_of(sites, stack);
	const struct frame *frame = top_frame(stack);
	/* Else the frame was found as the step in hand began. */
	bool was_branched_to = frame->kind == FRAME_TAIL || frame->call != NOWHERE;

	*vec_slot(&entries->by_depth, stack->frames.count - 1) = (struct probe_site){
		.stream = may_be_site(frame) ? stack->now.stream : NULL,
		.end = sites->number + was_branched_to,
		.leaves_code = was_branched_to && !is_printk(frame->function),
	};
}

/* The frames from the innermost interrupt up. Each is an index, or NO_FRAME. */
struct landmarks {
	size_t interrupt;
	size_t tracer; /* the outermost */
	size_t probe;  /* the innermost below that */
	size_t printk; /* the outermost */
	bool reports_interrupted_code;
	bool is_cross_call;
};

static struct landmarks find_landmarks(const struct call_stack *stack)
{
	struct landmarks found = { NO_FRAME, NO_FRAME, NO_FRAME, NO_FRAME, false, false };

	for (size_t i = stack->frames.count; i-- && found.interrupt == NO_FRAME;) {
		const struct frame *frame = &stack->frames.items[i];
		const struct function *function = frame->function;

		if (function->role == ROLE_TRACER)
			found.tracer = i;
		else if (found.tracer != NO_FRAME && found.probe == NO_FRAME && is_probe(function))
			found.probe = i;
		if (is_printk(function))
			found.printk = i;
		if (is_interrupt(frame))
			found.interrupt = i;
		found.reports_interrupted_code |= reports_interrupted_code(function);
		found.is_cross_call |= has_prefix(function->name, "generic_smp_call_function") ||
				       strstr(function->name, "sysvec_call_function");
	}
	return found;
}

/* Of a stack in which tracing has just been turned off. */
static size_t find_site_frame(const struct probe_sites *sites, const struct call_stack *stack)
{
	bool was_triggered =
		sites->trigger && (s64)sites->trigger->cpu == stack->now.stream->info.cpu;
	struct landmarks found = find_landmarks(stack);
	bool is_function_probe =
		found.probe != NO_FRAME && stack->frames.items[found.probe].function->role;

	if (found.tracer == NO_FRAME)
		return NO_FRAME;
	if (is_function_probe)
		return found.probe;
	if (found.interrupt != NO_FRAME &&
	    (found.printk != NO_FRAME ? found.reports_interrupted_code :
					found.is_cross_call && !was_triggered))
		return found.interrupt;
	return found.printk != NO_FRAME ? found.printk : min(found.probe, found.tracer);
}

static void take_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	struct probe_sites *sites = container_of(stacks, struct probe_sites, stacks);
	const struct stream *stream = stack->now.stream;
	size_t frame = event->kind == FLOW_DISABLE ? find_site_frame(sites, stack) : NO_FRAME;
	struct probe_site site;

	if (frame == NO_FRAME)
		return;
	site = *vec_slot(&frame_sites_of(sites, stack)->by_depth, frame);
	/* The thread may have entered that frame on another CPU. */
	if (site.stream == stream)
		sites->by_stream[stream_index(stacks->timeline->trace, stream)] = site;
}

void probe_sites_begin(struct probe_sites *sites, const struct timeline *timeline)
{
	const struct trace *trace = timeline->trace;

	vec_for_each(event, &trace->capture.events)
		if (event->kind == SIDEBAND_TRIGGER && !has_crashed(&trace->capture.crash))
			sites->trigger = event;
	vec_for_each(region, &trace->image.regions)
		sites->is_active |= !strcmp((*region)->file->path, TRACER_PATH);
	if (!sites->is_active)
		return;
	sites->by_stream = xcalloc(trace->capture.streams.count, sizeof(*sites->by_stream));
	stacks_init(&sites->stacks, &(struct stack_view){ .enter = enter, .event = take_event });
	sites->stacks.view.begin(&sites->stacks.view, timeline);
}

void probe_sites_step(struct probe_sites *sites, const struct moment *now, const struct step *step,
		      u64 number)
{
	if (!sites->is_active)
		return;
	sites->by_stream[stream_index(sites->stacks.timeline->trace, now->stream)].stream = NULL;
	sites->number = number;
	/* Nothing is put off for the sake of goroutines, or the numbers would be wrong. */
	stacks_take_steps(&sites->stacks, now, step, 1, false);
}

void probe_sites_event(struct probe_sites *sites, const struct moment *now,
		       const struct flow_event *event)
{
	if (sites->is_active)
		stacks_take_event(&sites->stacks, now, event);
}

void probe_sites_gap(struct probe_sites *sites, const struct moment *now, const struct gap *gap)
{
	if (!sites->is_active)
		return;
	/* No gap is left out. */
	sites->by_stream[stream_index(sites->stacks.timeline->trace, now->stream)].stream = NULL;
	stacks_take_gap(&sites->stacks, now, gap);
}

struct probe_site probe_site_of(const struct probe_sites *sites, const struct stream *stream)
{
	return sites->is_active ?
		       sites->by_stream[stream_index(sites->stacks.timeline->trace, stream)] :
		       (struct probe_site){};
}

u64 probe_sites_earliest(struct probe_sites *sites, const struct stream *stream)
{
	struct probe_site site = probe_site_of(sites, stream);
	const struct call_stack *stack;
	struct frame_sites *entries;

	if (site.stream || !sites->is_active)
		return site.stream ? site.end : U64_MAX;
	stack = sites->stacks.running[stream_index(sites->stacks.timeline->trace, stream)];
	entries = stack ? frame_sites_of(sites, stack) : NULL;
	for (size_t i = 0; stack && i < min(stack->frames.count, entries->by_depth.count); i++)
		if (entries->by_depth.items[i].stream == stream)
			return entries->by_depth.items[i].end;
	return U64_MAX;
}

void probe_sites_free(struct probe_sites *sites)
{
	if (sites->is_active)
		stacks_free(&sites->stacks);
	vec_free_each(&sites->by_stack, entries, vec_free(&entries->by_depth));
	free(sites->by_stream);
}
