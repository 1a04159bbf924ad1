// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The decoding half of spt.h. It checks the arguments, and lib/open and lib/iter do the work. */
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/iter/iter.h"
#include "lib/open/open.h"
#include "libspt/runtime.h"

#define ALL_KINDS (2 * SPT_NOTE - 1)

/* A decoder's tables take at most these addresses, of which it touches few. */
#define TABLES_SIZE	     (768 * MIB)
#define TABLES_PER_CODE_BYTE 20
#define MAX_CODE_IN_TABLES   GIB

struct spt_trace {
	struct trace trace;
	struct open_request request;
	VEC(char *) texts; /* that @request points into */
	struct notice_list notices;
};

struct spt_iter {
	struct spt_trace *trace;
	struct iter *iter;
};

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

static int open_trace(struct spt_trace *trace, const char *path, const char *const *options)
{
	for (; options && *options; options++)
		if (take_option(trace, *options))
			return -1;
	if (path)
		trace->request.path = keep_text(trace, path);
	return trace_open(&trace->trace, &trace->request);
}

struct spt_trace *spt_trace_open(const char *path, const char *const *options)
{
	struct spt_trace *trace = xcalloc(1, sizeof(*trace));

	begin_call(&trace->notices);
	trace_init(&trace->trace);
	if (!open_trace(trace, path, options))
		return trace;
	spt_trace_close(trace);
	return NULL;
}

void spt_trace_close(struct spt_trace *trace)
{
	if (!trace)
		return;
	begin_close();
	trace_free(&trace->trace);
	open_request_free(&trace->request);
	vec_free_each(&trace->texts, text, free(*text));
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

/*
 * The tables are reserved deep in the decoder, where a failure would abort, so try it here first.
 * A second decoder, with tables of its own, may be needed to look ahead for a stack's returns.
 */
static int check_address_space(const struct image *image)
{
	u64 code_size = 0, size;

	vec_for_each(region, &image->regions)
		code_size += (*region)->size;
	size = 2 * (TABLES_SIZE + TABLES_PER_CODE_BYTE * min(code_size, MAX_CODE_IN_TABLES));
	if (can_reserve(size))
		return 0;
	return fail("out of memory: an iterator needs %s of free addresses; " MORE_MEMORY,
		    size_text(size).text);
}

static int check_kinds(u32 kinds)
{
	if (!kinds || kinds & ~ALL_KINDS)
		return fail("the kinds of events must be some of SPT_BLOCK to SPT_NOTE");
	if (kinds & SPT_BLOCK && kinds & SPT_INSTRUCTION)
		return fail("an iterator yields SPT_BLOCK or SPT_INSTRUCTION, not both");
	return 0;
}

struct spt_iter *spt_iter_open(struct spt_trace *trace, uint32_t kinds)
{
	struct spt_iter *iter;

	if (!trace)
		return NULL;
	begin_call(&trace->notices);
	if (check_kinds(kinds) || check_address_space(&trace->trace.image))
		return NULL;
	iter = xcalloc(1, sizeof(*iter));
	iter->trace = trace;
	iter->iter = iter_new(&trace->trace, &(struct iter_options){ .kinds = kinds });
	return iter;
}

void spt_iter_close(struct spt_iter *iter)
{
	if (!iter)
		return;
	begin_close();
	iter_free(iter->iter);
	free(iter);
}

/* The NULL of a failed open is refused, and its message stays. */
static int begin_move(const struct spt_iter *iter)
{
	if (!iter)
		return -1;
	begin_call(&iter->trace->notices);
	return 0;
}

static int begin_question(const struct spt_iter *iter)
{
	if (begin_move(iter))
		return -1;
	if (iter->iter->current)
		return 0;
	return fail(
		"there is no event to ask about; call spt_iter_next() or spt_iter_prev() first");
}

int spt_iter_next(struct spt_iter *iter, const struct spt_event **event)
{
	int result = begin_move(iter) ?: iter_next(iter->iter);

	*event = result > 0 ? &iter->iter->event : NULL;
	return result;
}

int spt_iter_prev(struct spt_iter *iter, const struct spt_event **event)
{
	int result = begin_move(iter) ?: iter_prev(iter->iter);

	*event = result > 0 ? &iter->iter->event : NULL;
	return result;
}

struct spt_position spt_iter_tell(const struct spt_iter *iter)
{
	return iter ? iter_tell(iter->iter) : (struct spt_position){};
}

int spt_iter_seek(struct spt_iter *iter, struct spt_position position)
{
	return begin_move(iter) ?: iter_seek(iter->iter, position);
}

int spt_iter_seek_time(struct spt_iter *iter, uint64_t time)
{
	return begin_move(iter) ?: iter_seek_time(iter->iter, time);
}

int spt_iter_frame(struct spt_iter *iter, uint64_t level, const struct spt_frame **frame)
{
	int error = begin_question(iter);

	*frame = error ? NULL : iter_frame(iter->iter, level);
	return error ?: !!*frame;
}

int spt_iter_source(struct spt_iter *iter, uint64_t address, uint64_t level,
		    const struct spt_source **source)
{
	int error = begin_question(iter);

	*source = error ? NULL : iter_source(iter->iter, address, level);
	return error ?: !!*source;
}

int64_t spt_iter_read(struct spt_iter *iter, uint64_t address, void *bytes, uint64_t size)
{
	return begin_question(iter) ? -1 : (int64_t)iter_read(iter->iter, address, bytes, size);
}
