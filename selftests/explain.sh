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

# expect_blamed CAUSE CONDITION: the calls that were made slow by CAUSE are those blamed by
# CONDITION. In a guest, an interrupt or a stall of the host may come in any call and dwarf the cause,
# which is then rightly not named. So up to half of them may be blamed on something else.
expect_blamed() {
	local named explained call expected=() all

	named=" $(blamed "$2") "
	explained=" $(blamed true) "
	read -ra all <<<"$(made_slow "$1")"
	for call in "${all[@]}"; do
		[[ $named != *" $call "* && $explained == *" $call "* ]] || expected+=("$call")
	done
	expect_equal "$named" " ${expected[*]} "
	((2 * ${#expected[@]} >= ${#all[@]})) || fail "only$named of ${all[*]} are blamed on $1"
}
