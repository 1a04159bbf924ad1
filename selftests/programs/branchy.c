// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Two runs that part at a known line, and calls of known number and length.
 *
 *   branchy NUMBER [SCENE]...
 *
 * The SCENEs, in the order given: "judge" checks NUMBER, "signals" does so under a timer, "threads"
 * in the second of three threads, "table" calls one of two functions by it, "restart" waits for
 * NUMBER signals, "calls" makes NUMBER short calls and three slow ones, "deep" recurses NUMBER deep,
 * "names" calls functions with awkward names, and "where" prints where the code is.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define noinline __attribute__((noinline))

#define LIMIT	   2
#define SLOW_TURNS 20000

static volatile long sink;
static volatile sig_atomic_t nr_signals;
static long number;

static noinline void quick(void)
{
	sink++;
}

static noinline void slow(void)
{
	for (int i = 0; i < SLOW_TURNS; i++)
		sink++;
}

static noinline void accept_value(void)
{
	quick();
	sink++;
}

static noinline void reject_value(void)
{
	for (int i = 0; i < 3; i++)
		quick();
}

static inline __attribute__((always_inline)) void check(long value)
{
	if (value > LIMIT) /* the runs part here */
		reject_value();
	else
		accept_value();
	sink++;
}

static noinline void *judge(void *value)
{
	slow();
	check((long)value); /* check is called here */
	return NULL;
}

static void scene_judge(void)
{
	judge((void *)number); /* judge is called here */
	sink++;
}

static void on_signal(int signal)
{
	if (nr_signals++ % 2)
		quick();
}

/* The handler runs at other places, and another number of times, in each run. */
static void scene_signals(void)
{
	struct timeval interval = { .tv_usec = 2000 };

	signal(SIGALRM, on_signal);
	setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL);
	for (int i = 0; i < 50; i++)
		slow();
	scene_judge();
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
}

static int waking_pipe[2];

static void wake_at_last(int signal)
{
	if (++nr_signals == number)
		sink = write(waking_pipe[1], "", 1);
}

/* The read is restarted once for each signal. */
static void scene_restart(void)
{
	struct timeval interval = { .tv_usec = 20000 };
	char byte;

	signal(SIGALRM, wake_at_last);
	sink = pipe(waking_pipe);
	setitimer(ITIMER_REAL, &(struct itimerval){ interval, interval }, NULL);
	sink = read(waking_pipe[0], &byte, 1);
	setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
}

static void scene_threads(void)
{
	long values[] = { 0, number, LIMIT + 1 };
	pthread_t threads[3];

	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, judge, (void *)values[i]);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

static void scene_table(void)
{
	static void (*const volatile table[])(void) = { accept_value, reject_value };

	table[number > LIMIT](); /* the table is used here */
	sink++;
}

static void scene_calls(void)
{
	for (int round = 0; round < 4; round++) {
		for (long i = 0; i < number / 4; i++)
			quick();
		if (round < 3)
			slow();
	}
}

static noinline void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		for (int i = 0; i < 10; i++)
			slow();
	sink++;
}

static void scene_deep(void)
{
	descend(number);
}

/* Each has the name that follows it in the symbol table. */
static noinline void closing_tag(void) __asm__("\"</script><img src=x onerror=window.ran=1>\"");
static noinline void comment(void) __asm__("\"<!--<script>;&amp; 'x'\"");

static void closing_tag(void)
{
	slow();
	sink++;
}

static void comment(void)
{
	sink++;
}

static void scene_names(void)
{
	closing_tag();
	comment();
}

static void scene_where(void)
{
	printf("%p %p\n", judge, printf);
}

static const struct scene {
	const char *name;
	void (*play)(void);
} scenes[] = {
	{ "judge", scene_judge }, { "signals", scene_signals }, { "threads", scene_threads },
	{ "table", scene_table }, { "calls", scene_calls },	{ "deep", scene_deep },
	{ "names", scene_names }, { "where", scene_where },	{ "restart", scene_restart },
};

int main(int argc, char **argv)
{
	number = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	for (int i = 2; i < argc; i++)
		for (size_t j = 0; j < sizeof(scenes) / sizeof(scenes[0]); j++)
			if (!strcmp(argv[i], scenes[j].name))
				scenes[j].play();
	return 0;
}
