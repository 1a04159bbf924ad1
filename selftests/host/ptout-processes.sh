#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# simple-pt's files with several processes: each gets its own code and name, or the user is told.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
. "$TOP/selftests/emulator.sh"
. "$TOP/selftests/ptout.sh"

# build NAME ENTRY TEXT BODY: like a program and its dynamic linker, it starts in a mapping of its
# own at ENTRY, and goes on at TEXT.
build() {
	cc -nostdlib -static -x assembler -o "$1" "-Wl,--section-start=.entry=$2,-Ttext=$3" - <<-EOF
		.section .entry, "ax"
		.globl _start
		_start: mov \$main, %eax; call *%rax
		.text
		main: mov \$20, %ebx
		1: $4; dec %ebx; jnz 1b
		mov \$231, %eax; xor %edi, %edi; syscall
	EOF
}

# run_pair ENTRY TEXT: runs "a" and then "b", which is linked there. Leaves their streams.
run_pair() {
	local stream name

	build a 0x10000000 0x500000 nop
	build b "$1" "$2" 'call 2f; jmp 3f; 2: ret; 3: nop'
	record -- sh -c './a; ./b; true'
	: >expected
	for name in a b; do
		stream=thread-$(sed -n "s/^exec .* tid=\([0-9]*\) comm=$name\$/\1/p" spt.data/sideband)
		cp "spt.data/$stream-2.trace" "$name.pt"
		"$TOOLS/libipt-decode" spt.data "$stream-2.trace" | tee "$name.ips" >>expected
	done
}

# write_sideband PID CR3 PID CR3. Its clock has nothing to do with the trace's.
write_sideband() {
	{
		meta_lines
		mapping_lines 812.25 "$1" "$2" '/a$'
		mapping_lines 812.26 "$3" "$4" '/b$'
	} >ptout.sideband
}

write_trace() {
	with_page_table "$1" <a.pt >ptout.0
	with_page_table "$2" <b.pt >>ptout.0
}

# expect_threads NAME NAME: of a's instructions and of b's.
expect_threads() {
	expect_decoded ptout
	expect_no_match err warning
	spt decode --show=insns ptout | grep -v -e '^#' -e 'trace o' | cut -c25-42 >threads
	expect_equal "$(uniq -c threads | xargs)" "$(echo "$(wc -l <a.ips) $1 $(wc -l <b.ips) $2" | xargs)"
}

test_code_that_may_not_be_what_ran_is_named() {
	run_pair 0x20000000 0x500000
	write_sideband 7 1a2b4000 8 1a2b8000
	write_trace 1a2b4000 1a2b8000
	expect_status 0 spt stat ptout
	expect_no_match err warning
	touch -d tomorrow b
	expect_status 0 spt stat ptout
	expect_match err 'warning: .*/b changed after ptout.sideband was written'
	cp a libother.so
	mapping_line 812.3 7 1a2b4000 0x500000 4096 4096 "$PWD/libother.so" >>ptout.sideband
	spt stat ptout >out 2>err
	expect_match err 'warning: process 7 mapped .*/libother.so at 0x500000 in the place of other code'
}

test_kpti_pairs() {
	run_pair 0x20000000 0x500000
	write_sideband 11 1a2000 12 1a4000
	write_trace 1a3000 1a5000
	expect_threads a-11 b-12
}

# Without KPTI a page table is one page, and the next may be another process's.
test_neighbouring_page_tables() {
	run_pair 0x10000000 0x500000
	write_sideband 11 1a2000 12 1a3000
	write_trace 1a2000 1a3000
	expect_threads a-11 b-12
}

test_exec_keeps_the_pid() {
	run_pair 0x10000000 0x500000
	write_sideband 11 1a2000 11 1a4000
	write_trace 1a2000 1a4000
	expect_threads a-11 b-11
}

test_reused_page_table() {
	run_pair 0x20000000 0x500000
	write_sideband 11 1a2000 12 1a2000
	write_trace 1a3000 1a3000
	expect_threads a-11 b-12
}

test_reused_page_table_and_addresses() {
	run_pair 0x10000000 0x500000
	write_sideband 11 1a2000 12 1a2000
	write_trace 1a2000 1a2000
	expect_status 0 spt decode ptout
	expect_match err 'cannot tell when page table 0x1a2000 passed from a-11 to b-12'
}

# The sideband says nothing of a child that has not called exec, which here has a dead one's table.
test_forked_child() {
	run_pair 0x20000000 0x500000
	write_sideband 11 1a2000 12 1a4000
	write_trace 1a2000 1a2000
	expect_threads a-11 ''
	write_trace 1a8000 1a4000
	expect_threads '' b-12
}

test_a_thread_or_a_child_maps_a_library() {
	run_pair 0x20000000 0x600000
	mv b b.so
	write_sideband 11 1a2000 12 1a2000
	sed -i 's/b$/b.so/' ptout.sideband
	write_trace 1a2000 1a2000
	expect_decoded ptout
	expect_equal "$(spt decode ptout | awk '!/^#/ { print $3 }' | uniq)" a-11
	sed -i 's/ 12 1a2000/ 12 1a4000/' ptout.sideband
	write_trace 1a4000 1a4000
	expect_decoded ptout
	expect_equal "$(spt decode ptout | awk '!/^#/ { print $3 }' | uniq)" a-12
}

test_user_space_alone() {
	run_pair 0x20000000 0x600000
	write_sideband 11 1a2000 12 1a4000
	cat a.pt b.pt >ptout.0
	expect_decoded ptout
	expect_match err 'cannot tell which of the 2 processes in ptout.sideband ran when'
	expect_no_match err 'both mapped'
}

test_user_space_alone_at_one_address() {
	run_pair 0x20000000 0x500000
	write_sideband 11 1a2000 12 1a4000
	cp b.pt ptout.0
	cp b.ips expected
	expect_decoded ptout
	expect_match err '/a and .*/b were both mapped at 0x500000'
}

test_sleepers_do_not_count() {
	run_pair 0x20000000 0x500000
	{
		mapping_lines early 11 1a2000 '/a$'
		mapping_lines early 12 1a4000 '/b$'
	} >ptout.sideband
	cp a.pt ptout.0
	cp a.ips expected
	expect_decoded ptout
	expect_no_match err warning
	spt decode ptout >out
	expect_match out ' a-11 '
}

run_tests
