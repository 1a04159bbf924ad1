// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "record/host/jit-memory.h"

/* The latest version of a function, without the part that a later function has taken over. */
struct live_function {
	struct sideband_event record;
	u64 start;
	u64 end;
};

struct replayed_page {
	u8 bytes[JIT_PAGE_SIZE];
	VEC(struct live_function *) functions;
};

struct replay {
	const u8 *dump;
	struct table pages;
	VEC(struct sideband_event) versions;
	VEC(u8) code; /* of those */
};

static u64 page_of(u64 address)
{
	return address - address % JIT_PAGE_SIZE;
}

void jit_memory_watch(struct jit_memory *memory, u64 start, u64 end)
{
	if (start < end)
		space_map(&memory->watched,
			  (struct mapping){ .start = start, .end = end, .path = "" });
}

void jit_memory_note_page(struct jit_memory *memory, u64 time, u64 address,
			  const u8 bytes[JIT_PAGE_SIZE])
{
	u8 *known = table_record(&memory->pages, &address, sizeof(address), JIT_PAGE_SIZE);
	size_t start = 0, end = JIT_PAGE_SIZE;

	while (end && bytes[end - 1] == known[end - 1])
		end--;
	while (start < end && bytes[start] == known[start])
		start++;
	memcpy(known, bytes, JIT_PAGE_SIZE);
	*vec_push(&memory->changes) = (struct page_change){ time, address + start, end - start };
	vec_append(&memory->changed_bytes, bytes + start, end - start);
}

bool jit_memory_covers(const struct jit_memory *memory, const struct sideband_event *function)
{
	return !memory->has_missed_change && space_find(&memory->watched, function->address);
}

void jit_memory_free(struct jit_memory *memory)
{
	space_free(&memory->watched);
	table_free(&memory->pages, free);
	vec_free(&memory->changes);
	vec_free(&memory->changed_bytes);
}

static struct replayed_page *page_at(struct replay *replay, u64 address)
{
	return table_record(&replay->pages, &address, sizeof(address),
			    sizeof(struct replayed_page));
}

static void free_page(void *pointer)
{
	struct replayed_page *page = pointer;

	vec_free(&page->functions);
	free(page);
}

static void give_way(struct live_function *old, const struct live_function *new)
{
	if (old->start >= new->end || old->end <= new->start)
		return;
	if (old->start < new->start)
		old->end = new->start;
	else
		old->start = min(new->end, old->end);
}

static void place_function(struct replay *replay, struct live_function *function)
{
	for (u64 at = page_of(function->start); at < function->end; at += JIT_PAGE_SIZE) {
		struct replayed_page *page = page_at(replay, at);

		vec_for_each(old, &page->functions)
			give_way(*old, function);
		vec_keep_if(&page->functions, old, (*old)->start < (*old)->end);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
		*vec_push(&page->functions) = function;
	}
}

/* Only a patched version has an origin. */
static const u8 *code_at(const struct replay *replay, const struct sideband_event *record,
			 u64 address)
{
	return (record->origin ? replay->code.items : replay->dump) + record->offset +
	       (address - record->address);
}

/* A version is a whole function, because a basic block is decoded from one record alone. */
static void compare_function(struct replay *replay, struct live_function *function, u64 page,
			     const u8 *bytes, u64 time)
{
	u64 start = max(function->start, page), end = min(function->end, page + JIT_PAGE_SIZE);
	const struct sideband_event *old = &function->record;
	struct sideband_event new = *old;

	if (start >= end ||
	    !memcmp(code_at(replay, old, start), bytes + (start - page), end - start))
		return;
	new.time = time;
	new.address = function->start;
	new.length = function->end - function->start;
	new.offset = replay->code.count;
	new.origin = old->origin ?: old->code;
	new.origin_offset =
		(old->origin ? old->origin_offset : old->offset) + new.address - old->address;
	vec_reserve(&replay->code, new.offset + new.length);
	replay->code.count += new.length;
	memcpy(replay->code.items + new.offset, code_at(replay, old, new.address), new.length);
	memcpy(replay->code.items + new.offset + (start - new.address), bytes + (start - page),
	       end - start);
	*vec_push(&replay->versions) = function->record = new;
}

static void apply_change(struct replay *replay, const struct page_change *change, const u8 *bytes)
{
	u64 address = page_of(change->address);
	struct replayed_page *page = page_at(replay, address);

	memcpy(page->bytes + (change->address - address), bytes, change->size);
	vec_for_each(function, &page->functions)
		compare_function(replay, *function, address, page->bytes, change->time);
}

void jit_memory_store(const struct jit_memory *memory, const struct sideband_event *functions,
		      size_t count, const u8 *dump, struct capture_writer *capture)
{
	__autofree struct live_function *live = xcalloc(count + 1, sizeof(*live));
	const u8 *bytes = memory->changed_bytes.items;
	struct replay replay = { .dump = dump };
	const char *code = NULL;
	size_t next = 0;

	vec_for_each(change, &memory->changes) {
		for (; next < count && functions[next].time <= change->time; next++) {
			const struct sideband_event *record = &functions[next];

			if (!space_find(&memory->watched, record->address))
				continue;
			live[next] = (struct live_function){ *record, record->address,
							     record->address + record->length };
			place_function(&replay, &live[next]);
		}
		apply_change(&replay, change, bytes);
		bytes += change->size;
	}
	if (replay.versions.count)
		code = capture_store_bytes(capture, replay.code.items, replay.code.count);
	vec_for_each(version, &replay.versions) {
		version->code = code;
		capture_add_event(capture, version);
	}
	table_free(&replay.pages, free_page);
	vec_free(&replay.versions);
	vec_free(&replay.code);
}
