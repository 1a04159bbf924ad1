// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/capture/task-event.h"
#include "lib/format/crash/module-history.h"
#include "lib/format/perf/clock.h"
#include "lib/protocol/table.h"

/* A module's core or init text, and when it was loaded. A time of 0 means no limit on that side. */
struct text_range {
	u64 address;
	u64 size;
	u64 from;
	u64 until;
};

struct replay {
	struct module_history *history;
	VEC(struct module_file) files;
	struct table told; /* the builds that have been warned of */
};

static struct text_range range_of(const struct changed_module *module, int text)
{
	const struct simple_pt_module *facts = &module->facts;
	struct text_range range = { facts->text, facts->text_size, facts->loaded, facts->freed };

	if (text == MODULE_INIT)
		range = (struct text_range){ facts->init, facts->init_size, facts->loaded,
					     facts->init_freed };
	range.size = min(range.size, U64_MAX - range.address);
	return range;
}

static bool overlaps(struct text_range range, u64 address, u64 size)
{
	return range.size && size &&
	       (address - range.address < range.size || range.address - address < size);
}

bool module_history_note_stream(struct module_history *history, const struct stream_info *stream,
				struct clock_pair *pair)
{
	const struct protocol *protocol = protocol_named(stream->protocol);
	u64 latest = 0;

	/* A crash leaves no clock pairs that could relate another clock to the kernel's. */
	history->lacks_time |=
		!protocol || !protocol->has_kernel_times || !protocol->has_kernel_times(stream);
	vec_for_each(module, &history->modules) {
		history->lacks_time |= *module->facts.name && !module->facts.size;
		latest = max(latest, module->facts.freed ?: module->facts.loaded);
	}
	*pair = (struct clock_pair){ stream->file, latest, latest };
	return !history->lacks_time && needs_clock_pair(latest);
}

u64 module_history_since(const struct module_history *history, u64 address, u64 size)
{
	u64 since = history->forgotten;
	bool was_reused = since;

	vec_for_each(module, &history->modules) {
		for (int text = 0; text < NR_MODULE_TEXTS; text++) {
			struct text_range range = range_of(module, text);

			if (!overlaps(range, address, size))
				continue;
			since = max(since, range.until ? range.until + 1 : range.from);
			was_reused |= range.until != 0;
		}
	}
	if (history->lacks_time)
		return was_reused ? U64_MAX : 0;
	return since;
}

/* Without times, code can be used only where no other module's has been. */
static bool is_ambiguous(const struct module_history *history, struct text_range range)
{
	size_t count = 0;

	vec_for_each(module, &history->modules)
		for (int text = 0; text < NR_MODULE_TEXTS; text++)
			count += overlaps(range_of(module, text), range.address, range.size);
	return history->lacks_time && count > 1;
}

static bool lacks_code(const struct module_history *history, struct text_range range)
{
	return range.size && (history->knows_end ? range.until : range.from);
}

static void add_hole(const struct module_history *history, struct text_range range, u64 time)
{
	history->add_event(history->context, &(struct sideband_event){
						     .kind = SIDEBAND_KERNEL,
						     .time = time,
						     .address = range.address,
						     .length = range.size,
						     .path = FREED_PATH,
					     });
}

static void add_functions(const struct module_history *history, const struct loaded_module *loaded,
			  const struct sideband_event *code)
{
	vec_for_each(function, &loaded->functions)
		if (function->address - code->address < code->new_bytes.size && *function->name)
			history->add_event(history->context, &(struct sideband_event){
								     .kind = SIDEBAND_SYMBOL,
								     .time = code->time,
								     .address = function->address,
								     .length = function->size,
								     .name = function->name,
							     });
}

/* @loaded is empty if the module's file was not given. */
static void add_text(const struct module_history *history, const struct changed_module *module,
		     int text, const struct loaded_module *loaded)
{
	__autofree char *path = xasprintf("[%s]", module->facts.name);
	struct text_range range = range_of(module, text);
	struct sideband_event code = {
		.kind = SIDEBAND_KERNEL,
		.time = history->lacks_time ? 0 :
			range.from	    ?:
					      history->forgotten,
		.address = range.address,
		.length = range.size,
		.path = path,
		.build_id = strcmp(module->build_id, "-") ? module->build_id : NULL,
	};

	if (lacks_code(history, range)) {
		if (!is_ambiguous(history, range))
			code.new_bytes = (struct bytes){ loaded->texts[text].bytes,
							 loaded->texts[text].size };
		history->add_event(history->context, &code);
		add_functions(history, loaded, &code);
	}
	if (range.size && range.until && !history->lacks_time)
		add_hole(history, range, range.until);
}

static bool is_file_of(const struct module_file *file, const struct changed_module *module)
{
	return !strcmp(file->name, module->facts.name) && !strcmp(file->build_id, module->build_id);
}

static const struct module_file *find_file(const struct replay *replay,
					   const struct changed_module *module)
{
	vec_for_each(file, &replay->files)
		if (is_file_of(file, module))
			return file;
	return NULL;
}

/* Records the module's global functions, which a module that is loaded later may call. */
static void export_functions(struct host_kernel *kernel, const struct loaded_module *loaded)
{
	vec_for_each(function, &loaded->functions) {
		const u8 *code = loaded_module_bytes(loaded, function->address, function->size);

		if (function->global && code)
			host_kernel_add_function(kernel, function->name, function->address,
						 (struct bytes){ code, function->size });
	}
}

static void warn_once(struct replay *replay, const struct changed_module *module, bool has_file)
{
	__autofree char *build = xasprintf("%s %s", module->facts.name, module->build_id);

	if (table_add(&replay->told, build, strlen(build)))
		notice("warning: the module %s (build ID %s) was %s after the trace began, %s",
		       module->facts.name, module->build_id,
		       replay->history->knows_end ? "unloaded" : "loaded",
		       has_file ?
			       "where another has been too, and the trace has no times to tell them apart" :
			       "so its code is unknown; give its file with --elf");
}

static int replay_module(struct replay *replay, const struct changed_module *module)
{
	__cleanup(loaded_module_free) struct loaded_module loaded = {};
	const struct module_file *file = find_file(replay, module);
	struct module_history *history = replay->history;
	struct text_range core = range_of(module, MODULE_CORE);

	if (file && (module_file_load(file, &module->facts, &loaded) ||
		     module_patch(&loaded, &module->facts, &history->kernel)))
		return -1;
	if (lacks_code(history, core) && (!file || is_ambiguous(history, core)))
		warn_once(replay, module, file);
	export_functions(&history->kernel, &loaded);
	for (int text = 0; text < NR_MODULE_TEXTS; text++)
		add_text(history, module, text, &loaded);
	return 0;
}

/* Refuses a file that was rebuilt since the crash: it might decode, but wrongly. */
static int check_file(const struct module_history *history, const struct module_file *file)
{
	const struct changed_module *namesake = NULL;

	vec_for_each(module, &history->modules) {
		if (is_file_of(file, module))
			return 0;
		if (!strcmp(file->name, module->facts.name))
			namesake = module;
	}
	if (namesake)
		return fail(
			"%s has the build ID %s, but the %s that ran had %s; give that one's file",
			file->path, file->build_id, namesake->facts.name, namesake->build_id);
	notice("%s is not needed: no module %s is listed as loaded or unloaded during the trace",
	       file->path, file->name);
	return 0;
}

/* Marks each range as empty at time 0. Otherwise its first code would be used for earlier times. */
static void add_first_holes(const struct module_history *history)
{
	vec_for_each(module, &history->modules)
		for (int text = 0; text < NR_MODULE_TEXTS; text++)
			if (lacks_code(history, range_of(module, text)))
				add_hole(history, range_of(module, text), 0);
}

int module_history_replay(struct module_history *history, const struct module_paths *files)
{
	struct replay replay = { .history = history };
	int error = 0;

	vec_for_each(path, &files->list) {
		struct module_file *file = error ? NULL : vec_push(&replay.files);

		error = error ?: module_file_open(file, *path) ?: check_file(history, file);
	}
	vec_sort_by(&history->modules, facts.loaded);
	add_first_holes(history);
	vec_for_each(module, &history->modules)
		if (!error && *module->facts.name)
			error = replay_module(&replay, module);

	vec_free_each(&replay.files, file, module_file_close(file));
	table_free(&replay.told, NULL);
	return error;
}

void module_history_free(struct module_history *history)
{
	vec_free(&history->modules);
	host_kernel_free(&history->kernel);
}
