// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * every-branch ROUNDS [ptwrite]: changes its flow in each way that x86 trace hardware treats
 * differently. Each function named once_* runs once a round, and so does getppid().
 * Needs the static build, whose code lies below 4 GiB.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile long sink;

static KEEP void once_direct(void)
{
	sink++;
}

static KEEP void once_indirect(void)
{
	sink--;
}

static void (*volatile pointer)(void) = once_indirect;

/* Deeper than the hardware's return stack. */
static KEEP void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	sink++;
}

static void skip_ud2(int signal, siginfo_t *info, void *context)
{
	if (signal == SIGILL)
		((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += 2;
}

static KEEP void trap(void)
{
	struct sigaction action = { .sa_sigaction = skip_ud2, .sa_flags = SA_SIGINFO };

	sigaction(SIGILL, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	asm volatile("ud2; int3");
}

/* One instruction that takes a page fault on each page. */
static KEEP void fill_fresh_pages(void)
{
	size_t size = 4 * 4096;
	void *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	asm volatile("rep stosb" : "+D"(pages), "+c"(size) : "a"(1) : "memory");
}

static KEEP void odd_branches(void)
{
	asm volatile("sub $128, %%rsp\n"
		     /* A branch to itself. */
		     "mov $5, %%ecx\n"
		     "1: loop 1b\n"
		     /* A call that only fetches the address. */
		     "call 2f\n"
		     "2: pop %%rax\n"
		     "add $128, %%rsp"
		     :
		     :
		     : "rax", "rcx", "cc");
}

/* Through Linux's 32-bit user code segment, 0x23, and back to 0x33. */
static KEEP void visit_32_bit_mode(void)
{
	static unsigned int there[2] = { 0, 0x23 }, back[2] = { 0, 0x33 };

	asm volatile("lea 1f(%%rip), %%eax; mov %%eax, (%0)\n"
		     "lea 2f(%%rip), %%eax; mov %%eax, (%1)\n"
		     "mov %%rsp, %%rdx\n"
		     "ljmp *(%0)\n"
		     ".code32\n"
		     "1: ljmp *%%ss:(%%ebx)\n"
		     ".code64\n"
		     "2: mov %%rdx, %%rsp"
		     :
		     : "S"(there), "b"(back)
		     : "rax", "rdx", "memory");
}

int main(int argc, char **argv)
{
	static const unsigned long wide = 0x1122334455667788;
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	for (long i = 0; i < rounds; i++) {
		once_direct();
		pointer();
		getppid();
	}
	recurse(100);
	trap();
	fill_fresh_pages();
	odd_branches();
	visit_32_bit_mode();
	if (argc > 2)
		asm volatile("ptwritel %0; ptwriteq %1" : : "r"(0xabcd), "m"(wide));
	return 0;
}
