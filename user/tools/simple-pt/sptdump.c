// SPDX-License-Identifier: GPL-2.0 OR MIT
/* sptdump [PREFIX]: saves each CPU's ring in a file of its own. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "lib/base/message.h"
#include "tools/simple-pt/commands.h"
#include "tools/simple-pt/plumbing.h"
#include "lib/protocol/pt/sync.h"
#include "lib/format/ptout/ptout.h"
#include "tools/simple-pt/sptcmd.h"

static const char usage[] =
	"Usage: sptdump [PREFIX]\n"
	"Save each CPU's ring as PREFIX.N, oldest byte first. The default PREFIX is " PTOUT_DEFAULT_PREFIX
	".\n\n"
	"Example:\n"
	"  sptcmd --dont-dump -- ls; sptdump\n";

static int write_ring(const struct module_device *device, const struct simple_pt_status *status,
		      size_t used, FILE *out)
{
	u8 *ring = mmap(NULL, used, PROT_READ, MAP_SHARED, device->fd, (off_t)status->mmap_offset);

	if (ring == MAP_FAILED)
		return fail("cannot map the ring of CPU %llu: %m", status->cpu);
	fwrite(ring + status->offset, 1, used - status->offset, out);
	fwrite(ring, 1, status->offset, out);
	munmap(ring, used);
	return 0;
}

/*
 * Whether @path is something other than a trace, which always has a sync point. A name like
 * PREFIX.1 may also be a manual page or a rotated log.
 */
static bool is_foreign(const char *path)
{
	__cleanup(unmap_file) struct mapped_file file = {};
	struct stream stream = {};

	if (map_file(AT_FDCWD, path, 0, &file))
		return errno != ENOENT;
	stream.bytes = file;
	return file.size && pt_find_sync((struct span){ &stream, 0, file.size }) == file.size;
}

int check_ring_files(const char *prefix)
{
	for (int cpu = 0, nr_cpus = get_nprocs_conf(); cpu < nr_cpus; cpu++) {
		__autofree char *path = xasprintf("%s.%d", prefix, cpu);

		if (is_foreign(path))
			return fail(
				"%s exists and is not a trace; move it or choose another prefix",
				path);
	}
	return 0;
}

struct ring_file {
	struct simple_pt_status status;
	struct result_file file; /* without a path if the CPU has no trace */
};

static size_t used_size(const struct simple_pt_status *status)
{
	return min(status->written, status->buffer_size);
}

static int save_ring(const struct module_device *device, int cpu, const char *prefix,
		     struct ring_file *ring)
{
	__autofree char *suffix = xasprintf(".%d", cpu);
	struct result_file file;

	if (module_status(device, cpu, &ring->status) || !ring->status.written)
		return 0;
	if (result_open(&file, prefix, suffix))
		return -1;
	ring->file = file;
	if (write_ring(device, &ring->status, used_size(&ring->status), file.new.out))
		return -1;
	return fflush(file.new.out) || ferror(file.new.out) ?
		       fail("cannot write %s: %m; choose another prefix", file.path) :
		       0;
}

static int finish_ring(struct ring_file *ring, int cpu, const char *prefix, int error)
{
	const struct simple_pt_status *status = &ring->status;
	__autofree char *path = xasprintf("%s.%d", prefix, cpu);

	if (!ring->file.path) {
		/* Remove an earlier trace's file, which would be mistaken for part of this one. */
		if (!error)
			unlink(path);
		return error;
	}
	if (result_close(&ring->file, error))
		return -1;
	printf("cpu %3d offset %6llu, %5zu KB, writing to %s\n", cpu, status->offset,
	       used_size(status) >> 10, path);
	if (status->flags & SIMPLE_PT_STATUS_WRAPPED)
		notice("the ring of CPU %d wrapped and kept only the end; the pt_num_buffers knob "
		       "makes it larger",
		       cpu);
	if (status->interruptions || status->errors)
		notice("warning: CPU %d lost trace to another user of the hardware or to an error",
		       cpu);
	return 0;
}

static int check_has_trace(const struct module_device *device)
{
	vec_for_each(caps, &device->cpus) {
		struct simple_pt_status status;

		if (!module_status(device, caps->cpu, &status) && status.written)
			return 0;
	}
	return fail("nothing has been traced; make a trace with sptcmd, and check its filters");
}

int dump_rings(const struct module_device *device, const char *prefix)
{
	int nr_cpus = get_nprocs_conf(), error;
	__autofree struct ring_file *rings = xcalloc(nr_cpus, sizeof(*rings));
	struct simple_pt_state state = { .size = sizeof(state) };

	if (ioctl(device->fd, SIMPLE_PT_GET_STATE, &state) ||
	    !(state.flags & SIMPLE_PT_STATUS_KNOBS))
		return fail(
			"the trace belongs to another program, such as 'spt record'; wait until that has ended");
	/* Tracing may still be running, and the counts are exact only while it is paused. */
	if (module_control(device, SIMPLE_PT_PAUSE, NULL))
		return -1;
	error = check_has_trace(device) ?: check_ring_files(prefix);
	/* Write all files before renaming any, or a full disk would leave parts of two traces. */
	for (int cpu = 0; cpu < nr_cpus && !error; cpu++)
		error = save_ring(device, cpu, prefix, &rings[cpu]);
	for (int cpu = 0; cpu < nr_cpus; cpu++)
		error = finish_ring(&rings[cpu], cpu, prefix, error);
	ioctl(device->fd, SIMPLE_PT_RESUME, 0);
	return error;
}

int run_sptdump(int argc, char **argv)
{
	__autofree char *blocker = NULL;
	struct module_device device;
	const char *prefix;
	int status = parse_prefix(argc, argv, usage, &prefix);

	if (!prefix)
		return status;
	blocker = module_open(&device);
	status = blocker ? fail("%s", blocker) : dump_rings(&device, prefix);
	module_close(&device);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
