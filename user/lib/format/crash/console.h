/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the dumps that the module printed in a saved console log. See simple-pt-crash.h. */
#ifndef SPT_LIB_FORMAT_CRASH_CONSOLE_H
#define SPT_LIB_FORMAT_CRASH_CONSOLE_H

#include "lib/base/table.h"
#include "lib/base/vec.h"
#include "lib/capture/capture.h"
#include "lib/format/crash/module-history.h"
#include "simple-pt.h"

struct console_piece {
	u64 position;
	u8 size;
	u8 bytes[SIMPLE_PT_LOG_LINE_BYTES];
};

struct console_cpu {
	u64 number;
	bool described; /* its START or END line is intact; else the next two are zero */
	struct simple_pt_log_info info;
	struct simple_pt_caps caps;
	VEC(struct console_piece) pieces; /* by position; a line may have been logged twice */
};

struct console_dump {
	size_t line;			    /* the number of its first line */
	VEC(struct console_cpu *) cpus;	    /* by number */
	VEC(struct changed_module) modules; /* by index */
	struct simple_pt_patching patching; /* all zeroes if its lines are missing */
};

struct console {
	VEC(struct console_dump *) dumps; /* in the order of the log */
	size_t nr_damaged;		  /* lines that start like the module's, but are invalid */
	size_t first_damaged;
};

/* Fails only if @file cannot be read. Free @console either way. */
int console_read(struct console *console, FILE *file, const char *name);
void console_free(struct console *console);

/* Reads one of the dumps in a console log as a capture. */
struct console_request {
	const char *path; /* "-" for standard input */
	u64 dump;	  /* counts from 1; 0 for the last */
	/* A capture with the kernel's code, or the folder in which "spt start" kept it; or NULL. */
	const char *kernel;
	struct module_paths modules; /* files of those that were loaded during the trace */
	bool has_other_code;	     /* the user gave code, so a missing copy needs no warning */
};

int capture_read_console(struct capture *capture, const struct console_request *request);
/* The part of capture_read_console() that reads no files. Returns the trace's info, or NULL. */
const struct simple_pt_log_info *
capture_add_dump(struct capture *capture, const struct console_dump *dump, const char *name);

#endif
