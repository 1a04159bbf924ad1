// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/vec.h"
#include "tools/cli/command.h"

/* getopt_long() returns this plus the index of an option that has no letter. */
#define FIRST_WITHOUT_LETTER 0x100

static const struct command *running;

void command_begin(const struct command *command)
{
	running = command;
}

/* Here and in usage_error(), nothing has been freed. _exit() keeps a leak checker from saying so. */
void show_help(const struct command *command)
{
	if (fputs(command->help, stdout) < 0 || fflush(stdout))
		die("cannot write to standard output: %m");
	_exit(EXIT_SUCCESS);
}

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	notice("error: %s; see 'spt %s --help'", xvasprintf(format, arguments), running->name);
	va_end(arguments);
	_exit(EXIT_USAGE);
}

unsigned int find_word(const char *name, const char *const *words, const char *text)
{
	__autofree char *list = NULL;

	for (unsigned int i = 0; words[i]; i++) {
		if (!strcasecmp(words[i], text))
			return i;
		xappendf(&list, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
	}
	usage_error("%s takes %s, not '%s'", name, list, text);
}

static _Noreturn void refuse_option(int code, const char *word)
{
	if (running->misused)
		running->misused();
	if (code == ':')
		usage_error("%s needs a value", word);
	if (optopt && has_prefix(word, "--") && strchr(word, '='))
		usage_error("%.*s takes no value", (int)strcspn(word, "="), word);
	if (optopt)
		usage_error("unknown option -%c", optopt);
	usage_error("unknown option %s", word);
}

static _Noreturn void refuse_value(const struct command_option *option, const char *text)
{
	if (option->text)
		usage_error("%s", option->rule);
	if (option->rule)
		usage_error("%s, not '%s'", option->rule, text);
	if (option->number)
		usage_error("-%c takes a number from 1 to %llu, not '%s'", option->letter,
			    option->most, text);
	_exit(EXIT_USAGE);
}

static bool store_value(const struct command_option *option, const char *text)
{
	VEC(const char *) *texts = option->texts;

	if (option->parse)
		return option->parse(option, text);
	if (option->parse_number)
		return option->parse_number(text, option->number);
	if (option->number)
		return parse_u64(text, 0, option->number) &&
		       (*option->number || option->may_be_zero) &&
		       *option->number <= (option->most ?: U64_MAX);
	if (option->flag)
		*option->flag = true;
	if (option->text)
		*option->text = text;
	if (texts)
		*vec_push(texts) = text;
	if (option->choice)
		*option->choice = find_word(option->name, option->words, text);
	return !option->rule || *text;
}

struct command_option *next_option(int argc, char **argv, struct command_option *options)
{
	__autofree char *letters =
		xasprintf("%s%sh", running->runs_program ? "+" : "", running->misused ? "" : ":");
	__autovec VEC(struct command_option *) rows = {};
	__autovec VEC(struct option) names = {};
	int code, name_index = -1;

	for (struct command_option *row = options; row; row = row->name ? row + 1 : row->more) {
		int has_arg = row->flag || row->takes_no_value ? no_argument :
			      row->may_lack_value	       ? optional_argument :
								 required_argument;

		if (!row->name)
			continue;
		if (row->letter)
			xappendf(&letters, "%c%s", row->letter, has_arg ? ":" : "");
		code = row->letter ?: FIRST_WITHOUT_LETTER + (int)rows.count;
		*vec_push(&names) =
			(struct option){ row->name + strlen("--"), has_arg, NULL, code };
		*vec_push(&rows) = row;
	}
	*vec_push(&names) = (struct option){ "help", no_argument, NULL, 'h' };
	*vec_push(&names) = (struct option){};
	code = getopt_long(argc, argv, letters, names.items, &name_index);
	if (code == -1)
		return NULL;
	if (code == 'h')
		show_help(running);
	for (size_t i = 0; i < rows.count; i++) {
		struct command_option *row = rows.items[i];

		if (names.items[i].val != code)
			continue;
		if (!store_value(row, optarg))
			refuse_value(row, optarg);
		row->is_given = true;
		row->by_letter = name_index < 0;
		return row;
	}
	refuse_option(code, argv[optind - 1]);
}

void parse_options(int argc, char **argv, struct command_option *options)
{
	while (next_option(argc, argv, options))
		;
}

void parse_only_options(int argc, char **argv, struct command_option *options)
{
	parse_options(argc, argv, options);
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);
}
