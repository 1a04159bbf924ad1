// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/mman.h>

#include "lib/base/build-id.h"
#include "lib/format/perf/sideband.h"

/*
 * The kernel starts a thread's trace before it records the switch in, and stops it after it records
 * the switch out. So a CPU counts as vacated only at that thread's last record, and any later trace
 * belongs to the next thread.
 */
struct cpu_state {
	s32 cpu;
	bool known; /* a switch has been reported */
	u32 tid;
	u64 vacated_at; /* or 0 */
	bool preempted;
};

static u64 task_id(u32 id)
{
	return id == PERF_NO_TASK ? 0 : id;
}

static struct task_event task_event(enum sideband_kind kind, u64 time, u32 pid, u32 tid)
{
	return (struct task_event){
		.sideband = { .kind = kind, .time = time, .pid = task_id(pid), .tid = task_id(tid) }
	};
}

static struct cpu_state *cpu_state(struct perf_sideband *sideband, s32 cpu)
{
	void **state = table_slot(&sideband->cpus, &cpu, sizeof(cpu));

	if (!*state)
		*state = xmemdup(&(struct cpu_state){ .cpu = cpu }, sizeof(struct cpu_state),
				 sizeof(struct cpu_state));
	return *state;
}

static void report_switch(struct perf_sideband *sideband, struct cpu_state *state, u64 time,
			  u32 pid, u32 tid, bool vacant)
{
	struct task_event event =
		task_event(SIDEBAND_SWITCH, state->known ? time : BEFORE_TRACE, pid, tid);

	event.sideband.cpu = state->cpu;
	event.sideband.preempted = state->preempted;
	event.sideband.vacant = vacant;
	sideband->handle(sideband->context, &event);
	*state = (struct cpu_state){ .cpu = state->cpu, .known = true, .tid = tid };
}

static void report_vacancy(struct perf_sideband *sideband, struct cpu_state *state, u64 before)
{
	if (state->known && state->vacated_at && state->vacated_at < before)
		report_switch(sideband, state, state->vacated_at, 0, 0, true);
}

static void run_thread(struct perf_sideband *sideband, const struct perf_sample *sample, u32 pid,
		       u32 tid)
{
	struct cpu_state *state = cpu_state(sideband, sample->cpu);

	report_vacancy(sideband, state, sample->time);
	if (!state->known || state->tid != tid)
		report_switch(sideband, state, sample->time, pid, tid, false);
	state->vacated_at = 0;
}

static void take_switch(struct perf_sideband *sideband, const struct perf_event_header *record,
			const struct perf_sample *sample)
{
	const struct perf_thread_record *other = (const void *)record;
	struct cpu_state *state = cpu_state(sideband, sample->cpu);
	bool out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	bool sees_all = record->type == PERF_RECORD_SWITCH_CPU_WIDE;

	if (!state->known && out)
		run_thread(sideband, sample, sample->pid, sample->tid);
	else if (!state->known && sees_all)
		run_thread(sideband, sample, other->pid, other->tid);
	if (out) {
		state->vacated_at = sample->time;
		state->preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	} else if (sees_all) {
		/* Nobody else can have run in between. */
		report_switch(sideband, state, min(state->vacated_at ?: U64_MAX, sample->time),
			      sample->pid, sample->tid, false);
	} else {
		run_thread(sideband, sample, sample->pid, sample->tid);
	}
}

static void follow_cpu(struct perf_sideband *sideband, const struct perf_event_header *record,
		       const struct perf_sample *sample)
{
	const struct perf_thread_record *started = (const void *)record;

	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		take_switch(sideband, record, sample);
		break;
	case PERF_RECORD_ITRACE_START:
		run_thread(sideband, sample, started->pid, started->tid);
		break;
	case PERF_RECORD_EXIT:
		/* The thread's events end here, so there may be no record of its going out. */
		cpu_state(sideband, sample->cpu)->vacated_at = sample->time;
		break;
	case PERF_RECORD_AUX:
		if (cpu_state(sideband, sample->cpu)->vacated_at)
			cpu_state(sideband, sample->cpu)->vacated_at = sample->time;
		break;
	default:
		break;
	}
}

static void take_mapping(struct perf_sideband *sideband, const struct perf_event_header *record,
			 const struct perf_sample *sample)
{
	const struct perf_mmap_record *old = (const void *)record;
	const struct perf_mmap2_record *new = (const void *)record;
	struct task_event event = task_event(SIDEBAND_MMAP, sample->time, old->pid, old->tid);
	__autofree char *build_id = NULL;

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA ||
	    sample->cpumode >= PERF_RECORD_MISC_GUEST_KERNEL)
		return;
	if (sample->cpumode == PERF_RECORD_MISC_KERNEL)
		event.sideband.kind = SIDEBAND_KERNEL;
	event.sideband.address = old->address;
	event.sideband.length = old->length;
	event.sideband.offset = old->offset;
	event.sideband.path = old->path;
	if (record->type == PERF_RECORD_MMAP2) {
		/* Some writers give no protection, and some do not mark data. */
		if (new->protection && !(new->protection &PROT_EXEC))
			return;
		event.sideband.path = new->path;
		event.sideband.writable = !!(new->protection &PROT_WRITE);
		if (!(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
			event.file =
				(struct file_identity){ new->major, new->minor, new->inode, 0 };
		else if (new->build_id_size)
			build_id = build_id_text(new->build_id,
						 min(new->build_id_size, PERF_MAX_BUILD_ID_SIZE));
	}
	if (!strcmp(event.sideband.path, "//anon"))
		event.sideband.path = "[anon]";
	event.sideband.build_id = build_id;
	sideband->handle(sideband->context, &event);
}

static void take_comm(struct perf_sideband *sideband, const struct perf_comm_record *record,
		      u64 time)
{
	bool exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	struct task_event event =
		task_event(exec ? SIDEBAND_EXEC : SIDEBAND_COMM, time, record->pid, record->tid);

	event.sideband.comm = record->comm;
	sideband->handle(sideband->context, &event);
}

static void take_task(struct perf_sideband *sideband, const struct perf_task_record *record,
		      u64 time)
{
	bool fork = record->header.type == PERF_RECORD_FORK;
	struct task_event event =
		task_event(fork ? SIDEBAND_FORK : SIDEBAND_EXIT, time, record->pid, record->tid);

	if (fork) {
		/* perf synthesised this for an existing process, which has its own mappings. */
		if (record->header.misc & PERF_RECORD_MISC_FORK_EXEC || time == BEFORE_TRACE)
			return;
		event.sideband.parent_pid = task_id(record->parent_pid);
		event.sideband.parent_tid = task_id(record->parent_tid);
	}
	sideband->handle(sideband->context, &event);
}

static void take_loss(struct perf_sideband *sideband, const struct perf_lost_record *record,
		      const struct perf_sample *sample)
{
	struct task_event event = task_event(SIDEBAND_LOST, sample->time, 0, 0);

	event.sideband.cpu = max(sample->cpu, 0);
	event.sideband.count = record->count;
	sideband->handle(sideband->context, &event);
}

static void take_poke(struct perf_sideband *sideband, const struct perf_text_poke_record *record,
		      u64 time)
{
	struct task_event event = task_event(SIDEBAND_PATCH, time, 0, 0);

	event.sideband.address = record->address;
	event.sideband.old_bytes = (struct bytes){ record->bytes, record->old_length };
	event.sideband.new_bytes =
		(struct bytes){ record->bytes + record->old_length, record->new_length };
	sideband->handle(sideband->context, &event);
}

/*
 * The record holds no code. A trampoline, the other kind of symbol, gets its code
 * from text pokes.
 */
static void take_bpf_program(struct perf_sideband *sideband,
			     const struct perf_ksymbol_record *record, u64 time)
{
	struct task_event place = task_event(SIDEBAND_KERNEL, time, 0, 0), name;

	if (record->type != PERF_RECORD_KSYMBOL_TYPE_BPF ||
	    record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return;
	place.sideband.address = record->address;
	place.sideband.length = record->length;
	name = place;
	place.sideband.path = "[bpf]";
	name.sideband.kind = SIDEBAND_SYMBOL;
	name.sideband.name = record->name;
	sideband->handle(sideband->context, &place);
	sideband->handle(sideband->context, &name);
}

void perf_sideband_take(struct perf_sideband *sideband, const struct perf_event_header *record,
			const struct perf_sample *sample)
{
	if (!sideband->ignores_switches && sample->cpu >= 0)
		follow_cpu(sideband, record, sample);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		take_mapping(sideband, record, sample);
		break;
	case PERF_RECORD_COMM:
		take_comm(sideband, (const void *)record, sample->time);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_task(sideband, (const void *)record, sample->time);
		break;
	case PERF_RECORD_TEXT_POKE:
		take_poke(sideband, (const void *)record, sample->time);
		break;
	case PERF_RECORD_KSYMBOL:
		take_bpf_program(sideband, (const void *)record, sample->time);
		break;
	case PERF_RECORD_LOST:
		take_loss(sideband, (const void *)record, sample);
		break;
	default:
		break;
	}
}

void perf_sideband_finish(struct perf_sideband *sideband)
{
	for (size_t i = 0; i < sideband->cpus.capacity; i++)
		if (sideband->cpus.entries[i].value)
			report_vacancy(sideband, sideband->cpus.entries[i].value, U64_MAX);
	table_free(&sideband->cpus, free);
}
