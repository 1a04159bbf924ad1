/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The tracer is a process of its own, which holds the program's threads with ptrace. If spt is
 * killed, it puts them back on their own code.
 *
 * A thread is either in the cache or native. In the cache, it asks for code through its slot. At
 * any ptrace stop it is made native, with just the registers that it would have without a tracer.
 * So the kernel builds signal frames, restarts system calls and clones threads from the true state.
 * A native thread runs none of the program's instructions, other than one system call or one that
 * is sure to trap, before it stops again and goes back into the cache.
 */
#ifndef SPT_RECORD_SOFTWARE_TRACER_H
#define SPT_RECORD_SOFTWARE_TRACER_H

#include "record/software/writer.h"

/* As many as the bell has bits. */
#define NR_TRACEE_BUCKETS 64

struct tracee;

/* In memory that spt shares with the tracer, to which it then sends SIGUSR1. */
struct tracer_orders {
	pid_t spt;
	_Atomic u32 snapshots; /* that SIGUSR2 has asked for */
	_Atomic bool finish;   /* is set after those below */
	bool discard;	       /* the command never began */
	bool command_has_ended;
	int command_signal;
	bool left_descendants;
};

struct function_trigger {
	u64 device;
	u64 inode;
	u64 offset;
};

struct tracer {
	const struct record_request *request;
	struct tracer_orders *orders;
	pid_t target;
	struct writer *writer;
	struct shared_memory bell_memory;
	struct bell *bell;
	u64 clock_hz;
	u32 stamp_distance;
	u32 spins;
	/* By the index of the request's trigger; all zeroes if that is no function. */
	struct function_trigger triggers[MAX_TRIGGERS];

	struct tracee *tracees[NR_TRACEE_BUCKETS]; /* by thread ID */
	size_t nr_tracees;
	u64 postponed; /* bell bits whose requests wait for another thread's release */
	bool is_ending;
	struct table files; /* struct mapped_code, by identity */
};

/* Writes a byte to @ready once the target is held. Returns the tracer's exit status. */
int tracer_run(const struct record_request *request, const struct trace_options *options,
	       struct tracer_orders *orders, int ready);

/* seize.c; both say why they fail. */
int tracer_seize_command(struct tracer *tracer, pid_t pid);
int tracer_seize_process(struct tracer *tracer, pid_t pid);
/* stops.c */
void tracer_take_status(struct tracer *tracer, pid_t tid, int status);
/* requests.c */
void tracer_serve(struct tracer *tracer, u64 bell_bits);

#define for_each_tracee(each, tracer)                                                      \
	for (size_t each##_bucket = 0; each##_bucket < NR_TRACEE_BUCKETS; each##_bucket++) \
		for (struct tracee *each = (tracer)->tracees[each##_bucket]; each;         \
		     each = each->next)

#endif
