# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Makes captures from the files in cases/, which cases/README.md describes. Comes after lib.sh.

CASE_ADDRESS=0x401000

# split_case FILE: writes each section to a file of its name.
split_case() {
	touch stream manifest sideband
	awk '/^== / { section = $2; printf "" >section; next }
		section && NF && !/^#/ { print >section }' "$1"
}

# expect_words FILE FILE: line breaks do not matter.
expect_words() {
	expect_equal "$(tr -s ' \t\n' ' ' <"$1")" "$(tr -s ' \t\n' ' ' <"$2")"
}

# Expands psb+, and puts addresses in the place of labels.
resolve_packets() {
	nm program | awk '
		FILENAME == "-" { sub(/^0*/, "0x", $1); address[$3] = $1; next }
		{ sub(/[ \t]*#.*/, "") }
		$2 in address && $1 ~ /^(tip|fup|psb\+)/ { $2 = address[$2] }
		$1 == "psb+" { print "psb\nmode.exec 64-bit\nfup " $2 "\npsbend"; next }
		{ $1 = $1; print }' - packets
}

# build_case FILE: fills the working directory, with the capture in spt.data.
build_case() {
	split_case "$1"
	as -o code.o code
	ld -e 0 -Ttext=$CASE_ADDRESS -o program code.o
	resolve_packets >script
	mkdir -p spt.data/code
	"$TOOLS/libipt-encode" <script >spt.data/case.trace
	cp program spt.data/code
	[[ ! -e events ]] || cp events spt.data
	cat - manifest >spt.data/manifest <<-EOF
		spt-capture version=1
		stream file=case.trace protocol=pt cpu=-1 pid=1 tid=1 mtc_freq=-1 $(<stream)
		size file=case.trace bytes=$(wc -c <spt.data/case.trace)
	EOF
	cat - sideband >spt.data/sideband <<-EOF
		exec time=0 pid=1 tid=1 comm=case
		mmap time=0 pid=1 tid=1 address=$CASE_ADDRESS length=0x100 offset=0x1000 path=/program code=program
	EOF
}
