// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/text.h"

/* Longer than any line that spt writes; the longest is a 6 MiB command line, fully escaped. */
#define MAX_TEXT_LINE (32 * MIB)
#define READ_STEP     (256 * KIB)

struct text_reader {
	const char *name;
	u64 limit;
	char *text;
	size_t size, capacity;
	size_t line_start;
	u64 offset; /* of @text in the file */
};

static char *too_large(const struct text_reader *reader)
{
	return xasprintf("%s is over the limit of %llu MiB; name the right file, or shorten it",
			 reader->name, reader->limit / MIB);
}

/* Accepts @size more bytes, which lie at the end of the text. */
static char *take_part(struct text_reader *reader, size_t size)
{
	char *part = reader->text + reader->size;
	size_t length;

	part[size] = '\0';
	length = strlen(part);
	if (length < size)
		return xasprintf(
			"%s is not text: byte %llu is zero; if it is UTF-16, save it as UTF-8",
			reader->name, reader->offset + reader->size + length);
	if (reader->size + strcspn(part, "\r\n") - reader->line_start > MAX_TEXT_LINE)
		return xasprintf(
			"%s: the line at byte %llu is over the limit of %llu MiB; name the right file, or delete that line",
			reader->name, reader->offset + reader->line_start, MAX_TEXT_LINE / MIB);
	while (length && part[length - 1] != '\n' && part[length - 1] != '\r')
		length--;
	if (length)
		reader->line_start = reader->size + length;
	reader->size += size;
	return reader->size > reader->limit ? too_large(reader) : NULL;
}

static bool make_room(struct text_reader *reader, size_t expected_size)
{
	size_t capacity = min(max(expected_size, 2 * reader->size), reader->limit) + READ_STEP + 1;
	char *text;

	if (reader->capacity - reader->size > READ_STEP)
		return true;
	text = realloc(reader->text, capacity);
	if (text) {
		reader->text = text;
		reader->capacity = capacity;
	}
	return text;
}

/* Sets *@size to the number of bytes that it has added; 0 at the end of the file. */
static char *read_part(struct text_reader *reader, int fd, size_t expected_size, ssize_t *size)
{
	if (!make_room(reader, expected_size))
		return xasprintf("%s does not fit into memory; " MORE_MEMORY, reader->name);
	*size = TEMP_FAILURE_RETRY(read(fd, reader->text + reader->size, READ_STEP));
	if (*size < 0)
		return xasprintf("cannot read %s: %m", reader->name);
	return take_part(reader, *size);
}

/* Checks each part as it is read, so that a binary file is refused without reading it all. */
static char *read_parts(struct text_reader *reader, int fd)
{
	struct stat status = {};
	char *fault = NULL;
	ssize_t size = 1;

	if (!fstat(fd, &status) && (u64)status.st_size > reader->limit)
		return too_large(reader);
	note_input(&status);
	while (size && !fault)
		fault = read_part(reader, fd, status.st_size, &size);
	return fault;
}

char *lines_read(struct lines *lines, const char *name, int fd, u64 limit)
{
	struct text_reader reader = { .name = name, .limit = limit };
	char *fault = read_parts(&reader, fd);

	if (fault)
		free(reader.text);
	else
		*lines = (struct lines){ .name = name, .text = reader.text, .rest = reader.text };
	return fault;
}

int lines_open_file(const char *name, int directory, const char *path, int flags)
{
	/* O_NONBLOCK: opening a FIFO must not wait. */
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
	struct stat status;

	if (fd < 0)
		return fail("cannot read %s: %m", name);
	if (fstat(fd, &status) || !S_ISREG(status.st_mode)) {
		close(fd);
		return fail("cannot read %s: it is not a regular file; save the text in one", name);
	}
	note_input(&status);
	return fd;
}

static int open_lines(struct lines *lines, const char *name, int directory, const char *path,
		      int flags, u64 limit)
{
	__autoclose int fd = lines_open_file(name, directory, path, flags);
	__autofree char *fault = NULL;

	if (fd < 0)
		return -1;
	fault = lines_read(lines, name, fd, limit);
	return fault ? fail("%s", fault) : 0;
}

int lines_open(struct lines *lines, const char *name, int directory, const char *path, int flags)
{
	return open_lines(lines, name, directory, path, flags, U64_MAX);
}

int lines_open_up_to(struct lines *lines, const char *path, u64 limit)
{
	return open_lines(lines, path, AT_FDCWD, path, 0, limit);
}

char *lines_next(struct lines *lines)
{
	while (lines->rest) {
		char *line = lines->rest, *end = line + strcspn(line, "\r\n");

		lines->number++;
		lines->unterminated = !*end;
		lines->rest = *end ? end + 1 + has_prefix(end, "\r\n") : NULL;
		*end = '\0';
		line = trim(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

/* Hands on the first @size bytes of the text, and drops them. */
static int scan_part(struct text_reader *reader, struct lines *lines, size_t size,
		     line_handler *handle, void *context)
{
	char next = reader->text[size], *line;

	reader->text[size] = '\0';
	lines->rest = reader->text;
	while ((line = lines_next(lines)))
		if (handle(context, lines, line, reader->offset + (line - reader->text)))
			return -1;
	/* What follows the last line end has been counted as an empty line. */
	lines->number--;
	reader->text[size] = next;
	reader->offset += size;
	reader->size -= size;
	reader->line_start -= min(size, reader->line_start);
	memmove(reader->text, reader->text + size, reader->size);
	return 0;
}

int lines_scan(const char *name, int fd, line_handler *handle, void *context)
{
	struct text_reader reader = { .name = name, .limit = U64_MAX, .text = xstrdup("") };
	struct lines lines = { .name = name };
	ssize_t size = 1;
	int error = 0;

	while (size && !error) {
		__autofree char *fault = read_part(&reader, fd, 0, &size);

		if (fault)
			error = fail("%s", fault);
		/* A carriage return at the end may be the first half of a line end. */
		else if (!size || reader.text[reader.size - 1] != '\r')
			error = scan_part(&reader, &lines, size ? reader.line_start : reader.size,
					  handle, context);
	}
	free(reader.text);
	return error;
}
