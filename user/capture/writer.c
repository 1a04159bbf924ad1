// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/message.h"
#include "base/table.h"
#include "base/vec.h"
#include "capture/directory.h"
#include "capture/symfs.h"
#include "capture/writer.h"

/* A trace shows what its programs did with their secrets. */
#define DIRECTORY_MODE 0700
#define FILE_MODE      0600

struct omitted_file {
	char *name;
	struct code_identity identity;
};

struct capture_writer {
	char *path;
	char *partial;
	char *absolute;
	int directory;
	_Atomic bool failed;
	FILE *manifest;
	FILE *sideband;
	VEC(char *) streams;
	struct table code_by_name; /* owns the names */
	struct table code_by_inode;
	bool omits_files;
	struct table omitted; /* by name: struct omitted_file */
};

static int write_failed(struct capture_writer *writer, const char *file)
{
	if (writer->failed)
		return -1;
	writer->failed = true;
	return fail("cannot write %s/%s: %m; %schoose another place with -o", writer->partial, file,
		    errno == ENOSPC || errno == EDQUOT ? "free some space or " : "");
}

static int open_entry(struct capture_writer *writer, const char *file)
{
	int fd = openat(writer->directory, file,
			O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, FILE_MODE);

	if (fd < 0)
		return write_failed(writer, file);
	give_to_sudo_user(fd);
	return fd;
}

static FILE *open_records(struct capture_writer *writer, const char *file)
{
	int fd = open_entry(writer, file);

	return fd < 0 ? NULL : fdopen(fd, "a");
}

static void add_record(struct capture_writer *writer, FILE *file,
		       const struct record_format *format, const void *record)
{
	if (writer->failed)
		return;
	record_write(file, format, record);
	if (ferror(file))
		write_failed(writer,
			     file == writer->manifest ? CAPTURE_MANIFEST : CAPTURE_SIDEBAND);
}

static void free_omitted(void *pointer)
{
	struct omitted_file *file = pointer;

	code_identity_free(&file->identity);
	free(file->name);
	free(file);
}

static void free_writer(struct capture_writer *writer)
{
	fclose_indirect(&writer->manifest);
	fclose_indirect(&writer->sideband);
	close_indirect(&writer->directory);
	vec_for_each(stream, &writer->streams)
		free(*stream);
	vec_free(&writer->streams);
	table_free(&writer->code_by_inode, NULL);
	table_free(&writer->code_by_name, free);
	table_free(&writer->omitted, free_omitted);
	free(writer->path);
	free(writer->partial);
	free(writer->absolute);
	free(writer);
}

/* A live recorder holds a lock on its directory; a dead one's may go. */
static int remove_stale_partial(const char *partial)
{
	__autoclose int fd = open(partial, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return fail(
			"another recording is writing %s; wait for it or choose another name with -o",
			partial);
	return directory_check_replaceable(partial) ?: directory_remove(partial);
}

static int make_partial(struct capture_writer *writer)
{
	if (directory_check_replaceable(writer->path) || remove_stale_partial(writer->partial))
		return -1;
	if (!mkdir(writer->partial, DIRECTORY_MODE))
		writer->directory = open(writer->partial, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (writer->directory < 0)
		return fail("cannot create %s: %m; choose another place with -o", writer->partial);
	flock(writer->directory, LOCK_EX | LOCK_NB);
	give_to_sudo_user(writer->directory);
	return 0;
}

static int make_code_directory(struct capture_writer *writer)
{
	__autoclose int fd = -1;

	if (mkdirat(writer->directory, CAPTURE_CODE, DIRECTORY_MODE))
		return -1;
	fd = openat(writer->directory, CAPTURE_CODE, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	give_to_sudo_user(fd);
	return 0;
}

static int begin_records(struct capture_writer *writer, struct capture_header header)
{
	writer->absolute = realpath(writer->partial, NULL);
	writer->manifest = open_records(writer, CAPTURE_MANIFEST);
	writer->sideband = open_records(writer, CAPTURE_SIDEBAND);
	if (!writer->absolute || !writer->manifest || !writer->sideband)
		return write_failed(writer, CAPTURE_MANIFEST);
	if (make_code_directory(writer))
		return write_failed(writer, CAPTURE_CODE);
	header.version = CAPTURE_VERSION;
	add_record(writer, writer->manifest, &header_format, &header);
	return capture_flush(writer);
}

struct capture_writer *capture_create(const char *path, const struct capture_header *header)
{
	struct capture_writer *writer = xcalloc(1, sizeof(*writer));
	int length = (int)strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	writer->path = xasprintf("%.*s", length, path);
	writer->partial = xasprintf("%s" CAPTURE_PARTIAL_SUFFIX, writer->path);
	writer->directory = -1;
	if (make_partial(writer)) {
		free_writer(writer);
		return NULL;
	}
	if (begin_records(writer, *header)) {
		capture_discard(writer);
		return NULL;
	}
	return writer;
}

static void add_sizes(struct capture_writer *writer)
{
	vec_for_each(file, &writer->streams) {
		struct stat status;

		if (fstatat(writer->directory, *file, &status, 0))
			write_failed(writer, *file);
		else
			add_record(writer, writer->manifest, &size_format,
				   &(struct stream_size){ *file, status.st_size });
	}
}

int capture_commit(struct capture_writer *writer)
{
	add_sizes(writer);
	if (capture_flush(writer) || directory_remove_scratch(writer->partial) ||
	    directory_check_replaceable(writer->path) ||
	    directory_replace(writer->partial, writer->path)) {
		capture_abandon(writer);
		return -1;
	}
	free_writer(writer);
	return 0;
}

void capture_abandon(struct capture_writer *writer)
{
	notice("what was recorded is in %s; %s is untouched", writer->partial, writer->path);
	free_writer(writer);
}

void capture_discard(struct capture_writer *writer)
{
	directory_remove(writer->partial);
	free_writer(writer);
}

void capture_add_stream(struct capture_writer *writer, const struct stream_info *stream)
{
	capture_append(writer, stream->file, NULL, 0);
	add_record(writer, writer->manifest, &stream_format, stream);
	*vec_push(&writer->streams) = xstrdup(stream->file);
}

int capture_append(struct capture_writer *writer, const char *file, const void *bytes, size_t size)
{
	__autoclose int fd = writer->failed ? -1 : open_entry(writer, file);

	return fd < 0 || write_all(fd, bytes, size) ? write_failed(writer, file) : 0;
}

void capture_add_break(struct capture_writer *writer, const struct stream_break *gap)
{
	add_record(writer, writer->manifest, &break_format, gap);
}

void capture_add_filter(struct capture_writer *writer, const struct address_filter *filter)
{
	add_record(writer, writer->manifest, &filter_format, filter);
}

void capture_add_hart(struct capture_writer *writer, const struct stream_hart *hart)
{
	add_record(writer, writer->manifest, &hart_format, hart);
}

void capture_add_clock_pair(struct capture_writer *writer, const struct clock_pair *pair)
{
	add_record(writer, writer->manifest, &clock_format, pair);
}

void capture_add_crash(struct capture_writer *writer, const struct capture_crash *crash)
{
	if (has_crashed(crash))
		add_record(writer, writer->manifest, &crash_format, crash);
}

void capture_add_event(struct capture_writer *writer, const struct sideband_event *event)
{
	const struct omitted_file *omitted =
		event->code && event->kind == SIDEBAND_MMAP ?
			table_get(&writer->omitted, event->code, strlen(event->code)) :
			NULL;
	struct sideband_event record = *event;

	if (omitted) {
		record.code = NULL;
		record.build_id = omitted->identity.build_id;
		record.checksum = omitted->identity.checksum;
	}
	add_record(writer, writer->sideband, &sideband_formats[event->kind], &record);
}

void capture_warn(struct capture_writer *writer, const char *format, ...)
{
	__autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	notice("warning: %s", text);
	add_record(writer, writer->manifest, &warning_format, &(struct capture_warning){ text });
}

int capture_flush(struct capture_writer *writer)
{
	if (fflush(writer->manifest))
		return write_failed(writer, CAPTURE_MANIFEST);
	if (fflush(writer->sideband))
		return write_failed(writer, CAPTURE_SIDEBAND);
	return writer->failed ? -1 : 0;
}

const char *capture_store_bytes(struct capture_writer *writer, const void *bytes, size_t size)
{
	__autofree char *name = capture_code_name(bytes, size);
	__autofree char *file = xasprintf(CAPTURE_CODE "/%s", name);
	void **stored = table_slot(&writer->code_by_name, name, strlen(name));

	if (!*stored && !capture_append(writer, file, bytes, size))
		*stored = xstrdup(name);
	return *stored;
}

void capture_omit_files(struct capture_writer *writer)
{
	writer->omits_files = true;
}

bool capture_omits_files(const struct capture_writer *writer)
{
	return writer->omits_files;
}

static const char *omit(struct capture_writer *writer, const struct mapped_file *file)
{
	__autofree char *name = capture_code_name(file->data, file->size);
	void **slot = table_slot(&writer->omitted, name, strlen(name));
	struct omitted_file *omitted = *slot;

	if (!omitted) {
		*slot = omitted = xcalloc(1, sizeof(*omitted));
		*omitted = (struct omitted_file){ xstrdup(name),
						  code_identity_of(file->data, file->size) };
	}
	return omitted->name;
}

const char *capture_store_file(struct capture_writer *writer, int fd)
{
	struct mapped_file file;
	struct stat status;
	void **stored;

	if (fstat(fd, &status))
		return NULL;

	u64 identity[] = { status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
			   status.st_mtim.tv_nsec };

	stored = table_slot(&writer->code_by_inode, identity, sizeof(identity));
	if (!*stored && !map_fd(fd, &file)) {
		*stored = (void *)(writer->omits_files ?
					   omit(writer, &file) :
					   capture_store_bytes(writer, file.data, file.size));
		unmap_file(&file);
	}
	return *stored;
}
