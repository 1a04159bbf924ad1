// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lists and counts packets. The first byte is the processor's model, for its errata. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct gap_log listed = {}, counted = {};
	struct trace trace;

	if (!size)
		return 0;
	trace_init(&trace);
	add_stream(&trace, data[0], data + 1, size - 1);
	if (trace_prepare(&trace))
		abort();
	show_packets(&trace, NULL, &listed);
	show_packet_counts(&trace, NULL, &counted);
	gap_log_summarise(&listed, NULL);
	assert(listed.skipped == counted.skipped && listed.skipped < size);
	gap_log_free(&listed);
	gap_log_free(&counted);
	free_borrowed_trace(&trace);
	return 0;
}
