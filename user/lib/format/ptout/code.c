// SPDX-License-Identifier: GPL-2.0 OR MIT
/* simple-pt saves no code, only paths: finds the files that they mean. */
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/capture/symfs.h"
#include "lib/format/ptout/sideband.h"
#include "lib/image/code-file.h"

#define DELETED "(deleted)"

struct location {
	const char *code;    /* NULL if it was not found */
	const char *symbols; /* if another file has them */
};

struct finder {
	struct capture *capture;
	const char *symfs;
	struct table locations; /* by path */
	size_t nr_missing;
	const char *missing; /* one of them */
};

/* sptsideband.py writes each space in a path as '_'. */
char *ptout_probe_file(const char *path)
{
	__autofree char *pattern = NULL;
	char *found = probe_file(path), *at;
	glob_t matches;

	if (found || !strchr(path, '_'))
		return found;
	at = pattern = xcalloc(strlen(path) + 1, sizeof("[_ ]"));
	for (; *path; path++) {
		if (*path == '_')
			at = stpcpy(at, "[_ ]");
		else
			*at++ = '\\', *at++ = *path;
	}
	if (!glob(pattern, 0, NULL, &matches) && matches.gl_pathc == 1)
		found = probe_file(matches.gl_pathv[0]);
	globfree(&matches);
	return found;
}

char *ptout_vdso_beside(const char *path)
{
	int stem = (int)(strlen(path) - strlen(PTOUT_SIDEBAND_SUFFIX));
	__autofree char *copy = NULL;

	if (!has_suffix(path, PTOUT_SIDEBAND_SUFFIX))
		return NULL;
	copy = xasprintf("%.*s" PTOUT_VDSO_SUFFIX, stem, path);
	return access(copy, F_OK) ? NULL : xstrdup(copy);
}

static const char *find_file(const struct finder *finder, const char *path)
{
	__autofree char *plain = xstrdup(path);
	bool deleted = has_suffix(path, " " DELETED) || has_suffix(path, "_" DELETED);
	char *found = NULL;

	if (deleted)
		plain[strlen(plain) - strlen(" " DELETED)] = '\0';
	if (finder->symfs)
		found = symfs_find(finder->symfs, plain, ptout_probe_file);
	/* If the file was deleted, any file that now has its name is a different one. */
	if (!found && !deleted)
		found = ptout_probe_file(path);
	return capture_own(finder->capture, found);
}

static const struct location *locate(struct finder *finder, const char *path)
{
	void **slot = table_slot(&finder->locations, path, strlen(path));
	const char *colon = strchr(path, ':');
	struct location *location;

	if (*slot)
		return *slot;
	*slot = location = xcalloc(1, sizeof(*location));
	location->code = find_file(finder, path);
	if (!location->code && colon) {
		__autofree char *symbols = xasprintf("%.*s", (int)(colon - path), path);

		location->symbols = find_file(finder, symbols);
		location->code = location->symbols ? find_file(finder, colon + 1) : NULL;
	}
	if (!location->code) {
		finder->nr_missing++;
		finder->missing = finder->missing ?: path;
	}
	return location;
}

/* Finds the load bias from the segment that @line maps. An address of 0 means no bias. */
static bool find_bias(const struct sideband_event *line, const struct load_segments *segments,
		      u64 *bias)
{
	const struct load_segment *mapped = NULL;

	/* The last page of one segment may be the first of the next. */
	vec_for_each(segment, &segments->list)
		if (line->offset >= segment->offset / PTOUT_PAGE_SIZE * PTOUT_PAGE_SIZE &&
		    line->offset < segment->offset + segment->size &&
		    (!mapped || !mapped->executable))
			mapped = segment;
	if (mapped && line->address)
		*bias = line->address - line->offset + mapped->offset - mapped->address;
	return mapped;
}

/* A line without a length stands for the file's code from its offset on. */
static void add_with_distance(struct ptout_sideband *sideband, struct sideband_event line)
{
	struct code_file *file =
		line.code ? code_file_open(AT_FDCWD, line.code, 0, line.path) : NULL;
	__autovec struct load_segments segments = {};
	u64 bias = 0;

	if (file && !code_file_segments(file, &segments) && find_bias(&line, &segments, &bias)) {
		vec_for_each(segment, &segments.list) {
			struct sideband_event part = line;

			part.address = segment->address + bias;
			part.offset = segment->offset;
			part.length = segment->size;
			if (segment->executable && part.offset + part.length > line.offset)
				*vec_push(&sideband->mappings) = part;
		}
	} else {
		/* Without the file, a page is enough for a gap to name it. */
		line.length = file && file->bytes.size > line.offset ?
				      file->bytes.size - line.offset :
				      PTOUT_PAGE_SIZE;
		*vec_push(&sideband->mappings) = line;
	}
	if (file)
		code_file_free(file);
}

void ptout_find_code(struct ptout_sideband *sideband, struct capture *capture, const char *symfs)
{
	__cleanup(ptout_sideband_free) struct ptout_sideband lines = *sideband;
	struct finder finder = { .capture = capture, .symfs = symfs };

	memset(&sideband->mappings, 0, sizeof(sideband->mappings));
	vec_for_each(line, &lines.mappings) {
		if (!line->code) {
			const struct location *location = locate(&finder, line->path);

			line->code = location->code;
			line->symbols = location->symbols;
		}
		if (has_suffix(line->path, PTOUT_VDSO_SUFFIX))
			line->path = PTOUT_VDSO_NAME;
		if (line->length)
			*vec_push(&sideband->mappings) = *line;
		else
			add_with_distance(sideband, *line);
	}
	if (finder.nr_missing)
		notice("%s: cannot find %zu of its %zu file%s, such as %s; %s %s", sideband->name,
		       finder.nr_missing, finder.locations.count, plural(finder.locations.count),
		       finder.missing,
		       symfs ? "copy what is missing into" : "say where copies are with",
		       symfs ?: "--symfs DIR");
	table_free(&finder.locations, free);
}
