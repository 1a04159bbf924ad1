// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>
#include <fcntl.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/capture/debug-file.h"
#include "lib/image/debug-info.h"

int find_no_debuginfo(Dwfl_Module *module, void **state, const char *name, Dwarf_Addr base,
		      const char *path, const char *link, GElf_Word checksum, char **found)
{
	return -1;
}

/* libdwfl cannot say why it rejected a debug file, so debug_file_open() does the search. */
static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_no_debuginfo };

bool elf_module_open(struct elf_module *module, const struct code_file *file)
{
	int fd = openat(file->directory, file->location, O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && !code_file_segments(file, &module->segments)) {
		module->dwfl = dwfl_begin(&callbacks);
		module->module =
			dwfl_report_elf(module->dwfl, file->whole.name, file->path, fd, 0, true);
	}
	if (!module->module) {
		close_indirect(&fd);
		return false;
	}
	dwfl_report_end(module->dwfl, NULL, NULL);
	module->elf = dwfl_module_getelf(module->module, &module->bias);
	return module->elf;
}

void elf_module_close(struct elf_module *module)
{
	dwfl_end(module->dwfl);
	vec_free(&module->segments.list);
}

static Elf *open_build(const char *path, const void *build_id, ssize_t size)
{
	Elf *elf = elf_take_fd(open_regular(path, 0));
	const void *found;

	if (elf && dwelf_elf_gnu_build_id(elf, &found) == size && !memcmp(found, build_id, size))
		return elf;
	elf_end(elf);
	return NULL;
}

/* Sets *@path, for the caller to free. @name is for messages. */
static Elf *download(const char *name, const void *build_id, size_t size, char **path)
{
	__autofree char *id = build_id_text(build_id, size);
	Elf *elf;

	*path = debuginfod_debug_file(name, id);
	elf = *path ? open_build(*path, build_id, (ssize_t)size) : NULL;
	if (*path && !elf)
		notice("the debug file that a server gave for %s is damaged or from another build; delete %s",
		       name, *path);
	return elf;
}

struct debug_file debug_file_open(struct elf_module *module, const struct code_file *file,
				  bool may_download)
{
	const void *build_id;
	ssize_t size = dwelf_elf_gnu_build_id(module->elf, &build_id);
	struct debug_file debug = {};

	debug.path = debug_file_find(module->elf, file->path, &debug.other_build);
	if (debug.path)
		debug.elf = elf_take_fd(open_regular(debug.path, 0));
	else if (may_download && size > 0)
		debug.elf = download(file->path, build_id, size, &debug.path);
	return debug;
}

Elf *shared_debug_file_open(const char *from, const char *name, const void *build_id, size_t size)
{
	__autofree char *id = build_id_text(build_id, size), *real = realpath(from, NULL);
	__autofree char *by_id = debug_file_by_build_id(id), *downloaded = NULL;
	__autofree char *by_name = *name == '/' ? xstrdup(name) : path_beside(real ?: from, name);

	return open_build(by_name, build_id, (ssize_t)size)	  ?:
		       open_build(by_id, build_id, (ssize_t)size) ?:
		       download(name, build_id, size, &downloaded);
}

void debug_file_close(struct debug_file *debug)
{
	elf_end(debug->elf);
	free(debug->path);
	free(debug->other_build);
}
