// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Lists the packets of an ETMv4 or ETE trace, counts it, shows it in one view, and demands that
 * those two agree.
 */
#include "fuzz.h"

#define CODE_ADDRESS 0x401000
#define CODE_SIZE    1024
/* A diagnosis decodes the trace hundreds of times. */
#define MAX_DIAGNOSED_BYTES 256

struct fuzz_input {
	u8 view : 2;
	u8 framing : 2;
	u8 return_stack : 1;
	u8 ete : 1;
	u8 commits_in_cycles : 1;
	u8 wide_vmid : 1;
	u8 speculation_depth;
	u8 diagnosis; /* 'D' asks for it, which one size in 16 gets */
	u8 code[CODE_SIZE];
	u8 trace[];
};

static void configure(struct stream *stream, const struct fuzz_input *input)
{
	static const char *const framings[] = { NULL, "coresight", "tpiu", "dstream" };

	stream->unsure = true;
	stream->info = (struct stream_info){
		.protocol = "etm",
		.cpu = -1,
		.framing = framings[input->framing],
		.etm.trcconfigr =
			TRCCONFIGR_CONTEXT_ID | (input->return_stack ? TRCCONFIGR_RETURN_STACK : 0),
		.etm.trcidr0 = input->commits_in_cycles ? 0x08000ea1 : 0x28000ea1,
		.etm.trcidr2 = input->wide_vmid ? 0x80001088 : 0x488,
		.etm.trcidr8 = input->speculation_depth,
		.etm.trcdevarch = input->ete ? TRCDEVARCH_ETE : 0,
	};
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
	prepare_and_list_packets(&trace);
	count_and_list(&trace, input->view,
		       input->diagnosis == 'D' && size % 16 == 0 &&
			       size - sizeof(*input) <= MAX_DIAGNOSED_BYTES);
	free_borrowed_trace(&trace);
	return 0;
}
