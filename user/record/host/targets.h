/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds whom the user wants to trace. Both return 0, in silence, if there is no such thing. */
#ifndef SPT_RECORD_HOST_TARGETS_H
#define SPT_RECORD_HOST_TARGETS_H

#include <sys/types.h>

#include "lib/base/util.h"

pid_t find_process_of_thread(pid_t tid);
/* @name is a path in the hierarchy of version 2, or else the cgroup's folder. */
u64 find_cgroup_id(const char *name);

#endif
