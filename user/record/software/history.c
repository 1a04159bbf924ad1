// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <x86intrin.h>

#include "lib/base/file.h"
#include "record/host/clock.h"
#include "record/software/history.h"

struct jit_history *jit_history_create(pid_t pid, const char *comm)
{
	struct jit_history *history = xcalloc(1, sizeof(*history));

	history->pid = pid;
	history->dump = history->map = -1;
	snprintf(history->comm, COMM_SIZE, "%s", comm);
	pthread_mutex_init(&history->lock, NULL);
	return history;
}

void jit_history_free(struct jit_history *history)
{
	vec_free(&history->patches);
	vec_free(&history->changes);
	vec_free(&history->dates);
	vec_free(&history->bytes);
	table_free(&history->pages, free);
	close_indirect(&history->dump);
	close_indirect(&history->map);
	free(history);
}

/* The process may be in a container. */
static void open_as_process(struct jit_history *history, int *fd, const char *path)
{
	__autofree char *in_its_root = xasprintf("/proc/%d/root%s", history->pid, path);

	pthread_mutex_lock(&history->lock);
	*fd = open_regular(in_its_root, O_NOFOLLOW);
	if (*fd < 0)
		*fd = open_regular(path, O_NOFOLLOW);
	pthread_mutex_unlock(&history->lock);
}

void jit_history_note_dump(struct jit_history *history, const char *path)
{
	if (history->dump < 0)
		open_as_process(history, &history->dump, path);
}

void jit_history_find_map(struct jit_history *history)
{
	__autofree char *path = xasprintf("/tmp/perf-%d.map", history->pid);

	if (history->map < 0)
		open_as_process(history, &history->map, path);
}

/* The caller of this and the next three holds the lock. */
static void add_change(struct jit_history *history, enum change_kind kind, u64 address, size_t size)
{
	*vec_push(&history->changes) = (struct history_change){ address, size, kind };
}

static void add_date(struct jit_history *history, u64 epoch)
{
	struct stat map = {};

	if (history->map >= 0)
		fstat(history->map, &map);
	*vec_push(&history->dates) =
		(struct history_date){ epoch, __rdtsc(), clock_ns(CLOCK_MONOTONIC), map.st_size };
	add_change(history, CHANGE_DATE, 0, 0);
	history->needs_date = false;
}

/* Removes the instructions that disagree with the @size @bytes at @address. */
static void remove_changed(struct jit_history *history, struct known_instructions *known,
			   u64 address, const u8 *bytes, size_t size)
{
	size_t start = page_offset(address), end = start + size;

	for (size_t at = start - min(start, (size_t)MAX_INSN_SIZE);
	     at < min(end, (size_t)CODE_PAGE_SIZE); at++) {
		size_t first = max(at, start), last = min(at + known->lengths[at], end);

		if (first >= last ||
		    !memcmp(known->bytes + first, bytes + (first - start), last - first))
			continue;
		add_change(history, CHANGE_REMOVE, page_start(address) + at, 0);
		known->lengths[at] = 0;
	}
}

static void add_instruction(struct jit_history *history, struct known_instructions *known,
			    u64 address, const u8 *bytes, size_t length)
{
	remove_changed(history, known, address, bytes, length);
	known->lengths[page_offset(address)] = length;
	memcpy(known->bytes + page_offset(address), bytes, length);
	add_change(history, CHANGE_ADD, address, length);
	vec_reserve(&history->bytes, history->bytes.count + length);
	memcpy(history->bytes.items + history->bytes.count, bytes, length);
	history->bytes.count += length;
}

void jit_history_take_page(struct jit_history *history, u64 address, const u8 *bytes)
{
	struct known_instructions *known = table_get(&history->pages, &address, sizeof(address));

	jit_history_find_map(history);
	history->needs_date = true;
	if (!known)
		return;
	pthread_mutex_lock(&history->lock);
	remove_changed(history, known, address, bytes, CODE_PAGE_SIZE);
	pthread_mutex_unlock(&history->lock);
}

void jit_history_add(struct jit_history *history, u64 epoch, u64 address, const u8 *bytes,
		     size_t length)
{
	u64 page = page_start(address), offset = page_offset(address);
	void **slot = table_slot(&history->pages, &page, sizeof(page));
	struct known_instructions *known = *slot = *slot ?: xcalloc(1, sizeof(*known));

	if (known->lengths[offset] == length && !memcmp(known->bytes + offset, bytes, length))
		return;
	pthread_mutex_lock(&history->lock);
	if (history->needs_date || !history->dates.count ||
	    vec_last(&history->dates)->epoch != epoch)
		add_date(history, epoch);
	add_instruction(history, known, address, bytes, length);
	pthread_mutex_unlock(&history->lock);
}

void jit_history_add_patch(struct jit_history *history, const struct patched_code *patch)
{
	pthread_mutex_lock(&history->lock);
	*vec_push(&history->patches) = *patch;
	add_change(history, CHANGE_PATCH, patch->address, patch->size);
	pthread_mutex_unlock(&history->lock);
}
