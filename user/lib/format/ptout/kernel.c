// SPDX-License-Identifier: GPL-2.0 OR MIT
/* PREFIX-kernel: a capture that holds only the kernel's code, as it was while the trace ran. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/format/ptout/ptout.h"
#include "lib/format/ptout/sideband.h"

int ptout_read_kernel(struct capture *capture, const char *sideband)
{
	int prefix_length = (int)(strlen(sideband) - strlen(PTOUT_SIDEBAND_SUFFIX));
	__cleanup(capture_free) struct capture kept;
	__autofree char *path = NULL;

	capture_init(&kept);
	if (!has_suffix(sideband, PTOUT_SIDEBAND_SUFFIX))
		return 0;
	path = xasprintf("%.*s" PTOUT_KERNEL_SUFFIX, prefix_length, sideband);
	if (access(path, F_OK))
		return 0;
	if (capture_read_directory(&kept, path))
		return -1;
	vec_for_each(event, &kept.events) {
		if (event->code)
			event->code = capture_own(
				capture, xasprintf("%s/" CAPTURE_CODE "/%s", path, event->code));
		*vec_push(&capture->events) = *event;
	}
	/* The events point into these. */
	vec_for_each(memory, &kept.allocations)
		capture_own(capture, *memory);
	kept.allocations.count = 0;
	return kept.events.count > 0;
}
