// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "timeline/turns.h"

#define ROUTES_SIZE    (256 * MIB)
#define MAX_ROUTE_SIZE (sizeof(struct route) + MAX_HOPS * sizeof(struct turn))
#define INDEX_SIZE     (NR_STRIDES * sizeof(u32))

void routes_init(struct routes *routes)
{
	*routes = (struct routes){ xreserve(INDEX_SIZE), xreserve(ROUTES_SIZE),
				   sizeof(struct route) };
}

/* The last block's successor may differ from one stride to the next. */
static bool may_turn(struct names *names, const struct leap *leap, u32 from, u32 to)
{
	const struct block *blocks = names->graph->blocks;

	if (always_turns(blocks[from].kind))
		return true;
	if (to == NOWHERE && (leap->to_target || is_stand_in(&blocks[leap->next])))
		return true;
	return leaves_symbol(names, from, to ?: leap->next);
}

static struct turn make_turn(struct names *names, u32 from)
{
	const struct block *block = &names->graph->blocks[from];

	if (block->kind == BRANCH_RETURN)
		return (struct turn){ .from = from, .kind = TURN_RETURN };
	if (block->kind == BRANCH_FAR_RETURN || is_unnamed_long_jump(names, from))
		return (struct turn){ .from = from, .kind = TURN_OTHER };
	if (always_turns(block->kind))
		return (struct turn){ .returns_to = block->next[EDGE_ONWARD],
				      from,
				      .kind = TURN_CALL };
	return (struct turn){ .symbol = place_in_block(names, from, 0).symbol,
			      from,
			      .kind = TURN_JUMP };
}

const struct route *routes_learn(struct routes *routes, struct names *names,
				 const struct flow *flow, u32 stride, bool measured)
{
	const struct leap *leap = &flow->memo[stride_leap(stride)];
	struct hop hops[MAX_HOPS];
	size_t count = memo_retrace(flow->memo, (struct graph *)&flow->graph, stride_leap(stride),
				    measured, hops);
	struct route *route;

	if (routes->used > ROUTES_SIZE - MAX_ROUTE_SIZE) {
		memset(routes->by_stride, 0, INDEX_SIZE);
		routes->used = sizeof(struct route);
	}
	route = (struct route *)(routes->memory + routes->used);
	*route = (struct route){
		.width = leap->reach & ~CUE_IS_TARGET,
		.nr_cues = measured ? stride & STRIDE_ARRIVES : !!leap->to_target,
	};
	for (size_t i = 0; i < count; i++) {
		u32 from = hops[i].block, to = i + 1 < count ? hops[i + 1].block : NOWHERE;
		struct turn *turn = &route->turns[route->nr_turns];

		route->instructions += flow->graph.blocks[from].nr_instructions;
		if (!may_turn(names, leap, from, to))
			continue;
		*turn = make_turn(names, from);
		turn->to = to;
		turn->instructions = route->instructions;
		turn->at = hops[i].at;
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
