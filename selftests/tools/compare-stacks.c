// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * compare-stacks [CAPTURE]
 *
 * Holds spt's call stacks against the files stacks.TID that oracle/stack-log.c wrote. A stack
 * agrees if it has the same calls, and each was made in the function of the frame below it, as
 * libdwfl finds that in the file or in FILE.unstripped.
 *
 * Prints how many instants agree, how many do not but are marked as inferred, and how many are
 * wrong without a mark. The first that do not agree go to standard error.
 */
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "tools/cli/input.h"
#include "lib/stack/stack.h"

#define MAX_SHOWN 5

struct thread_log {
	FILE *file;
	u64 nr_calls;
	char *line; /* the next instant, if there is one */
	size_t room;
};

/* The last byte of a call, and the function in which spt has it made. */
struct call {
	struct place site;
	const struct code_file *file;
	const struct function *caller;
};

struct calls {
	VEC(struct call) list;
};

struct symbols {
	Dwfl *dwfl;
	Dwfl_Module *module;
	struct load_segments segments;
	struct table names; /* by offset */
};

static struct table logs, symbol_files;
static struct calls ours, theirs;
static u64 nr_agreed, nr_marked, nr_wrong;

static struct symbols *symbols_of(const struct code_file *file)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	void **slot = table_slot(&symbol_files, &file, sizeof(void *));
	struct symbols *symbols = *slot;
	__autofree char *path = NULL;

	if (symbols)
		return symbols;
	*slot = symbols = xcalloc(1, sizeof(*symbols));
	path = xasprintf("%s.unstripped", file->path);
	symbols->dwfl = dwfl_begin(&callbacks);
	symbols->module = dwfl_report_elf(symbols->dwfl, "", access(path, R_OK) ? file->path : path,
					  -1, 0, 1);
	dwfl_report_end(symbols->dwfl, NULL, NULL);
	code_file_segments(file, &symbols->segments);
	return symbols;
}

/* "" if no function has @place. */
static const char *true_name(const struct code_file *file, struct place place)
{
	struct symbols *symbols = symbols_of(file);
	u64 offset = place.symbol->offset + place.offset;
	void **name = table_slot(&symbols->names, &offset, sizeof(offset));
	GElf_Sym symbol = {};
	GElf_Off distance;

	vec_for_each(segment, &symbols->segments.list) {
		if (*name || offset - segment->offset >= segment->size)
			continue;
		*name = (void *)dwfl_module_addrinfo(symbols->module,
						     offset - segment->offset + segment->address,
						     &distance, &symbol, NULL, NULL, NULL);
		*name = *name && (symbol.st_size || GELF_ST_TYPE(symbol.st_info) == STT_FUNC) ?
				*name :
				"";
	}
	return *name ?: "";
}

static bool is_in_thunk(const struct call *call)
{
	const char *site = true_name(call->file, call->site);
	u64 after = call->site.symbol->offset + call->site.offset + 1;

	/* An inlined one is known by the PAUSE that catches speculation after its call. */
	return strstr(site, "_thunk") || strstr(site, "retpoline") ||
	       (after + 2 <= call->file->bytes.size &&
		!memcmp(call->file->bytes.data + after, "\xf3\x90", 2));
}

static bool is_in_caller(const struct call *call)
{
	const char *site = true_name(call->file, call->site);

	/* These count as the function that runs them. */
	if (!*site || strstr(site, ".cold") || strstr(site, ".__part") || strstr(site, ".eh") ||
	    is_in_thunk(call))
		return true;
	if (!call->caller || call->caller->file != call->file)
		return false;
	/* With neither symbols nor unwind tables, a function includes all that it jumps to. */
	return call->caller->extent == &call->file->whole ||
	       !strcmp(site, true_name(call->file, call->caller->place));
}

static void add_ours(struct stacks *stacks, u32 block, const struct frame *caller)
{
	const struct block *call = &stacks->blocks[block];

	*vec_push(&ours.list) = (struct call){
		place_in_block(&stacks->functions.names, block, call->size - 1),
		image_region(&stacks->timeline->trace->image, call->region)->file,
		caller ? caller->function : NULL,
	};
}

static void read_ours(struct stacks *stacks, const struct call_stack *stack, u32 last)
{
	ours.list.count = 0;
	vec_for_each(frame, &stack->frames)
		if (frame->call && stacks->blocks[frame->call].kind != BRANCH_FAR_CALL)
			add_ours(stacks, frame->call,
				 frame > stack->frames.items ? frame - 1 : NULL);
	add_ours(stacks, last, top_frame(stack));
}

/* A goroutine calls through systemstack(), but mcall() and morestack() leave it for good. */
static void read_theirs(const struct image *image, const struct space *space, char *line)
{
	bool has_switched = false;

	theirs.list.count = 0;
	strsep(&line, " ");
	for (const char *word; (word = strsep(&line, " "));) {
		u64 address = strtoull(word, NULL, 16) - 1;
		const struct mapping *mapping = image_find(image, space, address);
		struct call call = { .site = place_in_mapping(mapping, address) };

		/* A signal may come while a thunk's own call is open. */
		if (mapping && mapping->file &&
		    !(line && is_in_thunk(&(struct call){ call.site, mapping->file, NULL }))) {
			call.file = mapping->file;
			*vec_push(&theirs.list) = call;
		}
		if (mapping && has_switched && line &&
		    (has_prefix(call.site.symbol->name, "runtime.mcall") ||
		     has_prefix(call.site.symbol->name, "runtime.morestack")))
			theirs.list.count = 0;
		has_switched = *word == '|';
	}
}

static bool stacks_agree(void)
{
	if (ours.list.count != theirs.list.count)
		return false;
	for (size_t i = 0; i < ours.list.count; i++) {
		const struct call *our = &ours.list.items[i], *their = &theirs.list.items[i];

		if (our->site.symbol != their->site.symbol ||
		    our->site.offset != their->site.offset || !is_in_caller(our))
			return false;
	}
	return true;
}

static bool is_marked(const struct call_stack *stack)
{
	/* Every thread's first frame is inferred, which says nothing of those above it. */
	vec_for_each(frame, &stack->frames)
		if ((frame->kind == FRAME_INFERRED && frame->entered.instructions) ||
		    frame->kind == FRAME_RESUMED)
			return true;
	return stack->nr_doubtful || stack->nr_guessed;
}

static void show(const char *whose, const struct calls *calls)
{
	fprintf(stderr, "  %s:", whose);
	vec_for_each(call, &calls->list) {
		fprintf(stderr, " %s+%llx", call->site.symbol->name, call->site.offset + 1);
		if (calls == &ours && !is_in_caller(call))
			fprintf(stderr, "[in %s]", call->caller ? call->caller->name : "nothing");
	}
	fputc('\n', stderr);
}

static void judge(const struct call_stack *stack)
{
	/* musl's takes its return address off the stack, so the stack pointer misses its call. */
	vec_for_each(frame, &stack->frames)
		if (strstr(true_name(frame->function->file, frame->function->place), "sigsetjmp"))
			return;
	if (stacks_agree()) {
		nr_agreed++;
		return;
	}
	if ((is_marked(stack) ? nr_marked++ : nr_wrong++) >= MAX_SHOWN)
		return;
	fprintf(stderr, "%s in thread %llu at %llu ns\n", is_marked(stack) ? "inferred" : "wrong",
		stack->now.thread->tid, stack->now.time);
	show("spt ", &ours);
	show("true", &theirs);
}

static void next_line(struct thread_log *log)
{
	if (!log->file || getline(&log->line, &log->room, log->file) < 0) {
		free(log->line);
		log->line = NULL;
	}
}

static struct thread_log *log_of(u64 tid)
{
	void **slot = table_slot(&logs, &tid, sizeof(tid));
	struct thread_log *log = *slot;

	if (!log) {
		__autofree char *name = xasprintf("stacks.%llu", tid);

		*slot = log = xcalloc(1, sizeof(*log));
		log->file = fopen(name, "r");
		next_line(log);
	}
	return log;
}

static void take_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	u32 last = steps[count - 1].block;
	struct thread_log *log;

	if (stacks->blocks[last].kind != BRANCH_CALL &&
	    stacks->blocks[last].kind != BRANCH_INDIRECT_CALL)
		return;
	log = log_of(stack->now.thread->tid);
	if (!log->line || ++log->nr_calls != strtoull(log->line, NULL, 16))
		return;
	read_ours(stacks, stack, last);
	read_theirs(&stacks->timeline->trace->image, stack->now.space, log->line);
	judge(stack);
	next_line(log);
}

int main(int argc, char **argv)
{
	static const struct command command = { .name = "compare-stacks", .help = "" };
	static struct timeline timeline;
	static struct stacks stacks;
	static struct input input;

	command_begin(&command);
	input_init(&input);
	input_parse(&input, argc, argv, NULL);
	if (input_open(&input))
		return 1;
	stacks_init(&stacks, &(struct stack_view){ .steps = take_steps });
	input_decode(&input, &stacks.view, &timeline);
	printf("%llu %llu %llu\n", nr_agreed, nr_marked, nr_wrong);
	return 0;
}
