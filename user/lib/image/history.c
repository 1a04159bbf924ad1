// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/vec.h"
#include "lib/image/history.h"

struct change {
	u64 time;
	void *value;
};

struct history {
	VEC(struct change) changes;
};

void history_set(struct table *table, u64 key, u64 time, void *value)
{
	struct history *history = table_record(table, &key, sizeof(key), sizeof(*history));

	if (!history->changes.count || vec_last(&history->changes)->value != value)
		*vec_push(&history->changes) = (struct change){ time, value };
}

void *history_get(const struct table *table, u64 key, u64 time, bool lenient, u64 *until)
{
	const struct history *history = table_get(table, &key, sizeof(key));
	size_t past;

	if (!history)
		return NULL;
	past = vec_partition_point(&history->changes, item, item->time <= time) ?: lenient;
	if (past < history->changes.count)
		*until = min(*until, history->changes.items[past].time);
	return past ? history->changes.items[past - 1].value : NULL;
}

void *history_latest(const struct table *table, u64 key)
{
	const struct history *history = table_get(table, &key, sizeof(key));

	return history ? vec_last(&history->changes)->value : NULL;
}

void history_free(struct table *table)
{
	table_free(table, vec_destroy);
}
