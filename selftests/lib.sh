# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests in shell. Each function named test_* is one test: it runs in a fresh folder under
# "set -e", and its output is shown only if it fails. The file ends with run_tests.
#
#   $TOP        the project
#   $BUILD      the build under test, plain or sanitized; its spt is first on PATH
#   $PROGRAMS   programs to trace
#   $TOOLS      oracles and generators
#   $SHARED     a folder that lasts for the whole file

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${SPT_BUILD:-$TOP/build}
export PROGRAMS=$TOP/build/selftests/programs TOOLS=$BUILD/selftests/tools
PATH=$BUILD:$PATH
# shellcheck disable=SC2034 # for guest.sh
[[ $0 == /* ]] && TEST_FILE=$0 || TEST_FILE=$PWD/$0
if [[ ${SPT_GUEST:-} ]]; then
	SHARED=$SPT_RESULTS
else
	SHARED=$(mktemp -d "$TOP/build/test.XXXXXX") || exit
	[[ ${SPT_KEEP:-} ]] || trap 'rm -rf "$SHARED"' EXIT
fi

# A traced program's start-up reads every variable, and so moves each sync point and clock tick that
# follows. Tests on the host therefore get the same few everywhere.
if [[ $(dirname "$TEST_FILE") -ef $TOP/selftests/host ]]; then
	for name in $(compgen -e); do
		case $name in
		SPT_* | *SAN_OPTIONS | KSELFTEST | PROGRAMS | TOOLS | PATH | HOME | TMPDIR) ;;
		*) export -n "${name?}" ;;
		esac
	done
	export LANG=C.UTF-8
fi

# shellcheck source=/dev/null
. "${KSELFTEST:?run this through scripts/test}/kselftest/ktap_helpers.sh"

fail() {
	echo "$*" >&2
	exit 1
}

# The status alone would not do: "jq -e" fails with the same one.
skip() {
	echo "$*" >"$SHARED/skip-reason"
	exit "$KSFT_SKIP"
}

# expect_status STATUS COMMAND...: leaves the output in the files "out" and "err".
expect_status() {
	local expected=$1 status=0

	shift
	"$@" >out 2>err || status=$?
	((status == expected)) || fail "'$*' exited with $status, not $expected: $(head -20 err)"
}

expect_equal() {
	[[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

# expect_match FILE EXTENDED-REGEX
expect_match() {
	grep -qE -- "$2" "$1" || fail "no line of $1 matches '$2': $(head -20 "$1")"
}

expect_no_match() {
	[[ -e $1 ]] || fail "$1 does not exist"
	! grep -m5 -E -- "$2" "$1" || fail "$1 matches '$2'"
}

# expect_same FILE FILE: equal and not empty.
expect_same() {
	[[ -s $1 ]] || fail "$1 is empty"
	cmp -s "$1" "$2" || fail "$1 and $2 differ: $(timeout 20 diff "$1" "$2" | head -20)"
}

# stat_value NAME INPUT...: one figure of "spt stat".
stat_value() {
	spt stat "${@:2}" | sed -n "s/^$1 //p"
}

# address_of SYMBOL STATIC-PROGRAM
address_of() {
	nm "$2" | sed -n "s/^0*\([0-9a-f]*\) . $1\$/\1/p"
}

# wait_for COMMAND...
wait_for() {
	local deadline=$((SECONDS + 120))

	[[ -p $SHARED/silent ]] || mkfifo "$SHARED/silent"
	until "$@"; do
		((SECONDS < deadline)) || fail "waited in vain for: $*"
		# Starting "sleep" would keep a guest busy.
		read -rt 0.02 <>"$SHARED/silent" || true
	done
}

# note_failure LINE COMMAND STATUS...: the shell drops the status of "$(COMMAND)" in an argument. So
# the failure of a command that writes to a pipe is kept in a file, unless the pipe's reader had had
# enough or a last grep found no match.
note_failure() {
	local statuses=" ${*:3} "

	echo "line $1: $2 failed" >&2
	[[ $2 != grep\ * ]] || statuses=${statuses% 1 }
	[[ ! -p /dev/stdout || $statuses =~ ^(\ (0|141))*\ ?$ ]] || : >"$failure_mark"
}

# run_one FUNCTION FOLDER
run_one() (
	set -eE -o pipefail
	failure_mark=$SHARED/${2:-$1}.failed
	trap 'note_failure "$LINENO" "$BASH_COMMAND" "${PIPESTATUS[@]}"' ERR
	mkdir "$SHARED/${2:-$1}"
	cd "$SHARED/${2:-$1}"
	"$1"
	[[ ! -e $failure_mark ]] || fail "a command above failed, though the test went on"
)

# SPT_TESTS, a regular expression, picks tests by name.
run_tests() {
	local tests name status

	mapfile -t tests < <(compgen -A function test_ | grep -E "${SPT_TESTS:-.}")
	ktap_print_header
	ktap_set_plan "${#tests[@]}"
	for name in "${tests[@]}"; do
		run_one "$name" >"$SHARED/log" 2>&1 </dev/null
		status=$?
		if ((status == 0)); then
			ktap_test_pass "${name#test_}"
		elif ((status == KSFT_SKIP)) && [[ -e $SHARED/skip-reason ]]; then
			ktap_test_skip "${name#test_}: $(<"$SHARED/skip-reason")"
		else
			tail -60 "$SHARED/log" | sed 's/^/# /'
			ktap_test_fail "${name#test_}"
		fi
		rm -f "$SHARED/skip-reason"
		[[ ! -s $SHARED/notes ]] || { cat "$SHARED/notes" && : >"$SHARED/notes"; }
	done
	ktap_finished
}
