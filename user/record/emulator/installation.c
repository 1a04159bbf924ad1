// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "record/emulator/channel.h"
#include "record/emulator/installation.h"
#include "record/host/child.h"

#define PLUGIN "spt-plugin.so"

static bool find_plugin(char *plugin)
{
	static const char *const places[] = { PLUGIN, "../lib/spt/" PLUGIN };
	__autofree char *self = realpath("/proc/self/exe", NULL);
	const char *folder = dirname(self);

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		__autofree char *candidate = xasprintf("%s/%s", folder, places[i]);

		if (realpath(candidate, plugin))
			return true;
	}
	return false;
}

char *installation_find(struct installation *installation, const char *arch)
{
	__autofree char *system_qemu = xasprintf("/usr/bin/qemu-%s", arch);
	const char *name = strrchr(system_qemu, '/') + 1;
	__autofree char *qemu = NULL;

	if (!realpath(child_search_path(name, &qemu) ? system_qemu : qemu, installation->qemu))
		return xasprintf("%s is not on PATH; install the package qemu-user", name);
	if (!find_plugin(installation->plugin))
		return xstrdup(PLUGIN " is neither beside spt nor in ../lib/spt; "
				      "run 'make' or 'make install'");
	return NULL;
}

/* Without arguments, the plugin prints its version and ends QEMU. */
static int spawn_trial(const struct installation *installation, int output, pid_t *pid)
{
	__autofree char *folder = xstrdup(installation->plugin);
	__autofree char *option = xasprintf(".%s", strrchr(installation->plugin, '/'));
	char *const argv[] = { (char *)installation->qemu, "-plugin", option, "/", NULL };
	posix_spawn_file_actions_t actions;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addchdir_np(&actions, dirname(folder));
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	error = posix_spawn(pid, installation->qemu, &actions, NULL, argv, (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

char *installation_try(const struct installation *installation)
{
	char answer[512] = "";
	int ends[2], error;
	bool answered;
	FILE *output;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return xasprintf("cannot make a pipe: %m");
	error = spawn_trial(installation, ends[1], &pid);
	close(ends[1]);
	output = fdopen(ends[0], "r");
	answered = output && fgets(answer, sizeof(answer), output);
	fclose_indirect(&output);
	if (error)
		return xasprintf("cannot run %s: %s", installation->qemu, strerror(error));
	waitpid(pid, NULL, 0);
	if (!strcmp(trim(answer), CHANNEL_VERSION))
		return NULL;
	return xasprintf("%s does not work with %s (%s); it takes Debian 12's qemu-user 7.2",
			 installation->qemu, installation->plugin,
			 answered ? trim(answer) : "no answer");
}
