// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The record that traces are checked against; Documentation/guest.md describes its files.
 * It hears of every instruction from QEMU, and takes nothing from the packets.
 */
#include "../log-files.h"
#include "lib/base/alloc.h"
#include "lib/base/table.h"
#include "model.h"

#define LINES_PER_TIME 256

struct user_page {
	u64 page_table;
	u64 address;
	u64 frame; /* tells programs apart that get the same page table in turn */
};

struct page_counts {
	u64 traced;
	u64 untraced;
};

struct cpu_log {
	FILE *ips;
	FILE *times;
	u64 lines;
	bool after_untraced;

	u64 block;
	struct page_counts *block_counts; /* in user mode */

	/* The instruction that has started. It counts once it completes. */
	struct {
		bool running;
		bool traced;
		struct instruction what;
		u64 ip;
		u64 tsc; /* or 0 */
	} current;

	struct table user_pages;
	struct user_page recent_page;
	struct page_counts *recent_counts;
};

static const char *const incident_names[NR_INCIDENTS] = {
	[INCIDENT_GP] = "gp",
	[INCIDENT_ERROR] = "error",
	[INCIDENT_STOPPED] = "stopped",
	[INCIDENT_PMI] = "pmi",
	[INCIDENT_ABANDONED] = "abandoned",
	[INCIDENT_OVERFLOW] = "overflow",
};

static FILE *incidents, *marks;

void log_open(const char *folder)
{
	log_files_go_to(folder);
	incidents = log_file_create("incidents");
	marks = log_file_create("marks");
}

void log_add_instructions(struct model_cpu *cpu)
{
	cpu->log = xcalloc(1, sizeof(*cpu->log));
	cpu->log->ips = log_file_create("cpu%d.ips", cpu->number);
	cpu->log->times = log_file_create("cpu%d.times", cpu->number);
}

static void write_user_pages(FILE *file, const struct model_cpu *cpu)
{
	const struct table *table = &cpu->log->user_pages;

	for (size_t i = 0; i < table->capacity; i++) {
		const struct user_page *page = table->entries[i].key;
		const struct page_counts *counts = table->entries[i].value;

		if (page)
			fprintf(file, "%d %llx %llx %llu %llu %llx\n", cpu->number,
				page->page_table, page->address, counts->traced, counts->untraced,
				page->frame);
	}
}

void log_close(struct model_cpu *cpus, int nr_cpus)
{
	FILE *user_pages = log_file_create("user-pages"), *summary = log_file_create("summary");

	for (int i = 0; i < nr_cpus; i++) {
		if (has_ctl(&cpus[i], CTL_TRACE_EN))
			log_incident(&cpus[i], INCIDENT_ABANDONED, "still tracing at the end");
		if (!cpus[i].log)
			continue;
		write_user_pages(user_pages, &cpus[i]);
		log_file_finish(cpus[i].log->ips);
		log_file_finish(cpus[i].log->times);
	}
	for (int incident = 0; incident < NR_INCIDENTS; incident++) {
		u64 count = 0;

		for (int i = 0; i < nr_cpus; i++)
			count += cpus[i].incidents[incident];
		fprintf(summary, "%s %llu\n", incident_names[incident], count);
	}
	log_file_finish(user_pages);
	log_file_finish(incidents);
	log_file_finish(marks);
	log_file_finish(summary);
}

void log_incident(struct model_cpu *cpu, enum incident incident, const char *format, ...)
{
	__autofree char *cause = NULL;
	va_list arguments;

	cpu->incidents[incident]++;
	if (!incidents)
		return;
	va_start(arguments, format);
	cause = xvasprintf(format, arguments);
	va_end(arguments);
	fprintf(incidents, "cpu%d %s: %s\n", cpu->number, incident_names[incident], cause);
}

void log_mark(const struct model_cpu *cpus, int nr_cpus, u32 number)
{
	for (int i = 0; i < nr_cpus; i++)
		fprintf(marks, "%u %d %llu %llu\n", number, i, cpus[i].log->lines,
			cpus[i].bytes_written);
}

static void complete(struct cpu_log *log)
{
	struct page_counts *counts = log->block_counts;

	if (!log->current.running)
		return;
	log->current.running = false;
	log->after_untraced = !log->current.traced;
	if (counts)
		++*(log->current.traced ? &counts->traced : &counts->untraced);
	if (!log->current.traced)
		return;
	log_file_add_address(log->ips, log->current.ip);
	log->lines++;
	if (log->current.tsc)
		fprintf(log->times, "%llu %llu\n", log->lines, log->current.tsc);
}

void log_cancel(struct model_cpu *cpu)
{
	if (!cpu->log)
		return;
	cpu->log->current.running = false;
	cpu->log->after_untraced = true;
}

/* The CPU has come to @ip. With @faulted, an instruction there has not completed. */
static void settle(struct cpu_log *log, u64 ip, bool faulted)
{
	if (ip == log->current.ip && (faulted || !may_branch_to_itself(log->current.what)))
		log->current.running = false;
	complete(log);
}

/* All of a block's instructions start on one page. */
static struct page_counts *find_counts(struct cpu_log *log, const struct x86_state *state,
				       u64 frame)
{
	u64 page_table = state->cr3 & -PAGE_BYTES, address = state->ip & -PAGE_BYTES;
	struct user_page *page = &log->recent_page;

	if (page_table != page->page_table || address != page->address || frame != page->frame) {
		void **slot;

		*page = (struct user_page){ page_table, address, frame };
		slot = table_slot(&log->user_pages, page, sizeof(*page));
		if (!*slot)
			*slot = xcalloc(1, sizeof(struct page_counts));
		log->recent_counts = *slot;
	}
	return log->recent_counts;
}

void log_block(struct model_cpu *cpu, const struct x86_state *state, struct block block)
{
	struct cpu_log *log = cpu->log;

	log->block = trace_ip(cpu, state);
	settle(log, log->block, false);
	log->block_counts = state->cpl ? find_counts(log, state, block.frame) : NULL;
}

void log_untraced_block(struct model_cpu *cpu, const struct x86_state *state, struct block block)
{
	find_counts(cpu->log, state, block.frame)->untraced += block.instructions;
}

void log_event(struct model_cpu *cpu, bool faulted, const struct x86_state *before)
{
	settle(cpu->log, trace_ip(cpu, before), faulted);
}

void log_instruction(struct model_cpu *cpu, struct instruction instruction)
{
	bool traced = trigger_en(cpu) && cpu->flow.packet_en;
	struct cpu_log *log = cpu->log;

	complete(log);
	log->current.running = true;
	log->current.traced = traced;
	log->current.what = instruction;
	log->current.ip = log->block + instruction.offset;
	log->current.tsc = 0;
	if (traced && (log->after_untraced || log->lines % LINES_PER_TIME == 0))
		log->current.tsc = machine->tsc();
}
