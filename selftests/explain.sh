# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of spt explain on programs/latencies.c, whose output is in "slow" and whose
# explanation is in "causes". After lib.sh.

# line_of COMMENT: in that program.
line_of() {
	grep -n "/\* $1 \*/" "$TOP/selftests/programs/latencies.c" | cut -d: -f1
}

# made_slow CAUSE: the numbers of those calls, by the program's own account.
made_slow() {
	sed -n "s/^$1 //p" slow | paste -sd ' '
}

# blamed CONDITION: the numbers of the calls of the causes of which that holds, in jq's language.
blamed() {
	jq -rs "[.[1:][] | select($1) | .calls[].call] | unique | join(\" \")" causes
}
