// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The formats that a capture's path may name. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/capture/symfs.h"
#include "lib/format/perf/reader.h"
#include "lib/format/ptout/ptout.h"
#include "lib/format/snapshot/snapshot.h"
#include "lib/open/open.h"

struct format {
	bool (*recognises)(const char *path);
	int (*read)(struct capture *capture, const char *path, struct open_request *request);
	bool has_own_sideband;
};

static int read_directory(struct capture *capture, const char *path, struct open_request *request)
{
	if (capture_read_directory(capture, path))
		return -1;
	if (request->symfs && symfs_supply(capture, request->symfs))
		capture->damaged = true;
	if (!request->code.count)
		symfs_name_missing(capture, request->symfs);
	return 0;
}

static int read_perf(struct capture *capture, const char *path, struct open_request *request)
{
	struct perf_lookup lookup = {
		.symfs = request->symfs,
		.has_kernel = request->kernel.kallsyms || request->kernel.vmlinux,
	};

	return perf_read(capture, path, &lookup);
}

static int read_ptout(struct capture *capture, const char *path, struct open_request *request)
{
	const char *sideband;

	if (ptout_read_streams(capture, path, &sideband))
		return -1;
	if (request->sidebands.count)
		return 0;
	if (sideband)
		*vec_push(&request->sidebands) = sideband;
	else if (!request->code.count)
		notice("%s.sideband is missing; to decode, give --sideband or --elf", path);
	return 0;
}

static int read_snapshot(struct capture *capture, const char *path, struct open_request *request)
{
	return snapshot_read(capture, path);
}

/* The first that recognises a path reads it. */
static const struct format formats[] = {
	{ perf_is_input, read_perf, .has_own_sideband = true },
	{ snapshot_is_input, read_snapshot, .has_own_sideband = true },
	{ is_directory, read_directory, .has_own_sideband = true },
	{ ptout_exists, read_ptout, .has_own_sideband = false },
};

static int missing_capture(const char *path)
{
	__autofree char *partial = xasprintf("%s" CAPTURE_PARTIAL_SUFFIX, path);
	int error = errno;

	if (!access(partial, F_OK))
		return fail("%s: %s; name %s to see what an unfinished recording left", path,
			    strerror(error), partial);
	if (!strcmp(path, CAPTURE_DEFAULT_PATH) && ptout_exists(PTOUT_DEFAULT_PREFIX))
		return fail("%s: %s; name " PTOUT_DEFAULT_PREFIX " to read what sptcmd left here",
			    path, strerror(error));
	if (!strcmp(path, CAPTURE_DEFAULT_PATH) && perf_is_input(PERF_DEFAULT_PATH))
		return fail("%s: %s; name " PERF_DEFAULT_PATH " to read that", path,
			    strerror(error));
	return fail("%s: %s; make a capture with 'spt record', or name one", path, strerror(error));
}

int read_any_format(struct capture *capture, const char *path, struct open_request *request)
{
	struct stat status;

	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		if (!format->recognises(path))
			continue;
		if (format->has_own_sideband && request->sidebands.count)
			return fail("%s has its own sideband; --sideband goes with --pt", path);
		return format->read(capture, path, request);
	}
	if (stat(path, &status))
		return missing_capture(path);
	return fail(
		"%s is %s file, not a capture directory nor perf.data; give a raw stream as --pt FILE for Intel PT, --etm FILE for Arm or --ntrace FILE for RISC-V",
		path, status.st_size ? "a" : "an empty");
}
