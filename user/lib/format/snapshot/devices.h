/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The cores and trace sources of a snapshot, each of which has an .ini file. */
#ifndef SPT_LIB_FORMAT_SNAPSHOT_DEVICES_H
#define SPT_LIB_FORMAT_SNAPSHOT_DEVICES_H

#include "lib/capture/capture.h"
#include "lib/format/snapshot/ini.h"

/* Part of a file that holds a core's memory. */
struct memory_dump {
	const char *path;
	bool exists;
	u64 address;
	u64 offset;
	u64 length;
};

struct snapshot_core {
	const char *name;
	VEC(struct memory_dump) dumps;
	bool has_buffer; /* one of its sources has been given one */
};

struct snapshot_source {
	const char *name;
	const char *type;
	bool is_etm; /* ETMv4 or ETE, and only then has it @settings */
	u64 trace_id;
	struct etm_settings settings;
};

/* The texts belong to the capture. */
struct snapshot_devices {
	VEC(struct snapshot_core) cores;
	VEC(struct snapshot_source) sources;
	bool has_space_per_core; /* their memory differs; core N has the pid N + 1 */
};

/* Reads those that @snapshot lists, and adds the cores' memory to @capture. */
int devices_read(struct snapshot_devices *devices, const struct ini *snapshot, const char *folder,
		 struct capture *capture);
void devices_free(struct snapshot_devices *devices);

#endif
