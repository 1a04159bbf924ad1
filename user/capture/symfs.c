// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/stat.h>

#include "capture/symfs.h"

char *probe_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

char *symfs_find(const char *symfs, const char *path, char *(*probe)(const char *path))
{
	__autofree char *by_path = xasprintf("%s/%s", symfs, path);
	__autofree char *by_name = xasprintf("%s/%s", symfs, basename(path));
	/* The path comes from a capture, and must not lead out of the folder. */
	char *found = strstr(by_path + strlen(symfs), "/../") ? NULL : probe(by_path);

	return found ?: probe(by_name);
}

void symfs_supply(struct capture *capture, const char *symfs)
{
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_MMAP && !event->code && event->path &&
		    event->path[0] == '/')
			event->code =
				capture_own(capture, symfs_find(symfs, event->path, probe_file));
}
