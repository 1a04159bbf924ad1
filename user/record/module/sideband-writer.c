// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "lib/capture/jitdump.h"
#include "record/host/kernel-code.h"
#include "record/host/proc.h"
#include "record/module/sideband-writer.h"

/* Warns only about files. JIT memory, anonymous or from memfd_create(), needs a jitdump. */
static void note_writable_code(struct sideband_writer *writer, const struct task_event *mapping)
{
	const char *path = mapping->sideband.path;

	if (!mapping->sideband.writable || writer->has_writable_code || *path != '/' ||
	    has_prefix(path, "/memfd:"))
		return;
	writer->has_writable_code = true;
	capture_warn(
		writer->code.capture,
		"the code of %s was made writable; any change to it is not recorded, and gives gaps or a wrong flow",
		path);
}

static void write_event(void *context, const struct task_event *event)
{
	struct sideband_writer *writer = context;
	struct sideband_event record = event->sideband;

	if (record.kind == SIDEBAND_MMAP) {
		if (writer->omits_mappings)
			return;
		if (is_jitdump_path(record.path)) {
			jit_note_dump(&writer->jit, &record);
			return;
		}
		if (!event->file.inode && !strcmp(record.path, "[anon]"))
			jit_note_anonymous(&writer->jit, &record);
		note_writable_code(writer, event);
		record.code = collect_code(&writer->code, event);
		/* A memfd can be written through its descriptor, or through a second mapping. */
		record.writable |= has_prefix(record.path, "/memfd:") ||
				   (record.time == BEFORE_TRACE && event->file.inode &&
				    code_is_patched(&record));
	}
	capture_add_event(writer->code.capture, &record);
	/* The code was too large for the module to include in the event, so read it here. */
	if (record.kind == SIDEBAND_KERNEL && strcmp(record.path, FREED_PATH) != 0)
		kernel_code_store_part(writer->code.capture, &record);
	if (record.kind == SIDEBAND_PATCH && record.path && record.new_bytes.size)
		kernel_code_store_thunks(writer->code.capture, &record);
}

static void describe_once(struct sideband_writer *writer, u64 pid)
{
	void **described = table_slot(&writer->described, &pid, sizeof(pid));

	if (*described)
		return;
	*described = writer;
	processes_describe(writer->earlier, pid, write_event, writer);
}

void sideband_write(void *context, const struct task_event *event)
{
	struct sideband_writer *writer = context;

	if (event->sideband.kind == SIDEBAND_LOST && !writer->has_lost) {
		capture_warn(writer->code.capture,
			     "spt fell behind and lost sideband records; parts of the trace may go "
			     "to the wrong thread or lack their code");
		writer->has_lost = true;
	}
	if (event->sideband.parent_pid)
		describe_once(writer, event->sideband.parent_pid);
	if (event->sideband.pid)
		describe_once(writer, event->sideband.pid);
	write_event(writer, event);
}

void sideband_writer_free(struct sideband_writer *writer)
{
	jit_finish(&writer->jit, writer->code.capture);
	code_collector_free(&writer->code);
	table_free(&writer->described, NULL);
}
