#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The kernel module, and the commands that use it. Each guest boots once and takes a list of the
# steps in module/steps.sh. The tests then report on those, and decode their captures here.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# The model's log has no markers, so what is compared with it comes at its beginning or its end.
LOGGED_FIRST=(load gzip_beside_busy_processes threads_and_children)
UNCOMPARED=(device pid_namespace busy_and_interrupted program_on_overlayfs lost_sideband)
LOGGED_LAST=(wrapped_knob_trace unload_while_tracing)
# Most of these depend on neither kernel nor CPU, and Broadwell's small rings make them quick.
ON_BROADWELL=(load wrapped_recording killed_recorder command_that_cannot_run full_disk
	replaced_program lockdown)

boot() {
	local guest=$1 steps

	mkdir "$SHARED/$guest"
	case $guest in
	broadwell)
		set -- --cpu broadwell
		steps=("${ON_BROADWELL[@]}")
		;;
	no-pt)
		set -- --cpu no-pt
		steps=(load_without_pt)
		;;
	*)
		set -- --kernel "$guest" --log "$SHARED/$guest/model"
		steps=("${LOGGED_FIRST[@]}" "${UNCOMPARED[@]}" "${LOGGED_LAST[@]}")
		;;
	esac
	"$TOP/scripts/vm" "$@" -- env KSELFTEST="$KSELFTEST" selftests/guest/module/steps.sh \
		"$SHARED/$guest" "${steps[@]}"
}

# expect_step GUEST STEP: sets $step to the step's folder and $model to that of the model's log.
expect_step() {
	step=$SHARED/$1/$2 model=$SHARED/$1/model
	[[ -e $SHARED/$1 ]] || boot "$1" >"$SHARED/$1.log" 2>&1 || true
	[[ -e $step.passed ]] || fail "$(cat "$SHARED/$1.log" "$step.log")"
}

# decode_stream CAPTURE CPU: a CPU that ran none of the command has no stream.
decode_stream() {
	[[ ! -e $1/cpu$2.trace ]] || spt decode --strict --show=ips --stream "cpu$2.trace" "$1"
}

# expect_exact CAPTURE [EARLIER]: each stream equals libipt's decode, and the model's log from
# where the capture EARLIER left off.
expect_exact() {
	local cpu skipped=0

	expect_equal "$(stat_value gaps "$1")" 0
	expect_no_match "$1/manifest" '^(break|warning)'
	for cpu in 0 1; do
		[[ -e $1/cpu$cpu.trace ]] || continue
		decode_stream "$1" $cpu >ours
		"$TOOLS/libipt-decode" "$1" cpu$cpu.trace >libipt
		expect_same ours libipt
		[[ -z ${2:-} ]] || skipped=$(decode_stream "$2" $cpu | wc -l)
		head -n $((skipped + $(wc -l <ours))) "$model/cpu$cpu.ips" |
			tail -n +$((skipped + 1)) >ran
		expect_same ours ran
	done
	expect_complete "$1"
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
	expect_exact "$step/spt.data"
	# It really did share a CPU.
	(($(grep -c '^switch .*tid=0' "$step/spt.data/sideband") > 5))
}

check_threads_and_children() {
	expect_exact "$step/spt.data" "$step/../gzip_beside_busy_processes/spt.data"
	sort "$step/tasks" >printed
	sed -n 's/^switch .*\(pid=[1-9][0-9]* tid=[0-9]*\).*/\1/p' "$step/spt.data/sideband" |
		sort -u >followed
	expect_same printed followed
	expect_equal "$(grep -c '^fork ' "$step/spt.data/sideband")" 5
	expect_equal "$(grep -c '^exec ' "$step/spt.data/sideband")" 2
	expect_equal "$(grep -c '^exit ' "$step/spt.data/sideband")" 6
	expect_match "$step/spt.data/sideband" 'path=\[vdso\] code='
}

check_busy_and_interrupted() {
	expect_equal "$(stat_value gaps "$step/spt.data")" 0
}

check_wrapped_knob_trace() {
	local program=$PROGRAMS/knob-spinner-static

	expect_equal "$(stat -c %s "$step/old.trace")" $((3 * 4 * 4096))
	expect_same "$step/old.trace" "$step/spt.data/cpu1.trace"
	expect_match "$step/spt.data/manifest" '^break file=cpu1.trace offset=0 .*cause=wrap'

	spt decode --show=ips --pt "$step/old.trace" --elf "$program" >ours
	(($(wc -l <ours) > 50000))
	tail -n "$(wc -l <ours)" "$model/cpu1.ips" >ran
	expect_same ours ran
	spt decode --show=ips --stream cpu1.trace "$step/spt.data" --elf "$program" >dumped
	expect_same dumped ran
}

check_unload_while_tracing() {
	expect_match "$model/summary" '^gp 0$'
	expect_match "$model/summary" '^error 0$'
}

check_wrapped_recording() {
	expect_equal "$(stat_value gaps "$step/fits")" 0
	expect_status 1 spt stat --strict "$step/spt.data"
	(($(stat_value instructions "$step/spt.data") > 5000000))
}

# add_tests GUEST STEP...: a test for each step, which goes on with check_STEP if there is one.
add_tests() {
	local name check

	for name in "${@:2}"; do
		check=$(declare -F "check_$name")
		eval "test_${1//[.-]/_}_$name() { expect_step $1 $name; $check
		}"
	done
}

for kernel in 6.1 6.12; do
	add_tests $kernel "${LOGGED_FIRST[@]}" "${UNCOMPARED[@]}" "${LOGGED_LAST[@]}"
done
add_tests broadwell "${ON_BROADWELL[@]}"
add_tests no-pt load_without_pt
run_tests
