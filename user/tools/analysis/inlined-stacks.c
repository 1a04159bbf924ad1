// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/stack/frames.h"
#include "tools/analysis/inlined-stacks.h"

/* What is kept for each real stack. */
struct mirrored_stack {
	size_t nr_doubtful; /* as it was last seen */
	bool is_lost;	    /* the next block follows missing trace */
};

struct mirror {
	struct stacks real;
	struct stacks *shown; /* NULL once its view has ended */
	struct inlined_blocks blocks;
	VEC(struct mirrored_stack) by_stack;
	VEC(struct function *) by_inlined_function;
};

/* The state of a walk over one block's parts, each of which belongs to one inlined copy. */
struct block_walk {
	struct mirror *mirror;
	struct call_stack *stack;
	const struct step *step;
	const struct block_part *first;
	const struct block_part *part;
	const struct block_part *end;
	const struct inlined_copy *before; /* the previous instruction's copy */
	bool is_lost;
	/* The selected parts not yet passed to the view, and when the first one began. */
	const struct inlined_copy *selected[BIT(8)];
	size_t nr_selected;
	struct moment start;
};

static struct mirror *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct mirror, real);
}

/* Returns the view's stack that mirrors @real, after copying @real's time and cycles to it. */
static struct call_stack *reflect(struct mirror *mirror, const struct call_stack *real)
{
	struct mirrored_stack *mirrored = vec_slot(&mirror->by_stack, real->index);
	struct stacks *shown = mirror->shown;
	struct call_stack *stack;

	while (unlikely(shown->all.count <= real->index)) {
		stack = xcalloc(1, sizeof(*stack));
		stack->goroutine = mirror->real.all.items[shown->all.count]->goroutine;
		stacks_add(shown, stack);
	}
	stack = shown->all.items[real->index];
	stack->thread = &shown->threads[real->thread - mirror->real.threads];
	stack->now = real->now;
	stack->counters.time = max(stack->counters.time, real->counters.time);
	stack->counters.cycles = real->counters.cycles;
	if (unlikely(real->nr_doubtful > mirrored->nr_doubtful)) {
		stack->nr_doubtful = stack->frames.count;
		mirrored->is_lost = true;
	}
	mirrored->nr_doubtful = real->nr_doubtful;
	return stack;
}

static const struct inlined_copy *top_copy(const struct call_stack *stack)
{
	return stack->frames.count && top_frame(stack)->function->inlined ? top_frame(stack)->copy :
									    NULL;
}

static struct function *function_of(struct mirror *mirror, const struct inlined_function *inlined,
				    const struct function *around)
{
	struct function **function = vec_slot(&mirror->by_inlined_function, inlined->id);
	struct functions *functions = &mirror->shown->functions;

	if (likely(*function))
		return *function;
	*function = xcalloc(1, sizeof(**function));
	**function = (struct function){
		.in_kernel = around->in_kernel,
		.wanted = names_function(functions->selection, inlined->symbol.name,
					 &inlined->symbol),
		.id = functions->all.count,
		.block = around->block,
		.place = { &inlined->symbol, 0, true },
		.extent = &inlined->symbol,
		.inlined = inlined,
		.file = inlined->file,
		.name = xstrdup(inlined->symbol.name),
	};
	return *vec_push(&functions->all) = *function;
}

/* Pushes a copy of @model. push_frame() would notify the view before all members were set. */
static void push_like(struct stacks *shown, struct call_stack *stack, const struct frame *model)
{
	if (unlikely(stack->frames.count == stack->frames.capacity))
		frames_grow(shown, stack);
	stack->frames.items[stack->frames.count++] = *model;
	top_frame(stack)->entered = stack->counters;
	announce_frame(shown, stack, model->function, is_call(model));
}

/*
 * Pushes frames for the inlined copies between the top frame and @copy, inclusive. Copies that
 * contain @before were already running, so they count as resumed and not as new calls.
 */
static void push_copies(struct mirror *mirror, struct call_stack *stack,
			const struct inlined_copy *copy, const struct inlined_copy *before,
			enum frame_kind kind)
{
	if (!copy || copy == top_copy(stack))
		return;
	push_copies(mirror, stack, copy->caller, before, kind);
	push_like(
		mirror->shown, stack,
		&(struct frame){
			.function = function_of(mirror, copy->function, top_frame(stack)->function),
			.kind = copy_is_within(before, copy) ? FRAME_RESUMED : kind,
			.copy = copy,
		});
}

static void run_clocks(struct call_stack *stack, u64 instructions)
{
	u64 earlier_cycles = stack->now.cycles;

	moment_run(&stack->now, instructions);
	stack->counters.time = max(stack->counters.time, stack->now.time);
	stack->counters.cycles += stack->now.cycles - earlier_cycles;
}

/* Returns a step for @size bytes at @offset in @whole's block. On failure its block is NOWHERE. */
static struct step cut_step(struct graph *graph, const struct moment *now, const struct step *whole,
			    u32 offset, u32 size)
{
	const struct block *block = &graph->blocks[whole->block];
	struct step step = *whole;

	step.address += offset;
	if (offset)
		step.block = graph_find(graph, now->space, step.address, block->mode);
	if (step.block != NOWHERE && is_versioned(&graph->blocks[step.block]))
		step.block = graph_version(graph, step.block, known_time(now)).block;
	if (graph->blocks[step.block].size < size)
		return (struct step){};
	if (graph->blocks[step.block].size > size)
		step.block = graph_prefix(graph, step.block, size);
	if (offset + size == block->size)
		return step;
	step.target = step.address + size;
	step.next = graph_find(graph, now->space, step.target, block->mode);
	step.taken = false;
	return step;
}

static void pass_step(struct block_walk *walk, struct step step)
{
	struct stacks *shown = walk->mirror->shown;
	struct call_stack *stack = walk->stack;
	struct moment now = stack->now;

	if (step.block == NOWHERE)
		return;
	stack->now = walk->start;
	shown->ops.steps(shown, stack, &step, 1);
	moment_run(&walk->start, shown->blocks[step.block].nr_instructions);
	stack->counters.time = max(stack->counters.time, walk->start.time);
	stack->now = now;
}

static bool is_selected(const struct block_walk *walk, u32 offset)
{
	const struct inlined_copy *copy =
		inlined_copy_in_block(&walk->mirror->blocks, walk->step->block, offset, NULL);

	for (size_t i = 0; i < walk->nr_selected; i++)
		if (walk->selected[i] == copy)
			return true;
	return false;
}

/* Where the selection begins or ends within a block, the view gets just those instructions. */
static void pass_selected(struct block_walk *walk)
{
	struct graph *graph = (struct graph *)walk->mirror->blocks.graph;
	const struct block *block = &graph->blocks[walk->step->block];
	u32 start = 0, offset = 0;

	if (walk->nr_selected == (size_t)(walk->end - walk->first)) {
		pass_step(walk, *walk->step);
		walk->nr_selected = 0;
	}
	for (u32 i = 0; walk->nr_selected && i <= block->nr_instructions; i++) {
		u32 length = i < block->nr_instructions ? graph->lengths[block->lengths + i] : 0;

		if (!length || !is_selected(walk, offset)) {
			if (start < offset)
				pass_step(walk, cut_step(graph, &walk->start, walk->step, start,
							 offset - start));
			start = offset + length;
		}
		offset += length;
	}
	walk->nr_selected = 0;
}

static bool comes_later(const struct block_walk *walk, const struct inlined_copy *copy)
{
	for (const struct block_part *part = walk->part + 1; part < walk->end; part++)
		if (copy_is_within(part->copy, copy))
			return true;
	return false;
}

/* Returns the inlined copy that is selected, if it lies within the innermost real function. */
static const struct inlined_copy *selected_copy(const struct call_stack *stack)
{
	if (!stack_depth(stack) || stack_depth(stack) > copy_depth(top_copy(stack)))
		return NULL;
	return stack->frames.items[stack->base].copy;
}

/*
 * Whether this part is unrelated code that the compiler placed in the middle of the selected
 * inlined call. Such a part is left out of the selection, and does not end the call.
 */
static bool is_foreign(const struct block_walk *walk)
{
	const struct inlined_copy *selected = selected_copy(walk->stack);

	if (!selected || copy_is_within(walk->part->copy, selected) || !comes_later(walk, selected))
		return false;
	for (const struct inlined_copy *copy = walk->part->copy; copy; copy = copy->caller)
		if (function_of(walk->mirror, copy->function, top_frame(walk->stack)->function)
			    ->wanted)
			return false;
	return true;
}

static void take_part(struct block_walk *walk)
{
	const struct block_part *part = walk->part;
	struct stacks *shown = walk->mirror->shown;
	struct call_stack *stack = walk->stack;
	const struct inlined_copy *selected;

	while (!copy_is_within(part->copy, top_copy(stack))) {
		top_frame(stack)->suspended = comes_later(walk, top_copy(stack));
		pop_frame(shown, stack, !top_frame(stack)->suspended);
	}
	push_copies(walk->mirror, stack, part->copy, walk->before,
		    walk->is_lost ? FRAME_INFERRED : FRAME_CALLED);
	stack->counters.instructions += part->instructions;
	if (!shown->ops.steps)
		return;
	if (stack_is_selected(shown, stack)) {
		if (!walk->nr_selected)
			walk->start = stack->now;
		walk->selected[walk->nr_selected++] = part->copy;
	}
	selected = selected_copy(stack);
	if (part + 1 == walk->end || (selected && !copy_is_within(part[1].copy, selected)))
		pass_selected(walk);
}

static void take_block(struct mirror *mirror, struct call_stack *stack, const struct step *step,
		       bool is_lost)
{
	const struct inlined_block *parts = inlined_block(&mirror->blocks, step->block);
	const struct block_part whole = {
		.instructions = mirror->real.blocks[step->block].nr_instructions
	};
	struct block_walk walk;

	/* An initialiser would clear all of @selected for each block. */
	walk.mirror = mirror;
	walk.stack = stack;
	walk.step = step;
	walk.first = parts->nr_parts ? parts->parts : &whole;
	walk.end = walk.first + (parts->nr_parts ?: 1);
	walk.before = top_copy(stack);
	walk.is_lost = is_lost;
	walk.nr_selected = 0;
	for (walk.part = walk.first; walk.part < walk.end; walk.part++) {
		if (!is_foreign(&walk))
			take_part(&walk);
		run_clocks(stack, walk.part->instructions);
	}
}

static void take_steps(struct stacks *stacks, struct call_stack *real, const struct step *steps,
		       size_t count)
{
	struct mirror *mirror = from_stacks(stacks);
	struct call_stack *stack = reflect(mirror, real);
	struct mirrored_stack *mirrored = &mirror->by_stack.items[real->index];

	for (size_t i = 0; i < count; i++) {
		take_block(mirror, stack, &steps[i], mirrored->is_lost);
		mirrored->is_lost = false;
	}
}

static void enter(struct stacks *stacks, struct call_stack *real)
{
	struct mirror *mirror = from_stacks(stacks);
	struct call_stack *stack = reflect(mirror, real);
	struct frame frame = *top_frame(real);

	/* Frames inherited by a child or a coroutine need their call sites' inlined frames. */
	if (!is_call(&frame) && frame.call != NOWHERE && stack->frames.count && !top_copy(stack))
		push_copies(mirror, stack, inlined_block(&mirror->blocks, frame.call)->last, NULL,
			    frame.kind);
	frame.function = function_at(&mirror->shown->functions, frame.function->block);
	frame.function->role = top_frame(real)->function->role;
	push_like(mirror->shown, stack, &frame);
	mirror->by_stack.items[real->index].is_lost = !is_call(&frame);
}

static void leave(struct stacks *stacks, struct call_stack *real, bool returned)
{
	struct mirror *mirror = from_stacks(stacks);
	struct mirrored_stack *mirrored;
	struct call_stack *stack;
	bool is_inlined = true;

	if (!mirror->shown)
		return;
	stack = reflect(mirror, real);
	while (is_inlined && stack->frames.count) {
		is_inlined = top_copy(stack);
		top_frame(stack)->suspended = top_frame(real)->suspended;
		top_frame(stack)->unwound = top_frame(real)->unwound;
		pop_frame(mirror->shown, stack, returned);
	}
	mirrored = &mirror->by_stack.items[real->index];
	mirrored->nr_doubtful = min(mirrored->nr_doubtful, real->frames.count - 1);
}

static void take_event(struct stacks *stacks, struct call_stack *real,
		       const struct flow_event *event)
{
	struct call_stack *stack = reflect(from_stacks(stacks), real);
	struct stacks *shown = from_stacks(stacks)->shown;

	if (shown->ops.event && stack_is_selected(shown, stack))
		shown->ops.event(shown, stack, event);
}

static void take_guess(struct stacks *stacks, struct call_stack *real, enum guess guess)
{
	frames_guess(from_stacks(stacks)->shown, reflect(from_stacks(stacks), real), guess);
}

static void take_switch(struct stacks *stacks, struct call_stack *from, struct call_stack *to)
{
	struct mirror *mirror = from_stacks(stacks);
	struct call_stack *old = reflect(mirror, from), *new = reflect(mirror, to);
	const struct call_stack *left = to->thread->left;
	struct stacks *shown = mirror->shown;

	new->thread->running = new;
	new->thread->left =
		left && left->index < shown->all.count ? shown->all.items[left->index] : NULL;
	if (shown->ops.switched)
		shown->ops.switched(shown, old, new);
}

static void take_wait(struct stacks *stacks, struct call_stack *real, u64 until)
{
	struct stacks *shown = from_stacks(stacks)->shown;
	struct call_stack *stack;

	if (!shown->ops.wait)
		return;
	stack = reflect(from_stacks(stacks), real);
	stack->state = real->state;
	shown->ops.wait(shown, stack, until);
}

static void take_gap(struct stacks *stacks, struct call_stack *real, const struct gap *gap)
{
	struct mirror *mirror = from_stacks(stacks);
	struct call_stack *stack = reflect(mirror, real);

	if (!gap_is_uprobe_step(gap)) {
		stack->nr_doubtful = stack->frames.count;
		mirror->by_stack.items[real->index].is_lost = true;
	}
	if (mirror->shown->ops.gap)
		mirror->shown->ops.gap(mirror->shown, stack, gap);
}

static void take_ftrace(struct view *view, const struct moment *now,
			const struct ftrace_event *event)
{
	struct mirror *mirror = from_stacks(to_stacks(view));

	reflect(mirror, stack_at(&mirror->real, now));
	mirror->shown->view.ftrace(&mirror->shown->view, now, event);
}

static void begin(struct stacks *stacks, const struct timeline *timeline)
{
	struct view *view = &from_stacks(stacks)->shown->view;

	view->begin(view, timeline);
}

/* The view closes its open frames and reports the guesses, so do not report them here too. */
static void end_view(struct stacks *stacks)
{
	struct mirror *mirror = from_stacks(stacks);
	struct stacks *shown = mirror->shown;

	vec_for_each(real, &stacks->all)
		reflect(mirror, *real);
	shown->has_unseen_calls = stacks->has_unseen_calls;
	memset(stacks->nr_guesses, 0, sizeof(stacks->nr_guesses));
	mirror->shown = NULL;
	shown->view.end(&shown->view);
}

static int run_mirrored(struct timeline *timeline, struct inlined_code *code)
{
	static const struct selection all_calls;
	static const struct stack_view ops = {
		.begin = begin,
		.enter = enter,
		.leave = leave,
		.steps = take_steps,
		.event = take_event,
		.guessed = take_guess,
		.wait = take_wait,
		.switched = take_switch,
		.gap = take_gap,
		.ending = end_view,
	};
	struct view *view = timeline->view;
	struct mirror mirror = {
		.shown = to_stacks(view),
		.blocks = { .code = code, .graph = &timeline->flow.graph },
	};
	int result;

	stacks_init(&mirror.real, &ops);
	mirror.real.selection = &all_calls;
	mirror.real.view.ftrace = view->ftrace ? take_ftrace : NULL;
	mirror.real.view.packet_times = view->packet_times;
	mirror.real.view.steps_run_ahead = view->steps_run_ahead;
	timeline->view = &mirror.real.view;
	result = timeline_run(timeline);
	timeline->view = view;
	stacks_free(&mirror.real);
	inlined_blocks_free(&mirror.blocks);
	vec_free(&mirror.by_stack);
	vec_free(&mirror.by_inlined_function);
	return result;
}

/* Adds to @files each file that has a non-inlined function with one of the @names. */
static void find_real_functions(const struct graph *graph, const struct selection *names,
				struct table *files)
{
	struct names places = { .graph = graph };
	struct table seen = {};

	for (u32 id = 1; id < graph->nr_blocks; id++) {
		const struct symbol *symbol = place_in_block(&places, id, 0).symbol;
		struct code_file *file = image_region(graph->image, graph->blocks[id].region)->file;
		void **was_seen = table_slot(&seen, &symbol, sizeof(void *));

		if (!*was_seen && names_function(names, symbol->name, symbol))
			*table_slot(files, &file, sizeof(void *)) = file;
		*was_seen = file;
	}
	table_free(&seen, NULL);
	names_free(&places);
}

/*
 * The distribution's debug files are large: one is read only if it has a real function of that name,
 * or nothing else matches.
 */
bool has_named_copy(const struct graph *graph, const struct selection *names,
		    struct inlined_code *code)
{
	struct inlined_blocks blocks = { .code = code, .graph = graph };
	struct table files = {};
	bool found = false;

	code->only = names;
	find_real_functions(graph, names, &files);
	code->lines.is_quiet = true;
	for (int last_resort = false; last_resort <= !files.count; last_resort++) {
		for (u32 id = 1; id < graph->nr_blocks && !found; id++) {
			const struct code_file *file =
				image_region(graph->image, graph->blocks[id].region)->file;

			if (last_resort || !is_from_distribution(file->path) ||
			    table_get(&files, &file, sizeof(void *)))
				found = inlined_block(&blocks, id)->nr_parts;
		}
	}
	table_free(&files, NULL);
	inlined_blocks_free(&blocks);
	return found;
}

/* Tracking inlined frames is slow, so a quick pass without a view first finds the code that ran. */
static bool find_named_copy(const struct timeline *timeline, const struct selection *names,
			    struct inlined_code *code)
{
	struct timeline count = timeline_again(timeline, NULL);
	bool found;

	if (timeline_run(&count))
		give_up();
	found = has_named_copy(&count.flow.graph, names, code);
	timeline_free(&count);
	return found;
}

bool inlined_function_ran(const struct timeline *timeline, const struct selection *names)
{
	struct inlined_code code = {};
	bool found = find_named_copy(timeline, names, &code);

	inlined_code_free(&code);
	return found;
}

int timeline_run_inlined(struct timeline *timeline, struct inlined_code *code, bool all)
{
	const struct selection *selection = &timeline->selection;

	code->only = all ? NULL : selection;
	if (!to_stacks(timeline->view))
		return timeline_run(timeline);
	to_stacks(timeline->view)->functions.inlined = code;
	if (all || (selection->functions.count && find_named_copy(timeline, selection, code)))
		return run_mirrored(timeline, code);
	return timeline_run(timeline);
}

int timeline_rerun_inlined(struct timeline *timeline, struct inlined_code *code)
{
	struct timeline again = timeline_again(timeline, timeline->view);
	struct gap_log gaps = timeline->gaps;
	int result;

	again.progress = timeline->progress;
	flow_free(&timeline->flow);
	*timeline = again;
	to_stacks(timeline->view)->functions.inlined = code;
	result = run_mirrored(timeline, code);
	timeline->gaps = gaps;
	return result;
}
