/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What every input format is read into: streams of trace bytes with their settings, and sideband
 * events in time order. Nothing downstream knows which format it came from.
 */
#ifndef SPT_LIB_CAPTURE_CAPTURE_H
#define SPT_LIB_CAPTURE_CAPTURE_H

#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/capture/ftrace-events.h"
#include "lib/capture/samples.h"

/* A time that the trace gives at an offset, and the ticks of the timer's laps before it. */
struct timer_sample {
	size_t offset;
	u64 ticks;
	u64 laps;
};

struct stream {
	const char *name; /* for messages */
	struct stream_info info;
	struct mapped_file bytes;
	bool raw;     /* the user named the file, so it must hold trace */
	bool unsure;  /* its settings are guessed, or the user's */
	size_t whole; /* if it is a part of a shared stream: 1 + the index of that */
	u64 missing;  /* bytes that were cut off its end after the recording */
	VEC(struct stream_break) breaks; /* by offset */
	VEC(struct clock_pair) clock;	 /* by time */
	VEC(struct address_filter) filters;
	VEC(struct stream_hart) harts;
	VEC(struct stream_info)
	sources; /* the CPUs that sent it, where each has its own settings */
	/* Of a timer that may wrap. The protocol fills these in. */
	u64 timer_period;
	VEC(struct timer_sample) timer_samples; /* by offset */
	bool clock_is_unwrapped;		/* the pairs count its laps too */
	void *survey; /* what the protocol has worked out about all of it, on demand; one allocation */
};

struct capture {
	struct capture_header header;
	VEC(struct stream) streams;
	VEC(struct sideband_event) events;
	struct ftrace_events ftrace; /* each one's CPU has a stream */
	struct capture_crash crash;
	VEC(const char *) warnings;
	struct samples *samples; /* NULL if the format has none */
	/* sideband_event.code is opened from this directory, with these flags. */
	int code_directory;
	int code_flags;
	/* Where the user says that the kernel's DWARF is. Either may be NULL. */
	const char *vmlinux;
	const char *symfs;
	/* Decode what there is, then fail. The reader has said why. */
	bool damaged;
	VEC(void *) allocations; /* all that the texts above point into */
};

void capture_init(struct capture *capture);
void capture_free(struct capture *capture);

/* Makes @memory last as long as the capture, and returns it. */
void *capture_own(struct capture *capture, void *memory);
/* The result is valid until the next stream is added. */
struct stream *capture_new_stream(struct capture *capture, const char *name);
/* For after the readers: puts events, breaks and clock pairs in order. */
void capture_sort(struct capture *capture);

/* The readers. Each adds to @capture. */
int capture_read_directory(struct capture *capture, const char *path);
int capture_read_raw(struct capture *capture, const char *path, const char *protocol);

void stream_free(struct stream *stream);
/* Converts from the first clock of @pairs to the second. There is at least one. */
u64 clock_convert(const struct clock_pair *pairs, size_t count, u64 ticks);
/* Converts from the stream's clock to the sideband's. */
u64 stream_time(const struct stream *stream, u64 ticks);

#endif
