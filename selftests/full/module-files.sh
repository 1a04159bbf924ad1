#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A console log of crashes in modules that came after "spt start". The machine survives them, so
# "spt dump" gets the same trace with the modules' code as it was in memory.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/crasher.sh
. "$TOP/selftests/crasher.sh"

step_reload() {
	echo 20 >/sys/module/simple_pt/parameters/print_panic_psbs
	rmmod crasher
	rename_crasher earlier outworn
	rename_crasher crasher witness
	rename_crasher initial witness
	cp /run/results/*.ko .
	insmod earlier.ko
	spt start -k -C 0 --timing=tsc --buffer-size 256K --crash-dir /run/results/kept
	cat /sys/module/earlier/sections/.text >/run/results/places
	rmmod earlier
	insmod crasher.ko
	cat /sys/module/crasher/sections/.text >>/run/results/places
	crash patched
	spt dump -o /run/results/live-crasher
	taskset -c 0 insmod initial.ko at_init=patched || true
	spt dump -o /run/results/live-initial
}

check_stale_code_is_refused() {
	local build log

	# Where the kernel picks the place at random, it need not be the same.
	[[ $guest != 6.1 ]] || expect_equal "$(uniq places | wc -l)" 1
	build=$(readelf -n crasher.ko | sed -n 's/.*Build ID: //p')
	grep -av 'PT DUMP MODULE' console >unlisted
	for log in unlisted console; do
		expect_status 1 spt decode --strict --log $log --dump 1 kept
		expect_no_match out 'outworn|earlier'
		expect_match out ' (ksys_write|vfs_write|proc_reg_write)'
	done
	expect_match err "module crasher .*$build.* was loaded after.*--elf"
}

# Prints the branches that begin in MODULE's functions. The kernel makes its thunks against Indirect
# Target Selection one by one, so a file leads to another.
branches_from() {
	local functions

	functions=$(nm "$1.ko" | awk '$2 ~ /^[tT]$/ { print $3 }' | paste -sd '|')
	spt decode --show=branches "${@:2}" 2>err |
		sed -nE "s/.* ([a-z-]+) +([0-9a-f]{16}) ($functions)(\\+0x[0-9a-f]+)? +=> +([0-9a-f]+) ([^ ]*).*/\\1 \\2 \\5 \\6/p" |
		sed -E 's/[0-9a-f]+ __x86_indirect_its_thunk.*/thunk/' | grep -v ^async | tail -n 40
}

# expect_as_in_memory MODULE DUMP FILE...
expect_as_in_memory() {
	local files=("${@:3}")

	branches_from "$1" --log console --dump "$2" "${files[@]/#/--elf=}" kept >rebuilt
	expect_no_match err "gap.*\\[($1|freed)\\]|module $1 "
	branches_from "$1" "live-$1" >live
	expect_match live ' witness$'
	expect_same live rebuilt
}

check_file_gives_the_code() {
	expect_as_in_memory crasher 1 crasher.ko
	expect_match <(story --log console --dump 1 --elf crasher.ko kept) \
		'witness witness dereference_null oops:dereference_null$'
}

check_crash_in_init() {
	xz -c initial.ko >initial.ko.xz
	expect_as_in_memory initial 2 crasher.ko initial.ko.xz
	spt decode --log console --elf initial.ko kept >calls
	expect_match calls ' (initial_init|init_module)\(\)'
}

test_6_1_another_build_is_refused() {
	crash_guest 6.1
	printf '\4\0\0\0\24\0\0\0\3\0\0\0GNU\0%020d' 0 >note
	objcopy --update-section .note.gnu.build-id=note crasher.ko rebuilt.ko
	expect_status 1 spt decode --log console --elf rebuilt.ko kept
	expect_match err 'rebuilt.ko has the build ID 3030.*but the crasher that ran had'
	grep -av 'PT DUMP PATCHING' console >damaged
	expect_status 1 spt decode --log damaged --elf crasher.ko kept
	expect_match err 'nothing says how the kernel patched crasher.ko'
}

# With retpolines; with thunks against Indirect Target Selection, after 400 days; and with neither.
add_crashing_guest 6.1 --kernel 6.1 -- reload
add_crashing_guest its --kernel 6.12 --cpu cascade-lake --tsc $((400 * 86400 * 2400000000)) -- reload
add_crashing_guest plain --kernel 6.12 --append mitigations=off -- reload
for name in 6.1 its plain; do
	for check in stale_code_is_refused file_gives_the_code crash_in_init; do
		eval "test_${name/./_}_$check() { crash_guest $name; check_$check; }"
	done
done
run_tests
