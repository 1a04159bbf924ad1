// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/capture/ftrace-events.h"
#include "record/software/store.h"

void kept_event_free(struct kept_event *event)
{
	free((char *)event->sideband.comm);
	free((char *)event->sideband.path);
}

struct capture_writer *store_create(const struct record_request *request, const char *path,
				    u64 clock_hz)
{
	const struct capture_header header = {
		.source = software_source.name,
		.arch = "x86_64",
		.clock_hz = clock_hz,
		.translated = 1,
		.command = request->command_line,
	};
	struct capture_writer *capture = capture_create(path, &header);

	if (capture && request->options.no_code)
		capture_omit_files(capture);
	return capture;
}

/* The vDSO is in no file, so even a capture without code has it. */
static const char *store_vdso(struct capture_writer *capture, int fd)
{
	__cleanup(unmap_file) struct mapped_file file = {};

	return map_fd(fd, &file) ? NULL : capture_store_bytes(capture, file.data, file.size);
}

void store_event(struct capture_writer *capture, const struct kept_event *event)
{
	struct sideband_event sideband = event->sideband;

	if (event->code >= 0)
		sideband.code =
			(event->is_vdso ? store_vdso : capture_store_file)(capture, event->code);
	capture_add_event(capture, &sideband);
}

static char *file_of(const struct stream_name *name)
{
	return xasprintf("thread-%d-%u" CAPTURE_STREAM_SUFFIX, name->tid, name->number);
}

void store_stream(struct capture_writer *capture, const struct stream_name *name, u64 lost)
{
	__autofree char *file = file_of(name);
	struct stream_info stream = { .file = file, .cpu = -1, .pid = name->pid, .tid = name->tid };

	packer_describe(&stream);
	capture_add_stream(capture, &stream);
	if (lost)
		capture_add_break(capture, &(struct stream_break){
						   .file = file, .lost = lost, .cause = "wrap" });
}

void store_trace(struct capture_writer *capture, const struct stream_name *name,
		 const struct packed_trace *trace)
{
	__autofree char *file = file_of(name);

	if (trace->packets.count)
		capture_append(capture, file, trace->packets.items, trace->packets.count);
	if (trace->events.count)
		capture_append(capture, CAPTURE_EVENTS, trace->events.items, trace->events.count);
}

void store_history(struct capture_writer *capture, struct jit_history *history)
{
	static struct {
		const char *comm;
		const char *options;
		bool was_given;
	} hints[] = {
		{ "node", .options = "--perf-basic-prof" },
		{ "java", .options = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
	};

	if (!jit_history_store(history, capture))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		if (hints[i].was_given || strcmp(history->comm, hints[i].comm) != 0)
			continue;
		notice("the code that %s compiled has no names; to get them, run it with %s",
		       hints[i].comm, hints[i].options);
		hints[i].was_given = true;
	}
}
