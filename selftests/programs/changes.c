// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Code that changes or moves. Each piece is N one-byte no-ops and a return, so that any of them
 * fits the trace of any other, and only the right time tells them apart.
 *
 *   changes jit [dump] [map]   compiles 1, 2 and 3 at one address, then moves the last
 *   changes often              compiles and runs 1, 2 and 3 in turn, 300 times
 *   changes late-map           compiles 1 and 2 at one address, and only then writes a map
 *   changes patch              compiles 3, and patches it to 1 and to 2 without a new record
 *   changes recompile          compiles 1, 2 and 3, each of which another thread runs
 *   changes remap              maps 1 and 2 in turn while another thread runs them; prints which ran
 *   changes fork [run]         compiles 1, may run it, forks and replaces it; the child then runs 1
 *   changes move               maps 1 from a file, and moves it; a child puts 2 in its place
 *   changes threads            two named threads change CPUs, once the file "go" exists
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE  4096
#define HERE  ((char *)0x7000000)
#define THERE ((char *)0x7100000)

/* As the Linux tree's tools/perf/Documentation/jitdump-specification.txt has them. */
struct dump_header {
	uint32_t magic, version, size, machine, reserved, pid;
	uint64_t timestamp, flags;
};

struct dump_record {
	uint32_t kind, size;
	uint64_t timestamp;
	uint32_t pid, tid;
	uint64_t values[];
};

static FILE *dump, *map;

static size_t compile(char *code, int nops)
{
	memset(code, 0x90, nops);
	code[nops] = (char)0xc3;
	return nops + 1;
}

static void call(void *code)
{
	((void (*)(void))code)();
}

static void map_code(void *address, int flags, int fd)
{
	if (mmap(address, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | flags,
		 fd, 0) == MAP_FAILED)
		err(1, "mmap");
}

static FILE *create(const char *format)
{
	char path[64];

	snprintf(path, sizeof(path), format, getpid());
	return fopen(path, "w+");
}

static void open_dump(void)
{
	struct dump_header header = { 0x4a695444, 1, sizeof(header), 62, 0, getpid() };

	dump = create("jit-%d.dump");
	fwrite(&header, sizeof(header), 1, dump);
	fflush(dump);
	if (mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		err(1, "mmap");
}

/* Like real compilers, this leaves it to stdio when a record reaches the file. */
static void put_record(uint32_t kind, const uint64_t *values, size_t values_size, size_t more)
{
	struct dump_record record = { kind, sizeof(record) + values_size + more, 0, getpid(),
				      gettid() };
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	record.timestamp = now.tv_sec * 1000000000ULL + now.tv_nsec;
	fwrite(&record, sizeof(record), 1, dump);
	fwrite(values, values_size, 1, dump);
}

static void announce(int number, size_t size)
{
	uint64_t values[] = { (uintptr_t)HERE, (uintptr_t)HERE, size, number };
	char name[] = "dumped_N";

	name[strlen(name) - 1] = (char)('0' + number);
	if (map)
		dprintf(fileno(map), "%lx %zx mapped %d\n", (unsigned long)HERE, size, number);
	if (!dump)
		return;
	put_record(0, values, sizeof(values), sizeof(name) + size);
	fwrite(name, sizeof(name), 1, dump);
	fwrite(HERE, size, 1, dump);
}

static void jit(char **words)
{
	uint64_t move[] = { (uintptr_t)THERE, (uintptr_t)HERE, (uintptr_t)THERE, 4, 3 };

	for (; *words; words++) {
		if (!strcmp(*words, "dump"))
			open_dump();
		else
			map = create("/tmp/perf-%d.map");
	}
	printf("%d\n", getpid());
	map_code(HERE, MAP_ANONYMOUS, -1);
	map_code(THERE, MAP_ANONYMOUS, -1);
	for (int number = 1; number <= 3; number++) {
		announce(number, compile(HERE, number));
		call(HERE);
	}
	compile(THERE, 3);
	if (dump)
		put_record(1, move, sizeof(move), 0);
	call(THERE);
}

static void compile_often(void)
{
	open_dump();
	map_code(HERE, MAP_ANONYMOUS, -1);
	for (int i = 0; i < 900; i++) {
		announce(i % 3 + 1, compile(HERE, i % 3 + 1));
		call(HERE);
	}
}

static void map_at_exit(void)
{
	printf("%d\n", getpid());
	map_code(HERE, MAP_ANONYMOUS, -1);
	for (int number = 1; number <= 2; number++) {
		compile(HERE, number);
		call(HERE);
	}
	map = create("/tmp/perf-%d.map");
	announce(2, 3);
}

static void patch(void)
{
	open_dump();
	map_code(HERE, MAP_ANONYMOUS, -1);
	announce(3, compile(HERE, 3));
	call(HERE);
	compile(HERE, 1);
	call(HERE);
	mprotect(HERE, PAGE, PROT_READ | PROT_WRITE);
	compile(HERE, 2);
	mprotect(HERE, PAGE, PROT_READ | PROT_EXEC);
	call(HERE);
}

static atomic_int nr_compiled, nr_run;

/* It makes no system call, which would bring its clock up to that of the compiler. */
static void *run_each(void *unused)
{
	for (int number = 1; number <= 3; nr_run = number++) {
		while (nr_compiled < number)
			;
		call(HERE);
	}
	return NULL;
}

static void recompile(void)
{
	pthread_t runner;

	open_dump();
	map_code(HERE, MAP_ANONYMOUS, -1);
	pthread_create(&runner, NULL, run_each, NULL);
	for (int number = 1; number <= 3; number++) {
		announce(number, compile(HERE, number));
		for (nr_compiled = number; nr_run < number;)
			sched_yield();
	}
	pthread_join(runner, NULL);
}

/* The child runs the first function after its parent has replaced it. */
static void fork_compiler(int runs_first)
{
	int replaced[2];
	char byte = 0;

	open_dump();
	map_code(HERE, MAP_ANONYMOUS, -1);
	announce(1, compile(HERE, 1));
	if (runs_first)
		call(HERE);
	if (pipe(replaced))
		err(1, "pipe");
	if (!fork()) {
		if (read(replaced[0], &byte, 1) == 1)
			call(HERE);
		_exit(0);
	}
	announce(2, compile(HERE, 2));
	call(HERE);
	if (write(replaced[1], &byte, 1) == 1)
		wait(NULL);
}

static void map_file(void *address, const char *path, int nops)
{
	int fd = open(path, O_RDWR | O_CREAT, 0700);
	char code[PAGE] = {};

	compile(code, nops);
	if (write(fd, code, sizeof(code)) < 0)
		err(1, "%s", path);
	map_code(address, 0, fd);
}

static void move(void)
{
	map_file(HERE, "first piece", 1);
	call(HERE);
	if (mremap(HERE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, THERE) != THERE)
		err(1, "mremap");
	call(THERE);
	if (!fork()) {
		call(THERE);
		map_file(THERE, "second piece (new)", 2);
		call(THERE);
		_exit(0);
	}
	wait(NULL);
	call(THERE);
}

#define NR_REMAPS 40

static void *run_until_done(void *unused)
{
	for (int last = 0, ran; nr_compiled < NR_REMAPS; last = ran) {
		ran = ((int (*)(void))HERE)();
		if (ran != last)
			printf("%d\n", ran);
		nr_run = ran;
	}
	return NULL;
}

/* These two pieces begin with a no-op or two, and then return their number. */
static void remap(void)
{
	static const char pieces[2][PAGE] = { "\x90\xb8\1\0\0\0\xc3", "\x90\x90\xb8\2\0\0\0\xc3" };
	int fd = open("pieces", O_RDWR | O_CREAT, 0700);
	pthread_t runner;

	if (write(fd, pieces, sizeof(pieces)) < 0)
		err(1, "pieces");
	for (int turn = 0; turn < NR_REMAPS; nr_compiled = ++turn) {
		if (mmap(HERE, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd,
			 turn % 2 * PAGE) == MAP_FAILED)
			err(1, "mmap");
		if (!turn)
			pthread_create(&runner, NULL, run_until_done, NULL);
		while (nr_run != turn % 2 + 1)
			sched_yield();
	}
	pthread_join(runner, NULL);
}

#define WORK(name)                                       \
	static __attribute__((noinline)) void name(void) \
	{                                                \
		__asm__ volatile("");                    \
	}

WORK(left_work)
WORK(right_work)

static void *roam(void *side)
{
	prctl(PR_SET_NAME, side);
	close(creat(side, 0600));
	while (access("go", F_OK))
		usleep(20000);
	for (int turn = 0; turn < 6; turn++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(turn % 2, &cpus);
		sched_setaffinity(0, sizeof(cpus), &cpus);
		(strcmp(side, "left") ? right_work : left_work)();
	}
	return NULL;
}

static void threads(void)
{
	pthread_t other;

	pthread_create(&other, NULL, roam, "right");
	roam("left");
	pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2,
		     "usage: changes jit|often|late-map|patch|recompile|remap|fork|move|threads");
	if (!strcmp(argv[1], "jit"))
		jit(argv + 2);
	else if (!strcmp(argv[1], "often"))
		compile_often();
	else if (!strcmp(argv[1], "late-map"))
		map_at_exit();
	else if (!strcmp(argv[1], "patch"))
		patch();
	else if (!strcmp(argv[1], "recompile"))
		recompile();
	else if (!strcmp(argv[1], "remap"))
		remap();
	else if (!strcmp(argv[1], "fork"))
		fork_compiler(argc > 2);
	else if (!strcmp(argv[1], "move"))
		move();
	else
		threads();
	return 0;
}
