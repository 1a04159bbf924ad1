#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Call stacks and slow calls under a real scheduler, with KPTI and retpolines on.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/stacks.sh
. "$TOP/selftests/stacks.sh"
# shellcheck source=selftests/explain.sh
. "$TOP/selftests/explain.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/exerciser.sh
. "$TOP/selftests/exerciser.sh"

prepare_guest() {
	insmod "$SPT_MODULE"
}

record() {
	spt record --buffer-size 2M "$@"
}

# Under SCHED_FIFO, each sched_yield() gives way to the other thread.
step_threads() {
	record --user -o user -- chrt -f 1 "$PROGRAMS/stacks-static" threads 40 >user.record
	record --user --kernel -o both -- sh -c "chrt -f 1 \"\$0\" threads 40 >threads.record &&
		\"\$0\" signals 40 >signals.record && \"\$0\" siglongjmps 20 >jumps.record" \
		"$PROGRAMS/stacks-static"
}

# threads_of RECORD: for --tid.
threads_of() {
	cut -d' ' -f1 "$1" | sort -u | paste -sd,
}

check_threads() {
	local record

	expect_stacks user.record 80 user
	# They took turns on CPU 0, and each ran on both.
	spt decode user | awk '/ f_bottom\(\)/ { print $2, $3 }' >turns
	(($(grep '^\[000' turns | uniq | wc -l) > 10))
	expect_equal "$(sort -u turns | wc -l)" 4
	expect_equal "$(spt decode --cpu 1 user | awk '/ f_bottom\(\) \{$/ { print $2 }' | sort -u)" '[001]'

	for record in threads signals jumps; do
		expect_stacks $record.record 20 --tid "$(threads_of $record.record)" both
	done
	# Every interrupt and system call of the threads came back, through retpolines.
	spt decode --function f_rounds --tid "$(threads_of threads.record)" both >calls
	expect_match calls ' __schedule\(\) \{'
	expect_no_match calls 'already running|no return seen|suspended|across a gap|_thunk'
	# The shell's children have its frames, although they begin in the kernel.
	spt decode --comm sh both >calls
	expect_match calls 'inherited'
	# A system call reaches the function that does its work through a chain of tail calls.
	expect_equal "$(spt report --json both | jq -s 'INDEX(.function) | map_values(.total_instructions) |
		.__x64_sys_read > .ksys_read and .ksys_read > 0')" true
}

# The kernel's own driver traces straight through each switch. The rings hold the whole trace, so
# none is lost however long the threads keep the recorder waiting.
step_threads_through_perf() {
	record --source=perf -a --buffer-size 8M -- chrt -f 1 "$PROGRAMS/stacks-static" threads 20 >own
}

check_threads_through_perf() {
	expect_stacks own 40 --tid "$(threads_of own)"
}

step_goroutines() {
	spt record --buffer-size 16M --user --kernel -- "$TOP/build/toolchains/go/program"
}

check_goroutines() {
	spt export --format=folded --weight calls >paths
	expect_no_match paths 'main\.(ask|main);.*main\.(serve|grow)|gopark;.*(runtime\.schedule|main\.)'
	expect_equal "$(spt report --json --function main.handle | jq '.latency.whole // empty')" 120
}

step_explain() {
	taskset 2 spt record --buffer-size 2M --user -o user -- \
		"$PROGRAMS/latencies-static" branch preemption >user.slow
	taskset 2 spt record --buffer-size 8M --user --kernel -o both -- \
		"$PROGRAMS/latencies-static" branch preemption sleep fault >both.slow
}

check_explain() {
	local capture

	for capture in user both; do
		cp $capture.slow slow
		spt explain --json --slowest 1000 handle $capture >causes
		expect_blamed branch ".cause == \"branch\" and .at.line == $(line_of 'the branch')"
		expect_equal "$(jq -rs '[.[1:][] | select(.preempted) | .calls[] |
			select(any(.instead[]; .comm == "hog")).call] | join(" ")' causes)" \
			"$(made_slow preemption)"
	done
	expect_equal "$(blamed '.cause == "off-cpu" and (.function // "" | endswith("nanosleep"))')" "$(made_slow sleep)"
	spt explain handle both >text
	expect_match text 'off the CPU, preempted; what ran instead: .*hog-[0-9]+'
	expect_match text 'off the CPU, waiting in (__)?clock_nanosleep > __x64_sys_clock_nanosleep > .* > do_nanosleep, from '
	# Timer interrupts outweigh it in time, but not in every call.
	spt explain --json --by instructions --slowest 1000 --slower-than \
		"$(spt explain --json --by instructions handle both | jq 'numbers, (.typical_instructions // empty) + 500')" \
		handle both >causes
	expect_equal "$(blamed '.cause == "page-fault" and any(.calls[]; .call == 500)' | grep -ow 500)" 500
}

[[ ! ${SPT_FULL:-} || ${SPT_GUEST:-} ]] || (cd "$SHARED" && build_program go)
[[ ! ${SPT_FULL:-} ]] || add_guest 6.1 --kernel 6.1 -- threads explain
add_guest 6.12 --kernel 6.12 -- threads explain driver threads_through_perf +goroutines
build_exerciser 6.12
run_tests
