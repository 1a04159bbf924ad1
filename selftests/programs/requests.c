// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * requests STEP...: a program whose traces are easy to check. It takes these steps in turn:
 *
 *	N	N quick calls of handle()
 *	a b c	a slow call of handle(), which calls slow_a(), slow_b() or slow_c()
 *	spin=N	N indirect calls
 *	ppid	calls getppid()
 *	mark=T	writes T to ftrace's trace_marker
 *	crash	calls doom(), which faults
 *	yield	gives up a real-time priority
 *	+FILE	creates FILE
 *	@FILE	waits until FILE exists
 */
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SLOW_MICROSECONDS 600000
#define NAP_MICROSECONDS  20000

#define __distinct __attribute__((noinline))

static volatile int sink;
static int *volatile nowhere;

static __distinct void quick(void)
{
	sink++;
}

static __distinct void slow_a(void)
{
	usleep(SLOW_MICROSECONDS);
}

static __distinct void slow_b(void)
{
	usleep(SLOW_MICROSECONDS);
}

static __distinct void slow_c(void)
{
	usleep(SLOW_MICROSECONDS);
}

static __distinct void handle(void (*work)(void))
{
	work();
	sink++;
}

static __distinct void after_slow_call(void)
{
	sink++;
}

static __distinct void doom(void)
{
	*nowhere = 1;
}

static __distinct void spin(long count)
{
	void (*volatile work)(void) = quick;

	while (count--)
		work();
}

static __distinct void before_mark(void)
{
	sink++;
}

static __distinct void after_mark(void)
{
	sink--;
}

static __distinct void mark(const char *text)
{
	int fd = open("/sys/kernel/tracing/trace_marker", O_WRONLY);
	size_t length = strlen(text);

	before_mark();
	if (write(fd, text, length) < 0)
		exit(1);
	after_mark();
	close(fd);
}

static void take_step(const char *step)
{
	static void (*const slow[])(void) = { slow_a, slow_b, slow_c };

	if (*step == '+') {
		close(creat(step + 1, 0600));
	} else if (*step == '@') {
		while (access(step + 1, F_OK))
			usleep(NAP_MICROSECONDS);
	} else if (!strncmp(step, "spin=", strlen("spin="))) {
		spin(strtol(step + strlen("spin="), NULL, 10));
	} else if (!strncmp(step, "mark=", strlen("mark="))) {
		mark(step + strlen("mark="));
	} else if (!strcmp(step, "ppid")) {
		getppid();
	} else if (!strcmp(step, "yield")) {
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	} else if (!strcmp(step, "crash")) {
		doom();
	} else if (*step >= 'a' && *step <= 'c') {
		handle(slow[*step - 'a']);
		after_slow_call();
	} else {
		for (long count = strtol(step, NULL, 10); count; count--)
			handle(quick);
	}
}

int main(int argc, char **argv)
{
	while (*++argv)
		take_step(*argv);
	return 0;
}
