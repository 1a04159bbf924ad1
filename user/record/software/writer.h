/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The tracer's second thread. It packs the logs and writes every file, so that the program never
 * waits for the disk unless a log is full. These functions are for the first thread, and only queue
 * their work.
 */
#ifndef SPT_RECORD_SOFTWARE_WRITER_H
#define SPT_RECORD_SOFTWARE_WRITER_H

#include "record/recorder/source.h"
#include "record/software/history.h"
#include "record/software/segment.h"

struct writer;
struct thread_log;

enum writer_ending {
	WRITER_COMMIT,
	WRITER_ABANDON, /* spt is gone, so the capture stays partial */
	WRITER_DISCARD,
};

/* Says why it fails. */
struct writer *writer_start(const struct record_request *request, struct bell *bell, u64 clock_hz);
/* Every log and history must have been ended. Returns 0, or -1 if a capture has failed. */
int writer_finish(struct writer *writer, enum writer_ending ending);
/* Whether any further trace would be thrown away. */
bool writer_is_done(const struct writer *writer);
/* Wakes the writer, and gives it a moment to catch up. */
void writer_hurry(struct writer *writer);

void writer_add_event(struct writer *writer, const struct sideband_event *event);
/* @fd is -1, or stays open until writer_finish(). */
void writer_add_mapping(struct writer *writer, const struct sideband_event *event, int fd,
			bool is_vdso);
/* The same text is given only once. */
void writer_warn(struct writer *writer, const char *format, ...) __printf(2, 3);

/* The writer returns the slot once the log has ended and is read. */
struct thread_log *writer_add_log(struct writer *writer, struct log_segment *segment, int index,
				  pid_t pid, pid_t tid);
void writer_end_log(struct writer *writer, struct thread_log *log);
struct jit_history *writer_add_history(struct writer *writer, pid_t pid, const char *comm);
void writer_end_history(struct writer *writer, struct jit_history *history);

/* The triggers "signal" and "crash". */
void writer_add_signal(struct writer *writer);
void writer_add_crash(struct writer *writer);

#endif
