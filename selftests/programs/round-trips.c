// SPDX-License-Identifier: GPL-2.0 OR MIT
/* round-trips COUNT: a process calls ask() that often, and its child answer(), over two pipes. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define __distinct __attribute__((noinline))

static int questions[2], answers[2];

static __distinct int ask(void)
{
	char byte = 0;

	return write(questions[1], &byte, 1) == 1 && read(answers[0], &byte, 1) == 1;
}

static __distinct int answer(void)
{
	char byte;

	return read(questions[0], &byte, 1) == 1 && write(answers[1], &byte, 1) == 1;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	pid_t child;

	if (pipe(questions) || pipe(answers))
		return 1;
	child = fork();
	while (child >= 0 && count && (child ? ask() : answer()))
		count--;
	wait(NULL);
	return count != 0;
}
