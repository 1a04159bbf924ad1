/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What sptcmd, sptdump and sptarchive share: their files, and the programs that they run. */
#ifndef SPT_TOOLS_SIMPLE_PT_PLUMBING_H
#define SPT_TOOLS_SIMPLE_PT_PLUMBING_H

#include "lib/base/new-file.h"

/*
 * An output file, PREFIX plus a suffix. Like a capture, only its owner can read it. It replaces an
 * existing file only once it is complete.
 */
struct result_file {
	char *path;
	struct new_file new;
};

int result_open(struct result_file *file, const char *prefix, const char *suffix);
/* Keeps the file unless @error is set or a write has failed. Returns 0 if it did. */
int result_close(struct result_file *file, int error);

/* Runs @program, found on PATH, with its output in @out unless that is NULL. */
int run_program(const char *program, const char *const *argv, FILE *out);

/* Parses a command's only argument, [PREFIX]. If *@prefix is NULL, exit with the result. */
int parse_prefix(int argc, char **argv, const char *usage, const char **prefix);

#endif
