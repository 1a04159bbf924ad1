/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The shared memory between `spt record` and the plugin in every emulated process.
 *
 * Each thread owns a slot and appends 64-bit words to the slot's ring: one word for each run of
 * instructions that it starts, and a few for each event. The recorder encodes the trace and writes
 * all files. A word is published by a single store, so a thread can die at any instant and leave
 * a consistent log; and the plugin needs no descriptor, no path and no disk space.
 */
#ifndef SPT_RECORD_EMULATOR_CHANNEL_H
#define SPT_RECORD_EMULATOR_CHANNEL_H

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define CHANNEL_VERSION	   "spt plugin 6"
#define CHANNEL_SLOTS	   4096
#define CHANNEL_RING_WORDS 32768

/* How a run's last instruction passes control on. */
enum run_end {
	RUN_FALLS_THROUGH,
	RUN_JUMP,
	RUN_CONDITIONAL,
	RUN_CALL,
	RUN_INDIRECT_JUMP,
	RUN_INDIRECT_CALL,
	RUN_RETURN,
	/* A system call or a far transfer. */
	RUN_FAR,
	/* An instruction that is reported like a fault, such as a breakpoint. */
	RUN_TRAP,
	/* A string instruction, which QEMU starts again for each element. */
	RUN_REPEAT,
	/* A return and an indirect call in one. */
	RUN_SWAP,
	/* Indirect, through a constant that the instruction before has loaded. */
	RUN_CONSTANT_JUMP,
	RUN_CONSTANT_CALL,
	NR_RUN_ENDS,
};

/*
 * Straight-line instructions. A run of more than one never branches back into itself, so when a
 * thread is next seen inside the run it had started, the run was cut short there.
 */
struct run {
	int64_t address : 48;
	uint64_t bytes : 7;
	uint64_t instructions : 5;
	uint64_t end : 4;
};

#define RUN_MAX_BYTES	     127
#define RUN_MAX_INSTRUCTIONS 31

enum event_type {
	/* The first event in a slot. Text: the thread's name. */
	EVENT_START,
	/* In the parent, after a fork. The child's EVENT_START may come before or after it. */
	EVENT_FORKED,
	EVENT_SYSCALL,
	EVENT_SYSCALL_DONE,
	/* A signal or fault, with @address as the next instruction that has not completed. */
	EVENT_INTERRUPT,
	/* Code at @address is about to run for the first time. The thread waits for an answer. */
	EVENT_NEW_CODE,
	/* Text: the thread's new name. */
	EVENT_RENAME,
	/* An exec, unless EVENT_SYSCALL_DONE follows. Text, if any: why it will not be traced. */
	EVENT_EXEC,
	/* A signal to this thread is about to kill the process, or a child has ended. */
	EVENT_STATUS,
	/* The code at @address is writable. The thread waits until the recorder has seen this. */
	EVENT_WRITABLE_CODE,
	/* Compiled code in the page at @address is about to run for the first time, or has changed. It waits too. */
	EVENT_CHANGED_PAGE,
};

enum thread_origin {
	ORIGIN_EXEC,
	ORIGIN_FORK,
	ORIGIN_THREAD,
};

struct address_range {
	uint64_t start, end;
};

struct known_code {
	struct address_range range;
	bool is_from_file;
	bool is_compiled; /* it is anonymous, and its process has a jitdump */
};

/* An event's first word. It differs from a run in that the instruction count's bits are 0. */
struct event_header {
	/* A global sequence number: an event's cause always has a lower one. */
	uint64_t ticket : 48;
	uint64_t words : 7;
	uint64_t zero : 5;
	uint64_t type : 4;
};

#define EVENT_MAX_WORDS 127

struct event {
	struct event_header header;
	union {
		struct {
			int32_t pid, tid;
			int32_t parent_pid, parent_tid;
			/* Pairs EVENT_FORKED with EVENT_START. */
			uint32_t fork_id;
			uint32_t origin;
		} task;
		struct {
			uint64_t address;
			/* The executable pages around @address. */
			struct address_range executable;
			/* Added to the program's addresses, it gives QEMU's. */
			uint64_t host_offset;
			/* If @address is QEMU's signal trampoline, its code; else 0. */
			uint64_t trampoline;
			/* The program may have written to these pages. */
			bool may_differ;
			/* These pages are QEMU's vDSO. */
			bool is_vdso;
		} code;
		struct {
			/* The thread is 0 for a child, and the signal is 0 after an exit. */
			int32_t pid, tid, signal;
		} status;
		/* Of a system call's start and end. */
		uint64_t monotonic_ns;
	};
	char text[(EVENT_MAX_WORDS - 7) * sizeof(uint64_t)];
};

union log_word {
	uint64_t raw;
	struct run run;
	struct event_header header;
};

enum slot_state {
	SLOT_FREE,
	SLOT_CLAIMED,
	SLOT_LIVE,
};

struct channel_slot {
	/* Words written and words consumed, in different cache lines. */
	_Alignas(64) _Atomic uint64_t head;
	/* The answer to EVENT_NEW_CODE: these addresses need not be reported again. */
	struct known_code known_code;
	sem_t consumed;
	_Alignas(64) _Atomic uint64_t tail;
	atomic_uint state;
	atomic_bool waiting;
	/* Held by the thread for as long as it lives. */
	pthread_mutex_t lifeline;
};

struct channel {
	char version[16];
	int id;
	/* ELF's number for the architecture that @qemu runs. */
	unsigned int machine;
	char qemu[PATH_MAX];
	char plugin[PATH_MAX];
	/* Held by the recorder for as long as it listens. */
	pthread_mutex_t lifeline;
	sem_t doorbell;
	_Atomic uint64_t tickets;
	/* How often the recorder has gone through all slots. */
	_Atomic uint64_t rounds;
	/* One past the highest slot that was ever claimed. */
	atomic_uint slots_used;
	atomic_uint threads_without_slot;
	atomic_bool left_pid_namespace;
	/* QEMU 7.2 gives the program its environment backwards. */
	bool reverses_environment;
	struct channel_slot slots[CHANNEL_SLOTS];
	uint64_t rings[CHANNEL_SLOTS][CHANNEL_RING_WORDS];
};

/*
 * A lifeline is a robust mutex that shows whether its holder is alive: the kernel releases it when
 * the thread ends, however it ends.
 */
static inline void lifeline_hold(pthread_mutex_t *lifeline)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(lifeline, &attributes);
	pthread_mutexattr_destroy(&attributes);
	pthread_mutex_lock(lifeline);
}

static inline bool lifeline_is_held(pthread_mutex_t *lifeline)
{
	int error = pthread_mutex_trylock(lifeline);

	if (error == EOWNERDEAD)
		pthread_mutex_consistent(lifeline);
	if (!error || error == EOWNERDEAD)
		pthread_mutex_unlock(lifeline);
	return error == EBUSY;
}

/* Returns when @semaphore is posted, at a signal, or after @milliseconds (under 1000). */
static inline void semaphore_nap(sem_t *semaphore, long milliseconds)
{
	struct timespec deadline;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_nsec += milliseconds * 1000000;
	deadline.tv_sec += deadline.tv_nsec / 1000000000;
	deadline.tv_nsec %= 1000000000;
	sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline);
}

#endif
