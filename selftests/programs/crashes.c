// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * crashes HOW [main | thread | child]
 *
 * Dies in that way and place, while two other threads spin and one sleeps. Tests find the lines of
 * a backtrace by the comments on them.
 */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SMALL_STACK (256 << 10)

static const char *how;
static atomic_int nr_started;
static int *volatile nowhere;
static void (*volatile no_function)(void);
static volatile int zero;

static void *spin(void *unused)
{
	for (nr_started++;;)
		zero = 0;
	return NULL;
}

static void *rest(void *unused)
{
	for (nr_started++;;)
		pause();
	return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): that is how it dies */
static __attribute__((noinline)) int descend(int depth)
{
	return depth < 0 ? 0 : descend(depth + 1) + zero;
}

static void give_up(int signal)
{
	abort();
}

static int is(const char *name)
{
	return !strcmp(how, name);
}

static __attribute__((noinline)) void die(void)
{
	int *empty = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);

	printf("%d\n", gettid());
	fflush(stdout);
	if (is("handler"))
		signal(SIGSEGV, give_up);
	if (is("store") || is("handler"))
		*nowhere = 1; /* store handler */
	if (is("null"))
		no_function(); /* null */
	assert(!is("assert")); /* assert */
	if (is("bus"))
		zero = *empty; /* bus */
	if (is("divide"))
		zero = nr_started / zero; /* divide */
	if (is("illegal"))
		__builtin_trap(); /* illegal */
	if (is("overflow"))
		zero = descend(0); /* overflow */
	if (is("exit"))
		exit(0);
	for (;;)
		pause(); /* wait */
}

static void *run(void *unused)
{
	die(); /* run */
	return NULL;
}

int main(int argc, char **argv)
{
	const char *where = argc > 2 ? argv[2] : "";
	pthread_attr_t attributes;
	pthread_t thread;
	int status;

	how = argv[1];
	if (!strcmp(where, "child") && fork())
		return wait(&status) < 0;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK);
	if (*where) {
		pthread_create(&thread, &attributes, rest, NULL);
		pthread_create(&thread, &attributes, spin, NULL);
		pthread_create(&thread, &attributes, spin, NULL);
		while (nr_started < 3)
			usleep(100);
	}
	if (strcmp(where, "thread") != 0)
		return !run(NULL);
	pthread_create(&thread, &attributes, run, NULL);
	return pthread_join(thread, NULL);
}
