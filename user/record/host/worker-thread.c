// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/message.h"
#include "record/host/worker-thread.h"

int worker_thread_start(struct worker_thread *worker, void *(*run)(void *), void *context)
{
	worker->stop = eventfd(0, EFD_CLOEXEC);
	if (worker->stop >= 0) {
		errno = pthread_create(&worker->thread, NULL, run, context);
		if (!errno)
			return 0;
		close(worker->stop);
	}
	return fail("cannot start a thread: %m");
}

void worker_thread_stop(struct worker_thread *worker)
{
	eventfd_write(worker->stop, 1);
	pthread_join(worker->thread, NULL);
	close(worker->stop);
}
