// SPDX-License-Identifier: GPL-2.0 OR MIT
/* RISC-V N-Trace as a protocol. */
#include "lib/base/text.h"
#include "lib/isa/riscv/riscv.h"
#include "lib/protocol/coresight/sorter.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/protocol/ntrace/parse.h"
#include "lib/protocol/ntrace/message.h"

static bool sync_time(struct span span, u64 *ticks)
{
	struct nt_timer timer = nt_timer_at(span);

	if (!nt_read_sync_time(span, ticks))
		return false;
	*ticks = nt_timer_read(&timer, *ticks);
	return true;
}

void ntrace_assume_settings(struct stream *stream)
{
	stream->unsure = true;
	stream->info.protocol = ntrace_protocol.name;
	stream->info.ntrace.implicit_return = true;
	stream->info.ntrace.sequential_jumps = true;
}

static const char *set_switch(const char *value, u64 *setting)
{
	*setting = !value || !strcasecmp(value, "yes");
	return *setting || !strcasecmp(value, "no") ? NULL : "yes or no";
}

static const char *unless(bool understood, const char *wanted)
{
	return understood ? NULL : wanted;
}

static const char *apply(struct stream_info *info, struct setting setting)
{
	const char *name = setting.name, *value = setting.value;

	if (!strcmp(name, "implicit-return"))
		return set_switch(value, &info->ntrace.implicit_return);
	if (!strcmp(name, "sequential-jumps"))
		return set_switch(value, &info->ntrace.sequential_jumps);
	if (!strcmp(name, "extend-addresses"))
		return set_switch(value, &info->ntrace.extend_addresses);
	if (!strcmp(name, "context-is-tid"))
		return set_switch(value, &info->ntrace.context_is_tid);
	if (!strcmp(name, "dialect")) {
		info->ntrace.dialect = strcasecmp(value, "sifive") ? NULL : "sifive";
		return unless(info->ntrace.dialect || !strcasecmp(value, "standard"),
			      "standard or sifive");
	}
	if (!strcmp(name, "framing"))
		return coresight_parse_framing(value, &info->framing);
	if (!strcmp(name, "src-bits"))
		return unless(parse_u64(value, 0, &info->ntrace.src_bits) &&
				      info->ntrace.src_bits <= NT_MAX_SRC_BITS,
			      "a width from 0 to 12");
	if (!strcmp(name, "isa"))
		return unless(riscv_parse_isa(value, &info->ntrace.xlen, &info->ntrace.zcm),
			      "a name such as rv64gc or rv32imc_zcmp");
	if (!strcmp(name, "jump-table"))
		return unless(parse_u64(value, 16, &info->ntrace.jump_table), "an address, in hex");
	info->timeless |= !strcmp(name, "timeless");
	return NULL;
}

/* A trace's harts are taken to be alike. */
static void take_code_facts(struct stream_info *info, const struct code_facts *facts)
{
	enum code_mode mode = facts->has_mode ? facts->mode : MODE_RV64;
	struct ntrace_settings *settings = &info->ntrace;

	settings->xlen = settings->xlen ?: is_64_bit(mode) ? 64 : 32;
	settings->zcm |= has_zcm(mode);
	settings->jump_table = settings->jump_table ?: facts->jump_table;
}

/* Each of the first three starts its own search, as it may help only together with others. */
static const struct setting guesses[] = {
	{ "framing", "coresight" },
	{ "framing", "none" },
	{ "dialect", "sifive" },
	{ "dialect", "standard" },
	{ "extend-addresses", NULL },
	{ "extend-addresses", "no" },
	{ "implicit-return", NULL },
	{ "sequential-jumps", NULL },
	{ "isa", "rv64" },
	{ "isa", "rv32" },
	{ "isa", "rv64_zcmp" },
	{ "isa", "rv32_zcmp" },
	{ "src-bits", "0" },
	{ "src-bits", "1" },
	{ "src-bits", "2" },
	{ "src-bits", "3" },
	{ "src-bits", "4" },
	{ "src-bits", "5" },
	{ "src-bits", "6" },
	{ "src-bits", "7" },
	{ "src-bits", "8" },
	{ "src-bits", "9" },
	{ "src-bits", "10" },
	{ "src-bits", "11" },
	{ "src-bits", "12" },
	{},
};

/* N-Trace never uses the reserved end mark, while other data has it in about one byte in four. */
static const char *foreign(const struct stream *stream)
{
	size_t size = min(stream->bytes.size, (size_t)(64 * KIB)), reserved = 0;

	for (size_t i = 0; i < size; i++)
		reserved += (stream->bytes.data[i] & NT_MARK_MASK) == NT_RESERVED_MARK;
	if (stream->info.framing || reserved * 12 <= size)
		return NULL;
	return "its bytes do not end as N-Trace's do; if it is E-Trace, spt does not decode that, so set the encoder to N-Trace; if it has frames, give --framing=coresight";
}

static const char *const problems[] = {
	[NT_UNKNOWN_MESSAGES] =
		"its messages of unknown kinds are skipped; 'spt packets --count' counts them",
	[NT_TIME_BEHIND] =
		"its time stands still, because a message is behind the time before it; the timer may have been reset, or --dialect may be wrong",
	[NT_WRAP_GUESSED] =
		"its time falls from near a power of two to near 0; the timer is taken to have wrapped, and times count on",
	[NT_RAN_GUEST] =
		"it ran a virtual machine, whose code is looked up as if it were the host's; that part of the flow has gaps, or is wrong",
	NULL,
};

const struct protocol ntrace_protocol = {
	.name = "ntrace",
	.title = "N-Trace",
	.isa = &riscv_isa,
	.packet_names = nt_message_names,
	.clock_problems = problems,
	.time_behind = NT_TIME_BEHIND,
	.padding = NT_IDLE,
	.time_spacing = "about a packet",
	.setting_names =
		(const char *const[]){ NTRACE_OPTIONS(SETTING_NAME), "framing", "timeless", NULL },
	.apply = apply,
	.assume_settings = ntrace_assume_settings,
	.guesses = guesses,
	.nr_first_guesses = 3,
	.foreign = foreign,
	.separate = nt_separate,
	.survey = nt_survey_timers,
	.take_code_facts = take_code_facts,
	.find_sync = nt_find_sync,
	.sync_time = sync_time,
	.parse = nt_parse,
	.visit_packets = nt_visit_messages,
};
