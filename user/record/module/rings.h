/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Moves trace from the CPUs' rings into a capture, and marks each loss. */
#ifndef SPT_RECORD_MODULE_RINGS_H
#define SPT_RECORD_MODULE_RINGS_H

#include "record/module/device.h"

struct ring {
	struct simple_pt_caps caps;
	u64 size;
	const u8 *bytes;
	u64 position;	/* all before it has been dealt with */
	u64 first_time; /* see rings_disown_before() */
	/* From rings_copy(). */
	struct simple_pt_read piece;
	u8 *copy;
	/* In the capture that is being written. */
	bool has_stream;
	u64 saved;
};

struct ring_totals {
	u64 bytes;
	u64 lost;
	unsigned int streams;
	unsigned int wrapped;
	unsigned int overruns;
};

struct rings {
	struct module_device *device;
	const struct simple_pt_config *config;
	VEC(struct ring) list;
	struct ring_totals totals; /* of the capture that is being written */
};

/* Maps the rings that are new since the last call, as after a CPU has come online. */
int rings_refresh(struct rings *rings);
void rings_free(struct rings *rings);

/* For SIMPLE_PT_STREAM: appends what is new. With @flush, that includes the very latest. */
int rings_drain(struct rings *rings, struct capture_writer *capture, bool flush);

/* Otherwise: copies each ring from its position on. The trace may be running. */
int rings_copy(struct rings *rings);
/* Treats @cpu's trace from before @time as overwritten. Only Intel PT supports this. */
bool rings_disown_before(struct rings *rings, u64 cpu, u64 time);
/*
 * Trims the copy as rings_disown_before() asked. Returns the time of its oldest trace: 0 if that is
 * unknown, U64_MAX if there is none.
 */
u64 ring_trim_copy(const struct rings *rings, struct ring *ring);
/* As of the last copy: whether there is any trace since the start, and any not yet saved. */
bool rings_have_trace(const struct rings *rings);
bool rings_have_new_trace(const struct rings *rings);
void rings_write_copies(struct rings *rings, struct capture_writer *capture);
/* Makes the next copies begin where these end. */
void rings_pass_copies(struct rings *rings);

/* Ends a capture's streams with warnings about what is missing from them. */
void rings_conclude(struct rings *rings, struct capture_writer *capture);

#endif
