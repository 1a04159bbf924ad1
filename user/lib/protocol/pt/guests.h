/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A host's trace runs on into its virtual machines. There, PIP packets have the non-root bit set,
 * and TSC packets are on the guest's clock. MTC and CYC packets still count the host's time.
 *
 * A sync point in a guest therefore does not give the time. The first question about one makes a
 * pass over the whole stream, which carries the host's clock to each. Any thread may ask.
 */
#ifndef SPT_LIB_PROTOCOL_PT_GUESTS_H
#define SPT_LIB_PROTOCOL_PT_GUESTS_H

#include "lib/protocol/pt/clock.h"

/* How long the flow after a guest's PSB+ is known to be the guest's. */
enum pt_guest_flow {
	PT_FLOW_UNKNOWN,	/* only the TSC is the guest's; the next flow may be the host's */
	PT_GUEST_UNTIL_EXIT,	/* a PIP without the non-root bit ends it */
	PT_GUEST_UNTIL_DISABLE, /* a trace of user space has no PIP, so the next TIP.PGD ends it */
};

/* A PSB+ whose TSC is a guest's. */
struct pt_guest_sync {
	size_t offset;
	enum pt_guest_flow flow;
	size_t enabled_at; /* for PT_GUEST_UNTIL_DISABLE: the offset of the TIP.PGE before it */
	struct pt_clock_state host_clock;
};

/* The time that a PSB+ gives, and whether it is in a guest. */
struct pt_status {
	bool has_tsc;
	u64 tsc;
	const struct pt_guest_sync *guest; /* NULL if it is the host's */
};

/* @span starts with a PSB. */
struct pt_status pt_read_status(struct span span);
/*
 * For a trace of user space: the offset of the TIP.PGE from which a guest ran up to the end of
 * @interval, or 0. It may lie before @interval.
 */
size_t pt_find_guest_enable(struct span interval);
/*
 * Whether @packet is a PIP that says that a guest runs. A trace that was recorded inside a virtual
 * machine may have the bit set throughout, and then has no guests of its own.
 */
bool pt_is_guest_pip(const struct stream *stream, const struct pt_packet *packet);

#endif
