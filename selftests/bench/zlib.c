// SPDX-License-Identifier: GPL-2.0 OR MIT
/* zlib [ROUNDS]: compresses the start of its input, and expands it again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define SIZE (1 << 20)

static Bytef original[SIZE], packed[2 * SIZE], unpacked[SIZE];

int main(int argc, char **argv)
{
	uLong size = fread(original, 1, SIZE, stdin);
	uLongf packed_size = sizeof(packed), unpacked_size = SIZE;

	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--) {
		packed_size = sizeof(packed);
		if (compress(packed, &packed_size, original, size) != Z_OK ||
		    uncompress(unpacked, &unpacked_size, packed, packed_size) != Z_OK)
			return 1;
	}
	printf("%lu to %lu bytes\n", size, packed_size);
	return memcmp(original, unpacked, size) != 0;
}
