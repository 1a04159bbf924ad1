// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A slow call's cost is dealt out in three ways. What it ran that typical calls do not is put down
 * to the branch that led there. What they run too, but less often, goes to the loop that turned
 * more. What is left is the same work done more slowly, and goes to the function that did it.
 */
#include "lib/base/text.h"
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

struct analysis {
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
		u32 *index = vec_slot(&comparison->usage_of_arc, visit->arc->id);
		struct arc_usage *usage;

		*index = *index ?: ++comparison->nr_usages;
		usage = vec_slot(&comparison->usages, *index);
		usage->nr_calls++;
		usage->count += visit->count;
		cost_add(&usage->cost, visit->cost);
	}
}

static struct arc_usage usage_of_arc(struct comparison *comparison, const struct arc *arc)
{
	u32 index = *vec_slot(&comparison->usage_of_arc, arc->id);

	return *vec_slot(&comparison->usages, index);
}

static struct arc_usage usage_of(const struct analysis *analysis, u32 visit)
{
	return usage_of_arc(analysis->comparison, analysis->visits[visit].arc);
}

static double mean(const struct comparison *comparison, u64 sum)
{
	return (double)sum / (double)(comparison->nr_typical ?: 1);
}

static double excess_of(const struct analysis *analysis, u32 visit)
{
	bool by_time = analysis->comparison->by_time;

	return (double)measure(by_time, analysis->visits[visit].cost) -
	       mean(analysis->comparison, measure(by_time, usage_of(analysis, visit).cost));
}

static double extra_count(const struct analysis *analysis, u32 visit)
{
	return (double)analysis->visits[visit].count -
	       mean(analysis->comparison, usage_of(analysis, visit).count);
}

static double count_ratio(const struct analysis *analysis, u32 visit)
{
	return (double)analysis->visits[visit].count /
	       max(mean(analysis->comparison, usage_of(analysis, visit).count), 1.0);
}

static bool goes_back(const struct comparison *comparison, const struct arc *arc)
{
	const struct block *block = &comparison->blocks[arc->block];

	return arc->kind == ARC_BRANCH && arc->taken && block->displacement < 0 &&
	       (block->kind == BRANCH_CONDITIONAL || block->kind == BRANCH_JUMP);
}

/* An inner loop turns more when its outer one does, and then has the higher count. */
static bool is_likelier_loop(const struct analysis *analysis, u32 visit, u32 other)
{
	double ratio = count_ratio(analysis, visit) / count_ratio(analysis, other);

	return ratio > MORE ||
	       (ratio * MORE > 1 && analysis->visits[visit].count < analysis->visits[other].count);
}

static void note_candidate(struct analysis *analysis, u32 visit, struct finding *context)
{
	const struct arc *arc = analysis->visits[visit].arc;
	enum branch_kind kind = analysis->comparison->blocks[arc->block].kind;

	if (arc->kind != ARC_BRANCH || extra_count(analysis, visit) <= 0)
		return;
	if (goes_back(analysis->comparison, arc) && count_ratio(analysis, visit) > MORE &&
	    (!context->loop || is_likelier_loop(analysis, visit, context->loop)))
		context->loop = visit;
	if (needs_trace(kind) && kind != BRANCH_RETURN && !analysis->comparison->is_alone &&
	    (!context->branch ||
	     count_ratio(analysis, visit) > count_ratio(analysis, context->branch)))
		context->branch = visit;
}

/* A recursion may come back to the usual ways, but what follows it in an unusual callee is no news. */
static u32 find_origin(const struct analysis *analysis, u32 index)
{
	const struct finding *context = &analysis->findings[analysis->findings[index].context];
	const struct finding *previous = &analysis->findings[analysis->visits[index].previous];

	if (!context->is_usual)
		return context->origin;
	return previous->is_usual ? index : previous->origin;
}

static void examine(struct analysis *analysis, u32 index)
{
	const struct visit *visit = &analysis->visits[index];
	struct finding *finding = &analysis->findings[index];
	const struct finding *previous = &analysis->findings[visit->previous];
	struct finding *context =
		visit->arc->kind == ARC_ENTRY ? finding : &analysis->findings[finding->context];
	struct arc_usage usage = usage_of(analysis, index);

	/* Whichever way our own probe goes, the path is as usual after it as it was before. */
	if (visit->arc->is_tracing) {
		finding->is_usual = previous->is_usual;
		finding->origin = previous->origin;
		return;
	}
	if (visit->arc->kind >= ARC_INTERRUPT) {
		finding->blame = excess_of(analysis, index);
		return;
	}
	finding->is_usual =
		!index || usage.nr_calls * USUAL_ONE_IN >= analysis->comparison->nr_typical;
	note_candidate(analysis, index, context);
	if (finding->is_usual) {
		context->excess += excess_of(analysis, index);
		context->instructions += (double)visit->cost.instructions;
		context->usual_instructions += mean(analysis->comparison, usage.cost.instructions);
	} else {
		finding->origin = find_origin(analysis, index);
		analysis->findings[finding->origin].blame += excess_of(analysis, index);
	}
}

/* The visit that made @entry do more work than usual, or 0 if it did not. */
static u32 find_extra_work(const struct analysis *analysis, u32 entry)
{
	const struct finding *finding = &analysis->findings[entry];

	if (finding->instructions <= finding->usual_instructions * MORE)
		return 0;
	while (entry && count_ratio(analysis, entry) > MORE)
		entry = analysis->findings[entry].context;
	return analysis->findings[entry].loop ?: analysis->findings[entry].branch;
}

bool is_cancellation_helper(const struct function *function)
{
	return has_prefix(function->name, "__syscall_cancel") ||
	       has_prefix(function->name, "__internal_syscall_cancel");
}

/* Callees come after their callers. What is too small to name joins the caller's. */
static void blame_entries(struct analysis *analysis)
{
	for (size_t i = analysis->count; i--;) {
		struct finding *finding = &analysis->findings[i];
		u32 driver;

		if (analysis->visits[i].arc->kind != ARC_ENTRY || !finding->is_usual)
			continue;
		driver = find_extra_work(analysis, i);
		if (driver)
			analysis->findings[driver].blame += finding->excess;
		else
			finding->blame += finding->excess;
		if (i && (finding->blame < analysis->significant ||
			  is_cancellation_helper(analysis->visits[i].arc->function))) {
			analysis->findings[finding->context].blame += finding->blame;
			finding->blame = 0;
		}
	}
}

static enum cause_kind kind_of(const struct comparison *comparison, const struct blame *blame)
{
	const struct arc *arc = blame->arc;

	switch (arc->kind) {
	case ARC_ENTRY:
		return CAUSE_CALLEE;
	case ARC_BRANCH:
		return goes_back(comparison, arc) && blame->count > 1 ? CAUSE_LOOP : CAUSE_BRANCH;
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

static void add_blame(struct comparison *comparison, const struct call_profile *call_profile,
		      const struct blame *blame)
{
	enum cause_kind kind = kind_of(comparison, blame);
	struct cause *cause = NULL;

	vec_for_each(known, &comparison->causes)
		if (known->kind == kind && is_same_place(known->arc, blame->arc))
			cause = known;
	if (!cause) {
		cause = vec_push(&comparison->causes);
		*cause = (struct cause){
			.kind = kind,
			.arc = blame->arc,
			.usual_count = mean(comparison, usage_of_arc(comparison, blame->arc).count),
			.rank = comparison->causes.count,
		};
	}
	add_arc(cause, blame->arc);
	cause->cost += blame->cost;
	if (!cause->slow_calls.count || vec_last(&cause->slow_calls)->call_profile != call_profile)
		*vec_push(&cause->slow_calls) = (struct slow_call){ call_profile, 0, blame->count };
	vec_last(&cause->slow_calls)->cost += blame->cost;
}

static void link_contexts(struct analysis *analysis)
{
	VEC(u32) visit_of_arc = {};

	for (u32 i = 0; i < analysis->count; i++) {
		const struct arc *arc = analysis->visits[i].arc;

		*vec_slot(&visit_of_arc, arc->id) = i;
		if (arc->context)
			analysis->findings[i].context = *vec_slot(&visit_of_arc, arc->context->id);
	}
	vec_free(&visit_of_arc);
}

void compare_slow(struct comparison *comparison, const struct call_profile *call_profile,
		  struct call_profile *kept)
{
	__autofree struct finding *findings =
		xcalloc(call_profile->visits.count, sizeof(*findings));
	double excess =
		(double)(measure(comparison->by_time, call_profile->cost) - comparison->usual);
	struct analysis analysis = {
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

	analysis.significant = max(analysis.significant, (double)comparison->noise);
	link_contexts(&analysis);
	for (u32 i = 0; i < analysis.count; i++)
		examine(&analysis, i);
	blame_entries(&analysis);
	for (u32 i = 0; i < analysis.count; i++)
		if (findings[i].blame > findings[greatest].blame)
			greatest = i;
	for (u32 i = 0; i < analysis.count; i++)
		if (i == greatest ||
		    (findings[i].blame > 0 && findings[i].blame >= analysis.significant))
			*vec_push(&kept->blames) = (struct blame){
				analysis.visits[i].arc,
				analysis.visits[i].count,
				(u64)max(findings[i].blame + 0.5, 0.0),
			};
}

void comparison_add(struct comparison *comparison, const struct call_profile *call_profile)
{
	vec_for_each(blame, &call_profile->blames)
		add_blame(comparison, call_profile, blame);
}

static int order_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return compare(b->cost, a->cost) ?: compare(a->rank, b->rank);
}

static int order_slow_calls(const void *left, const void *right)
{
	const struct slow_call *a = left, *b = right;

	return compare(a->call_profile->number, b->call_profile->number);
}

void comparison_sort(struct comparison *comparison)
{
	vec_sort(&comparison->causes, order_causes);
	vec_for_each(cause, &comparison->causes)
		vec_sort(&cause->slow_calls, order_slow_calls);
}

void comparison_free(struct comparison *comparison)
{
	vec_for_each(cause, &comparison->causes) {
		vec_free(&cause->arcs);
		vec_free(&cause->slow_calls);
	}
	vec_free(&comparison->causes);
	vec_free(&comparison->usages);
	vec_free(&comparison->usage_of_arc);
}
