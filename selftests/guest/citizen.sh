#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The module gets along with the rest of the machine, and is closed to those who do not belong.
# SPT_GUESTS lists the guests, each as KERNEL-CPU-ENDING; citizen/guest.sh runs in them.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

SCENES=$TOP/build/selftests/guest/citizen/scenes

# use_guest KERNEL-CPU-ENDING: boots it once for all tests, and enters its results.
use_guest() {
	local kernel cpu folder=$SHARED/$1

	IFS=- read -r kernel cpu ending <<<"$1"
	if mkdir "$folder" 2>/dev/null; then
		# The guest never returns, which scripts/vm takes for a failure.
		"$TOP/scripts/vm" --kernel "$kernel" --cpu "$cpu" --wake --log "$folder" --brief \
			--cycles 200000 --console "$folder/serial" --append 'printk.devkmsg=on no_console_suspend' -- \
			selftests/guest/citizen/guest.sh "$folder" "$ending" >"$folder/vm" 2>&1 || true
		tr -d '\r' <"$folder/serial" >"$folder/console"
	fi
	cd "$folder"
	grep -q 'stopped before the command ended' vm || fail "$(cat vm)"
}

# calls NAME [OPTION]: prints how often before(), during() and after() ran in NAME.pt.
calls() {
	[[ ! -s $1.err ]] || fail "$(cat "$1.err")"
	spt decode "${@:2}" --show=ips --pt "$1.pt" --elf "$SCENES" >"$1.ips" || return
	nm "$SCENES" | sed 's/^0*//' | awk 'NR == FNR { name[$1] = $3; next } { n[name[$1]]++ }
		END { print n["before"] + 0, n["during"] + 0, n["after"] + 0 }' - "$1.ips"
}

# expect_calls NAME BEFORE DURING AFTER: and no gap.
expect_calls() {
	expect_equal "$(calls "$1" --strict)" "${*:2}"
}

expect_stream() {
	local watchdog nmis

	expect_calls "watchdog-$1" 0 100000 0
	read -r watchdog nmis <"watchdog-$1.nmis"
	expect_equal "$watchdog" "$1"
	# An interrupt that nobody acknowledged and unmasked would have been the last.
	((nmis >= 5)) || fail "only $nmis NMIs"
}

check_stream_with_watchdog() {
	expect_stream 1
	# The watchdog's own NMIs came in the midst of ours, and each was dealt with.
	(($(grep -c '^cpu0 overflow' incidents) >= 10)) || fail "the watchdog did not keep firing"
}

check_stream_without_watchdog() {
	expect_stream 0
}

check_either_capability_is_enough() {
	local name

	for name in perfmon sys_admin; do
		expect_calls $name 0 1000 0
		expect_equal "$(cat $name.refused $name.unread)" ""
	done
}

check_others_are_refused() {
	local name

	for name in neither namespace; do
		expect_match $name.err '/dev/simple-pt: Operation not permitted'
		expect_same $name.refused knobs
		# The knobs that hold addresses would give away where the kernel lies.
		expect_match $name.unread 'read error.*Operation not permitted'
	done
}

check_perf_in_the_middle() {
	expect_calls beside-perf 1000 0 1000
	expect_calls perf 0 1000 0
}

check_suspend() {
	expect_no_match console 'scenes: '
	sed -n 's/.*\] trace: //p' console | basenc -d --base16 >suspend.pt
	# Other programs may have run too, and their code is unknown.
	expect_equal "$(calls suspend)" "2000 0 2000"
	expect_no_match incidents '(reset|INIT) while tracing'
}

check_shutdown() {
	case $ending in
	kexec) expect_match console '^@$' ;;
	reboot) expect_match console 'reboot: Restarting system' ;;
	esac
	expect_no_match incidents abandoned
}

check_no_harm() {
	expect_no_match incidents ' (gp|error): '
	expect_no_match console 'WARNING: CPU|BUG:|Call Trace|unchecked MSR|NMI received'
}

for guest in ${SPT_GUESTS:-6.1-broadwell-reboot 6.12-hybrid-kexec}; do
	for check in $(compgen -A function check_); do
		eval "test_${guest//[.-]/_}_${check#check_}() { use_guest $guest; $check; }"
	done
done
run_tests
