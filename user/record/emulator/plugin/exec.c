// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/exec.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

#include "record/emulator/launch.h"
#include "record/emulator/plugin/log.h"
#include "record/emulator/plugin/qemu.h"

#define SIGNAL_BIT(signal) (1ull << ((signal)-1))

/*
 * QEMU's signal mask while it has caught a signal but not yet delivered it. The C library never
 * sets this mask.
 */
#define MASK_WHILE_SIGNAL_WAITS \
	~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))

static void *to_host(uint64_t address)
{
	return (void *)(guest_base + address); /* NOLINT(performance-no-int-to-ptr) */
}

static char *guest_string(uint64_t address)
{
	return target_strlen(address) < 0 ? NULL : to_host(address);
}

static bool read_pointer(uint64_t address, uint64_t *pointer)
{
	if (!(page_get_flags(address) & page_get_flags(address + sizeof(*pointer) - 1) &
	      QEMU_PAGE_READ))
		return false;
	memcpy(pointer, to_host(address), sizeof(*pointer));
	return true;
}

/* Returns an allocated vector, or NULL if any of it is unreadable. Linux takes NULL for empty. */
static char **guest_strings(uint64_t address)
{
	uint64_t pointer = address;
	size_t count = 0;
	char **strings;

	for (; pointer; count += pointer != 0) {
		if (!read_pointer(address + count * sizeof(pointer), &pointer))
			return NULL;
	}
	strings = calloc(count + 1, sizeof(*strings));
	for (size_t i = 0; strings && i < count; i++) {
		if (read_pointer(address + i * sizeof(pointer), &pointer))
			strings[i] = guest_string(pointer);
		if (!strings[i]) {
			free(strings);
			return NULL;
		}
	}
	return strings;
}

/* Whether @path means the program itself. The kernel would resolve it to QEMU. */
static bool names_own_program(const char *path)
{
	char by_pid[32];

	snprintf(by_pid, sizeof(by_pid), "/proc/%d/exe", getpid());
	return !strcmp(path, "/proc/self/exe") || !strcmp(path, by_pid);
}

/* After a change of user, root or namespace, the channel, QEMU or plugin may be inaccessible. */
static bool can_start_emulator(const struct channel *channel)
{
	struct shmid_ds status;

	return !shmctl(channel->id, IPC_STAT, &status) &&
	       (geteuid() == status.shm_perm.uid || !geteuid()) &&
	       !faccessat(AT_FDCWD, channel->qemu, X_OK, AT_EACCESS) &&
	       !faccessat(AT_FDCWD, channel->plugin, R_OK, AT_EACCESS);
}

/* Returns why the exec did not happen. */
static const char *try_exec(const struct channel *channel, const struct launch_request *request)
{
	struct launch launch;
	int error;

	if (!request->argv || !request->envp)
		return strerror(EFAULT);
	/* QEMU will deliver the signal and start the system call again. */
	if (~request->held_signals == MASK_WHILE_SIGNAL_WAITS)
		return strerror(EINTR);
	if (!can_start_emulator(channel))
		return "its user, root folder or namespace has no access to the recorder";

	error = launch_prepare(&launch, channel, request);
	if (!error) {
		log_event(EVENT_EXEC, NULL);
		execve(launch.argv[0], launch.argv, launch.envp);
		error = errno;
	}
	launch_release(&launch);
	return launch.obstacle ?: strerror(error);
}

void exec_under_emulator(const struct channel *channel, const uint64_t *arguments)
{
	struct launch_request request = { .path = guest_string(arguments[0]) };
	char **argv, **envp;

	if (!request.path || !log_recorder_listens())
		return;
	if (names_own_program(request.path))
		request.path = exec_path;
	request.argv = argv = guest_strings(arguments[1]);
	request.envp = envp = guest_strings(arguments[2]);

	/* A signal that this QEMU caught now would be lost. Blocked, it reaches the new QEMU. */
	request.held_signals = ~launch_mask_signals(SIG_SETMASK, UINT64_MAX);
	log_text(EVENT_EXEC, "%.800s: %s", request.path, try_exec(channel, &request));
	launch_mask_signals(SIG_UNBLOCK, request.held_signals);
	free(argv);
	free(envp);
}
