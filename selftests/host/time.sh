#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Decoded times, selection by time, and the traces from real silicon. See also cases/time-*.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"

need_corpus() {
	[[ ${SPT_CORPUS:-} ]] || skip "SPT_CORPUS is not set"
}

test_corpus_packet_counts() {
	local file

	need_corpus
	for file in "$SPT_CORPUS"/pt/*.pt; do
		spt packets --count --pt "$file" | sed "s/^/${file##*/} /" | tr ' ' '\t'
	done | sort >counts
	sed 1d "$SPT_CORPUS/pt/expected.tsv" | sort | expect_same counts /dev/stdin
}

# near_libipt TOLERANCE FILE MTC-FREQ EBX EAX NOM-FREQ
near_libipt() {
	local count worst

	"$TOOLS/compare-times" "$SPT_CORPUS/pt/$2" "${@:3}" >result
	read -r count worst <result
	((count > 0 && worst <= $1)) || fail "$2: $count times, off by up to $worst ticks"
}

test_corpus_times() {
	need_corpus
	near_libipt 0 skylake-cpu0.pt 3 100 2 12
	near_libipt 0 skylake-cpu3.pt 3 100 2 12
	# The two round the length of a cycle differently.
	near_libipt 3 skylake-cyc.pt 3 308 2 37
}

# The first column of each instruction's line.
times_of() {
	spt decode --show=insns "$@" | awk '!/^#|]$/ { print $1 }'
}

# expect_lag LEAST MOST: a random program runs one instruction a tick, so the truth is known.
expect_lag() {
	local start

	start=$(spt packets | awk '$2 == "tsc" && !seen++ { print $3 }')
	times_of --tsc | awk -v start=$((start)) -v least="$1" -v most="$2" '
		{ lag = start + NR - $1 }
		lag < least || lag > most { print "instruction " NR " is " lag " ticks behind"; exit 1 }
		END { if (!NR) exit 1 }'
}

# A TNT is sent, and dated, when its last branch has run. MTCs are 400 ticks apart, and some drop.
test_times_follow_the_clock() {
	random_capture $((MTC + CYC)) 30000
	expect_lag -150 0
	SPT_PORTABLE=1 expect_lag -150 0
	random_capture "$MTC" 30000
	expect_lag -150 1600
	SPT_PORTABLE=1 expect_lag -150 1600
}

test_time_never_runs_backwards() {
	local tsc

	random_capture $((MTC + CYC)) 20000 3
	times_of | sort -cn
	times_of --tsc | sort -cn
	spt decode | awk 'NR > 1 { print $1 }' | sort -cn
	for tsc in $(offsets_of tsc --stream thread-100 | sed -n '2~2p'); do
		poke "$TRACE" "$tsc + 4" 0
	done
	times_of --tsc --stream thread-100 | sort -cn
	spt decode | awk '/\(\);$/ && $4 > 10 ^ 9 { print; exit 1 }'
}

test_seconds_ticks_and_cycles() {
	random_capture $((MTC + CYC)) 3000
	expect_equal "$(stat_value ticks --tsc)" "$(wc -l <ran)"
	expect_equal "$(stat_value cycles)" "$(wc -l <ran)"
	expect_equal "$(stat_value nanoseconds)" "$(wc -l <ran)"

	random_capture "$MTC" 3000
	expect_equal "$(stat_value nanoseconds --nom-freq 20)" $(($(stat_value ticks --tsc) / 2))
	expect_status 0 spt decode --show=insns
	expect_match out '^# +SECONDS +THREAD'
	expect_match out '^ +0\.000000001 '
	expect_status 0 spt decode --show=insns --tsc
	expect_match out '^# +TICKS +THREAD'
	expect_match out "^ +$(($(spt packets | awk '$2 == "tsc" && !seen++ { print $3 }'))) "
}

test_first_sync_point_without_a_time() {
	local tsc byte

	random_capture 0 20000
	tsc=$(offsets_of tsc | sed -n 1p)
	for byte in {0..7}; do
		poke "$TRACE" "$tsc + $byte" 0
	done
	expect_equal "$(stat_value nanoseconds)" "$(stat_value ticks --tsc)"
	(($(stat_value nanoseconds) <= $(wc -l <ran)))
}

# The sync points around it outvote it, whether it is too high or too low.
test_a_damaged_tsc_harms_only_its_interval() {
	local tsc place span

	random_capture "$MTC" 120000
	cp "$TRACE" whole
	span=$(stat_value nanoseconds)
	times_of | tail -1000 >expected
	for place in '2p 5 1' '20p 5 1' '20p 4 0' '21p 4 127'; do
		# shellcheck disable=SC2086 # three words
		set -- $place
		cp whole "$TRACE"
		tsc=$(offsets_of tsc | sed -n "$1")
		poke "$TRACE" "$tsc + $2" "$3"
		expect_status 0 spt report --json
		expect_match err 'a TSC packet is far from those before and after it, and is ignored'
		expect_equal "$(jq -s 'map(.self_nanoseconds) | add' out)" "$(wc -l <ran)"
		expect_equal "$(stat_value nanoseconds)" "$span"
		times_of | tail -1000 | expect_same expected /dev/stdin
	done
}

test_a_clock_that_falls_at_a_break() {
	local tsc

	random_capture "$MTC" 9000
	cat "$TRACE" "$TRACE" >twice
	echo "break file=${TRACE##*/} offset=$(wc -c <"$TRACE") lost=1 cause=wrap" >>spt.data/manifest
	sed -i '/^size /d' spt.data/manifest
	for tsc in $(offsets_of tsc); do
		poke twice "$tsc + 5" 1
	done
	mv twice "$TRACE"
	expect_status 0 spt stat
	expect_match err 'its time stands still'
}

# without FIELD OPTION VALUE: its lack is named, and the option makes up for it.
without() {
	sed "s/ $1/ unknown_$1/; s/ cpu=/ mtc_freq=-1&/" manifest >spt.data/manifest
	expect_status 0 spt decode --show=branches
	expect_match err "unknown; give $2\$"
	expect_equal "$(sed -n 's/.*unknown; give //p' err | sort -u)" "$2"
	expect_status 0 spt decode --show=branches "$2" "$3"
	expect_no_match err unknown
	expect_same complete out
}

test_each_missing_ratio_is_named() {
	random_capture $((MTC + CYC)) 3000
	spt decode --show=branches >complete
	cp spt.data/manifest .
	without mtc_freq --mtc-freq 3
	without tsc_ratio_ebx --tsc-ratio 50/1
	without nom_freq --nom-freq 10
}

# expect_parts_add_up RANGE...
expect_parts_add_up() {
	local range

	spt decode --show=ips >whole
	for range in "$@"; do
		spt decode --show=ips --time "$range" >part
		expect_equal "$(stat_value instructions --time "$range")" "$(wc -l <part)"
		cat part
	done | expect_same whole /dev/stdin
}

test_parts_add_up() {
	random_capture $((DEFERRED + MTC + CYC)) 600000
	expect_parts_add_up ,77ns 77ns,12.345us 12.345us,0.00091 .91ms,
	random_capture "$MTC" 20000 3
	expect_parts_add_up ,5us 5us,30001ns 30001ns,
}

test_a_part_has_the_times_of_the_whole() {
	random_capture $((DEFERRED + MTC)) 60000 2
	times_of --tsc-ratio 47/1 | awk '$1 >= 0.00005 && $1 < 0.00009' >expected
	times_of --tsc-ratio 47/1 --time 50us,90us | expect_same expected /dev/stdin
}

test_selection_in_ticks() {
	random_capture $((MTC + CYC)) 20000
	times_of --tsc | awk '$1 >= 1000020000 && $1 < 1000021000' >expected
	times_of --tsc --time 1000020000,1000021000 | expect_same expected /dev/stdin
}

test_selection_seeks() {
	random_capture "$MTC" 200000
	poke "$TRACE" "$(offsets_of psbend | sed -n 3p) + 1" 255
	poke "$TRACE" "$(offsets_of psbend | tail -1) + 1" 255
	expect_equal "$(stat_value gaps)" 2
	expect_status 0 spt stat --strict --time 300us,301us
	(($(sed -n 's/^bytes //p' out) < 20000)) || fail "it decoded too much: $(<out)"
	expect_status 1 spt stat --time 5s,
	expect_match err 'nothing ran in that time|the gaps above'
}

run_tests
