// SPDX-License-Identifier: GPL-2.0
/*
 * Kbuild compiles this file once for each section, to learn what the kernel has.  Version
 * numbers cannot tell, because stable kernels and distributions backport.
 */
#include <linux/fs.h>

#ifdef PROBE_VM_FLAGS_MOD
#include <linux/mm.h>
void *probe = vm_flags_mod;
#endif

#ifdef PROBE_FILE_USER_PATH
void *probe = file_user_path;
#endif

#ifdef PROBE_FILE_USER_INODE
void *probe = file_user_inode;
#endif

#ifdef PROBE_UPROBE_HANDLES
#include <linux/uprobes.h>
void *probe = uprobe_unregister_sync;
#endif

#ifdef PROBE_INODE_GET_MTIME
void *probe = inode_get_mtime;
#endif

#ifdef PROBE_MODULE_MEMORY
#include <linux/module.h>
int probe = MOD_INIT_TEXT;
#endif

#ifdef PROBE_UPROBE_SESSIONS
#include <linux/uprobes.h>
int probe = UPROBE_HANDLER_IGNORE;
#endif

#ifdef PROBE_BASE64_VARIANTS
#include <linux/base64.h>
int probe = BASE64_STD;
#endif

#ifdef PROBE_CPUID_API
#include <asm/cpuid/api.h>
#endif

#ifdef PROBE_RDMSRQ
#include <asm/msr.h>
void *probe = rdmsrq_on_cpu;
#endif

#ifdef PROBE_SYSTEM_DFL_WQ
#include <linux/workqueue.h>
void *probe = &system_dfl_wq;
#endif

#ifdef PROBE_EXIT_GROUP_DEAD
#include <trace/events/sched.h>
void (*probe)(struct task_struct *task, bool group_dead) = trace_sched_process_exit;
#endif

#ifdef PROBE_U64_CLONE_FLAGS
#include <trace/events/task.h>
void (*probe)(struct task_struct *task, u64 clone_flags) = trace_task_newtask;
#endif
