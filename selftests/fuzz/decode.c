// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counts a trace through the memo, lists it in one view, and demands that the two agree. */
#include "fuzz.h"

#define CODE_ADDRESS 0x401000
#define CODE_SIZE    256

struct fuzz_input {
	u8 model;
	u8 view : 2;
	u8 without_ratios : 1;
	u8 in_order : 1;
	u8 filtered : 1;
	u8 twice : 1;
	u8 seeks : 1;
	u8 diagnosis; /* 'D' asks for it */
	u8 code[CODE_SIZE];
	u8 trace[];
};

static void configure(struct stream *stream, const struct fuzz_input *input)
{
	stream->info.in_order = input->in_order;
	if (input->filtered)
		*vec_push(&stream->filters) =
			(struct address_filter){ .first = CODE_ADDRESS,
						 .last = CODE_ADDRESS + FUNCTION_SIZE };
	if (input->without_ratios)
		return;
	stream->info.mtc_freq = input->model % 16;
	stream->info.tsc_ratio_ebx = 308;
	stream->info.tsc_ratio_eax = 2;
	stream->info.nom_freq = 37;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static typeof(calls_view) *const views[] = { calls_view, branches_view, insns_view,
						     ips_view };
	const struct fuzz_input *input = (const struct fuzz_input *)data;
	struct outcome counted, listed;
	struct trace trace;
	u64 from;

	if (size < sizeof(*input))
		return 0;
	trace_init(&trace);
	for (int i = 0; i <= input->twice; i++)
		configure(add_stream(&trace, input->model, input->trace, size - sizeof(*input)),
			  input);
	add_code(&trace.image, input->code, CODE_SIZE, CODE_ADDRESS);
	if (trace_prepare(&trace))
		abort();

	from = input->seeks ? trace.origin + input->model : 0;
	wants_diagnosis = input->diagnosis == 'D';
	counted = run_view(&trace, NULL, from);
	wants_diagnosis = false;
	listed = run_view(&trace, views[input->view](&(struct view_options){}), from);
	/* A damaged time may fall on either side of a selection. */
	assert(input->seeks || !memcmp(&counted, &listed, sizeof(counted)));
	free_borrowed_trace(&trace);
	return 0;
}
