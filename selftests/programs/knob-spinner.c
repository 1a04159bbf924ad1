// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * knob-spinner COUNT [KNOB]: makes COUNT indirect calls, a few bytes of trace each. With KNOB, it
 * writes 1 there before and 0 after, so that the trace ends in its own code.
 */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void turn_knob(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY);

	if (write(fd, value, 1) != 1)
		err(1, "%s", path);
	close(fd);
}

static unsigned long halve(unsigned long number)
{
	return number / 2;
}

static unsigned long triple(unsigned long number)
{
	return 3 * number + 1;
}

int main(int argc, char **argv)
{
	static unsigned long (*volatile steps[])(unsigned long) = { halve, triple };
	unsigned long number = 1;

	if (argc < 2)
		errx(2, "usage: knob-spinner COUNT [KNOB]");
	if (argv[2])
		turn_knob(argv[2], "1");
	for (unsigned long count = strtoul(argv[1], NULL, 10); count; count--)
		number = number > 1 ? steps[number % 2](number) : count;
	if (argv[2])
		turn_knob(argv[2], "0");
	return 0;
}
