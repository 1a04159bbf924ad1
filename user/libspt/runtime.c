// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The functions of lib/base/message.h for a library: they keep each message, and print nothing. */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "libspt/runtime.h"

#define ERROR_PREFIX   "error: "
#define WARNING_PREFIX "warning: "

/* Not allocated, so that a core dump after give_up() shows the reason. */
static __thread char error[PATH_MAX], warnings[PATH_MAX];
static __thread struct notice_list *listener;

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
	size_t length = strlen(text);

	snprintf(text + length, PATH_MAX - length, "%s%.*s", length ? separator : "", PATH_MAX - 3,
		 more);
}

static void add_to_list(u32 kind, const char *text)
{
	struct notice_list *notices = listener;
	struct spt_notice *added;
	void **known;

	/* Avoid recursion: running out of memory here would add another message. */
	listener = NULL;
	known = table_slot(&notices->by_text, text, strlen(text));
	if (!*known) {
		*known = added = xcalloc(1, sizeof(*added) + strlen(text) + 1);
		*added = (struct spt_notice){ kind, memcpy(added + 1, text, strlen(text)) };
		*vec_push(&notices->list) = added;
	}
	listener = notices;
}

void notice_list_free(struct notice_list *notices)
{
	vec_free(&notices->list);
	table_free(&notices->by_text, free);
}

void flush_results(void)
{
}

void progress_show(const char *activity, u64 done, u64 total)
{
}

void progress_clear(void)
{
}

void notice(const char *format, ...)
{
	int saved_errno = errno;
	u32 kind = SPT_NOTICE_REMARK;
	char line[PATH_MAX];
	const char *text = line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	make_printable(line);
	if (has_prefix(line, ERROR_PREFIX)) {
		kind = SPT_NOTICE_ERROR;
		text += strlen(ERROR_PREFIX);
	} else if (has_prefix(line, WARNING_PREFIX)) {
		kind = SPT_NOTICE_WARNING;
		text += strlen(WARNING_PREFIX);
	}
	if (kind == SPT_NOTICE_WARNING)
		append(warnings, "\n", text);
	else if (kind == SPT_NOTICE_ERROR || *error)
		append(error, "; ", text);
	if (listener)
		add_to_list(kind, text);
	errno = saved_errno;
}

void give_up(void)
{
	abort();
}

void begin_call(struct notice_list *notices)
{
	*error = *warnings = '\0';
	listener = notices;
}

void begin_close(void)
{
	listener = NULL;
}
