# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Makes simple-pt's files from emulated runs, after lib.sh and emulator.sh.

# The emulator's clocks, as sptsideband.py would put them.
meta_lines() {
	printf 'meta %s\n' 'family 6' 'model 94' 'stepping 3' 'tsc_ratio 1 40' 'nom_freq 10' 'mtc_freq 4'
}

# mapping_line FORM PID CR3 ADDRESS OFFSET LENGTH PATH: FORM is "early" for what was mapped before
# the trace, "old" for a line without a length, or else the line's time.
mapping_line() {
	case $1 in
	early) printf '0.0 %d %s %x %08x %d \t%s\n' "${@:2}" ;;
	old) printf '812.000137 %d %s %x %d\t%s\n' "${@:2:4}" "$7" ;;
	*) printf '%s %d %s %x %d %x\t%s\n' "$@" ;;
	esac
}

# mapping_lines FORM PID CR3 [REGEX]: a line for each of spt.data's mappings whose path matches.
mapping_lines() {
	local address length offset path

	sed -n 's/^mmap .* address=\(\S*\) length=\(\S*\) offset=\(\S*\) path=\(\/\S*\).*/\1 \2 \3 \4/p' \
		spt.data/sideband | grep -E "${4:-.}" | while read -r address length offset path; do
		mapping_line "$1" "$2" "$3" "$address" "$offset" "$length" "$path"
	done
}

# make_ptout FORM COMMAND...: leaves ptout.0, ptout.sideband, and libipt's addresses in "expected".
make_ptout() {
	record -- "${@:2}" >/dev/null
	cp spt.data/*.trace ptout.0
	"$TOOLS/libipt-decode" spt.data "$(streams)" >expected
	{
		meta_lines
		mapping_lines "$1" 4711 1a2b4000
	} >ptout.sideband
}

# with_page_table CR3 <STREAM: adds a PIP to each PSB+, as a trace that includes the kernel has.
with_page_table() {
	local payload=$((0x$1 >> 5 << 1)) packet='\x02\x43' byte

	for byte in 0 1 2 3 4 5; do
		packet+=$(printf '\\x%02x' $((payload >> 8 * byte & 0xff)))
	done
	LC_ALL=C sed "s/\(\x02\x82\)\{8\}/&$packet/g"
}

# expect_decoded INPUT...: to the addresses in "expected", without a gap.
expect_decoded() {
	expect_status 0 spt decode --strict --show=ips "$@"
	expect_same expected out
}
