#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The decoding half of spt.h, and "spt decode --json", which gives the same events.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/library.sh
. "$TOP/selftests/library.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"

SAMPLE=$TOP/selftests/samples/format-1

iterate() {
	"$TOOLS/iterate" "$@"
}

# expect_addresses FILE CAPTURE [OPTION]...
expect_addresses() {
	iterate ips "${@:2}" >forwards
	expect_same "$1" forwards
	iterate reverse "${@:2}" | tac >backwards
	expect_same "$1" backwards
}

test_addresses_of_the_stored_sample() {
	expect_addresses "$SAMPLE/expected.ips" "$SAMPLE/capture"
	SEEKS=1000 iterate seek "$SAMPLE/capture"
}

test_addresses_across_checkpoints() {
	random_capture $((MTC + DEFERRED)) 100000
	expect_addresses ran spt.data
}

test_seeks_among_streams_with_gaps() {
	local trace

	RANDOM=1
	random_capture $((MTC + CYC)) 40000 3
	for trace in spt.data/*.trace; do
		scramble "$trace" 2
	done
	spt decode --show=ips >ips
	expect_addresses ips spt.data
	SEEKS=$((${SPT_FULL:-0} ? 1000 : 12)) iterate seek spt.data
}

test_raw_stream_and_options() {
	expect_addresses "$SAMPLE/expected.ips" '' "pt=$(echo "$SAMPLE"/capture/*.trace)" \
		"elf=$(echo "$SAMPLE"/capture/code/*)"
	expect_library_survives --colour blue
	expect_match heard "^error: 'colour' is no option for input"
	expect_library_survives --raw nowhere
	expect_match heard "^error: the option 'raw' takes FILE@ADDRESS, in hex, not 'nowhere'"
}

test_traces_on_several_threads() {
	random_capture "$MTC" 20000 2
	SEEKS=5 iterate threads spt.data
}

# The thread and its frames, from the innermost, at each call of the listing.
listed_stacks() {
	spt decode --full-names | awk '
		/^#/ { if (/FUNCTION/) left = index($0, "FUNCTION"); next }
		{
			text = substr($0, left)
			depth = match(text, /[^ ]/)
			text = substr(text, depth)
			if (text ~ /^[}[]/ || !sub(/\(\)( \{|;)( +\/\*.*)?$/, "", text))
				next
			match($0, /-[0-9]+ /)
			tid = substr($0, RSTART + 1, RLENGTH - 2)
			stack[tid, depth] = ";" text stack[tid, depth - 2]
			print tid stack[tid, depth]
		}'
}

test_stacks_are_those_of_the_listing() {
	build_program gcc-O2
	record -- ./gcc-O2 >/dev/null
	listed_stacks >listed
	iterate stacks spt.data >iterated
	expect_same listed iterated
	expect_match iterated ';main;'
}

check_seeks_in_build() {
	build_program "$1"
	record -- "./$1" >/dev/null
	SEEKS=100 iterate seek spt.data
}

for build in ${SPT_FULL:+"${QUICK_BUILDS[@]}"}; do
	eval "test_seeks_in_${build//[-+]/_}() { check_seeks_in_build $build; }"
done

test_json_addresses() {
	spt decode --json --show=ips "$SAMPLE/capture" | jq -r '.address[2:]' >ips
	expect_same "$SAMPLE/expected.ips" ips
	spt decode --json --show=insns "$SAMPLE/capture" >insns
	jq -r 'select(.kind == "instruction") | .address[2:]' insns >ips
	expect_same "$SAMPLE/expected.ips" ips
	expect_match insns '"text":"ret"'
}

# Each pair of addresses in a row is a branch, or else the second follows the first in memory.
test_json_branches() {
	spt decode --json --show=branches "$SAMPLE/capture" |
		jq -r 'select(.kind == "branch" and .target) | .address[2:] + " " + .target[2:]' >listed
	spt decode --json --show=insns "$SAMPLE/capture" | jq -r 'select(.size) | .size' |
		paste "$SAMPLE/expected.ips" - | perl -ane '
			print "$last $F[0]\n" if $last && hex($F[0]) != $next;
			($last, $next) = ($F[0], hex($F[0]) + $F[1])' >ran
	expect_same ran listed
}

# fibonacci(n) makes 2 * F(n + 1) - 1 calls, n deep, here for n = 0, 2, 4, 6 and 8.
test_json_calls() {
	spt decode --json --function fibonacci "$SAMPLE/capture" >calls
	expect_equal "$(jq -sc 'group_by(.kind) | map([.[0].kind, length])' calls)" \
		'[["call",105],["return",105]]'
	expect_equal "$(jq -sc 'map(.depth) | [min, max]' calls)" '[0,7]'
	expect_equal "$(jq -sr 'map(.function) | unique[]' calls)" fibonacci
	expect_equal "$(jq -s 'map(select(.kind == "return" and .depth == 0).instructions) | add' calls)" \
		"$(stat_value instructions --function fibonacci "$SAMPLE/capture")"
}

test_json_gaps_and_odd_names() {
	random_capture 0 6000
	sed -i 's/comm=[^ ]*/comm=a"b%5c%1b%ff/' spt.data/sideband
	truncate -s 4000 "$TRACE"
	expect_status 1 spt decode --json --show=ips
	expect_equal "$(jq -r 'select(.kind == "gap") | .stream' out | uniq)" "$TRACE"
	jq -r .comm out | sort -u >names
	expect_match names '^a"b[\]'
	expect_no_match names $'\e'
}

test_json_sources() {
	record -- "$PROGRAMS/calls-static" >/dev/null
	spt decode --json --show=ips --source --function main --depth 1 |
		jq -r '.address + " " + (.source[0].line | tostring)' | sort -u >listed
	cut -d' ' -f1 listed | llvm-symbolizer -a --output-style=JSON --obj="$PROGRAMS/calls-static" |
		jq -r '.Address + " " + (.Symbol[0].Line | tostring)' >expected
	expect_same expected listed
}

run_tests
