// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "record/host/clock.h"
#include "record/host/proc.h"

/* Kernel threads show more than the 15 characters that other tasks have. */
#define MAX_COMM_SIZE 64

struct scan {
	task_event_handler *handle;
	void *context;
	u64 pid;
	bool has_mappings;
};

bool proc_maps_next(struct proc_maps *maps, struct task_event *mapping)
{
	struct sideband_event *event = &mapping->sideband;
	char access[5];
	int path;
	u64 end;

	*mapping = (struct task_event){ .sideband.kind = SIDEBAND_MMAP };
	if (!maps->file || getline(&maps->line, &maps->size, maps->file) <= 0)
		return false;
	maps->line[strcspn(maps->line, "\n")] = '\0';
	/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers */
	if (sscanf(maps->line, "%llx-%llx %4s %llx %llx:%llx %llu %n", &event->address, &end,
		   access, &event->offset, &mapping->file.major, &mapping->file.minor,
		   &mapping->file.inode, &path) != 7)
		return false;
	event->length = end - event->address;
	event->path = maps->line[path] ? maps->line + path : "[anon]";
	event->writable = !!strchr(access, 'w');
	maps->is_executable = strchr(access, 'x');
	maps->is_shared = strchr(access, 's');
	return true;
}

bool proc_maps_find(struct proc_maps *maps, u64 address, struct task_event *mapping)
{
	while (proc_maps_next(maps, mapping) && mapping->sideband.address <= address)
		if (address - mapping->sideband.address < mapping->sideband.length)
			return true;
	return false;
}

void proc_maps_close(struct proc_maps *maps)
{
	fclose_indirect(&maps->file);
	free(maps->line);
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

	return stat(path, &status) ? 0 : timespec_ns(status.st_mtim);
}

static FILE *open_thread_file(const struct scan *scan, u64 tid, const char *name)
{
	__autofree char *path = xasprintf("/proc/%llu/task/%llu/%s", scan->pid, tid, name);

	return fopen(path, "re");
}

static void scan_mappings(struct scan *scan, u64 tid)
{
	PROC_MAPS(maps, open_thread_file(scan, tid, "maps"));
	struct task_event mapping;

	while (proc_maps_next(&maps, &mapping)) {
		if (!maps.is_executable)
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
	/* Try each thread: a main thread that has exited before the others shows no mappings. */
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
