#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt annotate, and the same figures in Callgrind's format.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"

# machine [COMPILER]: a branch, a jump table, a call through a pointer, and code that never runs.
machine() {
	cat >machine.c <<-'EOF'
		volatile int sink;
		static inline __attribute__((always_inline)) void bump(int n) { sink += n; }
		void up(void) { bump(1); }
		void down(void) { bump(-1); }
		void (*volatile ways[])(void) = { up, up, up, down };
		__attribute__((noinline)) void step(int i)
		{
			if (i % 10 == 0)
				ways[i / 10 % 4]();
			switch (i % 5) {
			case 0: sink ^= 1; break;
			case 1: sink *= 3; break;
			case 2: sink >>= 1; break;
			case 3: sink |= 8; break;
			case 4: sink &= 99; break;
			}
			if (i < 0)
				sink = 0;
		}
		void _start(void)
		{
			for (int i = 0; i < 4000; i++)
				step(i);
			asm volatile("syscall" : : "a"(60), "D"(0));
		}
	EOF
	"${1:-gcc}" -O1 -g -nostdlib -static -o machine machine.c
	QEMU_LOG=$QEMU_EVENTS QEMU_LOG_FILENAME=log single_stepped qemu-x86_64 ./machine
	record -- ./machine
}

test_counts_equal_qemus_log() {
	local compiler

	for compiler in gcc clang; do
		machine $compiler
		logged_ips log >ips
		objdump -d --disassemble=step machine | sed -n 's/^ *\([0-9a-f]*\):\t.*\t\([a-z]*\).*/\1 \2/p' >listing
		# A conditional branch was taken if what ran next is not what follows it.
		awk 'FILENAME == "listing" { follows[last] = $1; last = order[++count] = $1; name[$1] = $2; next }
			{ runs[$1]++; taken[earlier] += $1 != follows[earlier]; earlier = $1 }
			END { for (i = 1; i <= count; i++) {
				at = order[i]
				print "0x" at, runs[at] + 0, (name[at] ~ /^j/ && name[at] != "jmp" ? taken[at] + 0 : "null")
			} }' listing ips >theirs
		spt annotate --json step | jq -r 'select(.kind == "instruction") | "\(.address) \(.runs) \(.taken)"' >ours
		expect_same ours theirs
		expect_match ours ' 0 null$'
	done
}

test_lines_targets_and_time() {
	machine
	spt annotate step >out
	expect_match out '^  4,000 calls; [0-9,]+ instructions in .*; with its callees, '
	expect_match out ' 400 .* 9 +ways\[i / 10 % 4\]\(\);$'
	expect_match out ' 800 .* 12 +case 1: sink \*= 3; break;$'
	expect_match out '^ +0 +18 +sink = 0;$'
	expect_match out ' taken (400 \(10|3,600 \(90)\.0%\)$'
	expect_match out '^ +-> up: 300 calls, '
	expect_match out '^ +-> down: 100 calls, '
	expect_equal "$(grep -cE -- '-> step\+0x.*: 800 times$' out)" 5
	spt annotate --json step >rows
	spt report --json | jq -c 'select(.function == "step") | [.self_instructions, .self_nanoseconds]' >expected
	jq -sc 'map(select(.kind == "line")) | [(map(.self_instructions) | add), (map(.self_nanoseconds) | add)]' rows >lines
	jq -sc 'map(select(.kind == "instruction")) | [(map(.runs) | add), (map(.self_nanoseconds) | add)]' rows >instructions
	expect_same lines expected
	expect_same instructions expected
}

test_inlined_function_and_filters() {
	machine
	spt annotate bump >out
	expect_match out '^bump  \[inlined in machine\]$'
	expect_match out '^in up:$'
	expect_match out '^in down:$'
	expect_match out ' 400 .* 2 +static inline'
	spt annotate --function down --show=source bump >out
	expect_match out ' 100 .* 2 +static inline'
	expect_no_match out ADDRESS
}

# The compiler moves parts of these lines out of the loop, and two have inlined loops of their own.
test_runs_of_lines_with_inlined_code() {
	local compiler

	cat >fill.cc <<-'EOF'
		#include <map>
		#include <numeric>
		#include <vector>
		std::vector<int> list, row(40);
		std::map<int, int> seen;
		volatile int sink;
		static void add(int n) { sink = sink + n; }
		[[gnu::noinline]] void fill(int count) {
			for (int i = 0; i < count; i++) {
				std::iota(row.rbegin(), row.rend(), i);
				list.push_back(i % 97);
				seen[i % 13]++;
				add(count * 37);
			}
		}
		int main(int count, char **) { fill(count * 700); fill(count * 300); }
	EOF
	for compiler in g++ ${SPT_FULL:+clang++}; do
		$compiler -O2 -g -o fill fill.cc
		record -- ./fill
		expect_equal "$(spt annotate --json fill | jq -sc 'map(select(.kind == "line" and .line >= 10 and .line <= 13).runs)')" \
			'[1000,1000,1000,1000]'
		spt annotate --show=source std::vector::push_back >out
		expect_match out ' 1,000 +[0-9,]+ .*emplace_back'
	done
}

# Of 601 inlined functions, the cheapest is the only one that is asked for.
test_page_has_room_for_the_included_source() {
	seq 600 | sed 's/.*/INLINE void f&(void) { sink++; sink++; }/' >many.h
	cat >few.c <<-EOF
		#define INLINE static inline __attribute__((always_inline))
		volatile int sink;
		#include "many.h"
		INLINE void cheap(void) { sink = 77; }
		int main(void) { $(seq -f 'f%g();' -s ' ' 600) cheap(); }
	EOF
	gcc -O1 -g -o few few.c
	record -- ./few
	expect_status 0 spt export --format=html --inline --sources --include few.c
	expect_match spt.html 'sink = 77'
	expect_no_match err 'did not fit|is the same code'
}

test_sources_that_moved_changed_or_hold_escapes() {
	machine
	mkdir 'else where'
	sed 's/$/\r/; s/case 1:/\x1b[2Jcase 1:/' machine.c >'else where/machine.c'
	rm machine.c
	expect_status 0 spt annotate step
	expect_match err 'cannot read .*machine.c: No such file or directory; give --source-dir'
	expect_match out ' 800 .* 12$'
	expect_status 0 spt annotate --source-dir 'else where' step
	expect_match out ' 12 .*case 1: sink \*= 3; break;$'
	expect_no_match out $'[\x1b\r]'
	echo 'int other;' >machine.c
	touch -d tomorrow machine.c
	expect_status 0 spt annotate step
	expect_match err 'machine.c is newer than'
	expect_match err 'machine.c has no line [0-9]+; it is not the file'
}

test_mistakes() {
	machine
	expect_status 2 spt annotate
	expect_status 1 spt annotate ste
	expect_match err "no function 'ste' ran; these did: 'step'"
	expect_status 1 spt annotate bum
	expect_match err "no function 'bum' ran; these did: 'bump'"
	expect_status 1 spt report --function bum
	expect_match err "no function 'bum' ran; these did: 'bump'"
	strip --strip-debug machine
	record -- ./machine
	expect_status 1 spt annotate --show=source step
	expect_match err "'step' has no lines; compile with -g"
	expect_status 0 spt annotate step
	expect_match out ' 4,000 +[0-9a-f]+  ret'
}

# read_back OPTION...: each function of the export with its instructions, by callgrind_annotate. That
# would list each function twice whose source is below the folder that it runs in.
read_back() {
	env -C /dev callgrind_annotate --threshold=100 --auto=no --show=Ir --show-percs=no "$@" \
		"$PWD/callgrind.out.spt" >annotated
	sed -nE '/file:function$/,$s/^ *([0-9,]+) +[^:]*:(.*)/\2\t\1/p' annotated | sed -E 's/ \[[^][]*\]\t/\t/' |
		awk -F'\t' '{ gsub(/,/, "", $2); sums[$1] += $2 } END { for (each in sums) if (sums[each]) print each "\t" sums[each] }' |
		sort
}

# reported MEMBER OPTION...
reported() {
	spt report --json "${@:2}" | jq -rs "group_by(.function)[] | [.[0].function, (map(.$1) | add)] |
		select(.[1] > 0) | \"\(.[0])\t\(.[1])\"" | sort
}

# check_export OPTION...
check_export() {
	spt export --format=callgrind "$@"
	read_back >theirs
	reported self_instructions "$@" >ours
	expect_same ours theirs
	expect_equal "$(sed -n 's/^ *\([0-9,]*\) *PROGRAM TOTALS.*/\1/p' annotated | tr -d ,)" "$(stat_value instructions)"
}

test_callgrind_annotate_gives_the_totals_of_report() {
	local build

	for build in g++-O2-mold-lto ${SPT_FULL:+clang++-O2-lld-split rustc-O2 go}; do
		build_program "$build"
		record -- "./$build" >/dev/null
		check_export
		check_export --inline
	done
}

# Without recursion, what the calls of a function cost is its total.
test_callgrind_calls_and_jumps() {
	local option

	machine
	for option in --inline ''; do
		spt export --format=callgrind $option
		read_back --inclusive=yes >theirs
		reported total_instructions $option >ours
		expect_same ours theirs
	done
	expect_match callgrind.out.spt '^calls=300 '
	expect_match callgrind.out.spt '^jcnd=(400|3600)/4000 '
	objdump -d machine | sed -n 's/^ *\([0-9a-f]*\):.*jmp  *\*.*/\1/p' >switch
	expect_equal "$(grep -A1 '^jump=800 ' callgrind.out.spt | grep -c "^0x$(<switch) 10$")" 5
}

run_tests
