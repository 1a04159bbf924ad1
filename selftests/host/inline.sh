#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Inlined functions as frames and rows, short names, and the way to the user's own line.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/names.sh
. "$TOP/selftests/names.sh"

# recorded NAME COMMAND...: links spt.data to a capture that the command makes once for all tests.
recorded() {
	if [[ ! -d $SHARED/$1/spt.data ]]; then
		mkdir -p "$SHARED/$1"
		(cd "$SHARED/$1" && "${@:2}")
	fi
	ln -sfn "$SHARED/$1/spt.data" spt.data
}

record_build() {
	build_program "$1"
	record -- "./$1" >/dev/null
}

# runs_by_address PROGRAM: each of its own addresses that ran, and how often.
runs_by_address() {
	local bias size address runs

	bias=$(bias_of "$1")
	size=$(stat -c%s "$1")
	spt decode --show=ips | awk '{ runs[$1]++ } END { for (each in runs) print each, runs[each] }' |
		while read -r address runs; do
			((0x$address - bias < 0 || 0x$address - bias > size)) ||
				printf '0x%x %d\n' $((0x$address - bias)) "$runs"
		done
}

# sum_by COLUMN: adds up the last column of the rows that are alike in that one.
sum_by() {
	awk -F'\t' -v key="$1" '{ sums[$key] += $NF } END { for (each in sums) print each "\t" sums[each] }' | sort
}

# Each row of both sides has a function's name, the line that declares it, and its own instructions.
check_sums() {
	local program=$SHARED/$1/$1

	recorded "$1" record_build "$1"
	runs_by_address "$program" >runs
	cut -d' ' -f1 runs | llvm-symbolizer --obj="$program" --no-demangle --output-style=JSON |
		jq -r '.Symbol | if length > 1 then .[0] | "\(.FunctionName)\t\(.StartLine)" else "" end' |
		paste - <(cut -d' ' -f2 runs) | grep -v '^	' >theirs
	spt report --inline --json >rows
	jq -r --arg program "$program" 'select(.inlined and .library == $program and .self_instructions > 0) |
		"\(.function)\t\(.declared_line // 0)\t\(.self_instructions)"' rows >ours
	sum_by 2 <ours >our-places
	sum_by 2 <theirs >their-places
	expect_same our-places their-places
	# Instances of a template are declared at one line, and differ in their linker's names.
	grep -E '^_[ZR]' theirs | c++filt --no-verbose | sum_by 1 >their-names
	sum_by 1 <ours | comm -13 - their-names >unequal
	[[ ! -s unequal ]] || fail "these sums differ: $(head -5 unequal)"
	(($(wc -l <their-names) > 30))
	expect_equal "$(jq -s 'map(.self_instructions) | add' rows)" "$(stat_value instructions)"
	echo "# $1: $(wc -l <ours) inlined functions, $(awk '{ sum += $NF } END { print sum }' ours) instructions" \
		>>"$SHARED/notes"
}

# The plain profile counts whole paths. With --depth, each inlined call gets a frame.
check_frames() {
	local figures='[.function, .library, .declared_line, .self_instructions, .total_instructions]'

	recorded "$1" record_build "$1"
	spt report --inline --json | jq -c "$figures" | sort >counted
	spt report --inline --json --depth 100000 | jq -c "$figures" | sort >framed
	expect_same counted framed
}

for build in g++-O2-mold-lto clang++-O2-lld-split rustc-O2 ${SPT_FULL:+g++-O2 clang++-O2-lld-lto rustc-O2-lto}; do
	eval "test_sums_equal_llvm_symbolizer_${build//[-+]/_}() { check_sums $build; }"
	[[ $build != rustc-O2 && ! ${SPT_FULL:-} ]] || eval "test_frames_give_the_same_profile_${build//[-+]/_}() { check_frames $build; }"
done

record_nest() {
	cat >nest.c <<-'EOF'
		#define INLINE static inline __attribute__((always_inline))
		volatile int sink;
		__attribute__((noinline)) void store(int n) { sink = n; }
		INLINE void inner(int n) { for (int i = 0; i < n; i++) store(i); sink++; }
		INLINE void outer(int n) { sink--; inner(n); sink += 2; }
		__attribute__((noinline)) void work(int n) { outer(n); }
		void _start(void) {
			for (int i = 0; i < 50; i++)
				work(i == 20 ? 900 : 3);
			inner(5);
			asm volatile("syscall" : : "a"(60), "D"(0));
		}
	EOF
	gcc -O0 -g -nostdlib -static -o nest nest.c
	record -- ./nest
}

# figure FUNCTION MEMBER OPTION...
figure() {
	spt report --json "${@:3}" | jq "select(.function == \"$1\") | .$2"
}

test_rows_and_calls() {
	recorded nest record_nest
	expect_equal "$(figure outer calls --inline) $(figure inner calls --inline)" '50 51'
	expect_equal "$(figure outer calls)" ''
	expect_equal "$(figure work total_instructions --inline)" "$(figure work total_instructions)"
	expect_equal "$(figure inner total_instructions --inline)" \
		$(($(figure inner self_instructions --inline) + $(figure store total_instructions)))
	expect_equal "$(figure inner declared_file --inline)" "\"$SHARED/nest/nest.c\""
	spt report --inline >out
	expect_match out ' 51  inner  \[inlined, nest.c:4\]$'
	spt report --inline --tree --min-percent 0 --json | jq -r '"\(.depth)\(.function)"' >tree
	expect_equal "$(xargs <tree)" '0_start 1work 2outer 3inner 4store 1inner 2store'
	spt report --callers inner --json | jq -r '"\(.function) \(.calls)"' >callers
	expect_equal "$(xargs <callers)" 'outer 50 _start 1'
}

test_frames_in_listings_and_exports() {
	recorded nest record_nest
	spt decode --inline --source >out
	expect_match out '      outer\(\) \{ /\* inlined \*/  @ nest.c:6$'
	expect_match out '        inner\(\) \{ /\* inlined \*/  @ nest.c:5$'
	expect_match out '          store\(\);'
	spt export --format=folded --inline --weight=calls >out
	expect_match out ';_start;work;outer;inner;store 1047$'
	expect_match out ';_start;inner;store 5$'
	spt export --format=perfetto --inline
	expect_match spt.pftrace outer
	spt export --format=html --inline
	expect_match spt.html '"outer"'
	expect_status 2 spt export --format=lcov --inline
}

test_function_finds_an_inlined_one() {
	recorded nest record_nest
	expect_equal "$(figure outer total_instructions --function outer)" "$(figure outer total_instructions --inline)"
	expect_equal "$(figure store calls --function inner)" 1052
	expect_equal "$(spt decode --function outer --show=ips | wc -l)" "$(figure outer total_instructions --inline)"
	spt explain outer >out
	expect_match out '^outer: 50 whole calls'
	expect_match out 'in 1 call: the loop at [^ ]*nest.c:4 in inner, inlined in work turned 900 times, not 3$'
	expect_match out '^     call 21 '
	expect_status 1 spt report --function absent
	expect_match err "no function 'absent' ran, or it was inlined without -g"
}

# record_sorter COMPILER: one request sorts more numbers than the rest. An argument changes them all.
record_sorter() {
	cat >sorter.cc <<-'EOF'
		#include <algorithm>
		#include <vector>
		static std::vector<int> numbers(200);
		[[gnu::noinline]] void prepare(bool reversed) {
			for (int i = 0; i < 200; i++) numbers[i] = (i ^ -reversed) * 7919 % 201;
		}
		[[gnu::noinline]] void handle(int count) {
			std::sort(numbers.begin(), numbers.begin() + count);
			asm volatile("");
		}
		int main(int argc, char **) {
			for (int i = 0; i < 40; i++) {
				prepare(argc > 1);
				handle(i == 30 ? 200 : 20);
			}
		}
	EOF
	"$1" -O2 -g -static -o sorter sorter.cc
	record -o other.data -- ./sorter reversed
	record -- ./sorter
}

test_explain_and_diff_lead_to_the_own_line() {
	local compiler

	for compiler in g++ ${SPT_FULL:+clang++}; do
		recorded "sorter-$compiler" record_sorter "$compiler"
		spt explain handle >out
		expect_match out '^1\. .* at [^ ]*/bits/[a-z_]*\.h:'
		expect_no_match out '_Iter_less_iter>, inlined in'
		expect_equal "$(grep -A1 '^1\. ' out | tail -1)" '   reached from sorter.cc:8 in handle(int)'
		expect_equal "$(spt explain --json handle | jq -c '.own_lines // empty' | sort -u)" \
			'[{"function":"handle(int)","file":"sorter.cc","line":8}]'
		expect_status 1 spt diff --function handle spt.data "$SHARED/sorter-$compiler/other.data"
		expect_match out '^The runs part in .*/bits/[a-z_]*\.h:'
		expect_match out '^  reached from handle\(int\) at sorter.cc:8$'
		expect_status 1 spt diff --json --function handle spt.data "$SHARED/sorter-$compiler/other.data"
		expect_equal "$(jq -c 'select(.type == "parting") | [.a, .b] | map(.own_frame.line)' out)" '[8,8]'
	done
}

test_rust_leads_to_the_own_line() {
	recorded rustc-O2 record_build rustc-O2
	spt explain --json --slower-than 20us workload::parse::digits >out
	expect_equal "$(jq -r '.own_lines // empty | .[0].file' out | sort -u)" workload.rs
}

test_long_names_are_short_and_distinct() {
	local name

	recorded clang++-O2-lld-split record_build clang++-O2-lld-split
	spt report --inline | sed -nE 's/^.*% +([^ ]+ +){2}([^ ]+ [mun]?s +){2}[^ ]+  //p' | sed 's/  \[.*//' | sort -u >short
	spt report --inline --json | jq -r .function | sort -u >whole
	expect_equal "$(wc -l <short)" "$(wc -l <whole)"
	# libiberty cannot demangle the 'Tn' that clang has put before some template arguments since 18.
	(($(grep -v '^_Z.*Tn' short | wc -L) <= 100 && $(wc -L <whole) > 300))
	spt report --full-names >out
	expect_match out 'shop::haggle\(std::vector<std::unique_ptr<shop::priced, std::default_delete<shop::priced> >, '
	name=$(grep -m1 '^shop::haggle(.*#' short)
	expect_equal "$(spt report --json --function "$name" | jq '.latency.whole // empty')" \
		"$(spt report --json --function shop::haggle | jq '.latency.whole // empty')"
}

test_coverage_of_rust() {
	recorded rustc-O2 record_build rustc-O2
	expect_status 0 spt export --format=lcov -o all.info
	expect_match err 'left out [0-9]+ source files that cannot be found'
	genhtml -q --branch-coverage --rc check_data_consistency=0 -o coverage all.info
	expect_match all.info '^SF:.*/workload.rs$'
	spt export --format=lcov --include 'core/src/fmt' --include '*/workload.rs' --exclude 'num.rs' | grep ^SF: >files
	expect_match files '/core/src/fmt/mod.rs$'
	expect_match files '/workload.rs$'
	expect_no_match files '/num.rs$|/alloc/'
	expect_status 1 spt export --format=lcov --exclude '*'
	expect_match err 'left out all that were found'
}

run_tests
