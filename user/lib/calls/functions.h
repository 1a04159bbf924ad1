/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The functions that a trace has reached, and what each has cost. For one thread at a time. */
#ifndef SPT_LIB_CALLS_FUNCTIONS_H
#define SPT_LIB_CALLS_FUNCTIONS_H

#include "lib/image/unwind-tables.h"
#include "lib/trace/names.h"
#include "lib/trace/selection.h"

/* What some functions do to the stack, going by their names or their instructions. */
enum role {
	ROLE_PLAIN,
	ROLE_STUB,	   /* passes a call on, as in the PLT */
	ROLE_RESOLVER,	   /* finds a stub's function, and gives way to it */
	ROLE_THUNK,	   /* stands for one branch, against speculation; gets no frame */
	ROLE_PART,	   /* of a function that was split; gets no frame */
	ROLE_SETJMP,	   /* may return a second time */
	ROLE_LONGJMP,	   /* goes on in another frame, with the stack pointer of that */
	ROLE_CONTEXT,	   /* likewise, but the frames that it leaves may go on later */
	ROLE_RETURN_PROBE, /* a probed function returns to it, and it to the caller */
	ROLE_PROBE,    /* the way from probed code to the handlers of ftrace, kprobes or uprobes */
	ROLE_GUEST,    /* stands for all that a virtual machine runs */
	ROLE_CLONE,    /* its child begins on a new stack */
	ROLE_TRACER,   /* of our module, which turns the trace off in one place and on in another */
	ROLE_GO_LEAVE, /* goes from a goroutine's stack to its thread's */
	ROLE_GO_ENTER, /* goes the other way */
	ROLE_GO_EXECUTE, /* calls that for a goroutine of the scheduler's choice */
	ROLE_GO_EXIT,	 /* leaves its goroutine for the last time */
};

struct cost {
	u64 instructions;
	u64 time; /* on the sideband's clock */
};

#define FUNCTION_COSTS     \
	struct cost self;  \
	struct cost total; \
	u64 calls

struct function_costs {
	FUNCTION_COSTS;
};

struct call_stack;

/* A symbol; without one, an entry of the unwind tables; without that, a place that was called. */
struct function {
	/* Of the selected calls, once they have ended. Recursion counts once in the total. */
	union {
		struct {
			FUNCTION_COSTS;
		};
		struct function_costs costs;
	};
	/* How many frames it has on the stack that used it last. */
	const struct call_stack *stack;
	u32 nr_frames;

	u8 role;
	bool in_kernel;
	bool wanted;	 /* the selection names it */
	bool was_judged; /* whether it is a part, when it was first jumped to */
	u32 id;		 /* its index in functions.all */
	u32 block;	 /* the first that was seen of it */
	struct place place;
	const struct symbol *extent;		/* see extent_of() */
	const struct function *parent;		/* of a part, once that has jumped to it */
	const struct inlined_function *inlined; /* NULL if it has code of its own */
	struct code_file *file;
	char *name; /* printable */
};

/* Each member is zero until it is first asked for. */
struct block_facts {
	const struct symbol *extent;
	struct function *function;
	u32 try_size; /* 1 + that of the OCaml code whose handler begins here */
	u8 exit;      /* enum exit_kind */
};

struct functions {
	struct names names;
	const struct selection *selection;
	VEC(struct function *) all;
	struct table by_place;
	VEC(struct block_facts) by_block;
	struct unwind_tables tables;
	struct function *guest;
	const struct inlined_code *inlined; /* if set, its names are suggested too */
};

/* Takes zeroed @functions, or those that it has been given before. */
static inline void functions_init(struct functions *functions, const struct graph *graph,
				  const struct selection *selection)
{
	functions->names.graph = graph;
	functions->selection = selection;
}

const struct symbol *find_extent(struct functions *functions, u32 block);

/*
 * The stretch of code that @block is in: its symbol, or else its entry in the unwind tables, or
 * else its whole file. A jump within one extent never changes the function. NULL for NOWHERE.
 */
static inline const struct symbol *extent_of(struct functions *functions, u32 block)
{
	if (likely(block < functions->by_block.count && functions->by_block.items[block].extent))
		return functions->by_block.items[block].extent;
	return find_extent(functions, block);
}

/* Where @block is in its extent. It counts as named unless that is the whole file. */
static inline struct place place_in_extent(struct functions *functions, u32 block)
{
	struct place place = place_in_block(&functions->names, block, 0);
	const struct symbol *extent = extent_of(functions, block);
	bool is_symbol = extent == place.symbol;

	/* Returning @place itself would copy it with loads that stall on its narrower stores. */
	return (struct place){ extent,
			       place.offset +
				       (is_symbol ? 0 : place.symbol->offset - extent->offset),
			       place.named || !is_symbol };
}

/*
 * How far @place lies from the start of @block. Both must have one symbol, which for compiled or
 * patched code is in another file than the bytes.
 */
static inline s64 distance_to_place(struct functions *functions, u32 block, struct place place)
{
	return place.offset - place_in_block(&functions->names, block, 0).offset;
}

/* The function that @block is in. Where only the file is known, the one that begins there. */
struct function *function_at(struct functions *functions, u32 block);
/* NULL where only the file is known, and so no function need begin. */
struct function *function_around(struct functions *functions, u32 block);
/* "[virtual machine]", which has no code of its own, and so borrows the block of its @host. */
struct function *guest_function(struct functions *functions, const struct function *host);
/* Says that no function of this name ran, and which names come close. */
void functions_suggest(const struct functions *functions, const char *wanted);
void functions_free(struct functions *functions);

static inline bool is_stub(const struct function *function)
{
	return function->role == ROLE_STUB || function->role == ROLE_RESOLVER;
}

static inline bool has_no_frame(const struct function *function)
{
	return function->role == ROLE_THUNK || function->role == ROLE_PART;
}

#endif
