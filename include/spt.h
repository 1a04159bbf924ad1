/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libspt: a program records the branches of a part of itself, through spt's kernel module.
 *
 *	struct spt *trace = spt_open(NULL);
 *
 *	spt_start(trace);
 *	work();
 *	if (spt_stop(trace) || spt_save(trace, "spt.data"))
 *		fprintf(stderr, "%s\n", spt_error());
 *	spt_close(trace);
 *
 * A function that fails returns -1 or NULL, and spt_error() says why. Given the NULL of a failed
 * spt_open(), the others fail too and leave that text alone. The library never prints, exits or
 * handles a signal. Any thread may use a trace, but only one at a time.
 */
#ifndef SPT_H
#define SPT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct spt;

/* spt_options.flags. With neither, user space is traced. */
#define SPT_USER   (UINT64_C(1) << 0)
#define SPT_KERNEL (UINT64_C(1) << 1)

/* spt_options.timing */
#define SPT_TIMING_DEFAULT 0 /* MTC where the CPU has it, else TSC */
#define SPT_TIMING_TSC	   1
#define SPT_TIMING_MTC	   2
#define SPT_TIMING_CYC	   3

/*
 * Grows only at its end, and zero always asks for the default. So a program works with an older
 * library too, unless it sets something that the library does not know, which is refused.
 */
struct spt_options {
	uint64_t size; /* sizeof(struct spt_options) */
	uint64_t flags;
	uint64_t timing;
	uint64_t buffer_size; /* bytes for each CPU; a longer trace keeps only its end */
};

/*
 * Prepares to trace the calling process, with its threads and later children. The machine's trace
 * hardware belongs to it until spt_close(). @options may be NULL.
 */
struct spt *spt_open(const struct spt_options *options);
void spt_close(struct spt *trace);

/* Begins afresh: what an earlier start recorded is gone. */
int spt_start(struct spt *trace);
int spt_stop(struct spt *trace);
/* Writes the stopped trace as the capture @path, which replaces a capture and nothing else. */
int spt_save(struct spt *trace, const char *path);

/*
 * Of the calling thread's latest call: why it failed, and what it could not do although it went
 * on, a line for each. They are never NULL, but may be empty, and last until its next call
 * other than spt_close().
 */
const char *spt_error(void);
const char *spt_warnings(void);

#ifdef __cplusplus
}
#endif

#endif
