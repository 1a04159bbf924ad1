// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/ioctl.h>

#include "lib/base/unaligned.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "record/module/ntrace-stream.h"

/* trTeInstFeatures */
#define FEATURE_SEQUENTIAL_JUMPS BIT(2)
#define FEATURE_IMPLICIT_RETURN	 BIT(3)
#define FEATURE_EXTEND_ADDRESSES BIT(10)

struct stream_info ntrace_stream(const struct simple_pt_caps *caps, u64 control, const char *file)
{
	u64 features = control >> 32;

	return (struct stream_info){
		.file = file,
		.protocol = ntrace_protocol.name,
		.cpu = caps->shared_sink ? -1 : (s64)caps->cpu,
		.control = (u32)control,
		.mtc_freq = -1,
		.xlen = 64,
		.src_bits = caps->source_bits,
		.timestamps = !!caps->clock_bits,
		.time_bits = caps->clock_bits,
		.implicit_return = !!(features & FEATURE_IMPLICIT_RETURN),
		.sequential_jumps = !!(features & FEATURE_SEQUENTIAL_JUMPS),
		.extend_addresses = !!(features & FEATURE_EXTEND_ADDRESSES),
		.context_is_tid = !!(caps->features & SIMPLE_PT_HAS_THREAD_IDS),
	};
}

/* The measured rate tells how often the counter has gone round. */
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
	/* A decoder cannot count laps, so an old start is replaced by a point on the way from it. */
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
