// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Uses the CPU at the end of known call chains, in a thread, a child and itself:
 *
 *	main > descend > descend > descend > work > spin
 *	main > in_child > leave > work > spin
 *	in_thread > work > spin
 */
#include <pthread.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NANOSECONDS 30000000

#define noinline __attribute__((noinline))

static noinline void spin(void)
{
	/* A large local, or a leaf gets no frame. */
	volatile int counters[64];

	for (counters[0] = 0; counters[0] < 20000; counters[0]++)
		;
}

static noinline void work(void)
{
	struct timespec used;

	do {
		spin();
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (!used.tv_sec && used.tv_nsec < NANOSECONDS);
}

static noinline void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		work();
}

static noinline void *in_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "helper");
	work();
	return unused;
}

/* The call is its last instruction, so the return address lies in the next function. */
static noinline _Noreturn void leave(void)
{
	work();
	_exit(0);
}

static noinline void in_child(void)
{
	leave();
}

int main(void)
{
	pthread_t thread;

	if (!fork())
		in_child();
	pthread_create(&thread, NULL, in_thread, NULL);
	descend(2);
	pthread_join(thread, NULL);
	wait(NULL);
	return 0;
}
