/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a decoder must know besides the trace.  It leaves as ftrace events; see events.h.
 *
 *   follow.c  ranges.c    which tasks are traced, and what they do; where their code lies
 *   files.c   paths.c     the files that they map: holding on to them, and their names
 *   text.c                changes to the kernel's code
 *   marker.c              what programs write to trace_marker
 */
#ifndef SPT_SIDEBAND_H
#define SPT_SIDEBAND_H

#include "core/core.h"

struct spt_task_ids {
	pid_t pid;
	pid_t tid;
};

/* A part of a file, or of anonymous memory, that a task has mapped to run. */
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

/* Any context. */
typedef void spt_mapping_reporter(struct spt_mapping *mapping);

/* An event must fit into one page of ftrace's buffer. */
#define SPT_EVENT_CODE_SIZE 3840UL
#define SPT_EVENT_PATH_SIZE (PATH_MAX - 256)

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
bool spt_follows(const struct task_struct *task);
bool spt_follows_markers(void);
struct spt_task_ids spt_ids_of(struct task_struct *task);

/* marker.c */
int spt_markers_begin(void);
void spt_markers_end(void);

/* paths.c */
int spt_paths_init(void);
void spt_paths_exit(void);
void spt_paths_report(struct spt_mapping *mapping, struct file *file, spt_mapping_reporter *report);
void spt_paths_flush(void);
const char *spt_paths_root(char buffer[SPT_EVENT_PATH_SIZE]);

/* ranges.c */
int spt_ranges_start(const struct spt_setup *setup);
bool spt_ranges_vary(void);
void spt_ranges_scan(void);
void spt_ranges_stop(void);
bool spt_ranges_note_mapping(pid_t process, const struct vm_area_struct *vma);
void spt_ranges_note_fork(pid_t child, pid_t parent);
void spt_ranges_forget(pid_t process);
void spt_ranges_place(struct spt_stretch *stretch, pid_t process);

/* text.c */
int spt_text_start(const struct simple_pt_config *config, struct simple_pt_refusal *why);
void spt_text_stop(void);

#endif
