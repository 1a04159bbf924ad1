// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/capture/kernel-text.h"
#include "lib/capture/symfs.h"
#include "lib/format/crash/console.h"
#include "lib/format/ptout/ptout.h"
#include "lib/open/open.h"
#include "lib/protocol/table.h"

void open_request_free(struct open_request *request)
{
	vec_free_each(&request->code, code, free(code->path));
	vec_free(&request->raw_streams);
	vec_free(&request->sidebands);
	vec_free(&request->filters);
	vec_free(&request->settings);
}

const char *open_request_name(const struct open_request *request)
{
	if (request->log || request->path)
		return request->log ?: request->path;
	return request->raw_streams.count ? request->raw_streams.items->path : CAPTURE_DEFAULT_PATH;
}

static int read_log(struct capture *capture, const struct open_request *request)
{
	struct console_request log = {
		.path = request->log,
		.dump = request->log_dump,
		.kernel = request->path,
		.has_other_code = request->kernel.vmlinux,
	};
	int error;

	vec_for_each(code, &request->code) {
		if (is_module_path(code->path))
			*vec_push(&log.modules.list) = code->path;
		else
			log.has_other_code = true;
	}
	error = capture_read_console(capture, &log);
	vec_free(&log.modules.list);
	return error;
}

static void override_settings(const struct open_request *request, struct stream *stream)
{
	const struct protocol *protocol = protocol_named(stream->info.protocol);

	vec_append(&stream->filters, request->filters.items, request->filters.count);
	vec_for_each(setting, &request->settings) {
		if (!protocol || !protocol_has_setting(protocol, setting->name))
			continue;
		stream->unsure |= !!protocol->guesses;
		protocol->apply(&stream->info, *setting);
		vec_for_each(source, &stream->sources)
			protocol->apply(source, *setting);
	}
}

static int add_running_kernel(struct trace *trace)
{
	return kernel_files_supply(
		&trace->capture,
		&(struct kernel_files){ .kcore = KCORE_PATH, .kallsyms = KALLSYMS_PATH });
}

/* With @has_kernel, the capture has the kernel's code as it ran, so /proc/kcore is not used. */
static int add_code(struct trace *trace, const struct code_source *code, bool has_kernel)
{
	struct image *image = &trace->image;

	if (!code->raw && !strcmp(code->path, KCORE_PATH))
		return has_kernel ? 0 : add_running_kernel(trace);
	if (code->raw)
		return image_add_raw(image, code->path, code->address);
	if (image_add_elf(image, code->path, code->address) ||
	    symfs_check_named(&trace->capture, code->path))
		return -1;
	return code->symbols ? image_add_symbols(image, code->path, code->symbols) : 0;
}

static int read_streams(struct capture *capture, struct open_request *request)
{
	if (request->log) {
		if (read_log(capture, request))
			return -1;
	} else if (request->path || !request->raw_streams.count) {
		if (read_any_format(capture, open_request_name(request), request))
			return -1;
	}
	vec_for_each(raw, &request->raw_streams) {
		const struct protocol *protocol = protocol_named(raw->protocol);

		if (capture_read_raw(capture, raw->path, raw->protocol))
			return -1;
		if (protocol && protocol->assume_settings)
			protocol->assume_settings(vec_last(&capture->streams));
	}
	return 0;
}

int trace_open(struct trace *trace, struct open_request *request)
{
	int has_kernel = 0;

	trace_init(trace);
	if (request->symfs && !is_directory(request->symfs))
		return fail("%s is not a directory; give --symfs the one that holds the programs",
			    request->symfs);
	if (read_streams(&trace->capture, request))
		return -1;
	if (request->firmware &&
	    image_add_firmware(&trace->image, request->firmware, request->firmware_base))
		return -1;
	if (request->sidebands.count &&
	    ptout_read_sidebands(&trace->capture, request->sidebands.items,
				 request->sidebands.count, request->symfs))
		return -1;
	if (request->sidebands.count)
		has_kernel = ptout_read_kernel(&trace->capture, request->sidebands.items[0]);
	if (has_kernel < 0)
		return -1;
	vec_for_each(stream, &trace->capture.streams)
		override_settings(request, stream);
	/* The user has been told why if this fails, and the rest can still be decoded. */
	if (request->try_running_kernel && !has_kernel && kcore_is_readable())
		add_running_kernel(trace);
	trace->capture.symfs = request->symfs;
	if (kernel_files_supply(&trace->capture, &request->kernel))
		return -1;
	vec_for_each(code, &request->code)
		if (!(request->log && is_module_path(code->path)) &&
		    add_code(trace, code, has_kernel))
			return -1;
	return trace_prepare(trace);
}
