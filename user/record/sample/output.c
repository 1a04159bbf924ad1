// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/new-file.h"
#include "lib/format/perf/format.h"
#include "record/sample/sampler.h"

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

/* A live sampler holds a lock on its file. */
static int lock(int fd, const char *path)
{
	if (!flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
		return 0;
	return fail("another recording is writing %s; wait for it or choose another name with -o",
		    path);
}

/* Returns the locked file at @path, which is made if there is none. */
static int open_locked(const char *path)
{
	struct stat opened, named;
	/* Samples show addresses that other users must not learn. */
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		give_to_sudo_user(fd);
	else if (errno == EEXIST)
		fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return fail("cannot create %s: %m; choose another place with -o", path);
	/* Do not lock a device such as /dev/null, which others use too. */
	if (fstat(fd, &opened) || !S_ISREG(opened.st_mode))
		return fd;
	if (!lock(fd, path)) {
		if (!stat(path, &named) && is_same_inode(&opened, &named))
			return fd;
		notice("error: another recording has just replaced %s; choose another name with -o",
		       path);
	}
	close(fd);
	return -1;
}

int create_perf_data(const char *name)
{
	__autofree char *path = follow_links(name);
	__autoclose int earlier = -1;
	struct stat status;
	int fd;

	/* Use @name and not @path, so that the kernel's symlink protection applies. */
	if (stat(name, &status)) {
		if (errno != ENOENT)
			return fail("cannot create %s: %m; choose another place with -o", name);
	} else if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) {
		return fail("%s is not a file; choose another name with -o", name);
	}
	fd = open_locked(path);
	/* An empty file is used as it is: it may be /dev/null, or come from mktemp. */
	if (fd < 0 || fstat(fd, &status) || !status.st_size)
		return fd;
	earlier = fd;
	return move_aside(path) ?: open_locked(path);
}
