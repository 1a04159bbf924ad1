// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The example of Documentation/library.md. */
#include <spt.h>
#include <stdio.h>

static int fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

int main(void)
{
	struct spt *trace = spt_open(NULL);
	int failed;

	spt_start(trace);
	fibonacci(10);
	failed = spt_stop(trace) || spt_save(trace, "spt.data");
	if (failed)
		fprintf(stderr, "%s\n", spt_error());
	spt_close(trace);
	return failed;
}
