// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/stack/deferred.h"
#include "tools/views/crashes.h"

char *signal_name(u64 number)
{
	const char *name = number < NSIG ? sigabbrev_np((int)number) : NULL;

	return name ? xasprintf("SIG%s", name) : xasprintf("signal %llu", number);
}

static bool is_fault(u64 signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
	       signal == SIGTRAP;
}

/* As opposed to the end of a pipe, Ctrl-C and the like, which often follow from a crash. */
static bool is_crash(u64 signal)
{
	return is_fault(signal) || signal == SIGABRT || signal == SIGSYS;
}

static int order_statuses(const void *left, const void *right)
{
	const struct sideband_event *a = left, *b = right;

	return compare(a->pid, b->pid) ?: compare(a->time, b->time);
}

/* A process, its last thread and its parent may each report the same signal. */
static void merge_reports(struct crashes *crashes)
{
	struct sideband_event *last = NULL;
	size_t kept = 0;

	vec_for_each(status, &crashes->statuses) {
		if (last && last->pid == status->pid && last->signal == status->signal) {
			last->tid = last->tid ?: status->tid;
			last->time = status->time;
			continue;
		}
		last = &crashes->statuses.items[kept++];
		*last = *status;
	}
	crashes->statuses.count = kept;
}

static void gather_statuses(struct crashes *crashes, const struct capture *capture)
{
	struct sideband_event frozen = { SIDEBAND_STATUS, .time = U64_MAX,
					 .tid = capture->crash.tid,
					 .signal = capture->crash.signal };

	/* The crash that froze the trace is of a process whose ID is found with its thread. */
	if (frozen.tid && frozen.signal)
		*vec_push(&crashes->statuses) = frozen;
	if (has_crashed(&capture->crash))
		return;
	vec_for_each(event, &capture->events) {
		if (event->kind != SIDEBAND_STATUS)
			continue;
		*vec_push(&crashes->statuses) = *event;
		vec_last(&crashes->statuses)->time = event->time ?: U64_MAX;
	}
	vec_sort(&crashes->statuses, order_statuses);
	merge_reports(crashes);
}

void crashes_begin(struct crashes *crashes, const struct timeline *timeline)
{
	crashes->timeline = timeline;
	crashes->sites = xcalloc(timeline->trace->image.nr_threads + 1, sizeof(*crashes->sites));
	gather_statuses(crashes, &timeline->trace->capture);
	vec_for_each(status, &crashes->statuses)
		crashes->follows_threads |= status->signal != 0;
	/* That is how the flow before a tail is passed over quickly. */
	crashes->follows_threads |=
		timeline->selection.tail_size && !timeline->selection.skips_to_tail;
	crashes->keeps_stacks = crashes->follows_threads && !crashes->needs_no_stacks;
	if (!crashes->keeps_stacks)
		return;
	stacks_init(&crashes->stacks,
		    &(struct stack_view){ .skips_callees = skips_all_callees, .by_thread = true });
	crashes->stacks.view.begin(&crashes->stacks.view, timeline);
}

/* A process ID may be used again, so this is the first status after the thread was seen. */
static const struct sideband_event *find_status(struct crashes *crashes, const struct moment *now)
{
	struct sideband_event *statuses = crashes->statuses.items;
	const struct thread *thread = now->thread;
	size_t index = vec_partition_point(
		&crashes->statuses, item,
		item->pid < thread->pid || (item->pid == thread->pid && item->time < now->time));

	if (!thread->id || !crashes->statuses.count)
		return NULL;
	if (!statuses->pid && statuses->tid == thread->tid)
		return statuses;
	return index < crashes->statuses.count && statuses[index].pid == thread->pid ?
		       &statuses[index] :
		       NULL;
}

static bool may_have_taken_signal(const struct crash_site *site, const struct thread *thread)
{
	return site->status && site->status->signal &&
	       (!site->status->tid || site->status->tid == thread->tid);
}

static struct crash_site *site_of(struct crashes *crashes, const struct moment *now)
{
	struct crash_site *site = &crashes->sites[now->thread->id];

	if (!site->has_looked)
		site->status = find_status(crashes, now);
	site->has_looked = true;
	return site;
}

bool crashes_clear_thread(struct crashes *crashes, const struct moment *now)
{
	const struct crash_site *site = site_of(crashes, now);

	if (has_crashed(&crashes->timeline->trace->capture.crash))
		return true;
	return site->status && (!site->status->signal || site->status->tid);
}

/* Returns NULL unless the thread is followed and @address is in user space. */
static struct crash_site *move_site(struct crashes *crashes, const struct moment *now, u64 address)
{
	struct crash_site *site = site_of(crashes, now);

	if (!may_have_taken_signal(site, now->thread) || (s64)address < 0)
		return NULL;
	if (!site->order)
		*vec_push(&crashes->followed) = site;
	site->order = ++crashes->order;
	site->now = *now;
	/* It will be gone when the site is shown. */
	site->now.line = NULL;
	site->address = address;
	return site;
}

bool crashes_step(struct crashes *crashes, const struct moment *now, const struct step *step)
{
	const struct block *block = &crashes->timeline->flow.graph.blocks[step->block];
	struct crash_site *site;

	if (!crashes->follows_threads)
		return false;
	if (crashes->keeps_stacks)
		crashes->stacks.view.steps(&crashes->stacks.view, now, step, 1);
	site = move_site(crashes, now, step->address + branch_offset(block));
	if (!site)
		return false;
	site->last_branch = site->address;
	site->is_final = block->kind == BRANCH_FAR_CALL;
	site->interrupted = false;
	return true;
}

void crashes_path_refs(struct crashes *crashes, struct moment *now, struct path_ref_run *run)
{
	struct crash_site *site = site_of(crashes, now);

	crashes->stacks.view.path_refs(&crashes->stacks.view, now, run);
	site->is_final = site->interrupted = false;
}

bool crashes_event(struct crashes *crashes, const struct moment *now,
		   const struct flow_event *event)
{
	struct crash_site *site;

	if (!crashes->follows_threads)
		return false;
	if (crashes->keeps_stacks)
		crashes->stacks.view.event(&crashes->stacks.view, now, event);
	if (event->kind == FLOW_DISABLE && !event->transfer.asynchronous)
		return (s64)event->transfer.from > 0 && site_of(crashes, now)->order;
	if (event->kind != FLOW_DISABLE && event->kind != FLOW_INTERRUPT)
		return false;
	site = move_site(crashes, now, event->transfer.from);
	if (!site)
		return false;
	site->is_final = true;
	site->interrupted = !event->transfer.system_call;
	return true;
}

bool crashes_gap(struct crashes *crashes, const struct moment *now, const struct gap *gap)
{
	bool is_loss = gap->cause != GAP_NO_CODE && gap->cause != GAP_MISMATCH &&
		       gap->cause != GAP_NO_FIRMWARE;
	struct crash_site *own;

	if (!crashes->follows_threads)
		return false;
	if (crashes->keeps_stacks)
		crashes->stacks.view.gap(&crashes->stacks.view, now, gap);
	/* Any thread may have run in what a CPU has lost. */
	if (is_loss && now->stream->info.cpu >= 0)
		vec_for_each(site, &crashes->followed)
			(*site)->is_final &=
				gap->cause != GAP_START_LOST && now->time > (*site)->status->time;
	own = site_of(crashes, now);
	if (!own->order || gap->cause == GAP_NO_FIRMWARE ||
	    ((s64)gap->address < 0 && (!is_loss || now->stream->info.cpu >= 0)))
		return false;
	own->is_final = false;
	own->last_branch = 0;
	return true;
}

/* By process, and within one by the time at which they were last seen. */
static int order_sites(const void *left, const void *right)
{
	const struct crash_site *a = *(struct crash_site *const *)left;
	const struct crash_site *b = *(struct crash_site *const *)right;

	return compare(is_crash(a->status->signal), is_crash(b->status->signal)) ?:
		       compare(a->status->time, b->status->time)		 ?:
		       compare(a->status, b->status)				 ?:
		       compare(a->order, b->order);
}

static bool is_main_thread(const struct crash_site *site)
{
	return site->now.thread->tid == site->now.thread->pid;
}

/* The sites are those of one process. Returns the one that took its signal, if that is certain. */
static struct crash_site *find_signalled(struct crash_site **sites, size_t count)
{
	struct crash_site *latest = sites[count - 1], *interrupted = NULL;
	size_t nr_others = 0, nr_candidates = 0;

	for (size_t i = 0; i < count; i++) {
		/* A thread has a site for each program that it has run. */
		nr_others += sites[i]->now.thread->tid != latest->now.thread->tid;
		nr_candidates += sites[i]->interrupted || !sites[i]->is_final;
		if (sites[i]->interrupted && sites[i]->is_final)
			interrupted = sites[i];
	}
	if (!nr_others)
		return latest;
	/* A fault interrupts an instruction, and all other threads were in system calls. */
	return is_fault(latest->status->signal) && nr_candidates == 1 ? interrupted : NULL;
}

/* Keeps at @kept those sites of one process that are to be shown, and returns their end. */
static struct crash_site **choose(struct crash_site **kept, struct crash_site **sites, size_t count)
{
	struct crash_site *signalled = find_signalled(sites, count), *main = NULL,
			  *last_caller = NULL;

	if (signalled) {
		signalled->took_signal = true;
		*kept = signalled;
		return kept + 1;
	}
	/* The others have most likely ended long since, or only wait. */
	for (size_t i = 0; i < count; i++) {
		main = is_main_thread(sites[i]) ? sites[i] : main;
		last_caller = sites[i]->interrupted ? last_caller : sites[i];
	}
	for (size_t i = 0; i < count; i++)
		if (sites[i] == main || sites[i] == last_caller ||
		    (sites[i]->interrupted && !is_main_thread(sites[i])))
			*kept++ = sites[i];
	return kept;
}

static bool is_whole(const struct selection *selection, const struct crash_site *site)
{
	return selection->to == U64_MAX && (site->now.stream->info.cpu < 0 ||
					    (!selection->stream && !selection->cpus.list.count));
}

static void name_unseen(const struct crashes *crashes)
{
	__autofree bool *seen = xcalloc(crashes->statuses.count + 1, sizeof(bool));
	const struct sideband_event *statuses = crashes->statuses.items;

	vec_for_each(site, &crashes->followed)
		seen[(*site)->status - statuses] = true;
	for (size_t i = 0; i < crashes->statuses.count; i++) {
		__autofree char *name = signal_name(statuses[i].signal);

		if (!seen[i] && is_crash(statuses[i].signal))
			notice("%s %llu was ended by %s, but none of what is shown leads there",
			       statuses[i].tid ? "thread" : "process",
			       statuses[i].tid ?: statuses[i].pid, name);
	}
}

void crashes_conclude(struct crashes *crashes)
{
	const struct selection *selection = &crashes->timeline->selection;
	struct crash_site **sites = crashes->followed.items, **kept = sites;
	size_t count = 0;

	if (crashes->keeps_stacks)
		deferred_flush(&crashes->stacks);
	/* Where a selection ends, a thread does not. Nor is one the only thread if others are hidden. */
	vec_for_each(site, &crashes->followed)
		if (is_whole(selection, *site) &&
		    ((*site)->status->tid || (!selection->stream && !selection->tids.list.count &&
					      !selection->comms.count)))
			sites[count++] = *site;
	crashes->followed.count = count;
	vec_sort(&crashes->followed, order_sites);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && sites[end]->status == sites[first]->status)
			end++;
		kept = choose(kept, sites + first, end - first);
	}
	crashes->followed.count = count ? kept - sites : 0;
	name_unseen(crashes);
}

char *describe_crash(const struct crash_site *site)
{
	const struct thread *thread = site->now.thread;
	__autofree char *name = signal_name(site->status->signal);
	const char *meaning =
		site->status->signal < NSIG ? sigdescr_np((int)site->status->signal) : NULL;
	char *text = NULL;

	if (site->took_signal)
		xappendf(&text, "%s-%llu took %s", thread->comm, thread->tid, name);
	else
		xappendf(&text, "Process %llu was ended by %s", thread->pid, name);
	if (meaning)
		xappendf(&text, " (%s)", meaning);
	if (site->took_signal)
		xappendf(&text, ", which ended process %llu", thread->pid);
	else
		xappendf(&text, ", in no known thread; this is %s-%llu", thread->comm, thread->tid);
	if (!site->is_final)
		xappendf(&text,
			 ", as it was last seen: it ran on where the trace does not show it");
	return text;
}

void crashes_free(struct crashes *crashes)
{
	if (crashes->keeps_stacks)
		stacks_free(&crashes->stacks);
	vec_free(&crashes->followed);
	vec_free(&crashes->statuses);
	free(crashes->sites);
}
