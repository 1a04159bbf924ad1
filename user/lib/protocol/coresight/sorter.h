/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Splits a stream into several parts. A first pass only measures each part, so that a second can
 * write them all into one scratch file, and memory does not grow with the trace.
 */
#ifndef SPT_LIB_PROTOCOL_CORESIGHT_SORTER_H
#define SPT_LIB_PROTOCOL_CORESIGHT_SORTER_H

#include "lib/flow/protocol.h"

#define SORTER_KEYS 4096

struct part {
	u32 key;
	u64 size;
	struct stream stream;
	/* Private. */
	u64 start; /* in the file */
	u64 nr_breaks;
	u32 buffered;
	u8 buffer[8 * KIB];
};

struct sorter {
	const struct stream *whole;
	/* Hands all of @whole to sorter_put() and sorter_break(). */
	void (*run)(struct sorter *sorter);
	u8 after_break;		  /* a byte to insert after each break, or 0 */
	VEC(struct part *) parts; /* by key, once they are measured */
	/* Private. */
	struct part *by_key[SORTER_KEYS];
	u64 nr_breaks;
	u64 last_loss;	   /* the number of the last break that was no pause */
	const char *cause; /* of that */
	u64 lost;
	u64 tid;
	u64 time;
	u32 source;
	int fd; /* -1 while measuring */
	int error;
};

void sorter_measure(struct sorter *sorter);
/* Gives each part its stream, which has @whole's name and settings. The caller takes them. */
int sorter_write(struct sorter *sorter);
/* Moves a part's stream into @capture. */
void sorter_hand_over(struct capture *capture, struct stream *stream);
void sorter_free(struct sorter *sorter);

/* For run(): calls @sort for each span between the breaks of @whole, and passes the breaks on. */
void sorter_for_each_piece(struct sorter *sorter, void (*sort)(struct sorter *, struct span));
void sorter_put(struct sorter *sorter, u32 key, const u8 *bytes, size_t size);
/* Adds a break to every part. */
void sorter_break(struct sorter *sorter, struct stream_break cut);

/* CoreSight's 16-byte frames, in which a sink interleaves the trace of several sources. */

/* Sets @framing from its name, which may be "none". Returns NULL, or a list of the valid names. */
const char *coresight_parse_framing(const char *name, const char **framing);
/* Fails, and says why, if @stream names a framing that is not known. */
int coresight_check_framing(const struct stream *stream);
/* A sorter's run(). The key of each part is the trace ID of its source. */
void coresight_sort_frames(struct sorter *sorter);

#endif
