// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/ntrace-encoder.h"
#include "record/emulator/thread-trace.h"

/* About 4 KiB, as for Intel PT. */
#define SYNC_MESSAGES 512
/* A run does not record which register holds the constant, so any one number will do. */
#define SOME_REGISTER 1

struct hart_trace {
	struct thread_trace base;
	struct ntrace_encoder encoder;
};

static struct hart_trace *to_hart(struct thread_trace *trace)
{
	return container_of(trace, struct hart_trace, base);
}

static void init(struct thread_trace *base, struct stream_info *stream, enum timing timing)
{
	struct hart_trace *trace = to_hart(base);
	/* Times come only with messages, so the finest timing turns implicit returns off. */
	const struct ntrace_encoder_config config = {
		.history = true,
		.sequential_jumps = true,
		.timestamps = true,
		.return_depth = timing == TIMING_CYC ? 0 : NTRACE_MAX_RETURNS,
	};

	stream->protocol = "ntrace";
	stream->ntrace.xlen = 64;
	stream->ntrace.timestamps = 1;
	stream->ntrace.sequential_jumps = 1;
	stream->ntrace.implicit_return = config.return_depth != 0;
	base->out = trace->encoder.out;
	base->length = &trace->encoder.length;
	ntrace_encoder_init(&trace->encoder, &config);
}

static void enter_kernel(struct thread_trace *base)
{
	struct ntrace_encoder *encoder = &to_hart(base)->encoder;

	if (encoder->tracing)
		ntrace_encode_stop(encoder, NTRACE_STOP_DISABLED);
}

static void leave_run(struct hart_trace *trace, u64 next, bool interrupted)
{
	static const struct riscv_branch branches[NR_RUN_ENDS] = {
		[RUN_JUMP] = { .kind = RISCV_JUMP },
		[RUN_CONDITIONAL] = { .kind = RISCV_CONDITIONAL },
		[RUN_CALL] = { .kind = RISCV_CALL },
		[RUN_INDIRECT_JUMP] = { .kind = RISCV_INDIRECT_JUMP },
		[RUN_INDIRECT_CALL] = { .kind = RISCV_INDIRECT_CALL },
		[RUN_RETURN] = { .kind = RISCV_RETURN },
		[RUN_SWAP] = { .kind = RISCV_SWAP },
		[RUN_CONSTANT_JUMP] = { RISCV_INDIRECT_JUMP, .target_register = SOME_REGISTER },
		[RUN_CONSTANT_CALL] = { RISCV_INDIRECT_CALL, .target_register = SOME_REGISTER },
	};
	struct ntrace_encoder *encoder = &trace->encoder;
	const struct run run = trace->base.run;
	struct riscv_branch whole_run = branches[run.end];
	bool cut_short = was_cut_short(run, next, interrupted);
	u32 bytes = cut_short ? next - run.address : run.bytes;

	/* Instruction boundaries are not logged, so a partial run's count is an estimate. */
	trace->base.time += cut_short ? run.instructions * bytes / run.bytes : run.instructions;
	encoder->now = trace->base.time;
	whole_run.length = run.bytes;
	if (cut_short || run.end == RUN_FALLS_THROUGH)
		ntrace_encode_plain(encoder, bytes, SOME_REGISTER);
	else
		ntrace_encode_branch(encoder, whole_run, run.address, next);
}

/*
 * Returns whether a run is in progress. One that ends in a trap stops the trace here, since that
 * instruction does not retire and QEMU handles a few system calls without reporting them.
 */
static bool has_run_to_leave(struct hart_trace *trace)
{
	if (trace->base.run.end == RUN_TRAP)
		enter_kernel(&trace->base);
	return trace->encoder.tracing;
}

static size_t add_runs(struct thread_trace *base, const uint64_t *words, size_t count)
{
	struct hart_trace *trace = to_hart(base);
	struct ntrace_encoder *encoder = &trace->encoder;
	size_t taken = 0;

	for (; taken < count; taken++) {
		struct run run = (union log_word){ .raw = words[taken] }.run;

		if (!run.instructions)
			break;
		if (likely(has_run_to_leave(trace))) {
			leave_run(trace, run.address, false);
		} else {
			encoder->now = base->time;
			ntrace_encode_start(encoder, NTRACE_SYNC_ENABLE, run.address, RISCV_USER);
		}
		trace->base.run = run;
		if (unlikely(encoder->messages_since_sync >= SYNC_MESSAGES))
			ntrace_encode_sync(encoder, NTRACE_SYNC_PERIODIC, run.address);
		if (unlikely(ntrace_encoder_full(encoder)))
			thread_trace_flush(base);
	}
	return taken;
}

static void interrupt(struct thread_trace *base, u64 next)
{
	if (has_run_to_leave(to_hart(base)))
		leave_run(to_hart(base), next, true);
	enter_kernel(base);
}

const struct trace_protocol thread_trace_ntrace = {
	.arch = "riscv64",
	.state_size = sizeof(struct hart_trace),
	.init = init,
	.add_runs = add_runs,
	.syscall = enter_kernel,
	.interrupt = interrupt,
	.finish = enter_kernel,
};
