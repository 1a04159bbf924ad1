#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Choosing what to trace, streams, triggers and the flight recorder. Each guest boots once and
# takes the steps in recorder/steps.sh; their captures are decoded here.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/guest/recorder/steps.sh
. "$TOP/selftests/guest/recorder/steps.sh"
# shellcheck source=selftests/perf-source.sh
. "$TOP/selftests/perf-source.sh"
# shellcheck source=selftests/crashes.sh
. "$TOP/selftests/crashes.sh"
# shellcheck source=selftests/guest/recorder/perf.sh
. "$TOP/selftests/guest/recorder/perf.sh"
# shellcheck source=selftests/guest/recorder/targets.sh
. "$TOP/selftests/guest/recorder/targets.sh"

STEPS=(long_run stalled_reader ring older_process by_name one_cpu user_ranges kernel_filter
	slow_calls missed_hits other_triggers flight_recorder whole_machine markers killed_recorder
	max_captures hotplug sudo)

# expect_calls CAPTURE FUNCTION=COUNT...: how often each function's first instruction ran.
expect_calls() {
	local expected

	spt decode --show=insns "$1" >insns
	for expected in "${@:2}"; do
		expect_equal "$1 ${expected%=*}=$(grep -cE "[0-9a-f] +${expected%=*}( |$)" insns)" "$1 $expected"
	done
}

expect_no_gaps() {
	expect_equal "$(stat_value gaps "$1")" 0
}

size() {
	stat -c %s "$1"
}

check_long_run() {
	(($(size spt.data/cpu1.trace) >= 50 * 32768))
	spt decode --strict --show=ips >ours
	logged 1 >ran
	expect_same ours ran
	expect_no_match spt.data/manifest '^(break|warning)'
	expect_equal "$(grep -cx "$(address_of quick "$PROGRAMS/requests-static")" ours)" 550000
}

# Every byte that the model wrote is kept or reported, and what is kept decodes to the log's two ends.
check_stalled_reader() {
	local lost before

	lost=$(sed -n 's/^break file=cpu1.* lost=\([0-9]*\) cause=overrun.*/\1/p' spt.data/manifest)
	expect_equal $(($(size spt.data/cpu1.trace) + lost)) "$(logged_bytes 1)"
	expect_match err "fell behind 1 time and lost $lost bytes"
	((lost > 4 * 32768))

	expect_status 1 spt decode --strict --show=ips
	logged 1 >ran
	before=$({ cmp out ran || true; } | sed 's/.* line //')
	tail -n "+$before" out >after
	tail -n "$(wc -l <after)" ran >last
	expect_same after last
	expect_calls spt.data handle=12
}

check_max_size() {
	expect_match err 'ended early, at the --max-size of 131.1 kB'
	[[ -e finished && ! -e spt.data.partial ]]
	(($(size spt.data/cpu1.trace) > 120000))
	spt decode --strict --show=insns --symfs "$PROGRAMS" >insns
	expect_match insns '[0-9a-f] +main( |$)'
	expect_no_match insns '[0-9a-f] +handle( |$)'
}

check_ring() {
	expect_equal "$(size spt.data/cpu1.trace)" 32768
	expect_match spt.data/manifest '^break file=cpu1.trace offset=0 .*cause=wrap'
	expect_calls spt.data handle=3
	expect_match insns '^#.*time resolution: [0-9]+ ns'
}

check_older_process() {
	expect_no_gaps spt.data
	expect_calls spt.data handle=25
	expect_match insns " deleted-$(<pid) .* handle"
}

check_by_name() {
	expect_no_gaps spt.data
	expect_calls spt.data handle=34
}

check_one_cpu() {
	[[ ! -e spt.data/cpu0.trace ]]
	expect_no_gaps spt.data
	expect_calls spt.data handle=12
}

check_user_ranges() {
	expect_no_gaps filtered
	expect_calls filtered handle=9 quick=0 spin=0 main=0
	expect_calls stopped main=1 handle=6
}

check_kernel_filter() {
	expect_no_gaps spt.data
	expect_calls spt.data __x64_sys_getppid=3 p9_client_create_dotl=2 handle=0 __task_pid_nr_ns=0
}

check_hotplug() {
	expect_no_gaps spt.data
	expect_calls spt.data handle=543
	expect_no_match "$model/incidents" 'INIT while tracing'
}

check_sudo() {
	expect_calls spt.data handle=17
}

check_slow_calls() {
	expect_equal "$(echo spt.data*)" "spt.data.1 spt.data.2 spt.data.3"
	expect_calls spt.data.1 quick=300 slow_a=1 slow_b=0 slow_c=0 after_slow_call=0
	expect_calls spt.data.2 quick=300 slow_a=0 slow_b=1 slow_c=0
	expect_calls spt.data.3 quick=300 slow_a=0 slow_b=0 slow_c=1
	expect_match err '3 captures saved, 0 hits missed'
}

check_missed_hits() {
	expect_calls spt.data.1 handle=2 getppid=1
	expect_calls spt.data.2 handle=3 getppid=1
	expect_match err '2 captures saved, 2 hits missed'
}

check_max_captures() {
	expect_equal "$(echo spt.data*)" "spt.data.1 spt.data.2"
	expect_calls spt.data.1 handle=2
	expect_calls spt.data.2 handle=3
}

check_other_triggers() {
	expect_calls point.1 handle=8 _exit=1
	expect_calls crash.1 handle=2
	spt decode --show=branches crash.1 >branches
	expect_match branches '=> .*doom'
	expect_match err 'after a crash \(Segmentation fault\)'
	expect_calls signal.1 handle=5
}

check_flight_recorder() {
	expect_no_gaps first
	expect_calls first handle=14
	expect_calls second handle=34
	expect_calls second.1 handle=34
	[[ ! -e first.1 ]]
	expect_no_gaps third
	expect_calls third handle=7
	expect_match frozen '^state frozen$'
	expect_match stopped '^state stopped$'
	expect_match stopped '^hits 1$'
}

check_whole_machine() {
	expect_calls spt.data handle=11 __x64_sys_getppid=1
	expect_no_gaps spt.data
}

# landmarks CAPTURE REGEX: the parts of the call trace that match, in their order.
landmarks() {
	spt decode "$1" | grep -oE -- "$2" | paste -sd ' '
}

check_markers() {
	local pattern='(before|after)_mark\(|~?\[marker.*' one='[marker: one]' two='[marker: two?[2J?lines]'

	# A stall of the host may make the place ambiguous, but not wrong.
	expect_equal "$(landmarks user "$pattern" | tr -d '~')" \
		"before_mark( $one after_mark( before_mark( $two after_mark("
	expect_equal "$(landmarks both "$pattern|tracing_mark_write( \*/|\()" | tr -d '~')" \
		"$(printf 'before_mark( tracing_mark_write( %s tracing_mark_write */ after_mark(\n' "$one" "$two" | paste -sd ' ')"
	# Each event comes straight after the call that read its time, unless an interrupt came between.
	spt decode --show=branches both >branches
	expect_match branches 'sys_exit: NR 1 = 3\]'
	grep -B1 ' \[raw_syscalls' branches >exits
	(($(grep -c raw_syscalls exits) * 10 > $(grep -c raw_syscalls branches) * 9))
	expect_equal "$(grep -c '=> .* trace_clock_x86_tsc$' exits)" "$(grep -c raw_syscalls exits)"
	expect_no_gaps both
}

check_ftrace_events() {
	expect_equal "$(landmarks spt.data 'getppid(\(\) \{| \*/)|\[syscalls:[a-z_]*')" \
		"getppid() { [syscalls:sys_enter_getppid getppid */ getppid() { [syscalls:sys_enter_getppid getppid */"
	expect_no_match spt.data/events stranger
	spt decode >calls
	expect_match calls '\[sched:sched_wakeup: comm=requests-static pid=[0-9]+ prio=120 target_cpu=00[01]\]'
	expect_match calls '\[irq:softirq_raise: vec=[0-9] \[action=[A-Z]+\]\]'
	expect_match calls '\[timer:hrtimer_start: .*function=hrtimer_wakeup'
}

check_lost_events() {
	local pattern='\[(marker: [a-z]*|syscalls|lost)' kept lost

	expect_equal "$(landmarks first "$pattern")" '[syscalls [marker: early'
	# The page that was last read is never overwritten, and may have had room for some.
	landmarks second "$pattern" >shown
	expect_match shown '^\[syscalls \[marker: early( \[syscalls)* \[lost( \[syscalls)+$'
	kept=$(grep -c getppid second/events)
	lost=$(sed -n 's/.*name=lost text=\([0-9]*\)%20events/\1/p' second/events)
	# ftrace counts a loss only if the page has room for the number.
	((kept < 1001 && (${lost:-0} == 0 || kept + lost == 1001)))
	expect_equal "$(landmarks third "$pattern")" '[syscalls [marker: late'
}

check_limits() {
	expect_equal "$(spt decode | sed -n 's/.*\[marker: \(0*\)\.\.\.\].*/\1/p' | tr -d '\n' | wc -c)" 3840
}

# Two of the runs go the same way. Their interrupts and their addresses differ all the same.
check_diff() {
	local capture line

	line=$(grep -n 'the runs part here' "$TOP/selftests/programs/branchy.c" | cut -d: -f1)
	expect_equal "$(cat low.out again.out high.out | tr ' ' '\n' | sort -u | wc -l)" 6
	for capture in low again high; do
		spt decode --show=branches $capture >branches
		expect_match branches ' async '
	done
	expect_status 0 spt diff low again
	expect_match err 'no difference; [0-9]{5,} equal branches in 4 threads'
	expect_status 1 spt diff --json low high
	expect_equal "$(jq -r 'select(.type == "parting") | .a.stack[0].line, .b.stack[0].line' out | xargs)" \
		"$line $line"
}

check_fatal_signal() {
	expect_crash assert ABRT
}

check_fatal_signal_in_child() {
	expect_crash assert ABRT spt.data.1
	mv ring.tid tid
	spt decode --last 3 ring >last
	expect_match last "^# crashes-static-$(<tid) took SIGSEGV"
	expect_match last "^#0 .* die\+.*crashes.c:$(source_line store)$"
}

check_killed_recorder() {
	expect_calls killed.partial handle=13
	expect_calls spt.data handle=1
}

# riscv.sh takes some of these steps in its own guest.
[[ $0 == "${BASH_SOURCE[0]}" ]] || return 0

through_perf max_size fatal_signal long_run ring older_process one_cpu kernel_filter

add_guest 6.1 --kernel 6.1 --cpu skylake --log-steps -- "${STEPS[@]}" lost_events +fatal_signal \
	one_thread cgroup max_size +renamed_thread events_by_name events_of_a_cgroup +events_in_flight unload \
	perf_{long_run,user_filter,unprivileged} +perf_{max_size,older_process,kernel_filter,one_thread}
add_guest 6.12 --kernel 6.12 --cpu hybrid --log-steps -- "${STEPS[@]}" ftrace_events limits diff \
	fatal_signal +fatal_signal_in_child unload +perf_fatal_signal \
	perf_{overrun,ring} +perf_{one_cpu,whole_machine,overlayfs}
run_tests
