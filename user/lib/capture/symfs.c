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

struct code_identity code_identity_of(const void *bytes, size_t size)
{
	char *build_id = build_id_of(bytes, size);

	return (struct code_identity){ build_id, build_id ? NULL : capture_code_name(bytes, size) };
}

void code_identity_free(struct code_identity *identity)
{
	free(identity->build_id);
	free(identity->checksum);
}

static struct code_identity identity_of_file(const char *path)
{
	__cleanup(unmap_file) struct mapped_file file = { (const u8 *)"", 0 };

	map_file(AT_FDCWD, path, 0, &file);
	return code_identity_of(file.data, file.size);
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
struct finding {
	const struct sideband_event *wanted;
	char *right;
	char *wrong; /* the first file with another build ID */
};

/* Takes over @path, which may be NULL. */
static void consider(struct finding *finding, char *path)
{
	__cleanup(code_identity_free) struct code_identity found = {};
	const char *build_id = finding->wanted->build_id;
	char **place = &finding->right;

	if (path && build_id && !finding->right) {
		found = identity_of_file(path);
		if (!build_id_matches(build_id, found.build_id))
			place = &finding->wrong;
	}
	if (*place)
		free(path);
	else
		*place = path;
}

static void consider_name(struct finding *finding, const char *symfs, char *name)
{
	consider(finding, probe_under(symfs, name, probe_file));
	free(name);
}

static void search_by_build_id(struct finding *finding, const char *symfs, const char *id)
{
	__autofree char *prefix = xasprintf("%s-", id);
	DIR *folder;

	if (strlen(id) < 2)
		return;
	consider_name(finding, symfs, xasprintf(".build-id/%.2s/%s", id, id + 2));
	consider_name(finding, symfs, xasprintf(".build-id/%.2s/%s/elf", id, id + 2));
	folder = finding->right ? NULL : opendir(symfs);
	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (has_prefix(entry->d_name, prefix))
			consider_name(finding, symfs, xstrdup(entry->d_name));
	closedir(folder);
}

/* A file without a build ID may have been stripped since, and still be right. */
static void check_without_build_id(const struct sideband_event *wanted, const char *path)
{
	__cleanup(code_identity_free) struct code_identity found = identity_of_file(path);

	if (wanted->checksum && strcmp(wanted->checksum, found.checksum ?: "") != 0)
		notice("warning: %s differs from the %s that ran, which had no build ID; if it was rebuilt, the decode is wrong even where it shows no gap",
		       path, wanted->path);
}

/* Returns NULL if there is no such file. Counts a refusal in @nr_refused. */
static char *search(const char *symfs, const struct sideband_event *wanted, size_t *nr_refused)
{
	struct finding finding = { .wanted = wanted };

	if (wanted->checksum)
		consider_name(&finding, symfs, xstrdup(wanted->checksum));
	if (wanted->path[0] == '/') {
		consider_name(&finding, symfs, xstrdup(wanted->path));
		consider_name(&finding, symfs, xstrdup(basename(wanted->path)));
	}
	if (wanted->build_id)
		search_by_build_id(&finding, symfs, wanted->build_id);
	if (finding.right && !wanted->build_id)
		check_without_build_id(wanted, finding.right);
	if (finding.wrong && !finding.right) {
		__cleanup(code_identity_free) struct code_identity found =
			identity_of_file(finding.wrong);

		refuse_build(finding.wrong, found.build_id, wanted);
		++*nr_refused;
	}
	free(finding.wrong);
	return finding.right;
}

static bool lacks_code(const struct sideband_event *event)
{
	return event->kind == SIDEBAND_MMAP && !event->code && event->path;
}

size_t symfs_supply(struct capture *capture, const char *symfs)
{
	struct table first_events = {};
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
	table_free(&first_events, NULL);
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
	__cleanup(code_identity_free) struct code_identity named = identity_of_file(path);
	const struct sideband_event *other = NULL;

	vec_for_each(event, &capture->events) {
		if (!lacks_code(event) || !event->build_id)
			continue;
		if (build_id_matches(event->build_id, named.build_id))
			return 0;
		if (!strcmp(basename(event->path), basename(path)))
			other = event;
	}
	return other ? refuse_build(path, named.build_id, other) : 0;
}
