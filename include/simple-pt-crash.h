/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the module leaves behind when the kernel crashes: lines in the kernel's log, and an index
 * to its memory for those who read a crash dump.  See Documentation/kernel-crashes.md.
 *
 * Each structure begins with its size, and grows only at its end.
 */
#ifndef SIMPLE_PT_CRASH_H
#define SIMPLE_PT_CRASH_H

#include <linux/types.h>

/*
 * The log has these lines for each CPU.  DUMP tells one dump from another, and POSITION counts the
 * bytes that the CPU has traced; both are in hex.  INFO is a struct simple_pt_log_info, and then
 * the CPU's struct simple_pt_caps.  INFO and TRACE are in base64.  CRC is eight hex digits: the
 * kernel's crc32_be() of the line so far, begun with all ones.  Of CPUs that share a ring,
 * the lowest has the trace.
 *
 *	PT DUMP START OFF POSITION CPU N ID DUMP INFO INFO<CRC>
 *	<pt DUMP N POSITION>TRACE<CRC>
 *	...
 *	PT DUMP END POSITION CPU N ID DUMP INFO INFO<CRC>
 *
 * Before and after those of all CPUs comes a line for each piece of a module's code that has been
 * loaded since the start: a copy of the kernel that was made then has other code there.  INDEX
 * counts from 0, and BUILD-ID is "-" if there is none.  The numbers are in hex.
 *
 *	PT DUMP MODULE DUMP INDEX ADDRESS LENGTH BUILD-ID NAME<CRC>
 */
#define SIMPLE_PT_LOG_START  "PT DUMP START OFF "
#define SIMPLE_PT_LOG_DATA   "<pt "
#define SIMPLE_PT_LOG_END    "PT DUMP END "
#define SIMPLE_PT_LOG_MODULE "PT DUMP MODULE "

/* The most lines about modules. */
#define SIMPLE_PT_LOG_MAX_MODULES 64

/* The most trace in one line, and for one CPU. */
#define SIMPLE_PT_LOG_LINE_BYTES 48
#define SIMPLE_PT_LOG_MAX_BYTES	 (1 << 20)

/* The CPU had not stopped tracing, so its newest trace is missing. */
#define SIMPLE_PT_LOG_UNFINISHED (1 << 0)

/**
 * struct simple_pt_log_info - what it takes to decode one CPU's lines
 * @size: of this structure
 * @flags: SIMPLE_PT_LOG_*
 * @start: the position of the first byte that is printed
 * @end: and of the one after the last
 * @control: see struct simple_pt_status
 * @kernel_text: the address of _stext, or 0
 * @trace_id: see struct simple_pt_state, as for the rest
 * @event: what ended the trace; SIMPLE_PT_ON_REQUEST for the knob log_dump
 * @cpu: where that happened
 * @address: at which instruction, or 0
 * @nr_modules: the lines about modules that there would be, if there were no limit
 */
struct simple_pt_log_info {
	__u64 size;
	__u64 flags;
	__u64 start;
	__u64 end;
	__u64 control;
	__u64 kernel_text;
	__u64 trace_id;
	__u64 event;
	__u64 cpu;
	__u64 address;
	__u64 nr_modules;
};

#define SIMPLE_PT_INDEX_MAGIC 0x7865646e69747073ULL /* "sptindex" */

/**
 * struct simple_pt_index - the way through the kernel's memory, in place of debugging information
 *
 * It follows the module's struct notifier_block on the kernel's panic_notifier_list.  A member
 * that is named after a structure and a field is that field's offset.  Others are addresses.
 *
 * @size: of this structure
 * @magic: SIMPLE_PT_INDEX_MAGIC
 * @state: of a struct simple_pt_state
 * @rings: of a pointer to the running trace's rings; that is NULL if none runs
 * @nr_cpus: not an address, but the number of entries in the next two arrays
 * @per_cpu_offsets: of what to add to the addresses below for each CPU
 * @rings_of_cpu: an array of pointers to a ring; CPUs may have none, or share one
 * @per_cpu_caps: of a struct simple_pt_caps
 * @per_cpu_enabled: of a byte that is 1 while the CPU traces
 * @ring_buffer: a pointer
 * @ring_control: see struct simple_pt_status
 * @buffer_size: 64 bits
 * @buffer_written: 64 bits; modulo the size, where the next byte would go
 * @buffer_nr_regions: 32 bits; they are of equal size
 * @buffer_regions: an array, each entry of which begins with a pointer to the bytes
 * @region_stride: not an offset, but the size of such an entry
 * @module_list: the struct list_head of a struct module
 * @module_name: an array of characters
 * @module_kallsyms: a pointer
 * @kallsyms_symtab: a pointer to ELF symbols
 * @kallsyms_num_symtab: 32 bits
 * @kallsyms_strtab: a pointer to their names
 * @kallsyms_typetab: a pointer to their letters, as nm prints them
 */
struct simple_pt_index {
	__u64 size;
	__u64 magic;
	__u64 state;
	__u64 rings;
	__u64 nr_cpus;
	__u64 per_cpu_offsets;
	__u64 rings_of_cpu;
	__u64 per_cpu_caps;
	__u64 per_cpu_enabled;
	__u64 ring_buffer;
	__u64 ring_control;
	__u64 buffer_size;
	__u64 buffer_written;
	__u64 buffer_nr_regions;
	__u64 buffer_regions;
	__u64 region_stride;
	__u64 module_list;
	__u64 module_name;
	__u64 module_kallsyms;
	__u64 kallsyms_symtab;
	__u64 kallsyms_num_symtab;
	__u64 kallsyms_strtab;
	__u64 kallsyms_typetab;
};

#endif
