// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/diagnose/diagnose.h"
#include "tools/cli/input.h"
#include "tools/views/views.h"

static int run_packets(int argc, char **argv)
{
	__cleanup(gap_log_free) struct gap_log gaps = {};
	__cleanup(input_free) struct input input;
	__autofree char *diagnosis = NULL;
	bool count = false;
	struct command_option own[] = { { "--count", .flag = &count }, {} };
	u64 bytes;

	input_init(&input);
	input.filters = FILTERS_NONE;
	input_parse(&input, argc, argv, own);
	if (input_open(&input))
		return EXIT_FAILURE;

	if (!count)
		terminal_use_pager();
	bytes = (count ? show_packet_counts : show_packets)(&input.trace, input.selection.stream,
							    &gaps);
	gaps.trace = &input.trace;
	diagnosis = guess_settings(&gaps);
	gap_log_summarise(&gaps, diagnosis);
	return input_conclude(&input, &gaps, bytes, bytes > gaps.skipped);
}

const struct command packets_command = {
	.name = "packets",
	.summary = "list the raw packets of a trace",
	.help = "Usage: spt packets [OPTION]... [CAPTURE]\n"
		"List each stream's packets with their offsets. No code is needed.\n"
		"\n"
		"  --count              only 'kind count' lines\n" INPUT_HELP "\n"
		"Examples:\n"
		"  spt packets --stream cpu0.trace\n"
		"  spt packets --count --pt dump.pt\n",
	.run = run_packets,
};
