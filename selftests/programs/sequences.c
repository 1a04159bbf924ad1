// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * sequences [interrupted]: runs each kind of instruction that the software tracer rewrites, and
 * prints the registers that each piece leaves.
 *
 * With an argument, it is to run under record-interrupted. Each piece is then repeated with a signal
 * after 0, 1, 2... instructions of the cache, until that comes too late; and must leave the same.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

/* Enough to get from a piece's start to where the thread waits for the tracer. */
#define COLD_ROUNDS 110
#define MAX_ROUNDS  1000
#define PAGE_SIZE   4096

struct piece {
	const char *name;
	void (*start)(void);
	const char *end;
};

struct state {
	uint64_t registers[15];
	uint64_t flags;
	uint64_t cell;
};

extern const struct piece pieces[], pieces_end[];
extern const char all_pieces[], all_pieces_end[];
struct state state;
siginfo_t request = { .si_signo = SIGURG, .si_code = SI_QUEUE };
long own_pid, request_signal;
void *elsewhere; /* the code that the last two pieces call */
static volatile uintptr_t interrupted_at;

/* A piece asks for its signal with its first system call. That leaves rcx and r11 undefined. */
asm(".macro PIECE name\n"
    "	.pushsection .data.pieces, \"aw\"\n"
    "	.quad 7f, piece_\\name, 8f\n"
    "	.popsection\n"
    "	.pushsection .rodata\n"
    "7:	.asciz \"\\name\"\n"
    "	.popsection\n"
    "piece_\\name:\n"
    "	.irp reg, rbx, rbp, r12, r13, r14, r15\n"
    "	push %\\reg\n"
    "	.endr\n"
    "	.irp reg, rbx, rbp, r8, r9, r10, r12, r13, r14, r15\n"
    "	movq $(. - all_pieces), %\\reg\n"
    "	.endr\n"
    "	mov own_pid(%rip), %rdi\n"
    "	mov request_signal(%rip), %rsi\n"
    "	lea request(%rip), %rdx\n"
    "	mov $0x7fffffff, %eax\n"
    "	add $1, %eax\n"
    "	mov $129, %eax\n" /* rt_sigqueueinfo */
    "	syscall\n"
    "	mov $3, %ecx\n"
    "	mov $11, %r11d\n"
    "	mov $6, %esi\n"
    "	mov $7, %edi\n"
    "	mov $2, %edx\n"
    ".endm\n"
    ".macro END\n"
    "8:	nop\n"
    "	jmp save_state\n"
    ".endm\n"
    ".pushsection .data.pieces, \"aw\"\n"
    "pieces:\n"
    ".popsection\n"
    ".text\n"
    "all_pieces:\n"

    "PIECE conditional\n"
    "	js 1f\n inc %rbx\n"
    "1:	jno 2f\n inc %rbp\n"
    "2:	dec %edx\n jnz 2b\n"
    "END\n"

    "PIECE loop\n"
    "	dec %ecx\n"
    "1:	lea 1(%rbx), %rbx\n loop 1b\n jrcxz 2f\n inc %rbp\n"
    "2: END\n"

    "PIECE jump\n"
    "	jmp 2f\n"
    "1:	jmp 3f\n"
    "2:	jmp 1b\n"
    "3: END\n"

    "PIECE call\n"
    "	call leaf\n call 1f\n"
    "1:	pop %r9\n"
    "END\n"

    "PIECE backward_call\n"
    "	jmp 3f\n"
    "1:	adc %rcx, %rbx\n ret\n"
    "2:	jmp *leaf_pointer(%rip)\n"
    "3:	call 1b\n call 2b\n"
    "END\n"

    "PIECE return_with_pop\n"
    "	push %rbx\n call popper\n"
    "END\n"

    "PIECE indirect_call\n"
    "	lea leaf(%rip), %r11\n call *%r11\n call *leaf_pointer(%rip)\n"
    "END\n"

    "PIECE call_through_stack\n"
    "	push leaf_pointer(%rip)\n call *(%rsp)\n pop %r9\n"
    "END\n"

    "PIECE indirect_jump\n"
    "	lea 1f(%rip), %rcx\n jmp *%rcx\n"
    "1:	lea 2f(%rip), %r10\n jmp *%r10\n"
    "2: END\n"

    "PIECE r11\n"
    "	adc %r11, %rbx\n xchg %r11, %rbp\n push %r11\n pop %r12\n"
    "	add %r11, state+128(%rip)\n imul state+128(%rip), %r11\n incq state+128(%rip)\n"
    "END\n"

    "PIECE popf\n"
    "	push $0x2d7\n popf\n"
    "END\n"

    "PIECE syscall\n"
    "	mov $24, %eax\n syscall\n mov $0, %r11d\n" /* sched_yield */
    "END\n"

    "PIECE checked\n"
    "	call *elsewhere(%rip)\n"
    "END\n"

    "PIECE cold\n"
    "	call *elsewhere(%rip)\n"
    "END\n"

    "leaf: lea 5(%rbx, %r11), %rbx\n ret\n"
    "popper: ret $8\n"
    "save_state:\n"
    "	.set offset, 0\n"
    "	.irp reg, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
    "	mov %\\reg, state+offset(%rip)\n"
    "	.set offset, offset + 8\n"
    "	.endr\n"
    "	lahf\n seto %al\n mov %ax, state+offset(%rip)\n"
    "	.irp reg, r15, r14, r13, r12, rbp, rbx\n"
    "	pop %\\reg\n"
    "	.endr\n"
    "	ret\n"
    "all_pieces_end:\n"
    ".pushsection .data.pieces, \"aw\"\n"
    "pieces_end:\n"
    "leaf_pointer: .quad leaf\n"
    ".popsection\n");

/* add %rbx, 1f(%rip), whose operand is out of the cache's reach; and a return. */
static const uint8_t far_code[] = { 0x48, 0x01, 0x1d, 0xf9, 0x0f, 0, 0,	  0x4c,
				    0x03, 0x1d, 0xf2, 0x0f, 0,	  0, 0xc3 };

/* Each call gives code that has never run, at the start of a page; its data is in the next. */
static void *compile(void)
{
	uint8_t *code = mmap(NULL, 2 * PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memcpy(code, far_code, sizeof(far_code));
}

static void note_place(int signal, siginfo_t *info, void *context)
{
	interrupted_at = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* With a negative number of @steps, there is no signal. */
static struct state run(const struct piece *piece, int steps)
{
	request_signal = steps < 0 ? 0 : SIGURG;
	request.si_value.sival_int = steps;
	interrupted_at = 0;
	memset(&state, 0, sizeof(state));
	memset((char *)elsewhere + PAGE_SIZE, 0, sizeof(uint64_t));
	piece->start();
	return state;
}

static void interrupt_everywhere(const struct piece *piece, const struct state *expected)
{
	bool is_cold = !strcmp(piece->name, "cold");

	for (int steps = 0; steps < (is_cold ? COLD_ROUNDS : MAX_ROUNDS); steps++) {
		struct state found;
		uintptr_t at;

		elsewhere = is_cold ? compile() : elsewhere;
		found = run(piece, steps);
		at = interrupted_at;
		if (memcmp(&found, expected, sizeof(found)) != 0)
			errx(1, "%s: a signal after %d steps has changed the state", piece->name,
			     steps);
		if (at - (uintptr_t)elsewhere >= sizeof(far_code) &&
		    (at < (uintptr_t)all_pieces || at >= (uintptr_t)all_pieces_end))
			errx(1, "%s: after %d steps, a handler saw the address %#lx", piece->name,
			     steps, at);
		if (at == (uintptr_t)piece->end)
			return;
	}
	if (!is_cold)
		errx(1, "%s: no signal came at its end", piece->name);
}

int main(int argc, char **argv)
{
	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_sigaction = note_place, .sa_flags = SA_SIGINFO }, NULL);
	own_pid = getpid();
	elsewhere = compile();
	for (const struct piece *piece = pieces; piece < pieces_end; piece++) {
		struct state expected = run(piece, -1);

		printf("%s:", piece->name);
		for (size_t i = 0; i < sizeof(expected.registers) / sizeof(uint64_t); i++)
			printf(" %lx", expected.registers[i]);
		printf(" %lx %lx\n", expected.flags, expected.cell);
		if (argc > 1)
			interrupt_everywhere(piece, &expected);
	}
	return 0;
}
