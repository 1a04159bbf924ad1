# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The half of ../recorder.sh that runs inside a guest.

REQUESTS=$PROGRAMS/requests-static
# Position-independent, so its functions have no address before it runs.
MOVABLE=$PROGRAMS/requests

prepare_guest() {
	insmod "$SPT_MODULE"
}

# With the perf source, only the trace tells which thread took the signal.
step_fatal_signal() {
	local where=thread

	[[ ${source:-} != perf ]] || where=''
	ulimit -c 0
	expect_status 134 spt record --buffer-size 1M -- "$PROGRAMS/crashes-static" assert $where
	mv out tid
}

step_fatal_signal_in_child() {
	ulimit -c 0
	spt record --buffer-size 1M --ring -u -k -o ring -- "$PROGRAMS/crashes-static" store child >ring.tid
	expect_status 134 spt record --buffer-size 1M --trigger crash -- "$PROGRAMS/crashes-static" assert thread
	mv out tid
}

# stall RECORDER: stops it while its command goes from "@go" to "+finished".
stall() {
	wait_for test -e ready
	kill -STOP "$1"
	: >go
	wait_for test -e finished
	kill -CONT "$1"
}

# On one CPU, the recorder's priority lets it keep up however busy the host is, once an earlier
# run has fetched its libraries from there.
step_long_run() {
	echo -1 >/proc/sys/kernel/sched_rt_runtime_us
	taskset -c 0 spt record --buffer-size 1M -- "$REQUESTS"
	taskset -c 1 chrt -f 1 spt record --buffer-size 32K -- "$REQUESTS" yield spin=550000
}

# Without MTC, waiting makes next to no trace, so the stall causes the only loss.
step_stalled_reader() {
	taskset -c 1 spt record --buffer-size 32K --timing=tsc -- \
		"$REQUESTS" 5 +ready @go spin=100000 +finished @end 7 2>err &
	stall $!
	wait_for grep -q cause=overrun spt.data.partial/manifest
	: >end
	wait $!
}

# The command goes on only once the capture is complete, so the limit must have ended the recording.
step_max_size() {
	local timing=tsc

	# MTC alone might reach the limit on a busy host, but perf needs it to place the exec.
	[[ ${source:-} != perf ]] || timing=mtc
	taskset -c 1 spt record --timing=$timing --buffer-size 8M --no-code --max-size 128K -- \
		"$REQUESTS" spin=100000 @go 7 +finished 2>err &
	wait_for test -e spt.data
	: >go
	wait $!
}

step_ring() {
	spt record --ring --buffer-size 32K -- taskset -c 1 "$REQUESTS" 5 spin=50000 3
}

step_older_process() {
	cp "$MOVABLE" deleted
	./deleted +ready @go 25 &
	wait_for test -e ready
	rm deleted
	echo $! >pid
	spt record --buffer-size 1M -p $! 2>err &
	wait_for grep -qs 'recording until' err
	"$REQUESTS" 100
	touch go
	wait $!
}

step_by_name() {
	cp "$REQUESTS" chosen
	./chosen +ready @go 4 +finished &
	wait_for test -e ready
	spt record --buffer-size 1M --comm chosen -- \
		sh -c "./chosen 30 +go @finished; '$REQUESTS' 500"
}

step_one_cpu() {
	spt record --buffer-size 4M -a -u -C 1 -- \
		sh -c "taskset -c 1 '$REQUESTS' 12; taskset -c 0 '$REQUESTS' 100"
}

step_user_ranges() {
	spt record --buffer-size 1M -o filtered --filter handle -- "$MOVABLE" 9 spin=100
	spt record --buffer-size 1M -o stopped -C 1 --stop-at "$MOVABLE:spin" -- \
		taskset -c 1 "$MOVABLE" 6 spin=1 50
	expect_status 125 spt record -k --filter handle -- "$MOVABLE" +ran
	expect_match err 'handle is in user space, which is not traced'
	expect_status 125 spt record --filter "$MOVABLE:absent" -- "$MOVABLE" +ran
	expect_match err 'has no function absent'
	[[ ! -e ran && ! -e spt.data && ! -e spt.data.partial ]]
}

# The module's function runs when a file is created in a shared folder.
step_kernel_filter() {
	rm -f /run/results/{one,two}
	spt record --buffer-size 1M --filter __x64_sys_getppid --filter 9pnet:p9_client_create_dotl -- \
		"$REQUESTS" ppid 5 +/run/results/one ppid +/run/results/two ppid
}

step_hotplug() {
	local online=/sys/devices/system/cpu/cpu1/online

	spt record --buffer-size 1M -- sh -ec "taskset -c 1 '$REQUESTS' 3; echo 0 >$online
		'$REQUESTS' 40; echo 1 >$online; taskset -c 1 '$REQUESTS' 500"
}

step_slow_calls() {
	spt record --buffer-size 1M --trigger handle --slower-than 500ms -- \
		"$REQUESTS" 300 a @spt.data.1 300 b @spt.data.2 300 c @spt.data.3 97 2>err
}

step_missed_hits() {
	spt record -u --buffer-size 1M --trigger __x64_sys_getppid -- \
		"$REQUESTS" +ready @go 2 ppid 40 ppid ppid +finished @spt.data.1 3 ppid 2>err &
	stall $!
	wait $!
}

step_max_captures() {
	spt record -u --buffer-size 1M --trigger __x64_sys_getppid --max-captures 2 -- \
		"$REQUESTS" 2 ppid @spt.data.1 3 ppid @spt.data.2 4 ppid +finished 2>err
	[[ -e finished ]]
}

step_other_triggers() {
	spt record -u --buffer-size 1M -o point --trigger tracepoint:sched:sched_process_exit -- "$REQUESTS" 8
	expect_status 139 spt record --buffer-size 1M -o crash --trigger crash -- "$REQUESTS" 2 crash
	spt record --buffer-size 1M -o signal --trigger signal -- "$REQUESTS" 5 +ready @signal.1 50 &
	wait_for test -e ready
	kill -USR2 $!
	wait $!
}

step_flight_recorder() {
	cp "$REQUESTS" chosen
	./chosen +ready @go 4 +finished &
	wait_for test -e ready
	spt start --comm chosen --buffer-size 1M --trigger crash
	expect_status 1 spt start
	expect_match err 'running already'
	expect_status 1 rmmod simple_pt
	./chosen 10 +go @finished
	spt dump -o first
	./chosen 20 crash || true
	spt status >frozen
	spt dump -o second
	./chosen 7
	spt stop
	./chosen 100
	spt status >stopped
	spt dump -o third
}

step_whole_machine() {
	taskset -pc 0 $BASHPID
	spt start -C 1 --timing=tsc --buffer-size 4M
	taskset -c 1 "$REQUESTS" 11 ppid
	spt stop
	spt dump
}

step_markers() {
	spt record --buffer-size 1M -o user -- "$REQUESTS" mark=one 50 mark=$'two\e[2J\nlines'
	spt record --buffer-size 4M -o both -u -k --event raw_syscalls:sys_exit -- \
		taskset -c 1 "$REQUESTS" mark=one 50 mark=$'two\e[2J\nlines'
}

step_ftrace_events() {
	spt record --buffer-size 1M --event sched:sched_wakeup,sys_enter_getppid --event 'irq:*' \
		--event timer:hrtimer_start -- "$REQUESTS" ppid +ready @go ppid &
	wait_for test -e ready
	"$REQUESTS" ppid ppid ppid mark=stranger +go
	wait $!
	expect_status 125 spt record --event 'irq:none*' -- "$REQUESTS" +ran
	expect_match err "no ftrace event matches 'irq:none\*'"
	[[ ! -e ran ]]
}

# A buffer of one page stands in for a flood.
step_lost_events() {
	local instance=/sys/kernel/tracing/instances/spt-start-events

	cp "$REQUESTS" chosen
	spt start --comm chosen --buffer-size 1M --trigger crash --event sys_enter_getppid
	./chosen ppid mark=early
	spt dump -o first
	echo 4 >$instance/buffer_size_kb
	# shellcheck disable=SC2046 # many words
	taskset -c 1 ./chosen $(printf 'ppid %.0s' {1..1000}) crash || true
	taskset -c 1 ./chosen ppid ppid mark=frozen
	spt dump -o second
	./chosen ppid mark=late
	spt stop
	spt dump -o third
}

# expect_refusal REGEX OPTION...
expect_refusal() {
	expect_status 125 spt record "${@:2}" -- "$REQUESTS" +ran
	expect_match err "$1"
	[[ ! -e ran ]]
}

step_limits() {
	ulimit -v 300000 -t 60
	expect_refusal 'a stream needs a ring of at least 32 KiB' --buffer-size 16K
	expect_refusal 'rings hold up to 4G; lower --buffer-size' --source=perf --buffer-size 8G
	expect_refusal 'has 2 address ranges, and each' --filter handle --filter quick --filter spin
	expect_status 1 spt watch --snapshot errors -e 'sched:sched_[pw]*'
	expect_match err 'serves up to 8 tracepoints, not [0-9]+; choose with -e'
	spt record --buffer-size 1M -- "$REQUESTS" "mark=$(printf %03900d 0)"
}

step_diff() {
	spt record --buffer-size 1M -o low -- "$PROGRAMS/branchy" 1 where threads >low.out
	spt record --buffer-size 1M -o again -- "$PROGRAMS/branchy" 2 where threads >again.out
	spt record --buffer-size 1M -o high -- "$PROGRAMS/branchy" 3 where threads >high.out
}

step_killed_recorder() {
	SUDO_UID=1234 SUDO_GID=5678 spt record --buffer-size 1M --event sys_enter_getppid -- \
		taskset -c 1 "$REQUESTS" 13 spin=50000 @end &
	wait_for sh -c 'find spt.data.partial/cpu1.trace -size +128k | grep -q . &&
		grep -q "requests-static code=" spt.data.partial/sideband' 2>/dev/null
	kill -KILL $!
	wait $! || true
	touch end
	cp -a spt.data.partial killed.partial
	SUDO_UID=1234 SUDO_GID=5678 spt record --buffer-size 1M -- "$REQUESTS" 1
	[[ ! -e spt.data.partial ]]
	expect_equal "$(find spt.data killed.partial ! -uid 1234 -o ! -gid 5678 -o -perm /77)" ""
}

# The guest's own rules let "nobody" run spt.
step_sudo() {
	local as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)

	printf '%s\n' 'Defaults !fqdn, !pam_acct_mgmt, !pam_session, !pam_setcred, !syslog' \
		"nobody ALL = NOPASSWD: $(command -v spt | sed 's/[ ,:=]/\\&/g')" >rules
	chmod 440 rules
	mount --bind rules /etc/sudoers
	"${as_nobody[@]}" sudo "$BUILD/spt" record --buffer-size 1M -- "$REQUESTS" 17
	expect_equal "$(find spt.data ! -user nobody -o ! -group nogroup -o -perm /77)" ""
	"${as_nobody[@]}" cat spt.data/manifest
	expect_status 1 setpriv --reuid daemon --regid nogroup --clear-groups cat spt.data/manifest
}

step_unload() {
	expect_equal "$(ls /sys/kernel/tracing/instances)" ""
	rmmod simple_pt
}
