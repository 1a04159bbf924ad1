// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/capture/completeness.h"
#include "lib/capture/directory.h"

#define damage(capture, format, ...) \
	((capture)->damaged = true, notice("error: " format "; " RECORD_AGAIN, __VA_ARGS__))

static void check_code_file(struct capture *capture, const char *path,
			    const struct sideband_event *event)
{
	const char *original = event->path ?: "compiled code";
	struct stat status;
	u64 size;

	if (capture->code_directory < 0)
		errno = ENOENT;
	if (capture->code_directory < 0 ||
	    fstatat(capture->code_directory, event->code, &status, AT_SYMLINK_NOFOLLOW) ||
	    faccessat(capture->code_directory, event->code, R_OK, 0))
		damage(capture, "cannot read %s/" CAPTURE_CODE "/%s, the copy of %s: %m", path,
		       event->code, original);
	else if (!S_ISREG(status.st_mode))
		damage(capture, "%s/" CAPTURE_CODE "/%s, the copy of %s, is not a regular file",
		       path, event->code, original);
	else if (capture_code_size(event->code, &size) && (u64)status.st_size < size)
		damage(capture,
		       "%s/" CAPTURE_CODE
		       "/%s, the copy of %s, is truncated: it has %llu of its %llu bytes",
		       path, event->code, original, (u64)status.st_size, size);
}

static void check_code(struct capture *capture, const char *path)
{
	__autotable struct table checked = {};

	vec_for_each(event, &capture->events) {
		if (!event->code || !table_add(&checked, event->code, strlen(event->code)))
			continue;
		check_code_file(capture, path, event);
		if (event->debug_symbols)
			check_code_file(capture, path,
					&(struct sideband_event){ .code = event->debug_symbols,
								  .path = event->debug_file });
	}
}

/* The streams' sizes come last in the manifest, so any truncation loses at least one. */
static void check_manifest(struct capture *capture, const struct capture_inventory *inventory)
{
	bool lacks_sizes = inventory->nr_sizes < inventory->nr_streams;

	/* A manifest that spt did not write has no source, and need not have sizes. */
	if (!inventory->is_partial &&
	    (inventory->manifest_ends_in_line || (lacks_sizes && capture->header.source) ||
	     (!inventory->nr_streams && directory_has_streams(inventory->path))))
		damage(capture,
		       "%s/" CAPTURE_MANIFEST
		       " is truncated, or is from a recording that did not finish",
		       inventory->path);
	else if (lacks_sizes)
		notice("%s is from a recording that did not finish; its end may be missing",
		       inventory->path);
}

/*
 * Detects a truncated sideband if the manifest has no totals. The emulator records the exit of
 * every thread, unless it warns that it was stopped early.
 */
static bool lacks_exits(const struct capture *capture)
{
	__autotable struct table ended = {};

	if (!capture->header.emulated || capture->warnings.count)
		return false;
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_EXIT)
			table_add(&ended, &event->tid, sizeof(event->tid));
	vec_for_each(stream, &capture->streams)
		if (!table_get(&ended, &stream->info.tid, sizeof(stream->info.tid)))
			return true;
	return false;
}

static void check_records(struct capture *capture, const char *path, const char *file, u64 found,
			  u64 written, bool ends_in_line)
{
	if (found < written)
		damage(capture, "%s/%s is %s: it has %llu of its %llu records", path, file,
		       found ? "truncated" : "empty or missing", found, written);
	else if (ends_in_line)
		damage(capture, "%s/%s is truncated: it ends within a line", path, file);
}

void capture_check_completeness(struct capture *capture, const struct capture_inventory *inventory)
{
	const struct capture_totals *found = &inventory->found, *written = &inventory->written;
	const char *path = inventory->path;

	check_manifest(capture, inventory);
	check_code(capture, path);
	if (inventory->is_partial)
		return;
	check_records(capture, path, CAPTURE_SIDEBAND, found->sideband, written->sideband,
		      inventory->sideband_ends_in_line);
	check_records(capture, path, CAPTURE_EVENTS, found->events, written->events,
		      inventory->events_end_in_line);
	if (!written->sideband && !capture->damaged && lacks_exits(capture))
		damage(capture,
		       "%s/" CAPTURE_SIDEBAND " is truncated: it lacks the end of a thread", path);
}
