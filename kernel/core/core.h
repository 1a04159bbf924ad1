/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The files of the core, with their headers.  A file calls only those below it in this list.  Each
 * of the other folders has a header that describes it in the same way.
 *
 *   trace.h   device.c   ioctl(), mmap() and poll()
 *             trace.c    who owns the trace; configure, start and stop
 *             read.c     SIMPLE_PT_READ
 *   hook.h    probes.c   every kprobe that the module needs for itself
 *             hook.c     finding tracepoints, functions and build IDs
 *   freeze.h  freeze.c   freezing and pausing all CPUs
 *   cpu.h     cpu.c      turning each CPU's trace on and off
 *   storm.h   storm.c    noticing that trace interrupts take all of a CPU's time
 *   ring.h    stream.c   keeping a stream from overwriting unread trace
 *             ring.c     each CPU's ring buffer; buffer.c allocates the memory
 *   config.h  config.c   checking a configuration
 *             setup.c    the tasks and the files that a configuration names
 *             caps.c     what each CPU can do
 *   core.h    refusal.c  the permission check, and error messages
 *
 * Some words recur:
 *
 *   knobs      the module's parameters, a second way to configure and start a trace
 *   followed   a task that is to be traced
 *   armed      a CPU between the start and the stop of a trace; it traces while it is enabled
 *   stretch    the trace that a CPU writes from one enable to the next disable
 *   lap        one pass of the hardware through a ring
 *   service    a disable and an enable, which is the only way to learn the write position
 *   stream     a ring that is read while it fills, and never overwrites unread trace
 *   sideband   what a decoder needs besides the trace, such as mappings and context switches
 *
 * Locks nest in this order: the module's parameter lock, trace.c's mutex, the CPU hotplug lock.
 * mmap() takes none of them, because it is called with mmap_lock held.  Probes and interrupt
 * handlers take none either.
 *
 * A function runs in process context and may sleep, unless its comment or its file's says
 * otherwise.  "Context: any" includes NMIs.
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
