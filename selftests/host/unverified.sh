#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Results that rest on something that spt cannot check say so, and other results do not.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"

CAVEAT='0 gaps, in part from unverified code'

# expect_unverified PATH REASON
expect_unverified() {
	expect_status 0 spt stat
	expect_match err "^spt: warning: the flow through code of $1 is unverified, .*: $2"
	expect_match err "^spt: decoded .* $CAVEAT\$"
	expect_match out '^unverified 1$'
}

expect_verified() {
	expect_status 0 spt stat
	expect_no_match err 'unverified|warning'
	expect_no_match out unverified
}

# with_record TEXT: a capture whose code is at 0x401000, and less than 0x80 bytes long.
with_record() {
	build_case "$TOP/selftests/cases/conditional.case"
	echo "$*" >>spt.data/sideband
}

# mapping_at OFFSET
mapping_at() {
	printf 'mmap time=5 pid=1 tid=1 address=%d length=0x80 offset=%d path=/program code=program' \
		$((CASE_ADDRESS + $1)) $((0x1000 + $1))
}

test_writable_code_that_ran() {
	local format

	with_record "$(mapping_at 0x80) writable=1"
	expect_verified
	with_record "$(mapping_at 0) writable=1"
	expect_unverified /program 'the program could write to it'
	expect_status 0 spt report
	expect_match out "^# .* $CAVEAT\$"
	for format in html perfetto callgrind; do
		spt export --format=$format -o exported
		expect_match exported "$CAVEAT"
	done
}

# The module says whether the pages were written. perf does not.
test_code_that_perf_saw_twice() {
	local header

	for header in source=module 'source=perf arch=aarch64'; do
		with_record "$(mapping_at 0)"
		sed -i "1s/\$/ $header/" spt.data/manifest
		expect_verified
	done
	sed -i '1s/aarch64/x86_64/' spt.data/manifest
	expect_unverified /program 'it was made executable a second time'
	sed -i '$i exec time=5 pid=1 tid=1' spt.data/sideband
	expect_verified
}

test_code_from_a_jitdump() {
	local record="jit time=0 pid=1 tid=1 address=$CASE_ADDRESS length=0x80 offset=0x1000 name=f code=dump"

	with_record "${record/$CASE_ADDRESS/0x900000}"
	cp program spt.data/code/dump
	expect_verified
	with_record "$record"
	sed -i '/^mmap/d' spt.data/sideband
	expect_unverified '\[jit\]' 'its jitdump does not show what the compiler patched'
	sed -i '$s/$/ verified=1/' spt.data/sideband
	expect_verified
}

test_a_patch_without_its_bytes() {
	random_capture 0 1000
	sed -i '/^totals/d' spt.data/manifest
	echo 'patch time=1 address=0' >>spt.data/sideband
	expect_verified
	echo "patch time=$((1 << 50)) address=0" >>spt.data/sideband
	expect_unverified '\[kernel\]' 'the kernel patched itself during the trace'
}

test_code_in_a_segment() {
	local name

	for name in mode-16 mode-32; do
		build_case "$TOP/selftests/cases/$name.case"
		expect_unverified /program '.*takes the base of its segment to be 0'
	done
	# A system call leads to no other segment of the program's.
	sed "s/ljmp.*/int \$0x80/" "$TOP/selftests/cases/mode-32.case" >flat.case
	build_case flat.case
	expect_verified
}

test_an_end_time_that_nothing_confirms() {
	local tscs

	random_capture "$MTC" 20000
	sed -i 's/ checksums=.*//' spt.data/manifest
	expect_verified
	cp "$TRACE" whole
	mapfile -t tscs < <(offsets_of tsc)
	poke "$TRACE" "${tscs[-1]} + 6" 1
	expect_status 0 spt stat
	expect_match err 'most of the time in .* rests on its last TSC packet, which nothing confirms'
	echo "exit time=$((1 << 41)) pid=100 tid=100" >>spt.data/sideband
	expect_verified

	cp whole "$TRACE"
	poke "$TRACE" "${tscs[0]} + 4" 0
	spt stat --pt "$TRACE" >out 2>err || true
	expect_match err 'rests on its first TSC packet'
}

test_lost_sideband() {
	with_record 'lost time=5 cpu=0 count=3'
	expect_status 0 spt stat
	expect_match err 'warning: the recording lost 3 sideband records'
}

run_tests
