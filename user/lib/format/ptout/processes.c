// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/image/doubtful-code.h"
#include "lib/image/image.h"
#include "lib/protocol/pt/pt.h"
#include "lib/format/ptout/processes.h"

struct roster {
	struct capture *capture;
	const char *name;
	struct ptout_census census;
	/* Lines with neither pid nor page table, such as one for vmlinux, hold for everyone. */
	struct ptout_process common;
	struct table by_page_table; /* the latest process of each */
	struct table by_pid;
};

static int order_by_time(const void *left, const void *right)
{
	const struct sideband_event *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->sequence, b->sequence);
}

/* By name, because the file may be gone. */
static bool is_library(const char *path)
{
	return strstr(basename(path), ".so");
}

static struct ptout_process *process_at(const struct roster *roster, u64 page_table)
{
	u64 key = page_table_key(page_table);

	return table_get(&roster->by_page_table, &key, sizeof(key));
}

/*
 * A new pid on a known page table is a thread if it maps a library. If it maps a program, the
 * kernel has given the table of a dead process to an exec.
 */
static struct ptout_process *process_of(struct roster *roster, const struct sideband_event *line)
{
	void **latest = table_slot(&roster->by_pid, &line->pid, sizeof(line->pid));
	struct ptout_process *known =
		line->page_table ? process_at(roster, line->page_table) : *latest;
	u64 key = page_table_key(line->page_table);
	struct ptout_process *process;

	if (known && (known == *latest || !line->time || is_library(line->path)))
		return *latest = known;
	process = xcalloc(1, sizeof(*process));
	*process = (struct ptout_process){ .pid = line->pid,
					   .page_table = line->page_table,
					   .previous = known,
					   .shares_page_table = known };
	if (known)
		known->shares_page_table = true;
	*vec_push(&roster->census.processes) = process;
	*table_slot(&roster->by_page_table, &key, sizeof(key)) = process;
	return *latest = process;
}

static void group_lines(struct roster *roster, struct ptout_sideband *sideband)
{
	for (size_t i = 0; i < sideband->mappings.count; i++)
		sideband->mappings.items[i].sequence = i;
	vec_sort(&sideband->mappings, order_by_time);
	vec_for_each(line, &sideband->mappings) {
		struct ptout_process *process =
			line->pid || line->page_table ? process_of(roster, line) : &roster->common;

		*vec_push(&process->mappings) = line;
		if (!process->program && !is_library(line->path))
			process->program = basename(line->path);
	}
}

static const char *name_of(const struct ptout_process *process)
{
	if (process->parent && !process->program)
		process = process->parent;
	return process->program ?: basename(process->mappings.items[0]->path);
}

/* Maps the files of @process into the space that @who names. */
static void add_mappings(struct roster *roster, const struct ptout_process *process,
			 struct sideband_event who)
{
	vec_for_each(line, &process->mappings) {
		struct sideband_event *event = vec_push(&roster->capture->events);

		*event = **line;
		event->time = who.time;
		event->pid = event->tid = who.pid;
		event->page_table = who.page_table;
	}
}

/* A last resort: the sideband's clock is ftrace's, which starts later than the TSC. */
static u64 guess_start(const struct roster *roster, const struct ptout_process *process)
{
	u64 ticks = mul_div(process->mappings.items[0]->time,
			    pt_protocol.clock_hz(roster->capture->streams.items), NSEC_PER_SEC);

	return ticks >= roster->census.first_ticks && ticks <= roster->census.last_ticks ? ticks :
											   0;
}

static void add_process(struct roster *roster, const struct ptout_process *process)
{
	struct sideband_event exec = {
		.kind = SIDEBAND_EXEC,
		.pid = process->pid,
		.tid = process->pid,
		.page_table = process->page_table,
		.comm = name_of(process),
	};

	if (process->shares_page_table && !process->recognisable) {
		exec.time = guess_start(roster, process);
		if (process->seen)
			exec.time = min(exec.time, process->first_seen);
	} else if (process->seen && roster->census.has_page_tables && !process->parent) {
		exec.time = process->first_seen;
	}
	*vec_push(&roster->capture->events) = exec;
	add_mappings(roster, &roster->common, exec);
	if (process->parent)
		add_mappings(roster, process->parent, exec);
	add_mappings(roster, process, exec);
}

/* Under KPTI the trace names the second page of a pair, and the sideband the first. */
static struct ptout_process *owner_of(const struct roster *roster, u64 page_table)
{
	return process_at(roster, page_table) ?: process_at(roster, page_table & ~KPTI_USER_HALF);
}

/* If @process's code runs on the page table of a process with no program, that is its child. */
static void find_children(struct roster *roster, struct ptout_process *process)
{
	vec_for_each(sighting, &process->sightings) {
		struct ptout_process *owner = owner_of(roster, sighting->page_table);

		if (owner && !owner->program && !owner->shares_page_table && owner != process)
			owner->parent = process;
	}
}

/* Code that runs on another page table belongs to a forked child, whose pid was not recorded. */
static void add_sighting(struct roster *roster, const struct ptout_process *process,
			 const struct ptout_sighting *sighting)
{
	const struct ptout_process *owner = owner_of(roster, sighting->page_table);
	bool own =
		owner && page_table_key(owner->page_table) == page_table_key(process->page_table);

	if (owner && owner->parent == process)
		return;
	*vec_push(&roster->capture->events) = (struct sideband_event){
		.kind = SIDEBAND_SWITCH,
		.time = sighting->ticks,
		.pid = process->pid,
		.tid = own || !process->page_table ? process->pid : 0,
		.page_table = sighting->page_table,
	};
}

static void warn_of_reuse(const struct roster *roster)
{
	const struct ptout_process *example = NULL;
	size_t count = 0;

	vec_for_each(process, &roster->census.processes) {
		if ((*process)->previous &&
		    (!(*process)->recognisable || !(*process)->previous->recognisable)) {
			example = example ?: *process;
			count++;
		}
	}
	if (example)
		notice("warning: cannot tell when page table %#llx passed from %s-%llu to %s-%llu, which use the same addresses (%zu such case%s); to decode one, delete the other's lines from %s",
		       example->page_table, name_of(example->previous), example->previous->pid,
		       name_of(example), example->pid, count, plural(count), roster->name);
}

/* Of the processes that were there before the trace began, most only sleep. */
static bool may_have_run(const struct ptout_process *process)
{
	return process->seen || (*vec_last(&process->mappings))->time;
}

static const struct sideband_event *find_clash(const struct roster *roster, const char **hidden)
{
	const struct sideband_event *clash = NULL;
	struct space space = {};

	vec_for_each(process, &roster->census.processes) {
		if (!may_have_run(*process))
			continue;
		vec_for_each(item, &(*process)->mappings) {
			const struct sideband_event *line = *item;
			struct mapping mapping = { line->address, line->address + line->length,
						   line->offset,  line->path,
						   NULL,	  NULL };

			if (mapping.end <= mapping.start)
				continue;
			if (space_conflicts(&space, &mapping)) {
				const struct mapping *old =
					space_find(&space, mapping.start) ?:
						space_find(&space, mapping.end - 1);

				clash = line;
				*hidden = old ? old->path : "another file";
			}
			space_map(&space, mapping);
		}
	}
	space_free(&space);
	return clash;
}

/* A trace of user space alone names no page table. */
static void attribute_without_page_tables(struct roster *roster)
{
	const struct ptout_process *only = NULL;
	const struct sideband_event *clash;
	const char *hidden = NULL;
	size_t count = 0;

	vec_for_each(process, &roster->census.processes) {
		if (may_have_run(*process) || roster->census.processes.count == 1) {
			only = *process;
			count++;
		}
	}
	if (count == 1) {
		add_process(roster, only);
		vec_for_each(stream, &roster->capture->streams)
			stream->info.pid = stream->info.tid = only->pid;
	} else if (roster->census.processes.count) {
		notice("warning: cannot tell which of the %zu processes in %s ran when, because the trace names no page table; they are shown as one; record with --comm, or with the kernel",
		       count ?: roster->census.processes.count, roster->name);
	}
	clash = find_clash(roster, &hidden);
	if (clash)
		notice("warning: %s and %s were both mapped at %#llx, and the trace cannot tell them apart; the second is assumed, unless you delete its line from %s",
		       hidden, clash->path, clash->address, roster->name);
}

/*
 * Trace of an unknown process is decoded with the mappings of all processes. With address
 * randomisation, those seldom overlap.
 */
static void add_nobody(struct roster *roster)
{
	const struct sideband_event nobody = {};

	add_mappings(roster, &roster->common, nobody);
	for (int likely = 0; likely <= 1; likely++)
		vec_for_each(process, &roster->census.processes)
			if (may_have_run(*process) == likely)
				add_mappings(roster, *process, nobody);
}

static void roster_free(struct roster *roster)
{
	vec_for_each(process, &roster->census.processes) {
		vec_free(&(*process)->mappings);
		vec_free(&(*process)->sightings);
		free(*process);
	}
	vec_free(&roster->census.processes);
	vec_free(&roster->common.mappings);
	table_free(&roster->by_page_table, NULL);
	table_free(&roster->by_pid, NULL);
}

void ptout_add_processes(struct capture *capture, struct ptout_sideband *sideband)
{
	__cleanup(roster_free) struct roster roster = { .capture = capture,
							.name = sideband->name };
	struct ptout_census *census = &roster.census;

	group_lines(&roster, sideband);
	if (census->processes.count)
		ptout_survey(census, capture);
	add_nobody(&roster);
	if (!census->has_page_tables) {
		attribute_without_page_tables(&roster);
		return;
	}
	vec_for_each(process, &census->processes)
		find_children(&roster, *process);
	vec_for_each(process, &census->processes) {
		add_process(&roster, *process);
		vec_for_each(sighting, &(*process)->sightings)
			add_sighting(&roster, *process, sighting);
	}
	warn_of_reuse(&roster);
	warn_of_replaced_code(capture, true, "delete its line from the sideband to see the other");
}
