// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * spin STEP...: a program to sample. Each step is one of
 *
 *	main=MS, thread=MS, child=MS	compute for that much CPU time, there
 *	waiter=MS			start a thread that computes after the next @FILE
 *	deep=MS				compute under twenty calls
 *	faults=N			touch that many new pages
 *	calls=N				call getsid() that many times
 *	+FILE, @FILE			create the file; wait for it
 *	poison				poison a page of its own, and print the page's number
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE_NUMBER_MASK ((1ULL << 55) - 1)

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static long cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void compute(long ms)
{
	for (long end = cpu_ms() + ms; cpu_ms() < end;)
		for (volatile int i = 0; i < 100000; i++)
			;
}

static void in_main(long ms)
{
	compute(ms);
}

static void *in_thread(void *ms)
{
	compute((long)ms);
	return NULL;
}

static void *in_waiter(void *ms)
{
	pthread_mutex_lock(&gate);
	compute((long)ms);
	return NULL;
}

static void in_child(long ms)
{
	compute(ms);
	_exit(0);
}

static void descend(int depth, long ms)
{
	if (depth)
		descend(depth - 1, ms);
	else
		compute(ms);
}

static char *new_pages(long count)
{
	size_t size = count * getpagesize();
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

static void touch_pages(long count)
{
	char *pages = new_pages(count);

	for (long i = 0; i < count; i++)
		pages[i * getpagesize()] = 1;
}

static void carry_on(int signal)
{
}

static void poison_page(void)
{
	int map = open("/proc/self/pagemap", O_RDONLY);
	char *page = new_pages(1);
	uint64_t entry;

	*page = 1;
	if (pread(map, &entry, sizeof(entry), (uintptr_t)page / getpagesize() * sizeof(entry)) < 0)
		exit(1);
	printf("%#llx %d\n", entry & PAGE_NUMBER_MASK, getpid());
	/* Later kernels send it at once. */
	signal(SIGBUS, carry_on);
	madvise(page, getpagesize(), MADV_HWPOISON);
}

static void await_file(const char *path)
{
	while (access(path, F_OK))
		usleep(2000);
	pthread_mutex_unlock(&gate);
}

int main(int argc, char **argv)
{
	pthread_t threads[argc];
	int nr_threads = 0;

	for (int i = 1; i < argc; i++) {
		char *value = argv[i], *step = strsep(&value, "=");
		long number = value ? strtol(value, NULL, 10) : 0;

		if (*step == '+')
			close(creat(step + 1, 0666));
		else if (*step == '@')
			await_file(step + 1);
		else if (!strcmp(step, "main"))
			in_main(number);
		else if (!strcmp(step, "thread"))
			pthread_create(&threads[nr_threads++], NULL, in_thread, (void *)number);
		else if (!strcmp(step, "waiter") && !pthread_mutex_lock(&gate))
			pthread_create(&threads[nr_threads++], NULL, in_waiter, (void *)number);
		else if (!strcmp(step, "child") && !fork())
			in_child(number);
		else if (!strcmp(step, "deep"))
			descend(20, number);
		else if (!strcmp(step, "faults"))
			touch_pages(number);
		else if (!strcmp(step, "poison"))
			poison_page();
		while (!strcmp(step, "calls") && number--)
			getsid(0);
	}
	while (nr_threads)
		pthread_join(threads[--nr_threads], NULL);
	while (wait(NULL) > 0)
		;
	return 0;
}
