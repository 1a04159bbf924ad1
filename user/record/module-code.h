/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the code behind another process's mappings, and copies it into a capture. */
#ifndef SPT_RECORD_MODULE_CODE_H
#define SPT_RECORD_MODULE_CODE_H

#include "base/table.h"
#include "capture/writer.h"

/* A file as the kernel saw it when it was mapped; all zero for memory without one. */
struct file_identity {
	u64 major;
	u64 minor;
	u64 inode;
	u64 mtime_ns;
};

struct code_collector {
	struct capture_writer *capture;
	struct table files; /* by identity: the name of the copy, or a mark that there is none */
};

/* Returns the value for @mapping->code. Warns, once for each file, if that is NULL. */
const char *collect_code(struct code_collector *collector, const struct sideband_event *mapping,
			 const struct file_identity *identity);
void code_collector_free(struct code_collector *collector);

#endif
