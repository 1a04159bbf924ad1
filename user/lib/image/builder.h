/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What build.c, which replays processes, shares with build-overlays.c. */
#ifndef SPT_LIB_IMAGE_BUILDER_H
#define SPT_LIB_IMAGE_BUILDER_H

#include "lib/image/image.h"

struct builder {
	struct image *image;
	const struct capture *capture;
	struct table owners;	 /* by space: 1 + the pid that may add to it */
	struct table unreadable; /* the files of code whose error has been reported */
	struct table regions;
	struct table kernel_build_ids; /* by path */
	struct table strangers;	       /* the threads that have a name but no ID, by that name */
	struct table heirs;   /* by overlay: the forked processes that may still share it */
	struct table ended;   /* the pids of processes that have exited */
	struct table origins; /* of compiled functions, by address and name */
	u64 lost_events;
	int error; /* a file of code could not be mapped for lack of memory */
	bool paired_page_tables;
};

/* build.c */
struct mapping builder_mapping(struct builder *builder, const struct sideband_event *event);
/* NULL if none of its bytes are known. */
struct region *builder_new_region(struct builder *builder, const struct mapping *mapping);
/* Returns the process's current space, first copying it if another process shares it. */
struct space *builder_own_space(struct builder *builder, const struct sideband_event *event);

/* build-overlays.c */
void replay_jit(struct builder *builder, const struct sideband_event *event);
/* Call this for a forked process, which starts with its parent's space. */
void inherit_compiled_code(struct builder *builder, const struct sideband_event *fork);
void build_overlays(struct builder *builder);

#endif
