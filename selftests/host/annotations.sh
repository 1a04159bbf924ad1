#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What listings show beside the flow: source lines, and ftrace's events.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"

# For each address on standard input: what addr2line says, in the words of --source.
sources_by_addr2line() {
	addr2line -aifs -e "$1" | sed 's/ (discriminator.*//; s/:?$/:0/' | awk '
		/^0x/ { sub(/0x0*/, ""); printf "%s%s  @ ", end, $0; end = "\n"; inner = ""; next }
		{ name = $0; getline }
		{ printf "%s%s", inner ? " in " inner ", inlined at " : "", $0; inner = name }
		END { print "" }'
}

# check_sources COMPILER
check_sources() {
	cp "$TOP/selftests/programs/inlined.c" .
	"$1" -O1 -gdwarf-4 -static -o inlined inlined.c
	spt record --source=emulator -- ./inlined
	spt decode --source --show=ips | grep inlined.c | sort -u >ours
	cut -d' ' -f1 ours | sources_by_addr2line inlined >theirs
	expect_same ours theirs
	expect_match ours 'inlined.c:12 in inner, inlined at inlined.c:19 in outer, inlined at inlined.c:26$'
}

test_sources_equal_addr2line() {
	local call='inlined.c:12 in inner, inlined at inlined.c:19 in outer, inlined at inlined.c:26'

	check_sources gcc
	spt decode --source >calls
	expect_match calls " store\(\);  @ $call$"
	spt decode --source --show=branches >branches
	expect_match branches " call .* store  @ $call => inlined.c:[67]$"
	spt decode --source --show=insns >insns
	expect_match insns " main\+.* call .*  @ $call$"
	spt decode >plain
	sed 's/  @ .*//' calls >stripped
	expect_same plain stripped
}

test_sources_without_an_index_of_addresses() {
	check_sources clang
}

test_no_sources_is_said() {
	build_case "$TOP/selftests/cases/conditional.case"
	expect_status 0 spt decode --source
	expect_match err 'found no lines; compile with -g'
}

with_events() {
	build_case "$TOP/selftests/cases/ftrace-system-call.case"
	cat >spt.data/events
}

shown_events() {
	spt decode --tsc "$@" | sed -n 's/^ *\([0-9]*\) *\(\[00.\] [^ ]*\).* \(~\?\[[a-z].*\)/\1 \2 \3/p' | paste -sd '|'
}

test_events_of_untraced_cpus_and_threads() {
	with_events <<-'EOF'
		event time=3000 cpu=3 tid=8 name=a:last
		event time=1400 cpu=3 tid=7 comm=other%1b name=a:first
		event time=1500 cpu=0 name=marker text=x
		event time=1700 cpu=2 tid=7 name=lost text=5%20events
	EOF
	expect_equal "$(shown_events)" \
		'1400 [003] other?-7 [a:first]|1500 [000] case-1 [marker: x]|1700 [002] other?-7 [lost: 5 events]|3000 [003] <...>-8 [a:last]'
	expect_equal "$(shown_events --time 1450,1600)" '1500 [000] case-1 [marker: x]'
	expect_equal "$(shown_events --tid 1)" '1500 [000] case-1 [marker: x]|1700 [002] other?-7 [lost: 5 events]'
	expect_equal "$(stat_value streams)" 1
}

# The padding makes the second sync point begin a chunk of its own.
test_sync_point_between_a_call_and_the_clock() {
	{
		printf '%s\n' '== stream' cpu=0 '== code' 'a: call *%rax' 'b: jz c' 'c: syscall' \
			'trace_clock_x86_tsc: jmp *%rbx' '== events' 'event time=2100 cpu=0 name=a:event' \
			'== packets' psb 'tsc 0x3e8' 'mode.exec 64-bit' 'fup a' psbend 'tip trace_clock_x86_tsc'
		printf 'pad\n%.0s' {1..5000}
		printf '%s\n' psb 'tsc 0x7d0' 'mode.exec 64-bit' 'fup trace_clock_x86_tsc' psbend 'tip b' \
			'tnt.8 T' 'tsc 0xbb8' 'tip.pgd suppressed'
	} >sync.case
	build_case sync.case
	spt decode --show=insns | grep -A1 -F '[a:event]' >shown
	expect_match shown ' \[a:event\]$'
	expect_match shown ' trace_clock_x86_tsc '
}

test_events_before_the_trace_are_counted() {
	with_events < <(printf 'event time=%d cpu=0 name=marker\n' 1 2 1500)
	expect_status 0 spt decode
	expect_match err 'left out 2 events from before'
}

test_event_text_is_bounded() {
	local long

	long=$(printf '%50000s' '' | tr ' ' x)
	with_events <<<"event time=1500 cpu=0 comm=$long name=$long text=$long"
	spt decode --show=insns >out
	expect_match out '\[x{125}\.{3}: x{4093}\.{3}\]$'
}

# numbered_events COUNT: three CPUs take turns, a hundred events at a time.
numbered_events() {
	seq "$1" | awk '{ print "event time=" 1500 + $1, "cpu=" int($1 / 100) % 3, "name=n text=" $1 }'
}

shown_numbers() {
	sed -n 's/.*\[n: \([0-9]*\)\]$/\1/p'
}

# The file is read in parts, so it must be large.
test_many_events_in_any_order() {
	with_events < <(numbered_events 20000)
	spt decode | shown_numbers >shown
	expect_equal "$(cksum <shown)" "$(seq 20000 | cksum)"
	spt decode --tsc --time 1543,6789 | shown_numbers >shown
	expect_equal "$(xargs <shown)" "$(seq 43 5288 | xargs)"

	numbered_events 20000 | LC_ALL=C sort -k5.7 | sed 's/$/\r/' >spt.data/events
	spt decode | shown_numbers >shown
	expect_equal "$(cksum <shown)" "$(seq 20000 | cksum)"

	# Each part of an even size ends in the middle of a line end.
	{
		printf '#'
		head -n 300000 < <(yes $'\r')
		echo 'event time=1 cpu=0'
	} >spt.data/events
	expect_status 1 spt decode
	expect_match err 'events:300001: the event record has no name'
}

test_events_that_vanish_during_a_decode() {
	with_events < <(numbered_events 100000)
	# The full pipe holds spt back until the file is empty.
	spt decode | { read -r && : >spt.data/events && cat; } >out
	expect_match out '\[lost: 1 event, whose file has changed'
}

test_damaged_events() {
	with_events <<<$'\xef\xbb\xbfEvent Time=1500 cpu=0 name=marker future=1 \r\n\r\nomen time=1'
	expect_equal "$(shown_events 2>err)" '1500 [000] case-1 [marker]'
	expect_match err 'events: skipped 1 record of unknown kinds'
	echo 'event time=1 cpu=4096 name=x' >spt.data/events
	expect_status 1 spt decode
	expect_match err 'spt.data/events:1: there is no such CPU'
	ln -sf /etc/passwd spt.data/events
	expect_status 1 spt decode
	expect_match err 'cannot read spt.data/events'
	mv spt.data spt.data.partial
	rm spt.data.partial/events
	printf 'event time=1500 cpu=0 name=marker\nevent time=16' >spt.data.partial/events
	expect_equal "$(shown_events spt.data.partial)" '1500 [000] case-1 [marker]'
}

run_tests
