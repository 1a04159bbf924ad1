#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# With pieces of the code hidden, all that is listed between two gaps must still have run just so.
# SPT_SEED picks other programs and pieces.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"
# shellcheck source=selftests/ntrace.sh
. "$TOP/selftests/ntrace.sh"

SEED=${SPT_SEED:-0}
ROUNDS=${SPT_FULL:+10}

# expect_pieces_of TRUTH INPUT...: in their order, and with the first and the last at its ends.
# Adds to "counts" the gaps, the instructions that were listed, and those that ran.
expect_pieces_of() {
	spt decode --show=insns "${@:2}" >listing 2>err || expect_match err 'nothing in'
	tr '\n' ' ' <"$1" | awk 'function finish_piece(is_last,    at) {
			if (piece == "")
				return
			at = index(rest, piece " ")
			if (!at || (!gaps && at > 1) ||
			    (is_last && substr(rest, length(rest) - length(piece)) != piece " ")) {
				print "before line " FNR ", this did not run:" substr(piece, 1, 400)
				failed = 1
				exit
			}
			rest = substr(rest, at + length(piece))
			piece = ""
		}
		FILENAME == "-" { ran = NF; rest = " " $0; next }
		/\[gap: / { finish_piece(0); gaps++; next }
		$3 ~ /^[0-9a-f]+$/ { piece = piece " " $3; listed++ }
		END {
			if (!failed)
				finish_piece(1)
			print gaps + 0, listed + 0, ran >>"counts"
			exit failed
		}' - listing
}

# expect_recovery PERCENT: there were many gaps, and spt listed at least so much of what ran.
expect_recovery() {
	awk -v least="$1" '{ gaps += $1; listed += $2; ran += $3 }
		END { print gaps " gaps, " listed " of " ran " instructions"
			exit gaps < 200 || 100 * listed < least * ran }' counts
}

# hide TRUTH PID COUNT: maps unknown code over places that ran.
hide() {
	local addresses i

	mapfile -t addresses <"$1"
	for ((i = 0; i < $3; i++)); do
		printf 'mmap time=0 pid=%d tid=%d address=0x%s length=%d offset=0\n' "$2" "$2" \
			"${addresses[(RANDOM << 15 | RANDOM) % ${#addresses[@]}]}" $((1 + RANDOM % 60))
	done >>spt.data/sideband
}

test_random_programs() {
	local seed

	for ((seed = SEED; seed < SEED + 32 * ${ROUNDS:-1}; seed++)); do
		echo "seed $((RANDOM = seed))"
		random_capture "$seed" 3000
		"$TOOLS/libipt-decode" spt.data "$TRACE" >truth
		hide truth 100 4
		expect_pieces_of truth
	done
	expect_recovery 30
}

# Without in_order, spt must reckon with deferred TIPs as on hardware.
test_real_program() {
	local round stream

	spt record --source=emulator -o whole -- "$PROGRAMS/inlined-static"
	stream=$(basename whole/*.trace)
	"$TOOLS/libipt-decode" whole "$stream" >truth
	for ((round = 0; round < 10 * ${ROUNDS:-1}; round++)); do
		echo "seed $((RANDOM = SEED + round))"
		rm -rf spt.data
		cp -r whole spt.data
		((round % 4 == 0)) || sed -i 's/ in_order=1//' spt.data/manifest
		sed -i '/^exec\|^mmap/s/time=[0-9]*/time=0/' spt.data/sideband
		hide truth "$(cut -d- -f2 <<<"$stream")" 12
		expect_pieces_of truth
	done
	expect_recovery 9
}

test_ntrace() {
	local styles=(history repeat-history repeat-branches implicit-return sequential-jumps timestamps)
	local round options code addresses from to i base

	build_bare 64 $((SEED + 1))
	mapfile -t addresses <log
	for ((round = 0; round < 8 * ${ROUNDS:-1}; round++)); do
		echo "seed $((RANDOM = SEED + round))"
		options=(-)
		for i in "${styles[@]}"; do
			((RANDOM % 2)) || options+=("$i")
		done
		"$TOOLS/ntrace-encode" bare log $((SEED + round)) "${options[@]}"
		# The program lies in its file as it does in memory, from 0x10000 on.
		from=$((0x${addresses[RANDOM % ${#addresses[@]}]} - 0x10000))
		to=$((from + 2 + RANDOM % 20 * 2))
		head -c "$from" bare >before
		tail -c +$((to + 1)) bare >after
		code=(--isa rv64imac)
		for base in 0x10000 0xffffffff80010000; do
			code+=(--raw "before@$base" --raw "after@$(printf %x $((base + to)))")
		done
		((round % 2)) || code+=(--firmware bare --firmware-base 80000000)
		expect_pieces_of hart0.ips --ntrace trace "${code[@]}"
	done
	expect_recovery 10
}

run_tests
