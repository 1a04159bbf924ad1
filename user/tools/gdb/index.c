// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "tools/gdb/index.h"
#include "tools/views/crashes.h"

/*
 * A thread_run ends once other threads have run this many instructions. Up to that, it is cheap to
 * scan for the thread's next instruction.
 */
#define MAX_PAUSE_IN_RUN BIT(16)
/* Linux gives no thread an ID as high as this. */
#define FIRST_SPARE_ID 5000000

struct indexer {
	struct survey survey;
	struct trace_index *index;
	const struct graph *graph;
	struct crashes crashes;
	struct table programs; /* by process ID: its latest program */
	u64 total_bytes;
	struct indexed_crash kernel_crash;
};

static struct indexer *from_survey(struct survey *survey)
{
	return container_of(survey, struct indexer, survey);
}

/* A second main thread in one process means an exec or a reused ID, and so a new program. */
static void add_thread(struct indexer *indexer, struct traced_thread *traced,
		       const struct moment *now)
{
	struct trace_index *index = indexer->index;
	const struct thread *thread = now->thread;
	struct program **program = (struct program **)table_slot(&indexer->programs, &thread->pid,
								 sizeof(thread->pid));
	bool is_main = thread->id && thread->tid == thread->pid;

	if (!*program || (is_main && (*program)->main_thread)) {
		if (*program)
			(*program)->is_replaced = true;
		*program = xcalloc(1, sizeof(**program));
		**program = (struct program){ thread->pid, .first_thread = traced };
		*vec_push(&index->programs) = *program;
	}
	if (is_main)
		(*program)->main_thread = thread;
	traced->thread = thread;
	traced->program = *program;
	traced->exit_time = U64_MAX;
	traced->id = thread->tid ?:
				   (index->trace->image.threads.count ? FIRST_SPARE_ID : 1) +
				     stream_index(index->trace, now->stream);
	*vec_push(&index->threads) = traced;
}

static struct traced_thread *note_run(struct indexer *indexer, const struct moment *now, u32 block,
				      u64 from, u64 to)
{
	struct traced_thread *traced = index_thread(indexer->index, now->thread, now->stream);
	struct program *program;

	if (!traced->thread)
		add_thread(indexer, traced, now);
	if (!traced->runs.count || from - vec_last(&traced->runs)->to > MAX_PAUSE_IN_RUN)
		vec_push(&traced->runs)->from = from;
	vec_last(&traced->runs)->to = to;
	traced->stream = now->stream;
	traced->last.after = 0;
	traced->is_in_kernel = is_kernel_block(indexer->graph, block);
	traced->ran_in_kernel |= traced->is_in_kernel;
	program = traced->program;
	program->instructions += to - from;
	if (traced->is_in_kernel && program->ran_in_user_mode)
		return traced;
	program->mode = indexer->graph->blocks[block].mode;
	program->changes_space |= program->space && program->space != now->space;
	program->space = now->space;
	program->ran_in_user_mode = !traced->is_in_kernel;
	if (!traced->is_in_kernel)
		traced->last_in_user_mode.after = 0;
	return traced;
}

static void take_steps(struct survey *survey, const struct call_stack *stack,
		       const struct step *steps, size_t count, u64 from, u64 to)
{
	struct indexer *indexer = from_survey(survey);

	note_run(indexer, &stack->now, steps[count - 1].block, from, to);
	crashes_step(&indexer->crashes, &stack->now, &steps[count - 1]);
}

static void take_path_refs(struct survey *survey, const struct call_stack *stack,
			   const struct path_ref_run *run, u64 from, u64 to)
{
	if (from < to)
		note_run(from_survey(survey), &stack->now, run->end[-1].block, from, to);
}

/* If several events follow one instruction, only the first has the thread's address. */
static struct traced_thread *note_arrival(struct indexer *indexer, const struct moment *now,
					  u64 address, u64 at)
{
	struct traced_thread *traced = index_thread(indexer->index, now->thread, now->stream);

	if (!traced->thread)
		return NULL;
	if (!traced->last.after)
		traced->last = (struct arrival){ vec_last(&traced->runs)->to, at, address };
	if (!traced->is_in_kernel)
		traced->last_in_user_mode = traced->last;
	return traced;
}

static void take_event(struct survey *survey, const struct call_stack *stack,
		       const struct flow_event *event, u64 at)
{
	struct indexer *indexer = from_survey(survey);
	const struct capture_crash *crash = &indexer->index->trace->capture.crash;
	struct traced_thread *traced;

	crashes_event(&indexer->crashes, &stack->now, event);
	if (event->kind != FLOW_INTERRUPT &&
	    (event->kind != FLOW_DISABLE ||
	     !(event->transfer.from || event->transfer.asynchronous)))
		return;
	traced = note_arrival(indexer, &stack->now, event->transfer.from, at);
	if (traced && has_crashed(crash) && traced->last.address == crash->address &&
	    stack->now.stream->info.cpu == (s64)crash->cpu)
		indexer->kernel_crash = (struct indexed_crash){ traced, .arrival = traced->last };
}

static void take_gap(struct survey *survey, const struct call_stack *stack, const struct gap *gap,
		     u64 at)
{
	struct indexer *indexer = from_survey(survey);
	struct trace_index *index = indexer->index;
	const struct moment *now = &stack->now;

	crashes_gap(&indexer->crashes, now, gap);
	gap_log_add(&index->gap_log, now->stream, gap);
	*vec_push(&index->gaps) =
		(struct indexed_gap){ at, index_thread(index, now->thread, now->stream),
				      now->stream, *gap };
	if (gap->cause == GAP_NO_CODE)
		note_arrival(indexer, now, gap->address, at);
}

static void show_progress(struct survey *survey, u64 bytes)
{
	progress_show("decoding", bytes, from_survey(survey)->total_bytes);
}

/*
 * The emulator gives a thread's exit the time of its last instruction, even if the thread then
 * slept until its process ended. Such an exit is recorded after the process's status, and is
 * ignored here.
 */
static void note_exits(struct trace_index *index)
{
	__autotable struct table statuses = {}, exits = {};

	vec_for_each(event, &index->trace->capture.events)
		if (event->kind == SIDEBAND_STATUS && event->time)
			*table_slot(&statuses, &event->pid, sizeof(event->pid)) = event;
	vec_for_each(event, &index->trace->capture.events) {
		const struct sideband_event *status =
			table_get(&statuses, &event->pid, sizeof(event->pid));

		if (event->kind == SIDEBAND_EXIT && (!status || event->sequence < status->sequence))
			*table_slot(&exits, &event->tid, sizeof(event->tid)) = event;
	}
	vec_for_each(traced, &index->threads) {
		const struct sideband_event *exit =
			table_get(&exits, &(*traced)->thread->tid, sizeof(u64));

		if (exit)
			(*traced)->exit_time = exit->time;
	}
}

static void note_signals(struct indexer *indexer)
{
	crashes_conclude(&indexer->crashes);
	vec_for_each(followed, &indexer->crashes.followed) {
		const struct crash_site *site = *followed;
		struct traced_thread *traced =
			index_thread(indexer->index, site->now.thread, site->now.stream);

		if (traced->thread)
			*vec_push(&indexer->index->crashes) =
				(struct indexed_crash){ traced, traced->last_in_user_mode,
							site->status->signal,
							describe_crash(site) };
	}
}

/* If no event has the crash's address, blames the thread that last ran on the crashed CPU. */
static void note_kernel_crash(struct indexer *indexer)
{
	struct trace_index *index = indexer->index;
	const struct capture_crash *record = &index->trace->capture.crash;
	struct indexed_crash crash = indexer->kernel_crash;

	if (!has_crashed(record) || index->crashes.count)
		return;
	vec_for_each(each, &index->threads)
		if (!crash.arrival.after && (*each)->stream->info.cpu == (s64)record->cpu &&
		    (!crash.thread ||
		     vec_last(&(*each)->runs)->to > vec_last(&crash.thread->runs)->to))
			crash.thread = *each;
	if (!crash.thread) {
		notice("the crash was on CPU %llu, of which nothing could be decoded", record->cpu);
		return;
	}
	crash.signal = record->signal;
	crash.text = xasprintf("CPU %llu crashed (%s) at %#llx", record->cpu,
			       record->cause ?: "cause unknown", record->address);
	*vec_push(&index->crashes) = crash;
}

int index_build(struct trace_index *index, struct iter *iter)
{
	const struct trace *trace = iter->timeline.trace;
	struct indexer indexer = {
		.survey = { take_steps, take_path_refs, take_event, take_gap,
			    .progress = show_progress },
		.index = index,
		.graph = &iter->timeline.flow.graph,
		.crashes.needs_no_stacks = true,
	};
	int error;

	index->trace = index->gap_log.trace = trace;
	index->by_index = xcalloc(iter->buffer.stacks.nr_threads, sizeof(*index->by_index));
	vec_for_each(stream, &trace->capture.streams)
		indexer.total_bytes += stream->bytes.size;
	crashes_begin(&indexer.crashes, &iter->timeline);
	error = iter_survey(iter, &indexer.survey, 0, U64_MAX);
	progress_clear();
	index->instructions = iter->buffer.end.instructions;
	index->bytes = iter->timeline.totals.bytes;
	gap_log_summarise(&index->gap_log, NULL);
	note_exits(index);
	note_signals(&indexer);
	note_kernel_crash(&indexer);
	crashes_free(&indexer.crashes);
	table_free(&indexer.programs, NULL);
	return error;
}

void index_free(struct trace_index *index)
{
	vec_free_each(&index->threads, traced, vec_free(&(*traced)->runs));
	vec_free_each(&index->programs, program, free(*program));
	vec_free_each(&index->crashes, crash, free(crash->text));
	vec_free(&index->gaps);
	gap_log_free(&index->gap_log);
	free(index->by_index);
}
