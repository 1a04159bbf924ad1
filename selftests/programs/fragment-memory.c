// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * fragment-memory COMMAND...: runs it while one page in every 16 is held in a pipe, where the
 * kernel can neither move nor reclaim it. For a guest's root only.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define PAGE	    4096
#define SPACING	    16
#define SPARE_PAGES 20000
#define PIPE_SIZE   (128 << 20)
/* Enough for the guest's memory. */
#define NR_PIPES 8

static void make_pipe(int ends[2])
{
	if (pipe(ends) || fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE) < 0)
		err(1, "cannot make a pipe");
}

int main(int argc, char **argv)
{
	static char pages[(SPACING - 1) * PAGE];
	int held[2], freed[NR_PIPES][2];

	if (argc < 2)
		errx(2, "no command");
	make_pipe(held);
	for (int i = 0; i < NR_PIPES; i++)
		make_pipe(freed[i]);
	for (int i = 0; get_avphys_pages() > SPARE_PAGES; i++)
		if (write(held[1], pages, PAGE) < 0 ||
		    write(freed[i % NR_PIPES][1], pages, sizeof(pages)) < 0)
			err(1, "cannot fill the pipes");
	for (int i = 0; i < NR_PIPES; i++) {
		close(freed[i][0]);
		close(freed[i][1]);
	}
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
