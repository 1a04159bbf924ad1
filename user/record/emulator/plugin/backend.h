/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the plugin does in one way under QEMU 7.2, whose internals it has to use, and in another
 * under later versions, whose public interface is enough.
 */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_BACKEND_H
#define SPT_RECORD_EMULATOR_PLUGIN_BACKEND_H

#include "record/emulator/plugin/guest.h"
#include "record/emulator/plugin/qemu.h"

/* Beside PROT_READ and its kin, so that a page without any access differs from no page. */
#define PROT_MAPPED 0x100

struct backend {
	/*
	 * From then on, each signal is logged as EVENT_INTERRUPT, and a fatal one also as
	 * EVENT_STATUS. Returns false if this build of QEMU does not allow that.
	 */
	bool (*install)(uint64_t id, const struct guest *guest);
	/* Comes before translate_block(). */
	void (*before_block)(struct qemu_plugin_tb *block);
	/* Has log_run() called with @word whenever the block that begins with @first runs. */
	void (*instrument_block)(struct qemu_plugin_insn *first, void *word);
	void (*before_syscall)(const struct guest_call *call);
	/* Only if it has succeeded. */
	void (*after_syscall)(const struct guest_call *call, int64_t result);

	void (*read_instruction)(const struct qemu_plugin_insn *insn, uint8_t *to, size_t size);
	/* False unless the program could read all of it. Only translation may hold the lock here. */
	bool (*read_memory)(uint64_t address, void *to, size_t size);
	/* What the program may do there, as PROT_ bits. Call it with the lock held. */
	int (*protection)(uint64_t address);
	/* Fills in @event's host offset, and whether the code at its address is QEMU's own. */
	void (*describe_code)(struct event *event);

	/* Guards what the plugin knows of the address space. Recursive, and safe across fork(). */
	void (*lock)(void);
	void (*unlock)(void);
};

extern const struct backend qemu_7_backend, public_backend;
/* The one for the QEMU that has loaded the plugin. */
extern const struct backend *backend;

/* The file that QEMU runs. */
extern const char *program_path;

bool program_has_started(void);
bool thread_is_in_syscall(void);

/* Cuts the blocks that QEMU translates into runs, and reports the mappings they come from. */
void translate_block(const struct guest *guest, struct qemu_plugin_tb *block);

/* Something else was mapped at @range, so code that runs there must be reported afresh. */
void translate_forget_code(struct address_range range);
/* Around a system call that may put other code in @range, which is not empty. */
void translate_begin_replacing(struct address_range range);
void translate_end_replacing(struct address_range range);
/* The program is about to give @range that @protection, perhaps in order to change its code. */
void translate_protect(struct address_range range, uint64_t protection);

#endif
