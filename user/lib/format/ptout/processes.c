// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/format/ptout/processes.h"
#include "lib/image/unverified.h"
#include "lib/image/image.h"
#include "lib/protocol/pt/pt.h"

struct reader {
	struct capture *capture;
	const char *name;
	struct ptout_processes all;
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
	return strstr(basename(path), ".so") || !strcmp(path, PTOUT_VDSO_NAME);
}

static struct ptout_process *process_at(const struct reader *reader, u64 page_table)
{
	u64 key = page_table_key(page_table);

	return table_get(&reader->by_page_table, &key, sizeof(key));
}

/*
 * A new pid on a known page table is a thread if it maps a library. If it maps a program, the
 * kernel has given the table of a dead process to an exec.
 */
static struct ptout_process *process_of(struct reader *reader, const struct sideband_event *line)
{
	void **latest = table_slot(&reader->by_pid, &line->pid, sizeof(line->pid));
	struct ptout_process *known =
		line->page_table ? process_at(reader, line->page_table) : *latest;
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
	*vec_push(&reader->all.list) = process;
	*table_slot(&reader->by_page_table, &key, sizeof(key)) = process;
	return *latest = process;
}

static void group_lines(struct reader *reader, struct ptout_sideband *sideband)
{
	for (size_t i = 0; i < sideband->mappings.count; i++)
		sideband->mappings.items[i].sequence = i;
	vec_sort(&sideband->mappings, order_by_time);
	vec_for_each(line, &sideband->mappings) {
		struct ptout_process *process =
			line->pid || line->page_table ? process_of(reader, line) : &reader->common;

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
static void add_mappings(struct reader *reader, const struct ptout_process *process,
			 struct sideband_event who)
{
	vec_for_each(line, &process->mappings) {
		struct sideband_event *event = vec_push(&reader->capture->events);

		*event = **line;
		event->time = who.time;
		event->pid = event->tid = who.pid;
		event->page_table = who.page_table;
	}
}

/* A last resort: the sideband's clock is ftrace's, which starts later than the TSC. */
static u64 guess_start(const struct reader *reader, const struct ptout_process *process)
{
	u64 ticks = mul_div(process->mappings.items[0]->time,
			    pt_protocol.clock_hz(reader->capture->streams.items), NSEC_PER_SEC);

	return ticks >= reader->all.first_ticks && ticks <= reader->all.last_ticks ? ticks : 0;
}

static void add_process(struct reader *reader, const struct ptout_process *process)
{
	struct sideband_event exec = {
		.kind = SIDEBAND_EXEC,
		.pid = process->pid,
		.tid = process->pid,
		.page_table = process->page_table,
		.comm = name_of(process),
	};

	if (process->shares_page_table && !process->recognisable) {
		exec.time = guess_start(reader, process);
		if (process->seen)
			exec.time = min(exec.time, process->first_seen);
	} else if (process->seen && reader->all.has_page_tables && !process->parent) {
		exec.time = process->first_seen;
	}
	*vec_push(&reader->capture->events) = exec;
	add_mappings(reader, &reader->common, exec);
	if (process->parent)
		add_mappings(reader, process->parent, exec);
	add_mappings(reader, process, exec);
}

/* Under KPTI the trace names the second page of a pair, and the sideband the first. */
static struct ptout_process *owner_of(const struct reader *reader, u64 page_table)
{
	return process_at(reader, page_table) ?: process_at(reader, page_table & ~KPTI_USER_HALF);
}

/* If @process's code runs on the page table of a process with no program, that is its child. */
static void find_children(struct reader *reader, struct ptout_process *process)
{
	vec_for_each(change, &process->switches) {
		struct ptout_process *owner = owner_of(reader, change->page_table);

		if (owner && !owner->program && !owner->shares_page_table && owner != process)
			owner->parent = process;
	}
}

/* Code that runs on another page table belongs to a forked child, whose pid was not recorded. */
static void add_switch(struct reader *reader, const struct ptout_process *process,
		       const struct ptout_switch *change)
{
	const struct ptout_process *owner = owner_of(reader, change->page_table);
	bool own =
		owner && page_table_key(owner->page_table) == page_table_key(process->page_table);

	if (owner && owner->parent == process)
		return;
	*vec_push(&reader->capture->events) = (struct sideband_event){
		.kind = SIDEBAND_SWITCH,
		.time = change->ticks,
		.pid = process->pid,
		.tid = own || !process->page_table ? process->pid : 0,
		.page_table = change->page_table,
	};
}

static void warn_of_reuse(const struct reader *reader)
{
	const struct ptout_process *example = NULL;
	size_t count = 0;

	vec_for_each(process, &reader->all.list) {
		if ((*process)->previous &&
		    (!(*process)->recognisable || !(*process)->previous->recognisable)) {
			example = example ?: *process;
			count++;
		}
	}
	if (example)
		notice("warning: cannot tell when page table %#llx passed from %s-%llu to %s-%llu, which use the same addresses (%zu such case%s); to decode one, delete the other's lines from %s",
		       example->page_table, name_of(example->previous), example->previous->pid,
		       name_of(example), example->pid, count, plural(count), reader->name);
}

/* Of the processes that were there before the trace began, most only sleep. */
static bool may_have_run(const struct ptout_process *process)
{
	return process->seen || (*vec_last(&process->mappings))->time;
}

static const struct sideband_event *find_clash(const struct reader *reader, const char **hidden)
{
	const struct sideband_event *clash = NULL;
	struct space space = {};

	vec_for_each(process, &reader->all.list) {
		if (!may_have_run(*process))
			continue;
		vec_for_each(item, &(*process)->mappings) {
			const struct sideband_event *line = *item;
			struct mapping mapping = { line->address, line->address + line->length,
						   line->offset, line->path, .file = NULL };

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
static void attribute_without_page_tables(struct reader *reader)
{
	const struct ptout_process *only = NULL;
	const struct sideband_event *clash;
	const char *hidden = NULL;
	size_t count = 0;

	vec_for_each(process, &reader->all.list) {
		if (may_have_run(*process) || reader->all.list.count == 1) {
			only = *process;
			count++;
		}
	}
	if (count == 1) {
		add_process(reader, only);
		vec_for_each(stream, &reader->capture->streams)
			stream->info.pid = stream->info.tid = only->pid;
	} else if (reader->all.list.count) {
		notice("warning: cannot tell which of the %zu processes in %s ran when, because the trace names no page table; they are shown as one; record with --comm, or with the kernel",
		       count ?: reader->all.list.count, reader->name);
	}
	clash = find_clash(reader, &hidden);
	if (clash)
		notice("warning: %s and %s were both mapped at %#llx, and the trace cannot tell them apart; the second is assumed, unless you delete its line from %s",
		       hidden, clash->path, clash->address, reader->name);
}

/*
 * Trace of an unknown process is decoded with the mappings of all processes. With address
 * randomisation, those seldom overlap.
 */
static void add_nobody(struct reader *reader)
{
	const struct sideband_event nobody = {};

	add_mappings(reader, &reader->common, nobody);
	for (int likely = 0; likely <= 1; likely++)
		vec_for_each(process, &reader->all.list)
			if (may_have_run(*process) == likely)
				add_mappings(reader, *process, nobody);
}

static void reader_free(struct reader *reader)
{
	vec_for_each(process, &reader->all.list) {
		vec_free(&(*process)->mappings);
		vec_free(&(*process)->switches);
		free(*process);
	}
	vec_free(&reader->all.list);
	vec_free(&reader->common.mappings);
	table_free(&reader->by_page_table, NULL);
	table_free(&reader->by_pid, NULL);
}

void ptout_add_processes(struct capture *capture, struct ptout_sideband *sideband)
{
	__cleanup(reader_free) struct reader reader = { .capture = capture,
							.name = sideband->name };
	struct ptout_processes *all = &reader.all;

	group_lines(&reader, sideband);
	if (all->list.count)
		ptout_survey(all, capture);
	add_nobody(&reader);
	if (!all->has_page_tables) {
		attribute_without_page_tables(&reader);
		return;
	}
	vec_for_each(process, &all->list)
		find_children(&reader, *process);
	vec_for_each(process, &all->list) {
		add_process(&reader, *process);
		vec_for_each(change, &(*process)->switches)
			add_switch(&reader, *process, change);
	}
	warn_of_reuse(&reader);
	warn_of_replaced_code(capture, true, "delete its line from the sideband to see the other");
}
