#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Small files that claim huge sizes and counts, and huge words: spt stays small and quick.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/library.sh
. "$TOP/selftests/library.sh"
# shellcheck source=selftests/sized.sh
. "$TOP/selftests/sized.sh"

NUMBERS=(4294967295)
COMMANDS=(decode)
if [[ ${SPT_FULL:-} ]]; then
	NUMBERS+=(1099511627776 9223372036854775807 18446744073709551615)
	COMMANDS+=(stat report 'decode --last=5' 'export --format='{html,perfetto,perf})
fi

# expect_modest WHAT ARGUMENT...: spt decodes or refuses, within what a tiny trace takes.
expect_modest() {
	local status=0

	prlimit --as=$((1 << 30)) --cpu=5 --core=0 "$TOP/build/spt" "${@:2}" -j1 >out 2>err || status=$?
	if ((status > 1)) || [[ $(<err) == *'ulimit -v'* ]]; then
		fail "$1: status $status: $(head -c 500 err)"
	fi
	[[ ${SPT_FULL:-} && $2 =~ decode|report && $* != *--@(last|show)* ]] || return 0
	set -- "${@:3}"
	expect_library_survives "${@/--source/spt.data}"
	# Under a limit, a huge allocation would abort.
	(ulimit -v $((2 << 20)) && TOOLS=$TOP/build/selftests/tools expect_library_survives "${@/--source/spt.data}")
}

# change_each_number FILE REGEX ARGUMENT...: those that follow a match of REGEX.
change_each_number() {
	local original before after number count=0

	original=$(<"$1")
	after=$original
	while [[ $after =~ $2[0-9]+(.*) ]]; do
		after=${BASH_REMATCH[-1]}
		before=${original%"$after"}
		before=${before%"${before##*[^0-9]}"}
		for number in "${NUMBERS[@]}"; do
			echo "$before$number$after" >"$1"
			expect_modest "${before##*$'\n'}$number" "${@:3}"
		done
		((++count))
	done
	echo "$original" >"$1"
	((count > 5))
}

# change_each_word FILE OFFSET COUNT ARGUMENT...: in a binary file, sets 32 bits at a time.
change_each_word() {
	local word

	cp "$1" original
	for ((word = 0; word < $3; word++)); do
		cp original "$1"
		printf '\xf8\xff\xff\x7f' | dd of="$1" bs=4 seek=$(($2 / 4 + word)) conv=notrunc status=none
		expect_modest "offset $(($2 + 4 * word))" "${@:4}"
	done
	cp original "$1"
}

make_full_capture() {
	each 1 'map("jit", 1, ELSEWHERE, 1, 4120, "compiled"); call(ELSEWHERE); call(ELSEWHERE + 16); call(LEAVES)'
	strip spt.data/code/program
	cat >>spt.data/manifest <<-EOF
		break file=cpu0.trace offset=900 lost=1 cause=wrap
		clock file=cpu0.trace trace=1 sideband=1
		crash cpu=0 address=4198400 cause=oops
		warning text=text
	EOF
	cat >>spt.data/sideband <<-EOF
		kernel time=0 address=1073741840 length=16 offset=4130 path=kernel code=program
		symbol time=0 address=1073741840 length=1 name=function
		lost time=1 cpu=0 count=1
	EOF
	echo 'event time=1020 cpu=0 tid=2 comm=other name=marker text=text' >spt.data/events
	expect_status 0 spt decode
	expect_match out ' function\(\)'
}

test_numbers_in_a_capture() {
	local file command

	make_full_capture
	for command in "${COMMANDS[@]}"; do
		for file in manifest sideband; do
			# shellcheck disable=SC2086 # several words
			change_each_number spt.data/$file = $command
		done
	done
}

test_numbers_in_a_sideband_of_simple_pt() {
	sized_ptout 2
	change_each_number sideband ' ' decode "${input[@]}"
}

test_numbers_in_perf_data() {
	sized_calls 1
	spt export --format=perf
	# The header; then the records of a piped file.
	change_each_word spt.perf 8 16 report spt.perf
	sized_samples 1
	change_each_word perf.data 16 48 report "${input[@]}"
}

test_numbers_in_an_elf_file() {
	local sections

	sized_calls 1
	sections=$(od -An -tu8 -j40 -N8 program)
	# The file's header; then those of the segments and the sections.
	change_each_word spt.data/code/program 32 8 decode --source
	[[ ${SPT_FULL:-} ]] || return 0
	change_each_word spt.data/code/program 64 28 decode --source
	change_each_word spt.data/code/program $((sections)) $((($(wc -c <program) - sections) / 4)) decode --source
}

# With the build under test too, whose sanitizers see a buffer overflow.
test_huge_words() {
	local file command

	make_full_capture
	head -c 1000000 /dev/zero | tr '\0' w >word
	for file in manifest sideband events; do
		awk 'NR == 1 { word = $0; next } { gsub(/ (path|name|comm|text|cause)=/, "&" word) } 1' \
			word spt.data/$file >changed
		mv changed spt.data/$file
	done
	# shellcheck disable=SC2086 # several words
	for command in decode 'decode --show='{branches,insns} 'decode --last=5' report \
		'export --format='{html,perfetto,folded,perf}; do
		expect_modest "$command" $command
		expect_status 0 spt $command
	done
	echo "1.5 1 1000 401000 4096 1000 /$(tr w _ <word)" >sideband
	expect_modest sideband decode --pt spt.data/cpu0.trace --sideband sideband
	expect_match err 'cannot find 1 of its 1 file'
}

run_tests
