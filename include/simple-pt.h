/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface of /dev/simple-pt.  Documentation/module.md explains how it is used.
 *
 * Every structure begins with its size, which the caller fills in, and grows only at its end.
 * A field's zero always means "as before this field existed".  So the module takes a shorter
 * structure as if it were padded with zeros, and a longer one as long as the excess is zero
 * (E2BIG otherwise).  When it answers, it zeroes what it does not know and sets @size to the
 * number of bytes that it does.  Unknown flags are refused with EINVAL.
 *
 * A position counts the bytes that have entered a ring since it was last emptied.  It never
 * wraps; the byte at position p lies at offset p % buffer_size of the mapping.
 *
 * poll() reports POLLIN while a streaming ring has a loss or an eighth of its size to be read,
 * and POLLPRI while the trace is frozen.
 */
#ifndef SIMPLE_PT_H
#define SIMPLE_PT_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define SIMPLE_PT_DEVICE "/dev/simple-pt"

/* simple-pt's requests.  They concern the descriptor's selected CPU, at first CPU 0. */
#define SIMPLE_PT_SET_CPU    9901 /* the CPU, by value; EINVAL if it is offline */
#define SIMPLE_PT_GET_SIZE   9902 /* int *: the size of the ring in bytes */
#define SIMPLE_PT_GET_OFFSET 9903 /* unsigned *: where the next byte goes; EIO while tracing */

/* These numbers encode no size, so that they stay the same when a structure grows. */
#define SIMPLE_PT_IOC_TYPE    0xbb
#define SIMPLE_PT_GET_CAPS    _IO(SIMPLE_PT_IOC_TYPE, 1) /* struct simple_pt_caps * */
#define SIMPLE_PT_CONFIGURE   _IO(SIMPLE_PT_IOC_TYPE, 2) /* const struct simple_pt_config * */
#define SIMPLE_PT_GET_CONFIG  _IO(SIMPLE_PT_IOC_TYPE, 3) /* struct simple_pt_config * */
#define SIMPLE_PT_START	      _IO(SIMPLE_PT_IOC_TYPE, 4) /* 0 or SIMPLE_PT_DETACHED */
#define SIMPLE_PT_STOP	      _IO(SIMPLE_PT_IOC_TYPE, 5) /* 0 or SIMPLE_PT_DETACHED */
#define SIMPLE_PT_GET_STATUS  _IO(SIMPLE_PT_IOC_TYPE, 6) /* struct simple_pt_status * */
#define SIMPLE_PT_GET_REFUSAL _IO(SIMPLE_PT_IOC_TYPE, 7) /* struct simple_pt_refusal * */
#define SIMPLE_PT_READ	      _IO(SIMPLE_PT_IOC_TYPE, 8) /* struct simple_pt_read * */
#define SIMPLE_PT_GET_STATE   _IO(SIMPLE_PT_IOC_TYPE, 9) /* struct simple_pt_state * */

/*
 * These four take the argument 0.
 *
 * PAUSE holds every CPU still, with all its trace in its ring, until the same descriptor asks to
 * RESUME or is closed.  It needs no ownership, and is how to copy the rings of a running trace.
 *
 * FREEZE acts as a trigger does, and needs no ownership either.  If the trace is frozen already,
 * it counts as a missed hit.  ESRCH if no trace is running.
 *
 * REARM ends a freeze.  The rings are not emptied, so positions go on from where they were.  It is
 * for the owner, or for anyone if the knobs own the trace.
 */
#define SIMPLE_PT_PAUSE	 _IO(SIMPLE_PT_IOC_TYPE, 10)
#define SIMPLE_PT_RESUME _IO(SIMPLE_PT_IOC_TYPE, 11)
#define SIMPLE_PT_FREEZE _IO(SIMPLE_PT_IOC_TYPE, 12)
#define SIMPLE_PT_REARM	 _IO(SIMPLE_PT_IOC_TYPE, 13)

/*
 * Takes the argument 0, and returns a descriptor for reading the next file that is held for
 * SIMPLE_PT_HOLD_FILES.  ENOENT if there is none.  It needs CAP_SYS_ADMIN.
 */
#define SIMPLE_PT_TAKE_FILE _IO(SIMPLE_PT_IOC_TYPE, 14)

/*
 * Takes a thread's ID in the caller's PID namespace, by value, and returns its ID in the first
 * namespace, by which ftrace knows it.  ESRCH if there is no such thread.
 */
#define SIMPLE_PT_GET_GLOBAL_ID _IO(SIMPLE_PT_IOC_TYPE, 15)

/*
 * Takes an ID from one of ftrace's events, by value, and returns that thread's ID in the PID
 * namespace that started the latest trace, or 0 if it has none there.  The thread may have ended.
 */
#define SIMPLE_PT_GET_LOCAL_ID _IO(SIMPLE_PT_IOC_TYPE, 17)

#define SIMPLE_PT_GET_WARNING	_IO(SIMPLE_PT_IOC_TYPE, 16) /* struct simple_pt_warning * */
#define SIMPLE_PT_GET_CLOCK	_IO(SIMPLE_PT_IOC_TYPE, 20) /* struct simple_pt_clock * */
#define SIMPLE_PT_GET_COMPONENT _IO(SIMPLE_PT_IOC_TYPE, 21) /* struct simple_pt_component * */

/* simple_pt_caps.protocol */
#define SIMPLE_PT_PROTOCOL_INTEL_PT 1
#define SIMPLE_PT_PROTOCOL_N_TRACE  2

/* simple_pt_caps.features: what the hardware has, whether or not this module can use it. */
#define SIMPLE_PT_HAS_CR3_FILTER       (1ULL << 0)
#define SIMPLE_PT_HAS_CYC	       (1ULL << 1)
#define SIMPLE_PT_HAS_IP_FILTER	       (1ULL << 2)
#define SIMPLE_PT_HAS_MTC	       (1ULL << 3)
#define SIMPLE_PT_HAS_PTWRITE	       (1ULL << 4)
#define SIMPLE_PT_HAS_POWER_EVENTS     (1ULL << 5)
#define SIMPLE_PT_HAS_PSB_PMI_PRESERVE (1ULL << 6)
#define SIMPLE_PT_HAS_EVENT_TRACE      (1ULL << 7)
#define SIMPLE_PT_HAS_TNT_DISABLE      (1ULL << 8)
#define SIMPLE_PT_HAS_SINGLE_RANGE     (1ULL << 9)
#define SIMPLE_PT_HAS_LINEAR_IP	       (1ULL << 10)
#define SIMPLE_PT_HAS_THREAD_IDS       (1ULL << 11) /* the trace says which thread runs */

/**
 * struct simple_pt_caps - what one CPU can do; ENODEV if it has not been online, or cannot trace
 * @size: of this structure
 * @cpu: in: the CPU to describe
 * @protocol: SIMPLE_PT_PROTOCOL_*
 * @features: SIMPLE_PT_HAS_*
 * @config_flags: the bits of simple_pt_config.flags that this module accepts for this CPU
 * @max_buffer_size: the largest ring, in bytes
 * @max_regions: how many physically contiguous pieces a ring may consist of
 * @address_ranges: the number of address filters
 * @mtc_freqs: bit n is set if n is a legal hardware value for the MTC period
 * @cyc_thresholds: likewise for the CYC threshold
 * @psb_freqs: likewise for the distance between PSBs
 * @family: of the CPU; decoders choose errata by it and the next two
 * @model: of the CPU
 * @stepping: of the CPU
 * @clock_hz: the rate of the clock in the trace's timestamps; 0 if unknown
 * @tsc_ratio_numerator: TSC ticks for each @tsc_ratio_denominator crystal ticks; 0 if unknown
 * @tsc_ratio_denominator: see above
 * @nominal_ratio: the highest non-turbo core-to-bus ratio; 0 if unknown
 * @required_flags: the bits of simple_pt_config.flags that this CPU cannot do without
 * @shared_sink: CPUs with the same value, other than 0, have one ring between them
 * @source_bits: the width of N-Trace's SRC field
 * @source_id: its value in this CPU's messages
 * @clock_bits: the width of an N-Trace encoder's clock; 0 if it cannot send timestamps
 */
struct simple_pt_caps {
	__u64 size;
	__u64 cpu;
	__u64 protocol;
	__u64 features;
	__u64 config_flags;
	__u64 max_buffer_size;
	__u64 max_regions;
	__u64 address_ranges;
	__u64 mtc_freqs;
	__u64 cyc_thresholds;
	__u64 psb_freqs;
	__u64 family;
	__u64 model;
	__u64 stepping;
	__u64 clock_hz;
	__u64 tsc_ratio_numerator;
	__u64 tsc_ratio_denominator;
	__u64 nominal_ratio;
	__u64 required_flags;
	__u64 shared_sink;
	__u64 source_bits;
	__u64 source_id;
	__u64 clock_bits;
};

/**
 * struct simple_pt_clock - two instants, each on a CPU's trace clock and on CLOCK_MONOTONIC_RAW;
 *	ENODATA if the trace has no clock, or one that ftrace has too
 * @size: of this structure
 * @cpu: in
 * @first_ticks: at the latest start, or since then if the clock has been reset
 * @first_ns: likewise
 * @ticks: now.  They go round, at simple_pt_caps.clock_bits.
 * @ns: now
 */
struct simple_pt_clock {
	__u64 size;
	__u64 cpu;
	__u64 first_ticks;
	__u64 first_ns;
	__u64 ticks;
	__u64 ns;
};

/* simple_pt_component.kind: as in the RISC-V Trace Control Interface, or 0 if unknown */
#define SIMPLE_PT_COMPONENT_ENCODER    0x1
#define SIMPLE_PT_COMPONENT_FUNNEL     0x8
#define SIMPLE_PT_COMPONENT_RAM_SINK   0x9
#define SIMPLE_PT_COMPONENT_PIB_SINK   0xa
#define SIMPLE_PT_COMPONENT_ATB_BRIDGE 0xe

/* simple_pt_component.flags */
#define SIMPLE_PT_COMPONENT_HAS_VERSION (1ULL << 0)
#define SIMPLE_PT_COMPONENT_HAS_CPU	(1ULL << 1)
#define SIMPLE_PT_COMPONENT_DRIVEN	(1ULL << 2) /* it has a part in some CPU's trace */

/**
 * struct simple_pt_component - a piece of trace hardware outside the CPUs; ENOENT after the last
 * @size: of this structure
 * @index: in: from 0
 * @kind: see above
 * @flags: see above
 * @address: of its registers
 * @output: the address of the component that it feeds, or 0
 * @major: the version of its registers
 * @minor: likewise
 * @cpu: that it serves
 * @sram_size: in bytes, if it is a sink that does not write to system memory
 * @clock_hz: if it counts time: the rate, as measured
 * @clock_bits: and the width
 * @refused: the settings that it would not take, as words like "trTeInstMode=6"; ends in a NUL
 * @problem: English: why it is not driven, or how it failed in the latest trace; ends in a NUL
 */
struct simple_pt_component {
	__u64 size;
	__u64 index;
	__u64 kind;
	__u64 flags;
	__u64 address;
	__u64 output;
	__u64 major;
	__u64 minor;
	__u64 cpu;
	__u64 sram_size;
	__u64 clock_hz;
	__u64 clock_bits;
	char refused[512];
	char problem[160];
};

/* simple_pt_range.action */
#define SIMPLE_PT_RANGE_UNUSED 0
#define SIMPLE_PT_RANGE_FILTER 1 /* trace only inside the ranges of this kind */
#define SIMPLE_PT_RANGE_STOP   2 /* a CPU that branches into the range stops tracing */

/* simple_pt_range.flags */
#define SIMPLE_PT_RANGE_IN_FILE (1ULL << 0)

/**
 * struct simple_pt_range - a range of code; range n needs simple_pt_caps.address_ranges > n
 * @action: see above
 * @flags: with SIMPLE_PT_RANGE_IN_FILE, @first and @last are offsets into the file @fd, and the
 *	range is wherever each process has mapped them.  Otherwise they are virtual addresses.
 * @first: the first byte
 * @last: the last byte, which is part of the range
 * @fd: an open descriptor, which may be closed after SIMPLE_PT_CONFIGURE
 */
struct simple_pt_range {
	__u64 action;
	__u64 flags;
	__u64 first;
	__u64 last;
	__u64 fd;
};

/* simple_pt_trigger.event, and simple_pt_state.event */
#define SIMPLE_PT_ON_NOTHING	     0
#define SIMPLE_PT_ON_KERNEL_FUNCTION 1 /* at @name + @offset; with no name, at address @offset */
#define SIMPLE_PT_ON_USER_FUNCTION   2 /* at @offset in the file @fd, through a uprobe */
#define SIMPLE_PT_ON_TRACEPOINT	     3 /* @name, without its system: "sched_process_exit" */
#define SIMPLE_PT_ON_CRASH	     4 /* an unhandled signal of the kind that dumps core */
#define SIMPLE_PT_ON_REQUEST	     5 /* only in the state: SIMPLE_PT_FREEZE */
#define SIMPLE_PT_ON_STOP_RANGE	     6 /* only in the state: see SIMPLE_PT_STOP_TOGETHER */
#define SIMPLE_PT_ON_OOPS	     7 /* only in the state: any trace but a stream freezes then */
#define SIMPLE_PT_ON_PANIC	     8 /* only in the state */
#define SIMPLE_PT_ON_LOG	     9 /* the kernel logs a message that contains @name */

/* simple_pt_trigger.action */
#define SIMPLE_PT_DO_FREEZE    0 /* all CPUs stop until SIMPLE_PT_REARM */
#define SIMPLE_PT_DO_START_CPU 1 /* this CPU traces; with such a trigger, none does at first */
#define SIMPLE_PT_DO_STOP_CPU  2 /* this CPU stops, until a SIMPLE_PT_DO_START_CPU */

/* simple_pt_trigger.flags */
#define SIMPLE_PT_TRIGGER_ANY_TASK (1ULL << 0) /* also in tasks and on CPUs that are not traced */
/* For "module:function": the module need not be loaded yet, and may be loaded again and again. */
#define SIMPLE_PT_TRIGGER_AWAIT_MODULE (1ULL << 1)

/**
 * struct simple_pt_trigger - an event to act on; attached, or refused, by SIMPLE_PT_START
 * @event: SIMPLE_PT_ON_*
 * @action: SIMPLE_PT_DO_*
 * @flags: see above
 * @slower_than_ns: for functions: 0 acts on entry; otherwise on return from a longer call
 * @offset: see SIMPLE_PT_ON_*
 * @fd: an open descriptor, which may be closed after SIMPLE_PT_CONFIGURE
 * @name: ends in a NUL; a kernel function may be "module:function"
 */
struct simple_pt_trigger {
	__u64 event;
	__u64 action;
	__u64 flags;
	__u64 slower_than_ns;
	__u64 offset;
	__u64 fd;
	char name[128];
};

#define SIMPLE_PT_MAX_CPUS	  8192
#define SIMPLE_PT_MAX_RANGES	  4
#define SIMPLE_PT_MAX_TRIGGERS	  8
#define SIMPLE_PT_MIN_STREAM_SIZE 32768

/* simple_pt_config.flags */
#define SIMPLE_PT_USER		     (1ULL << 0)  /* trace user space */
#define SIMPLE_PT_KERNEL	     (1ULL << 1)  /* trace the kernel */
#define SIMPLE_PT_TIMESTAMPS	     (1ULL << 2)  /* full timestamps: TSC packets */
#define SIMPLE_PT_NO_RET_COMPRESSION (1ULL << 3)  /* every return gives its target */
#define SIMPLE_PT_APPEND	     (1ULL << 4)  /* a start does not empty the rings */
#define SIMPLE_PT_FROM_EXEC	     (1ULL << 5)  /* follow @pid only from its next exec */
#define SIMPLE_PT_STREAM	     (1ULL << 6)  /* never overwrite what has not been read */
#define SIMPLE_PT_BY_COMM	     (1ULL << 7)  /* follow the tasks that are called @comm */
#define SIMPLE_PT_NO_CHILDREN	     (1ULL << 8)  /* follow @pid's threads, but not its forks */
#define SIMPLE_PT_NO_BRANCHES	     (1ULL << 9)  /* leave out control flow */
#define SIMPLE_PT_PTWRITE	     (1ULL << 10) /* record the operands of PTWRITE */
#define SIMPLE_PT_PTWRITE_ADDRESS    (1ULL << 11) /* and the address of each PTWRITE */
#define SIMPLE_PT_POWER_EVENTS	     (1ULL << 12) /* record sleep states */
#define SIMPLE_PT_SINGLE_RANGE	     (1ULL << 13) /* one region and no interrupts; cannot stream */
#define SIMPLE_PT_FORCE		     (1ULL << 14) /* a start takes the hardware from its user */
#define SIMPLE_PT_STOP_TOGETHER	     (1ULL << 15) /* a CPU's stop range freezes all, once seen */
/*
 * The configuration is for the knobs' trace, which outlives the descriptor.  Any descriptor starts
 * and stops that trace by giving this flag as the argument.  The start knob stops it too, but
 * starts with the knobs' own values.
 */
#define SIMPLE_PT_DETACHED (1ULL << 16)
/*
 * Each file that a traced task maps to run is held until SIMPLE_PT_TAKE_FILE or the stop, even if
 * it is deleted.  Its file system is busy meanwhile.  Up to 256 are held at once, and none unless
 * whoever starts the trace has CAP_SYS_ADMIN.
 */
#define SIMPLE_PT_HOLD_FILES (1ULL << 17)
/* The event spt_marker also repeats what tasks that are not traced write to trace_marker. */
#define SIMPLE_PT_ALL_MARKERS (1ULL << 18)

/**
 * struct simple_pt_config - a whole configuration, which is accepted or refused as one
 * @size: of this structure
 * @flags: see above
 * @buffer_size: bytes in each CPU's ring; rounded up to what the hardware can address
 * @pid: a process to follow, with its threads and the children it creates; 0 traces everything
 * @mtc_freq: the hardware's value for the MTC period plus one; 0 turns MTC packets off
 * @cyc_thresh: the hardware's value for the CYC threshold plus one; 0 turns CYC packets off
 * @psb_freq: the hardware's value for the distance between PSBs plus one; 0 is the shortest
 * @comm: for SIMPLE_PT_BY_COMM, which excludes @pid; ends in a NUL.  A task is followed if it has
 *	this name at the start, takes it later, or is created by one that is followed; and until it
 *	executes a program of another name.
 * @cpus: CPU n is traced if bit n % 64 of word n / 64 is set; if none is, all are.  The others
 *	get no ring.
 * @ranges: address filters and stop ranges
 * @triggers: unused ones are all zero
 * @tid: follow only this thread of @pid.  The code that its other threads map is reported too.
 * @cgroup: follow the tasks of this cgroup and of those below it, for as long as they are there.
 *	It is an ID of version 2: the inode number of the folder.  It excludes @pid and @comm.
 * @event_instance: empty, or the name of an ftrace instance, which begins with "spt-".  While the
 *	trace runs, that instance records only the events of followed tasks, their wakeups and the
 *	switches to them, and it cannot be removed.
 */
struct simple_pt_config {
	__u64 size;
	__u64 flags;
	__u64 buffer_size;
	__u64 pid;
	__u64 mtc_freq;
	__u64 cyc_thresh;
	__u64 psb_freq;
	char comm[16];
	__u64 cpus[SIMPLE_PT_MAX_CPUS / 64];
	struct simple_pt_range ranges[SIMPLE_PT_MAX_RANGES];
	struct simple_pt_trigger triggers[SIMPLE_PT_MAX_TRIGGERS];
	__u64 tid;
	__u64 cgroup;
	char event_instance[32];
};

/* simple_pt_status.flags and, where marked, simple_pt_state.flags.  More may be added. */
#define SIMPLE_PT_STATUS_RUNNING      (1ULL << 0) /* both: started, even if held still */
#define SIMPLE_PT_STATUS_KNOBS	      (1ULL << 1) /* both: this is the knobs' trace */
#define SIMPLE_PT_STATUS_WRAPPED      (1ULL << 2) /* the ring is full, oldest byte at @offset */
#define SIMPLE_PT_STATUS_LAPS_UNKNOWN (1ULL << 3) /* @written and @lost may be whole laps short */
#define SIMPLE_PT_STATUS_FROZEN	      (1ULL << 4) /* both: by a trigger, until re-armed */
#define SIMPLE_PT_STATUS_PAUSED	      (1ULL << 5) /* both: by a reader, or for a suspend */
#define SIMPLE_PT_STATUS_HALTED	      (1ULL << 6) /* this CPU has run into a stop range */

/**
 * struct simple_pt_status - the state of one CPU's ring; ENODEV if the CPU has none
 * @size: of this structure
 * @cpu: in: the CPU; it may have gone offline since it traced
 * @flags: see above
 * @buffer_size: bytes in the ring
 * @mmap_offset: the file offset at which to map this ring, whichever CPU is selected
 * @offset: where in the ring the next byte goes
 * @written: the position of the next byte; it lags while the CPU is tracing
 * @lost: bytes that were overwritten or, when streaming, found no room
 * @interruptions: times that trace is missing because another user had the hardware
 * @errors: times that trace is missing because the hardware reported an error
 * @control: the control register that the latest trace was made with: IA32_RTIT_CTL, or
 *	trTeControl with trTeInstFeatures in the upper half
 * @overflows: times that trace is missing because a sink went round before it was emptied
 */
struct simple_pt_status {
	__u64 size;
	__u64 cpu;
	__u64 flags;
	__u64 buffer_size;
	__u64 mmap_offset;
	__u64 offset;
	__u64 written;
	__u64 lost;
	__u64 interruptions;
	__u64 errors;
	__u64 control;
	__u64 overflows;
};

/* simple_pt_read.flags */
#define SIMPLE_PT_READ_FLUSH (1ULL << 0) /* interrupt the CPU, so that @end is up to date */

/* simple_pt_read.loss */
#define SIMPLE_PT_LOSS_OVERWRITTEN (1ULL << 0) /* the ring went round */
#define SIMPLE_PT_LOSS_FULL	   (1ULL << 1) /* the reader of a stream fell behind */
#define SIMPLE_PT_LOSS_TAKEN	   (1ULL << 2) /* someone else, such as perf, had the hardware */
#define SIMPLE_PT_LOSS_ERROR	   (1ULL << 3) /* the hardware reported an error */
#define SIMPLE_PT_LOSS_UNCOUNTED   (1ULL << 4) /* more is missing than @lost says */
#define SIMPLE_PT_LOSS_PAUSED	   (1ULL << 5) /* a stream was paused, or the machine slept */

/**
 * struct simple_pt_read - finds the next piece of a ring; ENODEV if the CPU has none
 * @size: of this structure
 * @cpu: in
 * @flags: in: see above
 * @position: in: the caller is done with all before this; 0 at first, then the latest @end
 * @start: the position of the piece; above @position only if trace was overwritten
 * @end: the position after it.  The piece may be empty, and may go round the end of the mapping.
 * @loss: if not 0, trace is missing just before @start, for these reasons
 * @lost: how many bytes are
 *
 * With SIMPLE_PT_STREAM only the owner may read (EBUSY), or anyone if that is the knobs.  The piece
 * stays intact until @position passes it, and each loss is told once.  After a loss the ring takes
 * no more trace until it has been read to its end; it then goes on with a PSB.  So read until a
 * piece is empty and has no loss, on every POLLIN and after the stop.
 *
 * Otherwise anyone may read, and that changes nothing.  The piece is intact as long as the trace is
 * stopped, paused or frozen.  To copy without a pause, flush before and after: what lies before
 * the second answer's @start was overwritten meanwhile.
 */
struct simple_pt_read {
	__u64 size;
	__u64 cpu;
	__u64 flags;
	__u64 position;
	__u64 start;
	__u64 end;
	__u64 loss;
	__u64 lost;
};

/**
 * struct simple_pt_state - the state of the whole trace
 * @size: of this structure
 * @flags: SIMPLE_PT_STATUS_*.  Once FROZEN is reported, all trace is in the rings.  It stays set
 *	after a stop, until a re-arm or the next start.
 * @starts: how often the rings have been emptied or replaced; positions of different starts
 *	cannot be compared
 * @freezes: since the start, including the current one
 * @missed: hits since the start that came while the trace was frozen, or that could not be timed
 * @event: SIMPLE_PT_ON_*: what caused the latest freeze, which the other fields describe too
 * @trigger: its index in simple_pt_config.triggers, if it is there
 * @cpu: where it happened
 * @pid: in which process, as the PID namespace that started the trace knows it
 * @tid: in which thread
 * @time: when, on the trace's clock
 * @value: the duration of a slow call in nanoseconds, or the signal of a crash
 * @address: while frozen by a crash or an oops, the instruction at fault; by a panic, panic()
 * @id: random, and new whenever the trace starts
 * @now: the present time, on the trace's clock
 * @now_monotonic_ns: the same instant on CLOCK_MONOTONIC
 */
struct simple_pt_state {
	__u64 size;
	__u64 flags;
	__u64 starts;
	__u64 freezes;
	__u64 missed;
	__u64 event;
	__u64 trigger;
	__u64 cpu;
	__u64 pid;
	__u64 tid;
	__u64 time;
	__u64 value;
	__u64 address;
	__u64 id;
	__u64 now;
	__u64 now_monotonic_ns;
};

/**
 * struct simple_pt_refusal - why this descriptor's latest request to change the trace failed
 * @size: of this structure
 * @reason: English for people to read, ending in a NUL; empty if the request succeeded
 */
struct simple_pt_refusal {
	__u64 size;
	char reason[248];
};

/**
 * struct simple_pt_warning - something that the latest start had to do without; ENOENT after the last
 * @size: of this structure
 * @index: in: from 0
 * @text: English for people to read, ending in a NUL
 */
struct simple_pt_warning {
	__u64 size;
	__u64 index;
	char text[240];
};

#endif
