// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/new-file.h"
#include "lib/base/text.h"

/* A link in /proc to an open file. Its text is no usable path if that is a pipe or was deleted. */
static bool is_descriptor_link(const char *path)
{
	struct stat link, proc;

	return !lstat(path, &link) && S_ISLNK(link.st_mode) && !stat("/proc/self", &proc) &&
	       link.st_dev == proc.st_dev;
}

char *follow_links(const char *path)
{
	char *name = xstrdup(path), text[PATH_MAX];

	for (int links = 0; links < MAXSYMLINKS && !is_descriptor_link(name); links++) {
		ssize_t length = readlink(name, text, sizeof(text) - 1);
		char *next;

		if (length < 0)
			break;
		text[length] = '\0';
		next = *text == '/' ? xstrdup(text) : path_beside(name, text);
		free(name);
		name = next;
	}
	return name;
}

/* Duplicate a descriptor of our own, so that writing continues at the shell's file offset. */
static int open_directly(const char *path, const struct stat *status)
{
	struct stat own;
	u64 number;

	if (is_descriptor_link(path) && parse_u64(basename(path), 10, &number) &&
	    !fstat((int)number, &own) && is_same_inode(&own, status))
		return fcntl((int)number, F_DUPFD_CLOEXEC, 0);
	return open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

static char *temporary_name(const char *target)
{
	char name[32];
	u64 number = getpid();

	(void)!getrandom(&number, sizeof(number), 0);
	snprintf(name, sizeof(name), ".spt-%016llx", number);
	return path_beside(target, name);
}

/*
 * Network file systems lack O_TMPFILE, so a file is created and unlinked instead. Such a file
 * cannot be linked again, and give_name() has to copy it.
 */
static int open_nameless(const char *target, mode_t mode)
{
	__autofree char *folder = path_beside(target, "."), *temporary = temporary_name(target);
	int fd = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	fd = open(temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd >= 0)
		unlink(temporary);
	return fd;
}

int new_file_open(struct new_file *file, const char *path, mode_t mode)
{
	__autofree char *target = follow_links(path);
	struct stat status;
	/* Use @path as given, so that the kernel refuses symbolic links that it does not trust. */
	bool exists = !stat(path, &status);
	int fd;

	*file = (struct new_file){};
	if (!exists && errno != ENOENT)
		return -1;
	if (exists && (!S_ISREG(status.st_mode) || is_descriptor_link(target))) {
		fd = open_directly(target, &status);
	} else {
		if (exists && access(path, W_OK))
			return -1;
		fd = open_nameless(target, exists ? mode & status.st_mode : mode);
		if (fd < 0)
			return -1;
		give_to_sudo_user(fd);
		swap(file->target, target);
	}
	file->out = fd < 0 ? NULL : fdopen(fd, "w");
	if (file->out)
		return 0;
	close_indirect(&fd);
	new_file_discard(file);
	return -1;
}

static int copy_to(int fd, const char *path)
{
	__autoclose int copy = -1;
	struct stat status;
	off_t done = 0;

	if (fstat(fd, &status))
		return -1;
	copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode & ACCESSPERMS);
	if (copy < 0)
		return -1;
	give_to_sudo_user(copy);
	while (done < status.st_size)
		if (sendfile(copy, fd, &done, status.st_size - done) <= 0)
			return -1;
	return fsync(copy);
}

/* Only rename() replaces a file in one step, so the new one needs another name for a moment. */
static int give_name(int fd, const char *target)
{
	__autofree char *handle = xasprintf("/proc/self/fd/%d", fd);
	__autofree char *temporary = temporary_name(target);
	sigset_t all, earlier;
	int error = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &earlier);
	if ((linkat(AT_FDCWD, handle, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) &&
	     copy_to(fd, temporary)) ||
	    rename(temporary, target)) {
		error = errno;
		unlink(temporary);
	}
	pthread_sigmask(SIG_SETMASK, &earlier, NULL);
	errno = error;
	return error ? -1 : 0;
}

int new_file_commit(struct new_file *file)
{
	bool failed = fflush(file->out) || ferror(file->out) ||
		      (file->target && give_name(fileno(file->out), file->target));

	new_file_discard(file);
	return failed ? -1 : 0;
}

void new_file_discard(struct new_file *file)
{
	int saved_errno = errno;

	fclose_indirect(&file->out);
	free(file->target);
	*file = (struct new_file){};
	errno = saved_errno;
}
