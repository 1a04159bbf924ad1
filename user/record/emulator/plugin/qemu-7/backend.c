// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The plugin's way into QEMU 7.2, as Debian 12 builds it. */
#include "record/emulator/plugin/backend.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/emulator/plugin/log.h"
#include "record/emulator/plugin/qemu-7/internals.h"

static const struct guest *guest;
static qemu_read_register_fn *read_register;

static uint64_t read_pc(void)
{
	return qemu_register(read_register, guest->pc_register);
}

/*
 * QEMU tells plugins nothing of signals. But whenever it has one to deal with, be it a fault or
 * not, handled or fatal, it first brings the program counter up to date and then blocks all
 * signals. Outside system calls, a running program gives it no other cause to call sigfillset().
 */
static int sigfillset_in_qemu(sigset_t *set)
{
	if (program_has_started() && thread_cpu && !thread_is_in_syscall())
		log_event(EVENT_INTERRUPT, &(struct event){ .code.address = read_pc() });
	return sigfillset(set);
}

/*
 * QEMU calls kill() only on itself: to stop, or to die of a signal that the program does not handle.
 * The thread that does so is the one that took the signal.
 */
static int kill_in_qemu(pid_t pid, int signal)
{
	if (program_has_started() && thread_cpu && pid == getpid() && signal != SIGSTOP)
		log_event(EVENT_STATUS, &(struct event){ .status = { pid, gettid(), signal } });
	return kill(pid, signal);
}

static bool install(uint64_t id, const struct guest *emulated)
{
	guest = emulated;
	/* A build exports either all of its internals or none. */
	read_register = (qemu_read_register_fn *)dlsym(RTLD_DEFAULT, guest->register_reader);
	if (!read_register || !import_redirect("sigfillset", sigfillset_in_qemu) ||
	    !import_redirect("kill", kill_in_qemu) ||
	    (guest == &guest_x86_64 && !signal_frames_align()))
		return false;
	vcpus_watch(id);
	return true;
}

static void before_block(struct qemu_plugin_tb *block)
{
}

static void instrument_block(struct qemu_plugin_insn *first, void *word)
{
	qemu_plugin_register_vcpu_insn_exec_cb(first, log_run, QEMU_CALLBACK_NO_REGISTERS, word);
}

static void before_syscall(const struct guest_call *call)
{
}

static void after_syscall(const struct guest_call *call, int64_t result)
{
	if (call->kind == SYSCALL_FORK && !result)
		vcpus_forget_others();
}

static void read_instruction(const struct qemu_plugin_insn *insn, uint8_t *to, size_t size)
{
	memcpy(to, qemu_plugin_insn_data(insn), size);
}

static bool read_memory(uint64_t address, void *to, size_t size)
{
	for (uint64_t at = address; at - address < size; at = (at | (QEMU_PAGE_SIZE - 1)) + 1) {
		if (!(page_get_flags(at) &
		      (QEMU_PAGE_READ | QEMU_PAGE_WRITE_ORIGINAL | QEMU_PAGE_EXEC)))
			return false;
	}
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	memcpy(to, (void *)(guest_base + address), size);
	return true;
}

static int protection(uint64_t address)
{
	int flags = page_get_flags(address);

	return (flags ? PROT_MAPPED : 0) | (flags & QEMU_PAGE_READ ? PROT_READ : 0) |
	       (flags & QEMU_PAGE_WRITE_ORIGINAL ? PROT_WRITE : 0) |
	       (flags & QEMU_PAGE_EXEC ? PROT_EXEC : 0);
}

static void describe_code(struct event *event)
{
	event->code.host_offset = guest_base;
	if (event->code.address && event->code.address == default_rt_sigreturn)
		read_memory(event->code.address, &event->code.trampoline, sizeof(uint64_t));
}

const struct backend qemu_7_backend = {
	.install = install,
	.before_block = before_block,
	.instrument_block = instrument_block,
	.before_syscall = before_syscall,
	.after_syscall = after_syscall,
	.read_instruction = read_instruction,
	.read_memory = read_memory,
	.protection = protection,
	.describe_code = describe_code,
	.lock = mmap_lock,
	.unlock = mmap_unlock,
};
