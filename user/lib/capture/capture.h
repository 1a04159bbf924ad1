/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Every input format is read into this: streams of trace bytes with their settings, and sideband
 * events in time order. Later stages do not know which format it came from.
 */
#ifndef SPT_LIB_CAPTURE_CAPTURE_H
#define SPT_LIB_CAPTURE_CAPTURE_H

#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/capture/ftrace-events.h"
#include "lib/capture/samples.h"

/* A timestamp at an offset in the stream. @laps is the ticks lost to the timer's earlier wraps. */
struct timer_sample {
	size_t offset;
	u64 ticks;
	u64 laps;
};

struct stream {
	const char *name; /* for messages */
	struct stream_info info;
	struct mapped_file bytes;
	bool raw;	 /* the user named the file, so it must hold trace */
	bool unsure;	 /* its settings are guessed, or the user's */
	bool is_checked; /* its reader has verified each byte, as in a console log */
	size_t whole;	 /* if it was split from a shared stream: 1 + that stream's index */
	u64 missing;	 /* bytes that were cut off its end after the recording */
	struct stream_checksums *checksums; /* NULL if it has none; one allocation */
	VEC(struct stream_break) breaks;    /* by offset */
	VEC(struct clock_pair) clock;	    /* by time */
	VEC(struct address_filter) filters;
	VEC(struct stream_hart) harts;
	VEC(struct stream_info) sources; /* if its CPUs have different settings */
	/* For a timer that may wrap. The protocol fills these in. */
	u64 timer_period;
	VEC(struct timer_sample) timer_samples; /* by offset */
	bool clock_is_unwrapped;		/* the times in @clock include the timer's wraps */
	void *survey; /* the protocol's cached facts about the stream; one allocation */
};

struct capture {
	struct capture_header header;
	VEC(struct stream) streams;
	VEC(struct sideband_event) events;
	struct ftrace_events ftrace; /* every event's CPU has a stream */
	struct capture_crash crash;
	VEC(const char *) warnings;
	struct samples *samples; /* NULL if the format has none */
	/* sideband_event.code is opened from this directory, with these flags. */
	int code_directory;
	int code_flags;
	/* Where the user says that the kernel's DWARF is. Either may be NULL. */
	const char *vmlinux;
	const char *symfs;
	/* Commands decode what is left, and then fail. The reader has already said why. */
	bool damaged;
	VEC(void *) allocations; /* the memory that the strings above point into */
};

void capture_init(struct capture *capture);
void capture_free(struct capture *capture);

/* Makes @memory last as long as the capture, and returns it. */
void *capture_own(struct capture *capture, void *memory);
/* The result is valid until the next stream is added. */
struct stream *capture_new_stream(struct capture *capture, const char *name);
/* Sorts the events, breaks and clock pairs. Call it after the readers. */
void capture_sort(struct capture *capture);
/* For qsort(): by time, and then by sequence. */
int order_sideband_events(const void *left, const void *right);

/* The readers. Each adds to @capture. */
int capture_read_directory(struct capture *capture, const char *path);
int capture_read_raw(struct capture *capture, const char *path, const char *protocol);

void stream_free(struct stream *stream);
/* Converts @ticks from the trace's clock to the sideband's. @count must be at least 1. */
u64 clock_convert(const struct clock_pair *pairs, size_t count, u64 ticks);
/* Converts from the stream's clock to the sideband's. */
u64 stream_time(const struct stream *stream, u64 ticks);

#endif
