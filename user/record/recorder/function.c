// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <libiberty/demangle.h>
#include <string.h>

/* libiberty has its own. */
#undef ARRAY_SIZE

#include "lib/base/elf-file.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/image/code-file.h"
#include "record/host/kernel-code.h"
#include "record/recorder/function.h"

#define KERNEL_PREFIX "kernel:"

/* A C++ function may be named as it is mangled, or plainly with or without its parameters. */
static bool is_named(const struct symbol *symbol, const char *name)
{
	int style = DMGL_AUTO | DMGL_ANSI | (strchr(name, '(') ? DMGL_PARAMS : 0);
	__autofree char *plain = cplus_demangle(symbol->name, style);

	/* The compiler's fragments of a function, such as NAME.cold, demangle as it does. */
	return !strcmp(symbol->name, name) ||
	       (plain && !strcmp(plain, name) && !strchr(symbol->name, '.'));
}

/* Whether @name is an IFUNC. Its symbol then points at the resolver, which runs only once. */
static bool is_indirect(const char *path, const char *name)
{
	__autoelf Elf *elf = elf_take_fd(open_regular(path, 0));
	GElf_Shdr header;
	GElf_Sym symbol;

	elf_for_each_section(section, &header, elf) {
		if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
			if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC &&
			    symbol.st_shndx != SHN_UNDEF &&
			    !strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name))
				return true;
	}
	return false;
}

/* Like kernel_find_function(). */
static int find_in_file(const char *path, const char *name, struct function_extent *function)
{
	struct code_file *file = code_file_open(AT_FDCWD, path, 0, path);
	int result = -ENOENT;

	if (!file)
		return fail("cannot look for %s in %s: %m", name, path);
	if (is_indirect(path, name)) {
		code_file_free(file);
		return fail(
			"%s in %s only chooses an implementation as the program starts; name that one, as 'spt report' shows it",
			name, path);
	}
	elf_read_symbols(file);
	vec_for_each(symbol, &file->symbols) {
		if (!is_named(symbol, name))
			continue;
		if (!result && symbol->offset != function->start) {
			result = fail("%s has several functions named %s; give its parameters, or "
				      "name another",
				      path, name);
			break;
		}
		function->start = symbol->offset;
		function->size = symbol->size;
		result = 0;
	}
	code_file_free(file);
	if (!result)
		snprintf(function->file, sizeof(function->file), "%s", path);
	return result;
}

static int find_in_kernel(const char *name, struct function_extent *function)
{
	struct kernel_function found;
	int error = kernel_find_function(name, &found);

	if (!error)
		*function = (struct function_extent){ .start = found.address, .size = found.size };
	return error;
}

/* The last colon that is not half of C++'s "::". */
static const char *find_separator(const char *name)
{
	for (size_t i = strlen(name); i-- > 1;)
		if (name[i] == ':' && name[i - 1] != ':' && name[i + 1] != ':')
			return name + i;
	return NULL;
}

size_t module_name_length(const char *name)
{
	const char *separator = find_separator(name);

	if (!separator || has_prefix(name, KERNEL_PREFIX) || memchr(name, '/', separator - name))
		return 0;
	return separator - name;
}

static int find_in_place(const char *name, const char *separator, struct function_extent *function)
{
	__autofree char *place = xasprintf("%.*s", (int)(separator - name), name);
	bool is_file = strchr(place, '/');
	int error;

	if (is_file)
		error = find_in_file(place, separator + 1, function);
	else
		error = find_in_kernel(has_prefix(name, KERNEL_PREFIX) ? separator + 1 : name,
				       function);
	if (error != -ENOENT)
		return error;
	if (is_file)
		return fail("%s has no function %s; was it inlined, or the file stripped?", place,
			    separator + 1);
	return fail("/proc/kallsyms has no function %s; for one in a file, give a path with a '/'",
		    name);
}

int find_function(const char *name, const char *program, struct function_extent *function)
{
	const char *separator = find_separator(name);
	int error;

	if (separator)
		return find_in_place(name, separator, function);
	error = program ? find_in_file(program, name, function) : -ENOENT;
	if (error == -ENOENT)
		error = find_in_kernel(name, function);
	if (error != -ENOENT)
		return error;
	return fail("there is no function %s in %s%sthe kernel; for one in another file, write "
		    "PATH:%s",
		    name, program ?: "", program ? " or " : "", name);
}
