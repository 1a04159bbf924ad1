/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The product of a protocol's pass over some trace, and all that the walker sees of it:
 *
 *   bits          one for each branch that the protocol's rules give one
 *   trace events  all else about the flow, keyed by the number of bits before each. One is either
 *                 the target of an indirect branch, or a control event such as an interrupt.
 *   timestamps    times, keyed likewise
 *
 * A segment starts with a sync event and ends with one, or with CONTROL_END. What lies between two
 * of them, an interval, decodes on its own.
 */
#ifndef SPT_LIB_FLOW_SEGMENT_H
#define SPT_LIB_FLOW_SEGMENT_H

#include "lib/base/unaligned.h"
#include "lib/base/vec.h"
#include "lib/flow/gap.h"
#include "lib/isa/isa.h"

/* Which branches take a bit, and what places a trace event. Each has its own walker and paths. */
enum branch_rules {
	/* Conditional branches and compressed returns take a bit, and other indirect ones a target. */
	RULES_TNT,
	/*
	 * The trace also says how much code ran from each trace event to the next, and that alone
	 * places the event. A return takes no bit, and a branch that has none is not taken.
	 */
	RULES_DISTANCES,
	/* Every branch takes a bit. A target follows the bit of an indirect one, or is left out. */
	RULES_ATOMS,
	NR_RULES,
};

/* For code that has no version for each set of rules. */
struct rule_facts {
	u32 kinds_with_bit; /* a bit for each enum branch_kind */
	bool has_distances;
	bool may_omit_targets; /* of a branch that takes no bit for that; so path references tell */
	bool bits_fit_most_code; /* and so cannot prove that the code is right */
};

extern const struct rule_facts rule_facts[NR_RULES];

/*
 * Positions count half bits. A target is placed half a bit later than a control event would be, so
 * one comparison tells whether the flow may run on to an indirect branch without passing a control
 * event.
 */
#define BIT_WIDTH	2
#define EVENT_IS_TARGET 1
/*
 * Likewise for a timestamp that dates only its trace event, and not the code that leads up to that.
 */
#define TIMESTAMP_IS_LATE 1

/* In a distance-based segment, a target that is no address: wherever the direct branch leads. */
#define TARGET_OF_BRANCH 1

struct trace_event {
	u32 at;
	u32 block; /* of a target, filled in between the passes; 0 for a control event */
	union {
		u64 target;  /* of an indirect branch, or of a return that was not compressed */
		u64 control; /* index in segment.controls */
	};
};

enum control_kind {
	CONTROL_SYNC,	   /* the flow is at ip, if there is one; else tracing is off */
	CONTROL_ENABLE,	   /* tracing begins at ip */
	CONTROL_RESUME,	   /* after a loss, the flow is at ip */
	CONTROL_DISABLE,   /* the next branch leaves the traced code, perhaps for target */
	CONTROL_INTERRUPT, /* before the instruction at ip; to target, or out of the trace */
	CONTROL_BRANCH,	   /* in place of bits: the branch at ip is the next to be taken */
	CONTROL_NOTE,
	CONTROL_LOSS,
	CONTROL_END,
};

enum note_format {
	NOTE_PLAIN,
	NOTE_HEX,
	NOTE_DECIMAL,
};

/* Something for the user to read that does not steer the flow. */
struct note {
	const char *label; /* a constant; NULL for no note */
	enum note_format format;
	u64 value;
};

/* The labels that more than a listing goes by. A guest runs until tracing is next enabled. */
#define NOTE_PAGE_TABLE "cr3"
#define NOTE_GUEST	"virtual machine"

struct control_event {
	enum control_kind kind;
	enum code_mode mode; /* from here on */
	bool has_ip;
	bool has_target;
	bool disables;
	bool opens_event; /* a note that shares the address of the control event after it */
	bool may_be_system_call;
	bool keeps_returns; /* an enable after a guest, which leaves the return stack alone */
	/* Hardware errata. */
	bool ip_was_made_up; /* so the flow does not begin there */
	bool ip_may_be_unreachable;
	bool ip_may_have_run;	    /* if it is that of a VM entry */
	bool target_may_be_omitted; /* by a direct branch out of the address filters */
	/* A note that belongs to the next instruction of this kind. */
	enum branch_kind written_by;
	u64 ip;
	u64 target;
	u64 page_table; /* from here on; 0 if unchanged */
	union {
		struct note note;
		struct {
			enum gap_cause cause;
			const char *detail;
			u64 skipped;
		} loss;
	};
};

/* Where in the flow a time came. A branch here is one that takes a bit or a trace event. */
enum timestamp_kind {
	TIMESTAMP_PERIODIC,    /* anywhere between the last branch and the next */
	TIMESTAMP_AT_NEXT,     /* at the next branch or control event */
	TIMESTAMP_AT_LAST,     /* at the last one */
	TIMESTAMP_AFTER_SLEEP, /* as the first, but the clock's packets had stopped until then */
};

struct timestamp {
	u32 at;
	u32 trace_event; /* how many come before it */
	u64 ticks;
	u64 kind : 2;
	u64 cycles : 62; /* since the segment began */
};

/* VECs with names, so that they can change hands. */
struct trace_events {
	struct trace_event *items;
	size_t count;
	size_t capacity;
};

struct timestamps {
	struct timestamp *items;
	size_t count;
	size_t capacity;
};

/* What the trace itself says of who runs, from one trace event on. */
struct owner {
	u32 trace_event;
	bool firmware;
	u64 tid;  /* 0 if unknown */
	u64 time; /* on the sideband's clock, in place of the timestamps'; or 0 */
};

struct segment {
	VEC(u8) bits; /* oldest first, from each byte's top; count is not kept */
	u32 end;      /* the position after the last bit */
	enum branch_rules rules;
	struct trace_events trace_events;
	VEC(size_t) offsets; /* of each trace event's packet in the stream; count is not kept */
	VEC(struct control_event) controls;
	struct timestamps timestamps;
	VEC(struct owner) owners;
	/* Under RULES_DISTANCES: bytes of code before each trace event, plus EVENT_IS_TARGET; count is not kept. */
	VEC(u32) distances;
	u64 jump_table; /* for TRAIT_TABLE, or 0 */
	u64 budget;	/* the caller's limit on the sum of the distances */
	u64 cycles;
	u32 clock_problems;   /* bits that index protocol.clock_problems */
	u8 inferred_traits;   /* a branch with one of these may have no trace event */
	bool has_high_kernel; /* so a trap to the lower half of the addresses goes to firmware */
	bool timed;
};

/* Bits are read and written eight bytes at a time. */
#define SEGMENT_BITS_SLACK 16

static inline bool is_target(const struct trace_event *trace_event)
{
	return trace_event->at & EVENT_IS_TARGET;
}

static inline bool has_distances(const struct segment *segment)
{
	return rule_facts[segment->rules].has_distances;
}

static inline bool takes_bit(enum branch_rules rules, enum branch_kind kind)
{
	return rule_facts[rules].kinds_with_bit & BIT(kind);
}

/* A system call takes no atom: the trace has an exception for it. */
#define KINDS_WITH_ATOM ((u32)(~(BIT(BRANCH_WAYPOINT) - 1) & ~BIT(BRANCH_FAR_CALL)))

/* takes_bit() under RULES_ATOMS. */
static inline bool takes_atom(enum branch_kind kind)
{
	return KINDS_WITH_ATOM & BIT(kind);
}

/* At least 57 bits from position @at on, the first at the top. */
static inline u64 peek_bits(const u8 *bits, u32 at)
{
	return get_unaligned_be64(bits + at / BIT_WIDTH / 8) << at / BIT_WIDTH % 8;
}

void segment_clear(struct segment *segment);
void segment_free(struct segment *segment);
/* Makes room for this many more, for callers that then write the arrays themselves. */
void segment_reserve(struct segment *segment, size_t bits, size_t trace_events);

/* The low @count bits of @value, at most 48, oldest highest. */
void segment_add_bits(struct segment *segment, u64 value, unsigned int count);
void segment_add_target(struct segment *segment, size_t offset, u64 target);
/* The result is valid until the next control event is added. */
struct control_event *segment_add_control(struct segment *segment, size_t offset,
					  enum control_kind kind, enum code_mode mode);
void segment_add_timestamp(struct segment *segment, enum timestamp_kind kind, u64 ticks,
			   u64 cycles);

#endif
