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

# Cached paths let the threads run ahead of each other, but a depth keeps them in order.
test_explain_with_threads_that_overlap() {
	local source threads

	cat >servers.c <<-'EOF'
		#include <pthread.h>
		#include <stdlib.h>
		static pthread_barrier_t barrier;
		static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
		__attribute__((noipa)) int handle(unsigned *seed) {
			int count = rand_r(seed) % 50 ? 6 : 60, values[60];
			for (int i = 0; i < count; i++) values[i] = rand_r(seed) % 1000;
			qsort(values, count, sizeof(int), order);
			return values[0];
		}
		static void *serve(void *number) {
			unsigned seed = (long)number / 2;
			pthread_barrier_wait(&barrier);
			for (int i = 0; i < 2000; i++) handle(&seed);
			return 0;
		}
		int main(void) {
			pthread_t threads[4];
			pthread_barrier_init(&barrier, 0, 4);
			for (long i = 0; i < 4; i++) pthread_create(&threads[i], 0, serve, (void *)i);
			for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
		}
	EOF
	gcc -O2 -static -pthread -o servers servers.c
	for source in emulator software; do
		spt record --source=$source -- ./servers
		spt explain --json --depth 1000 handle >plain
		expect_match plain '"whole":8000,.*"explained":100,'
		for threads in 1 4; do
			spt explain --json -j$threads handle >quick
			expect_same quick plain
		done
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

page_data() {
	spt export --format=html -o page.html "$@"
	sed -n '/<script id="trace"/,/<\/script>/{s/.*json">//; s/<\/script>//; p}' page.html |
		jq -c 'del(.options)'
}

# These take a short call with all that is in it at once.
test_exports_of_short_calls() {
	local threads

	forest
	page_data --depth 1000 >plain.page
	spt export --format=folded -o plain.folded --depth 1000
	expect_match plain.page '"shortest":[1-9]'
	for threads in 1 4; do
		page_data -j$threads >quick
		expect_same quick plain.page
		spt export --format=folded -o quick -j$threads
		expect_same quick plain.folded
	done
}

# A system call is an event, for whose sake its chunk goes block by block. The others need not.
test_exports_with_system_calls() {
	local threads

	forest
	spt record --source=software -o real.data -- "$SHARED/forest-mtc/forest"
	page_data --depth 1000 real.data >plain.page
	expect_match plain.page '"events":[1-9]'
	for threads in 1 4; do
		page_data -j$threads real.data >quick
		expect_same quick plain.page
	done
	expect_equal "$(jq .events quick)" \
		"$(spt decode --json real.data | grep -c '"kind":"marker"')"
}

# near FUNCTION: for jq -s. Its two rows' own times differ by no more than their rounding.
near() {
	echo "map(select(.function == \"$1\").self_nanoseconds) | length == 2 and max - min < 1000"
}

# A fault cuts a block short, which then overlaps the whole one but lacks its branch.
test_runs_of_a_function_without_lines() {
	local table

	cat >faults.c <<-'EOF'
		#include <setjmp.h>
		#include <signal.h>
		static sigjmp_buf back;
		static int fine;
		static void handler(int number) { siglongjmp(back, 1); }
		__attribute__((noipa)) int probe(volatile int *at, int n) { fine = n; asm volatile("" ::: "memory"); return *at; }
		static void count(int number) { fine++; }
		int main(void) {
			signal(SIGUSR1, count);
			for (int i = 0; i < 100; i++)
				raise(SIGUSR1);
			signal(SIGSEGV, handler);
			for (volatile int i = 0; i < 100; i++)
				if (!sigsetjmp(back, 1))
					probe(i % 4 ? 0 : &fine, i);
		}
	EOF
	gcc -O2 -o faults faults.c
	spt record --source=software -- ./faults
	spt report --json --by line >lines
	expect_equal "$(jq 'select(.function == "probe").calls' lines)" 100
	# The time that the kernel takes to bring a signal is that of the code before, not the handler's.
	spt report --json >functions
	spt report --json --by line --comm faults >filtered
	spt report --json --by line --depth 1000 >plain
	for table in lines filtered plain; do
		expect_equal "$(jq -s "$(near count)" lines $table)" true
		# Each row is rounded down to a nanosecond.
		expect_equal "$(jq -s --slurpfile all functions 'def sum: map(.self_nanoseconds) | add;
			(sum - ($all | sum) | fabs) <= length + ($all | length)' $table)" true
	done
}

# The report by line needs no stacks, unless nothing else tells the functions apart.
test_lines_without_stacks() {
	local figures='[.function, .line, .calls, .self_instructions]' flags

	cat >loops.c <<-'EOF'
		#include <unistd.h>
		static volatile int sink;
		__attribute__((noinline)) static void odd(int n) { while (n--) sink += n % 3 ? 1 : sink; }
		__attribute__((noinline)) static void even(int n) { while (n--) sink ^= n; }
		static void (*volatile turns[])(int) = { odd, even };
		int main(void) {
			for (int i = 0; i < 20000; i++)
				turns[i & 1](i % 13);
			return getpid() < 0;
		}
	EOF
	for flags in -g '-s -fno-asynchronous-unwind-tables'; do
		# shellcheck disable=SC2086 # two words
		gcc -O1 -static $flags -o loops loops.c
		record --timing=cyc -- ./loops
		spt report --json --by line >quick
		spt report --json --by line --depth 1000 >plain
		# A path's blocks share its time, which is rounded a little differently.
		expect_equal "$(jq -s 'map(.self_nanoseconds) | add' quick)" \
			"$(jq -s 'map(.self_nanoseconds) | add' plain)"
		jq -c "select(.self_instructions > 1000) | $figures" quick >quick.rows
		jq -c "select(.self_instructions > 1000) | $figures" plain >plain.rows
		expect_match plain.rows ',20000,'
		expect_same quick.rows plain.rows
	done
}

# The decoding threads sum up the calls that return within a run of paths. Here those are nested in
# frames of the same functions from earlier chunks, 700 deep, and in a thunk.
test_partial_profiles_add_up() {
	local timing threads child

	cat >nested.c <<-'EOF'
		#include <sys/wait.h>
		#include <unistd.h>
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
		int main(int argc, char **argv) {
			outer(1, argc > 1 ? 1000 : 20000);
			if (argc > 1 && !fork())
				outer(1, 100);
			wait(0);
		}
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
	# By the child's clock, a run takes too long for the threads' 32 bits of time.
	record --timing=mtc -- ./nested fork
	child=$(find spt.data -name '*.trace' -printf '%s %f\n' | sort -n | sed -n '1s/.* //p')
	sed -i "/file=$child /s/ebx=40 /ebx=4000000000 /" spt.data/manifest
	spt report --json --depth 1000 >plain
	spt report --json -j1 >quick
	expect_match plain '"function":"leaf".*"total_nanoseconds":[0-9]{10}'
	expect_same quick plain
}

run_tests
