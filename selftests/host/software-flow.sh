#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The software source's traces against single-stepping on this processor, and against libipt.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/software.sh
. "$TOP/selftests/software.sh"

test_static_programs() {
	for scene in crash jump-to-null; do
		as_stepped "$PROGRAMS/flow-static" $scene
	done
}

test_the_portable_packer() {
	SPT_PORTABLE=1 as_stepped "$PROGRAMS/flow-static" crash
}

test_faults_are_reported_where_they_happen() {
	as_stepped "$PROGRAMS/translated-static" faults
}

test_handlers_that_nest_or_change_their_context() {
	as_stepped "$PROGRAMS/translated-static" contexts
}

test_a_moment_with_the_alignment_check_flag() {
	as_stepped "$PROGRAMS/translated-static" alignment_flag
}

test_code_that_changes() {
	as_stepped "$PROGRAMS/translated-static" changes
	spt decode >calls
	expect_equal "$(grep -c ' patchable()' calls)" 6
	expect_no_match calls asynchronous
}

test_a_dynamic_program() {
	as_stepped "$PROGRAMS/translated" changes
	[[ ${SPT_FULL:-} ]] || return 0
	as_stepped "$PROGRAMS/translated" faults
	LC_ALL=C as_stepped sort "$TOP/.ci/run" --parallel=1 -S 1M
}

# Each path through the pieces of "sequences", once.
paths_through_pieces() {
	nm "$PROGRAMS/sequences-static" | awk '
		FILENAME == "-" {
			sub(/^0*/, "", $1)
			if ($3 == "all_pieces") first = $1 ""
			if ($3 == "all_pieces_end") last = $1 ""
			if ($3 ~ /^piece_/) starts[$1] = 1
			next
		}
		length($1) == length(first) && $1 "" >= first && $1 "" < last {
			printf "%s%s", $1 in starts ? "\n" : " ", $1
		}' - "$1" | sort -u
}

interrupt_everywhere() {
	repeatably "$TOOLS/single-step" stepped "$PROGRAMS/sequences-static" >native
	repeatably "$TOOLS/record-interrupted" --source=software "$@" -- \
		"$PROGRAMS/sequences-static" interrupted >traced
	expect_same native traced
	decode_stream "$(streams)"
	paths_through_pieces stepped >expected
	paths_through_pieces "$(streams).ips" >found
	expect_equal "$(grep -c . expected)" "$(wc -l <native)"
	expect_same expected found
}

test_a_signal_at_every_rewritten_instruction() {
	interrupt_everywhere
}

test_a_signal_at_every_instruction_of_a_timestamp() {
	[[ ${SPT_FULL:-} ]] || skip "only under --full"
	interrupt_everywhere --timing=cyc
}

run_tests
