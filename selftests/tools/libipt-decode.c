// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The oracle and the benchmark's peer: decodes one stream of a capture with libipt.
 * spt's own code only says which files were mapped where.
 *
 *   libipt-decode CAPTURE STREAM           each instruction's address
 *   libipt-decode --times CAPTURE STREAM   the same, each with libipt's time after it
 *   libipt-decode --count CAPTURE STREAM   their number, from the block decoder
 *
 * Exits with 1 if libipt reported any error.
 */
#include <intel-pt.h>
#include <string.h>

#include "console/output.h"
#include "lib/base/message.h"
#include "lib/trace/trace.h"

struct oracle {
	const char *path;
	struct trace trace;
	const struct stream *stream;
	struct pt_config config;
	struct pt_image_section_cache *sections;
	struct pt_image *image;
	const struct space *space;
	u64 space_until;
	u64 enabled_at;
	bool times;
	u64 errors;
};

static void add_mapping(struct oracle *oracle, const struct mapping *mapping)
{
	__autofree char *file = NULL;
	int section;

	if (!mapping->region || mapping->file->borrows_bytes)
		return;
	file = xasprintf("%s/" CAPTURE_CODE "/%s", oracle->path, mapping->file->location);
	section = pt_iscache_add_file(oracle->sections, file, mapping->offset,
				      mapping->region->size, mapping->start);
	if (section < 0 || pt_image_add_cached(oracle->image, oracle->sections, section, NULL) < 0)
		die("libipt refuses %s", file);
}

/* Under translation, compiled code changes only while tracing is off. */
static int read_compiled(uint8_t *bytes, size_t size, const struct pt_asid *asid, uint64_t ip,
			 void *context)
{
	struct oracle *oracle = context;

	return (int)image_read_at(&oracle->trace.image, oracle->space, ip, oracle->enabled_at, bytes, size) ?:
		       -pte_nomap;
}

/* Only an enable can bring another process into a trace of user space. */
static void take_event(struct oracle *oracle, const struct pt_event *event)
{
	u64 time = event->has_tsc ? stream_time(oracle->stream, event->tsc) : UNKNOWN_TIME;
	struct context context;

	if (event->type == ptev_overflow)
		oracle->errors++;
	if (event->type == ptev_enabled)
		oracle->enabled_at = time;
	if (oracle->space && (event->type != ptev_enabled || time < oracle->space_until))
		return;
	context = image_context(&oracle->trace.image, &oracle->stream->info, 0, time);
	oracle->space_until = context.until;
	if (context.space == oracle->space)
		return;
	oracle->space = context.space;
	pt_image_remove_by_asid(oracle->image, NULL);
	if (oracle->trace.capture.header.translated)
		pt_image_set_callback(oracle->image, read_compiled, oracle);
	vec_for_each(placement, &oracle->trace.image.kernel.placements.list)
		add_mapping(oracle, placement->mapping);
	space_for_each(mapping, context.space)
		add_mapping(oracle, mapping);
}

static void take_error(struct oracle *oracle, int status, u64 offset)
{
	if (status == -pte_eos)
		return;
	notice("libipt: offset %#llx: %s", offset, pt_errstr(pt_errcode(status)));
	oracle->errors++;
}

static int list_instructions(struct oracle *oracle, struct pt_insn_decoder *decoder, int status)
{
	while (status >= 0) {
		struct pt_insn insn = {};
		struct pt_event event;
		uint64_t time = 0;
		char *at;

		if (status & pts_event_pending) {
			status = pt_insn_event(decoder, &event, sizeof(event));
			if (status >= 0)
				take_event(oracle, &event);
			continue;
		}
		if (status & pts_eos)
			return -pte_eos;
		status = pt_insn_next(decoder, &insn, sizeof(insn));
		if (insn.iclass == ptic_error)
			continue;
		at = put_hex(line_begin(), insn.ip);
		if (oracle->times && pt_insn_time(decoder, &time, NULL, NULL) >= 0)
			at = put_decimal(put_text(at, " "), time);
		line_end(at);
	}
	return status;
}

static void list(struct oracle *oracle)
{
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&oracle->config);
	int status;

	pt_insn_set_image(decoder, oracle->image);
	while ((status = pt_insn_sync_forward(decoder)) != -pte_eos) {
		uint64_t offset = 0;

		status = list_instructions(oracle, decoder, status);
		pt_insn_get_offset(decoder, &offset);
		take_error(oracle, status, offset);
		if (status == -pte_eos)
			break;
	}
	pt_insn_free_decoder(decoder);
}

static int count_blocks(struct oracle *oracle, struct pt_block_decoder *decoder, int status,
			u64 *total)
{
	while (status >= 0) {
		struct pt_block block;
		struct pt_event event;

		if (status & pts_event_pending) {
			status = pt_blk_event(decoder, &event, sizeof(event));
			if (status >= 0)
				take_event(oracle, &event);
			continue;
		}
		if (status & pts_eos)
			return -pte_eos;
		block.ninsn = 0;
		status = pt_blk_next(decoder, &block, sizeof(block));
		*total += block.ninsn;
	}
	return status;
}

static void count(struct oracle *oracle)
{
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&oracle->config);
	u64 total = 0;
	int status;

	pt_blk_set_image(decoder, oracle->image);
	while ((status = pt_blk_sync_forward(decoder)) != -pte_eos) {
		uint64_t offset = 0;

		status = count_blocks(oracle, decoder, status, &total);
		pt_blk_get_offset(decoder, &offset);
		take_error(oracle, status, offset);
		if (status == -pte_eos)
			break;
	}
	pt_blk_free_decoder(decoder);
	line_end(put_decimal(line_begin(), total));
}

static void configure(struct oracle *oracle)
{
	const struct stream_info *info = &oracle->stream->info;
	struct pt_config *config = &oracle->config;

	pt_config_init(config);
	config->begin = (uint8_t *)oracle->stream->bytes.data;
	config->end = config->begin + oracle->stream->bytes.size;
	config->cpu =
		(struct pt_cpu){ pcv_intel, info->pt.family, info->pt.model, info->pt.stepping };
	pt_cpu_errata(&config->errata, &config->cpu);
	config->mtc_freq = max(info->pt.mtc_freq, 0LL);
	config->nom_freq = info->pt.nom_freq;
	config->cpuid_0x15_eax = info->pt.tsc_ratio_eax;
	config->cpuid_0x15_ebx = info->pt.tsc_ratio_ebx;
	oracle->sections = pt_iscache_alloc(NULL);
	/* Without this, libipt maps a file again at each jump into it. */
	pt_iscache_set_limit(oracle->sections, 16 * GIB);
	oracle->image = pt_image_alloc(NULL);
}

int main(int argc, char **argv)
{
	const char *mode = argc == 4 ? argv[1] : "";
	struct oracle oracle = { .times = !strcmp(mode, "--times") };

	if (argc != 3 && !oracle.times && strcmp(mode, "--count") != 0)
		die("usage: libipt-decode [--count|--times] CAPTURE STREAM");
	oracle.path = argv[argc - 2];
	trace_init(&oracle.trace);
	if (capture_read_directory(&oracle.trace.capture, oracle.path) ||
	    trace_prepare(&oracle.trace))
		exit(EXIT_FAILURE);
	vec_for_each(stream, &oracle.trace.capture.streams)
		if (!strcmp(stream->info.file, basename(argv[argc - 1])))
			oracle.stream = stream;
	if (!oracle.stream)
		die("%s has no stream %s", oracle.path, argv[argc - 1]);

	if (oracle.stream->bytes.size) {
		configure(&oracle);
		(argc == 4 && !oracle.times ? count : list)(&oracle);
		pt_image_free(oracle.image);
		pt_iscache_free(oracle.sections);
	}
	output_flush();
	trace_free(&oracle.trace);
	return oracle.errors ? EXIT_FAILURE : EXIT_SUCCESS;
}
