// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The cache cannot run with the alignment check flag, since its own stores would trap. But Java and
 * others set that for a few instructions, to tell an 80386 from its successors. The tracer takes a
 * thread through those one by one, and logs them for it.
 */
#include <signal.h>

#include "record/software/tracee.h"

#define MAX_STEPS 64
#define PUSHF	  0x9c
/* What both POPF and ptrace can change: the status flags, DF, NT and AC. */
#define SETTABLE_FLAGS 0x44cd5ULL
#define ID_FLAG	       BIT(21)
#define RESUME_FLAG    BIT(16)

enum step_result {
	STEP_DONE,
	STEP_PREVENTED, /* by another stop, which the tracer's loop will hear of */
	STEP_IMPOSSIBLE,
};

/* A step ends with a SIGTRAP, which takes away the handler of a program that has blocked it. */
static enum step_result step(struct tracee *tracee)
{
	u64 blocked, unblocked;
	siginfo_t info = {};
	int status;

	if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(blocked), &blocked))
		return STEP_PREVENTED;
	unblocked = blocked & ~BIT(SIGTRAP - 1);
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(unblocked), &unblocked);
	do {
		status = tracee_ptrace(tracee, PTRACE_SINGLESTEP, 0) ? 0 : tracee_next_stop(tracee);
	} while (status >> 8 == PTRACE_EVENT_STOP);
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(blocked), &blocked);
	tracee_ptrace(tracee, PTRACE_GETSIGINFO, (long)&info);
	if (status != SIGTRAP || info.si_code != TRAP_TRACE || tracee_fetch(tracee))
		return STEP_PREVENTED;
	return STEP_DONE;
}

/* Stepping through these two would mix the tracer's trap flag up with the program's. */
static enum step_result move_flags(struct tracee *tracee, const struct insn *insn, u64 popped)
{
	struct user_regs_struct *regs = &tracee->regs;
	u64 pushed = regs->eflags & ~RESUME_FLAG;

	if (insn->short_operand || regs->rsp % sizeof(u64))
		return STEP_IMPOSSIBLE;
	if (insn->kind == INSN_POPF) {
		if (popped & BIT(TRAP_FLAG_BIT) || (popped ^ regs->eflags) & ID_FLAG)
			return STEP_IMPOSSIBLE;
		regs->eflags = (regs->eflags & ~SETTABLE_FLAGS) | (popped & SETTABLE_FLAGS);
		regs->rsp += sizeof(u64);
	} else {
		if (pwrite(tracee->mm->memory, &pushed, sizeof(u64),
			   (off_t)(regs->rsp - sizeof(u64))) != sizeof(u64))
			return STEP_IMPOSSIBLE;
		regs->rsp -= sizeof(u64);
	}
	regs->rip += insn->length;
	tracee_store(tracee);
	return STEP_DONE;
}

/* Logs that the thread has run @insn, which ends at @next. */
static void log_step(struct tracee *tracee, const struct insn *insn, u64 next)
{
	if (insn->kind == INSN_CONDITIONAL)
		tracee_log_outcome(tracee, tracee->regs.rip != next);
	tracee_log_time(tracee, tracee->regs.rip);
}

/* Clears *@goes_on once the cache can take over. */
static enum step_result take_instruction(struct tracee *tracee, bool *goes_on)
{
	struct user_regs_struct *regs = &tracee->regs;
	u8 bytes[2 * MAX_INSN_SIZE] = {};
	u64 pc = regs->rip, popped = 0;
	enum step_result result;
	struct insn insn;

	/* This also records the instruction in the capture. */
	if (!mm_translate(tracee->mm, pc, false).entry || tracee->mm->is_leaving)
		return STEP_IMPOSSIBLE;
	(void)!pread(tracee->mm->memory, bytes, MAX_INSN_SIZE, (off_t)pc);
	insn_decode(&insn, bytes, MAX_INSN_SIZE);
	if (insn.kind == INSN_POPF && !mm_read(tracee->mm, regs->rsp, &popped, sizeof(popped)))
		return STEP_IMPOSSIBLE;
	if (insn.kind == INSN_POPF ? !(popped & UNFIT_FLAGS) : !(regs->eflags & UNFIT_FLAGS)) {
		regs->eflags &= ~UNFIT_FLAGS;
		tracee_store(tracee);
		*goes_on = false;
		return STEP_DONE;
	}

	tracee_log_native_start(tracee, pc);
	if (insn.kind == INSN_POPF || (!insn.map && insn.opcode == PUSHF))
		result = move_flags(tracee, &insn, popped);
	else if (insn.kind == INSN_PLAIN || insn.kind == INSN_CONDITIONAL || insn.kind == INSN_JUMP)
		result = step(tracee);
	else
		result = STEP_IMPOSSIBLE;
	if (result == STEP_DONE)
		log_step(tracee, &insn, pc + insn.length);
	return result;
}

const char *tracee_step_while_unfit(struct tracee *tracee)
{
	enum step_result result = STEP_DONE;
	bool goes_on = true;

	if (tracee_status(tracee, "SigIgn:", 0, 16) & BIT(SIGTRAP - 1))
		return SETS_UNFIT_FLAGS;
	for (int i = 0; i < MAX_STEPS && goes_on && result == STEP_DONE; i++)
		result = take_instruction(tracee, &goes_on);
	if (result == STEP_PREVENTED)
		return NULL;
	if (goes_on)
		return SETS_UNFIT_FLAGS;
	/* Stop it once more, so that the tracer's loop resumes it as usual. */
	tracee_ptrace(tracee, PTRACE_INTERRUPT, 0);
	tracee_ptrace(tracee, PTRACE_CONT, 0);
	return NULL;
}
