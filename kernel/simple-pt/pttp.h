/* SPDX-License-Identifier: GPL-2.0 */
/* simple-pt's ftrace events.  Scripts parse their text, so it must never change. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM pttp

#if !defined(SPT_PTTP_H) || defined(TRACE_HEADER_MULTI_READ)
#define SPT_PTTP_H

#include <linux/tracepoint.h>

void spt_pttp_unwatch_exec(void);
int spt_pttp_watch_mmap(void);
void spt_pttp_unwatch_mmap(void);

/* clang-format off */
TRACE_EVENT_FN(exec_cr3,
	TP_PROTO(u64 cr3, pid_t pid, const char *path),
	TP_ARGS(cr3, pid, path),
	TP_STRUCT__entry(
		__field(u64, cr3)
		__field(unsigned int, pid)
		__dynamic_array(char, filename, strlen(path) + 1)
	),
	TP_fast_assign(
		__entry->cr3 = cr3;
		__entry->pid = pid;
		memcpy(__get_str(filename), path, __get_dynamic_array_len(filename));
	),
	TP_printk("cr3=%llx, pid=%u, fn=%s", __entry->cr3, __entry->pid, __get_str(filename)),
	NULL, spt_pttp_unwatch_exec
);

TRACE_EVENT_FN(mmap_cr3,
	TP_PROTO(u64 cr3, pid_t pid, const char *path, u64 offset, unsigned long address,
		 unsigned long length),
	TP_ARGS(cr3, pid, path, offset, address, length),
	TP_STRUCT__entry(
		__field(u64, cr3)
		__field(unsigned long, pgoff)
		__field(unsigned long, addr)
		__field(unsigned long, len)
		__field(unsigned int, pid)
		__dynamic_array(char, filename, strlen(path) + 1)
	),
	TP_fast_assign(
		__entry->cr3 = cr3;
		__entry->pgoff = offset >> PAGE_SHIFT;
		__entry->addr = address;
		__entry->len = length;
		__entry->pid = pid;
		memcpy(__get_str(filename), path, __get_dynamic_array_len(filename));
	),
	TP_printk("cr3=%llx, pgoff=%lx, addr=%lx, len=%lx, pid=%u fn=%s", __entry->cr3,
		  __entry->pgoff, __entry->addr, __entry->len, __entry->pid, __get_str(filename)),
	spt_pttp_watch_mmap, spt_pttp_unwatch_mmap
);

TRACE_EVENT(process_cr3,
	TP_PROTO(u64 cr3, const struct task_struct *task),
	TP_ARGS(cr3, task),
	TP_STRUCT__entry(
		__field(u64, cr3)
		__field(pid_t, pid)
		__array(char, comm_, TASK_COMM_LEN)
	),
	TP_fast_assign(
		__entry->cr3 = cr3;
		__entry->pid = task->pid;
		strscpy_pad(__entry->comm_, task->comm, TASK_COMM_LEN);
	),
	TP_printk("pid=%u cr3=%llx, comm=%s", __entry->pid, __entry->cr3, __entry->comm_)
);

TRACE_EVENT(msr,
	TP_PROTO(u32 number, u64 value, bool is_read, bool failed),
	TP_ARGS(number, value, is_read, failed),
	TP_STRUCT__entry(
		__field(u64, val)
		__field(u32, msr)
		__field(int, read)
		__field(int, failed)
	),
	TP_fast_assign(
		__entry->val = value;
		__entry->msr = number;
		__entry->read = is_read;
		__entry->failed = failed;
	),
	TP_printk("msr=%x %s %llx %s", __entry->msr, __entry->read ? "->" : "<-", __entry->val,
		  __entry->failed ? "failed" : "")
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
/* clang-format off */
#define TRACE_INCLUDE_PATH simple-pt
/* clang-format on */
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE pttp
#include <trace/define_trace.h>
