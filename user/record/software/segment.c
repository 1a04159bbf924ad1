// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "lib/base/alloc.h"
#include "record/software/segment.h"

int shared_memory_create(struct shared_memory *memory, size_t size)
{
	memory->id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
	if (memory->id < 0)
		return -1;
	memory->start = shmat(memory->id, NULL, 0);
	/* It goes with its last user; until then Linux still lets others attach. */
	shmctl(memory->id, IPC_RMID, NULL);
	if ((intptr_t)memory->start == -1)
		return -1;
	madvise(memory->start, size, MADV_DONTDUMP);
	return 0;
}

int shared_memory_grant(const struct shared_memory *memory, uid_t user)
{
	struct shmid_ds status = { .shm_perm = { .uid = user, .gid = getegid(), .mode = 0600 } };

	return shmctl(memory->id, IPC_SET, &status);
}

struct log_segment *log_segment_create(void)
{
	struct shared_memory memory;
	struct log_segment *segment;

	if (shared_memory_create(&memory, SEGMENT_SIZE))
		return NULL;
	segment = xcalloc(1, sizeof(*segment));
	segment->memory = memory;
	segment->users = 1;
	return segment;
}

void log_segment_put(struct log_segment *segment)
{
	if (--segment->users)
		return;
	shmdt(segment->memory.start);
	free(segment);
}

int log_segment_take_slot(struct log_segment *segment)
{
	for (int index = 0; index < NR_SLOTS; index++) {
		if (segment->slot_is_used[index])
			continue;
		segment->slot_is_used[index] = true;
		segment->users++;
		memset(slot_at(segment, index), 0, sizeof(struct slot));
		return index;
	}
	return -1;
}

void log_segment_return_slot(struct log_segment *segment, int index)
{
	segment->slot_is_used[index] = false;
	log_segment_put(segment);
}
