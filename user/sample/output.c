// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/message.h"
#include "perf/format.h"
#include "sample/output.h"

static int check_replaceable(const char *path)
{
	__cleanup(unmap_file) struct mapped_file file = {};
	const size_t magic_size = strlen(PERF_MAGIC);

	if (access(path, F_OK))
		return 0;
	if (map_file(AT_FDCWD, path, 0, &file))
		return fail("cannot replace %s: %m; choose another name with -o", path);
	if (file.size && (file.size < magic_size || memcmp(file.data, PERF_MAGIC, magic_size) != 0))
		return fail(
			"%s exists and is not a perf.data; remove it, or choose another name with -o",
			path);
	return 0;
}

static int move_aside(const char *path)
{
	__autofree char *old = xasprintf("%s.old", path);

	if (check_replaceable(path) || check_replaceable(old))
		return -1;
	return rename(path, old) ? fail("cannot rename %s to %s: %m", path, old) : 0;
}

int create_perf_data(const char *path)
{
	int flags = O_WRONLY | O_CLOEXEC, fd;
	struct stat status;
	bool exists = !stat(path, &status);

	if (exists && !S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode))
		return fail("%s is not a file; choose another name with -o", path);
	/* What is empty may be /dev/null, or from mktemp. */
	if (exists && status.st_size && move_aside(path))
		return -1;
	if (!exists || status.st_size)
		flags |= O_CREAT | O_EXCL;
	/* Samples show addresses that other users must not learn. */
	fd = open(path, flags, 0600);
	if (fd < 0)
		return fail("cannot create %s: %m; choose another place with -o", path);
	if (flags & O_CREAT)
		give_to_sudo_user(fd);
	return fd;
}
