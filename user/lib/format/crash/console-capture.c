// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/crash/console-capture.h"
#include "lib/format/crash/module-state.h"

static const struct console_cpu *first_described(const struct console_dump *dump)
{
	vec_for_each(cpu, &dump->cpus)
		if ((*cpu)->described)
			return *cpu;
	return NULL;
}

static bool is_timely(u64 event)
{
	return event == SIMPLE_PT_ON_OOPS || event == SIMPLE_PT_ON_PANIC ||
	       event == SIMPLE_PT_ON_REQUEST;
}

static void add_loss(struct stream *stream, u64 lost)
{
	*vec_push(&stream->breaks) = (struct stream_break){ stream->info.file, stream->bytes.size,
							    lost, .cause = BREAK_DAMAGE };
}

static void fill_stream(struct stream *stream, const struct console_cpu *cpu)
{
	u64 position = cpu->described ? cpu->info.start : cpu->pieces.items->position;
	size_t room = cpu->pieces.count * SIMPLE_PT_LOG_LINE_BYTES;
	__autofree u8 *bytes = xcalloc(room + 1, 1);

	vec_for_each(piece, &cpu->pieces) {
		if (piece->position < position)
			continue;
		if (piece->position > position)
			add_loss(stream, piece->position - position);
		memcpy(bytes + stream->bytes.size, piece->bytes, piece->size);
		stream->bytes.size += piece->size;
		position = piece->position + piece->size;
	}
	if (!cpu->described || position < cpu->info.end)
		add_loss(stream, cpu->described ? cpu->info.end - position : 0);
	/* A capture unmaps its streams. */
	if (stream->bytes.size)
		stream->bytes.data =
			memcpy(xreserve(stream->bytes.size), bytes, stream->bytes.size);
}

/* A CPU whose markers are lost is taken to be @like another. @sinks gives 1 + a stream's index. */
static void add_cpu(struct capture *capture, const struct console_cpu *cpu,
		    const struct console_cpu *like, const char *name, struct table *sinks)
{
	struct simple_pt_caps caps = like->caps;
	void **known = table_slot(sinks, &caps.shared_sink, sizeof(caps.shared_sink));
	struct stream *stream;

	caps.cpu = cpu->number;
	if (caps.shared_sink && *known) {
		stream = &capture->streams.items[(size_t)*known - 1];
	} else {
		char *path = xasprintf("%s/cpu%llu" CAPTURE_STREAM_SUFFIX, name, caps.cpu);

		stream = capture_new_stream(capture, capture_own(capture, path));
		stream->info = module_stream(&caps, like->info.control, basename(path));
		fill_stream(stream, cpu);
		*known = (void *)capture->streams.count;
	}
	if (caps.shared_sink && cpu->described)
		*vec_push(&stream->harts) =
			(struct stream_hart){ stream->info.file, caps.cpu, caps.source_id, 0 };
	if (cpu->info.flags & SIMPLE_PT_LOG_UNFINISHED)
		*vec_push(&capture->warnings) =
			capture_own(capture, xasprintf(CPU_HAD_NOT_STOPPED, caps.cpu));
}

const struct simple_pt_log_info *capture_add_dump(struct capture *capture,
						  const struct console_dump *dump, const char *name)
{
	const struct console_cpu *model = first_described(dump);
	struct table sinks = {};

	if (!model) {
		notice("error: %s:%zu: no line 'PT DUMP START' or 'PT DUMP END' of this dump is intact, and only they say how to decode it",
		       name, dump->line);
		return NULL;
	}
	capture->header =
		(struct capture_header){ .source = "log", .clock_hz = model->caps.clock_hz };
	capture->crash = module_crash(model->info.event, model->info.cpu, model->info.address);
	vec_for_each(cpu, &dump->cpus)
		add_cpu(capture, *cpu, (*cpu)->described ? *cpu : model, name, &sinks);
	table_free(&sinks, NULL);
	if (!is_timely(model->info.event))
		*vec_push(&capture->warnings) =
			"a trigger had frozen this trace before it was printed";
	return &model->info;
}

static bool is_about_kernel(const struct sideband_event *event)
{
	return event->kind == SIDEBAND_KERNEL || event->kind == SIDEBAND_PATCH ||
	       event->kind == SIDEBAND_SYMBOL;
}

static bool has_kernel_at(const struct capture *kept, u64 address)
{
	vec_for_each(event, &kept->events)
		if (event->kind == SIDEBAND_KERNEL && event->address == address)
			return true;
	return false;
}

/* The texts that the events point into change hands, as does the folder of code. */
static int take_kernel(struct capture *capture, const char *path, u64 kernel_text)
{
	__cleanup(capture_free) struct capture kept;

	capture_init(&kept);
	if (capture_read_directory(&kept, path))
		return -1;
	if (kernel_text && !has_kernel_at(&kept, kernel_text))
		return fail(
			"%s does not have the kernel of the boot that crashed, which lay at %#llx; name the copy that 'spt start' kept, or give only --vmlinux",
			path, kernel_text);
	vec_for_each(event, &kept.events)
		if (is_about_kernel(event))
			*vec_push(&capture->events) = *event;
	vec_for_each(memory, &kept.allocations)
		capture_own(capture, *memory);
	kept.allocations.count = 0;
	capture->code_directory = kept.code_directory;
	capture->code_flags = kept.code_flags;
	capture->damaged |= kept.damaged;
	kept.code_directory = -1;
	return 0;
}

static int add_kernel(struct capture *capture, const struct simple_pt_log_info *info,
		      const struct console_request *request)
{
	__autofree char *kept =
		kept_kernel_path(request->kernel ?: KEPT_KERNEL_FOLDER, info->trace_id);
	__autofree char *manifest = xasprintf("%s/" CAPTURE_MANIFEST, request->kernel ?: kept);

	if (!access(kept, R_OK))
		return take_kernel(capture, kept, info->kernel_text);
	if (request->kernel && !access(manifest, F_OK)) {
		__autofree char *real = realpath(request->kernel, NULL);

		if (strcmp(basename(real ?: ""), basename(kept)) != 0)
			notice("warning: %s is not named %s, as the copy that 'spt start' kept for this trace is; if it is another, expect gaps or a wrong flow where the kernel was patched in between",
			       request->kernel, basename(kept));
		return take_kernel(capture, request->kernel, info->kernel_text);
	}
	if (request->kernel || !request->has_other_code)
		notice("warning: cannot read %s, where 'spt start' keeps the kernel's code: %m; name a copy of that folder, or give --vmlinux",
		       kept);
	/* This tells --vmlinux and --kallsyms where the kernel lay. */
	if (info->kernel_text)
		*vec_push(&capture->events) = (struct sideband_event){ .kind = SIDEBAND_SYMBOL,
								       .address = info->kernel_text,
								       .name = "_stext" };
	return 0;
}

/* Takes out the code between @first and @last, but not the kernel's own. */
static void forget_code(struct capture *capture, u64 first, u64 last)
{
	size_t kept = 0;

	vec_for_each(event, &capture->events)
		if (event->address > last || event->address + event->length <= first ||
		    !strcmp(event->path ?: KERNEL_PATH, KERNEL_PATH))
			capture->events.items[kept++] = *event;
	capture->events.count = kept;
}

static void mark_new_module(struct capture *capture, const struct console_module *module,
			    struct table *told)
{
	void **is_told = table_slot(told, module->name, strlen(module->name));

	*vec_push(&capture->events) = (struct sideband_event){
		.kind = SIDEBAND_KERNEL,
		.address = module->address,
		.length = module->length,
		.path = capture_own(capture, xasprintf("[%s]", module->name)),
	};
	if (!*is_told)
		notice("warning: the module %s (build ID %s) was loaded after the trace began, so its code is unknown; load it before 'spt start', or use a dump from kdump",
		       module->name, module->build_id);
	*is_told = told;
}

/* Where a module was loaded during the trace, the copy of the kernel may have an earlier one. */
static void refuse_stale_code(struct capture *capture, const struct console_dump *dump, u64 count)
{
	struct table told = {};
	size_t listed = 0;

	vec_for_each(module, &dump->modules) {
		if (module->length)
			forget_code(capture, module->address, module->address + module->length - 1);
		listed += module->length != 0;
	}
	if (listed < count) {
		notice("warning: the log does not list all modules that were loaded after the trace began, so no module's code is used; load them before 'spt start', or use a dump from kdump");
		forget_code(capture, 0, U64_MAX);
	}
	vec_for_each(module, &dump->modules)
		if (module->length)
			mark_new_module(capture, module, &told);
	table_free(&told, NULL);
}

static const struct console_dump *choose_dump(const struct console *console, u64 wanted,
					      const char *name)
{
	size_t count = console->dumps.count;
	const struct console_dump *dump;

	if (!count && console->nr_damaged)
		notice("error: %s:%zu: no line of trace is intact; if the original simple-pt printed them, use its base64log.py and --pt",
		       name, console->first_damaged);
	else if (!count)
		notice("error: %s has no line 'PT DUMP START'; the module prints one only if its knob print_panic_psbs is set",
		       name);
	else if (wanted > count)
		notice("error: %s has only %zu dump%s", name, count, plural(count));
	if (!count || wanted > count)
		return NULL;

	dump = console->dumps.items[(wanted ?: count) - 1];
	if (count > 1 && !wanted)
		notice("%s has %zu dumps; this is the last, from line %zu; --dump N picks another",
		       name, count, dump->line);
	if (console->nr_damaged)
		notice("%s: %zu damaged line%s, the first being line %zu", name,
		       console->nr_damaged, plural(console->nr_damaged), console->first_damaged);
	return dump;
}

int capture_read_console(struct capture *capture, const struct console_request *request)
{
	const char *path = strcmp(request->path, "-") ? request->path : "/dev/stdin";
	__cleanup(console_free) struct console console = {};
	__autofclose FILE *file = fopen(path, "re");
	const struct simple_pt_log_info *info;
	const struct console_dump *dump;
	struct stat status;

	if (!file)
		return fail("cannot read %s: %m; give --log the saved output of the console", path);
	if (!fstat(fileno(file), &status))
		note_input(&status);
	if (console_read(&console, file, path))
		return -1;
	dump = choose_dump(&console, request->dump, path);
	info = dump ? capture_add_dump(capture, dump, path) : NULL;
	if (!info || add_kernel(capture, info, request))
		return -1;
	refuse_stale_code(capture, dump, info->nr_modules);
	return 0;
}
