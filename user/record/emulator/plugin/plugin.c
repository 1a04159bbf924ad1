// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The plugin's entry point, and what it does at system calls. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/emulator/launch.h"
#include "record/emulator/plugin/backend.h"
#include "record/emulator/plugin/guest.h"
#include "record/emulator/plugin/log.h"
#include "record/emulator/plugin/public/interface.h"

QEMU_EXPORT int qemu_plugin_version;
const struct backend *backend;
const char *program_path;

static const struct guest *const guests[] = { &guest_x86_64, &guest_riscv64, &guest_aarch64 };

static const struct guest *guest;
static struct channel *channel;
static sigset_t ignored_at_start;
static bool program_started;

/* The system call that this thread is in. */
static __thread struct {
	bool active;
	struct guest_call call;
	/* Filled in before a fork, for parent and child to report alike. */
	struct event fork;
	struct address_range replaced; /* by this call, or empty */
} current;

/* QEMU reads the version as soon as it has loaded the plugin. */
static __attribute__((constructor)) void choose_backend(void)
{
	backend = qemu_reads_memory() ? &public_backend : &qemu_7_backend;
	qemu_plugin_version = qemu_interface_version();
}

bool program_has_started(void)
{
	return program_started;
}

bool thread_is_in_syscall(void)
{
	return current.active;
}

/*
 * QEMU catches even the signals that it was started ignoring, so an exec would bring back their
 * default action: the children of `nohup` would die of a hangup.
 */
static void remember_ignored_signals(void)
{
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (number != SIGSEGV && number != SIGBUS && !sigaction(number, NULL, &action) &&
		    action.sa_handler == SIG_IGN)
			sigaddset(&ignored_at_start, number);
	}
}

static void restore_ignored_signals(void)
{
	for (int number = 1; number < NSIG; number++) {
		if (sigismember(&ignored_at_start, number))
			signal(number, SIG_IGN);
	}
}

static void on_translate(uint64_t id, struct qemu_plugin_tb *block)
{
	if (!program_started) {
		program_started = true;
		restore_ignored_signals();
	}
	backend->before_block(block);
	translate_block(guest, block);
}

static enum guest_syscall identify_syscall(int64_t number, uint64_t first_argument)
{
	if (number == guest->syscalls.mmap)
		return SYSCALL_MMAP;
	if (number == guest->syscalls.munmap)
		return SYSCALL_MUNMAP;
	if (number == guest->syscalls.mremap)
		return SYSCALL_MREMAP;
	if (number == guest->syscalls.mprotect)
		return SYSCALL_MPROTECT;
	if (number == guest->syscalls.clone)
		return first_argument & CLONE_THREAD ? SYSCALL_OTHER : SYSCALL_FORK;
	if (number == guest->syscalls.fork || number == guest->syscalls.vfork)
		return SYSCALL_FORK;
	if (number == guest->syscalls.execve)
		return SYSCALL_EXECVE;
	if (number == guest->syscalls.execveat)
		return SYSCALL_EXECVEAT;
	if (number == guest->syscalls.rt_sigaction)
		return SYSCALL_SIGACTION;
	if (number == guest->syscalls.rt_sigreturn)
		return SYSCALL_SIGRETURN;
	if (number == guest->syscalls.wait4)
		return SYSCALL_WAIT4;
	if (number == guest->syscalls.exit_group)
		return SYSCALL_EXIT_GROUP;
	if (number == guest->syscalls.prctl && first_argument == PR_SET_NAME)
		return SYSCALL_SET_NAME;
	return SYSCALL_OTHER;
}

/* A JIT compiler dates its code by the real clock, which it reads through a system call. */
static void log_with_time(enum event_type type)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	log_event(type,
		  &(struct event){ .monotonic_ns = now.tv_sec * 1000000000ULL + now.tv_nsec });
}

static struct address_range replaced_by(const struct guest_call *call)
{
	const uint64_t *arguments = call->arguments;

	if (call->kind == SYSCALL_MMAP && arguments[3] & MAP_FIXED)
		return (struct address_range){ arguments[0], arguments[0] + arguments[1] };
	if (call->kind == SYSCALL_MREMAP && arguments[3] & MREMAP_FIXED)
		return (struct address_range){ arguments[4], arguments[4] + arguments[2] };
	return (struct address_range){ 0, 0 };
}

static void on_syscall(uint64_t id, unsigned int vcpu, int64_t number, uint64_t a1, uint64_t a2,
		       uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8)
{
	current.active = true;
	current.call = (struct guest_call){ identify_syscall(number, a1), { a1, a2, a3, a4, a5 } };
	log_with_time(EVENT_SYSCALL);
	backend->before_syscall(&current.call);
	current.replaced = replaced_by(&current.call);
	if (current.replaced.start < current.replaced.end)
		translate_begin_replacing(current.replaced);

	switch (current.call.kind) {
	case SYSCALL_FORK:
		current.fork.task.origin = ORIGIN_FORK;
		current.fork.task.parent_pid = getpid();
		current.fork.task.parent_tid = gettid();
		current.fork.task.fork_id = channel ? channel->tickets++ : 0;
		break;
	case SYSCALL_EXIT_GROUP:
		log_end_process();
		break;
	case SYSCALL_MPROTECT:
		translate_protect((struct address_range){ a1, a1 + a2 }, a3);
		break;
	case SYSCALL_EXECVE:
	case SYSCALL_EXECVEAT:
		exec_under_emulator(channel, &current.call);
		break;
	default:
		break;
	}
}

static void report_fork(int64_t child)
{
	if (!child) {
		log_start(&current.fork);
	} else {
		current.fork.task.pid = (int32_t)child;
		log_event(EVENT_FORKED, &current.fork);
	}
}

static void report_name(void)
{
	struct event rename = { 0 };

	prctl(PR_GET_NAME, rename.text);
	log_event(EVENT_RENAME, &rename);
}

/* Only its parent can tell that a process was killed by SIGKILL, or that it was not. */
static void report_child(pid_t child, uint64_t status_address)
{
	int status;

	if (!child || !status_address ||
	    !backend->read_memory(status_address, &status, sizeof(status)))
		return;
	if (WIFEXITED(status) || WIFSIGNALED(status))
		log_event(EVENT_STATUS,
			  &(struct event){
				  .status = { child, 0,
					      WIFSIGNALED(status) ? WTERMSIG(status) : 0 } });
}

static void after_successful_syscall(int64_t result)
{
	backend->after_syscall(&current.call, result);
	switch (current.call.kind) {
	case SYSCALL_FORK:
		report_fork(result);
		break;
	case SYSCALL_MMAP:
		translate_forget_code(
			(struct address_range){ result, result + current.call.arguments[1] });
		break;
	case SYSCALL_MREMAP:
		translate_forget_code(
			(struct address_range){ result, result + current.call.arguments[2] });
		break;
	case SYSCALL_SET_NAME:
		report_name();
		break;
	case SYSCALL_WAIT4:
		report_child((pid_t)result, current.call.arguments[1]);
		break;
	default:
		break;
	}
}

static void on_syscall_done(uint64_t id, unsigned int vcpu, int64_t number, int64_t result)
{
	if (result >= 0)
		after_successful_syscall(result);
	if (current.replaced.start < current.replaced.end)
		translate_end_replacing(current.replaced);
	log_with_time(EVENT_SYSCALL_DONE);
	current.active = false;
}

/* Finds "@key=VALUE" among the plugin's arguments, which launch_prepare() wrote. */
static const char *argument(int argc, char **argv, const char *key)
{
	size_t length = strlen(key);

	for (int i = 0; i < argc; i++) {
		if (!strncmp(argv[i], key, length) && argv[i][length] == '=')
			return argv[i] + length + 1;
	}
	return NULL;
}

static int fail(const char *cause)
{
	fprintf(stderr, "spt: the plugin cannot run: %s\n", cause);
	return -1;
}

int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv)
{
	const char *channel_id = argument(argc, argv, "channel");
	const char *held = argument(argc, argv, "held");
	const char *name = argument(argc, argv, "name");

	program_path = argument(argc, argv, "program");
	for (size_t i = 0; i < sizeof(guests) / sizeof(guests[0]); i++) {
		if (!strcmp(guests[i]->qemu_target, info->target_name))
			guest = guests[i];
	}
	if (!guest)
		return fail("it does not know this architecture");
	if (!backend->install(id, guest))
		return fail("this build of QEMU gives it no way to see signals");
	/* This is how spt finds out whether the emulator works. */
	if (!channel_id || !held || !name || !program_path) {
		puts(CHANNEL_VERSION);
		exit(EXIT_SUCCESS);
	}

	/* If the recorder has just gone, and its channel with it, the program still runs. */
	channel = log_attach((int)strtol(channel_id, NULL, 10));
	if (!channel && errno != EINVAL && errno != EIDRM)
		return fail(errno == EPROTO ? "it is from another version of spt" :
					      strerror(errno));

	prctl(PR_SET_NAME, name);
	log_start(&(struct event){ .task.origin = ORIGIN_EXEC });
	remember_ignored_signals();
	launch_mask_signals(SIG_UNBLOCK, strtoull(held, NULL, 10));

	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
	qemu_plugin_register_vcpu_syscall_ret_cb(id, on_syscall_done);
	return 0;
}
