// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/calls/turns.h"

#define ROUTES_SIZE    (256 * MIB)
#define MAX_ROUTE_SIZE (sizeof(struct route) + MAX_HOPS * sizeof(struct turn))
#define INDEX_SIZE     (NR_STRIDES * sizeof(u32))

void routes_init(struct routes *routes)
{
	*routes = (struct routes){ xreserve(INDEX_SIZE), xreserve(ROUTES_SIZE),
				   sizeof(struct route) };
	/* The unknown route has so many branches that it ends any sum. */
	((struct route *)routes->memory)->totals = BIT(63);
}

/* The last block's successor may differ from one stride to the next. */
static bool may_turn(struct functions *functions, const struct leap *leap, u32 from, u32 to)
{
	const struct block *blocks = functions->names.graph->blocks;

	if (always_turns(blocks[from].kind))
		return true;
	if (to == NOWHERE && (leap->to_target || is_stand_in(&blocks[leap->next])))
		return true;
	return leaves_extent(functions, from, to ?: leap->next);
}

static struct turn make_turn(struct functions *functions, u32 from)
{
	const struct block *block = &functions->names.graph->blocks[from];

	if (block->kind == BRANCH_FAR_RETURN || switches_stacks(functions, from))
		return (struct turn){ .from = from, .kind = TURN_OTHER };
	if (block->kind == BRANCH_RETURN)
		return (struct turn){ .from = from, .kind = TURN_RETURN };
	if (always_turns(block->kind))
		return (struct turn){ .returns_to = block->next[EDGE_ONWARD],
				      from,
				      .kind = TURN_CALL };
	return (struct turn){ .extent = extent_of(functions, from), from, .kind = TURN_JUMP };
}

/* In a measured segment, only the last branch of a stride can take a cue, and a return takes no bit. */
static void count_branches(struct route *route, const struct flow *flow, const u32 *hops,
			   size_t count, u32 stride, bool measured)
{
	bool has_cue =
		measured ? stride & STRIDE_ARRIVES : !!flow->memo[stride_leap(stride)].to_target;
	u64 instructions = 0, branches = 0;

	for (size_t i = 0; i < count; i++) {
		const struct block *block = &flow->graph.blocks[hops[i]];

		instructions += block->nr_instructions;
		if (measured ? block->kind == BRANCH_CONDITIONAL || (has_cue && i + 1 == count) :
			       needs_trace(block->kind))
			route->ends[branches++] = instructions;
	}
	route->cue_branch = branches - has_cue;
	route->totals =
		instructions | (u64)has_cue << ROUTE_CUES_SHIFT | branches << ROUTE_BRANCHES_SHIFT;
}

const struct route *routes_learn(struct routes *routes, struct functions *functions,
				 const struct flow *flow, u32 stride, bool measured)
{
	const struct leap *leap = &flow->memo[stride_leap(stride)];
	u32 hops[MAX_HOPS];
	size_t count = memo_retrace(flow->memo, (struct graph *)&flow->graph, stride_leap(stride),
				    measured, hops);
	struct route *route;
	u32 instructions = 0;

	if (routes->used > ROUTES_SIZE - MAX_ROUTE_SIZE) {
		memset(routes->by_stride, 0, INDEX_SIZE);
		routes->used = sizeof(struct route);
	}
	route = (struct route *)(routes->memory + routes->used);
	*route = (struct route){};
	count_branches(route, flow, hops, count, stride, measured);
	for (size_t i = 0; i < count; i++) {
		u32 from = hops[i], to = i + 1 < count ? hops[i + 1] : NOWHERE;
		struct turn *turn = &route->turns[route->nr_turns];

		instructions += flow->graph.blocks[from].nr_instructions;
		if (!may_turn(functions, leap, from, to))
			continue;
		*turn = make_turn(functions, from);
		turn->to = to;
		turn->instructions = instructions;
		route->nr_turns++;
	}
	routes->by_stride[stride] = routes->used;
	routes->used += sizeof(*route) + route->nr_turns * sizeof(struct turn);
	return route;
}

void routes_free(struct routes *routes)
{
	if (!routes->memory)
		return;
	unreserve(routes->by_stride, INDEX_SIZE);
	unreserve(routes->memory, ROUTES_SIZE);
}
