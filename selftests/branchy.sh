# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests that trace programs/branchy.c, after lib.sh.

BRANCHY=$PROGRAMS/branchy-static
# shellcheck disable=SC2034
CLOSING_TAG='</script><img src=x onerror=window.ran=1>' COMMENT="<!--<script>;&amp; 'x'"

# branchy CAPTURE NUMBER SCENE...: records it under the emulator.
branchy() {
	timeout 300 spt record --source=emulator -o "$1" -- "$BRANCHY" "${@:2}"
}

# line_of COMMENT: its number in the source.
line_of() {
	grep -nF "/* $1 */" "$TOP/selftests/programs/branchy.c" | cut -d: -f1
}

# The number of instructions in a capture of one thread, by libipt.
libipt_count() {
	"$TOOLS/libipt-decode" --count "$1" "$1"/*.trace
}

# late_packet CAPTURE KIND: the offset of the third such packet from the end.
late_packet() {
	echo $(($(spt packets "$1" | awk -v kind="$2" '$2 == kind { print "0x" $1 }' | tail -3 | sed -n 1p)))
}

# damage_end CAPTURE: spoils the trace that follows the third sync point from its end.
damage_end() {
	local stream offset

	stream=$(echo "$1"/*.trace) offset=$(late_packet "$1" psbend)
	printf '\2\377' | dd of="$stream" bs=1 seek=$((offset + 2)) conv=notrunc status=none
	sed -i 's/ checksums=.*//' "$1/manifest"
}
