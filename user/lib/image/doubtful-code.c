// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/image/unverified.h"
#include "lib/image/space.h"

/* A copy that was made for --symfs is newer without having been rebuilt. */
static bool is_rebuilt(const struct sideband_event *event, const struct stat *recording)
{
	struct stat used, original;

	return !stat(event->code, &used) && !stat(event->path, &original) &&
	       is_same_inode(&used, &original) &&
	       (compare(used.st_mtim.tv_sec, recording->st_mtim.tv_sec) ?:
			compare(used.st_mtim.tv_nsec, recording->st_mtim.tv_nsec)) > 0;
}

void warn_of_rebuilt_code(const struct capture *capture, const char *recording)
{
	__autotable struct table checked = {};
	const char *first = NULL;
	struct stat status;
	size_t count = 0;

	if (stat(recording, &status) || !S_ISREG(status.st_mode))
		return;
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_MMAP && event->code && !event->build_id &&
		    table_add(&checked, event->code, strlen(event->code)) &&
		    is_rebuilt(event, &status) && !count++)
			first = event->path;
	if (count)
		notice("warning: %s%s changed after %s was written, which has no build ID to check; if it was rebuilt, the results are wrong even where they show no gap; give --symfs a folder with the build that ran",
		       first, count > 1 ? ", among others," : "", recording);
}

static void free_space(void *space)
{
	space_free(space);
	free(space);
}

/* perf calls anonymous memory "//anon". */
static bool maps_file(const struct sideband_event *event)
{
	return event->kind == SIDEBAND_MMAP && event->pid && event->path && *event->path == '/' &&
	       !has_prefix(event->path, "//") && event->address + event->length > event->address;
}

void warn_of_replaced_code(const struct capture *capture, bool by_time, const char *remedy)
{
	struct table spaces = {};

	vec_for_each(event, &capture->events) {
		u64 key[] = { event->pid, event->page_table, by_time ? event->time : 0 };
		struct mapping mapping = { .start = event->address,
					   .end = event->address + event->length,
					   .offset = event->offset,
					   .path = event->path };
		struct space *space;

		if (!maps_file(event))
			continue;
		space = table_record(&spaces, key, sizeof(key), sizeof(*space));
		if (space_conflicts(space, &mapping)) {
			notice("warning: process %llu mapped %s at %#llx in the place of other code, and the trace does not say when; it is assumed throughout, so what ran there earlier may be wrong; %s",
			       event->pid, event->path, event->address, remedy);
			break;
		}
		space_map(space, mapping);
	}
	table_free(&spaces, free_space);
}
