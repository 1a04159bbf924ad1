/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* CoreSight's 16-byte frames, in which a sink interleaves the trace of several sources. */
#ifndef SPT_LIB_PROTOCOL_CORESIGHT_FRAMES_H
#define SPT_LIB_PROTOCOL_CORESIGHT_FRAMES_H

#include "lib/protocol/coresight/sorter.h"

/* Sets @framing from its name, which may be "none". Returns NULL, or a list of the valid names. */
const char *coresight_parse_framing(const char *name, const char **framing);
/* Fails, and says why, if @stream names a framing that is not known. */
int coresight_check_framing(const struct stream *stream);
/* A sorter's run(). The key of each part is the trace ID of its source. */
void coresight_sort_frames(struct sorter *sorter);

#endif
