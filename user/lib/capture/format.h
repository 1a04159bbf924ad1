/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The records of a capture's manifest and sideband, as Documentation/capture-format.md defines
 * them. An unknown number is 0 and an unknown string is NULL, unless its comment says otherwise.
 */
#ifndef SPT_LIB_CAPTURE_FORMAT_H
#define SPT_LIB_CAPTURE_FORMAT_H

#include <stdio.h>
#include <strings.h>

#include "lib/protocol/etm/settings.h"
#include "lib/protocol/ntrace/settings.h"
#include "lib/protocol/pt/settings.h"

#define CAPTURE_VERSION	       1
#define CAPTURE_MAGIC	       "spt-capture"
#define CAPTURE_DEFAULT_PATH   "spt.data"
#define CAPTURE_MANIFEST       "manifest"
#define CAPTURE_SIDEBAND       "sideband"
#define CAPTURE_CODE	       "code"
#define CAPTURE_STREAM_SUFFIX  ".trace"
#define CAPTURE_PARTIAL_SUFFIX ".partial"
#define CAPTURE_OLD_SUFFIX     ".old"

/* In sideband_event.path: the kernel without its modules. */
#define KERNEL_PATH "[kernel]"
/* The path of code that the kernel generates for a probe during the trace. */
#define TRAMPOLINE_PATH "[trampoline]"

struct capture_header {
	u64 version;
	const char *source; /* what recorded it, such as "module" */
	const char *arch;   /* as uname(2) spells it */
	u64 clock_hz;	    /* the rate of the sideband's clock */
	u64 emulated;	    /* 1 if times are not real */
	const char *command;
	u64 translated; /* 1 if times are those of rewritten code, and changes of code are exact */
};

struct stream_info {
	const char *file;
	const char *protocol; /* "pt", "ntrace" or "etm"; selects the settings below */
	s64 cpu;	      /* -1 for the stream of one thread, or of several CPUs */
	u64 pid;
	u64 tid;
	u64 control;	     /* the hardware's control register: IA32_RTIT_CTL or trTeControl */
	const char *framing; /* see lib/protocol/coresight */
	u64 trace_id;	     /* of its source in those frames; 0 for any */
	u64 time_bits;	     /* the width at which the clock wraps */
	bool timeless;	     /* not stored: ignore the timestamps */
	struct pt_settings pt;
	struct ntrace_settings ntrace;
	struct etm_settings etm;
};

/* An initialiser for the settings whose "unknown" value is not 0. */
#define UNKNOWN_SETTINGS PT_UNKNOWN_SETTINGS

/* Says which CPU has which SRC, in a stream that several harts share. */
struct stream_hart {
	const char *file;
	u64 cpu;
	u64 src;
	u64 atb_id; /* in a framed stream; 0 for any */
};

/* A cause of a break: a console log or a crash dump lacks the bytes. */
#define BREAK_DAMAGE "damage"

/* The bytes of a stream from @offset on do not continue those before it. */
struct stream_break {
	const char *file;
	u64 offset;
	u64 lost;	   /* bytes */
	const char *cause; /* "wrap": the ring overwrote them; "overrun": the reader was late */
	/* Not stored. If known: who ran up to the next break, and the sideband's time there. */
	u64 tid;
	u64 time;
	u32 source; /* likewise: 1 + the index of the stream's source that sent those bytes */
};

/* A cause of a break: tracing was paused, so nothing was lost. */
#define BREAK_PAUSE "pause"

static inline bool is_pause(const struct stream_break *cut)
{
	return cut->cause && !strcasecmp(cut->cause, BREAK_PAUSE);
}

/* One instant on a stream's clock and on the sideband's. */
struct clock_pair {
	const char *file;
	u64 trace;
	u64 sideband;
};

/* Only the code in these ranges was traced, if there are any. Both ends are included. */
struct address_filter {
	const char *file;
	u64 first;
	u64 last;
};

/* Written for each stream when the capture is complete, to expose truncation and damage. */
struct stream_size {
	const char *file;
	u64 bytes;
	u64 block_size;
	const char *checksums; /* see checksums.h */
};

/* How many records the other files have, to expose truncation. Written before the sizes. */
struct capture_totals {
	u64 sideband;
	u64 events;
};

#define CRASH_PANIC "panic"

/* The crash that ended the trace. */
struct capture_crash {
	u64 cpu;
	u64 address;	   /* of the instruction at fault; 0 after a null call, or if unknown */
	const char *cause; /* "signal", "oops", or CRASH_PANIC, whose address is panic()'s */
	/* Of a signal: its number, and the thread that took it. */
	u64 signal;
	u64 tid;
};

static inline bool has_crashed(const struct capture_crash *crash)
{
	return crash->address || crash->cause;
}

/* Something that the recording could not do; every decode repeats it. */
struct capture_warning {
	const char *text;
};

/* Every kind has a time. The comments list its other fields in struct sideband_event. */
enum sideband_kind {
	SIDEBAND_EXEC,	 /* pid tid comm: the process has a new, empty address space */
	SIDEBAND_FORK,	 /* pid tid comm parent_pid parent_tid: a thread if the pids are equal */
	SIDEBAND_EXIT,	 /* pid tid */
	SIDEBAND_COMM,	 /* pid tid comm */
	SIDEBAND_MMAP,	 /* pid tid address length offset path code: executable memory */
	SIDEBAND_SWITCH, /* cpu pid tid: who runs from now on; tid 0 is anyone not followed */
	SIDEBAND_LOST,	 /* cpu count: sideband records were dropped */
	SIDEBAND_KERNEL, /* address length offset path code: code that is in every process */
	/*
	 * address old_bytes new_bytes path build_id: the kernel changes its code. Without old bytes
	 * this is new code, and without new bytes it is code that is about to be freed.
	 */
	SIDEBAND_PATCH,
	SIDEBAND_SYMBOL, /* address length name: names the kernel's code that is there now */
	SIDEBAND_JIT, /* pid tid address length offset name code: a process compiles a function */
	/*
	 * pid tid signal: the process has ended, by an exit if there is no signal. The thread is the
	 * one that took it, if that is known. A time of 0 is the end of the recording.
	 */
	SIDEBAND_STATUS,
	SIDEBAND_TRIGGER, /* cpu tid name: this event, told in words, froze the trace */
	NR_SIDEBAND_KINDS,
};

/* A prefix for the path of an mmap without code: the program has modified that part of the file. */
#define CHANGED_CODE_PREFIX "[changed] "

struct bytes {
	const u8 *data;
	size_t size;
};

struct sideband_event {
	enum sideband_kind kind;
	u64 time;
	u64 cpu;
	u64 pid;
	u64 tid;
	u64 parent_pid;
	u64 parent_tid;
	u64 address;
	u64 length;
	u64 offset; /* of @address in the file */
	u64 count;
	u64 signal;
	u64 page_table; /* CR3, where known: of an mmap, or of a switch in place of @cpu */
	u64 sequence;	/* not stored: keeps equal times in order */
	const char *comm;
	const char *path;    /* as the process knew it, or "[vdso]", "[anon]" and the like */
	const char *code;    /* its copy in the capture, from capture_store_*() */
	const char *symbols; /* not stored: a file that has the symbols which @code lacks */
	/* The path of its separate debug file at recording, and the copy of that file's symbols. */
	const char *debug_file;
	const char *debug_symbols;
	/* What identifies code that the capture does not hold, and the kernel's debug files. */
	const char *build_id; /* in hex */
	const char *checksum; /* without a build ID: what capture_code_name() makes of the file */
	const char *name;
	/* For generated code that patches a file: the file's copy, and the offset in it. */
	const char *origin;
	u64 origin_offset;
	u64 verified; /* of compiled code: 1 if any change to it has a record of its own */
	u64 writable; /* of an mmap: 1 if the process can have changed these bytes unseen */
	struct bytes old_bytes;
	struct bytes new_bytes; /* of a kernel record too, in place of @code; not stored there */
	/* Of a switch to or from a task that is not followed: that task, whose name is in @comm. */
	u64 other_pid;
	u64 other_tid;
	u64 preempted; /* of a switch: 1 if the outgoing task was still runnable */
	/* Of a switch to tid 0: 1 if trace before the next switch is the next task's. */
	u64 vacant;
	u64 guest; /* of a switch: 1 if the task runs a virtual machine, which is not traced */
};

enum field_type {
	FIELD_DECIMAL,
	FIELD_SIGNED,
	FIELD_HEX,
	FIELD_TEXT,
	FIELD_BYTES, /* struct bytes, in hex */
};

struct field_format {
	const char *name;
	enum field_type type;
	bool required;
	size_t offset;
	const char *protocol; /* in a stream's record: the only one that has the field, or NULL */
};

struct record_format {
	const char *name;
	const struct field_format *fields; /* up to one without a name */
};

extern const struct record_format header_format, stream_format, break_format, clock_format,
	filter_format, hart_format, size_format, warning_format;
extern const struct record_format crash_format, totals_format;
extern const struct record_format sideband_formats[NR_SIDEBAND_KINDS];

/* Writes one line. Check for errors with ferror(). */
void record_write(FILE *file, const struct record_format *format, const void *record);

/*
 * Parses the fields that follow a record's name into the zeroed @record, whose texts then point
 * into @line. Returns NULL, or a description of the fault for the caller to free.
 */
char *record_parse(char *line, const struct record_format *format, void *record);

/* The first word of the recorded command, without a shell's quotes; or NULL. The caller frees it. */
char *capture_program(const struct capture_header *header);

/* The name that a file with these bytes has in the capture's code folder. The caller frees it. */
char *capture_code_name(const void *bytes, size_t size);
/* Returns whether @name has that form, and sets *@size to the size in it. */
bool capture_code_size(const char *name, u64 *size);

#endif
