// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * mapping-storm COUNT: maps its own program that often, at a real-time priority. A child renames a
 * file all the while, so on one CPU some mappings are made while it holds the kernel's rename lock.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAP_MICROSECONDS 3000

static int map_often(long count)
{
	int fd = open("/proc/self/exe", O_RDONLY);

	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }))
		return 1;
	while (count--) {
		usleep(NAP_MICROSECONDS);
		if (munmap(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 1))
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	pid_t child;
	int status;

	close(creat("one", 0600));
	child = fork();
	if (child < 0)
		return 1;
	if (!child) {
		while (!rename("one", "other") && !rename("other", "one"))
			;
		return 1;
	}
	status = map_often(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	kill(child, SIGKILL);
	wait(NULL);
	return status;
}
