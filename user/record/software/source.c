// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Records without trace hardware, by running the program's code from a cache that logs branches. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "record/recorder/recording.h"
#include "record/software/privileges.h"
#include "record/software/tracer.h"

#define READY_FD (STDERR_FILENO + 1)

/* Yama, a container's seccomp filter or a tracer of spt's own children may each stand in the way. */
static int try_ptrace(void)
{
	pid_t child = fork();
	int error;

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
		_exit(EXIT_SUCCESS);
	}
	if (child < 0)
		return errno;
	error = ptrace(PTRACE_SEIZE, child, 0, 0) ? errno : 0;
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return error;
}

static char *probe(void)
{
	struct log_segment *segment;

	errno = try_ptrace();
	if (errno)
		return xasprintf(
			"ptrace is forbidden here (%m); check kernel.yama.ptrace_scope, or give the container CAP_SYS_PTRACE");
	segment = log_segment_create();
	if (!segment)
		return xasprintf(
			"cannot get %llu MiB of addresses for shared memory (%m); check 'ulimit -v', 'ipcs -l' and vm.overcommit_memory",
			SEGMENT_SIZE / MIB);
	log_segment_put(segment);
	return NULL;
}

static void describe(FILE *out)
{
	fputs("  runs x86-64 programs on this processor, with their branches rewritten\n"
	      "  user space only; times are real, but measured under translation\n",
	      out);
}

static const char *find_hardware_option(const struct trace_options *options)
{
	for (size_t i = 0; i < options->nr_triggers; i++)
		if (options->triggers[i].kind == TRIGGER_TRACEPOINT ||
		    options->triggers[i].kind == TRIGGER_LOG)
			return "a trigger in the kernel";
	if (options->tid || options->cgroup)
		return options->tid ? "--tid" : "--cgroup";
	if (options->nr_ranges)
		return options->ranges[0].stops ? "--stop-at" : "--filter";
	return options->comm			    ? "--comm" :
	       CPU_COUNT(&options->cpus)	    ? "-C" :
	       !options->pid && !options->from_exec ? "-a" :
	       options->kernel			    ? "--kernel" :
	       options->nr_events		    ? "--event" :
	       options->all_markers		    ? "--all-markers" :
						      NULL;
}

static bool is_foreign(const char *program)
{
	__autoclose int fd = open_regular(program, 0);
	Elf64_Ehdr header;

	return read(fd, &header, sizeof(header)) == sizeof(header) &&
	       !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	       (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64);
}

static char *find_obstacle(const struct record_request *request)
{
	const struct trace_options *options = &request->options;
	const char *option = find_hardware_option(options);

	if (option)
		return xasprintf("%s needs trace hardware", option);
	if (options->buffer_size && options->stream)
		return xstrdup("--buffer-size needs --ring or --trigger");
	if (!options->from_exec)
		return request->names_source ?
			       NULL :
			       xstrdup("-p alters the running process, so it needs --source=software");
	if (is_foreign(request->program))
		return xasprintf("'%s' is not an x86-64 program", request->program);
	if (program_gains_privileges(request->program))
		return xasprintf("'%s' would lose its privileges under ptrace; run spt as root",
				 request->program);
	return NULL;
}

/* spt's handle on the tracer's process. */
struct tracer_process {
	pid_t pid;
	int ready; /* gets a byte once the target is held, and its end when the tracer exits */
	struct tracer_orders *orders;
};

static _Noreturn void become_tracer(const struct recording *recording, struct tracer_orders *orders,
				    int ready)
{
	/* It must hold open neither the command's gate nor its pipes. */
	int null = open("/dev/null", O_RDWR);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(ready, READY_FD);
	closefrom(READY_FD + 1);
	exit(tracer_run(recording->request, &recording->options, orders, READY_FD));
}

static int start_tracer(struct tracer_process *tracer, const struct recording *recording)
{
	int ready[2];
	char byte;

	tracer->orders = mmap(NULL, sizeof(*tracer->orders), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (tracer->orders == MAP_FAILED || pipe2(ready, O_CLOEXEC))
		return fail("cannot start the tracer: %m");
	tracer->orders->spt = getpid();
	if (recording->options.from_exec)
		child_allow_tracing(recording->child);
	signal(SIGCHLD, SIG_DFL);
	tracer->pid = fork();
	if (!tracer->pid)
		become_tracer(recording, tracer->orders, ready[1]);
	close(ready[1]);
	tracer->ready = ready[0];
	if (tracer->pid < 0)
		return fail("cannot start the tracer: %m");
	return TEMP_FAILURE_RETRY(read(tracer->ready, &byte, 1)) == 1 ? 0 : -1;
}

static int finish_tracer(struct tracer_process *tracer)
{
	int status = 0;

	close_indirect(&tracer->ready);
	if (tracer->pid <= 0)
		return -1;
	tracer->orders->finish = true;
	kill(tracer->pid, SIGUSR1);
	TEMP_FAILURE_RETRY(waitpid(tracer->pid, &status, 0));
	if (WIFSIGNALED(status))
		return fail("the tracer was ended by a signal: %s; the recording is incomplete",
			    strsignal(WTERMSIG(status)));
	return status ? -1 : 0;
}

static int open_software(struct recording *recording)
{
	struct tracer_process *tracer = recording->state;

	tracer->ready = -1;
	if (start_tracer(tracer, recording)) {
		finish_tracer(tracer);
		return -1;
	}
	recording->wakeup = (struct pollfd){ tracer->ready, POLLIN, 0 };
	if (!recording->request->names_source)
		notice("recording without trace hardware: times are measured under translation");
	return 0;
}

static void snapshot(struct recording *recording)
{
	struct tracer_process *tracer = recording->state;

	tracer->orders->snapshots++;
	kill(tracer->pid, SIGUSR1);
}

/* The tracer writes the capture itself, and exits if that is full or has failed. */
static bool collect(struct recording *recording)
{
	return poll(&recording->wakeup, 1, 0) <= 0;
}

static int stop(struct recording *recording)
{
	struct tracer_process *tracer = recording->state;
	struct tracer_orders *orders = tracer->orders;

	orders->discard = !recording->has_begun;
	if (recording->options.from_exec) {
		orders->command_has_ended = recording->child->ended;
		orders->command_signal = recording->child->signal;
		orders->left_descendants = recording->child->left_descendants;
	}
	return finish_tracer(tracer);
}

const struct trace_source software_source = {
	.name = "software",
	.probe = probe,
	.find_obstacle = find_obstacle,
	.describe = describe,
	.state_size = sizeof(struct tracer_process),
	.open = open_software,
	.snapshot = snapshot,
	.collect = collect,
	.stop = stop,
};
