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
 * Before and after those of all CPUs comes a line for each module that has been loaded or unloaded
 * since the start: a copy of the kernel that was made then has other code in its place.  INDEX
 * counts from 0, ADDRESS and LENGTH are those of its text, and BUILD-ID is "-" if there is none.
 * The numbers are in hex.  MODULE is a struct simple_pt_module, and PATCHING, which only x86 has,
 * is a struct simple_pt_patching; both are in base64.
 *
 *	PT DUMP PATCHING DUMP PATCHING<CRC>
 *	PT DUMP MODULE DUMP INDEX ADDRESS LENGTH BUILD-ID NAME MODULE<CRC>
 */
#define SIMPLE_PT_LOG_START    "PT DUMP START OFF "
#define SIMPLE_PT_LOG_DATA     "<pt "
#define SIMPLE_PT_LOG_END      "PT DUMP END "
#define SIMPLE_PT_LOG_MODULE   "PT DUMP MODULE "
#define SIMPLE_PT_LOG_PATCHING "PT DUMP PATCHING "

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
 * @nr_modules: the lines about modules; above SIMPLE_PT_LOG_MAX_MODULES if one that was there at
 *	the start has gone, and has no line
 * @last_patch: when the kernel last patched its code, on the trace's clock; 0 if it has not done so
 *	since the trace started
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
	__u64 last_patch;
};

/* The most jump labels of a module that are described. */
#define SIMPLE_PT_MAX_JUMP_LABELS 3072

/**
 * struct simple_pt_module - a module that has been loaded or unloaded during the trace
 * @size: of this structure, without the part of @jumps that is not used
 * @text: the address of its code
 * @text_size: in bytes
 * @init: the address of the code that initialises it, or 0
 * @init_size: in bytes
 * @loaded: when it came, on the trace's clock; 0 if it was there before
 * @init_freed: when @init was last of use; 0 if it still is
 * @freed: when it went; 0 if it is still there
 * @build_id_size: 0 if it has none
 * @build_id: that of its file
 * @name: ends in a NUL
 * @nr_jump_labels: the places in its code that static keys switch
 * @jumps: bit n % 8 of byte n / 8 is set if the nth of those holds a jump and not a NOP.  They go
 *	by address, those in @text first.  None is set if there are over SIMPLE_PT_MAX_JUMP_LABELS.
 */
struct simple_pt_module {
	__u64 size;
	__u64 text;
	__u64 text_size;
	__u64 init;
	__u64 init_size;
	__u64 loaded;
	__u64 init_freed;
	__u64 freed;
	__u64 build_id_size;
	__u8 build_id[24];
	char name[64];
	__u64 nr_jump_labels;
	__u8 jumps[SIMPLE_PT_MAX_JUMP_LABELS / 8];
};

/* simple_pt_patching.flags.  Without any, indirect branches and returns lose their thunks. */
#define SIMPLE_PT_PATCHING_RETPOLINES (1 << 0) /* indirect branches keep theirs */
#define SIMPLE_PT_PATCHING_ITS_BRANCHES \
	(1 << 1) /* those in the lower half of a cache line get one */
#define SIMPLE_PT_PATCHING_ITS_RETURNS (1 << 2) /* and so do returns there */
#define SIMPLE_PT_PATCHING_OTHER       (1 << 3) /* FineIBT, call depth tracking or the like */

/**
 * struct simple_pt_patching - how an x86 kernel changes the code of a module as it loads it
 * @size: of this structure
 * @flags: see above
 * @features: the bits by which alternatives are chosen: the kernel's x86_capability
 * @paravirt: the lower halves of the addresses in the kernel's pv_ops
 */
struct simple_pt_patching {
	__u64 size;
	__u64 flags;
	__u32 features[32];
	__u32 paravirt[100];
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
 * @module_rodata: a pointer to memory that holds a module's notes
 * @module_rodata_size: 32 bits
 * @modules: of an array of struct simple_pt_module
 * @modules_stride: not an offset, but the size of an entry there
 * @modules_count: of 64 bits, as in simple_pt_log_info.nr_modules
 * @modules_forgotten: of 64 bits: the time up to which that array may lack changes, for want of room
 * @patching: of a struct simple_pt_patching
 * @last_patch: of 64 bits, as in simple_pt_log_info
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
	__u64 module_rodata;
	__u64 module_rodata_size;
	__u64 modules;
	__u64 modules_stride;
	__u64 modules_count;
	__u64 modules_forgotten;
	__u64 patching;
	__u64 last_patch;
};

#endif
