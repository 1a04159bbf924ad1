// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Overwrites its return address, and all of the stack around it. */
#include <string.h>

static volatile size_t size = 256;

static __attribute__((noinline)) void guilty(void)
{
	char *volatile frame = __builtin_frame_address(0);

	memset(frame, 'A', size);
	size = 0;
}

static __attribute__((noinline)) int innocent(void)
{
	guilty();
	return !size;
}

int main(void)
{
	return innocent() + 1;
}
