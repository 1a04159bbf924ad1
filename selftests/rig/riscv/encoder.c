// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The encoder's registers. */
#include "model.h"

#define FEATURES	  0x008
#define FILTERS		  0x00c
#define DATA_CONTROL	  0x010
#define DEBUG_TRIGGERS	  0x050
#define INPUT_TRIGGERS	  0x054
#define OUTPUT_TRIGGERS	  0x058
#define FILTER_CONTROL	  0x400
#define FILTER_PRIVILEGES 0x404

#define CONTROL_TRACING		   BIT(2)
#define CONTROL_MODE(control)	   ((control) >> 4 & 7)
#define CONTROL_CONTEXT		   BIT(9)
#define CONTROL_TRIGGERS	   BIT(11)
#define CONTROL_STALL		   BIT(13)
#define CONTROL_NO_SRC		   BIT(15)
#define CONTROL_SYNC_MODE(control) ((control) >> 16 & 3)
#define CONTROL_SYNC_MAX(control)  ((control) >> 20 & 15)
#define FEATURE_FULL_ADDRESSES	   BIT(0)
#define FEATURE_SEQUENTIAL_JUMPS   BIT(2)
#define FEATURE_IMPLICIT_RETURN	   BIT(3)
#define FEATURE_REPEATED_HISTORY   BIT(8)
#define FEATURE_EXTEND_ADDRESSES   BIT(10)
#define FEATURE_SRC(features)	   ((features) >> 16 & 0xfff)
#define FEATURE_SRC_BITS(features) ((features) >> 28)
#define FILTER_ENABLE		   BIT(0)
#define FILTER_MATCHES_PRIVILEGE   BIT(1)

#define MODE_BRANCHES	   3
#define MODE_HISTORY	   6
#define SYNC_MESSAGES	   1
#define SYNC_HALFWORDS	   3
#define FORMAT_N_TRACE	   1
#define RETURNS_BY_ADDRESS 3
#define RETURN_DEPTH	   8
#define MAX_SRC_BITS	   5
#define ALL_PRIVILEGES	   0xff

static u32 with_field(u32 value, int shift, u32 mask, u32 field)
{
	return (value & ~(mask << shift)) | field << shift;
}

static u32 legalize_control(const struct component *encoder, u32 value)
{
	bool minimal = encoder->traits & MINIMAL;
	u32 mode = CONTROL_MODE(value), sync = CONTROL_SYNC_MODE(value);

	if (value & CONTROL_TRACING && value & CONTROL_ENABLE && !(encoder->state & CONTROL_ENABLE))
		log_error(encoder, "is told to trace before it is enabled");
	if (mode && (mode != MODE_HISTORY || minimal))
		value = with_field(value, 4, 7, MODE_BRANCHES);
	if (sync && (sync != SYNC_MESSAGES || minimal))
		value = with_field(value, 16, 3, SYNC_HALFWORDS);
	return with_field(value, 24, 7, encoder->traits & E_TRACE ? 0 : FORMAT_N_TRACE);
}

/* An encoder with a sink of its own has no SRC. */
static u32 legalize_features(const struct component *encoder, u32 value)
{
	u32 bits = encoder->output && encoder->output->kind == FUNNEL ? MAX_SRC_BITS : 0;

	bits = min(bits, FEATURE_SRC_BITS(value));
	value = with_field(value, 16, 0xffff, bits << 12 | (FEATURE_SRC(value) & (BIT(bits) - 1)));
	return with_field(value, 6, 3, RETURNS_BY_ADDRESS);
}

static u32 legalize(struct component *encoder, u32 offset, u32 value)
{
	if (offset == CONTROL)
		return legalize_control(encoder, value);
	if (encoder->traits & MINIMAL)
		return 0;
	if (offset == FEATURES)
		return legalize_features(encoder, value);
	return offset == TIMER_CONTROL ? timer_legalize(encoder, value) : value;
}

static u32 read_register(struct component *encoder, u32 offset)
{
	return timer_read(encoder, offset);
}

static const struct component *sink_of(const struct component *component)
{
	while (component->output)
		component = component->output;
	return component;
}

static void check_source(const struct component *encoder)
{
	struct ntrace_encoder_config ours = encoder_settings(encoder).messages, theirs;

	for (int i = 0; i < nr_harts; i++) {
		const struct component *other = harts[i].encoder;

		if (!other || other == encoder || component_is_idle(other) ||
		    sink_of(other) != sink_of(encoder))
			continue;
		theirs = encoder_settings(other).messages;
		if (ours.src_bits != theirs.src_bits || !ours.src_bits || ours.src == theirs.src)
			log_error(encoder, "cannot be told from hart %d by its SRC", i);
	}
}

/* These exist so that a driver must turn them off. The model does not act on them. */
static void check_settings(struct component *encoder)
{
	static const struct {
		u32 offset;
		u32 bits;
	} unwanted[] = {
		{ CONTROL, CONTROL_TRIGGERS | CONTROL_STALL },
		{ FEATURES, FEATURE_FULL_ADDRESSES },
		{ DATA_CONTROL, U32_MAX },
		{ DEBUG_TRIGGERS, U32_MAX },
		{ INPUT_TRIGGERS, U32_MAX },
		{ OUTPUT_TRIGGERS, U32_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++)
		if (REGISTER(encoder, unwanted[i].offset) & unwanted[i].bits)
			log_error(encoder, "is enabled with %#x in register %#x",
				  REGISTER(encoder, unwanted[i].offset), unwanted[i].offset);
	if (encoder->traits & (E_TRACE | BEFORE_1_0))
		log_error(encoder, "is enabled, but cannot send N-Trace 1.0");
	check_source(encoder);
}

const struct component_type encoder_type = {
	.rules =
		(const struct register_rule[]){
			{ CONTROL, 0x7f3ba7f, 0x7f3aa77 },
			{ FEATURES, 0xffff07ff, 0xffff050d },
			{ FILTERS, 0xffff, 0x1 },
			{ DATA_CONTROL, 0xf007f, 0x6 },
			TIMER_RULE,
			{ DEBUG_TRIGGERS, U32_MAX, 0x1 },
			{ INPUT_TRIGGERS, U32_MAX, 0x3 },
			{ OUTPUT_TRIGGERS, U32_MAX, 0x3 },
			{ FILTER_CONTROL, 0x301ffff, 0x3 },
			{ FILTER_PRIVILEGES, 0x1ff, 0xb },
			{},
		},
	.read = read_register,
	.legalize = legalize,
	.check_settings = check_settings,
};

bool encoder_wants_trace(const struct component *encoder)
{
	u32 control = REGISTER(encoder, CONTROL);

	return encoder->state & control & CONTROL_ENABLE && control & CONTROL_TRACING &&
	       CONTROL_MODE(control);
}

static u8 privileges(const struct component *encoder)
{
	u32 filter = REGISTER(encoder, FILTER_CONTROL);

	if (!REGISTER(encoder, FILTERS))
		return ALL_PRIVILEGES;
	if (!(filter & FILTER_ENABLE))
		return 0;
	return filter & FILTER_MATCHES_PRIVILEGE ? REGISTER(encoder, FILTER_PRIVILEGES) :
						   ALL_PRIVILEGES;
}

struct flow_settings encoder_settings(const struct component *encoder)
{
	u32 control = REGISTER(encoder, CONTROL), features = REGISTER(encoder, FEATURES);
	u64 interval = BIT(CONTROL_SYNC_MAX(control) + 4);

	return (struct flow_settings){
		.messages = {
			.history = CONTROL_MODE(control) == MODE_HISTORY,
			.repeat_history = features & FEATURE_REPEATED_HISTORY,
			.sequential_jumps = features & FEATURE_SEQUENTIAL_JUMPS,
			.extend_addresses = features & FEATURE_EXTEND_ADDRESSES,
			.ownership = control & CONTROL_CONTEXT,
			.context = !(encoder->traits & MINIMAL),
			.timestamps = timer_stamps_messages(encoder),
			.return_depth = features & FEATURE_IMPLICIT_RETURN ? RETURN_DEPTH : 0,
			.src_bits = control & CONTROL_NO_SRC ? 0 : FEATURE_SRC_BITS(features),
			.src = FEATURE_SRC(features),
		},
		.privileges = privileges(encoder),
		.sync_messages = CONTROL_SYNC_MODE(control) == SYNC_MESSAGES ? interval : U64_MAX,
		.sync_halfwords = CONTROL_SYNC_MODE(control) == SYNC_HALFWORDS ? interval : U64_MAX,
	};
}
