// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/message.h"
#include "base/text.h"
#include "capture/directory.h"
#include "capture/ftrace-events.h"

#define WALK_DESCRIPTORS 8

static void closedir_indirect(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

static const char *next_name(DIR *directory)
{
	const struct dirent *entry;

	while ((entry = readdir(directory)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

/* A recording that found the disk full leaves an empty manifest. */
static bool has_manifest(const char *path)
{
	__autofree char *name = xasprintf("%s/" CAPTURE_MANIFEST, path);
	__autofclose FILE *manifest = fopen(name, "re");
	char line[32];

	if (!manifest)
		return false;
	if (!fgets(line, sizeof(line), manifest))
		return has_suffix(path, CAPTURE_PARTIAL_SUFFIX);
	return has_prefix(trim(line), CAPTURE_MAGIC);
}

static bool belongs_in_capture(const char *path, DIR *directory, const char *name)
{
	struct stat status;

	if (name[0] == '.' && has_suffix(path, CAPTURE_PARTIAL_SUFFIX))
		return true;
	if (!fstatat(dirfd(directory), name, &status, 0) && S_ISDIR(status.st_mode))
		return !strcmp(name, CAPTURE_CODE);
	return !strcmp(name, CAPTURE_MANIFEST) || !strcmp(name, CAPTURE_SIDEBAND) ||
	       !strcmp(name, CAPTURE_EVENTS) || has_suffix(name, CAPTURE_STREAM_SUFFIX);
}

int directory_check_replaceable(const char *path)
{
	__cleanup(closedir_indirect) DIR *directory = NULL;
	struct stat status;
	const char *name;
	bool is_capture;

	if (lstat(path, &status))
		return errno == ENOENT ? 0 : fail("%s: %m; choose another place with -o", path);
	if (!S_ISDIR(status.st_mode))
		return fail(
			"%s exists and is not a capture; remove it or choose another name with -o",
			path);
	directory = opendir(path);
	if (!directory)
		return fail("%s: %m; choose another place with -o", path);
	is_capture = has_manifest(path);
	while ((name = next_name(directory)))
		if (!is_capture || !belongs_in_capture(path, directory, name))
			return fail(
				"%s holds '%s', which is no part of a capture; move it or choose another name with -o",
				path, name);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

int directory_remove(const char *path)
{
	if (nftw(path, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
		return fail("cannot remove %s: %m", path);
	return 0;
}

int directory_remove_scratch(const char *path)
{
	__cleanup(closedir_indirect) DIR *directory = opendir(path);
	const char *name;

	if (!directory)
		return fail("%s: %m", path);
	while ((name = next_name(directory))) {
		__autofree char *entry = xasprintf("%s/%s", path, name);

		if (name[0] == '.' && directory_remove(entry))
			return -1;
	}
	return 0;
}

/* RENAME_EXCHANGE would be atomic, but network file systems lack it. */
int directory_replace(const char *from, const char *to)
{
	__autofree char *earlier = xasprintf("%s.old-%d", to, getpid());
	bool moved = !rename(to, earlier);

	if (!moved && errno != ENOENT)
		return fail("cannot replace %s: %m", to);
	if (rename(from, to)) {
		int error = fail("cannot rename %s to %s: %m", from, to);

		if (moved)
			rename(earlier, to);
		return error;
	}
	/* The new capture is in place even if the old one will not go. */
	directory_remove(earlier);
	return 0;
}
