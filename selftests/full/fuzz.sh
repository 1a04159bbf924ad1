#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Runs each fuzz target for SPT_FUZZ_SECONDS, ten minutes by default, seeded from cases/.
# An input that fails is kept in build/fuzz/; give it to the target as its argument to see why.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/ntrace.sh
. "$TOP/selftests/ntrace.sh"
# shellcheck source=selftests/etm.sh
. "$TOP/selftests/etm.sh"

# Each seed_* writes the case in the working directory as its target reads it.
seed_packets() {
	local model

	model=$(sed -n 's/.*model=0x\(..\).*/\1/p' stream)
	printf '%b' "\\x${model:-00}"
	cat spt.data/case.trace
}

seed_decode() {
	seed_packets >model-and-trace
	objcopy -O binary -j .text program text
	truncate -s 256 text
	head -c 1 model-and-trace
	printf '\0%.1s' "$(grep -qs 'match\|no code' messages && echo D)-"
	cat text spt.data/case.trace
}

seed_jitdump() {
	cat spt.data/case.trace
}

seed_capture() {
	local file

	objcopy -O binary -j .text program text
	sed -i 's/offset=0x1000/offset=0/' spt.data/sideband
	cat >>spt.data/sideband <<-EOF
		fork time=10010 pid=2 tid=2 parent_pid=1 parent_tid=1
		comm time=10020 pid=1 tid=1 comm=new%20name
		switch time=10030 cpu=0 pid=2 tid=2
		mmap time=10040 pid=2 tid=2 address=0x401002 length=2 offset=0 page_table=0x7000
		jit time=10045 pid=1 tid=1 address=0x401004 length=4 offset=1 name=f code=program
		lost time=10050 cpu=0 count=1
		exit time=10060 pid=2 tid=2
	EOF
	cat >>spt.data/manifest <<-EOF
		break file=case.trace offset=0 lost=1 cause=wrap
		clock file=case.trace trace=10000 sideband=10000
		clock file=case.trace trace=20000 sideband=30000
		warning text=none
	EOF
	for file in spt.data/{manifest,sideband,case.trace}; do
		cat "$file"
		printf '\n--\n'
	done
	cat text
}

# The stored log's markers, around the case's trace. The target signs lines that end in '!'.
seed_console() {
	local log=$TOP/selftests/samples/console/console.txt dump

	dump=$(sed -n 's/.*DUMP START .* ID \([0-9a-f]*\) .*/\1/p' "$log")
	sed -n 's/.*\(PT DUMP [^<]*\).*/\1!/p' "$log"
	base64 -w 64 spt.data/case.trace |
		awk -v dump="$dump" '{ printf "<pt %s 1 %x>%s!\n", dump, 48 * (NR - 1), $0 }'
}

seed_perf() {
	"$TOOLS/perf-wrap" spt.data 13 >perf.data
	cat perf.data
}

# encode_short_arm OPTION...: a seeded program's trace up to its first system call.
encode_short_arm() {
	build_arm 1 -Wl,-Ttext="$CASE_ADDRESS" -z max-page-size=4096
	sed -i "/^$(printf %x $((0x$(address_of system_call bare) + 8)))\$/q" log
	encode_arm "$@"
}

# Small recordings of each layout, and the heads of the corpus's files.
more_seeds_perf() {
	local record=(perf record -q -N --no-bpf-event -g -c 20 -e page-faults:u) file

	"${record[@]}" -o seeds/seekable true
	"${record[@]}" -z -o seeds/compressed true
	"${record[@]}" -e cs:u --switch-events -o - true >seeds/piped
	spt record -o riscv.data -- "$PROGRAMS/riscv/nested-static"
	for file in timed 'snapshot framed' 'base per-thread'; do
		# shellcheck disable=SC2086 # a list of words
		"$TOOLS/gtrace-wrap" riscv.data "seeds/gtrace $file" $file
	done
	encode_short_arm restarts framed context timestamps
	for file in version-0 'version-2 timed' 'per-thread snapshot' shared-sink raw simpleperf; do
		# shellcheck disable=SC2086 # a list of words
		"$TOOLS/etm-wrap" bare "seeds/cs_etm $file" $file
	done
	for file in ${SPT_CORPUS:+"$SPT_CORPUS"/perf/*.data*}; do
		head -c 8192 "$file" >"seeds/${file##*/}"
	done
}

# The start of a real program's trace under some of the encoder's options.
more_seeds_ntrace() {
	local settings options

	build_bare 64 1 -Wl,-Ttext=0x20000
	riscv64-linux-gnu-objcopy -O binary -j .text bare text
	truncate -s 1024 text
	while read -r settings options; do
		# shellcheck disable=SC2086 # a list of words
		"$TOOLS/ntrace-encode" bare log 1 $options
		{ printf '%b' "$settings" && cat text && head -c 600 trace; } >"seeds/$options"
	done <<-'EOF'
		\0\0D repeat-branches
		\1\0- history repeat-history implicit-return sequential-jumps timestamps
		\x42\x04- history ownership
		\x20\x01- history extend-addresses src timestamps
		\x90\0- history sifive framed
	EOF
}

# etm_seed SETTINGS PROGRAM
etm_seed() {
	aarch64-linux-gnu-objcopy -O binary -j .text "$2" text
	truncate -s 1024 text
	printf '%b' "$1"
	cat text trace.bin
}

more_seeds_etm() {
	local file name

	for file in "$TOP"/selftests/cases/etm/*.case; do
		name=${file##*/}
		mkdir "$name"
		(cd "$name" && build_etm_case "$file" && etm_seed '\x30\0D' program >"../seeds/$name" &&
			etm_seed '\xe1\4-' program >"../seeds/speculating $name")
	done
	encode_short_arm return-stack timestamps cycles context framed
	etm_seed '\x15\0-' bare >seeds/framed
	encode_short_arm speculation source-addresses
	etm_seed '\x22\x0c-' bare >seeds/speculation
}

more_seeds_snapshot() {
	local options file

	for options in 'framed context timestamps' source-addresses; do
		# shellcheck disable=SC2086 # a list of words
		encode_short_arm $options
		aarch64-linux-gnu-objcopy -O binary -j .text bare snapshot/code.bin
		sed -i "s/^address=.*/address=$CASE_ADDRESS\noffset=0\nlength=0x700/" snapshot/core?.ini
		for file in snapshot/{{snapshot,trace,core0,etm0,core1,etm1}.ini,code.bin,trace.bin}; do
			cat "$file"
			printf '\n--\n'
		done >"seeds/$options"
	done
}

fuzz() {
	local file name

	make -s -C "$TOP" -j"$(nproc)" fuzzers
	mkdir seeds
	for file in "$TOP"/selftests/cases/*.case; do
		declare -F "seed_$1" >/dev/null || break
		name=${file##*/}
		mkdir "$name"
		(cd "$name" && build_case "$file" && "seed_$1" >"../seeds/$name")
	done
	! declare -F "more_seeds_$1" || "more_seeds_$1"
	"$TOP/build/fuzz/selftests/fuzz/$1" -max_total_time="${SPT_FUZZ_SECONDS:-600}" -timeout=60 \
		-max_len=8192 -len_control=10 -close_fd_mask=3 -artifact_prefix="$TOP/build/fuzz/$1-" seeds 2>log ||
		fail "$(grep -v '^#[0-9]' log | tail -50)"
	sed -n "s/^Done /# $1: /p" log >&3
}

test_capture() {
	fuzz capture
}

test_console() {
	fuzz console
}

test_etm() {
	fuzz etm
}

test_snapshot() {
	fuzz snapshot
}

test_jitdump() {
	fuzz jitdump
}

test_decode() {
	fuzz decode
}

test_ntrace() {
	fuzz ntrace
}

test_packets() {
	fuzz packets
}

test_perf() {
	fuzz perf
}

run_tests 3>&1
