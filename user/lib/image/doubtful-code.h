/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Warnings for formats that name their code, but may not say exactly which ran, or when. */
#ifndef SPT_LIB_IMAGE_DOUBTFUL_CODE_H
#define SPT_LIB_IMAGE_DOUBTFUL_CODE_H

#include "lib/capture/capture.h"

/* Warns of files without a build ID that are at their original path and newer than @recording. */
void warn_of_rebuilt_code(const struct capture *capture, const char *recording);
/*
 * Warns if one file's mapping replaces another's in a process, for a trace that must be decoded
 * with the last mapping throughout. With @by_time, mappings made at different times are taken to
 * belong to different processes.
 */
void warn_of_replaced_code(const struct capture *capture, bool by_time, const char *remedy);

#endif
