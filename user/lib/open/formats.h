/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The formats that a capture's path may name. */
#ifndef SPT_LIB_OPEN_FORMATS_H
#define SPT_LIB_OPEN_FORMATS_H

#include "lib/open/open.h"

/* Reads @path in whichever format it has. That may add files beside it to @request. */
int read_any_format(struct capture *capture, const char *path, struct open_request *request);

#endif
