// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/pt-encoder.h"
#include "record/emulator/thread-trace.h"

/* A 25 MHz crystal and an MTC at every eighth tick: one in 320 ns, as on silicon. */
#define TSC_PER_CRYSTAL 40
#define MTC_FREQ	3
#define PSB_FREQ	1  /* 4 KiB */
#define CORE_RATIO	10 /* times 100 MHz */

/* IA32_RTIT_CTL, as a driver would have set it for such a trace. */
#define CTL_TRACE_EN	   BIT(0)
#define CTL_CYC_EN	   BIT(1)
#define CTL_USER	   BIT(3)
#define CTL_MTC_EN	   BIT(9)
#define CTL_TSC_EN	   BIT(10)
#define CTL_BRANCH_EN	   BIT(13)
#define CTL_MTC_FREQ_SHIFT 14
#define CTL_PSB_FREQ_SHIFT 24

struct pt_trace {
	struct thread_trace base;
	bool began;
	struct pt_encoder encoder;
};

static struct pt_trace *to_pt(struct thread_trace *trace)
{
	return (struct pt_trace *)trace;
}

static u64 control_register(const struct pt_encoder_config *config)
{
	u64 control = CTL_TRACE_EN | CTL_USER | CTL_TSC_EN | CTL_BRANCH_EN |
		      PSB_FREQ << CTL_PSB_FREQ_SHIFT;

	if (config->mtc)
		control |= CTL_MTC_EN | MTC_FREQ << CTL_MTC_FREQ_SHIFT;
	if (config->cyc)
		control |= CTL_CYC_EN;
	return control;
}

static void init(struct thread_trace *base, struct stream_info *stream, enum timing timing)
{
	struct pt_trace *trace = to_pt(base);
	const struct pt_encoder_config config = {
		.tsc = true,
		.mtc = timing != TIMING_TSC,
		.cyc = timing == TIMING_CYC,
		.compress_returns = true,
		.mtc_freq = MTC_FREQ,
		.psb_freq = PSB_FREQ,
		.core_ratio = CORE_RATIO,
		.tsc_per_crystal = TSC_PER_CRYSTAL,
	};

	stream->protocol = "pt";
	stream->control = control_register(&config);
	stream->pt.mtc_freq = config.mtc ? MTC_FREQ : -1;
	stream->pt.tsc_ratio_ebx = TSC_PER_CRYSTAL;
	stream->pt.tsc_ratio_eax = 1;
	stream->pt.nom_freq = CORE_RATIO;
	stream->pt.in_order = 1;
	base->out = trace->encoder.out;
	base->length = &trace->encoder.length;
	pt_encoder_init(&trace->encoder, &config, 0);
}

static inline void advance(struct pt_trace *trace, u64 instructions)
{
	trace->base.time += instructions;
	pt_encode_time(&trace->encoder, trace->base.time);
}

/* Sends a full timestamp, as after a sleep, because the time has jumped. */
static void state_time(struct pt_trace *trace)
{
	struct pt_encoder *encoder = &trace->encoder;

	if (trace->began) {
		encoder->now = trace->base.time;
		pt_encode_timestamp(encoder);
		return;
	}
	struct pt_encoder_config config = encoder->config;

	pt_encoder_init(encoder, &config, trace->base.time);
	pt_encode_psb(encoder, &(struct pt_cpu_status){ .enabled = false });
	trace->began = true;
}

static void enter_kernel(struct pt_trace *trace)
{
	pt_encode_disable(&trace->encoder);
	/* An empty run says so. */
	trace->base.run.instructions = 0;
}

/*
 * Decoders disagree on whether a return that goes elsewhere, as after longjmp(), takes its call
 * off the stack. So after one, no return to an earlier call is compressed, which all accept.
 */
static inline void encode_return(struct pt_encoder *encoder, u64 target)
{
	if (encoder->returns[(encoder->return_top - 1) % PT_RETURN_STACK_DEPTH] != target)
		encoder->return_depth = 0;
	pt_encode_return(encoder, target);
}

static __always_inline void leave_run(struct pt_trace *trace, u64 next, bool interrupted)
{
	struct pt_encoder *encoder = &trace->encoder;
	const struct run run = trace->base.run;
	u64 end = (u64)run.address + run.bytes;

	if (was_cut_short(run, next, interrupted)) {
		/* Instruction boundaries are not logged, so this count is an estimate. */
		advance(trace, run.instructions * (next - run.address) / run.bytes);
		return;
	}
	advance(trace, run.instructions);
	switch (run.end) {
	case RUN_CONDITIONAL:
		pt_encode_conditional(encoder, next != end);
		break;
	case RUN_CALL:
		if (next != end)
			pt_encode_call(encoder, end);
		break;
	case RUN_INDIRECT_CALL:
		pt_encode_call(encoder, end);
		pt_encode_indirect(encoder, next);
		break;
	case RUN_INDIRECT_JUMP:
		pt_encode_indirect(encoder, next);
		break;
	case RUN_RETURN:
		encode_return(encoder, next);
		break;
	case RUN_FAR:
		pt_encode_tip(encoder, next);
		break;
	default:
		break;
	}
}

static size_t add_runs(struct thread_trace *base, const uint64_t *words, size_t count)
{
	struct pt_trace *trace = to_pt(base);
	struct pt_encoder *encoder = &trace->encoder;

	for (size_t i = 0; i < count; i++) {
		struct run run = (union log_word){ .raw = words[i] }.run;

		if (!run.instructions)
			return i;
		if (likely(trace->base.run.instructions)) {
			leave_run(trace, run.address, false);
		} else {
			state_time(trace);
			pt_encode_enable(encoder, run.address, PT_CODE_64);
		}
		trace->base.run = run;
		if (unlikely(pt_psb_due(encoder)))
			pt_encode_psb(encoder, &(struct pt_cpu_status){ .enabled = true,
									.width = PT_CODE_64,
									.ip = run.address });
		if (unlikely(pt_encoder_full(encoder)))
			thread_trace_flush(base);
	}
	return count;
}

static void stop_before_run(struct pt_trace *trace)
{
	pt_encode_fup(&trace->encoder, trace->base.run.address);
	enter_kernel(trace);
}

/* Returns whether a run is in progress. If it ends in a trap, enters the kernel first. */
static bool has_run_to_leave(struct pt_trace *trace)
{
	if (trace->base.run.instructions && trace->base.run.end == RUN_TRAP)
		stop_before_run(trace);
	return trace->base.run.instructions;
}

static void enter_syscall(struct thread_trace *base)
{
	struct pt_trace *trace = to_pt(base);

	if (!has_run_to_leave(trace))
		return;
	advance(trace, trace->base.run.instructions);
	enter_kernel(trace);
}

static void interrupt(struct thread_trace *base, u64 next)
{
	struct pt_trace *trace = to_pt(base);

	if (!has_run_to_leave(trace))
		return;
	leave_run(trace, next, true);
	pt_encode_fup(&trace->encoder, next);
	enter_kernel(trace);
}

static void finish(struct thread_trace *base)
{
	struct pt_trace *trace = to_pt(base);

	if (trace->base.run.instructions)
		stop_before_run(trace);
	/* Even a thread that ran nothing has a stream that decodes. */
	if (!trace->began)
		state_time(trace);
}

const struct trace_protocol thread_trace_pt = {
	.arch = "x86_64",
	.state_size = sizeof(struct pt_trace),
	.init = init,
	.add_runs = add_runs,
	.syscall = enter_syscall,
	.interrupt = interrupt,
	.finish = finish,
};
