// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/moves.h"

#define TIMESTAMP_STRIDE 32

const char walker_unknown_return[] = "a return is compressed, but no call for it is known";

static const char bit_for_target[] = "the code has a conditional branch, the trace an address";
const char walker_no_target[] = "the code has an indirect branch, the trace no address for it";
static const char return_not_taken[] = "the code has a return, the trace a branch not taken";
static const char endless_loop[] = "the code loops for ever, but the trace goes on";
static const char event_out_of_reach[] = "the code does not lead to the address of an event";

static bool no_instruction(struct walker *walker)
{
	u8 bytes[MAX_INSTRUCTION_SIZE];

	if (read_code(walker, walker->address, bytes, sizeof(bytes)) < sizeof(bytes))
		return trouble(walker, GAP_NO_CODE, NULL);
	return trouble(walker, GAP_MISMATCH, "the bytes there are no instruction");
}

bool walker_has_code(struct walker *walker)
{
	if (walker->block != NOWHERE)
		walker_choose_version(walker);
	return walker->block != NOWHERE || no_instruction(walker);
}

struct flow_event *walker_list_event(struct walker *walker, enum flow_event_kind kind)
{
	list_time(walker, walker->at + TIMESTAMP_IS_LATE);
	return append_event(walker->batch, kind);
}

static void list_transfer(struct walker *walker, enum flow_event_kind kind, u64 from, u64 to)
{
	struct flow_event *event;

	if (!walker->batch)
		return;
	event = walker_list_event(walker, kind);
	event->transfer.from = from;
	event->transfer.to = to;
	event->transfer.trace_event = event_index(walker);
	event->transfer.asynchronous = next_control(walker)->kind == CONTROL_INTERRUPT;
	event->transfer.system_call =
		next_control(walker)->may_be_system_call && walker->state == WALKER_RUNNING &&
		block_of(walker)->kind == BRANCH_FAR_CALL && block_of(walker)->nr_instructions == 1;
}

static void list_note(struct walker *walker, const struct control_event *control)
{
	if (!walker->batch || control->kind == CONTROL_LOSS)
		return;
	/* Timestamps that were listed only after their trace event would lose their place. */
	if (control->kind == CONTROL_NOTE)
		list_time(walker, walker->at);
	if (control->note.label)
		walker_list_event(walker, FLOW_NOTE)->note = control->note;
}

bool walker_mismatch(struct walker *walker, const char *detail)
{
	u64 branch = walker->address + branch_offset(block_of(walker));

	run_block(walker, NOWHERE, 0, false);
	walker->address = branch;
	return trouble(walker, GAP_MISMATCH, detail);
}

static void forget_returns(struct walker *walker)
{
	walker->returns->blocks.count = 0;
	*vec_push(&walker->returns->blocks) = NOWHERE;
}

static __always_inline bool run_direct(struct walker *walker)
{
	enum edge edge = only_edge(block_of(walker));
	u32 count;

	if (unlikely(is_versioned(block_of(walker)))) {
		walker_choose_version(walker);
		return true;
	}
	count = walker->idle_blocks++;
	if (unlikely(count && walker->block == walker->idle_mark))
		return trouble(walker, GAP_MISMATCH, endless_loop);
	walker->idle_mark = count & (count - 1) ? walker->idle_mark : walker->block;
	run_edge(walker, edge);
	return true;
}

static __always_inline bool run_conditional(struct walker *walker)
{
	enum edge edge = next_bit(walker);

	if (unlikely(!has_bit(walker)))
		return walker_mismatch(walker, bit_for_target);
	run_block(walker, edge_block(walker, edge), edge_address(walker, edge), edge);
	take_bit(walker);
	return true;
}

static bool is_floating_note(const struct walker *walker)
{
	return next_control(walker)->kind == CONTROL_NOTE && !next_control(walker)->has_ip;
}

/*
 * Handles an indirect branch that has no target. If the trace is lost or ends next, the target may
 * have been deferred and lost with it, so that is no mismatch.
 */
static bool miss_target(struct walker *walker)
{
	enum control_kind kind = next_control(walker)->kind;

	if (kind != CONTROL_LOSS && kind != CONTROL_END)
		return walker_mismatch(walker, walker_no_target);
	run_block(walker, NOWHERE, 0, true);
	walker->at = walker->trace_event->at;
	walker->state = WALKER_IDLE;
	return true;
}

/* The hardware may send a target after later branch bits, so its position is not checked. */
static __always_inline bool run_indirect(struct walker *walker)
{
	while (unlikely(!is_target(walker->trace_event))) {
		if (!is_floating_note(walker))
			return miss_target(walker);
		walker_skip_trace_event(walker);
	}
	if (unlikely(walker->trace_event->block == NOWHERE) &&
	    block_of(walker)->kind == BRANCH_FAR_CALL)
		walker->way_back = edge_address(walker, EDGE_ONWARD);
	run_indirect_to(walker, walker->trace_event->block, walker->trace_event->target);
	take_trace_event(walker);
	return true;
}

static __always_inline bool run_return(struct walker *walker)
{
	u32 caller = pop_return(walker);
	u64 address;

	/* A return that is not compressed is never deferred. */
	if (!has_bit(walker))
		return run_indirect(walker);
	if (unlikely(!next_bit(walker)))
		return walker_mismatch(walker, return_not_taken);
	if (unlikely(!locate_caller(walker, caller, &address)))
		return walker_mismatch(walker, walker_unknown_return);
	run_block(walker, caller, address, true);
	take_bit(walker);
	return true;
}

/* Runs up to the instruction at @ip. Fails at any branch on the way that needs trace. */
static bool reach(struct walker *walker, u64 ip)
{
	while (walker->address != ip) {
		const struct block *block = block_of(walker);

		if (ip - walker->address < block->size &&
		    shorten_block(walker, ip - walker->address)) {
			u32 rest = worker_find(walker->worker, space_of(walker), ip, block->mode);

			run_block(walker, rest, ip, false);
		} else if (block->kind == BRANCH_INVALID) {
			return no_instruction(walker);
		} else if (needs_trace(block->kind)) {
			return walker_mismatch(walker, event_out_of_reach);
		} else if (!run_direct(walker)) {
			return false;
		}
	}
	return true;
}

/* Runs past the next instruction of @kind. Fails at any branch on the way that needs trace. */
static bool pass(struct walker *walker, enum branch_kind kind)
{
	for (;;) {
		enum branch_kind found = block_of(walker)->kind;

		if (needs_trace(found) || !run_direct(walker))
			return false;
		if (found == kind)
			return true;
	}
}

static bool is_filtered_out(const struct stream *stream, u64 address)
{
	vec_for_each(filter, &stream->filters)
		if (address >= filter->first && address <= filter->last)
			return false;
	return stream->filters.count;
}

static bool causes_disable(const struct walker *walker, const struct control_event *control)
{
	const struct block *block = block_of(walker);
	u64 target = edge_address(walker, EDGE_TAKEN);

	if (!is_direct_branch(block->kind))
		return needs_trace(block->kind) ||
		       (block->kind == BRANCH_SPACE_SWITCH && !control->has_target);
	if (control->has_target)
		return target == control->target;
	return control->target_may_be_omitted &&
	       is_filtered_out(walker->worker->chunk->span.stream, target);
}

/* Runs the branch that turns tracing off. */
static void run_disabling(struct walker *walker, const struct control_event *control)
{
	u64 onward = edge_address(walker, EDGE_ONWARD);
	u64 target = control->has_target ? control->target : 0;
	enum branch_kind kind = block_of(walker)->kind;

	run_out(walker, target,
		kind == BRANCH_CONDITIONAL ? target != onward : kind >= BRANCH_JUMP);
	walker->entered_guest = kind == BRANCH_VM_ENTRY;
}

static bool reach_disable(struct walker *walker, const struct control_event *control)
{
	while (!causes_disable(walker, control))
		if (!run_direct(walker))
			return false;
	if (walker->block == NOWHERE)
		return no_instruction(walker);
	run_disabling(walker, control);
	return true;
}

/* Whether the code from here on loops for ever without producing any trace. */
static bool is_in_silent_loop(const struct walker *walker)
{
	struct walker lookahead = walker_lookahead(walker);

	lookahead.idle_blocks = 0;
	while (!needs_trace(block_of(&lookahead)->kind) && !is_versioned(block_of(&lookahead))) {
		if (!run_direct(&lookahead))
			return true;
	}
	return false;
}

static bool reach_interrupt(struct walker *walker, const struct control_event *control)
{
	if (control->ip_may_be_unreachable) {
		struct walker lookahead = walker_lookahead(walker);

		if (!reach(&lookahead, control->ip))
			return true;
	}
	if (!reach(walker, control->ip))
		return false;
	if (walker->returns != &walker->worker->trial_returns && is_in_silent_loop(walker))
		walker->worker->silent_loop = control->ip;
	if (control->ip_may_have_run && block_of(walker)->kind == BRANCH_VM_ENTRY &&
	    block_of(walker)->nr_instructions == 1)
		run_disabling(walker, control);
	return true;
}

static bool reach_note(struct walker *walker, const struct control_event *control)
{
	struct walker lookahead;

	if (control->has_ip && !reach(walker, control->ip))
		return false;
	if (!control->written_by)
		return true;
	/* A far branch may have changed the page table instead. */
	lookahead = walker_lookahead(walker);
	if (!pass(&lookahead, control->written_by) && lookahead.block != NOWHERE)
		return true;
	return pass(walker, control->written_by) || no_instruction(walker);
}

/* Runs the instructions between the last branch and @control. */
static bool reach_control(struct walker *walker, const struct control_event *control)
{
	switch (control->kind) {
	case CONTROL_SYNC:
		return !control->has_ip || reach(walker, control->ip);
	case CONTROL_DISABLE:
		return reach_disable(walker, control);
	case CONTROL_INTERRUPT:
		return reach_interrupt(walker, control);
	case CONTROL_NOTE:
		return reach_note(walker, control);
	default:
		return true;
	}
}

/* Continues at @address, in the mode and address space of the current control event. */
static void jump(struct walker *walker, u64 address)
{
	enter_context_range(walker, event_index(walker));
	if (walker->state != WALKER_RUNNING && !next_control(walker)->keeps_returns)
		forget_returns(walker);
	walker->state = WALKER_RUNNING;
	walker->address = address;
	walker->block =
		worker_find(walker->worker, space_of(walker), address, next_control(walker)->mode);
}

static void take_transfer(struct walker *walker, const struct control_event *control)
{
	bool running = walker->state == WALKER_RUNNING;
	u64 from = running ? walker->address : control->ip;
	u64 to = control->has_target ? control->target : 0;

	/* If an interrupt has no target, that was lost in the gap or the end that follows. */
	if (control->disables || !control->has_target) {
		if (control->disables)
			list_transfer(walker, FLOW_DISABLE, from, to);
		if (!running)
			forget_returns(walker);
		walker->state = WALKER_IDLE;
		return;
	}
	from = control->has_ip ? control->ip : from;
	list_transfer(walker, FLOW_INTERRUPT, from, to);
	jump(walker, to);
	if (running && walker->block == NOWHERE)
		walker->way_back = from;
}

bool walker_meet_control(struct walker *walker)
{
	const struct control_event *control = next_control(walker);
	bool running = walker->state == WALKER_RUNNING;

	list_note(walker, control);
	switch (control->kind) {
	case CONTROL_SYNC:
		/* A switch before the sync point belongs to this interval, which may end a chunk. */
		if (running)
			enter_context_range(walker, event_index(walker));
		walker->state = WALKER_DONE;
		return true;
	case CONTROL_END:
		walker->state = WALKER_DONE;
		return true;
	case CONTROL_LOSS:
		walker->address = running ? walker->address : 0;
		return trouble(walker, control->loss.cause, control->loss.detail);
	case CONTROL_ENABLE:
		jump(walker, control->ip);
		list_transfer(walker, FLOW_ENABLE, 0, control->ip);
		break;
	case CONTROL_RESUME:
	case CONTROL_NOTE:
		if (control->has_ip && !control->ip_was_made_up &&
		    !(running && control->written_by))
			jump(walker, control->ip);
		break;
	case CONTROL_DISABLE:
	case CONTROL_INTERRUPT:
		take_transfer(walker, control);
		break;
	case CONTROL_BRANCH:
		break;
	}
	take_trace_event(walker);
	return true;
}

static bool is_guest_note(const struct control_event *control)
{
	return control->kind == CONTROL_NOTE && control->note.label &&
	       !strcmp(control->note.label, NOTE_GUEST);
}

/*
 * Returns the first trace event that is not the guest's: the new page table of the VM exit, a loss,
 * or a sync point in the guest. Returns NULL if the trace does not run on into the guest.
 */
static const struct trace_event *find_guest_end(const struct walker *walker)
{
	bool enabled = false;

	for (const struct trace_event *event = walker->trace_event;; event++) {
		const struct control_event *control;

		if (is_target(event))
			continue;
		control = &segment_of(walker)->controls.items[event->control];
		if (control->kind == CONTROL_SYNC || control->kind == CONTROL_END)
			return control->in_guest ? event : NULL;
		if (control->kind == CONTROL_LOSS || is_guest_note(control))
			return event;
		/* An exit is not an instruction that writes the page table in traced code. */
		if (control->page_table)
			return enabled && control->written_by ? NULL : event;
		enabled = control->kind == CONTROL_ENABLE || (enabled && !control->disables);
	}
}

/*
 * If only the kernel is traced, an entry into a guest's user space looks like any other return to
 * user space. Only the instruction shows that the flow from there to the exit is the guest's.
 */
static void skip_guest(struct walker *walker)
{
	const struct trace_event *end = find_guest_end(walker);
	const struct control_event *exit;

	walker->entered_guest = false;
	if (walker->batch && !is_guest_note(next_control(walker)))
		walker_list_event(walker, FLOW_NOTE)->note = (struct note){ .label = NOTE_GUEST };
	if (!end)
		return;
	walker->trace_event = end;
	walker->at = end->at;
	/* An exit from traced code has the form of an interrupt, whose target is the host's. */
	exit = next_control(walker) - 1;
	if (!next_control(walker)->page_table || exit->kind != CONTROL_INTERRUPT ||
	    exit->disables || !exit->has_target || next_control(walker)->written_by)
		return;
	list_note(walker, next_control(walker));
	jump(walker, exit->target);
	list_transfer(walker, FLOW_ENABLE, 0, exit->target);
	take_trace_event(walker);
}

static bool take_control(struct walker *walker)
{
	if (walker->state == WALKER_RUNNING) {
		if (!reach_control(walker, next_control(walker)))
			return false;
		walker_settle_last_step(walker);
	}
	if (!walker_meet_control(walker))
		return false;
	if (unlikely(walker->entered_guest))
		skip_guest(walker);
	return true;
}

static __always_inline bool step(struct walker *walker)
{
	/* A walker that is not running is always at a control event; the parser ensures that. */
	if (unlikely(walker->trace_event->at == walker->at))
		return take_control(walker);
	switch (block_of(walker)->kind) {
	case BRANCH_CONDITIONAL:
		return run_conditional(walker);
	case BRANCH_RETURN:
		return run_return(walker);
	case BRANCH_INVALID:
		return no_instruction(walker);
	default:
		return needs_trace(block_of(walker)->kind) ? run_indirect(walker) :
							     run_direct(walker);
	}
}

static bool tnt_walk(struct walker *walker, bool one_step)
{
	while (step(walker))
		if (one_step || walker->state == WALKER_DONE)
			return true;
	return false;
}

static bool (*const walkers[])(struct walker *walker, bool one_step) = {
	[RULES_TNT] = tnt_walk,
	[RULES_DISTANCES] = distance_walk,
	[RULES_ATOMS] = atoms_walk,
};

bool walker_step(struct walker *walker)
{
	return walkers[segment_of(walker)->rules](walker, true);
}

bool walker_run(struct walker *walker)
{
	return walkers[segment_of(walker)->rules](walker, false);
}

/* In a trace of user space, the module turns the trace off for a guest, and reports a switch. */
static bool sideband_says_guest(const struct walker *walker)
{
	const struct flow_worker *worker = walker->worker;
	u64 time = walker_time(walker), until = U64_MAX;
	const struct sideband_event *change = image_last_switch(
		worker->flow->graph.image, worker->chunk->span.stream->info.cpu, time, &until);

	return time != UNKNOWN_TIME && change && change->guest;
}

/*
 * A lane's walker has not seen the timestamps of the cached paths, nor those of the other lanes. They
 * are mostly few, so bisecting would take longer.
 */
static void skip_timestamps(struct walker *walker)
{
	while (walker->batch &&
	       vec_last(&segment_of(walker)->timestamps) - walker->timestamp > TIMESTAMP_STRIDE &&
	       walker->timestamp[TIMESTAMP_STRIDE].at < walker->at &&
	       walker->timestamp[TIMESTAMP_STRIDE].trace_event <= event_index(walker))
		walker->timestamp += TIMESTAMP_STRIDE;
}

void walker_begin(struct walker *walker, u32 interval)
{
	const struct flow_worker *worker = walker->worker;
	bool in_guest;

	walker->trace_event =
		&worker->segment.trace_events.items[worker->intervals.items[interval]];
	walker->at = walker->trace_event->at;
	walker->state = WALKER_IDLE;
	walker->earliest_time = 0;
	if (!walker->context_range) {
		walker->context_range = worker->context_ranges.items;
		while (walker->context_range[1].trace_event <= event_index(walker))
			walker->context_range++;
		walker->timestamp = worker->segment.timestamps.items;
		list_context(walker);
	}
	/* Before the sync point, this is not taken for a switch within the interval. */
	enter_context_range(walker, event_index(walker));
	forget_returns(walker);
	skip_timestamps(walker);
	if (walker->batch)
		walker_list_event(walker, FLOW_SYNC)->sync = event_index(walker);
	if (next_control(walker)->has_ip && !next_control(walker)->ip_was_made_up)
		jump(walker, next_control(walker)->ip);
	in_guest = unlikely(worker->flow->graph.image->has_guests) && walker->batch &&
		   walker->state == WALKER_IDLE && sideband_says_guest(walker);
	take_trace_event(walker);
	if (in_guest)
		append_event(walker->batch, FLOW_NOTE)->note = (struct note){ .label = NOTE_GUEST };
}

void walker_resume_at_target(struct walker *walker)
{
	forget_returns(walker);
	walker->state = WALKER_RUNNING;
	walker->at = walker->trace_event->at - EVENT_IS_TARGET;
	walker->block = walker->trace_event->block;
	walker->address = walker->trace_event->target;
	take_trace_event(walker);
}

void walker_skip_trace_event(struct walker *walker)
{
	if (!is_target(walker->trace_event))
		list_note(walker, next_control(walker));
	take_trace_event(walker);
}

bool walker_catch_up(struct walker *walker)
{
	enter_context_range(walker, event_index(walker) - 1);
	walker->idle_blocks = 0;
	skip_timestamps(walker);
	return walker->block &&
	       worker_locate(walker->worker, space_of(walker), walker->block, &walker->address);
}

struct walker walker_lookahead(const struct walker *walker)
{
	struct walker lookahead = *walker;

	lookahead.batch = NULL;
	lookahead.returns = &walker->worker->trial_returns;
	forget_returns(&lookahead);
	return lookahead;
}
