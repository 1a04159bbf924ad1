#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A capture from the first release still decodes to what QEMU saw its program run.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

SAMPLE=$TOP/selftests/samples/format-1

test_addresses() {
	expect_status 0 spt decode --strict --show=ips "$SAMPLE/capture"
	expect_same "$SAMPLE/expected.ips" out
	expect_equal "$(stat_value instructions "$SAMPLE/capture")" "$(wc -l <"$SAMPLE/expected.ips")"
}

test_libipt_reads_the_stream() {
	"$TOOLS/libipt-decode" "$SAMPLE/capture" "$(basename "$SAMPLE"/capture/*.trace)" >out
	expect_same "$SAMPLE/expected.ips" out
}

# fibonacci(n) makes 2 * F(n + 1) - 1 calls, here for n = 0, 2, 4, 6 and 8.
test_calls() {
	spt decode --strict "$SAMPLE/capture" >out
	expect_equal "$(grep -cF 'fibonacci()' out)" $((1 + 3 + 9 + 25 + 67))
	expect_equal "$(grep -cF 'square()' out)" 5
}

run_tests
