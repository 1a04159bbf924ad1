// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The streams are those of a processor that traces user space with cycle counts, and whose core runs
 * at the rate of its TSC. So a CYC packet holds the ticks since the timestamp before it.
 */
#include "lib/base/cpu.h"
#include "lib/base/put.h"
#include "record/software/layout.h"
#include "record/software/packer.h"
#include "record/software/syscall-names.h"

/* Opcodes, as little-endian numbers. */
#define TIP_PGD	 0x01
#define TIP	 0x0d
#define TIP_PGE	 0x11
#define TSC	 0x19
#define FUP	 0x1d
#define MODE_64	 0x0199
#define CBR	 0x0302
#define PSBEND	 0x2302
#define PSB_HALF 0x8202820282028202ULL

/* How many bits of an address follow the opcode. For 32 and 48 it is twice and three times IP_16. */
#define IP_16 0x20
#define IP_64 0xc0

/* IA32_RTIT_CTL: TraceEn, CYCEn, User, TSCEn, BranchEn, and a PSB for each 4 KiB. */
#define CONTROL	      0x100240b
#define SYNC_DISTANCE (4 * KIB)
/* Any value will do that is both the core's and the nominal one. */
#define CORE_RATIO    16
#define MAX_HELD_BITS 30
#define TNT_BITS      6
/* Longer pauses get a TSC packet, since decoders multiply a count of cycles within 64 bits. */
#define MAX_CYCLES BIT(30)

/*
 * A log is packed in slices of this size. Packets are at most MAX_GROWTH times their record's size.
 */
#define SLICE_SIZE	  (8 * KIB)
#define MAX_GROWTH	  5
#define MAX_EVENT_SIZE	  (MAX_CALL_TEXT_SIZE + 128)
#define PREFETCH_DISTANCE KIB

/* Of eight bytes of log: the bits that conditional branches leave clear. */
#define NOT_OUTCOMES 0xfefefefefefefefeULL
/* Multiplying by this gathers the outcomes in the top byte, with the first as the highest bit. */
#define GATHER_OUTCOMES 0x8040201008040201ULL

/* By the number of outcomes: how many TNT packets they take, and the stop bits of the full ones. */
#define SIX_TIMES(value) value, value, value, value, value, value
static const u8 tnt_sizes[] = { 0,
				SIX_TIMES(1),
				SIX_TIMES(2),
				SIX_TIMES(3),
				SIX_TIMES(4),
				SIX_TIMES(5),
				SIX_TIMES(6),
				SIX_TIMES(7),
				SIX_TIMES(8) };
static const u64 tnt_stop_bits[] = { SIX_TIMES(0),
				     SIX_TIMES(0x80),
				     SIX_TIMES(0x8080),
				     SIX_TIMES(0x808080),
				     SIX_TIMES(0x80808080),
				     SIX_TIMES(0x8080808080),
				     SIX_TIMES(0x808080808080),
				     SIX_TIMES(0x80808080808080) };

void packer_describe(struct stream_info *stream)
{
	stream->protocol = "pt";
	stream->control = CONTROL;
	stream->pt = (struct pt_settings){ .mtc_freq = -1, .nom_freq = CORE_RATIO, .in_order = 1 };
}

/* Writes eight bytes, of which @size count. */
static __always_inline u8 *put(u8 *out, u64 value, size_t size)
{
	memcpy(out, &value, sizeof(value));
	return out + size;
}

/* Moves each six bits to the middle of a byte. Only an __accelerated function has @has_pdep. */
static __always_inline u64 spread_outcomes(u64 bits, bool has_pdep)
{
	if (has_pdep) {
		__asm__("pdep %1, %0, %0" : "+r"(bits) : "r"(0x7e7e7e7e7e7e7e7eULL));
		return bits;
	}
	bits = (bits & 0xffffff) | (bits & 0xffffff000000) << 8;
	bits = (bits & 0xfff00000fff) | (bits & 0xfff00000fff000) << 4;
	return (bits & 0x3f003f003f003f) << 1 | (bits & 0xfc00fc00fc00fc0) << 3;
}

/* Writes TNT packets for up to 47 outcomes, which follow a leading one. The first may be short. */
static __always_inline u8 *put_tnts(u8 *out, u64 bits, bool has_pdep)
{
	u64 count;

	if (likely(bits < BIT(TNT_BITS + 1))) {
		*out = bits << 1;
		return out + (bits > 1);
	}
	count = 63 - __builtin_clzll(bits);
	bits = spread_outcomes(bits, has_pdep) | tnt_stop_bits[count];
	return put(out, __builtin_bswap64(bits << (-8 * tnt_sizes[count] & 63)), tnt_sizes[count]);
}

/* Once *@bits has enough for five full packets, sends those. */
static __always_inline u8 *put_oldest_tnts(u8 *out, u64 *bits, bool has_pdep)
{
	u32 nr_kept;

	if (likely(*bits < BIT(MAX_HELD_BITS)))
		return out;
	nr_kept = 63 - __builtin_clzll(*bits) - MAX_HELD_BITS;
	out = put_tnts(out, *bits >> nr_kept, has_pdep);
	*bits = (*bits & (BIT(nr_kept) - 1)) | BIT(nr_kept);
	return out;
}

static __always_inline u8 *put_ip(u64 *last_ip, u8 *out, u8 opcode, u64 ip)
{
	/* By how many leading bits are unchanged. A branch on this would often be mispredicted. */
	static const u8 sizes[] = { [0 ... 31] = 6, [32 ... 47] = 4, [48 ... 63] = 2 };
	u64 size = sizes[__builtin_clzll((ip ^ *last_ip) | 1)];

	*last_ip = ip;
	if (unlikely(ip >> 47))
		return put(put(out, IP_64 | opcode, 1), ip, 8);
	return put(out, (ip << 8) + opcode + size * (IP_16 / 2), 1 + size);
}

static u8 *put_cycles(u8 *out, u64 cycles)
{
	*out++ = (cycles & 0x1f) << 3 | (cycles > 0x1f) << 2 | 3;
	for (cycles >>= 5; cycles; cycles >>= 7)
		*out++ = (cycles & 0x7f) << 1 | (cycles > 0x7f);
	return out;
}

static u8 *put_sync_point(struct packer *packer, u8 *out, u64 time)
{
	packer->sync_packets = out - packer->output.packets.items;
	packer->sync_events = packer->output.events.count;
	packer->since_sync = packer->last_ip = packer->depth = 0;
	packer->has_begun = true;
	out = put(put(out, PSB_HALF, 8), PSB_HALF, 8);
	out = put(out, time << 8 | TSC, 8);
	out = put(out, CORE_RATIO << 16 | CBR, 4);
	if (packer->is_enabled)
		out = put_ip(&packer->last_ip, put(out, MODE_64, 2), FUP, packer->pc);
	return put(out, PSBEND, 2);
}

/* Timestamps strictly increase, so that an event's time identifies one place in the trace. */
static u8 *put_time(struct packer *packer, u8 *out, u64 pc, u64 time, bool may_sync)
{
	bool is_due = may_sync && packer->since_sync >= SYNC_DISTANCE;
	u64 cycles;

	time = max(time, packer->time + 1);
	cycles = time - packer->time;
	packer->time = time;
	packer->pc = pc;
	if (!packer->has_begun || is_due || cycles > MAX_CYCLES) {
		/* The code before the sync point ends with this count. */
		if (packer->has_begun && packer->is_enabled && cycles <= MAX_CYCLES && cycles > 1)
			out = put_cycles(out, cycles - 1);
		out = put_sync_point(packer, out, time - 1);
		cycles = 1;
	}
	out = put_cycles(out, cycles);
	if (packer->is_enabled)
		return out;
	packer->is_enabled = true;
	packer->depth = 0;
	packer->bits = 1;
	return put_ip(&packer->last_ip, put(out, MODE_64, 2), TIP_PGE, pc);
}

static u8 *put_disable(struct packer *packer, u8 *out, bool is_interrupt)
{
	if (!packer->is_enabled)
		return out;
	packer->is_enabled = false;
	if (is_interrupt)
		out = put_ip(&packer->last_ip, out, FUP, packer->pc);
	return put(out, TIP_PGD, 1);
}

static void add_syscall_event(struct packer *packer, u32 number, s64 result)
{
	typeof(packer->output.events) *events = &packer->output.events;
	char *at;

	vec_reserve(events, events->count + MAX_EVENT_SIZE);
	at = put_decimal(put_text(events->items + events->count, "event time="), packer->time);
	at = put_decimal(put_text(at, " cpu=0 tid="), packer->tid);
	at = put_call_text(put_text(at, " name=syscall text="), number, result);
	*at++ = '\n';
	events->count = at - events->items;
}

static void take_trigger(struct packer *packer, u8 trigger, u64 return_address)
{
	struct timed_call call = { return_address, packer->time, trigger };

	if (!packer->slower_than) {
		packer->hit = call;
		packer->has_hit = true;
		return;
	}
	/* Forget the oldest call: it is the likeliest to have been left by longjmp(). */
	if (packer->nr_timed_calls == MAX_TIMED_CALLS)
		memmove(packer->timed_calls, packer->timed_calls + 1,
			--packer->nr_timed_calls * sizeof(call));
	packer->timed_calls[packer->nr_timed_calls++] = call;
}

/*
 * A call's length is known only at the next timestamp. If several calls end before that, the one
 * that began first is kept.
 */
static void end_timed_call(struct packer *packer, u64 target)
{
	for (u32 i = packer->nr_timed_calls; i--;) {
		if (packer->timed_calls[i].return_address != target)
			continue;
		if (!packer->has_hit || packer->timed_calls[i].began < packer->hit.began)
			packer->hit = packer->timed_calls[i];
		packer->has_hit = true;
		packer->nr_timed_calls = i;
		return;
	}
}

/* Moves eight outcomes, if there are as many. */
static __always_inline bool take_eight_outcomes(u64 *bits, const u8 **at)
{
	u64 word = get_unaligned_le64(*at);

	if (word & NOT_OUTCOMES)
		return false;
	*bits = *bits << 8 | word * GATHER_OUTCOMES >> 56;
	*at += 8;
	return true;
}

/* The part of a packer that pack_branches() keeps in registers, and the constants of its loop. */
struct packing {
	struct packer *packer;
	const u8 *at;
	const u8 *end;
	u8 *out;
	u64 bits;
	u64 last_ip;
	u64 depth;
	bool times_calls;
	bool has_pdep;
};

static __always_inline u64 target_of(const u8 *record)
{
	return get_unaligned_le64(record + sizeof(u32));
}

static __always_inline void pack_target(struct packing *now)
{
	now->out = put_tnts(now->out, now->bits, now->has_pdep);
	now->out = put_ip(&now->last_ip, now->out, TIP, target_of(now->at));
	now->bits = 1;
	now->at += LOG_TARGET_SIZE;
}

static __always_inline void pack_call(struct packing *now)
{
	/* A decoder's stack may lose its oldest call now. Forgetting them all is simplest. */
	if (unlikely(now->depth == RETURN_STACK_DEPTH))
		now->depth = 0;
	now->packer->returns[now->depth++] = get_unaligned_le64(now->at) >> 8;
	now->at += LOG_CALL_SIZE;
	/* An indirect call logs its target next, and so does a call through the PLT. */
	if (likely(*now->at % BIT(LOG_KIND_BITS) == LOG_JUMP && now->at < now->end))
		pack_target(now);
	else
		now->out = put_oldest_tnts(now->out, &now->bits, now->has_pdep);
}

static __always_inline void pack_return(struct packing *now)
{
	u64 target = target_of(now->at);

	if (now->times_calls)
		end_timed_call(now->packer, target);
	if (unlikely(!now->depth || now->packer->returns[now->depth - 1] != target)) {
		/*
		 * Decoders disagree on whether such a return, as after longjmp(), takes its call
		 * off the stack. So no return to an earlier call is compressed.
		 */
		now->depth = 0;
		pack_target(now);
		return;
	}
	now->depth--;
	now->bits = 2 * now->bits + 1;
	now->out = put_oldest_tnts(now->out, &now->bits, now->has_pdep);
	now->at += LOG_TARGET_SIZE;
}

enum packed_record {
	PACKED_OUTCOME, /* 0, so that "?:" goes on to the next */
	PACKED_BRANCH,
	PACKED_NOTHING, /* the record is not a branch */
};

static __always_inline enum packed_record pack_record(struct packing *now)
{
	u64 first = *now->at;

	if (first <= 1) {
		now->bits = 2 * now->bits + first;
		now->at++;
		return PACKED_OUTCOME;
	}
	__builtin_prefetch(now->at + PREFETCH_DISTANCE);
	if (first == LOG_CALL)
		pack_call(now);
	else if (first % BIT(LOG_KIND_BITS) == LOG_RETURN)
		pack_return(now);
	else if (likely(first % BIT(LOG_KIND_BITS) == LOG_JUMP))
		pack_target(now);
	else
		return PACKED_NOTHING;
	return PACKED_BRANCH;
}

static __always_inline enum packed_record pack_many_outcomes(struct packing *now)
{
	do
		now->out = put_oldest_tnts(now->out, &now->bits, now->has_pdep);
	while (now->at < now->end && take_eight_outcomes(&now->bits, &now->at));
	return PACKED_OUTCOME;
}

/*
 * Packs some outcomes and the record after them. Each number of outcomes has its own copy of the
 * code for that record, which saves jumps and is easier to predict. With a loop they would share one.
 */
static __always_inline enum packed_record pack_records(struct packing *now)
{
	enum packed_record last = pack_record(now);

	last = last ?: pack_record(now);
	last = last ?: pack_record(now);
	last = last ?: pack_record(now);
	last = last ?: pack_record(now);
	last = last ?: pack_record(now);
	return last ?: pack_many_outcomes(now);
}

/* Packs branches, and stops at any other record. */
static __always_inline u8 *pack_branches(struct packer *packer, u8 *restrict out, const u8 **from,
					 const u8 *end, bool times_calls, bool has_pdep)
{
	struct packing now = {
		packer,		 *from,		end,	     out,      packer->bits,
		packer->last_ip, packer->depth, times_calls, has_pdep,
	};

	while (now.at < end && pack_records(&now) != PACKED_NOTHING)
		;
	packer->bits = now.bits;
	packer->last_ip = now.last_ip;
	packer->depth = now.depth;
	*from = now.at;
	return now.out;
}

static __accelerated u8 *pack_branches_quickly(struct packer *packer, u8 *restrict out,
					       const u8 **from, const u8 *end)
{
	return pack_branches(packer, out, from, end, false, true);
}

static enum packer_status judge_hit(struct packer *packer)
{
	bool has_hit = packer->has_hit;

	packer->has_hit = false;
	return has_hit && packer->time - packer->hit.began > packer->slower_than ? PACKER_HIT :
										   PACKER_MORE;
}

/* Packs one record that is not a branch. */
static enum packer_status pack_other(struct packer *packer, u8 **out, const u8 **from,
				     const u8 *end)
{
	const u8 *at = *from;

	*out = put_tnts(*out, packer->bits ?: 1, false);
	packer->bits = 1;
	switch (*at) {
	case LOG_TIME:
		/*
		 * If the code changes in a pause, the branch before that leads to the new code. A
		 * sync point between the two would hide this from a decoder. The pause may
		 * not have been logged yet.
		 */
		*out = put_time(packer, *out, get_unaligned_le64(at + 1),
				get_unaligned_le64(at + 9),
				at + LOG_TIME_SIZE < end && at[LOG_TIME_SIZE] != LOG_INTERRUPT);
		*from += LOG_TIME_SIZE;
		return judge_hit(packer);
	case LOG_INTERRUPT:
		*out = put_disable(packer, *out, true);
		*from += 1;
		return PACKER_MORE;
	case LOG_SYSCALL:
		*out = put_disable(packer, *out, false);
		add_syscall_event(packer, get_unaligned_le64(at + 1),
				  (s64)get_unaligned_le64(at + 17));
		*from += LOG_SYSCALL_SIZE;
		return PACKER_MORE;
	case LOG_TRIGGER:
		take_trigger(packer, at[1], get_unaligned_le64(at + 2));
		*from += LOG_TRIGGER_SIZE;
		return PACKER_MORE;
	default:
		return *at == LOG_CHUNK_END ? PACKER_CHUNK_END : PACKER_DAMAGED;
	}
}

static u8 *begin_output(struct packer *packer, size_t log_size)
{
	typeof(packer->output.packets) *packets = &packer->output.packets;

	vec_reserve(packets, packets->count + MAX_GROWTH * (log_size + 2 * LOG_SYSCALL_SIZE));
	return packets->items + packets->count;
}

static void end_output(struct packer *packer, const u8 *out)
{
	packer->output.packets.count = out - packer->output.packets.items;
}

enum packer_status packer_run(struct packer *packer, const u8 **at, const u8 *end)
{
	const u8 *slice_end = *at + min((size_t)(end - *at), (size_t)SLICE_SIZE);
	u8 *out = begin_output(packer, slice_end - *at);
	enum packer_status status = PACKER_MORE;
	bool is_accelerated = cpu_is_accelerated();

	while (status == PACKER_MORE && *at < slice_end) {
		const u8 *before = out;

		/* Branches mean nothing unless a timestamp has said where they begin. */
		if (packer->is_enabled && is_accelerated && !packer->nr_timed_calls)
			out = pack_branches_quickly(packer, out, at, slice_end);
		else if (packer->is_enabled)
			out = pack_branches(packer, out, at, slice_end, packer->nr_timed_calls,
					    false);
		packer->since_sync += out - before;
		before = out;
		if (*at < slice_end)
			status = pack_other(packer, &out, at, end);
		packer->since_sync += out - before;
	}
	end_output(packer, out);
	if (*at > end)
		return PACKER_DAMAGED;
	return status == PACKER_MORE && *at == end ? PACKER_DONE : status;
}

void packer_end(struct packer *packer)
{
	end_output(packer, put_disable(packer, begin_output(packer, 0), true));
}

void packer_cut(struct packer *packer, struct packed_trace *ended)
{
	bool was_enabled = packer->is_enabled;

	packer_end(packer);
	*ended = packer->output;
	packer->output = (struct packed_trace){};
	packer->sync_packets = packer->sync_events = 0;
	packer->has_begun = false;
	if (was_enabled)
		end_output(packer, put_time(packer, begin_output(packer, 0), packer->pc,
					    packer->time, true));
}

void packed_trace_free(struct packed_trace *trace)
{
	vec_free(&trace->packets);
	vec_free(&trace->events);
}
