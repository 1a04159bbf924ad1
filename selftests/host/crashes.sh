#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# "decode --last" after a fatal signal. The program says which thread dies, and its source says where.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/crashes.sh
. "$TOP/selftests/crashes.sh"

ulimit -c 0
CRASHES=$PROGRAMS/crashes-static

# crash HOW WHERE SIGNAL
crash() {
	record -- "$CRASHES" "$1" "$2" >tid || true
	expect_crash "$1" "$3"
}

test_faults() {
	crash store thread SEGV
	expect_match last '\[SIGSEGV: [0-9a-f]+ die\+0x[0-9a-f]+: movl '
	crash bus main BUS
	crash divide thread FPE
	crash illegal child ILL
}

test_failed_assert_shows_the_callers() {
	crash assert thread ABRT
	expect_equal "$(backtrace_names | grep -x 'abort\|__assert_fail\|die\|run\|start_thread' | xargs)" \
		'abort __assert_fail die run start_thread'
	spt decode --last 1 --show=ips >ips 2>err
	expect_no_match ips '[^0-9a-f]'
	expect_match err "crashes-static-$(<tid) took SIGABRT"
}

test_wild_call_shows_who_made_it() {
	crash null child SEGV
	expect_equal "$(backtrace_names | head -2 | xargs)" '[unknown] die'
}

test_smashed_stack() {
	cc -xc -g -static -fno-stack-protector -o program - <<<'void smash(void) {
		((long *)__builtin_frame_address(0))[1] = 0x41414141; }
		void caller(void) { smash(); } int main(void) { caller(); }'
	expect_status 139 record -- ./program
	spt decode --last 2 >last
	expect_equal "$(backtrace_names | head -4 | xargs)" '[unknown] smash caller main'
}

test_handler_that_aborts() {
	crash handler main ABRT
	expect_match last '^#[0-9]+ .* die\+.* interrupted by a signal'
}

test_stack_overflow_is_shown_in_short() {
	crash overflow thread SEGV
	expect_match last '^# +the last 1 frame, [0-9]{4,} more times'
	(($(backtrace_names | wc -l) < 10))
}

test_exit_marks_no_thread() {
	record -- "$CRASHES" exit thread
	spt decode --last 2 >last
	expect_no_match last 'never resumed|SIG|^#[0-9]'
}

# kill_it SIGNAL WHERE: leaves the process's ID in "tid".
kill_it() {
	rm -f tid
	record -- "$CRASHES" wait "$2" >tid &
	wait_for test -s tid
	wait_for grep -q '^State:.*sleeping' "/proc/$(<tid)/status"
	kill -"$1" "$(<tid)"
	wait $! || true
	spt decode --last 2 >last
}

test_kill_from_outside() {
	kill_it KILL ''
	expect_match last "^# crashes-static-$(<tid) took SIGKILL"
	backtrace_names | expect_match /dev/stdin '^die$'
	kill_it TERM ''
	expect_match last "^# crashes-static-$(<tid) took SIGTERM"
	kill_it KILL child
	expect_no_match last '\[SIG'
	expect_match last "^# Process $(<tid) was ended by SIGKILL .* this is crashes-static-$(<tid)\$"
}

test_part_of_the_trace_has_no_crash() {
	record -- "$CRASHES" store >tid || true
	expect_status 0 spt decode --last 2 --time ,2us
	expect_no_match out 'SIG|^#[0-9]'
	expect_match err "thread $(<tid) was ended by SIGSEGV, but none of what is shown leads there"
	truncate -s -20 spt.data/*.trace
	expect_status 1 spt decode --last 2
	expect_no_match out '\[SIG'
	expect_match out '^# .* took SIGSEGV .* as it was last seen'
}

test_riscv() {
	CRASHES=$PROGRAMS/riscv/crashes-static
	crash store thread SEGV
	crash assert main ABRT
}

# expect_abort FRAME...: the backtrace of ./program has these, in this order.
expect_abort() {
	local IFS='|'

	expect_status 134 record -- ./program
	spt decode --last 2 >last
	expect_equal "$(grep -c '\[SIG' last) $(grep -c '^# .* took SIGABRT' last)" '1 1'
	expect_equal "$(backtrace_names | grep -oE "$*" | uniq | paste -sd'|')" "$*"
}

test_uncaught_exception() {
	g++ -xc++ -g -static -o program - <<<'void inner() { throw 1; } void outer() { inner(); }
		int main() { outer(); }'
	expect_abort __cxa_throw inner outer
}

test_panics() {
	rustc -g -Cpanic=abort -o program - <<<'fn deepest() { panic!() } fn middle() { deepest() }
		fn main() { std::thread::spawn(middle).join().unwrap() }'
	expect_abort deepest middle
	cat >program.go <<-'EOF'
		package main
		import "runtime/debug"
		//go:noinline
		func deepest() { panic(1) }
		//go:noinline
		func middle() { deepest() }
		func main() { debug.SetTraceback("crash"); go middle(); select {} }
	EOF
	GOCACHE=$TOP/build/go-cache go build program.go
	expect_abort deepest middle
}

run_tests
