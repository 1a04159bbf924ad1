// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/alloc.h"
#include "tools/cli/command.h"
#include "record/host/processor.h"
#include "record/recorder/source.h"

/* Returns whether it works. */
static bool show_source(const struct trace_source *source, bool is_default)
{
	__autofree char *blocker = source->probe();

	if (blocker) {
		printf("%s: unavailable: %s\n", source->name, make_printable(blocker));
		return false;
	}
	printf("%s: works%s\n", source->name, is_default ? " (the default)" : "");
	if (source->describe)
		source->describe(stdout);
	return true;
}

static void show_choice(size_t chosen)
{
	printf("spt record uses %s: ", trace_sources[chosen]->name);
	for (size_t i = 0; i < chosen; i++)
		printf("%s%s", i ? " and " : "", trace_sources[i]->name);
	if (chosen)
		puts(chosen == 1 ? " is unavailable" : " are unavailable");
	else
		puts("it is the first choice");
}

static int run(int argc, char **argv)
{
	ssize_t chosen = -1;

	parse_only_options(argc, argv, NULL);

	processor_describe(stdout);
	for (ssize_t i = 0; trace_sources[i]; i++)
		if (show_source(trace_sources[i], chosen < 0) && chosen < 0)
			chosen = i;
	if (chosen < 0)
		return EXIT_FAILURE;
	show_choice(chosen);
	return EXIT_SUCCESS;
}

const struct command info_command = {
	.name = "info",
	.summary = "show the trace hardware and the sources that work here",
	.help = "Usage: spt info\n"
		"Show the processor's trace hardware, which sources 'spt record' can use here, and\n"
		"what blocks the others. The exit status is 1 if no source works.\n\n"
		"  -h, --help   show this\n\n"
		"Examples:\n"
		"  spt info\n"
		"  sudo spt info   the module answers only to privileged users\n",
	.run = run,
};
