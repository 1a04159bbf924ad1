// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/file.h"

#define MAX_IN_MEMORY (16 * MIB)

/* The default is not /tmp, because that is often a tmpfs, which uses memory. */
static const char *scratch_directory(void)
{
	const char *directory = getenv("TMPDIR");

	return directory && *directory ? directory : "/var/tmp";
}

int scratch_failed(const char *purpose)
{
	return fail("cannot keep %s in %s: %m; set TMPDIR to a folder with room", purpose,
		    scratch_directory());
}

int scratch_create(u64 most)
{
	__autofree char *path = xasprintf("%s/spt.XXXXXX", scratch_directory());
	int fd;

	if (most <= MAX_IN_MEMORY)
		return memfd_create("spt", MFD_CLOEXEC);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}
