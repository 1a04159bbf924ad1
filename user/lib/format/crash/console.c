// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/stat.h>

#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/crash/console.h"

#define CRC_DIGITS 8
/* The kernel cuts longer lines. */
#define MAX_LINE 1024
/* The length of the longest line, with its checksum. */
#define LOOKAHEAD   (MAX_LINE + CRC_DIGITS + 2)
#define WINDOW_SIZE (32 * LOOKAHEAD)

static const char base64_digits[] =
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* From libiberty: the kernel's crc32_be(). */
unsigned int xcrc32(const unsigned char *bytes, int size, unsigned int initial);

struct parser {
	struct console *console;
	/* Part of the log, without line ends and NULs, which terminals or UTF-16 may insert. */
	char window[WINDOW_SIZE + 1];
	u32 line_numbers[WINDOW_SIZE]; /* of each byte there */
	size_t size;
	struct table dumps; /* by ID */
	struct table cpus;  /* by ID and number */
};

struct record {
	u64 dump;
	u64 cpu;
	u64 position;
	u8 bytes[MAX_LINE];
	size_t size;
};

static bool decode_base64(const char *text, struct record *record)
{
	unsigned int bits = 0, nr_bits = 0;

	for (; *text && *text != '='; text++) {
		const char *digit = strchr(base64_digits, *text);

		if (!digit)
			return false;
		bits = bits << 6 | (digit - base64_digits);
		nr_bits += 6;
		if (nr_bits >= 8)
			record->bytes[record->size++] = bits >> (nr_bits -= 8);
	}
	return true;
}

/* Copies the line at @start without its checksum, and returns whether that is right. */
static bool copy_intact(const char *start, char line[MAX_LINE])
{
	const char *end = memchr(start + 1, '<', strnlen(start + 1, MAX_LINE - 1));
	char expected[CRC_DIGITS + 3];

	if (!end)
		return false;
	snprintf(expected, sizeof(expected), "<%08x>",
		 xcrc32((const u8 *)start, (int)(end - start), ~0U));
	*(char *)mempcpy(line, start, end - start) = '\0';
	return has_prefix(end, expected);
}

/* Consumes a number and then, unless it is NULL, the expected @word. */
static bool take_number(char **rest, int base, u64 *number, const char *word)
{
	return *rest && parse_u64(strsep(rest, " >"), base, number) && *rest &&
	       (!word || (!strcmp(strsep(rest, " "), word) && *rest));
}

static bool parse_line(char *rest, bool is_marker, struct record *record)
{
	bool good = is_marker ? take_number(&rest, 16, &record->position, "CPU") &&
					take_number(&rest, 10, &record->cpu, "ID") &&
					take_number(&rest, 16, &record->dump, "INFO") :
				take_number(&rest, 16, &record->dump, NULL) &&
					take_number(&rest, 10, &record->cpu, NULL) &&
					take_number(&rest, 16, &record->position, NULL);

	record->size = 0;
	return good && record->cpu < SIMPLE_PT_MAX_CPUS && record->position < BIT(63) &&
	       decode_base64(rest, record) &&
	       (is_marker || record->size <= SIMPLE_PT_LOG_LINE_BYTES);
}

static struct console_dump *find_dump(struct parser *parser, u64 id, size_t line)
{
	struct console_dump *dump = table_record(&parser->dumps, &id, sizeof(id), sizeof(*dump));

	if (!dump->line) {
		dump->line = line;
		*vec_push(&parser->console->dumps) = dump;
	}
	return dump;
}

static struct console_cpu *find_cpu(struct parser *parser, const struct record *record, size_t line)
{
	struct console_dump *dump = find_dump(parser, record->dump, line);
	u64 key[] = { record->dump, record->cpu };
	size_t known = parser->cpus.count;
	struct console_cpu *cpu = table_record(&parser->cpus, key, sizeof(key), sizeof(*cpu));

	if (parser->cpus.count > known)
		*vec_push(&dump->cpus) = cpu;
	cpu->number = record->cpu;
	return cpu;
}

/* Each structure begins with its size, which another release may have changed. */
static size_t take_structure(void *structure, size_t known_size, const u8 *bytes, size_t size)
{
	u64 claimed = 0;

	memcpy(&claimed, bytes, min(size, sizeof(claimed)));
	claimed = min(claimed, (u64)size);
	memcpy(structure, bytes, min(claimed, (u64)known_size));
	return claimed;
}

static bool take_trace(struct parser *parser, char *rest, size_t line, bool is_marker)
{
	struct console_cpu *cpu;
	struct record record;

	if (!parse_line(rest, is_marker, &record))
		return false;
	cpu = find_cpu(parser, &record, line);
	if (is_marker) {
		size_t used =
			take_structure(&cpu->info, sizeof(cpu->info), record.bytes, record.size);

		take_structure(&cpu->caps, sizeof(cpu->caps), record.bytes + used,
			       record.size - used);
		cpu->caps.cpu = cpu->number;
		cpu->described = true;
	} else {
		*vec_push(&cpu->pieces) =
			(struct console_piece){ record.position, record.size, {} };
		memcpy(vec_last(&cpu->pieces)->bytes, record.bytes, record.size);
	}
	return true;
}

static bool take_module(struct parser *parser, char *rest, size_t line)
{
	struct changed_module module = {};
	struct simple_pt_module *facts = &module.facts;
	char name[sizeof(facts->name)];
	struct record record = {};
	struct console_dump *dump;
	u64 index, address, length;
	int used;

	if (!take_number(&rest, 16, &record.dump, NULL) || !take_number(&rest, 16, &index, NULL) ||
	    !take_number(&rest, 16, &address, NULL) || !take_number(&rest, 16, &length, NULL) ||
	    index >= SIMPLE_PT_LOG_MAX_MODULES || length > U64_MAX - address ||
	    sscanf(rest, "%48[-0-9a-f] %63[-0-9A-Za-z_.] %n", module.build_id, name, &used) != 2 ||
	    !decode_base64(rest + used, &record))
		return false;
	/* An older module printed no structure, and only what had been loaded. */
	if (!take_structure(facts, sizeof(*facts), record.bytes, record.size))
		facts->loaded = 1;
	facts->text = address;
	facts->text_size = length;
	snprintf(facts->name, sizeof(facts->name), "%s", name);
	dump = find_dump(parser, record.dump, line);
	*vec_slot(&dump->modules, index) = module;
	return true;
}

static bool take_patching(struct parser *parser, char *rest, size_t line)
{
	struct record record = {};
	struct console_dump *dump;

	if (!take_number(&rest, 16, &record.dump, NULL) || !decode_base64(rest, &record))
		return false;
	dump = find_dump(parser, record.dump, line);
	take_structure(&dump->patching, sizeof(dump->patching), record.bytes, record.size);
	return true;
}

static void try_line(struct parser *parser, const char *start, const char *opening)
{
	struct console *console = parser->console;
	char line[MAX_LINE + 1], *rest = line + strlen(opening);
	size_t number = parser->line_numbers[start - parser->window];
	bool good;

	if (!has_prefix(start, opening))
		return;
	if (!copy_intact(start, line))
		good = false;
	else if (!strcmp(opening, SIMPLE_PT_LOG_MODULE))
		good = take_module(parser, rest, number);
	else if (!strcmp(opening, SIMPLE_PT_LOG_PATCHING))
		good = take_patching(parser, rest, number);
	else
		good = take_trace(parser, rest, number, strcmp(opening, SIMPLE_PT_LOG_DATA) != 0);
	if (!good && !console->nr_damaged++)
		console->first_damaged = number;
}

/* Parses the lines that begin before the last @kept bytes, then moves those to the start. */
static void scan_window(struct parser *parser, size_t kept)
{
	size_t done = parser->size - kept;
	const char *at = parser->window, *end = at + done;

	parser->window[parser->size] = '\0';
	for (; (at = strpbrk(at, "<P")) && at < end; at++) {
		try_line(parser, at, SIMPLE_PT_LOG_DATA);
		try_line(parser, at, SIMPLE_PT_LOG_START);
		try_line(parser, at, SIMPLE_PT_LOG_END);
		try_line(parser, at, SIMPLE_PT_LOG_MODULE);
		try_line(parser, at, SIMPLE_PT_LOG_PATCHING);
	}
	memmove(parser->window, end, kept);
	memmove(parser->line_numbers, parser->line_numbers + done, kept * sizeof(u32));
	parser->size = kept;
}

static int scan_file(struct parser *parser, FILE *file, const char *name)
{
	struct stat status;
	bool too_large = !fstat(fileno(file), &status) && (u64)status.st_size > MAX_TEXT_FILE_SIZE;
	int byte, previous = 0;
	u32 line = 1;

	for (size_t count = 1; !too_large && (byte = getc_unlocked(file)) != EOF; count++) {
		too_large = count > MAX_TEXT_FILE_SIZE;
		if (byte == '\r' || byte == '\n') {
			line += byte == '\r' || previous != '\r';
		} else if (byte) {
			parser->line_numbers[parser->size] = line;
			parser->window[parser->size++] = (char)byte;
			if (parser->size == WINDOW_SIZE)
				scan_window(parser, LOOKAHEAD);
		}
		previous = byte ?: previous;
	}
	scan_window(parser, 0);
	if (too_large)
		return fail(
			"%s is over the limit of %llu MiB; keep only the part with the crash, as with tail",
			name, MAX_TEXT_FILE_SIZE / MIB);
	return ferror(file) ? fail("cannot read %s: %m", name) : 0;
}

static int order_cpus(const void *left, const void *right)
{
	const struct console_cpu *const *a = left, *const *b = right;

	return compare((*a)->number, (*b)->number);
}

int console_read(struct console *console, FILE *file, const char *name)
{
	struct parser parser = { .console = console };
	int error;

	*console = (struct console){};
	error = scan_file(&parser, file, name);
	vec_for_each(dump, &console->dumps) {
		vec_sort(&(*dump)->cpus, order_cpus);
		vec_for_each(cpu, &(*dump)->cpus)
			vec_sort_by(&(*cpu)->pieces, position);
	}
	table_free(&parser.dumps, NULL);
	table_free(&parser.cpus, NULL);
	return error;
}

void console_free(struct console *console)
{
	vec_for_each(dump, &console->dumps) {
		vec_for_each(cpu, &(*dump)->cpus) {
			vec_free(&(*cpu)->pieces);
			free(*cpu);
		}
		vec_free(&(*dump)->cpus);
		vec_free(&(*dump)->modules);
		free(*dump);
	}
	vec_free(&console->dumps);
}
