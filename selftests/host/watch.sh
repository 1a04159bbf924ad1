#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What spt watch refuses before it touches the kernel, and its service. ../guest/watch.sh runs it.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_a_bad_file_is_named_with_its_line() {
	printf '# errors\r\nmce:mce_record\r\n\r\nras aer_event\r\n' >'my rasd.cfg'
	expect_status 1 spt watch --config 'my rasd.cfg'
	expect_match err "my rasd.cfg:4: 'ras aer_event' is not SYSTEM:NAME"
	echo mce:mce_record | iconv -t UTF-16 >wide.cfg
	expect_status 1 spt watch --config wide.cfg
	expect_match err 'save it as UTF-8'
	expect_status 1 spt watch --config missing.cfg
	expect_match err 'cannot read missing.cfg'
}

test_usage() {
	expect_status 2 spt watch -e mce_record
	expect_match err "'mce_record' is not SYSTEM:NAME"
	expect_status 2 spt watch mce:mce_record
	expect_match err 'name events with -e'
	expect_status 2 spt watch --max-captures 3
	expect_match err 'need --snapshot'
}

test_installing_the_service_keeps_the_configuration() {
	local root="$PWD/a root"

	make -s -C "$TOP" install-watch DESTDIR="$root" PREFIX=/usr
	expect_match "$root/usr/lib/systemd/system/spt-watch.service" \
		'^ExecStart="/usr/bin/spt" watch --config "/etc/spt/rasd.cfg"'
	expect_same "$root/etc/spt/rasd.cfg" "$TOP/user/record/watch/rasd.cfg"
	echo mce:mce_record >"$root/etc/spt/rasd.cfg"
	make -s -C "$TOP" install-watch DESTDIR="$root" PREFIX=/usr
	expect_equal "$(<"$root/etc/spt/rasd.cfg")" mce:mce_record
}

run_tests
