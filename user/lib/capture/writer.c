// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/base/build-id.h"
#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/vec.h"
#include "lib/capture/checksums.h"
#include "lib/capture/debug-file.h"
#include "lib/capture/directory.h"
#include "lib/capture/ftrace-events.h"
#include "lib/capture/writer.h"

/* Only the owner may read a capture, because branches can reveal secrets. */
#define DIRECTORY_MODE 0700
#define FILE_MODE      0600

/* What the capture has of some code, or knows about it. */
struct known_code {
	char *name;
	bool is_stored;
	bool is_omitted;
	char *build_id; /* if it is omitted; without one, its name serves as a checksum */
	char *debug_file;
	const char *debug_symbols; /* the name of their copy, or NULL */
};

/* Counts the bytes written, to detect at the end whether something else has changed the file. */
struct counted_file {
	int fd;
	u64 size;
};

struct capture_writer {
	char *path;
	char *partial;
	int directory;
	_Atomic bool failed;
	FILE *manifest;
	FILE *sideband;
	struct counted_file manifest_file, sideband_file;
	VEC(char *) streams;
	pthread_mutex_t lock;  /* for the next two */
	struct table appended; /* by file: 1 + the bytes that it has been given */
	struct capture_totals totals;
	struct table code_by_name; /* owns each struct known_code */
	struct table code_by_inode;
	_Atomic u64 nr_events; /* in the sideband */
	_Atomic u64 appended_size;
	bool omits_files;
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

static ssize_t write_counted(void *cookie, const char *bytes, size_t size)
{
	struct counted_file *file = cookie;

	if (write_all(file->fd, bytes, size))
		return 0;
	file->size += size;
	return (ssize_t)size;
}

static int close_counted(void *cookie)
{
	return close(((struct counted_file *)cookie)->fd);
}

static FILE *open_records(struct capture_writer *writer, const char *name,
			  struct counted_file *file)
{
	cookie_io_functions_t functions = { .write = write_counted, .close = close_counted };

	file->fd = open_entry(writer, name);
	return file->fd < 0 ? NULL : fopencookie(file, "w", functions);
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

static void free_code(void *pointer)
{
	struct known_code *code = pointer;

	free(code->name);
	free(code->build_id);
	free(code->debug_file);
	free(code);
}

static void free_writer(struct capture_writer *writer)
{
	fclose_indirect(&writer->manifest);
	fclose_indirect(&writer->sideband);
	close_indirect(&writer->directory);
	vec_free_each(&writer->streams, stream, free(*stream));
	table_free(&writer->appended, NULL);
	table_free(&writer->code_by_inode, NULL);
	table_free(&writer->code_by_name, free_code);
	free(writer->path);
	free(writer->partial);
	free(writer);
}

static bool holds_partial(const struct capture_writer *writer)
{
	struct stat held, named;

	return !fstat(writer->directory, &held) && !lstat(writer->partial, &named) &&
	       is_same_inode(&held, &named);
}

/* A running recorder locks its directory. An unlocked one is left over, and is reused. */
static int claim_partial(struct capture_writer *writer)
{
	const char *partial = writer->partial;

	if (mkdir(partial, DIRECTORY_MODE) && errno != EEXIST)
		return fail("cannot create %s: %m; choose another place with -o", partial);
	writer->directory = open(partial, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (writer->directory < 0 && errno != ENOENT)
		return directory_check_replaceable(partial) ?: fail("cannot open %s: %m", partial);
	if ((flock(writer->directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) ||
	    !holds_partial(writer))
		return fail(
			"another recording is writing %s; wait for it or choose another name with -o",
			partial);
	return directory_check_replaceable(partial);
}

static int make_partial(struct capture_writer *writer)
{
	if (directory_check_replaceable(writer->path) || claim_partial(writer))
		return -1;
	/* A reused directory may belong to another user, who could then read the capture. */
	(void)!fchown(writer->directory, geteuid(), getegid());
	fchmod(writer->directory, DIRECTORY_MODE);
	give_to_sudo_user(writer->directory);
	return directory_empty(writer->partial);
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
	writer->manifest = open_records(writer, CAPTURE_MANIFEST, &writer->manifest_file);
	writer->sideband = open_records(writer, CAPTURE_SIDEBAND, &writer->sideband_file);
	if (!writer->manifest || !writer->sideband)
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
	pthread_mutex_init(&writer->lock, NULL);
	if (make_partial(writer)) {
		free_writer(writer);
		return NULL;
	}
	if (begin_records(writer, *header) ||
	    directory_check_replace(writer->partial, writer->path)) {
		capture_discard(writer);
		return NULL;
	}
	return writer;
}

/*
 * The checksums are of the file, and not of what capture_append() was given: hardware may still be
 * writing to that.
 */
static void add_size(struct capture_writer *writer, const char *file)
{
	size_t bytes = (size_t)table_get(&writer->appended, file, strlen(file) + 1) - 1;
	__autoclose int fd =
		openat(writer->directory, file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stream_size size = { file, bytes, checksum_block_size(bytes), NULL };
	__autofree char *checksums = fd < 0 ? NULL : checksums_compute(fd, &size);

	if (!checksums)
		capture_warn(writer, "cannot read %s back: %m; it has no checksums", file);
	size.checksums = checksums;
	add_record(writer, writer->manifest, &size_format, &size);
}

static void add_sizes(struct capture_writer *writer)
{
	writer->totals.sideband = writer->nr_events;
	add_record(writer, writer->manifest, &totals_format, &writer->totals);
	vec_for_each(file, &writer->streams)
		add_size(writer, *file);
}

static int check_file(const struct capture_writer *writer, const char *file, u64 size)
{
	struct stat status;

	if (!fstatat(writer->directory, file, &status, AT_SYMLINK_NOFOLLOW) &&
	    (u64)status.st_size == size)
		return 0;
	return fail(
		"%s/%s was changed or removed during the recording; choose a place with -o that nothing else touches",
		writer->partial, file);
}

/* The command itself may have cleaned the folder that it runs in. */
static int check_files(const struct capture_writer *writer)
{
	if (!holds_partial(writer))
		return fail(
			"%s was moved or removed during the recording; choose a place with -o that nothing else touches",
			writer->partial);
	table_for_each(file, &writer->appended)
		if (check_file(writer, file->key, (size_t)file->value - 1))
			return -1;
	return check_file(writer, CAPTURE_MANIFEST, writer->manifest_file.size) ?:
		       check_file(writer, CAPTURE_SIDEBAND, writer->sideband_file.size);
}

int capture_commit(struct capture_writer *writer)
{
	add_sizes(writer);
	if (capture_flush(writer) || check_files(writer) ||
	    directory_replace(writer->partial, writer->path)) {
		capture_abandon(writer);
		return -1;
	}
	free_writer(writer);
	return 0;
}

void capture_abandon(struct capture_writer *writer)
{
	if (holds_partial(writer))
		notice("what was recorded is in %s; %s is untouched", writer->partial,
		       writer->path);
	free_writer(writer);
}

void capture_discard(struct capture_writer *writer)
{
	if (holds_partial(writer))
		directory_remove(writer->partial);
	free_writer(writer);
}

void capture_add_stream(struct capture_writer *writer, const struct stream_info *stream)
{
	capture_append(writer, stream->file, NULL, 0);
	add_record(writer, writer->manifest, &stream_format, stream);
	*vec_push(&writer->streams) = xstrdup(stream->file);
}

static void count_appended(struct capture_writer *writer, const char *file, const char *bytes,
			   size_t size)
{
	void **appended;

	pthread_mutex_lock(&writer->lock);
	appended = table_slot(&writer->appended, file, strlen(file) + 1);
	*appended = (void *)(((size_t)*appended ?: 1) + size);
	if (!strcmp(file, CAPTURE_EVENTS))
		for (size_t i = 0; i < size; i++)
			writer->totals.events += bytes[i] == '\n';
	pthread_mutex_unlock(&writer->lock);
}

int capture_append(struct capture_writer *writer, const char *file, const void *bytes, size_t size)
{
	__autoclose int fd = writer->failed ? -1 : open_entry(writer, file);

	if (fd < 0 || write_all(fd, bytes, size))
		return write_failed(writer, file);
	count_appended(writer, file, bytes, size);
	writer->appended_size += size;
	return 0;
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
	const struct known_code *code =
		event->code ? table_get(&writer->code_by_name, event->code, strlen(event->code)) :
			      NULL;
	struct sideband_event record = *event;

	if (code && code->debug_file) {
		record.debug_file = code->debug_file;
		record.debug_symbols = code->debug_symbols;
	}
	if (code && code->is_omitted && event->kind == SIDEBAND_MMAP) {
		record.code = NULL;
		record.build_id = code->build_id;
		record.checksum = code->build_id ? NULL : code->name;
	}
	add_record(writer, writer->sideband, &sideband_formats[event->kind], &record);
	writer->nr_events++;
}

void capture_warn_and_free(struct capture_writer *writer, char *text)
{
	notice("warning: %s", text);
	capture_add_warning(writer, text);
	free(text);
}

void capture_add_warning(struct capture_writer *writer, const char *text)
{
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

u64 capture_size(const struct capture_writer *writer)
{
	return writer->appended_size + writer->manifest_file.size + writer->sideband_file.size;
}

int capture_get_disk(const struct capture_writer *writer, struct statvfs *disk)
{
	return fstatvfs(writer->directory, disk);
}

static struct known_code *find_code(struct capture_writer *writer, const void *bytes, size_t size)
{
	__autofree char *name = capture_code_name(bytes, size);
	struct known_code *code =
		table_record(&writer->code_by_name, name, strlen(name), sizeof(*code));

	code->name = code->name ?: xstrdup(name);
	return code;
}

static bool store_code(struct capture_writer *writer, struct known_code *code, const void *bytes,
		       size_t size)
{
	__autofree char *file = xasprintf(CAPTURE_CODE "/%s", code->name);

	code->is_stored = code->is_stored || !capture_append(writer, file, bytes, size);
	return code->is_stored;
}

const char *capture_store_bytes(struct capture_writer *writer, const void *bytes, size_t size)
{
	struct known_code *code = find_code(writer, bytes, size);

	return store_code(writer, code, bytes, size) ? code->name : NULL;
}

void capture_omit_files(struct capture_writer *writer)
{
	writer->omits_files = true;
}

bool capture_omits_files(const struct capture_writer *writer)
{
	return writer->omits_files;
}

/*
 * Upgrading a library removes its debug file. The symbols from that are small enough to store. The
 * lines are not, so the capture keeps only the file's path.
 */
static void note_debug_file(struct capture_writer *writer, struct known_code *code, int fd)
{
	__autofree char *symbols = NULL;
	size_t size;

	code->debug_file = debug_file_of_fd(fd);
	if (code->debug_file && !writer->omits_files)
		symbols = debug_file_symbols(code->debug_file, &size);
	if (symbols)
		code->debug_symbols = capture_store_bytes(writer, symbols, size);
}

const char *capture_store_file(struct capture_writer *writer, int fd)
{
	__cleanup(unmap_file) struct mapped_file file = {};
	struct known_code *code;
	struct stat status;
	void **stored;

	if (fstat(fd, &status))
		return NULL;

	u64 identity[] = { status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
			   status.st_mtim.tv_nsec };

	stored = table_slot(&writer->code_by_inode, identity, sizeof(identity));
	if (*stored || map_fd(fd, &file))
		return *stored;
	code = find_code(writer, file.data, file.size);
	if (writer->omits_files) {
		code->is_omitted = true;
		code->build_id = code->build_id ?: build_id_of(file.data, file.size);
	} else if (!store_code(writer, code, file.data, file.size)) {
		return NULL;
	}
	if (!code->debug_file)
		note_debug_file(writer, code, fd);
	return *stored = code->name;
}
