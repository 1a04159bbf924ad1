/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes what the emulated threads report into the capture: their streams, sideband and code.
 *
 * Each thread has its own time, which counts its instructions. An event advances its thread's time
 * past that of every other thread. Events are added in the order of their sequence numbers, so a
 * cause comes before its effect, and a mapping lies between the uses of the old and the new code.
 */
#ifndef SPT_RECORD_EMULATOR_LOG_WRITER_H
#define SPT_RECORD_EMULATOR_LOG_WRITER_H

#include "record/emulator/thread-trace.h"
#include "record/host/jit-code.h"

#define THREAD_NAME_SIZE 16

/* Zero-initialised, except for @slot, until its first event. */
struct emulated_thread {
	struct channel_slot *slot;
	pid_t pid, tid;
	char name[THREAD_NAME_SIZE];
	struct thread_trace *trace;
	u64 syscall_ns; /* CLOCK_MONOTONIC as its latest system call began */
	bool in_exec;
	/* Why the program that it is executing will not be traced, or NULL. */
	char *exec_obstacle;
};

struct log_writer {
	struct capture_writer *writer;
	const struct trace_protocol *protocol;
	enum timing timing;
	bool ran_code;

	/* Private. */
	u64 clock;
	struct jit_collector jit;
	/* Counters, by fork ID, by thread ID and by text. */
	struct table fork_reports;
	struct table streams_of_thread;
	struct table warnings;
};

/* Stops at the first of @words that is not a run, and returns how many came before it. */
size_t log_writer_add_runs(struct log_writer *log_writer, struct emulated_thread *thread,
			   const uint64_t *words, size_t count);
void log_writer_add_event(struct log_writer *log_writer, struct emulated_thread *thread,
			  const struct event *event);
/* If @dead is false, the thread lives on and only the recording has ended. */
void log_writer_end_thread(struct log_writer *log_writer, struct emulated_thread *thread,
			   bool dead);
/* After every thread has been ended. */
void log_writer_finish(struct log_writer *log_writer);

#endif
