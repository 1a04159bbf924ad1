/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Replacing and removing capture directories, and nothing else. */
#ifndef SPT_CAPTURE_DIRECTORY_H
#define SPT_CAPTURE_DIRECTORY_H

/* Succeeds if @path is absent, empty, or a capture with no stranger's file in it. */
int directory_check_replaceable(const char *path);
int directory_remove(const char *path);
/* Removes the entries whose names start with a dot. */
int directory_remove_scratch(const char *path);
/* If this fails, an earlier @to is still there. */
int directory_replace(const char *from, const char *to);

#endif
