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

/* A PSB+ whose TSC is a guest's. */
struct pt_guest_sync {
	size_t offset;
	bool has_guest_flow; /* else only its time gives it away, and the flow is anyone's */
	struct pt_clock_state host_clock;
};

/* What a PSB+ says of the time, and of who runs. */
struct pt_status {
	bool has_tsc;
	u64 tsc;
	const struct pt_guest_sync *guest; /* NULL if it is the host's */
};

/* @span starts with a PSB. */
struct pt_status pt_read_status(struct span span);
/*
 * Whether @packet is a PIP that says that a guest runs. A trace that was recorded inside a virtual
 * machine may have the bit set throughout, and then has no guests of its own.
 */
bool pt_is_guest_pip(const struct stream *stream, const struct pt_packet *packet);

#endif
