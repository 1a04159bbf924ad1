// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/etm-encoder.h"
#include "record/emulator/thread-trace.h"

/* As Linux sets it. */
#define SYNC_BYTES (4 * KIB)
/* In instructions. */
#define TIMESTAMP_PERIOD 4096
#define CYCLE_THRESHOLD	 16

#define INSTRUCTION_SIZE 4

struct core_trace {
	struct thread_trace base;
	u64 timestamp_period;
	struct etm_encoder encoder;
};

static struct core_trace *to_core(struct thread_trace *trace)
{
	return container_of(trace, struct core_trace, base);
}

static void init(struct thread_trace *base, struct stream_info *stream, enum timing timing)
{
	struct core_trace *trace = to_core(base);
	const struct etm_encoder_config config = {
		.timestamps = true,
		.return_stack = true,
		.cycle_threshold = timing == TIMING_CYC ? CYCLE_THRESHOLD : 0,
	};

	stream->protocol = "etm";
	stream->etm = (struct etm_settings){ .trcconfigr = etm_encoder_trcconfigr(&config),
					     .trcidr0 = ETM_ENCODER_TRCIDR0,
					     .trcidr2 = ETM_ENCODER_TRCIDR2 };
	base->out = trace->encoder.out;
	base->length = &trace->encoder.length;
	trace->timestamp_period = timing == TIMING_TSC ? U64_MAX : TIMESTAMP_PERIOD;
	etm_encoder_init(&trace->encoder, &config);
}

/* Returns whether the run has ended in a branch. A system call ends the trace. */
static bool leave_run(struct core_trace *trace, u64 next, bool interrupted)
{
	struct etm_encoder *encoder = &trace->encoder;
	const struct run run = trace->base.run;
	bool cut_short = was_cut_short(run, next, interrupted);
	u64 end = cut_short ? next : (u64)run.address + run.bytes;

	trace->base.time += (end - run.address) / INSTRUCTION_SIZE;
	encoder->now = trace->base.time;
	if (cut_short || run.end == RUN_FALLS_THROUGH)
		return false;
	if (run.end == RUN_FAR) {
		etm_encode_exception(encoder, ETM_SYSTEM_CALL, end);
		return false;
	}
	if (run.end < RUN_INDIRECT_JUMP)
		etm_encode_atom(encoder, run.end != RUN_CONDITIONAL || next != end);
	else
		etm_encode_indirect(encoder, next, run.end == RUN_INDIRECT_CALL);
	if (run.end == RUN_CALL || run.end == RUN_INDIRECT_CALL)
		etm_encode_link(encoder, end);
	etm_encode_cycles(encoder);
	return true;
}

static size_t add_runs(struct thread_trace *base, const uint64_t *words, size_t count)
{
	struct core_trace *trace = to_core(base);
	struct etm_encoder *encoder = &trace->encoder;
	size_t taken = 0;

	for (; taken < count; taken++) {
		struct run run = (union log_word){ .raw = words[taken] }.run;
		bool sync_is_due = encoder->bytes_since_sync >= SYNC_BYTES;

		if (!run.instructions)
			break;
		if (likely(encoder->tracing && leave_run(trace, run.address, false))) {
			if (unlikely(sync_is_due))
				etm_encode_sync(encoder, run.address);
			else if (unlikely(encoder->now - encoder->last_timestamp >=
					  trace->timestamp_period))
				etm_encode_timestamp(encoder);
		} else if (!encoder->tracing) {
			encoder->now = base->time;
			etm_encode_start(encoder, run.address, sync_is_due);
		}
		trace->base.run = run;
		if (unlikely(etm_encoder_full(encoder)))
			thread_trace_flush(base);
	}
	return taken;
}

static void system_call(struct thread_trace *base)
{
	struct core_trace *trace = to_core(base);

	if (trace->encoder.tracing)
		leave_run(trace, (u64)trace->base.run.address + trace->base.run.bytes, false);
}

/* The plugin cannot tell a fault from a signal, so each is an IRQ. */
static void interrupt(struct thread_trace *base, u64 next)
{
	struct core_trace *trace = to_core(base);

	if (trace->encoder.tracing)
		leave_run(trace, next, true);
	if (trace->encoder.tracing)
		etm_encode_exception(&trace->encoder, ETM_IRQ, next);
}

static void finish(struct thread_trace *base)
{
	struct core_trace *trace = to_core(base);

	trace->encoder.now = base->time;
	if (trace->encoder.tracing)
		etm_encode_exception(&trace->encoder, ETM_IRQ, trace->base.run.address);
}

const struct trace_protocol thread_trace_etm = {
	.arch = "aarch64",
	.state_size = sizeof(struct core_trace),
	.init = init,
	.add_runs = add_runs,
	.syscall = system_call,
	.interrupt = interrupt,
	.finish = finish,
};
