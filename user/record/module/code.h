/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the code behind another process's mappings, and copies it into a capture. */
#ifndef SPT_RECORD_MODULE_CODE_H
#define SPT_RECORD_MODULE_CODE_H

#include "lib/base/table.h"
#include "lib/capture/writer.h"
#include "record/module/device.h"
#include "lib/capture/task-event.h"

struct code_collector {
	struct capture_writer *capture;
	const struct module_device *holder; /* NULL unless the module holds files for it */
	struct table files;		    /* by file identity: the copy's name, or &not_found */
};

/* Returns the value for sideband_event.code. Warns, once for each file, if that is NULL. */
const char *collect_code(struct code_collector *collector, const struct task_event *mapping);
/* Copies the files that the module holds open, which releases them. */
void collect_held_files(struct code_collector *collector);
void code_collector_free(struct code_collector *collector);

#endif
