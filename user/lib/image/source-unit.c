// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "lib/image/source-unit.h"

void source_unit_sort(struct source_unit *unit)
{
	struct line_row *rows = unit->rows.items;

	for (size_t i = 0, first = 0; i < unit->rows.count; i++) {
		rows[i].sequence = first;
		if (!rows[i].ends_sequence)
			continue;
		address_map_add(&unit->sequences, rows[first].address, rows[i].address, first);
		first = i + 1;
	}
	address_map_sort(&unit->sequences);
	address_map_sort(&unit->scope_map);
}

const struct line_row *source_unit_row(const struct source_unit *unit, u64 address)
{
	const struct map_range *sequence = address_map_find(&unit->sequences, address);
	size_t count;

	if (!sequence)
		return NULL;
	count = vec_partition_point(
		&unit->rows, row,
		row->sequence < sequence->value ||
			(row->sequence == sequence->value && row->address <= address));
	return &unit->rows.items[count - 1];
}

const struct source_scope *source_unit_scope(const struct source_unit *unit, u64 address)
{
	const struct map_range *range = address_map_find(&unit->scope_map, address);

	return range ? &unit->scopes.items[range->value] : NULL;
}

void source_unit_free(struct source_unit *unit)
{
	vec_for_each(origin, &unit->origins) {
		free((*origin)->qualified_name);
		free(*origin);
	}
	vec_free(&unit->origins);
	vec_free(&unit->rows);
	vec_free(&unit->scopes);
	vec_free(&unit->scope_map.ranges);
	vec_free(&unit->sequences.ranges);
}

const char *source_short_path(struct source_spot spot)
{
	if (spot.path && spot.directory && has_prefix(spot.path, spot.directory) &&
	    spot.path[strlen(spot.directory)] == '/')
		return spot.path + strlen(spot.directory) + 1;
	return spot.path ?: "?";
}

char *source_full_path(struct source_spot spot)
{
	if (*spot.path == '/' || !spot.directory || has_prefix(spot.path, spot.directory))
		return xstrdup(spot.path);
	return xasprintf("%s/%s", spot.directory, spot.path);
}
