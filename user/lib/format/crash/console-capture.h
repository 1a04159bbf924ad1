/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads one of the dumps in a console log as a capture. */
#ifndef SPT_LIB_FORMAT_CRASH_CONSOLE_CAPTURE_H
#define SPT_LIB_FORMAT_CRASH_CONSOLE_CAPTURE_H

#include "lib/capture/capture.h"
#include "lib/format/crash/console.h"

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
