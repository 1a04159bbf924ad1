/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds out what a waiting process has mapped at an address. */
#ifndef SPT_RECORD_EMULATOR_MAPPING_H
#define SPT_RECORD_EMULATOR_MAPPING_H

#include <sys/types.h>

#include "lib/base/vec.h"
#include "record/emulator/channel.h"

struct host_mapping {
	struct address_range range;
	uint64_t offset;
	/* Empty for anonymous memory. */
	char path[PATH_MAX];
};

struct changed_ranges {
	VEC(struct address_range) list;
};

/* These print nothing, and return -1 with errno set. */
int host_mapping_find(pid_t tid, uint64_t address, struct host_mapping *mapping);
/* Returns a descriptor for reading the mapped file, even if it no longer has a name. */
int host_mapping_open(pid_t tid, const struct host_mapping *mapping);
/* Adds to @changes the parts of @range in which the process's memory differs from the file. */
int host_mapping_compare(pid_t tid, const struct host_mapping *mapping, struct address_range range,
			 struct changed_ranges *changes);

#endif
