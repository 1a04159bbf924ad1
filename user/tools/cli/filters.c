// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/cli/filters.h"

#define MAX_LISTED_THREADS 6

/* As in "0,2-3". */
static bool add_ranges(struct ranges *ranges, const char *text)
{
	__autofree char *copy = xstrdup(text);

	for (char *rest = copy; rest;) {
		char *last = strsep(&rest, ","), *first = strsep(&last, "-");
		struct range *range = vec_push(&ranges->list);

		if (!parse_u64(trim(first), 10, &range->first) ||
		    !parse_u64(trim(last ?: first), 10, &range->last) || range->first > range->last)
			return false;
	}
	return true;
}

static int take_list(struct input *input, const char *option, struct ranges *ranges,
		     const char *value)
{
	if (add_ranges(ranges, value))
		return INPUT_OK;
	return usage_error(input->command, "%s takes numbers and ranges, such as 1,4-6, not '%s'",
			   option, value);
}

int take_filter(struct input *input, int option, const char *value)
{
	struct selection *selection = &input->selection;

	switch (option) {
	case FILTER_PID:
		return take_list(input, "--pid", &selection->pids, value);
	case FILTER_TID:
		return take_list(input, "--tid", &selection->tids, value);
	case FILTER_CPU:
		return take_list(input, "--cpu", &selection->cpus, value);
	case FILTER_COMM:
		*vec_push(&selection->comms) = value;
		return INPUT_OK;
	case FILTER_FUNCTION:
		*vec_push(&selection->functions) = value;
		return INPUT_OK;
	default:
		if (parse_u64(value, 10, &selection->depth) && selection->depth)
			return INPUT_OK;
		return usage_error(input->command, "--depth takes a number from 1 up, not '%s'",
				   value);
	}
}

static int check_threads(const struct input *input)
{
	const struct image *image = &input->trace.image;
	__autofree char *list = NULL;
	size_t listed = 0;

	vec_for_each(thread, &image->threads)
		if (selects_thread(&input->selection, *thread))
			return 0;
	if (!image->threads.count)
		return fail("%s does not say which threads ran; leave out --pid, --tid and --comm",
			    input->name);
	for (; listed < min(image->threads.count, (size_t)MAX_LISTED_THREADS); listed++) {
		const struct thread *thread = image->threads.items[listed];

		xappendf(&list, "%s (pid %llu, tid %llu), ", thread->comm, thread->pid,
			 thread->tid);
	}
	return fail("%s has no such thread; it has %s%s 'spt report --by thread'", input->name,
		    list, listed < image->threads.count ? "and more: see" : "as in");
}

static int check_cpus(const struct input *input)
{
	const struct capture *capture = &input->trace.capture;
	bool any_cpu = false;

	vec_for_each(stream, &capture->streams) {
		if (selects_cpu(&input->selection, stream->info.cpu))
			return 0;
		any_cpu |= stream->info.cpu >= 0;
	}
	if (!capture->streams.count)
		return 0;
	return fail("%s %s", input->name,
		    any_cpu ? "has no trace of those CPUs; name others, or leave out --cpu" :
			      "does not say on which CPUs its threads ran; leave out --cpu");
}

int check_filters(const struct input *input)
{
	if (selects_some_threads(&input->selection) && check_threads(input))
		return -1;
	return check_cpus(input);
}

bool has_filters(const struct input *input)
{
	const struct selection *selection = &input->selection;

	return selects_some_threads(selection) || selection->functions.count ||
	       selection->cpus.list.count;
}
