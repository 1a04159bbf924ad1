/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The parts of sptcmd. */
#ifndef SPT_TOOLS_SIMPLE_PT_SPTCMD_H
#define SPT_TOOLS_SIMPLE_PT_SPTCMD_H

#include "record/module/device.h"
#include "tools/cli/command.h"

#define SPTCMD_MAX_RANGES 2

/* String values are written to the module's parameters unchanged; the module validates them. */
struct sptcmd_options {
	char **command; /* may be empty */
	const char *prefix;
	const char *comm;
	const char *cyc_thresh, *mtc_freq, *psb_freq;
	const char *trace_start, *trace_stop;
	struct sptcmd_range {
		const char *start, *end;
		bool stops;
	} ranges[SPTCMD_MAX_RANGES];
	size_t nr_ranges;
	bool no_kernel, no_user, dis_retc, force, enumerate, msr_trace;
	bool disable_branch, ptw, fup_on_ptw, pwr_evt;
	bool reload, keep, enable, disable, dump, dont_dump, print_regs;
};

/* Ends the program at --help or a wrong option. */
void sptcmd_parse(int argc, char **argv, struct sptcmd_options *options);

/* PREFIX.maps: the mappings of all processes if @enumerate is set, else nothing. */
int write_maps(const char *prefix, bool enumerate);
int write_cpuid(const char *prefix);
/* Save or remove the copy of the kernel's code. A new trace must not use an earlier copy. */
int write_kernel(const char *prefix, const struct module_device *device);
int remove_kernel(const char *prefix);
/*
 * Converts PREFIX.maps and ftrace's text, and copies the vDSO. @mtc_freq is the module parameter's
 * value.
 */
int write_sideband(const char *prefix, const char *events, const struct simple_pt_caps *caps,
		   u64 mtc_freq);

/* Writes PREFIX.trace: ftrace's text, with the register and fields of each msr event decoded. */
int write_msr_trace(const char *prefix, const char *events);
/* Prints each CPU's Intel PT registers. Needs the msr module. */
int print_registers(void);

/* Refuses a @prefix if a file that dump_rings() would replace or remove is not a trace. */
int check_ring_files(const char *prefix);
/* Writes PREFIX.N for each CPU that has trace, and removes the files of the other CPUs. */
int dump_rings(const struct module_device *device, const char *prefix);

#endif
