// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Replays what the sideband says of the kernel's code, and of compiled code. */
#include <string.h>

#include "lib/base/build-id.h"
#include "lib/capture/kernel-debug-file.h"
#include "lib/image/builder.h"
#include "lib/image/history.h"
#include "lib/image/unverified.h"

#define JIT_PATH "[jit]"
/* A compiler's timestamps use another clock, and are not taken just when the code is written. */
#define JIT_SLACK_NS 1000000
/* Records and forks may repeat the same bytes any number of times, so comparing them needs a limit. */
#define MAX_COMPARED_SIZE (256 * MIB)

static struct code_file *own_file(struct image *image, struct code_file *file)
{
	*vec_push(&image->files_in_memory) = file;
	return file;
}

static struct mapping mapping_of_bytes(struct image *image, const struct sideband_event *event,
				       struct bytes bytes)
{
	const char *path = event->path ?: TRAMPOLINE_PATH;

	return (struct mapping){
		.start = event->address,
		.end = event->address + min((u64)bytes.size, U64_MAX - event->address),
		.path = path,
		.file = own_file(image, code_file_in_memory(path, bytes.data, bytes.size)),
	};
}

static void add_symbol(struct image *image, struct mapping *mapping,
		       const struct sideband_event *event)
{
	if (!event->name || !*event->name || !event->length)
		return;
	/* Names without code are still useful for samples. */
	if (!mapping->file)
		mapping->file = own_file(image, code_file_in_memory(mapping->path, NULL, 0));
	*vec_push(&mapping->file->symbols) = (struct symbol){
		.offset = event->address - mapping->start + mapping->offset,
		.size = event->length,
		.name = xstrdup(event->name),
		.rank = min(strspn(event->name, "_"), (size_t)3),
	};
}

/* Returns the process's own overlay. A forked child's starts as a copy of its parent's. */
static struct overlay *own_overlay(struct builder *builder, const struct sideband_event *event)
{
	struct space *space = builder_own_space(builder, event);
	const struct overlay *inherited = space->compiled;
	u64 clock_hz = builder->capture->header.clock_hz;
	struct overlay *overlay;

	if (inherited && space->compiler == event->pid)
		return space->compiled;
	overlay = xcalloc(1, sizeof(*overlay));
	overlay->pauses = builder->capture->header.translated;
	if (!overlay->pauses)
		overlay->slack = mul_div(JIT_SLACK_NS, clock_hz, NSEC_PER_SEC);
	*vec_push(&builder->image->compiled) = overlay;
	space->compiled = overlay;
	space->compiler = event->pid;
	if (!inherited)
		return overlay;
	space_for_each(mapping, &inherited->base)
		overlay_place(overlay, *mapping, 0);
	vec_for_each(placement, &inherited->placements.list)
		overlay_place(overlay, *placement->mapping, placement->time);
	return overlay;
}

/* The forked children that still share their parent's overlay. */
struct heirs {
	VEC(u64) pids;
};

void inherit_compiled_code(struct builder *builder, const struct sideband_event *fork)
{
	const struct space *space = history_latest(&builder->image->spaces_by_pid, fork->pid);
	struct heirs *heirs;

	if (!space || !space->compiled)
		return;
	heirs = table_record(&builder->heirs, &space->compiled, sizeof(void *), sizeof(*heirs));
	*vec_push(&heirs->pids) = fork->pid;
	*table_slot(&builder->ended, &fork->pid, sizeof(fork->pid)) = NULL;
}

/*
 * Gives each child its own copy before the parent changes @overlay. The copy is put off until now
 * because most children exec or exit first.
 */
static void part_from_heirs(struct builder *builder, const struct overlay *overlay, u64 time)
{
	struct heirs *heirs = table_get(&builder->heirs, &overlay, sizeof(void *));

	while (heirs && heirs->pids.count) {
		u64 pid = heirs->pids.items[--heirs->pids.count];
		const struct space *space = history_latest(&builder->image->spaces_by_pid, pid);

		if (space && space->compiled == overlay &&
		    !table_get(&builder->ended, &pid, sizeof(pid)))
			own_overlay(builder, &(struct sideband_event){ .time = time, .pid = pid });
	}
}

/* An empty file that represents all versions of a compiled function, or all unnamed code. */
static struct code_file *find_origin(struct builder *builder, const struct sideband_event *event)
{
	__autofree char *key =
		event->name ? xasprintf("%llx %s", event->address, event->name) : xstrdup("");
	void **file = table_slot(&builder->origins, key, strlen(key) + 1);
	struct mapping mapping = { .start = event->address, .path = JIT_PATH };
	struct sideband_event whole = *event;

	if (*file)
		return *file;
	*file = mapping.file = own_file(builder->image, code_file_in_memory(JIT_PATH, NULL, 0));
	whole.length = U32_MAX;
	add_symbol(builder->image, &mapping, &whole);
	return *file;
}

/*
 * With the software source, each patch makes a new version of the code. All versions get the same
 * origin, so that they count as one function.
 */
static void add_version(struct builder *builder, struct mapping *mapping,
			const struct sideband_event *event)
{
	struct code_file *patched =
		builder_mapping(builder, &(struct sideband_event){ .code = event->origin }).file;

	mapping->origin = patched ? NULL : find_origin(builder, event);
	*vec_push(&mapping->file->symbols) = (struct symbol){
		.offset = mapping->offset,
		.size = event->length,
		.name = xstrdup(event->name ?: JIT_PATH),
		.origin = patched ?: mapping->origin,
		.origin_offset = patched     ? event->origin_offset :
				 event->name ? 0 :
					       event->address,
	};
}

void replay_jit(struct builder *builder, const struct sideband_event *event)
{
	struct sideband_event load = *event;
	struct overlay *overlay;
	struct mapping mapping;

	load.path = JIT_PATH;
	mapping = builder_mapping(builder, &load);
	unverified_note(builder->image, builder->capture, event, NULL, &mapping);
	if (mapping.file && (builder->capture->header.translated || event->origin)) {
		add_version(builder, &mapping, event);
	} else if (mapping.file) {
		add_symbol(builder->image, &mapping, event);
	} else if (event->name) {
		/* So that a gap says which function it is. */
		__autofree char *path = xasprintf(JIT_PATH " %s", event->name);

		mapping.path = own_file(builder->image, code_file_in_memory(path, NULL, 0))->path;
	}
	overlay = own_overlay(builder, event);
	part_from_heirs(builder, overlay, event->time);
	overlay_place(overlay, mapping, event->time);
}

/* A perf.data has the build IDs in records without code, and the code from kcore in others. */
static const char *build_id_for(struct builder *builder, const struct sideband_event *event)
{
	if (event->build_id || event->time || !event->path)
		return event->build_id;
	return table_get(&builder->kernel_build_ids, event->path, strlen(event->path));
}

/* A vmlinux or a .ko is not a copy of memory: its DWARF is found as for any other ELF file. */
static bool is_copy_of_memory(const struct code_file *file)
{
	__autofree char *build_id = build_id_of(file->bytes.data, file->bytes.size);
	__autoelf Elf *elf = elf_memory((char *)file->bytes.data, file->bytes.size);

	return !build_id && !elf_has_dwarf(elf);
}

/* Places the code of @event at @time, and notes which build it is a copy of. */
static void place_kernel_code(struct builder *builder, const struct sideband_event *event,
			      struct mapping mapping, u64 time)
{
	struct code_file *file = mapping.file;
	const char *build_id = build_id_for(builder, event);
	__autofree char *key = xasprintf("%s %s", build_id ?: "", mapping.path);
	struct kernel_build **build;

	overlay_place(&builder->image->kernel, mapping, time);
	if (!file || !is_copy_of_memory(file))
		return;
	build = (struct kernel_build **)table_slot(&builder->image->kernel_builds, key,
						   strlen(key));
	if (!*build) {
		*build = xcalloc(1, sizeof(**build));
		**build = (struct kernel_build){ builder->capture, mapping.path,
						 .build_id = build_id };
	}
	file->kernel_build = *build;
	file->kernel_text = (struct load_segment){ mapping.start, mapping.start, mapping.offset,
						   mapping.end - mapping.start, true };
}

/*
 * If the kernel's code was copied at the end, it lacks what was freed earlier. Freed code is
 * therefore assumed to have been there from the start, unless its loading was recorded.
 */
static void replay_patch(struct builder *builder, const struct sideband_event *event,
			 struct table *seen_to_come)
{
	struct bytes old = event->old_bytes, new = event->new_bytes;
	u64 address = event->address, size = min(old.size, new.size);
	struct image *image = builder->image;

	if (old.size && new.size) {
		overlay_patch(&image->kernel, address, old.data, new.data,
			      min(size, U64_MAX - address), event->time);
	} else if (new.size) {
		place_kernel_code(builder, event, mapping_of_bytes(image, event, new), event->time);
		table_add(seen_to_come, &address, sizeof(address));
	} else if (old.size && !table_get(seen_to_come, &address, sizeof(address))) {
		place_kernel_code(builder, event, mapping_of_bytes(image, event, old), 0);
	}
}

static bool has_code(const struct sideband_event *event)
{
	return event->code || event->new_bytes.size;
}

static void replay_kernel(struct builder *builder, const struct sideband_event *event)
{
	struct image *image = builder->image;

	place_kernel_code(builder, event,
			  event->new_bytes.size ? mapping_of_bytes(image, event, event->new_bytes) :
						  builder_mapping(builder, event),
			  event->time);
}

static void place_kernel(struct builder *builder)
{
	const struct capture *capture = builder->capture;
	__autotable struct table seen_to_come = {};

	vec_for_each(event, &capture->events) {
		if (event->kind != SIDEBAND_KERNEL || event->time || has_code(event))
			continue;
		if (event->build_id && event->path)
			*table_slot(&builder->kernel_build_ids, event->path, strlen(event->path)) =
				(void *)event->build_id;
		replay_kernel(builder, event);
	}
	vec_for_each(event, &capture->events) {
		if (event->kind == SIDEBAND_PATCH)
			replay_patch(builder, event, &seen_to_come);
		if (event->kind == SIDEBAND_KERNEL && (event->time || has_code(event)))
			replay_kernel(builder, event);
	}
	table_free(&builder->kernel_build_ids, NULL);
}

static void name_kernel(struct builder *builder)
{
	vec_for_each(event, &builder->capture->events) {
		struct mapping *mapping;

		if (event->kind != SIDEBAND_SYMBOL)
			continue;
		mapping = overlay_find(&builder->image->kernel, event->address, event->time, NULL);
		if (mapping)
			add_symbol(builder->image, mapping, event);
	}
}

static void finish(struct builder *builder, struct overlay *overlay, u64 *budget)
{
	overlay_finish(overlay, budget);
	vec_for_each(placement, &overlay->placements.list) {
		struct region *region = builder_new_region(builder, placement->mapping);

		if (!region)
			continue;
		region->overlay = overlay;
		region->address = placement->start;
		region->origin = placement->mapping->origin;
		placement->mapping->region = region;
	}
}

void build_overlays(struct builder *builder)
{
	u64 budget = MAX_COMPARED_SIZE;

	table_free(&builder->heirs, vec_destroy);
	table_free(&builder->ended, NULL);
	table_free(&builder->origins, NULL);
	place_kernel(builder);
	finish(builder, &builder->image->kernel, &budget);
	name_kernel(builder);
	vec_for_each(overlay, &builder->image->compiled)
		finish(builder, *overlay, &budget);
	vec_for_each(space, &builder->image->spaces)
		if ((*space)->compiled)
			*vec_push(&(*space)->compiled->spaces) = *space;
}
