// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <libgen.h>

#include "lib/base/message.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/format/snapshot/devices.h"
#include "lib/format/snapshot/snapshot.h"
#include "lib/protocol/etm/etm.h"

#define SNAPSHOT_FILE	  "snapshot.ini"
#define MAX_TRACE_ENTRIES 4096

struct snapshot {
	struct capture *capture;
	char *folder;
	const char *named_file; /* the name of the one buffer to read, or NULL */
	struct ini top;
	struct ini trace;
	struct snapshot_devices devices;
	size_t nr_buffers;
};

static const struct {
	const char *format;
	const char *framing;
} formats[] = {
	{ "source_data", NULL },
	{ "coresight", "coresight" },
	{ "dstream_coresight", "dstream" },
};

static char *folder_of(const char *path)
{
	__autofree char *copy = xstrdup(path);

	while (strlen(copy) > 1 && has_suffix(copy, "/"))
		copy[strlen(copy) - 1] = '\0';
	return xstrdup(is_directory(path) ? copy : dirname(copy));
}

static const char *last_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool snapshot_is_input(const char *path)
{
	__autofree char *folder = folder_of(path);
	__autofree char *file = ini_resolve(folder, SNAPSHOT_FILE);

	return !access(path, F_OK) && !access(file, F_OK);
}

/* The next item of a list with commas, or NULL. */
static char *next_item(char **list)
{
	while (*list) {
		char *item = trim(strsep(list, ","));

		if (*item)
			return item;
	}
	return NULL;
}

static bool is_listed(const char *name, const char *list)
{
	__autofree char *copy = xasprintf("%.4096s", list);

	for (char *rest = copy, *item; (item = next_item(&rest));)
		if (!strcasecmp(item, name))
			return true;
	return false;
}

/* With one buffer, the snapshot need not say which sources write to it. */
static bool writes_to(const struct snapshot *snapshot, const struct snapshot_source *source,
		      const char *buffer)
{
	const char *buffers = ini_text(&snapshot->trace, "source_buffers", source->name);

	return buffers ? is_listed(buffer, buffers) : snapshot->nr_buffers == 1;
}

static struct snapshot_core *core_of(const struct snapshot *snapshot,
				     const struct snapshot_source *source)
{
	vec_for_each(entry, &snapshot->trace.entries) {
		if (strcasecmp(entry->section, "core_trace_sources") != 0 ||
		    strcasecmp(entry->value, source->name) != 0)
			continue;
		vec_for_each(core, &snapshot->devices.cores)
			if (!strcasecmp(core->name, entry->key))
				return core;
	}
	return NULL;
}

static void add_source(const struct snapshot *snapshot, const struct snapshot_source *source,
		       const struct snapshot_core *core, struct stream *stream)
{
	const struct snapshot_devices *devices = &snapshot->devices;
	s64 cpu = core ? core - devices->cores.items : -1;
	char *name = core ? xasprintf("%s#cpu%lld", stream->name, cpu) :
			    xasprintf("%s#id%llx", stream->name, source->trace_id);

	*vec_push(&stream->sources) = (struct stream_info){
		.file = capture_own(snapshot->capture, name),
		.protocol = etm_protocol.name,
		.cpu = cpu,
		.pid = devices->has_space_per_core ? max(cpu, 0LL) + 1 : 0,
		.trace_id = source->trace_id,
		.etm = source->settings,
	};
}

/* Several buffers of one core are separate runs. Returns whether a later run was left out. */
static bool add_sources(const struct snapshot *snapshot, const char *buffer, struct stream *stream)
{
	bool is_later_run = false;

	vec_for_each(source, &snapshot->devices.sources) {
		struct snapshot_core *core;

		if (!source->is_etm || !writes_to(snapshot, source, buffer))
			continue;
		core = core_of(snapshot, source);
		if (core && core->has_buffer) {
			is_later_run = true;
			continue;
		}
		if (core)
			core->has_buffer = true;
		add_source(snapshot, source, core, stream);
	}
	return is_later_run;
}

static int map_part(const struct snapshot *snapshot, const char *file, struct mapped_file *bytes)
{
	__autofree char *path = ini_resolve(snapshot->folder, file);

	if (!map_file(AT_FDCWD, path, 0, bytes))
		return 0;
	return fail("%s: %m; %s", path,
		    map_remedy("copy that trace buffer into the snapshot's folder"));
}

/* A buffer may have been saved in several files. */
static int map_buffer(const struct snapshot *snapshot, const char *first, char *others,
		      struct stream *stream)
{
	__autoclose int fd = -1;

	if (!others || !others[strspn(others, ", \t")])
		return map_part(snapshot, first, &stream->bytes);
	fd = scratch_create(U64_MAX);
	for (const char *file = first; fd >= 0 && file; file = next_item(&others)) {
		__cleanup(unmap_file) struct mapped_file part = {};

		if (map_part(snapshot, file, &part))
			return -1;
		if (write_all(fd, part.data, part.size))
			return scratch_failed(stream->name);
	}
	return fd < 0 || map_fd(fd, &stream->bytes) ? scratch_failed(stream->name) : 0;
}

static int take_format(const struct snapshot *snapshot, const char *section, struct stream *stream)
{
	const char *format = ini_text(&snapshot->trace, section, "format") ?: "coresight";
	size_t i = 0;

	while (i < ARRAY_SIZE(formats) && strcasecmp(formats[i].format, format) != 0)
		i++;
	if (i == ARRAY_SIZE(formats))
		return fail(
			"%s: [%.40s] has the format '%.40s'; spt reads coresight, dstream_coresight and source_data",
			snapshot->trace.path, section, format);
	if (formats[i].framing) {
		stream->info.etm = stream->sources.items->etm;
		stream->info.framing = formats[i].framing;
		return 0;
	}
	if (stream->sources.count > 1)
		return fail(
			"%s: several sources write to [%.40s], which has no frames to tell them apart; correct [source_buffers]",
			snapshot->trace.path, section);
	stream->info = *stream->sources.items;
	stream->info.file = stream->name;
	stream->info.trace_id = 0;
	vec_free(&stream->sources);
	return 0;
}

static int read_buffer(struct snapshot *snapshot, const char *section)
{
	__autofree char *files = xstrdup(ini_text(&snapshot->trace, section, "file") ?: "");
	struct capture *capture = snapshot->capture;
	char *others = files, *first = next_item(&others), *path;
	struct stream *stream;
	bool is_later_run;

	if (!first)
		return fail("%s names no file for the buffer [%.40s]; add file=NAME there",
			    snapshot->trace.path, section);
	path = capture_own(capture, ini_resolve(snapshot->folder, first));
	if (snapshot->named_file && strcmp(last_name(path), snapshot->named_file) != 0)
		return 0;
	stream = capture_new_stream(capture, path);
	stream->unsure = true;
	stream->info.file = path;
	stream->info.protocol = etm_protocol.name;
	is_later_run = add_sources(snapshot, ini_text(&snapshot->trace, section, "name") ?: section,
				   stream);
	if (is_later_run)
		notice("%s holds another run of the same core, and is left out; name that file to decode it",
		       path);
	if (!stream->sources.count) {
		capture->streams.count--;
		return 0;
	}
	return take_format(snapshot, section, stream) ?:
							map_buffer(snapshot, first, others, stream);
}

static int explain_emptiness(const struct snapshot *snapshot)
{
	if (snapshot->named_file)
		return fail(
			"%s is no buffer of ETMv4 or ETE trace in %s; name the snapshot's folder",
			snapshot->named_file, snapshot->trace.path);
	vec_for_each(source, &snapshot->devices.sources)
		if (source->is_etm)
			return fail(
				"%s gives none of its buffers to %.40s; add that under [source_buffers]",
				snapshot->trace.path, source->name);
	if (snapshot->devices.sources.count)
		return fail(
			"%s has trace of the kind '%.40s', and spt decodes only ETMv4 and ETE; try OpenCSD",
			snapshot->folder, snapshot->devices.sources.items->type);
	return fail("%s lists no trace source; add its .ini file under [device_list]",
		    snapshot->top.path);
}

static int read_buffers(struct snapshot *snapshot)
{
	const char *list = ini_text(&snapshot->trace, "trace_buffers", "buffers") ?: "";
	__autofree char *counted = xasprintf("%.4096s", list);
	__autofree char *sections = xstrdup(counted);
	size_t earlier = snapshot->capture->streams.count;

	for (char *rest = counted; next_item(&rest);)
		snapshot->nr_buffers++;
	if (!snapshot->nr_buffers)
		return fail("%s lists no buffers; add buffers=SECTION under [trace_buffers]",
			    snapshot->trace.path);
	if (snapshot->trace.entries.count > MAX_TRACE_ENTRIES || strlen(sections) < strlen(list))
		return fail(
			"%s has more than %d entries, or a list of more bytes; list fewer buffers",
			snapshot->trace.path, MAX_TRACE_ENTRIES);
	for (char *rest = sections, *section; (section = next_item(&rest));)
		if (read_buffer(snapshot, section))
			return -1;
	return snapshot->capture->streams.count > earlier ? 0 : explain_emptiness(snapshot);
}

static int read_snapshot(struct snapshot *snapshot)
{
	struct capture_header *header = &snapshot->capture->header;
	const struct ini_entry *frequency;
	const char *metadata;

	if (ini_read(&snapshot->top, ini_resolve(snapshot->folder, SNAPSHOT_FILE)))
		return -1;
	metadata = ini_text(&snapshot->top, "trace", "metadata");
	if (!metadata)
		return fail(
			"%s names no trace; add metadata=FILE under [trace], or save a snapshot with trace",
			snapshot->top.path);
	if (ini_read(&snapshot->trace, ini_resolve(snapshot->folder, metadata)) ||
	    devices_read(&snapshot->devices, &snapshot->top, snapshot->folder, snapshot->capture))
		return -1;
	header->source = "snapshot";
	header->arch = "aarch64";
	frequency = ini_find(&snapshot->trace, "timestamp", "frequency");
	if (frequency && ini_number(&snapshot->trace, frequency, &header->clock_hz))
		return -1;
	return read_buffers(snapshot);
}

int snapshot_read(struct capture *capture, const char *path)
{
	struct snapshot snapshot = { .capture = capture, .folder = folder_of(path) };
	int error;

	if (!is_directory(path) && strcasecmp(last_name(path), SNAPSHOT_FILE) != 0)
		snapshot.named_file = last_name(path);
	error = read_snapshot(&snapshot);
	devices_free(&snapshot.devices);
	ini_free(&snapshot.trace);
	ini_free(&snapshot.top);
	free(snapshot.folder);
	return error;
}
