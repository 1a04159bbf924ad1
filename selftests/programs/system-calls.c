// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * system-calls FILE: prints its process ID, and makes 1,000 calls that its start-up does not.
 * system-calls: blocks in a read for a second or more, and prints how many nanoseconds that took.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 200

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC_RAW, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int is_asleep(pid_t pid)
{
	char text[256] = "";
	FILE *file;

	sprintf(text, "/proc/%d/stat", pid);
	file = fopen(text, "r");
	if (!file || !fgets(text, sizeof(text), file))
		_exit(1);
	fclose(file);
	return strstr(text, ") S ") != NULL;
}

static int block_in_read(void)
{
	long long start;
	int ends[2];
	char byte;

	if (pipe(ends))
		return 1;
	if (!fork()) {
		while (!is_asleep(getppid()))
			usleep(1000);
		sleep(1);
		_exit(write(ends[1], "", 1) != 1);
	}
	start = now();
	return read(ends[0], &byte, 1) != 1 || printf("%lld\n", now() - start) < 0;
}

int main(int argc, char **argv)
{
	char text[64] = "";
	struct iovec part = { text, sizeof(text) };

	if (argc < 2)
		return block_in_read();
	if (printf("%d\n", getpid()) < 0 || fflush(stdout))
		return 2;
	for (int i = 0; i < ROUNDS; i++) {
		int fd = openat(AT_FDCWD, argv[1], O_RDWR | O_CREAT, 0600);

		if (writev(fd, &part, 1) < 0 || pread(fd, text, sizeof(text), 0) < 0 ||
		    fchmod(fd, 0600) || close(fd))
			return 1;
	}
	return 0;
}
