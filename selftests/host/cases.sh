#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# One test for each scripted trace in cases/.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/library.sh
. "$TOP/selftests/library.sh"

# Each instruction's label and each note, with "@TICKS" wherever the time changes.
flow_of() {
	awk '/^#/ { next }
		$1 != "-" && $1 != time { print "@" (time = $1) }
		{ sub(/.* case-[0-9] +/, "") }
		{ print /^~?\[/ ? $0 : $2 }' "$1"
}

check_packets() {
	spt packets 2>/dev/null | cut -c13- >listed
	sed -e 's/ *:.*//' -e '/^$/d' script >scripted
	expect_same scripted listed
}

check_flow() {
	spt decode --show=insns --tsc --cr3 >out 2>err || true
	flow_of out >decoded
	expect_words decoded flow
	sed -n -e 's/^spt: gap: spt.data.case.trace, //p' -e 's/^spt: spt.data.case.trace: //p' err >said
	touch messages
	expect_words said messages
	expect_match err '^spt: decoded '
}

check_addresses() {
	spt decode --show=ips >ips 2>/dev/null || true
	expect_equal "$(stat_value instructions 2>/dev/null)" "$(wc -l <ips)"
	[[ ! -e libipt ]] || return 0
	"$TOOLS/libipt-decode" spt.data case.trace >libipt.ips || [[ -s messages ]]
	expect_same libipt.ips ips
}

test_a_profile_has_the_version_that_was_called() {
	build_case "$TOP/selftests/cases/patch-interrupted-entry.case"
	expect_equal "$(spt report --json | jq -r 'select(.function == ("old", "new")) | .function, .calls' |
		paste - - | sort | xargs)" 'new 1 old 1'
}

test_the_encoder_refuses_a_malformed_line() {
	local line

	for line in 'tip 0x1000 : sideways' 'pad : 02 xyz' 'tma 1' 'tipp 0x1000'; do
		expect_status 1 timeout 60 "$TOOLS/libipt-encode" <<<"$line"
		expect_match err "error: .*'"
	done
}

for file in "$TOP"/selftests/cases/*.case; do
	name=${file##*/}
	eval "test_${name%.case}() {
		build_case ${file@Q}
		check_packets
		check_flow
		check_addresses
		expect_library_survives
	}"
done

run_tests
