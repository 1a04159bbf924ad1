// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/ioctl.h>

#include "lib/base/unaligned.h"
#include "record/module/ntrace-stream.h"

/* The counter wraps. The elapsed time and the clock's rate tell how often it has. */
static u64 ticks_between(const struct simple_pt_clock *clock, const struct simple_pt_caps *caps)
{
	u64 expected = (__int128)(clock->ns - clock->first_ns) * caps->clock_hz / NSEC_PER_SEC;

	return expected +
	       sign_extend(clock->ticks - clock->first_ticks - expected, caps->clock_bits);
}

bool ntrace_stream_read_clock(const struct module_device *device, const struct simple_pt_caps *caps,
			      const char *file, struct clock_pair pairs[2])
{
	struct simple_pt_clock clock = { .size = sizeof(clock), .cpu = caps->cpu };
	u64 ticks, span;

	if (!caps->clock_bits || ioctl(device->fd, SIMPLE_PT_GET_CLOCK, &clock))
		return false;
	/*
	 * A decoder cannot tell how often the counter has wrapped. So if the start is more than a
	 * quarter of its range ago, use an interpolated point that is closer.
	 */
	ticks = max(ticks_between(&clock, caps), 1ULL);
	span = min(ticks, BIT(caps->clock_bits) / 4);
	pairs[0] = (struct clock_pair){
		.file = file,
		.trace = (clock.ticks - span) & (BIT(caps->clock_bits) - 1),
		.sideband = clock.ns - (u64)((__int128)(clock.ns - clock.first_ns) * span / ticks),
	};
	pairs[1] = (struct clock_pair){ file, clock.ticks, clock.ns };
	return true;
}
