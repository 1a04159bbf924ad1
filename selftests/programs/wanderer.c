// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * wanderer STEP...: a program that is traced for a part of its life. It takes these steps in turn:
 *
 *	N		N calls of work()
 *	join=CGROUP	moves to the cgroup with that folder
 *	spawn=CGROUP	creates a child there, which takes the other steps
 *	name=NAME	renames the thread
 *	thread		creates a thread, which writes its ID to "tid" and takes the steps up to "main"
 *	map		maps this program's file a second time
 *	copy		calls leaf() there
 *	say=N		calls getpgid(N), for an ftrace event, and writes N to trace_marker
 *	nap		sleeps for a moment
 *	+FILE		creates FILE
 *	@FILE		waits until FILE exists
 *	!FILE		the same without sleeping
 */
#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAP_MICROSECONDS 20000
#define MAPPED_SIZE	 65536

static volatile int sink;
static char *volatile second_mapping;

__attribute__((noinline)) void work(void)
{
	sink++;
}

/* It uses no data, so it runs anywhere. */
__attribute__((noinline)) void leaf(void)
{
	asm volatile("");
}

static void call_copy(void)
{
	extern const char __ehdr_start[];
	void (*copy)(void) = (void *)(second_mapping + ((const char *)leaf - __ehdr_start));

	copy();
}

static int create(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0666);

	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void join(const char *cgroup)
{
	char path[4096];

	snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
	if (write(create(path), "0", 1) != 1)
		err(1, "%s", path);
}

static void spawn(const char *cgroup)
{
	struct clone_args arguments = { .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD };
	long child;
	int status;

	arguments.cgroup = open(cgroup, O_RDONLY);
	child = syscall(SYS_clone3, &arguments, sizeof(arguments));
	if (child < 0)
		err(1, "%s", cgroup);
	if (child)
		exit(wait(&status) < 0 || status);
}

static void say(const char *number)
{
	getpgid((pid_t)strtol(number, NULL, 10));
	if (write(create("/sys/kernel/tracing/trace_marker"), number, strlen(number)) < 0)
		err(1, "trace_marker");
}

static void take_step(const char *step)
{
	const char *value = strchr(step, '=') ? strchr(step, '=') + 1 : "";

	if (!strncmp(step, "join=", 5))
		join(value);
	else if (!strncmp(step, "spawn=", 6))
		spawn(value);
	else if (!strncmp(step, "name=", 5))
		prctl(PR_SET_NAME, value);
	else if (!strncmp(step, "say=", 4))
		say(value);
	else if (!strcmp(step, "nap"))
		usleep(NAP_MICROSECONDS);
	else if (!strcmp(step, "map"))
		second_mapping = mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
				      open("/proc/self/exe", O_RDONLY), 0);
	else if (!strcmp(step, "copy"))
		call_copy();
	else if (*step == '+')
		close(create(step + 1));
	while ((*step == '@' || *step == '!') && access(step + 1, F_OK))
		if (*step == '@')
			usleep(NAP_MICROSECONDS);
	for (long count = strtol(step, NULL, 10); count > 0; count--)
		work();
}

static void *run_thread(void *steps)
{
	dprintf(create("tid"), "%d\n", gettid());
	for (char **step = steps; strcmp(*step, "main") != 0; step++)
		take_step(*step);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread = 0;

	for (char **step = argv + 1; *step; step++) {
		if (strcmp(*step, "thread") != 0) {
			take_step(*step);
			continue;
		}
		pthread_create(&thread, NULL, run_thread, step + 1);
		while (strcmp(*step, "main") != 0)
			step++;
	}
	return thread ? pthread_join(thread, NULL) : 0;
}
