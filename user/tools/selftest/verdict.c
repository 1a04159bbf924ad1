// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "tools/selftest/verdict.h"

/* The fewest distinct times that show fine timing to work. A trace with MTC has many more. */
#define LEAST_FINE_TIMES 50

static struct checker *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct checker, stacks);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct checker *checker = from_stacks(stacks);
	const struct frame *frame = top_frame(stack);
	const char *name = frame->function->name;

	if (frame->function->in_kernel && has_suffix(name, "sys_getppid"))
		checker->nr_system_calls++;
	if (!is_call(frame) || !has_prefix(name, MARK_PREFIX))
		return;
	*vec_push(&checker->marks.names) = name + strlen(MARK_PREFIX);
	if (!stack->now.timed || (checker->nr_times && stack->now.time == checker->last_time))
		return;
	if (!checker->nr_times++)
		checker->first_time = stack->now.time;
	checker->last_time = stack->now.time;
}

static void take_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	struct checker *checker = from_stacks(stacks);

	if (event->kind == FLOW_NOTE && !strcmp(event->note.label, "ptwrite"))
		checker->nr_writes += event->note.value == checker->nr_writes * WORKLOAD_PERIOD;
}

struct view *checker_init(struct checker *checker)
{
	static const struct stack_view ops = { .enter = enter, .event = take_event };

	*checker = (struct checker){};
	stacks_init(&checker->stacks, &ops);
	checker->stacks.view.packet_times = true;
	return &checker->stacks.view;
}

static void keep_expected(struct marks *marks, unsigned int expected)
{
	size_t kept = 0;

	vec_for_each(name, &marks->names) {
		if (expected & EXPECT_FIRST_HALF && !strcmp(*name, "half"))
			break;
		if (!(expected & EXPECT_ONLY_LEFT) || !strcmp(*name, "left"))
			marks->names.items[kept++] = *name;
	}
	marks->names.count = kept;
}

static char *compare_marks(const struct marks *marks, const struct marks *wanted,
			   unsigned int expected)
{
	size_t count = marks->names.count, skipped = 0;

	/* The branch into the function that ends the trace may be in it, or not. */
	if (expected & EXPECT_FIRST_HALF && count && !strcmp(*vec_last(&marks->names), "half"))
		count--;
	if (expected & EXPECT_THE_END) {
		if (!count || count >= wanted->names.count)
			return xasprintf("the ring has %zu of %zu calls, not just the end", count,
					 wanted->names.count);
		skipped = wanted->names.count - count;
	}
	for (size_t i = 0; i < min(count, wanted->names.count); i++)
		if (strcmp(marks->names.items[i], wanted->names.items[skipped + i]) != 0)
			return xasprintf("call %zu is of '%s', not of '%s'", skipped + i + 1,
					 marks->names.items[i], wanted->names.items[skipped + i]);
	if (skipped + count != wanted->names.count)
		return xasprintf("the trace has %zu calls, not %zu", count, wanted->names.count);
	return NULL;
}

static char *check_time(const struct checker *checker, const struct timeline *timeline,
			unsigned int expected, u64 nanoseconds)
{
	const struct trace *trace = timeline->trace;
	u64 duration = 0;

	if (trace->clock_hz && !trace->capture.header.emulated)
		duration = mul_div(checker->last_time - checker->first_time, NSEC_PER_SEC,
				   trace->clock_hz);
	if (duration > nanoseconds)
		return xasprintf("the trace lasts %llu ns, but its recording only %llu", duration,
				 nanoseconds);
	if (expected & EXPECT_FINE_TIME && checker->nr_times < LEAST_FINE_TIMES)
		return xasprintf("the calls have only %llu different times", checker->nr_times);
	if (expected & EXPECT_CYCLES && !timeline->has_cycles)
		return xstrdup("the trace counts no cycles");
	return NULL;
}

char *checker_verdict(const struct checker *checker, const struct timeline *timeline, u64 nr_steps,
		      unsigned int expected, u64 nanoseconds)
{
	u64 nr_periods = (nr_steps + WORKLOAD_PERIOD - 1) / WORKLOAD_PERIOD;
	struct marks wanted = {};
	char *fault;

	if (timeline->gaps.count && !(expected & EXPECT_GAPS))
		return xasprintf("the trace has %llu gap%s", timeline->gaps.count,
				 plural(timeline->gaps.count));
	if (expected & EXPECT_KERNEL && checker->nr_system_calls < nr_periods)
		return xasprintf("the kernel's part has %llu of %llu system calls",
				 checker->nr_system_calls, nr_periods);
	if (expected & EXPECT_PTWRITE && checker->nr_writes != nr_periods)
		return xasprintf("%llu of %llu values are right", checker->nr_writes, nr_periods);
	workload_predict(nr_steps, &wanted);
	keep_expected(&wanted, expected);
	fault = compare_marks(&checker->marks, &wanted, expected);
	vec_free(&wanted.names);
	return fault ?: check_time(checker, timeline, expected, nanoseconds);
}

void checker_free(struct checker *checker)
{
	vec_free(&checker->marks.names);
	stacks_free(&checker->stacks);
}
