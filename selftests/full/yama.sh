#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The software source under each value of kernel.yama.ptrace_scope. Setting it takes a guest.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"

REQUESTS=/tmp/public/requests-static
NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)
RECORD=(/tmp/public/spt record --source=software)

# The project's folder may be closed to others.
prepare_guest() {
	install -D -t /tmp/public "$BUILD/spt" "$PROGRAMS/requests-static"
}

set_scope() {
	echo "$1" >/proc/sys/kernel/yama/ptrace_scope
}

expect_handle_calls() {
	expect_equal "$(spt decode --strict | grep -c ' handle()')" "$1"
}

# The tracer is no ancestor of the command, nor of the command's children.
step_descendants_only() {
	set_scope 1
	"${NOBODY[@]}" "${RECORD[@]}" -o /tmp/nobodys -- sh -c "$REQUESTS 3; $REQUESTS 4"
	mv /tmp/nobodys spt.data
	mkdir -m 777 /tmp/gate
	"${NOBODY[@]}" $REQUESTS +/tmp/gate/ready @/tmp/gate/go &
	wait_for test -e /tmp/gate/ready
	expect_status 125 "${NOBODY[@]}" "${RECORD[@]}" -o /tmp/nobodys -p $!
	: >/tmp/gate/go
	wait $!
}

check_descendants_only() {
	expect_handle_calls 7
	expect_match err 'cannot attach to [0-9]+: Operation not permitted; run spt as root'
}

step_root_only() {
	set_scope 2
	expect_status 125 "${NOBODY[@]}" "${RECORD[@]}" -o /tmp/nobodys -- $REQUESTS 5
	"${RECORD[@]}" -- $REQUESTS 5
}

check_root_only() {
	expect_match err 'ptrace is forbidden here .* kernel.yama.ptrace_scope'
	expect_handle_calls 5
}

# This value cannot be changed again, so it comes last.
step_nobody_at_all() {
	set_scope 3
	expect_status 125 "${RECORD[@]}" -- $REQUESTS +ran
	expect_match err 'ptrace is forbidden here .* kernel.yama.ptrace_scope'
	[[ ! -e ran ]]
}

add_guest 6.12 --kernel 6.12 -- descendants_only root_only nobody_at_all
run_tests
