// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "record/recorder/recording.h"

/* This much is left free, or this share of a smaller disk, or half of what a fuller one had. */
#define MAX_RESERVE   (2 * GIB)
#define RESERVE_SHARE 10

static bool is_disk_nearly_full(struct size_limit *limit, struct capture_writer *capture)
{
	struct statvfs disk;
	u64 free_space, reserve;

	/* Some file systems have no size. */
	if (capture_get_disk(capture, &disk) || !disk.f_blocks)
		return false;
	free_space = (u64)disk.f_bavail * disk.f_frsize;
	reserve = min((u64)disk.f_blocks * disk.f_frsize / RESERVE_SHARE, MAX_RESERVE);
	limit->reserve = limit->reserve ?: min(reserve, free_space / 2);
	if (free_space >= limit->reserve)
		return false;
	capture_warn(
		capture,
		"the recording was ended early, with only %s of the disk left; free some space, choose another place with -o, or use --ring",
		size_text(free_space).text);
	return true;
}

bool size_limit_check(struct size_limit *limit, struct capture_writer *capture)
{
	if (limit->is_reached)
		return true;
	if (limit->max_size && capture_size(capture) >= limit->max_size) {
		capture_warn(capture, "the recording was ended early, at the --max-size of %s",
			     size_text(limit->max_size).text);
		limit->is_reached = true;
	} else {
		/* After a write has failed, there is nothing left to end cleanly. */
		limit->is_reached = !capture_flush(capture) && is_disk_nearly_full(limit, capture);
	}
	return limit->is_reached;
}
