#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# RISC-V programs under the emulator, against QEMU's own log; and that trace as gtrace perf.data.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/emulator-foreign.sh
. "$TOP/selftests/emulator-foreign.sh"
# shellcheck source=selftests/gtrace.sh
. "$TOP/selftests/gtrace.sh"

FLOW=$PROGRAMS/riscv/flow-static

# An ECALL does not retire. Both QEMU's and the kernel's return from a signal end in one.
retired_ips() {
	[[ -s $SHARED/ecalls ]] ||
		riscv64-linux-gnu-objdump -d "$FLOW" | sed -n 's/^ *\([0-9a-f]*\):.*\secall/\1/p' >"$SHARED/ecalls"
	logged_ips "$1" | grep -vxFf "$SHARED/ecalls" |
		awk '!in_trampoline || length < 8; { in_trampoline = length >= 8 }'
}

# expect_trace_is_log STATUS SCENE
expect_trace_is_log() {
	ulimit -c 0
	expect_status "$1" env -i qemu-riscv64 "$SINGLE_STEP" -d "$QEMU_EVENTS" -D log "$FLOW" "$2"
	expect_status "$1" timeout 120 env -i "$BUILD/spt" record --timing="${TIMING:-mtc}" -- "$FLOW" "$2"
	retired_ips log >expected
	spt decode --strict --show=ips >decoded
	vdso_at_zero expected decoded
	expect_same expected decoded
	expect_equal "$(stat_value instructions)" "$(wc -l <expected)"
}

test_dynamic_program_has_its_libraries_and_stubs() {
	record -- "$PROGRAMS/riscv/flow" plain
	expect_status 0 spt decode --strict
	expect_match out 'qsort@plt'
	expect_no_match out '[$]x|\.L[0-9]'
	QEMU_LD_PREFIX=/nowhere expect_status 125 record -- "$PROGRAMS/riscv/flow" plain
	expect_match err 'dynamic loader is missing; set QEMU_LD_PREFIX'
}

test_calls_nest() {
	expect_calls_nest "$PROGRAMS/riscv/nested-static"
	spt decode --function main >calls
	expect_equal "$(grep -c inner calls)" 6
}

test_threads_as_gtrace() {
	record -- "$PROGRAMS/riscv/threads"
	expect_gtrace_forms spt.data
}

test_gtrace_that_cannot_be_decoded() {
	record -- "$PROGRAMS/riscv/nested-static"
	"$TOOLS/gtrace-wrap" spt.data perf.data e-trace
	expect_status 1 spt stat perf.data
	expect_match err 'is E-Trace, which spt does not decode'
	"$TOOLS/gtrace-wrap" spt.data perf.data e-trace base
	expect_status 1 spt stat perf.data
	expect_match err 'is E-Trace, which spt does not decode'
}

run_tests
