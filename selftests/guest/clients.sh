#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The kernel's code in captures, libspt, and sptcmd. Each guest boots once and takes the steps in
# clients/steps.sh. The tests then decode what those recorded.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# The first step is compared with the beginning of the model's log, and the last with its end.
declare -A STEPS=(
	[6.1]="kernel_code closed_kcore ten_lines library_use sptcmd_failures sptcmd_in_steps sptcmd_command"
	[6.12]="kernel_code ten_lines sptcmd_command"
)

boot() {
	local options=(--kernel "$1" --log "$SHARED/$1/model" --timeout 600) steps

	read -ra steps <<<"${STEPS[$1]}"
	mkdir "$SHARED/$1"
	# libipt loses its return stack at a retpoline, so one guest goes without.
	[[ $1 != 6.1 ]] || options+=(--append nospectre_v2)
	"$TOP/scripts/vm" "${options[@]}" -- env KSELFTEST="$KSELFTEST" \
		selftests/guest/clients/steps.sh "$SHARED/$1" "${steps[@]}"
}

# expect_step KERNEL STEP
expect_step() {
	kernel=$1 step=$SHARED/$1/$2 model=$SHARED/$1/model
	[[ -e $SHARED/$1 ]] || boot "$1" >"$SHARED/$1.log" 2>&1 || true
	[[ -e $step.passed ]] || fail "$(cat "$SHARED/$1.log" "$step.log")"
}

# calls FUNCTION INPUT
calls() {
	spt decode --strict "$2" | grep -c " $1()" || true
}

check_kernel_code() {
	local capture=$step/spt.data stream

	for stream in "$capture"/*.trace; do
		stream=$(basename "$stream" .trace)
		spt decode --strict --show=ips --stream "$stream.trace" "$capture" >ours
		head -n "$(wc -l <ours)" "$model/$stream.ips" >ran
		expect_same ours ran
		[[ $kernel == 6.1 ]] || continue
		"$TOOLS/libipt-decode" "$capture" "$stream.trace" >libipt
		expect_same ours libipt
	done
	spt decode "$capture" >listing
	expect_match listing ' main\(\)'
	expect_match listing ' __x64_sys_exit_group\(\)'
	# The program is read through a module.
	expect_match listing ' v9fs_[a-z_]*\(\)'

	sed -n 's/^kernel .* code=//p' "$capture/sideband" | (cd "$capture/code" && xargs readelf -aW) >out 2>err
	expect_match out ' FUNC +GLOBAL .* schedule$'
	expect_no_match err .
}

check_closed_kcore() {
	expect_status 1 spt stat --strict "$step/spt.data"
	expect_match err 'cannot read /proc/kcore: Operation not permitted.*lockdown'
}

check_ten_lines() {
	expect_equal "$(calls fibonacci "$step/spt.data")" 177
}

check_library_use() {
	expect_equal "$(calls first_round "$step/first") $(calls second_round "$step/first")" "1 0"
	expect_equal "$(calls first_round "$step/second") $(calls second_round "$step/second")" "0 1"
	spt packets --count "$step/second" >counts
	expect_match counts '^cyc [1-9]'
}

check_sptcmd_in_steps() {
	expect_match "$step/ptout.sideband" '^0\.0 .*/older$'
	expect_match "$step/ptout.trace" 'msr=RTIT_CTL <- .* TraceEn User .*DisRETC'
	(($(calls write@plt "$step/ptout") == 1))
	spt decode --strict --sideband "$step/ptout.sideband" "$step/running" >listing
	expect_match listing ' write@plt\(\)'
}

check_sptcmd_command() {
	expect_match "$step/ptout.cpuid" '^Supports PT'
	expect_match "$step/ptout.sideband" '^meta mtc_freq 4$'
	spt decode --strict --show=ips "$step/ptout" >ours
	(($(wc -l <ours) > 50000))
	tail -n "$(wc -l <ours)" "$model/cpu1.ips" >ran
	expect_same ours ran
	expect_match "$model/summary" '^gp 0$'
	expect_match "$model/summary" '^error 0$'
}

for kernel in 6.1 6.12; do
	for name in ${STEPS[$kernel]}; do
		eval "test_${kernel/./_}_$name() { expect_step $kernel $name; $(declare -F "check_$name")
		}"
	done
done
run_tests
