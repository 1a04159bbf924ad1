#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The rows of Documentation/limits.md, under a cap on memory and on time. Those that need the
# module are left to ../guest/, and the emulator's to emulator-process.sh.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/sized.sh
. "$TOP/selftests/sized.sh"
# shellcheck source=selftests/ntrace.sh
. "$TOP/selftests/ntrace.sh"

LOG=$TOP/selftests/samples/console/console.txt
TOOLS=$TOP/build/selftests/tools
MIB=$((1 << 20))

# repeat COUNT OCTAL-BYTE
repeat() {
	head -c "$1" /dev/zero | tr '\0' "\\$2"
}

# make_branches COUNT: in "code", each is a conditional jump to the next.
make_branches() {
	head -n "$1" < <(yes) | tr 'y\n' '\164\0' >code
}

# branches ADDRESS COUNT: a trace in which six times so many branches are not taken.
branches() {
	describe 0 "sync($(($1)))" | "$TOOLS/libipt-encode"
	repeat "$2" 200
}

test_size_of_a_text_file() {
	local over='large is over the limit of 256 MiB;'

	sized_calls 1
	truncate -s $((256 * MIB + 1)) large
	capped 64 1 "$over keep only the part with the crash" stat --log large
	capped 64 1 "$over name the right file" stat --pt spt.data/cpu0.trace --sideband large
	capped 64 1 "$over name the right file" stat --kallsyms large
	cp "$LOG" log
	truncate -s 256M log
	capped 64 0 'decoded .* gap' packets --count --log log
}

test_text_without_end() {
	sized_calls 1
	capped 64 1 '/dev/stdin is over the limit of 256 MiB' stat --log - < <(yes '')
	[[ -z ${SPT_FULL:-} ]] ||
		capped 400 1 '/dev/stdin is over the limit of 256 MiB' stat --kallsyms /dev/stdin < <(yes)
	capped 64 1 '/dev/zero is not text: byte 0 is zero' stat --kallsyms /dev/zero
	capped 64 1 '/dev/zero: it is not a regular file; save' watch --config /dev/zero
	capped 64 1 'stdin is not perf.data; pipe in' stat - < <(yes)
}

test_size_of_rasd_cfg() {
	{ repeat $((MIB - 6)) 12 && echo wrong; } >rasd.cfg
	capped 64 1 "rasd.cfg:1048571: 'wrong' is not" watch --config rasd.cfg
	echo >>rasd.cfg
	capped 64 1 'rasd.cfg is over the limit of 1 MiB; .* shorten it' watch --config rasd.cfg
}

test_length_of_a_line() {
	local start

	sized_calls 1
	start=$(wc -c <spt.data/sideband)
	repeat $((32 * MIB)) 43 >>spt.data/sideband
	capped 1024 0 'decoded 100' stat -j1
	echo '#' >>spt.data/sideband
	capped 64 1 "sideband: the line at byte $start is over the limit of 32 MiB; .* delete that line" stat
	capped 128 1 'stdin: the line at byte 0 is over the limit' \
		stat --pt spt.data/cpu0.trace --kallsyms /dev/stdin < <(tr '\0' a </dev/zero)
}

test_memory() {
	local remedy="mapped whole, so raise 'ulimit -v'"

	sized_calls 1
	capped 64 1 "out of memory; raise 'ulimit -v'" stat -j1
	truncate -s 1G spt.data/code/program
	capped 64 1 "cannot read /program: .*$remedy" stat
	truncate -s 1G spt.data/sideband
	capped 64 1 "spt.data/sideband does not fit into memory; raise 'ulimit -v'" stat
	truncate -s 1G spt.data/cpu0.trace
	capped 64 1 "cannot read spt.data/cpu0.trace: .*$remedy" stat
	capped 64 1 "spt.data/cpu0.trace: .*$remedy" stat --pt spt.data/cpu0.trace
}

test_number_of_streams() {
	local most

	most=$(</proc/sys/vm/max_map_count)
	((most < 70000 && $(getconf ARG_MAX) >= 2 * MIB)) || skip "no command line names $most streams"
	branches 0x1000 1 >a
	# shellcheck disable=SC2046 # one word for each
	capped 1024 1 'error: a: .* raise .* vm.max_map_count' stat $(seq "$most" | sed 's/.*/--pt=a/')
}

test_number_of_a_cpu() {
	sized_calls 1
	echo 'event time=1010 cpu=1023 name=marker' >spt.data/events
	capped 1024 0 'decoded 100' decode -j1
	expect_match out '\[1023\].*\[marker'
	echo 'event time=1010 cpu=1024 name=marker' >>spt.data/events
	capped 64 1 'spt.data/events:2: there is no such CPU: the limit is 1023; mend or delete' decode
}

test_number_of_events() {
	sized_calls 1
	seq -f 'event time=%.0f cpu=1 name=marker text=text' 10001 510000 >spt.data/events
	/usr/bin/time -f %M -o peak "$TOP/build/spt" decode -j1 >out
	expect_equal "$(grep -c '\[marker' out)" 500000
	# In KiB. The file alone has 26 MB, and all its events together would take 100.
	(($(<peak) < 48 << 10))
}

test_rings_in_perf_data() {
	local rings='perf_record(70, u64(1)); for (i = 0; i < n; i++) {
		perf_record(71, u64(8) u64(0) u64(0) u32(i) u32(i + 1) u32(2^32 - 1) u32(0)); print u64(0) }'

	make_perf_data 16385 "$rings"
	capped 64 1 'perf.data has trace of 16385 CPUs or threads, .* up to 16384; record fewer' stat perf.data
	make_perf_data 16384 "$rings"
	capped 64 1 'has Intel PT data without its settings' stat perf.data
}

test_events_in_perf_data() {
	make_perf_data 0 'perf_sample(0, 1)'
	describe 0 'perf_event()' >event
	head -n 65535 < <(yes "$(<event)") | basenc --base16 -d >>perf.data
	capped 1024 0 '' stat -j1 perf.data
	basenc --base16 -d event >>perf.data
	capped 64 1 'perf.data lists more events than the limit of 65536; record fewer' stat perf.data
}

# The records name a thread, a million times.
test_compressed_perf_data() {
	local packed

	packed=$(head -n 1000000 < <(yes 030000000000180001000000010000006100000000000000) |
		basenc --base16 -d | zstd -1 | basenc --base16 -w0)
	make_perf_data 0 "perf_sample(0, 1); perf_record(81, \"$packed\")"
	capped 64 1 'perf.data cannot be read past offset 192: .* over 256 times its size' report perf.data
	expect_match out '^# 1 sample'
}

test_distance_between_sync_points() {
	make_branches 7
	branches 0x1000 1 >trace
	truncate -s 128M trace
	capped 1024 0 'with 0 gaps' stat -j1 --pt trace --raw code@1000
	truncate -s 129M trace
	capped 1024 1 'trace, offset 0x8000000.*no PSB comes for 128 MiB; 1.0 MB lost' \
		stat -j1 --strict --pt trace --raw code@1000
}

test_ntrace_repeats() {
	local gap='trace, offset 0x.*: too much ran between two sync points'

	printf '\x01\xc1' >code # c.beqz a0, .
	{ start 0x100 && message 27 4:2 3 $((1 << 31 | 1 << 20)); } >trace
	capped 1024 1 "$gap" stat -j1 --strict --ntrace trace --raw code@100
	{ start 0x100 && message 27 4:2 3 $((1 << 27 | 1 << 20)); } >trace
	capped 1024 1 "$gap" decode -j1 --strict --ntrace trace --raw code@100
	{ start 0x100 && message 3 1 && message 30 $((1 << 23 | 1)); } >trace
	capped 1024 1 "$gap" stat -j1 --strict --ntrace trace --raw code@100
	expect_match err 'record with more sync messages, or without repeats'
	capped 64 2 "--src-bits takes a width from 0 to 12, not '13'" stat --ntrace trace --src-bits 13
}

# The limit grows with the code, but not as quickly as these blocks of two bytes do.
test_basic_blocks() {
	make_branches 4200001
	branches 0x1000 700000 >trace
	capped 1024 0 'with 0 gaps' stat -j1 --pt trace --raw code@1000
	expect_match out '^instructions 420000[01]$'
	make_branches 4800001
	branches 0x1000 800000 >trace
	capped 1024 1 'more code than the limit of 4794304 blocks; decode it in parts with --time' \
		stat -j1 --pt trace --raw code@1000
}

# A loop of 300,000 blocks, in a program that is large enough to have rows for them all.
test_hot_blocks_of_a_large_program() {
	make_branches 300000
	printf '\xe9\x3b\xd8\xf6\xff' >>code # jmp to the start
	truncate -s 32M code
	branches 0x1000 $((40 * 50000)) >trace
	capped 1536 0 'with 0 gaps' report -j1 --json --pt trace --raw code@1000
	expect_equal "$(jq .self_instructions out)" $((40 * 300001 - 1))
}

test_calls_that_wait_for_their_numbers() {
	cat >turns.c <<-'EOF'
		#include <pthread.h>
		__attribute__((noipa)) void tiny(void) {}
		static void *run(void *unused) { for (int i = 0; i < 100000; i++) tiny(); return 0; }
		int main(void) {
			pthread_t thread;
			for (int i = 0; i < 40; i++) pthread_create(&thread, 0, run, 0), pthread_join(thread, 0);
		}
	EOF
	gcc -O2 -static -pthread -o turns turns.c
	spt record --source=emulator -- ./turns
	/usr/bin/time -f %M -o peak "$TOP/build/spt" explain -j1 --json tiny >out
	expect_match out '"whole":4000000,'
	(($(<peak) < 100000)) || fail "explain takes $(<peak) KB"
}

test_depth_of_a_stack() {
	printf '\x74\x05\xe8\xf9\xff\xff\xff' >code # 1: jz 2f; call 1b; 2:
	branches 0x1000 $((MIB / 6 - 1)) >trace
	capped 1024 0 'decoded 100' report -j1 --pt trace --raw code@1000
	expect_no_match err deeper
	repeat 2 200 >>trace
	capped 1024 0 'deeper than the limit of 1048576 frames; it is begun afresh' \
		report -j1 --pt trace --raw code@1000
}

# Leaves n calls at once, as longjmp() or a coroutine does.
LEAP='for (i = 1; i < n; i++) go(HANDLE); go(LEAVES); go(MAIN + 2)'

test_frames_that_one_branch_leaves() {
	make_capture 65536 "$LEAP; go(LEAVES + 1)"
	capped 1024 0 'decoded 100' report -j1 --tree --min-percent 0 --json --depth 2
	expect_match out '"leaf2"'
	make_capture 65537 "$LEAP; go(LEAVES + 1)"
	capped 1024 0 'decoded 100' report -j1 --tree --min-percent 0 --json --depth 2
	expect_no_match out '"leaf2"'
}

# resumed_frames N STATEMENTS: how many come back with a return into handle() after those.
resumed_frames() {
	make_capture "$1" "$2; go(LEAVES); go(HANDLE + 2)"
	capped 1024 0 'decoded 100' decode -j1
	grep -c resumed out
}

test_stacks_of_coroutines() {
	local leaps="last = n + 9; for (n = 10; n <= last; n++) { $LEAP }"

	# The innermost frame is the one that returns.
	expect_equal "$(resumed_frames 1025 "$LEAP") $(resumed_frames 2000 "$LEAP")" '1023 1023'
	# The one that has waited longest comes back, until it is forgotten.
	expect_equal "$(resumed_frames 256 "$leaps") $(resumed_frames 257 "$leaps")" '8 9'
}

test_long_names() {
	local long

	long=$(repeat 5000 156)
	sized_compiled 1
	strip spt.data/code/program
	sed -i "s/name=compiled1/name=$long/; s/comm=sized/comm=$long/" spt.data/sideband
	echo "event time=1020 cpu=0 name=$long text=$long" >spt.data/events
	capped 1024 0 'decoded 100' decode -j1
	expect_match out ' n{64}-1 .* n{2045}\.{3}\(\)'
	expect_match out '\[n{125}\.{3}: n{4093}\.{3}\]'
}

# page_column NAME WIDTH: the first number of each box in that list of spt.html.
page_column() {
	grep -o "\"$1\":\[[0-9,]*" spt.html | tr '[,' '\n' | sed -n "2~$2p"
}

test_deep_listings() {
	sized_depth 1100
	capped 1024 0 'decoded 100' decode -j1
	expect_match out ' <101> handle'
	expect_no_match out '<100>'
	capped 1024 0 'cut at 1000 names' export -j1 --format=folded
	expect_equal "$(awk -F';' 'NF > most { most = NF } END { print most }' out)" 1000
	capped 1024 0 'dropped 852 calls more than 250 deep' export -j1 --format=perfetto
	capped 1024 0 'decoded 100' export -j1 --format=html
	expect_equal "$(page_column tree 6 | sort -n | tail -1)" 999
	expect_equal "$(page_column calls 8 | sort -n | tail -1)" 249
}

test_boxes_on_a_page() {
	sized_functions 130000
	capped 1024 0 'decoded 100' export -j1 --format=html
	(($(page_column calls 8 | wc -l) <= 250000 && $(page_column tree 6 | wc -l) <= 100000))
	expect_match spt.html '^"merged":[1-9]'
}

test_marks_on_a_page() {
	each 20001 'print "ovf"; sync(MAIN); print "event cpu=0 name=marker time=" now >"spt.data/events"'
	capped 1024 0 'with 20001 gaps' export -j1 --format=html
	expect_match spt.html '"gaps":20001,"events":20001'
	expect_equal "$(grep '^"marks"' spt.html | grep -o ',[01],"' | sort | uniq -c | xargs -d'\n' | tr -s ' ')" \
		' 20000 ,0," 20000 ,1,"'
}

test_how_far_last_looks_back() {
	printf '\x75\x00\xeb\xfc' >code # 1: jnz 2f; 2: jmp 1b
	branches 0x1000 45000 >trace
	capped 1024 0 'trace: --last looks back no further than 524288 blocks' \
		decode -j1 --last 1 --pt trace --raw code@1000
}

test_options() {
	local option most message command

	sized_calls 20
	# shellcheck disable=SC2086 # several words
	while IFS='|' read -r command option most message; do
		capped 64 2 "$message, not '$((most + 1))'" $command $option $((most + 1))
		expect_status 0 spt $command $option "$most"
	done <<-EOF
		stat|-j|256|-j takes a number of threads, from 1 to 256
		explain handle|--slowest|10000|--slowest takes 1 to 10000 calls
		export --format=perf|--stack|1024|--stack takes .* from 0 to 1024
	EOF
}

# At its limit, an option gets as far as the emulator, which has none of them.
test_options_of_a_recording() {
	local most more message

	# shellcheck disable=SC2086 # several words
	while IFS='|' read -r most more message; do
		capped 64 2 "$message" record --source=emulator $most $more -- touch ran
		capped 64 125 'the emulator' record --source=emulator $most -- touch ran
	done <<-EOF
		$(echo --filter={a,b} --stop-at={c,d})|--filter=e|up to 4 between --filter and --stop-at, not 'e'
		$(echo --trigger=f{1..8})|--trigger=f9|--trigger takes an event, up to 8 times, not 'f9'
		$(echo --event=e{1..64})|--event=e65|--event takes .* up to 64 times.*, not 'e65'
		--comm=fifteen-letters|--comm=sixteen-letters!|--comm takes .* 1 to 15 bytes
		-C1023|-C1024|-C takes CPUs below 1024
	EOF
	capped 64 2 "-m takes .*1G, not '1025M'" sample -m 1025M -- touch ran
	capped 64 2 "-m takes .*1G, not '1025M'" watch -m 1025M
	[[ ! -e ran ]]
}

# page.sh has the timeline's boxes too.
[[ ${SPT_FULL:-} ]] || unset test_boxes_on_a_page

run_tests
