// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "emulator/plugin/translate.h"

#include <search.h>
#include <stdlib.h>

#include "emulator/plugin/log.h"

/* A tree of the disjoint address ranges that the recorder knows. Guarded by mmap_lock(). */
static void *known_code;

/* Ranges that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

void translate_forget_code(struct address_range range)
{
	struct address_range **node;

	mmap_lock();
	while ((node = tfind(&range, &known_code, compare_ranges))) {
		struct address_range *known = *node;

		tdelete(known, &known_code, compare_ranges);
		free(known);
	}
	mmap_unlock();
}

static bool is_known(uint64_t address)
{
	return tfind(&(struct address_range){ address, address + 1 }, &known_code, compare_ranges);
}

static bool is_new_code_page(uint64_t page)
{
	return page_get_flags(page) & QEMU_PAGE_EXEC && !is_known(page);
}

/* Reports the mapping that holds @address, if it is new, before the instruction at @pc runs. */
static void report_code(uint64_t pc, uint64_t address)
{
	uint64_t page = address & -(uint64_t)QEMU_PAGE_SIZE;
	struct address_range executable = { page, page + QEMU_PAGE_SIZE };
	struct address_range *known;

	if (is_known(address))
		return;
	while (is_new_code_page(executable.start - QEMU_PAGE_SIZE))
		executable.start -= QEMU_PAGE_SIZE;
	while (is_new_code_page(executable.end))
		executable.end += QEMU_PAGE_SIZE;

	/* To the trace this is the page fault that hardware takes on new code. */
	log_event(EVENT_INTERRUPT, &(struct event){ .code.address = pc });
	known = malloc(sizeof(*known));
	if (!known)
		abort();
	*known = log_new_code(address, executable);
	tsearch(known, &known_code, compare_ranges);
	if (page_get_flags(page) & QEMU_PAGE_WRITE_ORIGINAL)
		log_writable_code(address);
}

static void instrument(struct qemu_plugin_insn *first, struct run run)
{
	union log_word word = { .run = run };

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is only a word to carry. */
	void *data = (void *)(uintptr_t)word.raw;

	qemu_plugin_register_vcpu_insn_exec_cb(first, log_run, QEMU_CALLBACK_NO_REGISTERS, data);
}

/* Whether the block's last instruction, at @address, cannot be part of the run from @start. */
static bool needs_own_run(const struct guest *guest, const struct guest_instruction *last,
			  uint64_t start, uint64_t address, size_t size)
{
	/*
	 * QEMU lists an instruction that crosses into the next page although it has put it off to
	 * the next block. In a run of its own, which then never starts, it is not counted twice.
	 */
	if (address % QEMU_PAGE_SIZE + guest->max_instruction_bytes > QEMU_PAGE_SIZE)
		return true;

	switch (last->end) {
	case RUN_FALLS_THROUGH:
		return false;
	case RUN_JUMP:
	case RUN_CONDITIONAL:
	case RUN_CALL:
		return last->target >= start && last->target < address + size;
	default:
		return true;
	}
}

void translate_block(const struct guest *guest, struct qemu_plugin_tb *block)
{
	size_t count = qemu_plugin_tb_n_insns(block);
	struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(block, 0);
	uint64_t pc = qemu_plugin_insn_vaddr(first);
	struct run run = { .address = (int64_t)pc };

	/* A call into the vsyscall page, which has no instructions and traps. */
	if (!qemu_plugin_insn_size(first)) {
		instrument(first, (struct run){ (int64_t)pc, 1, 1, RUN_TRAP });
		return;
	}
	/* Only a block's first instruction can reach into a second page. */
	report_code(pc, pc);
	report_code(pc, pc + qemu_plugin_insn_size(first) - 1);

	for (size_t i = 0; i < count; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		struct guest_instruction kind = { RUN_FALLS_THROUGH, 0 };
		uint64_t address = qemu_plugin_insn_vaddr(insn);
		size_t size = qemu_plugin_insn_size(insn);
		bool split = run.instructions == RUN_MAX_INSTRUCTIONS ||
			     run.bytes + size > RUN_MAX_BYTES;

		if (i == count - 1) {
			kind = guest->classify(
				qemu_plugin_insn_data(insn), size, address,
				i ? qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, i - 1)) :
				    NULL);
			split |= i && needs_own_run(guest, &kind, run.address, address, size);
		}
		if (split) {
			instrument(first, run);
			first = insn;
			run = (struct run){ .address = (int64_t)address };
		}
		run.bytes += size;
		run.instructions++;
		run.end = kind.end;
	}
	instrument(first, run);
}
