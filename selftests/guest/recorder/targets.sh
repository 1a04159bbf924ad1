# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Steps that trace one thread, a name or a cgroup, and their checks.

WANDERER=$PROGRAMS/wanderer-static
CGROUPS=/sys/fs/cgroup

# expect_work CAPTURE WORK LEAF: how often each of these functions was called, without a gap.
expect_work() {
	spt decode --strict "$1" >calls
	expect_equal "$(grep -c ' work()' calls || true) $(grep -c ' leaf()' calls || true)" "$2 $3"
}

# The traced thread runs code that the other maps meanwhile.
record_one_thread() {
	"$WANDERER" thread @mapped 5 copy +finished main @go 100 map +mapped @finished 100 &
	wait_for test -s tid
	spt record --buffer-size 1M --tid "$(<tid)" "$@" -- "$WANDERER" +go 100 @finished
	wait $!
}

step_one_thread() {
	record_one_thread --source=module
}

check_one_thread() {
	expect_work spt.data 5 1
}

step_perf_one_thread() {
	record_one_thread --source=perf
	mount_cgroups
	expect_status 125 spt record --source=perf --cgroup box -- "$WANDERER"
	expect_match err 'cgroup needs the module'
}

check_perf_one_thread() {
	expect_work spt.data 5 1
}

# The other thread is the first to run into the breakpoint, which they share.
step_trigger_in_one_thread() {
	"$WANDERER" thread @hit 5 +finished main @go 3 +hit &
	wait_for test -s tid
	spt record --buffer-size 1M --tid "$(<tid)" --trigger work --max-captures 1 -- "$WANDERER" +go @finished
	wait $!
	expect_match spt.data.1/sideband "^switch .* tid=$(<tid) "
}

# The process is younger than the trace, and none of its threads was followed when it mapped its code.
step_renamed_thread() {
	spt record --buffer-size 1M --comm chosen -- \
		"$WANDERER" map thread 100 name=chosen 6 copy main 100
}

check_renamed_thread() {
	expect_work spt.data 6 1
}

mount_cgroups() {
	[[ -e $CGROUPS/box ]] || { mount -t cgroup2 cgroup $CGROUPS && mkdir -p $CGROUPS/box/inner; }
}

# Four processes call work() 1, 2, 4 and 8 times inside the cgroup. The first is there before the
# trace, the second comes and goes, the third is born there, and the last is moved while it runs.
visit_cgroup() {
	local box=$CGROUPS/box

	mount_cgroups
	"$WANDERER" join=$box +inside @go 1 +finished &
	wait_for test -e inside
	cat >visits <<-EOF
		set -e
		"$WANDERER" +go @finished
		"$WANDERER" 100 map join=$box/inner 2 copy join=$CGROUPS 100
		"$WANDERER" 100 spawn=$box 4
		taskset -c 1 "$WANDERER" 100 +running !moved @moved 8 &
		"$WANDERER" @running
		echo \$! >$box/cgroup.procs
		: >moved
		wait
	EOF
	"$@" /run/busybox sh visits
	wait $!
}

step_cgroup() {
	visit_cgroup spt record --buffer-size 8M --cgroup /box --
}

check_cgroup() {
	expect_work spt.data 15 1
	expect_no_match spt.data/sideband 'path=/run/busybox'
}

step_cgroup_in_flight() {
	mount_cgroups
	trap 'spt stop' EXIT
	spt start --buffer-size 8M --cgroup $CGROUPS/box
	spt status >shown
	expect_match shown "^target cgroup $(stat -c %i $CGROUPS/box)\$"
	visit_cgroup
	spt dump
}

check_cgroup_in_flight() {
	check_cgroup
}

# expect_said CAPTURE NUMBERS: those of the wanderers' events and markers that are in the capture.
# A listing would hide the ones that are older than the trace.
expect_said() {
	expect_equal "$(sed -n 's/.*sys_enter_getpgid .*0x0*\([0-9]\)$/\1/p' "$1/events" | sort | xargs)" "$2"
	expect_equal "$(sed -n 's/.*name=marker text=//p' "$1/events" | sort | xargs)" "$2"
	spt decode "$1" >calls
}

# A thread is traced from the time when it takes the name. Its process's other thread is not.
step_events_by_name() {
	spt record --buffer-size 1M --comm chosen --event sys_enter_getpgid,sched_wakeup -- \
		"$WANDERER" say=1 thread say=2 name=chosen say=3 nap name=other say=4 main say=5
}

check_events_by_name() {
	expect_said spt.data '3 4'
	expect_match calls 'sched_wakeup: comm=chosen '
}

# The parent, which is outside by then, wakes the child for the first time.
step_events_of_a_cgroup() {
	mount_cgroups
	spt record --buffer-size 1M --cgroup /box --event sys_enter_getpgid,sched_wakeup_new,sched_switch -- \
		"$WANDERER" spawn=$CGROUPS say=1 join=$CGROUPS/box say=2 join=$CGROUPS say=3 spawn=$CGROUPS/box say=4
}

check_events_of_a_cgroup() {
	local child

	expect_said spt.data '2 4'
	child=$(sed -n 's/.*sched_wakeup_new: .* pid=\([0-9]*\) .*/\1/p' calls | xargs)
	expect_match calls "[-]$child .*\[marker: 4"
	expect_match calls "sched_switch: .* next_pid=$child "
}

# The last process gets the ID of the traced thread, which has ended.
step_events_in_flight() {
	trap 'spt stop' EXIT
	"$WANDERER" thread @go say=1 main @go say=2 &
	wait_for test -s tid
	spt start --buffer-size 1M --tid "$(<tid)" --event sys_enter_getpgid
	: >go
	wait $!
	echo $(($(<tid) - 1)) >/proc/sys/kernel/ns_last_pid
	"$WANDERER" say=3
	spt stop
	spt dump -o thread
	cp "$WANDERER" chosen
	spt start --buffer-size 1M --comm chosen --event sys_enter_getpgid
	"$WANDERER" say=4
	./chosen say=5
	spt dump -o name
}

check_events_in_flight() {
	expect_said thread 1
	expect_said name 5
}
