/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A private ftrace instance on the trace's clock, and the raw records in it. */
#ifndef SPT_RECORD_HOST_FTRACE_INSTANCE_H
#define SPT_RECORD_HOST_FTRACE_INSTANCE_H

#include <tracefs/tracefs.h>

#include "lib/base/vec.h"

/* The initial size for each CPU: about 90,000 context switches. */
#define FTRACE_BUFFER_SIZE (4 * MIB)
#define FTRACE_ALL_CPUS	   (-1)

struct ftrace_cpu {
	int cpu;
	int fd;
};

/* All zeroes is a closed one. */
struct ftrace_instance {
	const char *name;
	struct tracefs_instance *files;

	/* Private. */
	VEC(struct ftrace_cpu) cpus;
	struct kbuffer *page_parser;
	void *page;
	u64 largest_buffer; /* an upper bound on each CPU's buffer size */
};

/* record->missed_events is how many were lost just before it, or negative if that is unknown. */
typedef void ftrace_record_handler(void *context, struct tep_record *record);

/* Fails only if the instance exists and cannot be removed. */
int ftrace_instance_remove(const char *name);
/* Creating replaces any old instance. After either function, close it even on failure. */
int ftrace_instance_create(struct ftrace_instance *instance, const char *name);
int ftrace_instance_open(struct ftrace_instance *instance, const char *name);
/* With @keep, the instance stays and goes on collecting events. */
void ftrace_instance_close(struct ftrace_instance *instance, bool keep);

int ftrace_instance_set(struct ftrace_instance *instance, const char *file, const char *value);
int ftrace_instance_resize(struct ftrace_instance *instance, int cpu, u64 size);
/* Passes the records so far to @handle. Each CPU's records come in order. */
void ftrace_instance_drain(struct ftrace_instance *instance, ftrace_record_handler *handle,
			   void *context);

#endif
