#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What needs a board of its own, on which both harts share a funnel and a timer: the guest's trace
# in each form of gtrace perf.data, and spt selftest.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/gtrace.sh
. "$TOP/selftests/gtrace.sh"

FIRMWARE=(--firmware firmware --firmware-base 0x80000000)

prepare_guest() {
	insmod "$SPT_MODULE" pt_buffer_order=6
}

step_gtrace() {
	spt record -u -k --buffer-size 8M -- "$PROGRAMS/riscv/threads"
	cp /boot/fw_dynamic.elf firmware
}

check_gtrace() {
	local cpu

	for cpu in 0 1; do
		spt decode --strict --show=ips "${FIRMWARE[@]}" --stream "sink-8000000.trace#cpu$cpu" >ours
		logged $cpu >ran
		expect_same ours ran
	done
	expect_gtrace_forms spt.data "${FIRMWARE[@]}"
}

step_selftest() {
	spt selftest >report || fail "$(<report)"
	expect_match report '^4 of 4 passed$'
}

add_guest funnel --arch riscv64 --cpu funnel --log-steps -- gtrace
add_guest own-sinks --arch riscv64 -- selftest
run_tests
