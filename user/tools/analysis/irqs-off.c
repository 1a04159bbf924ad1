// SPDX-License-Identifier: GPL-2.0 OR MIT

#include "lib/base/text.h"
#include "tools/analysis/irqs-off.h"

#define LEAST_UNMERGED 4096

enum flag_state {
	STATE_UNKNOWN,
	STATE_ON,
	STATE_OFF,
	STATE_ASLEEP, /* off, but in an instruction that an interrupt ends */
};

/* What has come between the last step and the next. */
enum transition {
	TRANSITION_NONE,
	TRANSITION_SYSCALL,
	TRANSITION_INTERRUPT,
	TRANSITION_PAUSE,
};

/* The flag of one CPU. */
struct flag_follower {
	enum flag_state state;
	enum transition transition;
	u64 time;		   /* up to which the stretch has been booked */
	struct stretch_end latest; /* the last instruction that ran in it */
	struct irqs_off_stretch stretch;
	VEC(struct path_cost) paths; /* a path may come several times */
	size_t nr_merged;
};

/* What lies on the kernel's stack, for each frame. Both are an enum flag_state. */
struct saved_flag {
	u8 by_interrupt;
	u8 by_push;
};

struct saved_flags {
	VEC(struct saved_flag) by_depth;
};

/* Linux's first code for an interrupt that the flag would have held back. */
static const char *const maskable_entries[] = { "asm_sysvec_*", "asm_*_interrupt",
						"*_entries_start", NULL };
/* And for the other ways in, each of which clears the flag too. */
static const char *const other_entries[] = { "entry_SYS*", "asm_exc_*", "asm_int80_emulation",
					     "asm_fred_entrypoint_*", NULL };

static struct irqs_off *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct irqs_off, stacks);
}

static struct flag_follower *follower_of(struct irqs_off *irqs, const struct call_stack *stack)
{
	return &irqs->followers[stream_index(irqs->stacks.timeline->trace, stack->now.stream)];
}

static struct saved_flag *saved_at(struct irqs_off *irqs, const struct call_stack *stack,
				   const struct frame *frame)
{
	struct saved_flags *saved = vec_slot(&irqs->by_stack, stack->index);

	return vec_slot(&saved->by_depth, frame - stack->frames.items);
}

static int order_by_path(const void *left, const void *right)
{
	const struct path_cost *a = left, *b = right;

	return compare((size_t)a->path, (size_t)b->path);
}

static void merge_paths(struct flag_follower *follower)
{
	struct path_cost *paths = follower->paths.items;
	size_t kept = 0;

	vec_sort(&follower->paths, order_by_path);
	vec_for_each(each, &follower->paths) {
		if (kept && paths[kept - 1].path == each->path)
			cost_add(&paths[kept - 1].self, each->self);
		else
			paths[kept++] = *each;
	}
	follower->paths.count = follower->nr_merged = kept;
}

/* Ties go by the functions, so that every run gives the same answer. */
static int order_by_cost(const void *left, const void *right)
{
	const struct path_cost *a = left, *b = right;
	const struct call_node *one = a->path, *other = b->path;
	int order = compare(b->self.time, a->self.time)				?:
			    compare(b->self.instructions, a->self.instructions) ?:
			    compare(one->depth, other->depth);

	for (; !order && one->function; one = one->parent, other = other->parent)
		order = compare(one->function->id, other->function->id);
	return order;
}

/* Blocks are cut wherever an event falls, so a place is known by its symbol. */
static struct irqs_off_site *find_site(struct irqs_off *irqs, const struct stretch_end *first)
{
	struct names *names = &irqs->stacks.functions.names;
	struct place place = place_in_block(names, first->block, first->offset);
	struct place call = place_in_block(names, first->call, 0);
	u64 key[] = { (size_t)place.symbol, place.offset, (size_t)call.symbol,
		      call.offset + irqs->stacks.blocks[first->call].size, first->is_seen };
	void **index = table_slot(&irqs->site_indexes, key, sizeof(key));

	if (!*index) {
		*vec_push(&irqs->sites) = (struct irqs_off_site){};
		*index = (void *)irqs->sites.count;
	}
	return &irqs->sites.items[(size_t)*index - 1];
}

static void end_stretch(struct irqs_off *irqs, struct flag_follower *follower, bool is_seen)
{
	struct irqs_off_stretch *stretch = &follower->stretch;
	struct irqs_off_site *site;

	if (!stretch->cost.instructions || !selects_thread(irqs->threads, stretch->thread))
		return;
	stretch->last = follower->latest;
	stretch->last.is_seen = is_seen;
	site = find_site(irqs, &stretch->first);
	irqs->count++;
	cost_add(&irqs->total, stretch->cost);
	cost_add(&site->total, stretch->cost);
	if (site->count++ &&
	    measure(irqs->by_time, stretch->cost) <= measure(irqs->by_time, site->longest.cost))
		return;
	site->longest = *stretch;
	merge_paths(follower);
	vec_sort(&follower->paths, order_by_cost);
	site->nr_paths = min(follower->paths.count, (size_t)MAX_STRETCH_PATHS);
	memcpy(site->paths, follower->paths.items, site->nr_paths * sizeof(*site->paths));
}

/* The flag has this @state from the latest instruction on. */
static void set_state(struct irqs_off *irqs, const struct call_stack *stack, enum flag_state state)
{
	struct flag_follower *follower = follower_of(irqs, stack);

	if (follower->state == STATE_OFF && state != STATE_OFF)
		end_stretch(irqs, follower, state != STATE_UNKNOWN);
	if (follower->state != STATE_OFF && state == STATE_OFF) {
		follower->paths.count = follower->nr_merged = 0;
		follower->stretch = (struct irqs_off_stretch){
			.first = follower->latest,
			.stream = stack->now.stream,
			.thread = stack->now.thread,
			.start = follower->time,
		};
		follower->stretch.first.is_seen = follower->state != STATE_UNKNOWN;
	}
	follower->state = state;
}

/* So many more @instructions have run in the top frame, and it is @time. */
static void book(struct irqs_off *irqs, const struct call_stack *stack, u64 instructions, u64 time)
{
	struct flag_follower *follower = follower_of(irqs, stack);
	struct cost cost = { instructions, time - min(time, follower->time) };

	follower->time += cost.time;
	if (follower->state == STATE_UNKNOWN)
		irqs->unknown_instructions += instructions;
	if (follower->state != STATE_OFF)
		return;
	cost_add(&follower->stretch.cost, cost);
	if (follower->paths.count && vec_last(&follower->paths)->path == stack->data)
		cost_add(&vec_last(&follower->paths)->self, cost);
	else
		*vec_push(&follower->paths) = (struct path_cost){ stack->data, cost };
	if (follower->paths.count > 2 * follower->nr_merged + LEAST_UNMERGED)
		merge_paths(follower);
}

static struct stretch_end instruction_at(const struct call_stack *stack, u32 block, u32 offset)
{
	return (struct stretch_end){ false, block, offset, top_frame(stack)->call, stack->data };
}

/* The module always has interrupts off when it writes the register, or has the kernel do so. */
static bool is_in_tracer(const struct call_stack *stack)
{
	const struct frame *top = top_frame(stack);

	return top->function->role == ROLE_TRACER ||
	       (stack->frames.count > 1 && top[-1].function->role == ROLE_TRACER);
}

/* The kernel's code is about to run, after something other than a step. */
static void arrive(struct irqs_off *irqs, const struct call_stack *stack, u32 block)
{
	struct flag_follower *follower = follower_of(irqs, stack);
	struct place place = place_in_block(&irqs->stacks.functions.names, block, 0);
	bool is_maskable = matches_any(maskable_entries, place.symbol->name);
	enum flag_state before = follower->state;

	if (follower->transition == TRANSITION_INTERRUPT) {
		if (is_maskable) {
			irqs->nr_refuted += before == STATE_OFF;
			before = follower->state = STATE_ON;
		}
		saved_at(irqs, stack, top_frame(stack))->by_interrupt =
			before == STATE_ASLEEP ? STATE_OFF : before;
	} else if (follower->transition == TRANSITION_PAUSE && before == STATE_UNKNOWN) {
		/* With no address filter, only the module can turn the trace on in the kernel. */
		if (is_maskable || (!place.offset && !stack->now.stream->filters.count &&
				    matches_any(other_entries, place.symbol->name)))
			follower->state = STATE_ON;
		else if (!is_in_tracer(stack))
			return;
	}
	if (before != STATE_OFF)
		follower->time = stack_time_after(stack, 0);
	follower->latest = instruction_at(stack, block, 0);
	set_state(irqs, stack, STATE_OFF);
}

static enum flag_state restored_state(struct irqs_off *irqs, const struct call_stack *stack,
				      const struct step *step)
{
	const struct step target = { .address = step->target, .block = step->next };

	/* It only serialises the processor, with the flags that it has just pushed. */
	if (step->target == step->address + irqs->stacks.blocks[step->block].size)
		return follower_of(irqs, stack)->state;
	/* Without a target it has left the privilege level that is traced. */
	if (step->next == NOWHERE ?
		    (s64)step->target >= 0 :
		    !flag_block_of(&irqs->code, &irqs->stacks, stack->now.space, &target).in_kernel)
		return STATE_ON;
	for (size_t i = stack->frames.count; i-- > stack->nr_doubtful;)
		if (stack->frames.items[i].kind == FRAME_INTERRUPT)
			return saved_at(irqs, stack, &stack->frames.items[i])->by_interrupt;
	return STATE_UNKNOWN;
}

static enum flag_state state_after(struct irqs_off *irqs, const struct call_stack *stack,
				   const struct step *step, enum flag_effect effect)
{
	struct saved_flag *saved = saved_at(irqs, stack, top_frame(stack));
	enum flag_state state = follower_of(irqs, stack)->state;

	switch (effect) {
	case FLAG_CLEARED:
		return STATE_OFF;
	case FLAG_SET:
		return STATE_ON;
	case FLAG_PUSHED:
		return saved->by_push = state;
	case FLAG_POPPED:
		/* Flags that this call has not pushed come from a register, or from memory. */
		state = saved->by_push;
		saved->by_push = STATE_UNKNOWN;
		return state;
	case FLAG_RESTORED:
		return restored_state(irqs, stack, step);
	default:
		return state == STATE_OFF ? STATE_ASLEEP : state;
	}
}

/* @done instructions of the steps in hand have run before @step. */
static void take_kernel_step(struct irqs_off *irqs, const struct call_stack *stack,
			     const struct step *step, struct flag_block known, u64 done)
{
	const struct block *block = &irqs->stacks.blocks[step->block];
	struct flag_follower *follower = follower_of(irqs, stack);
	u32 booked = 0;

	if (follower->transition || follower->state == STATE_ASLEEP)
		arrive(irqs, stack, step->block);
	follower->transition = TRANSITION_NONE;
	irqs->kernel_instructions += block->nr_instructions;
	for (u32 i = 0; i < known.count; i++) {
		struct flag_instruction instruction =
			irqs->code.instructions.items[known.first + i];
		u32 end = instruction.index + 1;

		book(irqs, stack, end - booked, stack_time_after(stack, done + end));
		booked = end;
		follower->latest = instruction_at(stack, step->block, instruction.offset);
		set_state(irqs, stack, state_after(irqs, stack, step, instruction.effect));
	}
	book(irqs, stack, block->nr_instructions - booked,
	     stack_time_after(stack, done + block->nr_instructions));
	follower->latest = instruction_at(stack, step->block, block->size - block->last_length);
}

static void take_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	struct irqs_off *irqs = from_stacks(stacks);
	struct flag_follower *follower = follower_of(irqs, stack);
	u64 done = 0;

	for (const struct step *step = steps; step < steps + count; step++) {
		struct flag_block known =
			flag_block_of(&irqs->code, stacks, stack->now.space, step);

		if (known.in_kernel) {
			take_kernel_step(irqs, stack, step, known, done);
		} else {
			/* A return from the kernel has set the flag already, if it was seen. */
			set_state(irqs, stack, STATE_UNKNOWN);
			follower->state = STATE_ON;
			follower->transition = TRANSITION_SYSCALL;
		}
		done += stacks->blocks[step->block].nr_instructions;
	}
}

/* The module empties a buffer in an NMI, and turns the trace on again before that ends. */
static bool pauses_in_nmi(const struct call_stack *stack)
{
	if (!stack->frames.count || !is_in_tracer(stack))
		return false;
	vec_for_each(frame, &stack->frames)
		if (!strcmp(frame->function->name, "asm_exc_nmi"))
			return true;
	return false;
}

static void take_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	struct irqs_off *irqs = from_stacks(stacks);
	struct flag_follower *follower = follower_of(irqs, stack);

	if (event->kind == FLOW_INTERRUPT) {
		follower->transition = TRANSITION_INTERRUPT;
	} else if (event->kind == FLOW_ENABLE) {
		follower->transition = TRANSITION_PAUSE;
	} else if (event->kind == FLOW_DISABLE) {
		if (follower->state != STATE_ASLEEP && !pauses_in_nmi(stack))
			set_state(irqs, stack, STATE_UNKNOWN);
	} else if (!strcmp(event->note.label, NOTE_GUEST)) {
		set_state(irqs, stack, STATE_ASLEEP);
	}
}

static void take_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	set_state(from_stacks(stacks), stack, STATE_UNKNOWN);
	follower_of(from_stacks(stacks), stack)->transition = TRANSITION_NONE;
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct irqs_off *irqs = from_stacks(stacks);

	call_tree_enter(&irqs->tree, stack);
	*saved_at(irqs, stack, top_frame(stack)) = (struct saved_flag){};
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	call_tree_leave(&from_stacks(stacks)->tree, stack);
}

static void begin(struct stacks *stacks, const struct timeline *timeline)
{
	from_stacks(stacks)->followers =
		xcalloc(timeline->trace->capture.streams.count, sizeof(struct flag_follower));
}

static int order_sites(const void *left, const void *right)
{
	const struct irqs_off_stretch *a = &((const struct irqs_off_site *)left)->longest;
	const struct irqs_off_stretch *b = &((const struct irqs_off_site *)right)->longest;

	return compare(b->cost.time, a->cost.time)			   ?:
		       compare(b->cost.instructions, a->cost.instructions) ?:
		       compare(a->start, b->start);
}

static void end(struct stacks *stacks)
{
	struct irqs_off *irqs = from_stacks(stacks);

	for (size_t i = 0; i < stacks->timeline->trace->capture.streams.count; i++) {
		if (irqs->followers[i].state == STATE_OFF)
			end_stretch(irqs, &irqs->followers[i], false);
		vec_free(&irqs->followers[i].paths);
	}
	vec_sort(&irqs->sites, order_sites);
}

struct view *irqs_off_init(struct irqs_off *irqs, const struct selection *threads, bool by_time)
{
	static const struct stack_view ops = {
		.begin = begin,
		.enter = enter,
		.leave = leave,
		.steps = take_steps,
		.event = take_event,
		.gap = take_gap,
		.end = end,
	};

	*irqs = (struct irqs_off){ .threads = threads, .by_time = by_time };
	stacks_init(&irqs->stacks, &ops);
	return &irqs->stacks.view;
}

void irqs_off_free(struct irqs_off *irqs)
{
	vec_for_each(saved, &irqs->by_stack)
		vec_free(&saved->by_depth);
	vec_free(&irqs->by_stack);
	vec_free(&irqs->sites);
	free(irqs->followers);
	table_free(&irqs->site_indexes, NULL);
	flag_code_free(&irqs->code);
	call_tree_free(&irqs->tree);
	stacks_free(&irqs->stacks);
}
