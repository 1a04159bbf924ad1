#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What QEMU logged of a RISC-V program, encoded as N-Trace, decodes to that log again.
# SPT_SEED picks another run.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/ntrace.sh
. "$TOP/selftests/ntrace.sh"

SEED=${SPT_SEED:-1}
KERNEL=(--elf bare --elf bare@ffffffff80000000)
CODE=("${KERNEL[@]}" --firmware bare --firmware-base 80000000)

# Builds and runs the 64-bit program once for all tests.
use_bare() {
	if mkdir "$SHARED/bare" 2>/dev/null; then
		(cd "$SHARED/bare" && build_bare 64 "$SEED")
	fi
	cp "$SHARED"/bare/* .
}

encode() {
	use_bare
	"$TOOLS/ntrace-encode" bare log "$SEED" "$@"
}

# expect_hart N OPTION...
expect_hart() {
	expect_status 0 spt decode --show=ips --strict --ntrace trace "${CODE[@]}" "${@:2}"
	expect_same out "hart$1.ips"
}

test_every_combination_on_rv64() {
	use_bare
	expect_equal "$("$TOOLS/ntrace-encode" bare log "$SEED")" '2048 combinations'
}

test_every_combination_on_rv32_with_portable_loops() {
	build_bare 32 $((SEED + 1))
	expect_equal "$(SPT_PORTABLE=1 "$TOOLS/ntrace-encode" bare log "$SEED")" '2048 combinations'
}

test_user_code_is_the_log_without_its_system_calls() {
	encode history implicit-return sequential-jumps repeat-history
	expect_hart 0
	riscv64-linux-gnu-objdump -d bare | sed -n 's/^ *\([0-9a-f]*\):.*ecall/\1/p' >ecalls
	grep -vxFf ecalls log >expected
	grep -xE '.{5}' out >user
	expect_same expected user
}

test_harts_merge_by_time_for_any_number_of_threads() {
	local options=(--ntrace trace --src-bits 3 --framing coresight --dialect sifive "${CODE[@]}")

	encode history ownership timestamps src framed sifive
	expect_hart 0 "${options[@]:2:6}" --cpu 2
	expect_hart 1 "${options[@]:2:6}" --stream 'trace#atb17'
	spt decode --show=branches --tsc -j1 "${options[@]}" >one
	spt decode --show=branches --tsc -j5 "${options[@]}" >five
	expect_same one five
	awk '$1 ~ /^[0-9]+$/ { print $1 }' one >times.txt
	(($(uniq times.txt | wc -l) > 100)) || fail "few times: $(head one)"
	sort -nc times.txt
	spt decode --show=ips --timeless "${options[@]}" >out
	cat hart0.ips hart1.ips >both
	expect_same out both
}

test_stream_that_starts_inside_a_message() {
	local cut

	encode history implicit-return timestamps src
	mv trace whole
	for cut in 2 3 1001 1002 1003; do
		tail -c +$cut whole >trace
		expect_status 0 spt decode --show=ips --ntrace trace --src-bits 3 --cpu 3 "${CODE[@]}"
		expect_match err 'the stream begins in the middle'
		expect_no_match err 'damaged|does not match'
		(($(wc -l <out) * 2 > $(wc -l <hart1.ips))) || fail "too little after a cut at $cut"
		tail -n "$(wc -l <out)" hart1.ips >end
		expect_same out end
	done
}

test_overflow_is_a_gap() {
	encode history overflow
	expect_status 0 spt decode --show=ips --ntrace trace "${CODE[@]}"
	expect_match err '1 gap of .*hardware overflow'
	diff hart0.ips out >lost || :
	expect_no_match lost '^>'
	(($(grep -c '^[0-9]' lost) <= 1)) || fail "$(head lost)"
}

test_missing_firmware_is_a_gap() {
	local ownership

	for ownership in ownership -; do
		encode history "$ownership"
		expect_status 0 spt decode --show=ips --ntrace trace "${KERNEL[@]}"
		grep -vxE '800.{5}' hart0.ips >expected
		expect_same out expected
		expect_equal "$(grep -c -e '--firmware .*--firmware-base' err)" 1
	done
}

# expect_advice 'ENCODER-OPTION...' ADVICE [OPTION]...
expect_advice() {
	# shellcheck disable=SC2086 # a list of words
	"$TOOLS/ntrace-encode" bare log "$SEED" $1
	spt stat --ntrace trace "${CODE[@]}" "${@:3}" >out 2>err || :
	expect_match err "settings of trace look wrong; try $2\$"
}

test_wrong_settings_are_named() {
	use_bare
	expect_advice 'history src' --src-bits=3
	expect_advice history --src-bits=0 --src-bits 2
	expect_advice 'history extend-addresses' --extend-addresses
	expect_advice 'history implicit-return' --implicit-return --implicit-return=no
	expect_advice sequential-jumps --sequential-jumps --sequential-jumps=no
	expect_advice 'history sifive' --dialect=sifive
	expect_advice 'history framed src' '--framing=coresight --src-bits=3'
}

test_other_code_is_not_blamed_on_settings() {
	encode history
	build_bare 32 "$SEED"
	spt stat --ntrace trace --isa rv64 "${CODE[@]}" >out 2>err || :
	expect_match err 'code does not match the trace'
	expect_no_match err settings
}

test_e_trace_is_refused() {
	use_bare
	seq 1000 | gzip >trace
	expect_status 1 spt stat --ntrace trace --elf bare
	expect_match err 'trace is not N-Trace: .*E-Trace'

	mkdir spt.data
	touch spt.data/{sideband,a.trace}
	printf 'spt-capture version=1\nstream file=a.trace protocol=etrace cpu=0 mtc_freq=-1\n' >spt.data/manifest
	expect_status 1 spt stat
	expect_match err 'a.trace is E-Trace, which spt does not decode'
}

test_bad_options() {
	expect_status 2 spt stat --ntrace trace --src-bits 13
	expect_match err "--src-bits takes a width from 0 to 12, not '13'"
	expect_status 2 spt stat --ntrace trace --dialect other
	expect_status 2 spt stat --ntrace trace --implicit-return=perhaps
	expect_status 2 spt stat --ntrace trace --firmware-base 0
	expect_match err 'needs --firmware'
}

test_disassembly_agrees_with_objdump() {
	encode history
	spt decode --show=insns --ntrace trace "${CODE[@]}" >out
	riscv64-linux-gnu-objdump -d --no-show-raw-insn bare |
		sed -nE 's/^ *([0-9a-f]+):\t(lw|sw|ret|bnez|beqz|jal|j)\b\t?([^ ]*).*/\1 \2 \3/p' |
		sed -E 's/ (ra,)?([0-9a-f]{5})$/ 0x\2/; s/,([0-9a-f]{5})$/,0x\1/; s/ $//' | sort >expected
	sed -nE 's/.* ([0-9a-f]{5}) [^ ]+ +((lw|sw|ret|bnez|beqz|jal|j)\b.*)/\1 \2/p' out |
		sed 's/, /,/g' | sort -u >shown
	(($(wc -l <shown) > 40)) || fail "too few instructions: $(head out)"
	expect_equal "$(comm -23 shown expected)" ''
	expect_match out '\becall\b'
}

run_tests
