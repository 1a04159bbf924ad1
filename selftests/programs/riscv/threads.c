// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A few threads, each with a little work of its own between system calls. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

#define THREADS 3

static void *work(void *argument)
{
	char text[32];

	for (long i = 0; i < 20; i++) {
		for (long j = 0; j < 10; j++)
			snprintf(text, sizeof(text), "%*ld", (int)(long)argument, i * j);
		sched_yield();
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];

	for (long i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, (void *)(8 * i));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
