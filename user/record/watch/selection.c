// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/watch/selection.h"

/* Ten times the names of all of a kernel's tracepoints. */
#define MAX_CONFIG_SIZE MIB

/* Later kernels have moved memory_failure_event to a system of its own. */
static const char *const ras_patterns[] = { "mce:*", "ras:*", "memory_failure:*" };

static int add_pattern(struct patterns *patterns, char *text, const char *place)
{
	const char *colon = strchr(text, ':');

	if (!colon || colon == text || !colon[1] || strchr(colon + 1, ':') || strpbrk(text, " \t"))
		return fail("%s: '%s' is not SYSTEM:NAME, such as mce:mce_record", place, text);
	*vec_push(&patterns->list) = (struct pattern){ xstrdup(text), xstrdup(place) };
	return 0;
}

int patterns_parse(struct patterns *patterns, const char *list, const char *place)
{
	__autofree char *copy = xstrdup(list);

	for (char *rest = copy; rest;)
		if (add_pattern(patterns, trim(strsep(&rest, ",")), place))
			return -1;
	return 0;
}

int patterns_read(struct patterns *patterns, const char *path)
{
	struct lines lines;
	int error = 0;

	if (lines_open_up_to(&lines, path, MAX_CONFIG_SIZE))
		return -1;
	for (char *line; !error && (line = lines_next(&lines));) {
		__autofree char *place = xasprintf("%s:%zu", path, lines.number);

		error = patterns_parse(patterns, strsep(&line, "#"), place);
	}
	free(lines.text);
	return error;
}

void patterns_free(struct patterns *patterns)
{
	vec_for_each(pattern, &patterns->list) {
		free(pattern->text);
		free(pattern->place);
	}
	vec_free(&patterns->list);
}

static int add_matches(struct tracepoints *tracepoints, const struct patterns *patterns)
{
	vec_for_each(pattern, &patterns->list) {
		int count = tracepoints_add(tracepoints, pattern->text);

		if (count < 0)
			return -1;
		if (!count)
			return fail("%s: no tracepoint matches '%s'; see " TRACEPOINT_LIST,
				    pattern->place, pattern->text);
	}
	return 0;
}

static int add_defaults(struct tracepoints *tracepoints)
{
	for (size_t i = 0; i < ARRAY_SIZE(ras_patterns); i++)
		if (tracepoints_add(tracepoints, ras_patterns[i]) < 0)
			return -1;
	if (!tracepoints->list.count)
		return fail("this kernel reports no hardware errors; it needs CONFIG_RAS");
	return 0;
}

int select_tracepoints(struct tracepoints *tracepoints, const struct patterns *given,
		       const char *config)
{
	__cleanup(patterns_free) struct patterns listed = {};

	if ((config && patterns_read(&listed, config)) || add_matches(tracepoints, given) ||
	    add_matches(tracepoints, &listed))
		return -1;
	return tracepoints->list.count ? 0 : add_defaults(tracepoints);
}
