// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The files that sptcmd writes beside the trace. Each function takes their prefix. */
#include <glob.h>
#include <string.h>
#include <sys/auxv.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/capture/directory.h"
#include "tools/simple-pt/plumbing.h"
#include "lib/format/ptout/sideband.h"
#include "record/host/kernel-code.h"
#include "record/host/proc.h"
#include "tools/simple-pt/sptcmd.h"

/* An ftrace line begins with the task's name, which may hold any character, so it is skipped. */
#define COMM_WIDTH 16

/* A process may end at any moment, so what cannot be read is no error. */
static void copy_maps(const char *path, FILE *out)
{
	__autofclose FILE *maps = fopen(path, "re");
	__autofree char *line = NULL;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0)
		fprintf(out, "%s:%s", path, line);
}

int write_maps(const char *prefix, bool enumerate)
{
	struct result_file file;
	glob_t found;

	if (result_open(&file, prefix, PTOUT_MAPS_SUFFIX))
		return -1;
	if (enumerate && !glob("/proc/[0-9]*/maps", 0, NULL, &found)) {
		for (size_t i = 0; i < found.gl_pathc; i++)
			copy_maps(found.gl_pathv[i], file.new.out);
		globfree(&found);
	}
	return result_close(&file, 0);
}

int write_cpuid(const char *prefix)
{
	static const char *const argv[] = { "ptfeature", NULL };
	struct result_file file;

	if (result_open(&file, prefix, PTOUT_CPUID_SUFFIX))
		return -1;
	return result_close(&file, run_program("/proc/self/exe", argv, file.new.out));
}

int write_kernel(const char *prefix, const struct module_device *device)
{
	__autofree char *path = xasprintf("%s" PTOUT_KERNEL_SUFFIX, prefix);
	struct capture_writer *capture = module_create_capture(device, path, NULL);

	if (!capture)
		return -1;
	kernel_code_store(capture);
	return capture_commit(capture);
}

int remove_kernel(const char *prefix)
{
	__autofree char *path = xasprintf("%s" PTOUT_KERNEL_SUFFIX, prefix);

	return directory_check_replaceable(path) ?: directory_remove(path);
}

/* Sets *@path to the copy's absolute path, or to NULL if this kernel gives programs no vDSO. */
static int write_vdso(const char *prefix, char **path)
{
	__autofree char *name = xasprintf("%s" PTOUT_VDSO_SUFFIX, prefix);
	PROC_MAPS(maps, fopen("/proc/self/maps", "re"));
	u64 address = getauxval(AT_SYSINFO_EHDR);
	struct result_file file;
	struct task_event own;

	if (!proc_maps_find(&maps, address, &own))
		return 0;
	if (result_open(&file, name, ""))
		return -1;
	fwrite((const void *)address, 1, own.sideband.length, file.new.out);
	if (result_close(&file, 0))
		return -1;
	*path = realpath(name, NULL);
	/* A line break would end the sideband's line. spt finds the copy without this path. */
	for (char *at = *path; at && (at = strpbrk(at, "\r\n"));)
		*at = '_';
	return 0;
}

/*
 * The file that the sideband names for a mapping, or NULL. All 64-bit processes have the same vDSO.
 * A 32-bit process has another, below 4 GiB.
 */
static const char *file_of(const char *path, u64 address, const char *vdso)
{
	if (!strcmp(path, PTOUT_VDSO_NAME) && address > U32_MAX)
		return vdso;
	return *path == '/' ? path : NULL;
}

static void put_settings(FILE *out, const struct simple_pt_caps *caps, u64 mtc_freq)
{
	if (caps->tsc_ratio_numerator)
		fprintf(out, "meta tsc_ratio %llu %llu\n", caps->tsc_ratio_denominator,
			caps->tsc_ratio_numerator);
	if (caps->nominal_ratio)
		fprintf(out, "meta nom_freq %llu\n", caps->nominal_ratio);
	fprintf(out, "meta family %llu\nmeta model %llu\nmeta stepping %llu\nmeta mtc_freq %llu\n",
		caps->family, caps->model, caps->stepping, mtc_freq);
}

/* The number after the first @label in @text, or 0. */
static u64 number_after(const char *text, const char *label, int base)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

static void put_mapping(FILE *out, const char *time, const char *fields, const char *vdso)
{
	const char *label = strstr(fields, " fn=");
	u64 address = number_after(fields, "addr=", 16);
	const char *path = label ? file_of(label + strlen(" fn="), address, vdso) : NULL;

	if (path)
		fprintf(out, "%s %llu %llx %llx %llu %llx\t%s\n", time,
			number_after(fields, "pid=", 10), number_after(fields, "cr3=", 16), address,
			number_after(fields, "pgoff=", 16) * PTOUT_PAGE_SIZE,
			number_after(fields, "len=", 16), path);
}

/* "COMM-PID [CPU] FLAGS TIME: EVENT: FIELDS" */
static void take_event(FILE *out, char *line, struct table *page_tables, const char *vdso)
{
	char *event =
		strnlen(line, COMM_WIDTH) == COMM_WIDTH ? strchr(line + COMM_WIDTH, ':') : NULL;

	if (has_prefix(line, "# entries-in-buffer") &&
	    number_after(strchr(line, ':') ?: "", "/", 10) > number_after(line, ": ", 10))
		notice("warning: ftrace's buffer overflowed, so the sideband lacks its oldest "
		       "mappings; raise ftrace's buffer_size_kb, or use 'spt record'");
	if (!event)
		return;
	*event++ = '\0';
	if (has_prefix(event, " mmap_cr3: ")) {
		put_mapping(out, strrchr(line, ' ') ? strrchr(line, ' ') + 1 : line, event, vdso);
	} else if (has_prefix(event, " process_cr3: ")) {
		u64 pid = number_after(event, "pid=", 10);

		*table_slot(page_tables, &pid, sizeof(pid)) =
			(void *)(size_t)number_after(event, "cr3=", 16);
	}
}

/* "/proc/PID/maps:START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static void take_earlier_mapping(FILE *out, char *line, const struct table *page_tables,
				 const char *vdso)
{
	u64 pid = number_after(line, "/proc/", 10), start = number_after(line, ":", 16);
	u64 end = number_after(line, "-", 16);
	size_t page_table = (size_t)table_get(page_tables, &pid, sizeof(pid));
	const char *permissions, *offset, *path;

	strsep(&line, " ");
	permissions = strsep(&line, " ");
	offset = strsep(&line, " ");
	strsep(&line, " ");
	strsep(&line, " ");
	path = strsep(&line, "\n") ?: "";
	path = file_of(path + strspn(path, " "), start, vdso);
	if (page_table && path && strchr(permissions, 'x'))
		fprintf(out, "0.0 %llu %zx %llx %s %llu \t%s\n", pid, page_table, start, offset,
			end - start, path);
}

int write_sideband(const char *prefix, const char *events, const struct simple_pt_caps *caps,
		   u64 mtc_freq)
{
	__autofree char *maps_path = xasprintf("%s" PTOUT_MAPS_SUFFIX, prefix);
	__autofree char *text = xstrdup(events), *line = NULL, *vdso = NULL;
	__autofclose FILE *maps = fopen(maps_path, "re");
	struct table page_tables = {};
	struct result_file file;
	size_t size = 0;

	if (!maps)
		notice("warning: cannot read %s: %m; processes older than the trace will not "
		       "decode; give --enable and --dump the same prefix",
		       maps_path);
	if (write_vdso(prefix, &vdso) || result_open(&file, prefix, PTOUT_SIDEBAND_SUFFIX))
		return -1;
	put_settings(file.new.out, caps, mtc_freq);
	for (char *rest = text; rest;)
		take_event(file.new.out, strsep(&rest, "\n"), &page_tables, vdso);
	while (maps && getline(&line, &size, maps) > 0)
		take_earlier_mapping(file.new.out, line, &page_tables, vdso);
	table_free(&page_tables, NULL);
	return result_close(&file, 0);
}
