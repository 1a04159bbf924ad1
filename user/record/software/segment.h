/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The tracer's own view of what layout.h describes. It is System V shared memory, which a program
 * can attach with one system call, and without a descriptor or a file system.
 */
#ifndef SPT_RECORD_SOFTWARE_SEGMENT_H
#define SPT_RECORD_SOFTWARE_SEGMENT_H

#include "record/software/layout.h"

struct shared_memory {
	int id;
	u8 *start;
};

/* The tracer holds it while the address space lives, and the writer while it reads a log there. */
struct log_segment {
	struct shared_memory memory;
	_Atomic u32 users;
	_Atomic bool slot_is_used[NR_SLOTS];
};

/* These fail in silence, with errno set. */
int shared_memory_create(struct shared_memory *memory, size_t size);
/* Lets the processes of @user attach it. */
int shared_memory_grant(const struct shared_memory *memory, uid_t user);
struct log_segment *log_segment_create(void);

void log_segment_put(struct log_segment *segment);
/* Returns its index, or -1 if all are used. */
int log_segment_take_slot(struct log_segment *segment);
void log_segment_return_slot(struct log_segment *segment, int index);

static inline struct slot *slot_at(const struct log_segment *segment, int index)
{
	return (struct slot *)(segment->memory.start + SLOTS_OFFSET + (size_t)index * SLOT_SIZE);
}

static inline u8 *log_at(const struct log_segment *segment, int index)
{
	return segment->memory.start + (size_t)index * LOG_SIZE;
}

#endif
