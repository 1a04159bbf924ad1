/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What JIT compilers write for profilers: jit-PID.dump has their code, perf-PID.map names. */
#ifndef SPT_LIB_CAPTURE_JITDUMP_H
#define SPT_LIB_CAPTURE_JITDUMP_H

#include "lib/base/lines.h"
#include "lib/base/vec.h"

struct jit_function {
	u64 timestamp;
	u64 address;
	u64 size;
	u64 offset;	  /* of its code in the dump; 0 if it has only a name */
	const char *name; /* points into the dump or the map; NULL if it has only moved */
	u64 pid;	  /* that wrote its record; 0 if it has only a name */
};

/* All zeroes is an empty one. */
struct jit_functions {
	VEC(struct jit_function) list; /* in the order in which they were compiled */
	bool arch_clock;	       /* timestamps are the processor's, not CLOCK_MONOTONIC's */
};

bool is_jitdump_path(const char *path);
/* Returns NULL, or a constant that says why it stopped early. A last record may be incomplete. */
const char *jitdump_parse(struct jit_functions *functions, const u8 *bytes, size_t size);
/*
 * Adds the names in a perf map. Each goes to the first function at its address that the map has not
 * named yet, or else becomes a function without code. Returns the number of invalid lines.
 */
size_t perf_map_parse(struct jit_functions *functions, struct lines *map);

#endif
