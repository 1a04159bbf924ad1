// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "lib/base/message.h"
#include "libspt/runtime.h"
#include "record/module/tracer.h"
#include "spt.h"

#define FIRST_OPTIONS_SIZE (offsetof(struct spt_options, buffer_size) + sizeof(uint64_t))
#define MAX_OPTIONS_SIZE   4096

enum state {
	UNSTARTED,
	RUNNING,
	STOPPED,
	BROKEN
};

struct spt {
	struct tracer tracer;
	enum state state;
	pid_t owner;
};

struct call {
	struct spt *trace;
	const struct spt_options *options;
	const char *path;
	int (*run)(struct call *call);
};

static int copy_options(const struct spt_options *given, struct spt_options *options)
{
	if (given->size < FIRST_OPTIONS_SIZE || given->size > MAX_OPTIONS_SIZE)
		return fail("spt_options.size must be sizeof(struct spt_options)");
	for (size_t at = sizeof(*options); at < given->size; at++)
		if (((const u8 *)given)[at])
			return fail("spt_options sets a field that this libspt lacks; upgrade it");
	memcpy(options, given, min(given->size, sizeof(*options)));
	return 0;
}

static int translate_options(const struct spt_options *given, struct trace_options *wanted)
{
	static const enum timing timings[] = {
		[SPT_TIMING_DEFAULT] = TIMING_DEFAULT,
		[SPT_TIMING_TSC] = TIMING_TSC,
		[SPT_TIMING_MTC] = TIMING_MTC,
		[SPT_TIMING_CYC] = TIMING_CYC,
	};
	struct spt_options options = {};

	if (given && copy_options(given, &options))
		return -1;
	if (options.flags & ~(SPT_USER | SPT_KERNEL))
		return fail("spt_options.flags has a bit that this libspt does not know");
	if (options.timing >= ARRAY_SIZE(timings))
		return fail("spt_options.timing is none of SPT_TIMING_*");
	*wanted = (struct trace_options){
		.pid = getpid(),
		.user = options.flags & SPT_USER,
		.kernel = options.flags & SPT_KERNEL,
		.timing = timings[options.timing],
		.buffer_size = options.buffer_size,
	};
	return 0;
}

static int open_trace(void *argument)
{
	struct trace_options options;
	struct call *call = argument;

	if (translate_options(call->options, &options))
		return -1;
	call->trace = xcalloc(1, sizeof(*call->trace));
	call->trace->owner = getpid();
	return tracer_open(&call->trace->tracer) ||
	       tracer_configure(&call->trace->tracer, &options);
}

static int close_trace(void *argument)
{
	struct spt *trace = argument;

	/* A child of fork() must leave the trace to its parent. */
	if (trace->owner == getpid())
		tracer_close(&trace->tracer);
	else
		module_close(&trace->tracer.device);
	return 0;
}

void spt_close(struct spt *trace)
{
	if (trace)
		clean_up_quietly(close_trace, trace);
	free(trace);
}

struct spt *spt_open(const struct spt_options *options)
{
	struct call call = { .options = options };

	if (!run_quietly(open_trace, &call))
		return call.trace;
	spt_close(call.trace);
	return NULL;
}

static int run_if_usable(void *argument)
{
	struct call *call = argument;

	if (call->trace->state == BROKEN)
		return fail("the trace ran out of memory earlier; close it and open another");
	if (call->trace->owner != getpid())
		return fail("only the process that opened the trace can use it");
	return call->run(call);
}

static int run_call(struct call call)
{
	int result = call.trace ? run_quietly(run_if_usable, &call) : -1;

	if (result == GAVE_UP)
		call.trace->state = BROKEN;
	return result ? -1 : 0;
}

static int start(struct call *call)
{
	if (call->trace->state == RUNNING)
		return fail("the trace is running already");
	call->trace->state = UNSTARTED;
	if (tracer_start(&call->trace->tracer))
		return -1;
	call->trace->state = RUNNING;
	return 0;
}

static int stop(struct call *call)
{
	if (call->trace->state != RUNNING)
		return fail("the trace is not running; check the result of spt_start()");
	if (tracer_stop(&call->trace->tracer))
		return -1;
	call->trace->state = STOPPED;
	return 0;
}

static int save(struct call *call)
{
	if (call->trace->state != STOPPED)
		return fail("there is no stopped trace to save; call spt_start(), then spt_stop()");
	if (!call->path || !*call->path)
		return fail("the capture needs a name");
	return tracer_save(&call->trace->tracer, call->path, program_invocation_name) ? -1 : 0;
}

int spt_start(struct spt *trace)
{
	return run_call((struct call){ .trace = trace, .run = start });
}

int spt_stop(struct spt *trace)
{
	return run_call((struct call){ .trace = trace, .run = stop });
}

int spt_save(struct spt *trace, const char *path)
{
	return run_call((struct call){ .trace = trace, .path = path, .run = save });
}
