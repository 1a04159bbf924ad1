/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What sptcmd, sptdump and sptarchive share: their files, and the programs that they run. */
#ifndef SPT_TOOLS_SIMPLE_PT_PLUMBING_H
#define SPT_TOOLS_SIMPLE_PT_PLUMBING_H

#include "lib/base/new-file.h"

/* PREFIX with a suffix. It is private, as a capture is, and replaces the old one only when whole. */
struct result_file {
	FILE *out;
	char *path;
	struct new_file new;
};

int result_open(struct result_file *file, const char *prefix, const char *suffix);
/* Keeps the file unless @error is set or a write has failed. Returns 0 if it did. */
int result_close(struct result_file *file, int error);

/* Runs @program, found on PATH, with its output in @out unless that is NULL. */
int run_program(const char *program, const char *const *argv, FILE *out);

/* For a command whose one argument is [PREFIX]. Without a @prefix, exit with the result. */
int parse_prefix(int argc, char **argv, const char *usage, const char **prefix);

#endif
