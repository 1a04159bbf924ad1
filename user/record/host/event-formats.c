// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <tracefs/tracefs.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/kallsyms.h"
#include "record/host/event-formats.h"

/* An inline function of the kernel's, which the format of ras:mc_event calls. */
static unsigned long long print_error_type(struct trace_seq *text, unsigned long long *arguments)
{
	static const char *const types[] = { "Corrected", "Uncorrected", "Deferred", "Fatal" };

	trace_seq_puts(text, arguments[0] < ARRAY_SIZE(types) ? types[arguments[0]] : "Info");
	return 0;
}

/* Not tracefs_local_events(), which takes seconds to read every format and every symbol. */
static void begin(struct event_formats *formats)
{
	__autofree char *strings = tracefs_instance_file_read(NULL, "printk_formats", NULL);

	formats->parser = tep_alloc();
	if (!formats->parser)
		die("out of memory");
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_long_size(formats->parser, sizeof(long));
	tep_register_print_function(formats->parser, print_error_type, TEP_FUNC_ARG_STRING,
				    "mc_event_error_type", TEP_FUNC_ARG_INT, TEP_FUNC_ARG_VOID);
	if (strings)
		tep_parse_printk_formats(formats->parser, strings);
	trace_seq_init(&formats->text);
}

static void read_symbols(struct event_formats *formats)
{
	__autofclose FILE *file = fopen(KALLSYMS_PATH, "re");
	__autofree char *text = NULL;
	size_t size = 0;

	/* Without them, functions are shown as addresses. */
	if (file && getdelim(&text, &size, '\0', file) > 0)
		tep_parse_kallsyms(formats->parser, text);
	formats->has_symbols = true;
}

struct tep_event *event_formats_add(struct event_formats *formats, const char *system,
				    const char *name)
{
	int size;
	__autofree char *text = tracefs_event_file_read(NULL, system, name, "format", &size);
	struct tep_event *event = NULL;

	if (!formats->parser)
		begin(formats);
	/* If the event's print format cannot be parsed, its fields are still usable. */
	if (text)
		tep_parse_format(formats->parser, &event, text, size, system);
	if (!event)
		notice("error: cannot read the format of the ftrace event %s:%s", system, name);
	else if (!formats->has_symbols && strcasestr(text, "%ps"))
		read_symbols(formats);
	return event;
}

const char *event_formats_print(struct event_formats *formats, const void *data, size_t size)
{
	struct tep_record record = { .data = (void *)data, .size = (int)size };
	struct tep_event *event = tep_find_event_by_record(formats->parser, &record);

	trace_seq_reset(&formats->text);
	if (event && event->flags & TEP_EVENT_FL_FAILED)
		tep_print_fields(&formats->text, record.data, record.size, event);
	else if (event)
		tep_print_event(formats->parser, &formats->text, &record, "%s", TEP_PRINT_INFO);
	trace_seq_terminate(&formats->text);
	return make_printable(trim(formats->text.buffer));
}

void event_formats_free(struct event_formats *formats)
{
	if (formats->parser)
		trace_seq_destroy(&formats->text);
	tep_free(formats->parser);
	*formats = (struct event_formats){};
}
