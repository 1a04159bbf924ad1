// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "record/proc.h"

/* Kernel threads show more than the 15 characters that other tasks have. */
#define MAX_COMM_SIZE 64

struct scan {
	task_event_handler *handle;
	void *context;
	u64 pid;
	bool has_mappings;
};

bool proc_parse_mapping(char *line, struct task_event *mapping)
{
	struct sideband_event *event = &mapping->sideband;
	char access[5];
	int path;
	u64 end;

	*mapping = (struct task_event){ .sideband.kind = SIDEBAND_MMAP };
	line[strcspn(line, "\n")] = '\0';
	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	if (sscanf(line, "%llx-%llx %4s %llx %llx:%llx %llu %n", &event->address, &end, access,
		   &event->offset, &mapping->file.major, &mapping->file.minor, &mapping->file.inode,
		   &path) != 7)
		return false;
	event->length = end - event->address;
	event->path = line[path] ? line + path : "[anon]";
	return strchr(access, 'x');
}

char *proc_mapped_file(const struct sideband_event *mapping)
{
	return xasprintf("/proc/%llu/map_files/%llx-%llx", mapping->pid, mapping->address,
			 mapping->address + mapping->length);
}

static u64 modification_time(const struct sideband_event *mapping)
{
	__autofree char *path = proc_mapped_file(mapping);
	struct stat status;

	if (stat(path, &status))
		return 0;
	return status.st_mtim.tv_sec * NSEC_PER_SEC + status.st_mtim.tv_nsec;
}

static FILE *open_thread_file(const struct scan *scan, u64 tid, const char *name)
{
	__autofree char *path = xasprintf("/proc/%llu/task/%llu/%s", scan->pid, tid, name);

	return fopen(path, "re");
}

static void scan_mappings(struct scan *scan, u64 tid)
{
	__autofclose FILE *maps = open_thread_file(scan, tid, "maps");
	__autofree char *line = NULL;
	struct task_event mapping;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0) {
		if (!proc_parse_mapping(line, &mapping))
			continue;
		mapping.sideband.pid = scan->pid;
		mapping.sideband.tid = tid;
		if (mapping.file.inode)
			mapping.file.mtime_ns = modification_time(&mapping.sideband);
		scan->handle(scan->context, &mapping);
		scan->has_mappings = true;
	}
}

static void scan_thread(struct scan *scan, u64 tid)
{
	__autofclose FILE *file = open_thread_file(scan, tid, "comm");
	char comm[MAX_COMM_SIZE];
	size_t length = file ? fread(comm, 1, sizeof(comm), file) : 0;
	struct task_event name = {
		.sideband = { .kind = SIDEBAND_COMM, .pid = scan->pid, .tid = tid, .comm = comm },
	};

	if (!length)
		return;
	comm[length - 1] = '\0';
	scan->handle(scan->context, &name);
	/* A main thread that has ended before the others shows none. */
	if (!scan->has_mappings)
		scan_mappings(scan, tid);
}

static void visit_numbers(const char *folder, struct scan *scan, void (*visit)(struct scan *, u64))
{
	DIR *directory = opendir(folder);
	u64 number;

	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (parse_u64(entry->d_name, 10, &number))
			visit(scan, number);
	closedir(directory);
}

static void scan_process(struct scan *scan, u64 pid)
{
	__autofree char *threads = xasprintf("/proc/%llu/task", pid);

	scan->pid = pid;
	scan->has_mappings = false;
	visit_numbers(threads, scan, scan_thread);
}

void proc_scan(u64 pid, task_event_handler *handle, void *context)
{
	struct scan scan = { .handle = handle, .context = context };

	if (pid)
		scan_process(&scan, pid);
	else
		visit_numbers("/proc", &scan, scan_process);
}
