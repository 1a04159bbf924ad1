// SPDX-License-Identifier: GPL-2.0 OR MIT
/* flow SCENE: control flow that is hard to trace. Without signal timers, each scene repeats exactly. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define PAGE	      4096
#define THREADS	      3
#define SIGNALS	      150
#define VSYSCALL_TIME 0xffffffffff600400

#define noinline __attribute__((noinline))

/* Each of these ends a block of QEMU's in an unusual way. */
void cross_page(void), long_block(void), call_next(void), return_elsewhere(void);
void jump_into_self(void), divide_by_zero(void), illegal(void), breakpoint(void);
void fill(char *bytes, size_t count), add_in_loop(char *bytes, size_t count);
void copy_in_loop(const char *bytes, size_t count), call_through(void *pointer);

#ifdef __riscv
/* Division does not trap here, so that is another illegal instruction. */
asm(".pushsection .text\n"
    ".balign 4096\n"
    ".skip 4096 - 6\n"
    "cross_page: c.nop; c.nop; addi a0, a1, 1000; ret\n"
    "long_block: .rept 764; addi a0, a0, 1; .endr; .option push; .option norelax\n"
    "tail call_next; .option pop\n"
    "call_next: jal t1, 1f; 1: ret\n"
    "return_elsewhere: jal t0, 1f; unimp; ret; 1: addi t0, t0, 2; jr t0\n"
    "jump_into_self: mv t2, ra; jal ra, 1f; jalr ra, t0; jr t2; 1: jalr t0, ra; ret\n"
    "divide_by_zero: nop; csrr a0, mstatus; ret\n"
    "illegal: nop; nop; unimp\n"
    "breakpoint: nop; ret\n"
    "fill: beqz a1, 2f; 1: sb zero, (a0); addi a0, a0, 1; addi a1, a1, -1; bnez a1, 1b; 2: ret\n"
    "add_in_loop: andi a0, a0, -4; 1: amoadd.w zero, a1, (a0); addi a1, a1, -1; bnez a1, 1b; ret\n"
    "copy_in_loop: nop; lb a2, (a0); addi a0, a0, 64; addi a1, a1, -64; bnez a1, copy_in_loop; ret\n"
    "call_through: nop; ld a0, (a0); jr a0\n"
    ".popsection");
#elif defined(__aarch64__)
/* Nor does it here. */
asm(".pushsection .text\n"
    ".balign 4096\n"
    ".skip 4096 - 8\n"
    "cross_page: nop; nop; add x0, x1, 1000; ret\n"
    "long_block: .rept 764; add x0, x0, 1; .endr; isb; b call_next\n"
    "call_next: mov x9, x30; bl 1f; 1: ret x9\n"
    "return_elsewhere: mov x9, x30; bl 1f; udf 0; ret x9; 1: add x30, x30, 4; ret\n"
    "jump_into_self: b 1f; 1: adr x9, 2f; br x9; 2: bti j; ret\n"
    "divide_by_zero: nop; mrs x0, sctlr_el1; ret\n"
    "illegal: nop; nop; udf 0\n"
    "breakpoint: nop; ret\n"
    "fill: cbz x1, 2f; 1: strb wzr, [x0], 1; subs x1, x1, 1; b.ne 1b; 2: ret\n"
    "add_in_loop: and x0, x0, -4; 1: ldxr w2, [x0]; stxr w3, w1, [x0]; subs x1, x1, 1; b.ne 1b; ret\n"
    "copy_in_loop: nop; ldrb w2, [x0]; add x0, x0, 64; subs x1, x1, 64; b.ne copy_in_loop; ret\n"
    "call_through: nop; ldr x0, [x0]; br x0\n"
    ".popsection");
#else
asm(".pushsection .text\n"
    ".balign 4096\n"
    ".skip 4096 - 6\n"
    "cross_page: nop; nop; movabs $1, %rax; ret\n"
    "long_block: .rept 700; lea 1(%rax), %rax; .endr; .rept 40; movabs $1, %rax; .endr; ret\n"
    "call_next: call 1f; 1: pop %rax; ret\n"
    "return_elsewhere: call 1f; ud2; ret; 1: addq $2, (%rsp); ret\n"
    "jump_into_self: nop; .byte 0xeb, 0xff, 0xc0; ret\n"
    "divide_by_zero: xor %ecx, %ecx; nop; div %ecx; nop; ret\n"
    "illegal: nop; nop; ud2\n"
    "breakpoint: nop; int3; nop; ret\n"
    "fill: mov %rsi, %rcx; xor %eax, %eax\n"
    "fill_string: rep stosb; ret\n"
    "add_in_loop: lock incl (%rdi); dec %rsi; jnz add_in_loop; ret\n"
    "copy_in_loop: nop; mov (%rdi), %al; add $64, %rdi; sub $64, %rsi; jnz copy_in_loop; ret\n"
    "call_through: nop; call *(%rdi); ret\n"
    ".popsection");
#endif

static volatile long sink;
static __thread volatile sig_atomic_t signals_seen;
static sigjmp_buf recovery;

static noinline long descend(int depth)
{
	if (!depth)
		return 1;
	sink = descend(depth - 1);
	return sink + depth;
}

static noinline void increment(void)
{
	sink++;
}

static noinline void decrement(void)
{
	sink--;
}

/* Blocks that end in every kind of branch. */
static noinline void take_branches(unsigned int rounds)
{
	static void (*const volatile steps[])(void) = { increment, decrement };

	for (unsigned int i = 0; i < rounds; i++) {
		steps[i % 3 == 0]();
		descend((int)i % 4);
		copy_in_loop((const char *)&recovery, 128);
	}
}

static int compare_numbers(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void scene_plain(void)
{
	static char buffer[3 * PAGE];
	int numbers[500];

	for (int i = 0; i < 500; i++)
		numbers[i] = i * 7919 % 1009;
	qsort(numbers, 500, sizeof(*numbers), compare_numbers);
	take_branches(2000);
	/* Deeper than the stack that compresses returns. */
	descend(200);
	fill(buffer, sizeof(buffer));
	fill(buffer, 1);
	fill(buffer, 0);
	cross_page();
	long_block();
	call_next();
	return_elsewhere();
	jump_into_self();
#ifdef __x86_64__
	((long (*)(long *))VSYSCALL_TIME)(NULL);
#endif
	printf("%d %d\n", numbers[1], numbers[499]);
}

static void recover(int signal)
{
	siglongjmp(recovery, 1);
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
	char *address = info->si_addr;

	mprotect(address - (uintptr_t)address % PAGE, PAGE, PROT_READ | PROT_WRITE);
}

static void count_signal(int signal)
{
	signals_seen++;
}

static char *forbidden_pages(size_t count)
{
	return mmap(NULL, count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void scene_faults(void)
{
	struct sigaction repair = { .sa_sigaction = unprotect, .sa_flags = SA_SIGINFO };

	sigaction(SIGSEGV, &repair, NULL);
	copy_in_loop(forbidden_pages(3), 3 * PAGE);
	fill(forbidden_pages(3), 3 * PAGE);
	signal(SIGTRAP, count_signal);
	breakpoint();
	raise(SIGTRAP);

	signal(SIGSEGV, recover);
	signal(SIGFPE, recover);
	signal(SIGILL, recover);
	if (!sigsetjmp(recovery, 1))
		divide_by_zero();
	if (!sigsetjmp(recovery, 1))
		illegal();
	if (!sigsetjmp(recovery, 1))
		call_through(NULL);
}

static void start_timer(void)
{
	const struct timeval period = { .tv_usec = 1500 };

	signal(SIGALRM, count_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}

static void mask_timer(int how)
{
	sigset_t timer;

	sigemptyset(&timer);
	sigaddset(&timer, SIGALRM);
	pthread_sigmask(how, &timer, NULL);
}

static void *work_under_signals(void *unused)
{
	static _Alignas(64) char line[128];

	/* An atomic that is not aligned makes QEMU leave the block and start it again. */
	add_in_loop(line + 63, 5);
	mask_timer(SIG_UNBLOCK);
	while (signals_seen < SIGNALS / THREADS)
		take_branches(10);
	mask_timer(SIG_BLOCK);
	return NULL;
}

static void scene_threads(void)
{
	pthread_t threads[THREADS];

	mask_timer(SIG_BLOCK);
	start_timer();
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work_under_signals, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* Prints how many string instructions it ran, nearly every signal arriving in one of them. */
static void scene_strings(void)
{
	static char buffer[16 * PAGE];
	int strings = 0;

	start_timer();
	for (; signals_seen < SIGNALS; strings++)
		fill(buffer, sizeof(buffer));
	printf("%d\n", strings);
}

static void scene_crash(void)
{
	char *pages = forbidden_pages(2);

	mprotect(pages, PAGE, PROT_READ);
	copy_in_loop(pages, 2 * PAGE);
}

static void scene_jump_to_null(void)
{
	call_through(&(void *){ NULL });
}

/* Makes the file "spinning" and runs until it is ended. */
static void scene_spin(void)
{
	alarm(60);
	fclose(fopen("spinning", "w"));
	for (;;)
		take_branches(10);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "plain", scene_plain },     { "faults", scene_faults },
		{ "threads", scene_threads }, { "strings", scene_strings },
		{ "crash", scene_crash },     { "jump-to-null", scene_jump_to_null },
		{ "spin", scene_spin },
	};

	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
