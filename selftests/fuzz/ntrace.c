// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Lists an N-Trace's messages, counts it, shows it in one view, and demands that those two agree.
 */
#include "fuzz.h"
#include "lib/protocol/ntrace/parse.h"

#define CODE_ADDRESS 0x20000
#define CODE_SIZE    1024
/* Repeats may stand for more, but only take longer. */
#define MAX_CODE_BYTES (256 * KIB)
/* A diagnosis decodes the trace thousands of times. */
#define MAX_DIAGNOSED_BYTES KIB

struct fuzz_input {
	u8 view : 2;
	u8 rv32 : 1;
	u8 zcm : 1;
	u8 sifive : 1;
	u8 extended : 1;
	u8 strict : 1;
	u8 framed : 1;
	u8 src_bits : 2;
	u8 by_context : 1;
	u8 as_firmware : 1;
	u8 diagnosis; /* 'D' asks for it */
	u8 code[CODE_SIZE];
	u8 trace[];
};

static void configure(struct stream *stream, const struct fuzz_input *input)
{
	stream->unsure = true;
	stream->info = (struct stream_info){
		.protocol = "ntrace",
		.cpu = -1,
		.ntrace.dialect = input->sifive ? "sifive" : NULL,
		.framing = input->framed ? "coresight" : NULL,
		.ntrace.xlen = input->rv32 ? 32 : 64,
		.ntrace.src_bits = input->src_bits * 3ULL,
		.ntrace.implicit_return = !input->strict,
		.ntrace.sequential_jumps = !input->strict,
		.ntrace.extend_addresses = input->extended,
		.ntrace.context_is_tid = input->by_context,
		.ntrace.zcm = input->zcm,
		.ntrace.jump_table = CODE_ADDRESS + CODE_SIZE / 2,
	};
}

static bool is_quick(const struct trace *trace, u64 budget)
{
	struct segment segment = { .budget = budget };
	struct piece piece;
	bool quick = true;

	vec_for_each(stream, &trace->capture.streams) {
		for (size_t i = 0; trace_piece(trace, stream, i, &piece); i++) {
			nt_parse(piece.span, piece.span.end, &segment);
			vec_for_each(control, &segment.controls)
				quick &= control->kind != CONTROL_LOSS ||
					 control->loss.cause != GAP_TOO_LONG;
		}
	}
	segment_free(&segment);
	return quick;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const struct fuzz_input *input = (const struct fuzz_input *)data;
	struct trace trace;

	if (size < sizeof(*input))
		return 0;
	trace_init(&trace);
	configure(add_stream(&trace, 0, input->trace, size - sizeof(*input)), input);
	add_code(&trace.image, input->code, CODE_SIZE, CODE_ADDRESS);
	if (input->as_firmware) {
		trace.image.firmware = trace.image.everywhere;
		trace.image.everywhere = (struct space){};
	}
	prepare_and_list_packets(&trace);
	if (is_quick(&trace, MAX_CODE_BYTES))
		count_and_list(&trace, input->view,
			       input->diagnosis == 'D' && is_quick(&trace, MAX_DIAGNOSED_BYTES));
	free_borrowed_trace(&trace);
	return 0;
}
