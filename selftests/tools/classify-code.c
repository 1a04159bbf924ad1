// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * classify-code LIBRARY: reads the addresses of instructions, and prints each with its kind and its
 * direct target. Fails if one runs into the next. In LIBRARY, addresses must be file offsets.
 */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/isa/isa.h"

static const char *const kinds[BRANCH_INVALID + 1] = {
	[BRANCH_JUMP] = "jump",	      [BRANCH_INDIRECT_JUMP] = "jump",
	[BRANCH_CALL] = "call",	      [BRANCH_INDIRECT_CALL] = "call",
	[BRANCH_RETURN] = "return",   [BRANCH_CONDITIONAL] = "conditional",
	[BRANCH_INVALID] = "invalid",
};

int main(int argc, char **argv)
{
	struct mapped_file file;
	enum code_mode mode;
	char line[32];

	if (argc != 2 || map_file(AT_FDCWD, argv[1], 0, &file) ||
	    !isa_mode_of_elf(((const Elf64_Ehdr *)file.data)->e_machine, true, &mode))
		die("name a 64-bit library");
	for (u64 end = 0; fgets(line, sizeof(line), stdin);) {
		u64 address = strtoull(line, NULL, 16);
		struct instruction insn =
			isa_decode(mode, file.data + address, file.size - address, 0);

		if (address < end)
			die("the instruction before %llx is too long", address);
		end = address + insn.length;
		printf("%llx %s ", address, kinds[insn.kind] ?: "plain");
		if (is_direct_branch(insn.kind) || insn.kind == BRANCH_CONDITIONAL)
			printf("%llx", end + insn.displacement);
		putchar('\n');
	}
	return 0;
}
