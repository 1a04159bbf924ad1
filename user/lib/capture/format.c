// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/build-id.h"
#include "lib/base/put.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/capture/format.h"

/* Room for a name, a number, and the extra bytes that put.h may write past their end. */
#define FIELD_ROOM 128

#define FIELDS(...) ((const struct field_format[]){ __VA_ARGS__, {} })
#define FIELD(record, member, type, required)                                          \
	{                                                                              \
#member, FIELD_##type, required, offsetof(struct record, member), NULL \
	}
#define NEED(record, member, type) FIELD(record, member, type, true)
#define MAY(record, member, type)  FIELD(record, member, type, false)

const struct record_format header_format = {
	CAPTURE_MAGIC,
	FIELDS(NEED(capture_header, version, DECIMAL), MAY(capture_header, source, TEXT),
	       MAY(capture_header, arch, TEXT), MAY(capture_header, clock_hz, DECIMAL),
	       MAY(capture_header, emulated, DECIMAL), MAY(capture_header, translated, DECIMAL),
	       MAY(capture_header, command, TEXT)),
};

#define SETTING(protocol, member, type, required)                                               \
	{                                                                                       \
#member, FIELD_##type, required, offsetof(struct stream_info, protocol.member), \
			#protocol                                                               \
	}
#define NEED_SETTING(protocol, member, type) SETTING(protocol, member, type, true)
#define MAY_SETTING(protocol, member, type)  SETTING(protocol, member, type, false)

const struct record_format stream_format = {
	"stream",
	FIELDS(NEED(stream_info, file, TEXT), NEED(stream_info, protocol, TEXT),
	       NEED(stream_info, cpu, SIGNED), MAY(stream_info, pid, DECIMAL),
	       MAY(stream_info, tid, DECIMAL), MAY(stream_info, control, HEX),
	       MAY(stream_info, framing, TEXT), MAY(stream_info, trace_id, HEX),
	       MAY(stream_info, time_bits, DECIMAL), PT_FIELDS(MAY_SETTING, NEED_SETTING),
	       NTRACE_FIELDS(MAY_SETTING), ETM_FIELDS(MAY_SETTING)),
};

const struct record_format hart_format = {
	"hart",
	FIELDS(NEED(stream_hart, file, TEXT), NEED(stream_hart, cpu, DECIMAL),
	       NEED(stream_hart, src, DECIMAL), MAY(stream_hart, atb_id, DECIMAL)),
};

const struct record_format break_format = {
	"break",
	FIELDS(NEED(stream_break, file, TEXT), NEED(stream_break, offset, DECIMAL),
	       MAY(stream_break, lost, DECIMAL), MAY(stream_break, cause, TEXT)),
};

const struct record_format clock_format = {
	"clock",
	FIELDS(NEED(clock_pair, file, TEXT), NEED(clock_pair, trace, DECIMAL),
	       NEED(clock_pair, sideband, DECIMAL)),
};

const struct record_format filter_format = {
	"filter",
	FIELDS(NEED(address_filter, file, TEXT), NEED(address_filter, first, HEX),
	       NEED(address_filter, last, HEX)),
};

const struct record_format size_format = {
	"size",
	FIELDS(NEED(stream_size, file, TEXT), NEED(stream_size, bytes, DECIMAL),
	       MAY(stream_size, block_size, DECIMAL), MAY(stream_size, checksums, TEXT)),
};

const struct record_format totals_format = {
	"totals",
	FIELDS(NEED(capture_totals, sideband, DECIMAL), MAY(capture_totals, events, DECIMAL)),
};

const struct record_format crash_format = {
	"crash",
	FIELDS(NEED(capture_crash, cpu, DECIMAL), NEED(capture_crash, address, HEX),
	       MAY(capture_crash, cause, TEXT), MAY(capture_crash, signal, DECIMAL),
	       MAY(capture_crash, tid, DECIMAL)),
};

const struct record_format warning_format = {
	"warning",
	FIELDS(NEED(capture_warning, text, TEXT)),
};

#define NUMBER(member) NEED(sideband_event, member, DECIMAL)
#define HEX(member)    NEED(sideband_event, member, HEX)
#define TEXT(member)   MAY(sideband_event, member, TEXT)
#define BYTES(member)  MAY(sideband_event, member, BYTES)
#define CODE	       TEXT(path), TEXT(code), TEXT(build_id), TEXT(checksum)
#define THREAD	       NUMBER(time), NUMBER(pid), NUMBER(tid)

const struct record_format sideband_formats[NR_SIDEBAND_KINDS] = {
	[SIDEBAND_EXEC] = { "exec", FIELDS(THREAD, TEXT(comm)) },
	[SIDEBAND_FORK] = { "fork",
			    FIELDS(THREAD, NUMBER(parent_pid), NUMBER(parent_tid), TEXT(comm)) },
	[SIDEBAND_EXIT] = { "exit", FIELDS(THREAD) },
	[SIDEBAND_COMM] = { "comm", FIELDS(THREAD, TEXT(comm)) },
	[SIDEBAND_MMAP] = { "mmap",
			    FIELDS(THREAD, HEX(address), HEX(length), HEX(offset),
				   MAY(sideband_event, page_table, HEX), CODE, TEXT(debug_file),
				   TEXT(debug_symbols), MAY(sideband_event, writable, DECIMAL)) },
	[SIDEBAND_SWITCH] = { "switch",
			      FIELDS(THREAD, NUMBER(cpu), MAY(sideband_event, preempted, DECIMAL),
				     MAY(sideband_event, vacant, DECIMAL),
				     MAY(sideband_event, guest, DECIMAL),
				     MAY(sideband_event, other_pid, DECIMAL),
				     MAY(sideband_event, other_tid, DECIMAL), TEXT(comm)) },
	[SIDEBAND_LOST] = { "lost", FIELDS(NUMBER(time), NUMBER(cpu), NUMBER(count)) },
	[SIDEBAND_KERNEL] = { "kernel",
			      FIELDS(NUMBER(time), HEX(address), HEX(length), HEX(offset), CODE) },
	[SIDEBAND_PATCH] = { "patch", FIELDS(NUMBER(time), HEX(address), BYTES(old_bytes),
					     BYTES(new_bytes), TEXT(path), TEXT(build_id)) },
	[SIDEBAND_SYMBOL] = { "symbol", FIELDS(NUMBER(time), HEX(address), HEX(length),
					       NEED(sideband_event, name, TEXT)) },
	[SIDEBAND_JIT] = { "jit",
			   FIELDS(THREAD, HEX(address), HEX(length), HEX(offset), TEXT(name),
				  TEXT(code), TEXT(origin), MAY(sideband_event, origin_offset, HEX),
				  MAY(sideband_event, verified, DECIMAL)) },
	[SIDEBAND_STATUS] = { "status",
			      FIELDS(NUMBER(time), NUMBER(pid), MAY(sideband_event, tid, DECIMAL),
				     MAY(sideband_event, signal, DECIMAL)) },
	[SIDEBAND_TRIGGER] = { "trigger", FIELDS(NUMBER(time), NUMBER(cpu),
						 MAY(sideband_event, tid, DECIMAL), TEXT(name)) },
};

static void write_escaped(FILE *file, const char *text)
{
	for (const u8 *at = (const u8 *)text; *at; at++) {
		if (*at <= ' ' || *at >= 0x7f || *at == '%')
			fprintf(file, "%%%02x", *at);
		else
			putc_unlocked(*at, file);
	}
}

static bool unescape(char *text)
{
	char *out = text;

	for (; *text; text++) {
		u64 byte = (u8)*text;

		if (byte == '%') {
			if (!isxdigit((u8)text[1]) || !isxdigit((u8)text[2]))
				return false;
			if (!parse_u64((char[]){ text[1], text[2], '\0' }, 16, &byte) || !byte)
				return false;
			text += 2;
		}
		*out++ = (char)byte;
	}
	*out = '\0';
	return true;
}

static void write_bytes(FILE *file, const struct bytes *bytes)
{
	for (size_t i = 0; i < bytes->size; i++) {
		char digits[FIELD_ROOM];

		put_hex(digits, 0x100 | bytes->data[i]);
		fwrite_unlocked(digits + 1, 1, 2, file);
	}
}

/* Decodes hex in place. */
static bool parse_bytes(char *text, struct bytes *bytes)
{
	size_t length = strlen(text);

	if (length % 2 || strspn(text, "0123456789abcdefABCDEF") != length)
		return false;
	for (size_t i = 0; i < length; i += 2)
		text[i / 2] = (char)strtoul((char[]){ text[i], text[i + 1], '\0' }, NULL, 16);
	*bytes = (struct bytes){ (const u8 *)text, length / 2 };
	return true;
}

static bool belongs_to(const struct field_format *field, const void *record)
{
	return !field->protocol ||
	       !strcasecmp(field->protocol, ((const struct stream_info *)record)->protocol ?: "");
}

static bool has_value(const struct field_format *field, const void *value)
{
	if (field->type == FIELD_TEXT)
		return *(const char *const *)value;
	if (field->type == FIELD_BYTES)
		return ((const struct bytes *)value)->size;
	return field->required || field->type == FIELD_SIGNED || *(const u64 *)value;
}

/* Avoids printf(): a trace of the whole machine records this code, at each context switch. */
static void write_field(FILE *file, const struct field_format *field, const void *value)
{
	char text[FIELD_ROOM], *at = put_text(put_text(put_text(text, " "), field->name), "=");

	if (field->type == FIELD_SIGNED)
		at += sprintf(at, "%lld", *(const s64 *)value);
	else if (field->type == FIELD_HEX)
		at = put_hex(put_text(at, "0x"), *(const u64 *)value);
	else if (field->type == FIELD_DECIMAL)
		at = put_decimal(at, *(const u64 *)value);
	fwrite_unlocked(text, 1, at - text, file);
	if (field->type == FIELD_TEXT)
		write_escaped(file, *(const char *const *)value);
	else if (field->type == FIELD_BYTES)
		write_bytes(file, value);
}

void record_write(FILE *file, const struct record_format *format, const void *record)
{
	flockfile(file);
	fputs(format->name, file);
	for (const struct field_format *field = format->fields; field->name; field++)
		if (belongs_to(field, record) &&
		    has_value(field, (const char *)record + field->offset))
			write_field(file, field, (const char *)record + field->offset);
	putc('\n', file);
	funlockfile(file);
}

static bool parse_field(char *text, enum field_type type, void *value)
{
	switch (type) {
	case FIELD_TEXT:
		*(const char **)value = text;
		return unescape(text);
	case FIELD_BYTES:
		return parse_bytes(text, value);
	case FIELD_SIGNED:
		return parse_s64(text, value);
	default:
		return parse_u64(text, 0, value);
	}
}

char *record_parse(char *line, const struct record_format *format, void *record)
{
	const struct field_format *field;
	u64 seen = 0;
	char *value;

	while ((value = strsep(&line, " \t"))) {
		const char *name = strsep(&value, "=");

		if (!*name && !value)
			continue;
		if (!value)
			return xasprintf("'%s' is not NAME=VALUE", name);
		for (field = format->fields; field->name; field++)
			if (!strcasecmp(field->name, name))
				break;
		/* A later release may have added the field. */
		if (!field->name)
			continue;
		if (!parse_field(value, field->type, (char *)record + field->offset))
			return xasprintf("%s is not %s", name,
					 field->type == FIELD_TEXT  ? "%-encoded text" :
					 field->type == FIELD_BYTES ? "pairs of hex digits" :
								      "a number");
		seen |= BIT(field - format->fields);
	}
	for (field = format->fields; field->name; field++)
		if (field->required && belongs_to(field, record) &&
		    !(seen & BIT(field - format->fields)))
			return xasprintf("the %s record has no %s", format->name, field->name);
	return NULL;
}

char *capture_program(const struct capture_header *header)
{
	char *program, *end;
	bool quoted = false;

	if (!header->command)
		return NULL;
	end = program = xstrdup(header->command);
	for (const char *at = header->command; *at && (quoted || *at != ' '); at++) {
		if (*at == '\'')
			quoted = !quoted;
		else
			*end++ = *at == '\\' && !quoted && at[1] ? *++at : *at;
	}
	*end = '\0';
	return program;
}

/* The size tells a stripped copy from its original, which has the same build ID. */
char *capture_code_name(const void *bytes, size_t size)
{
	__autofree char *build_id = build_id_of(bytes, size);

	if (build_id)
		return xasprintf("%s-%zu", build_id, size);
	return xasprintf("hash-%016llx-%zu", hash_bytes(bytes, size), size);
}

bool capture_code_size(const char *name, u64 *size)
{
	const char *id = name + (has_prefix(name, "hash-") ? strlen("hash-") : 0);
	size_t digits = strspn(id, "0123456789abcdef");

	return digits && digits % 2 == 0 && id[digits] == '-' &&
	       parse_u64(id + digits + 1, 10, size);
}
