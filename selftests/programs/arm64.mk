# SPDX-License-Identifier: GPL-2.0 OR MIT
# AArch64 builds of programs to trace, with signed returns and marked branch targets.

ARM64_PROGRAMS := $(addprefix build/selftests/programs/arm64/,flow flow-static nested-static uneven-static stacks)
ARM64_FLAGS := -mbranch-protection=standard

programs: $(ARM64_PROGRAMS)

build/selftests/programs/arm64/stacks: selftests/programs/stacks.cc
	@mkdir -p $(@D)
	aarch64-linux-gnu-g++ $(ARM64_FLAGS) -O2 -g -Wall -pthread -static -o $@ $<

build/selftests/programs/arm64/%-static: selftests/programs/%.c
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc $(ARM64_FLAGS) $(PROGRAM_CFLAGS) -static -o $@ $<

build/selftests/programs/arm64/%: selftests/programs/%.c
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc $(ARM64_FLAGS) $(PROGRAM_CFLAGS) -o $@ $<
