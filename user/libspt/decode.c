// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The decoding half of spt.h. It checks the arguments, and lib/open and lib/iter do the work. */
#include <string.h>

#include "lib/base/message.h"
#include "lib/iter/iter.h"
#include "lib/open/options.h"
#include "libspt/runtime.h"

#define ALL_KINDS (2 * SPT_NOTE - 1)

struct spt_trace {
	struct trace trace;
	struct open_request request;
	VEC(char *) texts; /* that @request points into */
	struct notice_list notices;
	bool is_broken; /* memory ran out, so its state is inconsistent */
};

struct spt_iter {
	struct spt_trace *trace;
	struct iter *iter;
};

/* The arguments of any function, for run_with_notices(). */
struct call {
	int (*run)(struct call *call);
	struct spt_trace *trace;
	struct iter *iter;
	bool needs_event;
	const void *in;
	u64 address;
	u64 number;
	void *out;
};

static int run_if_usable(void *argument)
{
	struct call *call = argument;

	if (call->trace->is_broken)
		return fail("the trace ran out of memory earlier; close it and open another");
	if (call->needs_event && !call->iter->current)
		return fail(
			"there is no event to ask about; call spt_iter_next() or spt_iter_prev() first");
	return call->run(call);
}

static int run_call(struct call *call)
{
	int result = run_with_notices(run_if_usable, call, &call->trace->notices);

	call->trace->is_broken |= result == GAVE_UP;
	return max(result, -1);
}

static int run_on_iter(const struct spt_iter *iter, struct call *call)
{
	if (!iter)
		return -1;
	call->trace = iter->trace;
	call->iter = iter->iter;
	return run_call(call);
}

static char *keep_text(struct spt_trace *trace, const char *text)
{
	char *copy = xstrdup(text);

	return *vec_push(&trace->texts) = copy;
}

static int take_option(struct spt_trace *trace, const char *option)
{
	char *value = keep_text(trace, option);
	const char *name = strsep(&value, "="), *wanted;

	if (!is_open_option(name))
		return fail(
			"'%s' is no option for input; give one such as \"symfs=DIR\", without dashes",
			name);
	wanted = open_request_set(&trace->request, name, value);
	return wanted ? fail("the option '%s' takes %s, not '%s'", name, wanted, value ?: "") : 0;
}

static int open_trace(struct call *call)
{
	for (const char *const *option = call->out; option && *option; option++)
		if (take_option(call->trace, *option))
			return -1;
	if (call->in)
		call->trace->request.path = keep_text(call->trace, call->in);
	return trace_open(&call->trace->trace, &call->trace->request);
}

static int allocate_trace(void *argument)
{
	struct spt_trace **trace = argument;

	*trace = xcalloc(1, sizeof(**trace));
	open_request_init(&(*trace)->request);
	trace_init(&(*trace)->trace);
	return 0;
}

struct spt_trace *spt_trace_open(const char *path, const char *const *options)
{
	struct call call = { open_trace, .in = path, .out = (void *)options };

	if (!run_quietly(allocate_trace, &call.trace) && !run_call(&call))
		return call.trace;
	spt_trace_close(call.trace);
	return NULL;
}

void spt_trace_close(struct spt_trace *trace)
{
	/* After running out of memory the trace may be inconsistent, so it is leaked. */
	if (!trace || trace->is_broken)
		return;
	trace_free(&trace->trace);
	open_request_free(&trace->request);
	vec_for_each(text, &trace->texts)
		free(*text);
	vec_free(&trace->texts);
	notice_list_free(&trace->notices);
	free(trace);
}

const struct spt_notice *spt_trace_notice(const struct spt_trace *trace, uint64_t index)
{
	return trace && index < trace->notices.list.count ? trace->notices.list.items[index] : NULL;
}

uint64_t spt_trace_flags(const struct spt_trace *trace)
{
	if (!trace)
		return 0;
	return (trace->trace.clock_hz ? 0 : SPT_TIMES_IN_TICKS) |
	       (trace->trace.capture.header.emulated ? SPT_TIMES_EMULATED : 0) |
	       (trace->trace.capture.damaged ? SPT_DAMAGED : 0);
}

static int open_iter(struct call *call)
{
	struct spt_iter *iter;
	u32 kinds = call->number;

	if (!kinds || kinds & ~ALL_KINDS)
		return fail("the kinds of events must be some of SPT_BLOCK to SPT_NOTE");
	if (kinds & SPT_BLOCK && kinds & SPT_INSTRUCTION)
		return fail("an iterator yields SPT_BLOCK or SPT_INSTRUCTION, not both");
	iter = xcalloc(1, sizeof(*iter));
	iter->trace = call->trace;
	iter->iter = iter_new(&call->trace->trace, &(struct iter_options){ .kinds = kinds });
	call->out = iter;
	return 0;
}

struct spt_iter *spt_iter_open(struct spt_trace *trace, uint32_t kinds)
{
	struct call call = { open_iter, trace, .number = kinds };

	return trace && !run_call(&call) ? call.out : NULL;
}

static int free_iter(void *iter)
{
	iter_free(iter);
	return 0;
}

void spt_iter_close(struct spt_iter *iter)
{
	if (iter && !iter->trace->is_broken)
		clean_up_quietly(free_iter, iter->iter);
	free(iter);
}

static int next(struct call *call)
{
	return iter_next(call->iter);
}

static int prev(struct call *call)
{
	return iter_prev(call->iter);
}

static int step(struct spt_iter *iter, int (*run)(struct call *call),
		const struct spt_event **event)
{
	int result = run_on_iter(iter, &(struct call){ .run = run });

	*event = result > 0 ? &iter->iter->event : NULL;
	return result;
}

int spt_iter_next(struct spt_iter *iter, const struct spt_event **event)
{
	return step(iter, next, event);
}

int spt_iter_prev(struct spt_iter *iter, const struct spt_event **event)
{
	return step(iter, prev, event);
}

struct spt_position spt_iter_tell(const struct spt_iter *iter)
{
	return iter && !iter->trace->is_broken ? iter_tell(iter->iter) : (struct spt_position){};
}

static int seek(struct call *call)
{
	return iter_seek(call->iter, *(const struct spt_position *)call->in);
}

int spt_iter_seek(struct spt_iter *iter, struct spt_position position)
{
	return run_on_iter(iter, &(struct call){ seek, .in = &position });
}

static int seek_time(struct call *call)
{
	return iter_seek_time(call->iter, call->number);
}

int spt_iter_seek_time(struct spt_iter *iter, uint64_t time)
{
	return run_on_iter(iter, &(struct call){ seek_time, .number = time });
}

static int find_frame(struct call *call)
{
	call->in = iter_frame(call->iter, call->number);
	return !!call->in;
}

int spt_iter_frame(struct spt_iter *iter, uint64_t level, const struct spt_frame **frame)
{
	struct call call = { find_frame, .needs_event = true, .number = level };
	int result = run_on_iter(iter, &call);

	*frame = call.in;
	return result;
}

static int find_source(struct call *call)
{
	call->in = iter_source(call->iter, call->address, call->number);
	return !!call->in;
}

int spt_iter_source(struct spt_iter *iter, uint64_t address, uint64_t level,
		    const struct spt_source **source)
{
	struct call call = { find_source, .needs_event = true, .address = address,
			     .number = level };
	int result = run_on_iter(iter, &call);

	*source = call.in;
	return result;
}

static int read_code(struct call *call)
{
	call->number = iter_read(call->iter, call->address, call->out, call->number);
	return 0;
}

int64_t spt_iter_read(struct spt_iter *iter, uint64_t address, void *bytes, uint64_t size)
{
	struct call call = { read_code, .needs_event = true, .address = address, .number = size,
			     .out = bytes };

	return run_on_iter(iter, &call) ? -1 : (int64_t)call.number;
}
