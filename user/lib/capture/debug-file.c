// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/capture/debug-file.h"

#define DEBUG_FOLDER	 "/usr/lib/debug"
#define CRC32_POLYNOMIAL 0xedb88320

struct debug_search {
	char *build_id;
	GElf_Word checksum; /* in the debug link */
	char *right;
	char *wrong;
};

static u32 crc32_of(const u8 *bytes, size_t size)
{
	u32 table[256], crc = U32_MAX;

	for (u32 i = 0; i < ARRAY_SIZE(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? CRC32_POLYNOMIAL : 0);
	}
	while (size--)
		crc = crc >> 8 ^ table[(u8)crc ^ *bytes++];
	return ~crc;
}

static bool is_same_build(const struct debug_search *search, Elf *candidate)
{
	__autofree char *build_id = elf_build_id(candidate);
	size_t size = 0;
	const u8 *bytes = (const u8 *)elf_rawfile(candidate, &size);

	if (search->build_id && build_id)
		return !strcmp(search->build_id, build_id);
	return crc32_of(bytes, size) == search->checksum;
}

/* Takes over @path. */
static void consider(struct debug_search *search, char *path)
{
	__autoelf Elf *candidate = search->right ? NULL : elf_take_fd(open_regular(path, 0));
	char **place = NULL;

	/* A link may have the name of the stripped file itself. */
	if (elf_has_symtab(candidate) || elf_has_dwarf(candidate))
		place = is_same_build(search, candidate) ? &search->right : &search->wrong;
	if (place && !*place)
		*place = path;
	else
		free(path);
}

char *debug_file_by_build_id(const char *build_id)
{
	return xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
}

char *debug_file_find(Elf *elf, const char *path, char **other_build)
{
	struct debug_search search = { .build_id = elf_build_id(elf) };
	const char *link = dwelf_elf_gnu_debuglink(elf, &search.checksum);
	__autofree char *real = realpath(path, NULL);
	const char *places[] = { path, real };

	if (search.build_id)
		consider(&search, debug_file_by_build_id(search.build_id));
	for (size_t i = 0; link && i < ARRAY_SIZE(places) && places[i]; i++) {
		const char *place = places[i];
		int length = (int)(basename(place) - place);

		if (strcmp(basename(place), link) != 0)
			consider(&search, xasprintf("%.*s%s", length, place, link));
		consider(&search, xasprintf("%.*s.debug/%s", length, place, link));
		/* Try the folder's whole path, and then without each leading component. */
		for (int start = 0; start < length; start++)
			if (place[start] == '/')
				consider(&search, xasprintf(DEBUG_FOLDER "%.*s%s", length - start,
							    place + start, link));
	}
	free(search.build_id);
	*other_build = search.wrong;
	return search.right;
}

char *debug_file_of_fd(int fd)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", fd), *other_build = NULL;
	__autoelf Elf *elf = elf_take_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	char path[PATH_MAX] = "";

	if (!elf || (elf_has_symtab(elf) && elf_has_dwarf(elf)) ||
	    readlink(link, path, sizeof(path) - 1) < 0)
		return NULL;
	return debug_file_find(elf, path, &other_build);
}

struct symbols_header {
	Elf64_Ehdr file;
	Elf64_Shdr sections[3]; /* the null section, the symbols and their names */
};

static struct symbols_header make_header(size_t symbols_size, size_t names_size)
{
	return (struct symbols_header){
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_version = EV_CURRENT,
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_shoff = sizeof(Elf64_Ehdr),
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = 3,
			  .e_shstrndx = 2 },
		.sections[1] = { .sh_type = SHT_SYMTAB,
				 .sh_offset = sizeof(struct symbols_header),
				 .sh_size = symbols_size,
				 .sh_link = 2,
				 .sh_entsize = sizeof(Elf64_Sym) },
		.sections[2] = { .sh_type = SHT_STRTAB,
				 .sh_offset = sizeof(struct symbols_header) + symbols_size,
				 .sh_size = names_size },
	};
}

static bool is_in_code(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	return symbol->st_shndx == SHN_XINDEX ||
	       (gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) &&
		header.sh_flags & SHF_EXECINSTR);
}

void *debug_file_symbols(const char *path, size_t *size)
{
	__autoelf Elf *debug = elf_take_fd(open_regular(path, 0));
	Elf_Scn *table = elf_find_section(debug, ".symtab");
	Elf_Data *data = elf_getdata(table, NULL);
	__autovec VEC(GElf_Sym) symbols = {};
	struct symbols_header header;
	struct byte_cursor names;
	size_t symbols_size;
	GElf_Shdr section;
	GElf_Sym symbol;
	u8 *file;

	if (!gelf_getshdr(table, &section))
		return NULL;
	names = elf_section_bytes(elf_getscn(debug, section.sh_link));
	if (!names.left)
		return NULL;
	*vec_push(&symbols) = (GElf_Sym){};
	for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
		if (!is_in_code(debug, &symbol))
			continue;
		/* The index only has to name a section that exists. */
		symbol.st_shndx = 1;
		*vec_push(&symbols) = symbol;
	}
	symbols_size = symbols.count * sizeof(symbol);
	header = make_header(symbols_size, names.left);
	*size = sizeof(header) + symbols_size + names.left;
	file = xmemdup(&header, sizeof(header), *size);
	memcpy(mempcpy(file + sizeof(header), symbols.items, symbols_size), names.at, names.left);
	return file;
}
