# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Steps that trace one thread or a cgroup, and their checks.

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
	expect_status 2 spt record --cgroup /box --event sched_wakeup -- "$WANDERER"
	expect_match err 'cannot keep --event to a cgroup'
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
