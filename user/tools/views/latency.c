// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "tools/views/latency.h"

#define MAX_BUCKETS 64
/* If the maximum is under this many times the minimum, buckets have equal widths. */
#define WIDE_SPREAD	  20
#define NR_LINEAR_BUCKETS 12
#define BAR_WIDTH	  40

static const struct {
	const char *name;
	unsigned int thousandths;
} quantiles[] = {
	{ "min", 0 },	{ "p50", 500 },	  { "p90", 900 },
	{ "p99", 990 }, { "p99.9", 999 }, { "max", 1000 },
};

struct bucket {
	u64 from;
	u64 to; /* excluded */
	u64 count;
};

struct histogram {
	struct bucket buckets[MAX_BUCKETS];
	size_t count;
	u64 highest;
};

/* The next of 1, 2, 5, 10, 20 and so on. */
static u64 round_number_above(u64 value)
{
	u64 power = 1;

	while (power <= value / 10)
		power *= 10;
	if (power > U64_MAX / 10)
		return U64_MAX;
	return power * (value < power ? 1 : value < 2 * power ? 2 : value < 5 * power ? 5 : 10);
}

static void make_histogram(struct histogram *histogram, const struct distribution *distribution,
			   const struct trace *trace, enum unit unit)
{
	u64 least = in_unit(trace, unit, distribution_quantile(distribution, 0));
	u64 median = in_unit(trace, unit, distribution_quantile(distribution, 500));
	u64 most = in_unit(trace, unit, distribution_quantile(distribution, 1000));
	u64 width = most / WIDE_SPREAD < least || most < WIDE_SPREAD ?
			    round_number_above((most - least) / NR_LINEAR_BUCKETS) :
			    0;
	struct bucket *bucket = histogram->buckets;

	*histogram = (struct histogram){ .highest = 1 };
	bucket->from = width ? least - least % width : 0;
	/* Durations far below the median share one bucket: they mostly reflect clock resolution. */
	bucket->to = width ? bucket->from + width :
			     round_number_above(max(least, (median ?: most / 100) / 5));
	vec_for_each(tally, &distribution->tallies) {
		u64 value = in_unit(trace, unit, tally->value);

		for (; value >= bucket->to && bucket + 1 < histogram->buckets + MAX_BUCKETS;
		     bucket++)
			bucket[1] = (struct bucket){
				bucket->to,
				width ? bucket->to + width : round_number_above(bucket->to),
				0,
			};
		bucket->count += tally->count;
		histogram->highest = max(histogram->highest, bucket->count);
	}
	histogram->count = bucket + 1 - histogram->buckets;
}

static const struct distribution *lengths(const struct latency *latency, enum unit unit)
{
	return unit == UNIT_INSTRUCTIONS ? &latency->instructions : &latency->time;
}

static void show_quantiles(const struct latency *latency, const struct trace *trace, enum unit unit)
{
	printf("  %-12s", unit == UNIT_NANOSECONDS ? "time" : unit_name(unit));
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++) {
		u64 value = distribution_quantile(lengths(latency, unit), quantiles[i].thousandths);

		printf(" %11s", column_figure(trace, unit, value).text);
	}
	putchar('\n');
}

static void show_histogram(const struct latency *latency, const struct trace *trace, enum unit unit)
{
	static const char bar[BAR_WIDTH + 1] = "########################################";
	struct histogram histogram;

	make_histogram(&histogram, lengths(latency, unit), trace, unit);
	for (size_t i = 0; i < histogram.count; i++) {
		const struct bucket *bucket = &histogram.buckets[i];
		bool scaled =
			unit == UNIT_NANOSECONDS && (bucket->to - bucket->from) * 100 >= bucket->to;
		/* Rounded up, so that a single call shows. */
		int length = (int)((bucket->count * BAR_WIDTH + histogram.highest - 1) /
				   histogram.highest);

		printf("  %11s .. %-11s %11s |%-*.*s|\n",
		       (scaled ? unit_figure(unit, bucket->from) : count_figure(bucket->from)).text,
		       (scaled ? unit_figure(unit, bucket->to) : count_figure(bucket->to)).text,
		       count_figure(bucket->count).text, BAR_WIDTH, length, bar);
	}
}

void show_unmeasured(const struct latency *latency)
{
	if (latency->nr_cut)
		printf("; %s more cut by a gap", count_figure(latency->nr_cut).text);
	if (latency->nr_unfinished)
		printf("; %s more whose start or return was not seen",
		       count_figure(latency->nr_unfinished).text);
}

void show_latency(const char *name, const struct latency *latency, const struct trace *trace,
		  enum unit unit)
{
	u64 count = latency->time.count;

	printf("\n%s: %s whole call%s", name, count_figure(count).text, plural(count));
	show_unmeasured(latency);
	putchar('\n');
	if (!count)
		return;
	printf("  %-12s", "");
	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		printf(" %11s", quantiles[i].name);
	putchar('\n');
	if (unit != UNIT_INSTRUCTIONS)
		show_quantiles(latency, trace, unit);
	show_quantiles(latency, trace, UNIT_INSTRUCTIONS);
	printf("\n  %-26s %11s\n", unit == UNIT_NANOSECONDS ? "time" : unit_name(unit), "calls");
	show_histogram(latency, trace, unit);
}

static void add_distribution(json_t *object, const struct latency *latency,
			     const struct trace *trace, enum unit unit)
{
	const struct distribution *distribution = lengths(latency, unit);
	json_t *figures = json_object(), *buckets = json_array();
	struct histogram histogram;

	for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
		json_object_set_new(
			figures, quantiles[i].name,
			json_integer(in_unit(
				trace, unit,
				distribution_quantile(distribution, quantiles[i].thousandths))));
	make_histogram(&histogram, distribution, trace, unit);
	for (const struct bucket *bucket = histogram.buckets;
	     bucket < histogram.buckets + histogram.count; bucket++)
		json_array_append_new(buckets, json_pack("{s:I, s:I, s:I}", "from", bucket->from,
							 "to", bucket->to, "calls", bucket->count));
	json_object_set_new(figures, "histogram", buckets);
	json_object_set_new(object, unit_name(unit), figures);
}

json_t *latency_json(const struct latency *latency, const struct trace *trace, enum unit unit)
{
	json_t *object = json_pack("{s:I, s:I, s:I}", "whole", latency->time.count, "cut",
				   latency->nr_cut, "unfinished", latency->nr_unfinished);

	if (!latency->time.count)
		return object;
	if (unit != UNIT_INSTRUCTIONS)
		add_distribution(object, latency, trace, unit);
	add_distribution(object, latency, trace, UNIT_INSTRUCTIONS);
	return object;
}
