/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The arguments that choose what to trace, for "spt record" and "spt start". */
#ifndef SPT_TOOLS_CLI_TRACE_ARGUMENTS_H
#define SPT_TOOLS_CLI_TRACE_ARGUMENTS_H

#include <getopt.h>

#include "tools/cli/command.h"
#include "record/recorder/trace-options.h"

enum trace_option {
	OPTION_COMM = 0x200,
	OPTION_FILTER,
	OPTION_STOP_AT,
	OPTION_TIMING,
	OPTION_BUFFER_SIZE,
	OPTION_TRIGGER,
	OPTION_SLOWER_THAN,
	OPTION_ALL_MARKERS,
	TRACE_COMMAND_OPTION, /* the first of a command's own */
};

#define TRACE_LETTERS "p:t:G:aC:uke:"

/* clang-format off */
#define TRACE_OPTIONS \
	{ "pid", required_argument, NULL, 'p' }, \
	{ "tid", required_argument, NULL, 't' }, \
	{ "cgroup", required_argument, NULL, 'G' }, \
	{ "comm", required_argument, NULL, OPTION_COMM }, \
	{ "all", no_argument, NULL, 'a' }, \
	{ "cpus", required_argument, NULL, 'C' }, \
	{ "user", no_argument, NULL, 'u' }, \
	{ "kernel", no_argument, NULL, 'k' }, \
	{ "filter", required_argument, NULL, OPTION_FILTER }, \
	{ "stop-at", required_argument, NULL, OPTION_STOP_AT }, \
	{ "timing", required_argument, NULL, OPTION_TIMING }, \
	{ "buffer-size", required_argument, NULL, OPTION_BUFFER_SIZE }, \
	{ "trigger", required_argument, NULL, OPTION_TRIGGER }, \
	{ "slower-than", required_argument, NULL, OPTION_SLOWER_THAN }, \
	{ "event", required_argument, NULL, 'e' }, \
	{ "all-markers", no_argument, NULL, OPTION_ALL_MARKERS }, \
	{ "help", no_argument, NULL, 'h' }

#define TRACE_HELP \
	"  -p, --pid PID         trace this process, its threads and its new children\n" \
	"  -t, --tid TID         trace only this thread\n" \
	"  -G, --cgroup CGROUP   trace the tasks in and below it, such as system.slice/x.service\n" \
	"  --comm NAME           trace the tasks of this name, and their new children\n" \
	"  -a, --all             trace everything, in the kernel too\n" \
	"  -C, --cpus CPUS       only on these CPUs, such as 0,4-7\n" \
	"  -u, --user            only user space (the default, unless everything is traced)\n" \
	"  -k, --kernel          only the kernel; with -u, both\n" \
	"  --filter FUNCTION     only this function's own code; repeatable\n" \
	"  --stop-at FUNCTION    a CPU's trace ends when it enters this function\n" \
	"  -e, --event EVENT     also record these ftrace events, such as sched:sched_wakeup\n" \
	"                        or 'irq:*'; repeatable\n" \
	"  --all-markers         record what any task writes to trace_marker, not only the\n" \
	"                        traced ones\n" \
	"  --timing MODE         tsc: a time every few KiB of trace; mtc: about every 300 ns\n" \
	"                        (the default); cyc: at nearly every packet\n" \
	"  --buffer-size SIZE    each CPU's buffer, such as 512K or 64M\n"

#define NO_CODE_HELP \
	"  --no-code             leave programs and the kernel out of the capture; a decode\n" \
	"                        then needs --symfs, and --vmlinux and --kallsyms\n"

#define SLOWER_THAN_HELP \
	"  --slower-than TIME    trigger only when a call of FUNCTION took longer: 200us, 5ms\n"

#define FUNCTION_HELP \
	"A FUNCTION is sought in the traced program, then in the kernel and its modules.\n" \
	"PATH:NAME, kernel:NAME and MODULE:NAME say where it is.\n\n"
/* clang-format on */

struct trace_arguments {
	const struct command *command;
	struct trace_options options;
	const char *target;	     /* the option that chose whom to trace, if one did */
	const char *hardware_option; /* one that was given and needs trace hardware */
};

/* For the default case of a getopt_long() loop. */
int trace_arguments_take(struct trace_arguments *arguments, int option, char **argv);
int trace_arguments_check(const struct trace_arguments *arguments);

#endif
