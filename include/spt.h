/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libspt records a part of the calling program, and decodes traces.
 *
 * A function that fails returns -1 or NULL, and spt_error() says why. Given the NULL of a failed
 * open, the others fail too and leave that text alone. The library never prints, exits, starts a
 * thread to decode or handles a signal; it aborts only if a small allocation fails. Any thread may
 * use a trace, but only one at a time.
 */
#ifndef SPT_H
#define SPT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Of the calling thread's latest call: why it failed, and what it could not do although it went
 * on, a line for each. They are never NULL, but may be empty, and last until its next call
 * other than one that closes.
 */
const char *spt_error(void);
const char *spt_warnings(void);

/*
 * Recording, through spt's kernel module:
 *
 *	struct spt *trace = spt_open(NULL);
 *
 *	spt_start(trace);
 *	work();
 *	if (spt_stop(trace) || spt_save(trace, "spt.data"))
 *		fprintf(stderr, "%s\n", spt_error());
 *	spt_close(trace);
 */
struct spt;

/* spt_options.flags. With neither, user space is traced. */
#define SPT_USER   (UINT64_C(1) << 0)
#define SPT_KERNEL (UINT64_C(1) << 1)

/* spt_options.timing */
#define SPT_TIMING_DEFAULT 0 /* MTC where the CPU has it, else TSC */
#define SPT_TIMING_TSC	   1
#define SPT_TIMING_MTC	   2
#define SPT_TIMING_CYC	   3

/*
 * Grows only at its end, and zero always asks for the default. So a program works with an older
 * library too, unless it sets something that the library does not know, which is refused.
 */
struct spt_options {
	uint64_t size; /* sizeof(struct spt_options) */
	uint64_t flags;
	uint64_t timing;
	uint64_t buffer_size; /* bytes for each CPU; a longer trace keeps only its end */
};

/*
 * Prepares to trace the calling process, with its threads and later children. The machine's trace
 * hardware belongs to it until spt_close(). @options may be NULL.
 */
struct spt *spt_open(const struct spt_options *options);
void spt_close(struct spt *trace);

/* Begins afresh: what an earlier start recorded is gone. */
int spt_start(struct spt *trace);
int spt_stop(struct spt *trace);
/* Writes the stopped trace as the capture @path, which replaces a capture and nothing else. */
int spt_save(struct spt *trace, const char *path);

/*
 * Decoding:
 *
 *	struct spt_trace *trace = spt_trace_open("spt.data", NULL);
 *	struct spt_iter *iter = spt_iter_open(trace, SPT_CALL);
 *	const struct spt_event *event;
 *
 *	while (spt_iter_next(iter, &event) > 0)
 *		puts(event->function);
 *	spt_iter_close(iter);
 *	spt_trace_close(trace);
 *
 * The library owns the structures that it hands out, and they grow only at their ends. Each lasts,
 * with its texts, until the next call of the same kind on its iterator, or until that moves.
 */
struct spt_trace;
struct spt_iter;

/*
 * Opens whatever "spt decode" can. @options is NULL, or a list up to a NULL of that command's long
 * options for input, without their dashes: "symfs=/mnt", "pt=raw.pt", "elf=a.out". With "pt=" or
 * the like, @path may be NULL.
 */
struct spt_trace *spt_trace_open(const char *path, const char *const *options);
/* Its iterators must have been closed. */
void spt_trace_close(struct spt_trace *trace);

/* spt_notice.kind */
#define SPT_NOTICE_REMARK  0
#define SPT_NOTICE_WARNING 1
#define SPT_NOTICE_ERROR   2

struct spt_notice {
	uint32_t kind;
	const char *text;
};

/*
 * What there has been to say of the trace so far, each thing once, or NULL past the last. An error
 * here, such as a file that is cut short, did not prevent the rest from being read.
 */
const struct spt_notice *spt_trace_notice(const struct spt_trace *trace, uint64_t index);

/* spt_trace_flags() */
#define SPT_TIMES_IN_TICKS (UINT64_C(1) << 0) /* the clock's rate is unknown */
#define SPT_TIMES_EMULATED (UINT64_C(1) << 1)
#define SPT_DAMAGED	   (UINT64_C(1) << 2) /* a file of the capture is cut short or missing */

uint64_t spt_trace_flags(const struct spt_trace *trace);

/* spt_event.kind. Each is a bit, so that they can be combined for spt_iter_open(). */
#define SPT_BLOCK	(UINT32_C(1) << 0) /* instructions in a row; only the last may branch */
#define SPT_INSTRUCTION (UINT32_C(1) << 1)
#define SPT_CALL	(UINT32_C(1) << 2)
#define SPT_RETURN	(UINT32_C(1) << 3)
#define SPT_GAP		(UINT32_C(1) << 4)
#define SPT_SWITCH	(UINT32_C(1) << 5) /* another thread runs on a CPU, or another goroutine */
#define SPT_MARKER	(UINT32_C(1) << 6) /* or an ftrace event */
#define SPT_ENABLE	(UINT32_C(1) << 7) /* the flow enters what is traced */
#define SPT_DISABLE	(UINT32_C(1) << 8)
#define SPT_INTERRUPT	(UINT32_C(1) << 9)
#define SPT_NOTE	(UINT32_C(1) << 10) /* such as a PTWRITE or a power event */

/* spt_event.flags and spt_frame.flags */
#define SPT_TAKEN	 (UINT32_C(1) << 0) /* it ends with a branch that was taken */
#define SPT_TAIL_CALL	 (UINT32_C(1) << 1)
#define SPT_ASYNCHRONOUS (UINT32_C(1) << 2) /* an interrupt, an exception or a signal */
#define SPT_UNSEEN	 (UINT32_C(1) << 3) /* the trace does not hold this call, or this return */
#define SPT_INFERRED	 (UINT32_C(1) << 4) /* a guess, or from before a gap */
#define SPT_IN_KERNEL	 (UINT32_C(1) << 5)

#define SPT_NO_TIME UINT64_MAX

/* A member that does not apply is 0 or NULL. Texts are UTF-8 without control characters. */
struct spt_event {
	uint32_t kind;
	uint32_t flags;
	uint64_t time;	    /* in nanoseconds from the trace's start; for code, as its block ends */
	const char *stream; /* the name of the file, or of the part, that the trace is in */
	int64_t cpu;	    /* or -1 */
	uint64_t pid;
	uint64_t tid;
	uint64_t goroutine; /* numbered by spt, from 1 */
	const char *comm;
	uint64_t depth; /* how many frames are below the innermost */

	/* For a call and a return, the function's first byte. For a gap, the last one known. */
	uint64_t address;
	const char *function;  /* at @address; a file's name if it has no symbol there */
	uint64_t offset;       /* of @address in @function */
	uint64_t target;       /* where the flow goes next, or 0 if that is not traced */
	uint64_t size;	       /* bytes of code; for a gap, bytes of trace that are lost */
	uint64_t instructions; /* in a block; for a return, in the whole call */
	uint64_t duration;     /* of the call that returns */

	/* The kind of a branch, the cause of a gap, or the name of a marker or a note. */
	const char *name;
	const char *text; /* of a marker; the remedy for a gap */
	uint64_t value;	  /* of a note; a gap's offset in @stream; the tid before a switch */
};

/* Starts before the first event, and yields those of the @kinds: blocks or instructions, not both. */
struct spt_iter *spt_iter_open(struct spt_trace *trace, uint32_t kinds);
void spt_iter_close(struct spt_iter *iter);

/*
 * An iterator stands between two events. These step over one, and return 1; or 0 at the end. So
 * spt_iter_prev() yields the event that spt_iter_next() just did.
 */
int spt_iter_next(struct spt_iter *iter, const struct spt_event **event);
int spt_iter_prev(struct spt_iter *iter, const struct spt_event **event);

/* It means the same to every iterator of a trace, whichever kinds that yields. */
struct spt_position {
	uint64_t instructions; /* that come before it, in all threads */
	uint64_t events;       /* of other kinds, since the last of those */
};

struct spt_position spt_iter_tell(const struct spt_iter *iter);
/* Goes as far towards @position as the trace does. An iterator of blocks goes to a block's start. */
int spt_iter_seek(struct spt_iter *iter, struct spt_position position);
/* Goes before the first event at or after @time. */
int spt_iter_seek_time(struct spt_iter *iter, uint64_t time);

struct spt_frame {
	uint32_t flags;
	const char *function;
	uint64_t entry; /* the function's first byte */
	uint64_t entry_time;
	/* These two are 0 where the trace does not tell. */
	uint64_t address;	 /* of the event, or of the call or interruption that it waits in */
	uint64_t return_address; /* at which it goes on after that */
};

struct spt_source {
	const char *path;
	uint64_t line;
	/* The function that the line is in, if that was inlined at the next level. */
	const char *inlined;
};

/*
 * These three are about the event that was yielded last, and its process. The first two count
 * @level from the innermost, and return 1, or 0 if there is no such level.
 */
int spt_iter_frame(struct spt_iter *iter, uint64_t level, const struct spt_frame **frame);
int spt_iter_source(struct spt_iter *iter, uint64_t address, uint64_t level,
		    const struct spt_source **source);
/* Copies code as it was then. Returns how many of the @size bytes are known. */
int64_t spt_iter_read(struct spt_iter *iter, uint64_t address, void *bytes, uint64_t size);

#ifdef __cplusplus
}
#endif

#endif
