#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What a new user meets: spt selftest, and each reason why the module cannot trace.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"

prepare_guest() {
	insmod "$SPT_MODULE"
}

step_selftest() {
	spt selftest >report || fail "$(<report)"
}

check_selftest() {
	expect_match report '^module: under test$'
	expect_match report "^${PASSES[$guest]} of ${PASSES[$guest]} passed$"
}

step_selftest_through_perf() {
	spt selftest --source=perf >report || fail "$(<report)"
	expect_match report '^7 of 7 passed$'
}

# expect_blocker REGEX COMMAND...: the command is spt, and both "info" and "record" must say so.
expect_blocker() {
	"${@:2}" info >shown || true
	expect_match shown "^(module: unavailable|  but not now): .*$1"
	expect_status 125 "${@:2}" record --source=module --buffer-size 1M -a -u -- true
	expect_match err "$1"
}

step_blockers() {
	expect_blocker 'run spt with sudo' setpriv --reuid=65534 --regid=65534 --clear-groups spt
	spt record -o perfs --source=perf --buffer-size 1M -a -u -- "$PROGRAMS/requests-static" +ready @go &
	wait_for test -e ready
	expect_blocker 'tracing for someone else, such as perf.*end that trace first' spt
	: >go
	wait $!

	rmmod simple_pt
	expect_blocker "not loaded; run 'sudo insmod /.*/6\.12.*/simple-pt.ko'$" spt
	cp "$BUILD/spt" .
	expect_blocker "nor built; install linux-headers-6\.12" ./spt
	mkdir module
	sed 's/vermagic=6/vermagic=5/' "$SPT_MODULE" >module/simple-pt.ko
	expect_blocker "built for another kernel, 5\.12.*dkms autoinstall" ./spt

	echo 1 >/sys/module/module/parameters/sig_enforce
	expect_status 1 insmod "$SPT_MODULE"
	expect_blocker "only signed ones.*mokutil --import.*sign-file sha256 spt.key spt.der /.*/simple-pt.ko" spt
	mount -t securityfs securityfs /sys/kernel/security
	echo confidentiality >/sys/kernel/security/lockdown
	expect_blocker 'in lockdown, which forbids tracing: boot with' spt
	rm -r spt module perfs
}

declare -A PASSES=([hybrid]=10 [broadwell]=5 [goldmont]=9)

add_guest hybrid --kernel 6.12 --cpu hybrid -- +selftest blockers
if [[ ${SPT_FULL:-} ]]; then
	add_guest broadwell --cpu broadwell -- selftest
	add_guest goldmont --cpu goldmont -- selftest selftest_through_perf
fi
run_tests
