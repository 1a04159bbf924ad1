// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * gdb can use a pipe only to a program that it starts itself. So it starts "spt gdb --relay", which
 * forwards everything to this process through an inherited socket.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/base/message.h"
#include "lib/image/debug-info.h"
#include "tools/gdb/server.h"

#define MULTIARCH_GDB "gdb-multiarch"

extern const char gdb_script[] __attribute__((visibility("hidden")));
__asm__(".pushsection .rodata\n"
	"gdb_script:\n"
	".incbin \"user/tools/gdb/spt.py\"\n"
	".byte 0\n"
	".popsection\n");

static bool is_native(enum code_mode mode)
{
	__autoelf Elf *self = elf_take_fd(open_regular("/proc/self/exe", 0));
	enum code_mode own;

	return elf_code_mode(self, &own) && code_modes[own].isa == code_modes[mode].isa;
}

static bool has_foreign_code(const struct trace_index *index)
{
	const struct isa *seen = NULL;

	vec_for_each(program, &index->programs) {
		if (code_modes[(*program)->mode].isa != seen && !is_native((*program)->mode))
			return true;
		seen = code_modes[(*program)->mode].isa;
	}
	return false;
}

/* Returns 0 or an error number. */
static int spawn(const char *program, char **arguments, pid_t *child)
{
	arguments[0] = (char *)program;
	return posix_spawnp(child, program, NULL, NULL, arguments, environ);
}

static int start_gdb(const struct server *server, const char *program, char *const *arguments,
		     const int *sockets, pid_t *child)
{
	__autoclose int script = memfd_create("spt.py", 0);
	__autofree char *self = realpath("/proc/self/exe", NULL);
	/* The script gets a namespace of its own, away from the user's Python. */
	__autofree char *load = xasprintf("python exec(compile(open(%d).read(), 'spt.py', 'exec'), "
					  "{'GDB_SOCKET': %d, 'SCRIPT_SOCKET': %d})",
					  script, sockets[0], sockets[1]);
	char *first[] = { NULL, "-q", "-ex", load };
	__autovec VEC(char *) all = {};
	int error = ENOENT;

	if (script < 0 || write_all(script, gdb_script, strlen(gdb_script)) ||
	    lseek(script, 0, SEEK_SET) || !self || setenv("SPT_GDB_RELAY", self, true))
		return errno;
	vec_append(&all, first, ARRAY_SIZE(first));
	do
		*vec_push(&all) = *arguments;
	while (*arguments++);
	if (!program && has_foreign_code(&server->playback.scope.index))
		error = spawn(MULTIARCH_GDB, all.items, child);
	if (error == ENOENT)
		error = spawn(program ?: "gdb", all.items, child);
	return error;
}

int launch_gdb(struct server *server, const char *program, char *const *arguments)
{
	int *ours = server->connection.sockets, theirs[NR_SOCKETS], error, status;
	pid_t child = 0;

	for (int i = 0, ends[2]; i < NR_SOCKETS; i++) {
		if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ||
		    fcntl(ends[0], F_SETFD, FD_CLOEXEC))
			die("cannot make a socket for gdb: %m");
		ours[i] = ends[0];
		theirs[i] = ends[1];
	}
	error = start_gdb(server, program, arguments, theirs, &child);
	for (int i = 0; i < NR_SOCKETS; i++)
		close(theirs[i]);
	if (error) {
		errno = error;
		notice("error: cannot run %s: %m; install gdb, or name one with --gdb",
		       program ?: "gdb");
		return error == ENOENT ? EXIT_ENOENT : EXIT_CANNOT_INVOKE;
	}
	/* Leave these to gdb. This process must outlive it, to remove the temporary files. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	server_run(server);
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return EXIT_FAILURE;
	if (!server->was_reached) {
		notice("error: gdb never opened the trace; it must be version 13 or later, with Python and support for %s, as %s has",
		       code_modes[server->playback.scope.mode].debugger.architecture,
		       MULTIARCH_GDB);
		return EXIT_FAILURE;
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
