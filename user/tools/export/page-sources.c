// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The annotated source of the page's functions, as "spt annotate --show=source" gives it. */
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/stack/stack.h"
#include "tools/analysis/annotation.h"
#include "tools/export/coverage.h"
#include "tools/export/page.h"
#include "tools/export/tracks.h"

/* The costliest functions come first, and no more are begun once their lines take this much. */
#define MAX_SOURCE_BYTES (4 * MIB)
#define FIGURES_OF_LINE	 24
/* Annotating an inlined function searches every function that it was inlined into. */
#define MAX_INLINED_SOURCES 500

struct source_writer {
	const struct export_options *options;
	struct code_profile profile;
	struct source_texts texts;
	struct table functions; /* of the profile, by key_of() */
	struct table inlined;	/* their annotations, by key_of_inlined() */
	struct annotations named;
	size_t count;
	size_t bytes;
};

/*
 * The trace is decoded twice, and each run has its own struct function objects. Symbols and files
 * are shared, so they serve as the key.
 */
static char *key_of(const struct function *function)
{
	return xasprintf("%p+%llx", function->place.symbol, function->place.offset);
}

static char *key_of_inlined(const struct inlined_function *inlined)
{
	return xasprintf("%p:%d %s", inlined->file, inlined->declared.line, inlined->symbol.name);
}

/* Takes over @key. */
static void **slot_of(struct table *table, char *key)
{
	void **slot = table_slot(table, key, strlen(key));

	free(key);
	return slot;
}

static bool is_wanted(const struct source_writer *writer, const struct annotated_line *line)
{
	__autofree char *path = line->text ? source_full_path(line->spot) : NULL;

	return path && source_filter_admits(&writer->options->sources, path);
}

static void write_cost(const struct source_writer *writer, struct cost cost)
{
	fprintf(writer->options->out, ",%llu,%llu", cost.instructions,
		clock_length(writer->options->trace, cost.time));
}

/* Writes a file's name with its first line. Directories are left out: they may name a user. */
static void write_annotation(struct source_writer *writer, const struct function *shown,
			     const struct annotation *annotation)
{
	FILE *out = writer->options->out;
	const char *path = NULL;

	vec_for_each(line, &annotation->lines) {
		if (!is_wanted(writer, line))
			continue;
		if (!path)
			fprintf(out, "%s\n\"%u\":[", comma(writer->count++), shown->id);
		fprintf(out, "%s[%d,%lld", comma(path), line->spot.line,
			line->has_code ? (s64)line->runs : -1);
		write_cost(writer, line->self);
		write_cost(writer, line->called);
		write_text(out, ",", line->text);
		if (!path || strcmp(path, line->spot.path) != 0)
			write_text(out, ",", basename(line->spot.path));
		putc(']', out);
		path = line->spot.path;
		writer->bytes += strlen(line->text) + FIGURES_OF_LINE;
	}
	if (path)
		putc(']', out);
}

static void write_function(struct source_writer *writer, const struct function *shown)
{
	const struct annotation *inlined;
	const struct function *function;
	struct annotation annotation;

	if (shown->inlined) {
		inlined = *slot_of(&writer->inlined, key_of_inlined(shown->inlined));
		if (inlined)
			write_annotation(writer, shown, inlined);
		return;
	}
	function = *slot_of(&writer->functions, key_of(shown));
	if (!function)
		return;
	annotation = annotate_function(&writer->profile, function, &writer->texts);
	write_annotation(writer, shown, &annotation);
	annotation_free(&annotation);
}

/* A function whose source cannot go into the page must not take the place of one whose can. */
static bool may_have_source(struct source_writer *writer, const struct inlined_function *inlined)
{
	struct annotated_line line = { .spot = inlined->declared };
	__autofree char *text = NULL;

	if (!line.spot.path || !line.spot.line)
		return true;
	line.text = text = source_text_at(&writer->texts, inlined->file, line.spot);
	return is_wanted(writer, &line);
}

/* Returns how many inlined functions are past the limit. */
static size_t annotate_ranked(struct source_writer *writer, struct function *const *ranked,
			      size_t count)
{
	__cleanup(selection_free) struct selection names = {};
	size_t nr_inlined = 0;

	for (size_t i = 0; i < count; i++)
		if (ranked[i]->inlined && may_have_source(writer, ranked[i]->inlined) &&
		    nr_inlined++ < MAX_INLINED_SOURCES)
			*vec_push(&names.functions) = ranked[i]->inlined->symbol.name;
	if (nr_inlined)
		annotate_inlined(&writer->profile, &names, &writer->texts, &writer->named);
	vec_for_each(annotation, &writer->named.list)
		*slot_of(&writer->inlined, key_of_inlined(annotation->inlined)) = annotation;
	return nr_inlined - names.functions.count;
}

static int order_by_cost(const void *left, const void *right)
{
	const struct function *a = *(struct function *const *)left;
	const struct function *b = *(struct function *const *)right;

	return compare(b->self.instructions, a->self.instructions) ?: compare(a->id, b->id);
}

static void source_writer_free(struct source_writer *writer)
{
	vec_free_each(&writer->named.list, annotation, annotation_free(annotation));
	table_free(&writer->inlined, NULL);
	table_free(&writer->functions, NULL);
	source_texts_free(&writer->texts);
	code_profile_free(&writer->profile);
}

void write_sources(const struct export_options *options, const struct stacks *shown)
{
	struct source_writer writer = { options, .texts.folder = options->source_folder };
	__autovec VEC(struct function *) ranked = {};
	bool is_cut;

	code_profile_repeat(&writer.profile, shown->timeline);
	vec_for_each(function, &writer.profile.counts.stacks.functions.all)
		*slot_of(&writer.functions, key_of(*function)) = *function;
	vec_for_each(function, &shown->functions.all)
		if ((*function)->total.instructions)
			*vec_push(&ranked) = *function;
	vec_sort(&ranked, order_by_cost);
	is_cut = annotate_ranked(&writer, ranked.items, ranked.count);
	fputs(",\n\"sources\":{", options->out);
	vec_for_each(function, &ranked) {
		if (writer.bytes < MAX_SOURCE_BYTES)
			write_function(&writer, *function);
		else
			is_cut = true;
	}
	fprintf(options->out, "},\"cutSources\":%d", is_cut);
	if (writer.count)
		notice("the page holds the source of %zu function%s%s", writer.count,
		       plural(writer.count),
		       is_cut ?
			       "; the cheapest did not fit, so choose with --include or --function" :
			       "");
	else
		notice("warning: the page holds no source; build with -g, and check --source-dir and --include");
	source_writer_free(&writer);
}
