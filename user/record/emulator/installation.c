// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <gelf.h>
#include <libgen.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/elf-file.h"
#include "lib/base/text.h"
#include "record/emulator/launch.h"
#include "record/host/child.h"

#define PLUGIN "spt-plugin.so"
/* The script that lies beside the plugin, and the folder that it fills. */
#define BUILDER	     "spt-build-qemu"
#define BUILT_FOLDER "/usr/local/lib/spt"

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

/* One that the user has put on PATH comes first, then the one that BUILDER made, then the package's. */
static bool find_qemu(char *qemu, const char *name)
{
	__autofree char *packaged = xasprintf("/usr/bin/%s", name);
	__autofree char *built = xasprintf(BUILT_FOLDER "/%s", name);
	__autofree char *on_path = NULL;

	if (!child_search_path(name, &on_path) && realpath(on_path, qemu) &&
	    !has_prefix(qemu, "/usr/bin/"))
		return true;
	return realpath(built, qemu) || realpath(on_path ?: packaged, qemu);
}

/* Takes @problem. */
static char *add_remedy(char *problem, const struct installation *installation)
{
	__autofree char *text = problem, *folder = xstrdup(installation->plugin);

	return xasprintf(
		"%s; it takes Debian 12's package qemu-user 7.2, or on later releases run: sudo '%s/" BUILDER
		"'",
		text, dirname(folder));
}

char *installation_find(struct installation *installation, const char *arch)
{
	__autofree char *name = xasprintf("qemu-%s", arch);

	if (!find_plugin(installation->plugin))
		return xstrdup(PLUGIN " is neither beside spt nor in ../lib/spt; "
				      "run 'make' or 'make install'");
	if (!find_qemu(installation->qemu, name))
		return add_remedy(xasprintf("%s is not on PATH", name), installation);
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
	return add_remedy(xasprintf("%s does not work with %s (%s)", installation->qemu,
				    installation->plugin, answered ? trim(answer) : "no answer"),
			  installation);
}

/* The plugin tells QEMU 7.2 from later versions by the same function. */
static bool has_public_interface(const char *qemu)
{
	static const char function[] = "qemu_plugin_read_memory_vaddr";
	__autoelf Elf *elf = elf_take_fd(open(qemu, O_RDONLY | O_CLOEXEC));
	struct byte_cursor names = elf_section_bytes(elf_find_section(elf, ".dynstr"));

	return names.left && memmem(names.at, names.left, function, sizeof(function));
}

void installation_use(const struct installation *installation, struct channel *channel)
{
	memcpy(channel->qemu, installation->qemu, sizeof(channel->qemu));
	memcpy(channel->plugin, installation->plugin, sizeof(channel->plugin));
	channel->reverses_environment = !has_public_interface(installation->qemu);
}
