// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/capture/directory.h"
#include "lib/capture/ftrace-events.h"

/* The streams' names, for an unfinished recording that had not yet listed them. */
#define STREAM_PATTERN \
	"@(cpu+([0-9])|sink-+([0-9a-f])|thread-+([0-9])-+([0-9]))" CAPTURE_STREAM_SUFFIX

/* The hex digits in the shortest build ID that a linker generates. */
#define MIN_ID_DIGITS 16

/* A directory that may be a capture. Its entries are reached through it, and never by a link. */
struct survey {
	DIR *entries;
	bool is_partial;
	bool is_capture;
	struct table streams; /* those that the manifest lists */
};

static void closedir_indirect(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

static DIR *open_entries(int parent, const char *path)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

static const char *next_name(DIR *directory)
{
	const struct dirent *entry;

	while ((entry = readdir(directory)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return entry->d_name;
	return NULL;
}

bool directory_is_partial(const char *path)
{
	__autofree char *real = realpath(path, NULL);

	return has_suffix(real ?: path, CAPTURE_PARTIAL_SUFFIX);
}

static int open_entry(const struct survey *survey, const char *name)
{
	return openat(dirfd(survey->entries), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void read_manifest(struct survey *survey)
{
	__autoclose int fd = open_entry(survey, CAPTURE_MANIFEST);
	struct lines lines = {};
	char *line;

	if (fd >= 0)
		free(lines_read(&lines, CAPTURE_MANIFEST, fd, U64_MAX));
	line = lines_next(&lines);
	/* A recording that found the disk full leaves an empty manifest. */
	survey->is_capture = line ? has_prefix(line, CAPTURE_MAGIC) : survey->is_partial;
	while ((line = lines_next(&lines))) {
		struct stream_info stream = {};

		if (!strcasecmp(next_word(&line), stream_format.name))
			free(record_parse(line, &stream_format, &stream));
		if (stream.file)
			*table_slot(&survey->streams, stream.file, strlen(stream.file)) = survey;
	}
	free(lines.text);
}

static int survey_begin(struct survey *survey, const char *path)
{
	*survey = (struct survey){ .is_partial = directory_is_partial(path) };
	survey->entries = open_entries(AT_FDCWD, path);
	if (!survey->entries)
		return -1;
	read_manifest(survey);
	return 0;
}

static void survey_end(struct survey *survey)
{
	closedir_indirect(&survey->entries);
	table_free(&survey->streams, NULL);
}

static bool is_reserved(const struct survey *survey, const char *name)
{
	return survey->is_capture &&
	       (!strcmp(name, CAPTURE_MANIFEST) || !strcmp(name, CAPTURE_SIDEBAND) ||
		!strcmp(name, CAPTURE_EVENTS) || table_get(&survey->streams, name, strlen(name)) ||
		(survey->is_partial && !fnmatch(STREAM_PATTERN, name, FNM_EXTMATCH)));
}

/* Not every capture has events, so a file of that name may be anyone's. */
static bool holds_events(const struct survey *survey)
{
	__autoclose int fd = open_entry(survey, CAPTURE_EVENTS);
	static const char start[] = "event time=";
	char bytes[sizeof(start) - 1];
	ssize_t size = read(fd, bytes, sizeof(bytes));

	return size >= 0 && !memcmp(bytes, start, size);
}

static bool is_own_file(const struct survey *survey, const char *name)
{
	struct stat status;

	return is_reserved(survey, name) &&
	       !fstatat(dirfd(survey->entries), name, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(status.st_mode) &&
	       (strcmp(name, CAPTURE_EVENTS) != 0 || holds_events(survey));
}

/*
 * A copy of code has its size in its name, but may have been truncated. A short name such as
 * 2024-12 may be a user's file, so it counts only if the size matches exactly.
 */
static bool is_own_code(DIR *code, const char *name)
{
	struct stat status;
	u64 size;

	return capture_code_size(name, &size) &&
	       !fstatat(dirfd(code), name, &status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(status.st_mode) &&
	       ((u64)status.st_size == size ||
		((u64)status.st_size < size && strlen(name) > MIN_ID_DIGITS));
}

/*
 * Goes through the whole capture, and deletes spt's own files if @remove is set. Returns the name
 * of a file that is not spt's, or NULL. The caller frees it.
 */
static char *walk(const struct survey *survey, bool remove)
{
	int directory = dirfd(survey->entries);
	__cleanup(closedir_indirect) DIR *code =
		survey->is_capture ? open_entries(directory, CAPTURE_CODE) : NULL;
	char *foreign = NULL;
	const char *name;

	while (code && (name = next_name(code))) {
		if (!is_own_code(code, name))
			foreign = foreign ?: xasprintf(CAPTURE_CODE "/%s", name);
		else if (remove)
			unlinkat(dirfd(code), name, 0);
	}
	if (code && remove)
		unlinkat(directory, CAPTURE_CODE, AT_REMOVEDIR);
	while ((name = next_name(survey->entries))) {
		if (code && !strcmp(name, CAPTURE_CODE))
			continue;
		if (!is_own_file(survey, name))
			foreign = foreign ?: xstrdup(name);
		else if (remove && strcmp(name, CAPTURE_MANIFEST) != 0)
			unlinkat(directory, name, 0);
	}
	/* Remove the manifest last, so that a half-removed capture is still recognised as one. */
	if (remove && is_own_file(survey, CAPTURE_MANIFEST))
		unlinkat(directory, CAPTURE_MANIFEST, 0);
	return foreign;
}

int directory_check_replaceable(const char *path)
{
	__autofree char *code = xasprintf("%s/" CAPTURE_CODE, path), *foreign = NULL;
	__cleanup(survey_end) struct survey survey = {};
	struct stat status;

	if (lstat(path, &status))
		return errno == ENOENT ? 0 : fail("%s: %m; choose another place with -o", path);
	if (!S_ISDIR(status.st_mode))
		return fail(
			"%s exists and is not a capture; remove it or choose another name with -o",
			path);
	if (survey_begin(&survey, path))
		return fail("%s: %m; choose another place with -o", path);
	foreign = walk(&survey, false);
	if (foreign)
		return fail(
			"%s holds '%s', which is no part of a capture; move it or choose another name with -o",
			path, foreign);
	if (!access(code, F_OK) && (access(path, W_OK) || access(code, W_OK)))
		return fail("cannot replace %s: %m; choose another name with -o", path);
	return 0;
}

int directory_empty(const char *path)
{
	__cleanup(survey_end) struct survey survey = {};

	if (survey_begin(&survey, path))
		return errno == ENOENT ? 0 : fail("cannot remove %s: %m", path);
	free(walk(&survey, true));
	return 0;
}

int directory_remove(const char *path)
{
	if (directory_empty(path))
		return -1;
	return rmdir(path) && errno != ENOENT ? fail("cannot remove %s: %m", path) : 0;
}

static bool has_manifest(const char *path)
{
	__autofree char *name = xasprintf("%s/" CAPTURE_MANIFEST, path);

	return !access(name, F_OK);
}

/* Where the capture that is at @path now will be kept, or NULL. */
static char *backup_name(const char *path)
{
	return !strcmp(basename(path), CAPTURE_DEFAULT_PATH) && has_manifest(path) ?
		       xasprintf("%s" CAPTURE_OLD_SUFFIX, path) :
		       NULL;
}

/*
 * Tests whether @path can be renamed, by renaming it onto the non-empty directory @occupied. That
 * always fails, but the kernel reports a mount point, ".", or another user's entry in /tmp before
 * it reports that the target is not empty.
 */
static int check_movable(const char *path, const char *occupied)
{
	if (!has_manifest(occupied) || !rename(path, occupied) || errno == ENOENT ||
	    errno == ENOTEMPTY || errno == EEXIST)
		return 0;
	return fail("cannot replace %s: %m; choose another name with -o, such as one inside it",
		    path);
}

int directory_check_replace(const char *from, const char *to)
{
	__autofree char *backup = backup_name(to);

	if (check_movable(to, from) || directory_check_replaceable(to))
		return -1;
	return backup && (directory_check_replaceable(backup) || check_movable(backup, from)) ? -1 :
												0;
}

/* RENAME_EXCHANGE would be atomic, but network file systems lack it. */
int directory_replace(const char *from, const char *to)
{
	__autofree char *backup = backup_name(to), *name = xasprintf("spt-replaced-%d", gettid());
	__autofree char *aside = path_beside(to, name);
	/* Each is renamed to the name before it here. Nothing is deleted until all have moved. */
	const char *all[] = { aside, backup ?: to, backup ? to : from, from };
	size_t last = backup ? 3 : 2, moved = 0;

	if (directory_check_replace(from, to))
		return -1;
	for (; moved < last; moved++)
		if (rename(all[moved + 1], all[moved]) && (moved || errno != ENOENT))
			break;
	if (moved < last) {
		int error = fail("cannot rename %s to %s: %m", all[moved + 1], all[moved]);

		while (moved--)
			rename(all[moved], all[moved + 1]);
		return error;
	}
	/* The new capture is in place even if the old one cannot be removed. */
	directory_remove(aside);
	return 0;
}

bool directory_reserves(const char *path)
{
	__autofree char *folder = path_beside(path, "."), *above = path_beside(path, "..");
	__cleanup(survey_end) struct survey survey = {};
	u64 size;

	if (capture_code_size(basename(path), &size))
		return !survey_begin(&survey, above) && survey.is_capture;
	return !survey_begin(&survey, folder) && is_reserved(&survey, basename(path));
}

bool directory_has_streams(const char *path)
{
	__cleanup(closedir_indirect) DIR *entries = opendir(path);
	const char *name;

	while (entries && (name = next_name(entries)))
		if (!fnmatch(STREAM_PATTERN, name, FNM_EXTMATCH))
			return true;
	return false;
}
