// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A few calls, nested in a known way. */
#define KEEP __attribute__((noinline))

static volatile int counter;

static KEEP void inner(void)
{
	counter++;
}

static KEEP void outer(void)
{
	inner();
	inner();
	counter++;
}

int main(void)
{
	while (counter < 9)
		outer();
	return 0;
}
