// SPDX-License-Identifier: GPL-2.0 OR MIT
/* process SCENE [ARGUMENT]...: things that a program may do to its process while it is traced. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096

typedef int code_fn(void);

static char **arguments;

/* Tests count the calls of this. */
__attribute__((noinline)) void landmark(void)
{
	asm volatile("");
}

static void show(void)
{
	char name[16];
	sigset_t blocked;

	prctl(PR_GET_NAME, name);
	printf("name %s\n", name);
	for (char **argument = arguments - 2; *argument; argument++)
		printf("argument [%s]\n", *argument);
	for (char **variable = environ; *variable; variable++)
		printf("variable [%s]\n", *variable);
	for (int fd = 0; fd < 100; fd++) {
		if (fcntl(fd, F_GETFD) >= 0)
			printf("descriptor %d\n", fd);
	}
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int number = 1; number <= SIGSYS; number++) {
		struct sigaction action;

		sigaction(number, NULL, &action);
		if (sigismember(&blocked, number) || action.sa_handler == SIG_IGN)
			printf("signal %d %s\n", number,
			       action.sa_handler == SIG_IGN ? "ignored" : "blocked");
	}
}

static void *run_arguments(void *unused)
{
	execv(arguments[0], arguments + 1);
	exit(errno);
}

/* exec PATH ARGV0 ARGUMENT...; the exit status of a failed exec is its errno. */
static void exec(void)
{
	run_arguments(NULL);
}

static void exec_from_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run_arguments, NULL);
	pause();
}

static void exec_descriptor(void)
{
	fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), arguments + 1, environ);
	exit(errno);
}

static void exec_bad_pointer(void)
{
	execv(arguments[0], (char *[]){ "name", (char *)PAGE, NULL });
	exit(errno);
}

static void exec_too_long(void)
{
	static char word[1 << 18];

	memset(word, 'x', sizeof(word) - 1);
	execv(arguments[0], (char *[]){ "name", word, NULL });
	exit(errno);
}

static void exec_after_tidying(void)
{
	closefrom(0);
	clearenv();
	if (!chdir("/"))
		exec();
}

static void spawn(void)
{
	pid_t child;

	posix_spawn(&child, arguments[0], NULL, NULL, arguments + 1, environ);
	wait(NULL);
	if (!vfork()) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		execv(arguments[0], arguments + 1);
		_exit(EXIT_FAILURE);
	}
	wait(NULL);
}

static void *visit_landmark(void *unused)
{
	landmark();
	return NULL;
}

/* many COUNT: that many threads, and as many processes. */
static void many(void)
{
	int count = (int)strtol(arguments[0], NULL, 10);

	for (int i = 0; i < count; i++) {
		if (!fork()) {
			landmark();
			_exit(EXIT_SUCCESS);
		}
		wait(NULL);
	}
	for (int i = 0; i < count; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, visit_landmark, NULL);
		pthread_join(thread, NULL);
	}
}

static atomic_long sleepers;

static void *sleep_on(void *unused)
{
	sleepers++;
	pause();
	return NULL;
}

/* Forks beside a second thread; the child then does as "many" does. */
static void fork_among_threads(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, sleep_on, NULL);
	if (fork())
		wait(NULL);
	else
		many();
}

/* crowd COUNT: that many further threads, all alive at once. */
static void crowd(void)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 16 * PAGE);
	for (long count = strtol(arguments[0], NULL, 10); count; count--) {
		if (pthread_create(&thread, &small, sleep_on, NULL))
			exit(EAGAIN);
	}
	while (sleepers < strtol(arguments[0], NULL, 10))
		usleep(1000);
}

static void ignore(int signal)
{
}

/* exec-in-a-storm COUNT: execs itself that often amid signals, and then plays "show". */
static void exec_in_a_storm(void)
{
	long count = strtol(arguments[0], NULL, 10);
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGWINCH };
	const struct timespec period = { .tv_nsec = 200000 };
	char fewer[24];
	timer_t timer;

	snprintf(fewer, sizeof(fewer), "%ld", count - 1);
	signal(SIGWINCH, ignore);
	timer_create(CLOCK_MONOTONIC, &event, &timer);
	timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
	execl("/proc/self/exe", "name", count ? "exec-in-a-storm" : "show", fewer, NULL);
	exit(errno);
}

static code_fn *_Atomic code_to_run;

static void *run_code_on_demand(void *unused)
{
	for (;;) {
		while (!code_to_run)
			;
		code_to_run();
		code_to_run = NULL;
	}
	return NULL;
}

/*
 * Maps each file in turn at one address, without a descriptor to spare and not executable at
 * first. The code runs in both threads, and the second makes no system call all the while.
 */
static void remap(void)
{
	void *place = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;

	pthread_create(&thread, NULL, run_code_on_demand, NULL);
	for (int turn = 0; arguments[turn]; turn++) {
		int fd = open(arguments[turn], O_RDONLY);

		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ fd + 1, fd + 1 });
		if (mmap(place, PAGE, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) != place ||
		    mprotect(place, PAGE, PROT_READ | PROT_EXEC))
			exit(errno);
		if (turn % 2)
			((code_fn *)place)();
		for (code_to_run = place; code_to_run;)
			usleep(100);
		if (!(turn % 2))
			((code_fn *)place)();
		close(fd);
	}
	printf("%lx\n", (unsigned long)place);
}

static void anonymous_code(void)
{
	unsigned char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*code = 0xc3; /* ret */
	((code_fn *)code)();
	getpid();
	landmark();
}

static void rename_self(void)
{
	prctl(PR_SET_NAME, arguments[0]);
}

static volatile sig_atomic_t interrupts;

static void count_interrupt(int signal)
{
	interrupts++;
}

/* Makes the file "waiting"; the exit status is the number of SIGINTs that then come together. */
static void count_interrupts(void)
{
	signal(SIGINT, count_interrupt);
	alarm(60);
	fclose(fopen("waiting", "w"));
	while (!interrupts)
		;
	usleep(300000);
	exit(interrupts);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = {
		{ "landmark", landmark },
		{ "show", show },
		{ "exec", exec },
		{ "exec-from-thread", exec_from_thread },
		{ "exec-descriptor", exec_descriptor },
		{ "exec-bad-pointer", exec_bad_pointer },
		{ "exec-too-long", exec_too_long },
		{ "exec-after-tidying", exec_after_tidying },
		{ "spawn", spawn },
		{ "many", many },
		{ "fork-among-threads", fork_among_threads },
		{ "crowd", crowd },
		{ "exec-in-a-storm", exec_in_a_storm },
		{ "remap", remap },
		{ "anonymous-code", anonymous_code },
		{ "rename", rename_self },
		{ "count-interrupts", count_interrupts },
	};

	arguments = argv + 2;
	for (size_t i = 0; argc >= 2 && i < sizeof(scenes) / sizeof(*scenes); i++) {
		if (!strcmp(argv[1], scenes[i].name)) {
			scenes[i].play();
			return EXIT_SUCCESS;
		}
	}
	return EXIT_FAILURE;
}
