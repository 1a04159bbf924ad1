#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The program under the names of simple-pt's.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
. "$TOP/selftests/emulator.sh"
. "$TOP/selftests/ptout.sh"

PROGRAM=$PROGRAMS/nested-static

old_decode() {
	sptdecode "$@" --sideband ptout.sideband --pt ptout.0
}

# The lines of one pass through outer(), from objdump: each call with the instructions up to it.
expected_calls() {
	local base address mnemonic count=0

	base=$(address_of outer "$PROGRAM")
	objdump --disassemble=outer --no-show-raw-insn "$PROGRAM" | grep -E '^ +[0-9a-f]+:' |
		while read -r address mnemonic _; do
			count=$((count + 1))
			[[ $mnemonic == call ]] || continue
			printf '[+%4d] %*souter+%d -> inner\n' "$count" "$1" '' $((0x${address%:} - 0x$base))
			count=0
		done | sed 's/+0 / /'
}

test_sptdecode_calls() {
	local indent

	make_ptout early "$PROGRAM"
	expect_status 0 old_decode
	expect_equal "$(head -3 out)" "$(printf '%-9s %-5s %13s   %s\nfrequency 10\n%-24s%s' \
		TIME DELTA INSNs OPERATION '0.000     [+0.000]' '[+   1] _start')"
	cut -c25- out | grep -e ' -> ' >calls
	indent=$(sed -n 's/^.\{8\}\( *\)__libc_start_call_main+[0-9]* -> main$/\1/p' calls)
	expect_equal "$(grep -cE "^.{8}$indent {4}main\+[0-9]+ -> outer$" calls)" 3
	grep -e '-> inner$' calls >out
	for _ in 1 2 3; do
		expected_calls $((${#indent} + 8))
	done >expected
	expect_same expected out
}

test_sptdecode_instructions() {
	local address

	make_ptout early "$PROGRAM"
	old_decode --insn --dwarf >listing
	awk '$4 == "insn:" { print $1 }' listing >out
	expect_same expected out
	address=$(address_of inner "$PROGRAM")
	expect_match listing "^$address [0-9]+ other insn: $(objdump --disassemble=inner "$PROGRAM" |
		awk -F'\t' "/ $address:/"' { printf "%-35s", $2 }')mov "
	expect_equal "$(grep -m1 "^$address:" listing | sed 's/.*\///')" \
		"$(addr2line -se "$PROGRAM" "$address")"
	expect_match listing '^[0-9a-f]+ [0-9]+   ret insn: c3 {33}ret$'
}

# The emulator's TSC runs at 1 GHz.
test_sptdecode_times() {
	local start

	make_ptout early "$PROGRAM"
	old_decode --tsc | awk '/^[0-9]/ { print $1 }' >ticks
	(($(wc -l <ticks) > 5)) || fail "too few times"
	awk '{ printf "%.3f [+%.3f]\n", $1 / 1000, ($1 - last) / 1000; last = $1 }' ticks >expected
	old_decode | awk '/^[0-9]/ { print $1, $2 }' >out
	expect_same expected out
	start=$("$TOOLS/libipt-decode" --times spt.data "$(streams)" | awk 'NR == 1 { print $2 }')
	awk "{ print \$1 + $start }" ticks >expected
	old_decode -ta | awk '/^[0-9]/ { print $1 }' >out
	expect_same expected out
}

test_sptdecode_statuses() {
	make_ptout early "$PROGRAMS/nested"
	expect_status 1 sptdecode
	expect_match err '^Usage: sptdecode'
	expect_status 1 sptdecode --no-such-option
	expect_status 1 sptdecode -p ptout.0 -p ptout.0
	expect_status 1 sptdecode -p ptout.0 extra
	expect_status 1 sptdecode -p missing
	expect_status 1 sptdecode -s missing -p ptout.0
	expect_status 0 sptdecode -p ptout.0 -s ptout.sideband --loop
	sed -i /libc/d ptout.sideband
	expect_status 0 old_decode
	expect_match out '^[0-9a-f]+:[0-9a-f]+: error no code at this address$'
	# A CPU that ran nothing: PSB, PSBEND.
	printf '\x02\x82%.0s' {1..8} >ptout.0
	printf '\x02\x23' >>ptout.0
	expect_status 0 old_decode
}

# Each line: a packet's bytes as the SDM defines them, and its text.
test_fastdecode_layout() {
	local bytes text offset=3 psb

	psb=$(printf '0282%.0s' {1..8})
	printf abc >trace
	while IFS='|' read -r bytes text; do
		printf '%x\t%b\n' "$offset" "$text" >>expected
		basenc -d --base16 <<<"${bytes^^}" >>trace
		offset=$((offset + ${#bytes} / 2))
	done <<-EOF
		$psb|psb
		1940420f00000000|tsc\t1000000
		02733412000701|tma\tctc=4660 fc=263
		02032000|cbr\t32
		024300a301000000|pip\t1a3000
		02c80100000000|vmcs\t1000
		9901|mode.exec lma=1 cs.d=0
		9921|mode.tsx intx
		9922|mode.tsx txabort
		0223|psbend
		00|pad
		7100100081ffff|tip.pge\t3: ffffffff81001000
		1a|tnt8 TNT
		02a3010200000000|tnt64 NNNNNNNNT
		2d3412|tip\t1: ffffffff81001234
		01|tip.pgd\t0: 0
		5907|mtc\t7
		ff08|cyc\t159
		02f3|ovf
		3d7856|fup\t1: ffffffff81005678
		02122a000000|ptw 0x2a
		0283|tracestop
		02ff|unknown packet: 02 ff $(printf '02 82 %.0s' {1..7})
		$psb|psb
	EOF
	printf '5 bytes undecoded\n1 overflows\n' >>expected
	expect_status 0 fastdecode trace
	expect_same expected out
	expect_status 0 fastdecode trace expected
	expect_match err 'expected holds no Intel PT sync point'
	expect_status 1 fastdecode missing trace
	expect_same expected out
}

# The guest tests have CPUs with PT.
test_ptfeature_agrees_with_the_kernel() {
	if grep -qw intel_pt /proc/cpuinfo; then
		expect_status 0 ptfeature pt
	else
		expect_status 1 ptfeature pt
		expect_equal "$(cat out)" "No PT support"
	fi
}

run_tests
