/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes a capture. It grows in PATH.partial, where whatever has been flushed is decodable, and
 * takes the place of an earlier capture at PATH only in capture_commit().
 *
 * The first failure is reported once and sticks: later calls do nothing, and capture_flush()
 * and capture_commit() fail. So a source need check only where it wants to stop early.
 *
 * One thread may write the streams while another writes events and code.
 */
#ifndef SPT_LIB_CAPTURE_WRITER_H
#define SPT_LIB_CAPTURE_WRITER_H

#include <sys/statvfs.h>

#include "lib/base/alloc.h"
#include "lib/capture/format.h"

struct capture_writer;

/* Refuses a @path that it could not replace in the end. @header's version is filled in. */
struct capture_writer *capture_create(const char *path, const struct capture_header *header);

/* Each of these three frees the writer. */
int capture_commit(struct capture_writer *writer);
/* Leaves PATH.partial, and says so. */
void capture_abandon(struct capture_writer *writer);
/* Removes PATH.partial, for a recording that never began. */
void capture_discard(struct capture_writer *writer);

/* Lists a stream and creates its file. */
void capture_add_stream(struct capture_writer *writer, const struct stream_info *stream);
int capture_append(struct capture_writer *writer, const char *file, const void *bytes, size_t size);
void capture_add_break(struct capture_writer *writer, const struct stream_break *gap);
void capture_add_filter(struct capture_writer *writer, const struct address_filter *filter);
void capture_add_hart(struct capture_writer *writer, const struct stream_hart *hart);
/* A stream without pairs is taken to run on the sideband's clock. */
void capture_add_clock_pair(struct capture_writer *writer, const struct clock_pair *pair);
/* Does nothing unless @crash has an address or a cause. */
void capture_add_crash(struct capture_writer *writer, const struct capture_crash *crash);
/* Events may come in any order; those with equal times keep theirs. */
void capture_add_event(struct capture_writer *writer, const struct sideband_event *event);
/* Tells the user now, and whoever decodes the capture. */
#define capture_warn(writer, ...) capture_warn_and_free(writer, xasprintf(__VA_ARGS__))
void capture_warn_and_free(struct capture_writer *writer, char *text);
/* The same for a warning that the user has been given already. */
void capture_add_warning(struct capture_writer *writer, const char *text);
int capture_flush(struct capture_writer *writer);
/* The bytes in all its files so far. For the thread that writes the events. */
u64 capture_size(const struct capture_writer *writer);
/* As fstatvfs(). */
int capture_get_disk(const struct capture_writer *writer, struct statvfs *disk);

/* From now on, files are not copied, and their events get a build ID or a checksum instead. */
void capture_omit_files(struct capture_writer *writer);
bool capture_omits_files(const struct capture_writer *writer);

/*
 * These copy code into the capture, unless it is there already. They return the name for
 * sideband_event.code, which lasts as long as the writer, or NULL.
 */
const char *capture_store_file(struct capture_writer *writer, int fd);
const char *capture_store_bytes(struct capture_writer *writer, const void *bytes, size_t size);

#endif
