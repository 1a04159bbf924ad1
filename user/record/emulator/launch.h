/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Turns the arguments of an execve() into those that run the same program under QEMU and the
 * plugin. The recorder does this for the command, and the plugin for every later exec.
 */
#ifndef SPT_RECORD_EMULATOR_LAUNCH_H
#define SPT_RECORD_EMULATOR_LAUNCH_H

#include "record/emulator/channel.h"

/* Linux follows this many `#!` lines, and reads this much of each. */
#define LAUNCH_MAX_SCRIPTS 5
#define LAUNCH_HEADER_SIZE 256

/* One that the emulator runs. */
struct launch_architecture {
	unsigned int machine;	     /* ELF's number */
	const char *name;	     /* as uname(2) and QEMU spell it */
	const char *title;	     /* with its article */
	const char *cross_libraries; /* where a cross compiler has them */
};

struct launch {
	/* For execve(), with argv[0] as the path. They point into the caller's strings and ours. */
	char **argv;
	char **envp;
	/* After ENOTSUP: why the emulator cannot run a program that the kernel may. */
	const char *obstacle;

	unsigned int machine;
	/* Where QEMU is to look for the program's libraries first, or NULL. */
	const char *library_root;
	char *program;
	char *plugin_option;
	char headers[LAUNCH_MAX_SCRIPTS + 1][LAUNCH_HEADER_SIZE + 1];
};

struct launch_request {
	const char *path;
	char *const *argv;
	char *const *envp;
	/* Blocked for the exec alone: the new plugin unblocks them. Bit 0 is signal 1. */
	uint64_t held_signals;
};

/* Returns 0, ENOTSUP, or the error that execve() would give. Call launch_release() in any case. */
int launch_prepare(struct launch *launch, const struct channel *channel,
		   const struct launch_request *request);
/* ELF's number for the architecture of the program that @path comes down to, or 0. */
unsigned int launch_machine(const char *path);
/* NULL if the emulator does not run it. */
const struct launch_architecture *launch_architecture(unsigned int machine);
/* Whether this machine needs an emulator for it. */
bool launch_is_foreign(const struct launch_architecture *architecture);
void launch_release(struct launch *launch);

/* Applies sigprocmask() to a mask in the kernel's own form, and returns the earlier mask. */
uint64_t launch_mask_signals(int how, uint64_t mask);

/* Where QEMU and the plugin are, and whether they work together. */
struct installation {
	char qemu[PATH_MAX];
	char plugin[PATH_MAX];
};

/* Both return NULL, or an allocated message that gives the problem and its remedy. */
char *installation_find(struct installation *installation, const char *arch);
char *installation_try(const struct installation *installation);

/* Tells @channel how to start that QEMU. */
void installation_use(const struct installation *installation, struct channel *channel);

#endif
