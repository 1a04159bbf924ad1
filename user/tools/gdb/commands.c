// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The commands that spt adds to gdb, which go to a time, a call or another process. */
#include "lib/base/text.h"
#include "tools/gdb/server.h"
#include "tools/views/figures.h"

struct command_run {
	struct playback *playback;
	struct traced_thread *thread; /* that gdb has selected */
	char *words;
	char *text;
};

/* Sets the error message, and evaluates to false for the command to return. */
#define refuse(run, ...) (xappendf(&(run)->text, __VA_ARGS__), false)

char *thread_name(const struct traced_thread *thread)
{
	if (thread->thread->id)
		return xstrdup(thread->thread->comm);
	if (thread->stream->info.cpu >= 0)
		return xasprintf("CPU %lld", thread->stream->info.cpu);
	return make_printable(xstrdup(basename(thread->stream->name)));
}

void list_files(struct server *server)
{
	struct playback *playback = &server->playback;

	if (playback->stop.thread->program == playback->scope.program && !playback->stop.in_kernel)
		playback->space = playback->stop.space;
	files_list(&server->files, &playback->scope, playback->space, playback->stop.code_time);
}

bool update_files(struct server *server)
{
	const struct stop *stop = &server->playback.stop;
	struct period period = server->files.period;

	if ((stop->in_kernel || stop->space == server->playback.space) &&
	    stop->code_time >= period.from &&
	    (stop->code_time < period.until || period.until == U64_MAX))
		return false;
	list_files(server);
	return true;
}

static bool has_ticks(const struct command_run *run)
{
	return !run->playback->scope.index.trace->clock_hz;
}

static void say_where(struct command_run *run, const struct stop *stop)
{
	const struct scope *scope = &run->playback->scope;
	__autofree char *name = thread_name(stop->thread);

	xappendf(&run->text, "%s", name);
	if (stop->thread->thread->id)
		xappendf(&run->text, "-%llu", stop->thread->id);
	if (stop->time != SPT_NO_TIME && has_ticks(run))
		xappendf(&run->text, " at %llu ticks", stop->time);
	else if (stop->time != SPT_NO_TIME)
		xappendf(&run->text, " at %llu.%09llu s", stop->time / NSEC_PER_SEC,
			 stop->time % NSEC_PER_SEC);
	xappendf(&run->text, ", after %s of the trace's %s instructions\n",
		 count_figure(position_from(stop->key)).text,
		 count_figure(scope->index.instructions).text);
}

static bool go_to(struct command_run *run, struct stop stop)
{
	if (!stop.thread)
		return refuse(run, "The trace has nothing there that gdb can show.");
	playback_go_to(run->playback, stop);
	say_where(run, &stop);
	return true;
}

static bool go_to_thread(struct command_run *run, struct traced_thread *thread, u64 position)
{
	if (thread->program != run->playback->scope.program)
		playback_choose_program(run->playback, thread->program);
	return go_to(run, stop_from(&run->playback->scope, thread, key_of(position)));
}

static bool tell_when(struct command_run *run)
{
	struct stop stop = playback_stop_of(run->playback, run->thread);

	say_where(run, stop.thread ? &stop : &run->playback->stop);
	return true;
}

static bool go_to_start(struct command_run *run)
{
	return go_to(run, stop_from(&run->playback->scope, NULL, 0));
}

static bool go_to_end(struct command_run *run)
{
	playback_go_to_end(run->playback);
	if (run->playback->scope.crash)
		xappendf(&run->text, "%s\n", run->playback->scope.crash->text);
	else
		say_where(run, &run->playback->stop);
	return true;
}

/* Takes a thread as views name it, "gzip-4242", or by its ID alone. */
static struct traced_thread *thread_from(const struct command_run *run, const char *name,
					 u64 position)
{
	const char *dash = strrchr(name, '-');
	u64 id;

	if (!parse_u64(dash ? dash + 1 : name, 10, &id))
		return NULL;
	vec_for_each(thread, &run->playback->scope.index.threads)
		if ((*thread)->id == id && vec_last(&(*thread)->runs)->to > position)
			return *thread;
	return NULL;
}

static bool seek_time(struct command_run *run)
{
	const struct scope *scope = &run->playback->scope;
	const char *text = next_word(&run->words), *name = trim(run->words);
	struct traced_thread *thread;
	struct stop stop;
	u64 time, position;

	if (scope->index.trace->origin == UNKNOWN_TIME)
		return refuse(run, "The trace has no times.");
	if (has_ticks(run) ? !parse_u64(text, 0, &time) : !parse_nanoseconds(text, &time))
		return refuse(run, "replay seek takes a time %s, not '%s'.",
			      has_ticks(run) ? "in ticks" : "such as 0.25 or 12ms", text);
	scope->iter->kinds = SPT_BLOCK;
	if (iter_seek_time(scope->iter, time) || iter_next(scope->iter) <= 0)
		return refuse(run, "The trace ends before %s.", text);
	position = scope->iter->current->instructions;
	if (*name) {
		thread = thread_from(run, name, position);
		return thread ? go_to_thread(run, thread, position) :
				refuse(run, "No thread '%s' runs at or after %s.", name, text);
	}
	stop = stop_from(scope, NULL, key_of(position));
	return stop.thread ?
		       go_to(run, stop) :
		       refuse(run,
			      "This program ends before %s; 'replay process' lists the others.",
			      text);
}

static bool seek_call(struct command_run *run)
{
	const struct scope *scope = &run->playback->scope;
	char *function = trim(run->words), *last = strrchr(function, ' ');
	const struct event_context *context;
	u64 number, count, position;

	if (!last || !parse_u64(last + 1, 10, &number) || !number)
		return refuse(
			run,
			"replay call takes a function and a number from 1, as in 'replay call parse 37'.");
	*last = '\0';
	function = trim(function);
	count = find_call(scope, function, number, &position);
	if (count < number || !load_block(scope, position))
		return refuse(run, "The trace has %llu call%s of %s.", count, plural(count),
			      function);
	context = iter_context(scope->iter);
	return go_to_thread(run, index_thread(&scope->index, context->thread, context->stream),
			    position);
}

static bool list_programs(struct command_run *run)
{
	const struct scope *scope = &run->playback->scope;

	xappendf(&run->text, "  %-4s %8s %16s  %s\n", "Id", "PID", "Instructions", "Name");
	for (size_t i = 0; i < scope->index.programs.count; i++) {
		const struct program *program = scope->index.programs.items[i];
		__autofree char *name = thread_name(program->first_thread);

		xappendf(&run->text, "%c %-4zu %8llu %16s  %s\n",
			 program == scope->program ? '*' : ' ', i + 1, program->pid,
			 count_figure(program->instructions).text, name);
	}
	return true;
}

static bool choose_program(struct command_run *run)
{
	const struct trace_index *index = &run->playback->scope.index;
	const char *word = trim(run->words);
	u64 id;

	if (!*word)
		return list_programs(run);
	if (!parse_u64(word, 10, &id) || !id || id > index->programs.count)
		return refuse(run, "replay process takes an Id from its list, 1 to %zu, not '%s'.",
			      index->programs.count, word);
	playback_choose_program(run->playback, index->programs.items[id - 1]);
	return go_to_end(run);
}

static bool greet(struct command_run *run)
{
	size_t others = run->playback->scope.index.programs.count - 1;

	if (others)
		xappendf(&run->text,
			 "The trace has %zu other program%s; 'replay process' lists them all.\n",
			 others, plural(others));
	return go_to_end(run);
}

void run_command(struct server *server, char *arguments)
{
	static const struct {
		const char *name;
		bool (*run)(struct command_run *run);
	} commands[] = {
		{ "when", tell_when }, { "start", go_to_start },      { "end", go_to_end },
		{ "seek", seek_time }, { "process", choose_program }, { "call", seek_call },
		{ "greet", greet },
	};
	struct playback *playback = &server->playback;
	struct command_run run = { playback, .words = text_from_hex(arguments) };
	const struct program *program = playback->scope.program;
	const char *name = next_word(&run.words), *outcome = "failed";

	run.thread = server_find_thread(server, strtoull(next_word(&run.words), NULL, 10)) ?:
			     playback->stop.thread;
	/* A jump to the current stop counts as a move too: gdb must select its thread and frame. */
	playback->has_jumped = false;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(name, commands[i].name) && commands[i].run(&run))
			outcome = playback->has_jumped ? "moved" : "said";
	if (playback->scope.program != program) {
		outcome = "switched";
		list_files(server);
	}
	server->subject = playback->stop;
	reply_text(&server->connection, "%s;%llx;", outcome, playback->stop.thread->id);
	if (run.text)
		reply_hex(&server->connection, run.text, strlen(run.text));
	free(run.text);
}
