// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Scans the trace for addresses that identify a process. It needs no code. */
#include "lib/base/table.h"
#include "lib/format/ptout/processes.h"
#include "lib/protocol/pt/packet.h"
#include "lib/protocol/pt/pt.h"

/* Where a mapping begins or ends. */
struct edge {
	u64 address;
	size_t process;
	int step;
};

/* A range of addresses, which ends where the next one starts. */
struct stretch {
	u64 start;
	struct ptout_process *owner; /* NULL unless exactly one process has it mapped */
};

struct survey {
	struct packet_visitor visitor;
	struct ptout_processes *all;
	VEC(struct stretch) stretches;
	struct ptout_switch now;
	const struct ptout_process *running; /* since the last PIP */
	struct table last_seen;		     /* page table to process, in this stream */
};

static void divide_addresses(struct survey *survey)
{
	const struct ptout_processes *all = survey->all;
	__autofree long *depths = xcalloc(all->list.count, sizeof(*depths));
	size_t nr_inside = 0, sum_inside = 0;
	__autovec VEC(struct edge) edges = {};

	for (size_t i = 0; i < all->list.count; i++) {
		vec_for_each(mapping, &all->list.items[i]->mappings) {
			u64 start = (*mapping)->address;

			*vec_push(&edges) = (struct edge){ start, i, 1 };
			*vec_push(&edges) =
				(struct edge){ start + min((*mapping)->length, U64_MAX - start), i,
					       -1 };
		}
	}
	vec_sort_by(&edges, address);
	*vec_push(&survey->stretches) = (struct stretch){};
	vec_for_each(edge, &edges) {
		long change = -(depths[edge->process] > 0);
		struct ptout_process *owner;

		depths[edge->process] += edge->step;
		change += depths[edge->process] > 0;
		nr_inside += change;
		sum_inside += change * edge->process;
		if (edge != vec_last(&edges) && edge[1].address == edge->address)
			continue;
		owner = nr_inside == 1 ? all->list.items[sum_inside] : NULL;
		if (owner != vec_last(&survey->stretches)->owner)
			*vec_push(&survey->stretches) = (struct stretch){ edge->address, owner };
	}
}

static const struct stretch *stretch_at(const struct survey *survey, u64 address)
{
	return survey->stretches.items - 1 +
	       vec_partition_point(&survey->stretches, item, item->start <= address);
}

static bool is_recognisable(const struct survey *survey, const struct ptout_process *process)
{
	vec_for_each(mapping, &process->mappings) {
		const struct stretch *first = stretch_at(survey, (*mapping)->address);

		if (first->owner &&
		    first == stretch_at(survey, (*mapping)->address + (*mapping)->length - 1))
			return true;
	}
	return false;
}

static void take_address(struct survey *survey, u64 address)
{
	struct ptout_process *process = stretch_at(survey, address)->owner;
	struct ptout_switch *now = &survey->now;
	void **last;

	if (!process || process == survey->running)
		return;
	survey->running = process;
	process->first_seen = process->seen ? min(process->first_seen, now->ticks) : now->ticks;
	process->seen = true;
	last = table_slot(&survey->last_seen, &now->page_table, sizeof(now->page_table));
	if (now->page_table && *last != process)
		*vec_push(&process->switches) = *now;
	*last = process;
}

/* Only TSC gives the time: a decoder's finer estimate is never earlier. */
static void take_packet(struct packet_visitor *visitor, const struct packet_view *view)
{
	struct survey *survey = (struct survey *)visitor;
	const struct pt_packet *packet = view->private;
	struct ptout_processes *all = survey->all;

	switch (packet->kind) {
	case PT_TSC:
		survey->now.ticks = packet->value;
		all->first_ticks = min(all->first_ticks, packet->value);
		all->last_ticks = max(all->last_ticks, packet->value);
		break;
	case PT_PIP:
		survey->now.page_table = packet->value;
		survey->running = NULL;
		all->has_page_tables = true;
		break;
	case PT_TIP:
	case PT_TIP_PGE:
	case PT_FUP:
		if (packet->has_ip)
			take_address(survey, packet->value);
		break;
	default:
		break;
	}
}

/* The decoder will report it. */
static void skip_damage(struct packet_visitor *visitor, size_t offset, size_t size,
			const char *detail)
{
}

void ptout_survey(struct ptout_processes *all, const struct capture *capture)
{
	struct survey survey = { .visitor = { take_packet, skip_damage }, .all = all };

	divide_addresses(&survey);
	vec_for_each(process, &all->list)
		(*process)->recognisable = is_recognisable(&survey, *process);
	all->first_ticks = U64_MAX;
	vec_for_each(stream, &capture->streams) {
		struct span span = { stream, 0, stream->bytes.size };

		survey.now = (struct ptout_switch){};
		survey.running = NULL;
		span.start = pt_protocol.find_sync(span);
		pt_protocol.visit_packets(span, &survey.visitor);
		table_free(&survey.last_seen, NULL);
	}
	vec_free(&survey.stretches);
}
