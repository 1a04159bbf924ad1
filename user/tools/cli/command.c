// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <getopt.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/cli/command.h"

int show_help(const struct command *command)
{
	fputs(command->help, stdout);
	return EXIT_SUCCESS;
}

int usage_error(const struct command *command, const char *format, ...)
{
	__autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	notice("error: %s; see 'spt %s --help'", text, command->name);
	return EXIT_USAGE;
}

int take_word(const struct command *command, const char *option, const char *const *words,
	      unsigned int *index)
{
	__autofree char *list = NULL;

	for (unsigned int i = 0; words[i]; i++) {
		if (!strcasecmp(words[i], optarg)) {
			*index = i;
			return ARGUMENTS_OK;
		}
		xappendf(&list, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
	}
	return usage_error(command, "%s takes %s, not '%s'", option, list, optarg);
}

int take_no_arguments(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };
	int option = getopt_long(argc, argv, ":h", options, NULL);

	if (option != -1)
		return other_option(command, option, argv);
	if (optind < argc)
		return usage_error(command, "unexpected argument '%s'", argv[optind]);
	return ARGUMENTS_OK;
}

int other_option(const struct command *command, int option, char **argv)
{
	const char *word = argv[optind - 1];

	if (option == 'h')
		return show_help(command);
	if (option == ':')
		return usage_error(command, "%s needs a value", word);
	if (optopt && has_prefix(word, "--") && strchr(word, '='))
		return usage_error(command, "%.*s takes no value", (int)strcspn(word, "="), word);
	if (optopt)
		return usage_error(command, "unknown option -%c", optopt);
	return usage_error(command, "unknown option %s", word);
}
