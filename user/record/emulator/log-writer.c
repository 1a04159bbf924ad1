// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "record/emulator/log-writer.h"
#include "record/emulator/mapping.h"

#define MAX_VDSO_SIZE ((uint64_t)MIB)

/* Returns how often @key has now been counted. */
static unsigned int count_in(struct table *table, const void *key, size_t size)
{
	return ++*(unsigned int *)table_record(table, key, size, sizeof(unsigned int));
}

/* Frees @text. */
static void warn_if_new(struct log_writer *log_writer, char *text)
{
	if (count_in(&log_writer->warnings, text, strlen(text)) == 1)
		capture_warn(log_writer->writer, "%s", text);
	free(text);
}

#define warn_once(log_writer, ...) warn_if_new(log_writer, xasprintf(__VA_ARGS__))

static void add_sideband(struct log_writer *log_writer, const struct emulated_thread *thread,
			 struct sideband_event event)
{
	event.time = event.time ?: ++log_writer->clock;
	event.pid = event.pid ?: (u64)thread->pid;
	event.tid = event.tid ?: (u64)thread->tid;
	event.comm = thread->name;
	capture_add_event(log_writer->writer, &event);
}

/*
 * Both parent and child report a fork. The first report writes the record, which must precede
 * whatever either does next.
 */
static void add_fork(struct log_writer *log_writer, const struct emulated_thread *thread,
		     const struct event *event)
{
	if (count_in(&log_writer->fork_reports, &event->task.fork_id, sizeof(u32)) > 1)
		return;
	add_sideband(log_writer, thread,
		     (struct sideband_event){ .kind = SIDEBAND_FORK,
					      .pid = event->task.pid,
					      .tid = event->task.pid,
					      .parent_pid = event->task.parent_pid,
					      .parent_tid = event->task.parent_tid });
}

static void set_name(struct emulated_thread *thread, const struct event *event)
{
	snprintf(thread->name, sizeof(thread->name), "%.*s", THREAD_NAME_SIZE - 1, event->text);
}

static void start_thread(struct log_writer *log_writer, struct emulated_thread *thread,
			 const struct event *event)
{
	pid_t tid = event->task.tid;
	unsigned int number = count_in(&log_writer->streams_of_thread, &tid, sizeof(tid));
	char *file = xasprintf("thread-%d-%u" CAPTURE_STREAM_SUFFIX, tid, number);
	struct stream_info stream = { .file = file, .cpu = -1, .pid = event->task.pid, .tid = tid };

	thread->pid = event->task.pid;
	thread->tid = tid;
	set_name(thread, event);
	thread->trace = xcalloc(1, log_writer->protocol->state_size);
	*thread->trace = (struct thread_trace){ log_writer->writer, .file = file };
	log_writer->protocol->init(thread->trace, &stream, log_writer->timing);
	capture_add_stream(log_writer->writer, &stream);

	if (event->task.origin == ORIGIN_FORK)
		add_fork(log_writer, thread, event);
	else if (event->task.origin == ORIGIN_EXEC)
		add_sideband(log_writer, thread, (struct sideband_event){ .kind = SIDEBAND_EXEC });
	else /* Which thread made it is not known. */
		add_sideband(log_writer, thread,
			     (struct sideband_event){ .kind = SIDEBAND_FORK,
						      .parent_pid = thread->pid,
						      .parent_tid = thread->pid });
}

static void note_anonymous_code(struct log_writer *log_writer, const struct emulated_thread *thread)
{
	struct sideband_event mapping = { .time = log_writer->clock + 1,
					  .pid = thread->pid,
					  .tid = thread->tid };

	jit_note_anonymous(&log_writer->jit, &mapping);
	jit_find_dump(&log_writer->jit, &mapping);
	if (!jit_has_dump(&log_writer->jit, thread->pid))
		warn_once(
			log_writer,
			"%s ran code in anonymous memory, which will show as gaps unless it writes a jitdump",
			thread->name);
}

static const char *store_code(struct log_writer *log_writer, const struct emulated_thread *thread,
			      const struct host_mapping *mapping)
{
	__autoclose int fd = -1;
	const char *code = NULL;

	if (!mapping->path[0]) {
		note_anonymous_code(log_writer, thread);
		return NULL;
	}
	fd = host_mapping_open(thread->tid, mapping);
	if (fd >= 0)
		code = capture_store_file(log_writer->writer, fd);
	if (!code && !capture_flush(log_writer->writer))
		warn_once(log_writer, "cannot copy %s: %m; its code will show as gaps",
			  mapping->path);
	return code;
}

/* Stores code of QEMU's own, which to Linux is anonymous memory. Returns its addresses. */
static struct address_range add_own_code(struct log_writer *log_writer,
					 const struct emulated_thread *thread, const char *path,
					 u64 address, const void *bytes, size_t size)
{
	add_sideband(log_writer, thread,
		     (struct sideband_event){
			     .kind = SIDEBAND_MMAP,
			     .address = address,
			     .length = size,
			     .path = path,
			     .code = capture_store_bytes(log_writer->writer, bytes, size),
		     });
	capture_flush(log_writer->writer);
	return (struct address_range){ address, address + size };
}

static bool read_memory(const struct emulated_thread *thread, u64 host_address, void *bytes,
			size_t size)
{
	__autofree char *name = xasprintf("/proc/%d/mem", thread->tid);
	__autoclose int fd = open(name, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && pread(fd, bytes, size, (off_t)host_address) == (ssize_t)size;
}

/* QEMU has relocated its vDSO's dynamic symbols, but not the others. */
static void drop_static_symbols(u8 *image, size_t size)
{
	const Elf64_Ehdr *elf = (void *)image;

	if (size < sizeof(*elf) || elf->e_shoff > size || elf->e_shoff % sizeof(u64))
		return;
	for (size_t i = 0;
	     i < min((size_t)elf->e_shnum, (size - elf->e_shoff) / sizeof(Elf64_Shdr)); i++) {
		Elf64_Shdr *section = (Elf64_Shdr *)(image + elf->e_shoff) + i;

		if (section->sh_type == SHT_SYMTAB)
			section->sh_type = SHT_NULL;
	}
}

static void add_vdso(struct log_writer *log_writer, const struct emulated_thread *thread,
		     const struct event *event)
{
	const struct address_range range = event->code.executable;
	const size_t size = min(range.end - range.start, MAX_VDSO_SIZE);
	__autofree void *image = xcalloc(1, size);

	if (!read_memory(thread, range.start + event->code.host_offset, image, size)) {
		if (lifeline_is_held(&thread->slot->lifeline))
			warn_once(log_writer,
				  "cannot read the vDSO of %s: %m; its code will show as gaps",
				  thread->name);
		return;
	}
	drop_static_symbols(image, size);
	add_own_code(log_writer, thread, "[vdso]", range.start, image, size);
}

/* The bytes that differ from the file's become unknown, so that running them is a gap. */
static void add_changes(struct log_writer *log_writer, const struct emulated_thread *thread,
			const struct host_mapping *mapping, struct address_range range, u64 shift)
{
	__autofree char *path = xasprintf(CHANGED_CODE_PREFIX "%s", mapping->path);
	__autovec struct changed_ranges changes = {};

	if (host_mapping_compare(thread->tid, mapping,
				 (struct address_range){ range.start + shift, range.end + shift },
				 &changes))
		warn_once(log_writer, "cannot tell whether %s has changed the code of %s: %m",
			  thread->name, mapping->path);
	vec_for_each(change, &changes.list)
		add_sideband(log_writer, thread,
			     (struct sideband_event){ .kind = SIDEBAND_MMAP,
						      .address = change->start - shift,
						      .length = change->end - change->start,
						      .path = path });
}

/* Records the mapping of new code. Returns the range that need not be reported again. */
static struct known_code add_code(struct log_writer *log_writer,
				  const struct emulated_thread *thread, const struct event *event)
{
	struct address_range range = event->code.executable;
	u64 shift = event->code.host_offset;
	struct host_mapping mapping;

	/* Linux has the signal return trampoline in the vDSO. */
	if (event->code.trampoline)
		return (struct known_code){ .range = add_own_code(log_writer, thread, "[sigreturn]",
								  event->code.address,
								  &event->code.trampoline,
								  sizeof(event->code.trampoline)) };
	if (event->code.is_vdso) {
		add_vdso(log_writer, thread, event);
		return (struct known_code){ .range = range };
	}
	if (host_mapping_find(thread->tid, event->code.address + shift, &mapping)) {
		/* If it was killed while it waited, the code never ran. */
		if (lifeline_is_held(&thread->slot->lifeline))
			warn_once(
				log_writer,
				"cannot read the memory map of %s: %m; some code will show as gaps",
				thread->name);
		return (struct known_code){ .range = range };
	}
	range.start = max(range.start, mapping.range.start - shift);
	range.end = min(range.end, mapping.range.end - shift);
	add_sideband(log_writer, thread,
		     (struct sideband_event){
			     .kind = SIDEBAND_MMAP,
			     .address = range.start,
			     .length = range.end - range.start,
			     .offset = mapping.path[0] ? mapping.offset + range.start + shift -
								 mapping.range.start :
							 0,
			     .path = mapping.path[0] ? mapping.path : "[anon]",
			     .code = store_code(log_writer, thread, &mapping),
		     });
	if (mapping.path[0] && event->code.may_differ)
		add_changes(log_writer, thread, &mapping, range, shift);
	/* The mapping must be on disk before any trace that needs it. */
	capture_flush(log_writer->writer);
	if (mapping.path[0] || !jit_has_dump(&log_writer->jit, thread->pid))
		return (struct known_code){ .range = range, .is_from_file = mapping.path[0] };
	jit_memory_watch(jit_memory_of(&log_writer->jit, thread->pid), range.start, range.end);
	return (struct known_code){ .range = range, .is_compiled = true };
}

static void note_changed_page(struct log_writer *log_writer, const struct emulated_thread *thread,
			      const struct event *event)
{
	u64 address = event->code.address;
	struct jit_memory *memory;
	u8 bytes[JIT_PAGE_SIZE];

	/* A forked child has its parent's pages, and so has reported no mapping. */
	if (!jit_has_dump(&log_writer->jit, thread->pid))
		note_anonymous_code(log_writer, thread);
	memory = jit_memory_of(&log_writer->jit, thread->pid);
	if (read_memory(thread, address + event->code.host_offset, bytes, sizeof(bytes)))
		jit_memory_note_page(memory, ++log_writer->clock, address, bytes);
	else if (lifeline_is_held(&thread->slot->lifeline))
		memory->has_missed_change = true;
}

/* Warns only about code from files: note_anonymous_code() warns about the rest. */
static void note_writable_code(struct log_writer *log_writer, const struct emulated_thread *thread,
			       const struct event *event)
{
	struct host_mapping mapping;

	if (!host_mapping_find(thread->tid, event->code.address + event->code.host_offset,
			       &mapping) &&
	    mapping.path[0])
		warn_once(
			log_writer,
			"the code of %s was made writable; any change to it is not recorded, and shows as a gap",
			mapping.path);
}

static void set_exec(struct emulated_thread *thread, bool in_exec, const char *obstacle)
{
	thread->in_exec = in_exec;
	free(thread->exec_obstacle);
	thread->exec_obstacle = *obstacle ? xstrdup(obstacle) : NULL;
}

static void note_time(struct log_writer *log_writer, const struct emulated_thread *thread)
{
	log_writer->clock = max(log_writer->clock, thread->trace->time);
}

/*
 * Pairs CLOCK_MONOTONIC with the sideband's clock. Threads read the clock slightly before they get
 * a sequence number, so readings can arrive out of order; those are skipped.
 */
static void relate_clocks(struct log_writer *log_writer, u64 monotonic_ns)
{
	struct jit_collector *jit = &log_writer->jit;

	if (!jit->clock.count || monotonic_ns > vec_last(&jit->clock)->trace)
		*vec_push(&jit->clock) =
			(struct clock_pair){ NULL, monotonic_ns, log_writer->clock };
}

size_t log_writer_add_runs(struct log_writer *log_writer, struct emulated_thread *thread,
			   const uint64_t *words, size_t count)
{
	size_t taken = log_writer->protocol->add_runs(thread->trace, words, count);

	note_time(log_writer, thread);
	return taken;
}

void log_writer_add_event(struct log_writer *log_writer, struct emulated_thread *thread,
			  const struct event *event)
{
	if (!thread->trace)
		start_thread(log_writer, thread, event);

	switch (event->header.type) {
	case EVENT_FORKED:
		jit_note_fork(&log_writer->jit, event->task.pid, thread->syscall_ns);
		add_fork(log_writer, thread, event);
		break;
	case EVENT_SYSCALL:
		thread->syscall_ns = event->monotonic_ns;
		log_writer->protocol->syscall(thread->trace);
		break;
	case EVENT_SYSCALL_DONE:
		set_exec(thread, false, "");
		break;
	case EVENT_INTERRUPT:
		log_writer->protocol->interrupt(thread->trace, event->code.address);
		break;
	case EVENT_NEW_CODE:
		log_writer->ran_code = true;
		thread->slot->known_code = add_code(log_writer, thread, event);
		break;
	case EVENT_WRITABLE_CODE:
		note_writable_code(log_writer, thread, event);
		break;
	case EVENT_CHANGED_PAGE:
		note_changed_page(log_writer, thread, event);
		break;
	case EVENT_RENAME:
		set_name(thread, event);
		add_sideband(log_writer, thread, (struct sideband_event){ .kind = SIDEBAND_COMM });
		break;
	case EVENT_EXEC:
		set_exec(thread, true, event->text);
		break;
	case EVENT_STATUS:
		capture_add_event(log_writer->writer,
				  &(struct sideband_event){ .kind = SIDEBAND_STATUS,
							    .time = ++log_writer->clock,
							    .pid = event->status.pid,
							    .tid = event->status.tid,
							    .signal = event->status.signal });
		break;
	default:
		break;
	}
	note_time(log_writer, thread);
	thread->trace->time = ++log_writer->clock;
	if ((event->header.type == EVENT_SYSCALL || event->header.type == EVENT_SYSCALL_DONE) &&
	    jit_has_dump(&log_writer->jit, thread->pid))
		relate_clocks(log_writer, event->monotonic_ns);
}

void log_writer_end_thread(struct log_writer *log_writer, struct emulated_thread *thread, bool dead)
{
	bool lives_on = thread->in_exec && !thread->exec_obstacle && thread->tid == thread->pid;

	if (thread->exec_obstacle)
		warn_once(log_writer, "not traced, nor its children: %s", thread->exec_obstacle);
	if (thread->trace) {
		if (dead && !lives_on)
			add_sideband(log_writer, thread,
				     (struct sideband_event){ .kind = SIDEBAND_EXIT,
							      .time = thread->trace->time + 1 });
		log_writer->protocol->finish(thread->trace);
		thread_trace_flush(thread->trace);
		free(thread->trace->file);
		free(thread->trace);
	}
	free(thread->exec_obstacle);
}

void log_writer_finish(struct log_writer *log_writer)
{
	jit_finish(&log_writer->jit, log_writer->writer);
	table_free(&log_writer->fork_reports, free);
	table_free(&log_writer->streams_of_thread, free);
	table_free(&log_writer->warnings, free);
}
