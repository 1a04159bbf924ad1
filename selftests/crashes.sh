# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests that record programs/crashes.c, with its output in the file "tid". Comes after lib.sh.

# The functions of the backtrace at the end of the file "last", innermost first.
backtrace_names() {
	awk '/^# [^ ]/ { names = "" }
		/^#[0-9]/ { name = $2 ~ /^[0-9a-f]+$/ ? $3 : $2; sub(/\+0x.*/, "", name)
			names = names name "\n" }
		END { printf "%s", names }' last
}

# source_line WORD: the number of the line whose comment has it.
source_line() {
	grep -nE "; +/\* ([a-z]+ )?$1( [a-z]+)? \*/" "$TOP/selftests/programs/crashes.c" | cut -d: -f1
}

# expect_crash HOW SIGNAL [CAPTURE]: one thread is marked, comes last, and has its backtrace.
expect_crash() {
	local tid

	tid=$(<tid)
	spt decode --last 3 "${@:3}" >last
	expect_equal "$(grep -c '\[SIG\|never resumed' last)" 1
	expect_match last "crashes-static-$tid +\[SIG$2: "
	sed -n '/\[SIG/,$p' last >ending
	expect_match ending "^# crashes-static-$tid took SIG$2 "
	expect_equal "$(grep -o 'crashes-static-[0-9]*' ending | sort -u)" "crashes-static-$tid"
	tail -1 last | expect_match /dev/stdin '^#[0-9]+ '
	expect_match ending "^#[0-9]+ .* die\+.*crashes.c:$(source_line "$1")\b"
	expect_match ending "^#[0-9]+ .*crashes.c:$(source_line run)\b"
}
