// SPDX-License-Identifier: GPL-2.0
/* Finds out which settings an encoder accepts, and programs them. */
#include <linux/cpumask.h>
#include <linux/log2.h>

#include "riscv.h"

#define CONTROL_SETTINGS                                                                 \
	(TE_CONTROL_MODE | TE_CONTROL_CONTEXT | TE_CONTROL_TRIGGERS | TE_CONTROL_STALL | \
	 TE_CONTROL_INHIBIT_SRC | TE_CONTROL_SYNC_MODE | TE_CONTROL_SYNC_MAX | TE_CONTROL_FORMAT)

/* A decoder is given these settings once for each sink, so its encoders must agree on them. */
#define FEATURES_TO_AGREE_ON \
	(TE_FEATURES_SEQUENTIAL_JUMP | TE_FEATURES_IMPLICIT_RETURN | TE_FEATURES_EXTEND_ADDRESS)

#define FEATURES_UNDECODABLE                                                                 \
	(TE_FEATURES_FULL_ADDRESSES | TE_FEATURES_NO_TRAP_ADDRESS | TE_FEATURES_PREDICTION | \
	 TE_FEATURES_TARGET_CACHE | TE_FEATURES_ALL_JUMPS)

#define FILTER_BY_PRIVILEGE (TE_FILTER_ENABLE | TE_FILTER_MATCH_PRIVILEGE)
#define MATCH_KERNEL	    (TE_MATCH_SUPERVISOR | TE_MATCH_MACHINE)

/* A ring that has wrapped can be decoded only from a sync message on. */
static void discover_sync(struct rv_component *encoder)
{
	/* Each choice gives a sync message about every kilobyte.  The interval is 2^(max + 4). */
	static const struct {
		u32 mode;
		u32 max;
	} choices[] = { { TE_SYNC_MESSAGES, 4 }, { TE_SYNC_HALFWORDS, 9 }, { TE_SYNC_CYCLES, 9 } };
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(choices); i++) {
		if (rv_ask(encoder, "trTeInstSyncMode", TR_CONTROL, TE_CONTROL_SYNC_MODE,
			   choices[i].mode)) {
			rv_ask(encoder, "trTeInstSyncMax", TR_CONTROL, TE_CONTROL_SYNC_MAX,
			       choices[i].max);
			return;
		}
	}
}

static bool discover_control(struct rv_component *encoder)
{
	if (!rv_ask(encoder, "trTeFormat", TR_CONTROL, TE_CONTROL_FORMAT, TE_FORMAT_N_TRACE))
		return rv_reject(encoder, "it sends %s, and spt decodes only N-Trace",
				 rv_read(encoder, TR_CONTROL) & TE_CONTROL_FORMAT ?
					 "an unknown format" :
					 "E-Trace");
	if (!rv_ask(encoder, "trTeInstMode", TR_CONTROL, TE_CONTROL_MODE, TE_MODE_HISTORY) &&
	    !rv_ask(encoder, "trTeInstMode", TR_CONTROL, TE_CONTROL_MODE, TE_MODE_BRANCHES))
		return rv_reject(encoder, "it has neither of N-Trace's modes");
	rv_ask(encoder, "trTeContext", TR_CONTROL, TE_CONTROL_CONTEXT, 1);
	rv_ask(encoder, "trTeInstTrigEnable", TR_CONTROL, TE_CONTROL_TRIGGERS, 0);
	rv_ask(encoder, "trTeInstStallEna", TR_CONTROL, TE_CONTROL_STALL, 0);
	discover_sync(encoder);
	return true;
}

static bool discover_features(struct rv_component *encoder)
{
	rv_write(encoder, TE_FEATURES, 0);
	if (rv_read(encoder, TE_FEATURES) & FEATURES_UNDECODABLE)
		return rv_reject(encoder, "trTeInstFeatures keeps %#lx on, which spt cannot decode",
				 rv_read(encoder, TE_FEATURES) & FEATURES_UNDECODABLE);
	encoder->encoder.optional_returns = rv_ask(encoder, "trTeInstEnImplicitReturn", TE_FEATURES,
						   TE_FEATURES_IMPLICIT_RETURN, 0);
	/* Implicit returns need whole addresses.  Kernel code misleads the cheaper modes. */
	if (rv_ask(encoder, "trTeInstEnImplicitReturn", TE_FEATURES, TE_FEATURES_IMPLICIT_RETURN,
		   1) &&
	    !rv_ask(encoder, "trTeInstImplicitReturnMode", TE_FEATURES, TE_FEATURES_RETURN_MODE, 3))
		rv_try(encoder, TE_FEATURES, TE_FEATURES_IMPLICIT_RETURN, 0);
	rv_ask(encoder, "trTeInstEnSequentialJump", TE_FEATURES, TE_FEATURES_SEQUENTIAL_JUMP, 1);
	rv_ask(encoder, "trTeInstEnRepeatedHistory", TE_FEATURES, TE_FEATURES_REPEATED_HISTORY, 1);
	rv_ask(encoder, "trTeInstExtendAddrMSB", TE_FEATURES, TE_FEATURES_EXTEND_ADDRESS, 1);
	return true;
}

static void discover_filter(struct rv_component *encoder)
{
	u32 needed = TE_MATCH_USER | TE_MATCH_SUPERVISOR;

	if (!rv_ask(encoder, "trTeInstFilters", TE_FILTERS, U32_MAX, 1) ||
	    !rv_ask(encoder, "trTeFilter0Control", TE_FILTER0_CONTROL, U32_MAX,
		    FILTER_BY_PRIVILEGE) ||
	    !rv_ask(encoder, "trTeFilter0MatchInst", TE_FILTER0_MATCH, U32_MAX, needed))
		return;
	/* Tracing machine mode may be forbidden, so it is optional. */
	rv_ask(encoder, "trTeFilter0MatchInst", TE_FILTER0_MATCH, U32_MAX, needed | MATCH_KERNEL);
	encoder->encoder.privileges = rv_read(encoder, TE_FILTER0_MATCH);
}

/* For discovery only. */
bool rv_encoder_discover(struct rv_component *encoder)
{
	if (!discover_control(encoder) || !discover_features(encoder))
		return false;
	discover_filter(encoder);
	return true;
}

unsigned int rv_encoder_source_bits(const struct rv_component *encoder)
{
	if (encoder->control & TE_CONTROL_INHIBIT_SRC)
		return 0;
	return FIELD_GET(TE_FEATURES_SRC_BITS, encoder->encoder.features);
}

unsigned int rv_encoder_source_id(const struct rv_component *encoder)
{
	return FIELD_GET(TE_FEATURES_SRC_ID, encoder->encoder.features) &
	       (BIT(rv_encoder_source_bits(encoder)) - 1);
}

/*
 * Sets the SRC field to the CPU's number if it can be chosen.  Otherwise any value will do that is
 * unique among the sink's encoders.  For discovery only.
 */
bool rv_encoder_name_source(struct rv_component *encoder, bool shared)
{
	struct rv_component *other;

	rv_ask(encoder, "trTeInhibitSrc", TR_CONTROL, TE_CONTROL_INHIBIT_SRC, !shared);
	if (shared) {
		rv_ask(encoder, "trTeSrcBits", TE_FEATURES, TE_FEATURES_SRC_BITS,
		       order_base_2(nr_cpu_ids));
		rv_ask(encoder, "trTeSrcID", TE_FEATURES, TE_FEATURES_SRC_ID, encoder->report.cpu);
	}
	encoder->control = TR_CONTROL_ACTIVE | (rv_read(encoder, TR_CONTROL) & CONTROL_SETTINGS);
	encoder->encoder.features = rv_read(encoder, TE_FEATURES);

	for_each_encoder(other, encoder->encoder.sink) {
		if (rv_encoder_source_bits(encoder) != rv_encoder_source_bits(other) ||
		    rv_encoder_source_id(encoder) == rv_encoder_source_id(other))
			return rv_reject(encoder,
					 "its SRC does not tell it from CPU %llu's encoder",
					 other->report.cpu);
	}
	return true;
}

/* Turns off the features that not all of @ram's encoders have.  For discovery only. */
void rv_encoders_agree(struct rv_component *ram)
{
	u32 common = U32_MAX;
	struct rv_component *encoder;

	for_each_encoder(encoder, ram)
		common &= encoder->encoder.features;
	for_each_encoder(encoder, ram)
		encoder->encoder.features &= common | ~FEATURES_TO_AGREE_ON;
}

/* The value of TE_FEATURES for the trace that has chosen @encoder. */
u32 rv_encoder_features(const struct rv_component *encoder)
{
	if (encoder->encoder.flags & SIMPLE_PT_NO_RET_COMPRESSION)
		return encoder->encoder.features & ~TE_FEATURES_IMPLICIT_RETURN;
	return encoder->encoder.features;
}

/* Firmware counts as a part of the kernel. */
static bool set_up_filter(struct rv_component *encoder)
{
	u64 flags = encoder->encoder.flags;
	u32 match = (flags & SIMPLE_PT_USER ? TE_MATCH_USER : 0) |
		    (flags & SIMPLE_PT_KERNEL ? MATCH_KERNEL : 0);

	if (!encoder->encoder.privileges)
		return rv_set(encoder, TE_FILTERS, 0, U32_MAX);
	return rv_set(encoder, TE_FILTER0_MATCH, match & encoder->encoder.privileges, U32_MAX) &&
	       rv_set(encoder, TE_FILTER0_CONTROL, FILTER_BY_PRIVILEGE, U32_MAX) &&
	       rv_set(encoder, TE_FILTERS, 1, U32_MAX);
}

/* @encoder is active and disabled. */
bool rv_encoder_set_up(struct rv_component *encoder)
{
	/* Not read back, because the value is implementation-defined. */
	rv_write(encoder, TE_DEBUG_TRIGGERS, 0);
	return rv_set(encoder, TE_INPUT_TRIGGERS, 0, U32_MAX) &&
	       rv_set(encoder, TE_OUTPUT_TRIGGERS, 0, U32_MAX) &&
	       rv_set(encoder, TE_DATA_CONTROL, 0, TE_DATA_TRACING) &&
	       rv_set(encoder, TE_FEATURES, rv_encoder_features(encoder), U32_MAX) &&
	       set_up_filter(encoder) &&
	       rv_set(encoder, TR_CONTROL, encoder->control, CONTROL_SETTINGS) &&
	       rv_timer_set_up(encoder, encoder->encoder.flags & SIMPLE_PT_TIMESTAMPS);
}
