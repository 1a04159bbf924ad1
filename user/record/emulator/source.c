// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Records without trace hardware, by running the command under qemu-user and our plugin. */
#include <elf.h>
#include <paths.h>
#include <signal.h>
#include <string.h>
#include <sys/shm.h>

#include "lib/base/message.h"
#include "lib/base/vec.h"
#include "record/emulator/collector.h"
#include "record/emulator/installation.h"
#include "record/emulator/launch.h"
#include "record/host/child.h"
#include "record/host/clock.h"
#include "record/recorder/size-limit.h"

/* The longest that a quiet thread's log lies unread, and that trace is kept from the disk. */
#define NAP_MS	 5
#define FLUSH_MS 100

static const struct emulated_machine {
	unsigned int number; /* ELF's */
	const struct trace_protocol *protocol;
} machines[] = {
	{ EM_X86_64, &thread_trace_pt },
	{ EM_RISCV, &thread_trace_ntrace },
	{ EM_AARCH64, &thread_trace_etm },
};

/* For a @number of 0, as of a script without "#!", this machine's own kind. */
static const struct emulated_machine *find_machine(unsigned int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (number ? machines[i].number == number :
			     !launch_is_foreign(launch_architecture(machines[i].number)))
			return &machines[i];
	return machines;
}

static char *probe(void)
{
	struct installation installation;

	return installation_find(&installation, find_machine(0)->protocol->arch) ?:
		       installation_try(&installation);
}

static void describe(FILE *out)
{
	struct installation installation;
	__autofree char *blocker =
		installation_find(&installation, find_machine(0)->protocol->arch);

	if (!blocker)
		fprintf(out,
			"  runs x86-64, RISC-V and AArch64 programs under QEMU, such as %s\n  user space only; times are not real\n",
			installation.qemu);
}

/* Shared memory of this kind has no descriptor or name for the program to lose. */
static struct channel *open_channel(const struct installation *installation)
{
	int id = shmget(IPC_PRIVATE, sizeof(struct channel), IPC_CREAT | SHM_NORESERVE | 0600);
	struct channel *channel = shmat(id, NULL, 0);

	if (id < 0 || (intptr_t)channel == -1) {
		notice("error: cannot get %zu MiB of addresses for shared memory; check 'ulimit -v' and 'ipcs -l'",
		       (size_t)(sizeof(*channel) / MIB));
		channel = NULL;
	}
	/* It goes with its last user; until then Linux still lets others attach. */
	shmctl(id, IPC_RMID, NULL);
	if (!channel)
		return NULL;
	channel->id = id;
	memcpy(channel->version, CHANNEL_VERSION, sizeof(CHANNEL_VERSION));
	memcpy(channel->qemu, installation->qemu, sizeof(channel->qemu));
	memcpy(channel->plugin, installation->plugin, sizeof(channel->plugin));
	sem_init(&channel->doorbell, true, 0);
	lifeline_hold(&channel->lifeline);
	return channel;
}

/* As execvp() does with a file that the kernel cannot make out. */
static int prepare_shell_script(struct launch *launch, const struct channel *channel,
				struct launch_request request)
{
	VEC(char *) argv = {};
	int error;

	*vec_push(&argv) = _PATH_BSHELL;
	*vec_push(&argv) = (char *)request.path;
	for (char *const *argument = request.argv; *argument;)
		*vec_push(&argv) = *++argument;
	request.path = _PATH_BSHELL;
	request.argv = argv.items;
	launch_release(launch);
	error = launch_prepare(launch, channel, &request);
	vec_free(&argv);
	return error;
}

/* Returns 0 or the exit status. */
static int create_child(struct child *child, const struct channel *channel,
			const struct record_request *request)
{
	struct launch_request command = { request->program, request->argv, environ, 0 };
	__cleanup(launch_release) struct launch launch;
	int error = launch_prepare(&launch, channel, &command);

	if (error == ENOEXEC)
		error = prepare_shell_script(&launch, channel, command);
	if (error == ENOTSUP) {
		notice("error: the emulator cannot trace '%s': %s", request->program,
		       launch.obstacle);
		return EXIT_CANCELED;
	}
	if (error)
		return child_cannot_run(request->program, error);
	return child_create(child, channel->qemu, launch.argv, launch.envp) ? EXIT_CANCELED : 0;
}

/* Returns when the recording is over, or early if the capture has failed or is full. */
static void collect(struct collector *collector, struct channel *channel, struct child *child,
		    struct capture_writer *writer, struct size_limit *limit)
{
	u64 flushed_at = monotonic_ms();

	while (child_wait(child, 0)) {
		semaphore_nap(&channel->doorbell, NAP_MS);
		while (!sem_trywait(&channel->doorbell))
			;
		collector_drain(collector);
		if (size_limit_check(limit, writer))
			return;
		if (monotonic_ms() - flushed_at < FLUSH_MS)
			continue;
		if (collector_flush(collector))
			return;
		flushed_at = monotonic_ms();
	}
	collector_drain(collector);
}

static int record_child(struct child *child, struct channel *channel,
			const struct trace_protocol *protocol, const struct record_request *request)
{
	const struct capture_header header = {
		.source = emulator_source.name,
		.arch = protocol->arch,
		.clock_hz = EMULATOR_CLOCK_HZ,
		.emulated = 1,
		.command = request->command_line,
	};
	struct capture_writer *writer = capture_create(request->output, &header);
	struct size_limit limit = { .max_size = request->max_size };
	struct collector *collector;
	int status;

	if (!writer)
		return EXIT_CANCELED;
	if (request->options.no_code)
		capture_omit_files(writer);
	notice("recording under emulation (qemu-user): times count instructions and are not real");
	status = child_release(child);
	if (status) {
		capture_discard(writer);
		return status;
	}
	collector = collector_create(channel, writer, protocol, request->options.timing);
	collect(collector, channel, child, writer, &limit);
	child_record_status(child, writer);
	if (child->left_descendants)
		capture_warn(writer, CHILD_LEFT_DESCENDANTS);
	/* Whatever still runs goes on untraced. */
	pthread_mutex_unlock(&channel->lifeline);
	if (!collector_finish(collector) && !capture_flush(writer)) {
		notice("error: the emulator ended before '%s' began", request->program);
		capture_discard(writer);
		return EXIT_CANCELED;
	}
	status = capture_commit(writer) ? EXIT_CANCELED : 0;
	while ((status || limit.is_reached) && child_wait(child, FLUSH_MS))
		;
	return status;
}

static int record(const struct record_request *request)
{
	const struct emulated_machine *machine = find_machine(launch_machine(request->program));
	const struct trace_protocol *protocol = machine->protocol;
	struct installation installation;
	__autofree char *blocker = installation_find(&installation, protocol->arch);
	struct channel *channel;
	struct child child;
	int failure, status;

	if (blocker) {
		notice("error: %s", blocker);
		return EXIT_CANCELED;
	}
	channel = open_channel(&installation);
	if (!channel)
		return EXIT_CANCELED;
	channel->machine = machine->number;
	failure = create_child(&child, channel, request);
	if (failure)
		return failure;
	failure = record_child(&child, channel, protocol, request);
	status = child_finish(&child);
	return failure ?: status;
}

const struct trace_source emulator_source = {
	.name = "emulator",
	.probe = probe,
	.describe = describe,
	.record = record,
};
