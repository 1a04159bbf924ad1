// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rules for frames on scripted flows, by steps and on the fast path. */
#include "harness.h"

#include "lib/base/text.h"
#include "lib/stack/stack.h"
#include "scripted-flow.h"

static const char code[] = "\xe8\x0b\0\0\0"		  /* 00: call 10 */
			   "\xff\xd0"			  /* 05: call *%rax */
			   "\x74\xf7"			  /* 07: jz 0 */
			   "\x90\x90\x90\x90\x90\x90\x90" /* 09: nops */
			   "\x74\x05"			  /* 10: jz 17 */
			   "\xe8\xf9\xff\xff\xff"	  /* 12: call 10 */
			   "\xc3"			  /* 17: ret */
			   "\x90\xc3"			  /* 18: nop; ret */
			   "\x48\xcf";			  /* 1a: iretq */

/* clang-format off */
FIXTURE(stack) {};
FIXTURE_SETUP(stack) {}
FIXTURE_TEARDOWN(stack) {}
FIXTURE_VARIANT(stack) {
	const char *script;
	/* "?" for a frame without a call, and "-" for one without a return. */
	const char *frames;
	const char *costs; /* of each function: its calls, and its own and total instructions */
};

FIXTURE_VARIANT_ADD(stack, calls) {
	">0 11 =18 1 .7", "?0( 10( ) 18( ) -)", "0:0,2,6 10:1,2,2 18:1,2,2"
};
FIXTURE_VARIANT_ADD(stack, recursion_counts_once) {
	">0 001111 .5", "?0( 10( 10( 10( ) ) ) -)", "0:0,1,9 10:3,8,8"
};
FIXTURE_VARIANT_ADD(stack, interrupt) {
	">0 !10,1a =10 11 .5", "?0( 10( 1a( ) ) -)", "0:0,1,4 10:1,2,3 1a:1,1,1"
};
FIXTURE_VARIANT_ADD(stack, return_past_frames) {
	">0 001 =5 .5", "?0( 10( 10( 10( -) -) ) -)", "0:0,1,7 10:3,6,6"
};
FIXTURE_VARIANT_ADD(stack, loop) {
	">0 11 =18 11 11 =18 11 11 =18 1 .7",
	"?0( 10( ) 18( ) 10( ) 18( ) 10( ) 18( ) -)", "0:0,8,20 10:3,6,6 18:3,6,6"
};
/* clang-format on */

static char *frames;

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	const struct frame *frame = top_frame(stack);

	xappendf(&frames, "%s%s%llx(", frames ? " " : "", is_call(frame) ? "" : "?",
		 frame->function->place.offset);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	xappendf(&frames, " %s)", returned ? "" : "-");
}

static char *list_costs(const struct trace *trace, const struct stack_view *view)
{
	struct stacks stacks = {};
	struct timeline timeline = { trace, { .to = U64_MAX }, 1, &stacks.view, .quiet = true };
	char *text = NULL;

	stacks_init(&stacks, view);
	timeline_run(&timeline);
	vec_for_each(function, &stacks.functions.all)
		if ((*function)->total.instructions)
			xappendf(&text, "%s%llx:%llu,%llu,%llu", text ? " " : "",
				 (*function)->place.offset, (*function)->calls,
				 (*function)->self.instructions, (*function)->total.instructions);
	stacks_free(&stacks);
	timeline_free(&timeline);
	return text;
}

TEST_F(stack, frames_and_costs)
{
	struct scripted_trace scripted = {};
	char *by_steps, *by_paths;

	ASSERT_EQ(0, scripted_open(&scripted, code, sizeof(code) - 1, variant->script));
	by_steps =
		list_costs(&scripted.trace, &(struct stack_view){ .enter = enter, .leave = leave });
	by_paths = list_costs(&scripted.trace, &(struct stack_view){ .by_thread = true });
	EXPECT_STREQ(variant->frames, frames);
	EXPECT_STREQ(variant->costs, by_steps);
	EXPECT_STREQ(variant->costs, by_paths);
	free(frames);
	free(by_steps);
	free(by_paths);
	scripted_close(&scripted);
}

TEST_HARNESS_MAIN
