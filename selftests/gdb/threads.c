// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Three threads call one function at the same time, and end before the main thread does. */
#include <pthread.h>
#include <sched.h>

#define NR_THREADS 3

static pthread_barrier_t barrier;
static _Atomic int nr_ticks;

static __attribute__((noinline)) void tick(void)
{
	nr_ticks++;
}

static void *work(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < 20; i++)
		tick();
	pthread_barrier_wait(&barrier);
	return NULL;
}

int main(void)
{
	pthread_t threads[NR_THREADS];

	pthread_barrier_init(&barrier, NULL, NR_THREADS);
	for (int i = 0; i < NR_THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	/* A join need not enter the kernel, and only there does the emulator align the clocks. */
	return sched_yield();
}
