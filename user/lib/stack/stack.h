/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A view that keeps the call stack of each thread and goroutine, and reports the functions that are
 * entered and left. To build on it, embed a struct stacks, call stacks_init(), and run the timeline
 * with its view. Frames outside the selection's functions and depth cause no callbacks.
 */
#ifndef SPT_LIB_STACK_STACK_H
#define SPT_LIB_STACK_STACK_H

#include "lib/base/snapshot.h"
#include "lib/calls/functions.h"
#include "lib/merge/timeline.h"
#include "lib/calls/edges.h"

/* A stack that grows deeper than this is discarded and started again. */
#define MAX_STACK_DEPTH BIT(20)

enum frame_kind {
	FRAME_CALLED,
	FRAME_TAIL,	 /* a tail call; it returns together with the frame below it */
	FRAME_TRAP,	 /* a system call that the hardware reports as an exception */
	FRAME_INTERRUPT, /* or an exception, or a signal's handler */
	/* The trace does not show the entry to these three, so they do not count as calls. */
	FRAME_INFERRED,	 /* found running, at the start of the trace or after a gap */
	FRAME_RESUMED,	 /* restored from a suspended coroutine */
	FRAME_INHERITED, /* from another stack, such as that of the parent process */
	/* A call that is still passing through a thunk. Views never see this kind. */
	FRAME_THUNK,
};

/* A thread's counters. Its time keeps running while it waits. */
struct counters {
	u64 instructions;
	u64 time;
	u64 cycles;
};

struct frame {
	struct function *function;
	u32 call;	/* the block that made the call, or NOWHERE */
	u32 returns_to; /* the block after that, if the return is simple */
	u8 kind;
	bool called_setjmp;
	bool finished;	/* a signal's handler that has returned to its trampoline */
	bool suspended; /* it is being left for another coroutine */
	bool unwound;	/* ended by an exception or a long jump, so its duration is known */
	struct counters entered;
	union {
		struct place resume;		 /* where the interrupt or trap occurred */
		const struct inlined_copy *copy; /* if the function is an inlined one */
	};
};

struct call_stack {
	VEC(struct frame) frames;
	size_t base;	    /* the first selected frame; past the top if there is none */
	size_t nr_doubtful; /* this many bottom frames predate a gap, and may be stale */
	size_t nr_guessed;  /* this many bottom frames are a guess; see enum guess */
	struct moment now;  /* when it last ran */
	struct counters counters;
	void *data;		      /* for the view */
	struct thread_stacks *thread; /* the thread that it last ran on */
	u32 index;		      /* in stacks.all */
	u32 goroutine; /* its number in its process, from 1; or 0 for a thread's own stack */

	/* What came between the last call edge and the next. */
	enum {
		STACK_FLOWING,
		STACK_MOVED, /* another thread ran on its CPU, or it ran on another */
		STACK_PAUSED,
		STACK_INTERRUPTED,
		STACK_TRAPPED,
		STACK_LOST,
	} state;
	struct place resume;	  /* where it paused, or was interrupted */
	enum branch_kind way_out; /* the branch that last led out of the known code */
	u64 local_call;		  /* the instruction count at the last call within a function */
};

/* What belongs to a thread, whichever stack it is on. */
struct thread_stacks {
	struct call_stack own;
	struct call_stack *running; /* its own, or a goroutine's */
	struct call_stack *left;    /* the stack of the goroutine that it last left */
	u64 nr_jumps; /* call edges that switched stacks; future.c counts them likewise */
	struct deferred *deferred; /* its queued steps and events; see deferred.h */
	struct fork *birth;
	struct fork *next_fork;
};

/* The cases in which the trace allows several stacks, so that one has to be guessed. */
enum guess {
	GUESS_LONG_JUMP,
	GUESS_GOROUTINE,
	GUESS_COROUTINE,
	NR_GUESSES,
};

/* Cached facts about a block that call edges lead to. Each member is NULL until it is known. */
struct target {
	struct function *entry;	     /* if an ordinary function begins there */
	const struct symbol *extent; /* in a part of a function, that function's */
};

/* The target.extent of every thunk. A jump into one changes no frame, wherever it comes from. */
extern const struct symbol any_thunk;

/* The decoding threads read the targets while the views' thread adds to them. */
static inline void store_target(struct target *target, struct target value)
{
	__atomic_store_n(&target->extent, value.extent, __ATOMIC_RELAXED);
	__atomic_store_n(&target->entry, value.entry, __ATOMIC_RELEASE);
}

static inline struct target load_target(const struct target *target)
{
	struct function *entry = __atomic_load_n(&target->entry, __ATOMIC_ACQUIRE);

	return (struct target){ entry, __atomic_load_n(&target->extent, __ATOMIC_RELAXED) };
}

/* How far the decoding threads reduce the call edges; see partial.h. */
enum reduction {
	REDUCE_NOTHING,
	REDUCE_TO_CALLS,      /* the plain calls are listed, each with its return and its cost */
	REDUCE_TO_OPEN_CALLS, /* those that have returned are left out */
	REDUCE_TO_COSTS,      /* they are replaced by the sums of their costs */
};

struct paired_call;
struct stacks;

/* Any member may be NULL. */
struct stack_view {
	void (*begin)(struct stacks *stacks, const struct timeline *timeline);
	/* Both are called with the frame on top of the stack. */
	void (*enter)(struct stacks *stacks, struct call_stack *stack);
	void (*leave)(struct stacks *stacks, struct call_stack *stack, bool returned);
	/*
	 * Blocks that ran in the top frame, before the enter or leave that the last one causes.
	 * The stack's instructions include them, but its time is still that at which they begin.
	 */
	void (*steps)(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		      size_t count);
	/* Takes cached paths in place of stacks_take_path_refs(); see view.path_refs. */
	void (*path_refs)(struct stacks *stacks, struct moment *now, struct path_ref_run *run);
	void (*event)(struct stacks *stacks, struct call_stack *stack,
		      const struct flow_event *event);
	/* The frames that @stack has now are a guess. */
	void (*guessed)(struct stacks *stacks, struct call_stack *stack, enum guess guess);
	/* These three are called even for what the selection leaves out. */
	/* The stack waits until @until. A stall of running code is no wait. */
	void (*wait)(struct stacks *stacks, struct call_stack *stack, u64 until);
	void (*switched)(struct stacks *stacks, struct call_stack *from, struct call_stack *to);
	void (*gap)(struct stacks *stacks, struct call_stack *stack, const struct gap *gap);
	/* Called at the end of the trace, before and after the remaining frames are popped. */
	void (*ending)(struct stacks *stacks);
	void (*end)(struct stacks *stacks);
	/*
	 * Used only with @by_thread. Returns true if the view needs nothing of the frames above the
	 * top one, except for functions that the selection names. It may still hear of some. The
	 * functions' costs lose their meaning.
	 */
	bool (*skips_callees)(struct stacks *stacks, struct call_stack *stack);
	/*
	 * Used only with @by_thread, and without a selection of calls. Offers a plain call from the top
	 * frame that has returned, followed by the calls within it. The counters are those at its start.
	 * If the view takes them, it hears of no enter or leave for them, and the functions' costs
	 * lose their meaning.
	 */
	bool (*takes_call)(struct stacks *stacks, struct call_stack *stack,
			   const struct paired_call *call);
	/*
	 * Like skips_callees(), but at all times, and the functions' costs stay exact. This is implied if the
	 * view has no enter(), leave() or skips_callees().
	 */
	bool needs_only_costs;
	/*
	 * The view needs no steps and no cycles, and it is enough that each thread's calls come in
	 * order. Decoding is then many times quicker.
	 */
	bool by_thread;
};

struct stacks {
	struct view view;
	struct stack_view ops;
	void *data;			   /* for a view that does not embed them */
	const struct selection *selection; /* filters calls; defaults to the timeline's */
	/* The rest is valid from the view's begin() until stacks_free(). */
	const struct timeline *timeline;
	const struct block *blocks;
	struct functions functions;
	VEC(struct call_stack *) all; /* the threads' own come first */
	size_t max_depth;
	struct cost selected; /* of all the selected calls, once they have ended */

	struct thread_stacks *threads; /* by thread_index() */
	size_t nr_threads;
	struct call_stack **running; /* by stream */
	struct target *targets;	     /* by block */
	size_t targets_size;
	/* By block: 1 + the ID of its target's entry, if views need not hear of each of its calls. */
	_Atomic u32 *plain_entries;
	_Atomic u32 nr_plain_functions; /* no entry is above this */
	_Atomic enum reduction reduction;
	struct coroutines *coroutines;
	struct table setjmp_callers; /* by the return address of setjmp() */
	struct table go_processes;
	VEC(struct goroutine *) goroutines;  /* after a restore, more than are in @all */
	u64 nr_parkings;		     /* how often any goroutine has parked */
	VEC(struct thread_stacks *) waiting; /* threads with queued steps; see deferred.h */
	struct thread_stacks *latest; /* while there are some: the thread of the last delivery */
	struct future *future;
	bool has_unseen_calls; /* some were open when the trace began, and may never be found */
	bool has_overflowed;   /* a stack has passed MAX_STACK_DEPTH */
	u64 nr_guesses[NR_GUESSES];
};

/* Their part on the decoding threads; see partial.h. */
extern const struct chunk_view stacks_by_chunk;

/* @stacks must be zeroed. */
void stacks_init(struct stacks *stacks, const struct stack_view *ops);
void stacks_free(struct stacks *stacks);
/* NULL if @view is of another kind. */
struct stacks *to_stacks(struct view *view);

/* A skips_callees() for views that need only the frames that are open now and then. */
bool skips_all_callees(struct stacks *stacks, struct call_stack *stack);

/* Pops the frames that are still open, as happens at the end of the trace. */
void stacks_finish(struct stacks *stacks);
/* Replaces the view's operations. The caller sets whether it takes path references. */
void stacks_set_view(struct stacks *stacks, const struct stack_view *ops);

/*
 * Save the state of all stacks, and restore it to move backwards or forwards in the trace. What is
 * known about functions is kept, but their costs are meaningless after a restore.
 */
void stacks_save(struct stacks *stacks, struct snapshot *snapshot);
void stacks_restore(struct stacks *stacks, const struct snapshot *snapshot);

static inline bool stacks_can_be_saved(const struct stacks *stacks)
{
	return !stacks->waiting.count;
}

/* The stack that runs at that moment, with its clocks brought up to it. */
struct call_stack *stack_at(struct stacks *stacks, const struct moment *now);

/* Code that runs in no known thread is assigned to a pseudo-thread, one for each stream. */
static inline size_t thread_index(const struct trace *trace, const struct moment *now)
{
	return now->thread->id ?: trace->image.nr_threads + stream_index(trace, now->stream);
}

static inline size_t stack_index(const struct stacks *stacks, const struct call_stack *stack)
{
	return stack->index;
}

static inline struct frame *top_frame(const struct call_stack *stack)
{
	return vec_last(&stack->frames);
}

/* How many frames there are from the first selected one up. */
static inline size_t stack_depth(const struct call_stack *stack)
{
	return stack->frames.count - min(stack->base, stack->frames.count);
}

/* Whether the code that now runs on @stack is within the selected functions and depth. */
static inline bool stack_is_selected(const struct stacks *stacks, const struct call_stack *stack)
{
	return stack->frames.count >= stack->base && stack_depth(stack) <= stacks->max_depth;
}

/* For a view's steps(): the thread's time after @instructions of those steps have run. */
static inline u64 stack_time_after(const struct call_stack *stack, u64 instructions)
{
	return max(stack->counters.time, moment_time_after(&stack->now, instructions));
}

static inline bool is_call(const struct frame *frame)
{
	return frame->kind < FRAME_INFERRED;
}

/* For a view's leave: whether the trace shows where the top frame ends. */
static inline bool has_ended(const struct call_stack *stack, bool returned)
{
	return returned || top_frame(stack)->unwound;
}

/* What the top frame has cost so far, with all that it called. */
static inline struct cost top_cost(const struct call_stack *stack)
{
	const struct counters *entered = &top_frame(stack)->entered;

	return (struct cost){ stack->counters.instructions - entered->instructions,
			      stack->counters.time - entered->time };
}

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->time += cost.time;
	sum->instructions += cost.instructions;
}

static inline void cost_subtract(struct cost *sum, struct cost cost)
{
	sum->time -= cost.time;
	sum->instructions -= cost.instructions;
}

#endif
