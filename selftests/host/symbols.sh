#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Which function code is said to be in, and the names under which --function finds it.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"

# names_at FILE ADDRESS...: on one line.
names_at() {
	printf '%s\n' "${@:2}" | "$TOOLS/describe-code" "$1" | cut -f2 | paste -sd' '
}

# expect_stubs OBJDUMP FILE: _start calls three functions in turn, each through its stub.
expect_stubs() {
	local targets

	mapfile -t targets < <("$1" -d --disassemble=_start "$2" |
		sed -En 's/.*\s(call|jal|jalr\s.*#)\s+(ra,)?([0-9a-f]+) .*/\3/p')
	expect_equal "$(names_at "$2" "${targets[@]}")" "alpha@plt beta@plt gamma@plt"
}

# make_callers ASSEMBLER...: objects with the calls, with the functions, and with indirect ones.
make_callers() {
	local name

	{
		echo '.globl _start; .type _start, @function; _start:'
		printf 'call %s@plt\n' alpha beta gamma
		echo "${TAKE_ADDRESS:-}; ret; .size _start, . - _start"
	} | "$@" -o caller.o
	for name in alpha beta gamma; do
		echo ".globl $name; .type $name, @function; $name: ret; .size $name, . - $name"
	done >library.s
	"$@" -o library.o library.s
	sed 's/@function/@gnu_indirect_function/' library.s | "$@" -o indirect.o
}

# expect_linkers EMULATION: in every layout that each linker has.
expect_linkers() {
	local linker layout

	ld -m "$1" -shared -o library.so library.o
	for linker in ld.bfd ld.gold ld.lld mold; do
		for layout in "" -pie "-z now" "-pie -z now" "-z ibtplt" "-pie -z ibtplt" "-z force-ibt" \
			"-z retpolineplt" "-pie -z retpolineplt" "-pie -z retpolineplt -z now"; do
			case $linker:$layout in
			ld.lld:*ibtplt) continue ;;
			ld.lld:* | ld.bfd:*ibtplt) ;;
			*ibt* | *retpoline*) continue ;;
			esac
			echo "$linker $layout"
			# shellcheck disable=SC2086 # several words
			$linker -m "$1" $layout -o program caller.o library.so
			expect_stubs objdump program
		done
		echo "$linker -static"
		$linker -m "$1" -static -o program caller.o indirect.o
		expect_stubs objdump program
	done
}

# A function whose address is taken gets another kind of stub, in .plt.got.
test_stubs_of_x86_64() {
	TAKE_ADDRESS='mov beta@GOTPCREL(%rip), %rax' make_callers as
	expect_linkers elf_x86_64
}

test_stubs_of_i386() {
	TAKE_ADDRESS='mov beta@GOT(%ebx), %eax' make_callers as --32
	expect_linkers elf_i386
}

test_stubs_of_risc_v() {
	local linker

	make_callers riscv64-linux-gnu-as
	riscv64-linux-gnu-ld -shared -o library.so library.o
	for linker in riscv64-linux-gnu-ld mold; do
		$linker -m elf64lriscv -pie -o program caller.o library.so
		expect_stubs riscv64-linux-gnu-objdump program
	done
	riscv64-linux-gnu-ld -static -o program caller.o indirect.o
	expect_stubs riscv64-linux-gnu-objdump program
}

test_the_way_to_the_dynamic_linker() {
	local linker

	make_callers as
	ld -shared -o library.so library.o
	for linker in ld.bfd ld.gold ld.lld mold; do
		$linker -o program caller.o library.so
		expect_equal "$(names_at program "$(objdump -h program | awk '$2 == ".plt" { print $4 }')")" resolve@plt
	done
}

test_calls_through_each_kind_of_stub() {
	local options

	echo 'int getppid(void); int main(void) { return !getppid() + !getppid() + !getppid(); }' >program.c
	for options in -fuse-ld=mold -Wl,-z,ibtplt '-fuse-ld=lld -Wl,-z,retpolineplt'{,\,-z\,now}; do
		# shellcheck disable=SC2086 # several words
		gcc $options -o program program.c
		record -- ./program
		spt export --format=folded --weight=calls | sed -n 's/.*;main;//p' | grep -v ';_dl_' | sort >calls
		expect_equal "$(grep -v ';resolve@plt 1$' calls | xargs)" "getppid@plt 3 getppid@plt;getppid 3"
		(($(wc -l <calls) <= 3))
	done
}

test_a_symbol_names_only_its_own_bytes() {
	as -o code.o <<-'EOF'
		.macro function name, size
		.type \name, @function; .size \name, \size; \name:
		.endm
		function outer, 8
			.fill 2, 1, 0x90
		function inner, 2
			.fill 2, 1, 0x90
		label:	.fill 5, 1, 0x90
		function short, 1
		function long, 3
			.fill 2, 1, 0x90
		function overlapping, 3
			.fill 3, 1, 0x90
		unsized: .cfi_startproc
			.fill 2, 1, 0x90
			.cfi_endproc
			.cfi_startproc
			ret
			.cfi_endproc
		last:	.fill 2, 1, 0x90
		.section .more, "ax"
			ret
	EOF
	ld -e 0 -Ttext=0x1000 -o program code.o
	expect_equal "$(names_at program 100{0,2,4,7,8,9,a,b,d,f} 101{0,2,3})" \
		"outer inner outer outer ?? short long overlapping overlapping unsized ?? last ??"
}

# expect_calls NAME COUNT: in all the functions that it finds.
expect_calls() {
	expect_status 0 spt report --json --function "$1"
	expect_equal "$1: $(jq -s 'map(.latency.whole // 0) | add' out)" "$1: $2"
}

test_aliases_and_clones_in_c() {
	cat >program.c <<-'EOF'
		#include <stdlib.h>
		#include <string.h>
		volatile int sink;
		__attribute__((noinline)) void twin(int n) { sink ^= n * 5; }
		__attribute__((noinline)) void other_twin(int n) { sink ^= n * 5; }
		static __attribute__((noinline)) void scale(int n, int by) { sink += n * by; }
		int main(int argc, char **argv)
		{
			for (int i = 0; i < 7; i++) {
				twin(i);
				other_twin(i);
				scale(i, 3);
				sink += strtol(argv[0], NULL, 10) + strcspn(argv[0] + i, argv[0]);
			}
		}
	EOF
	gcc -O3 -fno-ipa-icf -ffunction-sections -static-pie -fuse-ld=lld -Wl,--icf=all -o program program.c
	nm program | grep ' scale\.constprop\.0$'
	record -- ./program
	expect_calls other_twin 14
	expect_match err "'other_twin' is the same code as 'twin'"
	expect_calls scale 7
	expect_no_match err 'same code'
	expect_calls strtoq 7
	expect_match out '"function": ?"strtol"'
	expect_calls strcspn@plt 7
	expect_status 0 spt report --callers other_twin
	expect_match out ' main '
	expect_status 0 spt explain scale
}

test_suffixes_of_clones() {
	local name

	for name in f.isra.0 f.part.0 f.constprop.1.isra.0 f.llvm.1234567890123 f.lto_priv.0 f.12 \
		f.__uniq.123.llvm.4 f.abi0 f.avx2 __f_avx2_rtm _Z1fi.isra.0 _ZL1fv.llvm.7 \
		f.g f.func1.2 ff _ZZ1fiENKUlvE_clEv _ZN1f1gEv camlF__g_12 _ZN1f1g17h0123456789abcdefE.llvm.5; do
		echo "call $name; .subsection 1; $name: ret; .subsection 0"
	done | sed '1i .globl _start; _start:' | cat - <(echo "mov \$60, %eax; xor %edi, %edi; syscall") | as -o code.o
	ld -o program code.o
	record -- ./program
	expect_calls f 12
	expect_calls f.g 1
	expect_calls camlF__g 1
	expect_calls f::g 2
	expect_calls f::g::h0123456789abcdef 1
	expect_status 1 spt report --function f.func1
}

test_names_in_cxx() {
	local name

	cat >program.cc <<-'EOF'
		namespace app {
		template <class T> T twice(T value) { return value + value; }
		template <class T> struct box {
			[[gnu::abi_tag("v2")]] int get() const { return 1; }
			bool operator<(const box &) { return false; }
			template <class U> int operator<<(U) { return 0; }
		};
		}
		int main()
		{
			app::box<app::box<int>> box;

			return app::twice(0) + app::twice(0) + app::twice(0L) + !box.get() + (box < box) + (box << 1);
		}
	EOF
	g++ -o program program.cc
	record -- ./program
	for name in 'int app::twice<int>(int)' 'app::twice<int>(int)' 'app::twice<int>' 'app::twice(int)' \
		_ZN3app5twiceIiEET_S1_; do
		expect_calls "$name" 2
	done
	expect_calls app::twice 3
	expect_calls 'app::tw*' 3
	expect_calls app::box::get 1
	expect_calls 'app::box<app::box<int> >::get' 1
	expect_calls 'app::box::operator<' 1
	expect_calls 'app::box<app::box<int> >::operator<<' 1
}

# record_with_debug_file LINKER-OPTION RECORD-OPTION...
record_with_debug_file() {
	echo 'static int hidden(void) { return 0; } int main(void) { return hidden(); }' >program.c
	gcc -g -Wl,"$1" -o program program.c
	objcopy --only-keep-debug program program.debug
	objcopy --strip-all --add-gnu-debuglink=program.debug program
	record "${@:2}" -- ./program
}

test_a_capture_keeps_the_names_of_a_debug_file() {
	local id

	for id in sha1 none; do
		record_with_debug_file --build-id=$id
		rm program program.debug
		expect_calls hidden 1
		expect_no_match err 'debug file'
	done
	rm "spt.data/code/$(sed -n 's/.*program.debug debug_symbols=\([^ ]*\).*/\1/p' spt.data/sideband | head -1)"
	expect_status 1 spt report
	expect_match err "the copy of $PWD/program.debug"
}

test_names_that_were_not_kept() {
	record_with_debug_file --build-id --no-code
	expect_status 0 spt report --symfs / --function hidden
	rm program.debug
	expect_status 0 spt report --symfs /
	expect_match err "program lacks names: its debug file $PWD/program.debug has gone"
	gcc -g -O1 -o program.debug program.c
	expect_status 0 spt report --symfs /
	expect_match err "program lacks names: its debug file $PWD/program.debug is from another build"
	expect_no_match out ' main '
}

# Go's own table lacks the suffix that tells the linker of a calling convention.
test_stripped_go() {
	local build

	for build in go ${SPT_FULL:+go-pie}; do
		build_program "$build"
		nm -S "$build" | awk '$3 ~ /[tT]/ && $2 !~ /^0*$/ && NF == 4 && $4 !~ /\[|^go[.:]|^type/ { print $1, $4 }' |
			sort | sed 's/\.abi0$//' >expected
		strip "$build"
		cut -d' ' -f1 expected | "$TOOLS/describe-code" "$build" | cut -f2 >names
		expect_match names '^runtime\.mcall$'
		expect_same names <(cut -d' ' -f2 expected)
	done
}

run_tests
