/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A thread that does nothing but drain the rings, so that storing code never holds them up. */
#ifndef SPT_RECORD_MODULE_DRAINER_H
#define SPT_RECORD_MODULE_DRAINER_H

#include "record/module/rings.h"
#include "record/host/worker-thread.h"

struct drainer {
	struct rings *rings;
	struct capture_writer *capture;

	/* Private. */
	struct worker_thread worker;
	int error;
};

/* The rings belong to the thread until it is finished. */
int drainer_start(struct drainer *drainer);
/* Drains the remaining trace. Tracing must have been stopped. */
int drainer_finish(struct drainer *drainer);

#endif
