// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>

#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/snapshot/ini.h"

/* Arm's debugger writes about 10 KiB for a core. */
#define MAX_INI_SIZE (4 * MIB)

static char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || text[0] != '"' || text[length - 1] != '"')
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* A comment may follow a value, after a space. */
static char *without_comment(char *line)
{
	for (char *at = line; (at = strpbrk(at, ";#")); at++) {
		if (at == line || at[-1] == ' ' || at[-1] == '\t') {
			*at = '\0';
			break;
		}
	}
	return trim(line);
}

int ini_read(struct ini *ini, char *path)
{
	const char *section = "";
	struct lines lines = {};
	int error = lines_open_up_to(&lines, path, MAX_INI_SIZE);

	*ini = (struct ini){ .path = path, .text = lines.text };
	for (char *line; !error && (line = lines_next(&lines));) {
		char *value = without_comment(line), *key;

		if (!*value)
			continue;
		if (*value == '[' && has_suffix(value, "]")) {
			value[strlen(value) - 1] = '\0';
			section = trim(value + 1);
			continue;
		}
		key = strsep(&value, "=");
		if (!value)
			return fail(
				"%s:%zu: '%.40s' is neither [SECTION] nor NAME=VALUE; correct or remove that line",
				path, lines.number, key);
		*vec_push(&ini->entries) = (struct ini_entry){ section, trim(key),
							       unquote(trim(value)), lines.number };
	}
	return error;
}

void ini_free(struct ini *ini)
{
	vec_free(&ini->entries);
	free(ini->text);
	free(ini->path);
}

const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key)
{
	size_t length = strlen(key);

	/* A register's name may end in a note, as in "TRCIDR0(0x078)". */
	vec_for_each(entry, &ini->entries)
		if (!strcasecmp(entry->section, section) && !strncasecmp(entry->key, key, length) &&
		    (!entry->key[length] ||
		     entry->key[length + strspn(entry->key + length, " ")] == '('))
			return entry;
	return NULL;
}

const char *ini_text(const struct ini *ini, const char *section, const char *key)
{
	const struct ini_entry *entry = ini_find(ini, section, key);

	return entry ? entry->value : NULL;
}

int ini_number(const struct ini *ini, const struct ini_entry *entry, u64 *value)
{
	if (parse_u64(entry->value, 0, value))
		return 0;
	return fail(
		"%s:%zu: %.40s is '%.40s', which is no number; write it in decimal, or in hex after 0x",
		ini->path, entry->line, entry->key, entry->value);
}

/* Takes over @folder. Matches @name in any letter case, as Windows does. */
static char *descend(char *folder, const char *name)
{
	char *path = xasprintf("%s/%s", folder, name);
	DIR *listing = access(path, F_OK) ? opendir(folder) : NULL;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		if (!strcasecmp(entry->d_name, name)) {
			free(path);
			path = xasprintf("%s/%s", folder, entry->d_name);
			break;
		}
	}
	if (listing)
		closedir(listing);
	free(folder);
	return path;
}

char *ini_resolve(const char *folder, const char *name)
{
	__autofree char *copy = xasprintf("%.4096s", name);
	char *path, *rest = copy;

	for (char *slash = copy; (slash = strchr(slash, '\\'));)
		*slash = '/';
	if (*copy == '/' && !access(copy, F_OK))
		return xstrdup(copy);
	/* A whole path from another machine. */
	if (*copy == '/' || (*copy && copy[1] == ':'))
		rest = basename(copy);
	for (path = xstrdup(folder); rest;)
		path = descend(path, strsep(&rest, "/"));
	return path;
}
