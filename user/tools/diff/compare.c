// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "tools/diff/compare.h"

struct tally {
	u64 calls;
	u64 instructions;
};

/* Plays a thread log back. */
struct player {
	const struct run *run;
	struct tally *tallies; /* by function */
	struct sequence_reader reader;
	struct position position;
	bool started;
	bool saw_gap;
};

struct pair {
	const struct thread_log *thread_logs[NR_RUNS];
};

struct comparer {
	struct diff *diff;
	struct tally *tallies[NR_RUNS];
	VEC(struct pair) pairs;
};

/* Goes on to the next move that is compared, and leaves it in the position; NULL at the end. */
static const struct move *advance(struct player *player)
{
	struct position *position = &player->position;
	u64 token, amount;

	while (position->thread_log && sequence_take(&player->reader, &token, &amount)) {
		const struct move *move;

		if (token == TOKEN_TIME)
			position->time += amount;
		else if (player->started && amount)
			player->tallies[(*vec_last(&position->stack))->function->id].instructions +=
				amount;
		position->stack.count -= token == TOKEN_LEAVE;
		player->saw_gap |= token == TOKEN_GAP && player->started;
		if (token < FIRST_MOVE)
			continue;
		move = &player->run->moves.items[token - FIRST_MOVE];
		if (move->kind == MOVE_ENTER)
			*vec_push(&position->stack) = move;
		player->started |= move->starts;
		if (!player->started)
			continue;
		if (move->counts)
			player->tallies[move->function->id].calls++;
		if (move->identity)
			return position->move = move;
	}
	return position->move = NULL;
}

static void keep_position(struct position *kept, const struct position *position)
{
	*kept = (struct position){ position->thread_log, position->move, position->time, {} };
	vec_for_each(entry, &position->stack)
		*vec_push(&kept->stack) = *entry;
}

static void part(struct diff *diff, struct player *players, u64 nr_equal)
{
	struct parting *parting = vec_push(&diff->partings);

	*parting = (struct parting){ .nr_equal = nr_equal };
	for (int i = 0; i < NR_RUNS; i++) {
		keep_position(&parting->sides[i], &players[i].position);
		parting->after_gap |= players[i].position.thread_log ?
					      players[i].saw_gap :
					      diff->runs[i].timeline.gaps.count;
	}
	for (int i = 0; i < NR_RUNS; i++)
		while (advance(&players[i]))
			;
}

static void compare_pair(struct comparer *comparer, const struct pair *pair)
{
	struct diff *diff = comparer->diff;
	struct player players[NR_RUNS];
	const struct move *a, *b;
	u64 nr_equal = 0;

	for (int i = 0; i < NR_RUNS; i++) {
		const struct thread_log *thread_log = pair->thread_logs[i];

		players[i] = (struct player){
			.run = &diff->runs[i],
			.tallies = comparer->tallies[i],
			.reader.sequence = thread_log ? &thread_log->sequence : NULL,
			.position.thread_log = thread_log,
			.started = thread_log && !thread_log->reaches_start,
		};
	}
	for (;;) {
		a = advance(&players[0]);
		b = advance(&players[1]);
		if (!a || !b || a->identity != b->identity)
			break;
		nr_equal += a->kind != MOVE_ENTER;
	}
	if (a || b)
		part(diff, players, nr_equal);
	diff->nr_threads++;
	diff->nr_branches += nr_equal;
	for (int i = 0; i < NR_RUNS; i++) {
		free(players[i].reader.buffer);
		vec_free(&players[i].position.stack);
	}
}

static bool takes_part(const struct run *run, const struct thread_log *thread_log)
{
	return thread_log && thread_log->has_moves &&
	       (!run->options->from || thread_log->reaches_start || thread_log->began_after_start);
}

/* What two threads must have in common to be paired, from the best match down. */
enum likeness {
	LIKE_IN_BOTH,
	LIKE_IN_LINEAGE,
	LIKE_IN_NAME,
	LIKE_IN_NOTHING,
};

struct waiting {
	VEC(size_t) pairs;
	size_t nr_taken;
};

static struct waiting *waiting_for(struct table *table, const struct thread_log *thread_log,
				   enum likeness likeness)
{
	const char *comm = thread_log->first.thread->comm;
	u64 key[] = {
		likeness <= LIKE_IN_LINEAGE ? thread_log->lineage : 0,
		likeness == LIKE_IN_BOTH || likeness == LIKE_IN_NAME ?
			hash_bytes(comm, strlen(comm)) :
			0,
	};
	void **slot = table_slot(table, key, sizeof(key));

	*slot = *slot ?: xcalloc(1, sizeof(struct waiting));
	return *slot;
}

static void free_waiting(void *waiting)
{
	vec_free(&((struct waiting *)waiting)->pairs);
	free(waiting);
}

/* Threads that are alike pair off in the order in which they began. */
static void pair_off(struct comparer *comparer, enum likeness likeness)
{
	struct table table = {};

	vec_for_each(pair, &comparer->pairs) {
		struct waiting *waiting;

		if (!pair->thread_logs[0] == !pair->thread_logs[1])
			continue;
		waiting =
			waiting_for(&table, pair->thread_logs[0] ?: pair->thread_logs[1], likeness);
		if (pair->thread_logs[0]) {
			*vec_push(&waiting->pairs) = pair - comparer->pairs.items;
		} else if (waiting->nr_taken < waiting->pairs.count) {
			size_t partner = waiting->pairs.items[waiting->nr_taken++];

			comparer->pairs.items[partner].thread_logs[1] = pair->thread_logs[1];
			pair->thread_logs[1] = NULL;
		}
	}
	table_free(&table, free_waiting);
}

static void make_pairs(struct comparer *comparer)
{
	size_t counts[NR_RUNS] = {};

	for (int i = 0; i < NR_RUNS; i++) {
		const struct run *run = &comparer->diff->runs[i];

		vec_for_each(thread_log, &run->thread_logs) {
			if (!takes_part(run, *thread_log))
				continue;
			*vec_push(&comparer->pairs) = (struct pair){};
			vec_last(&comparer->pairs)->thread_logs[i] = *thread_log;
			counts[i]++;
		}
	}
	for (enum likeness likeness = 0; likeness < LIKE_IN_NOTHING; likeness++)
		pair_off(comparer, likeness);
	/* Two sources may know different things of the same threads. */
	if (counts[0] == counts[1])
		pair_off(comparer, LIKE_IN_NOTHING);
}

static u64 distance(const u64 *values)
{
	return max(values[0], values[1]) - min(values[0], values[1]);
}

static int order_functions(const void *left, const void *right)
{
	const struct function_counts *a = left, *b = right;

	return compare(distance(b->instructions), distance(a->instructions)) ?:
		       compare(distance(b->calls), distance(a->calls))	     ?:
		       strcmp(a->name, b->name);
}

/* Keyed as moves are, so that a copy of a program without symbols still has the same functions. */
static struct function_counts *counts_of(struct table *table, const struct function *function)
{
	u64 identity = place_identity(function->place);
	void **slot = table_slot(table, &identity, sizeof(identity));

	*slot = *slot ?: xcalloc(1, sizeof(struct function_counts));
	((struct function_counts *)*slot)->name = function->name;
	return *slot;
}

static void list_functions(struct comparer *comparer)
{
	struct diff *diff = comparer->diff;
	struct table table = {};

	for (int i = 0; i < NR_RUNS; i++) {
		vec_for_each(function, &diff->runs[i].stacks.functions.all) {
			const struct tally *tally = &comparer->tallies[i][(*function)->id];
			struct function_counts *counts = counts_of(&table, *function);

			counts->calls[i] += tally->calls;
			counts->instructions[i] += tally->instructions;
			diff->instructions[i] += tally->instructions;
		}
	}
	for (size_t i = 0; i < table.capacity; i++) {
		const struct function_counts *counts = table.entries[i].value;

		if (table.entries[i].key &&
		    (distance(counts->calls) || distance(counts->instructions)))
			*vec_push(&diff->functions) = *counts;
	}
	table_free(&table, free);
	vec_sort(&diff->functions, order_functions);
}

/* The earliest is the likeliest cause of the others. Threads without a partner come last. */
static int order_partings(const void *left, const void *right)
{
	const struct parting *a = left, *b = right;
	int order = compare(a->after_gap, b->after_gap);

	for (int i = 0; i < NR_RUNS; i++)
		order = order ?: compare(!a->sides[i].thread_log, !b->sides[i].thread_log);
	for (int i = 0; i < NR_RUNS; i++)
		order = order ?: compare(a->sides[i].time, b->sides[i].time);
	return order;
}

void compare_runs(struct diff *diff)
{
	struct comparer comparer = { .diff = diff };

	for (int i = 0; i < NR_RUNS; i++)
		comparer.tallies[i] =
			xcalloc(diff->runs[i].stacks.functions.all.count, sizeof(struct tally));
	make_pairs(&comparer);
	vec_for_each(pair, &comparer.pairs)
		if (pair->thread_logs[0] || pair->thread_logs[1])
			compare_pair(&comparer, pair);
	vec_sort(&diff->partings, order_partings);
	list_functions(&comparer);
	for (int i = 0; i < NR_RUNS; i++)
		free(comparer.tallies[i]);
	vec_free(&comparer.pairs);
}

enum verdict diff_verdict(const struct diff *diff)
{
	const struct run *runs = diff->runs;

	if (diff->partings.count)
		return diff->partings.items->after_gap ? VERDICT_UNKNOWN : VERDICT_DIFFERENT;
	if (!diff->functions.count)
		return VERDICT_EQUAL;
	return runs[0].timeline.gaps.count || runs[1].timeline.gaps.count ? VERDICT_UNKNOWN :
									    VERDICT_DIFFERENT;
}

void diff_free(struct diff *diff)
{
	vec_for_each(parting, &diff->partings)
		for (int i = 0; i < NR_RUNS; i++)
			vec_free(&parting->sides[i].stack);
	vec_free(&diff->partings);
	vec_free(&diff->functions);
}
