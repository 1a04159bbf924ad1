#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt as a person meets it: on a terminal, with the flags of its other commands, and with mistakes.
# shellcheck disable=SC2016 # the pager's shell expands these
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/branchy.sh
. "$TOP/selftests/branchy.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/ntrace.sh
. "$TOP/selftests/ntrace.sh"

ESCAPE=$'\e'
LISTINGS=(decode 'decode --show=branches' report 'explain quick' packets 'diff good.data spt.data')

unset LESS NO_COLOR SUDO_UID
export TERM=xterm PAGER='cat >paged'

use_captures() {
	[[ -e $SHARED/spt.data ]] || (cd "$SHARED" && branchy good.data 1 judge && branchy spt.data 9 judge)
	ln -s "$SHARED"/{good,spt}.data .
}

# on_terminal COMMAND-LINE: leaves what the terminal got in "screen", and the status in $status.
on_terminal() {
	rm -f paged
	status=0
	SHELL=/bin/bash timeout 120 script -qec "$1" /dev/null >raw || status=$?
	sed 's/\r$//' raw >screen
}

test_pager_gets_what_a_pipe_does() {
	local listing piped_status

	use_captures
	for listing in "${LISTINGS[@]}"; do
		on_terminal "spt $listing 2>err | cat >piped; exit \$PIPESTATUS"
		[[ ! -e paged && ! -s screen ]]
		expect_no_match piped "$ESCAPE"
		piped_status=$status
		on_terminal "NO_COLOR=1 spt $listing 2>err"
		expect_same piped paged
		expect_equal "$status" "$piped_status"
	done
}

test_what_is_not_paged() {
	local command

	use_captures
	for command in 'spt stat' 'spt decode --last 3' 'spt packets --count' 'spt decode absent' \
		'spt diff spt.data spt.data' 'PAGER= spt report' 'TERM=dumb spt report'; do
		on_terminal "$command"
		[[ ! -e paged && -s screen ]] || fail "$command was paged"
	done
	expect_no_match screen "$ESCAPE\[1m"
}

test_messages_follow_the_results_into_the_pager() {
	use_captures
	on_terminal 'spt report'
	expect_match <(tail -1 paged) '^spt: decoded 100.0%'
}

test_choice_of_pager() {
	use_captures
	mkdir bin
	printf '%s\n' '#!/bin/sh' 'echo "less has $LESS, $LESSSECURE"' 'cat >/dev/null' >bin/less
	chmod +x bin/less
	on_terminal 'unset PAGER; PATH=$PWD/bin:$PATH spt report'
	expect_match screen 'less has -R -FX, $'
	on_terminal 'LESS=S SUDO_UID=1 PAGER=bin/less spt report'
	expect_match screen 'less has -R S, 1$'
	on_terminal 'PAGER=no-such-pager spt report'
	expect_match screen 'no-such-pager.*not found'
	expect_match screen ' judge '
}

# The listing is far longer than a pipe holds.
test_end_of_the_pager() {
	use_captures
	on_terminal 'PAGER="head -1" spt decode --show=insns'
	expect_no_match screen 'error|spt: decoded'
	# Ctrl-C, after which the pager has more to do.
	on_terminal 'PAGER="read line; kill -INT \$PPID; cat >/dev/null; echo pager" spt decode --show=insns; echo "shell $?"'
	expect_match <(paste -sd ' ' screen) 'pager shell (130|1)$'
}

test_colour() {
	use_captures
	cp -rL spt.data damaged
	damage_end damaged
	on_terminal 'spt decode damaged 2>err'
	expect_match paged "^$ESCAPE\[1m# .*FUNCTION"
	expect_match paged "^$ESCAPE\[2m .*$ESCAPE\[31m\[gap: damaged stream\]$ESCAPE\[m$"
	spt decode damaged >plain
	sed "s/$ESCAPE\[[0-9]*m//g" paged | cmp - plain
	on_terminal 'spt diff good.data spt.data'
	expect_match paged "^$ESCAPE\[32m\+ branchy.* goes on in"
	on_terminal 'spt report --json 2>err'
	expect_no_match paged "$ESCAPE"
}

# Each look at the clock takes a second, so every decode is a long one. The sanitizers would not
# have a library before theirs.
test_progress() {
	local slowly="LD_PRELOAD=./clock.so ${TOP@Q}/build/spt" command

	echo 'int clock_gettime(int id, long *time) { static long now; time[0] = ++now; return time[1] = 0; }' |
		cc -shared -fPIC -xc -o clock.so -
	branchy spt.data 600000 calls
	for command in report 'explain quick' 'decode --last 1' 'export --format=html' stat 'packets --count'; do
		on_terminal "$slowly $command"
		expect_match screen 'spt: (decoding|counting): [0-9]+%'
	done
	for command in 'decode --show=ips --time ,3ms' 'report | cat' 'report 2>&1 >out | cat'; do
		PAGER='grep -a %' on_terminal "$slowly $command"
		expect_no_match screen 'spt: decoding'
	done
}

test_flags_of_other_commands() {
	local pid

	use_captures
	pid=$(sed -n 's/^exec .* pid=\([0-9]*\) .*/\1/p' good.data/sideband)
	spt report --pid "$pid" good.data >expected
	spt report -p "$pid" -i good.data >out
	expect_same expected out
	expect_status 2 spt report -i good.data spt.data
	expect_status 1 spt stat -C 0
	expect_match err 'leave out --cpu'
	expect_status 1 spt stat --cpus 0
	expect_match err 'leave out --cpu'
	spt explain quick spt.data >expected
	spt explain --function quick spt.data >out
	expect_same expected out
	expect_status 125 spt record --source=Emulator --timing=TSC -e sched:sched_wakeup -- true
	expect_match err '--event needs trace hardware'
}

test_diff_of_raw_ntrace() {
	assemble rv64gc <<<'.org 0x100; .type main, @function; main: c.beqz a0, 1f; c.nop; 1: c.nop; c.nop; .size main, 8'
	{ start 0x100 && stop 2 3; } >taken
	{ start 0x100 && stop 3 2; } >not-taken
	expect_status 1 spt diff --elf program --ntrace taken --ntrace not-taken
	expect_match out '^\+ .* does not take the branch'
}

test_mistakes() {
	use_captures
	expect_status 2 spt decode --strict=yes
	expect_match err '--strict takes no value'
	expect_status 2 spt decode --strict -xy
	expect_match err 'unknown option -x;'
	expect_status 2 spt record -e intel_pt//u -- true
	expect_match err 'the trace itself needs none'
	expect_status 1 spt decode --function absent
	expect_match err 'error: nothing in spt.data passes the filters$'
}

test_kinds_of_far_branches() {
	build_case "$TOP/selftests/cases/far-branches.case"
	expect_equal "$(spt decode --show=branches | awk '/^ .* => / && $3 != "start" { print $3 }' | xargs)" \
		'call syscall sysret int iret far-call far-ret far-jmp return async'
}

test_call_of_a_null_pointer() {
	cc -xc -o flaky - <<<'void (*handler)(void); int main(void) { handler(); }'
	ulimit -c 0
	expect_status 139 spt record --source=emulator -- ./flaky
	spt decode --last 1 >last
	expect_match last '\[SIGSEGV: 0 .*no code there\]'
}

run_tests
