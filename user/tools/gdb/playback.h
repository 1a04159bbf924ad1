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
	/* All with lower keys have run. Each thread stands at its first stop from there on. */
	u64 frontier;
	/* After a step back: the key that it came from. Other threads' breakpoints may lie between. */
	u64 stepped_back_from;
	struct stop stop;	   /* the latest that gdb was told of */
	struct stop crash;	   /* or no stop */
	bool has_jumped;	   /* playback_go_to() sets it */
	const struct space *space; /* whose files gdb has */
	struct addresses breakpoints;
	/* Where gdb sets breakpoints of its own, to read from registers where a long jump leads. */
	struct addresses long_jumps;
	bool (*is_interrupted)(void *state);
	void *state;
	char *remarks; /* for the user, since they were last taken; or NULL */
};

/* @playback has its iterator and index. With a @selection of threads, it starts in one of those. */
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
	 * It goes on through what a live gdb does not show as it steps by lines: interrupts, the
	 * kernel, thunks, the PLT, and the loader as it binds a function.
	 */
	STEP_FOR_LINE = BIT(1),
	/* gdb means the other threads to stand still, as when it steps over a breakpoint. */
	STEP_ALONE = BIT(2),
};

/* One instruction of @thread. Other threads keep up with it, past any breakpoints. */
enum stop_reason playback_step(struct playback *playback, struct traced_thread *thread,
			       unsigned int flags);
/* Up to a breakpoint of @only, or of any thread if that is NULL. */
enum stop_reason playback_continue(struct playback *playback, struct traced_thread *only,
				   bool backwards);

#endif
