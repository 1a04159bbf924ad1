// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/diagnose/diagnose.h"
#include "tools/cli/input.h"
#include "tools/views/views.h"

static int take_count(int option, void *count)
{
	*(bool *)count = true;
	return ARGUMENTS_OK;
}

static int run_packets(int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", no_argument, NULL, COMMAND_OPTION },
		INPUT_OPTIONS,
		{},
	};
	__cleanup(gap_log_free) struct gap_log gaps = {};
	__cleanup(input_free) struct input input;
	__autofree char *diagnosis = NULL;
	bool count = false;
	int status;
	u64 bytes;

	input_init(&input, &packets_command);
	status = input_parse(&input, argc, argv, options, take_count, &count);
	if (status == ARGUMENTS_OK)
		status = input_open(&input);
	if (status != ARGUMENTS_OK)
		return status;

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
