// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>
#include <string.h>

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/capture/jitdump.h"

#define JITDUMP_MAGIC	0x4a695444
#define FLAG_ARCH_CLOCK 1

struct file_header {
	u32 magic;
	u32 version;
	u32 size;
	u32 machine;
	u32 reserved;
	u32 pid;
	u64 timestamp;
	u64 flags;
};

enum record_kind {
	RECORD_LOAD,
	RECORD_MOVE,
};

struct record_header {
	u32 kind;
	u32 size;
	u64 timestamp;
};

/* The function's name follows this structure, and its code ends the record. */
struct load_record {
	struct record_header header;
	u32 pid, tid;
	u64 mapped_at;
	u64 address;
	u64 size;
	u64 index;
};

struct move_record {
	struct record_header header;
	u32 pid, tid;
	u64 mapped_at;
	u64 old_address;
	u64 address;
	u64 size;
	u64 index;
};

struct parser {
	struct jit_functions *functions;
	const u8 *file;
	struct table by_index; /* to 1 + the place in the list */
};

bool is_jitdump_path(const char *path)
{
	return !fnmatch("*/jit-[0-9]*.dump", path, 0);
}

static bool take_load(struct parser *parser, size_t offset, size_t size)
{
	const char *name = (const char *)parser->file + offset + sizeof(struct load_record);
	struct jit_functions *functions = parser->functions;
	struct load_record load;

	if (size < sizeof(load))
		return false;
	memcpy(&load, parser->file + offset, sizeof(load));
	if (load.size > size - sizeof(load) || !memchr(name, '\0', size - sizeof(load) - load.size))
		return false;
	*vec_push(&functions->list) = (struct jit_function){
		load.header.timestamp,	   load.address, load.size,
		offset + size - load.size, name,	 load.pid,
	};
	*table_slot(&parser->by_index, &load.index, sizeof(load.index)) =
		(void *)functions->list.count;
	return true;
}

static bool take_move(struct parser *parser, size_t offset, size_t size)
{
	struct jit_function moved;
	struct move_record move;
	size_t number;

	if (size < sizeof(move))
		return false;
	memcpy(&move, parser->file + offset, sizeof(move));
	number = (size_t)table_get(&parser->by_index, &move.index, sizeof(move.index));
	if (!number)
		return false;
	moved = parser->functions->list.items[number - 1];
	moved.timestamp = move.header.timestamp;
	moved.address = move.address;
	moved.name = NULL;
	moved.pid = move.pid;
	*vec_push(&parser->functions->list) = moved;
	return true;
}

static const char *take_records(struct parser *parser, size_t offset, size_t size)
{
	struct record_header header;

	for (; size - offset >= sizeof(header); offset += header.size) {
		memcpy(&header, parser->file + offset, sizeof(header));
		if (header.size < sizeof(header))
			return "a record is shorter than its header";
		if (header.size > size - offset)
			break;
		if (header.kind == RECORD_LOAD && !take_load(parser, offset, header.size))
			return "a function does not fit into its record";
		if (header.kind == RECORD_MOVE && !take_move(parser, offset, header.size))
			return "a function moves that was never made";
	}
	return NULL;
}

const char *jitdump_parse(struct jit_functions *functions, const u8 *bytes, size_t size)
{
	struct parser parser = { .functions = functions, .file = bytes };
	struct file_header header = {};
	const char *fault;

	memcpy(&header, bytes, min(size, sizeof(header)));
	if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header) || header.size > size)
		return "it does not begin as a jitdump does";
	functions->arch_clock = header.flags & FLAG_ARCH_CLOCK;
	fault = take_records(&parser, header.size, size);
	table_free(&parser.by_index, NULL);
	return fault;
}

/* "ADDRESS SIZE NAME", in hex. The name may have spaces. */
static bool parse_map_line(char *line, struct jit_function *function)
{
	u64 *numbers[] = { &function->address, &function->size };

	*function = (struct jit_function){};
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		if (!parse_u64(strsep(&line, " \t"), 16, numbers[i]) || !line)
			return false;
		line += strspn(line, " \t");
	}
	function->name = line;
	return true;
}

size_t perf_map_parse(struct jit_functions *functions, struct lines *map)
{
	size_t count = functions->list.count, nr_bad = 0;
	/* The functions at one address are chained by their numbers, which count from 1. */
	__autofree size_t *next = xcalloc(count + 1, sizeof(*next));
	__autotable struct table first_unnamed = {};
	struct jit_function entry;

	for (size_t number = count; number; number--) {
		void **first = table_slot(&first_unnamed,
					  &functions->list.items[number - 1].address, sizeof(u64));

		next[number] = (size_t)*first;
		*first = (void *)number;
	}
	for (char *line; (line = lines_next(map));) {
		void **first;

		if (!parse_map_line(line, &entry)) {
			nr_bad++;
			continue;
		}
		first = table_slot(&first_unnamed, &entry.address, sizeof(u64));
		if (*first) {
			functions->list.items[(size_t)*first - 1].name = entry.name;
			*first = (void *)next[(size_t)*first];
		} else {
			*vec_push(&functions->list) = entry;
		}
	}
	return nr_bad;
}
