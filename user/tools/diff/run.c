// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/checkpoint.h"
#include "tools/analysis/inlined-stacks.h"
#include "tools/diff/identities.h"
#include "tools/diff/run.h"

static struct run *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct run, stacks);
}

static void open_account(struct run *run, struct thread_log *thread_log)
{
	while (run->accounts.count <= COMMON_ACCOUNT)
		*vec_push(&run->accounts) = NULL;
	thread_log->account = run->accounts.count;
	*vec_push(&run->accounts) = thread_log;
}

static struct thread_log *new_thread_log(struct run *run, const struct call_stack *stack)
{
	struct thread_log *thread_log = xcalloc(1, sizeof(*thread_log));

	*thread_log = (struct thread_log){
		.first = stack->now,
		.stack_index = stack->index,
		.first_gap = U64_MAX,
		.began_after_start = run->started && run->started_at <= stack->now.time,
		.window = *vec_slot(&run->windows, stack->index),
	};
	open_account(run, thread_log);
	return *vec_slot(&run->thread_logs, stack->index) = thread_log;
}

static void note_gap(struct thread_log *thread_log)
{
	thread_log->first_gap = min(thread_log->first_gap, thread_log->digest.nr_moves);
}

struct thread_log *thread_log_of(struct run *run, struct call_stack *stack)
{
	struct thread_log *thread_log = stack->data = stack->data ?: new_thread_log(run, stack);

	if (unlikely(thread_log->nr_losses != run->nr_losses))
		note_gap(thread_log);
	thread_log->nr_losses = run->nr_losses;
	thread_log->has_moves |= thread_log->digest.nr_moves > 0;
	if (thread_log->has_moves && (!run->options->from || thread_log->reaches_start))
		thread_log->account = COMMON_ACCOUNT;
	return thread_log;
}

static void set_aside(struct run *run, u32 function, struct function_facts *facts)
{
	if (facts->tally.calls)
		*id_map_slot(&run->set_aside, facts->account, 2 * function) += facts->tally.calls;
	if (facts->tally.instructions)
		*id_map_slot(&run->set_aside, facts->account, 2 * function + 1) +=
			facts->tally.instructions;
	facts->tally = (struct tally){};
}

struct function_facts *facts_in(struct run *run, u32 account, const struct function *function)
{
	struct function_facts *facts = vec_slot(&run->functions, function->id);

	if (likely(facts->account == account))
		return facts;
	if (!facts->treatment) {
		facts->treatment = treatment_of(run, function);
		facts->identity = entry_identity(place_identity(function->place));
	}
	set_aside(run, function->id, facts);
	facts->account = account;
	return facts;
}

bool is_compared(struct run *run, const struct call_stack *stack)
{
	const struct thread_log *thread_log = stack->data;

	return stack_depth(stack) && !thread_log->ignored_depth &&
	       facts_of(run, stack, top_frame(stack)->function)->treatment & TREAT_COMPARED;
}

/* Copies the stack's new frames to the window. Returns the innermost, numbered like move.frame. */
static u32 keep_frames(struct run *run, struct window *window, const struct call_stack *stack)
{
	const struct thread_log *thread_log = stack->data;
	size_t end =
		thread_log->ignored_depth ? thread_log->ignored_depth - 1 : stack->frames.count;

	while (window->open.count < run->stacks.max_depth &&
	       stack->base + window->open.count < end) {
		const struct frame *frame = &stack->frames.items[stack->base + window->open.count];
		u32 caller = window->open.count ? *vec_last(&window->open) : 0;

		if (frame->kind == FRAME_THUNK)
			break;
		*vec_push(&window->frames) =
			(struct window_frame){ frame->function, frame->call, caller };
		*vec_push(&window->open) = window->frames.count;
	}
	return window->open.count ? *vec_last(&window->open) : 0;
}

static void keep_move(struct run *run, const struct call_stack *stack, struct move move)
{
	struct thread_log *thread_log = stack->data;
	struct window *window = thread_log->window;

	if (!window->moves.count)
		window->nr_branches = thread_log->digest.nr_branches;
	move.frame = keep_frames(run, window, stack);
	*vec_push(&window->moves) = move;
	if (window->moves.count < window->size)
		return;
	thread_log->window = NULL;
	run->timeline.is_cut_short = !--run->nr_open_windows;
}

static void note_move(struct run *run, const struct call_stack *stack, struct move move)
{
	struct thread_log *thread_log = stack->data;

	if (unlikely(is_in_window(thread_log)))
		keep_move(run, stack, move);
	digest_add(&thread_log->digest, move.identity, move.kind != MOVE_ENTER);
}

/* The thread has reached the function of --from, so all that it did before is discarded. */
static void start_thread(struct run *run, struct thread_log *thread_log, u64 time)
{
	run->started_at = run->started ? min(run->started_at, time) : time;
	run->started = thread_log->reaches_start = true;
	run->accounts.items[thread_log->account] = NULL;
	open_account(run, thread_log);
	vec_free(&thread_log->digest.windows);
	thread_log->digest = (struct digest){};
	thread_log->first_gap = U64_MAX;
}

void run_reserve_blocks(struct run *run)
{
	pthread_mutex_lock(&run->blocks_lock);
	if (!run->blocks) {
		run->blocks_size = size_by_block(&run->timeline.flow.graph, sizeof(*run->blocks));
		run->blocks = xreserve(run->blocks_size);
	}
	pthread_mutex_unlock(&run->blocks_lock);
}

static void begin(struct stacks *stacks, const struct timeline *timeline)
{
	run_reserve_blocks(from_stacks(stacks));
}

/* A tail call may have ended the frame that made it. */
static bool has_compared_caller(struct run *run, const struct call_stack *stack)
{
	const struct thread_log *thread_log = stack->data;
	const struct frame *frame = top_frame(stack);

	if (stack_depth(stack) == 1)
		return false;
	if (frame->kind == FRAME_TAIL)
		return thread_log->ran_compared;
	return facts_of(run, stack, frame[-1].function)->treatment & TREAT_COMPARED;
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct run *run = from_stacks(stacks);
	struct thread_log *thread_log = thread_log_of(run, stack);
	const struct frame *frame = top_frame(stack);
	u8 treatment = facts_of(run, stack, frame->function)->treatment;
	struct function_facts *facts;

	if (thread_log->ignored_depth)
		return;
	if (frame->kind == FRAME_INTERRUPT || treatment & TREAT_IGNORED) {
		thread_log->ignored_depth = stack->frames.count;
		return;
	}
	if (!is_call(frame))
		return;
	if (treatment & TREAT_AS_START && !thread_log->reaches_start)
		start_thread(run, thread_log, stack->now.time);
	/* A call from compared code is counted even if the callee is not compared. */
	if (!(treatment & TREAT_COMPARED) && !has_compared_caller(run, stack))
		return;
	facts = facts_of(run, stack, frame->function);
	facts->tally.calls++;
	if (treatment & TREAT_COMPARED)
		note_move(run, stack,
			  (struct move){ facts->identity, stack->counters.time, frame->call,
					 frame->function->block, .kind = MOVE_ENTER });
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct thread_log *thread_log = stack->data;
	struct window *window = thread_log->window;

	if (thread_log->ignored_depth == stack->frames.count)
		thread_log->ignored_depth = 0;
	if (window)
		window->open.count = min(window->open.count, stack_depth(stack) - 1);
}

void note_step(struct run *run, struct call_stack *stack, struct step step, u64 time)
{
	const struct block *block = &run->stacks.blocks[step.block];
	u64 place = (u64)block->region << 32 | block->offset;
	struct thread_log *thread_log = stack->data;
	enum move_kind kind = block->kind == BRANCH_CONDITIONAL ? step.taken : MOVE_INDIRECT;

	/* A system call that a signal has restarted counts only once. */
	if (!thread_log->system_call || place != thread_log->system_call - 1)
		facts_of(run, stack, counted_function(stack))->tally.instructions +=
			block->nr_instructions;
	thread_log->system_call =
		block->kind == BRANCH_FAR_CALL ? 1 + place + block->size - block->last_length : 0;
	if (is_decision(block->kind) && step.target)
		note_move(run, stack,
			  (struct move){ branch_identity(run, &run->stacks.functions.names,
							 step.block, kind, step.next),
					 time, step.block, step.next, .kind = kind });
}

static void take_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	struct run *run = from_stacks(stacks);
	struct thread_log *thread_log = thread_log_of(run, stack);
	u64 instructions = 0;

	thread_log->ran_compared = is_compared(run, stack);
	if (!thread_log->ran_compared)
		return;
	for (const struct step *step = steps; step < steps + count; step++) {
		instructions += stacks->blocks[step->block].nr_instructions;
		note_step(run, stack, *step, stack_time_after(stack, instructions));
	}
}

/* Trace that a CPU's stream has lost may have been any thread's. */
static void take_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	struct run *run = from_stacks(stacks);
	bool in_code = gap->cause == GAP_NO_CODE || gap->cause == GAP_MISMATCH;

	if (!in_code && (stack->now.stream->info.cpu >= 0 || !stack->now.thread->id))
		run->nr_losses++;
	note_gap(thread_log_of(run, stack));
}

bool is_thread_compared(const struct run *run, const struct thread_log *thread_log)
{
	return thread_log && thread_log->has_moves &&
	       (!run->options->from || thread_log->reaches_start || thread_log->began_after_start);
}

static void settle_accounts(struct run *run)
{
	vec_slot(&run->functions, run->stacks.functions.all.count);
	for (u32 id = 0; id < run->functions.count; id++)
		set_aside(run, id, &run->functions.items[id]);
	for (size_t i = 0; i < run->set_aside.capacity; i++) {
		const struct id_entry *entry = &run->set_aside.entries[i];
		struct tally *tally = &run->functions.items[entry->second / 2].tally;

		if (entry->first == COMMON_ACCOUNT ||
		    (entry->first && is_thread_compared(run, run->accounts.items[entry->first])))
			*(entry->second % 2 ? &tally->instructions : &tally->calls) += entry->value;
	}
	id_map_free(&run->set_aside);
}

/* Called at the end of the trace, before the threads' remaining frames are popped. */
static void ending(struct stacks *stacks)
{
	struct run *run = from_stacks(stacks);

	vec_for_each(stack, &stacks->all)
		if ((*stack)->data && is_in_window(thread_log_of(run, *stack)))
			keep_move(
				run, *stack,
				(struct move){ .time = (*stack)->counters.time, .kind = MOVE_END });
	run_tally_paths(run);
	settle_accounts(run);
	trace_lineages(run);
	/* The first pass has already reported the guesses. */
	if (run->timeline.quiet)
		memset(stacks->nr_guesses, 0, sizeof(stacks->nr_guesses));
}

/* Frees the fast path's memory, because the other run will need as much. */
static void end(struct stacks *stacks)
{
	struct run *run = from_stacks(stacks);

	timeline_forgo_path_refs(&run->timeline);
	path_hashes_free(&run->paths);
}

/* Only the second pass needs times, unless they say which thread ran when, or what is selected. */
static bool needs_times(const struct trace *trace, const struct selection *selection)
{
	return trace->capture.streams.count != 1 || trace->capture.streams.items->info.cpu >= 0 ||
	       selection->from || selection->to != U64_MAX;
}

void run_init(struct run *run, const char *name, const struct diff_options *options,
	      const struct trace *trace, const struct selection *selection)
{
	static const struct stack_view ops = {
		.begin = begin,
		.enter = enter,
		.leave = leave,
		.steps = take_steps,
		.gap = take_gap,
		.ending = ending,
		.end = end,
	};

	stacks_init(&run->stacks, &ops);
	run->name = name;
	run->options = options;
	pthread_mutex_init(&run->blocks_lock, NULL);
	run->stacks.view.packet_times = !needs_times(trace, selection);
	run->stacks.view.steps_run_ahead = true;
	if (!selection->depth)
		run_take_paths(run);
}

struct window *run_add_window(struct run *run, size_t stack_index, u64 first, u64 size)
{
	struct window *window = xcalloc(1, sizeof(*window));

	if (!run->again) {
		run->again = xcalloc(1, sizeof(*run->again));
		run_init(run->again, run->name, run->options, run->timeline.trace,
			 &run->timeline.selection);
		run->again->stacks.view.packet_times = false;
	}
	*window = (struct window){ first, size,
				   .waits_for_start =
					   run->thread_logs.items[stack_index]->reaches_start };
	run->again->nr_open_windows++;
	return *vec_slot(&run->again->windows, stack_index) = window;
}

int run_again(struct run *run)
{
	struct run *again = run->again;

	if (!again)
		return 0;
	again->timeline = timeline_again(&run->timeline, &again->stacks.view);
	again->timeline.progress = run->timeline.progress;
	return timeline_run_inlined(&again->timeline, &again->inlined, false);
}

static void free_window(struct window *window)
{
	vec_free(&window->moves);
	vec_free(&window->frames);
	vec_free(&window->open);
	free(window);
}

static void free_pass(struct run *run)
{
	vec_for_each(thread_log, &run->thread_logs) {
		if (*thread_log)
			vec_free(&(*thread_log)->digest.windows);
		free(*thread_log);
	}
	vec_for_each(window, &run->windows)
		if (*window)
			free_window(*window);
	vec_free(&run->thread_logs);
	vec_free(&run->windows);
	vec_free(&run->functions);
	vec_free(&run->accounts);
	if (run->blocks)
		unreserve(run->blocks, run->blocks_size);
	path_hashes_free(&run->paths);
	id_map_free(&run->set_aside);
	stacks_free(&run->stacks);
	inlined_code_free(&run->inlined);
	if (run->timeline.trace)
		timeline_free(&run->timeline);
}

void run_free(struct run *run)
{
	if (run->again)
		free_pass(run->again);
	free(run->again);
	free_pass(run);
}
