// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/pt/packet.h"

#define WAKE_BY_INTERRUPT BIT(8)
#define WAKE_BY_STORE	  BIT(10)

/* Event Trace's control flow events, by type. Those with a number have a vector. */
static const struct note events[32] = {
	[1] = { "event: interrupt", NOTE_DECIMAL, 0 },
	[2] = { "event: iret", NOTE_PLAIN, 0 },
	[3] = { "event: SMI", NOTE_PLAIN, 0 },
	[4] = { "event: rsm", NOTE_PLAIN, 0 },
	[5] = { "event: SIPI", NOTE_DECIMAL, 0 },
	[6] = { "event: INIT", NOTE_PLAIN, 0 },
	[7] = { "event: VM entry", NOTE_PLAIN, 0 },
	[8] = { "event: VM exit", NOTE_PLAIN, 0 },
	[9] = { "event: VM exit for interrupt", NOTE_DECIMAL, 0 },
	[10] = { "event: shutdown", NOTE_PLAIN, 0 },
	[12] = { "event: user interrupt", NOTE_DECIMAL, 0 },
	[13] = { "event: uiret", NOTE_PLAIN, 0 },
	[14] = { "event: software interrupt", NOTE_DECIMAL, 0 },
	[15] = { "event: system call", NOTE_PLAIN, 0 },
};

static const char *const event_data[32] = { "fault address", "VM exit qualification",
					    "VM exit reason" };

static const char *transaction_label(u64 state)
{
	if (state & PT_TSX_ABORT)
		return "transaction aborts";
	return state & PT_TSX_INSIDE ? "transaction begins" : "transaction commits";
}

static const char *wake_label(u64 reason)
{
	if (reason & WAKE_BY_INTERRUPT)
		return "woken by an interrupt from C-state";
	return reason & WAKE_BY_STORE ? "woken by a store from C-state" : "woken from C-state";
}

/* Packets number C-states from C1, and wrap round to C0. */
static u64 c_state(u64 field)
{
	return (field + 1) & 0xf;
}

struct note pt_note(const struct pt_packet *packet)
{
	u64 value = packet->value;

	switch (packet->kind) {
	case PT_PTW:
		return (struct note){ "ptwrite", NOTE_HEX, value };
	case PT_PIP:
		return (struct note){ NOTE_PAGE_TABLE, NOTE_HEX, value };
	case PT_VMCS:
		return (struct note){ "vmcs", NOTE_HEX, value };
	case PT_MODE_EXEC:
		return (struct note){ .label = value & PT_MODE_INTERRUPTS ? "interrupts on" :
									    "interrupts off" };
	case PT_MODE_TSX:
		return (struct note){ .label = transaction_label(value) };
	case PT_STOP:
		return (struct note){ .label = "tracing stops for good: a stop range was reached" };
	case PT_CBR:
		return (struct note){ "core MHz", NOTE_DECIMAL, value * 100 };
	case PT_MWAIT:
		return (struct note){ "mwait with hints", NOTE_HEX, value & 0xff };
	case PT_PWRE:
		return (struct note){ "enters C-state", NOTE_DECIMAL, c_state(value >> 12) };
	case PT_PWRX:
		return (struct note){ wake_label(value), NOTE_DECIMAL, c_state(value) };
	case PT_EXSTOP:
		return (struct note){ .label = "execution stops" };
	case PT_CFE:
		if (!events[packet->detail].label)
			return (struct note){ "event of type", NOTE_DECIMAL, packet->detail };
		return (struct note){ events[packet->detail].label, events[packet->detail].format,
				      value };
	case PT_EVD:
		return (struct note){ event_data[packet->detail] ?: "event data", NOTE_HEX, value };
	case PT_TRIG:
		return (struct note){ "trigger", NOTE_HEX, value & 0xff };
	case PT_BEP:
		return (struct note){ .label = "PEBS sample" };
	default:
		return (struct note){};
	}
}
