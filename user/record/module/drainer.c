// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <poll.h>

#include "record/host/clock.h"
#include "record/module/drainer.h"

/* The longest time before trace is written to disk, and so the most that a kill can lose. */
#define FLUSH_INTERVAL_MS 500

static void *run(void *context)
{
	struct drainer *drainer = context;
	struct pollfd files[] = {
		{ drainer->worker.stop, POLLIN, 0 },
		{ drainer->rings->device->fd, POLLIN, 0 },
	};
	u64 flushed_at = monotonic_ms();

	while (!drainer->error && !files[0].revents) {
		bool flush;

		poll(files, ARRAY_SIZE(files), FLUSH_INTERVAL_MS);
		flush = files[0].revents || monotonic_ms() - flushed_at >= FLUSH_INTERVAL_MS;
		if (flush) {
			flushed_at = monotonic_ms();
			drainer->error = rings_refresh(drainer->rings);
		}
		if (!drainer->error)
			drainer->error = rings_drain(drainer->rings, drainer->capture, flush);
	}
	return NULL;
}

int drainer_start(struct drainer *drainer)
{
	return worker_thread_start(&drainer->worker, run, drainer);
}

int drainer_finish(struct drainer *drainer)
{
	worker_thread_stop(&drainer->worker);
	return drainer->error;
}
