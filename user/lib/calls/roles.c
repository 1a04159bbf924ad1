// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/calls/roles.h"

/* As /proc/kallsyms names the owners of trampolines: "__builtin__ftrace" and so on. */
#define BUILTIN_PREFIX "[__builtin__"
/* Parts are mostly short, and searching every long function for a jump back would take long. */
#define MAX_SEARCHED_PART 256

/* The first that matches holds. Go's assembly functions may have ".abi0" after their names. */
static const struct {
	const char *pattern;
	enum role role;
} roles[] = {
	{ "*setjmp", ROLE_SETJMP },
	{ "*setjmp@plt", ROLE_SETJMP },
	{ "getcontext*", ROLE_SETJMP },
	{ "resolve@plt", ROLE_RESOLVER },
	{ "retpoline@plt", ROLE_THUNK },
	{ "*@plt", ROLE_STUB },
	{ "_dl_runtime_resolve*", ROLE_RESOLVER },
	{ "__x86_indirect_*thunk*", ROLE_THUNK },
	{ "*_return_thunk", ROLE_THUNK },
	{ "srso_*safe_ret", ROLE_THUNK },
	{ "__llvm_*retpoline_*", ROLE_THUNK },
	{ "runtime.retpoline*", ROLE_THUNK },
	{ "__SCT__*", ROLE_THUNK },
	/* What Arm's linkers put between a branch and a far target, or in place of an erratum. */
	{ "__*_veneer*", ROLE_THUNK },
	{ "__AArch64*Thunk_*", ROLE_THUNK },
	{ "*$thunk*", ROLE_THUNK },
	{ "*[+-]*-tramp[0-9]*", ROLE_THUNK },
	{ "e843419@*", ROLE_THUNK },
	{ "__CortexA53843419_*", ROLE_THUNK },
	{ "_Unwind_R*", ROLE_LONGJMP },
	{ "_Unwind_ForcedUnwind", ROLE_LONGJMP },
	{ "*longjmp*", ROLE_LONGJMP },
	{ "*swapcontext", ROLE_CONTEXT },
	{ "*setcontext", ROLE_CONTEXT },
	{ "arch_rethook_trampoline", ROLE_RETURN_PROBE },
	{ "*kretprobe_trampoline", ROLE_RETURN_PROBE },
	{ "return_to_handler", ROLE_RETURN_PROBE },
	{ "ftrace_caller", ROLE_PROBE },
	{ "ftrace_regs_caller", ROLE_PROBE },
	{ "asm_exc_int3", ROLE_PROBE },
	{ "do_trap_break", ROLE_PROBE },
	{ "clone", ROLE_CLONE },
	{ "clone3", ROLE_CLONE },
	{ "__clone*", ROLE_CLONE },
	{ "runtime.mcall*", ROLE_GO_LEAVE },
	{ "runtime.morestack*", ROLE_GO_LEAVE },
	{ "runtime.gogo*", ROLE_GO_ENTER },
	{ "gogo", ROLE_GO_ENTER },
	{ "runtime.execute", ROLE_GO_EXECUTE },
	{ "runtime.coroswitch_m", ROLE_GO_EXECUTE },
	{ "runtime.goexit1*", ROLE_GO_EXIT },
	{ "runtime.coroexit", ROLE_GO_EXIT },
};

/* What gcc, LLVM and BOLT add to a part's name. A number may follow: "work.cold.1". */
static const char *const part_suffixes[] = { ".cold", ".warm", ".__part", ".eh" };

static bool is_named_as_part(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(part_suffixes); i++) {
		const char *rest = strstr(name, part_suffixes[i]);

		if (!rest)
			continue;
		rest += strlen(part_suffixes[i]);
		/* The demangler writes "work() [clone .cold]". */
		if (!*rest || *rest == ']' || (*rest == '.' && isdigit((unsigned char)rest[1])))
			return true;
	}
	return false;
}

/* Most patterns fail at their first letter, and a large program has many functions. */
static bool matches(const char *pattern, const char *name)
{
	return (*pattern == '*' || *pattern == *name) && !fnmatch(pattern, name, 0);
}

static enum role role_by_name(const char *name)
{
	if (is_named_as_part(name))
		return ROLE_PART;
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (matches(roles[i].pattern, name))
			return roles[i].role;
	return ROLE_PLAIN;
}

static u64 start_of(const struct function *function)
{
	return function->place.symbol->offset + function->place.offset;
}

/* The kernel's files and a JIT compiler's need not hold the code as it ran. */
static bool has_steady_code(const struct function *function, const struct graph *graph)
{
	return !image_region(graph->image, graph->blocks[function->block].region)->overlay &&
	       start_of(function) < function->file->bytes.size;
}

static enum role role_by_code(const struct function *function, enum code_mode mode)
{
	const struct mapped_file *code = &function->file->bytes;
	u64 start = start_of(function);

	switch (isa_thunk_effect(mode, code->data + start, code->size - start)) {
	case STACK_RETURN_REPLACED:
		return ROLE_THUNK;
	case STACK_RETURN_DROPPED:
		/* An empty function may look the same. Like a part, it has a frame if it is called. */
		return ROLE_PART;
	default:
		return !function->place.named &&
				       isa_saves_caller(mode, code->data, code->size, start) ?
			       ROLE_SETJMP :
			       ROLE_PLAIN;
	}
}

enum role role_of(const struct function *function, const struct graph *graph)
{
	enum role role = function->place.named ? role_by_name(function->name) : ROLE_PLAIN;

	if (!strcmp(function->file->path, TRACER_PATH))
		return ROLE_TRACER;
	if (!strcmp(function->file->path, TRAMPOLINE_PATH) ||
	    has_prefix(function->file->path, BUILTIN_PREFIX))
		return ROLE_PROBE;
	if (role != ROLE_PLAIN || !has_steady_code(function, graph))
		return role;
	return role_by_code(function, graph->blocks[function->block].mode);
}

/* No function jumps into the middle of the one that tail-called it. */
static bool jumps_back(const struct function *function, enum code_mode mode,
		       const struct function *jumper)
{
	const struct mapped_file *code = &function->file->bytes;
	u64 end = min(start_of(function) + function->extent->size, (u64)code->size);
	struct instruction insn = {};

	if (function->file != jumper->file || function->extent->size > MAX_SEARCHED_PART ||
	    jumper->extent == &jumper->file->whole)
		return false;
	for (u64 at = start_of(function); at < end && insn.kind != BRANCH_INVALID;) {
		u64 target;

		insn = isa_decode(mode, code->data + at, end - at, 0);
		at += insn.length;
		target = at + insn.displacement - start_of(jumper);
		if ((insn.kind == BRANCH_JUMP || insn.kind == BRANCH_CONDITIONAL) && target &&
		    target < jumper->extent->size)
			return true;
	}
	return false;
}

void judge_jump_target(struct functions *functions, struct function *function,
		       const struct function *jumper)
{
	const struct graph *graph = functions->names.graph;
	const struct unwind_entry *entry;

	if (function->role == ROLE_PART)
		function->parent = jumper;
	if (function->was_judged || function->role != ROLE_PLAIN ||
	    !has_steady_code(function, graph))
		return;
	function->was_judged = true;
	entry = unwind_entry_at(&functions->tables, function->file, start_of(function));
	if ((entry && entry->begins_in_frame && entry->code.offset == start_of(function) &&
	     function->file == jumper->file) ||
	    jumps_back(function, graph->blocks[function->block].mode, jumper)) {
		function->role = ROLE_PART;
		function->parent = jumper;
	}
}

bool is_part_of(const struct function *part, const struct function *function)
{
	const char *rest;

	if (part->role != ROLE_PART || !has_prefix(part->name, function->name))
		return part->parent == function;
	rest = part->name + strlen(function->name);
	return *rest == '.' || has_prefix(rest, " [clone .") || part->parent == function;
}

static bool is_go_switch(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if ((roles[i].role == ROLE_GO_LEAVE || roles[i].role == ROLE_GO_ENTER) &&
		    matches(roles[i].pattern, name))
			return true;
	return false;
}

static void add_go_switches(struct flow *flow, const struct region *region)
{
	/* This reads the symbols. */
	code_file_symbol(region->file, region->offset);
	vec_for_each(range, &region->file->symbol_map.ranges) {
		u64 start = max(range->start, region->offset);
		u64 end = min(range->end, region->offset + region->size);

		if (start < end && is_go_switch(code_file_symbol(region->file, start)->name))
			*vec_push(&flow->uncached) =
				(struct code_range){ region->id, start - region->offset,
						     end - region->offset };
	}
}

void list_go_switches_as_steps(struct flow *flow)
{
	vec_for_each(region, &flow->graph.image->regions)
		if (code_file_is_go((*region)->file))
			add_go_switches(flow, *region);
}
