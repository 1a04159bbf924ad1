/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Works out which process ran when. simple-pt's sideband has no exec, fork, exit or switch, and
 * nothing relates its clock to the trace's. So the trace itself is used: its PIP packets name a
 * page table, and an address that only one process had mapped shows which process owns that table.
 */
#ifndef SPT_LIB_FORMAT_PTOUT_PROCESSES_H
#define SPT_LIB_FORMAT_PTOUT_PROCESSES_H

#include "lib/format/ptout/sideband.h"

/* From @ticks on, a process's code ran under @page_table. */
struct ptout_switch {
	u64 ticks;
	u64 page_table;
};

/* One address space: a process from one exec to the next. */
struct ptout_process {
	u64 pid;
	u64 page_table;
	const char *program; /* NULL if it mapped only libraries */
	VEC(const struct sideband_event *) mappings;
	struct ptout_process *previous; /* with the same page table */
	bool shares_page_table;
	struct ptout_process *parent; /* if it was forked, and then mapped more */
	/* From ptout_survey(). */
	bool recognisable; /* a whole mapping lies where no other process has any */
	bool seen;
	u64 first_seen;
	VEC(struct ptout_switch) switches;
};

struct ptout_processes {
	VEC(struct ptout_process *) list;
	/* From ptout_survey(). */
	bool has_page_tables; /* the trace names them only if it includes the kernel */
	u64 first_ticks;
	u64 last_ticks;
};

/* Goes through the packets of each stream. */
void ptout_survey(struct ptout_processes *all, const struct capture *capture);

/* Turns @sideband's mappings into @capture's events, on the trace's clock. */
void ptout_add_processes(struct capture *capture, struct ptout_sideband *sideband);

#endif
