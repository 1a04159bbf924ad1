// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "lib/base/message.h"
#include "lib/capture/directory.h"
#include "record/host/clock.h"
#include "record/module/kept-kernel.h"
#include "record/host/kernel-code.h"

/* Keep several, so that starting the recorder at boot does not remove the last crash's copy. */
#define NR_KEPT 4

struct copy {
	u64 time;
	char *path;
};

static int newest_first(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;

	return compare(b->time, a->time);
}

static void make_room(const char *folder)
{
	DIR *entries = opendir(folder);
	VEC(struct copy) copies = {};
	struct stat status;

	for (const struct dirent *entry; entries && (entry = readdir(entries));)
		if (!fnmatch("kernel-????????????????", entry->d_name, 0) &&
		    !fstatat(dirfd(entries), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			*vec_push(&copies) = (struct copy){
				timespec_ns(status.st_mtim),
				xasprintf("%s/%s", folder, entry->d_name),
			};
	vec_sort(&copies, newest_first);
	vec_for_each(copy, &copies) {
		if (copy - copies.items >= NR_KEPT - 1 && !directory_check_replaceable(copy->path))
			directory_remove(copy->path);
		free(copy->path);
	}
	vec_free(&copies);
	if (entries)
		closedir(entries);
}

int kept_kernel_write(const struct module_device *device, const char *folder, u64 trace_id)
{
	__autofree char *path = kept_kernel_path(folder, trace_id);
	struct capture_writer *capture;
	__autoclose int fd = -1;

	/* Anyone may list it; each copy is private. */
	if ((mkdir(folder, 0755) && errno != EEXIST) || access(folder, W_OK)) {
		notice("warning: cannot keep the kernel's code in %s: %m; a crash's log needs it, so choose a place with --crash-dir",
		       folder);
		return -1;
	}
	make_room(folder);
	capture = module_create_capture(device, path, NULL);
	if (!capture)
		return -1;
	kernel_code_store(capture);
	if (capture_commit(capture))
		return -1;
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return syncfs(fd) ? fail("cannot write %s: %m", path) : 0;
}
