// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads the trace that the arguments name, and ends the command that decoded it. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/message.h"
#include "lib/base/output.h"
#include "lib/base/text.h"
#include "lib/capture/kernel-text.h"
#include "lib/capture/symfs.h"
#include "tools/cli/filters.h"
#include "tools/cli/time-range.h"
#include "record/crash/console-capture.h"
#include "lib/format/perf/reader.h"
#include "lib/format/ptout/ptout.h"
#include "lib/stack/call-filter.h"
#include "lib/merge/samples.h"

static int missing_capture(const char *path)
{
	__autofree char *partial = xasprintf("%s" CAPTURE_PARTIAL_SUFFIX, path);
	int error = errno;

	if (!access(partial, F_OK))
		return fail("%s: %s; name %s to see what an unfinished recording left", path,
			    strerror(error), partial);
	if (!strcmp(path, CAPTURE_DEFAULT_PATH) && ptout_exists(PTOUT_DEFAULT_PREFIX))
		return fail("%s: %s; name " PTOUT_DEFAULT_PREFIX " to read what sptcmd left here",
			    path, strerror(error));
	if (!strcmp(path, CAPTURE_DEFAULT_PATH) && perf_is_input(PERF_DEFAULT_PATH))
		return fail("%s: %s; name " PERF_DEFAULT_PATH " to read that", path,
			    strerror(error));
	return fail("%s: %s; make a capture with 'spt record', or name one", path, strerror(error));
}

static bool is_directory(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

static int read_directory(struct input *input, const char *path)
{
	if (capture_read_directory(&input->trace.capture, path))
		return -1;
	if (input->symfs && symfs_supply(&input->trace.capture, input->symfs))
		input->trace.capture.damaged = true;
	if (!input->code.count)
		symfs_name_missing(&input->trace.capture, input->symfs);
	return 0;
}

static int read_perf(struct input *input, const char *path)
{
	struct perf_lookup lookup = {
		.symfs = input->symfs,
		.has_kernel = input->kernel.kallsyms || input->kernel.vmlinux,
	};

	return perf_read(&input->trace.capture, path, &lookup);
}

static int read_ptout(struct input *input, const char *path)
{
	const char *sideband;

	if (ptout_read_streams(&input->trace.capture, path, &sideband))
		return -1;
	if (input->sidebands.count)
		return 0;
	if (sideband)
		*vec_push(&input->sidebands) = sideband;
	else if (!input->code.count)
		notice("%s.sideband is missing; to decode, give --sideband or --elf", path);
	return 0;
}

static int read_capture(struct input *input, const char *path)
{
	bool is_perf = perf_is_input(path);
	struct stat status;

	if ((is_perf || is_directory(path)) && input->sidebands.count)
		return fail("%s has its own sideband; --sideband goes with --pt", path);
	if (is_perf)
		return read_perf(input, path);
	if (is_directory(path))
		return read_directory(input, path);
	if (ptout_exists(path))
		return read_ptout(input, path);
	if (stat(path, &status))
		return missing_capture(path);
	return fail(
		"%s is %s file, not a capture directory nor perf.data; give a raw Intel PT stream as --pt FILE",
		path, status.st_size ? "a" : "an empty");
}

static int read_log(struct input *input)
{
	return capture_read_console(
		&input->trace.capture,
		&(struct console_request){
			.path = input->log,
			.dump = input->log_dump,
			.kernel = input->path,
			.has_other_code = input->kernel.vmlinux || input->code.count,
		});
}

static void override_settings(const struct input *input, struct stream *stream)
{
	stream_override(stream, &input->settings);
	vec_for_each(filter, &input->filters)
		*vec_push(&stream->filters) = *filter;
}

static int add_running_kernel(struct trace *trace)
{
	return kernel_files_supply(
		&trace->capture,
		&(struct kernel_files){ .kcore = KCORE_PATH, .kallsyms = KALLSYMS_PATH });
}

/* @has_kernel: its code is known as it ran, which is better than as it is now. */
static int add_code(struct trace *trace, const struct code_argument *code, bool has_kernel)
{
	struct image *image = &trace->image;

	if (!code->raw && !strcmp(code->path, KCORE_PATH))
		return has_kernel ? 0 : add_running_kernel(trace);
	if (code->raw)
		return image_add_raw(image, code->path, code->address);
	if (image_add_elf(image, code->path, code->address) ||
	    symfs_check_named(&trace->capture, code->path))
		return -1;
	return code->symbols ? image_add_symbols(image, code->path, code->symbols) : 0;
}

static int read_trace(struct input *input, const char *path)
{
	struct trace *trace = &input->trace;
	int has_kernel = 0;

	if (input->symfs && !is_directory(input->symfs))
		return fail("%s is not a directory; give --symfs the one that holds the programs",
			    input->symfs);
	if (input->log ? read_log(input) : path && read_capture(input, path))
		return -1;
	vec_for_each(file, &input->raw_streams)
		if (capture_read_raw(&trace->capture, *file, "pt"))
			return -1;
	if (add_riscv_arguments(input))
		return -1;
	if (input->sidebands.count && ptout_read_sidebands(&trace->capture, input->sidebands.items,
							   input->sidebands.count, input->symfs))
		return -1;
	if (input->sidebands.count)
		has_kernel = ptout_read_kernel(&trace->capture, input->sidebands.items[0]);
	if (has_kernel < 0)
		return -1;
	vec_for_each(stream, &trace->capture.streams)
		override_settings(input, stream);
	/* The user has been told why if this fails, and the rest can still be decoded. */
	if (input->try_running_kernel && !has_kernel && kcore_is_readable())
		add_running_kernel(trace);
	if (kernel_files_supply(&trace->capture, &input->kernel))
		return -1;
	vec_for_each(code, &input->code)
		if (add_code(trace, code, has_kernel))
			return -1;
	return trace_prepare(trace);
}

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

int input_open(struct input *input)
{
	const char *path = input->log ?: input->path;

	if (input->log_dump && !input->log)
		return usage_error(input->command, "--dump needs --log");
	if (!path && !input->raw_streams.count && !input->riscv.streams.count) {
		if (input->sidebands.count)
			return usage_error(input->command,
					   "--sideband needs a trace: add --pt FILE");
		path = CAPTURE_DEFAULT_PATH;
	}
	input->name = path			       ?:
			      input->raw_streams.count ? input->raw_streams.items[0] :
							 input->riscv.streams.items[0];
	input->selection.to = U64_MAX;
	if (read_trace(input, path) || (input->stream_name && select_stream(input)) ||
	    check_filters(input))
		return EXIT_FAILURE;
	return input->time_range ? select_time_range(input) : INPUT_OK;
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
	};
	if (!stacks && selects_some_calls(&input->selection))
		timeline->view = call_filter_init(&filter, view);
	timeline_run(timeline);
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
	return input->time_range ? "nothing ran in that time" : "nothing ran while it was traced";
}

int input_conclude(const struct input *input, const struct gap_log *gaps, u64 bytes,
		   bool any_result)
{
	output_flush();
	if (!is_sampled(&input->trace))
		gap_log_conclude(gaps, bytes);
	if (!any_result && has_filters(input) && !is_sampled(&input->trace)) {
		notice("error: nothing in %s passes the filters", input->name);
		return EXIT_FAILURE;
	}
	if (!any_result) {
		notice("error: nothing in %s could be decoded; %s", input->name,
		       explain_emptiness(input, gaps));
		return EXIT_FAILURE;
	}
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

int input_conclude_samples(const struct input *input, u64 nr_selected)
{
	const struct capture *capture = &input->trace.capture;
	const struct samples *samples = capture->samples;

	output_flush();
	if (!has_samples(&input->trace)) {
		notice("error: %s has no samples%s", input->name,
		       capture->streams.count ? "; make some with 'spt sample'" :
						", nor a trace that spt reads");
		return EXIT_FAILURE;
	}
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
