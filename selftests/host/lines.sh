#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Lines, inlined functions and coverage, however the debugging information is stored.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/names.sh
. "$TOP/selftests/names.sh"

CHAIN='@ (\./)?shared\.h:3 in add, inlined at (\./)?shared\.h:4 in add_if_odd, inlined at second\.cc:2$'

# compile COMPILER OPTION...: two units, so that the second has offsets into each table.
compile() {
	cat >shared.h <<-'EOF'
		namespace app { extern volatile int sink;
		struct counter {
			[[gnu::always_inline]] static void add(int n) { sink += n; }
			[[gnu::always_inline]] static void add_if_odd(int n) { if (n & 1) add(n); }
		}; void work(int); }
	EOF
	cat >first.cc <<-'EOF'
		#include "shared.h"
		volatile int app::sink;
		extern "C" void _start() { for (int i = 0; i < 6; i++) app::work(i);
			app::counter::add_if_odd(app::sink); asm volatile("syscall" : : "a"(60), "D"(0)); }
	EOF
	cat >second.cc <<-'EOF'
		#include "shared.h"
		namespace app { [[gnu::noinline]] void work(int n) { counter::add_if_odd(n);
			sink ^= 2; }
		[[gnu::used]] void unused(int n) { for (int i = 0; i < n; i++) counter::add_if_odd(sink); } }
	EOF
	"$@" -g -O2 -c first.cc second.cc
	"$@" -g -O2 -nostdlib -static -o program first.o second.o
	record -- ./program
}

# expect_lines [ORIGINAL]: in each view, and for every byte as llvm-symbolizer has it in ORIGINAL.
expect_lines() {
	local agreed all

	expect_status 0 spt decode --show=insns --source
	expect_match out "$CHAIN"
	expect_no_match err 'lacks|cannot|no lines'
	expect_status 0 spt report --by line --json
	expect_equal "$(jq 'select(.line == 3 and (.file | endswith("second.cc"))) | .calls' out)" 6
	expect_status 0 spt export --format=lcov
	sed -n '/second\.cc$/,/end_of_record/p' out >second
	expect_match second '^DA:3,6$'
	expect_match second '^FNDA:6,_ZN3app4workEi$'
	expect_match second '^FN:4,_ZN3app6unusedEi$'
	objdump -d program | sed -n 's/^ *\([0-9a-f]*\):\t.*\t[a-z].*/\1/p' | "$TOOLS/describe-code" program |
		awk -F'\t' '$2 != "??"' >described
	read -r agreed all _ < <(compare_described described "${1:-program}")
	((all > 20 && agreed == all))
}

test_namespaces_and_units() {
	compile clang++
	expect_lines
	compile g++ -flto
	expect_lines
	compile clang++ -flto -fuse-ld=lld
	expect_lines
}

test_split_dwarf() {
	local compiler version

	for compiler in g++ clang++; do
		for version in 4 5; do
			echo "$compiler, DWARF $version"
			compile $compiler -gdwarf-$version
			mv program whole
			compile $compiler -gdwarf-$version -gsplit-dwarf
			expect_lines whole
			# binutils' dwp knows only DWARF 4, and LLVM's hangs on gcc's DWARF 5.
			[[ $compiler$version != g++5 ]] || continue
			"$([[ $version == 4 ]] && echo dwp || echo llvm-dwp)" -o program.dwp first.dwo second.dwo
			rm ./*.dwo
			expect_lines whole
			rm program.dwp
		done
	done
}

test_split_dwarf_with_inlining_in_the_skeleton() {
	compile clang++ -gdwarf-4 -gsplit-dwarf -fsplit-dwarf-inlining -ffunction-sections
	expect_lines
}

test_split_dwarf_that_is_not_there() {
	mkdir built
	(cd built && compile g++ -gsplit-dwarf)
	mv built moved
	cd moved || return
	record -- ./program
	expect_status 0 spt decode --show=insns --source
	expect_match out "$CHAIN"
	cd .. && mv moved built && cd built || return
	record -- ./program
	cp first.dwo second.dwo
	expect_status 0 spt decode --show=insns --source
	expect_match err "program lacks inlined functions.* $PWD/second.dwo is from another build"
	rm second.dwo
	expect_status 0 spt export --format=lcov
	expect_match err "program lacks inlined functions.* $PWD/second.dwo is missing"
	expect_match out '^DA:3,6$'
}

test_damaged_packages() {
	local seed size

	compile clang++ -gsplit-dwarf
	llvm-dwp -o whole.dwp first.dwo second.dwo
	rm ./*.dwo
	size=$(stat -c%s whole.dwp)
	RANDOM=1
	for seed in {1..10} ${SPT_FULL:+$(seq 11 200)}; do
		cp whole.dwp program.dwp
		printf '%b' "\\x$((RANDOM % 10))$((seed % 10))" >byte
		dd if=byte of=program.dwp bs=1 seek=$((RANDOM % size)) conv=notrunc status=none
		expect_status 0 spt export --format=lcov
		expect_match out '^DA:3,6$'
	done
}

test_dwz() {
	compile g++ -Wl,--build-id
	cp program whole
	cp program other
	mkdir common
	dwz -m common/shared.debug -M common/shared.debug program other
	record -- ./program
	expect_lines whole
	rm common/shared.debug
	expect_status 0 spt decode --show=insns --source
	expect_match err 'program lacks inlined functions.* common/shared.debug, which is missing'
}

test_compressed_dwarf() {
	local method offset

	compile g++
	mv program whole
	for method in zlib-gnu zlib zstd; do
		objcopy --compress-debug-sections=$method whole program
		record -- ./program
		expect_lines whole
	done
	offset=$(objdump -h program | awk '$2 == ".debug_info" { print $6 }')
	echo damage | dd of=program bs=1 seek=$((0x$offset + 24)) conv=notrunc
	record -- ./program
	expect_status 0 spt decode --source
	expect_match err 'cannot read the DWARF of .*/program: .*zstd is damaged'
	expect_no_match err ' -g'
	expect_status 1 spt export --format=lcov
	expect_no_match err ' -g'
}

# expect_excuse REGEX
expect_excuse() {
	expect_status 0 spt decode --source
	expect_match err "program lacks lines: its debug file $1"
	expect_no_match err ' -g'
	expect_status 1 spt export --format=lcov
	expect_no_match err ' -g'
}

test_separate_debug_file() {
	compile g++
	mv program whole
	objcopy --only-keep-debug --compress-debug-sections=zstd whole program.debug
	objcopy --strip-all --add-gnu-debuglink=program.debug whole program
	record -- ./program
	expect_lines whole
	rm program.debug
	expect_excuse "$PWD/program.debug has gone since the recording"
	record -- ./program
	expect_excuse 'program.debug is missing'
	g++ -g -nostdlib -static -o program.debug first.cc second.cc
	expect_excuse "$PWD/program.debug is from another build"
}

# The linker leaves the function that it drops at address 0, from where it reaches over the others.
test_lines_of_dropped_code() {
	{
		echo 'volatile int sink; void dropped(void) {'
		printf 'sink = %d;\n' {1..1000}
		printf '%s\n' '}' 'int main(void) { sink = 1; sink = 2; sink = 3; return 0; }'
	} >program.c
	gcc -g -pie -ffunction-sections -Wl,--gc-sections -o program program.c
	record -- ./program
	expect_equal "$(spt decode --show=insns --source | grep -o 'program\.c:.*' | sort -u)" program.c:1003
	expect_equal "$(spt export --format=lcov | grep -E '^(DA|FN):' | xargs)" "FN:1003,main DA:1003,1"
}

test_coverage_of_folded_functions() {
	printf '%s\n' 'int one(int n) { return n * 5; }' 'int two(int n) { return n * 5; }' \
		'int main(int n) { return n > 1 ? two(n) : one(0); }' >program.c
	gcc -g -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o program program.c
	record -- ./program
	expect_status 0 spt export --format=lcov
	expect_match err 'warning: in .*/program, 1 function shares the code and the counts of another'
}

test_coverage_of_go() {
	local flags

	cat >program.go <<-'EOF'
		package main
		var sink int
		//go:noinline
		func work(n int) {
			if n > 100 {
				sink = 0
			}
			sink += n
		}
		func main() {
			for i := 0; i < 7; i++ {
				work(i)
			}
		}
	EOF
	for flags in '' ${SPT_FULL:+'-s -w'}; do
		GOCACHE=$TOP/build/go-cache go build -ldflags="$flags" -o program program.go
		record -- ./program
		expect_status 0 spt export --format=lcov
		expect_equal "$(sed -n "\|^SF:$PWD/program.go|,/end_of_record/p" out | grep -E '^DA:[68],|^FNDA.*main.work' | xargs)" \
			"FNDA:7,main.work DA:6,0 DA:8,7"
	done
	expect_status 0 spt report --by line
	expect_match out ' 7  .*program.go:8'
}

test_a_long_chain_keeps_its_outermost_line() {
	local level name

	printf -v name 'f%0300d' 0
	{
		echo "volatile int sink; static inline __attribute__((always_inline)) void ${name}_0(void) { sink++; }"
		for level in {1..20}; do
			echo "static inline __attribute__((always_inline)) void ${name}_$level(void) { ${name}_$((level - 1))(); }"
		done
		echo "int main(void) { ${name}_20(); }"
	} >deep.c
	gcc -O1 -g -static -o deep deep.c
	record -- ./deep
	spt decode --show=insns --source --function main >insns
	expect_match insns 'deep.c:1 in .*, inlined at \.\.\., inlined at [^ ]*deep.c:22$'
}

run_tests
