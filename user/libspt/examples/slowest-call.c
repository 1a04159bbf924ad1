// SPDX-License-Identifier: GPL-2.0 OR MIT
/* slowest-call FUNCTION CAPTURE: finds the longest call of a function, and shows its backtrace. */
#include <inttypes.h>
#include <spt.h>
#include <stdio.h>
#include <string.h>

/* Returns 1 with @iter just past the return from the call, 0 if there is none, or -1. */
static int find_slowest(struct spt_iter *iter, const char *function)
{
	struct spt_position after = { 0 };
	const struct spt_event *event;
	uint64_t longest = 0;
	int result, found = 0;

	while ((result = spt_iter_next(iter, &event)) > 0) {
		if (strcmp(event->function, function) != 0 || (found && event->duration <= longest))
			continue;
		longest = event->duration;
		after = spt_iter_tell(iter);
		found = 1;
	}
	return result < 0 || spt_iter_seek(iter, after) ? -1 : found;
}

static void show_call(struct spt_iter *iter, const struct spt_event *event)
{
	const struct spt_source *source;
	const struct spt_frame *frame;

	printf("%s took %" PRIu64 " ns and %" PRIu64 " instructions\n", event->function,
	       event->duration, event->instructions);
	for (uint64_t level = 1; spt_iter_frame(iter, level, &frame) > 0; level++) {
		printf("  called from %s", frame->function);
		if (spt_iter_source(iter, frame->address, 0, &source) > 0)
			printf(" at %s:%" PRIu64, source->path, source->line);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	const struct spt_event *event;
	struct spt_trace *trace;
	struct spt_iter *iter;
	int result;

	if (argc != 3) {
		fputs("Usage: slowest-call FUNCTION CAPTURE\n", stderr);
		return 2;
	}
	trace = spt_trace_open(argv[2], NULL);
	iter = spt_iter_open(trace, SPT_RETURN);
	result = find_slowest(iter, argv[1]);
	if (result > 0)
		result = spt_iter_prev(iter, &event);
	if (result > 0)
		show_call(iter, event);
	else
		fprintf(stderr, "%s\n", result ? spt_error() : "that function did not run");
	spt_iter_close(iter);
	spt_trace_close(trace);
	return result <= 0;
}
