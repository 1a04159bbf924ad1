// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A slow call's cost is dealt out in three ways. What it ran that typical calls do not is put down
 * to the branch that led there. What they run too, but less often, goes to the loop that turned
 * more. What is left is the same work done more slowly, and goes to the function that did it.
 */
#include "tools/analysis/causes.h"

/* An arc is usual if one typical call in so many takes it. */
#define USUAL_ONE_IN 10
/* From this ratio on, a count is more than usual. */
#define MORE 1.25

/* What is worked out about each visit of a slow call. */
struct finding {
	u32 context; /* the visit of its entry */
	u32 origin;  /* of an unusual one: the visit at which the call left the usual ways */
	bool is_usual;
	double blame; /* the cost that is put down to it */
	/* Of an entry, over the usual arcs within it. */
	double excess;
	double instructions;
	double usual_instructions;
	u32 loop; /* the visits that most exceed their usual counts; 0 for none */
	u32 branch;
};

struct inquiry {
	struct comparison *comparison;
	const struct visit *visits;
	struct finding *findings;
	size_t count;
	double significant;
};

void compare_typical(struct comparison *comparison, const struct call_profile *call_profile)
{
	comparison->nr_typical++;
	vec_for_each(visit, &call_profile->visits) {
		u32 *index = vec_slot(&comparison->habit_of_arc, visit->arc->id);
		struct habit *habit;

		*index = *index ?: ++comparison->nr_habits;
		habit = vec_slot(&comparison->habits, *index);
		habit->nr_calls++;
		habit->count += visit->count;
		cost_add(&habit->cost, visit->cost);
	}
}

static struct habit habit_of(const struct inquiry *inquiry, u32 visit)
{
	struct comparison *comparison = inquiry->comparison;
	u32 index = *vec_slot(&comparison->habit_of_arc, inquiry->visits[visit].arc->id);

	return *vec_slot(&comparison->habits, index);
}

static double mean(const struct inquiry *inquiry, u64 sum)
{
	return (double)sum / (double)(inquiry->comparison->nr_typical ?: 1);
}

static double excess_of(const struct inquiry *inquiry, u32 visit)
{
	bool by_time = inquiry->comparison->by_time;

	return (double)measure(by_time, inquiry->visits[visit].cost) -
	       mean(inquiry, measure(by_time, habit_of(inquiry, visit).cost));
}

static double extra_count(const struct inquiry *inquiry, u32 visit)
{
	return (double)inquiry->visits[visit].count - mean(inquiry, habit_of(inquiry, visit).count);
}

static double count_ratio(const struct inquiry *inquiry, u32 visit)
{
	return (double)inquiry->visits[visit].count /
	       max(mean(inquiry, habit_of(inquiry, visit).count), 1.0);
}

static bool goes_back(const struct comparison *comparison, const struct arc *arc)
{
	const struct block *block = &comparison->blocks[arc->block];

	return arc->kind == ARC_BRANCH && arc->taken && block->displacement < 0 &&
	       (block->kind == BRANCH_CONDITIONAL || block->kind == BRANCH_JUMP);
}

/* An inner loop turns more when its outer one does, and then has the higher count. */
static bool is_likelier_loop(const struct inquiry *inquiry, u32 visit, u32 other)
{
	double ratio = count_ratio(inquiry, visit) / count_ratio(inquiry, other);

	return ratio > MORE ||
	       (ratio * MORE > 1 && inquiry->visits[visit].count < inquiry->visits[other].count);
}

static void note_candidate(struct inquiry *inquiry, u32 visit, struct finding *context)
{
	const struct arc *arc = inquiry->visits[visit].arc;
	enum branch_kind kind = inquiry->comparison->blocks[arc->block].kind;

	if (arc->kind != ARC_BRANCH || extra_count(inquiry, visit) <= 0)
		return;
	if (goes_back(inquiry->comparison, arc) && count_ratio(inquiry, visit) > MORE &&
	    (!context->loop || is_likelier_loop(inquiry, visit, context->loop)))
		context->loop = visit;
	if (needs_trace(kind) && kind != BRANCH_RETURN && !inquiry->comparison->is_alone &&
	    (!context->branch ||
	     count_ratio(inquiry, visit) > count_ratio(inquiry, context->branch)))
		context->branch = visit;
}

static void examine(struct inquiry *inquiry, u32 index)
{
	const struct visit *visit = &inquiry->visits[index];
	struct finding *finding = &inquiry->findings[index];
	const struct finding *previous = &inquiry->findings[visit->previous];
	struct finding *context =
		visit->arc->kind == ARC_ENTRY ? finding : &inquiry->findings[finding->context];
	struct habit habit = habit_of(inquiry, index);

	/* Whichever way our own probe goes, the path is as usual after it as it was before. */
	if (visit->arc->is_tracing) {
		finding->is_usual = previous->is_usual;
		finding->origin = previous->origin;
		return;
	}
	if (visit->arc->kind >= ARC_INTERRUPT) {
		finding->blame = excess_of(inquiry, index);
		return;
	}
	finding->is_usual =
		!index || habit.nr_calls * USUAL_ONE_IN >= inquiry->comparison->nr_typical;
	note_candidate(inquiry, index, context);
	if (finding->is_usual) {
		context->excess += excess_of(inquiry, index);
		context->instructions += (double)visit->cost.instructions;
		context->usual_instructions += mean(inquiry, habit.cost.instructions);
	} else {
		finding->origin = previous->is_usual ? index : previous->origin;
		inquiry->findings[finding->origin].blame += excess_of(inquiry, index);
	}
}

/* The visit that made @entry do more work than usual, or 0 if it did not. */
static u32 find_driver(const struct inquiry *inquiry, u32 entry)
{
	const struct finding *finding = &inquiry->findings[entry];

	if (finding->instructions <= finding->usual_instructions * MORE)
		return 0;
	while (entry && count_ratio(inquiry, entry) > MORE)
		entry = inquiry->findings[entry].context;
	return inquiry->findings[entry].loop ?: inquiry->findings[entry].branch;
}

/* Callees come after their callers. What is too small to name joins the caller's. */
static void blame_entries(struct inquiry *inquiry)
{
	for (size_t i = inquiry->count; i--;) {
		struct finding *finding = &inquiry->findings[i];
		u32 driver;

		if (inquiry->visits[i].arc->kind != ARC_ENTRY || !finding->is_usual)
			continue;
		driver = find_driver(inquiry, i);
		if (driver)
			inquiry->findings[driver].blame += finding->excess;
		else
			finding->blame += finding->excess;
		if (i && finding->blame < inquiry->significant) {
			inquiry->findings[finding->context].blame += finding->blame;
			finding->blame = 0;
		}
	}
}

static enum cause_kind kind_of(const struct comparison *comparison, const struct visit *visit)
{
	const struct arc *arc = visit->arc;

	switch (arc->kind) {
	case ARC_ENTRY:
		return CAUSE_CALLEE;
	case ARC_BRANCH:
		return goes_back(comparison, arc) && visit->count > 1 ? CAUSE_LOOP : CAUSE_BRANCH;
	case ARC_INTERRUPT:
		return arc->is_page_fault ? CAUSE_PAGE_FAULT : CAUSE_INTERRUPT;
	default:
		return CAUSE_OFF_CPU;
	}
}

/* To the reader, a branch or a call is the same by whichever path it was reached. */
static bool is_same_place(const struct arc *a, const struct arc *b)
{
	return a == b || (a->block != NOWHERE && a->block == b->block && a->next == b->next &&
			  a->function == b->function);
}

static void add_arc(struct cause *cause, const struct arc *arc)
{
	for (size_t i = 0; i < cause->arcs.count; i++)
		if (cause->arcs.items[i] == arc)
			return;
	*vec_push(&cause->arcs) = arc;
}

static void add_victim(struct inquiry *inquiry, const struct call_profile *call_profile, u32 index)
{
	struct comparison *comparison = inquiry->comparison;
	const struct visit *visit = &inquiry->visits[index];
	enum cause_kind kind = kind_of(comparison, visit);
	u64 cost = (u64)max(inquiry->findings[index].blame + 0.5, 0.0);
	struct cause *cause = NULL;

	vec_for_each(known, &comparison->causes)
		if (known->kind == kind && is_same_place(known->arc, visit->arc))
			cause = known;
	if (!cause) {
		cause = vec_push(&comparison->causes);
		*cause = (struct cause){
			.kind = kind,
			.arc = visit->arc,
			.usual_count = mean(inquiry, habit_of(inquiry, index).count),
		};
	}
	add_arc(cause, visit->arc);
	cause->cost += cost;
	if (!cause->victims.count || vec_last(&cause->victims)->call_profile != call_profile)
		*vec_push(&cause->victims) = (struct victim){ call_profile, 0, visit->count };
	vec_last(&cause->victims)->cost += cost;
}

static void link_contexts(struct inquiry *inquiry)
{
	VEC(u32) visit_of_arc = {};

	for (u32 i = 0; i < inquiry->count; i++) {
		const struct arc *arc = inquiry->visits[i].arc;

		*vec_slot(&visit_of_arc, arc->id) = i;
		if (arc->context)
			inquiry->findings[i].context = *vec_slot(&visit_of_arc, arc->context->id);
	}
	vec_free(&visit_of_arc);
}

void compare_slow(struct comparison *comparison, const struct call_profile *call_profile)
{
	__autofree struct finding *findings =
		xcalloc(call_profile->visits.count, sizeof(*findings));
	double excess =
		(double)(measure(comparison->by_time, call_profile->cost) - comparison->usual);
	struct inquiry inquiry = {
		.comparison = comparison,
		.visits = call_profile->visits.items,
		.findings = findings,
		.count = call_profile->visits.count,
		/*
		 * A quarter is worth naming; so is a tenth, if that alone would make a call slow.
		 */
		.significant = min(excess / 4, max(excess / 10, (double)comparison->margin)),
	};
	u32 greatest = 0;

	inquiry.significant = max(inquiry.significant, (double)comparison->noise);
	link_contexts(&inquiry);
	for (u32 i = 0; i < inquiry.count; i++)
		examine(&inquiry, i);
	blame_entries(&inquiry);
	for (u32 i = 0; i < inquiry.count; i++)
		if (findings[i].blame > findings[greatest].blame)
			greatest = i;
	for (u32 i = 0; i < inquiry.count; i++)
		if (i == greatest ||
		    (findings[i].blame > 0 && findings[i].blame >= inquiry.significant))
			add_victim(&inquiry, call_profile, i);
}

static int order_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return compare(b->cost, a->cost) ?: compare(a->arc->id, b->arc->id);
}

static int order_victims(const void *left, const void *right)
{
	const struct victim *a = left, *b = right;

	return compare(a->call_profile->number, b->call_profile->number);
}

void comparison_sort(struct comparison *comparison)
{
	vec_sort(&comparison->causes, order_causes);
	vec_for_each(cause, &comparison->causes)
		vec_sort(&cause->victims, order_victims);
}

void comparison_free(struct comparison *comparison)
{
	vec_for_each(cause, &comparison->causes) {
		vec_free(&cause->arcs);
		vec_free(&cause->victims);
	}
	vec_free(&comparison->causes);
	vec_free(&comparison->habits);
	vec_free(&comparison->habit_of_arc);
}
