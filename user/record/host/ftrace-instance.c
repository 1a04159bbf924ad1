// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <kbuffer.h>
#include <sys/sysinfo.h>

#include "lib/base/message.h"
#include "record/host/ftrace-instance.h"

/* x86-tsc is Intel PT's own clock. ftrace has no clock that matches a RISC-V encoder's. */
#ifdef __x86_64__
#define TRACE_CLOCK "x86-tsc"
#else
#define TRACE_CLOCK "mono_raw"
#endif

int ftrace_instance_set(struct ftrace_instance *instance, const char *file, const char *value)
{
	if (tracefs_instance_file_write(instance->files, file, value) < 0)
		return fail("cannot set ftrace's %s to %s: %m", file, value);
	return 0;
}

static int open_cpus(struct ftrace_instance *instance)
{
	int nr_cpus = get_nprocs_conf();

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		__autofree char *file = xasprintf("per_cpu/cpu%d/trace_pipe_raw", cpu);
		int fd = tracefs_instance_file_open(instance->files, file,
						    O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			*vec_push(&instance->cpus) = (struct ftrace_cpu){ cpu, fd };
		else if (errno != ENOENT && errno != ENODEV)
			return fail("cannot open ftrace's %s: %m", file);
	}
	return 0;
}

int ftrace_instance_open(struct ftrace_instance *instance, const char *name)
{
	long long total;

	instance->name = name;
	instance->page = xcalloc(1, getpagesize());
	instance->page_parser = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	if (!instance->page_parser)
		die("out of memory");
	instance->files = tracefs_instance_create(name);
	if (!instance->files)
		return fail("cannot create the ftrace instance %s: %m", name);
	if (!tracefs_instance_file_read_number(instance->files, "buffer_total_size_kb", &total))
		instance->largest_buffer = total * KIB;
	return open_cpus(instance);
}

int ftrace_instance_remove(const char *name)
{
	__autofree char *path = xasprintf("%s/instances/%s", tracefs_tracing_dir(), name);

	if (rmdir(path) && errno != ENOENT)
		return fail("cannot remove %s: %m; end the program that has it open", path);
	return 0;
}

int ftrace_instance_create(struct ftrace_instance *instance, const char *name)
{
	if (ftrace_instance_remove(name) || ftrace_instance_open(instance, name) ||
	    ftrace_instance_set(instance, "trace_clock", TRACE_CLOCK))
		return -1;
	return ftrace_instance_resize(instance, FTRACE_ALL_CPUS, FTRACE_BUFFER_SIZE);
}

int ftrace_instance_resize(struct ftrace_instance *instance, int cpu, u64 size)
{
	if (tracefs_instance_set_buffer_size(instance->files, size / KIB, cpu))
		return fail("cannot make ftrace's buffers %llu KiB large: %m; lower --buffer-size",
			    size / KIB);
	instance->largest_buffer = max(instance->largest_buffer, size);
	return 0;
}

void ftrace_instance_close(struct ftrace_instance *instance, bool keep)
{
	vec_free_each(&instance->cpus, reader, close(reader->fd));
	if (instance->files && !keep && tracefs_instance_destroy(instance->files))
		notice("warning: cannot remove the ftrace instance %s: %m", instance->name);
	tracefs_instance_free(instance->files);
	kbuffer_free(instance->page_parser);
	free(instance->page);
	*instance = (struct ftrace_instance){};
}

static void hand_out_page(struct ftrace_instance *instance, int cpu, ftrace_record_handler *handle,
			  void *context)
{
	struct kbuffer *page = instance->page_parser;
	struct tep_record record = { .cpu = cpu };

	if (kbuffer_load_subbuffer(page, instance->page))
		return;
	record.data = kbuffer_read_event(page, &record.ts);
	record.missed_events = kbuffer_missed_events(page);
	for (; record.data; record.data = kbuffer_next_event(page, &record.ts)) {
		record.size = kbuffer_event_size(page);
		handle(context, &record);
		record.missed_events = 0;
	}
}

void ftrace_instance_drain(struct ftrace_instance *instance, ftrace_record_handler *handle,
			   void *context)
{
	/* Enough to empty a full buffer, but bounded in case events keep arriving. */
	u64 max_pages = 2 * instance->largest_buffer / getpagesize();
	bool progress = true;

	/* A page from each CPU in turn, so that a busy one does not starve the others. */
	for (u64 round = 0; progress && round < max_pages; round++) {
		progress = false;
		vec_for_each(reader, &instance->cpus) {
			if (read(reader->fd, instance->page, getpagesize()) <= 0)
				continue;
			hand_out_page(instance, reader->cpu, handle, context);
			progress = true;
		}
	}
}
