#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt diff and spt export, on a trace with the kernel's code in it.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"

step_kernel() {
	insmod "$SPT_MODULE"
	spt record --buffer-size 1M -o user -- "$PROGRAMS/branchy" 1 threads
	spt record --buffer-size 8M -o both -u -k -- "$PROGRAMS/branchy" 2 threads
}

check_kernel() {
	expect_status 0 spt diff user both
	expect_match err 'no difference.* in 4 threads'
	expect_status 1 spt diff --system user both
	spt export --format=folded both >folded
	expect_match folded ';main;scene_threads;.*;entry_SYSCALL_64.*;do_syscall_64;'
	spt export --format=perf both
	perf script -i spt.perf -F ip,dso >samples
	expect_match samples '^ *ffffffff[0-9a-f]{8} \(\[kernel.kallsyms\]\)'
	expect_match samples '/branchy\)'
}

add_guest 6.12 --kernel 6.12 -- kernel
run_tests
