/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The AUX data of a perf.data file: the rings that trace hardware filled, in many pieces among
 * the other records. Each ring becomes a stream of the capture.
 *
 * To decode another kind of AUX data, give it a function in the table of aux.c.
 */
#ifndef SPT_LIB_FORMAT_PERF_AUX_H
#define SPT_LIB_FORMAT_PERF_AUX_H

#include "lib/capture/capture.h"
#include "lib/format/perf/clock.h"
#include "lib/format/perf/walk.h"

/* From a PERF_RECORD_AUX: the hardware stopped or paused here. */
struct aux_mark {
	s32 cpu;
	u32 tid;
	u64 position; /* counted from the ring's start, without wrapping */
	u64 flags;    /* PERF_AUX_FLAG_* */
	u64 offset;   /* the same place in the stream; U64_MAX if that lacks it, or is a snapshot */
	u64 size;     /* since the last one */
	u64 time;
};

struct aux_piece {
	struct perf_section place; /* in the file, with up to 7 bytes of padding */
	u64 position;
};

#define AUX_TSC_REMEDY "record with tsc=1, and without --per-thread"

/* A value of aux_ring.sink: the ring shares its sink with no other. */
#define AUX_OWN_SINK (-1)

struct aux_ring {
	s32 cpu; /* -1 for the ring of one thread */
	u32 pid, tid;
	s64 sink; /* the rings of one sink become one stream */
	VEC(struct aux_piece) pieces;
	VEC(struct aux_mark) marks;
};

/* From a PERF_RECORD_AUX_OUTPUT_HW_ID. */
struct aux_hardware_id {
	s32 cpu;
	u64 value;
};

/* For a kind whose CPUs each have their own settings. */
struct aux_cpu {
	struct stream_info info;
	s64 sink;
};

struct aux_data {
	const struct perf_file *file;
	u32 kind;	   /* from PERF_RECORD_AUXTRACE_INFO, or 0 */
	VEC(u64) settings; /* likewise */
	VEC(struct aux_ring) rings;
	VEC(struct aux_hardware_id) hardware_ids;
	struct perf_clock stated_clock; /* from PERF_RECORD_TIME_CONV */

	/* The kind's prepare() fills these in. */
	const struct perf_event *event;
	bool snapshots;	   /* the rings overwrote, and their pieces may overlap */
	bool cut_by_marks; /* see aux_cut() */
	struct perf_clock clock;
	VEC(struct aux_cpu) cpus;
	const char *time_remedy; /* how to record so that @clock is known, if that matters */

	/* Private. */
	bool is_unpacked; /* so the pieces lie in @unpacked, and not in the file */
	struct mapped_file unpacked;
	struct table rings_by_owner; /* 1 + index */
	VEC(struct aux_mark) marks;
	u64 size;
};

/* The functions say why they fail. */
struct aux_kind {
	u32 number;	 /* 0 if it is not fixed */
	const char *pmu; /* else the kind is known by an event of this PMU */
	const char *title;
	/* NULL for a kind that is recognised but cannot be decoded. */
	int (*prepare)(struct aux_data *aux);
	/* Fills in the protocol and its settings. @capture has its events, with perf's times. */
	int (*describe)(const struct aux_data *aux, const struct aux_ring *ring,
			struct capture *capture, struct stream *stream);
	/* Optional, with @cut_by_marks. describe() then gets the first ring of each sink. */
	s64 (*find_sink)(const struct aux_data *aux, const struct aux_ring *ring);
	bool misses_rings; /* a ring that has marks and no pieces has lost its trace */
};

extern const struct aux_kind aux_intel_pt, aux_gtrace, aux_rvtrace, aux_cs_etm;

/* For every record of the first walk. */
void aux_collect(struct aux_data *aux, const struct perf_walk *walk);
/* Call after the first walk. Data that cannot be decoded gets a notice, and is not a failure. */
int aux_add_streams(struct aux_data *aux, struct capture *capture);
void aux_free(struct aux_data *aux);

/* The first event of the PMU with this number, or NULL. */
const struct perf_event *aux_find_event(const struct aux_data *aux, u64 type);
/* A word of the settings; 0 if the writer was too old to know it. */
u64 aux_setting(const struct aux_data *aux, size_t index);

/* For the prepare() of a kind that is cut by marks, if simpleperf records it. */
int aux_unpack(struct aux_data *aux);
/* Joins the pieces of @ring into the bytes and breaks of @stream, and places its marks. */
int aux_join(const struct aux_data *aux, struct aux_ring *ring, struct stream *stream);
/*
 * An alternative to aux_join(). Takes only the bytes that each mark describes, after a break whose
 * source is 1 + the mark's CPU. The runs of several @rings are put in order of time.
 */
int aux_cut(const struct aux_data *aux, struct aux_ring *rings, size_t count,
	    struct stream *stream);

#endif
