// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Every way in which a process gains tasks and code: threads, fork, exec, dlopen and the vDSO.
 * Each task prints its pid and tid, and visits every CPU.
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NR_THREADS 3

static void on_signal(int number)
{
}

static void *work(void *unused)
{
	dprintf(STDOUT_FILENO, "pid=%d tid=%d\n", getpid(), gettid());
	for (int round = 0; round < 20; round++) {
		struct timespec now;
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(round % get_nprocs(), &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
		clock_gettime(CLOCK_MONOTONIC, &now);
		raise(SIGUSR1);
	}
	return NULL;
}

/* An exec from a thread that is not the first takes over the first one's ID. */
static void *exec_again(void *program)
{
	work(NULL);
	execl(program, program, "again", NULL);
	err(1, "%s", (char *)program);
}

static void call_into_library(void)
{
	void *library = dlopen("libm.so.6", RTLD_NOW);
	double (*cube_root)(double) = library ? dlsym(library, "cbrt") : NULL;

	if (!cube_root || cube_root(8) < 1)
		errx(1, "cannot use libm");
}

int main(int argc, char **argv)
{
	pthread_t threads[NR_THREADS];
	int status;

	signal(SIGUSR1, on_signal);
	if (argc > 1) {
		call_into_library();
		return 0;
	}
	if (!fork()) {
		work(NULL);
		pthread_create(&threads[0], NULL, exec_again, argv[0]);
		for (;;)
			pause();
	}
	for (int i = 0; i < NR_THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	work(NULL);
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	return wait(&status) < 0 || status;
}
