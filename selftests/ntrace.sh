# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of N-Trace, after lib.sh.

# build_bare XLEN SEED [OPTION]: makes "bare" from programs/riscv/bare.c, and QEMU's "log" of its run.
build_bare() {
	local abi=lp64

	(($1 == 64)) || abi=ilp32
	# shellcheck disable=SC2016 # the symbol's name
	riscv64-linux-gnu-gcc -O1 -march="rv$1imac" -mabi=$abi -DSEED="$2" -nostdlib -static -fno-pie \
		-no-pie -Wl,--defsym='__global_pointer$=0' "${@:3}" \
		-o bare "$TOP/selftests/programs/riscv/bare.c"
	QEMU_SINGLESTEP=1 QEMU_ONE_INSN_PER_TB=1 "qemu-riscv$1" -d exec,nochain -D /dev/stdout ./bare |
		sed -nE 's|^Trace [^/]*/0*([0-9a-f]+)/.*|\1|p' >log
}

# assemble ARCH: standard input becomes the ELF file "program", with its text at address 0.
assemble() {
	local emulation=elf64lriscv

	[[ $1 == rv64* ]] || emulation=elf32lriscv
	riscv64-linux-gnu-as -march="$1" -mno-relax -o program.o
	riscv64-linux-gnu-ld -m $emulation -Ttext=0 -e 0 -o program program.o
}

# message TCODE FIELD...: its bytes. A field is WIDTH:VALUE, or VALUE if it is a variable one.
message() {
	local field bits=$1 width=6 text=''

	for field in "${@:2}"; do
		((bits |= ${field#*:} << width)) || :
		if [[ $field == *:* ]]; then
			((width += ${field%:*}))
			continue
		fi
		for ((width++; width > 6 || bits >> 6; width -= 6, bits >>= 6)); do
			printf -v text '%s\\x%02x' "$text" $(((bits & 63) << 2))
		done
		printf -v text '%s\\x%02x' "$text" $((bits << 2 | 1))
		bits=0 width=0
	done
	printf -v text '%s%02x' "${text%??}" $((0x${text: -2} | 3))
	printf '%b' "$text"
}

# start ADDRESS [TIME], stop COUNT [HISTORY]: leaving and entering debug mode.
start() {
	message 9 4:3 0 $(($1 >> 1)) "${@:2}"
}

stop() {
	message 33 4:0 2:$(($# - 1)) "$@"
}
