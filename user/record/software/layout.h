/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The memory that the tracer shares with each traced address space, for C and for runtime.S:
 *
 *	a log for each thread | a slot for each thread | landing table | bell | runtime, code, stubs
 *
 * While a thread runs translated code, r11 points to the end of its log and GS to its slot. The
 * program can write to all this, so the tracer checks whatever it reads here before following it.
 */
#ifndef SPT_RECORD_SOFTWARE_LAYOUT_H
#define SPT_RECORD_SOFTWARE_LAYOUT_H

#define NR_SLOTS  2048
#define SLOT_SIZE 0x200
/* A log is a ring of chunks. A thread moves on to the next once it is within the margin. */
#define LOG_SIZE   0x200000
#define CHUNK_SIZE 0x40000
#define LOG_MARGIN 0xc000
/*
 * The log's limit is tested at each branch that goes back, is indirect, or leaves a granule of code.
 * A direct call may leave its test to the callee.
 * The margin holds all that one granule can log, on top of the longest distance between timestamps.
 */
#define GRANULE_SIZE	   0x4000
#define MAX_STAMP_DISTANCE 0x4000

#define NR_BUCKETS   0x10000 /* of the landing table, by the low bits of an address */
#define BELL_SIZE    0x1000
#define SLOTS_OFFSET (1ULL * NR_SLOTS * LOG_SIZE)
#define TABLE_OFFSET (SLOTS_OFFSET + NR_SLOTS * SLOT_SIZE)
#define BELL_OFFSET  (TABLE_OFFSET + 8 * NR_BUCKETS)
#define CODE_OFFSET  (BELL_OFFSET + BELL_SIZE)
#define CODE_SIZE    0x10000000
#define SEGMENT_SIZE (CODE_OFFSET + CODE_SIZE)

/*
 * The records of a log. The bytes 0 and 1 are a conditional branch, not taken and taken. In any
 * other record, the low four bits of the first byte tell the kind.
 */
#define LOG_JUMP	 2 /* 28 bits of the branch's offset in the cache, then the target */
#define LOG_RETURN	 3 /* likewise */
#define LOG_CALL	 4 /* seven bytes of the return address */
#define LOG_TIME	 5 /* the next instruction and the time; tracing is on from here */
#define LOG_INTERRUPT	 6 /* follows a LOG_TIME; tracing is off */
#define LOG_SYSCALL	 7 /* likewise; the call's number, the time of its end and its result */
#define LOG_TRIGGER	 8 /* the return address of a function that is a trigger, and its index */
#define LOG_CHUNK_END	 9
#define LOG_KIND_BITS	 4
#define LOG_TARGET_SIZE	 12
#define LOG_CALL_SIZE	 8
#define LOG_TIME_SIZE	 17
#define LOG_SYSCALL_SIZE 25
#define LOG_TRIGGER_SIZE 10
/* The result of a system call that has none. */
#define NO_RESULT (-4096)

/* Translated code keeps two registers here, past the end of the log. */
#define SPILLED_RCX	32
#define SPILLED_SCRATCH 40

#define REQUEST_CODE	    1 /* the translation of the slot's pc */
#define REQUEST_LANDING	    2 /* the same, and an entry in the landing table */
#define REQUEST_SYSCALL	    3 /* leave to make the system call at pc */
#define REQUEST_UNFIT_FLAGS 4

/* With either of these flags, the cache's own instructions would trap. */
#define TRAP_FLAG_BIT	   8
#define ALIGNMENT_FLAG_BIT 18
#define UNFIT_FLAGS	   (1 << TRAP_FLAG_BIT | 1 << ALIGNMENT_FLAG_BIT)
#define USER_CS		   0x33

/* What the runtime does about a system call. */
#define NR_POLICIES	     512
#define POLICY_ASK	     0x01
#define POLICY_ASK_IF_OPEN   0x02 /* if it opens for writing */
#define POLICY_ASK_IF_OPENAT 0x04
#define POLICY_ASK_IF_MMAP   0x08 /* if it maps code, or maps at a fixed address */
#define POLICY_WAITS	     0x10 /* for other threads */
#define POLICY_POLLS	     0x20 /* the same, and a result of 0 means that none came */
#define POLICY_REFUSED	     0x40
#define POLICY_SIGRETURN     0x80

/*
 * A "spot" tells the tracer how to recover the program's registers if a thread stops at an
 * instruction of the cache. With none of these flags, all are in the processor except r11, which is
 * in the slot.
 */
#define SPOT_LINEAR	     0x0001 /* the pc moves on with the cache's own */
#define SPOT_RCX_IN_LOG	     0x0002
#define SPOT_SCRATCH_IN_LOG  0x0004
#define SPOT_R11_LIVE	     0x0008 /* and the log's end is in the slot's swapped_log */
#define SPOT_PC_IN_R10	     0x0010
#define SPOT_NOT_TAKEN	     0x0020 /* that outcome has yet to be logged */
#define SPOT_IN_CHECK	     0x0040 /* a fault here is not the program's */
#define SPOT_PC_AT_RCX	     0x0080
#define SPOT_PC_IN_SLOT	     0x0100
#define SPOT_SAVED_RAX_RDX   0x0200
#define SPOT_SAVED_RCX_FLAGS 0x0400
#define SPOT_SAVED_ARGUMENTS 0x0800 /* rsi, rdi and r10 */
#define SPOT_LOG_IN_SLOT     0x1000
#define SPOT_AFTER_SYSCALL   0x2000 /* which has yet to be logged; the pc is next_pc */
#define SPOT_FRAME_CHANGED   0x4000 /* the signal frame at frame_pc should hold next_pc */

#define SLOT_RAX	   0
#define SLOT_RCX	   8
#define SLOT_RDX	   16
#define SLOT_RSI	   48
#define SLOT_RDI	   56
#define SLOT_R8		   64
#define SLOT_R10	   80
#define SLOT_R11	   88
#define SLOT_PC		   96
#define SLOT_FLAGS	   104
#define SLOT_TARGET	   112
#define SLOT_SWAPPED_LOG   120
#define SLOT_TIME	   128
#define SLOT_DEBT	   136
#define SLOT_SELF	   144
#define SLOT_AFTER_SYSCALL 152
#define SLOT_NEXT_PC	   160
#define SLOT_FRAME_PC	   168
#define SLOT_LATEST	   176
#define SLOT_BELL_BIT	   184
#define SLOT_LIMIT	   192
#define SLOT_DISTANCE	   196
#define SLOT_SITE	   200
#define SLOT_CALL	   204
#define SLOT_POLICY	   208
#define SLOT_OUTSIDE	   212
#define SLOT_SPINS	   216
#define SLOT_PRESENT	   220
#define SLOT_REQUEST	   256
#define SLOT_SLEEPS	   260
#define SLOT_LOG	   320
#define SLOT_TAIL	   384
#define SLOT_NEEDS_ROOM	   388

#define BELL_PENDING	   0
#define BELL_TRACER_SLEEPS 8
#define BELL_WRITER_SLEEPS 64
#define BELL_LATEST	   128
#define BELL_LIFELINE	   192

#ifndef __ASSEMBLER__

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "lib/base/util.h"

#define __cacheline_aligned __attribute__((aligned(64)))

/* As instructions number them. */
enum gpr {
	GPR_RAX,
	GPR_RCX,
	GPR_RDX,
	GPR_RBX,
	GPR_RSP,
	GPR_RBP,
	GPR_RSI,
	GPR_RDI,
	GPR_R8,
	GPR_R9,
	GPR_R10,
	GPR_R11,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a cache line for each writer */
struct slot {
	u64 regs[GPR_R11 + 1];
	u64 pc;
	u64 flags;	    /* as "lahf; seto %al" leaves them */
	_Atomic u64 target; /* where the runtime goes when it is done */
	u64 swapped_log;
	/* The thread's own clock, which is paused while it waits for the tracer. */
	u64 time;
	u64 debt; /* how far that is behind the TSC */
	u64 self; /* the slot's address in the program */
	u64 after_syscall;
	u64 next_pc;
	u64 frame_pc;
	u64 latest; /* the bell's, as the present system call began */
	u64 bell_bit;
	u32 limit;    /* minus the log's end at which a timestamp is due */
	u32 distance; /* between timestamps, in bytes of log */
	u32 site;     /* of the indirect branch that found no landing */
	u32 call;
	u32 policy;
	/* Set while the thread waits or is in a system call. It will then continue at @target. */
	_Atomic u32 outside;
	u32 spins;		 /* before it sleeps for an answer */
	u32 present;		 /* the offset up to which the log's pages have been touched */
	struct timespec timeout; /* what is left of one, for a restarted call */

	_Atomic u32 request __cacheline_aligned;
	_Atomic u32 sleeps;

	_Atomic u64 log __cacheline_aligned; /* the end of what may be read */

	_Atomic u32 tail __cacheline_aligned; /* the offset up to which the writer has read */
	_Atomic u32 needs_room;
};

/* The page through which threads wake the tracer and the writer. All traced processes share it. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): a cache line for each writer */
struct bell {
	_Atomic u64 pending; /* the bell_bit of each thread that has a request */
	_Atomic u32 tracer_sleeps;
	_Atomic u32 writer_sleeps __cacheline_aligned;
	/* The latest time at which any thread has entered the kernel. */
	_Atomic u64 latest __cacheline_aligned;
	/* A robust mutex that the tracer holds. The kernel marks it when the tracer dies. */
	pthread_mutex_t lifeline __cacheline_aligned;
};

struct spot {
	u64 pc;
	u32 offset; /* in the cache; it holds until the next spot */
	u16 flags;
	u8 scratch; /* an enum gpr */
	s8 log;	    /* to be added to the log's end */
};

_Static_assert(offsetof(struct slot, pc) == SLOT_PC && offsetof(struct slot, time) == SLOT_TIME &&
		       offsetof(struct slot, limit) == SLOT_LIMIT &&
		       offsetof(struct slot, present) == SLOT_PRESENT &&
		       offsetof(struct slot, request) == SLOT_REQUEST &&
		       offsetof(struct slot, tail) == SLOT_TAIL && sizeof(struct slot) <= SLOT_SIZE,
	       "runtime.S has other offsets");
_Static_assert(offsetof(struct bell, lifeline) == BELL_LIFELINE, "runtime.S has other offsets");

#endif
#endif
