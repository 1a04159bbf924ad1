// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Builds an image by replaying the sideband. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/kernel-debug-file.h"
#include "lib/image/builder.h"
#include "lib/image/history.h"
#include "lib/image/unverified.h"

static struct code_file *open_file(struct image *image, int directory, const char *location,
				   int flags, const char *path)
{
	__autofree char *key = xasprintf("%d/%s", directory, location);
	void **file = table_slot(&image->files, key, strlen(key));

	if (!*file)
		*file = code_file_open(directory, location, flags, path);
	return *file;
}

static int map_named(struct space *space, struct code_file *file, u64 address, u64 offset, u64 size)
{
	if (address + size <= address)
		return fail("%s would end past the last address; give a lower one", file->path);
	space_map(space,
		  (struct mapping){ address, address + size, offset, file->path, .file = file });
	return 0;
}

static struct code_file *open_named(struct image *image, const char *path)
{
	struct code_file *file = open_file(image, AT_FDCWD, path, 0, path);

	if (file && file->bytes.size)
		return file;
	if (file)
		notice("error: %s is empty; name the file that held the traced code", path);
	else
		notice("error: %s: %m; %s", path,
		       map_remedy("name the file that held the traced code"));
	return NULL;
}

static int add_segments(struct image *image, const char *path, u64 bias, bool firmware)
{
	struct code_file *file = open_named(image, path);
	__autovec struct load_segments segments = {};

	if (!file)
		return -1;
	if (code_file_segments(file, &segments) || !segments.list.count)
		return fail(
			"%s is not a whole ELF program or library; give bare code as --raw FILE@ADDRESS",
			path);
	vec_for_each(segment, &segments.list) {
		if (segment->size > file->bytes.size - min(segment->offset, (u64)file->bytes.size))
			return fail("%s is truncated at %zu bytes, inside a segment; copy it again",
				    path, file->bytes.size);
		if (map_named(firmware ? &image->firmware : &image->everywhere, file,
			      (firmware ? segment->physical_address : segment->address) + bias,
			      segment->offset, segment->size))
			return -1;
	}
	return 0;
}

int image_add_elf(struct image *image, const char *path, u64 bias)
{
	return add_segments(image, path, bias, false);
}

int image_add_firmware(struct image *image, const char *path, u64 base)
{
	return add_segments(image, path, base, true);
}

int image_add_raw(struct image *image, const char *path, u64 address)
{
	struct code_file *file = open_named(image, path);

	return file ? map_named(&image->everywhere, file, address, 0, file->bytes.size) : -1;
}

static void take_symbols_from(struct code_file *file, const char *symbols)
{
	free(file->location);
	file->location = xstrdup(symbols);
}

int image_add_symbols(struct image *image, const char *path, const char *symbols)
{
	if (access(symbols, R_OK))
		return fail("%s: %m; name the file that has the symbols of %s", symbols, path);
	take_symbols_from(open_named(image, path), symbols);
	return 0;
}

static struct thread *make_thread(struct image *image, const struct sideband_event *event,
				  const char *comm, u32 id)
{
	struct thread *thread = xcalloc(1, sizeof(*thread));

	*thread = (struct thread){ .id = id, .pid = event->pid, .tid = event->tid };
	snprintf(thread->comm, sizeof(thread->comm), "%s", comm ?: "");
	make_printable(thread->comm);
	*vec_push(&image->threads) = thread;
	return thread;
}

static struct thread *new_thread(struct image *image, const struct sideband_event *event,
				 const char *comm, u32 id)
{
	struct thread *thread = make_thread(image, event, comm, id);

	history_set(&image->threads_by_tid, event->tid, event->time, thread);
	return thread;
}

static struct thread *find_thread(struct image *image, const struct sideband_event *event)
{
	struct thread *thread = history_latest(&image->threads_by_tid, event->tid);

	if (!event->tid)
		return &image->unknown_thread;
	if (thread && thread->pid == event->pid)
		return thread;
	return new_thread(image, event, NULL, image->nr_threads++);
}

/* After an exec or a change of name, makes @new the current thread of any CPU that runs @old. */
static void replace_thread(struct builder *builder, const struct thread *old, struct thread *new,
			   u64 time)
{
	struct table *running = &builder->image->threads_by_cpu;

	vec_for_each(stream, &builder->capture->streams) {
		const struct thread *thread;

		/* Streams are all per CPU or all per thread, and the latter can be very many. */
		if (stream->info.cpu < 0)
			break;
		thread = history_latest(running, stream->info.cpu);
		if (thread && thread == old)
			history_set(running, stream->info.cpu, time, new);
	}
}

static struct space *new_space(struct builder *builder, const struct sideband_event *event,
			       const struct space *original)
{
	struct space *space = xcalloc(1, sizeof(*space));
	struct image *image = builder->image;

	*vec_push(&image->spaces) = space;
	space->id = image->spaces.count;
	if (original)
		space_copy(space, original);
	*table_slot(&builder->owners, &space->id, sizeof(space->id)) =
		(void *)(size_t)(event->pid + 1);
	history_set(&image->spaces_by_pid, event->pid, event->time, space);
	return space;
}

struct space *builder_own_space(struct builder *builder, const struct sideband_event *event)
{
	struct space *space = history_latest(&builder->image->spaces_by_pid, event->pid);

	if (space &&
	    (size_t)table_get(&builder->owners, &space->id, sizeof(space->id)) == event->pid + 1)
		return space;
	return new_space(builder, event, space);
}

static struct code_file *open_code(struct builder *builder, const struct sideband_event *event)
{
	const struct capture *capture = builder->capture;
	struct code_file *file;

	if (builder->error || !event->code ||
	    table_get(&builder->unreadable, event->code, strlen(event->code)))
		return NULL;
	file = open_file(builder->image, capture->code_directory, event->code, capture->code_flags,
			 event->path ?: event->code);
	if (!file && errno == ENOMEM) {
		builder->error = fail("cannot read %s: %m; %s", event->path ?: event->code,
				      map_remedy(NULL));
		return NULL;
	}
	if (!file) {
		notice("cannot read the code of %s from %s: %m", event->path ?: "a mapping",
		       event->code);
		*table_slot(&builder->unreadable, event->code, strlen(event->code)) = builder;
		return NULL;
	}
	if (event->symbols)
		take_symbols_from(file, event->symbols);
	file->debug_file = event->debug_file ?: file->debug_file;
	file->debug_symbols = event->debug_symbols ?: file->debug_symbols;
	return file;
}

/* Guesses whether KPTI is on. Without it, the page after one process's table may be another's. */
static bool page_tables_are_paired(const struct capture *capture)
{
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_MMAP && event->page_table & KPTI_USER_HALF)
			return false;
	return true;
}

/* From the time of @event on, its page table identifies its thread and address space. */
static void assign_page_table(struct builder *builder, const struct sideband_event *event)
{
	struct image *image = builder->image;
	struct space *space = history_latest(&image->spaces_by_pid, event->pid);
	struct thread *thread = find_thread(image, event);
	u64 pair = builder->paired_page_tables ? KPTI_USER_HALF : 0;

	for (u64 key = page_table_key(event->page_table & ~pair);
	     key <= page_table_key(event->page_table | pair); key++) {
		history_set(&image->threads_by_page_table, key, event->time, thread);
		history_set(&image->spaces_by_page_table, key, event->time, space);
	}
}

struct mapping builder_mapping(struct builder *builder, const struct sideband_event *event)
{
	return (struct mapping){
		.start = event->address,
		.end = event->address + min(event->length, U64_MAX - event->address),
		.offset = event->offset,
		.path = event->path ?: "[anon]",
		.file = open_code(builder, event),
	};
}

struct region *builder_new_region(struct builder *builder, const struct mapping *mapping)
{
	struct image *image = builder->image;
	u32 size = mapping_known_size(mapping);
	struct region *region;

	if (!size)
		return NULL;
	region = xcalloc(1, sizeof(*region));
	*vec_push(&image->regions) = region;
	*region = (struct region){ image->regions.count, size, mapping->offset,
				   .file = mapping->file };
	return region;
}

/* Mappings of the same part of a file share a region, if @layer and @copy are equal too. */
static struct region *find_region(struct builder *builder, const struct mapping *mapping, u64 layer,
				  u64 copy)
{
	u64 key[] = { (size_t)mapping->file, mapping->offset, mapping_known_size(mapping), layer,
		      copy };
	void **region = table_slot(&builder->regions, key, sizeof(key));

	if (!*region)
		*region = builder_new_region(builder, mapping);
	return *region;
}

/* For the mappings that hold any address from @first to @last. */
static void assign_regions(struct builder *builder, struct space *space, u64 first, u64 last)
{
	/* Spaces that are visible at the same time must not share a region. */
	u64 layer = space == &builder->image->everywhere ? 1 :
		    space == &builder->image->firmware	 ? 2 :
							   0;
	const struct mapping *mapping;

	while ((mapping = space_from(space, first)) && mapping->start <= last) {
		const struct region *region;
		u64 elsewhere;

		first = mapping->end;
		if (mapping->region || !mapping_known_size(mapping))
			continue;
		region = find_region(builder, mapping, layer, 0);
		/* If a space maps the same part of a file twice, the second gets its own region. */
		if (space_locate(space, region->id, &elsewhere))
			region = find_region(builder, mapping, layer, mapping->end);
		space_set_region(space, mapping, region);
	}
}

/*
 * A mapping that replaces nothing is added to the process's current space, as if it had always been
 * there. That needs few spaces, and tolerates a trace whose clock lags behind the sideband's.
 */
static void replay_mmap(struct builder *builder, const struct sideband_event *event)
{
	struct image *image = builder->image;
	struct space *space = history_latest(&image->spaces_by_pid, event->pid);
	struct mapping mapping = builder_mapping(builder, event);

	if (mapping.start == mapping.end)
		return;
	unverified_note(image, builder->capture, event, space, &mapping);
	/* A mapping that is replaced at time 0 never ran, so it needs no space of its own. */
	if (space && event->time && space_conflicts(space, &mapping))
		space = new_space(builder, event, space);
	else
		space = builder_own_space(builder, event);
	space_map(space, mapping);
	/* It may have been joined to its neighbours, or have cut them short. */
	mapping = *space_find(space, mapping.start);
	assign_regions(builder, space, mapping.start - !!mapping.start, mapping.end);
	if (event->page_table)
		assign_page_table(builder, event);
}

static void replay_fork(struct image *image, const struct sideband_event *event)
{
	const struct thread *parent = history_latest(&image->threads_by_tid, event->parent_tid);

	new_thread(image, event, event->comm ?: parent ? parent->comm : NULL, image->nr_threads++);
	if (event->pid != event->parent_pid)
		history_set(&image->spaces_by_pid, event->pid, event->time,
			    history_latest(&image->spaces_by_pid, event->parent_pid));
}

/* Finds a task that has a name but no ID: the idle task, or one in another PID namespace. */
static struct thread *find_stranger(struct builder *builder, const struct sideband_event *event)
{
	void **thread = table_slot(&builder->strangers, event->comm, strlen(event->comm));

	if (!*thread)
		*thread = make_thread(builder->image, event, event->comm,
				      builder->image->nr_threads++);
	return *thread;
}

static void replay_switch(struct builder *builder, const struct sideband_event *event)
{
	bool is_stranger = !event->tid && !event->other_tid && event->comm;
	struct image *image = builder->image;

	image->has_guests |= event->guest;
	history_set(&image->switches_by_cpu, event->cpu, event->time, (void *)event);
	history_set(&image->threads_by_cpu, event->cpu, event->time,
		    is_stranger ? find_stranger(builder, event) : find_thread(image, event));
}

static void replay(struct builder *builder, const struct sideband_event *event)
{
	struct image *image = builder->image;
	const struct thread *old = history_latest(&image->threads_by_tid, event->tid);

	switch (event->kind) {
	case SIDEBAND_EXEC:
		new_space(builder, event, NULL);
		replace_thread(builder, old,
			       new_thread(image, event, event->comm, image->nr_threads++),
			       event->time);
		break;
	case SIDEBAND_COMM:
		replace_thread(
			builder, old,
			new_thread(image, event, event->comm, old ? old->id : image->nr_threads++),
			event->time);
		break;
	case SIDEBAND_FORK:
		replay_fork(image, event);
		if (event->pid != event->parent_pid)
			inherit_compiled_code(builder, event);
		break;
	case SIDEBAND_EXIT:
		if (builder->heirs.count && event->pid == event->tid)
			*table_slot(&builder->ended, &event->pid, sizeof(event->pid)) = builder;
		break;
	case SIDEBAND_MMAP:
		replay_mmap(builder, event);
		break;
	case SIDEBAND_JIT:
		replay_jit(builder, event);
		break;
	case SIDEBAND_SWITCH:
		if (event->page_table)
			assign_page_table(builder, event);
		else
			replay_switch(builder, event);
		break;
	case SIDEBAND_LOST:
		builder->lost_events += event->count;
		break;
	default:
		break;
	}
}

int image_build(struct image *image, const struct capture *capture)
{
	struct builder builder = { .image = image, .capture = capture };

	image->nr_threads = 1;
	builder.paired_page_tables = page_tables_are_paired(capture);
	assign_regions(&builder, &image->everywhere, 0, U64_MAX);
	assign_regions(&builder, &image->firmware, 0, U64_MAX);
	vec_for_each(event, &capture->events)
		replay(&builder, event);
	build_overlays(&builder);
	image->firmware.id = image->spaces.count + 1;
	if (builder.lost_events)
		notice("warning: the recording lost %llu sideband record%s; some code or threads may be wrong",
		       builder.lost_events, plural(builder.lost_events));
	table_free(&builder.owners, NULL);
	table_free(&builder.unreadable, NULL);
	table_free(&builder.regions, NULL);
	table_free(&builder.strangers, NULL);
	return builder.error;
}

void image_free(struct image *image)
{
	vec_for_each(space, &image->spaces) {
		space_free(*space);
		free(*space);
	}
	vec_free(&image->spaces);
	vec_free_each(&image->threads, thread, free(*thread));
	vec_free_each(&image->regions, region, free(*region));
	space_free(&image->everywhere);
	space_free(&image->firmware);
	vec_for_each(overlay, &image->compiled) {
		overlay_free(*overlay);
		free(*overlay);
	}
	vec_free(&image->compiled);
	vec_free_each(&image->files_in_memory, file, code_file_free(*file));
	overlay_free(&image->kernel);
	unverified_free(image);
	history_free(&image->switches_by_cpu);
	history_free(&image->spaces_by_pid);
	history_free(&image->threads_by_tid);
	history_free(&image->threads_by_cpu);
	history_free(&image->threads_by_page_table);
	history_free(&image->spaces_by_page_table);
	table_free(&image->files, code_file_free);
	table_free(&image->kernel_builds, kernel_build_free);
}
