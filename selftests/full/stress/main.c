// SPDX-License-Identifier: GPL-2.0 OR MIT
/* stress SEED SECONDS CYCLES, or stress faults. The module is $SPT_MODULE. */
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "stress.h"

#define CYCLES_PER_CAST 10

struct actor {
	void (*take_turn)(void);
	int idleness; /* after a turn, it rests this many times as long */
	pid_t pid;
};

struct shared *shared;

int write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	ssize_t written;

	if (fd < 0)
		return -1;
	written = write(fd, text, strlen(text));
	close(fd);
	return written < 0 ? -1 : 0;
}

int load_module(const char *parameters)
{
	static int file;

	file = file ?: open(getenv("SPT_MODULE") ?: "", O_RDONLY);
	return (int)syscall(SYS_finit_module, file, parameters, 0);
}

int unload_module(void)
{
	return (int)syscall(SYS_delete_module, "simple_pt", O_NONBLOCK);
}

double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void start(struct actor *actor)
{
	unsigned int seed = random();

	actor->pid = fork();
	if (actor->pid < 0)
		err(1, "fork");
	if (actor->pid && actor->take_turn == work)
		shared->worker = actor->pid;
	if (actor->pid)
		return;
	srandom(seed);
	/* The debug kernel is slow, and fixed pauses would leave the other actors no time. */
	for (;;) {
		double began = now();

		actor->take_turn();
		usleep((useconds_t)((now() - began) * actor->idleness * 1e6));
	}
}

static void end(struct actor *actor)
{
	int status;

	if (!actor->pid)
		return;
	kill(actor->pid, SIGKILL);
	waitpid(actor->pid, &status, 0);
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		errx(1, "an actor ended by itself, with status %#x", status);
	actor->pid = 0;
}

/* Killing it would only put the others on hold, so it runs through all the cycles. */
static void plug_cpu(void)
{
	char path[64];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%lu/online",
		 1 + below(shared->nr_cpus - 1));
	usleep(below(500000));
	if (write_text(path, "0"))
		return;
	usleep(below(200000));
	if (write_text(path, "1"))
		err(1, "%s", path);
	shared->counts.hotplugs++;
}

/* A descriptor that has just been closed may hold the module a little longer. */
static void unload_when_free(void)
{
	double deadline = now() + 120;

	while (unload_module()) {
		if (errno != EWOULDBLOCK || now() > deadline)
			err(1, "cannot unload the module");
		/* So does a detached trace. */
		write_text(KNOBS "/start", "0");
		usleep(10000);
	}
}

/* With no @seconds, only the residents meet this module. */
static void run_cycle(double seconds)
{
	static const char *const parameters[] = { "pt_buffer_order=3",
						  "pt_buffer_order=0 pt_num_buffers=9",
						  "pt_buffer_order=2 kernel=0",
						  "pt_buffer_order=4 start=1" };
	/* Whoever owns the trace shuts the others out, so the cast changes. */
	struct actor cast[] = {
		{ use_device }, { use_device }, { toggle_event, 2 }, { use_perf, 2 }
	};
	static unsigned int casts;
	double deadline;

	/* A knob that is turned during the load counts as one of its parameters. */
	for (int tries = 1; load_module(PICK(parameters)); tries++) {
		if (tries == 20)
			err(1, "cannot load the module");
	}
	shared->counts.loads++;
	shared->with_perf = seconds && casts++ % 3 == 0;
	if (shared->with_perf)
		write_text(KNOBS "/force", "0");
	for (size_t i = 0; seconds && i < ARRAY_SIZE(cast); i++) {
		if (cast[i].take_turn == use_perf ? shared->with_perf : !one_in(4))
			start(&cast[i]);
	}

	for (deadline = now() + seconds; now() < deadline;) {
		struct actor *victim = &PICK(cast);

		usleep(below(4000000));
		if (victim->pid) {
			end(victim);
			start(victim);
			shared->counts.kills++;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(cast); i++)
		end(&cast[i]);
	unload_when_free();
}

static void report(const struct counts *counts)
{
	printf("loads %lu\nknob_writes %lu\nstarts %lu\nmaps %lu\npieces %lu\nwakeups %lu\n",
	       counts->loads, counts->knob_writes, counts->starts, counts->maps, counts->pieces,
	       counts->wakeups);
	printf("freezes %lu\npauses %lu\nhotplugs %lu\nkills %lu\nperf_traces %lu\n",
	       counts->freezes, counts->pauses, counts->hotplugs, counts->kills,
	       counts->perf_traces);
	printf("longest_knob_write %.1f\n", shared->longest_knob_write);
}

static void run_cycles(double seconds, unsigned long cycles)
{
	/* These also race with loading and unloading. */
	struct actor residents[] = { { work, 1 }, { turn_knob }, { plug_cpu, 8 } };
	double share = seconds * CYCLES_PER_CAST / (double)cycles;
	char progress[64];

	list_knobs();
	for (size_t i = 0; i < ARRAY_SIZE(residents); i++)
		start(&residents[i]);
	for (; cycles; cycles--) {
		run_cycle(cycles % CYCLES_PER_CAST ? 0 : share);
		snprintf(progress, sizeof(progress), "<4>stress: %lu cycles to go\n", cycles - 1);
		write_text("/dev/kmsg", progress);
	}
	for (size_t i = 0; i < ARRAY_SIZE(residents); i++)
		end(&residents[i]);
	report(&shared->counts);
}

int main(int argc, char **argv)
{
	/* The worker executes this program, to have an exec. */
	if (argc == 1) {
		landmark();
		return 0;
	}
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	shared->nr_cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
	setlinebuf(stdout);
	if (argc == 2 && !strcmp(argv[1], "faults")) {
		inject_faults();
	} else if (argc == 4) {
		srandom(strtoul(argv[1], NULL, 0));
		run_cycles(strtod(argv[2], NULL), strtoul(argv[3], NULL, 0));
	} else {
		errx(2, "usage: stress SEED SECONDS CYCLES, or stress faults");
	}
	return 0;
}
