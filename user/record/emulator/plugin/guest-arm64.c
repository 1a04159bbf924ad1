// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What an A64 instruction means to a trace unit. The decoder has its own table, in lib/isa/arm. */
#include "record/emulator/plugin/guest.h"

#define INSTRUCTION_SIZE 4

/* The signed count of instructions in the bits from @high down to @low. */
static uint64_t target_of(uint64_t address, uint32_t word, int high, int low)
{
	return address +
	       (int64_t)((int32_t)(word << (31 - high)) >> (31 - high + low)) * INSTRUCTION_SIZE;
}

static struct guest_instruction classify(const uint8_t *bytes, size_t size, uint64_t address,
					 const uint8_t *before)
{
	static const enum run_end by_register[8] = { RUN_INDIRECT_JUMP, RUN_INDIRECT_CALL,
						     RUN_RETURN };
	uint32_t word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24;

	switch (bytes[3]) {
	case 0x14 ... 0x17:
		return (struct guest_instruction){ RUN_JUMP, target_of(address, word, 25, 0) };
	case 0x94 ... 0x97:
		return (struct guest_instruction){ RUN_CALL, target_of(address, word, 25, 0) };
	case 0x34 ... 0x35:
	case 0xb4 ... 0xb5:
	case 0x54:
		return (struct guest_instruction){ RUN_CONDITIONAL,
						   target_of(address, word, 23, 5) };
	case 0x36 ... 0x37:
	case 0xb6 ... 0xb7:
		return (struct guest_instruction){ RUN_CONDITIONAL,
						   target_of(address, word, 18, 5) };
	case 0xd6 ... 0xd7:
		return (struct guest_instruction){ by_register[bytes[2] >> 5], 0 };
	default:
		break;
	}
	if ((word & ~0x1fffe0U) == 0xd4000001) /* SVC */
		return (struct guest_instruction){ RUN_FAR, 0 };
	if ((word | 0xf00) ==
	    0xd5033fdf) /* ISB, which is traced as a jump to the next instruction */
		return (struct guest_instruction){ RUN_JUMP, address + INSTRUCTION_SIZE };
	return (struct guest_instruction){ RUN_FALLS_THROUGH, 0 };
}

const struct guest guest_aarch64 = {
	.qemu_target = "aarch64",
	.pc_name = "pc",
	.sp_name = "sp",
	.link_name = "x30",
	.signal_frame = { .context = 128, .pc = 440, .sp = 432, .link = 424 },
	.register_reader = "aarch64_cpu_gdb_read_register",
	.pc_register = 32,
	.max_instruction_bytes = INSTRUCTION_SIZE,
	.classify = classify,
	.syscalls = GENERIC_SYSCALLS,
};
