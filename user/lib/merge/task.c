// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/task.h"

void task_worker_init(struct task_worker *worker, const struct task_plan *plan)
{
	*worker = (struct task_worker){
		.plan = plan,
		.flow = flow_worker_new(plan->flow),
		.scratch = plan->by_chunk ? xcalloc(1, plan->by_chunk->scratch_size) : NULL,
	};
}

void task_worker_free(struct task_worker *worker)
{
	if (worker->scratch)
		worker->plan->by_chunk->free_scratch(worker->scratch);
	free(worker->scratch);
	flow_worker_free(worker->flow);
	time_bounder_free(&worker->bounder);
}

bool task_next_run(const struct task_plan *plan, const struct task *task,
		   const struct path_ref_range *range, u32 index, struct path_ref_run *run)
{
	const struct path_ref *first = task->refs.list.items + range->index;
	const struct path_ref *end = first + range_length(range);

	first = run->end ?: first;
	if (first == end)
		return false;
	*run = (struct path_ref_run){
		.first = first,
		.end = first + min(end - first, (long)MAX_RUN_LENGTH),
		.summaries = plan->summaries,
		.edges = task->refs.edges.items,
		.first_edge = task->refs.first_edges.items[index],
		.end_edge = task->refs.first_edges.items[index + 1],
		.index = index,
		.cursor = run->cursor,
		.partial = task->has_partial ? task->partial : NULL,
	};
	return true;
}

static bool find_refs(const struct task_plan *plan, struct task *task, bool may_read_symbols)
{
	return path_refs_find(&task->refs, plan->summaries, &task->batch, may_read_symbols,
			      plan->needs_edges);
}

static void draw_curve(struct task_worker *worker, struct task *task, const struct moment *start,
		       u64 earlier_cycles)
{
	const struct task_plan *plan = worker->plan;
	struct time_request request = {
		.flow = plan->flow,
		.chunk = &task->job.chunk,
		.batch = &task->batch,
		.summaries = plan->summaries,
		.refs = task->refs.list.items,
		.start = { .ticks = start->ticks, .cycles = start->cycles - earlier_cycles },
		.held_bits = task->job.held_bits,
		.needs_spacing = plan->needs_spacing || !task->job.chunk.as_path_refs,
	};

	time_bounder_run(&worker->bounder, &request, &task->curve);
	task->has_curve = true;
}

static void suppose_start(struct task *task)
{
	const struct timestamp *first = task->batch.timestamps.items;
	struct moment *start = &task->supposed_start;

	*start = (struct moment){ task->job.chunk.span.stream, .time = task->job.time };
	if (task->batch.timed)
		moment_advance(start, first->ticks);
}

/* Moves along the curve just as the merge will. */
static void find_partial(struct task_worker *worker, struct task *task, struct moment now)
{
	const struct task_plan *plan = worker->plan;
	const u64 *position = task->curve.event_positions.items;
	struct time_cursor cursor;
	u32 nr_runs = 0;

	task->has_partial = false;
	if (!task->job.chunk.as_path_refs || !plan->by_chunk)
		return;
	task->partial = task->partial ?: xcalloc(1, plan->by_chunk->partial_size);
	if (plan->by_chunk->begin && !plan->by_chunk->begin(plan->view, task->partial))
		return;
	time_cursor_begin(&cursor, task->has_curve ? &task->curve : NULL, task->batch.timed, 0,
			  &now);
	for (size_t i = 0; i < task->batch.events.count; i++) {
		const struct flow_event *event = &task->batch.events.items[i];
		struct path_ref_run run = { .cursor = &cursor };

		if (event->kind != FLOW_PATH_REFS)
			continue;
		if (task->has_curve)
			time_cursor_seek(&cursor, &now, position[i]);
		time_cursor_pass_wait(&cursor, &now);
		for (; task_next_run(plan, task, &event->path_refs, nr_runs, &run); nr_runs++) {
			u64 end = now.position + run_instructions(&run);

			plan->by_chunk->path_refs(plan->view, worker->scratch, task->partial, &now,
						  &run);
			time_cursor_seek(&cursor, &now, end);
		}
	}
	if (plan->by_chunk->end)
		plan->by_chunk->end(worker->scratch, task->partial);
	task->has_partial = true;
}

void task_run(struct task_worker *worker, struct task *task)
{
	const struct task_plan *plan = worker->plan;
	const struct chunk *chunk = &task->job.chunk;

	flow_decode(worker->flow, chunk, &task->batch);
	task->has_curve = task->has_partial = false;
	task->has_refs = !chunk->as_path_refs || find_refs(plan, task, false);
	if (!chunk->listed || !task->has_refs || (plan->adds_events && !chunk->as_path_refs))
		return;
	suppose_start(task);
	if (!plan->packet_times)
		draw_curve(worker, task, &task->supposed_start, 0);
	find_partial(worker, task, task->supposed_start);
}

void task_complete_flow(struct task_worker *worker, struct task *task)
{
	if (task->has_refs || find_refs(worker->plan, task, true))
		return;
	task->job.chunk.as_path_refs = false;
	task_run(worker, task);
}

void task_complete_times(struct task_worker *worker, struct task *task, const struct moment *start,
			 u64 earlier_cycles)
{
	bool is_right = task->has_curve && start->ticks == task->supposed_start.ticks &&
			start->cycles == earlier_cycles;

	if (!is_right)
		draw_curve(worker, task, start, earlier_cycles);
	if (!is_right || !task->has_partial || start->time != task->supposed_start.time)
		find_partial(worker, task, *start);
}

void task_free(const struct task_plan *plan, struct task *task)
{
	if (task->partial)
		plan->by_chunk->free_partial(task->partial);
	free(task->partial);
	path_refs_free(&task->refs);
	flow_batch_free(&task->batch);
	time_curve_free(&task->curve);
	free(task);
}
