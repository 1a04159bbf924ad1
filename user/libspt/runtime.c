// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Takes the place of lib/base/message.c, which prints and exits. */
#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "libspt/runtime.h"
#include "spt.h"

#define ERROR_PREFIX   "error: "
#define WARNING_PREFIX "warning: "

/* Not allocated: running out of memory is reported here too. */
static __thread char error[PATH_MAX], warnings[PATH_MAX];
static __thread jmp_buf way_out;

const char *spt_error(void)
{
	return error;
}

const char *spt_warnings(void)
{
	return warnings;
}

static void append(char text[PATH_MAX], const char *separator, const char *more)
{
	if (*text)
		strncat(text, separator, PATH_MAX - 1 - strlen(text));
	strncat(text, more, PATH_MAX - 1 - strlen(text));
}

void notice(const char *format, ...)
{
	int saved_errno = errno;
	char line[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	make_printable(line);
	if (has_prefix(line, ERROR_PREFIX))
		append(error, "; ", line + strlen(ERROR_PREFIX));
	else if (has_prefix(line, WARNING_PREFIX))
		append(warnings, "\n", line + strlen(WARNING_PREFIX));
	else if (*error)
		append(error, "; ", line);
	errno = saved_errno;
}

void give_up(void)
{
	longjmp(way_out, 1);
}

int clean_up_quietly(int (*function)(void *argument), void *argument)
{
	if (setjmp(way_out))
		return GAVE_UP;
	return function(argument);
}

int run_quietly(int (*function)(void *argument), void *argument)
{
	*error = *warnings = '\0';
	return clean_up_quietly(function, argument);
}
