// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "record/host/proc.h"

#define PROCESS_FIELD "Tgid:"
/* What /proc/PID/cgroup has before the path in the hierarchy of version 2. */
#define UNIFIED_PREFIX "0::"

pid_t find_process_of_thread(pid_t tid)
{
	__autofree char *path = xasprintf("/proc/%d/status", tid);
	__autofclose FILE *file = fopen(path, "re");
	__autofree char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0)
		if (has_prefix(line, PROCESS_FIELD))
			return (pid_t)strtol(line + strlen(PROCESS_FIELD), NULL, 10);
	return 0;
}

/* A cgroup's ID is the inode number of its folder. */
static u64 id_of_folder(const char *path)
{
	struct statfs system;
	struct stat status;

	if (statfs(path, &system) || system.f_type != CGROUP2_SUPER_MAGIC || stat(path, &status))
		return 0;
	return S_ISDIR(status.st_mode) ? status.st_ino : 0;
}

u64 find_cgroup_id(const char *name)
{
	__autofclose FILE *mounts = fopen("/proc/self/mounts", "re");
	const struct mntent *mount;
	u64 id = 0;

	name += has_prefix(name, UNIFIED_PREFIX) ? strlen(UNIFIED_PREFIX) : 0;
	/* An empty variable, or "." in some other folder, must not mean the whole machine. */
	if (!*name || *name == '.')
		return id_of_folder(name);
	while (!id && mounts && (mount = getmntent(mounts))) {
		__autofree char *path = xasprintf("%s/%s", mount->mnt_dir, name);

		if (!strcmp(mount->mnt_type, "cgroup2"))
			id = id_of_folder(path);
	}
	return id ?: id_of_folder(name);
}
