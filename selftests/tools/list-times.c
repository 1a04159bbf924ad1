// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * list-times [--paths] [--chunk=BYTES] [OPTION]... [CAPTURE]
 *
 * Lists the calls, returns and events of each stack, with its clocks and how long it has waited.
 * It decodes block by block or with cached paths, and in chunks of any size. Neither choice may
 * change the lines of a stack, which begin with its number.
 */
#include "lib/merge/merger.h"
#include "lib/stack/stack.h"
#include "tools/cli/input.h"

static VEC(u64) waited; /* by stack */

static void list(const struct call_stack *stack, const char *what, const char *name)
{
	printf("%u %llu %llu %llu %s %s\n", stack->index, stack->counters.instructions,
	       stack->counters.time, *vec_slot(&waited, stack->index), what, name);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	list(stack, "enter", top_frame(stack)->function->name);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	list(stack, "leave", top_frame(stack)->function->name);
}

static void take_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	static const char *const names[] = {
		[FLOW_ENABLE] = "enable",
		[FLOW_DISABLE] = "disable",
		[FLOW_INTERRUPT] = "interrupt",
	};

	list(stack, "event", event->kind == FLOW_NOTE ? event->note.label : names[event->kind]);
}

static void take_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	list(stack, "event", "gap");
}

static void take_wait(struct stacks *stacks, struct call_stack *stack, u64 until)
{
	if (stack->frames.count)
		*vec_slot(&waited, stack->index) += until - stack->counters.time;
}

static void cut_chunks(struct merger *merger, size_t size)
{
	pipeline_flush(merger->pipeline);
	merger->chunker.max_size = size;
	chunker_rewind(&merger->chunker, merger->cursors);
	pipeline_fill(merger->pipeline);
}

int main(int argc, char **argv)
{
	static const struct command command = { .name = "list-times", .help = "" };
	static struct timeline timeline;
	static struct stacks stacks;
	static struct input input;
	bool by_paths = argc > 1 && !strcmp(argv[1], "--paths");
	enum merge_state state;
	size_t size = U32_MAX;

	argc -= by_paths;
	argv += by_paths;
	if (argc > 1 && !strncmp(argv[1], "--chunk=", strlen("--chunk="))) {
		size = strtoul(argv[1] + strlen("--chunk="), NULL, 0);
		argc--;
		argv++;
	}
	command_begin(&command);
	input_init(&input);
	input_parse(&input, argc, argv, NULL);
	if (input_open(&input))
		return 1;
	stacks_init(&stacks, &(struct stack_view){ .enter = enter,
						   .leave = leave,
						   .event = take_event,
						   .gap = take_gap,
						   .wait = take_wait,
						   .by_thread = by_paths });
	timeline =
		(struct timeline){ &input.trace, input.selection, 1, &stacks.view, .quiet = true };
	timeline_start(&timeline);
	cut_chunks(timeline.merger, size);
	do
		state = timeline_step(&timeline);
	while (state == MERGE_GOES_ON);
	timeline_conclude(&timeline);
	timeline_stop(&timeline);
	return state != MERGE_ENDED;
}
