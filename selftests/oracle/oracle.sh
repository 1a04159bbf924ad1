# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of call stacks against stack-log.c, after lib.sh and emulator.sh.

# expect_true_stacks NAME COMMAND...: at thousands of instants, 99.9% of the stacks agree, and the
# rest are marked as inferred. A NAME that begins with "go" is that of a Go program.
expect_true_stacks() {
	local plugin=$TOP/build/selftests/oracle/stack-log.so agreed marked wrong

	[[ $1 != go* ]] || plugin+=,go=1
	# A busy host has Go preempt at random places, now and then where no trace could tell two
	# goroutines apart. That may cost a second try, but never excuses a stack without a mark.
	for _ in 1 2 3; do
		QEMU_PLUGIN=$plugin record -- "${@:2}" >/dev/null
		"$TOOLS/compare-stacks" >counts
		read -r agreed marked wrong <counts
		echo "# $1: $agreed stacks agree, $marked do not and are marked, $wrong are wrong" >>"$SHARED/notes"
		((agreed >= 2000 && wrong == 0))
		((marked * 1000 > agreed + marked)) || return 0
		[[ $1 == go* ]]
	done
	return 1
}
