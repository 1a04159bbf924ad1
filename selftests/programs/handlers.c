// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reaches signal handlers in every way: through a signal, a call, a tail call and a loop. It prints
 * how many faults it took. Built as handlers-static, it does the same each time.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#define ROUNDS 3

static sigjmp_buf recovery;
static volatile int nr_faults, turns;
static volatile int *volatile nowhere;

/* NOLINTBEGIN(clang-diagnostic-unknown-attributes): only gcc builds this. */

/* Its loop begins at its first instruction. */
static __attribute__((noinline, optimize("O2"))) void spin(int signal)
{
	while (++turns % 4)
		;
}

static void (*volatile earlier_handler)(int) = spin;

/* The earlier handler finds the stack and the arguments just as a signal would leave them. */
static __attribute__((optimize("O2"))) void chain(int signal)
{
	earlier_handler(signal);
}

/* NOLINTEND(clang-diagnostic-unknown-attributes) */

/* Each fault's frame is the same as the one before, which never returned. */
static void escape(int signal)
{
	nr_faults++;
	siglongjmp(recovery, 1);
}

static void fault_in_handler(int signal)
{
	if (!sigsetjmp(recovery, 0))
		*nowhere = 0;
}

static void handle(int signal, void (*handler)(int), int flags)
{
	sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

static void take_signals(int flags)
{
	handle(SIGUSR1, spin, flags);
	handle(SIGUSR1, chain, flags);
	handle(SIGUSR2, fault_in_handler, flags);
	handle(SIGSEGV, escape, flags | SA_NODEFER);
	for (volatile int round = 0; round < ROUNDS; round++) {
		if (!sigsetjmp(recovery, 0))
			*nowhere = 0;
	}
	for (int round = 0; round < ROUNDS; round++) {
		raise(SIGUSR1);
		raise(SIGUSR2);
		chain(0);
	}
}

int main(void)
{
	static char signal_stack[1 << 16];

	/* Its code is known to the emulator before it becomes a handler. */
	chain(0);
	take_signals(0);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	take_signals(SA_ONSTACK);
	printf("%d\n", nr_faults);
	return 0;
}
