/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A segment is what a protocol's parser makes of some trace, and all that the walker sees of it:
 *
 *   bits          taken or not taken, for each branch that has a bit under the protocol's rules
 *   trace events  targets of indirect branches, and control events such as interrupts
 *   timestamps    times and cycle counts
 *
 * Trace events and timestamps are placed by the number of bits before them. A segment starts with
 * a sync event, and ends with another or with CONTROL_END. The part between two sync events, an
 * interval, can be decoded on its own.
 */
#ifndef SPT_LIB_FLOW_SEGMENT_H
#define SPT_LIB_FLOW_SEGMENT_H

#include "lib/base/unaligned.h"
#include "lib/base/vec.h"
#include "lib/flow/gap.h"
#include "lib/isa/isa.h"

/* Which branches consume a bit, and how a trace event is placed. Each has its own walker. */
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

/* The properties of each set of rules, for code that is not specialised for them. */
struct rule_facts {
	u32 kinds_with_bit; /* a bit for each enum branch_kind */
	bool has_distances;
	bool may_omit_targets;	 /* a target may be left out with no bit to say so */
	bool bits_fit_most_code; /* wrong code often fits the bits too */
};

extern const struct rule_facts rule_facts[NR_RULES];

/*
 * A position in a segment (a member named "at") is twice the number of bits before it. A target
 * gets 1 more than a control event would in the same place. So a single comparison tells whether
 * the walker can run on to an indirect branch without passing a control event.
 */
#define BIT_WIDTH	2
#define EVENT_IS_TARGET 1
/* Added to a timestamp's position if it applies to its trace event, but not to earlier code. */
#define TIMESTAMP_IS_LATE 1

/* A special target in a distance-based segment: the direct branch was taken. */
#define TARGET_OF_BRANCH 1

struct trace_event {
	u32 at;
	u32 block; /* the target's block, filled in after parsing; 0 for a control event */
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

/* Information for the user that does not affect decoding. */
struct note {
	const char *label; /* a constant; NULL for no note */
	enum note_format format;
	u64 value;
};

/* Labels that other code looks for. After NOTE_GUEST, a guest runs until the next enable. */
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
	bool in_guest;	    /* a sync point in a virtual machine */
	/* Hardware errata. */
	bool ip_was_made_up; /* so decoding must not start there */
	bool ip_may_be_unreachable;
	bool ip_may_have_run;	    /* if it is that of a VM entry */
	bool target_may_be_omitted; /* by a direct branch out of the address filters */
	/* For a note: it is listed after the next instruction of this kind, which caused it. */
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

/* When a timestamp was taken. A "branch" here is one that has a bit or a trace event. */
enum timestamp_kind {
	TIMESTAMP_PERIODIC,    /* anywhere between the last branch and the next */
	TIMESTAMP_AT_NEXT,     /* at the next branch or control event */
	TIMESTAMP_AT_LAST,     /* at the last one */
	TIMESTAMP_AFTER_SLEEP, /* like the first, but no timing packets were sent until then */
};

struct timestamp {
	u32 at;
	u32 trace_event; /* how many come before it */
	u64 ticks;
	u64 kind : 2;
	u64 cycles : 62; /* since the segment began */
};

/* Named VEC types, so that they can be assigned and swapped. */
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

/* The thread and privilege level that the trace itself reports, from one trace event on. */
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
	/*
	 * Only under RULES_DISTANCES: the bytes of code before each trace event, plus
	 * EVENT_IS_TARGET for a target. The count is not kept.
	 */
	VEC(u32) distances;
	u64 jump_table; /* for TRAIT_TABLE, or 0 */
	u64 budget;	/* the caller's limit on the sum of the distances */
	u64 cycles;
	u32 clock_problems;   /* bits that index protocol.clock_problems */
	u8 inferred_traits;   /* a branch with one of these may have no trace event */
	bool has_high_kernel; /* a trap to a low address is then one to firmware */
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

/*
 * Appends @count bits of @value, at most 56, to the @nr_bits at @bits. @recent holds the last of
 * those in its low bits; its new value is returned.
 */
static inline u64 append_bits(u8 *bits, u32 nr_bits, u64 recent, u64 value, unsigned int count)
{
	recent = recent << count | value;
	/* With no bits to write, this writes rubbish past the last, where it does no harm. */
	put_unaligned_be64(recent << -(nr_bits % 8 + count) % 64, bits + nr_bits / 8);
	return recent;
}

static inline u64 recent_bits(const u8 *bits, u32 nr_bits)
{
	return bits[nr_bits / 8] >> (8 - nr_bits % 8);
}

void segment_clear(struct segment *segment);
void segment_free(struct segment *segment);
/* Makes room for this many more bits and events, for callers that write the arrays directly. */
void segment_reserve(struct segment *segment, size_t bits, size_t trace_events);

/* Appends the low @count bits of @value, the highest first. @count is at most 48. */
void segment_add_bits(struct segment *segment, u64 value, unsigned int count);
void segment_add_target(struct segment *segment, size_t offset, u64 target);
/* The result is valid until the next control event is added. */
struct control_event *segment_add_control(struct segment *segment, size_t offset,
					  enum control_kind kind, enum code_mode mode);
void segment_add_timestamp(struct segment *segment, enum timestamp_kind kind, u64 ticks,
			   u64 cycles);

#endif
