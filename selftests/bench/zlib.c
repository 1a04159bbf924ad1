// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The zlib workload: compresses the start of its input, and expands it again. */
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define SIZE (1 << 20)

static Bytef original[SIZE], packed[2 * SIZE], unpacked[SIZE];

int main(void)
{
	uLong size = fread(original, 1, SIZE, stdin);
	uLongf packed_size = sizeof(packed), unpacked_size = SIZE;

	if (compress(packed, &packed_size, original, size) != Z_OK ||
	    uncompress(unpacked, &unpacked_size, packed, packed_size) != Z_OK)
		return 1;
	printf("%lu to %lu bytes\n", size, packed_size);
	return memcmp(original, unpacked, size) != 0;
}
