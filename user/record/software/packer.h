/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the log of one thread into Intel PT packets, and its system calls into event records. */
#ifndef SPT_RECORD_SOFTWARE_PACKER_H
#define SPT_RECORD_SOFTWARE_PACKER_H

#include <sys/types.h>

#include "lib/base/vec.h"
#include "lib/capture/format.h"

#define RETURN_STACK_DEPTH 64
#define MAX_TIMED_CALLS	   64

/* A stretch of a stream, and the lines of the "events" file that belong to it. */
struct packed_trace {
	VEC(u8) packets;
	VEC(char) events;
};

/* A call of a function that is a trigger if it is slow. */
struct timed_call {
	u64 return_address;
	u64 began;
	u8 trigger;
};

/* To initialise one, zero it and set the first two members. */
struct packer {
	pid_t tid;
	u64 slower_than; /* in ticks; with 0, each call of a trigger is a hit */

	/* The packets and events so far, for the owner to take. */
	struct packed_trace output;
	/* The offsets in @output of the latest sync point. */
	size_t sync_packets;
	size_t sync_events;
	struct timed_call hit; /* after PACKER_HIT */

	/* Private. */
	bool has_begun;
	bool is_enabled;
	bool has_hit;
	u64 pc; /* these two are of the latest timestamp */
	u64 time;
	u64 last_ip;
	u64 since_sync; /* bytes */
	u64 bits;	/* outcomes that have yet to be sent, under a leading one */
	/* The top of a decoder's return stack. It may know older calls too. */
	u64 returns[RETURN_STACK_DEPTH];
	u64 depth;
	u32 nr_timed_calls;
	struct timed_call timed_calls[MAX_TIMED_CALLS];
};

enum packer_status {
	PACKER_MORE, /* it has done a part, and should be called again */
	PACKER_DONE,
	PACKER_CHUNK_END,
	PACKER_HIT, /* it has stopped at the first timestamp after a trigger's hit */
	PACKER_DAMAGED,
};

/* Says what kind of stream it makes. */
void packer_describe(struct stream_info *stream);
/* Packs records from *@at on, and advances *@at. It may read up to 32 bytes past @end. */
enum packer_status packer_run(struct packer *packer, const u8 **at, const u8 *end);
/* Ends the stream at the latest timestamp. */
void packer_end(struct packer *packer);
/* Moves the output to @ended, as a stream that ends here, and begins one that goes on from here. */
void packer_cut(struct packer *packer, struct packed_trace *ended);
void packed_trace_free(struct packed_trace *trace);

#endif
