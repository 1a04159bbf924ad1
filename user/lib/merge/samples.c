// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/samples.h"

struct run {
	const struct trace *trace;
	const struct selection *selection;
	located_sample_handler *handle;
	void *context;
	u64 nr_selected;
	struct stream stream;
	struct thread stranger; /* stands for a thread that is not in the sideband */
	VEC(struct location) frames;
};

struct location sample_locate(const struct trace *trace, const struct located_sample *sample,
			      u64 address)
{
	struct location location = { .address = address };
	const struct mapping *mapping;

	if (sample->sample->in_guest)
		return location;
	mapping = image_find_at(&trace->image, sample->now.space, address, sample->now.time);
	location.mapping = mapping;
	location.place = place_in_mapping(mapping, address);
	return location;
}

/*
 * A return address is looked up one byte earlier, inside the call, because a call that never
 * returns may be the last instruction of its function.
 */
static struct location locate_frame(const struct run *run, const struct located_sample *sample,
				    const struct sample_frame *frame)
{
	struct location location =
		sample_locate(run->trace, sample, frame->address - frame->is_return);

	location.is_return = frame->is_return;
	location.address += frame->is_return;
	location.place.offset += frame->is_return;
	return location;
}

static bool is_wanted(const struct selection *selection, const struct place *place)
{
	return place->named && names_function(selection, place->symbol->name, place->symbol);
}

/* As with a trace, keeps the frames from the outermost selected function to the given depth. */
static bool select_frames(struct run *run, struct located_sample *located)
{
	const struct selection *selection = run->selection;
	const struct sample *sample = located->sample;
	size_t end = sample->nr_frames;

	vec_reserve(&run->frames, end);
	for (size_t i = 0; i < end; i++)
		run->frames.items[i] = locate_frame(run, located, &sample->frames[i]);
	while (end && selection->functions.count &&
	       !is_wanted(selection, &run->frames.items[end - 1].place))
		end--;
	located->nr_frames = min((u64)end, selection->depth ?: U64_MAX);
	located->frames = run->frames.items + end - located->nr_frames;
	return end;
}

static struct moment moment_of(struct run *run, const struct sample *sample)
{
	struct stream_info owner = { .cpu = -1, .pid = sample->pid, .tid = sample->tid };
	struct context context = image_context(&run->trace->image, &owner, 0, sample->time);

	run->stream.info.cpu = sample->cpu;
	if (context.thread->tid != sample->tid) {
		run->stranger = (struct thread){ .pid = sample->pid, .tid = sample->tid };
		context.thread = &run->stranger;
	}
	return (struct moment){
		.stream = &run->stream,
		.thread = context.thread,
		.space = context.space,
		.timed = sample->timed,
		.time = sample->time,
		.ticks = sample->time,
	};
}

static void take_sample(void *context, const struct sample *sample)
{
	struct run *run = context;
	const struct selection *selection = run->selection;
	struct located_sample located = { .sample = sample };

	if (sample->time < selection->from ||
	    (sample->time >= selection->to && selection->to != U64_MAX) ||
	    !selects_cpu(selection, sample->cpu))
		return;
	located.now = moment_of(run, sample);
	if (!selects_thread(selection, located.now.thread) ||
	    ((run->handle || selection->functions.count) && !select_frames(run, &located)))
		return;
	run->nr_selected++;
	if (run->handle)
		run->handle(run->context, &located);
}

static bool selects_all(const struct selection *selection)
{
	return !selection->from && selection->to == U64_MAX && !selection->cpus.list.count &&
	       !selects_some_threads(selection) && !selection->functions.count;
}

u64 samples_run(const struct trace *trace, const struct selection *selection, bool ordered,
		located_sample_handler *handle, void *context)
{
	struct run run = { trace, selection, handle, context, .stream.name = "" };
	struct samples *samples = trace->capture.samples;

	if (!samples)
		return 0;
	if (!handle && selects_all(selection))
		return samples->count;
	samples->visit(samples, ordered, take_sample, &run);
	vec_free(&run.frames);
	return run.nr_selected;
}
