// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The tracer's process: its start, its loop and its end. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <x86intrin.h>

#include "lib/base/message.h"
#include "record/host/child.h"
#include "record/host/clock.h"
#include "record/recorder/function.h"
#include "record/software/futex.h"
#include "record/software/tracee.h"

#define CHORES_MS     20
#define VERIFY_ROUNDS (1000 / CHORES_MS)
#define ORPHAN_ROUNDS (2000 / CHORES_MS)
/* A thread that cannot stop, as in vfork() or on a dead disk, goes native when the tracer is gone. */
#define MAX_ENDING_MS	 5000
#define MAX_ATTACHING_MS 1000
#define CALIBRATION_NS	 1000000
/* Requests often come in bursts, so spin for about as long as sleeping and waking would take. */
#define SPIN_NS	       30000
#define TICKS_PER_SPIN 64

/* In bytes of log. A program logs about one byte a nanosecond. */
#define USUAL_STAMP_DISTANCE 1536

static struct bell *the_bell;
static volatile sig_atomic_t has_signal;

static void take_signal(int signal)
{
	has_signal = true;
	the_bell->tracer_sleeps = false;
}

struct clock_reading {
	u64 ticks;
	u64 ns;
};

/* Reads both clocks a few times, and keeps the reading that was interrupted least. */
static struct clock_reading read_clocks(void)
{
	struct clock_reading best = {};
	u64 best_spread = U64_MAX;

	for (int i = 0; i < 16; i++) {
		u64 before = __rdtsc(), ns = clock_ns(CLOCK_MONOTONIC_RAW),
		    spread = __rdtsc() - before;

		if (spread < best_spread)
			best = (struct clock_reading){ before + spread / 2, ns };
		best_spread = min(best_spread, spread);
	}
	return best;
}

static u64 measure_tsc_rate(void)
{
	struct clock_reading first = read_clocks(), last;

	nanosleep(&(struct timespec){ 0, CALIBRATION_NS }, NULL);
	last = read_clocks();
	return mul_div(last.ticks - first.ticks, NSEC_PER_SEC, last.ns - first.ns);
}

static int find_triggers(struct tracer *tracer, const struct trace_options *options)
{
	for (size_t i = 0; i < options->nr_triggers; i++) {
		const char *name = options->triggers[i].name;
		struct function_extent function;
		struct stat status;

		if (options->triggers[i].kind != TRIGGER_FUNCTION)
			continue;
		if (find_traced_function(options, name, &function))
			return -1;
		if (!*function.file)
			return fail("%s is in the kernel, and a trigger there needs the module",
				    name);
		if (stat(function.file, &status))
			return fail("%s: %m", function.file);
		tracer->triggers[i] =
			(struct function_trigger){ status.st_dev, status.st_ino, function.start };
	}
	return 0;
}

static int make_bell(struct tracer *tracer)
{
	pthread_mutexattr_t robust;

	if (shared_memory_create(&tracer->bell_memory, BELL_SIZE))
		return fail("cannot get shared memory: %m; check 'ipcs -l'");
	the_bell = tracer->bell = (struct bell *)tracer->bell_memory.start;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&tracer->bell->lifeline, &robust);
	return pthread_mutex_lock(&tracer->bell->lifeline);
}

/* The writer's thread has been started by now, and keeps these blocked. */
static void catch_signals(void)
{
	const struct sigaction action = { .sa_handler = take_signal, .sa_flags = SA_RESTART };
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGCHLD);
	sigaddset(&caught, SIGUSR1);
	sigaction(SIGCHLD, &action, NULL);
	sigaction(SIGUSR1, &action, NULL);
	pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
	has_signal = true;
}

static void rename_thread(struct tracee *tracee)
{
	if (tracee_read_name(tracee))
		tracee_add_event(tracee, (struct sideband_event){ .kind = SIDEBAND_COMM });
}

static void do_chores(struct tracer *tracer, u64 round)
{
	struct tracee *orphan = NULL;

	for_each_tracee(tracee, tracer)
	{
		struct mm *mm = tracee->mm;

		if (!tracee->pid && tracee->is_parked && ++tracee->orphan_rounds > ORPHAN_ROUNDS)
			orphan = tracee;
		if (!mm || tracee != mm->tracees.items[0] || mm->is_leaving)
			continue;
		if (round % VERIFY_ROUNDS == 0)
			mm_verify_pages(mm);
		if (!mm->renames_due)
			continue;
		mm->renames_due--;
		vec_for_each(thread, &mm->tracees)
			rename_thread(*thread);
	}
	if (orphan)
		tracee_release_orphan(orphan);
}

static void take_stops(struct tracer *tracer)
{
	int status;
	pid_t tid;

	has_signal = false;
	while ((tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		tracer_take_status(tracer, tid, status);
		/* Do not starve requests and orders, however many stops there are. */
		if (tracer->bell->pending || tracer->orders->finish != tracer->is_ending) {
			has_signal = true;
			break;
		}
	}
}

static void wait_for_work(struct tracer *tracer, bool was_busy)
{
	struct bell *bell = tracer->bell;

	for (u64 until = __rdtsc() + (u64)tracer->spins * TICKS_PER_SPIN;
	     was_busy && __rdtsc() < until; _mm_pause())
		if (bell->pending || has_signal)
			return;
	bell->tracer_sleeps = true;
	if (!bell->pending && !has_signal)
		futex_nap(&bell->tracer_sleeps, CHORES_MS * 1000L);
	bell->tracer_sleeps = false;
}

static bool has_untraced_thread(const struct tracer *tracer)
{
	for_each_tracee(tracee, tracer) if (tracee->mm && !tracee->slot &&
					    !tracee->mm->is_leaving) return true;
	return false;
}

/* A recording of a running process is timed from when its threads are in the cache. */
static void take_first_stops(struct tracer *tracer)
{
	u64 deadline = monotonic_ms() + MAX_ATTACHING_MS;

	while (has_untraced_thread(tracer) && monotonic_ms() < deadline) {
		tracer_serve(tracer, atomic_exchange(&tracer->bell->pending, 0));
		if (has_signal)
			take_stops(tracer);
		else
			wait_for_work(tracer, false);
	}
}

static void begin_ending(struct tracer *tracer)
{
	tracer->is_ending = true;
	for_each_tracee(tracee, tracer)
	{
		if (tracee->mm)
			mm_leave(tracee->mm, NULL);
		else if (!tracee->is_parked)
			tracee_ptrace(tracee, PTRACE_INTERRUPT, 0);
	}
}

static bool is_over(const struct tracer *tracer, pid_t spt)
{
	return tracer->orders->finish || writer_is_done(tracer->writer) ||
	       (has_signal && getppid() != spt) ||
	       (!tracer->nr_tracees && !tracer->request->options.from_exec);
}

static void trace(struct tracer *tracer, pid_t spt)
{
	u64 chores_at = monotonic_ms(), round = 0, deadline = U64_MAX;
	u32 snapshots = 0;

	while (!tracer->is_ending || tracer->nr_tracees) {
		u64 bell_bits =
			tracer->bell->pending ? atomic_exchange(&tracer->bell->pending, 0) : 0;
		u64 now;

		tracer_serve(tracer, bell_bits);
		now = monotonic_ms();
		if (now > deadline)
			break;
		if (now >= chores_at + CHORES_MS) {
			do_chores(tracer, ++round);
			chores_at = monotonic_ms();
			has_signal = true;
		}
		for (; snapshots != tracer->orders->snapshots; snapshots++)
			writer_add_signal(tracer->writer);
		if (!tracer->is_ending && is_over(tracer, spt)) {
			begin_ending(tracer);
			deadline = now + MAX_ENDING_MS;
		}
		if (has_signal)
			take_stops(tracer);
		else
			wait_for_work(tracer, bell_bits);
	}
}

static enum writer_ending conclude(struct tracer *tracer, pid_t spt)
{
	const struct tracer_orders *orders = tracer->orders;

	for (size_t i = 0; i < NR_TRACEE_BUCKETS; i++)
		while (tracer->tracees[i])
			tracee_free(tracer->tracees[i]);
	if (!orders->finish)
		return getppid() == spt ? WRITER_COMMIT : WRITER_ABANDON;
	if (orders->command_has_ended)
		writer_add_event(tracer->writer,
				 &(struct sideband_event){ .kind = SIDEBAND_STATUS,
							   .pid = tracer->target,
							   .signal = orders->command_signal });
	if (orders->left_descendants)
		writer_warn(tracer->writer, CHILD_LEFT_DESCENDANTS);
	return orders->discard ? WRITER_DISCARD : WRITER_COMMIT;
}

static void configure(struct tracer *tracer, enum timing timing)
{
	struct rlimit files;
	cpu_set_t cpus;

	/* It holds two files for each process, and one for each program and library. */
	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	tracer->clock_hz = measure_tsc_rate();
	tracer->stamp_distance = timing == TIMING_CYC ? 1 :
				 timing == TIMING_TSC ? MAX_STAMP_DISTANCE :
							USUAL_STAMP_DISTANCE;
	if (!sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) > 1)
		tracer->spins = mul_div(SPIN_NS, tracer->clock_hz, NSEC_PER_SEC) / TICKS_PER_SPIN;
}

int tracer_run(const struct record_request *request, const struct trace_options *options,
	       struct tracer_orders *orders, int ready)
{
	struct tracer tracer = { .request = request, .orders = orders, .target = options->pid };
	enum writer_ending ending = WRITER_DISCARD;
	pid_t spt = orders->spt;
	sigset_t all;
	int error;

	/* Neither the terminal nor a signal to the process group may stop or end it. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGUSR1);
	configure(&tracer, options->timing);
	if (find_triggers(&tracer, options) || make_bell(&tracer))
		return EXIT_CANCELED;
	tracer.writer = writer_start(request, tracer.bell, tracer.clock_hz);
	if (!tracer.writer)
		return EXIT_CANCELED;
	catch_signals();
	error = (options->from_exec ? tracer_seize_command : tracer_seize_process)(&tracer,
										   options->pid);
	if (!error) {
		take_first_stops(&tracer);
		(void)!write(ready, "", 1);
		trace(&tracer, spt);
		ending = conclude(&tracer, spt);
	}
	error |= writer_finish(tracer.writer, ending);
	table_free(&tracer.files, mapped_code_free);
	return error ? EXIT_CANCELED : EXIT_SUCCESS;
}
