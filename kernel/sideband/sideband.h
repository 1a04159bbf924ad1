/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The sideband: what a decoder needs besides the trace.  It is written as the events of events.h.
 *
 *   tasks.c    follow.c    which tasks are traced; what they do
 *   mappings.c paths.c     the code that they map; the names of its files
 *   files.c    ranges.c    keeping those files open; the addresses of filters (ranges.h)
 *   ids.c                  threads' IDs in the trace's PID namespace
 *   guests.c               when they enter one of KVM's guests
 *   text.c                 changes to the kernel's code
 *   marker.c               what programs write to trace_marker
 *   event-filter.c         keeps other tasks' ftrace events out of an instance
 */
#ifndef SPT_SIDEBAND_H
#define SPT_SIDEBAND_H

#include "core/core.h"

struct bpf_ksym;
struct pid_namespace;
struct spt_setup;

struct spt_task_ids {
	pid_t pid;
	pid_t tid;
};

/* An executable mapping of a file or of anonymous memory. */
struct spt_mapping {
	struct spt_task_ids task;
	u64 time;	/* on the trace clock x86-tsc, or else mono_raw */
	u64 page_table; /* only for pttp.c */
	unsigned long address;
	unsigned long length;
	u64 offset;
	u64 inode;
	s64 mtime_ns;
	dev_t device;
	bool writable;
	const char *path;
};

/* Writes the event for a mapping.  Context: any. */
typedef void spt_mapping_reporter(struct spt_mapping *mapping);

/* An event must fit into one page of ftrace's buffer. */
#define SPT_EVENT_CODE_SIZE 3840UL
#define SPT_EVENT_PATH_SIZE (PATH_MAX - 256)

/* event-filter.c */
int spt_event_filter_start(const char *instance, struct simple_pt_refusal *why);
void spt_event_filter_select(bool traced);
void spt_event_filter_stop(void);

/* files.c */
void spt_files_start(const struct simple_pt_config *config);
void spt_files_hold(struct file *file);
int spt_files_take(void);
void spt_files_stop(void);

/* follow.c */
int spt_follow_start(const struct spt_setup *setup, struct simple_pt_refusal *why);
void spt_follow_stop(void);
void spt_follow_current(void);
void spt_follow_begin_rearming(void);
void spt_follow_end_rearming(void);
void spt_follow_enter_guest(void);
void spt_follow_leave_guest(void);

/* guests.c */
void spt_guests_start(const struct simple_pt_config *config);
void spt_guests_stop(void);

/* ids.c */
int spt_ids_start(const struct pid_namespace *namespace);
void spt_ids_note(struct task_struct *task);
void spt_ids_scan(void);
long spt_ids_translate(unsigned long global_id);
void spt_ids_exit(void);

/* mappings.c */
void spt_mappings_start(void);
bool spt_mappings_are_reported(void);
void spt_mappings_note_new(struct vm_area_struct *vma);
void spt_mappings_note_move(struct vm_area_struct *vma, unsigned long address, unsigned long length,
			    pgoff_t page_offset);
bool spt_mappings_report_all(struct task_struct *task);

/* marker.c */
int spt_markers_begin(void);
void spt_markers_end(void);

/* paths.c */
void spt_describe_mapping(struct spt_mapping *mapping, struct vm_area_struct *vma);
int spt_paths_init(void);
void spt_paths_exit(void);
void spt_paths_report(struct spt_mapping *mapping, struct file *file, spt_mapping_reporter *report);
void spt_paths_report_all(const struct spt_mapping *mapping, struct mm_struct *mm,
			  spt_mapping_reporter *report);
void spt_paths_flush(void);
const char *spt_paths_root(char buffer[SPT_EVENT_PATH_SIZE]);

/* tasks.c */
int spt_tasks_start(const struct spt_setup *setup);
bool spt_tasks_scan(void);
void spt_tasks_stop(void);
bool spt_follows(const struct task_struct *task);
bool spt_follows_process(const struct task_struct *task);
bool spt_follows_markers(void);
struct spt_task_ids spt_ids_of(struct task_struct *task);
void spt_tasks_note_birth(struct task_struct *task, bool is_thread);
void spt_tasks_note_name(struct task_struct *task, const char *comm, bool is_exec);
void spt_tasks_note_cgroup(struct task_struct *task);
bool spt_tasks_is_newcomer(const struct task_struct *task);
void spt_tasks_set_known(const struct task_struct *task, bool known);

/* text.c */
void spt_text_start(const struct simple_pt_config *config);
void spt_text_stop(void);
bool spt_text_is_reported(void);
void spt_text_note_patch(unsigned long address, const void *old, size_t old_size, const void *new,
			 size_t new_size);
void spt_text_note_bpf_code(unsigned long address, const void *bytes, size_t size, bool freed);
void spt_text_note_bpf_symbol(const struct bpf_ksym *symbol);

#endif
