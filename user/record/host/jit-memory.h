/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A jitdump has each function as it was compiled, and none of the later patches. A source that sees
 * the pages of compiled code change notes them here. At the end they are compared with the dump,
 * and each function that differs gets a new version.
 */
#ifndef SPT_RECORD_HOST_JIT_MEMORY_H
#define SPT_RECORD_HOST_JIT_MEMORY_H

#include "lib/base/table.h"
#include "lib/capture/writer.h"
#include "lib/image/space.h"

#define JIT_PAGE_SIZE 4096

/* Only the bytes from the first to the last that changed are kept. */
struct page_change {
	u64 time;
	u64 address;
	size_t size;
};

/* Of one process. All zeroes is an empty one. */
struct jit_memory {
	bool has_missed_change; /* for the source to set */

	/* Private. */
	struct space watched;
	struct table pages; /* by address: the latest bytes */
	VEC(struct page_change) changes;
	VEC(u8) changed_bytes;
};

/* From now on, the source reports each page of this range before changed code in it runs. */
void jit_memory_watch(struct jit_memory *memory, u64 start, u64 end);
/* Times must not decrease. */
void jit_memory_note_page(struct jit_memory *memory, u64 time, u64 address,
			  const u8 bytes[JIT_PAGE_SIZE]);
/* Whether all changes to the code of @function have been noted. */
bool jit_memory_covers(const struct jit_memory *memory, const struct sideband_event *function);
void jit_memory_free(struct jit_memory *memory);

/* Adds a record for each change to one of @functions, which are in order and have code in @dump. */
void jit_memory_store(const struct jit_memory *memory, const struct sideband_event *functions,
		      size_t count, const u8 *dump, struct capture_writer *capture);

#endif
