# shellcheck shell=bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# For tests of the software source, after lib.sh.

# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

record() {
	timeout 120 spt record --source=software "$@"
}

# Two runs under this take the same path. The tracer refuses rseq, so neither may ask for it.
repeatably() {
	timeout 600 setarch -R env GLIBC_TUNABLES=glibc.pthread.rseq=0 "$@"
}

# shellcheck disable=SC2120 # the capture is optional
expect_no_gaps() {
	expect_equal "$(stat_value gaps "$@")" 0
}

# as_stepped COMMAND...: the first thread's trace, by spt and by libipt, is what single-stepping saw.
as_stepped() {
	local stream status=0

	repeatably "$TOOLS/single-step" stepped "$@" >native || status=$?
	expect_status $status repeatably spt record --source=software -- "$@"
	cmp native out
	stream=$(streams | sort -V | sed -n 1p)
	decode_stream "$stream"
	expect_same stepped "$stream.ips"
}

# as_native COMMAND...: it prints the same when traced, and the trace has no gaps.
as_native() {
	timeout 120 "$@" >native
	expect_status 0 record -- "$@"
	expect_same native out
	expect_no_gaps
}
