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
};

struct spt {
	struct tracer tracer;
	enum state state;
	pid_t owner;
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

void spt_close(struct spt *trace)
{
	if (!trace)
		return;
	begin_close();
	/* A child of fork() must leave the trace to its parent. */
	if (trace->owner == getpid())
		tracer_close(&trace->tracer);
	else
		module_close(&trace->tracer.device);
	free(trace);
}

struct spt *spt_open(const struct spt_options *options)
{
	struct trace_options wanted;
	struct spt *trace;

	begin_call(NULL);
	if (translate_options(options, &wanted))
		return NULL;
	trace = xcalloc(1, sizeof(*trace));
	trace->owner = getpid();
	if (!tracer_open(&trace->tracer) && !tracer_configure(&trace->tracer, &wanted))
		return trace;
	spt_close(trace);
	return NULL;
}

/* The NULL of a failed open is refused, and its message stays. */
static int begin_use(const struct spt *trace)
{
	if (!trace)
		return -1;
	begin_call(NULL);
	if (trace->owner != getpid())
		return fail("only the process that opened the trace can use it");
	return 0;
}

int spt_start(struct spt *trace)
{
	if (begin_use(trace))
		return -1;
	if (trace->state == RUNNING)
		return fail("the trace is running already");
	trace->state = UNSTARTED;
	if (tracer_start(&trace->tracer))
		return -1;
	trace->state = RUNNING;
	return 0;
}

int spt_stop(struct spt *trace)
{
	if (begin_use(trace))
		return -1;
	if (trace->state != RUNNING)
		return fail("the trace is not running; check the result of spt_start()");
	if (tracer_stop(&trace->tracer))
		return -1;
	trace->state = STOPPED;
	return 0;
}

int spt_save(struct spt *trace, const char *path)
{
	if (begin_use(trace))
		return -1;
	if (trace->state != STOPPED)
		return fail("there is no stopped trace to save; call spt_start(), then spt_stop()");
	if (!path || !*path)
		return fail("the capture needs a name");
	return tracer_save(&trace->tracer, path, program_invocation_name) ? -1 : 0;
}
