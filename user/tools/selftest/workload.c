// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sched.h>
#include <sys/syscall.h>

#include "lib/base/table.h"
#include "record/host/processor.h"
#include "tools/selftest/verdict.h"

/* Deeper than any processor's return stack. */
#define DIVE_DEPTH 80

enum move {
	MOVE_LEFT,
	MOVE_RIGHT,
	MOVE_THROUGH_POINTER,
	MOVE_DIVE,
};

static volatile u64 sink;

/* Storing __LINE__ makes the bodies differ, so that the compiler cannot merge the functions. */
#define MARK(name, body)                                                \
	void selftest_mark_##name(u64 value) __attribute__((noinline)); \
	void selftest_mark_##name(u64 value)                            \
	{                                                               \
		body;                                                   \
		sink = __LINE__;                                        \
	}

MARK(left, sink = value)
MARK(right, sink = value)
MARK(near, sink = value)
MARK(far, sink = value)
MARK(half, sink = value)
MARK(dive, if (value) selftest_mark_dive(value - 1))

static void (*const volatile pointers[])(u64) = { selftest_mark_near, selftest_mark_far };

static enum move choose_move(u64 step)
{
	return step % WORKLOAD_PERIOD ? hash_bytes(&step, sizeof(step)) % MOVE_DIVE : MOVE_DIVE;
}

static void write_to_trace(u64 value)
{
#ifdef __x86_64__
	asm volatile("ptwrite %0" : : "r"(value));
#endif
}

/* Pins the thread to the CPU with this @index among the @allowed ones. */
static void move_to_cpu(const cpu_set_t *allowed, u64 index)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		cpu_set_t one = {};

		if (!CPU_ISSET(cpu, allowed) || index--)
			continue;
		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof(one), &one);
	}
}

void workload_run(u64 nr_steps, bool roams)
{
	struct pt_leaves pt;
	bool has_ptwrite = processor_read_pt(&pt) && pt.features.ebx & PT_HAS_PTWRITE;
	cpu_set_t allowed = {};
	u64 stay;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	stay = nr_steps / (roams ? CPU_COUNT(&allowed) ?: 1 : 1) + 1;
	for (u64 step = 0; step < nr_steps; step++) {
		enum move move = choose_move(step);

		if (step % stay == 0)
			move_to_cpu(&allowed, step / stay);
		if (step == nr_steps / 2)
			selftest_mark_half(step);
		if (move == MOVE_LEFT) {
			selftest_mark_left(step);
		} else if (move == MOVE_RIGHT) {
			selftest_mark_right(step);
		} else if (move == MOVE_THROUGH_POINTER) {
			pointers[step % 2](step);
		} else {
			selftest_mark_dive(DIVE_DEPTH - 1);
			syscall(SYS_getppid);
			if (has_ptwrite)
				write_to_trace(step);
		}
	}
}

void workload_predict(u64 nr_steps, struct marks *marks)
{
	for (u64 step = 0; step < nr_steps; step++) {
		const char *const names[] = { "left", "right", step % 2 ? "far" : "near", "dive" };
		enum move move = choose_move(step);

		if (step == nr_steps / 2)
			*vec_push(&marks->names) = "half";
		for (int i = 0; i < (move == MOVE_DIVE ? DIVE_DEPTH : 1); i++)
			*vec_push(&marks->names) = names[move];
	}
}
