// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The walker and the path cache on scripted segments. */
#include "harness.h"

#include "lib/base/text.h"
#include "scripted-flow.h"

static const char code[] = "\x90\x74\x0d"	      /* 00: nop; jz 10 */
			   "\xe8\x0a\0\0\0"	      /* 03: call 12 */
			   "\xff\xe0"		      /* 08: jmp *%rax */
			   "\x90\x90\x90\x90\x90\x90" /* 0a: nops */
			   "\xeb\xee"		      /* 10: jmp 0 */
			   "\x90\xc3";		      /* 12: nop; ret */

/* clang-format off */
FIXTURE(flow) {};
FIXTURE_SETUP(flow) {}
FIXTURE_TEARDOWN(flow) {}
FIXTURE_VARIANT(flow) {
	const char *script;
	const char *blocks; /* their offsets, and "gap" */
	u64 instructions;
};

FIXTURE_VARIANT_ADD(flow, loop) { ">0 111 .0", "0 10 0 10 0 10", 9 };
FIXTURE_VARIANT_ADD(flow, compressed_return) { ">0 01 =10 .0", "0 3 12 8 10", 7 };
FIXTURE_VARIANT_ADD(flow, return_elsewhere) { ">0 0 =10 .0", "0 3 12 10", 6 };
FIXTURE_VARIANT_ADD(flow, deferred_target) { ">8 1 =0 .10", "8 0", 3 };
FIXTURE_VARIANT_ADD(flow, interrupt_in_a_block) { ">a !c,12 =c .0", "a 12 c", 9 };
FIXTURE_VARIANT_ADD(flow, no_code) { ">8 =100 >10 .0", "8 gap 10", 2 };
FIXTURE_VARIANT_ADD(flow, return_not_taken) { ">0 00 >10 .0", "0 3 12 gap 10", 6 };
FIXTURE_VARIANT_ADD(flow, return_not_taken_before_a_target) { ">0 00 =10 .0", "0 3 12 gap 10", 6 };
FIXTURE_VARIANT_ADD(flow, returns_without_calls) { ">12 =12 =12 =0 1 .0", "12 12 12 0 10", 9 };
/* Ten intervals, which is more than there are lanes. */
FIXTURE_VARIANT_ADD(flow, many_intervals) {
	">0 1 >10 1 >10 1 >10 1 >10 1 >10 1 >10 1 >10 1 >10 1 >10 11111111111 .10",
	"0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0 10 0",
	59,
};
/* clang-format on */

static char *list_blocks(const struct flow_batch *batch)
{
	char *text = NULL;

	for (u32 i = 0; i < batch->steps.count; i++) {
		vec_for_each(event, &batch->events)
			if (event->kind == FLOW_GAP && event->step == i)
				xappendf(&text, " gap");
		xappendf(&text, "%s%llx", i ? " " : "",
			 batch->steps.items[i].address - CODE_ADDRESS);
	}
	return text;
}

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */
TEST_F(flow, listing_and_counting)
{
	struct scripted_trace scripted = {};
	struct flow_batch batch = {};
	struct flow_worker *worker;
	const struct stream *stream;
	struct chunk chunk;
	struct flow flow;
	char *blocks;

	ASSERT_EQ(0, scripted_open(&scripted, code, sizeof(code) - 1, variant->script));
	stream = scripted.trace.capture.streams.items;
	chunk = (struct chunk){ &scripted.protocol,
				{ stream, 0, stream->bytes.size },
				stream->bytes.size,
				.listed = true };
	flow_init(&flow, &scripted.trace.image);
	worker = flow_worker_new(&flow);
	flow_decode(worker, &chunk, &batch);
	blocks = list_blocks(&batch);
	EXPECT_STREQ(variant->blocks, blocks);
	EXPECT_EQ(variant->instructions, batch.instructions);
	/* The first count learns the paths, and the second finds them. */
	chunk.listed = false;
	for (int run = 0; run < 2; run++) {
		flow_decode(worker, &chunk, &batch);
		EXPECT_EQ(variant->instructions, batch.instructions);
		EXPECT_EQ(!!strstr(blocks, "gap"), batch.gaps.count);
	}
	/* No return needs the walker, compressed or not. */
	chunk.listed = chunk.as_path_refs = true;
	flow_decode(worker, &chunk, &batch);
	for (u32 i = 0; !batch.gaps.count && i < batch.steps.count; i++)
		EXPECT_NE(BRANCH_RETURN, flow.graph.blocks[batch.steps.items[i].block].kind);
	free(blocks);
	flow_batch_free(&batch);
	flow_worker_free(worker);
	flow_free(&flow);
	scripted_close(&scripted);
}
/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
