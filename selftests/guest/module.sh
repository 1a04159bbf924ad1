#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The kernel module, and the commands that use it. Each guest boots once and takes a list of the
# steps in module/steps.sh. The tests then report on those, and decode their captures here.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/perf-source.sh
. "$TOP/selftests/perf-source.sh"
# shellcheck source=selftests/guest/module/steps.sh
. "$TOP/selftests/guest/module/steps.sh"

# Each stream equals libipt's decode and the model's log.
expect_exact() {
	local cpu

	expect_equal "$(stat_value gaps spt.data)" 0
	expect_no_match spt.data/manifest '^(break|warning)'
	for cpu in 0 1; do
		logged $cpu >ran
		# A CPU that ran none of the command has no stream.
		[[ -s ran || -e spt.data/cpu$cpu.trace ]] || continue
		spt decode --strict --show=ips --stream cpu$cpu.trace >ours
		"$TOOLS/libipt-decode" spt.data cpu$cpu.trace >libipt
		expect_same ours libipt
		expect_same ours ran
	done
	expect_complete spt.data
}

# The log lists only what ran while the trace was on. But the model also counts, for each page,
# what ran while it was off; and random addresses keep a command's pages apart from all others.
expect_complete() {
	local address length

	sed -n 's/^mmap .*address=\([^ ]*\) length=\([^ ]*\).*/\1 \2/p' "$1/sideband" |
		while read -r address length; do
			seq $((address)) 4096 $((address + length - 1)) | xargs printf '%x\n'
		done >pages
	expect_equal "$(awk 'NR == FNR { mapped[$1]; next }
		$3 in mapped { traced += $4; untraced += $5 }
		END { printf "%d traced, %d not", traced, untraced }' pages "$model/user-pages")" \
		"$(stat_value instructions "$1") traced, 0 not"
}

check_gzip_beside_busy_processes() {
	expect_exact
	# It really did share a CPU.
	(($(grep -c '^switch .*tid=0' spt.data/sideband) > 5))
}

check_threads_and_children() {
	expect_exact
	sort tasks >printed
	sed -n 's/^switch .*\(pid=[1-9][0-9]* tid=[0-9]*\).*/\1/p' spt.data/sideband |
		sort -u >followed
	expect_same printed followed
	expect_equal "$(grep -c '^fork ' spt.data/sideband)" 5
	expect_equal "$(grep -c '^exec ' spt.data/sideband)" 2
	expect_equal "$(grep -c '^exit ' spt.data/sideband)" 6
	expect_match spt.data/sideband 'path=\[vdso\] code='
}

check_busy_and_interrupted() {
	expect_equal "$(stat_value gaps spt.data)" 0
}

check_wrapped_knob_trace() {
	local program=$PROGRAMS/knob-spinner-static

	expect_equal "$(stat -c %s old.trace)" $((3 * 4 * 4096))
	expect_same old.trace spt.data/cpu1.trace
	expect_match spt.data/manifest '^break file=cpu1.trace offset=0 .*cause=wrap'

	spt decode --show=ips --pt old.trace --elf "$program" >ours
	(($(wc -l <ours) > 50000))
	logged 1 | tail -n "$(wc -l <ours)" >ran
	expect_same ours ran
	spt decode --show=ips --stream cpu1.trace spt.data --elf "$program" >dumped
	expect_same dumped ran
}

check_wrapped_recording() {
	expect_equal "$(stat_value gaps fits)" 0
	expect_status 1 spt stat --strict spt.data
	(($(stat_value instructions spt.data) > 5000000))
}

check_streamed_recording() {
	(($(stat -c %s spt.data/cpu1.trace) >= 50 * 32768))
	spt decode --strict --show=ips >ours
	expect_equal "$(grep -cx "$(address_of quick "$PROGRAMS/requests-static")" ours)" 550000
}

through_perf gzip_beside_busy_processes threads_and_children pid_namespace

STEPS=(load gzip_beside_busy_processes threads_and_children device pid_namespace
	busy_and_interrupted program_on_overlayfs lost_sideband wrapped_knob_trace
	unload_while_tracing perf_threads_and_children)

add_guest 6.1 --kernel 6.1 --log-steps -- "${STEPS[@]}" +perf_pid_namespace
add_guest 6.12 --kernel 6.12 --log-steps -- "${STEPS[@]}" +perf_gzip_beside_busy_processes
# Most of these depend on neither kernel nor CPU, and Broadwell's small rings make them quick.
STEPS=(load wrapped_recording streamed_recording killed_recorder command_that_cannot_run full_disk
	replaced_program lockdown)
add_guest broadwell --cpu broadwell -- "${STEPS[@]}"
[[ ! ${SPT_FULL:-} ]] || add_guest broadwell-6.12 --kernel 6.12 --cpu broadwell -- "${STEPS[@]}"
add_guest no-pt --cpu no-pt -- load_without_pt
run_tests
