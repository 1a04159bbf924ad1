// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Records without trace hardware, by running the command under qemu-user and our plugin. */
#include <elf.h>
#include <paths.h>
#include <string.h>
#include <sys/shm.h>

#include "lib/base/message.h"
#include "lib/base/vec.h"
#include "record/emulator/launch.h"
#include "record/emulator/thread-trace.h"
#include "record/host/clock.h"
#include "record/recorder/recording.h"

/* The longest that a quiet thread's log lies unread, and that trace is kept from the disk. */
#define NAP_MS	 5
#define FLUSH_MS 100

struct emulation {
	const struct trace_protocol *protocol;
	struct channel *channel;
	struct collector *collector;
	u64 flushed_at;
};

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
	installation_use(installation, channel);
	sem_init(&channel->doorbell, true, 0);
	lifeline_hold(&channel->lifeline);
	return channel;
}

/* As execvp() does with a file that the kernel cannot make out. */
static int prepare_shell_script(struct launch *launch, const struct channel *channel,
				struct launch_request request)
{
	__autovec VEC(char *) argv = {};

	*vec_push(&argv) = _PATH_BSHELL;
	*vec_push(&argv) = (char *)request.path;
	for (char *const *argument = request.argv; *argument;)
		*vec_push(&argv) = *++argument;
	request.path = _PATH_BSHELL;
	request.argv = argv.items;
	launch_release(launch);
	return launch_prepare(launch, channel, &request);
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

static int create_command(struct recording *recording)
{
	const struct emulated_machine *machine =
		find_machine(launch_machine(recording->request->program));
	struct emulation *emulation = recording->state;
	struct installation installation;
	__autofree char *blocker = installation_find(&installation, machine->protocol->arch);

	if (blocker) {
		notice("error: %s", blocker);
		return EXIT_CANCELED;
	}
	emulation->protocol = machine->protocol;
	emulation->channel = open_channel(&installation);
	if (!emulation->channel)
		return EXIT_CANCELED;
	emulation->channel->machine = machine->number;
	return create_child(recording->child, emulation->channel, recording->request);
}

static int open_emulator(struct recording *recording)
{
	struct emulation *emulation = recording->state;
	const struct capture_header header = {
		.source = emulator_source.name,
		.arch = emulation->protocol->arch,
		.clock_hz = EMULATOR_CLOCK_HZ,
		.emulated = 1,
		.command = recording->request->command_line,
	};

	recording->capture = capture_create(recording->request->output, &header);
	if (!recording->capture)
		return -1;
	if (recording->options.no_code)
		capture_omit_files(recording->capture);
	notice("recording under emulation (qemu-user): times count instructions and are not real");
	emulation->collector = collector_create(emulation->channel, recording->capture,
						emulation->protocol, recording->options.timing);
	emulation->flushed_at = monotonic_ms();
	return 0;
}

static bool collect(struct recording *recording)
{
	struct emulation *emulation = recording->state;

	semaphore_nap(&emulation->channel->doorbell, NAP_MS);
	while (!sem_trywait(&emulation->channel->doorbell))
		;
	collector_drain(emulation->collector);
	if (monotonic_ms() - emulation->flushed_at < FLUSH_MS)
		return true;
	emulation->flushed_at = monotonic_ms();
	return !collector_flush(emulation->collector);
}

static int stop(struct recording *recording)
{
	struct emulation *emulation = recording->state;

	collector_drain(emulation->collector);
	child_record_status(recording->child, recording->capture);
	/* Whatever still runs goes on untraced. */
	pthread_mutex_unlock(&emulation->channel->lifeline);
	if (collector_finish(emulation->collector) || !recording->has_begun ||
	    capture_flush(recording->capture))
		return 0;
	recording->has_begun = false;
	return fail("the emulator ended before '%s' began", recording->request->program);
}

const struct trace_source emulator_source = {
	.name = "emulator",
	.title = "emulator",
	.probe = probe,
	.describe = describe,
	.state_size = sizeof(struct emulation),
	.create_command = create_command,
	.open = open_emulator,
	.collect = collect,
	.collect_sleeps = true,
	.stop = stop,
};
