#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Finding the vmlinux or the .ko that has the lines of a kernel's code. The traces are scripted;
# guest/stacks.sh and full/kernel-views.sh compare the lines of real ones with llvm-symbolizer's.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"

ID=00112233445566778899aabbccddeeff00112233

# script_code PATH: a capture whose code is a copy of PATH's memory. Of the source, lines 1, 3 and 2 run.
script_code() {
	build_case "$TOP/selftests/cases/kernel-call.case"
	sed -i '/^mmap/d' spt.data/sideband
	echo "kernel time=0 address=$CASE_ADDRESS length=0x100 offset=0x1000 path=$1 code=program" \
		"build_id=$ID" >>spt.data/sideband
	grep . code >driver.s
	as -g -o driver.o driver.s
}

# link_to FILE LD-OPTION...
link_to() {
	mkdir -p "$(dirname "$1")"
	ld --build-id=0x$ID -o "$1" "${@:2}" driver.o
}

# Where it was before KASLR moved it.
link_kernel() {
	link_to "$1" -e 0 -Ttext=0xffffffff81000000 "${@:2}"
}

# expect_lines LINES OPTION...
expect_lines() {
	expect_status 0 spt decode --show=insns --source "${@:2}"
	expect_equal "$(sed -n 's/.*driver\.s://p' out | xargs)" "$1"
}

test_vmlinux_is_found_by_its_build_id() {
	script_code '[kernel]'
	expect_lines ''
	expect_match err '\[kernel\] lacks lines: install its debug package, or give --vmlinux'
	link_kernel 'my [build]/vmlinux'
	expect_lines '1 3 2' --vmlinux 'my [build]/vmlinux'
	expect_lines '1 3 2' --symfs 'my [build]'
	link_kernel root/usr/lib/debug/boot/vmlinux-1 --build-id=0x11
	link_kernel root/usr/lib/debug/boot/vmlinux-2
	expect_lines '1 3 2' --symfs root
	link_kernel vmlinux
	expect_lines '1 3 2'
	expect_no_match err lacks
}

test_module_is_found_in_its_build_folder_or_installed() {
	script_code '[my_driver]'
	link_to build/drivers/my-driver.ko -r
	printf 'drivers/other.o\r\n\ndrivers/my-driver.o\r\n' >build/modules.order
	expect_lines '1 3 2' --symfs build
	link_to root/lib/modules/6.12/extra/my-driver.ko -r
	xz root/lib/modules/6.12/extra/my-driver.ko
	expect_lines '1 3 2' --symfs root
}

test_files_that_do_not_fit_are_named() {
	script_code '[driver]'
	link_to driver.ko -r --build-id=0x11
	expect_lines ''
	expect_match err "driver.ko is from another build; supply the one with the build ID $ID"
	link_to driver.ko -r --strip-debug
	expect_lines ''
	expect_match err 'driver.ko has no DWARF'
	# Without a build ID, only the places of the functions tell.
	sed -i 's/ build_id=.*//' spt.data/sideband
	link_to driver.ko -r
	expect_lines '1 3 2' --symfs .
	expect_match err 'warning: the capture has no build ID for \[driver\]'
	sed -i 's/sysretq/nop; &/' driver.s
	as -g -o driver.o driver.s
	link_to driver.ko -r
	expect_lines '' --symfs .
	expect_match err 'its functions are not where they ran'
}

test_debuginfod() {
	script_code '[kernel]'
	export DEBUGINFOD_URLS=file://$PWD/served DEBUGINFOD_CACHE_PATH=$PWD/cache
	link_kernel served/buildid/$ID/debuginfo
	expect_lines '1 3 2'
	rm -r cache
	link_kernel served/buildid/$ID/debuginfo --build-id=0x11
	expect_lines ''
	expect_match err 'debuginfo is from another build'
}

run_tests
