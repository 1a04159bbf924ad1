// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Decodes a sample of a stream under each of its protocol's guesses, keeps the one that loses the
 * least, and goes on from there.
 */
#include "lib/diagnose/diagnose.h"

#define SAMPLE_SIZE (16 * KIB)
/* A frame's size, so that a sample may be tried as frames. */
#define SAMPLE_ALIGNMENT 16
#define MAX_GUESSES	 5
#define GAP_COST	 8

struct trial {
	struct stream_info info;
	const struct setting *guesses[MAX_GUESSES];
	size_t nr_guesses;
	/* In bytes. Those that are not even packets count twice. */
	u64 loss;
	u64 instructions;
};

struct bench {
	const struct protocol *protocol;
	struct stream sample;
	struct flow flow;
	struct flow_worker *worker;
	struct flow_batch batch;
};

static void decode(struct bench *bench, const struct stream *stream, struct trial *trial)
{
	struct span span = { stream, 0, stream->bytes.size };
	u64 loss = 0;

	span.start = bench->protocol->find_sync(span);
	flow_decode(bench->worker,
		    &(struct chunk){ .protocol = bench->protocol, .span = span, .until = span.end },
		    &bench->batch);
	vec_for_each(gap, &bench->batch.gaps)
		loss += GAP_COST + gap->skipped * (gap->cause == GAP_DAMAGED ? 2 : 1);
	trial->loss -= min(trial->loss, 2ULL * (span.end - span.start));
	trial->loss += loss;
	trial->instructions += bench->batch.instructions;
}

static void run(struct bench *bench, struct trial *trial)
{
	__cleanup(capture_free) struct capture parts;
	struct stream sample = bench->sample;

	capture_init(&parts);
	sample.info = trial->info;
	trial->loss = 2 * sample.bytes.size;
	trial->instructions = 0;
	if (!bench->protocol->separate(&sample, &parts))
		decode(bench, &sample, trial);
	vec_for_each(part, &parts.streams)
		decode(bench, part, trial);
}

static struct trial try_guess(struct bench *bench, struct trial trial, const struct setting *guess)
{
	bench->protocol->apply(&trial.info, *guess);
	trial.guesses[trial.nr_guesses++] = guess;
	run(bench, &trial);
	return trial;
}

/* Each guess has to earn its place. */
static bool is_better(const struct trial *trial, const struct trial *than)
{
	return trial->loss < than->loss - than->loss / 8;
}

static struct trial improve(struct bench *bench, struct trial trial)
{
	while (trial.nr_guesses < MAX_GUESSES && trial.loss) {
		struct trial best = trial;

		for (const struct setting *guess = bench->protocol->guesses; guess->name; guess++) {
			struct trial next = try_guess(bench, trial, guess);

			if (is_better(&next, &trial) && next.loss < best.loss)
				best = next;
		}
		if (best.nr_guesses == trial.nr_guesses)
			break;
		trial = best;
	}
	return trial;
}

static char *put_verdict(const struct stream *stream, const struct trial *trial)
{
	char *text = xasprintf("the settings of %s look wrong; try", stream->name);

	for (size_t i = 0; i < trial->nr_guesses; i++) {
		const struct setting *guess = trial->guesses[i];

		xappendf(&text, " --%s%s%s", guess->name, guess->value ? "=" : "",
			 guess->value ?: "");
	}
	return text;
}

static char *search(struct bench *bench)
{
	const struct protocol *protocol = bench->protocol;
	struct trial given = { .info = bench->sample.info }, best;
	const char *foreign = protocol->foreign(&bench->sample);

	run(bench, &given);
	best = improve(bench, given);
	for (size_t i = 0; i < protocol->nr_first_guesses && best.loss; i++) {
		struct trial other = improve(bench, try_guess(bench, given, &protocol->guesses[i]));

		if (is_better(&other, &best))
			best = other;
	}
	if (best.loss < given.loss * 2 / 3 && best.instructions > given.instructions)
		return put_verdict(&bench->sample, &best);
	return foreign ?
		       xasprintf("%s is not %s: %s", bench->sample.name, protocol->title, foreign) :
		       NULL;
}

/* How a stream was taken apart is in doubt too, unless its file lists the sources. */
static const struct stream *find_sample(const struct trace *trace, const struct stream *stream)
{
	const struct stream *whole = stream->whole ? &trace->shared.items[stream->whole - 1] : NULL;

	return whole && !whole->sources.count ? whole : stream;
}

static char *examine(const struct trace *trace, const struct gap_group *group)
{
	const struct stream *stream = group->stream;
	const struct stream *whole = find_sample(trace, stream);
	size_t start =
		whole != stream ? 0 : group->first.sync - group->first.sync % SAMPLE_ALIGNMENT;
	struct bench bench = {
		.protocol = protocol_of(trace, stream),
		.sample = { .name = whole->name,
			    .info = stream->info,
			    .harts = whole->harts,
			    .unsure = true },
	};
	char *verdict;

	bench.sample.info.framing = stream->whole && whole == stream ? NULL : stream->info.framing;
	bench.sample.info.cpu = whole->raw ? -1 : whole->info.cpu;
	bench.sample.bytes =
		(struct mapped_file){ whole->bytes.data + start,
				      min(whole->bytes.size - start, (size_t)SAMPLE_SIZE) };
	flow_init(&bench.flow, &trace->image);
	bench.worker = flow_trial_worker_new(&bench.flow);
	verdict = search(&bench);
	flow_batch_free(&bench.batch);
	flow_worker_free(bench.worker);
	flow_free(&bench.flow);
	return verdict;
}

char *guess_settings(const struct gap_log *log)
{
	vec_for_each(group, &log->groups)
		if (group->stream->unsure &&
		    (gap_is_suspect(&group->first) || group->first.cause == GAP_DAMAGED))
			return examine(log->trace, group);
	return NULL;
}
