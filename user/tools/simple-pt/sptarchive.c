// SPDX-License-Identifier: GPL-2.0 OR MIT
/* sptarchive [PREFIX]: packs a sideband and the programs that it names. */
#include <fcntl.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "tools/simple-pt/commands.h"
#include "tools/simple-pt/plumbing.h"
#include "lib/format/ptout/ptout.h"
#include "lib/format/ptout/sideband.h"

static const char usage[] =
	"Usage: sptarchive [PREFIX]\n"
	"Pack PREFIX.sideband and every file that it names into PREFIX.tar.gz. The default\n"
	"PREFIX is " PTOUT_DEFAULT_PREFIX ".\n\n"
	"Example, with ptout.N copied along to another machine:\n"
	"  mkdir code && tar xzf ptout.tar.gz -C code\n"
	"  spt decode --sideband code/ptout.sideband --symfs code ptout\n";

struct archive {
	VEC(char *) command;
	struct table seen;
	bool incomplete;
};

static void add_word(struct archive *archive, const char *word)
{
	*vec_push(&archive->command) = word ? xstrdup(word) : NULL;
}

static void add_file(struct archive *archive, const char *path)
{
	void **seen = table_slot(&archive->seen, path, strlen(path));
	__autofree char *found = NULL;

	if (*seen)
		return;
	*seen = archive;
	found = ptout_probe_file(path);
	if (found && !access(found, R_OK)) {
		/* Use the sideband's name if it exists; its spaces may have been replaced. */
		add_word(archive, access(path, F_OK) ? found : path);
	} else {
		notice("warning: %s is gone or unreadable, and is left out", path);
		archive->incomplete = true;
	}
}

static int add_files(struct archive *archive, const char *name)
{
	__cleanup(ptout_sideband_free) struct ptout_sideband sideband = {};
	__autofree char *vdso = ptout_vdso_beside(name);
	struct lines lines;
	char *line;

	if (lines_open(&lines, name, AT_FDCWD, name, 0))
		return -1;
	add_word(archive, name);
	while ((line = lines_next(&lines))) {
		const char *fault = ptout_parse_line(&sideband, line);

		if (fault)
			archive->incomplete = fail("%s:%zu: %s", name, lines.number, fault);
	}
	vec_for_each(mapping, &sideband.mappings) {
		bool is_vdso = vdso && has_suffix(mapping->path, PTOUT_VDSO_SUFFIX);

		add_file(archive, is_vdso ? vdso : mapping->path);
	}
	free(lines.text);
	return 0;
}

static int check_not_packed(const struct archive *archive, const char *output)
{
	struct stat written, packed;

	if (stat(output, &written))
		return 0;
	vec_for_each(word, &archive->command)
		if (!stat(*word, &packed) && is_same_inode(&written, &packed))
			return fail(
				"%s is the same file as %s, which is being packed; remove the link",
				output, *word);
	return 0;
}

static int pack(struct archive *archive, const char *prefix)
{
	static const char *const tar[] = { "tar", "-czf-", "--dereference", "--hard-dereference",
					   "--" };
	__autofree char *sideband = xasprintf("%s" PTOUT_SIDEBAND_SUFFIX, prefix);
	__autofree char *output = xasprintf("%s.tar.gz", prefix);
	struct result_file file;

	for (size_t i = 0; i < ARRAY_SIZE(tar); i++)
		add_word(archive, tar[i]);
	if (add_files(archive, sideband) || check_not_packed(archive, output) ||
	    result_open(&file, output, ""))
		return -1;
	add_word(archive, NULL);
	return result_close(&file,
			    run_program(*tar, (const char **)archive->command.items, file.new.out));
}

int run_sptarchive(int argc, char **argv)
{
	struct archive archive = {};
	const char *prefix;
	int status = parse_prefix(argc, argv, usage, &prefix);

	if (!prefix)
		return status;
	status = pack(&archive, prefix) || archive.incomplete ? EXIT_FAILURE : EXIT_SUCCESS;
	vec_for_each(word, &archive.command)
		free(*word);
	vec_free(&archive.command);
	table_free(&archive.seen, NULL);
	return status;
}
