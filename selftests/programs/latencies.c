// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * latencies CAUSE...: calls handle() 1,000 times, and makes some of the calls slow for each cause
 * that is named. Prints "CAUSE NUMBER" for those, counting from 1.
 */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define noinline __attribute__((noinline, used))

#define NR_CALLS  1000
#define PAGE_SIZE 4096
#define HOG_NS	  20000000

/* The data alone differs between calls, so that only the "branch" cause takes another way. */
struct request {
	int is_odd;
	int nr_items;
	int fd;
	int signal;
	char *page;
	struct timespec nap;
};

static volatile int sink;
static int own_tid;

static noinline void grind(int turns)
{
	while (turns--)
		sink++;
}

static noinline void weigh(void)
{
	grind(8);
}

static noinline void on_signal(int signal)
{
	grind(20000);
}

static noinline void rest(const struct request *request)
{
	nanosleep(&request->nap, NULL);
}

static noinline void handle(const struct request *request, int with_kernel)
{
	if (request->is_odd) /* the branch */
		grind(100000);
	for (int i = 0; i < request->nr_items; i++) /* the loop */
		weigh();
	syscall(SYS_tkill, own_tid, request->signal);
	if (!with_kernel)
		return;
	*request->page = 1;
	sink += (int)write(request->fd, "", 1);
	rest(request);
}

static long nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Takes the CPU from its parent whenever that writes to the pipe. */
static int start_hog(void)
{
	int ends[2], ready[2];
	char byte = 0;

	if (pipe(ends) || pipe(ready))
		abort();
	if (fork())
		return read(ready[0], &byte, 1) == 1 ? ends[1] : -1;
	close(ends[1]);
	prctl(PR_SET_NAME, "hog");
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) ||
	    write(ready[1], &byte, 1) != 1)
		abort();
	while (read(ends[0], &byte, 1) == 1)
		for (long start = nanoseconds(); nanoseconds() - start < HOG_NS;)
			grind(1000);
	_exit(0);
}

static int is_due(char **causes, const char *cause, int number, int every, int first)
{
	while (*causes && strcmp(*causes, cause) != 0)
		causes++;
	if (!*causes || number % every != first)
		return 0;
	printf("%s %d\n", cause, number);
	return 1;
}

int main(int argc, char **argv)
{
	char *pages = mmap(NULL, NR_CALLS * PAGE_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int null = open("/dev/null", O_WRONLY), hog = null, with_kernel = 0;

	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "preemption"))
			hog = start_hog();
		with_kernel |= !strcmp(argv[i], "preemption") || !strcmp(argv[i], "sleep");
	}
	own_tid = gettid();
	signal(SIGUSR1, on_signal);
	*pages = 1;
	for (int number = 1; number <= NR_CALLS; number++) {
		struct request request = {
			.is_odd = is_due(argv, "branch", number, 100, 37),
			.nr_items = is_due(argv, "loop", number, 250, 11) ? 400 : 4,
			.fd = is_due(argv, "preemption", number, 200, 150) ? hog : null,
			.signal = is_due(argv, "signal", number, 500, 73) ? SIGUSR1 : 0,
			.page = pages + PAGE_SIZE * is_due(argv, "fault", number, 1000, 500),
			/* Out of range, and so refused at once. */
			.nap.tv_nsec = is_due(argv, "sleep", number, 500, 99) ? HOG_NS : -1,
		};

		handle(&request, with_kernel);
	}
	return 0;
}
