// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/export/period-profile.h"

#define MAX_PERIODS 512
/* Each waiting stack is booked in each period, so with many stacks there are fewer periods. */
#define MAX_STACK_PERIODS BIT(18)
#define MAX_FUNCTION_ROWS 80000
#define MAX_PATH_ROWS	  300000
/* Periods are given up for processes down to this many, and then processes down to as many. */
#define FEW 16
/* A path that has one part in 2 to this power of its period is worth longer periods. */
#define VISIBLE_RANK 6

/* A frame that adds to the total of its function, of its path or of both. */
struct open_frame {
	struct usage booked; /* the stack's, when this frame was last booked */
	struct path *path;   /* NULL if it is too deep */
	u32 function;
	u32 depth;
	bool is_outermost; /* of its function */
};

struct stack_account {
	struct usage usage;
	u64 time;
	u64 period;
	u64 period_last; /* its last time */
	u32 process;
	const struct function *function; /* on top; NULL outside the selected calls */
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
	struct period_table *tables[] = { &profile->functions, &profile->paths };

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

/* Of the processes that still have rows of their own, the less busy half lose them. */
static void join_processes(struct period_profile *profile, size_t nr_own)
{
	struct candidate *all = xcalloc(profile->is_other.count, sizeof(*all));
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
	free(all);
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

/* A rank for each row of a path, by its share of its process and period. The cheapest is highest. */
static u8 *rank_paths(const struct period_profile *profile)
{
	u8 *ranks = xcalloc(profile->paths.rows.count + 1, 1);
	struct period_table wholes = {};
	u32 hint = 0;

	vec_for_each(row, &profile->functions.rows) {
		struct period_key key = { 0, row->key.period, row->key.process };

		usage_add(&period_table_row(&wholes, key, &hint)->total, row->self);
	}
	vec_for_each(row, &profile->paths.rows) {
		struct period_key key = { 0, row->key.period, row->key.process };
		struct usage whole = period_table_row(&wholes, key, &hint)->total;
		unsigned int by_time = min(halvings(whole.running, row->total.running),
					   halvings(whole.waiting, row->total.waiting));

		ranks[row - profile->paths.rows.items] =
			min(by_time, halvings(whole.instructions, row->total.instructions));
	}
	period_table_free(&wholes);
	return ranks;
}

static void drop_cheap_paths(struct period_profile *profile, size_t limit)
{
	while (profile->paths.rows.count > limit) {
		__autofree u8 *ranks = rank_paths(profile);
		size_t by_rank[65] = {}, kept = 0;
		unsigned int dropped = 0; /* the first rank that is */

		for (size_t i = 0; i < profile->paths.rows.count; i++)
			by_rank[ranks[i]]++;
		while (kept + by_rank[dropped] <= limit)
			kept += by_rank[dropped++];
		if (dropped <= VISIBLE_RANK && coarsen(profile))
			continue;
		vec_for_each(row, &profile->paths.rows)
			if (ranks[row - profile->paths.rows.items] >= dropped)
				*row = (struct period_row){};
		period_table_rebuild(&profile->paths);
		profile->has_dropped_paths = true;
	}
}

static size_t function_row_limit(const struct period_profile *profile)
{
	/* With one period left, a function may have a row in the last process and in the others. */
	return MAX_FUNCTION_ROWS + 2 * profile->nr_functions;
}

static void make_room(struct period_profile *profile)
{
	size_t limit = function_row_limit(profile);

	if (profile->functions.rows.count > limit)
		while (profile->functions.rows.count > limit - MAX_FUNCTION_ROWS / 8 &&
		       coarsen(profile))
			;
	if (profile->paths.rows.count > MAX_PATH_ROWS)
		drop_cheap_paths(profile, MAX_PATH_ROWS / 3);
}

static __always_inline struct period_key key_of(const struct period_profile *profile,
						const struct stack_account *account, u64 subject)
{
	return (struct period_key){ subject, account->period & ~period_mask(profile),
				    shown_process(profile, account->process) };
}

static __always_inline struct period_row *
function_row(struct period_profile *profile, const struct stack_account *account, u32 function)
{
	return period_table_row(&profile->functions, key_of(profile, account, function),
				&profile->hints.items[function]);
}

static __always_inline struct period_row *
path_row(struct period_profile *profile, const struct stack_account *account, struct path *path)
{
	return period_table_row(&profile->paths, key_of(profile, account, path->number),
				&path->hint);
}

static __always_inline void book_self(struct period_profile *profile, struct stack_account *account,
				      struct usage usage)
{
	usage_add(&account->usage, usage);
	usage_add(&function_row(profile, account, account->function->id)->self, usage);
}

static __always_inline void book_total(struct period_profile *profile,
				       const struct stack_account *account,
				       struct open_frame *frame)
{
	struct usage usage = usage_since(account->usage, frame->booked);

	frame->booked = account->usage;
	if (frame->is_outermost)
		usage_add(&function_row(profile, account, frame->function)->total, usage);
	if (frame->path) {
		usage_add(&frame->path->total, usage);
		usage_add(&path_row(profile, account, frame->path)->total, usage);
	}
}

static void set_time(const struct period_profile *profile, struct stack_account *account, u64 time)
{
	account->time = account->period = time;
	account->period_last = time | period_mask(profile);
}

/* Makes the periods long enough for @time to be in one. */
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

/* Books what of @usage lies before @time's period, which is shared evenly, and returns the rest. */
static struct usage cross_periods(struct period_profile *profile, struct stack_account *account,
				  u64 time, struct usage usage)
{
	reach(profile, time);
	while (time > (account->period_last = account->time | period_mask(profile))) {
		u64 end = account->period_last + 1, length = end - account->time;
		u64 whole = time - account->time;
		struct usage part = { mul_div(usage.instructions, length, whole),
				      mul_div(usage.running, length, whole),
				      mul_div(usage.waiting, length, whole) };

		book_self(profile, account, part);
		usage = usage_since(usage, part);
		vec_for_each(frame, &account->frames)
			book_total(profile, account, frame);
		set_time(profile, account, end);
		make_room(profile);
	}
	return usage;
}

static __always_inline void advance(struct period_profile *profile, struct stack_account *account,
				    u64 time, struct usage usage)
{
	if (unlikely(time > account->period_last))
		usage = cross_periods(profile, account, time, usage);
	book_self(profile, account, usage);
	account->time = time;
}

static __always_inline u64 time_of(const struct stacks *stacks, const struct call_stack *stack,
				   u64 time)
{
	u64 origin = stacks->timeline->trace->origin;

	return origin == UNKNOWN_TIME ? stack->counters.instructions : time - min(time, origin);
}

/* Since it was last booked, the stack has done nothing but run its top function. */
static __always_inline void catch_up(struct period_profile *profile, const struct stacks *stacks,
				     const struct call_stack *stack, struct stack_account *account)
{
	u64 time = time_of(stacks, stack, stack->counters.time);

	advance(profile, account, time,
		(struct usage){ stack->counters.instructions - account->usage.instructions,
				time - account->time, 0 });
}

/* A stack is in use from its first frame on, and again after each pause in the selected calls. */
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
	const struct function *function = top_frame(stack)->function;
	bool called = is_call(top_frame(stack));
	size_t depth = stack_depth(stack);
	struct path *path = NULL;

	if (likely(account->function))
		catch_up(profile, stacks, stack, account);
	else
		resume(profile, stacks, stack, account);
	account->function = function;
	if (unlikely(function->id >= profile->nr_functions)) {
		profile->nr_functions = function->id + 1;
		*vec_slot(&profile->hints, function->id) = 0;
	}
	function_row(profile, account, function->id)->calls += called;
	if (likely(depth <= MAX_PATH_DEPTH)) {
		call_tree_bound(&profile->tree, stacks);
		path = path_of(call_tree_enter(&profile->tree, stack));
		path->number = path->number ?: ++profile->nr_paths;
		path_row(profile, account, path)->calls += called;
	}
	if (path || function->nr_frames == 1)
		*vec_push(&account->frames) = (struct open_frame){
			account->usage, path, function->id, depth, function->nr_frames == 1,
		};
	if (unlikely(profile->functions.rows.count > function_row_limit(profile) ||
		     profile->paths.rows.count > MAX_PATH_ROWS))
		make_room(profile);
}

void period_profile_leave(struct period_profile *profile, struct stacks *stacks,
			  struct call_stack *stack)
{
	struct stack_account *account = &profile->accounts.items[stack_index(stacks, stack)];
	size_t depth = stack_depth(stack);

	catch_up(profile, stacks, stack, account);
	if (vec_last(&account->frames)->depth == depth)
		book_total(profile, account, &account->frames.items[--account->frames.count]);
	if (likely(depth <= MAX_PATH_DEPTH))
		call_tree_leave(&profile->tree, stack);
	account->function = depth > 1 ? top_frame(stack)[-1].function : NULL;
}

void period_profile_wait(struct period_profile *profile, struct stacks *stacks,
			 const struct call_stack *stack, u64 until)
{
	struct stack_account *account = vec_slot(&profile->accounts, stack_index(stacks, stack));
	u64 time = time_of(stacks, stack, until);

	if (!account->function)
		return;
	catch_up(profile, stacks, stack, account);
	advance(profile, account, time,
		(struct usage){ .waiting = stack->state == STACK_LOST ? 0 : time - account->time });
}

void period_profile_end(struct period_profile *profile, size_t max_path_rows)
{
	vec_for_each(account, &profile->accounts)
		profile->last_time = max(profile->last_time, account->time);
	profile->first_time = min(profile->first_time, profile->last_time);
	regroup(profile);
	make_room(profile);
	drop_cheap_paths(profile, max_path_rows);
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
		.tree.extra_size = sizeof(struct path),
		.first_time = U64_MAX,
	};
	*vec_push(&profile->is_other) = true;
}

void period_profile_free(struct period_profile *profile)
{
	vec_for_each(account, &profile->accounts)
		vec_free(&account->frames);
	vec_free(&profile->accounts);
	vec_free(&profile->hints);
	vec_free(&profile->is_other);
	table_free(&profile->process_of_pid, NULL);
	period_table_free(&profile->functions);
	period_table_free(&profile->paths);
	call_tree_free(&profile->tree);
}
