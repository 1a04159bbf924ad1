// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "lib/base/message.h"
#include "lib/base/text.h"

void notice(const char *format, ...)
{
	/* Not allocated: running out of memory is reported here too. */
	char line[3 * PATH_MAX];
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	progress_clear();
	fprintf(stderr, "spt: %s\n", make_printable(line));
	errno = saved_errno;
}

int give_up_status = EXIT_FAILURE;

void give_up(void)
{
	exit(give_up_status);
}
