#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# One test for each scripted trace in cases/etm/.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/etm.sh
. "$TOP/selftests/etm.sh"

check_packets() {
	spt packets snapshot 2>/dev/null | cut -c13- >listed
	expect_same script listed
}

# Each instruction's label and each note, with "@TICKS" and "<THREAD>" wherever those change.
check_flow() {
	spt decode --show=insns --tsc snapshot >out 2>err || true
	perl -ne 'next if /^#/;
		($now, $who, $rest) = /^\s*(\S+)[ \d]*\[000\] (\S*)\s+(.*)/ or die $_;
		print "\@$now\n" if $now ne "-" && $now ne $time;
		print "<$who>\n" if $who ne $thread;
		($time, $thread) = ($now, $who);
		print $rest =~ /^~?\[/ ? $rest : (split " ", $rest)[1], "\n"' out >decoded
	expect_words decoded flow
	sed -n -e 's/^spt: gap: snapshot.trace.bin, //p' -e 's/^spt: snapshot.trace.bin: //p' err >said
	touch messages
	expect_words said messages
	expect_match err '^spt: decoded '
}

check_addresses() {
	spt decode --show=ips snapshot >ips 2>/dev/null
	expect_equal "$(stat_value instructions snapshot 2>/dev/null)" "$(wc -l <ips)"
	[[ ! -e opencsd ]] || return 0
	opencsd_ips
	expect_same opencsd.10 ips
}

test_every_kind_of_packet_has_a_case() {
	local kind

	while read -r kind; do
		[[ $kind == a-sync ]] || grep -q "^$kind " "$TOP"/selftests/cases/etm/*.case ||
			fail "no case has $kind"
	done < <(sed -n 's/^\t\[ETM_.*\] = "\(.*\)",$/\1/p' "$TOP/user/lib/protocol/etm/listing.c" | tee kinds)
	expect_match kinds '^atom$'
}

for file in "$TOP"/selftests/cases/etm/*.case; do
	name=${file##*/}
	eval "test_${name%.case}() {
		build_etm_case ${file@Q}
		check_packets
		check_flow
		check_addresses
	}"
done

run_tests
