// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>
#include <string.h>

#include "tools/diff/run.h"

/* A program makes the same few moves again and again. */
struct recent_moves {
	struct {
		u32 to;
		u32 token; /* 0 if there is none */
	} branches[2];	   /* by step.taken */
	const struct function *entered;
	u32 entry_token;
};

enum regard {
	REGARD_KNOWN = 1,
	REGARD_WATCHED = 2,
	REGARD_IGNORED = 4, /* with all that it calls */
	REGARD_START = 8,
};

/* Their paths depend on how addresses are aligned, on the clock, and on which thread came first. */
static const char *const system_files[] = {
	"ld-*.so*",	   "ld.so*",	   "libc.so*", "libc-[0-9]*.so", "libc.musl*",
	"libpthread*.so*", "libgcc_s.so*", "\\[vdso]", "\\[vsyscall]",	 NULL,
};

/* The same code in a static program, and the stubs that bind lazily. */
static const char *const system_functions[] = {
	"*@plt",    "__str*",	 "__stp*",	 "__mem*",     "__rawmemchr*", "__wcs*",
	"__wmem*",  "pthread_*", "__pthread_*",	 "__lll_*",    "__futex_*",    "_dl_*",
	"__libc_*", "__nptl_*",	 "start_thread", "__tunable*", NULL,
};

static const char *const scheduler_functions[] = {
	"schedule", "__schedule", "preempt_schedule*", "__cond_resched", NULL,
};

static struct run *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct run, stacks);
}

static bool matches(const char *const *patterns, const char *name)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}

static bool is_named(const char *const *names, size_t count, const struct function *function)
{
	const struct selection selection = { .functions = { .items = (const char **)names,
							    .count = count } };

	return names_function(&selection, function->name, function->place.symbol);
}

static bool is_in_kernel(const struct run *run, const struct call_stack *stack,
			 const struct function *function)
{
	u64 start;

	return image_locate(&run->timeline.trace->image, stack->now.space,
			    run->stacks.blocks[function->block].region, &start) &&
	       (s64)start < 0;
}

static u8 judge(const struct run *run, const struct call_stack *stack,
		const struct function *function)
{
	const struct diff_options *options = run->options;
	bool kernel = is_in_kernel(run, stack, function);
	u8 regard = REGARD_KNOWN;

	if (options->system || !(kernel || matches(system_files, function->file->whole.name) ||
				 matches(system_functions, function->name)))
		regard |= REGARD_WATCHED;
	if (is_named(options->ignored.items, options->ignored.count, function) ||
	    (kernel && matches(scheduler_functions, function->name)))
		regard |= REGARD_IGNORED;
	if (options->from && is_named(&options->from, 1, function))
		regard |= REGARD_START;
	return regard;
}

static u8 regard_of(struct run *run, const struct call_stack *stack, const struct frame *frame)
{
	u8 *regard = vec_slot(&run->regard, frame->function->id);

	if (unlikely(!*regard))
		*regard = judge(run, stack, frame->function);
	return *regard;
}

static u64 mix(u64 hash, u64 value)
{
	hash = (hash ^ value) * GOLDEN_RATIO_64;
	return hash ^ hash >> 32;
}

u64 place_identity(struct place place)
{
	if (!place.symbol)
		return 0;
	return mix(mix(0, place.named ? hash_bytes(place.symbol->name, place.symbol->name_length) :
					place.symbol->size),
		   place.offset);
}

/* An interrupt cuts a block in two, so a branch is known by its own place and not the block's. */
static u64 identify_move(struct run *run, const struct move *move)
{
	const struct block *block = &run->stacks.blocks[move->from];
	struct names *names = &run->stacks.functions.names;
	u64 identity;

	if (move->kind == MOVE_ENTER)
		return mix(place_identity(move->function->place), move->kind);
	identity =
		place_identity(place_in_block(names, move->from, block->size - block->last_length));
	if (move->kind == MOVE_INDIRECT)
		identity = mix(identity, place_identity(place_in_block(names, move->to, 0)));
	return mix(identity, move->kind);
}

static u32 token_of(struct run *run, struct move move, bool compared)
{
	u32 key[] = { move.from, move.to, move.kind, compared, move.counts, move.starts };
	void **slot = table_slot(&run->move_numbers, key, sizeof(key));

	if (!*slot) {
		*slot = (void *)(FIRST_MOVE + run->moves.count);
		move.identity = compared ? identify_move(run, &move) | 1 : 0;
		*vec_push(&run->moves) = move;
	}
	return (size_t)*slot;
}

static struct thread_log *thread_log_of(struct run *run, struct call_stack *stack)
{
	struct thread_log *thread_log = stack->data;

	if (likely(thread_log))
		return thread_log;
	thread_log = xcalloc(1, sizeof(*thread_log));
	thread_log->sequence.spool = run->spool;
	thread_log->first = stack->now;
	thread_log->began_after_start = run->started;
	*vec_slot(&run->thread_logs, stack_index(&run->stacks, stack)) = stack->data = thread_log;
	return thread_log;
}

/* A time with every move would nearly double the size of a sequence. */
#define LEAST_NOTED_TIME 64

static void note(struct run *run, const struct call_stack *stack, u32 token)
{
	struct thread_log *thread_log = stack->data;

	if (unlikely(thread_log->nr_losses != run->nr_losses))
		sequence_add(&thread_log->sequence, TOKEN_GAP, 0);
	if (stack->counters.time - thread_log->time >= LEAST_NOTED_TIME) {
		sequence_add(&thread_log->sequence, TOKEN_TIME,
			     stack->counters.time - thread_log->time);
		thread_log->time = stack->counters.time;
	}
	sequence_add(&thread_log->sequence, token, thread_log->instructions);
	thread_log->nr_losses = run->nr_losses;
	thread_log->instructions = 0;
}

/* A call out of the watched code counts too, although nothing in it is compared. */
static u32 entry_token(struct run *run, const struct call_stack *stack, u8 regard)
{
	const struct frame *frame = top_frame(stack);
	struct recent_moves *recent = vec_slot(&run->recent, frame->call);
	bool compared = is_call(frame) && regard & REGARD_WATCHED;
	struct move move = {
		.function = frame->function,
		.from = frame->call,
		.to = frame->function->block,
		.kind = MOVE_ENTER,
		.starts = is_call(frame) && regard & REGARD_START,
	};

	if (frame->kind == FRAME_CALLED && frame->call && recent->entered == frame->function)
		return recent->entry_token;
	move.counts = compared || (is_call(frame) && stack_depth(stack) > 1 &&
				   regard_of(run, stack, frame - 1) & REGARD_WATCHED);
	if (frame->kind != FRAME_CALLED)
		return token_of(run, move, compared);
	recent->entered = frame->function;
	recent->entry_token = token_of(run, move, compared);
	return recent->entry_token;
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct run *run = from_stacks(stacks);
	struct thread_log *thread_log = thread_log_of(run, stack);
	const struct frame *frame = top_frame(stack);
	u8 regard = regard_of(run, stack, frame);

	if (thread_log->blind_depth)
		return;
	if (frame->kind == FRAME_INTERRUPT || regard & REGARD_IGNORED) {
		thread_log->blind_depth = stack->frames.count;
		return;
	}
	if (is_call(frame) && regard & REGARD_START)
		run->started = thread_log->reaches_start = true;
	thread_log->has_moves |= is_call(frame) && regard & REGARD_WATCHED;
	note(run, stack, entry_token(run, stack, regard));
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct thread_log *thread_log = stack->data;

	if (!thread_log->blind_depth)
		note(from_stacks(stacks), stack, TOKEN_LEAVE);
	else if (thread_log->blind_depth == stack->frames.count)
		thread_log->blind_depth = 0;
}

static u32 branch_token(struct run *run, const struct call_stack *stack, const struct step *step)
{
	__auto_type recent = &vec_slot(&run->recent, step->block)->branches[step->taken];
	bool conditional = run->stacks.blocks[step->block].kind == BRANCH_CONDITIONAL;

	if (unlikely(!recent->token || recent->to != step->next)) {
		struct move move = {
			.function = top_frame(stack)->function,
			.from = step->block,
			.to = step->next,
			.kind = conditional ? step->taken : MOVE_INDIRECT,
		};

		recent->to = step->next;
		recent->token = token_of(run, move, true);
	}
	return recent->token;
}

/* Where any other branch leads follows from the code and from the calls before it. */
static bool is_decision(enum branch_kind kind)
{
	return kind == BRANCH_CONDITIONAL || kind == BRANCH_INDIRECT_JUMP ||
	       kind == BRANCH_INDIRECT_CALL;
}

static void take_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	struct run *run = from_stacks(stacks);
	struct thread_log *thread_log = thread_log_of(run, stack);

	if (thread_log->blind_depth || !(regard_of(run, stack, top_frame(stack)) & REGARD_WATCHED))
		return;
	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &stacks->blocks[step->block];

		/* A signal may restart a system call. */
		if (step->address != thread_log->system_call)
			thread_log->instructions += block->nr_instructions;
		thread_log->system_call = block->kind == BRANCH_FAR_CALL ?
						  step->address + block->size - block->last_length :
						  0;
		if (!is_decision(block->kind) || !step->target)
			continue;
		thread_log->has_moves = true;
		note(run, stack, branch_token(run, stack, step));
	}
}

/* What a CPU's stream has lost may be of any thread. */
static void take_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	struct run *run = from_stacks(stacks);
	bool in_code = gap->cause == GAP_NO_CODE || gap->cause == GAP_MISMATCH;

	if (!in_code && (stack->now.stream->info.cpu >= 0 || !stack->now.thread->id))
		run->nr_losses++;
	sequence_add(&thread_log_of(run, stack)->sequence, TOKEN_GAP, 0);
}

/* IDs rise from that of the first process until they wrap. */
static int order_by_age(const void *left, const void *right, void *first)
{
	const struct sideband_event *a = left, *b = right;

	return compare(a->tid - *(u64 *)first, b->tid - *(u64 *)first);
}

/* Thread IDs differ from run to run, but who began whom, and in which order, does not. */
static void trace_lineages(struct run *run)
{
	const struct capture *capture = &run->timeline.trace->capture;
	struct table lineages = {}, nr_children = {};
	VEC(struct sideband_event) forks = {};

	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_FORK)
			*vec_push(&forks) = *event;
	/* The emulator hears of a thread when that first runs, which may be out of turn. */
	if (capture->header.emulated && forks.count)
		qsort_r(forks.items, forks.count, sizeof(*forks.items), order_by_age,
			&capture->events.items->pid);
	vec_for_each(event, &forks) {
		size_t parent, child;
		void **count;

		parent = (size_t)table_get(&lineages, &event->parent_tid, sizeof(u64));
		count = table_slot(&nr_children, &event->parent_tid, sizeof(u64));
		*count = (void *)((size_t)*count + 1);
		child = mix(parent, (size_t)*count);
		*table_slot(&lineages, &event->tid, sizeof(u64)) = (void *)child;
	}
	vec_for_each(thread_log, &run->thread_logs)
		if (*thread_log)
			(*thread_log)->lineage = (size_t)table_get(
				&lineages, &(*thread_log)->first.thread->tid, sizeof(u64));
	table_free(&lineages, NULL);
	table_free(&nr_children, NULL);
	vec_free(&forks);
}

/* The frames that are still open stay so in the sequences, to show where each thread ended. */
static void ending(struct stacks *stacks)
{
	struct run *run = from_stacks(stacks);

	vec_for_each(stack, &stacks->all)
		if ((*stack)->data)
			note(run, *stack, TOKEN_END);
	stacks->ops.leave = NULL;
	trace_lineages(run);
}

void run_init(struct run *run, const char *name, const struct diff_options *options,
	      struct spool *spool)
{
	static const struct stack_view ops = {
		.enter = enter,
		.leave = leave,
		.steps = take_steps,
		.gap = take_gap,
		.ending = ending,
	};

	stacks_init(&run->stacks, &ops);
	run->name = name;
	run->options = options;
	run->spool = spool;
}

void run_free(struct run *run)
{
	vec_for_each(thread_log, &run->thread_logs) {
		if (*thread_log)
			sequence_free(&(*thread_log)->sequence);
		free(*thread_log);
	}
	vec_free(&run->thread_logs);
	vec_free(&run->moves);
	vec_free(&run->recent);
	vec_free(&run->regard);
	table_free(&run->move_numbers, NULL);
	stacks_free(&run->stacks);
	timeline_free(&run->timeline);
}
