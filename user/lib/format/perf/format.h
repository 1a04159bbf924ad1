/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The layouts of a perf.data file and of the records in it and in the kernel's rings, where
 * <linux/perf_event.h> has them only as comments. Everything is in the host's byte order.
 */
#ifndef SPT_LIB_FORMAT_PERF_FORMAT_H
#define SPT_LIB_FORMAT_PERF_FORMAT_H

#include <linux/perf_event.h>

#include "lib/base/util.h"

#define PERF_MAGIC	       "PERFILE2"
#define PERF_MAX_RECORD_SIZE   (64 * KIB)
#define PERF_MAX_BUILD_ID_SIZE 20
#define PERF_MAX_FEATURES      256
#define PERF_NO_TASK	       U32_MAX /* the pid of the kernel's own mappings */
#define PERF_KERNEL_NAME       "[kernel.kallsyms]"

struct perf_section {
	u64 offset;
	u64 size;
};

/* A piped file has only the first two fields, and then records. */
struct perf_file_header {
	char magic[8];
	u64 size;
	u64 attr_size; /* of each entry of @attrs: an attr, then the section of its IDs */
	struct perf_section attrs;
	struct perf_section data;
	struct perf_section event_types;
	/* After the data comes a struct perf_section for each of these bits. */
	u64 features[PERF_MAX_FEATURES / 64];
};

enum perf_feature {
	PERF_FEATURE_TRACING_DATA = 1,
	PERF_FEATURE_BUILD_ID = 2,
	PERF_FEATURE_HOSTNAME = 3,
	PERF_FEATURE_OSRELEASE = 4,
	PERF_FEATURE_ARCH = 6,
	PERF_FEATURE_NRCPUS = 7,
	PERF_FEATURE_CPUID = 9,
	PERF_FEATURE_CMDLINE = 11,
	PERF_FEATURE_EVENT_DESC = 12,
	PERF_FEATURE_BRANCH_STACK = 15,
	PERF_FEATURE_PMU_MAPPINGS = 16,
	PERF_FEATURE_DIR_FORMAT = 24,
	/* Android's simpleperf has these. The second is records of what ran before it began. */
	PERF_FEATURE_META_INFO = 129,
	PERF_FEATURE_INIT_MAP = 134,
};

/* Records that tools write. They have no trailer. */
enum perf_tool_record_type {
	PERF_RECORD_FIRST_OF_TOOLS = 64,
	PERF_RECORD_HEADER_ATTR = 64,
	PERF_RECORD_HEADER_TRACING_DATA = 66,
	PERF_RECORD_HEADER_BUILD_ID = 67,
	PERF_RECORD_FINISHED_ROUND = 68,
	PERF_RECORD_AUXTRACE_INFO = 70,
	PERF_RECORD_AUXTRACE = 71,
	PERF_RECORD_EVENT_UPDATE = 78,
	PERF_RECORD_TIME_CONV = 79,
	PERF_RECORD_HEADER_FEATURE = 80,
	PERF_RECORD_COMPRESSED = 81,
	PERF_RECORD_COMPRESSED2 = 83,
};

struct perf_mmap_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 address, length, offset;
	char path[];
};

struct perf_mmap2_record {
	struct perf_event_header header;
	u32 pid, tid;
	u64 address, length, offset;
	union {
		struct {
			u32 major, minor;
			u64 inode, generation;
		};
		struct { /* with PERF_RECORD_MISC_MMAP_BUILD_ID */
			u8 build_id_size, reserved[3];
			u8 build_id[PERF_MAX_BUILD_ID_SIZE];
		};
	};
	u32 protection, flags;
	char path[];
};

struct perf_comm_record {
	struct perf_event_header header;
	u32 pid, tid;
	char comm[];
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT */
struct perf_task_record {
	struct perf_event_header header;
	u32 pid, parent_pid;
	u32 tid, parent_tid;
	u64 time;
};

/* PERF_RECORD_ITRACE_START, and PERF_RECORD_SWITCH_CPU_WIDE with the other side of the switch */
struct perf_thread_record {
	struct perf_event_header header;
	u32 pid, tid;
};

struct perf_lost_record {
	struct perf_event_header header;
	u64 id;
	u64 count;
};

struct perf_lost_samples_record {
	struct perf_event_header header;
	u64 count;
};

/* The kernel has put more into the AUX ring. */
struct perf_aux_record {
	struct perf_event_header header;
	u64 offset, size;
	u64 flags; /* PERF_AUX_FLAG_* */
};

struct perf_ksymbol_record {
	struct perf_event_header header;
	u64 address;
	u32 length;
	u16 type, flags;
	char name[];
};

struct perf_text_poke_record {
	struct perf_event_header header;
	u64 address;
	u16 old_length, new_length;
	u8 bytes[]; /* the old, then the new */
};

/* In a record's misc: @size is valid. Without it, a shorter ID is padded with zeroes. */
#define PERF_BUILD_ID_HAS_SIZE (1 << 15)

struct perf_build_id_record {
	struct perf_event_header header;
	u32 pid;
	u8 id[PERF_MAX_BUILD_ID_SIZE];
	u8 size, reserved[3];
	char path[];
};

struct perf_auxtrace_info_record {
	struct perf_event_header header;
	u32 kind, reserved;
	u64 settings[];
};

/* PERF_RECORD_AUX_OUTPUT_HW_ID */
struct perf_hardware_id_record {
	struct perf_event_header header;
	u64 id;
};

/* Newer writers add more. */
struct perf_time_conv_record {
	struct perf_event_header header;
	u64 shift, multiplier, zero;
};

/* @size bytes of an AUX ring follow this record, and do not count in its header. */
struct perf_auxtrace_record {
	struct perf_event_header header;
	u64 size;
	u64 offset; /* counted from the ring's start, without wrapping */
	u64 reference;
	u32 ring, tid;
	s32 cpu;
	u32 reserved;
};

#endif
