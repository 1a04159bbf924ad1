# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests that boot a guest, after lib.sh. The test's file runs twice: here, and in the guest.
#
#   prepare_guest() { insmod "$SPT_MODULE"; }            in the guest, first; optional
#   step_small() { spt record -- "$PROGRAMS/calls"; }    in the guest, in a folder in its memory
#   check_small() { spt stat --strict; }                 here, in a copy of that folder; optional
#   add_guest 6.12 --kernel 6.12 --cpu hybrid -- small
#   run_tests
#
# Each step becomes a test, here 6_12_small. A guest boots once, and takes the steps that SPT_TESTS
# picks. One more test, 6_12_no_harm, looks at its console and at what the model counted.
# Both halves have the guest's name in $guest. Checks have the model's log in $model.

declare -A guest_options guest_steps

# add_guest NAME [OPTION]... -- STEP...: the options are those of scripts/vm, and --log-steps, which
# slows traced code and makes "logged" work. A step written +STEP repeats what another guest or source
# checks, and is taken only under "scripts/test --full".
add_guest() {
	local name=$1 options=() log=--brief step test

	while shift && [[ $1 != -- ]]; do
		[[ $1 == --log-steps ]] && log='' || options+=("$1")
	done
	guest_options[$name]="${options[*]@Q} $log"
	for step in "${@:2}"; do
		[[ $step != +* || ${SPT_FULL:-} ]] || continue
		step=${step#+}
		test=test_${name//[.-]/_}_$step
		eval "$test() { enter_step $name $step; $(declare -F "check_$step")
		}"
		[[ ! $test =~ ${SPT_TESTS:-.} ]] || guest_steps[$name]+=" $step"
	done
	eval "test_${name//[.-]/_}_no_harm() { expect_no_harm $name; }"
}

# use_guest NAME: boots it, unless an earlier test has.
use_guest() {
	guest=$1 results=$SHARED/$1
	model=$results/model
	mkdir "$results" 2>/dev/null || return 0
	eval "set -- ${guest_options[$guest]}"
	"$TOP/scripts/vm" --timeout 900 --log "$model" --console "$results/console" "$@" -- \
		env KSELFTEST="$KSELFTEST" SPT_TESTS="${SPT_TESTS:-}" SPT_FULL="${SPT_FULL:-}" SPT_GUEST="$guest" \
		SPT_RESULTS="$results" "$TEST_FILE" >"$results/output" 2>&1 || touch "$results/failed"
}

# enter_step GUEST STEP
enter_step() {
	use_guest "$1"
	step=$2
	[[ -e $results/$step.tar ]] || fail "$(cat "$results/output")"
	tar -xmf "$results/$step.tar" -C "$results"
	rm "$results/$step.tar"
	cd "$results/$step" || exit
	sed -n "s/^$step took /# in the guest: /p" "$results/output" >>"$SHARED/notes"
	[[ -e ../$step.passed ]] || fail "$(cat "../$step.log")"
}

expect_no_harm() {
	use_guest "$1"
	[[ ! -e $results/failed ]] || fail "$(cat "$results/output")"
	expect_no_match "$results/console" 'WARNING: CPU|BUG: |Call Trace|unchecked MSR|NMI received'
	expect_no_match "$model/incidents" ' (gp|error): '
}

# read_marks CPU COLUMN: sets $bounds to that column of the model's marks before and after the step.
read_marks() {
	mapfile -t bounds < <(awk -v step="$(<"$results/$step.passed")" -v cpu="$1" -v column="$2" \
		'$2 == cpu && ($1 == step || $1 == step + 1) { print $column }' "$model/marks")
}

# logged CPU: in a check, the addresses that ran there with tracing on, during the step.
logged() {
	read_marks "$1" 3
	head -n "${bounds[1]}" "$model/cpu$1.ips" | tail -n +$((bounds[0] + 1))
}

# logged_bytes CPU: how much trace it wrote during the step.
logged_bytes() {
	read_marks "$1" 4
	echo $((bounds[1] - bounds[0]))
}

# Shared folders are slow. So steps work in memory, at the path that their results will have on
# the host; and programs come through the read-only view of the project, which the guest caches.
# shellcheck disable=SC2016 # the other shell expands these
mount_folders() {
	/run/busybox sh -ec '
		mkdir /run/project /run/results
		mount --bind "$1" /run/results
		mount -t tmpfs steps "$1"
		mount --bind "$0" /run/project
		mount --bind "/run/project$2/spt" "$0$2/spt"
		mount --bind /run/project/build/selftests "$0/build/selftests"' "$TOP" "$SHARED" "${BUILD#"$TOP"}"
}

# In the guest. Leaves a file STEP.tar for each step.
take_steps() {
	local guest=$SPT_GUEST step number=0 start files mark=("$PROGRAMS/mark-log-static")

	[[ $HOSTTYPE != riscv64 ]] || mark=(devmem 0x80ff000 32)
	[[ ${guest_options[$guest]} != *--brief ]] || mark=(:)
	mount_folders || exit
	if declare -F prepare_guest >/dev/null; then
		run_one prepare_guest prepare_guest
		# Testing run_one itself would turn its "set -e" off.
		# shellcheck disable=SC2181
		(($? == 0)) || exit
	fi
	for step in ${guest_steps[$guest]:-}; do
		start=${EPOCHREALTIME/./} files=("$step" "$step.log")
		"${mark[@]}" $((++number))
		run_one "step_$step" "$step" >"$SHARED/$step.log" 2>&1
		# shellcheck disable=SC2181
		(($?)) || { echo $number >"$SHARED/$step.passed" && files+=("$step.passed"); }
		/run/busybox tar -cf "/run/results/$step.tar" -C "$SHARED" "${files[@]}" || exit
		echo "$step took $(((${EPOCHREALTIME/./} - start) / 1000)) ms"
	done
	"${mark[@]}" $((++number))
}

if [[ ${SPT_GUEST:-} ]]; then
	run_tests() {
		take_steps
	}
fi
