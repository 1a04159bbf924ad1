/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Opens a trace in any format, with its code. Both the tools and libspt use this. */
#ifndef SPT_LIB_OPEN_OPEN_H
#define SPT_LIB_OPEN_OPEN_H

#include "lib/capture/kernel-files.h"
#include "lib/trace/trace.h"

/* A file that holds packets and nothing else. */
struct raw_stream {
	const char *protocol;
	const char *path;
};

/* Code that the caller supplies. It is mapped in every process. */
struct code_source {
	char *path;  /* belongs to the request */
	u64 address; /* of a raw file, or the bias of an ELF file */
	bool raw;
	const char *symbols; /* another file to take them from, or NULL */
};

/* Its strings must outlive the trace. Each member may be left zero. */
struct open_request {
	const char *path; /* of a capture in any format; with @log, of the kernel's code */
	const char *log;  /* a kernel's console log */
	u64 log_dump;
	VEC(struct raw_stream) raw_streams;
	VEC(const char *) sidebands; /* simple-pt's */

	const char *symfs;
	struct kernel_files kernel;
	bool try_running_kernel;
	VEC(struct code_source) code;
	const char *firmware;
	u64 firmware_base;

	/* Those that are given override a capture's. */
	VEC(struct address_filter) filters;
	VEC(struct setting) settings;
};

void open_request_free(struct open_request *request);
/* What messages call the trace. */
const char *open_request_name(const struct open_request *request);

/* Without any trace in @request, opens the default capture. Free @trace even after a failure. */
int trace_open(struct trace *trace, struct open_request *request);

/* Reads @path in whichever format it has. That may add files beside it to @request. */
int read_any_format(struct capture *capture, const char *path, struct open_request *request);

/* The options that say what to open, by their names on the command line and in libspt. */
bool is_open_option(const char *name);
/*
 * @name must be such an option, and @value is NULL for a bare switch. Both must outlast the trace.
 * Returns NULL, or what the value should have been.
 */
const char *open_request_set(struct open_request *request, const char *name, const char *value);

#endif
