/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Moves through a trace as a debugger runs a program, in either direction. */
#ifndef SPT_TOOLS_GDB_PLAYBACK_H
#define SPT_TOOLS_GDB_PLAYBACK_H

#include "tools/gdb/search.h"

enum stop_reason {
	STOP_STEPPED,
	STOP_BREAKPOINT,
	STOP_CRASH,
	STOP_BEGINNING,
	STOP_END,
	STOP_INTERRUPTED,
	STOP_OTHER_SPACE, /* gdb must read the list of libraries again, and may then go on */
	STOP_UNWOUND,	  /* the call that gdb waits for will never return */
};

struct playback {
	struct scope scope;
	/* A key (see stops.h). Every stop below it has run, and each thread is at its next stop. */
	u64 frontier;
	/*
	 * The frontier before the last backward step, or 0. reverse-continue searches from here,
	 * because the step may have passed other threads' breakpoints.
	 */
	u64 stepped_back_from;
	struct stop stop;	   /* the last stop reported to gdb */
	struct stop crash;	   /* its thread is NULL if there is no crash */
	bool has_jumped;	   /* playback_go_to() sets it */
	const struct space *space; /* the address space whose files gdb has loaded */
	struct addresses breakpoints;
	/* gdb's own breakpoints, at which it would read a long jump's target from registers. */
	struct addresses long_jumps;
	struct connection *connection; /* over which gdb may interrupt a search */
	char *remarks;		       /* messages that the user has yet to see, or NULL */
};

/* @playback must have its iterator and index. Starts in a thread that @selection accepts. */
void playback_start(struct playback *playback, const struct selection *selection);
void playback_free(struct playback *playback);

/* Shows gdb another program, and goes to its crash or its end. */
void playback_choose_program(struct playback *playback, const struct program *program);
void playback_go_to(struct playback *playback, struct stop stop);
void playback_go_to_end(struct playback *playback);

bool playback_is_alive(const struct playback *playback, const struct traced_thread *thread);
struct stop playback_stop_of(const struct playback *playback, struct traced_thread *thread);

enum step_flags {
	STEP_BACKWARDS = BIT(0),
	/*
	 * Part of a step by lines. Skips what gdb would skip in a live program: interrupts, the
	 * kernel, thunks, the PLT, and lazy binding.
	 */
	STEP_FOR_LINE = BIT(1),
	/* gdb has resumed only this thread, as it does to step over a breakpoint. */
	STEP_ALONE = BIT(2),
};

/* Steps @thread by one instruction. Other threads move along, and ignore breakpoints. */
enum stop_reason playback_step(struct playback *playback, struct traced_thread *thread,
			       unsigned int flags);
/* Runs to a breakpoint in the thread @only, or in any thread if that is NULL. */
enum stop_reason playback_continue(struct playback *playback, struct traced_thread *only,
				   bool backwards);

#endif
