// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/translate.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "record/emulator/plugin/log.h"

/* Each of these is guarded by mmap_lock(). */

/* A tree of struct known_code: the disjoint address ranges that the recorder knows. */
static void *known_code;
/* A tree of struct page_copy. */
static void *page_copies;
static bool has_made_code_writable;

/* A writable page of a file's code, as it was when the recorder last looked. */
struct page_copy {
	struct address_range range;
	uint8_t bytes[QEMU_PAGE_SIZE];
};

/* Ranges that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static void *find_in(void *const *tree, uint64_t address)
{
	void **node = tfind(&(struct address_range){ address, address + 1 }, tree, compare_ranges);

	return node ? *node : NULL;
}

static void *add_to(void **tree, const void *item, size_t size)
{
	void *copy = malloc(size);

	if (!copy || !tsearch(memcpy(copy, item, size), tree, compare_ranges))
		abort();
	return copy;
}

static void remove_from(void **tree, struct address_range range)
{
	for (void **node; (node = tfind(&range, tree, compare_ranges));) {
		void *item = *node;

		tdelete(item, tree, compare_ranges);
		free(item);
	}
}

void translate_forget_code(struct address_range range)
{
	mmap_lock();
	remove_from(&known_code, range);
	remove_from(&page_copies, range);
	mmap_unlock();
}

/* Only code from files is reported again: a JIT compiler changes protections all the time. */
void translate_protect(struct address_range range, uint64_t protection)
{
	mmap_lock();
	for (uint64_t page = range.start; page < range.end; page += QEMU_PAGE_SIZE) {
		const struct known_code *known = find_in(&known_code, page);
		int flags = page_get_flags(page);

		if (!flags)
			break;
		if (!(protection & PROT_EXEC || flags & QEMU_PAGE_EXEC) ||
		    !(protection & PROT_WRITE || flags & QEMU_PAGE_WRITE_ORIGINAL))
			continue;
		has_made_code_writable = true;
		if (known && known->is_from_file)
			translate_forget_code(known->range);
	}
	mmap_unlock();
}

static bool is_known(uint64_t address)
{
	return find_in(&known_code, address);
}

/* QEMU retranslates code after a write to it, so every change is seen here before it runs. */
static bool has_changed(uint64_t page)
{
	const struct known_code *known = find_in(&known_code, page);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const void *bytes = (const void *)(guest_base + page);
	struct page_copy *copy;

	if (!known || !known->is_from_file || !(page_get_flags(page) & QEMU_PAGE_WRITE_ORIGINAL))
		return false;
	copy = find_in(&page_copies, page);
	if (copy && !memcmp(copy->bytes, bytes, QEMU_PAGE_SIZE))
		return false;
	if (!copy)
		copy = add_to(&page_copies,
			      &(struct page_copy){ .range = { page, page + QEMU_PAGE_SIZE } },
			      sizeof(*copy));
	memcpy(copy->bytes, bytes, QEMU_PAGE_SIZE);
	return true;
}

static bool is_new_code_page(uint64_t page)
{
	return page_get_flags(page) & QEMU_PAGE_EXEC && !is_known(page);
}

/* Reports the mapping that holds @address, if it is new or changed, before @pc runs. */
static void report_code(uint64_t pc, uint64_t address)
{
	uint64_t page = address & -(uint64_t)QEMU_PAGE_SIZE;
	struct address_range executable = { page, page + QEMU_PAGE_SIZE };
	bool is_new = !is_known(address);
	struct known_code known;

	if (!is_new && !has_changed(page))
		return;
	while (is_new && is_new_code_page(executable.start - QEMU_PAGE_SIZE))
		executable.start -= QEMU_PAGE_SIZE;
	while (is_new && is_new_code_page(executable.end))
		executable.end += QEMU_PAGE_SIZE;

	/* In the trace, this looks like the page fault that real hardware takes on new code. */
	log_event(EVENT_INTERRUPT, &(struct event){ .code.address = pc });
	known = log_new_code(address, executable,
			     has_made_code_writable ||
				     page_get_flags(page) & QEMU_PAGE_WRITE_ORIGINAL);
	if (is_new)
		add_to(&known_code, &known, sizeof(known));
	if (is_new && page_get_flags(page) & QEMU_PAGE_WRITE_ORIGINAL)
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
