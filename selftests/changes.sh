# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# What a trace of programs/changes.c must show, whichever source made it. Comes after lib.sh.

# pieces CAPTURE: the instructions that ran in its pieces, such as "h0 h1" for a no-op and a
# return at the first address, and "t0 t1" at the second.
pieces() {
	spt decode --strict --show=ips "$1" | sed -n 's/^700000\(.\)$/h\1/p; s/^710000\(.\)$/t\1/p' | xargs
}

expect_moves() {
	expect_equal "$(pieces "$1")" "h0 h1 t0 t1 t0 t1 t0 t1 t2 t0 t1"
}

# expect_compiled CAPTURE NAME...
expect_compiled() {
	local capture=$1

	shift
	expect_equal "$(pieces "$capture")" "h0 h1 h0 h1 h2 h0 h1 h2 h3 t0 t1 t2 t3"
	expect_equal "$(spt decode --show=insns "$capture" | grep -oE '(dumped_|mapped )[0-9] ' | xargs)" "$*"
}
