// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Nearly all of a history trace is three messages: the two for an indirect branch, and a full
 * history. The bytes' marks give a message's layout, and a table has the shuffle for each layout that
 * puts its four fields into the four lanes of a vector.
 */
#include "lib/base/cpu.h"
#include "lib/protocol/ntrace/parse.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <pthread.h>

/* Messages between two checks that the segment has room, and is within its limits. */
#define BATCH 256
/* Longer messages and fields are left to the plain parser. */
#define MAX_SIZE       16
#define MAX_FIELD_SIZE 8
#define WINDOW	       64
#define MAX_LAYOUTS    2048
/* Larger counts are rare, and would make a batch's headroom large. */
#define COUNT_BITS   14
#define HISTORY_BITS 32
#define BTYPE_BITS   2
#define RCODE_BITS   4

#define FIRST_BYTE(tcode) ((tcode) << NT_MARK_BITS)

enum lane {
	LANE_FIRST, /* the header, and the count or the resource's data */
	LANE_ADDRESS,
	LANE_HISTORY,
	LANE_TIME,
	NR_LANES_OF_FIELDS,
};

/* A message whose fields have been read. No field has more than 48 bits. */
union message {
	__v4du vector;
	u64 fields[NR_LANES_OF_FIELDS];
	struct {
		u8 first[MAX_FIELD_SIZE - 2];
		u8 first_size; /* in bytes, like the next two */
		u8 size;
		u64 address;
		u32 history;
		u32 address_size; /* 0 in a ResourceFull message */
		u64 time;
	};
};

struct layout {
	u8 shuffle[NR_LANES_OF_FIELDS][MAX_FIELD_SIZE];
	__v4du too_large;    /* the bits that its fields must not have, but for the header's */
	union message sizes; /* ORed into each message, with an empty history if it has none */
};

/* For messages with a timestamp, or for those without. */
struct layouts {
	u16 by_ends[BIT(MAX_SIZE)];	/* has a bit for each byte that ends a field */
	struct layout all[MAX_LAYOUTS]; /* no message matches the first */
	u16 starts[MAX_LAYOUTS];	/* what start_of() must give */
	size_t count;
};

static struct layouts layouts_by_timing[2];

static inline u32 start_of(u8 first_byte, u32 size)
{
	return size << 8 | first_byte;
}

/* Adds every way to go on from @layout, whose fields end at @ends, with those in the @lanes. */
static void add_layouts(struct layouts *layouts, enum nt_tcode tcode, const struct layout *begun,
			u32 ends, u32 lanes)
{
	struct layout layout = *begun;
	u32 used = ends ? 32 - __builtin_clz(ends) : 0, lane;

	if (!lanes) {
		layout.sizes.size = used;
		layouts->all[++layouts->count] = layout;
		layouts->starts[layouts->count] = start_of(FIRST_BYTE(tcode), used);
		layouts->by_ends[ends] = layouts->count;
		return;
	}
	lane = __builtin_ctz(lanes);
	for (u32 size = 1; size <= MAX_FIELD_SIZE && used + size <= MAX_SIZE; size++) {
		layout.shuffle[lane][size - 1] = used + size - 1;
		if (lane == LANE_FIRST)
			layout.sizes.first_size = size;
		if (lane == LANE_ADDRESS)
			layout.sizes.address_size = size;
		add_layouts(layouts, tcode, &layout, ends | BIT(used + size - 1),
			    lanes & (lanes - 1));
	}
}

static void add_message(enum nt_tcode tcode, u64 first_bits, u32 lanes)
{
	struct layout layout = { .too_large = { ~first_bits, 0, ~(BIT(HISTORY_BITS) - 1) },
				 .sizes.history = !(lanes & BIT(LANE_HISTORY)) };

	/* A shuffle gives zero for these. */
	memset(layout.shuffle, 0x80, sizeof(layout.shuffle));
	add_layouts(&layouts_by_timing[false], tcode, &layout, 0, lanes);
	add_layouts(&layouts_by_timing[true], tcode, &layout, 0, lanes | BIT(LANE_TIME));
}

/* A branch must have the BTYPE 0, and a resource one of the first two codes. */
static void make_layouts(void)
{
	u32 branch = BIT(LANE_FIRST) | BIT(LANE_ADDRESS);
	u64 count = (BIT(COUNT_BITS) - 1) << BTYPE_BITS;

	add_message(NT_RESOURCE_FULL, (BIT(HISTORY_BITS) - 1) << RCODE_BITS | NT_HIST_FULL,
		    BIT(LANE_FIRST));
	add_message(NT_INDIRECT_BRANCH, count, branch);
	add_message(NT_INDIRECT_BRANCH_HIST, count, branch | BIT(LANE_HISTORY));
}

/* Joins the six data bits of neighbouring bytes, then of pairs of bytes, and then of fours. */
static __accelerated __always_inline __v4du read_fields(const u8 *message,
							const struct layout *layout)
{
	__m256i data = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)message));

	data = _mm256_shuffle_epi8(data, _mm256_loadu_si256((const __m256i *)layout->shuffle));
	data = _mm256_srli_epi16(data, NT_MARK_BITS) & _mm256_set1_epi8(BIT(NT_DATA_BITS) - 1);
	data = _mm256_maddubs_epi16(data, _mm256_set1_epi16(1 | BIT(8 + NT_DATA_BITS)));
	data = _mm256_madd_epi16(data, _mm256_set1_epi32(1 | BIT(16 + 2 * NT_DATA_BITS)));
	return ((__v4du)data & U32_MAX) | (__v4du)data >> 32 << 4 * NT_DATA_BITS;
}

/* A bit for each byte of the window that has this @bit of its mark set. */
static __accelerated __always_inline u64 read_marks(const u8 *window, int bit)
{
	__m256i first = _mm256_loadu_si256((const __m256i *)window);
	__m256i second = _mm256_loadu_si256((const __m256i *)window + 1);

	return (u32)_mm256_movemask_epi8(_mm256_slli_epi16(first, 7 - bit)) |
	       (u64)_mm256_movemask_epi8(_mm256_slli_epi16(second, 7 - bit)) << 32;
}

/* Reads up to a batch of messages, and returns the end of those that are of the common kinds. */
static __accelerated union message *read_messages(const struct nt_progress *progress,
						  union message *message)
{
	const struct layouts *layouts = &layouts_by_timing[progress->timed];
	const __v4du header_bits = { NT_TCODE_BITS + progress->reader.src_bits };
	const u8 *at = progress->reader.at, *end = progress->reader.end;
	const union message *full = message + BATCH;

	while (message < full && end - at >= WINDOW) {
		u64 field_ends = read_marks(at, 0), message_ends = read_marks(at, 1);

		/* A window of 64 bytes holds at least four messages of up to 16. */
#pragma GCC unroll 4
		for (int i = 0; i < WINDOW / MAX_SIZE; i++) {
			size_t size = _tzcnt_u64(message_ends) + 1;
			size_t index = layouts->by_ends[(u16)_bzhi_u64(field_ends, size)];
			const struct layout *layout = &layouts->all[index];
			__v4du fields = read_fields(at, layout) >> header_bits;

			if (unlikely(layouts->starts[index] != start_of(*at, size)) ||
			    unlikely(!_mm256_testz_si256((__m256i)fields,
							 (__m256i)layout->too_large)))
				return message;
			message++->vector = fields | layout->sizes.vector;
			at += size;
			field_ends >>= size;
			message_ends >>= size;
		}
	}
	return message;
}

/* A local copy of what changes, so that it can stay in registers. */
struct scanner {
	struct nt_reader reader;
	bool timed;
	u32 least_first_size; /* of a branch, or else its count has no bits */
	size_t offset;
	u8 *bits;
	u32 nr_bits;
	u64 latest_bits; /* the last at the bottom */
	struct trace_event *trace_events;
	size_t *offsets;
	u32 *distances;
	size_t nr_trace_events;
	struct timestamp *timestamp;
	u64 count;
	u64 spent;
};

static __accelerated __always_inline void put_history(struct scanner *scanner, u32 history)
{
	u32 width = 31 - _lzcnt_u32(history);

	scanner->latest_bits = append_bits(scanner->bits, scanner->nr_bits, scanner->latest_bits,
					   _bzhi_u32(history, width), width);
	scanner->nr_bits += width;
}

static __accelerated __always_inline void put_time(struct scanner *scanner, u32 lateness)
{
	if (scanner->timed)
		*scanner->timestamp++ =
			(struct timestamp){ scanner->nr_bits * BIT_WIDTH + lateness,
					    scanner->nr_trace_events, scanner->reader.ticks,
					    lateness ? TIMESTAMP_AT_NEXT : TIMESTAMP_AT_LAST, 0 };
}

/* These two change nothing if they fail. */
static __accelerated __always_inline bool take_resource(struct scanner *scanner,
							const union message *message)
{
	bool is_history = message->fields[LANE_FIRST] & NT_HIST_FULL;
	u32 data = message->fields[LANE_FIRST] >> RCODE_BITS;

	if (!data || (!is_history && data >> COUNT_BITS))
		return false;
	scanner->reader.ticks = nt_add_time(&scanner->reader, scanner->reader.ticks, message->time);
	if (is_history) {
		put_history(scanner, data);
		put_time(scanner, 0);
	} else {
		scanner->count += data;
	}
	return true;
}

static __accelerated __always_inline bool take_branch(struct scanner *scanner,
						      const union message *message)
{
	u32 count = (u32)message->fields[LANE_FIRST] >> BTYPE_BITS;
	struct nt_reader *reader = &scanner->reader;
	size_t index = scanner->nr_trace_events;

	if (unlikely(message->first_size < scanner->least_first_size) ||
	    unlikely(!message->history))
		return false;
	reader->address ^= nt_expand_address(reader, message->address, message->address_size);
	reader->ticks = nt_add_time(reader, reader->ticks, message->time);
	put_history(scanner, message->history);
	put_time(scanner, TIMESTAMP_IS_LATE);
	scanner->trace_events[index].at = scanner->nr_bits * BIT_WIDTH + EVENT_IS_TARGET;
	scanner->trace_events[index].target = reader->address;
	scanner->offsets[index] = scanner->offset;
	scanner->distances[index] = 2 * (scanner->count + count) + EVENT_IS_TARGET;
	scanner->nr_trace_events++;
	scanner->spent += scanner->count + count;
	scanner->count = 0;
	return true;
}

/* Returns whether the whole batch was taken. @is_plain says that the reader has no quirks. */
static __accelerated __always_inline bool scan_batch(struct nt_progress *progress, bool timed,
						     bool is_plain)
{
	struct segment *segment = progress->segment;
	struct scanner scanner = {
		.reader = progress->reader,
		.timed = timed,
		.least_first_size =
			(NT_TCODE_BITS + progress->reader.src_bits + BTYPE_BITS) / NT_DATA_BITS + 1,
		.offset = progress->reader.at - progress->base,
		.bits = segment->bits.items,
		.nr_bits = segment->end / BIT_WIDTH,
		.trace_events = segment->trace_events.items,
		.offsets = segment->offsets.items,
		.distances = segment->distances.items,
		.nr_trace_events = segment->trace_events.count,
		.timestamp = segment->timestamps.items + segment->timestamps.count,
		.count = progress->count,
	};
	union message messages[BATCH];
	const union message *message = messages, *end = read_messages(progress, messages);

	if (is_plain) {
		scanner.reader.sifive = false;
		scanner.reader.extended_widths = 0;
	}
	scanner.latest_bits = recent_bits(scanner.bits, scanner.nr_bits);
	for (; message < end; scanner.offset += message++->size)
		if (likely(message->address_size) ? !take_branch(&scanner, message) :
						    !take_resource(&scanner, message))
			break;
	progress->spent += scanner.spent;
	if (scanner.nr_trace_events > segment->trace_events.count)
		progress->last_branch =
			progress->base + scanner.offsets[scanner.nr_trace_events - 1];
	progress->reader.at = progress->base + scanner.offset;
	progress->reader.address = scanner.reader.address;
	progress->reader.ticks = scanner.reader.ticks;
	progress->count = scanner.count;
	segment->end = scanner.nr_bits * BIT_WIDTH;
	segment->trace_events.count = scanner.nr_trace_events;
	segment->timestamps.count = scanner.timestamp - segment->timestamps.items;
	return message == messages + BATCH;
}

static __accelerated __always_inline bool scan_any_batch(struct nt_progress *progress)
{
	if (progress->reader.sifive || progress->reader.extended_widths)
		return scan_batch(progress, progress->timed, false);
	return progress->timed ? scan_batch(progress, true, true) :
				 scan_batch(progress, false, true);
}

static __accelerated void scan_accelerated(struct nt_progress *progress)
{
	struct segment *segment = progress->segment;

	do {
		if (!nt_has_headroom(progress, BATCH * BIT(COUNT_BITS), (u64)BATCH * HISTORY_BITS))
			return;
		segment_reserve(segment, (size_t)BATCH * HISTORY_BITS, BATCH);
		vec_reserve(&segment->timestamps, segment->timestamps.count + BATCH);
	} while (scan_any_batch(progress));
}

void nt_scan(struct nt_progress *progress)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!cpu_is_accelerated())
		return;
	pthread_once(&once, make_layouts);
	scan_accelerated(progress);
}
#else
void nt_scan(struct nt_progress *progress)
{
}
#endif
