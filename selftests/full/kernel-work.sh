#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The slower tests of what the recorder keeps, of what it leaves out, and of who may use it.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"

REQUESTS=$PROGRAMS/requests-static
INSTANCES=/sys/kernel/tracing/instances

prepare_guest() {
	insmod "$SPT_MODULE"
}

# calls FUNCTION CAPTURE
calls() {
	spt decode --strict "$2" | grep -c " $1()" || true
}

# The flight recorder must not outlive a step that fails.
start_recorder() {
	trap 'spt stop' EXIT
	spt start "$@"
}

step_triggered_dumps() {
	cp "$REQUESTS" chosen
	start_recorder --comm chosen --buffer-size 1M --trigger crash
	./chosen 3 crash || true
	spt dump
	./chosen 4 crash || true
	spt dump
	./chosen 5
	spt dump
}

check_triggered_dumps() {
	expect_equal "$(calls handle spt.data.1) $(calls handle spt.data.2) $(calls handle spt.data)" '3 4 5'
	[[ ! -e spt.data.3 ]]
}

step_unload_while_recording() {
	start_recorder -u --buffer-size 64K
	! rmmod simple_pt || { insmod "$SPT_MODULE" && fail 'rmmod succeeded'; }
	spt stop
	rmmod simple_pt
	insmod "$SPT_MODULE"
}

step_kernel_triggers() {
	spt record --buffer-size 1M -o function --trigger vfs_write -- /run/busybox echo
	spt record --buffer-size 1M -o point --trigger tracepoint:sched_process_exit -- "$REQUESTS"
}

check_kernel_triggers() {
	expect_equal "$(calls ksys_write function.1) $(calls do_exit point.1)" '1 1'
}

step_slow_kernel_call() {
	spt record -k --trigger vfs_read --slower-than 500ms -- sh -c '(sleep 1; echo) | cat'
}

check_slow_kernel_call() {
	spt decode --strict spt.data.1 >calls
	# A call that is not whole has ", no return seen" after its name.
	expect_equal "$(awk '/\/\* vfs_read \*\// && $4 > 500000000 { print $3 }' calls | sed 's/-.*//')" cat
}

# spt reads files while it gets ready, when nothing has been traced yet.
step_hit_before_the_trace() {
	start_recorder --buffer-size 256K --timing=tsc --trigger vfs_read 2>err
	expect_match err 'a panic will lose the trace.*print_panic_psbs'
	expect_status 125 spt record --source=module -- true
	expect_match err "run 'spt stop'"
	spt dump
}

check_hit_before_the_trace() {
	expect_equal "$(calls ksys_read spt.data)" 1
}

# The message comes while the command has not run on the chosen CPU.
step_hit_without_trace() {
	taskset -c 0 spt record -C 1 --buffer-size 64K --trigger log:nothing-yet -- \
		/run/busybox sh -c 'echo nothing-yet >/dev/kmsg' 2>err
	expect_match err '0 captures saved, 1 hit missed'
}

step_round_trips() {
	start_recorder -u
	taskset -c 1 "$PROGRAMS/round-trips-static" 55000
	spt dump
}

check_round_trips() {
	spt decode --strict >calls
	expect_equal "$(grep -c ' round-trips.* ask()' calls)" 55000
	expect_equal "$(awk '/ (ask|answer)\(\) [{]$/ { print $3, $(NF - 1) }' calls | sort -u | wc -l)" 2
}

# A buffer of two pages stands in for more switches than the ring has trace for.
step_lost_switches() {
	start_recorder -u -C 1 --buffer-size 4M
	echo 8 >"$(echo $INSTANCES/spt-start* | sed 's/.* //')/buffer_size_kb"
	taskset -c 1 "$PROGRAMS/round-trips-static" 2000
	# The switches that come between the dumps must not be lost too.
	echo 1024 >"$(echo $INSTANCES/spt-start* | sed 's/.* //')/buffer_size_kb"
	# On the traced CPU, its own trace would fill the ring.
	taskset -c 0 spt dump -o first
	taskset -c 0 spt dump -o second
}

check_lost_switches() {
	local capture count

	for capture in first second; do
		expect_match $capture/manifest '^break .*offset=0 .*cause=wrap'
		expect_equal "$(stat_value gaps $capture)" 1
		spt decode $capture >calls
		count=$(grep -c ' ask()' calls)
		((count > 10 && count < 2000))
		expect_equal "$(awk '/ (ask|answer)\(\) [{]$/ { print $3, $(NF - 1) }' calls | sort -u | wc -l)" 2
	done
}

# Far more switches come during the freeze than their buffer holds.
step_long_freeze() {
	cp "$REQUESTS" chosen
	install -D "$PROGRAMS/round-trips-static" busy/chosen
	start_recorder --comm chosen --buffer-size 64K --trigger crash
	taskset -c 1 ./chosen 6 crash || true
	echo 8 >"$(echo $INSTANCES/spt-start* | sed 's/.* //')/buffer_size_kb"
	taskset -c 1 busy/chosen 2000
	spt dump
}

check_long_freeze() {
	expect_equal "$(calls handle spt.data)" 6
	expect_no_match spt.data/manifest '^warning'
}

# record_beside_stranger OPTION...: the stranger writes a marker and calls getppid() three times.
record_beside_stranger() {
	rm -f ready go
	"$REQUESTS" @ready mark=secret ppid ppid ppid +go &
	"$@" -- "$REQUESTS" mark=own ppid +ready @go
	wait $!
}

step_strangers() {
	record_beside_stranger spt record --buffer-size 1M -o own
	expect_equal "$(grep -o 'text=.*' own/events | xargs)" text=own
	record_beside_stranger spt record --buffer-size 1M -o all --all-markers
	expect_equal "$(grep -o 'text=.*' all/events | sort | xargs)" 'text=own text=secret'
}

step_events_in_a_namespace() {
	record_beside_stranger unshare --pid --fork --mount-proc \
		spt record --buffer-size 1M --event sys_enter_getppid,sched_process_exit
	expect_equal "$(grep -c sys_enter_getppid spt.data/events)" 1
	# These are read after their threads have ended.
	# shellcheck disable=SC2016 # the other shell expands it
	unshare --pid --fork --mount-proc spt record --ring --buffer-size 1M -o ring \
		--event sched_process_fork,sched_process_exit -- \
		/run/busybox sh -c '"$0" & wait; echo $$ $!' "$REQUESTS" >ids
}

check_events_in_a_namespace() {
	local shell child

	expect_match spt.data/events " tid=$(sed -n 's/^exec .* tid=\([0-9]*\).*/\1/p' spt.data/sideband) .*getppid"
	read -r shell child <ids
	spt decode ring >calls
	expect_match calls "-$shell .*sched_process_fork: .* pid=$shell .* child_pid=$child\]"
	expect_match calls "-$child .*sched_process_exit: .* pid=$child "
	# The file has one CPU's events after the other's.
	expect_equal "$(grep -o ' tid=[0-9]*' ring/events | sort -V | xargs)" "tid=$shell tid=$shell tid=$child"
}

step_kcore_after_sptcmd() {
	sptcmd -c ls -- ls / >/dev/null
	spt stat --elf /proc/kcore ptout >figures
	expect_match figures '^gaps 0$'
}

# The paths of mappings are looked up in a thread of the kernel, which has another root.
step_recorder_in_a_chroot() {
	mkdir root
	mount --rbind / root
	mount --make-rprivate root
	mount -t tmpfs other root/dev/shm
	cp "$REQUESTS" root/dev/shm/program
	chroot root spt record --ring --buffer-size 1M -o "$PWD/spt.data" -- /dev/shm/program 8
	umount -l root
}

check_recorder_in_a_chroot() {
	expect_equal "$(calls handle spt.data)" 8
	expect_match spt.data/sideband ' path=/dev/shm/program '
}

step_perfmon_without_root() {
	local nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
	local perfmon=("${nobody[@]}" --inh-caps +perfmon --ambient-caps +perfmon)

	mkdir -p /run/udev/rules.d
	cp "$TOP"/scripts/packaging/*.rules /run/udev/rules.d
	/lib/systemd/systemd-udevd --daemon
	udevadm trigger --settle --action=add /dev/simple-pt
	udevadm control --exit
	"${perfmon[@]}" spt status >shown
	expect_match shown '^state stopped$'
	chmod 777 .
	mount -o remount,uid=65534 /sys/kernel/tracing
	"${perfmon[@]}" spt record --source=module --buffer-size 1M -- "$REQUESTS" 2
	expect_status 1 "${nobody[@]}" spt status
	expect_match err 'Operation not permitted.*CAP_PERFMON'
}

check_perfmon_without_root() {
	expect_equal "$(calls handle spt.data)" 2
}

add_guest 6.12 --kernel 6.12 -- triggered_dumps unload_while_recording kernel_triggers slow_kernel_call \
	round_trips lost_switches long_freeze strangers events_in_a_namespace kcore_after_sptcmd \
	hit_before_the_trace hit_without_trace recorder_in_a_chroot perfmon_without_root
run_tests
