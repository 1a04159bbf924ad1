// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "tools/simple-pt/plumbing.h"
#include "lib/format/ptout/ptout.h"

static int cannot_write(const struct result_file *file)
{
	return fail("cannot write %s: %m; choose another prefix", file->path);
}

int result_open(struct result_file *file, const char *prefix, const char *suffix)
{
	file->path = xasprintf("%s%s", prefix, suffix);
	if (!new_file_open(&file->new, file->path, 0600))
		return 0;
	cannot_write(file);
	free(file->path);
	return -1;
}

int result_close(struct result_file *file, int error)
{
	if (error)
		new_file_discard(&file->new);
	else if (new_file_commit(&file->new))
		error = cannot_write(file);
	free(file->path);
	return error;
}

int run_program(const char *program, const char *const *argv, FILE *out)
{
	posix_spawn_file_actions_t actions;
	int error, status = -1;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	if (out)
		posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
	error = posix_spawnp(&pid, program, &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error)
		return fail("cannot run %s: %s", program, strerror(error));
	waitpid(pid, &status, 0);
	return status ? fail("%s failed", argv[0]) : 0;
}

int parse_prefix(int argc, char **argv, const char *usage, const char **prefix)
{
	bool help = argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"));

	*prefix = argc > 1 ? argv[1] : PTOUT_DEFAULT_PREFIX;
	if (argc <= 2 && **prefix && **prefix != '-')
		return EXIT_SUCCESS;
	*prefix = NULL;
	fputs(usage, help ? stdout : stderr);
	return help ? EXIT_SUCCESS : EXIT_FAILURE;
}
