/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the files of a capture directory that were cut short or removed after the recording. */
#ifndef SPT_LIB_CAPTURE_COMPLETENESS_H
#define SPT_LIB_CAPTURE_COMPLETENESS_H

#include "lib/capture/capture.h"

#define RECORD_AGAIN "restore the capture from a copy, or record again"

/* What the reader noticed about the files, apart from their contents. */
struct capture_inventory {
	const char *path;
	bool is_partial;
	size_t nr_streams;
	size_t nr_sizes;
	struct capture_totals written; /* zeroes if the manifest does not say */
	struct capture_totals found;
	bool manifest_ends_in_line;
	bool sideband_ends_in_line;
	bool events_end_in_line;
};

/* Names each such file, and marks @capture as damaged. */
void capture_check_completeness(struct capture *capture, const struct capture_inventory *inventory);

#endif
