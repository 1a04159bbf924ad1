// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A line on a terminal's standard error, once work has gone on long enough to wonder. */
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "console/terminal.h"
#include "lib/base/message.h"

#define FIRST_DELAY_MS 500
#define PERIOD_MS      100

static atomic_bool shown;
static u64 due;

void progress_show(const char *activity, u64 done, u64 total)
{
	struct timespec clock;
	u64 now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
	now = clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
	if (!due)
		due = isatty(STDERR_FILENO) ? now + FIRST_DELAY_MS : U64_MAX;
	if (now < due || !total)
		return;
	due = now + PERIOD_MS;
	shown = true;
	fprintf(stderr, "\rspt: %s: %llu%%", activity, mul_div(done, 100, total));
}

void progress_clear(void)
{
	if (atomic_exchange(&shown, false))
		fputs("\r\033[K", stderr);
}

void progress_end(void)
{
	due = U64_MAX;
	progress_clear();
}
