/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The files of a model's log. A failure ends QEMU. */
#ifndef RIG_LOG_FILES_H
#define RIG_LOG_FILES_H

#include <stdio.h>

#include "lib/base/util.h"

void log_files_go_to(const char *folder);
/* The arguments make its name. */
FILE *log_file_create(const char *format, ...) __printf(1, 2);
void log_file_finish(FILE *file);
void log_file_add_address(FILE *file, u64 value);

#endif
