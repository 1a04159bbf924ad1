// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/snapshot/devices.h"
#include "lib/image/space.h"

#define MAX_DEVICES 1024
/* Over all cores. */
#define MAX_DUMPS    65536
#define MAX_MAPPINGS BIT(20)

struct device_reader {
	struct snapshot_devices *devices;
	const char *folder;
	struct capture *capture;
	size_t nr_dumps;
	size_t nr_missing;
	const char *first_missing;
};

static const char *keep(struct device_reader *reader, const char *text)
{
	return capture_own(reader->capture, xstrdup(text));
}

/* Takes over @path. Snapshots are often passed on without their large or secret files. */
static const char *look_for(struct device_reader *reader, char *path, struct stat *status)
{
	capture_own(reader->capture, path);
	if (!stat(path, status) && S_ISREG(status->st_mode))
		return path;
	*status = (struct stat){};
	if (!reader->nr_missing++)
		reader->first_missing = path;
	return path;
}

/* Takes the section that @entries begins. */
static int read_dump(struct device_reader *reader, const struct ini *section,
		     struct snapshot_core *core)
{
	const struct ini_entry *first = section->entries.items;
	const struct ini_entry *address = ini_find(section, first->section, "address");
	const struct ini_entry *offset = ini_find(section, first->section, "offset");
	const struct ini_entry *length = ini_find(section, first->section, "length");
	const char *file = ini_text(section, first->section, "file");
	struct memory_dump dump = {};
	struct stat status;

	if (!file || !address)
		return fail("%s:%zu: [%.40s] has no %s; add it, or remove that section",
			    section->path, first->line, first->section, file ? "address" : "file");
	if (++reader->nr_dumps > MAX_DUMPS)
		return fail(
			"%s:%zu: the snapshot has more memory dumps than the limit of %d; join some",
			section->path, first->line, MAX_DUMPS);
	if (ini_number(section, address, &dump.address) ||
	    (offset && ini_number(section, offset, &dump.offset)) ||
	    (length && ini_number(section, length, &dump.length)))
		return -1;
	dump.path = look_for(reader, ini_resolve(reader->folder, file), &status);
	dump.exists = status.st_mode;
	if (!dump.length && dump.offset < (u64)status.st_size)
		dump.length = status.st_size - dump.offset;
	*vec_push(&core->dumps) = dump;
	return 0;
}

static int read_core(struct device_reader *reader, const struct ini *ini, const char *name)
{
	struct snapshot_core *core = vec_push(&reader->devices->cores);
	struct ini section = *ini;

	*core = (struct snapshot_core){ .name = keep(reader, name) };
	for (size_t first = 0, end = 0; first < ini->entries.count; first = end) {
		struct ini_entry *entries = ini->entries.items;

		while (end < ini->entries.count && entries[end].section == entries[first].section)
			end++;
		section.entries.items = entries + first;
		section.entries.count = end - first;
		if (!strncasecmp(entries[first].section, "dump", strlen("dump")) &&
		    read_dump(reader, &section, core))
			return -1;
	}
	return 0;
}

static int read_registers(const struct ini *ini, struct snapshot_source *source)
{
	struct etm_settings *settings = &source->settings;
	const struct {
		const char *name;
		u64 *value;
		bool is_needed;
	} registers[] = {
		{ "TRCCONFIGR", &settings->trcconfigr, true },
		{ "TRCIDR0", &settings->trcidr0, true },
		{ "TRCIDR2", &settings->trcidr2, true },
		{ "TRCIDR8", &settings->trcidr8, false },
		{ "TRCDEVARCH", &settings->trcdevarch, false },
		{ "TRCTRACEIDR", &source->trace_id, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		const struct ini_entry *entry = ini_find(ini, "regs", registers[i].name);

		if (!entry && registers[i].is_needed)
			return fail(
				"%s has no %s, without which its trace cannot be read; add it under [regs]",
				ini->path, registers[i].name);
		if (entry && ini_number(ini, entry, registers[i].value))
			return -1;
	}
	source->trace_id &= 0x7f;
	return 0;
}

static int read_source(struct device_reader *reader, const struct ini *ini, const char *name)
{
	const char *type = ini_text(ini, "device", "type") ?: "";
	struct snapshot_source *source = vec_push(&reader->devices->sources);
	bool is_ete = !strncasecmp(type, "ETE", strlen("ETE"));

	*source = (struct snapshot_source){
		.name = keep(reader, name),
		.type = keep(reader, type),
		.is_etm = is_ete || !strncasecmp(type, "ETM4", strlen("ETM4")) ||
			  !strncasecmp(type, "ETMv4", strlen("ETMv4")),
		.settings.trcdevarch = is_ete ? TRCDEVARCH_ETE : 0,
	};
	return source->is_etm ? read_registers(ini, source) : 0;
}

static int read_device(struct device_reader *reader, const char *file)
{
	__cleanup(ini_free) struct ini ini = {};
	const char *name, *class, *path;
	struct stat status;

	path = look_for(reader, ini_resolve(reader->folder, file), &status);
	if (!status.st_mode)
		return 0;
	if (ini_read(&ini, xstrdup(path)))
		return -1;
	name = ini_text(&ini, "device", "name");
	class = ini_text(&ini, "device", "class") ?: "";
	if (!name)
		return fail("%s gives its device no name; add name=NAME under [device]", path);
	if (!strcasecmp(class, "core"))
		return read_core(reader, &ini, name);
	return strcasecmp(class, "trace_source") ? 0 : read_source(reader, &ini, name);
}

static bool have_same_dumps(const struct snapshot_core *core, const struct snapshot_core *other)
{
	for (size_t i = 0; core->dumps.count == other->dumps.count; i++) {
		const struct memory_dump *a, *b;

		if (i == core->dumps.count)
			return true;
		a = &core->dumps.items[i];
		b = &other->dumps.items[i];
		if (a->address != b->address || a->offset != b->offset || a->length != b->length ||
		    strcmp(a->path, b->path) != 0)
			break;
	}
	return false;
}

/* Maps in reverse: a later mapping replaces an earlier one, but the first dump must win. */
static void map_dumps(struct capture *capture, const struct snapshot_core *core, u64 pid)
{
	for (size_t i = core->dumps.count; i--;) {
		const struct memory_dump *dump = &core->dumps.items[i];

		*vec_push(&capture->events) = (struct sideband_event){
			.kind = SIDEBAND_MMAP,
			.pid = pid,
			.address = dump->address,
			.length = dump->length,
			.offset = dump->offset,
			.path = dump->path,
			.code = dump->exists ? dump->path : NULL,
		};
	}
}

/* A core has several dumps for one address if its exception levels or security states differ there. */
static bool warn_of_overlap(const struct snapshot_core *core)
{
	__cleanup(space_free) struct space space = {};

	vec_for_each(dump, &core->dumps) {
		struct mapping mapping = { .start = dump->address,
					   .end = dump->address + dump->length,
					   .path = dump->path };

		if (!dump->exists || mapping.end <= mapping.start)
			continue;
		if (space_conflicts(&space, &mapping)) {
			notice("warning: %s overlaps an earlier memory dump of %s, which is used at every exception level; where this one ran, the flow may be wrong",
			       dump->path, core->name);
			return true;
		}
		space_map(&space, mapping);
	}
	return false;
}

/* Shared memory is often listed under one core only, so each core also sees the others' dumps. */
static int map_memory(struct device_reader *reader, const struct ini *snapshot)
{
	struct snapshot_devices *devices = reader->devices;
	const struct snapshot_core *model = NULL;

	vec_for_each(core, &devices->cores) {
		if (!core->dumps.count)
			continue;
		devices->has_space_per_core |= model && !have_same_dumps(core, model);
		model = core;
	}
	vec_for_each(core, &devices->cores)
		if (warn_of_overlap(core))
			break;
	if (!devices->has_space_per_core) {
		if (model)
			map_dumps(reader->capture, model, 0);
		return 0;
	}
	if (reader->nr_dumps * devices->cores.count > MAX_MAPPINGS)
		return fail(
			"%s: its cores times their memory dumps are over the limit of %llu; list fewer",
			snapshot->path, MAX_MAPPINGS);
	for (size_t pid = 1; pid <= devices->cores.count; pid++) {
		vec_for_each(core, &devices->cores)
			if (core != &devices->cores.items[pid - 1])
				map_dumps(reader->capture, core, pid);
		map_dumps(reader->capture, &devices->cores.items[pid - 1], pid);
	}
	return 0;
}

int devices_read(struct snapshot_devices *devices, const struct ini *snapshot, const char *folder,
		 struct capture *capture)
{
	struct device_reader reader = { devices, folder, .capture = capture };
	size_t count = 0;

	vec_for_each(entry, &snapshot->entries) {
		if (strcasecmp(entry->section, "device_list") != 0)
			continue;
		if (++count > MAX_DEVICES)
			return fail("%s lists more devices than the limit of %d; list fewer",
				    snapshot->path, MAX_DEVICES);
		if (read_device(&reader, entry->value))
			return -1;
	}
	if (reader.nr_missing)
		notice("warning: the snapshot lists %s, which is missing%s; copy what the trace needs into its folder",
		       reader.first_missing, reader.nr_missing > 1 ? ", as are others" : "");
	return map_memory(&reader, snapshot);
}

void devices_free(struct snapshot_devices *devices)
{
	vec_free_each(&devices->cores, core, vec_free(&core->dumps));
	vec_free(&devices->sources);
}
