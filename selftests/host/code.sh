#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Which code a capture holds, where the rest comes from, and code that changes while it is traced.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/changes.sh
. "$TOP/selftests/changes.sh"

CHANGES=$PROGRAMS/changes-static

# build FILE BRANCH [LINKER OPTION]...: builds that differ in one branch have the same size.
build() {
	as -o code.o <<-EOF
		.globl _start
		_start: test %esp, %esp; $2 over; nop
		over: mov \$60, %eax; xor %edi, %edi; syscall
	EOF
	ld -o "$1" code.o "${@:3}"
}

build_id() {
	readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

test_mremap_and_fork() {
	record -- "$CHANGES" move
	rm ./*piece*
	expect_moves spt.data
}

# build_patcher BEFORE AFTER [LINKER OPTION]: turns a jz into a jnz, which no trace can tell apart.
build_patcher() {
	as -o code.o <<-EOF
		.macro protect mode
			mov \$10, %eax; mov \$_start, %edi; and \$-4096, %edi; mov \$1, %esi; mov \$\\mode, %edx; syscall
		.endm
		.globl _start
		_start: call work; $1; movb \$0x75, site; $2; call work; call other
			mov \$60, %eax; xor %edi, %edi; syscall
		work: test %esp, %esp
		site: jz over; nop
		over: ret
		other: ret
	EOF
	ld -o program code.o "${@:3}"
	record -- ./program
}

expect_changed_site() {
	expect_status 1 spt decode --strict --show=ips
	expect_match err "1 gap .*no code at this address, in \[changed\] $PWD/program"
	expect_equal "$(grep -c "^$(address_of site program)$" out)" 1
}

test_code_that_a_program_changes_is_a_gap() {
	build_patcher 'protect 7' nop
	expect_changed_site
	build_patcher 'protect 7' 'protect 5'
	expect_changed_site
	build_patcher nop nop -N
	expect_changed_site
}

# record_compiler WORD...: what it wrote is gone afterwards.
record_compiler() {
	expect_status 0 record -- "$CHANGES" jit "$@"
	rm -f jit-*.dump "/tmp/perf-$(<out).map"
}

test_jitdump() {
	record_compiler dump
	expect_no_match err warning
	expect_compiled spt.data dumped_1 dumped_2 dumped_3 dumped_3
}

test_compiled_code_that_is_patched() {
	record -- "$CHANGES" patch
	expect_equal "$(pieces spt.data)" "h0 h1 h2 h3 h0 h1 h0 h1 h2"
	expect_status 0 spt report --json
	expect_equal "$(jq 'select(.function == "dumped_3") | .calls' out)" 3
	expect_no_match err unverified
}

test_compiled_code_that_another_thread_runs() {
	record -- "$CHANGES" recompile
	expect_equal "$(pieces spt.data)" "h0 h1 h0 h1 h2 h0 h1 h2 h3"
}

# The other thread may get to the new code before mmap() has returned. That is rare.
test_code_that_is_mapped_under_a_running_thread() {
	record -- "$CHANGES" remap >ran
	spt decode --strict --show=ips | sed -n 's/^7000006$/1/p; s/^7000007$/2/p' | uniq >decoded
	expect_same ran decoded
}

test_a_child_keeps_the_compiled_code_of_its_fork() {
	record -- "$CHANGES" fork
	expect_equal "$(pieces spt.data)" "h0 h1 h2 h0 h1"
	record -- "$CHANGES" fork run
	expect_equal "$(pieces spt.data)" "h0 h1 h0 h1 h2 h0 h1"
}

test_jitdump_with_names_from_a_map() {
	record_compiler dump map
	expect_compiled spt.data mapped 1 mapped 2 mapped 3 mapped 3
}

test_a_map_alone_names_the_gaps() {
	record_compiler map
	expect_match err 'anonymous memory, which will show as gaps unless it writes a jitdump'
	expect_status 1 spt stat --strict
	expect_match err 'gaps .*no code at this address, in \[jit\] mapped'
	expect_match err '1 gap .*no code at this address, in \[anon\]'
}

test_each_build_is_stored_once() {
	build one jz --build-id
	cp one copy
	build rebuilt jnz --build-id
	record -- sh -c './one; ./copy; rm one; cp rebuilt one; ./one; rm one copy rebuilt'
	mv spt.data moved
	spt stat --strict moved
	expect_equal "$(sed -n 's,.* path=[^ ]*/\(one\|copy\) code=,,p' moved/sideband | uniq -c | awk '{ print $1 }' | xargs)" "2 1"
}

test_no_code_and_symfs() {
	local id folder

	build program jz --build-id
	id=$(build_id program)
	record -o whole -- ./program
	spt decode --show=ips whole >expected
	record --no-code -- ./program
	expect_equal "$(ls spt.data/code)" ""
	expect_status 1 spt stat
	expect_match err "made without code, such as that of $PWD/program; .* --symfs"

	install -D program "by path$PWD/program"
	install -D program "by name/program"
	install -D program "by id/.build-id/${id:0:2}/${id:2}"
	# A namesake of another build is passed over.
	build "by id/program" jnz --build-id
	for folder in "by path" "by name" "by id" whole/code; do
		spt decode --strict --show=ips --symfs "$folder" >ips
		expect_same ips expected
	done
}

test_another_build_is_refused_by_name() {
	local ran

	build program jz --build-id
	ran=$(build_id program)
	record --no-code -- ./program
	build program jnz --build-id
	expect_status 1 spt decode --show=ips --symfs .
	expect_match err "error: $PWD/program is not the .*/program that ran: its build ID is $(build_id program), not $ran"
	[[ ! -s out ]]
	expect_status 1 spt decode --elf program
	expect_match err "error: program is not the .*/program that ran"
}

test_another_build_without_an_id_gets_a_warning() {
	build program jz
	record --no-code -- ./program
	expect_status 0 spt stat --strict --symfs .
	expect_no_match err warning
	build program jnz
	expect_status 0 spt stat --strict --symfs .
	expect_match err "warning: $PWD/program differs from the .* that ran"
}

test_symfs_is_not_left() {
	build program jz --build-id
	record --no-code -- ./program
	mkdir inner
	sed -i 's,path=[^ ]*,path=/../program,; s,build_id=[^ ]*,checksum=../program,' spt.data/sideband
	expect_status 1 spt stat --symfs inner
	expect_match out '^instructions 0$'
}

# A kernel that was linked at 0x201000 and ran at 0x401000, with a list of its symbols.
make_kernel() {
	cat >kernel.case <<-EOF
		== code
		.globl _stext
		_stext:	call work
			syscall
		work:	ret
		_etext:
		== packets
		psb+ _stext
		tnt.8 T
		tip.pgd suppressed
	EOF
	build_case kernel.case
	ld -e 0 -Ttext=0x201000 --build-id -o vmlinux code.o
	nm vmlinux >System.map
	nm program >kallsyms
	echo "kernel time=0 address=0x401000 length=8 offset=0 path=[kernel] build_id=$(build_id vmlinux)" \
		>spt.data/sideband
}

test_vmlinux_and_kallsyms() {
	local list

	make_kernel
	expect_status 0 spt decode --strict --vmlinux vmlinux
	expect_match out ' work\(\)'
	strip vmlinux
	sed 's/$/\r/; 1s/^/\xef\xbb\xbf/' kallsyms >saved
	for list in kallsyms System.map saved; do
		expect_status 0 spt decode --strict --vmlinux vmlinux --kallsyms $list
		expect_match out ' work\(\)'
	done
}

test_wrong_kernel_files() {
	make_kernel
	ld -e 0 -Ttext=0x301000 --build-id -o other code.o
	expect_status 1 spt stat --vmlinux other
	expect_match err "error: other is not the \[kernel\] that ran: its build ID is $(build_id other), not $(build_id vmlinux)"
	expect_status 1 spt stat --vmlinux kallsyms
	expect_match err 'error: kallsyms is not an ELF file'
	sed -i 's/^[0-9a-f]*/0000000000000000/' kallsyms
	expect_status 1 spt stat --vmlinux vmlinux --kallsyms kallsyms
	expect_match err 'error: kallsyms gives no function an address'
}

# The interrupt comes between a call and the first instruction of code that is replaced later.
test_a_call_is_named_by_the_code_of_its_time() {
	cat >early.case <<-EOF
		== code
		a:	call *%rax
			syscall
		trap:	iretq
		== sideband
		patch time=50 address=0x402000 new_bytes=c3
		symbol time=50 address=0x402000 length=1 name=early
		patch time=900 address=0x401ff0 new_bytes=$(printf 'c3%.0s' {1..17})
		symbol time=900 address=0x402000 length=1 name=late
		== packets
		psb
		tsc 0x64
		mode.exec 64-bit
		fup a
		psbend
		tip 0x402000
		fup 0x402000
		tip trap
		tip 0x402000
		tnt.8 T
		tsc 0xc8
		tip.pgd suppressed
	EOF
	build_case early.case
	expect_status 0 spt decode --strict
	expect_match out ' early\(\)'
	expect_no_match out late
}

test_bad_patch() {
	make_kernel
	echo 'patch time=1 address=0x401000 old_bytes=e8 new_bytes=9' >>spt.data/sideband
	expect_status 1 spt stat
	expect_match err 'sideband:2: new_bytes is not pairs of hex digits'
}

run_tests
