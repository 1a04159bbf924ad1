// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>

#include "lib/base/text.h"
#include "tools/gdb/server.h"

#define THREADS_IN_REPLY 256
#define FRAMES_IN_REPLY	 32

/* The protocol has its own numbers for signals. */
#define GDB_SIGNAL_NONE	   0
#define GDB_SIGNAL_UNKNOWN 143

static u8 gdb_signal(u64 signal)
{
	static const u8 numbers[] = {
		[SIGHUP] = 1,	[SIGINT] = 2,	  [SIGQUIT] = 3,  [SIGILL] = 4,	  [SIGTRAP] = 5,
		[SIGABRT] = 6,	[SIGFPE] = 8,	  [SIGKILL] = 9,  [SIGBUS] = 10,  [SIGSEGV] = 11,
		[SIGSYS] = 12,	[SIGPIPE] = 13,	  [SIGALRM] = 14, [SIGTERM] = 15, [SIGXCPU] = 24,
		[SIGXFSZ] = 25, [SIGVTALRM] = 26, [SIGPROF] = 27, [SIGUSR1] = 30, [SIGUSR2] = 31,
	};

	if (!signal)
		return GDB_SIGNAL_NONE;
	return signal < ARRAY_SIZE(numbers) && numbers[signal] ? numbers[signal] :
								 GDB_SIGNAL_UNKNOWN;
}

/* Consumes a hex number, and the separator after it. */
static u64 take_number(char **text)
{
	u64 number = strtoull(*text, text, 16);

	*text += !!**text;
	return number;
}

struct traced_thread *server_find_thread(const struct server *server, u64 id)
{
	struct traced_thread *found = NULL;

	if (server->playback.stop.thread->id == id)
		return server->playback.stop.thread;
	vec_for_each(thread, &server->playback.scope.index.threads)
		if ((*thread)->id == id && (!found || !playback_is_alive(&server->playback, found)))
			found = *thread;
	return found;
}

/* Fails for a thread that gdb is not shown. */
static bool choose_subject(struct server *server, u64 id)
{
	struct traced_thread *thread = server_find_thread(server, id);
	struct stop stop = server->subject;

	if (thread != stop.thread)
		stop = thread ? playback_stop_of(&server->playback, thread) : (struct stop){};
	if (stop.thread)
		server->subject = stop;
	return stop.thread;
}

static const struct debugger_facts *debugger_facts(const struct server *server)
{
	return &code_modes[server->playback.scope.mode].debugger;
}

static size_t register_size(const struct server *server)
{
	return is_64_bit(server->playback.scope.mode) ? sizeof(u64) : sizeof(u32);
}

static void reply_register(struct server *server, u64 number)
{
	size_t size = register_size(server);

	for (size_t i = 0; i < size; i++)
		if (number == debugger_facts(server)->pc_register)
			reply_hex(&server->connection, &(u8){ server->subject.address >> 8 * i },
				  1);
		else
			reply_text(&server->connection, "xx");
}

/* In every instruction set, the registers up to the program counter have its size. */
static void read_registers(struct server *server, char *arguments)
{
	for (u64 i = 0; i <= debugger_facts(server)->pc_register; i++)
		reply_register(server, i);
}

static void read_register(struct server *server, char *arguments)
{
	reply_register(server, take_number(&arguments));
}

static size_t read_code(struct server *server, u64 address, u8 *bytes, size_t size)
{
	const struct stop *subject = &server->subject;
	const struct scope *scope = &server->playback.scope;

	if (subject->thread->program == scope->program && load_block(scope, (subject->key - 1) / 2))
		return iter_read(scope->iter, address, bytes, size);
	return image_read_at(&scope->index.trace->image, server->playback.space, address,
			     subject->code_time, bytes, size);
}

static void read_memory(struct server *server, char *arguments)
{
	u64 address = take_number(&arguments);
	u64 size = min(take_number(&arguments), (u64)MAX_PACKET_SIZE / 2);
	const struct data_range *data = files_find_data(&server->files, address);
	__autofree u8 *code = xcalloc(size + 1, 1);

	if (data && data->bytes) {
		reply_hex(&server->connection, data->bytes + (address - data->start),
			  min(size, data->start + data->size - address));
		return;
	}
	/* A mapping of code may reach into data. */
	vec_for_each(range, &server->files.data)
		if (!range->bytes && range->size && range->start > address)
			size = min(size, range->start - address);
	size = data ? 0 : read_code(server, address, code, size);
	if (size)
		reply_hex(&server->connection, code, size);
	else
		reply_text(&server->connection, "E01");
}

static void report_stop(struct server *server, enum stop_reason reason)
{
	static const char *const details[] = {
		[STOP_BREAKPOINT] = "swbreak:;", [STOP_BEGINNING] = "replaylog:begin;",
		[STOP_END] = "replaylog:end;",	 [STOP_OTHER_SPACE] = "library:;",
		[STOP_UNWOUND] = NULL,
	};
	struct connection *connection = &server->connection;
	struct playback *playback = &server->playback;
	u64 signal = reason == STOP_INTERRUPTED ? SIGINT : reason == STOP_UNWOUND ? 0 : SIGTRAP;

	if (reason == STOP_CRASH) {
		signal = playback->scope.crash->signal;
		xappendf(&playback->remarks, "%s\n", playback->scope.crash->text);
	}
	if (reason == STOP_UNWOUND)
		xappendf(&playback->remarks, "[An exception or a long jump has ended the call.]\n");
	if (reason == STOP_OTHER_SPACE)
		update_files(server);
	if (playback->remarks) {
		reply_text(connection, "O");
		reply_hex(connection, playback->remarks, strlen(playback->remarks));
		reply_send(connection);
		free(playback->remarks);
		playback->remarks = NULL;
	}
	server->subject = playback->stop;
	reply_text(connection, "T%02xthread:%llx;%s%x:", gdb_signal(signal),
		   playback->stop.thread->id, details[reason] ?: "",
		   debugger_facts(server)->pc_register);
	reply_register(server, debugger_facts(server)->pc_register);
	reply_text(connection, ";");
}

static void tell_status(struct server *server, char *arguments)
{
	report_stop(server, STOP_STEPPED);
}

static void step(struct server *server, struct traced_thread *thread, unsigned int flags)
{
	flags |= server->steps_lines ? STEP_FOR_LINE : 0;
	thread = thread ?: server->selected ?: server->subject.thread;
	report_stop(server, playback_step(&server->playback, thread, flags));
}

/* The request names no thread, so this uses the one from "Hc", or else the selected one. */
static void step_back(struct server *server, char *arguments)
{
	step(server, server->to_resume, STEP_BACKWARDS | (server->to_resume ? STEP_ALONE : 0));
}

static void continue_back(struct server *server, char *arguments)
{
	report_stop(server, playback_continue(&server->playback, server->to_resume, true));
}

/* Such as "s:1f;c": an action for a thread, and then perhaps one for all the others. */
static void resume(struct server *server, char *arguments)
{
	char *action = strsep(&arguments, ";"), *id = strchr(action, ':');
	struct traced_thread *thread =
		id ? server_find_thread(server, strtoull(id + 1, NULL, 16)) : NULL;

	if (*action == 's' || *action == 'S')
		step(server, thread, 0);
	else
		report_stop(server,
			    playback_continue(&server->playback, arguments ? NULL : thread, false));
}

static void set_resumed_thread(struct server *server, char *arguments)
{
	server->to_resume = server_find_thread(server, take_number(&arguments));
}

static void set_subject(struct server *server, char *arguments)
{
	u64 id = take_number(&arguments);

	reply_text(&server->connection, !id || choose_subject(server, id) ? "OK" : "E01");
}

static void check_thread(struct server *server, char *arguments)
{
	const struct traced_thread *thread = server_find_thread(server, take_number(&arguments));

	reply_text(&server->connection,
		   thread && playback_is_alive(&server->playback, thread) ? "OK" : "E01");
}

static void tell_thread(struct server *server, char *arguments)
{
	reply_text(&server->connection, "QC%llx", server->playback.stop.thread->id);
}

static void list_more_threads(struct server *server, char *arguments)
{
	const struct trace_index *index = &server->playback.scope.index;
	size_t count = 0;

	while (server->nr_listed < index->threads.count && count < THREADS_IN_REPLY) {
		const struct traced_thread *thread = index->threads.items[server->nr_listed++];

		if (playback_is_alive(&server->playback, thread))
			reply_text(&server->connection, "%c%llx", count++ ? ',' : 'm', thread->id);
	}
	if (!count)
		reply_text(&server->connection, "l");
}

static void list_threads(struct server *server, char *arguments)
{
	server->nr_listed = 0;
	list_more_threads(server, arguments);
}

static void name_thread(struct server *server, char *arguments)
{
	const struct traced_thread *thread = server_find_thread(server, take_number(&arguments));
	__autofree char *name = thread ? thread_name(thread) : xstrdup("");

	reply_hex(&server->connection, name, strlen(name));
}

static void insert_breakpoint(struct server *server, char *arguments)
{
	*vec_push(&server->playback.breakpoints.list) = take_number(&arguments);
}

static void remove_breakpoint(struct server *server, char *arguments)
{
	typeof(server->playback.breakpoints.list) *list = &server->playback.breakpoints.list;
	u64 address = take_number(&arguments);

	vec_for_each(each, list) {
		if (*each == address) {
			*each = list->items[--list->count];
			break;
		}
	}
}

static void describe_libraries(struct server *server, FILE *out)
{
	fputs("<library-list>", out);
	vec_for_each(file, &server->files.libraries) {
		fputs("<library name=\"", out);
		for (const char *at = file->path; *at; at++)
			fprintf(out, strchr("<>&\"", *at) ? "&#%d;" : "%c", *at);
		fputs("\">", out);
		vec_for_each(address, &file->sections.list)
			fprintf(out, "<section address=\"%#llx\"/>",
				wrap_address(server->playback.scope.mode, *address));
		if (!file->sections.list.count)
			fprintf(out, "<segment address=\"%#llx\"/>", file->base);
		fputs("</library>", out);
	}
	fputs("</library-list>", out);
}

/*
 * Returns whether the object is a known one. The trace frame lists no memory, so gdb reads the
 * read-only sections, and calls the rest unavailable.
 */
static bool make_document(struct server *server, const char *object)
{
	__autofclose FILE *out = NULL;

	free(server->document);
	out = open_memstream(&server->document, &server->document_size);
	if (has_prefix(object, "exec-file:read:"))
		fputs(server->files.program.path ?: "", out);
	else if (has_prefix(object, "libraries:read:"))
		describe_libraries(server, out);
	else if (has_prefix(object, "traceframe-info:read:"))
		fputs("<traceframe-info/>", out);
	else
		return false;
	return true;
}

/* "OBJECT:read:ANNEX:OFFSET,LENGTH" */
static void read_document(struct server *server, char *arguments)
{
	char *range = strrchr(arguments, ':');
	u64 offset, length;
	size_t size;

	if (!range++)
		return;
	offset = take_number(&range);
	length = take_number(&range);
	if ((!offset || !server->document) && !make_document(server, arguments))
		return;
	size = server->document_size - min((u64)server->document_size, offset);
	length = min(length / 2, (u64)size);
	reply_text(&server->connection, length < size ? "m" : "l");
	reply_binary(&server->connection, server->document + server->document_size - size, length);
}

static void tell_offsets(struct server *server, char *arguments)
{
	if (server->files.program.path)
		reply_text(&server->connection, "TextSeg=%llx", server->files.program.base);
}

static void greet(struct server *server, char *arguments)
{
	server->was_reached = true;
	server->to_resume = NULL;
	server->playback.breakpoints.list.count = 0;
	reply_text(
		&server->connection,
		"PacketSize=%x;QStartNoAckMode+;swbreak+;hwbreak+;vContSupported+;ReverseStep+;ReverseContinue+;"
		"qXfer:exec-file:read+;qXfer:libraries:read+;"
		"qXfer:traceframe-info:read+",
		MAX_PACKET_SIZE);
}

static void stop_acknowledging(struct server *server, char *arguments)
{
	server->connection.acknowledges = false;
}

/* There is one trace frame, number 0, which is the current stop. See Session in spt.py. */
static void select_trace_frame(struct server *server, char *arguments)
{
	reply_text(&server->connection, strcmp(arguments, "0") ? "F-1" : "F0T0");
}

/* "THREAD,FROM". The reply has "PC,CALL,ENTRY,DEPTH,INTERRUPTED,INFERRED,NEXT" for each frame. */
static void list_frames(struct server *server, char *arguments)
{
	struct stop_frame frames[FRAMES_IN_REPLY];
	size_t count = 0;

	if (choose_subject(server, take_number(&arguments)))
		count = stop_frames(&server->playback.scope, &server->subject,
				    take_number(&arguments), frames, ARRAY_SIZE(frames));
	reply_text(&server->connection, "F");
	for (const struct stop_frame *frame = frames; frame < frames + count; frame++)
		reply_text(&server->connection, ";%llx,%llx,%llx,%llx,%d,%d,%llx", frame->pc,
			   frame->call, frame->entry, frame->depth, frame->was_interrupted,
			   frame->is_inferred, frame->next);
}

/* For a gdb that reads no XML: "PATH,BIAS,TEXT" for each library, with the path in hex. */
static void list_libraries(struct server *server, char *arguments)
{
	vec_for_each(file, &server->files.libraries) {
		reply_hex(&server->connection, file->path, strlen(file->path));
		reply_text(&server->connection, ",%llx,%llx;", file->bias, file->text);
	}
}

static void name_target(struct server *server, char *arguments)
{
	const struct debugger_facts *facts = debugger_facts(server);

	reply_text(&server->connection, "%s,%u,%u", facts->architecture, facts->pc_register,
		   facts->sp_register);
}

static void set_long_jumps(struct server *server, char *arguments)
{
	server->playback.long_jumps.list.count = 0;
	while (*arguments)
		*vec_push(&server->playback.long_jumps.list) = take_number(&arguments);
}

/* "THREAD,STEPS_LINES". spt.py sends this before each command that runs the program. */
static void note_command(struct server *server, char *arguments)
{
	server->selected = server_find_thread(server, take_number(&arguments));
	server->steps_lines = take_number(&arguments);
}

static void check_files(struct server *server, char *arguments)
{
	reply_text(&server->connection, update_files(server) ? "changed" : "same");
}

/* The first entry whose prefix matches is used. Its handler runs before its fixed reply. */
static const struct request {
	const char *prefix;
	void (*answer)(struct server *server, char *arguments);
	const char *reply;
} requests[] = {
	{ "m", .answer = read_memory },
	{ "p", .answer = read_register },
	{ "g", .answer = read_registers },
	{ "Hg", .answer = set_subject },
	{ "Hc", set_resumed_thread, "OK" },
	{ "vCont;", .answer = resume },
	{ "bs", .answer = step_back },
	{ "bc", .answer = continue_back },
	{ "Z0,", insert_breakpoint, "OK" },
	{ "Z1,", insert_breakpoint, "OK" },
	{ "z0,", remove_breakpoint, "OK" },
	{ "z1,", remove_breakpoint, "OK" },
	{ "T", .answer = check_thread },
	{ "?", .answer = tell_status },
	{ "qXfer:", .answer = read_document },
	{ "QTFrame:", .answer = select_trace_frame },
	{ "qspt.frames:", .answer = list_frames },
	{ "qspt.target", .answer = name_target },
	{ "qspt.libraries", .answer = list_libraries },
	{ "qspt.files", .answer = check_files },
	{ "qspt.long-jumps:", set_long_jumps, "OK" },
	{ "qspt.running:", note_command, "OK" },
	{ "qspt.command:", .answer = run_command },
	{ "qfThreadInfo", .answer = list_threads },
	{ "qsThreadInfo", .answer = list_more_threads },
	{ "qThreadExtraInfo,", .answer = name_thread },
	{ "qOffsets", .answer = tell_offsets },
	{ "qSupported", .answer = greet },
	{ "QStartNoAckMode", stop_acknowledging, "OK" },
	{ "qCRC", .reply = "" },
	{ "qC", .answer = tell_thread },
	{ "qAttached", .reply = "1" },
	{ "vCont?", .reply = "vCont;c;C;s;S" },
	{ "D", .reply = "OK" },
	{ "vKill", .reply = "OK" },
	/* Writes to memory and registers, and watchpoints. */
	{ "M", .reply = "E01" },
	{ "X", .reply = "E01" },
	{ "P", .reply = "E01" },
	{ "G", .reply = "E01" },
	{ "Z", .reply = "E01" },
};

void server_run(struct server *server)
{
	server->playback.connection = &server->connection;
	server->subject = server->playback.stop;
	list_files(server);
	for (char *text; (text = connection_receive(&server->connection));) {
		const struct request *request = requests, *end = requests + ARRAY_SIZE(requests);

		while (request < end && !has_prefix(text, request->prefix))
			request++;
		if (request < end && request->answer)
			request->answer(server, text + strlen(request->prefix));
		if (request < end && request->reply)
			reply_text(&server->connection, "%s", request->reply);
		/* An empty reply says that the request is not known. */
		reply_send(&server->connection);
	}
}

void server_free(struct server *server)
{
	connection_free(&server->connection);
	files_free(&server->files);
	playback_free(&server->playback);
	free(server->document);
}
