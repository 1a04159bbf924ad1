#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The module on the debug kernel, under random use and with failing allocations.
# SPT_SEED picks the requests. SPT_STRESS_SECONDS (300) is how long the device is in use; the module
# is loaded and unloaded a third as many times.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

SEED=${SPT_SEED:-$RANDOM}
DURATION=${SPT_STRESS_SECONDS:-300}

# stress CPU ARGUMENT...: leaves the program's counts in "out". The evidence stays in build/.
stress() {
	local kept=$TOP/build/stress/$1

	mkdir -p "$kept"
	"$TOP/scripts/vm" --kernel debug --cpu "$1" --log "$kept" --brief \
		--console "$kept/console" --timeout $((8 * DURATION + 1200)) \
		--append 'panic_on_warn=1 printk.devkmsg=on' \
		--append 'rcupdate.rcu_expedited=1 rcupdate.rcu_cpu_stall_timeout=120' -- \
		selftests/full/stress/guest.sh "${@:2}" >out 2>err || fail "$(cat err)"
	cp out "$kept/counts"
	paste -sd , out | sed 's/^/# /; s/,/, /g' >"$SHARED/notes"

	[[ ! -s err ]] || fail "$(head -50 err)"
	# The kernel itself prints a call trace for some of the allocations that are made to fail.
	expect_no_match "$kept/console" '] WARNING:|BUG:|INFO: (task|rcu)|leaking|unchecked MSR|NMI received'
	expect_no_match "$kept/incidents" ' (gp|error|abandoned): '
	expect_match out '^lockdep 1$'
	# Every kind of request succeeded at times or, with faults, failed.
	expect_no_match out ' 0$'
}

test_failing_allocations_then_random_use() {
	stress hybrid "$SEED" "$DURATION" $((DURATION / 3)) faults
	expect_match out "^loads $((DURATION / 3))\$"
}

# Single-entry ToPA has its own ways to go round and to interrupt.
test_random_use_on_broadwell() {
	stress broadwell "$SEED" $((DURATION / 5)) $((DURATION / 15))
}

echo "# SPT_SEED=$SEED"
run_tests
