#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt diff, on runs under the emulator. guest/recorder.sh has runs with real interrupts and ASLR.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/branchy.sh
. "$TOP/selftests/branchy.sh"

PART=$(line_of 'the runs part here')

# use_runs SCENE...: "low" and "again" go the same way, and "high" the other.
use_runs() {
	if mkdir "$SHARED/$*" 2>/dev/null; then
		branchy "$SHARED/$*/low" 1 "$@"
		branchy "$SHARED/$*/again" 2 "$@"
		branchy "$SHARED/$*/high" 3 "$@"
	fi
	cp -r "$SHARED/$*"/* .
}

# partings: from the JSON in "out", where each one is and what the two did there.
partings() {
	jq -r 'select(.type == "parting") | [.a, .b] |
		map("\(.stack[0].function):\(.stack[0].line) \(.action)") | join(" / ")' out
}

test_equal_runs() {
	use_runs judge
	expect_status 0 spt diff low again
	expect_no_match out .
	expect_match err 'no difference; [2-9][0-9]{4} equal branches in 1 thread'
	expect_status 0 spt diff --json --system low low
	expect_equal "$(jq -r '"\(.type) \(.verdict) \(.a.compared_instructions)"' out)" \
		"summary equal $(libipt_count low)"
}

test_line_stacks_and_counts() {
	local sign

	use_runs judge
	expect_status 1 spt diff low high
	expect_match out "^The runs part in check at selftests/programs/branchy.c:$PART, after"
	expect_match out "^- .* goes on in check at .*:$((PART + 3))$"
	expect_match out "^\+ .* goes on in check at .*:$((PART + 1))$"
	for sign in - '\+'; do
		expect_match out "^$sign +#1  judge at .*:$(line_of 'check is called here')$"
		expect_match out "^$sign +#2  scene_judge at .*:$(line_of 'judge is called here')$"
	done
	expect_status 1 spt diff --json low high
	expect_equal "$(jq -r 'select(.type == "function" and .a.calls != .b.calls) |
		"\(.function) \(.a.calls) \(.b.calls)"' out | sort | xargs)" \
		'accept_value 1 0 quick 1 3 reject_value 0 1'
	expect_equal "$(jq -s 'map(select(.type == "function") |
		.b.self_instructions - .a.self_instructions) | add' out)" \
		$(($(libipt_count high) - $(libipt_count low)))
}

test_signals_make_no_difference() {
	use_runs signals
	expect_match <(spt report low) ' on_signal'
	expect_status 0 spt diff low again
	expect_status 1 spt diff --json low high
	expect_match <(partings) "^check:$PART (not )?taken / check:$PART (not )?taken$"
}

test_restarted_system_calls() {
	branchy once 1 restart
	branchy often 4 restart
	expect_status 0 spt diff once often
}

# threads_of CAPTURE: all but the first, as they were created. They may have begun in another order.
threads_of() {
	awk -F'[ =]' '$1 == "fork" { print ($7 - $5 + 2 ^ 22) % 2 ^ 22, $7 }' "$1/sideband" |
		sort -n | cut -d' ' -f2
}

test_only_the_thread_that_differs() {
	BRANCHY=$PROGRAMS/branchy use_runs threads
	expect_status 0 spt diff low again
	expect_match err 'in 4 threads'
	expect_status 1 spt diff --json low high
	expect_equal "$(partings | wc -l)" 1
	expect_equal "$(jq 'select(.type == "parting").b.tid' out)" "$(threads_of high | sed -n 2p)"
	# Threads that begin after that call take part without making it.
	expect_status 1 spt diff --from scene_threads low high
	expect_match err 'in 4 threads'
}

test_thread_ids_that_wrap() {
	local tids

	BRANCHY=$PROGRAMS/branchy use_runs threads
	mapfile -t tids < <(sed -n '1s/.* pid=\([0-9]*\) .*/\1/p' again/sideband && threads_of again)
	sed -i "s/id=${tids[0]}\b/id=@32766/g; s/id=${tids[1]}\b/id=@32767/g
		s/id=${tids[2]}\b/id=@300/g; s/id=${tids[3]}\b/id=@301/g; s/id=@/id=/g" again/{manifest,sideband}
	expect_status 0 spt diff low again
}

test_a_thread_in_one_run_only() {
	branchy one 1 judge
	branchy four 1 judge threads
	expect_status 1 spt diff --json one four
	expect_equal "$(jq -s 'map(select(.type == "parting" and .a == null)) | length' out)" 3
	expect_status 1 spt diff four one
	expect_equal "$(grep -c '^Only one run has this thread:$' out)" 3
}

test_from_and_ignore() {
	local table

	table=$(line_of 'the table is used here')
	use_runs judge table names
	expect_status 1 spt diff --json --from scene_table low high
	expect_equal "$(partings)" "scene_table:$table indirect / scene_table:$table indirect"
	expect_equal "$(jq -r '.a.target.function, .b.target.function | values' out | xargs)" \
		'accept_value reject_value'
	expect_status 1 spt diff --json --ignore 'jud*' low high
	expect_match <(partings) '^scene_table:'
	expect_status 0 spt diff --ignore judge --ignore scene_table low high
	expect_status 0 spt diff --from scene_names low high
	expect_status 0 spt diff --function slow low high
	expect_status 2 spt diff --from scene_deep low high
	expect_match err "neither run calls 'scene_deep'"
}

test_callers_may_differ_before_from() {
	branchy direct 1 judge
	branchy timed 3 signals
	expect_status 1 spt diff --json --from judge direct timed
	expect_equal "$(jq -r 'select(.type == "parting") | .a.stack[3], .b.stack[3] | .function' out | xargs)" \
		'main scene_signals'
}

test_a_run_that_ends_early() {
	branchy whole 3 deep
	cp -r whole short
	truncate -s "$(late_packet short psb)" short/*.trace
	sed -i "/^size/s/bytes=.*/bytes=$(stat -c %s short/*.trace)/" short/manifest
	expect_status 1 spt diff short whole
	expect_match out '^- branchy-static-[0-9]+ at [0-9.]+ s ends$'
}

# The copy is compared, although its functions' names then begin like those of the C library.
test_copies_and_stripped_programs() {
	cp "$PROGRAMS/branchy" first
	strip first
	cp first pthread_copy
	BRANCHY=./first branchy low 1 judge
	BRANCHY=./pthread_copy branchy again 2 judge
	BRANCHY=./pthread_copy branchy high 3 judge
	expect_status 0 spt diff low again
	expect_status 1 spt diff low high
	expect_match out '^- +#0  first\+0x[0-9a-f]+ in first\+0x'
}

# What a gap hides is no difference, and no likeness either.
test_gaps() {
	branchy whole 3 deep
	cp -r whole holed
	damage_end holed
	expect_status 2 spt diff whole holed
	expect_match out 'out of step after a gap'
	expect_match err 'cannot tell'
	expect_status 0 spt diff holed holed
	expect_match err 'no difference outside the gaps'
	expect_status 2 spt diff --strict holed holed
	branchy other 4 deep
	expect_status 1 spt diff --json holed other
	expect_equal "$(jq -r 'select(.type == "summary") | "\(.verdict) \(.a.gaps) \(.b.gaps)"' out)" 'different 1 0'
}

# Longer than a window of moves, many times over.
test_long_runs() {
	branchy low 100000 calls
	branchy high 100004 calls
	expect_status 1 spt diff --json low high
	expect_equal "$(jq -r 'select(.function == "quick") | "\(.a.calls) \(.b.calls)"' out)" '100000 100004'
	expect_equal "$(partings | wc -l)" 1
}

# A depth turns the fast path off. The partings lie in several windows of moves.
test_paths_give_what_steps_give() {
	local count options

	branchy long 3000 calls threads signals
	for count in 1024 ${SPT_FULL:+4 1016 1020 2044}; do
		branchy short "$count" calls threads signals
		for options in '' '--from scene_calls' '--ignore quick'; do
			# shellcheck disable=SC2086 # some words
			expect_status 1 spt diff --json $options --depth 1000 short long
			mv out steps
			# shellcheck disable=SC2086
			expect_status 1 spt diff --json $options short long
			expect_same out steps
		done
	done
}

# The decoding threads hash rows of paths without a stack. Here those have tail calls of each kind,
# which also stay open across chunks, a chain of them that repeats, a switch, a cold part and callbacks.
# The runs part after many windows, so one wrong hash or count of moves would move the parting.
test_hashed_stretches_give_what_steps_give() {
	local options threads

	cat >mixed.c <<-'EOF'
		#include <stdlib.h>
		#include <string.h>
		#define NOINLINE __attribute__((noinline, noipa))
		static volatile int sink;
		NOINLINE void leaf(int n) { if (n % 3) sink++; }
		NOINLINE void twice(int n) { leaf(n); leaf(n + 1); }
		NOINLINE void hop(int n) { twice(n); }
		NOINLINE void __memo_pong(int n);
		NOINLINE void ping(int n) { if (n) __memo_pong(n - 1); }
		NOINLINE void __memo_pong(int n) { if (n) ping(n - 1); }
		NOINLINE void __memo_start(int n) { sink++; __memo_pong(n % 7); }
		NOINLINE __attribute__((cold)) void seldom(void) { sink--; }
		static void (*volatile table[])(int) = { leaf, hop, twice, __memo_start };
		NOINLINE void through(int n) { table[n % 4](n); }
		static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
		NOINLINE void step(int n) {
			int values[] = { n % 5, 2, n % 3 };
			switch (n % 6) {
			case 0: hop(n); break;
			case 1: through(n / 6); break;
			case 2: table[n / 6 % 4](n); break;
			case 3: qsort(values, 3, sizeof(int), order); break;
			case 4: sink += 3; break;
			}
			if (n % 997 == 0) seldom(), leaf(n);
			sink++;
		}
		NOINLINE void steps(int first, int end) { for (int n = first; n < end; n++) step(n); sink++; }
		NOINLINE void round_of(int first) { step(first); steps(first, first + 700); }
		NOINLINE void outer(int first) { round_of(first); }
		int main(int argc, char **argv) {
			for (int i = 0; i < (*argv[1] == 'a' ? 50 : 52); i++) outer(700 * i);
		}
	EOF
	gcc -O2 -o mixed mixed.c
	spt record --source=emulator -o a -- ./mixed a
	spt record --source=emulator -o b -- ./mixed b
	for options in '' '--system --function steps' '--ignore twice --from seldom'; do
		# shellcheck disable=SC2086 # some words
		expect_status 1 spt diff --json $options --depth 1000 a b
		expect_match out '"type":"parting","equal_branches":[0-9]{5}'
		mv out steps
		for threads in 1 3; do
			# shellcheck disable=SC2086
			expect_status 1 spt diff --json $options -j$threads a b
			expect_same out steps
		done
	done
}

test_raw_streams() {
	build_case "$TOP/selftests/cases/overflow.case"
	printf '%s\n' psb 'mode.exec 64-bit' "fup $CASE_ADDRESS" psbend 'tnt.8 TT' 'tip.pgd suppressed' >script
	"$TOOLS/libipt-encode" <script >a.pt
	sed s/TT/TN/ script | "$TOOLS/libipt-encode" >b.pt
	expect_status 0 spt diff --elf program --pt a.pt --pt a.pt
	expect_status 1 spt diff --elf program --pt a.pt --pt b.pt
	expect_match out '^- a.pt takes the branch'
	expect_match out '^\+ b.pt does not take the branch'
	expect_match out 'after 1 equal branch:'
}

test_riscv() {
	BRANCHY=$PROGRAMS/riscv/branchy-static branchy low 1 judge
	BRANCHY=$PROGRAMS/riscv/branchy-static branchy high 3 judge
	expect_status 0 spt diff low low
	expect_status 1 spt diff --json low high
	expect_match <(partings) "^check:$PART (not )?taken / check:$PART (not )?taken$"
}

test_trouble() {
	use_runs judge
	expect_status 2 spt diff low
	expect_match err 'name two captures'
	expect_status 2 spt diff low missing
	expect_status 2 spt diff --comm nobody low high
	expect_status 2 sh -c 'spt diff low high >/dev/full'
}

run_tests
