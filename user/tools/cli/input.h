/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The arguments that name a trace. They are the same for every command that reads one. */
#ifndef SPT_TOOLS_CLI_INPUT_H
#define SPT_TOOLS_CLI_INPUT_H

#include "lib/open/open.h"
#include "lib/calls/inlined.h"
#include "tools/cli/command.h"
#include "tools/cli/protocol-options.h"
#include "lib/merge/timeline.h"

/* clang-format off */
#define JSON_OPTION(input) { "--json", .flag = &(input)->json }
#define INLINE_OPTION(input) { "--inline", .flag = &(input)->shows_inlined }
#define FULL_NAMES_OPTION(input) { "--full-names", .flag = &(input)->full_names }
#define SOURCE_DIR_OPTION(folder) \
	"--source-dir", .parse = parse_folder, .state = (folder), .rule = "--source-dir takes a folder"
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
	enum {
		FILTERS_ALL,
		FILTERS_OF_PROCESSES, /* only --pid, --comm and --cpu */
		FILTERS_NONE,
	} filters;
	const char **first_operand; /* where to put it, if the command has one before the capture */
	bool takes_many;	    /* the command finds its captures from argv[optind] on */
	bool finds_inlined;	    /* the command's view does; see has_named_copy() */
	/* From the arguments. */
	struct open_request request;
	const char *stream_name;
	const char *time_range;
	u64 nr_threads;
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

void input_init(struct input *input);
void input_free(struct input *input);
/* @own has the command's other options, and may be NULL. */
void input_parse(struct input *input, int argc, char **argv, struct command_option *own);
bool parse_folder(const struct command_option *option, const char *text);
/* Reads the trace. */
int input_open(struct input *input);
/* A part of that: turns input->time_range into input->selection. */
int select_time_range(struct input *input);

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
