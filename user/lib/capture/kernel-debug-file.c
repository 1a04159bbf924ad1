// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <elfutils/libdwelf.h>
#include <fnmatch.h>
#include <fts.h>
#include <glob.h>

#include "lib/base/lines.h"
#include "lib/capture/debug-file.h"
#include "lib/capture/kernel-debug-file.h"
#include "lib/capture/symfs.h"

struct search {
	struct kernel_build *build;
	bool is_module;
	char *name;	 /* a pattern for the file's name, without ".ko" */
	bool is_by_user; /* the folder being searched is the user's, not the system's */
};

Elf *kernel_debug_file_open(const char *path)
{
	__autoclose int fd = open_regular(path, 0);
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = fd < 0 ? NULL : dwelf_elf_begin(fd);
	if (elf_kind(elf) == ELF_K_ELF && elf_rawfile(elf, NULL)) {
		elf_cntl(elf, ELF_C_FDDONE);
		return elf;
	}
	elf_end(elf);
	return NULL;
}

/* Without a build ID the system's folders are not searched, since any kernel there would match. */
static bool is_done(const struct search *search)
{
	return search->build->debug_file || (!search->build->build_id && !search->is_by_user);
}

static void consider(struct search *search, const char *path)
{
	__autoelf Elf *elf = is_done(search) ? NULL : kernel_debug_file_open(path);
	struct kernel_build *build = search->build;
	__autofree char *build_id = elf_build_id(elf);
	bool fits;

	if (!elf)
		return;
	fits = !build->build_id || build_id_matches(build->build_id, build_id);
	if (fits && elf_has_dwarf(elf))
		build->debug_file = xstrdup(path);
	else if (search->is_by_user && !build->unfit && fits)
		build->unfit = xasprintf("%s has no DWARF; build it with -g", path);
	else if (search->is_by_user && !build->unfit)
		build->unfit =
			xasprintf("%s is from another build; supply the one with the build ID %s",
				  path, build->build_id);
}

/* Visits the files in @folder that match @pattern. Wildcards in @folder itself are escaped. */
static void for_each_match(struct search *search, const char *folder, const char *pattern,
			   void (*visit)(struct search *search, const char *path))
{
	__autofree char *whole = xstrdup("");
	glob_t matches;

	for (; *folder; folder++)
		xappendf(&whole, "%s%c", strchr("\\*?[", *folder) ? "\\" : "", *folder);
	xappendf(&whole, "/%s", pattern);
	if (is_done(search) || glob(whole, 0, NULL, &matches))
		return;
	for (size_t i = 0; i < matches.gl_pathc; i++)
		visit(search, matches.gl_pathv[i]);
	globfree(&matches);
}

/* Kbuild lists each module that it has built, as NAME.ko or as NAME.o. */
static void search_module_list(struct search *search, const char *folder)
{
	__autofree char *list = xasprintf("%s/modules.order", folder);
	__autofree char *pattern = xasprintf("%s.*o", search->name);
	__autoclose int fd = open_regular(list, 0);
	struct lines lines = {};

	if (fd >= 0)
		free(lines_read(&lines, list, fd, MAX_TEXT_FILE_SIZE));
	for (char *line; lines.text && (line = lines_next(&lines));) {
		__autofree char *path = NULL;

		if (fnmatch(pattern, basename(line), 0))
			continue;
		*strrchr(line, '.') = '\0';
		path = *line == '/' ? xasprintf("%s.ko", line) :
				      xasprintf("%s/%s.ko", folder, line);
		consider(search, path);
	}
	free(lines.text);
}

static void search_build_folder(struct search *search, const char *folder)
{
	__autofree char *pattern = xasprintf("%s%s*", search->name, search->is_module ? ".ko" : "");

	for_each_match(search, folder, pattern, consider);
	if (search->is_module && !is_done(search))
		search_module_list(search, folder);
}

static void search_installed_modules(struct search *search, const char *folder)
{
	__autofree char *pattern = xasprintf("%s.ko*", search->name);
	FTS *walk = fts_open((char *[]){ (char *)folder, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	if (!walk)
		return;
	for (const FTSENT *entry; !is_done(search) && (entry = fts_read(walk));)
		if (!fnmatch(pattern, entry->fts_name, 0))
			consider(search, entry->fts_path);
	fts_close(walk);
}

/* @root is that of this machine, or of a copy of the traced one. */
static void search_system(struct search *search, const char *root)
{
	const char *build_id = search->build->build_id;

	if (build_id && strlen(build_id) > 2 && !strchr(build_id, '/')) {
		__autofree char *usual = debug_file_by_build_id(build_id);
		__autofree char *path = xasprintf("%s%s", root, usual);

		consider(search, path);
	}
	if (search->is_module) {
		for_each_match(search, root, "usr/lib/debug/lib/modules", search_installed_modules);
	} else {
		for_each_match(search, root, "usr/lib/debug/boot/vmlinux-*", consider);
		for_each_match(search, root, "usr/lib/debug/lib/modules/*/vmlinux", consider);
		for_each_match(search, root, "boot/vmlinux-*", consider);
	}
	for_each_match(search, root, "lib/modules/*/build", search_build_folder);
	if (search->is_module)
		for_each_match(search, root, "lib/modules", search_installed_modules);
}

/* Turns "[MODULE]" into a pattern in which '-' matches '_'. NULL for any other path. */
static char *module_pattern(const char *path)
{
	char *pattern = NULL;

	if (*path++ != '[')
		return NULL;
	for (; isalnum((u8)*path) || *path == '_' || *path == '-'; path++) {
		if (isalnum((u8)*path))
			xappendf(&pattern, "%c", *path);
		else
			xappendf(&pattern, "[-_]");
	}
	if (!strcmp(path, "]"))
		return pattern;
	free(pattern);
	return NULL;
}

void kernel_debug_file_find(struct kernel_build *build)
{
	const struct capture *capture = build->capture;
	bool is_module = strcmp(build->path, KERNEL_PATH) != 0;
	__autofree char *name = is_module ? module_pattern(build->path) : xstrdup("vmlinux");
	__autofree char *beside = capture->vmlinux ? path_beside(capture->vmlinux, ".") : NULL;
	struct search search = { build, is_module, name, .is_by_user = true };

	if (!name)
		return;
	if (beside && !is_module)
		consider(&search, capture->vmlinux);
	if (capture->symfs)
		search_build_folder(&search, capture->symfs);
	if (beside && is_module)
		search_build_folder(&search, beside);
	if (build->build_id)
		search_build_folder(&search, ".");
	search.is_by_user = false;
	if (capture->symfs)
		search_system(&search, capture->symfs);
	search_system(&search, "");
}

void kernel_debug_file_offer(struct kernel_build *build, const char *path)
{
	consider(&(struct search){ build, .is_by_user = true }, path);
}

void kernel_build_free(void *pointer)
{
	struct kernel_build *build = pointer;

	free(build->debug_file);
	free(build->unfit);
	free(build);
}
