/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Knows the functions that do more to the stack than call and return: see enum role. */
#ifndef SPT_LIB_CALLS_ROLES_H
#define SPT_LIB_CALLS_ROLES_H

#include "lib/calls/functions.h"
#include "lib/flow/flow.h"

/* The code of spt's own module. */
#define TRACER_PATH "[simple_pt]"

/* @function has its name, its place and its block. */
enum role role_of(const struct function *function, const struct graph *graph);
/* @jumper has jumped to @function. If that shows it to be a part of @jumper, it gets that role. */
void judge_jump_target(struct functions *functions, struct function *function,
		       const struct function *jumper);
bool is_part_of(const struct function *part, const struct function *function);
/* Keeps the functions that switch goroutines out of cached paths. Call it before decoding. */
void list_go_switches_as_steps(struct flow *flow);

#endif
