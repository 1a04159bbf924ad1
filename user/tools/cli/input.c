// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens the trace that the arguments name, decodes it, and works out the exit status. */
#include <string.h>

#include "console/output.h"
#include "lib/base/file.h"
#include "lib/image/debug-info.h"
#include "lib/merge/samples.h"
#include "lib/stack/call-filter.h"
#include "tools/analysis/inlined-stacks.h"
#include "tools/cli/input.h"

#define MAX_LISTED_THREADS 6

static int select_stream(struct input *input)
{
	const char *wanted = basename(input->stream_name);
	__autofree char *with_suffix = xasprintf("%s" CAPTURE_STREAM_SUFFIX, wanted);

	vec_for_each(stream, &input->trace.capture.streams) {
		const char *name = basename(stream->name);

		if (!strcmp(name, wanted) || !strcmp(name, with_suffix)) {
			input->selection.stream = stream;
			return 0;
		}
	}
	return fail("%s has no stream '%s'; name one of its %s files", input->name,
		    input->stream_name,
		    is_directory(input->name) ? "*" CAPTURE_STREAM_SUFFIX : "trace");
}

static int check_threads(const struct input *input)
{
	const struct image *image = &input->trace.image;
	__autofree char *list = NULL;
	size_t listed = 0;

	if (!selects_some_threads(&input->selection))
		return 0;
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

int input_open(struct input *input)
{
	struct open_request *request = &input->request;

	if (request->log_dump && !request->log)
		usage_error("--dump needs --log");
	if (request->sidebands.count && !request->path && !request->log &&
	    !request->raw_streams.count)
		usage_error("--sideband needs a trace: add --pt FILE");
	debuginfod_allow();
	input->name = open_request_name(request);
	input->selection.to = U64_MAX;
	if (trace_open(&input->trace, request) || (input->stream_name && select_stream(input)) ||
	    check_threads(input) || check_cpus(input))
		return -1;
	return input->time_range ? select_time_range(input) : 0;
}

/* A line of progress would garble the screen of a pager that the user has piped the view to. */
static bool wants_progress(const struct view *view)
{
	struct stat output;

	return !view || (!fstat(STDOUT_FILENO, &output) && !S_ISFIFO(output.st_mode));
}

static void show_progress(u64 done, u64 total)
{
	if (total)
		progress_show("decoding", done, total);
	else
		progress_clear();
}

void input_decode(struct input *input, struct view *view, struct timeline *timeline)
{
	const struct stacks *stacks = to_stacks(view);
	struct call_filter filter = {};

	*timeline = (struct timeline){
		.trace = &input->trace,
		.selection = input->selection,
		.nr_threads = input->nr_threads,
		.view = view,
		.progress = wants_progress(view) ? show_progress : NULL,
	};
	if (!stacks && selects_some_calls(&input->selection))
		timeline->view = call_filter_init(&filter, view);
	if (input->finds_inlined ?
		    timeline_run(timeline) :
		    timeline_run_inlined(timeline, &input->inlined, input->shows_inlined))
		give_up();
	if (timeline->view != view)
		timeline->totals.instructions = filter.instructions;
	else if (stacks && input->selection.functions.count)
		timeline->totals.instructions = stacks->selected.instructions;
	timeline->view = view;
}

static const char *explain_emptiness(const struct input *input, const struct gap_log *gaps)
{
	if (is_sampled(&input->trace))
		return has_samples(&input->trace) ?
			       "it has samples but no trace; try 'spt decode', 'spt report' or 'spt stat'" :
			       "it has neither samples nor a trace that spt reads";
	if (gaps->count)
		return "the gaps above say why";
	if (input->trace.shared.count && !input->trace.capture.streams.count)
		return "all of its trace is from sources that were left out";
	return input->time_range ? "nothing ran in that time" : "nothing ran while it was traced";
}

static bool has_filters(const struct input *input)
{
	const struct selection *selection = &input->selection;

	return selects_some_threads(selection) || selection->functions.count ||
	       selection->cpus.list.count;
}

int input_conclude(const struct input *input, const struct gap_log *gaps, u64 bytes,
		   bool any_result)
{
	output_flush();
	if (!is_sampled(&input->trace))
		gap_log_conclude(gaps, bytes);
	if (!any_result && has_filters(input) && !is_sampled(&input->trace))
		return command_error("nothing in %s passes the filters", input->name);
	if (!any_result)
		return command_error("nothing in %s could be decoded; %s", input->name,
				     explain_emptiness(input, gaps));
	return input->trace.capture.damaged || (input->strict && gaps->count) ? EXIT_FAILURE :
										EXIT_SUCCESS;
}

int input_conclude_timeline(const struct input *input, const struct timeline *timeline)
{
	const struct totals *totals = &timeline->totals;

	/* A trace without branches may still hold PTWRITE values or power events. */
	return input_conclude(input, &timeline->gaps, totals->bytes,
			      totals->instructions || (totals->notes && !timeline->gaps.count &&
						       !input->time_range && !has_filters(input)));
}

int input_finish(const struct input *input, struct timeline *timeline, int error)
{
	int status = input_conclude_timeline(input, timeline);

	timeline_free(timeline);
	return error ? EXIT_FAILURE : status;
}

int input_conclude_samples(const struct input *input, u64 nr_selected)
{
	const struct capture *capture = &input->trace.capture;
	const struct samples *samples = capture->samples;

	output_flush();
	if (!has_samples(&input->trace))
		return command_error("%s has no samples%s", input->name,
				     capture->streams.count ? "; make some with 'spt sample'" :
							      ", nor a trace that spt reads");
	if (samples->lost)
		notice("warning: the recording lost %llu sample%s beside these %llu; sample less often, or with a larger -m",
		       samples->lost, plural(samples->lost), samples->count);
	if (samples->throttles)
		notice("warning: the kernel paused sampling %llu time%s, because it took too long; sample less often",
		       samples->throttles, plural(samples->throttles));
	if (!nr_selected)
		notice("error: none of the %llu samples in %s passes the filters", samples->count,
		       input->name);
	return !nr_selected || capture->damaged || (input->strict && samples->lost) ? EXIT_FAILURE :
										      EXIT_SUCCESS;
}
