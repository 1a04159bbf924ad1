#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt gdb with more compilers and instruction sets.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/gdb.sh
. "$TOP/selftests/gdb.sh"

expect_both_routes() {
	build_walk "$@"
	record -- ./walk
	expect_route_as_live forwards
	expect_route_as_live backwards
}

test_gcc_optimised() {
	expect_both_routes gcc -Og -fno-inline -fcf-protection
}

test_gcc_without_plt() {
	expect_both_routes gcc -fno-plt
}

test_clang() {
	expect_both_routes clang -fuse-ld=lld
}

# The functions of each backtrace must be those of the native build; lines differ by compiler.
expect_native_functions() {
	local direction

	for direction in forwards backwards; do
		build_walk cc
		live_route $direction live
		build_walk "$1-gcc"
		QEMU_LD_PREFIX=/usr/$1 record -- ./walk
		traced_route $direction traced
		grep 'step:' live | sed 's/:[0-9]\+//g' | sort -u >expected
		grep 'step:' traced | sed 's/:[0-9]\+//g' | sort -u >found
		expect_same expected found
	done
}

test_riscv() {
	expect_native_functions riscv64-linux-gnu
}

test_arm() {
	expect_native_functions aarch64-linux-gnu
}

test_smashed_stack_with_clang() {
	expect_guilty_found clang -O2
}

run_tests
