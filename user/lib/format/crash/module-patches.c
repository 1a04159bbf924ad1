// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The kernel rewrites a module's code as it loads it. It turns ftrace calls into NOPs, removes
 * thunks that the processor does not need, makes static and paravirtual calls direct, applies
 * alternatives, and sets jump labels. This file does the same. The last two kinds have tables, and
 * the other sites are recognised by the symbol that they refer to.
 */
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/base/unaligned.h"
#include "lib/format/crash/module-patches.h"

#define OPCODE_CALL	  0xe8
#define OPCODE_JUMP	  0xe9
#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_RETURN	  0xc3
#define OPCODE_TRAP	  0xcc
#define PREFIX_CS	  0x2e
#define BRANCH_SIZE	  5
#define DISPLACEMENT_SIZE 4

#define INDIRECT_THUNK "__x86_indirect_thunk_"
#define RETURN_THUNK   "__x86_return_thunk"
#define ITS_RETURN     "its_return_thunk"
/* Indirect Target Selection affects the branches whose address lacks this bit. */
#define UPPER_HALF_OF_LINE 0x20

#define KERNEL_UPPER_HALF 0xffffffff00000000ULL
/* A target for unknown functions: within reach of every module, and never code. */
#define NOWHERE 0xffffffffff000000ULL

#define JUMP_LABEL_SIZE 16

struct known_function {
	u64 address;
	u8 start[BRANCH_SIZE];
};

struct patcher {
	struct loaded_module *loaded;
	const struct host_kernel *kernel;
	/* The addresses of displacements, which must change if their instruction is moved. */
	struct table displacements;
	const char *unknown; /* the first function that was not found */
};

/* A call or a jump with a displacement of 32 bits. */
struct branch {
	u64 address;
	size_t size; /* without any prefix; 0 if the relocation is in no branch */
	u8 opcode;   /* the last byte of it */
};

void host_kernel_add_function(struct host_kernel *kernel, const char *name, u64 address,
			      struct bytes code)
{
	struct known_function *function =
		table_record(&kernel->functions, name, strlen(name), sizeof(*function));

	*function = (struct known_function){ .address = address };
	if (code.size >= BRANCH_SIZE)
		memcpy(function->start, code.data, BRANCH_SIZE);
}

void host_kernel_free(struct host_kernel *kernel)
{
	table_free(&kernel->functions, free);
}

static const struct known_function *find_function(const struct patcher *patcher, const char *name)
{
	return table_get(&patcher->kernel->functions, name, strlen(name));
}

/* 0 if there is no such function. */
static u64 address_of(const struct patcher *patcher, const char *name)
{
	const struct known_function *function = find_function(patcher, name);

	return function ? function->address : 0;
}

static bool kernel_has(const struct patcher *patcher, u64 flag)
{
	return patcher->kernel->patching.flags & flag;
}

/* A damaged file may point anywhere, so reads outside the code give 0, and writes are dropped. */
static u8 get_byte(const struct patcher *patcher, u64 address)
{
	const u8 *byte = loaded_module_bytes(patcher->loaded, address, 1);

	return byte ? *byte : 0;
}

static void put_bytes(struct patcher *patcher, u64 address, const void *bytes, size_t size)
{
	u8 *place = loaded_module_bytes(patcher->loaded, address, size);

	if (place)
		memmove(place, bytes, size);
}

static void put_number(struct patcher *patcher, u64 address, u64 value, size_t size)
{
	value = htole64(value);
	put_bytes(patcher, address, &value, size);
}

/* Uses the longest NOPs, as the kernel does, so that instruction counts are right. */
static void put_nops(struct patcher *patcher, u64 address, size_t size)
{
	static const char *const nops[] = {
		"\x90",
		"\x66\x90",
		"\x0f\x1f\x00",
		"\x0f\x1f\x40\x00",
		"\x0f\x1f\x44\x00\x00",
		"\x66\x0f\x1f\x44\x00\x00",
		"\x0f\x1f\x80\x00\x00\x00\x00",
		"\x0f\x1f\x84\x00\x00\x00\x00\x00",
	};

	for (size_t part; size; address += part, size -= part) {
		part = min(size, ARRAY_SIZE(nops));
		put_bytes(patcher, address, nops[part - 1], part);
	}
}

/* For a displacement that ends its instruction. */
static void put_displacement(struct patcher *patcher, u64 place, u64 target)
{
	put_number(patcher, place, target - (place + DISPLACEMENT_SIZE), DISPLACEMENT_SIZE);
	table_add(&patcher->displacements, &place, sizeof(place));
}

static void put_branch(struct patcher *patcher, u64 address, u8 opcode, u64 target)
{
	put_number(patcher, address, opcode, 1);
	put_displacement(patcher, address + 1, target);
}

static struct branch find_branch(const struct patcher *patcher, const struct relocation *relocation)
{
	u64 place = relocation->place;
	u8 opcode = get_byte(patcher, place - 1);

	if (relocation->type != R_X86_64_PLT32 && relocation->type != R_X86_64_PC32)
		return (struct branch){};
	if (opcode == OPCODE_CALL || opcode == OPCODE_JUMP)
		return (struct branch){ place - 1, BRANCH_SIZE, opcode };
	if ((opcode & 0xf0) == 0x80 && get_byte(patcher, place - 2) == 0x0f)
		return (struct branch){ place - 2, BRANCH_SIZE + 1, opcode };
	return (struct branch){};
}

static void retarget(struct patcher *patcher, struct branch branch, u64 target)
{
	put_displacement(patcher, branch.address + branch.size - DISPLACEMENT_SIZE,
			 target ?: NOWHERE);
}

static void put_return(struct patcher *patcher, u64 address)
{
	static const u8 plain[BRANCH_SIZE] = { OPCODE_RETURN, OPCODE_TRAP, OPCODE_TRAP, OPCODE_TRAP,
					       OPCODE_TRAP };

	if (kernel_has(patcher, SIMPLE_PT_PATCHING_ITS_RETURNS) && !(address & UPPER_HALF_OF_LINE))
		put_branch(patcher, address, OPCODE_JUMP,
			   address_of(patcher, ITS_RETURN) ?: NOWHERE);
	else
		put_bytes(patcher, address, plain, sizeof(plain));
}

/* Returns the register's number in the instruction encoding, or -1. */
static int find_register(const char *name)
{
	static const char *const names[] = {
		"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
		"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(names[i], name))
			return (int)i;
	return -1;
}

/* Replaces a branch to a retpoline by an indirect one through the register @name. */
static void remove_retpoline(struct patcher *patcher, struct branch branch, const char *name)
{
	bool is_conditional = branch.size > BRANCH_SIZE;
	u64 at = branch.address, end = branch.address + branch.size;
	int number = find_register(name);
	bool is_high = number >= 8;

	/* Compilers add a CS prefix to make room for the longer instruction that r8 to r15 need. */
	at -= is_high && !is_conditional && get_byte(patcher, at - 1) == PREFIX_CS;
	if (kernel_has(patcher, SIMPLE_PT_PATCHING_ITS_BRANCHES) &&
	    !((at + (is_conditional ? 3 : 1) + is_high) & UPPER_HALF_OF_LINE)) {
		/* The kernel makes a thunk for each site. Its static one gives the same trace. */
		__autofree char *thunk = xasprintf("__x86_indirect_its_thunk_%s", name);

		retarget(patcher, branch, address_of(patcher, thunk));
		return;
	}
	/* There is no conditional indirect jump, so the opposite condition skips a plain one. */
	if (is_conditional) {
		put_number(patcher, at++, 0x70 | ((branch.opcode & 0xf) ^ 1), 1);
		put_number(patcher, at++, branch.size - 2, 1);
	}
	if (is_high)
		put_number(patcher, at++, 0x41, 1);
	put_number(patcher, at++, 0xff, 1);
	put_number(patcher, at++, (branch.opcode == OPCODE_CALL ? 0xd0 : 0xe0) | (number & 7), 1);
	put_nops(patcher, at, end - at);
}

/* Makes the call site branch directly to the target of its trampoline. */
static void inline_static_call(struct patcher *patcher, struct branch branch,
			       const struct known_function *trampoline)
{
	static const u8 clear_result[BRANCH_SIZE] = { PREFIX_CS, PREFIX_CS, PREFIX_CS, 0x31, 0xc0 };
	u64 target = trampoline->address + BRANCH_SIZE +
		     sign_extend(get_le(trampoline->start + 1, DISPLACEMENT_SIZE), 32);
	bool is_call = branch.opcode == OPCODE_CALL;
	bool does_nothing = *trampoline->start == OPCODE_RETURN ||
			    target == address_of(patcher, RETURN_THUNK) ||
			    target == address_of(patcher, ITS_RETURN);

	if (does_nothing && is_call)
		put_nops(patcher, branch.address, BRANCH_SIZE);
	else if (does_nothing && branch.opcode == OPCODE_JUMP)
		put_return(patcher, branch.address);
	else if (*trampoline->start != OPCODE_JUMP)
		retarget(patcher, branch, trampoline->address);
	else if (is_call && target == address_of(patcher, "__static_call_return0"))
		put_bytes(patcher, branch.address, clear_result, sizeof(clear_result));
	else
		retarget(patcher, branch, target);
}

/* "call *pv_ops+N(%rip)" becomes a direct call, or nothing. */
static void inline_paravirt_call(struct patcher *patcher, const struct relocation *relocation)
{
	const struct simple_pt_patching *patching = &patcher->kernel->patching;
	u64 index = ((u64)relocation->addend + DISPLACEMENT_SIZE) / sizeof(u64);
	u64 at = relocation->place - 2, target;

	if (get_byte(patcher, at) != 0xff || get_byte(patcher, at + 1) != 0x15 ||
	    index >= ARRAY_SIZE(patching->paravirt) || !patching->paravirt[index])
		return;
	target = KERNEL_UPPER_HALF | patching->paravirt[index];
	if (target == address_of(patcher, "nop_func") ||
	    target == address_of(patcher, "_paravirt_nop")) {
		put_nops(patcher, at, BRANCH_SIZE + 1);
		return;
	}
	put_branch(patcher, at, OPCODE_CALL, target);
	put_nops(patcher, at + BRANCH_SIZE, 1);
}

/* Patches the site if the kernel would do more than relocate it. Returns whether it did. */
static bool rewrite(struct patcher *patcher, const struct relocation *relocation)
{
	struct branch branch = find_branch(patcher, relocation);
	const char *name = relocation->name ?: "";

	if (!strcmp(name, "pv_ops"))
		inline_paravirt_call(patcher, relocation);
	else if (branch.opcode == OPCODE_CALL && !strcmp(name, "__fentry__"))
		put_nops(patcher, branch.address, BRANCH_SIZE);
	else if (branch.opcode == OPCODE_JUMP && !strcmp(name, RETURN_THUNK))
		put_return(patcher, branch.address);
	else if (branch.size && has_prefix(name, "__SCT__") && find_function(patcher, name))
		inline_static_call(patcher, branch, find_function(patcher, name));
	else if (branch.size && has_prefix(name, INDIRECT_THUNK) &&
		 !kernel_has(patcher, SIMPLE_PT_PATCHING_RETPOLINES))
		remove_retpoline(patcher, branch, name + strlen(INDIRECT_THUNK));
	else
		return false;
	return true;
}

static void relocate(struct patcher *patcher, const struct relocation *relocation)
{
	u64 symbol = relocation->name ? address_of(patcher, relocation->name) : relocation->symbol;
	u64 value = symbol + relocation->addend;

	if (!symbol) {
		/* Only branches have this type. The others then refer to data. */
		if (relocation->type == R_X86_64_PLT32) {
			put_displacement(patcher, relocation->place, NOWHERE);
			patcher->unknown = patcher->unknown ?: relocation->name;
		}
	} else if (relocation->type == R_X86_64_PLT32 || relocation->type == R_X86_64_PC32) {
		put_displacement(patcher, relocation->place, value + DISPLACEMENT_SIZE);
	} else if (relocation->type == R_X86_64_32S) {
		put_number(patcher, relocation->place, value, sizeof(u32));
	} else if (relocation->type == R_X86_64_64) {
		put_number(patcher, relocation->place, value, sizeof(u64));
	}
}

/* Each alternative and each jump label begins with two pointers: to its site, and to other code. */
struct table_row {
	u64 site;
	u64 other;
};

/* Returns @count rows, to be freed. */
static struct table_row *read_rows(const struct relocations *relocations, size_t row_size,
				   size_t count)
{
	struct table_row *rows = xcalloc(count + 1, sizeof(*rows));

	vec_for_each(relocation, &relocations->list) {
		size_t index = relocation->place / row_size, field = relocation->place % row_size;

		if (index < count && !field)
			rows[index].site = relocation->symbol + relocation->addend;
		else if (index < count && field == DISPLACEMENT_SIZE)
			rows[index].other = relocation->symbol + relocation->addend;
	}
	return rows;
}

struct alternative {
	u16 feature;
	bool if_absent;
	bool is_direct_call; /* inline_paravirt_call() has done that */
	u8 site_size;
	u8 size;
};

/* Linux 6.3 gave the flags a field of their own. */
#define OLD_ALTERNATIVE_SIZE 12
#define ALTERNATIVE_SIZE     14

static struct alternative parse_alternative(const u8 *row, size_t row_size)
{
	u16 feature = get_le(row + 8, sizeof(u16));
	u16 flags = row_size == ALTERNATIVE_SIZE ? get_le(row + 10, sizeof(u16)) : feature >> 15;

	return (struct alternative){ feature & 0x7fff, flags & 1, flags & 2, row[row_size - 2],
				     row[row_size - 1] };
}

static bool is_chosen(const struct patcher *patcher, struct alternative alternative)
{
	const struct simple_pt_patching *patching = &patcher->kernel->patching;
	size_t word = alternative.feature / 32;
	bool present = word < ARRAY_SIZE(patching->features) &&
		       patching->features[word] & BIT(alternative.feature % 32);

	return present != alternative.if_absent && !alternative.is_direct_call;
}

static void move_code(struct patcher *patcher, u64 to, u64 from, size_t size)
{
	const u8 *code = loaded_module_bytes(patcher->loaded, from, size);

	if (!code)
		return;
	put_bytes(patcher, to, code, size);
	for (u64 place = from; place + DISPLACEMENT_SIZE <= from + size; place++)
		if (table_get(&patcher->displacements, &place, sizeof(place)))
			put_number(patcher, to + (place - from),
				   get_le(code + (place - from), DISPLACEMENT_SIZE) + from - to,
				   DISPLACEMENT_SIZE);
}

static int choose_alternatives(struct patcher *patcher)
{
	const struct loaded_module *loaded = patcher->loaded;
	size_t count = loaded->of_alternatives.list.count / 2;
	size_t row_size = count ? loaded->alternatives.left / count : ALTERNATIVE_SIZE;
	__autofree struct table_row *rows = NULL;
	u8 site_size = 0;

	if (row_size != ALTERNATIVE_SIZE && row_size != OLD_ALTERNATIVE_SIZE)
		return fail("%s has alternatives in a form that this spt does not know; update spt",
			    loaded->path);
	rows = read_rows(&loaded->of_alternatives, row_size, count);
	for (size_t i = 0; i < count; i++) {
		struct alternative alternative =
			parse_alternative(loaded->alternatives.at + i * row_size, row_size);

		/* The last alternative for a site wins, and must overwrite all of the others. */
		if (!i || rows[i].site != rows[i - 1].site)
			site_size = 0;
		site_size = max(site_size, alternative.site_size);
		if (!is_chosen(patcher, alternative) || alternative.size > site_size)
			continue;
		move_code(patcher, rows[i].site, rows[i].other, alternative.size);
		put_nops(patcher, rows[i].site + alternative.size, site_size - alternative.size);
	}
	return 0;
}

/* Orders by the unsigned offset from the core text, so labels in the init text come last. */
static int order_rows(const void *left, const void *right, void *text)
{
	const struct table_row *a = left, *b = right;
	const struct module_text *core = text;

	return compare(a->site - core->address, b->site - core->address);
}

static void switch_jump_label(struct patcher *patcher, struct table_row label, bool jumps)
{
	u8 opcode = get_byte(patcher, label.site);
	bool is_short = opcode == OPCODE_SHORT_JUMP || opcode == 0x66;

	if (!jumps)
		put_nops(patcher, label.site, is_short ? 2 : BRANCH_SIZE);
	else if (is_short)
		put_number(patcher, label.site,
			   OPCODE_SHORT_JUMP | (label.other - label.site - 2) << 8, 2);
	else
		put_branch(patcher, label.site, OPCODE_JUMP, label.other);
}

static void switch_jump_labels(struct patcher *patcher, const struct simple_pt_module *facts)
{
	const struct relocations *relocations = &patcher->loaded->of_jump_labels;
	/* Each entry has three relocations; the third is for its key. */
	size_t count = relocations->list.count / 3;
	__autofree struct table_row *labels = read_rows(relocations, JUMP_LABEL_SIZE, count);

	if (count != facts->nr_jump_labels || count > SIMPLE_PT_MAX_JUMP_LABELS) {
		notice("warning: the state of the %zu jump labels in %s is not known; expect gaps or a wrong flow where a static key was switched, or load the module before 'spt start'",
		       count, patcher->loaded->path);
		return;
	}
	qsort_r(labels, count, sizeof(*labels), order_rows, &patcher->loaded->texts[MODULE_CORE]);
	for (size_t i = 0; i < count; i++)
		switch_jump_label(patcher, labels[i], facts->jumps[i / 8] & BIT(i % 8));
}

int module_patch(struct loaded_module *loaded, const struct simple_pt_module *facts,
		 const struct host_kernel *kernel)
{
	struct patcher patcher = { .loaded = loaded, .kernel = kernel };
	int error;

	if (!kernel->patching.size || !facts->size)
		return fail(
			"nothing says how the kernel patched %s: a line of the log is missing, or an older spt wrote it; leave that file out",
			loaded->path);
	if (kernel_has(&patcher, SIMPLE_PT_PATCHING_OTHER))
		return fail(
			"the kernel patched %s for FineIBT, call depth tracking or the like, which spt cannot repeat; leave that file out, and load it before 'spt start' next time",
			loaded->path);
	if (!kernel->functions.count)
		return fail(
			"%s cannot be linked without the kernel; name the copy that 'spt start' kept",
			loaded->path);

	vec_for_each(relocation, &loaded->of_code.list)
		if (!rewrite(&patcher, relocation))
			relocate(&patcher, relocation);
	error = choose_alternatives(&patcher);
	if (!error)
		switch_jump_labels(&patcher, facts);
	if (!error && patcher.unknown)
		notice("warning: %s calls %s, which is in no code that is known; give --elf the file of its module too",
		       loaded->path, patcher.unknown);
	table_free(&patcher.displacements, NULL);
	return error;
}
