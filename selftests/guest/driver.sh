#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The module's knobs, streams, ranges and triggers, used without spt. Each guest takes a list of the
# steps in module/driver-steps.sh, whose traces are then decoded here.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/guest/module/driver-steps.sh
. "$TOP/selftests/guest/module/driver-steps.sh"

SCENARIO=$TOP/build/selftests/guest/module/scenario
FREEZES=(kernel_function slow_kernel_function user_function slow_user_function tracepoint crash
	detached_request paused)
SCENARIOS=(stream stalled_stream "${FREEZES[@]}" filter_in_file stop_in_file)
STEPS=(refusals symbols by_comm by_pid ranges start_and_stop packets turned_while_tracing
	pttp_events "${SCENARIOS[@]}")

# expect_calls TRACE BEFORE DURING AFTER: how often the scenario's three functions were entered.
expect_calls() {
	spt decode --show=ips --pt "$1" --elf "$SCENARIO" >ips
	expect_equal "$(for name in before during after; do
		grep -cx "$(address_of $name "$SCENARIO")" ips || true
	done | xargs)" "${*:2}"
}

check_by_comm() {
	expect_calls named 100 100 100
	[[ ! -s other ]]
}

check_by_pid() {
	expect_calls trace 100 100 100
}

check_ranges() {
	expect_calls filtered 0 100 0
	expect_equal "$(wc -l <ips)" 400
	expect_calls stopped 100 0 0
}

check_start_and_stop() {
	expect_calls trace 0 100 0
}

# The manual's bits: PSBFreq 27:24, CycThresh 22:19, MTCFreq 17:14, MTCEn 9 and CYCEn 1.
check_packets() {
	expect_match events ' msr: msr=570 <- 208e70b $'
	expect_match events ' msr: msr=571 -> [0-9a-f]+ $'
	expect_no_match events failed
	expect_calls timed 100 100 100
	spt packets --count --pt timed >counts
	expect_match counts '^mtc [1-9]'
	expect_match counts '^cyc [1-9]'

	spt packets --count --pt branchless >counts
	expect_match counts '^psb [1-9]'
	expect_no_match counts '^(tip|tnt)[^ ]* [1-9]'
	expect_calls single 100 100 100
}

# PTWEn is bit 12, and FUPonPTW bit 5.
check_ptwrite() {
	expect_match events ' msr: msr=570 <- 3529 $'
	spt decode --pt values --elf "$PROGRAMS/every-branch-static" >listing
	expect_equal "$(grep -o 'ptwrite 0x[0-9a-f]*' listing | xargs)" "ptwrite 0xabcd ptwrite 0x1122334455667788"
	expect_calls trace 100 100 100
}

check_out_of_memory() {
	expect_calls trace 100 100 100
}

check_reserved_memory() {
	expect_calls memory 100 100 100
	cmp -n "$(stat -c %s mapped)" mapped memory
}

check_turned_while_tracing() {
	expect_calls trace 200 200 200
}

check_pttp_events() {
	local cr3 address offset

	expect_match events ' process_cr3: pid=1 cr3=[0-9a-f]+000, comm=.'
	cr3=$(sed -n "s|.* exec_cr3: cr3=\([0-9a-f]*000\), pid=$(<pid), fn=/tmp/scenario\$|\1|p" events)
	read -r offset address < <(readelf -lW "$SCENARIO" | awk '/LOAD.* R E / { print $2, $3 }')
	expect_match events " mmap_cr3: cr3=$cr3, $(printf 'pgoff=%x, addr=%x' $((offset / 4096)) \
		"$address"), len=[0-9a-f]+000, pid=$(<pid) fn=/tmp/scenario\$"
	expect_no_match events 'fn=.*true'
}

check_stream() {
	expect_calls trace 0 600000 0
	expect_equal "$(stat_value gaps --pt trace --elf "$SCENARIO")" 0
}

check_stream_without_watchdog() {
	check_stream
}

check_stalled_stream() {
	expect_calls trace 100 0 100
}

for name in "${FREEZES[@]}"; do
	eval "check_$name() { expect_calls trace 100 0 100; }"
done

check_filter_in_file() {
	expect_calls trace 0 100 0
}

check_stop_in_file() {
	expect_calls trace 100 0 0
}

for name in "${SCENARIOS[@]}"; do
	eval "step_$name() { /tmp/scenario $name >trace; }"
done

# nm would take seconds in a guest.
[[ ${SPT_GUEST:-} ]] || address_of during "$SCENARIO" >"$SHARED/during"
BOOT="nmi_watchdog=1 init_on_alloc=0 memmap=2M\$$RESERVED"
LAST=(reserved_memory unload)
# Only the first of these guests has an NMI watchdog to turn off, and only the second has PTWRITE.
# Running 6.12 out of memory takes half a minute.
add_guest 6.1 --kernel 6.1 --cpu goldmont --append "$BOOT" -- "${STEPS[@]}" stream_without_watchdog \
	out_of_memory "${LAST[@]}"
add_guest 6.12 --kernel 6.12 --cpu hybrid --append "$BOOT" -- "${STEPS[@]}" ptwrite \
	+out_of_memory "${LAST[@]}"
run_tests
