#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Views that skip most of the work must give what the plain way gives.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

# forest [TIMING]: 260,000 paths of calls, in two threads. "wide" is costly but has next to no
# branches, so that samples miss it. It has no debugging information.
forest() {
	local folder=$SHARED/forest-${1:-mtc}

	ln -sfn "$folder/spt.data" spt.data
	mkdir "$folder" 2>/dev/null || return 0
	cat >"$folder/forest.c" <<-'EOF'
		#include <pthread.h>
		#define NOINLINE __attribute__((noinline))
		static volatile int sink;
		static void left(int), right(int);
		NOINLINE static void left(int n) { if (n) left(n - 1), right(n - 1); sink++; }
		NOINLINE static void right(int n) { if (n) left(n - 1), right(n - 1); sink--; }
		NOINLINE static void nops(void) { asm volatile(".rept 4000; nop; .endr"); }
		NOINLINE static void wide(void) { nops(); nops(); nops(); nops(); sink++; }
		NOINLINE static void handle(int i) { left(i % 97 ? 3 : 9); if (i % 400 == 7) nops(); sink++; }
		static void *serve(void *unused) { for (int i = 0; i < 1500; i++) handle(i); return 0; }
		int main(void) {
			pthread_t thread;
			pthread_create(&thread, 0, serve, 0);
			serve(0);
			pthread_join(thread, 0);
			left(17);
			wide();
			serve(0);
		}
	EOF
	gcc -O1 -static -pthread -o "$folder/forest" "$folder/forest.c"
	record --timing="${1:-mtc}" -o "$folder/spt.data" -- "$folder/forest"
}

# Under a share of 0.005%, the tree is built whole.
test_large_tree() {
	local sort unit whole

	forest
	for sort in total:instructions total-time:nanoseconds; do
		unit=total_${sort#*:}
		spt report --tree --json --sort "${sort%:*}" >quick
		spt report --tree --json --sort "${sort%:*}" --min-percent 0.004 >all
		whole=$(spt report --by thread --json | jq -s "map(.$unit) | add")
		jq -c "select(.$unit * 1000 >= $whole)" all >plain
		expect_same quick plain
		expect_match quick '"function":"nops".*"calls":4,'
	done
}

# With --inline, every call is followed in one pass.
test_explain_goes_back_for_the_slow_calls() {
	local timing

	for timing in mtc ${SPT_FULL:+cyc}; do
		forest "$timing"
		spt explain --json --slowest 20 handle >quick
		spt explain --json --slowest 20 --inline handle >plain
		expect_same quick plain
		expect_match quick '"whole":4500,.*"explained":20,'
	done
}

# A depth sends every call the long way.
test_profiles_of_some_calls_and_of_lines() {
	local figures='[.function, .calls, .self_instructions, .total_instructions, .latency]' options

	forest
	for options in '--function handle' '--function right' '--by line'; do
		# shellcheck disable=SC2086 # two words
		spt report --json $options | jq -c "$figures" >quick
		# shellcheck disable=SC2086
		spt report --json $options --depth 1000 | jq -c "$figures" >plain
		expect_same quick plain
	done
}

# The decoding threads sum up the calls that return within a run of paths. Here those are nested in
# frames of the same functions from earlier chunks, deeper than a thread follows them, and in a thunk.
test_partial_profiles_add_up() {
	local timing threads

	cat >nested.c <<-'EOF'
		#define NOINLINE __attribute__((noinline, noipa))
		static volatile int sink;
		NOINLINE void leaf(void) { sink++; }
		NOINLINE void dive(int n) { if (n) dive(n - 1); leaf(); sink++; }
		NOINLINE void pong(int n);
		NOINLINE void ping(int n) { leaf(); if (n) pong(n - 1); }
		NOINLINE void pong(int n) { if (n) ping(n - 1); }
		NOINLINE void __x86_indirect_busy_thunk(void) { for (int i = 0; i < 9; i++) leaf(); sink++; }
		NOINLINE void outer(int n, int rounds) {
			for (int i = 0; i < rounds; i++) {
				dive(i % 50 == 9 ? 700 : 2);
				ping(i % 7);
				if (i % 11 == 0) __x86_indirect_busy_thunk();
				if (n) outer(n - 1, 3);
			}
			sink++;
		}
		int main(void) { outer(1, 20000); }
	EOF
	gcc -O2 -static -o nested nested.c
	for timing in mtc cyc; do
		record --timing=$timing -- ./nested
		spt report --json --depth 1000 >plain
		expect_match plain '"function":"outer".*"calls":20001,'
		for threads in 1 4; do
			spt report --json -j$threads >quick
			expect_same quick plain
		done
	done
}

run_tests
