// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/guest.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/emulator/launch.h"
#include "record/emulator/plugin/backend.h"
#include "record/emulator/plugin/log.h"

#define SIGNAL_BIT(signal) (1ull << ((signal)-1))

/*
 * QEMU's signal mask while it has caught a signal but not yet delivered it. The C library never
 * sets this mask.
 */
#define MASK_WHILE_SIGNAL_WAITS \
	~(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))

/* Linux's MAX_ARG_STRLEN, with the largest pages. */
#define MAX_STRING_SIZE (32 << 16)

/* Returns an allocated copy, or NULL if any of it is unreadable. */
static char *guest_string(uint64_t address)
{
	char *string = NULL, *grown;

	for (size_t length = 0, size; length < MAX_STRING_SIZE; length += size) {
		char piece[QEMU_PAGE_SIZE];

		size = QEMU_PAGE_SIZE - (address + length) % QEMU_PAGE_SIZE;
		if (!backend->read_memory(address + length, piece, size))
			break;
		size = strnlen(piece, size - 1) + 1;
		grown = realloc(string, length + size);
		if (!grown)
			break;
		string = grown;
		memcpy(string + length, piece, size);
		if (!piece[size - 1])
			return string;
	}
	free(string);
	return NULL;
}

static void free_strings(char **strings)
{
	for (size_t i = 0; strings && strings[i]; i++)
		free(strings[i]);
	free(strings);
}

static bool read_pointer(uint64_t address, uint64_t *pointer)
{
	return backend->read_memory(address, pointer, sizeof(*pointer));
}

/* For free_strings(), or NULL if any of it is unreadable. Linux takes NULL for empty. */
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
			free_strings(strings);
			return NULL;
		}
	}
	return strings;
}

/* The allocated path that execveat()'s @arguments come to, or NULL if the call runs nothing. */
static char *path_at(const uint64_t *arguments)
{
	int folder = (int)arguments[0], flags = (int)arguments[4];
	char *name = guest_string(arguments[1]), *path;
	struct stat status;

	if (!name || flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) ||
	    fstatat(folder, name, &status, flags) || S_ISLNK(status.st_mode)) {
		free(name);
		return NULL;
	}
	if (*name == '/' || folder == AT_FDCWD)
		return name;
	if (asprintf(&path, "/proc/self/fd/%d%s%s", folder, *name ? "/" : "", name) < 0)
		path = NULL;
	free(name);
	return path;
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

void exec_under_emulator(const struct channel *channel, const struct guest_call *call)
{
	const uint64_t *vectors = &call->arguments[call->kind == SYSCALL_EXECVEAT ? 2 : 1];
	struct launch_request request = { 0 };
	char *path, **argv, **envp;

	if (!log_recorder_listens())
		return;
	path = call->kind == SYSCALL_EXECVEAT ? path_at(call->arguments) :
						guest_string(call->arguments[0]);
	if (!path)
		return;
	request.path = names_own_program(path) ? program_path : path;
	request.argv = argv = guest_strings(vectors[0]);
	request.envp = envp = guest_strings(vectors[1]);

	/* A signal that this QEMU caught now would be lost. Blocked, it reaches the new QEMU. */
	request.held_signals = ~launch_mask_signals(SIG_SETMASK, UINT64_MAX);
	log_text(EVENT_EXEC, "%.800s: %s", request.path, try_exec(channel, &request));
	launch_mask_signals(SIG_UNBLOCK, request.held_signals);
	free(path);
	free_strings(argv);
	free_strings(envp);
}
