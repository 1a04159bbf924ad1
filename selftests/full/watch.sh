#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt watch across a suspend. The guest's shared folders do not survive that, so it has a guest of
# its own, which runs from its memory and reports on its console.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# In the guest. suspend_while_watching SPIN
suspend_while_watching() {
	cp build/spt "$1" /run/busybox /tmp
	cd /tmp
	ldd spt /bin/bash | grep -o '/[^ :]*' | xargs cat >/dev/null
	./spt watch -e syscalls:sys_enter_getsid >reports 2>&1 &
	await watching
	echo mem >/sys/power/state
	await 'CPU 1 is online'
	./busybox taskset 2 ./spin-static calls=1
	await 'cpu 1'
	./busybox cat reports >/dev/console
	./busybox sleep 1
	./busybox reboot -f
}

await() {
	until ./busybox grep -qs "$1" reports; do
		./busybox sleep 0.1
	done
}

test_every_cpu_is_watched_after_a_suspend() {
	expect_status 125 "$TOP/scripts/vm" --kernel 6.12 --wake --console console -- bash -ec \
		"$(declare -f suspend_while_watching await); suspend_while_watching \"\$0\"" "$PROGRAMS/spin-static"
	expect_match console 'Z cpu 1 .* syscalls:sys_enter_getsid'
}

run_tests
