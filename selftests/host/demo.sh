#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_demo_shows_the_calls_of_a_real_program() {
	expect_status 0 timeout 120 "$TOP/scripts/demo"
	expect_match out '^gaps 0$'
	expect_match out ' clock_gettime\(\)'
	expect_match out ' getenv\(\)'
}

run_tests
