/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Intel PT's registers by name, for sptcmd's two aids to debugging a driver. */
#ifndef SPT_TOOLS_SIMPLE_PT_REGISTERS_H
#define SPT_TOOLS_SIMPLE_PT_REGISTERS_H

/* PREFIX.trace: the text of ftrace's buffer, with what each msr event means after it. */
int write_msr_trace(const char *prefix, const char *events);
/* Prints those of each CPU, through the msr module. */
int print_registers(void);

#endif
