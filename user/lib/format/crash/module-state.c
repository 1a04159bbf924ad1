// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/format/crash/module-state.h"
#include "lib/format/perf/intel-pt.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/protocol/pt/pt.h"

/* trTeInstFeatures */
#define FEATURE_SEQUENTIAL_JUMPS BIT(2)
#define FEATURE_IMPLICIT_RETURN	 BIT(3)
#define FEATURE_EXTEND_ADDRESSES BIT(10)

static struct stream_info ntrace_stream(const struct simple_pt_caps *caps, u64 control,
					const char *file)
{
	u64 features = control >> 32;

	return (struct stream_info){
		.file = file,
		.protocol = ntrace_protocol.name,
		.cpu = caps->shared_sink ? -1 : (s64)caps->cpu,
		.control = (u32)control,
		.ntrace.xlen = 64,
		.ntrace.src_bits = caps->source_bits,
		.ntrace.timestamps = !!caps->clock_bits,
		.time_bits = caps->clock_bits,
		.ntrace.implicit_return = !!(features & FEATURE_IMPLICIT_RETURN),
		.ntrace.sequential_jumps = !!(features & FEATURE_SEQUENTIAL_JUMPS),
		.ntrace.extend_addresses = !!(features & FEATURE_EXTEND_ADDRESSES),
		.ntrace.context_is_tid = !!(caps->features & SIMPLE_PT_HAS_THREAD_IDS),
	};
}

struct stream_info module_stream(const struct simple_pt_caps *caps, u64 control, const char *file)
{
	if (caps->protocol == SIMPLE_PT_PROTOCOL_N_TRACE)
		return ntrace_stream(caps, control, file);
	return (struct stream_info){
		.file = file,
		.protocol = pt_protocol.name,
		.cpu = (s64)caps->cpu,
		.pt.family = caps->family,
		.pt.model = caps->model,
		.pt.stepping = caps->stepping,
		.control = control,
		.pt.mtc_freq = intel_pt_mtc_freq(control),
		.pt.tsc_ratio_ebx = caps->tsc_ratio_numerator,
		.pt.tsc_ratio_eax = caps->tsc_ratio_denominator,
		.pt.nom_freq = caps->nominal_ratio,
	};
}

struct capture_crash module_crash(u64 event, u64 cpu, u64 address)
{
	static const char *const causes[] = { [SIMPLE_PT_ON_CRASH] = "signal",
					      [SIMPLE_PT_ON_OOPS] = "oops",
					      [SIMPLE_PT_ON_PANIC] = CRASH_PANIC };

	if (event >= ARRAY_SIZE(causes) || !causes[event])
		return (struct capture_crash){};
	return (struct capture_crash){ .cpu = cpu, .address = address, .cause = causes[event] };
}

char *kept_kernel_path(const char *folder, u64 trace_id)
{
	return xasprintf("%s/kernel-%016llx", folder, trace_id);
}
