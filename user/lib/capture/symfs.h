/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds files that are no longer where the traced process had them. */
#ifndef SPT_LIB_CAPTURE_SYMFS_H
#define SPT_LIB_CAPTURE_SYMFS_H

#include "lib/capture/capture.h"

/* The file under @symfs, by @path or else by its base name; or NULL. The caller frees it. */
char *symfs_find(const char *symfs, const char *path, char *(*probe)(const char *path));
/* The plain @probe: the absolute name of @path if that is a regular file, or NULL. */
char *probe_file(const char *path);

/* @found may be NULL in both. refuse_build() fails with a message that names @file. */
bool build_id_matches(const char *wanted, const char *found);
int refuse_build(const char *file, const char *found, const struct sideband_event *wanted);

/*
 * Gives code to the mappings of files for which @capture has none. A file is sought under @symfs
 * by its path, its base name and its build ID: as .build-id/XX/REST, perf's .build-id/XX/REST/elf,
 * or in the folder of code of another capture. It may be called again with another folder.
 *
 * Returns how many files were found only with the wrong build ID. It has named each.
 */
size_t symfs_supply(struct capture *capture, const char *symfs);
/* Says how to supply the files that were left out, and are still missing. @symfs may be NULL. */
void symfs_name_missing(const struct capture *capture, const char *symfs);
/* Fails if @path is a different build of a file of the same name that the capture lacks. */
int symfs_check_named(const struct capture *capture, const char *path);

#endif
