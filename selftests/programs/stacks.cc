// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * stacks SCENE ROUNDS: takes random walks through its functions f_*, and leaves them in the way
 * that SCENE names. It keeps its own record of the stack, and prints it at each call of f_probe().
 */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define MAX_DEPTH     64
#define NR_COROUTINES 3

/* Each writes its name in the record. No call of theirs may become a jump. */
#define TRACKED	     extern "C" __attribute__((noipa))
#define ENTER(depth) (walk->names[depth] = __func__)
#define LEAVE()	     asm volatile("")

enum scene {
	RETURNS,
	LONGJMPS,
	THROWS,
	SIGNALS,
	SIGLONGJMPS,
	COROUTINES,
	THREADS
};

struct walk {
	const char *names[MAX_DEPTH];
	unsigned int seed;
	int signal_depth;
	sigjmp_buf *landing;
	ucontext_t context;
	char stack[1 << 16];
};

static __thread struct walk *walk;
static struct walk walks[1 + NR_COROUTINES];
static enum scene scene;
static int rounds;

static unsigned int pick(unsigned int count)
{
	walk->seed = walk->seed * 1103515245 + 12345;
	return (walk->seed >> 16) % count;
}

/* Without the C library's frames. */
static inline __attribute__((always_inline)) void send_signal(void)
{
#ifdef __aarch64__
	long tid = gettid();
	register long first asm("x0") = tid, signal asm("x1") = SIGUSR1,
			    number asm("x8") = SYS_tkill;

	asm volatile("svc 0" : "+r"(first) : "r"(signal), "r"(number) : "memory");
#else
	long result;

	asm volatile("syscall"
		     : "=a"(result)
		     : "a"(SYS_tkill), "D"(gettid()), "S"(SIGUSR1)
		     : "rcx", "r11", "memory");
#endif
}

static void move_to(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		abort();
}

TRACKED void f_probe(int depth)
{
	char line[MAX_DEPTH * 16], *at = line + sprintf(line, "%d", gettid());

	for (int i = 0; i < depth; i++)
		at = stpcpy(stpcpy(at, " "), walk->names[i]);
	puts(line);
}

TRACKED void f_handler(int signal)
{
	int depth = walk->signal_depth;

	ENTER(depth);
	f_probe(depth + 1);
	if (scene == SIGLONGJMPS)
		siglongjmp(*walk->landing, 1);
	LEAVE();
}

TRACKED void f_bottom(int depth)
{
	ENTER(depth);
	walk->signal_depth = depth + 1;
	switch (scene) {
	case LONGJMPS:
		siglongjmp(*walk->landing, 1);
	case THROWS:
		throw depth;
	case SIGNALS:
	case SIGLONGJMPS:
		send_signal();
		break;
	case THREADS:
		sched_yield();
		break;
	default:
		break;
	}
	f_probe(depth + 1);
	LEAVE();
}

TRACKED void f_step(int depth, int left);

TRACKED void f_left(int depth, int left)
{
	ENTER(depth);
	f_step(depth + 1, left - 1);
	LEAVE();
}

TRACKED void f_right(int depth, int left)
{
	ENTER(depth);
	f_step(depth + 1, left - 1);
	f_probe(depth + 1);
	LEAVE();
}

/* Only some of its frames catch, so the innermost one is not always where the flow lands. */
TRACKED void f_guard(int depth, int left)
{
	sigjmp_buf *outer = walk->landing;
	sigjmp_buf landing;

	ENTER(depth);
	if (depth > 1 && pick(2)) {
		f_step(depth + 1, left - 1);
		asm volatile("nop");
		return;
	}
	walk->landing = &landing;
	try {
		if (!sigsetjmp(landing, scene == SIGLONGJMPS))
			f_step(depth + 1, left - 1);
	} catch (int) {
		f_probe(depth + 1);
	}
	walk->landing = outer;
	f_probe(depth + 1);
	LEAVE();
}

static void (*volatile const ways[])(int, int) = { f_left, f_right, f_guard };

TRACKED void f_step(int depth, int left)
{
	ENTER(depth);
	if (left > 0)
		ways[pick(3)](depth + 1, left);
	else
		f_bottom(depth + 1);
	LEAVE();
}

TRACKED void f_rounds(int first, int count)
{
	ENTER(0);
	for (int i = first; i < first + count; i++) {
		/* The threads share a CPU, then each has one, then they change places. */
		if (scene == THREADS && i % (rounds / 4) == 0)
			move_to(i < rounds / 2 ? 0 : (i / (rounds / 4) + (walk - walks)) % 2);
		f_guard(1, 1 + (int)pick(6));
	}
	LEAVE();
}

static void *run_thread(void *own)
{
	walk = (struct walk *)own;
	f_rounds(0, rounds);
	return NULL;
}

TRACKED void f_yield(void)
{
	swapcontext(&walk->context, &walks->context);
	LEAVE();
}

TRACKED void f_wait(int depth)
{
	ENTER(depth);
	f_yield();
	f_probe(depth + 1);
	LEAVE();
}

TRACKED void f_producer(void)
{
	ENTER(1);
	for (;;) {
		f_yield();
		f_probe(2);
	}
}

TRACKED void f_consumer(void)
{
	ENTER(1);
	for (;;) {
		f_left(2, 2);
		f_yield();
		f_probe(2);
	}
}

TRACKED void f_waiter(void)
{
	ENTER(1);
	for (;;)
		f_wait(2);
}

/* Resumes them in no order. */
TRACKED void f_scheduler(void)
{
	static void (*const bodies[NR_COROUTINES])(void) = { f_producer, f_consumer, f_waiter };

	for (int i = 0; i < NR_COROUTINES; i++) {
		walk = &walks[1 + i];
		ENTER(0);
		getcontext(&walk->context);
		walk->context.uc_stack = { walk->stack, 0, sizeof(walk->stack) };
		makecontext(&walk->context, bodies[i], 0);
	}
	for (int i = 0; i < rounds; i++) {
		walk = walks;
		ENTER(0);
		f_probe(1);
		walk = &walks[1 + pick(NR_COROUTINES)];
		swapcontext(&walks->context, &walk->context);
	}
}

int main(int argc, char **argv)
{
	static const char *const scenes[] = { "returns",     "longjmps",   "throws", "signals",
					      "siglongjmps", "coroutines", "threads" };
	pthread_t thread;

	while (argc == 3 && scene < THREADS && strcmp(argv[1], scenes[scene]) != 0)
		scene = (enum scene)(scene + 1);
	rounds = argc == 3 ? atoi(argv[2]) : 0;
	walk = walks;
	walks[1].seed = 1;
	signal(SIGUSR1, f_handler);
	if (scene == COROUTINES) {
		f_scheduler();
	} else if (scene == THREADS) {
		pthread_create(&thread, NULL, run_thread, &walks[1]);
		run_thread(walks);
		pthread_join(thread, NULL);
	} else {
		f_rounds(0, rounds);
	}
	return 0;
}
