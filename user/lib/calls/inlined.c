// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/calls/inlined.h"
#include "lib/image/symbol-names.h"

static const struct inlined_block plain_block;

/* Takes over @name. Static functions of one name are told apart by where they were declared. */
static struct inlined_function *function_named(struct inlined_code *code, struct code_file *file,
					       const struct source_unit *unit,
					       const struct source_origin *origin,
					       const char *linker_name, char *name)
{
	__autofree char *key = xasprintf("%p %d %s %s", (void *)file, origin->line,
					 basename(origin->path ?: ""), name);
	void **slot = table_slot(&code->functions_by_name, key, strlen(key));
	struct inlined_function *function = *slot;

	if (function) {
		free(name);
		return function;
	}
	*slot = function = xcalloc(1, sizeof(*function));
	*function = (struct inlined_function){
		.symbol = { .name = name,
			    .name_length = strlen(name),
			    .nr_linker_names = origin->qualified_name ? 2 : 1,
			    .linker_names = function->linker_names },
		.linker_names = { (char *)linker_name, (char *)origin->name },
		.file = file,
		.declared = { origin->path, unit->directory, origin->line },
		.id = code->functions.count,
	};
	*vec_push(&code->functions) = function;
	return function;
}

/* NULL if @code->only leaves the function out. Go's table has no origins, only names. */
static const struct inlined_function *function_of(struct inlined_code *code, struct code_file *file,
						  const struct source_unit *unit,
						  const struct source_scope *scope)
{
	const struct source_origin *origin =
		scope->origin ?: &(struct source_origin){ .name = scope->name };
	const void *key = scope->origin ?: (const void *)scope;
	void **slot = table_slot(&code->functions_by_origin, &key, sizeof(key));
	const char *name = origin->linker_name ?: origin->qualified_name ?: origin->name ?: "?";
	const struct inlined_function *function;

	if (!*slot)
		*slot = function_named(code, file, unit, origin, name, symbol_shown_name(name));
	function = *slot;
	return !code->only || names_function(code->only, function->symbol.name, &function->symbol) ?
		       function :
		       NULL;
}

/* For a scope whose function is left out, returns the enclosing copy. */
static struct inlined_copy *copy_of(struct inlined_code *code, struct code_file *file,
				    const struct source_unit *unit,
				    const struct source_scope *scope)
{
	const struct inlined_function *function;
	struct inlined_copy *copy, *caller;
	size_t key = (size_t)scope;

	if (!scope || !scope->caller)
		return NULL;
	copy = table_get(&code->copies_by_scope, &key, sizeof(key));
	if (copy)
		return (void *)copy == code ? NULL : copy;
	copy = caller = copy_of(code, file, unit, &unit->scopes.items[scope->caller - 1]);
	function = function_of(code, file, unit, scope);
	if (function) {
		copy = xcalloc(1, sizeof(*copy));
		*copy = (struct inlined_copy){
			.function = function,
			.caller = caller,
			.depth = copy_depth(caller) + 1,
			.id = code->copies.count,
			.call = { scope->path, unit->directory, scope->line },
		};
		*vec_push(&code->copies) = copy;
	}
	/* The table returns NULL for a missing key, so @code is stored to mean "no copy". */
	*table_slot(&code->copies_by_scope, &key, sizeof(key)) = copy ?: (void *)code;
	return copy;
}

struct inlined_copy *inlined_copy_at(struct inlined_code *code, struct code_file *file, u64 offset,
				     u64 *size)
{
	u64 address, same = U64_MAX;
	const struct source_unit *unit = source_unit_at(&code->lines, file, offset, &address);
	const struct map_range *range = unit ? address_map_find(&unit->scope_map, address) : NULL;

	if (unit)
		same = range ? range->end - address : 1;
	if (size)
		*size = same;
	return range ? copy_of(code, file, unit, &unit->scopes.items[range->value]) : NULL;
}

struct source_spot line_within_copy(struct inlined_code *code, struct code_file *file, u64 offset,
				    const struct inlined_copy *outer)
{
	const struct inlined_copy *inner =
		copy_at_depth(inlined_copy_at(code, file, offset, NULL), copy_depth(outer) + 1);

	return inner == outer ? source_spot_at(&code->lines, file, offset) : inner->call;
}

void inlined_code_free(struct inlined_code *code)
{
	vec_for_each(function, &code->functions) {
		symbol_free_names(&(*function)->symbol);
		free(*function);
	}
	vec_for_each(copy, &code->copies)
		free(*copy);
	vec_free(&code->functions);
	vec_free(&code->copies);
	table_free(&code->functions_by_name, NULL);
	table_free(&code->functions_by_origin, NULL);
	table_free(&code->copies_by_scope, NULL);
	source_lines_free(&code->lines);
}

struct inlined_copy *inlined_copy_in_block(struct inlined_blocks *blocks, u32 id, u32 offset,
					   u64 *size)
{
	const struct block *block = &blocks->graph->blocks[id];
	const struct region *region = image_region(blocks->graph->image, block->region);

	return inlined_copy_at(blocks->code, region->file, region->offset + block->offset + offset,
			       size);
}

/* Orders two parts by the ranks of their ancestors just below the copy that holds both. */
static int order_parts(const void *left, const void *right)
{
	struct block_part a = *(const struct block_part *)left;
	struct block_part b = *(const struct block_part *)right;

	while (a.copy != b.copy) {
		struct block_part *deeper = copy_depth(a.copy) >= copy_depth(b.copy) ? &a : &b;

		deeper->rank = deeper->copy->rank;
		deeper->copy = deeper->copy->caller;
	}
	return compare(a.rank, b.rank);
}

static void rank_part(struct block_part *part, u32 rank)
{
	part->rank = rank;
	for (struct inlined_copy *copy = (void *)part->copy; copy; copy = copy->caller)
		copy->rank = rank;
}

static const struct inlined_block *read_block(struct inlined_blocks *blocks, u32 id)
{
	const struct block *block = &blocks->graph->blocks[id];
	struct block_part parts[BIT(8 * sizeof(block->nr_instructions))], *part = NULL;
	struct inlined_block *result;
	u32 count = 0, offset = 0;
	u64 same = 0;

	for (u32 i = 0; i < block->nr_instructions; i++) {
		u32 length = blocks->graph->lengths[block->lengths + i];

		if (!same) {
			parts[count] = (struct block_part){ .copy = inlined_copy_in_block(
								    blocks, id, offset, &same) };
			for (part = parts; part->copy != parts[count].copy;)
				part++;
			count += part == parts + count;
		}
		part->instructions++;
		offset += length;
		same -= min(same, (u64)length);
	}
	if (!count || (count == 1 && !part->copy))
		return &plain_block;
	for (u32 i = count; i--;)
		rank_part(&parts[i], i);
	rank_part(part, count);
	result = xcalloc(1, sizeof(*result) + count * sizeof(*parts));
	result->nr_parts = count;
	result->last = part->copy;
	qsort(memcpy(result->parts, parts, count * sizeof(*parts)), count, sizeof(*parts),
	      order_parts);
	return result;
}

const struct inlined_block *inlined_block_learn(struct inlined_blocks *blocks, u32 id)
{
	const struct inlined_block *block = read_block(blocks, id);

	return *vec_slot(&blocks->by_block, id) = block;
}

void inlined_blocks_free(struct inlined_blocks *blocks)
{
	vec_for_each(block, &blocks->by_block)
		if (*block != &plain_block)
			free((void *)*block);
	vec_free(&blocks->by_block);
}
