# SPDX-License-Identifier: GPL-2.0 OR MIT
# The programs that riscv.sh runs inside its guest.

RISCV_GUEST_PROGRAMS := build/selftests/guest/riscv/requests build/selftests/guest/riscv/requests-static

programs: $(RISCV_GUEST_PROGRAMS)

$(RISCV_GUEST_PROGRAMS): selftests/programs/requests.c
	@mkdir -p $(@D)
	riscv64-linux-gnu-gcc $(PROGRAM_CFLAGS) $(if $(filter %-static,$@),-static) -o $@ $<
