// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Replays a history, and writes "jit" records. Each record is a version: the bytes that a whole
 * function, or a range without a name, has from some time on. An instruction joins the version at
 * its address unless their bytes conflict. Then a new version begins, with all of the old one that
 * is still valid.
 */
#include "lib/capture/jitdump.h"
#include "record/software/history.h"

#define NAMELESS_SIZE	  CODE_PAGE_SIZE
#define MAX_FUNCTION_SIZE (16 * MIB)

/* Functions and versions are numbered from 1. */
struct replayed_page {
	struct known_instructions known;
	u32 functions[CODE_PAGE_SIZE];
	u32 versions[CODE_PAGE_SIZE];
};

struct code_version {
	u64 start;
	u64 end;
	u64 time;
	size_t offset; /* in the replay's bytes */
	u32 function;
	u32 earlier; /* the version that it replaces, if one that counts; else 0 */
};

struct replay {
	const struct jit_history *history;
	struct table pages;
	u64 last_address; /* these two remember the latest look-up */
	struct replayed_page *last_page;

	struct jit_functions functions; /* those of the jitdump and of the map; then the patches */
	struct lines map;
	size_t nr_dumped, nr_listed;
	size_t next_dumped, next_listed; /* the first that were not yet written at this date */

	bool has_late_names; /* code changed before the map named it */

	u64 time;
	VEC(struct code_version) versions;
	VEC(u8) bytes;
	VEC(bool) is_used; /* for each of those */
};

/* NULL unless an instruction ever touches that page. */
static struct replayed_page *page_at(struct replay *replay, u64 address)
{
	address = page_start(address);
	if (address != replay->last_address || !replay->last_page)
		replay->last_page = table_get(&replay->pages, &address, sizeof(address));
	replay->last_address = address;
	return replay->last_page;
}

static void make_page(struct replay *replay, u64 address)
{
	address = page_start(address);
	if (!page_at(replay, address))
		*table_slot(&replay->pages, &address, sizeof(address)) =
			xcalloc(1, sizeof(struct replayed_page));
}

static void place_function(struct replay *replay, size_t index)
{
	const struct jit_function *function = &replay->functions.list.items[index];
	u64 end = function->address + min(function->size, MAX_FUNCTION_SIZE);

	for (u64 at = function->address; at < end;) {
		struct replayed_page *page = page_at(replay, at);
		u64 stop = at + min(end - at, CODE_PAGE_SIZE - page_offset(at));

		for (; page && at < stop; at++)
			page->functions[page_offset(at)] = index + 1;
		at = stop;
	}
}

/* The record of a move has no name, but tells where the function's first record has its code. */
static void name_moved_functions(struct jit_functions *functions)
{
	struct table names = {};

	vec_for_each(function, &functions->list) {
		void **name = table_slot(&names, &function->offset, sizeof(function->offset));

		function->name = function->name ?: *name;
		*name = (void *)function->name;
	}
	table_free(&names, NULL);
}

static void read_names(struct replay *replay, struct mapped_file *dump)
{
	const struct jit_history *history = replay->history;
	__autofree char *fault = NULL;

	if (history->dump >= 0 && !map_fd(history->dump, dump))
		jitdump_parse(&replay->functions, dump->data, dump->size);
	name_moved_functions(&replay->functions);
	replay->next_listed = replay->nr_dumped = replay->functions.list.count;
	if (history->map >= 0 && !lseek(history->map, 0, SEEK_SET)) {
		fault = lines_read(&replay->map, "the perf map", history->map, MAX_TEXT_FILE_SIZE);
		if (!fault)
			perf_map_parse(&replay->functions, &replay->map);
	}
	replay->nr_listed = replay->functions.list.count;
	/* Code that has no name yet gets the first name that it will have later. */
	for (size_t i = replay->nr_listed; i--;)
		place_function(replay, i);
}

static void take_date(struct replay *replay, const struct history_date *date)
{
	const struct jit_function *functions = replay->functions.list.items;
	u64 now = replay->functions.arch_clock ? date->ticks : date->monotonic_ns;

	replay->time = date->epoch;
	while (replay->next_dumped < replay->nr_dumped &&
	       functions[replay->next_dumped].timestamp <= now)
		place_function(replay, replay->next_dumped++);
	while (replay->next_listed < replay->nr_listed &&
	       (u64)(functions[replay->next_listed].name - replay->map.text) < date->map_size)
		place_function(replay, replay->next_listed++);
}

static bool is_in_function(struct replay *replay, u64 address, u32 function, u64 member)
{
	const struct replayed_page *page = page_at(replay, address);

	return page && page->functions[page_offset(address)] == function &&
	       (function || address / NAMELESS_SIZE == member / NAMELESS_SIZE);
}

/* Fails if the version has no place for the instruction at @address, or has other bytes there. */
static bool join_version(struct replay *replay, const struct code_version *version, u64 address)
{
	const struct known_instructions *known = &page_at(replay, address)->known;
	size_t length = known->lengths[page_offset(address)];
	size_t offset = version->offset + (address - version->start);
	const u8 *bytes = known->bytes + page_offset(address);

	if (address + length > version->end)
		return false;
	for (size_t i = 0; i < length; i++)
		if (replay->is_used.items[offset + i] &&
		    replay->bytes.items[offset + i] != bytes[i])
			return false;
	memcpy(replay->bytes.items + offset, bytes, length);
	memset(replay->is_used.items + offset, true, length);
	return true;
}

/* A version that is replaced at its own time never counts. */
static void retire_version(struct replay *replay, u32 number, const struct code_version *heir)
{
	struct code_version *old = number ? &replay->versions.items[number - 1] : NULL;

	if (old && old->time == heir->time && old->start >= heir->start && old->end <= heir->end)
		old->end = old->start;
}

static void add_version(struct replay *replay, u64 address, u32 function)
{
	u32 earlier = page_at(replay, address)->versions[page_offset(address)];
	struct code_version version = { address,  address, replay->time, replay->bytes.count,
					function, earlier };
	size_t size;

	while (is_in_function(replay, version.start - 1, function, address))
		version.start--;
	while (is_in_function(replay, version.end, function, address))
		version.end++;
	for (u64 at = version.start; at < version.end; at++)
		version.end =
			max(version.end, at + page_at(replay, at)->known.lengths[page_offset(at)]);

	size = version.offset + (version.end - version.start);
	vec_reserve(&replay->bytes, size);
	vec_reserve(&replay->is_used, size);
	memset(replay->bytes.items + version.offset, 0, size - version.offset);
	memset(replay->is_used.items + version.offset, false, size - version.offset);
	replay->bytes.count = replay->is_used.count = size;
	*vec_push(&replay->versions) = version;
	/* The newest comes first: an older one that reaches into the next page may be out of date. */
	join_version(replay, &version, address);
	for (u64 at = version.start; at < version.end; at++) {
		u32 *owner = &page_at(replay, at)->versions[page_offset(at)];

		retire_version(replay, *owner, &version);
		*owner = replay->versions.count;
		join_version(replay, &version, at);
	}
	if (earlier &&
	    replay->versions.items[earlier - 1].end == replay->versions.items[earlier - 1].start)
		vec_last(&replay->versions)->earlier = replay->versions.items[earlier - 1].earlier;
}

static void add_instruction(struct replay *replay, u64 address, const u8 *bytes, size_t length)
{
	struct replayed_page *page = page_at(replay, address);
	size_t offset = page_offset(address);
	u32 function = page->functions[offset], number = page->versions[offset];
	const struct code_version *version = number ? &replay->versions.items[number - 1] : NULL;

	page->known.lengths[offset] = length;
	memcpy(page->known.bytes + offset, bytes, length);
	if (version && version->function == function) {
		if (join_version(replay, version, address))
			return;
		replay->has_late_names |=
			function > replay->next_listed && function <= replay->nr_listed;
	}
	add_version(replay, address, function);
}

static void replay_changes(struct replay *replay)
{
	const struct jit_history *history = replay->history;
	size_t nr_dates = 0, nr_bytes = 0;

	vec_for_each(change, &history->changes) {
		u64 address = change->address;

		switch (change->kind) {
		case CHANGE_DATE:
			take_date(replay, &history->dates.items[nr_dates++]);
			break;
		case CHANGE_ADD:
			add_instruction(replay, address, history->bytes.items + nr_bytes,
					change->size);
			nr_bytes += change->size;
			break;
		case CHANGE_REMOVE:
			page_at(replay, address)->known.lengths[page_offset(address)] = 0;
			break;
		case CHANGE_PATCH:
			*vec_push(&replay->functions.list) =
				(struct jit_function){ .address = address, .size = change->size };
			place_function(replay, replay->functions.list.count - 1);
		}
	}
}

/* Gives the version @to the bytes of @from wherever it has no instruction of its own. */
static void fill_from(struct replay *replay, const struct code_version *to,
		      const struct code_version *from)
{
	for (u64 at = max(to->start, from->start); at < min(to->end, from->end); at++) {
		size_t place = to->offset + (at - to->start);
		size_t source = from->offset + (at - from->start);

		if (replay->is_used.items[place] || !replay->is_used.items[source])
			continue;
		replay->bytes.items[place] = replay->bytes.items[source];
		replay->is_used.items[place] = true;
	}
}

/*
 * The decoder is slow wherever the versions of a function differ. Bytes that never ran in one
 * version may be anything, so they are made the same as in the next, or else in the last.
 */
static void fill_versions(struct replay *replay)
{
	struct code_version *versions = replay->versions.items;

	for (size_t i = replay->versions.count; i--;)
		if (versions[i].earlier)
			fill_from(replay, &versions[versions[i].earlier - 1], &versions[i]);
	vec_for_each(version, &replay->versions)
		if (version->earlier)
			fill_from(replay, version, &versions[version->earlier - 1]);
}

static void name_version(const struct replay *replay, u32 function, struct capture_writer *capture,
			 struct sideband_event *event)
{
	const struct patched_code *patch;

	if (function <= replay->nr_listed) {
		event->name = function ? replay->functions.list.items[function - 1].name : NULL;
	} else if (!capture_omits_files(capture)) {
		patch = &replay->history->patches.items[function - 1 - replay->nr_listed];
		event->origin = capture_store_file(capture, patch->file);
		event->origin_offset = patch->offset + event->address - patch->address;
	}
}

static void store_versions(const struct replay *replay, struct capture_writer *capture)
{
	const char *code = capture_store_bytes(capture, replay->bytes.items, replay->bytes.count);

	vec_for_each(version, &replay->versions) {
		struct sideband_event event = {
			.kind = SIDEBAND_JIT,
			.time = version->time,
			.pid = replay->history->pid,
			.tid = replay->history->pid,
			.address = version->start,
			.length = version->end - version->start,
			.offset = version->offset,
			.code = code,
		};

		name_version(replay, version->function, capture, &event);
		if (event.length)
			capture_add_event(capture, &event);
	}
}

bool jit_history_store(struct jit_history *history, struct capture_writer *capture)
{
	__cleanup(unmap_file) struct mapped_file dump = {};
	struct replay replay = { .history = history };
	bool lacks_names;

	pthread_mutex_lock(&history->lock);
	vec_for_each(change, &history->changes) {
		if (change->kind != CHANGE_ADD)
			continue;
		make_page(&replay, change->address);
		make_page(&replay, change->address + change->size - 1);
	}
	read_names(&replay, &dump);
	replay_changes(&replay);
	fill_versions(&replay);
	if (replay.versions.count)
		store_versions(&replay, capture);
	pthread_mutex_unlock(&history->lock);

	if (replay.has_late_names)
		capture_warn(
			capture,
			"%s wrote its perf map after it had changed some of that code; what ran there earlier may have the name of its successor",
			history->comm);
	lacks_names = replay.versions.count && !replay.nr_listed;
	table_free(&replay.pages, free);
	vec_free(&replay.functions.list);
	vec_free(&replay.versions);
	vec_free(&replay.bytes);
	vec_free(&replay.is_used);
	free(replay.map.text);
	return lacks_names;
}
