// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/latency.h"

#define LEAST_UNSETTLED 4096

static int order_tallies(const void *left, const void *right)
{
	return compare(((const struct tally *)left)->value, ((const struct tally *)right)->value);
}

static void distribution_settle(struct distribution *distribution)
{
	struct tally *tallies = distribution->tallies.items;
	size_t kept = 0;

	vec_sort(&distribution->tallies, order_tallies);
	vec_for_each(tally, &distribution->tallies) {
		if (kept && tallies[kept - 1].value == tally->value)
			tallies[kept - 1].count += tally->count;
		else
			tallies[kept++] = *tally;
	}
	distribution->tallies.count = distribution->nr_settled = kept;
}

void distribution_add(struct distribution *distribution, u64 value)
{
	struct tally *tallies = distribution->tallies.items;
	struct tally key = { value, 1 };
	struct tally *known = distribution->nr_settled ?
				      bsearch(&key, tallies, distribution->nr_settled, sizeof(key),
					      order_tallies) :
				      NULL;

	distribution->count++;
	if (known)
		known->count++;
	else
		*vec_push(&distribution->tallies) = key;
	if (distribution->tallies.count > 2 * distribution->nr_settled + LEAST_UNSETTLED)
		distribution_settle(distribution);
}

u64 distribution_count_above(const struct distribution *distribution, u64 value)
{
	u64 count = 0;

	vec_for_each(tally, &distribution->tallies)
		count += tally->value > value ? tally->count : 0;
	return count;
}

u64 distribution_quantile(const struct distribution *distribution, unsigned int thousandths)
{
	const struct tally *tally = distribution->tallies.items;

	for (u64 seen = tally->count; seen * 1000 < distribution->count * thousandths;
	     seen += tally->count)
		tally++;
	return tally->value;
}

bool latency_add(struct latency *latency, const struct call_stack *stack, bool returned)
{
	if (stack->frames.count <= stack->nr_doubtful) {
		latency->nr_cut++;
		return false;
	}
	if (!has_ended(stack, returned) || !is_call(top_frame(stack))) {
		/* Count it once: a resumed coroutine or a forked child has the same call again. */
		latency->nr_unfinished += top_frame(stack)->kind <= FRAME_INFERRED;
		return false;
	}
	latency->nr_guessed += stack->frames.count <= stack->nr_guessed;
	distribution_add(&latency->time, top_cost(stack).time);
	distribution_add(&latency->instructions, top_cost(stack).instructions);
	return true;
}

void latency_settle(struct latency *latency)
{
	distribution_settle(&latency->time);
	distribution_settle(&latency->instructions);
}

void latency_free(struct latency *latency)
{
	vec_free(&latency->time.tallies);
	vec_free(&latency->instructions.tallies);
}
