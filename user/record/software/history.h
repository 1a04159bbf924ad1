/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The history of the instructions of one address space that are in no file: those that a JIT
 * compiler makes, and those in pages that the program has patched. Each is noted when it is
 * translated. They are written to the capture later, as versions of whole functions, because a
 * compiler may name its functions only when it exits.
 */
#ifndef SPT_RECORD_SOFTWARE_HISTORY_H
#define SPT_RECORD_SOFTWARE_HISTORY_H

#include <pthread.h>
#include <sys/types.h>

#include "lib/base/table.h"
#include "lib/capture/writer.h"
#include "record/software/cache.h"
#include "record/software/instruction.h"

#define COMM_SIZE 16

/* The instructions that begin in one page, as far as they are known and still there. */
struct known_instructions {
	u8 lengths[CODE_PAGE_SIZE];
	u8 bytes[CODE_PAGE_SIZE + MAX_INSN_SIZE];
};

/* The time of the changes that follow, in the trace and in the files that name functions. */
struct history_date {
	u64 epoch;
	u64 ticks;
	u64 monotonic_ns;
	u64 map_size;
};

/* A part of one page, in which the program has replaced a file's code. */
struct patched_code {
	u64 address;
	u64 size;
	int file; /* which outlasts the history */
	u64 offset;
};

enum change_kind {
	CHANGE_DATE,   /* to the next of the dates */
	CHANGE_ADD,    /* an instruction, which has the next of the bytes */
	CHANGE_REMOVE, /* an instruction */
	CHANGE_PATCH,  /* the next of the patches */
};

struct history_change {
	u64 address;
	u32 size;
	enum change_kind kind;
};

struct jit_history {
	pid_t pid;
	char comm[COMM_SIZE];

	/* The tracer's thread adds to the history while the writer's thread stores it. */
	pthread_mutex_t lock;
	VEC(struct history_change) changes;
	VEC(struct history_date) dates;
	VEC(u8) bytes;
	VEC(struct patched_code) patches;
	int dump; /* jit-PID.dump, or -1 */
	int map;  /* perf-PID.map, or -1 */

	struct table pages; /* struct known_instructions, by address */
	bool needs_date;
};

/* history.c */
struct jit_history *jit_history_create(pid_t pid, const char *comm);
void jit_history_free(struct jit_history *history);
void jit_history_note_dump(struct jit_history *history, const char *path);
/* Opens the process's perf map, if it has one by now. */
void jit_history_find_map(struct jit_history *history);
/* Call this each time the page at @address has been read. */
void jit_history_take_page(struct jit_history *history, u64 address, const u8 *bytes);
/* The instruction may run from the time @epoch on. */
void jit_history_add(struct jit_history *history, u64 epoch, u64 address, const u8 *bytes,
		     size_t length);
void jit_history_add_patch(struct jit_history *history, const struct patched_code *patch);

/* In history-store.c. Returns true if there was code, and none of it had a name. */
bool jit_history_store(struct jit_history *history, struct capture_writer *capture);

#endif
