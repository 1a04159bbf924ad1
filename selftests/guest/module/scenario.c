// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * scenario NAME: traces itself through the device, and writes the trace to standard output. What
 * the trace holds is told by how often it enters before(), during() and after().
 * The scenario "untraced" only calls them, for those who trace it through the knobs.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "simple-pt.h"

#define CPU	       1
#define CALLS	       100
#define BYTES_PER_CALL 3 /* at least: a TIP packet */
/* Far more than a quick call takes, even on a loaded machine. */
#define SLOW_NS 800000000L

#define CHECK(condition)                                                   \
	do {                                                               \
		if (!(condition))                                          \
			err(1, "line %d: %s fails", __LINE__, #condition); \
	} while (0)

#define MARKER(name)                                     \
	__attribute__((noinline)) static void name(void) \
	{                                                \
		__asm__ volatile("nop; nop; nop");       \
	}

MARKER(before)
MARKER(during)
MARKER(after)
MARKER(probed)

extern const char executable_start[] __asm__("__executable_start");

static struct simple_pt_config config = {
	.size = sizeof(config),
	.flags = SIMPLE_PT_USER,
	.buffer_size = 1 << 20,
	.cpus = { 1 << CPU },
};
static struct simple_pt_read piece = { .size = sizeof(piece), .cpu = CPU };
static unsigned int losses;
static const char *ring;
static __u64 lost;
static int device;

static void call(void (*volatile function)(void), long count)
{
	while (count--)
		function();
}

static __u64 file_offset(const void *function)
{
	return (const char *)function - executable_start;
}

static void start(void)
{
	struct simple_pt_status status = { .size = sizeof(status), .cpu = CPU };

	config.pid = getpid();
	CHECK(!ioctl(device, SIMPLE_PT_CONFIGURE, &config));
	CHECK(!ioctl(device, SIMPLE_PT_GET_STATUS, &status));
	ring = mmap(NULL, config.buffer_size, PROT_READ, MAP_SHARED, device,
		    (off_t)status.mmap_offset);
	status.cpu = !CPU;
	CHECK(ioctl(device, SIMPLE_PT_GET_STATUS, &status) < 0);
	CHECK(!ioctl(device, SIMPLE_PT_START, config.flags & SIMPLE_PT_DETACHED));
}

static void drain(void)
{
	do {
		piece.position = piece.end;
		CHECK(!ioctl(device, SIMPLE_PT_READ, &piece));
		CHECK(!(piece.loss & ~SIMPLE_PT_LOSS_FULL));
		losses += !!piece.loss;
		lost += piece.lost;
		for (__u64 at = piece.start; at < piece.end;) {
			size_t offset = at % config.buffer_size, size = config.buffer_size - offset;
			ssize_t done = write(STDOUT_FILENO, ring + offset,
					     size < piece.end - at ? size : piece.end - at);

			CHECK(done > 0);
			at += done;
		}
	} while (piece.end > piece.start || piece.loss);
}

static void finish(void)
{
	CHECK(!ioctl(device, SIMPLE_PT_STOP, config.flags & SIMPLE_PT_DETACHED));
	drain();
}

static int poll_now(short events)
{
	return poll(&(struct pollfd){ device, events }, 1, 0);
}

static struct simple_pt_state get_state(void)
{
	struct simple_pt_state state = { .size = sizeof(state) };

	CHECK(!ioctl(device, SIMPLE_PT_GET_STATE, &state));
	return state;
}

static void untraced(void)
{
	call(before, CALLS);
	getppid();
	call(during, CALLS);
	syscall(SYS_getpgrp);
	call(after, CALLS);
}

static void start_stream(void)
{
	config.flags |= SIMPLE_PT_STREAM;
	config.buffer_size = SIMPLE_PT_MIN_STREAM_SIZE;
	start();
}

static void stream(void)
{
	start_stream();
	for (int round = 0; round < 600; round++) {
		call(during, 1000);
		if (poll_now(POLLIN))
			drain();
	}
	finish();
	CHECK(!losses && piece.end > 50 * config.buffer_size);
}

static void stalled_stream(void)
{
	const __u64 calls = 400000;

	start_stream();
	call(before, CALLS);
	call(probed, calls);
	drain();
	call(after, CALLS);
	finish();
	CHECK(losses == 1);
	CHECK(piece.end + lost > calls * BYTES_PER_CALL);
	CHECK(piece.end + lost < calls * (BYTES_PER_CALL + 1));
}

/* The trace must leave out during(), which comes between the hit and the re-arming. */
static __u64 expect_freeze(__u64 event, void (*near_miss)(void), void (*hit)(void))
{
	struct simple_pt_state state;

	if (event != SIMPLE_PT_ON_REQUEST)
		config.triggers[0].event = event;
	start();
	call(before, CALLS);
	near_miss();
	CHECK(!poll_now(POLLPRI));
	hit();
	call(during, CALLS);
	CHECK(poll_now(POLLPRI));
	hit();
	state = get_state();
	CHECK(state.flags & SIMPLE_PT_STATUS_FROZEN);
	CHECK(state.event == event && state.cpu == CPU && state.freezes == 1 && state.missed == 1);
	CHECK((state.pid == config.pid) == (event != SIMPLE_PT_ON_CRASH));

	CHECK(!ioctl(device, SIMPLE_PT_REARM, 0));
	CHECK(!poll_now(POLLPRI));
	call(after, CALLS);
	finish();
	return state.value;
}

static void nothing(void)
{
}

static void ask_for_parent(void)
{
	getppid();
}

static void kernel_function(void)
{
	strcpy(config.triggers[0].name, "__x64_sys_getppid");
	expect_freeze(SIMPLE_PT_ON_KERNEL_FUNCTION, nothing, ask_for_parent);
}

__attribute__((noinline)) static void nap(long nanoseconds)
{
	syscall(SYS_nanosleep, &(struct timespec){ 0, nanoseconds }, NULL);
}

static void nap_briefly(void)
{
	nap(1);
}

static void nap_long(void)
{
	nap(SLOW_NS + 1000000);
}

static void slow_kernel_function(void)
{
	strcpy(config.triggers[0].name, "__x64_sys_nanosleep");
	config.triggers[0].slower_than_ns = SLOW_NS;
	CHECK(expect_freeze(SIMPLE_PT_ON_KERNEL_FUNCTION, nap_briefly, nap_long) > SLOW_NS);
}

static void user_function(void)
{
	config.triggers[0].fd = open("/proc/self/exe", O_RDONLY);
	config.triggers[0].offset = file_offset(probed);
	expect_freeze(SIMPLE_PT_ON_USER_FUNCTION, nothing, probed);
}

static void slow_user_function(void)
{
	config.triggers[0].fd = open("/proc/self/exe", O_RDONLY);
	config.triggers[0].offset = file_offset(nap);
	config.triggers[0].slower_than_ns = SLOW_NS;
	CHECK(expect_freeze(SIMPLE_PT_ON_USER_FUNCTION, nap_briefly, nap_long) > SLOW_NS);
}

static void rename_self(void)
{
	prctl(PR_SET_NAME, "renamed");
}

static void tracepoint(void)
{
	strcpy(config.triggers[0].name, "task_rename");
	expect_freeze(SIMPLE_PT_ON_TRACEPOINT, nothing, rename_self);
}

static void lose_child_to(int signal)
{
	if (!fork())
		raise(signal);
	wait(NULL);
}

static void terminate_child(void)
{
	lose_child_to(SIGTERM);
}

static void crash_child(void)
{
	lose_child_to(SIGSEGV);
}

static void crash(void)
{
	CHECK(expect_freeze(SIMPLE_PT_ON_CRASH, terminate_child, crash_child) == SIGSEGV);
}

static void ask_for_freeze(void)
{
	CHECK(!ioctl(device, SIMPLE_PT_FREEZE, 0));
}

static void detached_request(void)
{
	config.flags |= SIMPLE_PT_DETACHED;
	expect_freeze(SIMPLE_PT_ON_REQUEST, nothing, ask_for_freeze);
	CHECK(get_state().flags == SIMPLE_PT_STATUS_KNOBS);
}

static void paused(void)
{
	int other = open(SIMPLE_PT_DEVICE, O_RDONLY);

	start();
	call(before, CALLS);
	CHECK(!ioctl(other, SIMPLE_PT_PAUSE, 0));
	call(during, CALLS);
	close(other);
	call(after, CALLS);
	finish();
}

static void trace_with_range(__u64 action)
{
	config.ranges[0] = (struct simple_pt_range){
		.action = action,
		.flags = SIMPLE_PT_RANGE_IN_FILE,
		.first = file_offset(during),
		.last = file_offset(during) + 3,
		.fd = open("/proc/self/exe", O_RDONLY),
	};
	start();
	untraced();
	finish();
}

static void filter_in_file(void)
{
	trace_with_range(SIMPLE_PT_RANGE_FILTER);
}

static void stop_in_file(void)
{
	config.flags |= SIMPLE_PT_STOP_TOGETHER;
	trace_with_range(SIMPLE_PT_RANGE_STOP);
	CHECK(get_state().event == SIMPLE_PT_ON_STOP_RANGE);
}

static struct simple_pt_status get_status(void)
{
	struct simple_pt_status status = { .size = sizeof(status), .cpu = CPU };

	CHECK(!ioctl(device, SIMPLE_PT_GET_STATUS, &status));
	return status;
}

/*
 * Makes the same calls while the trace of one NMI grows from little to more than the 4 KiB between
 * two of them. Just below that, the NMIs come at different instructions, yet leave almost no time.
 */
static void interrupt_storm(void)
{
	int knob = open("/sys/module/neighbour/parameters/nmi_calls", O_WRONLY);
	__u64 usual = 0, worst = 0;

	config.flags |= SIMPLE_PT_KERNEL;
	config.buffer_size = 32 << 10;
	start();
	for (int nmi_calls = 0; nmi_calls <= 1500; nmi_calls += 20) {
		__u64 bytes;

		CHECK(dprintf(knob, "%d", nmi_calls) > 0);
		bytes = get_status().written;
		call(during, 100000);
		bytes = get_status().written - bytes;
		CHECK(dprintf(knob, "0") > 0);
		usual = usual ?: bytes;
		worst = bytes > worst ? bytes : worst;
		if (worst > 8 * usual)
			errx(1, "with %d calls in each NMI: %llu bytes, not %llu", nmi_calls, bytes,
			     usual);
		/* Cheap interrupts lose nothing. */
		CHECK(nmi_calls > 200 || !get_status().errors);
		/* A throttled CPU begins to trace again. */
		for (bytes = get_status().written; get_status().written == bytes;)
			call(during, 1000);
	}
	CHECK(get_status().errors);
	printf("at worst %.1f times the usual trace\n", (double)worst / (double)usual);
}

/* Each wakeup of the reader turns the trace on and off, which must not ask for another wakeup. */
static void triggers_on_wakeups(void)
{
	const __u64 any = SIMPLE_PT_TRIGGER_ANY_TASK;
	const struct simple_pt_trigger triggers[] = {
		{ .event = SIMPLE_PT_ON_KERNEL_FUNCTION,
		  .action = SIMPLE_PT_DO_START_CPU,
		  .name = "__x64_sys_getppid" },
		{ .event = SIMPLE_PT_ON_TRACEPOINT,
		  .action = SIMPLE_PT_DO_START_CPU,
		  .flags = any,
		  .name = "irq_work_entry" },
		{ .event = SIMPLE_PT_ON_KERNEL_FUNCTION,
		  .action = SIMPLE_PT_DO_STOP_CPU,
		  .flags = any,
		  .name = "try_to_wake_up" },
	};
	pid_t writer;

	memcpy(config.triggers, triggers, sizeof(triggers));
	start_stream();
	writer = fork();
	CHECK(writer >= 0);
	if (!writer) {
		for (;;) {
			getppid();
			call(during, 100);
		}
	}
	for (int round = 0; round < 10; round++) {
		CHECK(poll(&(struct pollfd){ device, POLLIN }, 1, -1) == 1);
		drain();
	}
	kill(writer, SIGKILL);
	wait(NULL);
}

int main(int argc, char **argv)
{
#define SCENARIO(function)          \
	{                           \
#function, function \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		SCENARIO(untraced),
		SCENARIO(stream),
		SCENARIO(stalled_stream),
		SCENARIO(kernel_function),
		SCENARIO(slow_kernel_function),
		SCENARIO(user_function),
		SCENARIO(slow_user_function),
		SCENARIO(tracepoint),
		SCENARIO(crash),
		SCENARIO(detached_request),
		SCENARIO(paused),
		SCENARIO(filter_in_file),
		SCENARIO(stop_in_file),
		SCENARIO(interrupt_storm),
		SCENARIO(triggers_on_wakeups),
	};
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(CPU, &cpus);
	CHECK(!sched_setaffinity(0, sizeof(cpus), &cpus));
	device = open(SIMPLE_PT_DEVICE, O_RDONLY);
	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].run();
			return 0;
		}
	}
	errx(2, "usage: scenario NAME");
}
