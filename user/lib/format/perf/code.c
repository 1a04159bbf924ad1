// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/kernel-files.h"
#include "lib/capture/kernel-text.h"
#include "lib/capture/symfs.h"
#include "lib/format/perf/reader.h"

#define VDSO_PATH    "[vdso]"
#define KCORE_FOLDER "kcore_dir"
#define CACHED_KCORE "[kernel.kcore]"

struct search {
	const struct perf_file *file;
	bool here; /* files may be taken from where they ran */
	/* Files that are here, but are other builds. */
	size_t nr_others;
	const struct sideband_event *first_other;
	const struct sideband_event *unchecked; /* the first that is used without a build ID */
};

static const char *build_id_of_path(const struct perf_file *file, const char *path)
{
	return table_get(&file->build_ids, path, strlen(path));
}

/* "[kernel.kallsyms]_text" is mapped at an offset that is that symbol's address. */
static void identify_kernel(struct capture *capture, const struct perf_file *file, size_t index)
{
	struct sideband_event *event = &capture->events.items[index];
	struct sideband_event anchor = { .kind = SIDEBAND_SYMBOL,
					 .address = event->offset,
					 .name = event->path + strlen(PERF_KERNEL_NAME) };

	event->build_id = event->build_id ?: build_id_of_path(file, PERF_KERNEL_NAME);
	event->path = KERNEL_PATH;
	/* Old versions of perf let it begin at 0. */
	if (anchor.address - event->address < event->length) {
		event->length -= anchor.address - event->address;
		event->address = anchor.address;
	}
	event->offset = 0;
	if (anchor.address)
		*vec_push(&capture->events) = anchor;
}

/* "/lib/modules/6.1.0/kernel/sound/snd-pcm.ko.xz" is "[snd_pcm]". */
static void name_module(struct capture *capture, struct sideband_event *event)
{
	const char *file = basename(event->path);
	char *name;

	if (event->path[0] == '[')
		return;
	name = xasprintf("[%.*s]", (int)strcspn(file, "."), file);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	event->path = capture_own(capture, name);
}

void perf_identify_code(struct capture *capture, const struct perf_file *file)
{
	for (size_t i = 0, count = capture->events.count; i < count; i++) {
		struct sideband_event *event = &capture->events.items[i];

		if (event->kind == SIDEBAND_MMAP)
			event->build_id = event->build_id ?: build_id_of_path(file, event->path);
		else if (event->kind == SIDEBAND_KERNEL &&
			 has_prefix(event->path, PERF_KERNEL_NAME))
			identify_kernel(capture, file, i);
		else if (event->kind == SIDEBAND_KERNEL)
			name_module(capture, event);
	}
}

static char *cache_folder(void)
{
	const char *folder = getenv("PERF_BUILDID_DIR");

	return folder ? xstrdup(folder) : xasprintf("%s/.debug", getenv("HOME") ?: "");
}

/* A file of the cache's entry for @build_id, or NULL. In old caches the entry is the file. */
static char *find_cached(const char *build_id, const char *name)
{
	__autofree char *cache = cache_folder();
	__autofree char *entry = NULL;
	__autofree char *path = NULL;

	if (!build_id || strlen(build_id) < 2)
		return NULL;
	entry = xasprintf("%s/.build-id/%.2s/%s", cache, build_id, build_id + 2);
	path = xasprintf("%s/%s", entry, name);
	return probe_file(path) ?: probe_file(entry);
}

static bool is_of_this_host(const char *name)
{
	struct utsname host;

	uname(&host);
	return !strcmp(name, host.nodename);
}

/* Without a build ID to go by. */
static bool is_of_this_kernel(const struct perf_file *file)
{
	struct utsname host;

	uname(&host);
	return is_of_this_host(perf_file_text(file, PERF_FEATURE_HOSTNAME) ?: "") &&
	       !strcmp(perf_file_text(file, PERF_FEATURE_OSRELEASE) ?: "", host.release);
}

static int vdso_copy = -1;

static void make_vdso_copy(void)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!vdso)
		return;
	vdso_copy = memfd_create(VDSO_PATH, MFD_CLOEXEC);
	write_all(vdso_copy, vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize);
}

/* The name of a copy that lasts as long as the process, or NULL. */
static char *copy_own_vdso(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_vdso_copy);
	return vdso_copy < 0 ? NULL : xasprintf("/proc/self/fd/%d", vdso_copy);
}

static char *find_here(const struct search *search, const struct sideband_event *wanted)
{
	if (wanted->path[0] == '/')
		return probe_file(wanted->path);
	/* A 32-bit process has a different vDSO, mapped below 4 GiB. */
	if (!strcmp(wanted->path, VDSO_PATH) && wanted->address > U32_MAX &&
	    (wanted->build_id || is_of_this_kernel(search->file)))
		return copy_own_vdso();
	return NULL;
}

/* Takes over @path, which may be NULL, and gives it back if it is the right build. */
static char *if_right(char *path, const struct sideband_event *wanted)
{
	__autofree char *found = path && wanted->build_id ? build_id_of_file(path) : NULL;

	if (!wanted->build_id || build_id_matches(wanted->build_id, found))
		return path;
	free(path);
	return NULL;
}

static char *find_program(struct search *search, const struct sideband_event *wanted)
{
	const char *name = strcmp(wanted->path, VDSO_PATH) ? "elf" : "vdso";
	char *here = search->here ? find_here(search, wanted) : NULL;
	bool is_here = here;
	/* Prefer the original path: the cached copy has no separate debug file beside it. */
	char *path =
		if_right(here, wanted) ?: if_right(find_cached(wanted->build_id, name), wanted);

	if (path && !wanted->build_id && !search->unchecked)
		search->unchecked = wanted;
	if (!path && is_here && !search->nr_others++)
		search->first_other = wanted;
	return path;
}

void perf_supply_programs(struct capture *capture, const struct perf_file *file, const char *symfs)
{
	struct search search = { .file = file, .here = !symfs };
	const char *host = perf_file_text(file, PERF_FEATURE_HOSTNAME);
	__autotable struct table first_events = {};

	if (symfs && symfs_supply(capture, symfs))
		capture->damaged = true;
	vec_for_each(event, &capture->events) {
		/* The reader stores each string once, so the pointers can serve as a key. */
		const char *key[] = { event->path, event->build_id };
		void **first;

		if (event->kind != SIDEBAND_MMAP || event->code)
			continue;
		first = table_slot(&first_events, key, sizeof(key));
		if (!*first) {
			*first = event;
			event->code = capture_own(capture, find_program(&search, event));
		}
		event->code = ((const struct sideband_event *)*first)->code;
	}
	if (search.unchecked && host && !is_of_this_host(host))
		notice("warning: %s is from the machine %s and has no build ID for %s, so the file here is used unchecked; if it is another build, the results are wrong; give --symfs a folder with the right files",
		       file->name, host, search.unchecked->path);
	if (search.nr_others)
		notice("warning: %s here is not the build that ran, %s, and is not used%s; give --symfs a folder with the right files",
		       search.first_other->path, search.first_other->build_id,
		       search.nr_others > 1 ? ", nor are some others" : "");
}

static const struct sideband_event *find_kernel(const struct capture *capture)
{
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_KERNEL && !strcmp(event->path, KERNEL_PATH))
			return event;
	return NULL;
}

/* Whether the symbols at @path are of the boot in which the kernel's text began at @address. */
static bool is_of_boot(const char *kallsyms, u64 address)
{
	return address && (address == find_kernel_symbol(kallsyms, "_text") ||
			   address == find_kernel_symbol(kallsyms, "_stext"));
}

/* Finds a cached folder with the "kcore" and "kallsyms" of this boot; there may be several. */
static char *find_cached_kcore(const struct sideband_event *kernel)
{
	__autofree char *cache = cache_folder();
	__autofree char *folder = xasprintf("%s/" CACHED_KCORE "/%s", cache, kernel->build_id);
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);
	char *found = NULL;

	while (count-- > 0) {
		__autofree char *kallsyms =
			xasprintf("%s/%s/kallsyms", folder, entries[count]->d_name);

		if (!found && is_of_boot(kallsyms, kernel->address))
			found = xasprintf("%s/%s", folder, entries[count]->d_name);
		free(entries[count]);
	}
	free(entries);
	return found;
}

static int supply_from(struct capture *capture, const char *folder, bool needs_code)
{
	__autofree char *kallsyms = xasprintf("%s/kallsyms", folder);
	__autofree char *kcore = needs_code ? xasprintf("%s/kcore", folder) : NULL;

	return kernel_files_supply(capture,
				   &(struct kernel_files){ .kallsyms = kallsyms, .kcore = kcore });
}

static bool is_running(const struct sideband_event *kernel, const struct perf_file *file)
{
	__autofree char *running = read_build_id_note(KERNEL_NOTES_PATH);

	return kernel->build_id ? build_id_matches(kernel->build_id, running) :
				  is_of_this_kernel(file);
}

int perf_supply_kernel(struct capture *capture, const struct perf_file *file, const char *path,
		       bool needs_code)
{
	const struct sideband_event *kernel = find_kernel(capture);
	__autofree char *folder = xasprintf("%s/" KCORE_FOLDER, path);
	__autofree char *cached = NULL;
	bool running = kernel && is_running(kernel, file);

	if (!access(folder, F_OK))
		return supply_from(capture, folder, needs_code);
	if (kernel && kernel->build_id && (cached = find_cached_kcore(kernel)))
		return supply_from(capture, cached, needs_code);
	if (running && is_of_boot(KALLSYMS_PATH, kernel->address))
		return supply_from(capture, "/proc", needs_code && kcore_is_readable());
	/* The symbols of another boot are moved to where the kernel lay in this one. */
	cached = kernel ? find_cached(kernel->build_id, "kallsyms") : NULL;
	if (cached || (running && find_kernel_symbol(KALLSYMS_PATH, "_stext")))
		return kernel_files_supply(
			capture, &(struct kernel_files){ .kallsyms = cached ?: KALLSYMS_PATH });
	notice("the kernel of %s is not known here; %s", file->name,
	       needs_code ? "record with 'perf record --kcore', or give --vmlinux" :
			    "for its symbols, give --kallsyms or --vmlinux");
	return 0;
}
