#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What is said of trace that is lost or cannot be followed, and whom it blames.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"

VIEWS=('decode --show='{calls,branches,insns,ips} stat)

# expect_gap CASE MESSAGE SUMMARY SHARE: in every view.
# shellcheck disable=SC2086
expect_gap() {
	local view

	[[ -z $1 ]] || build_case "$TOP/selftests/cases/$1.case"
	for view in "${VIEWS[@]}"; do
		expect_status 0 spt $view
		expect_match err "^spt: gap: spt.data/[a-z0-9-]*.trace, $2"
		expect_match err "^spt: 1 gap of $3"
		tail -1 err | expect_match /dev/stdin "^spt: decoded $4, with 1 gap\$"
		expect_status 1 spt $view --strict
	done
}

test_overflow() {
	expect_gap overflow 'offset 0x1e, address 0x401002 .*: hardware overflow' \
		'0 bytes: hardware overflow; .* or trace less' '99.9% of 36 bytes'
}

test_no_code() {
	expect_gap recover-in-order 'offset 0x1d, address 0x900000 .*: no code .*; 10 bytes lost' \
		'10 bytes: no code at this address, in no known mapping; supply the code with --elf' \
		'80.0% of 50 bytes'
}

test_no_code_names_the_mapping() {
	build_case "$TOP/selftests/cases/recover-in-order.case"
	echo 'mmap time=0 pid=1 tid=1 address=0x8ff000 length=0x2000 offset=0 path=[vdso]' \
		>>spt.data/sideband
	expect_gap '' 'offset 0x1d, address 0x900000 \(\[vdso\]\+0x1000\): no code' \
		'10 bytes: no code at this address, in \[vdso\]; supply' '80.0% of 50 bytes'
}

test_mismatch() {
	expect_gap recover-at-event 'offset 0x1d, address 0x401002 .*: code does not match.*; 1 byte' \
		'1 byte: code does not match the trace, in /program' '97.9% of 49 bytes'
	expect_match err 'diagnosis: /program .* supply the original with --elf'
}

test_damage() {
	expect_gap damaged-packet 'offset 0x1e, address 0x401002 .*: damaged stream.*; 4 bytes lost' \
		'4 bytes: damaged stream; copy the trace again' '93.7% of 64 bytes'
}

test_wrapped_ring() {
	local syncs

	random_capture 0 6000
	tail -c 5000 "$TRACE" >wrapped
	sed -i '/^size/s/bytes=.*/bytes=5000/' spt.data/manifest
	mv wrapped "$TRACE"
	mapfile -t syncs < <(offsets_of psb)
	expect_gap '' "offset 0x0: the stream begins in the middle; more than ${syncs[0]} bytes lost" \
		"${syncs[0]} bytes: .*; record with a larger buffer" '[0-9.]*% of 5000 bytes'
	spt decode --show=ips >ips
	tail -n "$(wc -l <ips)" ran | expect_same ips /dev/stdin
}

test_overrun() {
	build_case "$TOP/selftests/cases/psb-while-off.case"
	echo 'break file=case.trace offset=30 lost=40 cause=overrun' >>spt.data/manifest
	expect_gap '' 'offset 0x1e: the recorder fell behind; 40 bytes lost' \
		'40 bytes: .*; record with a larger buffer' '60.0% of 100 bytes'
}

test_leading_gaps_and_repeats() {
	local syncs sync

	random_capture 0 40000
	mapfile -t syncs < <(offsets_of psbend)
	for sync in "${syncs[@]:0:5}"; do
		poke "$TRACE" "$sync + 1" 255
	done
	expect_status 0 spt decode
	expect_equal "$(head -6 out | grep -c '\[gap: damaged stream\]')" 5
	expect_equal "$(grep -c '^spt: gap: ' err)" 3
	expect_match err '^spt: 5 gaps of .*: damaged stream; '

	for sync in "${syncs[@]}"; do
		poke "$TRACE" "$sync + 1" 255
	done
	expect_status 1 spt decode
	expect_match err 'error: nothing in spt.data could be decoded; the gaps above say why'
}

# Stream N holds the first N bytes. Each must give the start of what ran, and blame no code.
test_cut_at_every_byte() {
	local size

	random_capture $((DEFERRED + MTC + CYC)) 500
	for ((size = 1; size < 500; size++)); do
		head -c "$size" "$TRACE" >"spt.data/$size.trace"
		sed -n "s/^stream file=[^ ]*\(.*\) tid=100/stream file=$size.trace\1 tid=$size/p;T;q" \
			spt.data/manifest >>streams
		echo "comm time=0 pid=100 tid=$size comm=cut" >>spt.data/sideband
	done
	sed -i '2,$d' spt.data/manifest
	cat streams >>spt.data/manifest

	expect_status 0 timeout 100 spt decode --show=insns
	expect_no_match out 'gap: (code does not match|no code)'
	awk 'FILENAME == "ran" { ran[NR] = $1; next }
		{ for (at = 2; at < NF && $at !~ /^cut-/; at++); }
		$(at + 1) !~ /^[0-9a-f]+$/ { next }
		$(at + 1) "" != ran[++seen[$at]] { print }
		{ print >"listed" }' ran out >wrong
	expect_equal "$(head -3 wrong)" ""
	expect_equal "$(stat_value instructions)" "$(wc -l <listed)"
	expect_status 0 timeout 100 spt packets
}

# One good trace of a static program, as a capture and as a raw stream.
good_trace() {
	local program=$TOP/selftests/programs/calls.c

	if mkdir "$SHARED/good" 2>/dev/null; then
		cp "$PROGRAMS/calls-static" "$SHARED/good/program"
		cc -O1 -static -falign-functions=32 \
			-o "$SHARED/good/rebuilt" "$program"
		(cd "$SHARED/good" && spt record --source=emulator -- ./program)
	fi
	cp -r "$SHARED"/good/* .
	MAIN=spt.data/$(sed -n 's/^stream file=\([^ ]*\).*/\1/p;T;q' spt.data/manifest)
	expect_status 0 spt stat --strict
	expect_status 0 spt stat --strict --pt "$MAIN" --elf program
}

expect_diagnosis() {
	spt stat "${@:2}" >out 2>err || true
	expect_match err "^spt: diagnosis: $1"
}

test_diagnosis_of_a_shifted_mapping() {
	good_trace
	expect_diagnosis 'program is mapped at the wrong address: .* 0x3000 bytes lower' \
		--pt "$MAIN" --elf program@3000
	expect_diagnosis 'program is mapped at the wrong address: .* 0x1040 bytes higher' \
		--pt "$MAIN" --elf program@-1040
	expect_diagnosis 'program is mapped at the wrong address: .* 0x10 bytes lower' \
		--pt "$MAIN" --raw program@400010
	sed -i '/program/s/address=0x401000/address=0x402000/' spt.data/sideband
	expect_diagnosis '.*/program is mapped at the wrong address: .* 0x1000 bytes lower'
	sed -i '/program/s/address=0x402000\(.*\)offset=0x1000/address=0x401000\1offset=0x2000/' \
		spt.data/sideband
	expect_diagnosis '.*/program is mapped from the wrong file offset: .* 0x1000, not 0x2000'
}

test_diagnosis_of_a_rebuilt_program() {
	good_trace
	expect_diagnosis 'rebuilt is most likely not the code that ran' --pt "$MAIN" --elf rebuilt
	expect_diagnosis "rebuilt is not the code that ran: it differs from the capture's" --elf rebuilt
	cp rebuilt "spt.data/code/$(sed -n '/program/s/.* code=//p' spt.data/sideband)"
	expect_diagnosis "the capture's copy of .*/program is not the code that ran"
}

test_other_code_is_named_even_if_it_leaves_no_gap() {
	build_case "$TOP/selftests/cases/conditional.case"
	expect_status 0 spt stat --strict --elf program
	expect_no_match err warning
	cp program changed
	flip changed 0x1000 1
	expect_status 0 spt stat --strict --elf changed
	expect_match err 'warning: changed takes the place of /program, but has other bytes'
	# The capture's copy has this name too.
	mv changed program
	expect_status 0 spt stat --strict --elf program
	expect_match err 'warning: program takes the place of /program, but has other bytes'
}

test_diagnosis_of_a_flipped_byte() {
	local tips tip byte

	good_trace
	mapfile -t tips < <(offsets_of tip --pt "$MAIN")
	# An address may by chance become one that fits as well, and then there is no gap.
	for tip in "${tips[@]:20}"; do
		byte=$((tip + 2))
		flip "$MAIN" "$byte" 255
		[[ $(stat_value gaps) == 0 ]] || break
		flip "$MAIN" "$byte" 255
	done
	expect_diagnosis ".*trace is most likely damaged: .* at offset $(printf %#x "$byte"),"
	expect_diagnosis ".*trace is most likely damaged" --pt "$MAIN" --elf program
}

test_a_loss_of_unknown_size() {
	build_case "$TOP/selftests/cases/conditional.case"
	echo 'break file=case.trace offset=0 cause=wrap' >>spt.data/manifest
	expect_status 0 spt stat
	expect_match err 'begins in the middle; an unknown number of bytes was lost$'
}

run_tests
