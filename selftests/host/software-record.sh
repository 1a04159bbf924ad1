#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The software source's times, names, rings, triggers and attaching, and how its recordings end.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/software.sh
. "$TOP/selftests/software.sh"

REQUESTS=$PROGRAMS/requests-static

# The program's own clock is the oracle.
test_explain_finds_the_calls_that_sleep() {
	record -- "$PROGRAMS/server-static" sleeps >measured
	spt explain --json handle | sed -n 2p | grep -oE '"(call|nanoseconds)":[0-9]+' |
		cut -d: -f2 | paste - - | sort -n >found
	expect_equal "$(cut -f1 found | xargs)" "25 75 125 175"
	paste measured found | awk '$4 < 0.95 * $2 || $4 > 1.05 * $2 { print; bad = 1 } END { exit bad }'
}

# Since 2.41, glibc makes that system call and many others from one helper function.
test_explain_names_the_function_that_waits() {
	record -- "$PROGRAMS/latencies-static" sleep >slow
	spt explain --json --slowest 1000 handle | jq -r '.function as $function | .calls[]? |
		select(.extra_nanoseconds > 15000000) | "\(.call) \($function)"' >blamed
	expect_match blamed '^99 (__)?clock_nanosleep$'
	expect_match blamed '^599 (__)?clock_nanosleep$'
}

test_system_calls_have_names_and_results() {
	record -- sh -c 'echo hello; exec cat missing' >/dev/null 2>&1 || true
	spt decode >calls
	expect_match calls ' sh-[0-9]+ .*\[syscall: write = 6\]'
	expect_match calls ' sh-[0-9]+ .*\[syscall: execve = 0\]'
	expect_match calls ' cat-[0-9]+ .*\[syscall: openat = -1 ENOENT\]'
	expect_match calls 'measured under translation'
	spt report >profile
	expect_match profile 'measured under translation'
}

test_compiled_code_is_named_from_a_map_or_a_dump() {
	local pid

	pid=$(record -- "$PROGRAMS/changes-static" jit map)
	rm "/tmp/perf-$pid.map"
	spt decode --strict | grep -o '[0-9] *mapped.*' | xargs >calls
	expect_equal "$(<calls)" "2 mapped 1(); 3 mapped 2(); 4 mapped 3();"
	record -- "$PROGRAMS/changes-static" jit dump
	spt decode --strict | grep -o '[0-9] *dumped.*' | xargs >calls
	expect_equal "$(<calls)" "2 dumped_1(); 3 dumped_2(); 4 dumped_3(); 4 dumped_3();"
}

# There are so many changes that sync points fall due at some of them.
test_a_call_into_new_code_has_the_new_name() {
	record -- "$PROGRAMS/changes-static" often
	spt decode --strict | grep -o '[0-9] *dumped.*' | tr -s ' ' | sort | uniq -c | xargs >calls
	expect_equal "$(<calls)" "300 2 dumped_1(); 300 3 dumped_2(); 300 4 dumped_3();"
}

test_a_patched_function_is_one_function() {
	local pid address

	record -- "$PROGRAMS/patched-loop" >printed
	read -r pid address <printed
	rm "/tmp/perf-$pid.map"
	spt annotate loop >listing
	expect_equal "$(grep -oE '[0-9]+  [0-9a-f]{8,}  [a-z]+' listing | awk '{ print $1, $3 }' | xargs)" \
		'3 mov 60 mov 60 dec 60 jnz 3 ret'
	spt export --format=callgrind -o profile
	expect_match profile "^calls=[13] $address "
	spt decode --json >events
	expect_equal "$(jq -r 'select(.kind == "call" and .function == "loop").address' events | xargs)" \
		"$address $address $address"
}

test_a_map_that_comes_after_a_change() {
	expect_status 0 record -- "$PROGRAMS/changes-static" jit map
	rm "/tmp/perf-$(<out).map"
	expect_no_match err warning
	expect_status 0 record -- "$PROGRAMS/changes-static" late-map
	rm "/tmp/perf-$(<out).map"
	expect_status 0 spt stat
	expect_match err 'warning .* may have the name of its successor'
}

test_a_ring_keeps_the_end() {
	record --ring --buffer-size 64K -- "$REQUESTS" a spin=300000 ppid
	(($(stat_value bytes) <= 65536))
	spt decode >calls
	expect_match calls 'getppid\(\)'
	expect_no_match calls slow_a
	expect_equal "$(stat_value gaps 2>summary)" 1
	expect_match summary 'a ring that wraps keeps only the end'
}

test_a_function_as_trigger() {
	expect_status 0 record --trigger handle --max-captures 2 -- "$REQUESTS" ppid 1 spin=9 1 1 +ended
	expect_match err '2 captures saved; --max-captures'
	[[ -e ended && ! -e spt.data && ! -e spt.data.3 ]]
	spt decode --strict spt.data.1 >first
	spt decode --strict spt.data.2 >second
	expect_match first 'getppid\(\)'
	expect_match first ' handle\(\)'
	expect_no_match second 'getppid\(\)'
}

test_a_slow_call_as_trigger() {
	expect_status 0 record --trigger handle --slower-than 400ms -- "$REQUESTS" 50 b 50
	expect_match err 'after a call of handle that took [0-9]{6,} us, saved spt.data.1'
	spt decode --strict spt.data.1 >calls
	expect_match calls '\} /\* slow_b \*/'
	[[ ! -e spt.data.2 ]]
}

test_a_crash_as_trigger() {
	expect_status 0 record --trigger crash -- "$REQUESTS" 1
	expect_match err 'no trigger fired'
	expect_status 139 record --trigger crash -- sh -c "'$REQUESTS' 1 crash"
	spt decode --last 3 spt.data.1 >last
	expect_match last '^#0 .* doom'
}

test_a_signal_as_trigger() {
	spt record --source=software --trigger signal -- "$REQUESTS" ppid +began @go &
	wait_for test -e began
	kill -USR2 $!
	wait_for test -e spt.data.1
	touch go
	wait_status $! 0
	spt decode --strict spt.data.1 >calls
	expect_match calls 'getppid\(\)'
}

has_tracer() {
	grep -q 'TracerPid:\s*[1-9]' "/proc/$1/status"
}

start_server() {
	"$PROGRAMS/server" load >served &
	SERVER=$!
	trap 'touch stop' EXIT
	wait_for test -e ready
	record -p "$SERVER" -- true 2>err || ! grep -q 'not permitted' err || skip "Yama forbids it"
}

stop_server() {
	touch stop
	wait_status "$SERVER" 0
	expect_match served 'requests were answered'
}

describe_process() {
	cat "/proc/$1/maps"
	ls "/proc/$1/fd"
	grep -hE '^(Sig(Blk|Ign|Cgt)|TracerPid)' "/proc/$1"/task/*/status
}

test_attaching_loses_no_request_and_leaves_nothing() {
	local rounds=5

	[[ ! ${SPT_FULL:-} ]] || rounds=100
	start_server
	describe_process "$SERVER" >before
	for ((i = 0; i < rounds; i++)); do
		# It lasts until a whole request has been served.
		record -p "$SERVER" -- sh -c 'for i in 1 2 3; do : >ping; while [ -e ping ]; do sleep 0.01; done; done'
		expect_no_gaps
		spt decode >calls
		expect_match calls ' handle\(\)'
	done
	describe_process "$SERVER" >after
	expect_same before after
	stop_server
}

test_attaching_to_a_process_that_only_waits() {
	mkfifo pipe
	cat <>pipe >copied &
	trap 'kill $!' EXIT
	echo before >pipe
	wait_for test -s copied
	wait_for grep -q '^State:.*sleeping' "/proc/$!/status"
	record -p $! -- sleep 0.2 2>err || ! grep -q 'not permitted' err || skip "Yama forbids it"
	spt decode --strict >calls
	expect_match calls '\[syscall: read\]'
	echo after >pipe
	wait_for grep -q after copied
}

test_a_slow_request_of_a_running_server() {
	start_server
	spt record --source=software -p "$SERVER" --trigger handle --slower-than 1s --max-captures 1 2>err &
	wait_for grep -q 'until Ctrl-C' err
	touch slow
	wait_status $! 0
	spt decode --strict spt.data.1 >calls
	expect_match calls '\} /\* wait_for_disk \*/'
	stop_server
}

test_what_it_cannot_do_is_refused_by_name() {
	for option in -a "--tid $$" '-C 0' '--comm sh' --kernel '--filter main' '--event sched_wakeup'; do
		# shellcheck disable=SC2086
		expect_status 125 record $option -- touch ran
		expect_match err "software source: ${option% *} needs trace hardware"
	done
	expect_status 125 record --trigger warn -- touch ran
	expect_status 125 record --trigger no_such_function -- touch ran
	[[ ! -e ran ]]
	[[ ! -e /sys/bus/event_source/devices/intel_pt ]] || return 0
	expect_status 125 spt record -p $$ -- true
	expect_match err 'needs --source=software'
}

has_trace() {
	[[ -n $(find spt.data.partial -name '*.trace' -size +8) ]]
}

tracer_of() {
	sed -n 's/^TracerPid:\s*//p' "/proc/$1/status"
}

test_the_command_outlives_spt_and_the_tracer() {
	local recorder

	for victim in spt tracer; do
		rm -rf go finished spt.data.partial
		spt record --source=software -- "$REQUESTS" spin=30000 @go spin=3000000 a +finished &
		recorder=$!
		wait_for has_trace
		if [[ $victim == spt ]]; then
			kill -KILL $recorder
		else
			kill -KILL "$(tracer_of "$(command_pid)")"
		fi
		touch go
		wait_for test -e finished
		wait $recorder && fail "it has claimed success"
		(($(stat_value instructions spt.data.partial) > 10000))
		expect_no_gaps spt.data.partial
	done
}

test_the_command_outlives_a_failed_write() {
	ulimit -f 2048
	expect_status 125 record -- "$REQUESTS" spin=30000000 +finished
	expect_match err 'File too large'
	[[ -e finished ]]
	(($(stat_value instructions spt.data.partial) > 100000))
}

# Any source ends cleanly at a size.
ends_early() {
	expect_match err "ended early, $1"
	[[ -e finished && ! -e $2.partial ]]
	expect_no_gaps "$2"
	rm finished
}

test_max_size() {
	for source in software emulator; do
		expect_status 0 spt record --source=$source --max-size 2M -- "$REQUESTS" spin=50000000 +finished
		ends_early "at the --max-size" spt.data
		(($(du -sb spt.data | cut -f1) < 8000000))
	done
	expect_status 2 record --max-size 2M --ring -- true
	expect_status 2 record --max-size lots -- true
}

test_a_recording_ends_before_the_disk_is_full() {
	unshare -rm true || skip "cannot make a mount namespace"
	mkdir disk
	# shellcheck disable=SC2016
	expect_status 0 unshare -rm sh -c '
		mount -t tmpfs -o size=40m disk disk &&
		spt record --source=software -o disk/capture -- "$@" && cp -r disk/capture .
		' - "$REQUESTS" spin=100000000 +finished
	ends_early "with only" capture
}

run_tests
