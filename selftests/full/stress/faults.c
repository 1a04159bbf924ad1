// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Fails each allocation and each copy of a request in turn, through the kernel's fail-nth. */
#include "stress.h"

#define NEVER 1000000

/* Loading begins with thousands of allocations that are the kernel's own. */
#define MAX_FAULTS 40
#define RING_SIZE  (24 * PAGE)

static int fail_nth, device, program;

/* Returns how far the count was from running out. */
static long arm(long nth)
{
	char left[32] = "", text[32];

	/* The fault may strike here instead, but only once. */
	if (pread(fail_nth, left, sizeof(left) - 1, 0) < 0 && errno != EFAULT)
		err(1, "fail-nth");
	while (pwrite(fail_nth, text, snprintf(text, sizeof(text), "%ld", nth), 0) < 0) {
		if (errno != EFAULT)
			err(1, "fail-nth");
	}
	return strtol(left, NULL, 10);
}

static int load(void)
{
	return load_module("pt_buffer_order=2");
}

static void unload(void)
{
	if (unload_module())
		err(1, "cannot unload the module");
}

static int open_device(void)
{
	device = open(SIMPLE_PT_DEVICE, O_RDONLY);
	return device < 0 ? -1 : 0;
}

static void close_device(void)
{
	close(device);
}

static void reopen_device(void)
{
	close_device();
	open_device();
}

/* With one of everything, so that each has something before it to unwind. */
static int configure(void)
{
	const __u64 offset = landmark_offset();
	struct simple_pt_config config = {
		.size = sizeof(config),
		.flags = SIMPLE_PT_USER | SIMPLE_PT_STREAM,
		.buffer_size = RING_SIZE,
		.pid = getpid(),
		.ranges = { { SIMPLE_PT_RANGE_FILTER, SIMPLE_PT_RANGE_IN_FILE, offset, offset + 64,
			      program } },
		.triggers = {
			{ SIMPLE_PT_ON_KERNEL_FUNCTION, .name = "do_exit" },
			{ SIMPLE_PT_ON_USER_FUNCTION, .offset = offset, .fd = program },
			{ SIMPLE_PT_ON_TRACEPOINT, .name = "sched_process_exit" },
			{ SIMPLE_PT_ON_CRASH },
			{ SIMPLE_PT_ON_KERNEL_FUNCTION, .slower_than_ns = 1, .name = "do_nanosleep" },
		},
	};

	return ioctl(device, SIMPLE_PT_CONFIGURE, &config);
}

static int start(void)
{
	return ioctl(device, SIMPLE_PT_START, 0);
}

static void stop(void)
{
	if (ioctl(device, SIMPLE_PT_STOP, 0))
		err(1, "cannot stop");
}

static int map(void)
{
	void *ring = mmap(NULL, RING_SIZE, PROT_READ, MAP_SHARED, device, 0);

	return ring == MAP_FAILED ? -1 : munmap(ring, RING_SIZE);
}

static int grow_knobs(void)
{
	return write_text(KNOBS "/pt_num_buffers", "3");
}

static void shrink_knobs(void)
{
	write_text(KNOBS "/pt_num_buffers", "1");
}

/* Prints how often the request failed. It has succeeded, and is not undone, on return. */
static void fail_in_turn(const char *name, int (*make)(void), void (*undo)(void))
{
	long total, stride, failures = 0;

	arm(NEVER);
	if (make())
		err(1, "%s", name);
	total = NEVER - arm(0);
	undo();

	/* A start ends with many that it can do without. */
	stride = make == start ? total / MAX_FAULTS + 1 : 1;
	for (long nth = total; nth > 0 && nth > total - stride * MAX_FAULTS; nth -= stride) {
		int result;

		arm(nth);
		result = make();
		arm(0);
		if (result)
			failures++;
		else
			undo();
	}
	if (make())
		err(1, "%s, after %ld failures", name, failures);
	printf("failed_%s %ld\n", name, failures);
}

void inject_faults(void)
{
	program = open("/proc/self/exe", O_RDONLY);
	fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);

	fail_in_turn("load", load, unload);
	fail_in_turn("knob", grow_knobs, shrink_knobs);
	fail_in_turn("open", open_device, close_device);
	fail_in_turn("configure", configure, reopen_device);
	fail_in_turn("map", map, nothing);
	fail_in_turn("start", start, stop);
	close_device();
	/* This fails if a reference to the module was left behind. */
	unload();
}
