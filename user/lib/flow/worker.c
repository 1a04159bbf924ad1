// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/worker.h"

struct flow_worker *flow_worker_new(struct flow *flow)
{
	struct flow_worker *worker = xcalloc(1, sizeof(*worker));

	worker->flow = flow;
	return worker;
}

struct flow_worker *flow_trial_worker_new(struct flow *flow)
{
	struct flow_worker *worker = flow_worker_new(flow);

	worker->for_trials = true;
	return worker;
}

void flow_worker_free(struct flow_worker *worker)
{
	segment_free(&worker->segment);
	vec_free(&worker->acts);
	vec_free(&worker->intervals);
	vec_for_each(draft, &worker->drafts)
		flow_batch_free(draft);
	vec_free(&worker->drafts);
	for (size_t i = 0; i < NR_LANES; i++)
		vec_free(&worker->returns[i].blocks);
	vec_free(&worker->trial_returns.blocks);
	vec_free(&worker->version_returns.blocks);
	free(worker);
}

static u64 time_of_cue(const struct flow_worker *worker, u32 cue)
{
	const struct segment *segment = &worker->segment;
	size_t earlier = vec_partition_point(&segment->stamps, item, item->cue <= cue);

	if (!segment->timed || !earlier)
		return UNKNOWN_TIME;
	return stream_time(worker->chunk->span.stream, segment->stamps.items[earlier - 1].ticks);
}

static struct scene find_scene(const struct flow_worker *worker, u32 cue, u64 page_table,
			       struct owner owner)
{
	const struct stream_info *info = &worker->chunk->span.stream->info;
	const struct image *image = worker->flow->graph.image;
	struct scene scene =
		image_scene(image, owner.tid ? &(struct stream_info){ .tid = owner.tid } : info,
			    page_table, owner.time ?: time_of_cue(worker, cue));

	if (owner.time)
		scene.until = U64_MAX;
	if (owner.firmware)
		scene.space = &image->firmware;
	return scene;
}

/* Opens an act at @cue. Returns the cue at which time or another owner will have overtaken it. */
static u32 begin_act(struct flow_worker *worker, u32 cue, u64 page_table)
{
	const struct stream *stream = worker->chunk->span.stream;
	const struct segment *segment = &worker->segment;
	size_t owners = vec_partition_point(&segment->owners, item, item->cue <= cue);
	u32 end = owners < segment->owners.count ? segment->owners.items[owners].cue : U32_MAX;
	struct scene scene =
		find_scene(worker, cue, page_table,
			   owners ? segment->owners.items[owners - 1] : (struct owner){});
	size_t earlier = segment->stamps.count;

	*vec_push(&worker->acts) = (struct act){ cue, scene };
	if (scene.until != U64_MAX)
		earlier = vec_partition_point(&segment->stamps, item,
					      stream_time(stream, item->ticks) < scene.until);
	if (earlier == segment->stamps.count)
		return end;
	return min(max(segment->stamps.items[earlier].cue, cue + 1), end);
}

/* No lookup here waits for another, so the processor overlaps their cache misses. */
static u32 resolve_targets(struct flow_worker *worker, u32 first, u32 end, enum code_mode mode)
{
	const struct space *space = vec_last(&worker->acts)->scene.space;
	struct cue *cues = worker->segment.cues.items, *cue = cues + first;
	u32 tag = address_tag(space, mode);

	for (; cue < cues + end && is_target(cue); cue++)
		cue->block = worker_find_tagged(worker, space, cue->target, mode, tag);
	return cue - cues;
}

void worker_resolve(struct flow_worker *worker)
{
	const struct segment *segment = &worker->segment;
	bool by_page_table = worker->flow->graph.image->threads_by_page_table.count;
	u32 count = segment->cues.count, next_act = 0;
	enum code_mode mode = MODE_X86_64;
	u64 page_table = 0;

	worker->acts.count = 0;
	worker->intervals.count = 0;
	for (u32 i = 0; i < count;) {
		const struct cue *cue = &segment->cues.items[i];

		if (!is_target(cue)) {
			const struct signal *signal = &segment->signals.items[cue->signal];

			mode = signal->mode;
			if (signal->kind == SIGNAL_SYNC && i + 1 < count)
				*vec_push(&worker->intervals) = i;
			if (by_page_table && signal->page_table &&
			    signal->page_table != page_table) {
				page_table = signal->page_table;
				next_act = i;
			}
		}
		if (i >= next_act)
			next_act = begin_act(worker, i, page_table);
		i = is_target(cue) ? resolve_targets(worker, i, min(next_act, count), mode) : i + 1;
	}
	*vec_push(&worker->acts) = (struct act){ .cue = U32_MAX };
}
