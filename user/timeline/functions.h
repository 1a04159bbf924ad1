/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The functions that a trace has reached, and what each has cost. For the views' thread only. */
#ifndef SPT_TIMELINE_FUNCTIONS_H
#define SPT_TIMELINE_FUNCTIONS_H

#include "timeline/names.h"
#include "timeline/selection.h"

/* What some functions do to the stack, going by their names. */
enum role {
	ROLE_PLAIN,
	ROLE_STUB,     /* passes a call on, as in the PLT */
	ROLE_THUNK,    /* stands for one branch, against speculation; gets no frame */
	ROLE_FRAGMENT, /* the unlikely paths of another function; gets no frame */
	ROLE_SETJMP,   /* may return a second time */
	ROLE_LONGJMP,  /* makes it do so */
	ROLE_UNWINDER, /* jumps to where an exception lands */
	ROLE_TRACER,   /* of our module, which turns the trace off in one place and on in another */
};

struct cost {
	u64 instructions;
	u64 time; /* on the sideband's clock */
};

struct call_stack;

/* A symbol; or, in code without symbols, a place that was called. */
struct function {
	/* Of the selected calls, once they have ended. Recursion counts once in the total. */
	struct cost self;
	struct cost total;
	u64 calls;
	/* How many frames it has on the stack that used it last. */
	const struct call_stack *stack;
	u32 nr_frames;

	u8 role;
	bool in_kernel;
	bool wanted; /* the selection names it */
	u32 id;	     /* its index in functions.all */
	u32 block;   /* the first that was seen of it */
	struct place place;
	struct code_file *file;
	char *name; /* printable */
};

struct functions {
	struct names names;
	const struct selection *selection;
	VEC(struct function *) all;
	struct table by_place;
	VEC(struct function *) by_block;
};

/* The function of a symbol that @block is in. Without a symbol, the one that begins there. */
struct function *function_at(struct functions *functions, u32 block);
/* Whether @fragment holds the unlikely paths of @function. */
bool is_fragment_of(const struct function *fragment, const struct function *function);
/* Says that no function of this name ran, and which names come close. */
void functions_suggest(const struct functions *functions, const char *wanted);
void functions_free(struct functions *functions);

#endif
