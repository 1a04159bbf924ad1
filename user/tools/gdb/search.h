/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Searches a trace for breakpoints and calls, using the fast path. */
#ifndef SPT_TOOLS_GDB_SEARCH_H
#define SPT_TOOLS_GDB_SEARCH_H

#include "tools/gdb/connection.h"
#include "tools/gdb/stops.h"

struct addresses {
	VEC(u64) list;
};

struct breakpoint_search {
	const struct addresses *breakpoints;
	/* The breakpoints' address space. The search also stops if the program leaves it. */
	const struct space *space;
	const struct traced_thread *thread; /* NULL for all */
	bool is_backwards;
	struct connection *connection; /* if not NULL, gdb may interrupt the search */
	bool was_interrupted;
};

bool has_address(const struct addresses *addresses, u64 address);

/* Finds the first or last instruction with a breakpoint between the keys @from and @to. */
struct stop find_breakpoint(const struct scope *scope, struct breakpoint_search *search, u64 from,
			    u64 to);

/*
 * Finds the start of call @number of @function, as "spt explain" numbers them. Returns how many
 * calls there are, and sets *@position only if that call exists.
 */
u64 find_call(const struct scope *scope, const char *function, u64 number, u64 *position);

#endif
