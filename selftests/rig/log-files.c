// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "log-files.h"

static char *log_folder;

void log_files_go_to(const char *folder)
{
	log_folder = xstrdup(folder);
}

FILE *log_file_create(const char *format, ...)
{
	__autofree char *name = NULL, *path = NULL;
	va_list arguments;
	FILE *file;

	va_start(arguments, format);
	name = xvasprintf(format, arguments);
	va_end(arguments);
	path = xasprintf("%s/%s", log_folder, name);
	file = fopen(path, "we");
	if (!file)
		die("cannot create %s: %m", path);
	return file;
}

void log_file_finish(FILE *file)
{
	if (ferror(file) || fclose(file)) {
		notice("error: cannot write the model's log in %s: %m", log_folder);
		_exit(EXIT_FAILURE); /* exit() is already under way */
	}
}

/* printf() would take most of a logged guest's time. */
void log_file_add_address(FILE *file, u64 value)
{
	char line[17], *end = line + sizeof(line), *start = end;

	*--start = '\n';
	do {
		*--start = "0123456789abcdef"[value % 16];
		value /= 16;
	} while (value);
	fwrite_unlocked(start, 1, end - start, file);
}
