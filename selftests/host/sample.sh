#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt sample, on its own children and with software events. perf and autofdo read its files.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

SPIN=$PROGRAMS/spin
PAGE=$(getconf PAGESIZE)

# Debian's kernels have a level that refuses even these.
if ((EUID && $(</proc/sys/kernel/perf_event_paranoid) > 2)); then
	ktap_print_header
	ktap_skip_all "kernel.perf_event_paranoid is above 2"
	exit 0
fi

# Only user space, as perf takes long over the kernel's symbols.
sample() {
	spt sample -e cpu-clock:u "$@"
}

# script FIELDS [OPTION]...: lists perf.data in the file "samples". Any warning is a failure.
script() {
	perf script -F "$@" >samples 2>warnings
	[[ ! -s warnings ]] || fail "perf warns: $(<warnings)"
}

written() {
	sed -n 's/^spt: wrote [a-z ]*\([0-9]*\) samples\? to .*/\1/p' err
}

expect_all_samples() {
	script tid
	expect_equal "$(wc -l <samples)" "$(written)"
	expect_equal "$(stat_value samples perf.data)" "$(written)"
}

first_cpu() {
	taskset -pc $$ | sed 's/.*: //; s/[-,].*//'
}

has_computed() {
	[[ -s perf.data && $(perf script -F ip,sym 2>/dev/null) == *' compute'* ]]
}

test_threads_children_and_call_chains() {
	expect_status 0 sample -g --sample-id -- "$SPIN" thread=30 child=30 main=30
	expect_all_samples
	perf report --stdio --no-children -g folded,0,caller,count -s sym >profile 2>warnings
	[[ ! -s warnings ]]
	expect_match profile '^# Total Lost Samples: 0$'
	expect_match profile ';main;in_main;compute$'
	expect_match profile ';main;in_child;compute$'
	expect_match profile '[ ;]in_thread;compute$'
	perf buildid-list >ids
	expect_match ids "^$(readelf -n "$SPIN" | sed -n 's/.*Build ID: //p') .*/spin$"
	expect_equal "$(stat -c %a perf.data)" 600
}

test_from_the_first_instruction() {
	expect_status 0 spt sample -e faults:u -c 1 -- "$SPIN-static" faults=500
	script ip,sym
	expect_equal "$(awk 'NR == 1 { print $2 }' samples)" _start
	expect_equal "$(grep -c touch_pages samples)" 500
}

test_several_events_with_a_period() {
	expect_status 0 taskset -c "$(first_cpu)" \
		spt sample -v -e 'Page-Faults:u, software/config=5/u' -c 10 -- "$SPIN" faults=1000
	expect_match err '^spt: software/config=5/u: type 1, config 0x5, period 10,'
	script event,ip,sym
	expect_equal "$(grep -c 'Page-Faults:u: .* touch_pages' samples)" 100
	expect_equal "$(grep -c 'software/config=5/u: .* touch_pages' samples)" 100
}

test_samples_have_no_word_to_spare() {
	expect_status 0 sample -F 500 -- "$SPIN" main=20
	perf evlist -v >events
	expect_equal "$(wc -l <events)" 1
	expect_match events 'sample_freq }: 2000000, sample_type: IP\|TID\|TIME,'
	expect_all_samples
}

test_the_default_event() {
	expect_status 0 spt sample -F 2000000000 -- true
	expect_match err 'sampling at [0-9]+ Hz, the most that kernel.perf_event_max_sample_rate allows'
	perf evlist >events
	if grep -q 'no PMU' err; then
		expect_match events '^cpu-clock'
	else
		expect_match events '^cycles'
	fi
}

test_a_running_process() {
	"$SPIN" waiter=40 +ready @go child=40 &
	wait_for test -e ready
	sample -g -p $! 2>err &
	wait_for grep -q 'until Ctrl-C' err
	touch go
	wait $!
	expect_all_samples
	script comm,ip,sym
	expect_match samples ' in_waiter$'
	expect_match samples ' in_child$'
	expect_match samples '^spin'
	perf buildid-list >ids
	expect_match ids '/spin$'
}

test_chosen_cpus() {
	expect_status 0 sample -C "$(first_cpu)" -- taskset -c "$(first_cpu)" "$SPIN" main=10
	script cpu
	expect_equal "$(sort -u samples | tr -d '[] ')" "$(printf %03d "$(first_cpu)")"
	expect_status 125 sample -C 1023 -- true
	expect_match err 'none of the chosen CPUs is online'
}

test_signals_leave_a_whole_file() {
	local signal status

	for signal in INT:130 TERM:143; do
		status=0
		rm -f ready
		env --default-signal spt sample -e cpu-clock:u -I 100000 -- "$SPIN" main=20 +ready @never 2>err &
		wait_for test -e ready
		kill -"${signal%:*}" $!
		wait $! || status=$?
		expect_equal $status "${signal#*:}"
		expect_all_samples
		(($(written) > 0))
		perf buildid-list | grep /spin
	done
}

test_what_was_drained_outlives_sigkill() {
	spt sample -e cpu-clock:u -I 10 -- "$SPIN" main=20 +ready @end 2>err &
	wait_for test -e ready
	wait_for has_computed
	kill -KILL $!
	touch end
	script ip,sym
	expect_match samples ' compute$'
	spt decode perf.data >ours
	expect_match ours compute
}

test_a_full_disk() {
	(
		ulimit -f 8
		expect_status 125 spt sample -e faults:u -c 1 -m 4 -- "$SPIN-static" faults=2000 main=20 +finished
	)
	expect_match err 'cannot write perf.data: File too large; its first .* stay readable'
	[[ -e finished ]]
	script ip,sym
	expect_match samples ' touch_pages$'
}

# On a busy machine the command may not have run by then, and "spt stat" refuses a file without samples.
test_intervals_end_it() {
	expect_status 0 spt sample -e faults:u -c 1 -v -I 20 -d 3 -- "$SPIN" @never
	expect_equal "$(grep -c '^spt: interval' err)" 3
	script tid
	expect_equal "$(wc -l <samples)" "$(written)"
}

test_overwrite_keeps_the_latest() {
	expect_status 0 spt sample -e faults:u -c 1 --overwrite --sample-cpu -m 2 -- \
		taskset -c "$(first_cpu)" "$SPIN-static" faults=5000
	expect_all_samples
	script ip,sym,cpu -C "$(first_cpu)"
	expect_equal "$(wc -l <samples)" $((2 * PAGE / 40))
	expect_no_match samples ' _start$'
	(($(grep -c touch_pages samples) > 100))
}

# Sets $other_kernel to a prefix for a command.
use_other_kernel() {
	cc -D_GNU_SOURCE -shared -fPIC -o other-kernel.so "$TOP/selftests/preload/other-kernel.c"
	other_kernel=(env LD_PRELOAD=./other-kernel.so "ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0")
}

# expect_losses_counted [PREFIX]...: nothing follows the last loss, so the kernel writes no record of it.
expect_losses_counted() {
	local whole lost run=("$@" spt sample -e faults:u -c 1 -m 1 -- "$SPIN-static" +ready @go faults=3000 +done)

	"${run[@]}" 2>err &
	wait_for test -e ready
	kill -STOP $!
	touch go
	wait_for test -e "done"
	kill -CONT $!
	wait $!
	lost=$(sed -n 's/.*warning: lost \([0-9]*\) samples.*/\1/p' err)
	whole=$(($(written) + lost))
	((lost > 2000 && whole > 3000 && whole < 3100))
	expect_equal "$(stat_value lost_samples perf.data)" "$lost"
}

test_losses_are_counted() {
	expect_losses_counted
	perf report --stdio -s sym >profile 2>/dev/null
	expect_match profile "^# Total Lost Samples: $(stat_value lost_samples perf.data)$"
}

test_losses_are_counted_before_linux_6() {
	use_other_kernel
	expect_losses_counted "${other_kernel[@]}"
	perf evlist -v >events
	expect_no_match events LOST
}

test_a_cpu_that_comes_online() {
	use_other_kernel
	first_cpu >online
	expect_status 0 "${other_kernel[@]}" spt sample -e cs:u -- true
	expect_no_match err warning
	expect_status 0 "${other_kernel[@]}" spt sample -e cs:u -- sh -c "echo $(first_cpu),1000 >online"
	expect_match err 'warning: CPU 1000 came online meanwhile, and was not sampled'
}

test_autofdo() {
	cc -D_GNU_SOURCE -gdwarf-4 -no-pie -pthread -o spin "$TOP/selftests/programs/spin.c"
	expect_status 0 sample -- ./spin main=30
	create_gcov --binary=spin --profile=perf.data --use_lbr=false --gcov=spin.afdo
	dump_gcov spin.afdo >dump
	expect_match dump '^compute total:[1-9]'
	[[ $(create_llvm_prof --version 2>&1 || true) != *'was not enabled'* ]] ||
		skip "this autofdo is built without LLVM; its half for gcc passed"
	create_llvm_prof --binary=spin --profile=perf.data --use_lbr=false --format=text --out=profile
	expect_match profile '^compute:[1-9][0-9]*:'
}

test_without_root() {
	local paranoia as_user=()

	paranoia=$(</proc/sys/kernel/perf_event_paranoid)
	((paranoia == 2)) || skip "kernel.perf_event_paranoid is not 2"
	((EUID)) || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	# The project's folder may be closed to others.
	cp "$BUILD/spt" "$SPIN" .
	chmod 777 .
	expect_status 0 "${as_user[@]}" ./spt sample -e cpu-clock -g -- ./spin main=20
	expect_match err 'only user space, as kernel.perf_event_paranoid is 2'
	script event,ip,sym --force
	expect_match samples 'cpu-clock:u'
	expect_match samples ' in_main$'
	expect_status 125 "${as_user[@]}" ./spt sample -e cpu-clock:k -- ./spin +ran
	expect_match err 'cpu-clock:k: kernel.perf_event_paranoid is 2; .* set that to 1'
	expect_status 125 "${as_user[@]}" prlimit --memlock=0 ./spt sample -e cs:u -m 1G -- ./spin +ran
	expect_match err 'kernel.perf_event_mlock_kb'
	[[ ! -e ran ]]
}

test_only_a_perf_data_is_replaced() {
	echo notes >'my file'
	expect_status 125 sample -o 'my file' -- touch ran
	expect_match err 'my file exists and is not a perf.data'
	expect_status 125 sample -o . -- touch ran
	expect_status 125 sample -o missing/file -- touch ran
	[[ ! -e ran && $(<'my file') == notes ]]
	: >'my file'
	expect_status 3 sample -o 'my file' -- sh -c 'exit 3'
	cp 'my file' first
	expect_status 127 sample -o 'my file' -- no-such-program
	expect_status 125 sample -o 'my file' -b -- true
	expect_match err 'branch stacks need a hardware event'
	expect_same first 'my file'
	expect_status 0 sample -o 'my file' -- true
	expect_same first 'my file.old'
}

test_output_that_is_a_link_or_in_use() {
	local first

	ln -s target link
	sample -o link -- true
	cp target first
	mkfifo gate
	sample -o link -- sh -c ': >waiting; read line <gate' &
	first=$!
	wait_for test -e waiting
	expect_status 125 sample -o target -- touch ran
	echo >gate
	wait "$first"
	expect_match err 'another recording is writing target'
	expect_same first target.old
	[[ -L link && ! -e ran ]]
}

test_usage() {
	local arguments message

	while IFS='|' read -r arguments message; do
		# shellcheck disable=SC2086 # several words
		expect_status 2 spt sample $arguments
		expect_match err "$message"
	done <<-'EOF'
		-g|no command to sample
		-F 0 true|-F takes a number from 1
		-F 9 -c 9 true|choose one
		-m 2G true|-m takes pages
		-o - true|-o needs the name of a file
		-e cylces true|no event is called 'cylces'
		-e cs, true|an empty name
		-e cs:x true|modifiers of an event are u, k, h and p, not 'x'
		-e software/config=1 true|must end with '/'
		-e software/colour=1/ true|software has no event or setting 'colour'
		-e nothing/a/ true|no PMU 'nothing'
	EOF
	expect_status 125 spt sample -p 2147483647
	expect_match err 'cannot follow 2147483647'
}

run_tests
