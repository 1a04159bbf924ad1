/* SPDX-License-Identifier: GPL-2.0 */
/* The sideband: what a decoder must know besides the trace.  See Documentation/module.md. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM simple_pt

#if !defined(SPT_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define SPT_EVENTS_H

#include <linux/kallsyms.h>
#include <linux/tracepoint.h>
#include <linux/uaccess.h>

#include "sideband/sideband.h"

#ifndef SPT_EVENT_TYPES
#define SPT_EVENT_TYPES
struct spt_switch {
	struct spt_task_ids task;
	struct spt_task_ids other;
	const char *other_comm;
	bool preempted;
	bool guest;
};

struct spt_code {
	unsigned long address;
	unsigned long size;
	const void *bytes;
	const char *owner;
	bool freed;
	char build_id[41]; /* of a module, in hex; or empty */
};
#endif

/* clang-format off */
DECLARE_EVENT_CLASS(spt_named_task,
	TP_PROTO(const struct spt_task_ids *task, const char *comm),
	TP_ARGS(task, comm),
	TP_STRUCT__entry(
		__field(pid_t, pid)
		__field(pid_t, tid)
		__array(char, comm, TASK_COMM_LEN)
	),
	TP_fast_assign(
		__entry->pid = task->pid;
		__entry->tid = task->tid;
		strscpy_pad(__entry->comm, comm, TASK_COMM_LEN);
	),
	TP_printk("pid=%d tid=%d comm=%s", __entry->pid, __entry->tid, __entry->comm)
);

DEFINE_EVENT(spt_named_task, spt_exec,
	TP_PROTO(const struct spt_task_ids *task, const char *comm),
	TP_ARGS(task, comm)
);

DEFINE_EVENT(spt_named_task, spt_comm,
	TP_PROTO(const struct spt_task_ids *task, const char *comm),
	TP_ARGS(task, comm)
);

TRACE_EVENT(spt_exit,
	TP_PROTO(const struct spt_task_ids *task),
	TP_ARGS(task),
	TP_STRUCT__entry(
		__field(pid_t, pid)
		__field(pid_t, tid)
	),
	TP_fast_assign(
		__entry->pid = task->pid;
		__entry->tid = task->tid;
	),
	TP_printk("pid=%d tid=%d", __entry->pid, __entry->tid)
);

TRACE_EVENT(spt_status,
	TP_PROTO(pid_t pid, pid_t tid, int signal),
	TP_ARGS(pid, tid, signal),
	TP_STRUCT__entry(
		__field(pid_t, pid)
		__field(pid_t, tid)
		__field(int, signal)
	),
	TP_fast_assign(
		__entry->pid = pid;
		__entry->tid = tid;
		__entry->signal = signal;
	),
	TP_printk("pid=%d tid=%d signal=%d", __entry->pid, __entry->tid, __entry->signal)
);

TRACE_EVENT(spt_switch,
	TP_PROTO(const struct spt_switch *change),
	TP_ARGS(change),
	TP_STRUCT__entry(
		__field(pid_t, pid)
		__field(pid_t, tid)
		__field(pid_t, other_pid)
		__field(pid_t, other_tid)
		__dynamic_array(char, comm, strnlen(change->other_comm, TASK_COMM_LEN - 1) + 1)
		__field(bool, preempted)
		__field(bool, guest)
	),
	TP_fast_assign(
		__entry->pid = change->task.pid;
		__entry->tid = change->task.tid;
		__entry->other_pid = change->other.pid;
		__entry->other_tid = change->other.tid;
		strscpy(__get_str(comm), change->other_comm, __get_dynamic_array_len(comm));
		__entry->preempted = change->preempted;
		__entry->guest = change->guest;
	),
	TP_printk("pid=%d tid=%d preempted=%d guest=%d other_pid=%d other_tid=%d comm=%s",
		  __entry->pid, __entry->tid, __entry->preempted, __entry->guest,
		  __entry->other_pid, __entry->other_tid, __get_str(comm))
);

TRACE_EVENT(spt_fork,
	TP_PROTO(const struct spt_task_ids *child, const struct spt_task_ids *parent,
		 const char *comm),
	TP_ARGS(child, parent, comm),
	TP_STRUCT__entry(
		__field(pid_t, pid)
		__field(pid_t, tid)
		__field(pid_t, parent_pid)
		__field(pid_t, parent_tid)
		__array(char, comm, TASK_COMM_LEN)
	),
	TP_fast_assign(
		__entry->pid = child->pid;
		__entry->tid = child->tid;
		__entry->parent_pid = parent->pid;
		__entry->parent_tid = parent->tid;
		strscpy_pad(__entry->comm, comm, TASK_COMM_LEN);
	),
	TP_printk("pid=%d tid=%d parent_pid=%d parent_tid=%d comm=%s", __entry->pid, __entry->tid,
		  __entry->parent_pid, __entry->parent_tid, __entry->comm)
);

TRACE_EVENT(spt_patch,
	TP_PROTO(unsigned long address, const void *old, const void *new, size_t size),
	TP_ARGS(address, old, new, size),
	TP_STRUCT__entry(
		__field(u64, address)
		__dynamic_array(u8, old_bytes, size)
		__dynamic_array(u8, new_bytes, size)
	),
	TP_fast_assign(
		__entry->address = address;
		memcpy(__get_dynamic_array(old_bytes), old, size);
		memcpy(__get_dynamic_array(new_bytes), new, size);
	),
	TP_printk("address=0x%llx old_bytes=%s new_bytes=%s", __entry->address,
		  __print_hex_str(__get_dynamic_array(old_bytes), __get_dynamic_array_len(old_bytes)),
		  __print_hex_str(__get_dynamic_array(new_bytes), __get_dynamic_array_len(new_bytes)))
);

TRACE_EVENT(spt_code,
	TP_PROTO(const struct spt_code *code, unsigned long offset, size_t size),
	TP_ARGS(code, offset, size),
	TP_STRUCT__entry(
		__field(u64, address)
		__field(u64, length)
		__field(u64, offset)
		__dynamic_array(char, owner, strlen(code->owner) + 1)
		__dynamic_array(u8, bytes, size)
		__field(bool, freed)
		__array(char, build_id, sizeof_field(struct spt_code, build_id))
	),
	TP_fast_assign(
		__entry->address = code->address;
		__entry->length = code->size;
		__entry->offset = offset;
		memcpy(__get_str(owner), code->owner, __get_dynamic_array_len(owner));
		if (size && copy_from_kernel_nofault(__get_dynamic_array(bytes), code->bytes + offset, size))
			memset(__get_dynamic_array(bytes), 0, size);
		__entry->freed = code->freed;
		memcpy(__entry->build_id, code->build_id, sizeof(code->build_id));
	),
	TP_printk("address=0x%llx length=0x%llx offset=0x%llx freed=%d owner=%s", __entry->address,
		  __entry->length, __entry->offset, __entry->freed, __get_str(owner))
);

TRACE_EVENT(spt_symbol,
	TP_PROTO(unsigned long address, unsigned long length, const char *name),
	TP_ARGS(address, length, name),
	TP_STRUCT__entry(
		__field(u64, address)
		__field(u64, length)
		__dynamic_array(char, name, strnlen(name, KSYM_NAME_LEN - 1) + 1)
	),
	TP_fast_assign(
		__entry->address = address;
		__entry->length = length;
		strscpy(__get_str(name), name, __get_dynamic_array_len(name));
	),
	TP_printk("address=0x%llx length=0x%llx name=%s", __entry->address, __entry->length,
		  __get_str(name))
);

TRACE_EVENT(spt_mmap,
	TP_PROTO(const struct spt_mapping *file),
	TP_ARGS(file),
	TP_STRUCT__entry(
		__field(pid_t, pid)
		__field(pid_t, tid)
		__field(u64, time)
		__field(u64, address)
		__field(u64, length)
		__field(u64, offset)
		__field(u64, inode)
		__field(s64, mtime_ns)
		__field(u32, major)
		__field(u32, minor)
		__dynamic_array(char, path, strlen(file->path) + 1)
		__field(bool, writable)
	),
	TP_fast_assign(
		__entry->pid = file->task.pid;
		__entry->tid = file->task.tid;
		__entry->time = file->time;
		__entry->address = file->address;
		__entry->length = file->length;
		__entry->offset = file->offset;
		__entry->inode = file->inode;
		__entry->mtime_ns = file->mtime_ns;
		__entry->major = MAJOR(file->device);
		__entry->minor = MINOR(file->device);
		__entry->writable = file->writable;
		memcpy(__get_str(path), file->path, __get_dynamic_array_len(path));
	),
	TP_printk("pid=%d tid=%d address=0x%llx length=0x%llx offset=0x%llx device=%u:%u inode=%llu mtime_ns=%lld time=%llu writable=%d path=%s",
		  __entry->pid, __entry->tid, __entry->address, __entry->length, __entry->offset,
		  __entry->major, __entry->minor, __entry->inode, __entry->mtime_ns,
		  __entry->time, __entry->writable, __get_str(path))
);

TRACE_EVENT_FN(spt_marker,
	TP_PROTO(pid_t tid, const char *text, size_t length),
	TP_ARGS(tid, text, length),
	TP_STRUCT__entry(
		__field(pid_t, tid)
		__array(char, comm, TASK_COMM_LEN)
		__dynamic_array(char, text, length + 1)
	),
	TP_fast_assign(
		__entry->tid = tid;
		strscpy_pad(__entry->comm, current->comm, TASK_COMM_LEN);
		memcpy(__get_str(text), text, length);
		__get_str(text)[length] = '\0';
	),
	TP_printk("tid=%d comm=%s text=%s", __entry->tid, __entry->comm, __get_str(text)),
	spt_markers_begin, spt_markers_end
);

/* With the triggers traceoff and traceon, these make an instance record only while we trace. */
DECLARE_EVENT_CLASS(spt_motion,
	TP_PROTO(bool frozen),
	TP_ARGS(frozen),
	TP_STRUCT__entry(
		__field(bool, frozen)
	),
	TP_fast_assign(
		__entry->frozen = frozen;
	),
	TP_printk("frozen=%d", __entry->frozen)
);

DEFINE_EVENT(spt_motion, spt_still,
	TP_PROTO(bool frozen),
	TP_ARGS(frozen)
);

DEFINE_EVENT(spt_motion, spt_running,
	TP_PROTO(bool frozen),
	TP_ARGS(frozen)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH sideband
#define TRACE_INCLUDE_FILE events
#include <trace/define_trace.h>
