// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/base/scratch.h"
#include "tools/diff/spool.h"

#define PURPOSE "the paths of both runs"

int spool_open(struct spool *spool)
{
	*spool = (struct spool){ .fd = scratch_create(U64_MAX) };
	return spool->fd < 0 ? scratch_failed(PURPOSE) : 0;
}

void sequence_spill(struct sequence *sequence)
{
	struct spool *spool = sequence->spool;

	if (write_all(spool->fd, sequence->tail.items, sequence->tail.count)) {
		scratch_failed(PURPOSE);
		give_up();
	}
	*vec_push(&sequence->pages) = (struct spooled_page){ spool->size, sequence->tail.count };
	spool->size += sequence->tail.count;
	sequence->tail.count = 0;
}

bool sequence_refill(struct sequence_reader *reader)
{
	const struct sequence *sequence = reader->sequence;
	const struct spooled_page *page;

	if (reader->next_page > sequence->pages.count || !sequence->tail.count)
		return false;
	if (reader->next_page++ == sequence->pages.count) {
		reader->at = sequence->tail.items;
		reader->end = reader->at + sequence->tail.count;
		return true;
	}
	page = &sequence->pages.items[reader->next_page - 1];
	reader->buffer = reader->buffer ?: xcalloc(SPOOL_PAGE_SIZE, 1);
	if (pread(sequence->spool->fd, reader->buffer, page->size, (off_t)page->offset) !=
	    (ssize_t)page->size)
		die("cannot read back " PURPOSE ": %m");
	reader->at = reader->buffer;
	reader->end = reader->at + page->size;
	return true;
}

void sequence_free(struct sequence *sequence)
{
	vec_free(&sequence->pages);
	vec_free(&sequence->tail);
}
