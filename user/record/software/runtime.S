/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The routines that translated code jumps to. They are copied to the start of each cache, and run
 * in the program's threads, without a stack.
 *
 * A signal may come at any instruction. Each SPOT tells the tracer where the program's registers
 * are from there on. The thread does not resume the interrupted routine, so each effect of a
 * routine must either be a single instruction, or be harmless to repeat.
 */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "record/software/layout.h"

#define FUTEX_WAIT     0
#define FUTEX_WAKE     1
#define FUTEX_TID_MASK 0x3fffffff
#define O_ACCMODE      3
#define PROT_EXEC      4
#define MAP_ANY_FIXED  0x100010
/* In a ucontext_t. */
#define FRAME_RIP   168
#define FRAME_FLAGS 176
#define FRAME_CS    184

#define PAGE_SIZE   0x1000
#define TOUCH_AHEAD (2 * PAGE_SIZE)

#define LINE_SIZE      64
#define PREFETCH_AHEAD 2048

/* A system call that took fewer ticks than this has not waited for anybody. */
#define SHORTEST_WAIT 20000
/* Waking the writer costs a system call, so it is left to sleep until this much log is unread. */
#define WORTH_WAKING (3 * CHUNK_SIZE)

#define SAVED	  (SPOT_PC_IN_SLOT | SPOT_SAVED_RAX_RDX | SPOT_SAVED_RCX_FLAGS)
#define ALL_SAVED (SAVED | SPOT_SAVED_ARGUMENTS | SPOT_LOG_IN_SLOT)
#define RETURNED  (SPOT_AFTER_SYSCALL | SPOT_LOG_IN_SLOT)
#define BELL(field) (.Lstart - BELL_SIZE + BELL_##field)(%rip)

/* A struct spot. */
.macro SPOT flags, log=0
	.subsection 1
	.quad 0
	.long .Lspot\@ - .Lstart
	.short \flags
	.byte 10, \log
	.subsection 0
.Lspot\@:
.endm

.macro ENTRY name
	.globl runtime_\name
	.hidden runtime_\name
runtime_\name:
.L\name:
.endm

.macro SAVE_FLAGS
	lahf
	seto %al
	mov %rax, %gs:SLOT_FLAGS
.endm

.macro RESTORE
	mov %gs:SLOT_FLAGS, %rax
	add $0x7f, %al
	sahf
	mov %gs:SLOT_RAX, %rax
	mov %gs:SLOT_RCX, %rcx
	mov %gs:SLOT_RDX, %rdx
.endm

/* For translated code, whose rcx points to the pc, and then to the way back as a 32-bit distance. */
.macro ENTER_FROM_CACHE
	SPOT (SPOT_RCX_IN_LOG | SPOT_PC_AT_RCX)
	mov %rax, %gs:SLOT_RAX
	mov %rdx, %gs:SLOT_RDX
	SPOT (SPOT_RCX_IN_LOG | SPOT_PC_AT_RCX | SPOT_SAVED_RAX_RDX)
	mov (%rcx), %rax
	mov %rax, %gs:SLOT_PC
	movslq 8(%rcx), %rax
	lea (%rcx, %rax), %rax
	mov %rax, %gs:SLOT_TARGET
	mov SPILLED_RCX(%r11), %rax
	mov %rax, %gs:SLOT_RCX
	SAVE_FLAGS
	SPOT SAVED
.endm

/* For a routine that stands in for the translation of the slot's pc. */
.macro ENTER_AS_TARGET
	SPOT SPOT_PC_IN_SLOT
	mov %rax, %gs:SLOT_RAX
	mov %rcx, %gs:SLOT_RCX
	mov %rdx, %gs:SLOT_RDX
	SPOT (SPOT_PC_IN_SLOT | SPOT_SAVED_RAX_RDX)
	SAVE_FLAGS
	SPOT SAVED
.endm

.macro SAVE_ARGUMENTS
	mov %rsi, %gs:SLOT_RSI
	mov %rdi, %gs:SLOT_RDI
	mov %r10, %gs:SLOT_R10
	SPOT ALL_SAVED
.endm

.macro RESTORE_ARGUMENTS
	mov %gs:SLOT_RSI, %rsi
	mov %gs:SLOT_RDI, %rdi
	mov %gs:SLOT_R10, %r10
.endm

.macro READ_TSC
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
.endm

.macro READ_CLOCK
	READ_TSC
	sub %gs:SLOT_DEBT, %rax
.endm

/* Logs the time in rax, and lets the writer read up to there. */
.macro LOG_THE_TIME
	mov %rax, %gs:SLOT_TIME
	mov %gs:SLOT_PC, %rdx
	movb $LOG_TIME, (%r11)
	mov %rdx, 1(%r11)
	mov %rax, 9(%r11)
	add $LOG_TIME_SIZE, %r11
	mov %r11, %gs:SLOT_LOG
.endm

.macro IF_CHUNK_IS_FULL label
	mov %r11d, %eax
	and $(CHUNK_SIZE - 1), %eax
	cmp $(CHUNK_SIZE - LOG_MARGIN), %eax
	jae \label
.endm

.macro IF_TRACER_IS_DEAD label
	testl $FUTEX_TID_MASK, BELL(LIFELINE)
	jz \label
.endm

/* Wakes the thread that has set the word at rdi before it went to sleep. */
.macro WAKE
	xor %eax, %eax
	xchg %eax, (%rdi)
	test %eax, %eax
	jz .Lawake\@
	mov $FUTEX_WAKE, %esi
	mov $1, %edx
	mov $__NR_futex, %eax
	syscall
.Lawake\@:
.endm

/* Sleeps for a while, unless the slot's \field no longer holds edx. */
.macro SLEEP field
	mov %gs:SLOT_SELF, %rdi
	add $\field, %rdi
	mov $FUTEX_WAIT, %esi
	lea .Lnap(%rip), %r10
	mov $__NR_futex, %eax
	syscall
.endm

	.section .rodata.spt_runtime, "a"
	.subsection 1
	.balign 8
	ENTRY spots
	.subsection 0
	.balign 64
	ENTRY start

/* The log has reached its limit. */
	ENTRY stamp
	ENTER_FROM_CACHE
	/*
	 * The writer's core has read the log's lines on the last lap. If it shares no cache with this
	 * one, waiting to get each line back would halve the program's speed.
	 */
	mov %gs:SLOT_DISTANCE, %eax
1:	prefetchw PREFETCH_AHEAD(%r11, %rax)
	prefetchw PREFETCH_AHEAD - LINE_SIZE(%r11, %rax)
	sub $(2 * LINE_SIZE), %eax
	ja 1b
	READ_CLOCK
.Lgo_on:
	LOG_THE_TIME
	IF_TRACER_IS_DEAD .Lgo_native
	IF_CHUNK_IS_FULL .Lchunk_is_full
	mov %r11d, %eax
	and $(LOG_SIZE - 1), %eax
	add $TOUCH_AHEAD, %eax
	cmp %gs:SLOT_PRESENT, %eax
	ja .Ltouch
	mov %gs:SLOT_DISTANCE, %eax
	add %r11d, %eax
	neg %eax
	mov %eax, %gs:SLOT_LIMIT
	RESTORE
	jmp *%gs:SLOT_TARGET

/* The log's page faults are taken here, ahead of time and with the thread's clock stopped. */
.Ltouch:
	SAVE_ARGUMENTS
	and $-LOG_SIZE, %r11
	mov %gs:SLOT_PRESENT, %edx
	add $TOUCH_AHEAD, %eax
1:	mov %edx, %ecx
	and $(LOG_SIZE - 1), %ecx
	orb $0, (%r11, %rcx)
	add $PAGE_SIZE, %edx
	mov %edx, %gs:SLOT_PRESENT
	cmp %eax, %edx
	jb 1b
	jmp .Lresume

	SPOT SAVED
.Lchunk_is_full:
	SAVE_ARGUMENTS
.Lnext_chunk:
	movl $1, %gs:SLOT_OUTSIDE
	mov %gs:SLOT_LOG, %r11
	/* The next chunk is at the offset esi, and eax counts from the writer's chunk to there. */
	lea CHUNK_SIZE(%r11), %esi
	and $(LOG_SIZE - CHUNK_SIZE), %esi
	mov %gs:SLOT_TAIL, %edx
	and $(LOG_SIZE - CHUNK_SIZE), %edx
	mov %esi, %eax
	sub %edx, %eax
	and $(LOG_SIZE - 1), %eax
	lea BELL(WRITER_SLEEPS), %rdi
	jz .Lno_room
	movb $LOG_CHUNK_END, (%r11)
	and $-LOG_SIZE, %r11
	or %rsi, %r11
	mov %r11, %gs:SLOT_LOG
	cmp $WORTH_WAKING, %eax
	jb .Lresume
	WAKE
	jmp .Lresume
.Lno_room:
	mov $1, %eax
	xchg %eax, %gs:SLOT_NEEDS_ROOM
	WAKE
	IF_TRACER_IS_DEAD .Lgo_native_from_wait
	mov %gs:SLOT_TAIL, %edx
	mov %gs:SLOT_LOG, %eax
	add $CHUNK_SIZE, %eax
	xor %edx, %eax
	test $(LOG_SIZE - CHUNK_SIZE), %eax
	jnz .Lnext_chunk
	SLEEP SLOT_TAIL
	jmp .Lnext_chunk

/* The entry after any stop. The thread's clock continues from the slot's time. */
	ENTRY resume
	xor %eax, %eax
	xchg %eax, %gs:SLOT_OUTSIDE
	mov %gs:SLOT_LOG, %r11
	IF_CHUNK_IS_FULL .Lnext_chunk
	RESTORE_ARGUMENTS
	READ_TSC
	sub %gs:SLOT_TIME, %rax
	mov %rax, %gs:SLOT_DEBT
	mov %gs:SLOT_TIME, %rax
	SPOT SAVED
	jmp .Lgo_on

/* Without a tracer, the thread goes back to the program's own code for good. */
	SPOT ALL_SAVED
.Lgo_native_from_wait:
	RESTORE_ARGUMENTS
	SPOT (SAVED | SPOT_LOG_IN_SLOT)
.Lgo_native:
	RESTORE
	mov %gs:SLOT_R11, %r11
	jmp *%gs:SLOT_PC

/* An indirect branch has found no landing. Its record is written, but not yet part of the log. */
	ENTRY no_landing
	SPOT (SPOT_RCX_IN_LOG | SPOT_SCRATCH_IN_LOG | SPOT_PC_IN_R10), LOG_TARGET_SIZE
	mov %r10, %gs:SLOT_PC
	mov (%r11), %ecx
	mov %ecx, %gs:SLOT_SITE
	mov SPILLED_RCX(%r11), %rcx
	mov SPILLED_SCRATCH(%r11), %r10
	SPOT SPOT_PC_IN_SLOT, LOG_TARGET_SIZE
	lea LOG_TARGET_SIZE(%r11), %r11
	ENTER_AS_TARGET
	mov $REQUEST_LANDING, %ecx
	jmp .Lask

	ENTRY unfit_flags
	ENTER_FROM_CACHE
	mov $REQUEST_UNFIT_FLAGS, %ecx
	jmp .Lask

/* The tracer has dropped the translation that the thread was going to. */
	ENTRY ask_again
	ENTER_AS_TARGET
	mov $REQUEST_CODE, %ecx
	jmp .Lask

/* A direct branch has no translation to go to, or a check has found changed code. */
	ENTRY no_code
	ENTER_FROM_CACHE
	mov $REQUEST_CODE, %ecx
/* Makes the request in ecx, and waits for the answer. */
.Lask:
	READ_CLOCK
	LOG_THE_TIME
	SAVE_ARGUMENTS
	mov %r8, %gs:SLOT_R8
	movl $1, %gs:SLOT_OUTSIDE
	movl $0, %gs:SLOT_SLEEPS
	mov %ecx, %gs:SLOT_REQUEST
	mov %gs:SLOT_BELL_BIT, %rax
	lock or %rax, BELL(PENDING)
	lea BELL(TRACER_SLEEPS), %rdi
	WAKE
	mov %gs:SLOT_SPINS, %ecx
.Lspin:
	cmpl $0, %gs:SLOT_REQUEST
	je .Lresume
	pause
	sub $1, %ecx
	jnc .Lspin
.Lwait:
	mov $1, %eax
	xchg %eax, %gs:SLOT_SLEEPS
	mov %gs:SLOT_REQUEST, %edx
	test %edx, %edx
	jz .Lresume
	IF_TRACER_IS_DEAD .Lgo_native_from_wait
	SLEEP SLOT_REQUEST
	jmp .Lwait

/* The tracer's answer to a system call that needs nothing more from it. */
	ENTRY syscall_allowed
	ENTER_AS_TARGET
	mov %gs:SLOT_AFTER_SYSCALL, %rax
	mov %rax, %gs:SLOT_TARGET
	jmp .Lallowed

/* In place of each syscall instruction. */
	ENTRY syscall
	ENTER_FROM_CACHE
	mov %gs:SLOT_RAX, %eax
	mov %eax, %gs:SLOT_CALL
	movl $0, %gs:SLOT_POLICY
	mov $REQUEST_SYSCALL, %ecx
	cmp $NR_POLICIES, %eax
	jae .Lask
	lea .Lpolicies(%rip), %rdx
	movzbl (%rdx, %rax), %eax
	mov %eax, %gs:SLOT_POLICY
	/* Gather in edx the policies whose conditions hold. */
	mov $POLICY_ASK, %edx
	test $O_ACCMODE, %esi
	jz 1f
	or $POLICY_ASK_IF_OPEN, %edx
1:	testl $O_ACCMODE, %gs:SLOT_RDX
	jz 2f
	or $POLICY_ASK_IF_OPENAT, %edx
2:	testl $PROT_EXEC, %gs:SLOT_RDX
	jnz 3f
	test $MAP_ANY_FIXED, %r10d
	jz 4f
3:	or $POLICY_ASK_IF_MMAP, %edx
4:	test %edx, %eax
	jnz .Lask
	test $POLICY_SIGRETURN, %eax
	jnz .Lsigreturn
.Lallowed:
	READ_CLOCK
	LOG_THE_TIME
	cmp BELL(LATEST), %rax
	jbe 1f
	mov %rax, BELL(LATEST)
1:	mov BELL(LATEST), %rax
	mov %rax, %gs:SLOT_LATEST
	add $2, %rdx
	mov %rdx, %gs:SLOT_NEXT_PC
	SPOT (SAVED | SPOT_LOG_IN_SLOT)
	testl $POLICY_REFUSED, %gs:SLOT_POLICY
	jz 2f
	/* The kernel answers ENOSYS to this number. */
	RESTORE
	mov $-1, %rax
	jmp 3f
2:	RESTORE
3:	movl $1, %gs:SLOT_OUTSIDE
	syscall
	SPOT (RETURNED | SPOT_R11_LIVE)
	mov %rax, %gs:SLOT_RAX
	mov %r11, %gs:SLOT_R11
	mov %gs:SLOT_NEXT_PC, %rcx
	mov %rcx, %gs:SLOT_RCX
	SPOT (RETURNED | SAVED)
	xor %eax, %eax
	xchg %eax, %gs:SLOT_OUTSIDE
	READ_CLOCK
	/*
	 * Each thread's clock lags by the time that it was stopped. A thread that has waited for
	 * another advances its clock to the other's, so that no effect comes before its cause.
	 */
	testl $(POLICY_WAITS | POLICY_POLLS), %gs:SLOT_POLICY
	jz .Lreturned
	mov %gs:SLOT_RAX, %rdx
	cmp $-ETIMEDOUT, %rdx
	je .Lreturned
	test %rdx, %rdx
	jnz 1f
	testl $POLICY_POLLS, %gs:SLOT_POLICY
	jnz .Lreturned
1:	mov %rax, %rdx
	sub %gs:SLOT_TIME, %rdx
	cmp $SHORTEST_WAIT, %rdx
	jb .Lreturned
	mov BELL(LATEST), %rdx
	cmp %gs:SLOT_LATEST, %rdx
	je .Lreturned
	sub %rax, %rdx
	jbe .Lreturned
	add %rdx, %rax
	sub %rdx, %gs:SLOT_DEBT
.Lreturned:
	mov %gs:SLOT_RAX, %rcx
/* The time is in rax, and the result in rcx. */
.Llog_syscall:
	mov %rax, %gs:SLOT_TIME
	mov %gs:SLOT_LOG, %r11
	mov %gs:SLOT_CALL, %edx
	movb $LOG_SYSCALL, (%r11)
	mov %rdx, 1(%r11)
	mov %rax, 9(%r11)
	mov %rcx, 17(%r11)
	mov %gs:SLOT_NEXT_PC, %rdx
	mov %rdx, %gs:SLOT_PC
	add $LOG_SYSCALL_SIZE, %r11
	SPOT SAVED
	jmp .Lgo_on

/* The kernel is made to return here, and not to the pc in the signal's frame. */
.Lsigreturn:
	testl $UNFIT_FLAGS, FRAME_FLAGS(%rsp)
	jnz .Lask
	cmpw $USER_CS, FRAME_CS(%rsp)
	jne .Lask
	READ_CLOCK
	LOG_THE_TIME
	lea FRAME_RIP(%rsp), %rcx
	mov %rcx, %gs:SLOT_FRAME_PC
	mov (%rcx), %rax
	mov %rax, %gs:SLOT_NEXT_PC
	SPOT (SAVED | SPOT_LOG_IN_SLOT | SPOT_FRAME_CHANGED)
	lea 1f(%rip), %rax
	mov %rax, (%rcx)
	mov $__NR_rt_sigreturn, %eax
	syscall
	SPOT (RETURNED | SPOT_FRAME_CHANGED | SPOT_R11_LIVE)
1:	mov %rax, %gs:SLOT_RAX
	mov %rcx, %gs:SLOT_RCX
	mov %rdx, %gs:SLOT_RDX
	mov %r11, %gs:SLOT_R11
	SPOT (RETURNED | SPOT_FRAME_CHANGED | SPOT_SAVED_RAX_RDX)
	SAVE_FLAGS
	SPOT (RETURNED | SPOT_FRAME_CHANGED | SAVED)
	mov %gs:SLOT_FRAME_PC, %rcx
	mov %gs:SLOT_NEXT_PC, %rax
	mov %rax, (%rcx)
	lea .Lask_again(%rip), %rax
	mov %rax, %gs:SLOT_TARGET
	READ_CLOCK
	mov $NO_RESULT, %rcx
	jmp .Llog_syscall

	.balign 8
/* A struct timespec: how long a thread may take to notice the tracer's death. */
.Lnap:
	.quad 0, 50000000
	ENTRY policies
	.space NR_POLICIES
	.balign 64
	ENTRY end
	.subsection 1
	ENTRY spots_end

	.section .note.GNU-stack, "", @progbits
