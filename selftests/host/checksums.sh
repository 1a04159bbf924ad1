#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Bytes of a stream that change after the recording are a gap, even if they still decode.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"

CHANGED='damaged stream: bytes have changed since the recording'

# Stored captures depend on this.
test_checksums_are_as_the_manual_defines_them() {
	local size expected

	for size in 20 100 9000; do
		random_capture 0 "$size"
		expected=$(python3 - "$TRACE" <<-'EOF'
			import functools, struct, sys
			def mix(hash, word):
			    low, high = struct.unpack("<II", struct.pack("<Q", (hash ^ word) * 0x9e3779b97f4a7c15 % 2**64))
			    return low << 32 | high
			stream = open(sys.argv[1], "rb")
			while block := stream.read(4096):
			    words = [word for word, in struct.iter_unpack("<Q", block + bytes(-len(block) % 64))]
			    lanes = [functools.reduce(mix, words[lane::8], lane + 1) for lane in range(8)]
			    print("%08x" % (functools.reduce(mix, lanes + [0], len(block)) % 2**32), end="")
		EOF
		)
		expect_match spt.data/manifest "^size .* block_size=4096 checksums=$expected\$"
	done
}

# The listing must be what ran, without one stretch in the middle or at an end.
expect_one_stretch_missing() {
	local same

	expect_status 0 spt decode --show=ips
	expect_match err "^spt: gap: $TRACE, offset $(printf 0x%x "$1"): $CHANGED"
	same=$({ cmp ran out 2>&1 || true; } | sed 's/.*line //; s/.*empty/0/')
	tail -n +$((same + 1)) out >rest
	tail -n "$(wc -l <rest)" ran | cmp - rest
	(($(wc -l <out) < $(wc -l <ran) && $(wc -l <out) > $(wc -l <ran) / 2))
	expect_equal "$(stat_value instructions 2>/dev/null)" "$(wc -l <out)"
}

test_a_changed_byte_is_a_gap() {
	local size at

	random_capture "$MTC" 40000
	cp "$TRACE" whole
	size=$(wc -c <whole)
	for at in 0 4095 4096 20000 $((size - 1)); do
		cp whole "$TRACE"
		overwrite "$TRACE" "$at" $(($(od -An -tu1 -N1 -j"$at" whole) ^ 2))
		expect_one_stretch_missing $((at / 4096 * 4096))
	done
	expect_status 1 spt stat --strict
	expect_status 1 spt packets --count --strict
	expect_match err "$CHANGED"
}

# Decoding cannot find this: the last TSC has no later one to disagree with.
test_a_changed_time_is_not_used() {
	local span which

	random_capture "$MTC" 40000
	cp "$TRACE" whole
	span=$(stat_value nanoseconds)
	for which in "\$p 5 1" '1p 4 0'; do
		# shellcheck disable=SC2086 # three words
		set -- $which
		cp whole "$TRACE"
		overwrite "$TRACE" "$(offsets_of tsc | sed -n "$1") + $2" "$3"
		expect_status 0 spt stat
		expect_match err "$CHANGED"
		(($(sed -n 's/^nanoseconds //p' out) < span))
	done
}

test_zeroes_and_added_bytes_are_gaps() {
	random_capture 0 9000
	cp "$TRACE" whole
	cat whole >>"$TRACE"
	expect_status 1 spt decode --strict --show=ips
	expect_match err "offset $(printf 0x%x "$(wc -c <whole)"): $CHANGED"
	expect_same ran out
	tr -c '\0' '\0' <whole >"$TRACE"
	expect_status 1 spt stat
	expect_match err "offset 0x0: $CHANGED"
}

test_checksums_that_do_not_fit_the_size() {
	random_capture 0 9000
	sed -i 's/checksums=......../checksums=/' spt.data/manifest
	expect_status 0 spt decode --strict --show=ips
	expect_match err 'manifest:[0-9]+: the number of checksums does not fit the size'
	expect_same ran out
}

run_tests
