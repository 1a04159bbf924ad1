/* SPDX-License-Identifier: GPL-2.0 */
/*
 *   device.c  knobs.c     two ways to ask; config.c says what may be asked for
 *   trace.c               who owns the trace; configure, start and stop
 *   follow.c  ranges.c    which tasks are traced, with their sideband; where their code lies
 *   text.c    files.c     the code that runs: changes to the kernel's, and the files of tasks
 *   paths.c               the names of those files
 *   trigger.c freeze.c    events to act on; holding all CPUs still
 *   ring.c    stream.c    each CPU's memory (buffer.c, reserved.c); handing it to a reader
 *   cpu.c                 each CPU's state, over struct spt_hardware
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

#include <linux/kprobes.h>
#include <linux/kref.h>
#include <linux/poll.h>

#include "compat/compat.h"
#include "hardware.h"

/* A configuration, with the things that its numbers stood for.  It never changes. */
struct spt_setup {
	struct simple_pt_config config;
	bool of_knobs; /* made of the knobs' values, rather than given to the device */
	struct pid *process;
	struct file *range_files[SIMPLE_PT_MAX_RANGES];
	struct file *trigger_files[SIMPLE_PT_MAX_TRIGGERS];
};

/**
 * struct spt_ring - one CPU's trace.  While that CPU is armed, it alone writes here; but CPUs that
 *	share a sink share a ring, which is never a stream.
 * @buffer: what readers map
 * @spill: only for streams: takes the trace that @buffer has no room for, so that it is counted
 * @consumed: the position before which a stream's reader is done; written by the reader
 * @loss: SIMPLE_PT_LOSS_*: a stream has a gap at its end, which the reader has yet to hear of
 * @spilled: bytes in @spill that the reader has heard of
 * @interruptions: see struct simple_pt_status
 * @errors: see struct simple_pt_status
 * @overflows: see struct simple_pt_status
 * @control: see struct simple_pt_status
 * @nr_cpus: that have this ring
 * @halted: the CPU has run into a stop range
 */
struct spt_ring {
	struct spt_buffer *buffer;
	struct spt_buffer *spill;
	u64 consumed;
	u64 loss;
	u64 spilled;
	u64 interruptions;
	u64 errors;
	u64 overflows;
	u64 control;
	unsigned int nr_cpus;
	bool halted;
};

/* A ring for each chosen CPU that has been online since they were made.  They are only added. */
struct spt_rings {
	struct kref users;
	struct spt_ring *of_cpu[];
};

/* A consistent picture of the trace that readers see.  It holds a reference to @rings. */
struct spt_view {
	struct spt_rings *rings;
	u64 flags; /* SIMPLE_PT_STATUS_* */
};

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
	const char *path;
};

/* Any context. */
typedef void spt_mapping_reporter(struct spt_mapping *mapping);

/* A probe on one of the kernel's tracepoints. */
struct spt_hook {
	const char *name;
	void *probe;
	void *data;
	struct tracepoint *tracepoint; /* set while attached */
};

/*
 * Under control-flow integrity, calling a probe of another type than its tracepoint's is an oops.
 * With this, it does not compile.  It needs the tracepoint's header.
 */
#define SPT_HOOK(tracepoint, function, its_data)                                            \
	{                                                                                   \
		.name = #tracepoint,                                                        \
		.probe = (void *)(function) +                                               \
			 0 * sizeof((check_trace_callback_type_##tracepoint(function), 0)), \
		.data = its_data,                                                           \
	}

/* A kprobe at the start of a function. */
struct spt_probe {
	const char *name;
	kprobe_pre_handler_t handler;
	bool optional; /* a trace can do without it */
	bool attached;
	struct kprobe kprobe;
};

/* In one call of spt_probes_attach(). */
#define SPT_MAX_PROBES 4

/* An event must fit into one page of ftrace's buffer. */
#define SPT_EVENT_CODE_SIZE 3840UL
#define SPT_EVENT_PATH_SIZE (PATH_MAX - 256)

/* The owner, in the functions below, of a trace that belongs to no descriptor. */
#define SPT_KNOBS NULL

/* buffer.c */
struct spt_buffer *spt_buffer_create(u64 size, bool single_range, unsigned int cpu);
void spt_buffer_free(struct spt_buffer *buffer);
void spt_buffer_zero(struct spt_buffer *buffer);
int spt_buffer_map(const struct spt_buffer *buffer, struct vm_area_struct *vma);

/* config.c */
int spt_check_access(void);
bool spt_config_traces_cpu(const struct simple_pt_config *config, unsigned int cpu);
int spt_config_check_cpu(const struct spt_setup *setup, unsigned int cpu,
			 struct simple_pt_refusal *why);
int spt_config_check(const struct spt_setup *setup, struct simple_pt_refusal *why);

/* cpu.c */
void spt_cpu_init(void);
void spt_cpu_exit(void);
void spt_cpu_arrive(void);
void spt_cpu_leave(void);
const struct simple_pt_caps *spt_cpu_caps(u64 cpu);
int spt_cpu_find_busy(const struct simple_pt_config *config);
void spt_cpu_arm(struct spt_ring *ring, const struct simple_pt_config *config);
void spt_cpu_disarm(void);
bool spt_cpu_is_armed(void);
bool spt_cpu_awaits_rearming(void);
void spt_cpu_select(const struct task_struct *task);
void spt_cpu_set_gate(bool open);
void spt_cpu_notify_all(void);
void spt_cpu_sync_all(void);
void spt_cpu_interrupt(unsigned int cpu, void (*function)(void *data), void *data);

/* device.c */
int spt_device_init(void);
void spt_device_exit(void);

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

/* freeze.c */
void spt_freeze_start(void);
void spt_freeze_stop(void);
void spt_freeze(unsigned int event, unsigned int trigger, u64 value);
void spt_freeze_rearm(bool running);
void spt_freeze_count_missed(u64 hits);
bool spt_frozen_since(u64 time_ns);
bool spt_has_run(void);
bool spt_is_frozen(void);
bool spt_freeze_is_complete(void);
void spt_freeze_describe(struct simple_pt_state *state);
void spt_pause(void);
void spt_resume(void);
bool spt_is_paused(void);

/* hook.c */
int spt_hook_attach(struct spt_hook *hook, struct simple_pt_refusal *why);
void spt_hook_detach(struct spt_hook *hook);
int spt_probes_attach(struct spt_probe *probes, size_t count, struct simple_pt_refusal *why);
void spt_probes_detach(struct spt_probe *probes, size_t count);
int spt_parse_address(const char *text, bool for_probe, u64 *address,
		      struct simple_pt_refusal *why);

/* knobs.c */
int spt_knobs_init(void);
void spt_knobs_exit(void);

/* marker.c */
int spt_markers_begin(void);
void spt_markers_end(void);

/* paths.c */
int spt_paths_init(void);
void spt_paths_exit(void);
void spt_paths_report(struct spt_mapping *mapping, struct file *file, spt_mapping_reporter *report);
void spt_paths_flush(void);
const char *spt_paths_root(char buffer[SPT_EVENT_PATH_SIZE]);

/* pttp.c */
void spt_pttp_set_comm(const char *comm);
void spt_pttp_list_processes(void);

/* ranges.c */
int spt_ranges_start(const struct spt_setup *setup);
bool spt_ranges_vary(void);
void spt_ranges_scan(void);
void spt_ranges_stop(void);
bool spt_ranges_note_mapping(pid_t process, const struct vm_area_struct *vma);
void spt_ranges_note_fork(pid_t child, pid_t parent);
void spt_ranges_forget(pid_t process);
void spt_ranges_place(struct spt_stretch *stretch, pid_t process);

/* reserved.c */
#define SPT_MAX_RESERVED_SIZE BIT_ULL(30)
int spt_reserved_check(bool single_range, struct simple_pt_refusal *why);
bool spt_reserved_is_given(void);
struct spt_buffer *spt_reserved_claim(u64 size, unsigned int cpu, struct simple_pt_refusal *why);
void spt_reserved_release(struct spt_buffer *buffer);

/* ring.c */
struct spt_rings *spt_rings_create(const struct spt_setup *setup, struct simple_pt_refusal *why);
int spt_rings_add_cpu(struct spt_rings *rings, const struct spt_setup *setup, unsigned int cpu,
		      struct simple_pt_refusal *why);
bool spt_rings_interchangeable(const struct spt_setup *one, const struct spt_setup *other);
bool spt_rings_are_none(const struct spt_rings *rings);
void spt_rings_put(struct spt_rings *rings);
void spt_rings_empty(struct spt_rings *rings);
struct spt_ring *spt_rings_find(struct spt_rings *rings, u64 cpu);

/* setup.c */
struct spt_setup *spt_setup_create(const struct simple_pt_config *config, bool of_knobs,
				   const struct spt_setup *previous, struct simple_pt_refusal *why);
void spt_setup_free(struct spt_setup *setup);
bool spt_setup_uses_reserved(const struct spt_setup *setup);

/* stream.c */
void spt_stream_aim(struct spt_ring *ring, struct spt_stretch *stretch);
void spt_stream_note_loss(struct spt_ring *ring, u64 reasons);
void spt_stream_note_progress(const struct spt_ring *ring);
int spt_stream_read(struct spt_ring *ring, struct simple_pt_read *read);
__poll_t spt_stream_poll(struct file *file, poll_table *table);
void spt_wake_readers(void);
void spt_stream_exit(void);

/* text.c */
int spt_text_start(const struct simple_pt_config *config, struct simple_pt_refusal *why);
void spt_text_stop(void);

/* trace.c */
int spt_trace_init(void);
void spt_trace_exit(void);
int spt_trace_configure(const struct file *owner, const struct simple_pt_config *config,
			struct simple_pt_refusal *why);
int spt_trace_start(const struct file *owner, struct simple_pt_refusal *why);
int spt_trace_stop(const struct file *owner, struct simple_pt_refusal *why);
int spt_trace_freeze(struct simple_pt_refusal *why);
int spt_trace_rearm(const struct file *caller, struct simple_pt_refusal *why);
int spt_trace_read(const struct file *caller, struct simple_pt_read *read);
void spt_trace_release(const struct file *owner);
void spt_trace_get_config(struct simple_pt_config *config);
void spt_trace_get_state(struct simple_pt_state *state);
void spt_trace_view(struct spt_view *view);
bool spt_trace_knobs_running(void);

/* trigger.c */
int spt_triggers_attach(const struct spt_setup *setup, struct simple_pt_refusal *why);
void spt_triggers_detach(void);
u64 spt_triggers_untimed(void);

#endif
