// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A program to step through, live and in a trace. library.c may be a shared library. */
#include <setjmp.h>
#include <signal.h>
#include <string.h>

int apply(int (*function)(int), int count);

static volatile int total;
static const char greeting[] = "hello";
static jmp_buf escape;

static int factorial(int n)
{
	if (n < 2)
		return 1;
	return n * factorial(n - 1);
}

static inline __attribute__((always_inline)) void add(int amount)
{
	total += amount;
	total += factorial(2);
}

static int square(int n)
{
	add(n);
	return n * n;
}

static void handle(int number)
{
	total += number;
}

static __attribute__((noinline)) void give_up(void)
{
	longjmp(escape, 1);
}

static __attribute__((noinline)) void last(void)
{
	total++;
}

int main(int argc, char **argv)
{
	int local = 1234;

	total = factorial(3 + argc);
	for (int i = 0; i < 2; i++)
		total += apply(square, 2);
	total += local + greeting[argc];
	last();
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
	if (!setjmp(escape))
		give_up();
	return 0;
}
