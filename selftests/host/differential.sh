#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Random programs in every style of encoding: against libipt, and each fast path against its twin.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"

# Another multiple of 32 gives other programs.
SEED=${SPT_SEED:-0}

expect_exact_decode() {
	spt decode --strict --show=ips >ips
	expect_same ran ips
	expect_equal "$(stat_value instructions --strict)" "$(wc -l <ran)"
}

compare_with_libipt() {
	echo "seed $1"
	random_capture "$1" "$2"
	"$TOOLS/libipt-decode" spt.data "$TRACE" >libipt
	expect_same ran libipt
	expect_exact_decode
	SPT_PORTABLE=1 expect_exact_decode
}

test_every_style_of_encoding() {
	local style

	for style in {0..31}; do
		compare_with_libipt $((SEED + style)) 20000
	done
}

test_many_chunks() {
	compare_with_libipt $((SEED + 32 + DEFERRED)) 600000
	compare_with_libipt $((SEED + 64 + MTC + CYC)) 600000
}

test_count_equals_listing_on_damaged_traces() {
	local style

	for style in {0..31..3}; do
		echo "seed $((RANDOM = SEED + style))"
		random_capture $((SEED + style)) 40000
		scramble "$TRACE" 8
		expect_status 0 spt decode --show=ips
		spt stat >totals 2>totals.err
		expect_match totals "^instructions $(wc -l <out)\$"
		expect_match totals '^gaps [1-9]'
		# A notice about the clock comes at the start of a chunk, and those differ.
		expect_equal "$(sort totals.err)" "$(sort err)"
		SPT_PORTABLE=1 spt stat 2>/dev/null | expect_same totals /dev/stdin
	done
}

# Both standard streams go to one pipe, so that their order counts too.
expect_same_with_threads() {
	local command

	for command in 'decode --show='{calls,branches,insns,ips} stat report \
		'export --format=callgrind -o -'; do
		# shellcheck disable=SC2086
		expect_equal "$(spt $command -j8 2>&1 | cksum)" "$(spt $command -j1 2>&1 | cksum)"
	done
}

test_threads_change_nothing() {
	random_capture $((SEED + DEFERRED + MTC)) 150000
	expect_same_with_threads
}

test_threads_change_nothing_with_damaged_streams() {
	local trace

	RANDOM=$SEED
	random_capture $((SEED + MTC + CYC)) 60000 4
	for trace in spt.data/*.trace; do
		scramble "$trace" 4
	done
	expect_status 1 spt stat --strict
	expect_match out '^streams 4$'
	expect_same_with_threads
}

test_threads_change_no_count() {
	random_capture $((SEED + MTC + CYC)) 800000 3
	expect_equal "$(stat_value instructions -j8)" "$(wc -l <ran)"
	expect_equal "$(spt stat -j8)" "$(spt stat -j1)"
}

test_merged_streams_keep_their_own_order() {
	random_capture $((SEED + MTC)) 30000 3
	spt decode --strict --show=insns | awk '$3 ~ /^[0-9a-f]+$/ { print $2, $3 }' >merged
	(($(cut -d' ' -f1 merged | uniq | wc -l) > 100)) || fail "the streams do not take turns"
	sort -s -k1,1 merged | cut -d' ' -f2 | expect_same ran /dev/stdin
}

run_tests
