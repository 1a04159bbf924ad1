/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The arguments that name a trace. They are the same for every command that reads one. */
#ifndef SPT_TOOLS_CLI_INPUT_H
#define SPT_TOOLS_CLI_INPUT_H

#include <getopt.h>

#include "lib/open/open.h"
#include "lib/calls/inlined.h"
#include "tools/cli/command.h"
#include "tools/cli/protocol-options.h"
#include "lib/merge/timeline.h"

enum input_option {
	OPTION_OPEN = 0x100, /* any that open_request_set() knows by its name */
	OPTION_STREAM,
	OPTION_TIME,
	OPTION_TSC,
	OPTION_STRICT,
	OPTION_INLINE,
	OPTION_FULL_NAMES,
	OPTION_JSON,
	FILTER_PID,
	FILTER_TID,
	FILTER_CPU,
	FILTER_COMM,
	FILTER_FUNCTION,
	FILTER_DEPTH,
	COMMAND_OPTION, /* the first of a command's own */
};

/* clang-format off */
#define INPUT_OPTIONS \
	{ "input", required_argument, NULL, 'i' }, \
	{ "sideband", required_argument, NULL, OPTION_OPEN }, \
	{ "symfs", required_argument, NULL, OPTION_OPEN }, \
	{ "vmlinux", required_argument, NULL, OPTION_OPEN }, \
	{ "log", required_argument, NULL, OPTION_OPEN }, \
	{ "dump", required_argument, NULL, OPTION_OPEN }, \
	{ "kallsyms", required_argument, NULL, OPTION_OPEN }, \
	{ "elf", required_argument, NULL, OPTION_OPEN }, \
	{ "raw", required_argument, NULL, OPTION_OPEN }, \
	{ "ip-filter", required_argument, NULL, OPTION_OPEN }, \
	{ "stream", required_argument, NULL, OPTION_STREAM }, \
	{ "strict", no_argument, NULL, OPTION_STRICT }, \
	PROTOCOL_OPTIONS, \
	{ "jobs", required_argument, NULL, 'j' }, \
	{ "help", no_argument, NULL, 'h' }

#define FILTER_OPTIONS \
	{ "pid", required_argument, NULL, FILTER_PID }, \
	{ "tid", required_argument, NULL, FILTER_TID }, \
	{ "cpu", required_argument, NULL, FILTER_CPU }, \
	{ "cpus", required_argument, NULL, FILTER_CPU }, \
	{ "comm", required_argument, NULL, FILTER_COMM }, \
	{ "function", required_argument, NULL, FILTER_FUNCTION }, \
	{ "depth", required_argument, NULL, FILTER_DEPTH }, \
	{ "time", required_argument, NULL, OPTION_TIME }, \
	{ "tsc", no_argument, NULL, OPTION_TSC }

#define JSON_OPTION { "json", no_argument, NULL, OPTION_JSON }
#define INLINE_OPTION { "inline", no_argument, NULL, OPTION_INLINE }
#define FULL_NAMES_OPTION { "full-names", no_argument, NULL, OPTION_FULL_NAMES }
/* clang-format on */

#define INLINE_HELP	"  --inline             show inlined functions as if they had been called\n"
#define FULL_NAMES_HELP "  --full-names         do not shorten long C++ and Rust names\n"

#define FILTER_HELP                                                                      \
	"  -p, --pid LIST       only these processes, such as 812,820-823\n"             \
	"  --tid LIST           only these threads\n"                                    \
	"  -C, --cpu LIST       only these CPUs; also spelled --cpus\n"                  \
	"  --comm NAME          only threads of this name or pattern; repeatable\n"      \
	"  --function NAME      only its calls, and all below them; likewise\n"          \
	"  --depth N            only so many frames deep, from --function on\n"          \
	"  --time FROM,TO       only this part: seconds as shown, or 12ms, 5us, 80ns;\n" \
	"                       either may be left out\n"                                \
	"  --tsc                times in raw ticks, also those of --time\n"

#define INPUT_HELP                                                                       \
	"  --stream NAME        only this stream of the capture, such as cpu0.trace\n"   \
	"  --strict             exit with 1 if there is any gap\n"                       \
	"  -j, --jobs N         decoding threads (default: one per core)\n"              \
	"\n"                                                                             \
	"CAPTURE is a capture directory, a perf.data (- for a pipe), or the prefix of\n" \
	"simple-pt's files. It is spt.data unless it, or a raw stream, is given.\n"      \
	"  -i, --input CAPTURE  another way to name it\n"                                \
	"  --pt FILE            a raw Intel PT stream; repeatable\n"                     \
	"  --sideband FILE      simple-pt's sideband for it; repeatable\n"               \
	"  --log FILE           the trace in a kernel's console log; CAPTURE may then\n" \
	"                       name the code that 'spt start' kept\n"                   \
	"  --dump N             the Nth trace in that log (default: the last)\n"         \
	"  --symfs DIR          look for programs in DIR, by path or by base name\n"     \
	"  --vmlinux FILE       the kernel, for a capture that lacks its code\n"         \
	"  --kallsyms FILE      its symbols: a copy of /proc/kallsyms, or System.map\n"  \
	"  --elf FILE[@BIAS]    code: an ELF file, moved by BIAS; repeatable\n"          \
	"                       /proc/kcore is the running kernel and its modules\n"     \
	"  --raw FILE@ADDRESS   code: a whole file at ADDRESS; repeatable\n" PT_HELP     \
	"  --ip-filter A-B      an address filter that was traced with; repeatable\n" PROTOCOL_HELP

struct input {
	const struct command *command;
	const char **first_operand; /* where to put it, if the command has one before the capture */
	bool takes_many;	    /* the command finds its captures from argv[optind] on */
	/* From the arguments. */
	struct open_request request;
	bool has_firmware_base;
	const char *stream_name;
	const char *time_range;
	unsigned int nr_threads;
	bool raw_ticks;
	bool strict;
	bool shows_inlined;
	bool full_names;
	bool json;
	VEC(char *) repeated; /* options to reuse for another time range */
	/* From input_open(). */
	const char *name; /* for messages */
	struct trace trace;
	struct selection selection;  /* input_open() adds the stream and times */
	struct inlined_code inlined; /* from input_decode() */
};

void input_init(struct input *input, const struct command *command);
void input_free(struct input *input);
/* @options has INPUT_OPTIONS and the command's own, which go to @take_own with @state. */
int input_parse(struct input *input, int argc, char **argv, const struct option *options,
		int (*take_own)(int option, void *state), void *state);
/* Reads the trace. */
int input_open(struct input *input);

/* Runs the timeline with @view, which may be NULL. The caller frees it. */
void input_decode(struct input *input, struct view *view, struct timeline *timeline);
/* These print the closing warnings and errors, and return the exit status. */
int input_conclude(const struct input *input, const struct gap_log *gaps, u64 bytes,
		   bool any_result);
/* Also frees @timeline. @error is that of showing the results. */
int input_finish(const struct input *input, struct timeline *timeline, int error);
int input_conclude_timeline(const struct input *input, const struct timeline *timeline);
int input_conclude_samples(const struct input *input, u64 nr_selected);

#endif
