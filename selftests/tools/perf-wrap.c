// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * perf-wrap CAPTURE > perf.data
 *
 * Wraps a capture of one thread as perf would have recorded it per thread and without time, so
 * that perf can be an oracle and a benchmark's peer.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/message.h"
#include "capture/capture.h"

#define EVENT_ID	     1
#define PMU_TYPE	     8
#define RECORD_AUXTRACE_INFO 70
#define RECORD_AUXTRACE	     71
#define AUXTRACE_INTEL_PT    1
#define CONFIG_BRANCHES	     (BIT(0) | BIT(13))

struct section {
	u64 offset, size;
};

struct file_header {
	char magic[8];
	u64 size;
	u64 attr_size;
	struct section attrs, data, event_types;
	u64 features[4];
};

struct file_attr {
	/* perf refuses a longer one than it knows. */
	u8 attr[PERF_ATTR_SIZE_VER5];
	struct section ids;
};

static size_t padded(size_t size)
{
	return (size + 7) & ~7UL;
}

static void put_padded(FILE *out, const void *bytes, size_t size)
{
	fwrite(bytes, 1, size, out);
	fwrite((u8[8]){}, 1, padded(size) - size, out);
}

/* Only the kernel's records have @text here. They start with the thread, and end with it again. */
static void put_record(FILE *out, u32 type, const void *body, size_t size, const char *text)
{
	size_t text_size = text ? strlen(text) + 1 : 0;
	u64 trailer[] = { *(const u64 *)body, EVENT_ID };
	size_t trailer_size = text ? sizeof(trailer) : 0;
	struct perf_event_header header = { type, PERF_RECORD_MISC_USER,
					    sizeof(header) + size + padded(text_size) +
						    trailer_size };

	fwrite(&header, sizeof(header), 1, out);
	put_padded(out, body, size);
	put_padded(out, text ?: "", text_size);
	put_padded(out, trailer, trailer_size);
}

static void put_settings(FILE *out, const struct stream_info *stream)
{
	/* In perf's order. The masks say where each setting is in attr.config. */
	u64 settings[] = {
		AUXTRACE_INTEL_PT,
		PMU_TYPE,
		0 /* time shift */,
		1 /* time multiplier */,
		0 /* time zero */,
		0 /* has time zero */,
		BIT(10) /* TSC */,
		BIT(11) /* no RET compression */,
		0 /* has switches */,
		0 /* snapshot */,
		0 /* per CPU */,
		BIT(9) /* MTC */,
		0xf << 14 /* MTC frequency */,
		stream->tsc_ratio_ebx,
		stream->tsc_ratio_eax,
		BIT(1) /* CYC */,
		stream->nom_freq,
		0 /* no filter */,
	};

	put_record(out, RECORD_AUXTRACE_INFO, settings, sizeof(settings), NULL);
}

static void put_sideband(FILE *out, const struct capture *capture, const char *directory)
{
	vec_for_each(event, &capture->events) {
		u64 body[] = { event->tid << 32 | event->pid, event->address, event->length,
			       event->offset };
		__autofree char *code =
			xasprintf("%s/" CAPTURE_CODE "/%s", directory, event->code ?: "");

		if (event->kind == SIDEBAND_EXEC)
			put_record(out, PERF_RECORD_COMM, body, sizeof(body[0]), event->comm);
		else if (event->kind == SIDEBAND_MMAP && event->code)
			put_record(out, PERF_RECORD_MMAP, body, sizeof(body), code);
	}
}

static void put_trace(FILE *out, const struct stream *stream)
{
	/* Size, offset, reference; then index and thread; then no CPU. */
	u64 body[] = { padded(stream->bytes.size), 0, 0, stream->info.tid << 32, U32_MAX };

	put_record(out, RECORD_AUXTRACE, body, sizeof(body), NULL);
	put_padded(out, stream->bytes.data, stream->bytes.size);
}

static void put_headers(size_t data_size)
{
	struct perf_event_attr attr = {
		.type = PMU_TYPE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = CONFIG_BRANCHES,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR |
			       PERF_SAMPLE_IDENTIFIER,
		.exclude_kernel = 1,
		.sample_id_all = 1,
	};
	struct file_attr file_attr = { .ids = { sizeof(struct file_header) + sizeof(file_attr),
						sizeof(u64) } };
	struct file_header header = {
		.magic = "PERFILE2",
		.size = sizeof(header),
		.attr_size = sizeof(file_attr),
		.attrs = { sizeof(header), sizeof(file_attr) },
		.data = { file_attr.ids.offset + file_attr.ids.size, data_size },
	};

	memcpy(file_attr.attr, &attr, sizeof(file_attr.attr));
	fwrite(&header, sizeof(header), 1, stdout);
	fwrite(&file_attr, sizeof(file_attr), 1, stdout);
	fwrite(&(u64){ EVENT_ID }, sizeof(u64), 1, stdout);
}

int main(int argc, char **argv)
{
	__autofree char *directory = argc == 2 ? realpath(argv[1], NULL) : NULL;
	__autofree char *data = NULL;
	struct capture capture;
	size_t size;
	FILE *out;

	capture_init(&capture);
	if (!directory || capture_read_directory(&capture, directory) || capture.streams.count != 1)
		die("usage: perf-wrap CAPTURE > perf.data, for a capture with one stream");
	out = open_memstream(&data, &size);
	put_settings(out, &capture.streams.items->info);
	put_sideband(out, &capture, directory);
	put_trace(out, capture.streams.items);
	fclose(out);
	put_headers(size);
	fwrite(data, 1, size, stdout);
	capture_free(&capture);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
