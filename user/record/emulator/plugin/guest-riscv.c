// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/guest.h"
#include "record/emulator/riscv-branch.h"

static struct guest_instruction classify(const uint8_t *bytes, size_t size, uint64_t address,
					 const uint8_t *before)
{
	static const enum run_end ends[] = {
		[RISCV_NOT_BRANCH] = RUN_FALLS_THROUGH,
		[RISCV_CONDITIONAL] = RUN_CONDITIONAL,
		[RISCV_JUMP] = RUN_JUMP,
		[RISCV_CALL] = RUN_CALL,
		[RISCV_INDIRECT_JUMP] = RUN_INDIRECT_JUMP,
		[RISCV_INDIRECT_CALL] = RUN_INDIRECT_CALL,
		[RISCV_RETURN] = RUN_RETURN,
		[RISCV_SWAP] = RUN_SWAP,
		[RISCV_TRAP_RETURN] = RUN_TRAP,
		[RISCV_ECALL] = RUN_TRAP,
		[RISCV_EBREAK] = RUN_TRAP,
	};
	struct riscv_branch branch = riscv_classify(bytes, RISCV_RV64);
	enum run_end end = ends[branch.kind];

	if (before && branch.target_register &&
	    branch.target_register == riscv_classify(before, RISCV_RV64).constant_register) {
		if (end == RUN_INDIRECT_JUMP)
			end = RUN_CONSTANT_JUMP;
		else if (end == RUN_INDIRECT_CALL)
			end = RUN_CONSTANT_CALL;
	}
	return (struct guest_instruction){ end, address + branch.displacement };
}

const struct guest guest_riscv64 = {
	.qemu_target = "riscv64",
	.pc_name = "pc",
	.sp_name = "sp",
	.link_name = "ra",
	.signal_frame = { .context = 128, .pc = 176, .sp = 192, .link = 184 },
	.register_reader = "riscv_cpu_gdb_read_register",
	.pc_register = 32,
	.max_instruction_bytes = 4,
	.classify = classify,
	.syscalls = GENERIC_SYSCALLS,
};
