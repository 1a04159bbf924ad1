/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From the top down: a file calls only those below it.  The folders beside this one each have a
 * header that describes them.
 *
 *   trace.h   device.c   requests; simple-pt/knobs.c is the other way to make them
 *             trace.c    who owns the trace; configure, start and stop
 *             read.c     handing a ring to its reader
 *   hook.h    probes.c   every kprobe that the module needs for itself
 *             hook.c     finding tracepoints, functions and build IDs
 *   freeze.h  freeze.c   holding all CPUs still
 *   cpu.h     cpu.c      each CPU's state, over struct spt_hardware
 *   ring.h    stream.c   where in its ring a stream goes on
 *             ring.c     each CPU's memory, which is made by buffer.c
 *   config.h  config.c   what may be asked for
 *             setup.c    the tasks and the files that a configuration names
 *             caps.c     what each CPU can do
 *   core.h    refusal.c  who may ask, and why a request fails
 *
 * Locks nest in this order: the module's parameter lock, trace.c's mutex, the CPU hotplug lock.
 * mmap() takes none of them, because it comes with mmap_lock held.  Nor does anything that runs
 * when an event happens.
 *
 * Functions need process context and may sleep, unless they say otherwise.  "Any context"
 * includes NMIs.
 */
#ifndef SPT_CORE_H
#define SPT_CORE_H

#undef pr_fmt
#define pr_fmt(format) "simple-pt: " format

#include "compat/compat.h"
#include "core/hardware.h"
#include "simple-pt-crash.h"

int spt_check_access(void);

#endif
