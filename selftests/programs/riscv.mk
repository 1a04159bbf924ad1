# SPDX-License-Identifier: GPL-2.0 OR MIT
# RISC-V builds of programs to trace.

RISCV_PROGRAMS := $(addprefix build/selftests/programs/riscv/,flow flow-static nested-static branchy-static crashes-static uneven-static threads)

programs: $(RISCV_PROGRAMS)

build/selftests/programs/riscv/%-static: selftests/programs/%.c
	@mkdir -p $(@D)
	riscv64-linux-gnu-gcc $(PROGRAM_CFLAGS) -static -o $@ $<

build/selftests/programs/riscv/threads: selftests/programs/riscv/threads.c
	@mkdir -p $(@D)
	riscv64-linux-gnu-gcc $(PROGRAM_CFLAGS) -static -o $@ $<

build/selftests/programs/riscv/%: selftests/programs/%.c
	@mkdir -p $(@D)
	riscv64-linux-gnu-gcc $(PROGRAM_CFLAGS) -o $@ $<
