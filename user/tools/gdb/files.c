// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <limits.h>

#include "lib/base/elf-file.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/kernel-debug-file.h"
#include "lib/image/dwarf-units.h"
#include "tools/gdb/files.h"

struct lister {
	struct shown_files *files;
	const struct scope *scope;
	struct table listed;		      /* a set of what is listed already */
	bool *has_run;			      /* by region */
	VEC(const struct mapping *) nameless; /* mappings without an ELF file that gdb could read */
	u64 spare_address;
};

static char *remember_made(struct shown_files *files, char *path)
{
	*vec_push(&files->made) = path;
	return path;
}

/* Returns a path for a temporary file. Each gets its own folder, so that names cannot clash. */
static const char *new_path(struct shown_files *files, const char *name)
{
	const char *temporary = getenv("TMPDIR");
	__autofree char *base = make_printable(xasprintf("%.*s", NAME_MAX, basename(name)));
	char *folder;

	if (!files->folder) {
		files->folder = xasprintf("%s/spt-gdb.XXXXXX",
					  temporary && *temporary ? temporary : "/tmp");
		if (mkdtemp(files->folder))
			remember_made(files, xstrdup(files->folder));
	}
	folder = remember_made(files, xasprintf("%s/%zu", files->folder, files->made.count));
	mkdir(folder, 0700);
	return remember_made(files,
			     xasprintf("%s/%s", folder, base[strspn(base, ".")] ? base : "code"));
}

static const char *failed_to_make(const char *path)
{
	notice("warning: gdb lacks symbols: cannot write %s: %m; set TMPDIR to a folder with room",
	       path);
	return NULL;
}

static int create(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static const char *make_copy(struct shown_files *files, const char *name, const void *bytes,
			     size_t size)
{
	const char *path = new_path(files, name);
	__autoclose int fd = create(path);

	return fd < 0 || write_all(fd, bytes, size) ? failed_to_make(path) : path;
}

static bool is_still_at(const struct code_file *file, const char *path)
{
	__autofree char *printable = make_printable(xstrdup(path));
	__cleanup(unmap_file) struct mapped_file here = {};

	return !strcmp(path, printable) && !map_file(AT_FDCWD, path, 0, &here) &&
	       here.size == file->bytes.size && !memcmp(here.data, file->bytes.data, here.size);
}

/* Prefers the original path, where gdb also finds debug files, split DWARF and pretty-printers. */
static const char *path_of(struct shown_files *files, const struct code_file *file)
{
	const char **path = (const char **)table_slot(&files->paths, &file, sizeof(void *));
	__autofree char *copy = NULL, *link = NULL;

	if (*path)
		return *path;
	if (*file->path == '/' && is_still_at(file, file->path))
		return *path = file->path;
	link = *file->location == '/' || file->directory == AT_FDCWD ?
		       xstrdup(file->location) :
		       xasprintf("/proc/self/fd/%d/%s", file->directory, file->location);
	copy = *file->location ? realpath(link, NULL) : NULL;
	if (!copy)
		return *path = make_copy(files, file->path, file->bytes.data, file->bytes.size);
	*path = new_path(files, file->path);
	if (symlink(copy, *path))
		*path = failed_to_make(*path);
	return *path;
}

static bool is_program(Elf *elf)
{
	Elf_Data *data = elf_getdata(elf_find_section(elf, ".dynamic"), NULL);
	GElf_Ehdr header;
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
			return true;
	return gelf_getehdr(elf, &header) && header.e_type == ET_EXEC;
}

static u64 first_segment(Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			return header.p_vaddr;
	return 0;
}

static bool has_code_section(Elf *elf)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf)
		if (header.sh_flags & SHF_EXECINSTR && !(header.sh_flags & SHF_WRITE))
			return true;
	return false;
}

/* Even the kernel's read-only data is unknown, because the kernel changes it as it boots. */
static void list_data(struct shown_files *files, Elf *elf, const struct code_file *file, u64 bias,
		      bool is_kernel)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf) {
		bool is_known = !is_kernel && !(header.sh_flags & SHF_WRITE) &&
				header.sh_type != SHT_NOBITS &&
				header.sh_size <= file->bytes.size &&
				header.sh_offset <= file->bytes.size - header.sh_size;

		if ((header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR | SHF_TLS)) == SHF_ALLOC)
			*vec_push(&files->data) = (struct data_range){
				header.sh_addr + bias, header.sh_size,
				is_known ? file->bytes.data + header.sh_offset : NULL
			};
	}
}

static bool find_bias(const struct mapping *mapping, u64 *bias)
{
	__autovec struct load_segments segments = {};

	code_file_segments(mapping->file, &segments);
	vec_for_each(segment, &segments.list) {
		if (!segment->executable || segment->offset + segment->size <= mapping->offset ||
		    segment->offset >= mapping->offset + (mapping->end - mapping->start))
			continue;
		*bias = mapping->start - mapping->offset - (segment->address - segment->offset);
		return true;
	}
	return false;
}

static bool is_new(struct lister *lister, const void *thing, u64 number)
{
	const u64 key[] = { (size_t)thing, number };

	return table_add(&lister->listed, key, sizeof(key));
}

static bool list_elf(struct lister *lister, const struct mapping *mapping, bool is_kernel)
{
	const struct code_file *file = mapping->file;
	__autoelf Elf *elf = elf_from_memory(&file->bytes);
	struct shown_file shown;
	const char *path;
	u64 bias = 0;

	if (!has_code_section(elf) || !find_bias(mapping, &bias))
		return false;
	if (!is_new(lister, file, bias))
		return true;
	list_data(lister->files, elf, file, bias, is_kernel);
	path = path_of(lister->files, file);
	shown = (struct shown_file){ path, first_segment(elf) + bias, .bias = bias };
	if (path && !is_kernel && !lister->files->program.path && is_program(elf))
		lister->files->program = shown;
	else if (path)
		*vec_push(&lister->files->libraries) = shown;
	return true;
}

/* gdb cannot read a compressed module, so it gets an uncompressed copy. */
static const char *kernel_debug_path(struct shown_files *files, const struct kernel_build *build)
{
	const char **path = (const char **)table_slot(&files->paths, &build, sizeof(void *));
	__autoelf Elf *plain = elf_take_fd(open_regular(build->debug_file, 0));
	__autoelf Elf *elf = plain || *path ? NULL : kernel_debug_file_open(build->debug_file);
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);

	if (!*path)
		*path = bytes ? make_copy(files, build->path, bytes, size) : build->debug_file;
	return *path;
}

/*
 * gdb needs an address for every section of a module, but the trace has only that of its code. The
 * other sections get made-up addresses that no code uses.
 */
static void list_module_sections(struct lister *lister, Elf *elf, const struct load_segment *text,
				 struct shown_file *shown)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf) {
		if (!(header.sh_flags & SHF_ALLOC))
			continue;
		if (header.sh_flags & SHF_EXECINSTR &&
		    header.sh_addr + header.sh_size > text->address &&
		    header.sh_addr < text->address + text->size) {
			*vec_push(&shown->sections.list) = header.sh_addr;
			if (!strcmp(elf_section_name(elf, &header), ".text"))
				shown->text = header.sh_addr;
			continue;
		}
		lister->spare_address -= header.sh_size + 1;
		*vec_push(&shown->sections.list) = lister->spare_address;
	}
}

/* gdb is slow to read a vmlinux or a .ko, so it gets only those whose code ran. */
static bool list_kernel_dwarf(struct lister *lister, const struct mapping *mapping)
{
	struct kernel_build *build = mapping->file->kernel_build;
	bool is_module = strcmp(build->path, KERNEL_PATH) != 0;
	struct shown_file shown = {};
	__autoelf Elf *elf = NULL;
	u64 bias = 0;

	if (!mapping->region || !lister->has_run[mapping->region->id])
		return false;
	kernel_debug_file_find(build);
	elf = build->debug_file ? kernel_debug_file_open(build->debug_file) : NULL;
	if (!elf || !kernel_dwarf_locate(elf, mapping->file, &bias))
		return false;
	if (!is_new(lister, build, is_module ? mapping->start : 0))
		return true;
	shown.path = kernel_debug_path(lister->files, build);
	if (!shown.path)
		return false;
	shown.base = first_segment(elf) + bias;
	shown.bias = bias;
	if (is_module)
		list_module_sections(lister, elf, &mapping->file->kernel_text, &shown);
	*vec_push(&lister->files->libraries) = shown;
	return true;
}

static void list_mapping(struct lister *lister, const struct mapping *mapping, bool is_kernel)
{
	if (!mapping->file)
		return;
	if (!(mapping->file->kernel_build ? list_kernel_dwarf(lister, mapping) :
					    list_elf(lister, mapping, is_kernel)))
		*vec_push(&lister->nameless) = mapping;
}

static void list_space(struct lister *lister, const struct space *space)
{
	space_for_each(mapping, space)
		list_mapping(lister, mapping, false);
}

static void list_overlay(struct lister *lister, const struct overlay *overlay, u64 time,
			 bool is_kernel)
{
	struct period *whole = &lister->files->period, period;

	vec_for_each(placement, &overlay->placements.list) {
		if (overlay_find(overlay, placement->start, time, &period) == placement->mapping)
			list_mapping(lister, placement->mapping, is_kernel);
		/*
		 * Narrow the list's period to the time in which this code is not replaced. The
		 * neighbours are checked because the first code at an address also counts before
		 * its time.
		 */
		if (period.from && overlay_find(overlay, placement->start, period.from - 1, NULL) !=
					   overlay_find(overlay, placement->start, time, NULL))
			whole->from = max(whole->from, period.from);
		if (period.until != U64_MAX &&
		    overlay_find(overlay, placement->start, period.until, NULL) !=
			    overlay_find(overlay, placement->start, time, NULL))
			whole->until = min(whole->until, period.until);
	}
}

static int order_mappings(const void *left, const void *right)
{
	const struct mapping *a = *(struct mapping *const *)left;
	const struct mapping *b = *(struct mapping *const *)right;

	return strcmp(a->path, b->path) ?: compare(a->start, b->start);
}

static void list_symbol_file(struct lister *lister, const struct mapping *const *mappings,
			     size_t count)
{
	struct shown_files *files = lister->files;
	const char **path =
		(const char **)table_slot(&files->paths, mappings, count * sizeof(void *));

	if (!*path) {
		const char *made = new_path(files, (*mappings)->path);
		__autoclose int fd = create(made);

		*path = fd < 0 || write_symbol_file(fd, mappings, count, lister->scope->mode) ?
				failed_to_make(made) :
				made;
	}
	if (*path)
		*vec_push(&files->libraries) =
			(struct shown_file){ *path, .base = (*mappings)->start };
}

/* Mappings with one name, such as all of a JIT compiler's, share a file. */
static void list_nameless(struct lister *lister)
{
	const struct mapping **mappings = lister->nameless.items;

	vec_sort(&lister->nameless, order_mappings);
	for (size_t first = 0, end = 0; first < lister->nameless.count; first = end) {
		size_t count = 0;

		for (; end < lister->nameless.count &&
		       !strcmp(mappings[end]->path, mappings[first]->path);
		     end++)
			if (!count || mappings[end]->start >= mappings[first + count - 1]->end)
				mappings[first + count++] = mappings[end];
		list_symbol_file(lister, mappings + first, count);
	}
}

static void clear(struct shown_files *files)
{
	vec_for_each(file, &files->libraries)
		vec_free(&file->sections.list);
	files->libraries.count = files->data.count = 0;
	files->program = (struct shown_file){};
	files->period = (struct period){ 0, U64_MAX };
}

void files_list(struct shown_files *files, const struct scope *scope, const struct space *space,
		u64 time)
{
	const struct graph *graph = &scope->iter->timeline.flow.graph;
	const struct image *image = graph->image;
	__autofree bool *has_run = xcalloc(image->regions.count + 1, sizeof(bool));
	struct lister lister = { files, scope, .has_run = has_run, .spare_address = -4096 };

	clear(files);
	for (u32 i = 1; i < graph->nr_blocks; i++)
		has_run[graph->blocks[i].region] = true;
	list_space(&lister, &image->everywhere);
	list_space(&lister, space);
	list_space(&lister, &image->firmware);
	if (space->compiled)
		list_overlay(&lister, space->compiled, time, false);
	if (is_64_bit(scope->mode) || !scope->program->ran_in_user_mode)
		list_overlay(&lister, &image->kernel, time, true);
	list_nameless(&lister);
	vec_free(&lister.nameless);
	table_free(&lister.listed, NULL);
}

void files_free(struct shown_files *files)
{
	clear(files);
	while (files->made.count) {
		__autofree char *path = files->made.items[--files->made.count];

		remove(path);
	}
	vec_free(&files->made);
	vec_free(&files->libraries);
	vec_free(&files->data);
	table_free(&files->paths, NULL);
	free(files->folder);
}

const struct data_range *files_find_data(const struct shown_files *files, u64 address)
{
	vec_for_each(range, &files->data)
		if (address - range->start < range->size)
			return range;
	return NULL;
}
