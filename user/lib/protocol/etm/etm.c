// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Arm's ETMv4 and ETE as a protocol. */
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/isa/isa.h"
#include "lib/protocol/coresight/sorter.h"
#include "lib/protocol/etm/builder.h"
#include "lib/protocol/etm/etm.h"

#define SURVEY_STEP	     (64 * KIB)
#define MAX_SURVEYED_THREADS 65536

/*
 * Assumes a Cortex-A53 with its return stack on. If that was off, the only harm is that wrong code
 * is noticed a little later.
 */
static void assume_settings(struct stream *stream)
{
	stream->unsure = true;
	stream->info.etm = (struct etm_settings){
		.trcconfigr = TRCCONFIGR_CONTEXT_ID | TRCCONFIGR_RETURN_STACK,
		.trcidr0 = 0x28000ea1,
		.trcidr2 = 0x488,
	};
}

static const char *set_return_stack(struct etm_settings *settings, const char *value)
{
	settings->trcconfigr |= TRCCONFIGR_RETURN_STACK;
	if (!value || !strcasecmp(value, "yes"))
		return NULL;
	settings->trcconfigr &= ~TRCCONFIGR_RETURN_STACK;
	return strcasecmp(value, "no") ? "yes or no" : NULL;
}

/* Sets the ID only where there is none. On a shared stream, it selects that one source. */
static const char *set_trace_id(struct stream_info *info, const char *value)
{
	u64 id;

	if (!parse_u64(value, 16, &id) || !id || id > ETM_LAST_TRACE_ID)
		return "an ID from 1 to 6f, in hex";
	info->trace_id = info->trace_id ?: id;
	return NULL;
}

static const char *apply(struct stream_info *info, struct setting setting)
{
	const struct {
		const char *name;
		u64 *value;
	} registers[] = {
		{ "trcconfigr", &info->etm.trcconfigr }, { "trcidr0", &info->etm.trcidr0 },
		{ "trcidr2", &info->etm.trcidr2 },	 { "trcidr8", &info->etm.trcidr8 },
		{ "trcdevarch", &info->etm.trcdevarch },
	};

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		u64 *value = registers[i].value;

		if (!strcmp(setting.name, registers[i].name))
			return parse_u64(setting.value, 16, value) && *value <= U32_MAX ?
				       NULL :
				       "the register's 32 bits, in hex";
	}
	if (!strcmp(setting.name, "return-stack"))
		return set_return_stack(&info->etm, setting.value);
	if (!strcmp(setting.name, "trace-id"))
		return set_trace_id(info, setting.value);
	if (!strcmp(setting.name, "framing"))
		return coresight_parse_framing(setting.value, &info->framing);
	info->timeless = true;
	return NULL;
}

/* Each of the first three starts its own search, as it may help only together with others. */
static const struct setting guesses[] = {
	{ "framing", "coresight" },
	{ "framing", "tpiu" },
	{ "framing", "dstream" },
	{ "framing", "none" },
	{ "return-stack", NULL },
	/* A VMID of 1, 2 or 4 bytes; and WFI and WFE with atoms. */
	{ "trcidr2", "0x488" },
	{ "trcidr2", "0x888" },
	{ "trcidr2", "0x1088" },
	{ "trcidr2", "0x80001088" },
	/* Cycle counts without commits, and with them. */
	{ "trcidr0", "0x28000ea1" },
	{ "trcidr0", "0x8000ea1" },
	{ "trcidr8", "0" },
	{ "trcidr8", "0xff" },
	{ "trcdevarch", "0x47705a13" },
	{},
};

static const char *foreign(const struct stream *stream)
{
	struct span span = { stream, 0, stream->bytes.size };

	if (stream->info.framing || etm_find_sync(span) < span.end)
		return NULL;
	return "it has no A-Sync packet; if it has frames, give --framing=coresight; spt does not decode ETMv3 or PTM";
}

/* Gives a part of a framed stream its name and settings. Fails if it is not wanted. */
static bool identify_part(const struct stream *whole, struct part *part, bool is_alone,
			  struct capture *capture)
{
	struct stream *stream = &part->stream;

	if (whole->info.tid)
		return true;
	if (whole->info.trace_id && whole->info.trace_id != part->key)
		return false;
	vec_free(&stream->sources);
	vec_for_each(source, &whole->sources) {
		if (source->trace_id == part->key) {
			stream->info = *source;
			stream->name = source->file;
			return true;
		}
	}
	if (whole->sources.count) {
		notice("%s: skipped %s from the source with ID 0x%x, which is no ETMv4 or ETE that the file describes",
		       whole->name, size_text(part->size).text, part->key);
		return false;
	}
	if (!is_alone)
		stream->name = capture_own(capture, xasprintf("%s#id%x", whole->name, part->key));
	return true;
}

static void warn_of_absent_id(const struct sorter *sorter)
{
	const struct stream *whole = sorter->whole;
	__autofree char *present = xstrdup("");

	vec_for_each(part, &sorter->parts) {
		if ((*part)->key == whole->info.trace_id)
			return;
		xappendf(&present, " 0x%x", (*part)->key);
	}
	notice("warning: %s has no source with ID 0x%llx; give --trace-id one of these:%s",
	       whole->name, whole->info.trace_id, present);
}

static int separate(struct stream *whole, struct capture *capture)
{
	if (!whole->info.framing)
		return 0;
	if (coresight_check_framing(whole))
		return -1;

	__cleanup(sorter_free) struct sorter sorter = { whole, .run = coresight_sort_frames };

	sorter_measure(&sorter);
	if (!sorter.parts.count)
		return 0;
	/* A sample that settings are tried on is neither raw nor described, and must stay quiet. */
	if (whole->info.trace_id && !whole->info.tid && (whole->raw || whole->sources.count))
		warn_of_absent_id(&sorter);
	if (sorter_write(&sorter))
		return -1;
	vec_for_each(part, &sorter.parts)
		if (identify_part(whole, *part, sorter.parts.count == 1, capture))
			sorter_hand_over(capture, &(*part)->stream);
	return 1;
}

static void add_threads(struct capture *capture, const struct segment *segment, struct table *known)
{
	vec_for_each(owner, &segment->owners) {
		if (!owner->tid || known->count >= MAX_SURVEYED_THREADS ||
		    !table_add(known, &owner->tid, sizeof(owner->tid)))
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
		*vec_push(&capture->events) = (struct sideband_event){ .kind = SIDEBAND_COMM,
								       .tid = owner->tid,
								       .comm = "context" };
	}
}

static bool has_contexts(const struct stream *stream)
{
	return !strcasecmp(stream->info.protocol, etm_protocol.name) &&
	       stream->info.etm.trcconfigr & (TRCCONFIGR_CONTEXT_ID | TRCCONFIGR_VMID);
}

/* Where no sideband names threads, each context ID becomes one, and so gets a stack of its own. */
static void survey(struct capture *capture)
{
	struct segment segment = {};
	__autotable struct table known = {};

	vec_for_each(event, &capture->events)
		if (event->tid)
			return;
	vec_for_each(stream, &capture->streams) {
		struct span span = { stream, 0, has_contexts(stream) ? stream->bytes.size : 0 };

		for (span.start = etm_find_sync(span); span.start < span.end;) {
			size_t until = etm_find_sync((struct span){
				stream, min(span.start + (size_t)SURVEY_STEP, span.end),
				span.end });

			etm_parse(span, until, &segment);
			add_threads(capture, &segment, &known);
			release_behind(&stream->bytes, span.start, until);
			span.start = until;
		}
	}
	segment_free(&segment);
}

static const char *const problems[] = {
	[ETM_TIME_BEHIND] =
		"its time stands still, because a timestamp is behind the one before it; the timer may have been reset",
	NULL,
};

const struct protocol etm_protocol = {
	.name = "etm",
	.title = "ETMv4 or ETE",
	.isa = &a64_isa,
	.packet_names = etm_packet_names,
	.clock_problems = problems,
	.time_behind = ETM_TIME_BEHIND,
	.padding = ETM_IGNORE_HEADER,
	.time_spacing = "a timestamp packet",
	.setting_names =
		(const char *const[]){ ETM_OPTIONS(SETTING_NAME), "framing", "timeless", NULL },
	.apply = apply,
	.assume_settings = assume_settings,
	.guesses = guesses,
	.nr_first_guesses = 3,
	.foreign = foreign,
	.separate = separate,
	.survey = survey,
	.find_sync = etm_find_sync,
	.sync_time = etm_sync_time,
	.parse = etm_parse,
	.visit_packets = etm_visit_packets,
};
