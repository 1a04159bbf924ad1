// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/build-id.h"
#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/kallsyms.h"
#include "record/host/proc.h"
#include "record/perf/synthesize.h"
#include "record/sample/sampler.h"

/* perf's name for anonymous memory. It makes tools look for a JIT compiler's map. */
#define ANONYMOUS "//anon"

static const struct perf_sample the_kernel = {
	.pid = PERF_NO_TASK,
	.cpumode = PERF_RECORD_MISC_KERNEL,
};

/* Returns where the first module above @text begins. */
static u64 describe_modules(struct perf_writer *writer, u64 text)
{
	__autofclose FILE *file = fopen("/proc/modules", "re");
	struct perf_mapping mapping = {};
	u64 lowest = U64_MAX;
	char name[64];

	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	while (file && fscanf(file, "%63s %llu %*s %*s %*s %llx%*[^\n]", name, &mapping.length,
			      &mapping.address) == 3) {
		__autofree char *build_id = module_build_id(name);
		__autofree char *path = xasprintf("[%s]", name);

		mapping.path = path;
		mapping.build_id = build_id;
		perf_write_mmap(writer, &the_kernel, &mapping);
		if (mapping.address > text)
			lowest = min(lowest, mapping.address);
	}
	return lowest;
}

void describe_kernel(struct perf_writer *writer)
{
	__autofree char *build_id = read_build_id_note(KERNEL_NOTES_PATH);
	__autofree char *path = NULL;
	const char *symbol = "_text";
	u64 text = find_kernel_symbol(KALLSYMS_PATH, symbol);

	if (!text) {
		symbol = "_stext";
		text = find_kernel_symbol(KALLSYMS_PATH, symbol);
	}
	if (!text) {
		notice("warning: the kernel's samples will have no symbols; that takes sudo, and kernel.kptr_restrict below 2");
		return;
	}
	path = xasprintf(PERF_KERNEL_NAME "%s", symbol);
	perf_write_mmap(writer, &the_kernel,
			&(struct perf_mapping){
				.address = text,
				.length = describe_modules(writer, text) - text,
				.offset = text,
				.path = path,
				.build_id = build_id,
			});
}

/* NULL unless the file at @path, as @pid sees it, is still the one with @inode. */
static char *read_build_id(u64 pid, const char *path, u64 inode)
{
	__autofree char *in_its_root = xasprintf("/proc/%llu/root%s", pid, path);
	const char *const places[] = { in_its_root, path };

	for (size_t i = 0; inode && i < ARRAY_SIZE(places); i++) {
		__cleanup(unmap_file) struct mapped_file file = {};
		struct stat status;

		if (!stat(places[i], &status) && status.st_ino == inode &&
		    S_ISREG(status.st_mode) && !map_file(AT_FDCWD, places[i], 0, &file))
			return build_id_of(file.data, file.size);
	}
	return NULL;
}

static void identify_file(struct perf_writer *writer, u64 pid, const char *path, u64 inode)
{
	__autofree char *build_id =
		perf_has_build_id(writer, path) ? NULL : read_build_id(pid, path, inode);

	perf_add_build_id(writer, path, build_id, PERF_RECORD_MISC_USER);
}

static void describe_task_event(void *writer, const struct task_event *task)
{
	const struct sideband_event *event = &task->sideband;
	struct perf_sample who = {
		.pid = event->pid,
		.tid = event->tid,
		.cpumode = PERF_RECORD_MISC_USER,
	};

	if (event->kind == SIDEBAND_COMM) {
		perf_write_comm(writer, &who, event->comm, false);
		return;
	}
	perf_write_mmap(writer, &who,
			&(struct perf_mapping){
				.address = event->address,
				.length = event->length,
				.offset = event->offset,
				.path = has_prefix(event->path, "[anon") ? ANONYMOUS : event->path,
			});
	identify_file(writer, event->pid, event->path, task->file.inode);
}

void describe_processes(struct perf_writer *writer, pid_t pid)
{
	proc_scan(pid, describe_task_event, writer);
}

void identify_mapping(struct perf_writer *writer, const struct perf_mmap2_record *record)
{
	__autofree char *build_id = NULL;

	if (!(record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		identify_file(writer, record->pid, record->path, record->inode);
		return;
	}
	build_id = build_id_text(record->build_id, record->build_id_size);
	perf_add_build_id(writer, record->path, build_id, PERF_RECORD_MISC_USER);
}
