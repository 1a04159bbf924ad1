#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# scripts/vm itself.
# shellcheck disable=SC2016 # the guest expands these
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

VM=$TOP/scripts/vm

# One boot, from a copy of the project whose path is as awkward as can be.
test_runs_a_command() {
	local odd=$'it\'s "$odd" \\ \n\xff' here=$PWD

	outside=$(mktemp -d /tmp/spt-test.XXXXXX)
	trap 'rm -rf "$outside"' EXIT
	project="$outside/a b,c's"
	mkdir -p "$project/build"
	cp -a "$TOP"/{Kbuild,Makefile,include,kernel,scripts,selftests,user} "$project"
	cp -a "$TOP"/build/user "$project/build"
	cp "$PROGRAMS/exchange-flags-static" "$project/build"
	head -c 300000 /dev/urandom >"$project/build/noise"

	expect_status 42 "$project/scripts/vm" --cpu goldmont --cpus 3 --append spt.marker \
		--console "the,console" --log "the,log" -- bash -ec '
		cat build/noise >/dev/stdout
		printf %s "$1" >/dev/stderr
		echo "<0>kernel noise" >/dev/kmsg
		sleep 1000 &
		exec >build/facts
		echo "$(id -u) $(nproc) $PWD"
		command -v spt
		touch Makefile 2>/dev/null || echo "read-only"
		touch /tmp/file
		modprobe msr
		insmod "$SPT_MODULE"
		cat /sys/devices/intel_pt/caps/payloads_lip /sys/kernel/tracing/current_tracer
		grep -o spt.marker /proc/cmdline
		ls /sys/class/net
		build/exchange-flags-static
		exit 42' - "$odd"
	expect_same out "$project/build/noise"
	expect_equal "$(<err)" "$odd"
	expect_equal "$(<"$project/build/facts")" "$(printf '%s\n' "0 3 $project" \
		"$project/build/spt" read-only 1 nop spt.marker lo "$("$PROGRAMS/exchange-flags-static")")"
	expect_match "$here/the,console" 'kernel noise'
	expect_match "$here/the,log/summary" '^gp 0$'
}

test_reports_a_crash() {
	expect_status 125 "$VM" --cpu no-pt -- sh -c 'grep -c intel_pt /proc/cpuinfo
		until [ -s /job/stdout ]; do sleep 0.1; done
		echo c >/proc/sysrq-trigger'
	expect_equal "$(<out)" 0
	expect_match err 'Kernel panic.*sysrq'
	expect_match err "error: the guest's kernel crashed"
}

test_reports_a_hang() {
	expect_status 125 "$VM" --timeout 1 -- sleep 1000
	expect_match err 'still running after 1 second'
}

test_prints_the_headers_folder() {
	expect_status 0 "$VM" --kernel 6.12 --print-kdir
	expect_match "$(<out)/include/generated/utsrelease.h" '"6\.12\.'
}

test_refuses_wrong_usage() {
	local option

	for option in --arch=mips --kernel=5.4 --cpu=zen --cpus=0 --timeout=soon; do
		expect_status 2 "$VM" "$option" -- true
		expect_match err "error: .*${option#*=}"
	done
	expect_status 2 "$VM" --unknown -- true
	expect_status 2 "$VM"
}

# in_cache SCRIPT: runs it with the cache's functions, on a cache in this folder, whose
# own path may have spaces.
in_cache() {
	SPT_CACHE=/proc/$BASHPID/cwd/cache bash -ec '. "$0/scripts/lib.sh"; . selftests/rig/cache.sh; '"$1" "$TOP"
}

test_cache_makes_a_thing_once() {
	local script='maker() { echo made >>"$SPT_CACHE/runs"; sleep 0.3; touch "$1/thing"; }
		cached "$SPT_CACHE/entry" maker; ls "$SPT_CACHE/entry"'

	in_cache "$script" >first &
	in_cache "$script" >second
	wait $!
	expect_equal "$(cat cache/runs first second)" $'made\nthing\nthing'
}

test_cache_forgets_an_interrupted_build() {
	expect_status 137 in_cache 'maker() { touch "$1/half"; kill -KILL $BASHPID; }
		cached "$SPT_CACHE/entry" maker'
	in_cache 'maker() { touch "$1/whole"; }; cached "$SPT_CACHE/entry" maker'
	expect_equal "$(ls cache/entry)" whole
}

run_tests
