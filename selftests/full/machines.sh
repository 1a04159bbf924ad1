#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Machines that differ from a freshly booted Skylake with a stock kernel.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"

REQUESTS=$PROGRAMS/requests-static
STORM=$PROGRAMS/mapping-storm-static

prepare_guest() {
	insmod "$SPT_MODULE"
}

# calls FUNCTION CAPTURE
calls() {
	spt decode --strict "$2" | grep -c " $1()" || true
}

step_selftest() {
	spt selftest >report || fail "$(<report)"
}

step_whole_system() {
	spt record -a --buffer-size 32M -- "$PROGRAMS/requests" 11 ppid
}

check_whole_system() {
	expect_equal "$(calls handle spt.data) $(calls __x64_sys_getppid spt.data)" '11 1'
	expect_equal "$(stat_value gaps spt.data)" 0
}

step_ring() {
	spt record --ring --buffer-size 1M -- "$PROGRAMS/requests" 7
}

check_ring() {
	expect_equal "$(calls handle spt.data)" 7
}

step_triggers() {
	spt record -u --buffer-size 1M -o function --trigger __x64_sys_getppid -- "$REQUESTS" 3 ppid 9
	spt record -u --buffer-size 1M -o point --trigger tracepoint:sched_process_exit -- "$REQUESTS" 4
}

check_triggers() {
	expect_equal "$(calls handle function.1) $(calls handle point.1)" '3 4'
}

step_snapshot() {
	spt watch --snapshot errors --buffer-size 256K --max-captures 1 >out 2>err &
	wait_for grep -q watching err
	"$PROGRAMS/spin-static" poison
	wait_for grep -q snapshot.1 out
	kill $!
	wait $!
}

check_snapshot() {
	expect_equal "$(calls memory_failure errors/snapshot.1)" 1
}

step_clean_log() {
	dmesg >log
	expect_no_match log 'deprecated workqueue|simple-pt: '
}

# Under PREEMPT_RT, whoever looks up a path waits for a rename by sleeping.
step_mappings_during_renames() {
	echo 1 >/sys/kernel/tracing/events/pttp/mmap_cr3/enable
	spt record --buffer-size 8M --filter "$STORM:main" -- taskset -c 1 "$STORM" 1000
	echo 0 >/sys/kernel/tracing/events/pttp/mmap_cr3/enable
	dmesg >log
	expect_no_match log 'BUG: '
}

check_mappings_during_renames() {
	expect_equal "$(grep -c '^mmap .* length=0x1000 .*/mapping-storm-static ' spt.data/sideband)" 1000
}

step_thunks() {
	expect_match /sys/devices/system/cpu/vulnerabilities/indirect_target_selection thunks
	spt record -k --buffer-size 32M -- "$REQUESTS" +file ppid
}

check_thunks() {
	expect_equal "$(stat_value gaps spt.data)" 0
	spt decode --show=branches >branches
	expect_match branches '=> +ffffffffc[0-9a-f]+ __x86_indirect_its_thunk'
}

# The module comes, with a page of thunks of its own, after the kernel was copied.
step_thunks_of_a_new_module() {
	spt record -k --buffer-size 64M -- /run/busybox sh -c \
		'modprobe configfs && mount -t configfs configfs /sys/kernel/config && ls /sys/kernel/config'
}

check_thunks_of_a_new_module() {
	expect_equal "$(stat_value gaps spt.data)" 0
}

# The rings have their default size, and the trace goes through more than one table of a ring.
step_fragmented_memory() {
	"$PROGRAMS/fragment-memory-static" spt record -- taskset -c 1 "$REQUESTS" spin=1000000 5
}

check_fragmented_memory() {
	(($(stat -c %s spt.data/cpu1.trace) > 511 * 4096))
	spt decode --strict --show=ips >ips
	expect_equal "$(grep -cx "$(address_of quick "$REQUESTS")" ips)" 1000005
}

# To the module, another name in its own file is the same as a rename in the kernel.
step_renamed_perf_driver() {
	rmmod simple_pt
	sed s/pt_event_add/pt_event_new/ "$SPT_MODULE" >renamed.ko
	insmod renamed.ko
	expect_status 125 spt record --source=module --buffer-size 1M -- "$REQUESTS"
	expect_match err 'no function pt_event_new.*perf'
	rmmod simple_pt
	insmod "$SPT_MODULE"
}

step_raw_event() {
	grep . /sys/bus/event_source/devices/cpu_*/{cpus,type}
	spt sample -v -e r3c -- "$REQUESTS" 2>err || fail "$(<err)"
}

add_guest rt --kernel 6.12-rt -- selftest whole_system triggers snapshot mappings_during_renames clean_log
add_guest newest --kernel newest -- selftest whole_system triggers snapshot clean_log
add_guest its --kernel 6.12 --cpu cascade-lake -- selftest whole_system thunks thunks_of_a_new_module
# A TSC packet has the lower 56 bits. This is 400 days.
add_guest old --kernel 6.12 --cpu hybrid --tsc $((400 * 86400 * 2400000000)) -- selftest whole_system \
	ring triggers raw_event renamed_perf_driver
add_guest fragmented -- fragmented_memory
run_tests
