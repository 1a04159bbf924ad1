// SPDX-License-Identifier: GPL-2.0 OR MIT
/* mark-log NUMBER: in a guest, has the model note how far its log has come. */
#include <cpuid.h>
#include <stdlib.h>

#include "../rig/pt/mark.h"

int main(int argc, char **argv)
{
	unsigned int unused[4];

	__cpuid_count(MARK_LEAF, strtoul(argv[1], NULL, 10), unused[0], unused[1], unused[2],
		      unused[3]);
	return 0;
}
