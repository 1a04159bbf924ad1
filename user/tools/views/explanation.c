// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/base/text.h"
#include "lib/image/source-lines.h"
#include "tools/views/explanation.h"
#include "tools/views/latency.h"
#include "tools/views/source.h"

#define MAX_SHOWN_CAUSES     10
#define MAX_SHOWN_CALLS	     10
#define MAX_SHOWN_PREEMPTORS 3
#define MAX_SHOWN_FRAMES     7

struct explainer {
	struct slow_calls *calls;
	const struct trace *trace;
	const char *name;
	enum unit unit;
	struct source_lines lines;
};

static u64 value_of(const struct explainer *explainer, u64 amount)
{
	return in_unit(explainer->trace, explainer->unit, amount);
}

static struct figure figure_of(const struct explainer *explainer, u64 amount)
{
	return unit_figure(explainer->unit, value_of(explainer, amount));
}

static struct spot spot_of(struct explainer *explainer, u32 block, bool at_branch)
{
	struct names *names = &explainer->calls->stacks.functions.names;

	return at_branch ? find_branch_spot(&explainer->lines, names, block) :
			   find_spot(&explainer->lines, names, block, 0);
}

static void show_spot(struct explainer *explainer, u32 block, bool at_branch)
{
	struct spot spot = spot_of(explainer, block, at_branch);
	__autofree char *path = xstrdup(spot.inner.path ?: "");
	__autofree char *inlined =
		spot.inner.inlined ? xasprintf("%s, inlined in ", spot.inner.inlined) : NULL;

	if (!spot.place.symbol)
		printf("code that was not traced");
	else if (spot.line.path)
		printf("%s:%d in %s%s", make_printable(path), spot.line.number,
		       inlined ? make_printable(inlined) : "", spot.place.symbol->name);
	else
		printf("%s+0x%llx", spot.place.symbol->name, spot.place.offset);
}

static json_t *spot_json(struct explainer *explainer, u32 block, bool at_branch)
{
	struct spot spot = spot_of(explainer, block, at_branch);

	return place_json(spot.place, spot.line.path, spot.line.number);
}

static int order_preemptors(const void *left, const void *right)
{
	const struct preemptor *a = left, *b = right;

	return compare(b->time, a->time) ?: compare(a->tid, b->tid);
}

static struct preemptors gather_preemptors(const struct cause *cause)
{
	struct preemptors preemptors = {};

	vec_for_each(slow_call, &cause->slow_calls)
		vec_for_each(preemptor, &slow_call->call_profile->preemptors.list)
			preemptors_add(&preemptors, *preemptor);
	vec_sort(&preemptors.list, order_preemptors);
	return preemptors;
}

/* A thread waits in the scheduler, but it is the program's function that tells why. */
static const struct arc *waiter(const struct arc *arc)
{
	const struct arc *entry = arc->context;

	while ((entry->function->in_kernel || is_cancellation_helper(entry->function)) &&
	       entry->context)
		entry = entry->context;
	return entry;
}

/* The call by which the function that is explained came to wait, or NOWHERE. */
static u32 waiting_call(const struct arc *arc)
{
	const struct arc *entry = arc->context;

	while (entry && entry->context && entry->context->context)
		entry = entry->context;
	return entry ? entry->block : NOWHERE;
}

/* Every system call goes through these. */
static bool is_system_call_entry(const struct function *function)
{
	return function->in_kernel && (has_prefix(function->name, "entry_SYS") ||
				       !strcmp(function->name, "do_syscall_64") ||
				       !strcmp(function->name, "x64_sys_call"));
}

/* "my_op > msleep". A long path loses its middle. */
static void show_waiting_path(const struct arc *arc)
{
	const struct arc *first = waiter(arc);
	VEC(const char *) names = {};

	for (const struct arc *entry = arc->context; entry != first; entry = entry->context)
		if (!is_system_call_entry(entry->function) &&
		    !is_cancellation_helper(entry->function))
			*vec_push(&names) = entry->function->name;
	printf("%s in %s", first->function->in_kernel ? "blocked" : "waiting",
	       first->function->name);
	for (size_t i = names.count; i--;) {
		if (i < MAX_SHOWN_FRAMES || i + 1 == names.count)
			printf(" > %s", names.items[i]);
		else if (i == MAX_SHOWN_FRAMES)
			printf(" > ...");
	}
	vec_free(&names);
}

static json_t *waiting_path_json(const struct arc *arc)
{
	json_t *names = json_array();

	for (const struct arc *entry = arc->context; entry; entry = entry->context)
		json_array_insert_new(names, 0, json_text(entry->function->name));
	return names;
}

static void show_absence(struct explainer *explainer, const struct cause *cause)
{
	struct preemptors preemptors = gather_preemptors(cause);

	printf("off the CPU, ");
	if (cause->arc->is_preemption)
		printf("preempted");
	else
		show_waiting_path(cause->arc);
	if (waiting_call(cause->arc) != NOWHERE) {
		printf(", from ");
		show_spot(explainer, waiting_call(cause->arc), true);
	}
	for (size_t i = 0; i < min(preemptors.list.count, (size_t)MAX_SHOWN_PREEMPTORS); i++) {
		const struct preemptor *preemptor = &preemptors.list.items[i];

		print_text(i ? ", %s" : "; what ran instead: %s",
			   preemptor->comm ?: "an unknown thread");
		if (preemptor->tid)
			printf("-%llu", preemptor->tid);
		printf("%s (%s)",
		       preemptor->is_first_of_untraced ? " or others that are not traced" : "",
		       figure_of(explainer, preemptor->time).text);
	}
	vec_free(&preemptors.list);
}

static u64 mean_count(const struct cause *cause)
{
	u64 sum = 0;

	vec_for_each(slow_call, &cause->slow_calls)
		sum += slow_call->count;
	return sum / max(cause->slow_calls.count, (size_t)1);
}

static void show_branch(struct explainer *explainer, const struct cause *cause)
{
	printf("the branch at ");
	show_spot(explainer, cause->arc->block, true);
	if (cause->usual_count < 0.5)
		printf(" went the other way, to ");
	else if (cause->usual_count < 1 && mean_count(cause) == 1)
		printf(" went, as in only %.0f%% of typical calls, to ", 100 * cause->usual_count);
	else
		printf(" went %s times, not %.0f, to ", count_figure(mean_count(cause)).text,
		       cause->usual_count);
	show_spot(explainer, cause->arc->next, false);
}

static void show_cause(struct explainer *explainer, const struct cause *cause)
{
	bool is_alone = explainer->calls->comparison.is_alone;
	const struct arc *arc = cause->arc;

	switch (cause->kind) {
	case CAUSE_BRANCH:
		show_branch(explainer, cause);
		break;
	case CAUSE_LOOP:
		printf("the loop at ");
		show_spot(explainer, arc->block, true);
		printf(" turned %s times", count_figure(mean_count(cause)).text);
		if (!is_alone)
			printf(", not %.0f", cause->usual_count);
		break;
	case CAUSE_CALLEE:
		printf(is_alone ? "%s" : "%s was slower on its usual path", arc->function->name);
		if (arc->block != NOWHERE) {
			printf(", called at ");
			show_spot(explainer, arc->block, true);
		}
		break;
	case CAUSE_PAGE_FAULT:
		printf("a page fault");
		break;
	case CAUSE_INTERRUPT:
		if (arc->function)
			printf("an interrupt or a signal, handled by %s", arc->function->name);
		else
			printf("an interrupt or a page fault; trace the kernel too to see which");
		break;
	case CAUSE_OFF_CPU:
		show_absence(explainer, cause);
		break;
	}
}

/* Ends the line of a call. */
static void show_start(const struct explainer *explainer, u64 time, const struct thread *thread)
{
	u64 start = time_in_unit(explainer->trace, explainer->unit, time);

	if (explainer->unit == UNIT_NANOSECONDS)
		printf("; at %llu.%09llu", start / NSEC_PER_SEC, start % NSEC_PER_SEC);
	else if (explainer->unit == UNIT_TICKS)
		printf("; at %llu", start);
	if (thread->tid)
		printf(" in %s-%llu", thread->comm, thread->tid);
	putchar('\n');
}

static void show_slow_call(const struct explainer *explainer, const struct slow_call *slow_call)
{
	const struct call_profile *call_profile = slow_call->call_profile;

	printf("     call %-7llu %s", call_profile->number,
	       figure_of(explainer, measure(explainer->calls->request.by_time, call_profile->cost))
		       .text);
	printf(", %s of it from this", figure_of(explainer, slow_call->cost).text);
	show_start(explainer, call_profile->start, call_profile->thread);
}

/* Why the lengths of calls leave out what they waited, or NULL if they do not. */
static const char *why_waiting_is_unmeasured(const struct explainer *explainer)
{
	if (explainer->trace->origin == UNKNOWN_TIME)
		return "the trace has no times";
	if (explainer->trace->capture.header.emulated)
		return "the emulator's clock counts instructions, so sleeping and I/O take no time";
	return explainer->calls->request.by_time ? NULL : "--by instructions leaves it out";
}

/* That none was slow is said only of what was measured. */
static void show_verdict(const struct explainer *explainer)
{
	const struct slow_calls *calls = explainer->calls;
	bool saw_all = !calls->partial.lengths.count && !calls->latency.nr_guessed &&
		       !calls->stacks.has_unseen_calls && !calls->stacks.timeline->gaps.count;

	if (calls->nr_slow)
		printf("%s took", count_figure(calls->nr_slow).text);
	else
		printf("%s %s", saw_all ? "none" : "no whole call",
		       why_waiting_is_unmeasured(explainer) ? "ran for" : "took");
	printf(" over %s", figure_of(explainer, calls->threshold).text);
	if (calls->nr_explained < calls->nr_slow)
		printf(", of which the slowest %llu are explained", calls->nr_explained);
}

static void show_summary(const struct explainer *explainer)
{
	const struct slow_calls *calls = explainer->calls;
	u64 count = calls->latency.time.count;

	printf("%s: %s whole call%s", explainer->name, count_figure(count).text, plural(count));
	show_unmeasured(&calls->latency);
	if (calls->comparison.is_alone) {
		printf(", of %s. With none to compare it with, all of that is explained",
		       figure_of(explainer,
				 measure(calls->request.by_time, calls->slowest.calls.items->cost))
			       .text);
	} else {
		printf(". A typical one takes %s; ",
		       figure_of(explainer, calls->comparison.usual).text);
		show_verdict(explainer);
	}
	printf(".\n");
	if (why_waiting_is_unmeasured(explainer))
		printf("Waiting was not measured: %s.\n", why_waiting_is_unmeasured(explainer));
	if (explainer->calls->latency.nr_guessed)
		printf("Inferred: %s of the calls had a switch or a long jump that fits others too, and may have their ends.\n",
		       count_figure(explainer->calls->latency.nr_guessed).text);
}

static size_t nr_listed_partial(const struct slow_calls *calls)
{
	return min(calls->nr_slow_partial, (u64)MAX_LONGEST_PARTS);
}

static void show_slow_partial_calls(const struct explainer *explainer)
{
	static const char *const remarks[] = {
		[MISSING_START] = "since it was found running",
		[MISSING_MIDDLE] = "with a gap in it, which may hide its return",
		[MISSING_END] = "with no return seen",
	};
	const struct slow_calls *calls = explainer->calls;
	u64 count = calls->nr_slow_partial;

	if (!count)
		return;
	printf("\n%s call%s that the trace holds only in part took over %s, and %s not explained:\n",
	       count_figure(count).text, plural(count), figure_of(explainer, calls->threshold).text,
	       count == 1 ? "is" : "are");
	for (size_t i = 0; i < nr_listed_partial(calls); i++) {
		const struct partial_call *call = &calls->partial.longest[i];

		printf("     %s %s", figure_of(explainer, call->length).text,
		       remarks[call->missing]);
		show_start(explainer, call->start, call->thread);
	}
	if (count > MAX_LONGEST_PARTS)
		printf("     and %llu more\n", count - MAX_LONGEST_PARTS);
}

static void show_text(struct explainer *explainer)
{
	const struct timeline *timeline = explainer->calls->stacks.timeline;
	const struct comparison *comparison = &explainer->calls->comparison;
	size_t shown = min(comparison->causes.count, (size_t)MAX_SHOWN_CAUSES);

	show_basis(timeline, time_unit(explainer->trace, explainer->unit == UNIT_TICKS));
	show_summary(explainer);
	show_slow_partial_calls(explainer);
	for (size_t i = 0; i < shown; i++) {
		const struct cause *cause = &comparison->causes.items[i];
		size_t count = cause->slow_calls.count;

		printf("\n%zu. %s in %zu call%s: ", i + 1, figure_of(explainer, cause->cost).text,
		       count, plural(count));
		show_cause(explainer, cause);
		putchar('\n');
		show_own_lines(&explainer->lines, &explainer->calls->stacks, cause);
		for (size_t j = 0; j < min(count, (size_t)MAX_SHOWN_CALLS); j++)
			show_slow_call(explainer, &cause->slow_calls.items[j]);
		if (count > MAX_SHOWN_CALLS)
			printf("     and %zu more\n", count - MAX_SHOWN_CALLS);
	}
	if (shown < comparison->causes.count)
		printf("\n--json lists %zu smaller cause%s too.\n",
		       comparison->causes.count - shown, plural(comparison->causes.count - shown));
	fflush(stdout);
}

static json_t *preemptors_json(const struct explainer *explainer,
			       const struct preemptors *preemptors)
{
	json_t *list = json_array();

	vec_for_each(preemptor, &preemptors->list) {
		json_t *object =
			json_pack("{s:o, s:I, s:I, s:b}", "comm", json_text(preemptor->comm), "pid",
				  preemptor->pid, "tid", preemptor->tid, "or_others",
				  preemptor->is_first_of_untraced);

		json_set_figure(object, "", explainer->unit, value_of(explainer, preemptor->time));
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *slow_call_json(const struct explainer *explainer, const struct slow_call *slow_call)
{
	const struct call_profile *call_profile = slow_call->call_profile;
	json_t *object = json_pack("{s:I, s:I, s:I, s:I}", "call", call_profile->number, "pid",
				   call_profile->thread->pid, "tid", call_profile->thread->tid,
				   "count", slow_call->count);
	enum unit unit = explainer->unit;

	if (unit != UNIT_INSTRUCTIONS)
		json_set_figure(
			object, "start_", unit,
			time_in_unit(explainer->trace, explainer->unit, call_profile->start));
	json_set_figure(object, "", unit,
			value_of(explainer,
				 measure(explainer->calls->request.by_time, call_profile->cost)));
	json_set_figure(object, "extra_", unit, value_of(explainer, slow_call->cost));
	json_object_set_new(object, "instead",
			    preemptors_json(explainer, &call_profile->preemptors));
	return object;
}

static json_t *cause_json(struct explainer *explainer, const struct cause *cause)
{
	static const char *const kinds[] = { "branch",	   "loop",	"callee",
					     "page-fault", "interrupt", "off-cpu" };
	const struct arc *arc = cause->arc;
	const struct function *function =
		arc->kind == ARC_BRANCH || arc->kind == ARC_OFF_CPU ? NULL : arc->function;
	u32 at = arc->kind == ARC_OFF_CPU ? waiting_call(arc) : arc->block;
	json_t *object, *slow_calls = json_array();

	/* Of a function in the kernel, that it waited is no news. */
	if (cause->kind == CAUSE_OFF_CPU && arc->context)
		function =
			(waiter(arc)->function->in_kernel ? arc->context : waiter(arc))->function;
	object = json_pack(
		"{s:s, s:o, s:o, s:o, s:f}", "cause", kinds[cause->kind], "function",
		json_text(function ? function->name : NULL), "at", spot_json(explainer, at, true),
		"to", spot_json(explainer, arc->next, false), "usual_count", cause->usual_count);
	json_set_figure(object, "extra_", explainer->unit, value_of(explainer, cause->cost));
	if (cause->kind == CAUSE_OFF_CPU) {
		json_object_set_new(object, "preempted", json_boolean(arc->is_preemption));
		json_object_set_new(object, "path", waiting_path_json(arc));
	}
	vec_for_each(slow_call, &cause->slow_calls)
		json_array_append_new(slow_calls, slow_call_json(explainer, slow_call));
	json_object_set_new(object, "calls", slow_calls);
	json_object_set_new(object, "own_lines",
			    own_lines_json(&explainer->lines, &explainer->calls->stacks, cause));
	return object;
}

static json_t *slow_partial_calls_json(const struct explainer *explainer)
{
	static const char *const missing[] = { "start", "middle", "end" };
	enum unit unit = explainer->unit;
	json_t *list = json_array();

	for (size_t i = 0; i < nr_listed_partial(explainer->calls); i++) {
		const struct partial_call *call = &explainer->calls->partial.longest[i];
		json_t *object = json_pack("{s:s, s:I, s:I}", "missing", missing[call->missing],
					   "pid", call->thread->pid, "tid", call->thread->tid);

		if (unit != UNIT_INSTRUCTIONS)
			json_set_figure(
				object, "start_", unit,
				time_in_unit(explainer->trace, explainer->unit, call->start));
		json_set_figure(object, "", unit, value_of(explainer, call->length));
		json_array_append_new(list, object);
	}
	return list;
}

static void show_json(struct explainer *explainer)
{
	const struct slow_calls *calls = explainer->calls;
	const struct latency *latency = &calls->latency;
	json_t *summary = json_pack("{s:o, s:I, s:I, s:I, s:I, s:I}", "function",
				    json_text(explainer->name), "whole", latency->time.count, "cut",
				    latency->nr_cut, "unfinished", latency->nr_unfinished, "slow",
				    calls->nr_slow, "explained", calls->nr_explained);

	json_set_figure(summary, "typical_", explainer->unit,
			value_of(explainer, calls->comparison.usual));
	json_set_figure(summary, "threshold_", explainer->unit,
			value_of(explainer, calls->threshold));
	json_object_set_new(summary, "waiting_measured",
			    json_boolean(!why_waiting_is_unmeasured(explainer)));
	json_object_set_new(summary, "inferred", json_integer(calls->latency.nr_guessed));
	json_object_set_new(summary, "slow_partial", json_integer(calls->nr_slow_partial));
	json_object_set_new(summary, "slowest_partial", slow_partial_calls_json(explainer));
	json_line(summary);
	vec_for_each(cause, &calls->comparison.causes)
		json_line(cause_json(explainer, cause));
}

void show_explanation(struct slow_calls *calls, const char *name, enum unit unit, bool json)
{
	__autofree char *printable = make_printable(xstrdup(name));
	struct explainer explainer = {
		.calls = calls,
		.trace = calls->stacks.timeline->trace,
		.name = printable,
		.unit = unit,
	};

	(json ? show_json : show_text)(&explainer);
	source_lines_free(&explainer.lines);
}
