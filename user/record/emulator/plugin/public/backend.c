// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The plugin's way into a QEMU whose public interface reads registers and memory. */
#include "record/emulator/plugin/backend.h"

#include <sys/mman.h>

#include "record/emulator/plugin/public/interface.h"
#include "record/emulator/plugin/public/pages.h"
#include "record/emulator/plugin/public/signals.h"

static const struct guest *guest;
/* QEMU takes a lock of its own to translate and to read memory. That one must be taken first. */
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool has_seen_block;
static uint64_t host_offset;

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

/* The child of a fork is not the owner, and so cannot unlock it. */
static void reset_lock(void)
{
	mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void on_qemu_exit(uint64_t id, void *data)
{
	if (program_has_started() && !thread_is_in_syscall())
		signals_log_death();
}

static bool install(uint64_t id, const struct guest *emulated)
{
	guest = emulated;
	qemu_plugin_register_atexit_cb(id, on_qemu_exit, NULL);
	return !pthread_atfork(lock, unlock, reset_lock);
}

static void before_block(struct qemu_plugin_tb *block)
{
	const struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(block, 0);
	uint64_t pc = qemu_plugin_insn_vaddr(first);

	if (!has_seen_block) {
		has_seen_block = true;
		host_offset = (uintptr_t)qemu_plugin_insn_haddr(first) - pc;
		pages_start(signals_start(guest));
	}
	/* The signal must be in the log before any report of the handler's code. */
	signals_enter_block(pc);
}

static void instrument_block(struct qemu_plugin_insn *first, void *word)
{
	qemu_plugin_register_vcpu_insn_exec_cb(first, signals_log_block,
					       QEMU_CALLBACK_READS_REGISTERS, word);
}

static void before_syscall(const struct guest_call *call)
{
	signals_before_syscall(call);
	if (call->kind == SYSCALL_OTHER)
		return;
	lock();
	pages_before_syscall(call);
	unlock();
}

static void after_syscall(const struct guest_call *call, int64_t result)
{
	if (call->kind == SYSCALL_OTHER)
		return;
	lock();
	pages_after_syscall(call, result);
	unlock();
}

static void read_instruction(const struct qemu_plugin_insn *insn, uint8_t *to, size_t size)
{
	qemu_copy_instruction(insn, to, size);
}

static bool read_memory(uint64_t address, void *to, size_t size)
{
	bool is_forbidden;

	lock();
	is_forbidden = pages_protection(address) == PROT_MAPPED ||
		       pages_protection(address + size - 1) == PROT_MAPPED;
	unlock();
	return !is_forbidden && interface_read_memory(address, to, size);
}

static void describe_code(struct event *event)
{
	event->code.host_offset = host_offset;
	event->code.is_vdso = pages_is_vdso(event->code.address);
	if (event->code.is_vdso)
		event->code.executable = pages_vdso();
}

const struct backend public_backend = {
	.install = install,
	.before_block = before_block,
	.instrument_block = instrument_block,
	.before_syscall = before_syscall,
	.after_syscall = after_syscall,
	.read_instruction = read_instruction,
	.read_memory = read_memory,
	.protection = pages_protection,
	.describe_code = describe_code,
	.lock = lock,
	.unlock = unlock,
};
