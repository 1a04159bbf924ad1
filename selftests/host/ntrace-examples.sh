#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# N-Trace written out by hand: the specification's worked examples, and what QEMU cannot run.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/ntrace.sh
. "$TOP/selftests/ntrace.sh"

# expect_ips 'ADDRESS...' [OPTION]...: of the trace on standard input, which counts the same.
expect_ips() {
	local expected=$1

	shift
	cat >trace
	expect_status 0 spt decode --show=ips --ntrace trace --elf program "$@"
	expect_equal "$(xargs <out)" "$expected"
	expect_equal "$(stat_value instructions --ntrace trace --elf program "$@")" "$(wc -l <out)"
}

expect_flow() {
	expect_ips "$1" --strict "${@:2}"
}

# expect_packets [OPTION]...: standard input is the listing of "trace", without offsets.
expect_packets() {
	cat >expected
	expect_status 0 spt packets --strict --ntrace trace "$@"
	cut -c13- out >listed
	expect_same listed expected
}

# From "Example of I-CNT Handling in BTM mode".
assemble_two_branches() {
	assemble rv32imc <<-EOF
		.org 0x100
		c.add a0, a1; beq a0, a1, 1f; add a0, a1, a2; beq a0, a1, 2f; c.add a0, a1
		add a0, a1, a2; c.ebreak
		.org 0x200; 1: c.add a0, a1; c.ebreak
		.org 0x300; 2: add a0, a1, a2; c.ebreak
	EOF
}

test_bytes_of_a_message() {
	{ start 0 && printf '\xff\x70\xd0\x1d\x1d\xf8\xff\xff'; } >trace
	expect_packets <<-EOF
		ProgTraceSync sync=3 i-cnt=0 address=0x0
		Idle
		IndirectBranchHist b-type=0 i-cnt=125 address=0xe hist=0xffe
		Idle
	EOF
}

test_address_compression() {
	{ message 9 4:3 0 0x1fe02 && message 4 2:0 1 0x7b6 && message 4 2:0 1 0x934; } >trace
	expect_packets <<-EOF
		ProgTraceSync sync=3 i-cnt=0 address=0x3fc04
		IndirectBranch b-type=0 i-cnt=1 address=0x3f368
		IndirectBranch b-type=0 i-cnt=1 address=0x3e100
	EOF
}

test_address_extension() {
	local four='\xfc\xfc\xfc\xfc'

	printf '\x24\x0d%b' "$four\xfc\x7f" "$four\x7c\xf3" "$four\xfc\xfc\x03" "$four$four\xfc\xfc\x17" >trace
	expect_packets --extend-addresses <<-EOF
		ProgTraceSync sync=3 i-cnt=0 address=0xffffffffe
		ProgTraceSync sync=3 i-cnt=0 address=0xfffffffe3ffffffe
		ProgTraceSync sync=3 i-cnt=0 address=0x1ffffffffe
		ProgTraceSync sync=3 i-cnt=0 address=0xbffffffffffffffe
	EOF
}

test_every_other_message() {
	{
		message 9 2:1 4:5 0 0x80 1000
		message 2 2:1 0x3b2 1
		message 3 2:1 3
		message 30 2:1 9 2
		message 27 2:1 4:2 5 150 3
		message 11 2:1 4:2 1 0x81 2000
		message 12 2:1 4:2 2:3 1 0x82 2001
		message 29 2:1 4:2 2:0 1 0x83 6 2002
		message 57 2:1 1 2
		message 5 2:1 1
		message 8 2:1 4:0 4 1
		message 33 2:1 4:4 2:1 7 3 1
	} >trace
	expect_packets --src-bits 2 <<-EOF
		ProgTraceSync src=1 sync=5 i-cnt=0 address=0x100 time=1000
		Ownership src=1 process=0x3b2 time=1001
		DirectBranch src=1 i-cnt=3
		RepeatBranch src=1 b-cnt=9 time=1003
		ResourceFull src=1 rcode=2 rdata=0x5 hrepeat=150 time=1006
		DirectBranchSync src=1 sync=2 i-cnt=1 address=0x102 time=2000
		IndirectBranchSync src=1 sync=2 b-type=3 i-cnt=1 address=0x104 time=2001
		IndirectBranchHistSync src=1 sync=2 b-type=0 i-cnt=1 address=0x106 hist=0x6 time=2002
		VendorDefined src=1 tcode=57
		Reserved src=1 tcode=5
		Error src=1 etype=0 ecode=0x4 time=2003
		ProgTraceCorrelation src=1 evcode=4 cdf=1 i-cnt=7 hist=0x3 time=2004
	EOF
}

test_counts_in_branch_mode() {
	assemble_two_branches
	{ start 0x100 && message 3 3 && stop 1; } | expect_flow '100 102 200'
	{ start 0x100 && message 3 7 && stop 2; } | expect_flow '100 102 106 10a 300'
	{ start 0x100 && stop 10; } | expect_flow '100 102 106 10a 10e 110'
}

test_counts_in_history_mode() {
	assemble_two_branches
	{ start 0x100 && stop 4 3; } | expect_flow '100 102 200'
	{ start 0x100 && stop 9 5; } | expect_flow '100 102 106 10a 300'
	{ start 0x100 && stop 10 4; } | expect_flow '100 102 106 10a 10e 110'
}

test_traps_at_each_count() {
	assemble_two_branches
	{ start 0x100 && message 4 2:1 0 0x100 && stop 2; } | expect_flow 300
	{ start 0x100 && message 4 2:1 1 0x100 && stop 2; } | expect_flow '100 300'
	{ start 0x100 && message 4 2:1 5 0x100 && message 4 2:2 0 0x80 && stop 1; } |
		expect_flow '100 102 106 200'
}

test_count_that_splits_an_instruction() {
	assemble_two_branches
	{ start 0x100 && stop 4 && start 0x200 && stop 1; } | expect_ips '100 102 200'
	expect_match err 'address 0x106 .*a count of instructions ends inside one'
}

test_full_counter() {
	local all='100 102 106 10a 10e 112 116 11a'

	assemble rv32imc <<-EOF
		.org 0x100; c.add a0, a1; beq a0, a1, 1f; .rept 5; add a0, a1, a2; .endr
		c.add a0, a1; c.ebreak; .org 0x200; 1: c.ebreak
	EOF
	{ start 0x100 && message 27 4:0 9 && stop 5 2; } | expect_flow "$all"
	{ start 0x100 && message 9 4:4 9 0x89 && stop 5; } | expect_flow "$all"
}

test_repeats() {
	local turns

	assemble rv32imc <<<'.org 0x100; 1: c.beqz a0, 1b; c.beqz a0, 1b; c.jr a0'
	turns=$(printf '100 102 %.0s' {1..150} | xargs)
	{ start 0x100 && message 27 4:2 0x55555555 10 && stop 300 1; } | expect_flow "$turns"
	{ start 0x100 && message 27 4:2 5 150 && stop 300 1; } | expect_flow "$turns"
	{ start 0x100 && message 3 2 && message 30 149 && stop 0; } | expect_flow "$turns"
	# The address is not applied again.
	{ start 0x104 && message 4 2:0 1 2 && message 4 2:0 3 2 && start 0x102 &&
		message 4 2:0 2 3 && message 4 2:1 0 3 && message 30 1 && stop 1; } |
		expect_flow '104 100 102 104 102 104 102'
}

# timed_loop START MODULUS DIALECT: 400 turns, 100 ticks each. Every tenth is in a sync message.
timed_loop() {
	local turn time last=$1

	start 0x100 "$1"
	for ((turn = 1; turn <= 400; turn++, last = time)); do
		time=$((($1 + 100 * turn) % $2))
		if ((turn % 10 == 0)); then
			message 11 4:2 2 0x80 $time
		elif [[ $3 == sifive ]]; then
			message 3 2 $((time ^ last))
		else
			message 3 2 $(((time - last + $2) % $2))
		fi
	done
}

test_each_branch_has_the_time_of_its_message_as_the_timer_wraps() {
	local dialect start

	assemble rv32imc <<<'.org 0x100; 1: c.add a0, a1; c.bnez a0, 1b'
	for dialect in standard sifive; do
		for start in 1000 $((2 ** 36 - 1550)) $((2 ** 36 - 2000)); do
			timed_loop $start $((2 ** 36)) $dialect >trace
			expect_status 0 spt decode --show=branches --tsc --ntrace trace --elf program --dialect $dialect
			awk '/jcc/ { print $1 }' out >times.txt
			expect_same times.txt <(seq $((start + 100)) 100 $((start + 40000)))
			((start == 1000)) || expect_match err 'taken to have wrapped'
			expect_equal "$(stat_value instructions --ntrace trace --elf program --dialect $dialect \
				--time $((start + 30001)),)" 200
		done
	done
}

# The timer's width is known, and it goes round ten times. A tick is two nanoseconds.
test_a_capture_of_many_laps() {
	local time

	assemble rv32imc <<<'.org 0x100; 1: c.add a0, a1; c.bnez a0, 1b'
	mkdir spt.data
	timed_loop 3000 4096 standard >spt.data/trace
	{
		echo 'spt-capture version=1 clock_hz=1000000000'
		echo 'stream file=trace protocol=ntrace cpu=0 mtc_freq=-1 xlen=32 timestamps=1 time_bits=12'
		for ((time = 2900; time < 44000; time += 1000)); do
			echo "clock file=trace trace=$((time % 4096)) sideband=$((2 * time))"
		done
	} >spt.data/manifest
	touch spt.data/sideband
	expect_status 0 spt decode --show=branches --elf program spt.data
	awk '/jcc/ { printf "%.0f\n", $1 * 1e9 }' out >times.txt
	expect_same times.txt <(seq 200 200 80000)
}

# As in Linux, the interrupt is masked, and no message comes until well after the sleep.
test_a_sleep_stays_with_its_wfi() {
	assemble rv32imc <<-EOF
		.org 0x100
		main: .option norvc; jal idle; jal work; .option rvc; c.ebreak
		idle: wfi; ret
		work: .fill 39, 2, 1; ret
	EOF
	{ start 0x100 1000 && message 33 4:0 2:0 47 8000; } >trace
	expect_status 0 spt report --strict --json --ntrace trace --elf program
	expect_equal "$(jq -rs 'map({(.function): .self_ticks}) | add | "\(.work) \(.idle)"' out)" '40 7958'
}

test_sifive_runs_and_times() {
	assemble rv32imc <<<'.org 0x100; 1: c.beqz a0, 1b; c.beqz a0, 1b; c.beqz a0, 1b'
	{ start 0x100 12 && message 27 4:9 2 1 && message 7 1 2 3 && message 27 4:8 3 1 && stop 5 1; } |
		expect_flow '100 100 100 102 104' --dialect sifive
	spt packets --dialect sifive --ntrace trace >out
	expect_equal "$(sed -n 's/.*time=//p' out | xargs)" '12 13 14 15'
}

test_custom_instruction() {
	assemble rv32imc <<-EOF
		.org 0x100; add a0, a1, a2; .insn r 0x0b, 0, 0, a0, a1, a2; c.add a0, a1; c.ebreak
		.org 0x200; c.add a0, a1; c.ebreak
	EOF
	{ start 0x100 && stop 5; } | expect_flow '100 104 108'
	{ start 0x100 && message 4 2:0 4 0x180 && stop 1; } | expect_flow '100 104 200'
	# An addition cannot do that.
	{ start 0x100 && message 4 2:0 2 0x180 && stop 1; } | expect_ips '100 200'
	expect_match err 'the trace has a branch where the code has none'
}

test_call_that_only_rv32_has() {
	local code='.org 0x100; .2byte 0x2505; c.nop; .org 0x720; c.nop'

	assemble rv32imc <<<"$code"
	{ start 0x100 && stop 2; } | expect_flow '100 720'
	assemble rv64imc <<<"$code"
	{ start 0x100 && stop 2; } | expect_flow '100 102'
}

# cm.jalt 32; cm.jt 1; and at 0x200 cm.push, cm.mvsa01, cm.jalt 33, cm.popret; then cm.popretz.
# assemble_zcm ARCH DIRECTIVE
assemble_zcm() {
	assemble "$1" <<-EOF
		.org 0x100; .2byte 0xa082, 0xa006
		.org 0x200; .2byte 0xb842, 0xac26, 0xa086, 0xbe42
		.org 0x300; .2byte 0xbc42
		.org 0x400; c.nop
		.section .riscv.jvt, "ax"; .balign 0x800
		$2 0, 0x401; .rept 30; $2 0; .endr; $2 0x200, 0x300
	EOF
}

test_zcmp_and_zcmt() {
	local all='100 200 202 204 300 206 102 400'

	assemble_zcm rv32imc .4byte
	{ start 0x100 && stop 8 1; } | expect_flow "$all" --isa rv32imc_zcmp_zcmt
	{ start 0x100 && message 4 2:0 5 0x183 && message 4 2:0 1 0x182 && stop 2; } |
		expect_flow "$all" --isa rv32imc_zcmp_zcmt --implicit-return=no
	# This assembler does not know the extension's name.
	assemble_zcm rv64imc_zbkb .8byte
	LC_ALL=C sed -i s/zbkb/zcmp/g program
	{ start 0x100 && stop 8 1; } | expect_flow "$all"

	riscv64-linux-gnu-objcopy -O binary program code
	expect_status 0 spt decode --show=ips --ntrace trace --raw code@0 --isa rv64_zcmt --jump-table 800
	expect_equal "$(xargs <out)" "$all"
	expect_status 0 spt stat --ntrace trace --raw code@0 --isa rv64_zcmt
	expect_match err 'a table that is not known; give --jump-table'
}

test_without_zcmp_those_bits_are_stores() {
	assemble_zcm rv64imc .8byte
	{ start 0x200 && stop 4; } | expect_flow '200 202 204 206'
}

test_overflow() {
	assemble_two_branches
	{ start 0x100 && message 3 3 && message 8 4:0 4 && message 9 4:7 0 0x180 && stop 2 &&
		message 8 4:0 0; } | expect_ips '100 102 300'
	expect_match err '2 gaps of .*hardware overflow'
}

test_trace_that_breaks_off() {
	assemble_two_branches
	{ start 0x100 && message 27 4:1 4; } | expect_flow '100 102 106 10a'
	# Whether the second branch was taken is in a history that never came.
	{ start 0x100 && message 27 4:1 2 && message 27 4:0 9; } | expect_flow '100 102 106'
	{ start 0x100 && message 3 3 && stop 1 && head -c 5000 /dev/zero; } | expect_flow '100 102 200'
	{ start 0x100 && message 3 3 && stop 1 | head -c 1; } | expect_ips '100 102'
	expect_match err 'the last message is cut off'
}

test_unknown_messages_are_skipped() {
	assemble_two_branches
	{ printf '\xff\xff' && stop 0 && start 0x100 && message 60 1 2 && message 3 3 && stop 1; } |
		expect_flow '100 102 200'
	expect_match err 'messages of unknown kinds are skipped'
}

test_repeats_past_the_limit() {
	assemble rv32imc <<<'.org 0x100; 1: c.beqz a0, 1b; c.nop'
	{ start 0x100 && message 27 4:2 3 0xffffffffff && start 0x102 && stop 1; } | expect_ips 102
	expect_match err 'too much ran between two sync points'
	{ start 0x100 && message 3 1 && message 30 0xffffffffff; } | expect_ips 100
	expect_match err 'too much ran between two sync points'
}

# The same addresses hold other code in machine mode, and Ownership comes after the trap.
test_privilege_chooses_the_code() {
	assemble rv64imc <<<'.org 0x100; add a0, a1, a2; mret'
	mv program firmware
	assemble rv64imc <<<'.org 0x100; c.nop; ecall; c.nop'
	{ start 0x100 && message 2 0 && message 4 2:2 1 0 && message 2 0xc && message 4 2:0 4 3 &&
		message 2 0 && stop 1; } >trace
	mkdir -p spt.data/code
	cp program spt.data/code/program
	cp trace spt.data/a.trace
	cat >spt.data/manifest <<-EOF
		spt-capture version=1
		stream file=a.trace protocol=ntrace cpu=-1 mtc_freq=-1 pid=1 tid=1
		size file=a.trace bytes=$(wc -c <trace)
	EOF
	echo 'mmap time=0 pid=1 tid=1 address=0 length=0x200 offset=0x1000 code=program' >spt.data/sideband

	expect_status 0 spt decode --strict --show=ips -m firmware
	expect_equal "$(xargs <out)" '100 100 104 106'
	expect_status 0 spt decode --show=branches -m firmware
	expect_match out 'syscall +102 .* => +100 '
	expect_match out 'sysret +104 .* => +106 '
	expect_status 0 spt decode --show=ips
	expect_equal "$(xargs <out)" '100 106'
	expect_equal "$(grep -c -e '--firmware .*--firmware-base' err)" 1
}

test_a_virtual_machine_is_named() {
	assemble rv64imc <<<'.org 0x100; c.nop'
	{ start 0x100 && message 2 0 && stop 1; } >trace
	expect_status 0 spt stat --ntrace trace --elf program
	expect_no_match err 'virtual machine'
	{ start 0x100 && message 2 0x10 && stop 1; } >trace
	expect_status 0 spt stat --ntrace trace --elf program
	expect_match err 'it ran a virtual machine, .* has gaps, or is wrong'
}

run_tests
