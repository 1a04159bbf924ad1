// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define RELEASE_STEP (16 * MIB)

static struct stat watched_output;
static _Atomic bool was_read;

void watch_output(const struct stat *status)
{
	watched_output = *status;
}

void note_input(const struct stat *status)
{
	if (S_ISREG(watched_output.st_mode) && is_same_inode(status, &watched_output))
		was_read = true;
}

bool output_was_read(void)
{
	return was_read;
}

int map_fd(int fd, struct mapped_file *file)
{
	struct stat status;
	const void *data = "";

	if (fstat(fd, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
		return -1;
	}
	note_input(&status);
	if (status.st_size)
		data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return -1;
	*file = (struct mapped_file){ .data = data, .size = status.st_size };
	return 0;
}

int map_file(int directory, const char *path, int flags, struct mapped_file *file)
{
	/* O_NONBLOCK: opening a FIFO must not wait. */
	__autoclose int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);

	return fd < 0 ? -1 : map_fd(fd, file);
}

const char *map_remedy(const char *otherwise)
{
	if (errno != ENOMEM)
		return otherwise;
	return "every stream and file of code is mapped whole, so raise 'ulimit -v' or the sysctl vm.max_map_count";
}

int open_regular(const char *path, int flags)
{
	__autoclose int handle = open(path, O_PATH | O_CLOEXEC | flags);
	__autofree char *handle_path = xasprintf("/proc/self/fd/%d", handle);
	struct stat status;

	if (handle < 0 || fstat(handle, &status))
		return -1;
	errno = EINVAL;
	return S_ISREG(status.st_mode) ? open(handle_path, O_RDONLY | O_CLOEXEC) : -1;
}

void unmap_file(struct mapped_file *file)
{
	if (file->size)
		munmap((void *)file->data, file->size);
	*file = (struct mapped_file){};
}

void release_range(const struct mapped_file *file, size_t from, size_t to)
{
	from -= from % getpagesize();
	if (from < to)
		madvise((void *)(file->data + from), to - from, MADV_DONTNEED);
}

void release_behind(const struct mapped_file *file, size_t from, size_t to)
{
	if (from / RELEASE_STEP < to / RELEASE_STEP)
		release_range(file, from - from % RELEASE_STEP, to - to % RELEASE_STEP);
}

char *read_first_line(const char *path)
{
	__autofclose FILE *file = fopen(path, "re");
	char *line;

	return file && fscanf(file, "%m[^\n]", &line) == 1 ? line : NULL;
}

int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (const u8 *)bytes + done, size - done));

		if (written < 0)
			return -1;
		done += written;
	}
	return 0;
}

char *path_beside(const char *path, const char *name)
{
	return xasprintf("%.*s%s", (int)(basename(path) - path), path, name);
}

void give_to_sudo_user(int fd)
{
	u64 user, group;

	if (!getuid() && parse_u64(getenv("SUDO_UID") ?: "", 10, &user) &&
	    parse_u64(getenv("SUDO_GID") ?: "", 10, &group))
		(void)!fchown(fd, user, group);
}

bool is_directory(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}
