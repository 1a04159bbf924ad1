#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt watch across a suspend. The guest's shared folders do not survive that, so it has a guest of
# its own, which runs from its memory and reports on its console.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# For BusyBox's shell, whose commands are its own. The first report reads the time zone's file.
# shellcheck disable=SC2016
STEPS='
	await() {
		until grep -qs "$1" reports; do sleep 0.1; done
	}
	cp build/spt "$0" /tmp
	cd /tmp
	cat $(ldd spt | grep -o "/[^ ]*") >/dev/null
	./spt watch -e syscalls:sys_enter_getsid >reports 2>&1 &
	await watching
	taskset 1 ./spin-static calls=1
	await "cpu 0"
	echo mem >/sys/power/state
	await "CPU 1 is online"
	taskset 2 ./spin-static calls=1
	await "cpu 1"
	cat reports >/dev/console
	sleep 1
	echo b >/proc/sysrq-trigger'

test_every_cpu_is_watched_after_a_suspend() {
	expect_status 125 "$TOP/scripts/vm" --kernel 6.12 --wake --append no_console_suspend \
		--console console -- /run/busybox sh -ec "$STEPS" "$PROGRAMS/spin-static"
	expect_match console 'Z cpu 1 .* syscalls:sys_enter_getsid'
}

run_tests
