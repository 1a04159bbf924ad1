// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Moves a thread between the cache and its native state. */
#include <x86intrin.h>

#include "lib/base/unaligned.h"
#include "record/software/futex.h"
#include "record/software/runtime.h"
#include "record/software/tracee.h"

/* SF, ZF, AF, PF and CF, which LAHF reads; and OF. */
#define LAHF_FLAGS	  0xd5
#define OVERFLOW_FLAG_BIT 11

static unsigned long long *find_register(struct user_regs_struct *regs, enum gpr number)
{
	unsigned long long *const all[] = {
		&regs->rax, &regs->rcx, &regs->rdx, &regs->rbx, &regs->rsp, &regs->rbp,
		&regs->rsi, &regs->rdi, &regs->r8,  &regs->r9,	&regs->r10, &regs->r11,
	};

	return all[number];
}

static void take_from_slot(struct user_regs_struct *regs, const struct slot *slot, u16 flags)
{
	if (flags & SPOT_SAVED_RAX_RDX) {
		regs->rax = slot->regs[GPR_RAX];
		regs->rdx = slot->regs[GPR_RDX];
	}
	if (flags & SPOT_SAVED_RCX_FLAGS) {
		regs->rcx = slot->regs[GPR_RCX];
		regs->eflags &= ~(LAHF_FLAGS | BIT(OVERFLOW_FLAG_BIT));
		regs->eflags |= (slot->flags >> 8 & LAHF_FLAGS) | (slot->flags & 1)
									  << OVERFLOW_FLAG_BIT;
	} else if ((flags & (SPOT_AFTER_SYSCALL | SPOT_FRAME_CHANGED)) == SPOT_AFTER_SYSCALL) {
		regs->rcx = slot->next_pc;
	}
	if (flags & SPOT_SAVED_ARGUMENTS) {
		regs->rsi = slot->regs[GPR_RSI];
		regs->rdi = slot->regs[GPR_RDI];
		regs->r10 = slot->regs[GPR_R10];
	}
	if (!(flags & SPOT_R11_LIVE))
		regs->r11 = slot->regs[GPR_R11];
}

static u64 find_pc(const struct tracee *tracee, const struct spot *spot)
{
	const struct cache *cache = &tracee->mm->cache;

	if (spot->flags & SPOT_AFTER_SYSCALL)
		return tracee->slot->next_pc;
	if (spot->flags & SPOT_PC_IN_SLOT)
		return tracee->slot->pc;
	if (spot->flags & SPOT_PC_IN_R10)
		return tracee->regs.r10;
	if (spot->flags & SPOT_PC_AT_RCX)
		return get_unaligned_le64(cache->code + min(tracee->regs.rcx - cache->address,
							    CODE_SIZE - (unsigned long long)8));
	return spot->pc;
}

/* Turns the log pointer into an offset that is safe to use, even if the program has damaged it. */
static u32 log_offset(u64 pointer)
{
	const u32 last = CHUNK_SIZE - SPILLED_SCRATCH - sizeof(u64);

	return pointer % LOG_SIZE / CHUNK_SIZE * CHUNK_SIZE +
	       min((u32)(pointer % CHUNK_SIZE), last);
}

/* Returns the offset of the log's end. */
static u32 recover_registers(struct tracee *tracee, const struct spot *spot)
{
	struct user_regs_struct *regs = &tracee->regs;
	const struct slot *slot = tracee->slot;
	u32 offset = log_offset(spot->flags & SPOT_LOG_IN_SLOT ? slot->log :
				spot->flags & SPOT_R11_LIVE    ? slot->swapped_log :
								 regs->r11);
	u8 *end = log_at(tracee->mm->segment, tracee->slot_index) + offset;

	regs->rip = find_pc(tracee, spot);
	take_from_slot(regs, slot, spot->flags);
	if (spot->flags & SPOT_RCX_IN_LOG)
		regs->rcx = get_unaligned_le64(end + SPILLED_RCX);
	if (spot->flags & SPOT_SCRATCH_IN_LOG)
		*find_register(regs, spot->scratch) = get_unaligned_le64(end + SPILLED_SCRATCH);
	if (spot->flags & SPOT_NOT_TAKEN)
		*end = false;
	if (spot->flags & SPOT_FRAME_CHANGED)
		(void)!pwrite(tracee->mm->memory, &slot->next_pc, sizeof(u64),
			      (off_t)slot->frame_pc);
	return log_offset(offset + spot->log);
}

static void take_open_call(struct tracee *tracee, bool is_sigreturn)
{
	const struct slot *slot = tracee->slot;
	const struct user_regs_struct *regs = &tracee->regs;

	tracee->is_tracing = true;
	tracee->call = (struct system_call){
		.is_open = true,
		.number = slot->call,
		.args = { regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 },
		.result = NO_RESULT,
		.began = slot->time,
	};
	if (is_sigreturn)
		return;
	tracee->time = max(tracee->time, (u64)(__rdtsc() - slot->debt));
	call_take_result(tracee);
}

static void leave_cache(struct tracee *tracee)
{
	struct user_regs_struct *regs = &tracee->regs;
	struct spot spot;
	u32 log_end;

	tracee->time = tracee_time(tracee);
	tracee->is_in_cache = tracee->is_being_stopped = false;
	tracee->cache_rip = regs->rip;
	tracee->slot->request = 0;
	regs->gs_base = 0;
	if (!cache_find_spot(&tracee->mm->cache, regs->rip, &spot)) {
		tracee_close_log(tracee);
		tracee->leaves_alone = true;
		writer_warn(
			tracee->tracer->writer,
			"a thread of %s got out of the translated code, and is not traced from there",
			tracee->comm);
		return;
	}
	log_end = recover_registers(tracee, &spot);
	tracee->was_in_check = spot.flags & SPOT_IN_CHECK;
	if (spot.flags & SPOT_AFTER_SYSCALL) {
		tracee->log_end = log_end;
		take_open_call(tracee, spot.flags & SPOT_FRAME_CHANGED);
		return;
	}
	/* Any call that it was in is the runtime's own, and must not be restarted. */
	regs->orig_rax = -1;
	/*
	 * If the thread has not run since its last stop, log nothing: repeated stops could fill the
	 * log's margin.
	 */
	if (log_end == tracee->log_end && spot.flags & SPOT_SAVED_ARGUMENTS &&
	    tracee->time == tracee->entered_at)
		return;
	tracee->log_end = log_end;
	tracee_log_time(tracee, regs->rip);
}

int tracee_fetch(struct tracee *tracee)
{
	if (tracee_ptrace(tracee, PTRACE_GETREGS, (long)&tracee->regs))
		return -1;
	if (tracee->running_since)
		tracee->time += __rdtsc() - tracee->running_since;
	tracee->running_since = 0;
	if (tracee->is_in_cache) {
		leave_cache(tracee);
		tracee_store(tracee);
	}
	return 0;
}

void tracee_store(struct tracee *tracee)
{
	tracee_ptrace(tracee, PTRACE_SETREGS, (long)&tracee->regs);
}

static void join_epoch(struct tracee *tracee)
{
	if (tracee->epoch != tracee->mm->epoch)
		tracee_log_interrupt(tracee);
	tracee->epoch = tracee->mm->epoch;
	tracee->entered_at = max(tracee_time(tracee), tracee->epoch + 1);
	tracee->slot->time = tracee->entered_at;
}

void tracee_enter(struct tracee *tracee, u32 entry)
{
	struct user_regs_struct regs = tracee->regs;
	u64 cache = tracee->mm->cache.address;
	struct slot *slot = tracee->slot;

	if (tracee->logged_pc != regs.rip)
		tracee_log_interrupt(tracee);
	join_epoch(tracee);
	for (enum gpr number = 0; number < ARRAY_SIZE(slot->regs); number++)
		slot->regs[number] = *find_register(&regs, number);
	slot->flags = (regs.eflags & LAHF_FLAGS) << 8 | (regs.eflags >> OVERFLOW_FLAG_BIT & 1);
	slot->pc = regs.rip;
	slot->target = cache + entry;
	slot->outside = true;

	regs.rip = cache + runtime_offset(runtime_resume);
	regs.gs_base = tracee->mm->base + SLOTS_OFFSET + (u64)tracee->slot_index * SLOT_SIZE;
	regs.orig_rax = -1;
	if (tracee_ptrace(tracee, PTRACE_SETREGS, (long)&regs))
		return;
	tracee->is_in_cache = true;
	tracee->was_in_check = false;
	tracee->cache_rip = tracee->branch_site = 0;
	tracee_ptrace(tracee, PTRACE_CONT, 0);
}

void tracee_answer(struct tracee *tracee, u32 entry)
{
	struct slot *slot = tracee->slot;

	/* Each request comes with a timestamp. */
	tracee->log_end = log_offset(slot->log);
	tracee->is_tracing = true;
	tracee->logged_pc = slot->pc;
	join_epoch(tracee);
	slot->target = tracee->mm->cache.address + entry;
	slot->request = 0;
	if (slot->sleeps)
		futex_wake(&slot->request);
}
