/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A thread that works until a descriptor becomes readable. */
#ifndef SPT_RECORD_HOST_WORKER_THREAD_H
#define SPT_RECORD_HOST_WORKER_THREAD_H

#include <pthread.h>

struct worker_thread {
	int stop; /* for the thread to poll */
	pthread_t thread;
};

/* Prints the reason if it fails. */
int worker_thread_start(struct worker_thread *worker, void *(*run)(void *), void *context);
/* Tells the thread to stop, and waits until it has. */
void worker_thread_stop(struct worker_thread *worker);

#endif
