/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Uses the module in every way at once. Almost any request may be refused, so the verdict is the
 * kernel's and the model's. This program only counts what succeeded, to show that it got somewhere.
 */
#ifndef STRESS_H
#define STRESS_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "simple-pt.h"

#define CGROUP "/sys/fs/cgroup/stress"
#define KNOBS  "/sys/module/simple_pt/parameters"
#define PAGE   4096UL

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define PICK(array)	  ((array)[below(ARRAY_SIZE(array))])

struct counts {
	_Atomic unsigned long loads, knob_writes, starts, maps, pieces, wakeups, freezes, pauses,
		hotplugs, kills, perf_traces;
};

/* Shared by all processes. */
struct shared {
	struct counts counts;
	double longest_knob_write; /* in seconds */
	pid_t worker;		   /* a process worth tracing */
	int nr_cpus;
	bool with_perf; /* in this cycle; so nobody takes the hardware by force */
};

extern struct shared *shared;

static inline unsigned long below(unsigned long limit)
{
	return random() % limit;
}

static inline bool one_in(unsigned long odds)
{
	return !below(odds);
}

/* main.c */
double now(void);
/* These return 0, or -1 with errno. */
int write_text(const char *path, const char *text);
int load_module(const char *parameters);
int unload_module(void);

/* The actors. Each takes one turn, and is called until its process is killed. */
void use_device(void);
void turn_knob(void);
void toggle_event(void);
void work(void);
void use_perf(void);

/* actors.c */
void landmark(void);
void nothing(void);
void list_knobs(void);
const char *pick_kernel_function(void);

/* device.c */
__u64 landmark_offset(void);

/* faults.c */
void inject_faults(void);

#endif
