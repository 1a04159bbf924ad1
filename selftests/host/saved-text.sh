#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Each kind of text file gives the same result, however an editor or a terminal has saved it.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/sized.sh
. "$TOP/selftests/sized.sh"

# CRLF, a byte-order mark, blank lines, trailing spaces; then all of them.
FORMS=('s/$/\r/' '1s/^/\xef\xbb\xbf/' 's/^/\n \t\n/' 's/$/ \t /')
FORMS+=("${FORMS[3]}; ${FORMS[0]}; ${FORMS[2]}; ${FORMS[1]}")
# Its last byte is no UTF-8.
ODD_NAME=$'Größe 追跡 \xe9'

# expect_same_however_saved FILE REGEX FUNCTION: the function reads FILE in the folder that it is
# given. What it prints must match REGEX.
expect_same_however_saved() {
	local form

	"$3" . >expected
	expect_match expected "$2"
	cp "$1" plain
	for form in "${FORMS[@]}"; do
		LC_ALL=C sed "$form" plain >"$1"
		"$3" . >result
		expect_same expected result
	done
	ln -sfn . "$ODD_NAME"
	"$3" "$ODD_NAME" >result
	expect_same expected result
}

decode_ptout() {
	spt decode --strict "$1/ptout"
}

test_sideband() {
	sized_calls 3
	mv spt.data/cpu0.trace ptout.0
	mv program "$ODD_NAME.exe"
	printf '%s\n' 'meta nom_freq 10' "5.5 7 1000 401000 4096 1000 $ODD_NAME.exe" >ptout.sideband
	expect_same_however_saved ptout.sideband '^ *0.000000032 .* leaf4\(\);' decode_ptout
	: >ptout.sideband
	expect_status 1 spt decode ptout
	expect_match err 'ptout.sideband is empty, so it names no code'
}

last_time() {
	spt decode --strict --tsc --show=insns "$1/ptout" | tail -1
}

# Only with the ratio does an MTC packet tell the time.
test_cpuid() {
	make_capture 0 'print "tma ctc=0 fc=0\nmtc 1"; go(LEAVES); print "mtc 2"; go(MAIN + 2); go(LEAVES)'
	mv spt.data/cpu0.trace ptout.0
	printf '%s\n' 'meta mtc_freq 1' '5.5 7 1000 401000 4096 1000 program' >ptout.sideband
	printf '%s\n' 'TSC ratio: 1 500' 'Family: 6' >ptout.cpuid
	expect_same_however_saved ptout.cpuid '^ *2004 ' last_time
}

list_packets() {
	spt packets --log "$1/console.txt" --stream cpu0 | grep -av console.txt
}

test_console_log() {
	# The one line that describes the dump comes first, right after the byte-order mark.
	sed -n '/PT DUMP END/d; s/^.*PT DUMP START/PT DUMP START/p; /<pt /p' \
		"$TOP/selftests/samples/console/console.txt" | tr -d '\r' >console.txt
	expect_same_however_saved console.txt ' tsc +0xe6a67bf7c$' list_packets
}

# It watches nothing if a line is wrong, and names the first. watch_config_test.c compares the lists.
first_mistake() {
	expect_status 1 spt watch --config "$1/rasd.cfg"
	sed 's/.*rasd.cfg:[0-9]*: //' err
}

test_rasd_cfg() {
	printf '%s\n' '# errors' mce:mce_record 'ras:*' mistake >rasd.cfg
	expect_same_however_saved rasd.cfg "^'mistake' is not SYSTEM:NAME" first_mistake
}

report_kernel() {
	spt report perf.data --kallsyms "$1/kallsyms"
}

test_kallsyms() {
	make_perf_data 0 'perf_sample(ELSEWHERE - LEAVES + 32, 1)'
	printf '%s\n' '40000000 T _stext' $'40000020\tt  first' '40000040 T _etext' >kallsyms
	expect_same_however_saved kallsyms ' first ' report_kernel
}

decode_capture() {
	spt decode --strict "$1/spt.data"
}

test_files_of_a_capture() {
	local file

	sized_events 3
	for file in manifest sideband events; do
		expect_same_however_saved spt.data/$file 'sized-1 .*\[marker: 3\]' decode_capture
	done
}

run_tests
