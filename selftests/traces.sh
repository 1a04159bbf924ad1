# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# shellcheck disable=SC2034
#
# For tests that need a made-up trace, or a damaged one. Comes after lib.sh.

# Add these to a seed that is a multiple of 32.
DEFERRED=2 LONG_TNT=4 MTC=8 CYC=16
# The first stream of a random capture.
TRACE=spt.data/thread-100.trace

# random_capture SEED BYTES [STREAMS]: makes spt.data, and lists what ran in "ran".
random_capture() {
	"$TOOLS/random-trace" "$1" "$2" "${3:-1}" spt.data >ran
}

# overwrite FILE OFFSET BYTE
overwrite() {
	printf '%b' "\\0$(printf %o "$3")" | dd of="$1" bs=1 seek=$(($2)) conv=notrunc status=none
}

# poke FILE OFFSET BYTE: a stream also loses its checksums, so that the decoder meets the damage.
poke() {
	overwrite "$@"
	[[ $1 != */*.trace ]] || sed -i 's/ checksums=.*//' "${1%/*}/manifest"
}

# flip FILE OFFSET MASK
flip() {
	poke "$1" "$2" $(($(od -An -tu1 -N1 -j$(($2)) "$1") ^ $3))
}

# scramble FILE COUNT: overwrites that many bytes. Set RANDOM first.
scramble() {
	local size i

	size=$(wc -c <"$1")
	for ((i = 0; i < $2; i++)); do
		poke "$1" $(((RANDOM << 15 | RANDOM) % size)) $((RANDOM % 256))
	done
}

# offsets_of KIND [INPUT]...: those of all such packets, in decimal.
offsets_of() {
	spt packets "${@:2}" 2>/dev/null | awk -v kind="$1" '$2 == kind { print "0x" $1 }' |
		xargs -r printf '%d\n'
}
