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
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "record/recorder/session.h"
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

/* As spt sees the tracer. */
struct tracer_process {
	pid_t pid;
	int ready; /* gets a byte once the target is held, and its end when the tracer exits */
	struct tracer_orders *orders;
};

static _Noreturn void become_tracer(const struct session *session, struct tracer_orders *orders,
				    int ready)
{
	/* It must hold open neither the command's gate nor its pipes. */
	int null = open("/dev/null", O_RDWR);

	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(ready, READY_FD);
	closefrom(READY_FD + 1);
	exit(tracer_run(session->request, &session->options, orders, READY_FD));
}

static int start_tracer(struct tracer_process *tracer, const struct session *session)
{
	int ready[2];
	char byte;

	tracer->orders = mmap(NULL, sizeof(*tracer->orders), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (tracer->orders == MAP_FAILED || pipe2(ready, O_CLOEXEC))
		return fail("cannot start the tracer: %m");
	tracer->orders->spt = getpid();
	if (session->options.from_exec)
		child_allow_tracing(session->child);
	signal(SIGCHLD, SIG_DFL);
	tracer->pid = fork();
	if (!tracer->pid)
		become_tracer(session, tracer->orders, ready[1]);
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

/* With triggers, SIGUSR2 asks for a capture. */
static int open_requests(const struct trace_options *options)
{
	sigset_t requests;

	if (!options->nr_triggers)
		return -1;
	sigemptyset(&requests);
	sigaddset(&requests, SIGUSR2);
	sigprocmask(SIG_BLOCK, &requests, NULL);
	return signalfd(-1, &requests, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* If the tracer ends early, a command still runs to its end. */
static void wait_for_end(struct tracer_process *tracer, struct session *session, int requests)
{
	struct pollfd files[] = { { tracer->ready, POLLIN, 0 }, { requests, POLLIN, 0 } };
	struct signalfd_siginfo request;

	while (session_goes_on(session, files)) {
		poll(files, ARRAY_SIZE(files), 0);
		if (files[0].revents && !session->child)
			return;
		if (files[0].revents)
			files[0].fd = -1;
		if (files[1].revents && read(requests, &request, sizeof(request)) > 0) {
			tracer->orders->snapshots++;
			kill(tracer->pid, SIGUSR1);
		}
	}
}

static void tell_ending(struct tracer_orders *orders, const struct session *session)
{
	if (!session->options.from_exec)
		return;
	orders->command_has_ended = session->child->ended;
	orders->command_signal = session->child->signal;
	orders->left_descendants = session->child->left_descendants;
}

static int record_session(struct session *session)
{
	__autoclose int requests = open_requests(&session->options);
	struct tracer_process tracer = { .ready = -1 };
	int status;

	if (start_tracer(&tracer, session)) {
		finish_tracer(&tracer);
		return EXIT_CANCELED;
	}
	if (!session->request->names_source)
		notice("recording without trace hardware: times are measured under translation");
	status = session_begin(session);
	if (!status)
		wait_for_end(&tracer, session, requests);
	tracer.orders->discard = status;
	tell_ending(tracer.orders, session);
	return finish_tracer(&tracer) ? EXIT_CANCELED : status;
}

static int record(const struct record_request *request)
{
	return session_run(request, record_session);
}

const struct trace_source software_source = {
	.name = "software",
	.probe = probe,
	.find_obstacle = find_obstacle,
	.describe = describe,
	.record = record,
};
