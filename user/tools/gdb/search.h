/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds stops that may be far away, at the speed of a profile. */
#ifndef SPT_TOOLS_GDB_SEARCH_H
#define SPT_TOOLS_GDB_SEARCH_H

#include "tools/gdb/stops.h"

struct addresses {
	VEC(u64) list;
};

struct breakpoint_search {
	const struct addresses *breakpoints;
	/* They were set in this one. The search also ends where the program runs in another. */
	const struct space *space;
	const struct traced_thread *thread; /* NULL for all */
	/* Optional. Is asked now and then, and ends the search if it says so. */
	bool (*is_interrupted)(void *state);
	void *state;
	bool was_interrupted;
};

bool has_address(const struct addresses *addresses, u64 address);

/* The first or the last instruction with a breakpoint, of those with keys from @from to @to. */
struct stop first_breakpoint(const struct scope *scope, struct breakpoint_search *search, u64 from,
			     u64 to);
struct stop last_breakpoint(const struct scope *scope, struct breakpoint_search *search, u64 from,
			    u64 to);

/*
 * Where the call begins that "spt explain" gives this @number. Returns how many calls there are, and
 * sets *@position only if that is enough.
 */
u64 find_call(const struct scope *scope, const char *function, u64 number, u64 *position);

#endif
