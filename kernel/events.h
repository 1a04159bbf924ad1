/* SPDX-License-Identifier: GPL-2.0 */
/* The sideband: what a decoder must know besides the trace.  See Documentation/module.md. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM simple_pt

#if !defined(SPT_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define SPT_EVENTS_H

#include <linux/tracepoint.h>

#ifndef SPT_EVENT_TYPES
#define SPT_EVENT_TYPES
struct spt_mapped_file {
	u64 offset;
	u64 inode;
	s64 mtime_ns;
	dev_t device;
	const char *path;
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

DECLARE_EVENT_CLASS(spt_task,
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

DEFINE_EVENT(spt_task, spt_switch,
	TP_PROTO(const struct spt_task_ids *task),
	TP_ARGS(task)
);

DEFINE_EVENT(spt_task, spt_exit,
	TP_PROTO(const struct spt_task_ids *task),
	TP_ARGS(task)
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

TRACE_EVENT(spt_mmap,
	TP_PROTO(const struct spt_task_ids *task, const struct vm_area_struct *vma,
		 const struct spt_mapped_file *file),
	TP_ARGS(task, vma, file),
	TP_STRUCT__entry(
		__field(pid_t, pid)
		__field(pid_t, tid)
		__field(u64, address)
		__field(u64, length)
		__field(u64, offset)
		__field(u64, inode)
		__field(s64, mtime_ns)
		__field(u32, major)
		__field(u32, minor)
		__dynamic_array(char, path, strlen(file->path) + 1)
	),
	TP_fast_assign(
		__entry->pid = task->pid;
		__entry->tid = task->tid;
		__entry->address = vma->vm_start;
		__entry->length = vma->vm_end - vma->vm_start;
		__entry->offset = file->offset;
		__entry->inode = file->inode;
		__entry->mtime_ns = file->mtime_ns;
		__entry->major = MAJOR(file->device);
		__entry->minor = MINOR(file->device);
		memcpy(__get_str(path), file->path, __get_dynamic_array_len(path));
	),
	TP_printk("pid=%d tid=%d address=0x%llx length=0x%llx offset=0x%llx device=%u:%u inode=%llu mtime_ns=%lld path=%s",
		  __entry->pid, __entry->tid, __entry->address, __entry->length, __entry->offset,
		  __entry->major, __entry->minor, __entry->inode, __entry->mtime_ns,
		  __get_str(path))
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

/* For the triggers traceoff and traceon, which keep other events in step with the trace. */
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
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE events
#include <trace/define_trace.h>
