#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt explain and the latencies of spt report, on a program that knows its slow calls.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/explain.sh
. "$TOP/selftests/explain.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"

use_recording() {
	if mkdir "$SHARED/recording" 2>/dev/null; then
		(cd "$SHARED/recording" && LD_BIND_NOW=1 record -- "$PROGRAMS/latencies" branch loop signal >slow)
	fi
	ln -s "$SHARED/recording"/* .
}

expect_causes() {
	expect_equal "$(blamed ".cause == \"branch\" and .at.line == $(line_of 'the branch')")" \
		"$(made_slow branch)"
	expect_equal "$(blamed ".cause == \"loop\" and .at.line == $(line_of 'the loop') and
		.calls[0].count >= 399 and .usual_count <= 4")" "$(made_slow loop)"
	expect_equal "$(blamed '.cause == "interrupt" and .function == "on_signal"')" \
		"$(made_slow signal)"
	expect_equal "$(jq -c 'select(.slow) | [.whole, .slow, .explained]' causes)" '[1000,16,16]'
	expect_equal "$(wc -l <causes)" 4
}

test_causes_by_time() {
	use_recording
	spt explain --json handle >causes
	expect_causes
}

test_causes_by_instructions() {
	use_recording
	spt explain --json --by instructions handle spt.data >causes
	expect_causes
	# What is put down to a cause is what those calls ran more than the others.
	jq -es '.[0].typical_instructions as $usual | all(.[1:][].calls[];
		(.instructions - $usual - .extra_instructions | fabs) < 20)' causes
}

test_text() {
	use_recording
	spt explain handle >text
	expect_match text '^handle: 1,000 whole calls\. A typical one takes [0-9]+ ns; 16 took over'
	expect_match text "^1\. .* in 10 calls: the branch at .*latencies.c:$(line_of 'the branch') in handle went the other way"
	expect_match text "in 4 calls: the loop at .*latencies.c:$(line_of 'the loop') in handle turned (399|400) times, not [34]$"
	# A call's time leads to it.
	spt decode --depth 1 --function handle \
		--time "$(sed -n 's/^ *call 37 .*; at \([0-9.]*\) .*/\1/p' text)," >calls
	(($(awk 'NR <= 8 && $4 > most { most = $4 } END { print most }' <(sed 1d calls)) > 100000))
}

test_limits_on_what_is_explained() {
	use_recording
	spt explain --json --slower-than 200us handle >causes
	expect_equal "$(blamed true)" "$(made_slow branch)"
	spt explain --slowest 3 handle >text
	expect_match text '16 took over .*, of which the slowest 3 are explained'
}

test_the_emulator_measures_no_waiting() {
	use_recording
	spt explain weigh >text
	expect_match text '; none ran for over [0-9]+ ns\.$'
	expect_match text "^Waiting was not measured: the emulator's clock"
	expect_equal "$(spt explain --json weigh | jq -c '[.slow, .waiting_measured]')" '[0,false]'
}

# waiting_calls FIRST LAST [SIDEBAND]: five calls that each wait 100 ticks in a system call, with
# those packets before and after them.
waiting_calls() {
	local time

	{
		printf '%s\n' '== sideband' "${3:-}" '== code' 'main: call work' 'jmp main' \
			'work: syscall' ret '== packets' psb 'tsc 0x1' "$1"
		for time in 10100 10200 10300 10400 10500; do
			printf 'tip.pgd suppressed\ntsc %#x\ntip.pge 0x401009\ntip 0x401005\n' $time
		done
		echo "$2"
	} | tr ';' '\n' >waits.case
	build_case waits.case
}

# expect_partial JSON TEXT: what is said of the slow calls that are not whole.
expect_partial() {
	spt explain work >text
	expect_no_match text 'none took over|Waiting was not'
	expect_match text '; no whole call took over'
	expect_match text "$2"
	expect_equal "$(spt explain --json work | jq -c '[.slow, .slow_partial,
		(.slowest_partial[] | .missing, (.ticks / 100 | round * 100))]')" "$1"
}

test_slow_calls_that_are_not_whole() {
	local back='tip.pge 0x401009;tip 0x401005' start='psbend;tsc 0x2710;tip.pge main'
	local stop='fup main;tip.pgd suppressed'
	local hang='tip.pgd suppressed;psb;tsc 0x7724;psbend'

	waiting_calls "$start" "$stop"
	spt explain work >text
	expect_match text '^work: 5 whole calls\. .*; none took over'

	waiting_calls "mode.exec 64-bit;fup work;psbend;tip.pgd suppressed;tsc 0x2710;$back" "$stop"
	expect_partial '[0,1,"start",10000]' '^ +[0-9,]+ ticks since it was found running; at 1 in case-1$'
	waiting_calls "$start" "tip.pgd suppressed;ovf;tsc 0x7724;$back;$stop"
	expect_partial '[0,1,"middle",20000]' '^ +(19,99|20,00)[0-9] ticks with a gap in it'
	waiting_calls "$start" "$hang"
	expect_partial '[0,1,"end",20000]' '^1 call that the trace holds only in part took over'
	# A thread that has exited does not wait.
	waiting_calls "$start" "$hang" 'exit time=10510 pid=1 tid=1'
	expect_partial '[0,0]' '1 more whose start or return was not seen'
}

test_refusals() {
	use_recording
	expect_status 2 spt explain
	expect_status 2 spt explain --slower-than soon handle
	expect_status 1 spt explain _start
	expect_match err '_start has 0 whole calls to compare'
	expect_status 1 spt explain handl
	expect_match err "these did: .*'handle'"
}

test_an_only_call_is_explained() {
	use_recording
	expect_status 0 spt explain main
	expect_match out '^main: 1 whole call, of .* With none to compare it with'
	expect_match out '^1\. .* the loop at .* in main turned 999 times$'
	expect_no_match out 'usual|other way'
}

# N-Trace has times in its messages only, so that most short calls seem to take none.
test_a_coarse_clock_is_no_cause() {
	riscv64-linux-gnu-gcc -O1 -static -o coarse -xc - <<-'EOF'
		volatile int sink;
		__attribute__((noipa)) void work(int turns) { while (turns--) sink++; }
		int main(void)
		{
			while (sink < 100) /* until the start has had its message */
				sink++;
			for (int i = 1; i <= 1000; i++)
				work(i == 500 ? 2000 : 10);
		}
	EOF
	record -- ./coarse
	expect_equal "$(spt explain --json work | jq -c '.slow // .cause' | xargs)" '1 loop'
}

test_a_deeper_recursion() {
	cat >tree.c <<-'EOF'
		int leaves(int depth)
		{
			if (!depth)
				return 1;
			return leaves(depth - 1) + leaves(depth - 1);
		}
		void work(int depth) { leaves(depth); }
		int main(void) { for (int i = 1; i <= 20; i++) work(i % 10 == 7 ? 9 : 6); }
	EOF
	gcc -O0 -g -static -o tree tree.c
	record -- ./tree
	spt explain --json --by instructions work >causes
	expect_equal "$(jq -c 'select(.cause) | [.cause, .at.line, .calls[].call]' causes)" \
		'["branch",3,7,17]'
	jq -es '.[0].typical_instructions as $usual |
		all(.[1].calls[]; .instructions - $usual == .extra_instructions)' causes
}

# No typical call has "rare", so its inside is skipped, but not where it comes back into "visit".
# With --inline, every call is followed step by step. So is a trace's last chunk, which main() fills.
test_a_recursion_through_an_unusual_callee() {
	cat >rare.c <<-'EOF'
		static volatile int sink;
		void visit(int turns, int is_rare);
		void leaf(void) { sink++; }
		void inner(void)
		{
			for (int i = 0; i < 5000; i++)
				if (leaf(), i == 100)
					visit(3000, 0);
		}
		void rare(void) { inner(); }
		void visit(int turns, int is_rare)
		{
			for (int i = 0; i < turns; i++)
				leaf();
			if (is_rare)
				rare();
		}
		void work(int is_rare) { visit(3, is_rare); }
		int main(void)
		{
			for (int i = 1; i <= 40; i++)
				work(i % 20 == 7);
			visit(300000, 0);
		}
	EOF
	gcc -O0 -g -static -o rare rare.c
	record -- ./rare
	spt explain --json work >quick
	expect_equal "$(jq -c 'select(.cause) | [.cause, .at.line, .calls[].call]' quick | xargs)" \
		'[branch,15,7,27] [loop,13,7,27]'
	spt explain --json --inline work >plain
	expect_same quick plain
}

# The same path, and more time in the system call of a callee.
test_a_slower_callee() {
	{
		printf '%s\n' '== code' 'main: call work; jmp main' 'work: call wait; ret' \
			'wait: syscall; ret' '== packets' psb 'tsc 0x1' psbend 'tip.pge main'
		for ((call = 1, time = 1; call <= 9; call++)); do
			printf 'tip.pgd suppressed\ntsc %#x\n' $((time += call == 6 ? 5000 : 100))
			printf '%s\n' 'tip.pge 0x40100f' 'tip 0x40100c' 'tip 0x401005'
		done
		echo tip.pgd suppressed
	} >callee.case
	build_case callee.case
	spt explain --json work >causes
	expect_equal "$(jq -c 'select(.cause) | [.cause, .function, .extra_ticks, .calls[].call]' causes)" \
		'["callee","wait",4900,6]'
}

# As after "spt record --trigger work": its first instruction traps, and runs elsewhere.
test_calls_with_a_uprobe_are_whole() {
	{
		printf '%s\n' '== code' 'main: call work' 'again: jmp main' '.type work, @function' 'work: nop; ret' \
			'.size work, 2' '== sideband' \
			'mmap time=0 pid=1 tid=1 address=0x7000 length=0x1000 offset=0 path=[uprobes]' \
			'== packets' psb psbend 'tip.pge main'
		for _ in 1 2 3; do
			printf '%s\n' 'fup work' 'tip.pgd suppressed' 'tip.pge 0x7080' 'fup 0x7081' \
				'tip.pgd suppressed' 'tip.pge 0x401008' 'tip again'
		done
		printf '%s\n' 'fup again' 'tip.pgd suppressed'
	} >uprobe.case
	build_case uprobe.case
	expect_status 0 spt explain work
	expect_match out '^work: 3 whole calls'
	expect_match err ' with 3 gaps'
	expect_match err 'in \[uprobes\]; each is one instruction that a trigger'
	sed -i 's/uprobes/other/' spt.data/sideband
	expect_status 1 spt explain work
	expect_match err 'work has 0 whole calls'
}

# The call trace has each call's figures, and sort and awk find the percentiles.
test_latencies() {
	local column=3 unit

	use_recording
	spt decode --function handle --depth 1 | sed 1d >calls
	spt report --json --function handle | jq 'select(.function == "handle") | .latency' >latency
	for unit in nanoseconds instructions; do
		expect_equal "$(jq -r ".$unit | [.min, .p50, .p90, .p99, .\"p99.9\", .max] | join(\" \")" latency)" \
			"$(awk "{ print \$$column }" calls | sort -n | sed -n '1p;500p;900p;990p;999p;1000p' | xargs)"
		expect_equal "$(jq "[.$unit.histogram[].calls] | add" latency)" 1000
		column=4
	done
	spt report --function handle >text
	expect_match text '^handle: 1,000 whole calls$'
	expect_match text '\.\. .* 10 \|# +\|$'
}

test_calls_cut_by_a_gap_are_counted_apart() {
	cat >gap.case <<-EOF
		== code
		main:	call work; jmp main
		work:	jz work; ret
		== packets
		psb+ main
		tnt.8 nT
		tnt.8 T
		ovf
		fup work
		tnt.8 n
		tip 0x401005
		tnt.8 TnT
		tnt.8 T
		fup work
		tip.pgd suppressed
	EOF
	build_case gap.case
	spt report --json --function work | jq -c '[.calls, .latency | numbers, (objects |
		.whole, .cut, .unfinished, .instructions.min, .instructions.max)]' >figures
	expect_equal "$(<figures)" '[4,2,1,1,2,3]'
	spt report --function work >text
	expect_match text '^# .* decoded, 1 gap$'
	expect_match text '2 whole calls; 1 more cut by a gap; 1 more whose start or return was not seen'
}

run_tests
