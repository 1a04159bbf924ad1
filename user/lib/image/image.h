/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Answers "who ran, and which bytes were at this address, at this time?" from the sideband.
 * After image_build() it does not change, and any thread may ask.
 */
#ifndef SPT_LIB_IMAGE_IMAGE_H
#define SPT_LIB_IMAGE_IMAGE_H

#include "lib/base/table.h"
#include "lib/capture/capture.h"
#include "lib/image/overlay.h"
#include "lib/isa/isa.h"

#define UNKNOWN_TIME	U64_MAX
#define MAX_COMM_LENGTH 64

struct thread {
	u32 id; /* from 0, which is the unknown thread; a new one after exec */
	u64 pid;
	u64 tid;
	char comm[MAX_COMM_LENGTH + 1]; /* printable */
};

struct context {
	const struct thread *thread;
	const struct space *space;
	u64 until; /* the time at which either may change */
};

struct image {
	/* Code that the user supplied. It applies to every process, and takes precedence. */
	struct space everywhere;
	/* The kernel's code. It also applies to every process, but is searched last. */
	struct overlay kernel;
	/* Machine mode's code, by physical address. Other spaces see it where they have none. */
	struct space firmware;
	struct space nothing;
	struct thread unknown_thread;
	u32 nr_threads;
	bool has_guests; /* some switch is one into a virtual machine */
	/* Each of these gives a struct history. */
	struct table spaces_by_pid;
	struct table threads_by_tid;
	struct table threads_by_cpu;
	struct table threads_by_page_table;
	struct table spaces_by_page_table;
	struct table switches_by_cpu;
	struct table files;
	struct table kernel_builds; /* by build ID and path */
	struct table unverified;    /* by file; see unverified.h */
	VEC(struct code_file *) files_in_memory;
	VEC(struct overlay *) compiled;
	VEC(struct space *) spaces;
	VEC(struct thread *) threads;
	VEC(struct region *) regions; /* by id - 1 */
};

/* Call these four on a zeroed image, before image_build(). */
int image_add_elf(struct image *image, const char *path, u64 bias);
int image_add_firmware(struct image *image, const char *path, u64 base);
int image_add_raw(struct image *image, const char *path, u64 address);
/* Takes the symbols of the ELF file at @path, which must have been added, from @symbols. */
int image_add_symbols(struct image *image, const char *path, const char *symbols);
int image_build(struct image *image, const struct capture *capture);
void image_free(struct image *image);

/* @time is on the sideband's clock. @page_table is 0 if the trace has not named one. */
struct context image_context(const struct image *image, const struct stream_info *stream,
			     u64 page_table, u64 time);

/* The latest switch on @cpu by @time, or NULL. Lowers @until to the time of the next. */
const struct sideband_event *image_last_switch(const struct image *image, u64 cpu, u64 time,
					       u64 *until);

/* @time matters only for the kernel's code and JIT code, which change within one space. */
const struct mapping *image_find_at(const struct image *image, const struct space *space,
				    u64 address, u64 time);
/* Returns how many bytes from @address on are known, up to @size. */
size_t image_read_at(const struct image *image, const struct space *space, u64 address, u64 time,
		     u8 *bytes, size_t size);
/* Ignores the time: if the code has several versions, returns any whose bytes are known. */
const struct mapping *image_find_code(const struct image *image, const struct space *space,
				      u64 address);
/* Where @space maps @region. */
bool image_locate(const struct image *image, const struct space *space, u32 region, u64 *start);

/*
 * For a direct branch out of @region, to @offset from its start. If all spaces agree on the code there,
 * returns one of them and sets @address. Modules, compiled code and files that are mapped in pieces
 * have such a branch every few blocks.
 */
const struct space *image_common_target(const struct image *image, const struct region *region,
					u64 offset, u64 *address);

/* These two see the latest version. */
static inline const struct mapping *image_find(const struct image *image, const struct space *space,
					       u64 address)
{
	return image_find_at(image, space, address, UNKNOWN_TIME);
}

static inline size_t image_read(const struct image *image, const struct space *space, u64 address,
				u8 *bytes, size_t size)
{
	return image_read_at(image, space, address, UNKNOWN_TIME, bytes, size);
}

/* Under KPTI, a process has a pair of tables. This bit is set in the one for user mode. */
#define KPTI_USER_HALF BIT(12)

/* Leaves out the PCID. */
static inline u64 page_table_key(u64 page_table)
{
	return page_table >> 12;
}

static inline const struct region *image_region(const struct image *image, u32 id)
{
	return image->regions.items[id - 1];
}

static inline const u8 *region_bytes(const struct region *region)
{
	return region->file->bytes.data + region->offset;
}

/* NULL unless @file is ELF, for an instruction set that spt knows. */
const struct isa *code_file_isa(const struct code_file *file);
/* What the ELF files for @isa in the built @image say of the processor. */
struct code_facts image_code_facts(const struct image *image, const struct isa *isa);

static inline bool image_has_go(const struct image *image)
{
	vec_for_each(region, &image->regions)
		if (code_file_is_go((*region)->file))
			return true;
	return false;
}

#endif
