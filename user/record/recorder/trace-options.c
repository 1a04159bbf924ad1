// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the options mean, whichever source has the trace hardware. */
#include <sys/sysinfo.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "record/recorder/function.h"
#include "record/recorder/trace-options.h"

/* What a busy CPU makes while the disk stalls for a good part of a second. */
#define STREAM_RING_SIZE (128 * MIB)
/* About a hundred million instructions, and quick to copy. */
#define WRAPPING_RING_SIZE (16 * MIB)
/* The rings together take no more than a share of memory, or than is quick to zero. */
#define MEMORY_SHARE   3
#define MAX_TOTAL_SIZE (4 * GIB)

u64 default_ring_size(size_t nr_cpus, u64 limit, bool stream)
{
	u64 memory = (u64)get_phys_pages() * getpagesize();
	u64 size = min(stream ? STREAM_RING_SIZE : WRAPPING_RING_SIZE, limit);

	while (size * nr_cpus > min(memory / MEMORY_SHARE, MAX_TOTAL_SIZE))
		size /= 2;
	return size;
}

int find_traced_function(const struct trace_options *options, const char *name,
			 struct function_extent *function)
{
	__autofree char *executable = xasprintf("/proc/%d/exe", options->pid);

	return find_function(name,
			     options->program		      ?:
				     access(executable, F_OK) ? NULL :
								executable,
			     function);
}

int find_range(const struct trace_options *options, const struct function_range *range,
	       struct function_extent *function)
{
	bool in_file;

	if (find_traced_function(options, range->function, function))
		return -1;
	in_file = *function->file;
	if (!function->size)
		return fail("the symbol of %s gives no size; name another function",
			    range->function);
	if (options->user != options->kernel && options->user != in_file)
		return fail("%s is in %s, which is not traced; add %s", range->function,
			    in_file ? "user space" : "the kernel", in_file ? "--user" : "--kernel");
	return 0;
}

bool traces_user(const struct trace_options *options)
{
	return options->user || !options->kernel;
}

bool traces_kernel(const struct trace_options *options, bool names_kernel)
{
	if (options->user || options->kernel)
		return options->kernel;
	return names_kernel || !(options->pid || options->comm || options->cgroup);
}
