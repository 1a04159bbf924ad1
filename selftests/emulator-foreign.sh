# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Tests for every foreign architecture of the emulator, after emulator.sh. The test file sets $FLOW to
# its static build of programs/flow.c. It also defines "expect_trace_is_log STATUS SCENE", which
# records that, and leaves the addresses of QEMU's log in "expected".

# vdso_at_zero FILE...: Linux places the vDSO of QEMU 10.0, and so anew in each run.
vdso_at_zero() {
	sed -i -E 's/^7f.{7}(...)$/vdso+\1/' "$@"
}

test_static_program() {
	expect_trace_is_log 0 plain
	expect_equal "$(cat out)" "1 1006"
	spt report --json >quick.json
	spt report --json --depth 1000 >walked.json
	expect_same quick.json walked.json
	expect_equal "$(jq -s 'map(.self_instructions) | add' quick.json)" "$(wc -l <expected)"
}

test_handled_faults() {
	TIMING=cyc expect_trace_is_log 0 faults
}

test_crash_in_the_middle_of_a_loop() {
	expect_trace_is_log 139 crash
	expect_equal "$(tail -1 expected)" "$(address_of copy_in_loop "$FLOW")"
}

test_signals_at_any_instruction_leave_no_gap() {
	record -- "$FLOW" threads
	expect_status 0 spt stat --strict
	expect_match out '^streams 4$'
}

# expect_calls_nest PROGRAM: records a build of programs/nested.c.
expect_calls_nest() {
	record -- "$1"
	spt report --json >report.json
	expect_equal "$(jq -r 'select(.function | test("^(main|outer|inner)$")) | "\(.function) \(.calls)"' \
		report.json | sort | xargs)" 'inner 6 main 1 outer 3'
}
