#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What QEMU logged of an AArch64 program, encoded as ETMv4 or ETE, decodes to that log again: in spt,
# in OpenCSD and in perf. SPT_SEED picks another run.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/etm.sh
. "$TOP/selftests/etm.sh"

# expect_log ARGUMENT...
expect_log() {
	expect_status 0 spt decode --show=ips --strict "$@"
	expect_same out log
}

expect_threads() {
	expect_log --tid 100 "$@"
	expect_log --tid 101 "$@"
}

# expect_round_trip OPTION...: counting takes another way through the decoder than listing does.
expect_round_trip() {
	local core cores=(0)

	encode_arm "$@"
	opencsd_ips
	[[ $* != *framed* ]] || cores=(0 1)
	for core in "${cores[@]}"; do
		spt decode --show=ips --strict -C "$core" snapshot >"core$core"
		[[ $* == *context* ]] || expect_same "core$core" log
		# OpenCSD forgets a return that was left out if a source address comes next.
		[[ $* == *return-stack*source-addresses* ]] || expect_same "core$core" "opencsd.1$core"
	done
	[[ $* != *context* ]] || expect_threads snapshot
	expect_status 0 spt stat --strict snapshot
	expect_match out "^instructions $(cat "${cores[@]/#/core}" | wc -l)\$"
}

# Every pair of options is on together and apart in these. Under --full, all combinations are tried.
test_qemu_opencsd_and_spt_agree() {
	local all=(return-stack timestamps cycles context speculation source-addresses framed)
	local masks=(0 127 15 51 85 120 76 42) mask options i

	use_arm
	[[ ! ${SPT_FULL:-} ]] || masks=({0..127})
	for mask in "${masks[@]}"; do
		options=()
		for i in "${!all[@]}"; do
			((!(mask >> i & 1))) || options+=("${all[i]}")
		done
		echo "options: ${options[*]}"
		expect_round_trip "${options[@]}"
	done
}

test_cores_merge_by_time_for_any_number_of_threads() {
	use_arm
	encode_arm return-stack timestamps cycles context framed
	spt decode --show=branches --tsc -j1 snapshot >one
	SPT_PORTABLE=1 spt decode --show=branches --tsc -j5 snapshot >five
	expect_same one five
	awk '$1 ~ /^[0-9]+$/ { print $1 }' one >times.txt
	(($(uniq times.txt | wc -l) > 100)) || fail "few times: $(head one)"
	sort -nc times.txt
	spt report --json snapshot >quick.json
	spt report --json --depth 1000 snapshot >walked.json
	expect_same quick.json walked.json
}

test_trace_cut_or_spoilt_at_every_byte() {
	use_arm
	# Up to the first system call after so many instructions.
	[[ ${SPT_FULL:-} ]] || sed -i "2000,\${/^$(printf %x $((0x$(address_of system_call bare) + 8)))\$/q}" log
	encode_arm return-stack timestamps cycles
	expect_status 0 timeout 600 "$TOOLS/etm-cut" snapshot log
	encode_arm speculation source-addresses
	expect_status 0 timeout 600 "$TOOLS/etm-cut" snapshot log
	expect_match out '^[0-9]{4,} places$'
}

test_raw_stream() {
	use_arm
	encode_arm return-stack timestamps cycles
	expect_log --etm trace.bin --elf bare
	encode_arm framed
	expect_log --etm trace.bin --elf bare --framing coresight --trace-id 11
}

# expect_diagnosis OPTIONS ARGUMENT...: spt names those options, and they mend the trace.
expect_diagnosis() {
	expect_status 1 spt stat --strict "${@:2}"
	expect_match err "diagnosis: the settings of .* look wrong; try $1\$"
	# shellcheck disable=SC2086 # a list of words
	expect_status 0 spt stat --strict "${@:2}" $1
}

test_wrong_settings_are_diagnosed() {
	use_arm
	encode_arm speculation
	expect_diagnosis --trcidr8=0xff --etm trace.bin --elf bare
	encode_arm context
	sed -i 's/TRCIDR2=.*/TRCIDR2=0/' snapshot/etm0.ini
	expect_diagnosis --trcidr2=0x488 snapshot
	encode_arm return-stack
	sed -i 's/TRCCONFIGR=.*/TRCCONFIGR=1/' snapshot/etm0.ini
	expect_diagnosis --return-stack snapshot
	encode_arm framed
	expect_status 1 spt stat --strict --etm trace.bin --elf bare
	expect_match err --framing=coresight
}

test_wrong_and_missing_code_are_diagnosed() {
	use_arm
	encode_arm return-stack
	aarch64-linux-gnu-gcc -O2 -nostdlib -static -o other "$TOP/selftests/programs/arm64/bare.c"
	expect_status 1 spt stat --strict --etm trace.bin --elf other
	expect_match err 'diagnosis: .*other is most likely not the code that ran'
	rm snapshot/code.bin
	expect_status 1 spt stat snapshot
	expect_match err 'the snapshot lists snapshot/code.bin, which is missing'
	expect_match err 'no code at this address.*; supply the code with --elf'
	expect_log snapshot --elf bare
}

test_code_of_another_architecture_is_refused() {
	use_arm
	encode_arm
	expect_status 1 spt decode --etm trace.bin --elf "$PROGRAMS/riscv/flow-static"
	expect_match err 'flow-static is for another architecture than the ETMv4 or ETE trace'
}

test_absent_trace_id_is_answered_with_those_present() {
	use_arm
	encode_arm framed
	expect_status 1 spt stat --etm trace.bin --elf bare --framing coresight --trace-id 12
	expect_match err 'trace.bin has no source with ID 0x12; give --trace-id one of these: 0x10 0x11$'
	expect_match err 'all of its trace is from sources that were left out'
	expect_status 1 spt stat snapshot --trace-id 12
	expect_match err 'one of these: 0x10 0x11$'
	expect_status 1 spt stat trace.bin
	expect_match err '--etm FILE for Arm'
}

# expect_perf_form 'OPTION...' 'FORM...'
expect_perf_form() {
	# shellcheck disable=SC2086 # lists of words
	"$TOOLS/etm-encode" bare log "${SPT_SEED:-1}" restarts $1 && "$TOOLS/etm-wrap" bare perf.data $2
	expect_threads perf.data
}

# expect_perf_to_agree cpu|tid VALUE...: in the order of time, perf 6.1 drops the ends of some runs.
expect_perf_to_agree() {
	local value

	perf script -i perf.data --itrace=Zi1i -F "$1,ip" | tr -d '[]' >samples
	for value in "${@:2}"; do
		awk -v value="$value" '$1 == value { print $2 }' samples >perf.ips
		spt decode --show=ips "--$1" "$value" perf.data >spt.ips
		expect_same perf.ips spt.ips
	done
}

test_perf_reads_the_same_addresses() {
	[[ $(perf --version) == *' 6.1.'* ]] ||
		skip "it needs perf 6.1; 6.12 leaves out some runs of these files, and refuses one form"
	use_arm
	expect_perf_form 'framed context timestamps' ''
	expect_perf_to_agree cpu 0 1
	expect_perf_form 'framed context timestamps return-stack' version-0
	expect_perf_to_agree cpu 0 1
	expect_perf_form 'context timestamps source-addresses' raw
	expect_perf_to_agree cpu 0
	expect_perf_form framed per-thread
	expect_perf_to_agree tid 100 101
}

test_newer_forms_of_perf_data() {
	use_arm
	expect_perf_form 'framed context timestamps' version-2
	expect_perf_form 'framed context timestamps' shared-sink
	expect_perf_form 'framed context' simpleperf
	expect_perf_form 'framed context timestamps source-addresses' 'version-2 raw timed'
	# A tick is 40 ns.
	spt decode --show=branches perf.data >seconds
	spt decode --show=branches --tsc perf.data >ticks
	expect_match seconds SECONDS
	expect_equal "$(awk 'END { printf "%.0f", $1 * 1e9 / 40 }' seconds)" \
		"$(awk '$1 ~ /^[0-9]+$/ && !first { first = $1 } END { print $1 - first }' ticks)"
}

test_overwritten_ring_loses_only_its_start() {
	use_arm
	"$TOOLS/etm-encode" bare log "${SPT_SEED:-1}" restarts framed
	"$TOOLS/etm-wrap" bare perf.data per-thread snapshot
	expect_status 1 spt decode --show=ips --strict --tid 101 perf.data
	expect_match err 'the stream begins in the middle'
	(($(wc -l <out) + 1500 >= $(wc -l <log))) || fail "too little is left"
	tail -n "$(wc -l <out)" log >end
	expect_same out end
}

test_etm3_is_refused_by_name() {
	use_arm
	"$TOOLS/etm-encode" bare log 1
	"$TOOLS/etm-wrap" bare perf.data etm3
	expect_status 1 spt stat perf.data
	expect_match err 'has ETMv3 or PTM trace, and spt decodes only ETMv4 and ETE'
}

run_tests
