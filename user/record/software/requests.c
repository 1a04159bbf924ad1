// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Answers the threads that wait in the runtime. */
#include "record/software/runtime.h"
#include "record/software/tracee.h"

/* Handles the request at a ptrace stop instead, where the same decision is made again. */
static void stop_instead(struct tracee *tracee)
{
	tracee->is_being_stopped = true;
	tracee_ptrace(tracee, PTRACE_INTERRUPT, 0);
}

static void serve_code(struct tracee *tracee, bool needs_landing)
{
	u32 entry = mm_translate(tracee->mm, tracee->slot->pc, needs_landing).entry;

	if (tracee->mm->is_leaving || !tracee->is_in_cache)
		return;
	if (entry) {
		tracee_answer(tracee, entry);
		return;
	}
	tracee->branch_site = needs_landing ? tracee->slot->site >> LOG_KIND_BITS : 0;
	stop_instead(tracee);
}

static void serve_syscall(struct tracee *tracee)
{
	struct slot *slot = tracee->slot;
	const u64 args[] = { slot->regs[GPR_RDI], slot->regs[GPR_RSI], slot->regs[GPR_RDX],
			     slot->regs[GPR_R10], slot->regs[GPR_R8] };

	switch (syscall_judge(tracee, slot->call, args)) {
	case CALL_ALLOWED:
		slot->after_syscall = slot->target;
		if (tracee->is_in_cache)
			tracee_answer(tracee, runtime_offset(runtime_syscall_allowed));
		break;
	case CALL_WATCHED:
		tracee->watched_call = slot->pc;
		stop_instead(tracee);
		break;
	case CALL_POSTPONED:
		tracee->tracer->postponed |= BIT(tracee->tid % NR_TRACEE_BUCKETS);
		break;
	case CALL_UNTRACED:
		stop_instead(tracee);
	}
}

static void serve_popf(struct tracee *tracee)
{
	tracee->pops_unfit_flags = true;
	stop_instead(tracee);
}

static void serve(struct tracee *tracee)
{
	u32 request;

	if (!tracee->is_in_cache || tracee->is_being_stopped || tracee->mm->is_leaving)
		return;
	request = tracee->slot->request;
	if (request == REQUEST_SYSCALL)
		serve_syscall(tracee);
	else if (request == REQUEST_UNFIT_FLAGS)
		serve_popf(tracee);
	else if (request)
		serve_code(tracee, request == REQUEST_LANDING);
}

void tracer_serve(struct tracer *tracer, u64 bell_bits)
{
	for (; bell_bits; bell_bits &= bell_bits - 1)
		for (struct tracee *tracee = tracer->tracees[__builtin_ctzll(bell_bits)]; tracee;
		     tracee = tracee->next)
			serve(tracee);
}
