// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/ioctl.h>

#include "tools/cli/command.h"
#include "record/module/tracer.h"

static void show_config(struct simple_pt_config *config)
{
	if (config->tid)
		printf("target tid %llu\n", config->tid);
	else if (config->cgroup)
		printf("target cgroup %llu\n", config->cgroup);
	else if (config->pid)
		printf("target pid %llu\n", config->pid);
	else if (config->flags & SIMPLE_PT_BY_COMM)
		printf("target comm %s\n", make_printable(config->comm));
	else
		puts("target all");
	printf("user %d\n", !!(config->flags & SIMPLE_PT_USER));
	printf("kernel %d\n", !!(config->flags & SIMPLE_PT_KERNEL));
	printf("timing %s\n", config->cyc_thresh		   ? "cyc" :
			      config->mtc_freq			   ? "mtc" :
			      config->flags & SIMPLE_PT_TIMESTAMPS ? "tsc" :
								     "none");
}

static int show(const struct module_device *device)
{
	struct simple_pt_config config = { .size = sizeof(config) };
	struct simple_pt_status status;
	struct simple_pt_state state;

	if (module_state(device, &state))
		return -1;
	printf("state %s\n", !(state.flags & SIMPLE_PT_STATUS_RUNNING) ? "stopped" :
			     state.flags & SIMPLE_PT_STATUS_FROZEN     ? "frozen" :
									 "running");
	printf("owner %s\n", state.flags & SIMPLE_PT_STATUS_KNOBS ? "knobs" : "program");
	if (!ioctl(device->fd, SIMPLE_PT_GET_CONFIG, &config))
		show_config(&config);
	printf("hits %llu\nmissed %llu\n", state.freezes, state.missed);
	if (state.freezes) {
		__autofree char *cause = describe_freeze(&state);

		printf("last-hit %s\n", cause);
	}
	vec_for_each(caps, &device->cpus)
		if (!module_status(device, caps->cpu, &status))
			printf("cpu%llu buffer=%llu written=%llu lost=%llu\n", caps->cpu,
			       status.buffer_size, status.written, status.lost);
	return 0;
}

static int run(int argc, char **argv)
{
	struct tracer tracer;
	int error;

	parse_only_options(argc, argv, NULL);
	error = tracer_open(&tracer) ?: show(&tracer.device);
	tracer_close(&tracer);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command status_command = {
	.name = "status",
	.summary = "show the state of the trace",
	.help = "Usage: spt status\n"
		"Show whether a trace is running, what it covers, what its triggers have done, and how\n"
		"much each CPU has traced, as lines of a name and a value.\n\n"
		"  -h, --help   show this\n\n"
		"Examples:\n"
		"  sudo spt status\n"
		"  sudo spt status | grep -qx 'state frozen' && sudo spt dump\n",
	.run = run,
};
