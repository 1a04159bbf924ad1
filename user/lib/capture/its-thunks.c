// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/base/unaligned.h"
#include "lib/capture/kernel-text.h"

#define MITIGATION_PATH "/sys/devices/system/cpu/vulnerabilities/indirect_target_selection"
#define PAGE		4096
#define CACHE_LINE	64
/* Where the kernel puts modules and generated code, with or without KASLR. */
#define MODULES_START 0xffffffffa0000000ULL
#define MODULES_END   0xffffffffff000000ULL

#define OPCODE_CALL	       0xe8
#define OPCODE_JUMP	       0xe9
#define OPCODE_TRAP	       0xcc
#define OPCODE_INDIRECT	       0xff
#define PREFIX_HIGH_REGISTER   0x41
#define MODRM_JUMP_TO_REGISTER 0xe0

bool running_kernel_has_its_thunks(void)
{
	__autofree char *mitigation = read_first_line(MITIGATION_PATH);

	return mitigation && strstr(mitigation, "thunks");
}

/* @end follows the opcode, and has at least two bytes before it. */
static bool ends_branch_opcode(const u8 *end)
{
	return end[-1] == OPCODE_CALL || end[-1] == OPCODE_JUMP ||
	       (end[-2] == 0x0f && (end[-1] & 0xf0) == 0x80);
}

/* Each is "jmp *%REGISTER; int3", with traps between them. */
static bool holds_only_thunks(const u8 page[PAGE])
{
	bool has_thunk = false;

	for (size_t at = 0; at < PAGE; at++) {
		if (page[at] == OPCODE_TRAP)
			continue;
		at += page[at] == PREFIX_HIGH_REGISTER;
		if (at + 1 >= PAGE || page[at] != OPCODE_INDIRECT ||
		    (page[++at] & ~7) != MODRM_JUMP_TO_REGISTER)
			return false;
		has_thunk = true;
	}
	return has_thunk;
}

static void visit_page(const struct kernel_memory *memory, u64 address, kernel_text_handler *handle,
		       void *context)
{
	/* The kernel's static thunks have this prefix too; the call stack code looks for it. */
	struct kernel_symbol symbol = { address, PAGE, "__x86_indirect_its_thunk", "its", false };
	u8 page[PAGE] = {};

	if (memory->read(memory, address, page, PAGE) && holds_only_thunks(page))
		handle(context, &(struct kernel_text){ .path = "[its]",
						       .symbols = &symbol,
						       .nr_symbols = 1,
						       .machine = memory->machine,
						       .bytes = page,
						       .size = PAGE });
}

/* Bytes that only look like a branch do no harm, since the page that they lead to is checked. */
void its_thunks_visit(const struct kernel_memory *memory, u64 address, struct bytes code,
		      kernel_text_handler *handle, void *context)
{
	__autotable struct table seen = {};

	for (size_t at = 2; at + sizeof(s32) <= code.size; at++) {
		u64 target, page;

		if (!ends_branch_opcode(code.data + at))
			continue;
		target = address + at + sizeof(s32) + (s32)get_le(code.data + at, sizeof(s32));
		/* A thunk's jump lies in the upper half of a cache line: that is the mitigation. */
		if (target < MODULES_START || target >= MODULES_END ||
		    target - address < code.size || (target + 2) % CACHE_LINE < CACHE_LINE / 2)
			continue;
		page = target - target % PAGE;
		if (table_add(&seen, &page, sizeof(page)))
			visit_page(memory, page, handle, context);
	}
}
