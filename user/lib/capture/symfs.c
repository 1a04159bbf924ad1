// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/capture/symfs.h"

char *probe_file(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
}

static char *probe_under(const char *symfs, const char *name, char *(*probe)(const char *path))
{
	__autofree char *path = xasprintf("%s/%s", symfs, name);

	/* The name comes from a capture, and must not lead out of the folder. */
	return strstr(path + strlen(symfs), "/../") ? NULL : probe(path);
}

char *symfs_find(const char *symfs, const char *path, char *(*probe)(const char *path))
{
	return probe_under(symfs, path, probe) ?: probe_under(symfs, basename(path), probe);
}

bool build_id_matches(const char *wanted, const char *found)
{
	size_t length = found ? strlen(found) : 0;

	/* Old versions of perf pad a short one with zeroes. */
	return length && !strncasecmp(wanted, found, length) &&
	       !wanted[length + strspn(wanted + length, "0")];
}

int refuse_build(const char *file, const char *found, const struct sideband_event *wanted)
{
	return fail("%s is not the %s that ran: its build ID is %s, not %s; supply that build",
		    file, wanted->path, found ?: "missing", wanted->build_id);
}

/* The results of a search so far. */
struct candidates {
	const struct sideband_event *wanted;
	char *right;
	char *wrong; /* the first file with another build ID */
};

/* Takes over @path, which may be NULL. */
static void consider(struct candidates *candidates, char *path)
{
	const char *build_id = candidates->wanted->build_id;
	bool needs_check = path && build_id && !candidates->right;
	__autofree char *found = needs_check ? build_id_of_file(path) : NULL;
	char **place = &candidates->right;

	if (needs_check && !build_id_matches(build_id, found))
		place = &candidates->wrong;
	if (*place)
		free(path);
	else
		*place = path;
}

static void consider_name(struct candidates *candidates, const char *symfs, char *name)
{
	consider(candidates, probe_under(symfs, name, probe_file));
	free(name);
}

static void search_by_build_id(struct candidates *candidates, const char *symfs, const char *id)
{
	__autofree char *prefix = xasprintf("%s-", id);
	DIR *folder;

	if (strlen(id) < 2)
		return;
	consider_name(candidates, symfs, xasprintf(".build-id/%.2s/%s", id, id + 2));
	consider_name(candidates, symfs, xasprintf(".build-id/%.2s/%s/elf", id, id + 2));
	folder = candidates->right ? NULL : opendir(symfs);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (has_prefix(entry->d_name, prefix))
			consider_name(candidates, symfs, xstrdup(entry->d_name));
	closedir(folder);
}

/* A file without a build ID may have been stripped since, and still be right. */
static void check_without_build_id(const struct sideband_event *wanted, const char *path)
{
	__cleanup(unmap_file) struct mapped_file file = { (const u8 *)"", 0 };
	__autofree char *build_id = NULL, *checksum = NULL;

	map_file(AT_FDCWD, path, 0, &file);
	build_id = build_id_of(file.data, file.size);
	checksum = build_id ? NULL : capture_code_name(file.data, file.size);
	if (wanted->checksum && strcmp(wanted->checksum, checksum ?: "") != 0)
		notice("warning: %s differs from the %s that ran, which had no build ID; if it was rebuilt, the decode is wrong even where it shows no gap",
		       path, wanted->path);
}

/* Returns NULL if there is no such file. Counts a refusal in @nr_refused. */
static char *search(const char *symfs, const struct sideband_event *wanted, size_t *nr_refused)
{
	struct candidates candidates = { .wanted = wanted };

	if (wanted->checksum)
		consider_name(&candidates, symfs, xstrdup(wanted->checksum));
	if (wanted->path[0] == '/') {
		consider_name(&candidates, symfs, xstrdup(wanted->path));
		consider_name(&candidates, symfs, xstrdup(basename(wanted->path)));
	}
	if (wanted->build_id)
		search_by_build_id(&candidates, symfs, wanted->build_id);
	if (candidates.right && !wanted->build_id)
		check_without_build_id(wanted, candidates.right);
	if (candidates.wrong && !candidates.right) {
		__autofree char *found = build_id_of_file(candidates.wrong);

		refuse_build(candidates.wrong, found, wanted);
		++*nr_refused;
	}
	free(candidates.wrong);
	return candidates.right;
}

static bool lacks_code(const struct sideband_event *event)
{
	return event->kind == SIDEBAND_MMAP && !event->code && event->path;
}

size_t symfs_supply(struct capture *capture, const char *symfs)
{
	__autotable struct table first_events = {};
	size_t nr_refused = 0;

	vec_for_each(event, &capture->events) {
		if (!lacks_code(event))
			continue;

		__autofree char *key = xasprintf("%s/%s",
						 event->build_id	 ?:
							 event->checksum ?:
									   "",
						 event->path);
		void **first = table_slot(&first_events, key, strlen(key));

		if (!*first) {
			*first = event;
			event->code = capture_own(capture, search(symfs, event, &nr_refused));
		}
		event->code = ((const struct sideband_event *)*first)->code;
	}
	return nr_refused;
}

void symfs_name_missing(const struct capture *capture, const char *symfs)
{
	vec_for_each(event, &capture->events) {
		if (!lacks_code(event) || !(event->build_id || event->checksum))
			continue;
		notice("the capture was made without code, such as that of %s; %s %s", event->path,
		       symfs ? "copy what is missing into" : "say where copies are with",
		       symfs ?: "--symfs DIR");
		return;
	}
}

int symfs_check_named(const struct capture *capture, const char *path)
{
	__autofree char *named = build_id_of_file(path);
	const struct sideband_event *other = NULL;

	vec_for_each(event, &capture->events) {
		if (!lacks_code(event) || !event->build_id)
			continue;
		if (build_id_matches(event->build_id, named))
			return 0;
		if (!strcmp(basename(event->path), basename(path)))
			other = event;
	}
	return other ? refuse_build(path, named, other) : 0;
}
