// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/trace/gap-log.h"

#define SHOWN_PER_GROUP 3

static const struct {
	const char *name;
	const char *remedy;
} causes[NR_GAP_CAUSES] = {
	[GAP_OVERFLOW] = { "hardware overflow",
			   "the CPU made trace faster than it could write it; record fewer timestamps and cycle counts (in spt record, --timing=tsc), or trace less" },
	[GAP_NO_CODE] = { "no code at this address",
			  "supply the code with --elf FILE[@BIAS] or --raw FILE@ADDRESS" },
	[GAP_MISMATCH] = { "code does not match the trace",
			   "the file is not what ran: it was rebuilt, or it changed itself; supply the original with --elf" },
	[GAP_DAMAGED] = { "damaged stream",
			  "copy the trace again from where it was recorded, or record again" },
	[GAP_START_LOST] = { "the stream begins in the middle",
			     "a ring that wraps keeps only the end; record with a larger buffer" },
	[GAP_OVERRUN] = { "the recorder fell behind",
			  "record with a larger buffer, or to a faster disk" },
	[GAP_NO_FIRMWARE] = { "no code for machine mode",
			      "supply it with --firmware ELF, and with --firmware-base ADDRESS if it ran above the address that it was linked for" },
	[GAP_TOO_LONG] = { "too much ran between two sync points",
			   "record with more sync messages, or without repeats" },
	[GAP_AARCH32] = { "AArch32 code",
			  "spt decodes only AArch64; for the rest, try 'perf script' or OpenCSD" },
	[GAP_NO_PATH] = { "a Q packet hides the path that the code took",
			  "record with the QE bits of TRCCONFIGR clear" },
	[GAP_TRANSACTION] = { "a transaction failed",
			      "the instructions that are listed since its start were undone; it needs no remedy" },
};

const char *gap_cause_name(enum gap_cause cause)
{
	return causes[cause].name;
}

bool gap_is_uprobe_step(const struct gap *gap)
{
	return gap->cause == GAP_NO_CODE && gap->mapping &&
	       !strcmp(gap->mapping->path, "[uprobes]");
}

const char *gap_remedy(const struct gap *gap)
{
	if (gap_is_uprobe_step(gap))
		return "each is one instruction that a trigger or another uprobe displaced, and needs no remedy";
	if (gap->cause == GAP_NO_CODE && gap->mapping &&
	    has_prefix(gap->mapping->path, CHANGED_CODE_PREFIX))
		return "the program changed its own code there; supply the new bytes with --raw FILE@ADDRESS";
	return causes[gap->cause].remedy;
}

/* Only these causes have to do with the file. */
static const char *file_of(const struct gap *gap)
{
	if (gap->cause != GAP_NO_CODE && gap->cause != GAP_MISMATCH)
		return NULL;
	return gap->mapping ? gap->mapping->path : "no known mapping";
}

static struct gap_group *find_group(struct gap_log *log, const struct stream *stream,
				    const struct gap *gap)
{
	__autofree char *key = xasprintf("%d%s", gap->cause, file_of(gap) ?: "");
	void **number = table_slot(&log->group_numbers, key, strlen(key));

	if (!*number) {
		*vec_push(&log->groups) = (struct gap_group){ .stream = stream, .first = *gap };
		*number = (void *)log->groups.count;
	}
	return &log->groups.items[(size_t)*number - 1];
}

static char *describe_address(const struct gap *gap)
{
	const struct mapping *mapping = gap->mapping;

	if (mapping)
		return xasprintf(", address %#llx (%s+0x%llx)", gap->address, mapping->path,
				 gap->address - mapping->start + mapping->offset);
	if (file_of(gap))
		return xasprintf(", address 0x%llx (in %s)", gap->address, file_of(gap));
	return gap->address ? xasprintf(", address %#llx", gap->address) : xstrdup("");
}

static char *describe_loss(const struct gap *gap)
{
	bool more = gap->cause == GAP_START_LOST || gap->cause == GAP_OVERRUN;

	if (gap->cause == GAP_OVERFLOW)
		return xstrdup("the hardware does not say how many bytes were");
	if (more && !gap->absent && !gap->skipped)
		return xstrdup("an unknown number of bytes was");
	return xasprintf("%s%s", more && !gap->absent ? "more than " : "",
			 size_text(gap->skipped + gap->absent).text);
}

char *gap_describe(const struct stream *stream, const struct gap *gap)
{
	__autofree char *address = describe_address(gap);
	__autofree char *loss = describe_loss(gap);

	return xasprintf("%s, offset 0x%llx%s: %s%s%s; %s lost", stream->name, gap->offset, address,
			 causes[gap->cause].name, gap->detail ? ": " : "", gap->detail ?: "", loss);
}

static void show_gap(const struct stream *stream, const struct gap *gap)
{
	__autofree char *text = gap_describe(stream, gap);

	flush_results();
	notice("gap: %s", text);
}

void gap_log_add(struct gap_log *log, const struct stream *stream, const struct gap *gap)
{
	struct gap_group *group = find_group(log, stream, gap);

	if (group->count++ < SHOWN_PER_GROUP)
		show_gap(stream, gap);
	group->bytes += gap->skipped + gap->absent;
	log->count++;
	log->skipped += gap->skipped;
	log->absent += gap->absent;
	if (gap_is_suspect(gap) && (stream != log->last_stream || gap->sync != log->last_sync)) {
		log->nr_suspect_intervals++;
		log->last_stream = stream;
		log->last_sync = gap->sync;
	}
}

const char *gap_log_remedy(const struct gap_log *log, const struct gap *gap)
{
	return log->diagnosis && gap_is_suspect(gap) ? NULL : gap_remedy(gap);
}

void gap_log_summarise(struct gap_log *log, const char *diagnosis)
{
	log->diagnosis = diagnosis ? xstrdup(diagnosis) : NULL;
	flush_results();
	vec_for_each(group, &log->groups) {
		const struct gap *gap = &group->first;
		const char *remedy = gap_log_remedy(log, gap);
		const char *file = file_of(gap);

		notice("%llu gap%s of %s: %s%s%s%s%s", group->count, plural(group->count),
		       size_text(group->bytes).text, causes[gap->cause].name, file ? ", in " : "",
		       file ?: "", remedy ? "; " : "", remedy ?: "");
	}
	if (diagnosis)
		notice("diagnosis: %s", diagnosis);
	vec_for_each(warning, &log->unverified)
		notice("warning: %s", *warning);
}

u64 gap_log_tenths(const struct gap_log *log, u64 bytes)
{
	u128 total = (u128)bytes + log->absent;
	u64 tenths = total ? (u128)(bytes - min(bytes, log->skipped)) * 1000 / total : 0;

	return min(tenths, 1000ULL - !!log->count);
}

const char *gap_log_caveat(const struct gap_log *log)
{
	return log->unverified.count ? ", in part from unverified code" : "";
}

char *gap_log_verdict(const struct gap_log *log, u64 bytes)
{
	u64 tenths = gap_log_tenths(log, bytes);

	return xasprintf("decoded %llu.%llu%% of %s, with %llu gap%s%s", tenths / 10, tenths % 10,
			 size_text(bytes + log->absent).text, log->count, plural(log->count),
			 gap_log_caveat(log));
}

void gap_log_conclude(const struct gap_log *log, u64 bytes)
{
	__autofree char *verdict = gap_log_verdict(log, bytes);

	notice("%s", verdict);
}

void gap_log_free(struct gap_log *log)
{
	free(log->diagnosis);
	log->diagnosis = NULL;
	vec_free_each(&log->unverified, warning, free(*warning));
	vec_free(&log->groups);
	table_free(&log->group_numbers, NULL);
}
