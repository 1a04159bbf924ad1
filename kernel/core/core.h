/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From the top down.  The folders beside this one each have a header that describes them.
 *
 *   device.c              requests; simple-pt/knobs.c is the other way to make them
 *   trace.c               who owns the trace; configure, start and stop
 *   config.c  setup.c     what may be asked for; the process and the files that it names
 *   freeze.c  read.c      holding all CPUs still; handing a ring to its reader
 *   cpu.c                 each CPU's state, over struct spt_hardware
 *   ring.c    stream.c    each CPU's memory (buffer.c); where in it a stream goes on
 *   hook.c                tracepoints and kprobes, by name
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
#include "core/hardware.h"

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

/* read.c */
int spt_read(struct spt_ring *ring, struct simple_pt_read *read);
__poll_t spt_poll(struct file *file, poll_table *table);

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
bool spt_stream_needs_reader(const struct spt_ring *ring);
void spt_stream_wait(struct file *file, poll_table *table);
void spt_wake_readers(void);
void spt_stream_exit(void);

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

#endif
