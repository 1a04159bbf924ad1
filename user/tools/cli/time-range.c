// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "tools/cli/input.h"
#include "tools/views/figures.h"

/* Leaves @time alone if @text is empty. */
static bool parse_time(const struct input *input, char *text, u64 *time)
{
	const struct trace *trace = &input->trace;
	const struct stream *stream;
	u128 ticks;
	u64 value;

	text = trim(text);
	if (!*text)
		return true;
	if (input->raw_ticks || !trace->clock_hz) {
		if (!parse_u64(text, 0, &value))
			return false;
		stream = input->selection.stream ?: trace->capture.streams.items;
		*time = stream ? stream_time(stream, value) : value;
		return true;
	}
	if (!parse_nanoseconds(text, &value))
		return false;
	/* Rounds up, to the first tick that is shown as this nanosecond. */
	ticks = trace->origin + ((u128)value * trace->clock_hz + NSEC_PER_SEC - 1) / NSEC_PER_SEC;
	*time = min(ticks, (u128)U64_MAX - 1);
	return true;
}

int select_time_range(struct input *input)
{
	__autofree char *copy = xstrdup(input->time_range);
	struct selection *selection = &input->selection;
	char *to = copy, *from = strsep(&to, ",");

	if (input->trace.origin == UNKNOWN_TIME)
		return fail("%s has no times; leave out --time", input->name);
	if (!to || !parse_time(input, from, &selection->from) ||
	    !parse_time(input, to, &selection->to))
		usage_error("--time takes FROM,TO %s, not '%s'",
			    input->raw_ticks || !input->trace.clock_hz ?
				    "in ticks" :
				    "such as 0.25,0.3 or 12ms,",
			    input->time_range);
	if (selection->from >= selection->to)
		usage_error("--time %s does not end after it begins", input->time_range);
	return 0;
}
