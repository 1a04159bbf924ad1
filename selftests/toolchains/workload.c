// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What C programs do to their stacks: callbacks, tail calls, long jumps, signals, threads, forks. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile unsigned long sink;

static inline unsigned long stir(unsigned long value)
{
	return value * 2654435761U >> 7 ^ value;
}

static inline void consume(unsigned long value)
{
	sink += stir(value);
}

static NOINLINE __attribute__((cold)) void complain(int value)
{
	char text[32];

	consume(snprintf(text, sizeof(text), "%d %g", value, value / 3.0));
}

static NOINLINE int checksum(const char *text)
{
	int sum = 0;

	for (; *text; text++) {
		if (__builtin_expect(*text == '7', 0)) {
			complain(sum);
			sum ^= (int)strlen(text);
		}
		sum += *text;
	}
	return sum;
}

static NOINLINE int format(int value)
{
	static __thread char text[32];

	snprintf(text, sizeof(text), "%d", value);
	return checksum(text);
}

static NOINLINE int scale(int value)
{
	return format(value * 3);
}

static NOINLINE int is_odd(unsigned int number);

static NOINLINE int is_even(unsigned int number)
{
	sink++;
	return number ? is_odd(number - 1) : scale(1);
}

static NOINLINE int is_odd(unsigned int number)
{
	sink--;
	return number ? is_even(number - 1) : 0;
}

static int by_value(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static NOINLINE void sort_some(int seed)
{
	int *values = malloc(24 * sizeof(*values));

	for (int i = 0; i < 24; i++)
		values[i] = (int)(stir(seed + i) % 1000);
	qsort(values, 24, sizeof(*values), by_value);
	consume(scale(values[3]));
	free(values);
}

/* Every level may be jumped to, and all call setjmp() at one place. */
static NOINLINE void descend(jmp_buf **levels, int depth, int target)
{
	jmp_buf here;

	levels[depth] = &here;
	if (setjmp(here))
		consume(scale(depth));
	else if (depth == 5)
		longjmp(*levels[target], 1);
	else
		descend(levels, depth + 1, target);
	levels[depth] = NULL;
	consume(format(depth));
}

static __thread sigjmp_buf *way_out;

static void on_signal(int number)
{
	consume(is_even(number));
	if (number == SIGUSR2)
		siglongjmp(*way_out, 1);
}

static NOINLINE void signal_self(int number)
{
	sigjmp_buf here;
	sigset_t timer;

	/* In the few instructions after musl's jump, no unwinder could tell the stack. */
	sigemptyset(&timer);
	sigaddset(&timer, SIGVTALRM);
	pthread_sigmask(SIG_BLOCK, &timer, NULL);
	way_out = &here;
	if (!sigsetjmp(here, 1))
		raise(number);
	way_out = NULL;
	pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
}

static NOINLINE void spawn(int round)
{
	/* NOLINTNEXTLINE(clang-analyzer-*fork): it is what is tested */
	pid_t child = round % 2 ? vfork() : fork();

	if (!child)
		_exit(is_odd(20 + round)); /* NOLINT(clang-analyzer-unix.Vfork) */
	waitpid(child, NULL, 0);
}

static void *work(void *argument)
{
	void (*volatile sort)(int) = sort_some;
	jmp_buf *levels[6];

	for (int round = 0; round < 40; round++) {
		sort(round);
		descend(levels, 0, round % 5);
		consume(is_even(round));
		signal_self(round % 2 ? SIGUSR1 : SIGUSR2);
	}
	if (argument)
		pthread_exit(NULL);
	return NULL;
}

int main(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct itimerval often = { { 0, 2000 }, { 0, 2000 } };
	pthread_t threads[2];

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	sigaction(SIGVTALRM, &action, NULL);
	for (int round = 0; round < 4; round++)
		spawn(round);
	setitimer(ITIMER_VIRTUAL, &often, NULL);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, i ? threads : NULL);
	work(NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
