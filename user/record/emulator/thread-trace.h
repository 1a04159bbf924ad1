/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the runs of one emulated thread into the stream that user-only trace hardware would give. */
#ifndef SPT_RECORD_EMULATOR_THREAD_TRACE_H
#define SPT_RECORD_EMULATOR_THREAD_TRACE_H

#include "lib/capture/writer.h"
#include "record/emulator/channel.h"
#include "record/recorder/source.h"

/* An instruction takes a nanosecond. */
#define EMULATOR_CLOCK_HZ NSEC_PER_SEC

/* The first member of each protocol's own state. */
struct thread_trace {
	struct capture_writer *writer;
	char *file;
	/* Advances with each instruction. The owner may move it on while the thread is in the kernel. */
	u64 time;
	/* Started, with its outcome not yet known. It means nothing while the thread is in the kernel. */
	struct run run;
	/* The encoder's buffer, and how much it holds. */
	const u8 *out;
	u32 *length;
};

/* A thread starts in the kernel, and leaves it with its next run. */
struct trace_protocol {
	const char *arch;
	size_t state_size;
	/* Completes the zeroed state, and @stream, which has its file and thread. */
	void (*init)(struct thread_trace *trace, struct stream_info *stream, enum timing timing);
	/* Takes the leading runs of @words, up to any event, and returns their number. */
	size_t (*add_runs)(struct thread_trace *trace, const uint64_t *words, size_t count);
	/* The latest run has ended in a system call. */
	void (*syscall)(struct thread_trace *trace);
	/* The thread enters the kernel, if it is not there yet, with @next still to be run. */
	void (*interrupt)(struct thread_trace *trace, u64 next);
	/* Ends the stream before the latest run, unless that is known to have ended. */
	void (*finish)(struct thread_trace *trace);
};

extern const struct trace_protocol thread_trace_pt, thread_trace_ntrace, thread_trace_etm;

/* Writes what has been encoded to the capture. */
static inline void thread_trace_flush(struct thread_trace *trace)
{
	if (*trace->length)
		capture_append(trace->writer, trace->file, trace->out, *trace->length);
	*trace->length = 0;
}

/*
 * Whether a thread that is next seen at @next stopped short of the end of @run: at a fault, at
 * the next element of a string, or because QEMU has to start an instruction again.
 */
static inline bool was_cut_short(struct run run, u64 next, bool interrupted)
{
	if (likely(next - run.address >= run.bytes))
		return false;
	if (run.instructions > 1)
		return true;
	if (next != (u64)run.address)
		return false;
	switch (run.end) {
	case RUN_FALLS_THROUGH:
	case RUN_REPEAT:
		return true;
	case RUN_JUMP:
	case RUN_CONDITIONAL:
		return false;
	default:
		return interrupted;
	}
}

/* Reads the logs of all emulated threads from the channel, merged by event sequence number. */
struct collector;

struct collector *collector_create(struct channel *channel, struct capture_writer *writer,
				   const struct trace_protocol *protocol, enum timing timing);
/* Consumes what the threads have logged so far, and wakes those that were waiting for that. */
void collector_drain(struct collector *collector);
/* Writes out all that was consumed, so that it decodes. Returns -1 if the capture has failed. */
int collector_flush(struct collector *collector);
/* Ends every stream and frees @collector. Returns whether any code has run. */
bool collector_finish(struct collector *collector);

#endif
