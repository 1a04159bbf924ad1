#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Call stacks of programs from real toolchains, against those that the stack pointer shows.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/oracle/oracle.sh
. "$TOP/selftests/oracle/oracle.sh"

check_build() {
	build_program "$1"
	expect_true_stacks "$1" "./$1"
	# The quick way through the trace must find what the careful one does.
	spt report --json >quick
	spt report --json --depth 100000 -j1 >careful
	expect_same quick careful
}

for build in $(toolchain_builds); do
	eval "test_${build//[-+]/_}() { check_build $build; }"
done
run_tests
