#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Machines that differ from a freshly booted Skylake with a stock kernel.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/guest/recorder/targets.sh
. "$TOP/selftests/guest/recorder/targets.sh"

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

# With two probes on a tracepoint, the kernel calls each through a pointer, and checks its type.
step_shared_tracepoints() {
	echo sched_switch sched_process_exit sched_process_exec task_rename task_newtask signal_deliver \
		console cgroup_attach_task >/sys/kernel/tracing/set_event
	spt record -u --buffer-size 1M -o function --trigger __x64_sys_getppid -- "$REQUESTS" 3 ppid 9
	spt record -u --buffer-size 1M -o slow --trigger handle --slower-than 500ms -- "$REQUESTS" a
	expect_status 139 spt record --buffer-size 1M -o crash --trigger crash -- "$REQUESTS" 5 crash
	spt record --buffer-size 1M -o log --trigger log:hello -- /run/busybox sh -c 'echo hello >/dev/kmsg'
}

check_shared_tracepoints() {
	expect_equal "$(calls handle function.1) $(calls slow_a slow.1) $(calls handle crash.1)" '3 1 5'
	expect_equal "$(calls devkmsg_write log.1)" 1
}

step_untyped_probes_are_refused() {
	expect_status 125 spt record --buffer-size 1M --trigger tracepoint:sched_process_exit -- "$REQUESTS"
	expect_match err 'CONFIG_CFI.*sched_process_exit'
	expect_status 1 timeout 120 spt watch --snapshot errors --buffer-size 256K
	expect_match err 'CONFIG_CFI.*mce_record'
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

step_renamed_optional_function() {
	rmmod simple_pt
	sed s/copy_vma/copy_new/ "$SPT_MODULE" >renamed.ko
	insmod renamed.ko
	spt record --buffer-size 1M -- "$REQUESTS" 2
	rmmod simple_pt
	insmod "$SPT_MODULE"
}

check_renamed_optional_function() {
	spt decode >calls 2>err
	expect_match err 'warning from the recording: .*no kprobe on copy_new.*mremap'
	expect_equal "$(calls handle spt.data)" 2
}

# The model has no VMX. So perf takes the hardware in KVM's place, and a folder stands for its module.
step_remedy_for_kvm() {
	local record=(spt record --source=module --buffer-size 1M --
		spt record --source=perf --buffer-size 64K -o inner -- "$REQUESTS")

	"${record[@]}" 2>err
	expect_match err 'went untraced'
	expect_no_match err KVM
	mount -t tmpfs modules /sys/module
	mkdir /sys/module/kvm_intel
	"${record[@]}" 2>err
	umount /sys/module
	expect_match err 'went untraced.*kvm.enable_virt_at_load=0'
}

# core/core.h lists these files from the top down. tsort fails on a loop.
test_no_files_of_the_core_call_each_other() {
	local kdir

	kdir=$("$TOP/scripts/vm" --kernel 6.12 --print-kdir)
	use_guest its
	nm -A "$TOP/build/module/${kdir##*/linux-headers-}"/kernel/core/*.o | sed 's/:/ /' |
		awk '$(NF - 1) == "T" { home[$NF] = $1 } $(NF - 1) == "U" { uses[$1 " " $NF] }
			END { for (use in uses) { split(use, it, " "); if (it[2] in home) print it[1], home[it[2]] } }' >uses
	expect_match uses 'freeze.o .*cpu.o'
	tsort uses >order
}

step_raw_event() {
	grep . /sys/bus/event_source/devices/cpu_*/{cpus,type}
	spt sample -v -e r3c -- "$REQUESTS" 2>err || fail "$(<err)"
}

add_guest rt --kernel 6.12-rt -- selftest whole_system triggers snapshot mappings_during_renames cgroup \
	events_of_a_cgroup clean_log
# Only a trigger on a user function queues work on one of the kernel's own workqueues.
add_guest newest --kernel newest -- selftest whole_system triggers snapshot cgroup one_thread \
	trigger_in_one_thread events_of_a_cgroup clean_log
add_guest cfi --kernel cfi -- selftest whole_system shared_tracepoints cgroup \
	untyped_probes_are_refused clean_log
add_guest its --kernel 6.12 --cpu cascade-lake -- selftest whole_system thunks thunks_of_a_new_module
# A TSC packet has the lower 56 bits. This is 400 days.
add_guest old --kernel 6.12 --cpu hybrid --tsc $((400 * 86400 * 2400000000)) -- selftest whole_system \
	ring triggers raw_event renamed_perf_driver renamed_optional_function cgroup_in_flight trigger_in_one_thread
add_guest fragmented -- fragmented_memory
add_guest broadwell --cpu broadwell -- remedy_for_kvm
run_tests
