/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Warnings for formats that name their code, but may not say exactly which ran, or when. */
#ifndef SPT_LIB_IMAGE_DOUBTFUL_CODE_H
#define SPT_LIB_IMAGE_DOUBTFUL_CODE_H

#include "lib/capture/capture.h"

/* Of the files without a build ID that were found where they ran and are newer than @recording. */
void warn_of_rebuilt_code(const struct capture *capture, const char *recording);
/*
 * Of a mapping that takes the place of another file's in its process, for a trace in which the
 * last one has to hold throughout. With @by_time, mappings at different times are other processes'.
 */
void warn_of_replaced_code(const struct capture *capture, bool by_time, const char *remedy);

#endif
