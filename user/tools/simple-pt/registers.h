/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shows Intel PT's MSRs by name, for sptcmd --msr-trace and --print-regs. */
#ifndef SPT_TOOLS_SIMPLE_PT_REGISTERS_H
#define SPT_TOOLS_SIMPLE_PT_REGISTERS_H

/* Writes PREFIX.trace: ftrace's text, with the register and fields of each msr event decoded. */
int write_msr_trace(const char *prefix, const char *events);
/* Prints each CPU's Intel PT registers. Needs the msr module. */
int print_registers(void);

#endif
