// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "record/emulator/plugin/backend.h"
#include "record/emulator/plugin/log.h"
#include "record/emulator/plugin/guest.h"

/* Of any architecture. */
#define MAX_INSTRUCTION_SIZE 16

/* Each of these is guarded by the backend's lock. */

/* A tree of struct known_code: the disjoint address ranges that the recorder knows. */
static void *known_code;
/* A tree of struct page_copy. */
static void *page_copies;
/* A tree of struct address_range: those that a system call is replacing at this moment. */
static void *being_replaced;
static bool has_made_code_writable;

/* A page of compiled code, or a writable one of a file's, as it was when the recorder last looked. */
struct page_copy {
	struct address_range range;
	uint8_t bytes[QEMU_PAGE_SIZE];
};

void translate_forget_code(struct address_range range)
{
	backend->lock();
	ranges_remove(&known_code, range);
	ranges_remove(&page_copies, range);
	backend->unlock();
}

void translate_begin_replacing(struct address_range range)
{
	backend->lock();
	ranges_remove(&being_replaced, range);
	ranges_add(&being_replaced, &range, sizeof(range));
	backend->unlock();
}

void translate_end_replacing(struct address_range range)
{
	backend->lock();
	ranges_remove(&being_replaced, range);
	backend->unlock();
}

/* Only code from files is reported again: a JIT compiler changes protections all the time. */
void translate_protect(struct address_range range, uint64_t protection)
{
	backend->lock();
	if (protection & PROT_WRITE && backend->protection(range.start) & PROT_EXEC)
		log_writable_code(range.start);
	for (uint64_t page = range.start; page < range.end; page += QEMU_PAGE_SIZE) {
		const struct known_code *known = ranges_find(&known_code, page);
		int before = backend->protection(page);

		if (!before)
			break;
		if (!((protection | before) & PROT_EXEC) || !((protection | before) & PROT_WRITE))
			continue;
		has_made_code_writable = true;
		if (known && known->is_from_file)
			translate_forget_code(known->range);
	}
	backend->unlock();
}

static bool is_known(uint64_t address)
{
	return ranges_find(&known_code, address);
}

static bool is_writable(uint64_t page)
{
	return backend->protection(page) & PROT_WRITE;
}

/* QEMU retranslates code after a write to it, so every change is seen here before it runs. */
static bool has_changed(uint64_t page)
{
	const struct known_code *known = ranges_find(&known_code, page);
	uint8_t bytes[QEMU_PAGE_SIZE];
	struct page_copy *copy;

	if (!known || !(known->is_compiled || (known->is_from_file && is_writable(page))) ||
	    !backend->read_memory(page, bytes, sizeof(bytes)))
		return false;
	copy = ranges_find(&page_copies, page);
	if (copy && !memcmp(copy->bytes, bytes, QEMU_PAGE_SIZE))
		return false;
	if (!copy)
		copy = ranges_add(&page_copies,
				  &(struct page_copy){ .range = { page, page + QEMU_PAGE_SIZE } },
				  sizeof(*copy));
	memcpy(copy->bytes, bytes, QEMU_PAGE_SIZE);
	return true;
}

static bool is_new_code_page(uint64_t page)
{
	return backend->protection(page) & PROT_EXEC && !is_known(page);
}

/* The interrupt gives the thread a time after the change, so the decoder knows which version ran. */
static void report_compiled_code(uint64_t pc, uint64_t page)
{
	if (!has_changed(page))
		return;
	log_event(EVENT_INTERRUPT, &(struct event){ .code.address = pc });
	log_changed_page(page);
}

/* Reports the mapping that holds @address, if it is new or changed, before @pc runs. */
static void report_code(uint64_t pc, uint64_t address)
{
	uint64_t page = address & -(uint64_t)QEMU_PAGE_SIZE;
	struct address_range executable = { page, page + QEMU_PAGE_SIZE };
	const struct known_code *old;
	struct known_code known;
	bool is_new;

	/* This thread may get to the new code before the one that maps it has left its system call. */
	if (ranges_find(&being_replaced, address))
		translate_forget_code(executable);
	old = ranges_find(&known_code, address);
	is_new = !old;
	if (old && old->is_compiled) {
		report_compiled_code(pc, page);
		return;
	}
	if (!is_new && !has_changed(page))
		return;
	while (is_new && is_new_code_page(executable.start - QEMU_PAGE_SIZE))
		executable.start -= QEMU_PAGE_SIZE;
	while (is_new && is_new_code_page(executable.end))
		executable.end += QEMU_PAGE_SIZE;

	/* In the trace, this looks like the page fault that real hardware takes on new code. */
	log_event(EVENT_INTERRUPT, &(struct event){ .code.address = pc });
	known = log_new_code(address, executable, has_made_code_writable || is_writable(page));
	if (is_new)
		ranges_add(&known_code, &known, sizeof(known));
	if (is_new && is_writable(page))
		log_writable_code(address);
	if (is_new && known.is_compiled)
		report_compiled_code(pc, page);
}

static void instrument(struct qemu_plugin_tb *block, struct qemu_plugin_insn *first, struct run run)
{
	union log_word word = { .run = run };

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer is only a word to carry. */
	void *data = (void *)(uintptr_t)word.raw;

	if (first == qemu_plugin_tb_get_insn(block, 0))
		backend->instrument_block(first, data);
	else
		qemu_plugin_register_vcpu_insn_exec_cb(first, log_run, QEMU_CALLBACK_NO_REGISTERS,
						       data);
}

static void read_instruction(const struct qemu_plugin_insn *insn, uint8_t to[MAX_INSTRUCTION_SIZE])
{
	backend->read_instruction(insn, to, MIN(qemu_plugin_insn_size(insn), MAX_INSTRUCTION_SIZE));
}

static struct guest_instruction classify_last(const struct guest *guest,
					      struct qemu_plugin_tb *block)
{
	size_t count = qemu_plugin_tb_n_insns(block);
	const struct qemu_plugin_insn *last = qemu_plugin_tb_get_insn(block, count - 1);
	uint8_t bytes[MAX_INSTRUCTION_SIZE] = { 0 }, before[MAX_INSTRUCTION_SIZE] = { 0 };

	read_instruction(last, bytes);
	if (count > 1)
		read_instruction(qemu_plugin_tb_get_insn(block, count - 2), before);
	return guest->classify(bytes, MIN(qemu_plugin_insn_size(last), sizeof(bytes)),
			       qemu_plugin_insn_vaddr(last), count > 1 ? before : NULL);
}

/* Whether the block's last instruction, at @address, cannot be part of the run from @start. */
static bool needs_own_run(const struct guest *guest, const struct guest_instruction *last,
			  uint64_t start, uint64_t address, size_t size)
{
	/*
	 * QEMU 7.2 lists an instruction that crosses into the next page although it has put it off to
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
	if ((int64_t)pc < 0 || !qemu_plugin_insn_size(first)) {
		instrument(block, first, (struct run){ (int64_t)pc, 1, 1, RUN_TRAP });
		return;
	}
	backend->lock();
	/* Only a block's first instruction can reach into a second page. */
	report_code(pc, pc);
	report_code(pc, pc + qemu_plugin_insn_size(first) - 1);
	backend->unlock();

	for (size_t i = 0; i < count; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(block, i);
		struct guest_instruction kind = { RUN_FALLS_THROUGH, 0 };
		uint64_t address = qemu_plugin_insn_vaddr(insn);
		size_t size = qemu_plugin_insn_size(insn);
		bool split = run.instructions == RUN_MAX_INSTRUCTIONS ||
			     run.bytes + size > RUN_MAX_BYTES;

		if (i == count - 1) {
			kind = classify_last(guest, block);
			split |= i && needs_own_run(guest, &kind, run.address, address, size);
		}
		if (split) {
			instrument(block, first, run);
			first = insn;
			run = (struct run){ .address = (int64_t)address };
		}
		run.bytes += size;
		run.instructions++;
		run.end = kind.end;
	}
	instrument(block, first, run);
}
