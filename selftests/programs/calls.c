// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Scenes whose call trace is known. Each function scene_* plays once. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#define noinline __attribute__((noinline, used))

static volatile int sink;
static jmp_buf landing;
static sigjmp_buf signal_landing;

void jumps_twice(void);

asm(".pushsection .text\n"
    "jumps_twice: nop; jmp jumps_once\n"
    "jumps_once: nop; nop; jmp leaf\n"
    ".popsection");

static noinline void leaf(void)
{
	sink++;
}

static noinline void scene_tail(void)
{
	jumps_twice();
	leaf();
}

static noinline void scene_plt(void)
{
	getppid();
	getppid();
}

static noinline void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	sink++;
}

static noinline void scene_recursion(void)
{
	recurse(2);
}

static noinline void scene_deep(void)
{
	recurse(300);
	leaf();
}

static noinline void handler(int signal)
{
	leaf();
	if (sink < 0)
		siglongjmp(signal_landing, 1);
}

static noinline void trap(void)
{
	asm volatile("nop; int3; nop");
}

static noinline void scene_signal(void)
{
	signal(SIGTRAP, handler);
	trap();
	leaf();
}

static noinline void scene_siglongjmp(void)
{
	sink = -9;
	if (!sigsetjmp(signal_landing, 1))
		trap();
	leaf();
}

static noinline void dive(int depth)
{
	if (depth)
		dive(depth - 1);
	else if (sink)
		longjmp(landing, 1);
	sink++;
}

static noinline void scene_longjmp(void)
{
	for (volatile int round = 0; round < 2; round++) {
		if (!setjmp(landing))
			dive(1);
		leaf();
	}
}

static noinline void *scene_thread(void *unused)
{
	for (int i = 0; i < 500; i++)
		recurse(1);
	return NULL;
}

int main(void)
{
	pthread_t threads[2];

	scene_tail();
	scene_plt();
	scene_recursion();
	scene_deep();
	scene_signal();
	scene_siglongjmp();
	scene_longjmp();
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, scene_thread, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
