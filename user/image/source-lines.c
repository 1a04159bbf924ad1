// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "image/source-lines.h"

struct line_file {
	Dwfl *dwfl;
	Dwfl_Module *module; /* NULL if the file is not ELF */
	struct load_segments segments;
};

static struct line_file *open_lines(const struct code_file *file)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	int fd = openat(file->directory, file->location, O_RDONLY | O_CLOEXEC);
	struct line_file *lines = xcalloc(1, sizeof(*lines));

	lines->dwfl = dwfl_begin(&callbacks);
	if (fd >= 0 && !code_file_segments(file, &lines->segments))
		lines->module =
			dwfl_report_elf(lines->dwfl, file->whole.name, file->path, fd, 0, true);
	if (lines->module)
		dwfl_report_end(lines->dwfl, NULL, NULL);
	else
		close_indirect(&fd);
	return lines;
}

static struct line_file *lines_of(struct source_lines *lines, const struct code_file *file)
{
	size_t key = (size_t)file;
	void **slot = table_slot(&lines->files, &key, sizeof(key));

	*slot = *slot ?: open_lines(file);
	return *slot;
}

Dwfl_Module *source_lines_module(struct source_lines *lines, const struct code_file *file)
{
	return lines_of(lines, file)->module;
}

/* Where libdw has the code at @offset; NULL if nowhere. @bias is the excess over the file's own. */
static Dwfl_Module *locate(struct source_lines *lines, const struct code_file *file, u64 offset,
			   Dwarf_Addr *address, Dwarf_Addr *bias)
{
	const struct line_file *known = lines_of(lines, file);

	vec_for_each(segment, &known->segments.list) {
		if (known->module && offset - segment->offset < segment->size &&
		    dwfl_module_getelf(known->module, bias)) {
			*address = offset - segment->offset + segment->address + *bias;
			return known->module;
		}
	}
	return NULL;
}

bool source_line_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		    struct source_line *line)
{
	Dwarf_Addr address, bias, start = 0;
	Dwfl_Module *module = locate(lines, file, offset, &address, &bias);

	if (!module)
		return false;
	line->path = dwfl_lineinfo(dwfl_module_getsrc(module, address), &start, &line->number, NULL,
				   NULL, NULL);
	line->address = start - bias;
	return line->path;
}

/* Makes @address one of the unit's own. clang leaves out the index that libdw looks in. */
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr *address)
{
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit = dwfl_module_addrdie(module, *address, &bias);

	if (!unit || dwarf_haspc(unit, *address - bias) <= 0) {
		unit = NULL;
		do
			unit = dwfl_module_nextcu(module, unit, &bias);
		while (unit && dwarf_haspc(unit, *address - bias) <= 0);
	}
	*address -= bias;
	return unit;
}

static const char *text_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
	return number;
}

static void add_frame(struct source_stack *stack, Dwarf_Die *unit, const char *path, int number)
{
	const char *folder = text_of(unit, DW_AT_comp_dir);

	if (path && folder && has_prefix(path, folder) && path[strlen(folder)] == '/')
		path += strlen(folder) + 1;
	*vec_push(&stack->frames) = (struct source_frame){ path ?: "?", number, NULL };
}

static void add_inliners(struct source_stack *stack, Dwarf_Die *unit, Dwarf_Addr address)
{
	__autofree Dwarf_Die *innermost = NULL;
	__autofree Dwarf_Die *scopes = NULL;
	Dwarf_Files *files;
	int count;

	/* The first list goes on where an inlined function was defined, the second where it ran. */
	if (dwarf_getscopes(unit, address, &innermost) <= 0 ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	count = dwarf_getscopes_die(innermost, &scopes);
	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		Dwarf_Die *scope = &scopes[i];

		if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
			continue;
		vec_last(&stack->frames)->inlined = text_of(scope, DW_AT_name) ?: "?";
		add_frame(stack, unit,
			  dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL),
			  (int)number_of(scope, DW_AT_call_line));
	}
}

void source_stack_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		     struct source_stack *stack)
{
	Dwarf_Addr address, bias;
	Dwfl_Module *module = locate(lines, file, offset, &address, &bias);
	Dwarf_Die *unit = module ? find_unit(module, &address) : NULL;
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	int number;

	if (!line || dwarf_lineno(line, &number))
		return;
	add_frame(stack, unit, dwarf_linesrc(line, NULL, NULL), number);
	add_inliners(stack, unit, address);
}

static void close_lines(void *pointer)
{
	struct line_file *lines = pointer;

	dwfl_end(lines->dwfl);
	vec_free(&lines->segments.list);
	free(lines);
}

void source_lines_free(struct source_lines *lines)
{
	table_free(&lines->files, close_lines);
}
