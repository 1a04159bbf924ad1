/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a trace protocol must provide. It knows packets, and nothing of programs. */
#ifndef SPT_LIB_FLOW_PROTOCOL_H
#define SPT_LIB_FLOW_PROTOCOL_H

#include "lib/capture/capture.h"
#include "lib/flow/segment.h"

#define MAX_PACKET_KINDS 64

/* Bytes of a stream with no break in them. Offsets count from the start of the stream. */
struct span {
	const struct stream *stream;
	size_t start;
	size_t end;
};

/* The last break at or before the start of @span, or NULL. */
static inline const struct stream_break *break_before(struct span span)
{
	size_t count = vec_partition_point(&span.stream->breaks, item, item->offset <= span.start);

	return count ? &span.stream->breaks.items[count - 1] : NULL;
}

struct packet_view {
	unsigned int kind; /* indexes protocol.packet_names */
	size_t offset;
	size_t size;
	/* Appends the payload as text, and returns its end. */
	char *(*put_payload)(char *at, const struct packet_view *packet);
	const void *private;
};

struct packet_visitor {
	void (*packet)(struct packet_visitor *visitor, const struct packet_view *packet);
	void (*damage)(struct packet_visitor *visitor, size_t offset, size_t size,
		       const char *detail);
};

/* A setting of a stream, as the option --NAME[=VALUE] gives it. */
struct setting {
	const char *name;
	const char *value;
};

/* For the lists of options in each protocol's settings.h. */
#define SETTING_NAME(name, argument) name

struct protocol {
	const char *name; /* as in a manifest, and as the option for a raw stream */
	const char *title;
	const struct isa *isa;		 /* of the code that it traces */
	const char *const *packet_names; /* ends with NULL */
	const char *const *clock_problems;
	unsigned int time_behind; /* index in @clock_problems for time that goes backwards */

	u8 padding; /* a padding byte, in addition to 0 */

	const char *clock_option; /* the setting that gives the clock's rate, or NULL */
	const char *time_spacing; /* how far apart times are, in words, if time_resolution() is 0 */

	const char *const *setting_names; /* ends with NULL */
	/* Applies one of those settings. Returns NULL, or what the value should have been. */
	const char *(*apply)(struct stream_info *info, struct setting setting);

	/* A protocol has all of this group, or none. */
	/* Gives a stream that comes without its settings the likeliest ones. */
	void (*assume_settings)(struct stream *stream);
	/* Settings to try on a stream that does not decode. The last entry has no name. */
	const struct setting *guesses;
	size_t nr_first_guesses; /* this many each start a search, even if they are no help alone */
	/* Why the bytes look like another protocol's, or NULL. */
	const char *(*foreign)(const struct stream *stream);
	/* If CPUs share @whole, or it has frames, adds its parts to @capture and returns 1. */
	int (*separate)(struct stream *whole, struct capture *capture);

	/* Looks over the streams of this protocol, once they are separated. Optional. */
	void (*survey)(struct capture *capture);
	/* Optional. Fills in the settings that only the code's files reveal. */
	void (*take_code_facts)(struct stream_info *info, const struct code_facts *facts);

	/* The first offset in @span at which decoding can start, or its end. */
	size_t (*find_sync)(struct span span);
	/* The time at the sync point that @span starts with. */
	bool (*sync_time)(struct span span, u64 *ticks);
	/* The rate of the stream's clock as its settings imply it, or 0. Optional. */
	u64 (*clock_hz)(const struct stream *stream);
	/* The ticks between the times that its settings make it send, or 0. Optional. */
	u64 (*time_resolution)(const struct stream *stream);
	/* Whether it has times, and they are on the kernel's own clock. Optional. */
	bool (*has_kernel_times)(const struct stream_info *info);
	/* Whether a target may come later than the bits that follow its branch. Optional. */
	bool (*may_defer)(const struct stream *stream);
	/* Optional. How many branch bits may still be unsent when a later timestamp is sent. */
	u32 (*held_bits)(const struct stream *stream);
	/*
	 * The first pass: from the sync point that @span starts with to the first one at or after
	 * @until, which closes the segment and opens the next.
	 */
	void (*parse)(struct span span, size_t until, struct segment *segment);
	/* Optional. The offset of the packet that holds branch bit number @bits of @span. */
	size_t (*find_bit)(struct span span, u32 bits);
	/* @span starts with a sync point. */
	void (*visit_packets)(struct span span, struct packet_visitor *visitor);
};

#endif
