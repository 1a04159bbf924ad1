/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_SAMPLE_OUTPUT_H
#define SPT_RECORD_SAMPLE_OUTPUT_H

/*
 * Makes an empty file at @name, or where that link leads. A perf.data that is there becomes
 * NAME.old, and no other kind of file is replaced. Returns the descriptor, or -1 after printing the
 * reason.
 */
int create_perf_data(const char *name);

#endif
