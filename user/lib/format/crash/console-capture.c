// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/crash/console.h"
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
	/* The capture will unmap the stream's bytes, so they cannot be on the heap. */
	if (stream->bytes.size)
		stream->bytes.data =
			memcpy(xreserve(stream->bytes.size), bytes, stream->bytes.size);
}

/*
 * Takes the CPU's settings from @like, which is another CPU if this one's START and END lines are
 * lost. @sinks maps a shared sink to 1 + the index of its stream.
 */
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
		stream->is_checked = true;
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
	__autotable struct table sinks = {};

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

/* Moves the kernel's records, their strings and the code folder from the capture at @path. */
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
	/* This gives --vmlinux and --kallsyms the kernel's load address. */
	if (info->kernel_text)
		*vec_push(&capture->events) = (struct sideband_event){ .kind = SIDEBAND_SYMBOL,
								       .address = info->kernel_text,
								       .name = "_stext" };
	return 0;
}

/* Removes the records of code between @first and @last, except those of the kernel itself. */
static void forget_code(struct capture *capture, u64 first, u64 last)
{
	vec_keep_if(&capture->events, event,
		    event->address > last || event->address + event->length <= first ||
			    !strcmp(event->path ?: KERNEL_PATH, KERNEL_PATH));
}

/* Adds the global functions of @code, a record in the saved copy of the kernel. */
static void learn_functions(struct host_kernel *kernel, const struct capture *capture,
			    const struct sideband_event *code)
{
	__autoelf Elf *elf = elf_take_fd(openat(capture->code_directory, code->code,
						O_RDONLY | O_CLOEXEC | capture->code_flags));
	struct byte_cursor text = elf_section_bytes(elf_find_section(elf, ".text"));
	Elf_Scn *symbols = elf_find_section(elf, ".symtab");
	const char *name;
	GElf_Sym symbol;

	for (int i = 0; (name = elf_symbol(elf, symbols, i, &symbol)); i++) {
		u64 offset = symbol.st_value - code->address;

		if (GELF_ST_BIND(symbol.st_info) == STB_GLOBAL && offset < text.left)
			host_kernel_add_function(
				kernel, name, symbol.st_value,
				(struct bytes){ text.at + offset, text.left - offset });
	}
}

static const char *own_text(struct capture *capture, const char *text)
{
	return text ? capture_own(capture, xstrdup(text)) : NULL;
}

static void add_change(void *context, const struct sideband_event *event)
{
	struct capture *capture = context;
	struct sideband_event *copy = vec_push(&capture->events);
	struct bytes code = event->new_bytes;

	*copy = *event;
	copy->path = own_text(capture, event->path);
	copy->name = own_text(capture, event->name);
	copy->build_id = own_text(capture, event->build_id);
	if (code.size)
		copy->new_bytes.data =
			capture_own(capture, xmemdup(code.data, code.size, code.size));
}

/* Without times, the saved copy is unusable wherever a module was loaded later. */
static void forget_replaced_code(struct capture *capture, const struct simple_pt_module *module)
{
	if (module->loaded && module->text_size)
		forget_code(capture, module->text, module->text + module->text_size - 1);
	if (module->loaded && module->init_size)
		forget_code(capture, module->init, module->init + module->init_size - 1);
}

/*
 * The kernel was copied at the start of the trace. Adds the modules that were loaded or unloaded
 * since, of which the log should list @count.
 */
static int add_modules(struct capture *capture, const struct console_dump *dump, u64 count,
		       const struct module_paths *files)
{
	__cleanup(module_history_free) struct module_history history = {
		.kernel.patching = dump->patching,
		.add_event = add_change,
		.context = capture,
	};
	struct clock_pair pair;

	vec_for_each(module, &dump->modules)
		if (*module->facts.name)
			*vec_push(&history.modules) = *module;
	vec_for_each(stream, &capture->streams)
		if (module_history_note_stream(&history, &stream->info, &pair))
			*vec_push(&stream->clock) = pair;
	vec_for_each(event, &capture->events)
		if (files->list.count && event->kind == SIDEBAND_KERNEL && event->code)
			learn_functions(&history.kernel, capture, event);

	if (history.modules.count < count) {
		notice("warning: the log does not list all modules that came or went after the trace began, so the copy of the kernel is not used for any module; use a dump from kdump");
		forget_code(capture, 0, U64_MAX);
	}
	vec_for_each(module, &history.modules)
		if (history.lacks_time)
			forget_replaced_code(capture, &module->facts);
	return module_history_replay(&history, files);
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
	/* The copy is from the start, so even a patch from before the printed trace is missing. */
	if (info->last_patch)
		*vec_push(&capture->events) =
			(struct sideband_event){ .kind = SIDEBAND_PATCH, .time = U64_MAX };
	return add_modules(capture, dump, info->nr_modules, &request->modules);
}
