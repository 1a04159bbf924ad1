// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The record that traces are checked against; Documentation/guest.md describes its files.
 * It hears of every instruction from QEMU, and takes nothing from the messages.
 */
#include "../log-files.h"
#include "lib/base/alloc.h"
#include "model.h"

#define LINES_PER_TIME 256

struct hart_log {
	FILE *ips;
	FILE *times;
	u64 lines;
};

static FILE *incidents, *marks;
static u64 errors;

void log_open(const char *folder, bool brief)
{
	log_files_go_to(folder);
	incidents = log_file_create("incidents");
	marks = log_file_create("marks");
	for (struct hart *hart = harts; !brief && hart < harts + nr_harts; hart++) {
		hart->log = xcalloc(1, sizeof(*hart->log));
		hart->log->ips = log_file_create("cpu%d.ips", hart->cpu);
		hart->log->times = log_file_create("cpu%d.times", hart->cpu);
	}
}

void log_close(void)
{
	FILE *summary = log_file_create("summary");
	u64 abandoned = 0;

	for (int i = 0; i < nr_components; i++) {
		if (!(components[i].state & CONTROL_ENABLE))
			continue;
		fprintf(incidents, "%llx abandoned: still enabled at the end\n",
			components[i].address);
		abandoned++;
	}
	for (int i = 0; i < nr_harts && harts[i].log; i++) {
		log_file_finish(harts[i].log->ips);
		log_file_finish(harts[i].log->times);
	}
	fprintf(summary, "error %llu\nabandoned %llu\n", errors, abandoned);
	log_file_finish(summary);
	log_file_finish(incidents);
	log_file_finish(marks);
}

/* The hart's running instruction has completed. */
void log_instruction(struct hart *hart)
{
	struct hart_log *log = hart->log;

	if (!log)
		return;
	log_file_add_address(log->ips, hart->address);
	if (log->lines++ % LINES_PER_TIME == 0 && hart->settings.messages.timestamps)
		fprintf(log->times, "%llu %llu\n", log->lines, timer_now(hart->encoder));
}

void log_mark(u32 number)
{
	for (const struct hart *hart = harts; hart < harts + nr_harts && hart->log; hart++)
		fprintf(marks, "%u %d %llu\n", number, hart->cpu,
			__atomic_load_n(&hart->log->lines, __ATOMIC_RELAXED));
}

void log_error(const struct component *component, const char *format, ...)
{
	__autofree char *cause = NULL;
	va_list arguments;

	errors++;
	if (!incidents)
		return;
	va_start(arguments, format);
	cause = xvasprintf(format, arguments);
	va_end(arguments);
	fprintf(incidents, "%llx error: %s\n", component->address, cause);
}
