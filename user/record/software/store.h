/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Puts what the tracer has gathered into a capture. */
#ifndef SPT_RECORD_SOFTWARE_STORE_H
#define SPT_RECORD_SOFTWARE_STORE_H

#include "record/recorder/source.h"
#include "record/software/history.h"
#include "record/software/packer.h"

/* A sideband event that owns its texts. */
struct kept_event {
	struct sideband_event sideband;
	int code; /* the file that it maps, which the tracer holds open; or -1 */
	bool is_vdso;
};

struct stream_name {
	pid_t pid;
	pid_t tid;
	u32 number; /* among the streams of that thread ID, from 1 */
};

void kept_event_free(struct kept_event *event);
/* Says why it fails. */
struct capture_writer *store_create(const struct record_request *request, const char *path,
				    u64 clock_hz);
void store_event(struct capture_writer *capture, const struct kept_event *event);
/* @lost bytes of it have been dropped from a ring. */
void store_stream(struct capture_writer *capture, const struct stream_name *name, u64 lost);
void store_trace(struct capture_writer *capture, const struct stream_name *name,
		 const struct packed_trace *trace);
void store_history(struct capture_writer *capture, struct jit_history *history);

#endif
