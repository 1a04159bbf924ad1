// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>
#include <fcntl.h>

#include "capture/debug-file.h"
#include "image/debug-info.h"

/* libdwfl cannot say why it passed a debug file over, so debug_file_open() does the search. */
static int find_nothing(Dwfl_Module *module, void **state, const char *name, Dwarf_Addr base,
			const char *path, const char *link, GElf_Word checksum, char **found)
{
	return -1;
}

bool elf_module_open(struct elf_module *module, const struct code_file *file)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_nothing };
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

struct debug_file debug_file_open(struct elf_module *module, const struct code_file *file,
				  bool may_download)
{
	struct debug_file debug = {};
	const u8 *build_id;
	GElf_Addr unused;

	debug.path = debug_file_find(module->elf, file->path, &debug.other_build);
	if (debug.path)
		debug.elf = elf_take_fd(open_regular(debug.path, 0));
	else if (may_download && dwfl_module_build_id(module->module, &build_id, &unused) > 0)
		debug.elf = elf_take_fd(dwfl_standard_find_debuginfo(module->module, NULL, NULL, 0,
								     NULL, NULL, 0, &debug.path));
	return debug;
}

void debug_file_close(struct debug_file *debug)
{
	elf_end(debug->elf);
	free(debug->path);
	free(debug->other_build);
}
