// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds the files that belong to a prefix. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/ptout/ptout.h"
#include "lib/format/ptout/sideband.h"

struct file_set {
	char *prefix;
	VEC(u64) cpus;
	bool one_cpu; /* the user named its file */
};

static void file_set_free(struct file_set *set)
{
	free(set->prefix);
	vec_free(&set->cpus);
}

/* Accepts a number only as sptdump writes it: "ptout.007" is a user's copy. */
static bool parse_cpu(const char *text, u64 *cpu)
{
	return parse_u64(text, 10, cpu) && *cpu <= INT_MAX && (text[0] != '0' || !text[1]);
}

/* The numbers have holes: sptdump writes nothing for a CPU that is offline or was idle. */
static void list_cpus(struct file_set *set)
{
	const char *base = basename(set->prefix);
	__autofree char *folder = xasprintf("%.*s.", (int)(base - set->prefix), set->prefix);
	__autofree char *stem = xasprintf("%s.", base);
	DIR *directory = opendir(folder);
	const struct dirent *entry;
	u64 cpu;

	if (!directory)
		return;
	while ((entry = readdir(directory)))
		if (has_prefix(entry->d_name, stem) &&
		    parse_cpu(entry->d_name + strlen(stem), &cpu))
			*vec_push(&set->cpus) = cpu;
	closedir(directory);
	vec_sort(&set->cpus, order_u64);
}

static bool has_sideband(const struct file_set *set)
{
	__autofree char *sideband = xasprintf("%s" PTOUT_SIDEBAND_SUFFIX, set->prefix);

	return !access(sideband, F_OK);
}

static bool find_files(struct file_set *set, const char *path)
{
	char *suffix;
	u64 cpu;

	set->prefix = xstrdup(path);
	list_cpus(set);
	/* Numbered files alone prove little: they may be library versions or rotated logs. */
	if (has_sideband(set) || (set->cpus.count && access(path, F_OK)))
		return true;
	set->cpus.count = 0;
	suffix = strrchr(set->prefix, '.');
	/* Accept "PREFIX.", since that is where a shell's completion stops. */
	if (!suffix || (suffix[1] && access(path, F_OK)))
		return false;
	set->one_cpu = parse_cpu(suffix + 1, &cpu);
	if (!set->one_cpu && suffix[1] && strcmp(suffix, PTOUT_SIDEBAND_SUFFIX) != 0 &&
	    strcmp(suffix, PTOUT_CPUID_SUFFIX) != 0 && strcmp(suffix, PTOUT_MAPS_SUFFIX) != 0)
		return false;
	*suffix = '\0';
	if (set->one_cpu)
		*vec_push(&set->cpus) = cpu;
	else
		list_cpus(set);
	return has_sideband(set);
}

bool ptout_exists(const char *path)
{
	__cleanup(file_set_free) struct file_set set = {};

	return find_files(&set, path);
}

static int add_stream(struct capture *capture, const char *prefix, u64 cpu)
{
	const char *name = capture_own(capture, xasprintf("%s.%llu", prefix, cpu));
	struct stream *stream = capture_new_stream(capture, name);

	stream->info.file = name;
	stream->info.protocol = "pt";
	stream->info.cpu = (s64)cpu;
	if (map_file(AT_FDCWD, name, 0, &stream->bytes))
		return fail("cannot read %s: %m; %s", name,
			    map_remedy("make it readable, or give the others with --pt"));
	return 0;
}

int ptout_read_streams(struct capture *capture, const char *path, const char **sideband)
{
	__cleanup(file_set_free) struct file_set set = {};

	find_files(&set, path);
	if (!set.cpus.count)
		return fail("%s" PTOUT_SIDEBAND_SUFFIX
			    " has no trace beside it, such as %s.0; copy those files too",
			    set.prefix, set.prefix);
	if (set.one_cpu)
		notice("%s is the trace of one CPU; name %s to read them all", path, set.prefix);
	vec_for_each(cpu, &set.cpus)
		if (add_stream(capture, set.prefix, *cpu))
			return -1;
	*sideband = NULL;
	if (has_sideband(&set))
		*sideband = capture_own(capture, xasprintf("%s" PTOUT_SIDEBAND_SUFFIX, set.prefix));
	return 0;
}

/* PREFIX-kernel: a capture that holds only the kernel's code, as it was while the trace ran. */
int ptout_read_kernel(struct capture *capture, const char *sideband)
{
	int prefix_length = (int)(strlen(sideband) - strlen(PTOUT_SIDEBAND_SUFFIX));
	__cleanup(capture_free) struct capture kept;
	__autofree char *path = NULL;

	capture_init(&kept);
	if (!has_suffix(sideband, PTOUT_SIDEBAND_SUFFIX))
		return 0;
	path = xasprintf("%.*s" PTOUT_KERNEL_SUFFIX, prefix_length, sideband);
	if (access(path, F_OK))
		return 0;
	if (capture_read_directory(&kept, path))
		return -1;
	vec_for_each(event, &kept.events) {
		if (event->code)
			event->code = capture_own(
				capture, xasprintf("%s/" CAPTURE_CODE "/%s", path, event->code));
		*vec_push(&capture->events) = *event;
	}
	/* The events point into these. */
	vec_for_each(memory, &kept.allocations)
		capture_own(capture, *memory);
	kept.allocations.count = 0;
	return kept.events.count > 0;
}
