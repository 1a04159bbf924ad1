/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Replacing and removing capture directories. Nothing is deleted that spt did not write. */
#ifndef SPT_LIB_CAPTURE_DIRECTORY_H
#define SPT_LIB_CAPTURE_DIRECTORY_H

#include "lib/base/util.h"

/* Succeeds if @path is absent, empty, or a capture with no file of anyone else's in it. */
int directory_check_replaceable(const char *path);
/* Both keep files that spt did not write; the second then fails. @path may be absent. */
int directory_empty(const char *path);
int directory_remove(const char *path);

/* Fails if directory_replace() would. It changes nothing, provided that @from is not empty. */
int directory_check_replace(const char *from, const char *to);
/*
 * If this fails, an earlier @to is still there. Under the default name, the earlier capture is kept
 * as NAME.old.
 */
int directory_replace(const char *from, const char *to);

/* Whether @path, which need not exist, is the name of one of a capture's own files. */
bool directory_reserves(const char *path);
bool directory_has_streams(const char *path);
/* Whether @path is the temporary name that a capture has while it is being recorded. */
bool directory_is_partial(const char *path);

#endif
