/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The arguments that choose what to trace, for "spt record" and "spt start". */
#ifndef SPT_TOOLS_CLI_TRACE_ARGUMENTS_H
#define SPT_TOOLS_CLI_TRACE_ARGUMENTS_H

#include "tools/cli/command.h"
#include "record/recorder/trace-options.h"

/* clang-format off */
#define BUFFER_SIZE_OPTION(size) "--buffer-size", .number = (size), .parse_number = parse_size, \
	.rule = "--buffer-size takes a size such as 64M"
#define RING_SIZE_OPTION(size) "--ring-size", 'm', .number = (size), \
	.parse_number = perf_parse_ring_size, .rule = "-m " PERF_RING_SIZE_RULE
#define MAX_CAPTURES_OPTION(count) "--max-captures", .number = (count), \
	.rule = "--max-captures is at least 1"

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
	bool is_for_samples; /* and has only -p, -a and -C */
	struct trace_options options;
	bool everything;	     /* -a */
	const char *target;	     /* the option that chose whom to trace, if one did */
	const char *hardware_option; /* one that was given and needs trace hardware */
};

/* @own has the command's other options. */
void trace_arguments_parse(struct trace_arguments *arguments, int argc, char **argv,
			   struct command_option *own);

#endif
