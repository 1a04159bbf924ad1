// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>

#include "base/file.h"
#include "base/message.h"
#include "diff/spool.h"

#define REMEDY "; set TMPDIR to a folder with room for about three times the traces"

int spool_open(struct spool *spool)
{
	const char *folder = getenv("TMPDIR") ?: P_tmpdir;
	__autofree char *path = xasprintf("%s/spt-diff.XXXXXX", folder);

	*spool = (struct spool){ .fd = mkostemp(path, O_CLOEXEC), .folder = folder };
	if (spool->fd < 0)
		return fail("cannot make a file in %s: %m" REMEDY, folder);
	unlink(path);
	return 0;
}

void sequence_spill(struct sequence *sequence)
{
	struct spool *spool = sequence->spool;

	if (write_all(spool->fd, sequence->tail.items, sequence->tail.count))
		die("cannot write to a file in %s: %m" REMEDY, spool->folder);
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
		die("cannot read back a file in %s: %m", sequence->spool->folder);
	reader->at = reader->buffer;
	reader->end = reader->at + page->size;
	return true;
}

void sequence_free(struct sequence *sequence)
{
	vec_free(&sequence->pages);
	vec_free(&sequence->tail);
}
