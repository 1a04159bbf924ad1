// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Decoding can start at any message with a SYNC field. The byte before a message always ends one,
 * so they can be found from anywhere.
 */
#include "lib/protocol/ntrace/message.h"

#define SYNC_TCODES                                                                            \
	(BIT(NT_PROG_TRACE_SYNC) | BIT(NT_DIRECT_BRANCH_SYNC) | BIT(NT_INDIRECT_BRANCH_SYNC) | \
	 BIT(NT_INDIRECT_BRANCH_HIST_SYNC))

bool nt_is_unused(const struct nt_reader *reader)
{
	return !*reader->at && !memcmp(reader->at, reader->at + 1, reader->end - reader->at - 1);
}

/* After a wrap or damage, a piece may begin at any byte. Others begin with a whole message. */
static bool begins_piece(struct span span)
{
	const struct stream_break *last = break_before(span);

	if (last && last->offset == span.start)
		return strcasecmp(last->cause ?: "", "wrap") != 0 &&
		       strcasecmp(last->cause ?: "", BREAK_DAMAGE) != 0;
	return !span.start;
}

/* A stream may open by saying that tracing is off. */
static bool is_sync(struct span span, bool opens_piece)
{
	struct nt_reader reader = nt_reader_for(span);
	struct nt_message message;

	if (nt_read_message(&reader, &message))
		return false;
	return nt_has(&message, NT_SYNC) ||
	       (opens_piece && nt_has(&message, NT_EVCODE) && !message.fields[NT_ICNT]);
}

size_t nt_find_sync(struct span span)
{
	const u8 *bytes = span.stream->bytes.data;

	if (span.start < span.end && begins_piece(span)) {
		while (span.start < span.end &&
		       (!bytes[span.start] || bytes[span.start] == NT_IDLE))
			span.start++;
		if (span.start < span.end && is_sync(span, true))
			return span.start;
	}
	for (span.start = max(span.start, (size_t)1); span.start < span.end; span.start++)
		if (BIT(bytes[span.start] >> NT_MARK_BITS) & SYNC_TCODES &&
		    nt_ends_message(bytes[span.start - 1]) && is_sync(span, false))
			return span.start;
	return span.end;
}
