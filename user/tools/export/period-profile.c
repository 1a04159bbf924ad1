// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/frames.h"
#include "tools/export/period-profile.h"
#include "tools/export/tracks.h"

#define MAX_PERIODS 512
/* A waiting stack needs an update in every period, so many stacks mean fewer periods. */
#define MAX_STACK_PERIODS BIT(18)
#define MAX_FUNCTION_ROWS 80000
#define MAX_PATH_ROWS	  200000
/* To save rows, first merge periods down to this many, then processes down to this many. */
#define FEW 16
/* Make the periods longer rather than drop a path with 1/2^VISIBLE_RANK of its period's cost. */
#define VISIBLE_RANK 6

/* A frame that adds to the total of its function, of its path or of both. */
struct open_frame {
	struct usage booked; /* the stack's usage at this frame's last update */
	u64 path;
	u32 function;
	u32 depth;
	bool is_outermost; /* of its function */
	bool is_new_call;  /* that has yet to be counted */
};

/* What has yet to be added to a function's row. */
struct recent_row {
	struct period_row row;
	u64 open_until; /* taken calls before this one lie within a call of the function */
	u64 nr_stacks;	/* on which it has a frame */
};

struct stack_account {
	struct usage usage;
	u64 time;
	u64 period;
	u64 period_last; /* the last time within that period */
	u32 process;
	u32 function; /* on top, unless there are no frames */
	VEC(struct open_frame) frames;
};

static u64 period_mask(const struct period_profile *profile)
{
	return BIT(profile->shift) - 1;
}

static u64 nr_periods(const struct period_profile *profile)
{
	return (profile->last_time >> profile->shift) - (profile->first_time >> profile->shift) + 1;
}

static u32 shown_process(const struct period_profile *profile, u32 process)
{
	return profile->is_other.items[process] ? OTHER_PROCESSES : process;
}

/* Brings the rows in line with longer periods and fewer processes. */
static void regroup(struct period_profile *profile)
{
	struct period_table *tables[] = { &profile->functions, &profile->paths, &profile->wholes };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		vec_for_each(row, &tables[i]->rows) {
			row->key.period &= ~period_mask(profile);
			row->key.process = shown_process(profile, row->key.process);
		}
		period_table_rebuild(tables[i]);
	}
}

struct candidate {
	bool is_running; /* it may yet become the busiest */
	u64 instructions;
	u32 process;
};

static int order_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return compare(a->is_running, b->is_running)		 ?:
		       compare(a->instructions, b->instructions) ?:
								   compare(a->process, b->process);
}

/* Merges the less busy half of the @nr_own separate processes into OTHER_PROCESSES. */
static void join_processes(struct period_profile *profile, size_t nr_own)
{
	__autofree struct candidate *all = xcalloc(profile->is_other.count, sizeof(*all));
	size_t wanted = (nr_own + 1) / 2;

	for (u32 i = 0; i < profile->is_other.count; i++)
		all[i].process = i;
	vec_for_each(row, &profile->functions.rows) {
		all[row->key.process].instructions += row->self.instructions;
		all[row->key.process].is_running |=
			row->self.instructions &&
			row->key.period >= (profile->last_time & ~period_mask(profile));
	}
	qsort(all, profile->is_other.count, sizeof(*all), order_candidates);
	for (size_t i = 0; wanted; i++) {
		bool *is_other = &profile->is_other.items[all[i].process];

		wanted -= !*is_other;
		*is_other = true;
	}
}

/* Returns false if there is only one period of one process left. */
static bool coarsen(struct period_profile *profile)
{
	size_t nr_own = 0;

	vec_for_each(is_other, &profile->is_other)
		nr_own += !*is_other;
	if (nr_periods(profile) > (nr_own > FEW ? FEW : 1) && profile->shift < 63)
		profile->shift++;
	else if (nr_own > 1)
		join_processes(profile, nr_own);
	else
		return false;
	regroup(profile);
	return true;
}

static struct period_key key_of(const struct period_profile *profile, u64 subject, u64 period,
				u32 process)
{
	return (struct period_key){ subject, period & ~period_mask(profile),
				    shown_process(profile, process) };
}

static struct usage *whole_of(struct period_profile *profile, u64 period, u32 process)
{
	struct period_key key = key_of(profile, 0, period, process);
	struct period_table *wholes = &profile->wholes;

	if (profile->last_whole >= wholes->rows.count ||
	    !period_keys_match(&wholes->rows.items[profile->last_whole].key, &key))
		profile->last_whole = period_table_find(wholes, key);
	return &wholes->rows.items[profile->last_whole].total;
}

static bool retire_path(struct path_table *tree, const struct booking *sum)
{
	struct period_profile *profile = container_of(tree, struct period_profile, tree);

	if (usage_rank(*whole_of(profile, sum->period, sum->process), sum->usage) >=
	    profile->nr_ranks)
		return false;
	period_table_add(
		&profile->paths,
		&(struct period_row){ key_of(profile, sum->path, sum->period, sum->process),
				      .calls = sum->calls, .total = sum->usage });
	return true;
}

static void retire_function(struct period_profile *profile, struct recent_row *recent)
{
	struct period_row row = recent->row;

	row.key = key_of(profile, recent - profile->recent.items, row.key.period, row.key.process);
	period_table_add(&profile->functions, &row);
	recent->row = (struct period_row){};
}

static __always_inline struct period_row *
function_row(struct period_profile *profile, const struct stack_account *account, u32 function)
{
	struct recent_row *recent = &profile->recent.items[function];

	if (unlikely(recent->row.key.period != account->period ||
		     recent->row.key.process != account->process)) {
		retire_function(profile, recent);
		recent->row.key =
			(struct period_key){ function, account->period, account->process };
	}
	return &recent->row;
}

/*
 * Returns the stack's new usage. Callers pass that on, because reading it back with wider loads
 * than it was written with would stall the processor.
 */
static __always_inline struct usage book_self(struct period_profile *profile,
					      struct stack_account *account, struct usage usage)
{
	usage_add(&function_row(profile, account, account->function)->self, usage);
	usage_add(&usage, account->usage);
	return account->usage = usage;
}

static __always_inline void book_total(struct period_profile *profile,
				       const struct stack_account *account,
				       const struct open_frame *frame, struct usage now)
{
	struct period_row *row = function_row(profile, account, frame->function);
	struct usage usage = usage_since(now, frame->booked);

	row->calls += frame->is_new_call;
	if (frame->is_outermost)
		usage_add(&row->total, usage);
	if (unlikely(frame->depth == 1)) {
		/* Which rows are kept depends on the wholes, but must not on the queue's order. */
		path_table_drain(&profile->tree);
		usage_add(&profile->whole, usage);
		usage_add(whole_of(profile, account->period, account->process), usage);
	}
	if (likely(frame->depth <= MAX_PATH_DEPTH))
		*path_table_book(&profile->tree, frame->path) = (struct booking){
			frame->path,	 frame->depth > 1 ? frame[-1].path : 0,
			account->period, account->process,
			frame->function, frame->is_new_call,
			usage,
		};
}

static void book_open_frames(struct period_profile *profile, struct stack_account *account)
{
	vec_for_each(frame, &account->frames) {
		if (frame->is_new_call ||
		    !usage_is_zero(usage_since(account->usage, frame->booked)))
			book_total(profile, account, frame, account->usage);
		frame->booked = account->usage;
		frame->is_new_call = false;
	}
}

/* Flushes all pending costs into the tables, which must be done before choosing what to drop. */
static void settle(struct period_profile *profile)
{
	vec_for_each(account, &profile->accounts)
		book_open_frames(profile, account);
	path_table_drain(&profile->tree);
	vec_for_each(recent, &profile->recent)
		retire_function(profile, recent);
}

static unsigned int rank_of_row(struct period_profile *profile, const struct period_row *row)
{
	return usage_rank(*whole_of(profile, row->key.period, row->key.process), row->total);
}

static unsigned int ranks_of_rows_that_fit(struct period_profile *profile, size_t limit)
{
	size_t by_rank[NR_RANKS] = {};

	vec_for_each(row, &profile->paths.rows)
		by_rank[rank_of_row(profile, row)]++;
	return ranks_that_fit(by_rank, limit);
}

/*
 * Drops the cheapest path rows. Paths that still have a row are pinned, because a path that is
 * cheap overall may account for most of a short process.
 */
static void drop_cheap_rows(struct period_profile *profile, size_t limit)
{
	unsigned int nr_ranks;

	do
		nr_ranks = ranks_of_rows_that_fit(profile, limit);
	while (nr_ranks <= VISIBLE_RANK && coarsen(profile));
	profile->nr_ranks = min(profile->nr_ranks, nr_ranks);
	for (size_t i = 0; i < profile->tree.count; i++)
		profile->tree.paths[i].is_pinned = false;
	vec_for_each(row, &profile->paths.rows) {
		struct path *path = rank_of_row(profile, row) < nr_ranks ?
					    path_table_find(&profile->tree, row->key.subject) :
					    NULL;

		if (path)
			path->is_pinned = true;
		else
			*row = (struct period_row){};
	}
	period_table_rebuild(&profile->paths);
}

static size_t function_row_limit(const struct period_profile *profile)
{
	/* With one period left, a function may have a row in the last process and in the others. */
	return MAX_FUNCTION_ROWS + 2 * profile->nr_functions;
}

static void shrink(struct period_profile *profile)
{
	size_t limit = function_row_limit(profile);

	settle(profile);
	if (profile->functions.rows.count > limit)
		while (profile->functions.rows.count > limit - MAX_FUNCTION_ROWS / 8 &&
		       coarsen(profile))
			;
	if (profile->tree.count > CROWDED_PATHS) {
		path_table_prune(&profile->tree, profile->whole, CROWDED_PATHS / 3);
		profile->tree.has_lost_costs = true;
	}
	if (profile->paths.rows.count > MAX_PATH_ROWS || profile->tree.count > CROWDED_PATHS)
		drop_cheap_rows(profile, MAX_PATH_ROWS / 2);
}

/* Whether a table would be over its limit with so many @more rows. */
static __always_inline bool is_crowded(const struct period_profile *profile, size_t more)
{
	return profile->functions.rows.count + more > function_row_limit(profile) ||
	       profile->paths.rows.count + more > MAX_PATH_ROWS ||
	       profile->tree.count + more > CROWDED_PATHS;
}

static __always_inline void make_room(struct period_profile *profile)
{
	if (unlikely(is_crowded(profile, 0)))
		shrink(profile);
}

static void set_time(const struct period_profile *profile, struct stack_account *account, u64 time)
{
	account->time = time;
	account->period = time & ~period_mask(profile);
	account->period_last = time | period_mask(profile);
}

/* Extends the profile to @time, and makes the periods longer if there would be too many. */
static void reach(struct period_profile *profile, u64 time)
{
	u64 most = min(max(MAX_STACK_PERIODS / profile->nr_accounts, 4ULL), (u64)MAX_PERIODS);
	unsigned int shift = profile->shift;

	profile->first_time = min(profile->first_time, time);
	profile->last_time = max(profile->last_time, time);
	while (nr_periods(profile) - 1 >= most)
		profile->shift++;
	if (profile->shift != shift)
		regroup(profile);
}

/*
 * Spreads @usage evenly over the time up to @time. Adds the shares of the earlier periods to their
 * rows, and returns the share of @time's own period.
 */
static struct usage cross_periods(struct period_profile *profile, struct stack_account *account,
				  u64 time, struct usage usage)
{
	reach(profile, time);
	while (time > (account->period_last = account->time | period_mask(profile))) {
		u64 end = account->period_last + 1, length = end - account->time;
		/* It is never 0 here, but the static analyzer cannot tell. */
		u64 whole = max(time - account->time, 1ULL);
		struct usage part = { mul_div(usage.instructions, length, whole),
				      mul_div(usage.running, length, whole),
				      mul_div(usage.waiting, length, whole) };

		book_self(profile, account, part);
		usage = usage_since(usage, part);
		book_open_frames(profile, account);
		set_time(profile, account, end);
		make_room(profile);
	}
	return usage;
}

static __always_inline struct usage
advance(struct period_profile *profile, struct stack_account *account, u64 time, struct usage usage)
{
	if (unlikely(time > account->period_last))
		usage = cross_periods(profile, account, time, usage);
	account->time = time;
	return book_self(profile, account, usage);
}

static __always_inline u64 time_of(const struct stacks *stacks, const struct call_stack *stack,
				   u64 time)
{
	u64 origin = stacks->timeline->trace->origin;

	return origin == UNKNOWN_TIME ? stack->counters.instructions : time - min(time, origin);
}

/* Charges everything since the stack's last update to the function on top of it. */
static __always_inline struct usage catch_up(struct period_profile *profile,
					     const struct stacks *stacks,
					     const struct call_stack *stack,
					     struct stack_account *account)
{
	u64 time = time_of(stacks, stack, stack->counters.time);

	return advance(profile, account, time,
		       (struct usage){ stack->counters.instructions - account->usage.instructions,
				       time - account->time, 0 });
}

/* Starts accounting at a stack's first frame, and again whenever a selected call begins. */
static void resume(struct period_profile *profile, const struct stacks *stacks,
		   const struct call_stack *stack, struct stack_account *account)
{
	u64 time = time_of(stacks, stack, stack->counters.time), pid = stack->now.thread->pid;

	if (!account->process) {
		void **process = table_slot(&profile->process_of_pid, &pid, sizeof(pid));

		if (!*process) {
			*process = (void *)profile->is_other.count;
			*vec_push(&profile->is_other) = false;
		}
		account->process = (size_t)*process;
		profile->nr_accounts++;
	}
	account->usage.instructions = stack->counters.instructions;
	reach(profile, time);
	set_time(profile, account, time);
}

void period_profile_enter(struct period_profile *profile, struct stacks *stacks,
			  struct call_stack *stack)
{
	struct stack_account *account = vec_slot(&profile->accounts, stack_index(stacks, stack));
	const struct frame *frame = top_frame(stack);
	const struct function *function = frame->function;
	size_t depth = stack_depth(stack);
	struct usage now;
	u64 caller = 0;

	if (likely(account->frames.count)) {
		now = catch_up(profile, stacks, stack, account);
		caller = vec_last(&account->frames)->path;
	} else {
		resume(profile, stacks, stack, account);
		now = account->usage;
	}
	account->function = function->id;
	if (unlikely(function->id >= profile->nr_functions)) {
		profile->nr_functions = function->id + 1;
		*vec_slot(&profile->recent, function->id) = (struct recent_row){};
	}
	profile->recent.items[function->id].nr_stacks += function->nr_frames == 1;
	if (likely(depth <= MAX_PATH_DEPTH) || function->nr_frames == 1)
		*vec_push(&account->frames) = (struct open_frame){
			now,
			path_of_callee(caller, function->id),
			function->id,
			depth,
			function->nr_frames == 1,
			is_call(frame),
		};
	else
		function_row(profile, account, function->id)->calls += is_call(frame);
	make_room(profile);
}

void period_profile_leave(struct period_profile *profile, struct stacks *stacks,
			  struct call_stack *stack)
{
	struct stack_account *account = &profile->accounts.items[stack_index(stacks, stack)];
	size_t depth = stack_depth(stack);
	struct usage now = catch_up(profile, stacks, stack, account);

	if (likely(vec_last(&account->frames)->depth == depth)) {
		const struct open_frame *frame = &account->frames.items[--account->frames.count];

		book_total(profile, account, frame, now);
		profile->recent.items[frame->function].nr_stacks -= frame->is_outermost;
	}
	if (likely(depth > 1))
		account->function = top_frame(stack)[-1].function->id;
}

/* A call within the one that period_profile_take_call() has been given. */
struct inner_frame {
	u64 path;
	struct usage *self;
};

static __always_inline bool is_outermost(struct period_profile *profile, struct stacks *stacks,
					 const struct call_stack *stack,
					 const struct paired_call *call, u64 number)
{
	struct recent_row *recent = &profile->recent.items[call->function];
	bool is_nested = number < recent->open_until;

	recent->open_until = max(recent->open_until, number + call->size);
	if (unlikely(recent->nr_stacks))
		is_nested |= count_frames(stack, paired_function(stacks, call)) > 0;
	return !is_nested;
}

/* The cost goes to the top frame at first. Each call then takes its own from its caller. */
static void book_calls(struct period_profile *profile, struct stacks *stacks,
		       const struct call_stack *stack, const struct paired_call *first)
{
	const struct stack_account account = profile->accounts.items[stack_index(stacks, stack)];
	const struct paired_call *end = first + first->size;
	const struct trace *trace = stacks->timeline->trace;
	struct inner_frame frames[MAX_TRACK_DEPTH + 1];
	u64 number = profile->nr_taken;

	frames[0] =
		(struct inner_frame){ vec_last(&account.frames)->path,
				      &function_row(profile, &account, account.function)->self };
	for (const struct paired_call *call = first; call < end; call++) {
		struct inner_frame *caller = &frames[call->depth - first->depth];
		struct period_row *row = function_row(profile, &account, call->function);
		struct cost cost = unpack_cost(call->cost);
		struct usage usage = { cost.instructions, raw_length(trace, cost), 0 };
		u64 path = path_of_callee(caller->path, call->function);
		u64 counts = -(u64)is_outermost(profile, stacks, stack, call, number++);

		caller[1] = (struct inner_frame){ path, &row->self };
		row->calls++;
		row->total.instructions += usage.instructions & counts;
		row->total.running += usage.running & counts;
		usage_add(&row->self, usage);
		*caller->self = usage_since(*caller->self, usage);
		*path_table_book(&profile->tree, path) = (struct booking){
			path, caller->path, account.period, account.process, call->function,
			1,    usage,
		};
	}
	profile->nr_taken = number;
}

bool period_profile_take_call(struct period_profile *profile, struct stacks *stacks,
			      struct call_stack *stack, const struct paired_call *first)
{
	struct stack_account *account = &profile->accounts.items[stack_index(stacks, stack)];
	u64 start = time_of(stacks, stack, stack->counters.time);
	struct cost cost = unpack_cost(first->cost);
	u64 end = start + raw_length(stacks->timeline->trace, cost);

	/* Time before the trace's origin does not count. */
	if (!start || end > account->period_last ||
	    is_crowded(profile, first->size + 2 * PATH_BATCH))
		return false;
	advance(profile, account, end,
		(struct usage){ stack->counters.instructions + cost.instructions -
					account->usage.instructions,
				end - account->time, 0 });
	book_calls(profile, stacks, stack, first);
	return true;
}

void period_profile_wait(struct period_profile *profile, struct stacks *stacks,
			 const struct call_stack *stack, u64 until)
{
	struct stack_account *account = vec_slot(&profile->accounts, stack_index(stacks, stack));
	u64 time = time_of(stacks, stack, until);

	if (!account->frames.count)
		return;
	catch_up(profile, stacks, stack, account);
	advance(profile, account, time,
		(struct usage){ .waiting = stack->state == STACK_LOST ? 0 : time - account->time });
}

void period_profile_end(struct period_profile *profile, size_t max_paths, size_t max_path_rows)
{
	vec_for_each(account, &profile->accounts)
		profile->last_time = max(profile->last_time, account->time);
	profile->first_time = min(profile->first_time, profile->last_time);
	regroup(profile);
	shrink(profile);
	path_table_retire_all(&profile->tree);
	drop_cheap_rows(profile, max_path_rows);
	path_table_prune(&profile->tree, profile->whole, max_paths - profile->paths.rows.count);
}

u32 period_profile_process(const struct period_profile *profile, size_t stack_index)
{
	return stack_index < profile->accounts.count ?
		       shown_process(profile, profile->accounts.items[stack_index].process) :
		       OTHER_PROCESSES;
}

void period_profile_init(struct period_profile *profile)
{
	*profile = (struct period_profile){
		.tree.retire = retire_path,
		.nr_ranks = NR_RANKS,
		.first_time = U64_MAX,
	};
	*vec_push(&profile->is_other) = true;
	path_table_init(&profile->tree);
}

void period_profile_free(struct period_profile *profile)
{
	vec_free_each(&profile->accounts, account, vec_free(&account->frames));
	vec_free(&profile->recent);
	vec_free(&profile->is_other);
	table_free(&profile->process_of_pid, NULL);
	period_table_free(&profile->functions);
	period_table_free(&profile->paths);
	period_table_free(&profile->wholes);
	path_table_free(&profile->tree);
}
