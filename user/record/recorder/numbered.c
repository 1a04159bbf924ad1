// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/capture/format.h"
#include "record/recorder/recording.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

char *numbered_path(const char *output, u64 *number)
{
	int length = (int)strlen(output);

	while (length > 1 && output[length - 1] == '/')
		length--;
	for (;;) {
		char *path = xasprintf("%.*s.%llu", length, output, ++*number);
		__autofree char *partial = xasprintf("%s" CAPTURE_PARTIAL_SUFFIX, path);

		if (access(path, F_OK) && access(partial, F_OK))
			return path;
		free(path);
	}
}

/* Returns a descriptor. Like a capture's, the folder is private. */
static int make_folder(int parent, const char *name)
{
	int folder = mkdirat(parent, name, 0700) ? -1 : openat(parent, name, FOLDER_FLAGS);

	if (folder >= 0)
		give_to_sudo_user(folder);
	return folder;
}

/* Leaves out the folder of code. */
static int link_files(int from, int to)
{
	DIR *entries = fdopendir(dup(from));
	int error = entries ? 0 : -1;

	for (const struct dirent *entry; !error && (entry = readdir(entries));)
		if (entry->d_name[0] != '.' && strcmp(entry->d_name, CAPTURE_CODE) != 0)
			error = linkat(from, entry->d_name, to, entry->d_name, 0);
	if (entries)
		closedir(entries);
	return error;
}

int numbered_link(const char *capture, const char *path)
{
	__autoclose int from = open(capture, FOLDER_FLAGS), to = make_folder(AT_FDCWD, path);
	__autoclose int code = openat(from, CAPTURE_CODE, FOLDER_FLAGS), new_code = -1;

	if (link_files(from, to))
		return -1;
	new_code = make_folder(to, CAPTURE_CODE);
	return link_files(code, new_code);
}
