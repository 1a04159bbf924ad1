#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# One test for each scripted trace in cases/ntrace/.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/ntrace.sh
. "$TOP/selftests/ntrace.sh"

# From the specification's tables. The other fields have a variable width.
declare -A TCODES=([DirectBranch]=3 [IndirectBranch]=4 [Error]=8 [ProgTraceSync]=9
	[DirectBranchSync]=11 [IndirectBranchSync]=12 [ResourceFull]=27 [IndirectBranchHist]=28
	[RepeatBranch]=30 [ProgTraceCorrelation]=33)
declare -A WIDTHS=([sync]=4 [b-type]=2 [etype]=4 [rcode]=4 [evcode]=4 [cdf]=2)

# Other than in a sync message, an address is XORed with the last, and a time is a difference.
encode_messages() {
	local words word value fields address=0 time=0

	while read -ra words; do
		fields=()
		[[ ${words[0]} != *Sync ]] || address=0 time=0
		for word in "${words[@]:1}"; do
			value=${word#*=}
			case $word in
			address=*) value=$(((value ^ address) >> 1)) address=${word#*=} ;;
			time=*) value=$((value - time)) time=${word#*=} ;;
			esac
			word=${word%=*}
			fields+=("${WIDTHS[$word]:+${WIDTHS[$word]}:}$value")
		done
		message "${TCODES[${words[0]}]}" "${fields[@]}"
	done
}

build_ntrace_case() {
	split_case "$1"
	touch options
	sed -E -e '1i .org 0x100; .option norvc' \
		-e 's/^(\w+:) (c\..*)/.option rvc; \1 \2; .option norvc/' code | assemble rv64imc
	riscv64-linux-gnu-nm program | sed -nE 's|^0*(\w+) t (\w+)$|s/=\2\\b/=0x\1/|p' >labels.sed
	sed -f labels.sed packets >script
	encode_messages <script >case.trace
	mapfile -t input <options
	input+=(--ntrace case.trace --elf program)
}

check_case() {
	spt packets "${input[@]}" | cut -c13- >listed
	expect_same script listed
	expect_status 0 spt decode --show=insns --tsc "${input[@]}"
	perl -ne 'next if /^#/;
		($now, $rest) = /^\s*(\S+).*?(\[(?:trace|gap|interrupt).*|\b[0-9a-f]+ [a-z] .*)/ or die $_;
		print "\@$now\n" if $now ne "-" && $now ne $time;
		$time = $now;
		print $rest =~ /^\[/ ? $rest : (split " ", $rest)[1], "\n"' out >decoded
	expect_words decoded flow
	sed -n 's/^spt: gap: case.trace, //p' err >said
	touch messages
	expect_words said messages
	spt decode --show=ips "${input[@]}" >ips
	expect_equal "$(stat_value instructions "${input[@]}")" "$(wc -l <ips)"
}

for file in "$TOP"/selftests/cases/ntrace/*.case; do
	name=${file##*/}
	eval "test_${name%.case}() { build_ntrace_case ${file@Q}; check_case; }"
done

run_tests
