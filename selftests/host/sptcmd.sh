#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# sptarchive, and the arguments of sptcmd and sptdump. guest/clients.sh traces with those.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

test_archive_has_each_file_once() {
	echo one >"a b"
	echo two >"c d"
	ln -s /bin/true link
	printf '%s\n' "meta mtc_freq 0" "1.5 7 1000 400000 0 1000	$PWD/a b" \
		"1.6 8 2000 400000 0 1000	$PWD/a b" "1.7 8 2000 500000 0 1000	$PWD/c_d" \
		"0.0 9 3000 600000 00000000 4096 	$PWD/link" >"my run.sideband"
	sptarchive "my run"
	expect_equal "$(tar tzf "my run.tar.gz" | wc -l)" 4
	expect_equal "$(stat -c %a "my run.tar.gz")" 600
	mkdir code
	tar xzf "my run.tar.gz" -C code
	expect_same "code/my run.sideband" "my run.sideband"
	expect_same "code/$PWD/a b" "a b"
	expect_same "code/$PWD/c d" "c d"
	[[ ! -L code/$PWD/link ]]
	expect_same "code/$PWD/link" /bin/true
}

test_archive_names_what_is_missing() {
	expect_status 1 sptarchive
	expect_match err 'cannot read ptout.sideband'
	[[ ! -e ptout.tar.gz ]]

	echo text >./--version
	printf '%s\n' "1.5 7 1000 400000 0 1000	/gone" "1.6 7 1000 500000 0 1000	--version" >ptout.sideband
	expect_status 1 sptarchive
	expect_match err '/gone is gone'
	expect_equal "$(tar tzf ptout.tar.gz | paste -s)" "ptout.sideband	--version"
}

test_wrong_usage() {
	local name

	for name in sptcmd sptdump sptarchive; do
		expect_status 0 $name --help
		expect_match out "^Usage: $name"
		expect_status 1 $name --nonsense
	done
	expect_status 1 sptcmd --filter schedule true
	expect_match err 'START,END'
	expect_status 1 sptcmd -F 1,2 -S 3,4 -F 5,6 true
	expect_match err 'only 2 ranges'
}

run_tests
