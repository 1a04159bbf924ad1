#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The end of a trace: --last, and what --log and --vmcore make of files. guest/crash.sh has real crashes.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

LOG=$TOP/selftests/samples/console/console.txt

# record_inlined [ARGUMENT]
record_inlined() {
	ulimit -c 0
	spt record --source=emulator -- "$PROGRAMS/inlined-static" "$@" 2>/dev/null || true
}

test_last_is_the_end_of_the_listing() {
	record_inlined
	spt decode --show=branches | grep -v ' start \| async ' | tail -n 700 >whole
	spt decode --show=branches --last 700 | grep -v '^#\| start \| async ' >last
	expect_same whole last
	spt decode --show=ips >whole
	spt decode --show=ips --last 1000000 >last
	expect_same whole last
	spt decode --show=ips --last 30 >last
	(($(wc -l <last) >= 30 && $(wc -l <last) < 60))
	tail -n "$(wc -l <last)" whole | cmp - last
	spt decode --last 3 >last
	expect_no_match last 'never resumed'
	expect_status 2 spt decode --last 0
	expect_status 2 spt decode --last 1 --depth 1
}

# --strict lists all of a trace. Otherwise only its end is decoded, or for a backtrace its calls.
test_long_trace_ends_the_same() {
	local ending show count

	ulimit -c 0
	cat >long.c <<-'EOF'
		#include <stdlib.h>
		static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
		int main(int argc, char **argv)
		{
			static int numbers[30000];

			for (int i = 0; i < 30000; i++)
				numbers[i] = rand();
			qsort(numbers, 30000, sizeof(int), order);
			qsort(numbers, 2, sizeof(int), argc > 1 ? NULL : order);
		}
	EOF
	cc -g -static -o long long.c
	for ending in '' crash; do
		spt record --source=emulator -- ./long $ending || [[ $ending ]]
		for show in calls:20 ips:2000000; do
			count=${show#*:}
			spt decode --strict --show="${show%:*}" --last "$count" >whole 2>whole.err
			expect_status 0 spt decode --show="${show%:*}" --last "$count"
			expect_same whole out
			[[ $ending || $count != 20 ]] || expect_match err 'decoded 100.0% of 1[0-9.]+ kB'
		done
	done
	spt decode --last 1 >out
	expect_match out '^#[0-9]+ .* main\+.*long.c:10$'
}

test_program_that_crashed() {
	local address

	record_inlined crash
	address=$(objdump -d --disassemble=store "$PROGRAMS/inlined-static" | sed -n 's/^ *\([0-9a-f]*\):.*,(%rdi)$/\1/p')
	spt decode --last 4 --source >last
	expect_equal "$(grep -c 'store()' last)" 4
	expect_match last "\[SIGSEGV: $address store: mov .*  @ .*inlined.c:7\]$"
	# A capture need not say how its processes ended.
	sed -i '/^status/d' spt.data/sideband
	sed -i '/^totals/d' spt.data/manifest
	spt decode --last 4 >last
	expect_match last "\[never resumed: $address store: mov "
}

# The flow comes to store() six times, and only the last one counts.
test_crash_record_ends_the_listing() {
	record_inlined
	sed -i 's/cpu=-1/cpu=0/' spt.data/manifest
	cp spt.data/manifest plain
	echo "crash cpu=0 address=0x$(nm "$PROGRAMS/inlined-static" | sed -n 's/ t store$//p') cause=panic" >>spt.data/manifest
	spt decode --last 100 >last
	expect_equal "$(grep -c 'store()' last)" 6
	expect_match last '\[panic: [0-9a-f]+ store\]$'
	expect_no_match last ' exit\('
	cat plain - >spt.data/manifest <<<'crash cpu=0 address=0x1 cause=oops'
	expect_status 0 spt decode --last 1
	expect_match err 'the crash was at 0x1 on CPU 0, but'
}

# Every release must read the lines that any module has printed.
test_stored_log() {
	grep -o '<pt [^>]* 0 [^>]*>[^<]*' "$LOG" | cut -d'>' -f2 | base64 -d >raw
	spt packets --count --pt raw >expected
	spt packets --count --log "$LOG" --stream cpu0 >counts
	expect_same expected counts
	iconv -t UTF-16 "$LOG" | spt packets --count --log - --stream cpu0 >counts
	expect_same expected counts
}

test_a_log_with_another_copy_of_the_kernel() {
	local kept

	spt stat --log "$LOG" >out 2>err || true
	kept=$(grep -om1 'kernel-[0-9a-f]*' err)
	mkdir other
	echo 'spt-capture version=1' >other/manifest
	echo 'kernel time=0 address=0xffffffff8c200000 length=1 offset=0' >other/sideband
	expect_status 1 spt stat --log "$LOG" other
	expect_match err "warning: other is not named $kept"
	mv other "$kept"
	expect_status 1 spt stat --log "$LOG" "$kept"
	expect_match err 'no code at this address'
	expect_no_match err 'is not named'
}

test_logs_that_hold_no_trace() {
	expect_status 1 spt decode --log absent
	expect_match err 'cannot read absent: No such file'
	echo 'Kernel panic' >log
	expect_status 1 spt decode --log log
	expect_match err "log has no line 'PT DUMP START'.*print_panic_psbs"
	printf '\nPT DUMP START OFF 1f0 CPU 0 BUF 0000\nAoICggKC\nPT DUMP END 0\n' >log
	expect_status 1 spt decode --log log
	expect_match err 'log:2: no line of trace is intact.*base64log.py'
	grep -v 'PT DUMP' "$LOG" >log
	expect_status 1 spt decode --log log
	expect_match err "no line 'PT DUMP START' or 'PT DUMP END' of this dump is intact"
	truncate -s 257M log
	expect_status 1 spt decode --log log
	expect_match err 'log is over the limit of 256 MiB'
	expect_status 1 spt decode --log "$LOG"
	expect_match err "where 'spt start' keeps the kernel's code.*--vmlinux"
	expect_status 2 spt decode --dump 1
}

test_file_that_is_no_crash_dump() {
	expect_status 1 spt dump --vmcore "$LOG"
	expect_match err 'console.txt is not a crash dump'
	[[ ! -e spt.data && ! -e spt.data.partial ]]
}

run_tests
