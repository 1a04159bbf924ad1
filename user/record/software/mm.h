/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A traced address space. */
#ifndef SPT_RECORD_SOFTWARE_MM_H
#define SPT_RECORD_SOFTWARE_MM_H

#include "record/software/cache.h"
#include "record/software/tracer.h"

/* Ticks between the threads' last times and the next epoch; the packer may move a time by a few. */
#define EPOCH_GAP 256

/* An executable mapping, as /proc shows it now. */
struct code_mapping {
	u64 start;
	u64 end;
	u64 offset;
	u64 inode;
	char *path;
	bool may_change;		/* it is writable or shared */
	const struct code_range *range; /* that was last found to describe it */
};

/* An ELF file, held open for the whole recording. */
struct mapped_code {
	int fd;
	u64 device;
	u64 inode;
	bool is_vdso;
};

/* A mapping as the capture has it. */
struct code_range {
	u64 start;
	u64 end;
	u64 offset;
	struct mapped_code *file; /* NULL if its bytes are recorded as they run */
};

struct mm {
	struct tracer *tracer;
	pid_t pid;
	VEC(struct tracee *) tracees;
	int memory; /* /proc/PID/mem */
	FILE *maps;

	struct log_segment *segment; /* NULL until its first thread has stopped */
	u64 base; /* where the program has that, or else what it has inherited; or 0 */
	struct cache cache;
	VEC(struct code_mapping) mappings;
	bool knows_mappings;
	VEC(struct code_range *) ranges; /* the latest last */
	/*
	 * The time at which translated code last changed. Every thread's trace pauses between one
	 * epoch and the next, so a decoder can tell exactly which version ran.
	 */
	u64 epoch;
	struct jit_history *history;

	bool is_leaving;
	bool checks_all_code;
	bool has_rseq;
	u8 renames_due; /* rounds in which to read the threads' names again */
};

/* mm.c */
struct mm *mm_create(struct tracer *tracer, pid_t pid, u64 time);
void mm_add_tracee(struct mm *mm, struct tracee *tracee);
/* Frees the address space along with its last thread. */
void mm_remove_tracee(struct tracee *tracee);
/* Maps the cache into the program through the stopped @tracee. Returns NULL, or why it cannot. */
const char *mm_map(struct mm *mm, struct tracee *tracee);
void mm_unmap(struct mm *mm, struct tracee *tracee);
bool mm_read(const struct mm *mm, u64 address, void *bytes, size_t size);
/* Gets every thread out of the cache, until the tracer's loop next runs, and begins an epoch. */
void mm_stop(struct mm *mm);
/* Begins to detach from its threads. A @reason, such as "uses the GS segment", gives a warning. */
void mm_leave(struct mm *mm, const char *reason);

/* mappings.c */
void mm_read_mappings(struct mm *mm);
void mm_forget_mappings(struct mm *mm);
struct code_mapping *mm_find_mapping(struct mm *mm, u64 address);
bool mm_has_code_in(struct mm *mm, u64 start, u64 end);
/* Records @mapping in the capture, unless the capture already has what is at @address. */
const struct code_range *mm_record_mapping(struct mm *mm, struct code_mapping *mapping,
					   u64 address);
/* Records that the code at these addresses is in the history, and not in a file. */
void mm_record_anonymous(struct mm *mm, u64 start, u64 end);
struct jit_history *mm_history(struct mm *mm);
void mapped_code_free(void *file);

/* pages.c */
/* With the bytes that the page has now; NULL if it cannot be executed. */
struct code_page *mm_load_page(struct mm *mm, u64 address);
/* Records an instruction of a loaded page in the history, unless its file has the same bytes. */
void mm_record_insn(struct mm *mm, struct code_page *page, u64 pc, const struct insn *insn);
/* For memory that has been unmapped, replaced or given other permissions. */
void mm_invalidate(struct mm *mm, u64 start, u64 end);
/* Looks for code that has changed although it could not be written to. */
void mm_verify_pages(struct mm *mm);

/* translate.c */
struct translation {
	u32 entry;	    /* in the cache; 0 if the instruction must trap natively, or is unfit */
	const char *misfit; /* for mm_leave() */
};

struct translation mm_translate(struct mm *mm, u64 pc, bool needs_landing);

#endif
