// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "tools/diff/compare.h"
#include "tools/diff/identities.h"

struct pair {
	const struct thread_log *thread_logs[NR_RUNS];
};

struct pairs {
	VEC(struct pair) list;
};

static u64 moves_in_equal_windows(const struct digest *a, const struct digest *b)
{
	size_t count = min(a->windows.count, b->windows.count);
	u64 nr_moves = 0;

	for (size_t i = 0; i < count && a->windows.items[i] == b->windows.items[i]; i++)
		nr_moves = window_end(nr_moves);
	return nr_moves;
}

/* If the two threads differ, requests the window that has the first difference. */
static void compare_pair(struct diff *diff, const struct pair *pair)
{
	static const struct digest none;
	const struct digest *a = pair->thread_logs[0] ? &pair->thread_logs[0]->digest : &none;
	const struct digest *b = pair->thread_logs[1] ? &pair->thread_logs[1]->digest : &none;
	u64 first = moves_in_equal_windows(a, b);
	u64 shorter = min(a->nr_moves, b->nr_moves);
	u64 size = min(shorter + 1, window_end(first)) - first;
	struct divergence divergence = {};

	diff->nr_threads++;
	if (a->nr_moves == b->nr_moves && digest_value(a) == digest_value(b)) {
		diff->nr_branches += a->nr_branches;
		return;
	}
	for (int i = 0; i < NR_RUNS; i++) {
		const struct thread_log *thread_log = pair->thread_logs[i];

		divergence.sides[i] = (struct position){
			thread_log,
			thread_log ? run_add_window(&diff->runs[i], thread_log->stack_index, first,
						    size) :
				     NULL,
			{ .kind = MOVE_END },
		};
	}
	*vec_push(&diff->divergences) = divergence;
}

static struct move move_at(const struct position *side, size_t index)
{
	return side->window && index < side->window->moves.count ?
		       side->window->moves.items[index] :
		       (struct move){ .kind = MOVE_END };
}

static void find_divergence(struct diff *diff, struct divergence *divergence)
{
	struct position *sides = divergence->sides;
	const struct window *window = sides[0].window ?: sides[1].window;
	size_t index = 0;

	divergence->nr_equal = window->nr_branches;
	for (;; index++) {
		for (int i = 0; i < NR_RUNS; i++)
			sides[i].move = move_at(&sides[i], index);
		if (sides[0].move.kind == MOVE_END ||
		    sides[0].move.identity != sides[1].move.identity)
			break;
		divergence->nr_equal += sides[0].move.kind != MOVE_ENTER;
	}
	for (int i = 0; i < NR_RUNS; i++)
		divergence->after_gap |=
			sides[i].thread_log ?
				sides[i].thread_log->first_gap <= window->first + index :
				diff->runs[i].timeline.gaps.count > 0;
	diff->nr_branches += divergence->nr_equal;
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

/* Pairs the unpaired threads that match, in the order in which they began. */
static void pair_off(struct pairs *pairs, enum likeness likeness)
{
	struct table table = {};

	vec_for_each(pair, &pairs->list) {
		struct waiting *waiting;

		if (!pair->thread_logs[0] == !pair->thread_logs[1])
			continue;
		waiting =
			waiting_for(&table, pair->thread_logs[0] ?: pair->thread_logs[1], likeness);
		if (pair->thread_logs[0]) {
			*vec_push(&waiting->pairs) = pair - pairs->list.items;
		} else if (waiting->nr_taken < waiting->pairs.count) {
			size_t partner = waiting->pairs.items[waiting->nr_taken++];

			pairs->list.items[partner].thread_logs[1] = pair->thread_logs[1];
			pair->thread_logs[1] = NULL;
		}
	}
	table_free(&table, free_waiting);
}

static void make_pairs(struct pairs *pairs, const struct run *runs)
{
	size_t counts[NR_RUNS] = {};

	for (int i = 0; i < NR_RUNS; i++) {
		vec_for_each(thread_log, &runs[i].thread_logs) {
			if (!is_thread_compared(&runs[i], *thread_log))
				continue;
			*vec_push(&pairs->list) = (struct pair){};
			vec_last(&pairs->list)->thread_logs[i] = *thread_log;
			counts[i]++;
		}
	}
	for (enum likeness likeness = 0; likeness < LIKE_IN_NOTHING; likeness++)
		pair_off(pairs, likeness);
	/* Different sources may record different names and parents for the same threads. */
	if (counts[0] == counts[1])
		pair_off(pairs, LIKE_IN_NOTHING);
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

/* Keyed by identity, so that functions match even in a renamed copy of a stripped program. */
static struct function_counts *counts_of(struct table *table, const struct function *function)
{
	u64 identity = place_identity(function->place);
	void **slot = table_slot(table, &identity, sizeof(identity));

	*slot = *slot ?: xcalloc(1, sizeof(struct function_counts));
	((struct function_counts *)*slot)->name = function->name;
	return *slot;
}

static void list_functions(struct diff *diff)
{
	struct table table = {};

	for (int i = 0; i < NR_RUNS; i++) {
		vec_for_each(function, &diff->runs[i].stacks.functions.all) {
			const struct tally *tally =
				&diff->runs[i].functions.items[(*function)->id].tally;
			struct function_counts *counts = counts_of(&table, *function);

			counts->calls[i] += tally->calls;
			counts->instructions[i] += tally->instructions;
			diff->instructions[i] += tally->instructions;
		}
	}
	table_for_each(entry, &table) {
		const struct function_counts *counts = entry->value;

		if (distance(counts->calls) || distance(counts->instructions))
			*vec_push(&diff->functions) = *counts;
	}
	table_free(&table, free);
	vec_sort(&diff->functions, order_functions);
}

/* The earliest difference probably caused the others. Threads without a partner come last. */
static int order_divergences(const void *left, const void *right)
{
	const struct divergence *a = left, *b = right;
	int order = compare(a->after_gap, b->after_gap);

	for (int i = 0; i < NR_RUNS; i++)
		order = order ?: compare(!a->sides[i].thread_log, !b->sides[i].thread_log);
	for (int i = 0; i < NR_RUNS; i++)
		order = order ?: compare(a->sides[i].move.time, b->sides[i].move.time);
	return order;
}

int compare_runs(struct diff *diff)
{
	struct pairs pairs = {};

	make_pairs(&pairs, diff->runs);
	vec_for_each(pair, &pairs.list)
		if (pair->thread_logs[0] || pair->thread_logs[1])
			compare_pair(diff, pair);
	vec_free(&pairs.list);
	for (int i = 0; i < NR_RUNS; i++)
		if (run_again(&diff->runs[i]))
			return -1;
	vec_for_each(divergence, &diff->divergences)
		find_divergence(diff, divergence);
	vec_sort(&diff->divergences, order_divergences);
	list_functions(diff);
	return 0;
}

enum verdict diff_verdict(const struct diff *diff)
{
	const struct run *runs = diff->runs;

	if (diff->divergences.count)
		return diff->divergences.items->after_gap ? VERDICT_UNKNOWN : VERDICT_DIFFERENT;
	if (!diff->functions.count)
		return VERDICT_EQUAL;
	return runs[0].timeline.gaps.count || runs[1].timeline.gaps.count ? VERDICT_UNKNOWN :
									    VERDICT_DIFFERENT;
}

void diff_free(struct diff *diff)
{
	vec_free(&diff->divergences);
	vec_free(&diff->functions);
}
