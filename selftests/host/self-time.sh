#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# How the time between timestamps is shared: against the emulator's clock, and in scripted traces.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/self-time.sh
. "$TOP/selftests/self-time.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"

test_straight_code_under_the_emulator() {
	local program timing

	for program in uneven-static riscv/uneven-static; do
		for timing in tsc mtc cyc; do
			record --timing=$timing -- "$PROGRAMS/$program"
			expect_self_times "$program, $timing"
			expect_self_times "$program, $timing, by line" --by line
			expect_emulators_clock "$program, $timing" 30000
		done
	done
	rm "$SHARED/notes"
}

test_every_view_has_the_same_times() {
	record -- "$PROGRAMS/uneven-static"
	expect_equal "$(spt decode --function small | awk 'NR > 1 { print $3 - $4 }' | sort -u)" 0
	# Only these functions make no system call, and so never wait.
	expect_equal "$(spt decode --last 4 --time ,1000us |
		awk '/(tiny|small|medium|large)(\(\);|,)/ { print $3 - $4 }' | sort -u)" 0
	expect_self_times tree --tree
	expect_self_times part --time 1000us,1200us
	spt export --format=folded --weight instructions | grep -E ';main;(tiny|small|medium|large) ' >counts
	spt export --format=folded --weight time | grep -E ';main;(tiny|small|medium|large) ' >nanoseconds
	expect_same counts nanoseconds
	rm "$SHARED/notes"
}

test_toolchains() {
	local build limit=40000

	[[ ! ${SPT_FULL:-} ]] || limit=2000000
	for build in $(toolchain_builds); do
		build_program "$build"
		record -- "./$build" >/dev/null
		expect_emulators_clock "$build" $limit
	done
}

# A processor on which the 100 instructions of "slow" take SLOW ticks each, and others one. It has an
# MTC every 40 ticks. OPTION may be "late": the MTC overtakes pending bits; "cyc": a count of cycles
# comes once there are $THRESHOLD, or 16; "defer": a TIP waits for its TNT.
#
# model_trace SLOW [OPTION]...
model_trace() {
	{
		printf '%s\n' '== stream' 'mtc_freq=0 tsc_ratio_ebx=40 tsc_ratio_eax=1 nom_freq=10' '== code' \
			'main: call slow' 'call *%rax' '.fill 9, 1, 0x90' 'jz main' 'slow: .fill 99, 1, 0x90' ret \
			'quick: .fill 49, 1, 0x90' ret '== packets'
		awk -v slow="$1" -v options="$*" -v threshold="${THRESHOLD:-16}" '
			function cyc(at) {
				if (options ~ /cyc/ && at - counted >= threshold) {
					printf "cyc %#x\n", at - counted
					counted = at
				}
			}
			function tip(at) { cyc(at); print "tip quick" }
			function flush(    i) {
				if (bits != "") { cyc(first); print "tnt.8 " bits }
				for (i = 0; i < deferred; i++)
					tip(times[i])
				bits = ""; deferred = 0
			}
			function run(ticks) {
				for (; ticks; ticks--) {
					if (++now % 40)
						continue
					if (options !~ /late/)
						flush()
					cyc(now)
					printf "mtc 0x%x\n", now / 40 % 256
				}
			}
			function bit() { if (bits == "") first = now; if (length(bits = bits "T") == 6) flush() }
			BEGIN {
				counted = now = 4000
				for (turn = 0; turn < 300; turn++) {
					if (turn % 100 == 0) {
						flush(); print "psb"; cyc(now)
						printf "tsc 0x%x\ntma ctc=0x%x fc=0x%x\n", now, now / 40, now % 40
						print "cbr 0xa\nmode.exec 64-bit\nfup main\npsbend"
					}
					run(1 + 100 * slow); bit(); run(1)
					if (options ~ /defer/ && bits != "")
						times[deferred++] = now
					else { flush(); tip(now) }
					run(50); bit(); run(10); bit()
				}
				flush(); print "fup main\ntip.pgd suppressed"
			}'
	} >model.case
	build_case model.case
}

# expect_model SLOW PERCENT [OPTION]...: of the time that each function took.
expect_model() {
	model_trace "$1" "${@:3}"
	spt report --strict --json | jq -s 'map({(.function): .self_nanoseconds}) | add' >self
	jq -e --argjson slow "$1" --argjson percent "$2" '[.slow / 30000 / $slow, .quick / 15000] |
		all(. - 1 | fabs < $percent / 100)' self || fail "$*: $(<self)"
}

test_hardware_like_traces() {
	local options

	for options in '' late cyc 'cyc defer' 'late defer'; do
		# shellcheck disable=SC2086 # a list
		expect_model 1 1 $options
	done
	THRESHOLD=256 expect_model 1 3 cyc
	spt decode | awk '/slow\(\);/ { sum += $5 } END { exit sum < 28500 || sum > 31500 }'
	expect_model 2 3
	expect_model 7 3
	expect_model 3 3 cyc defer
}

# The reports take cached paths, but the listing takes steps.
test_steps_and_paths_agree() {
	local style

	for style in "$MTC" $((MTC + CYC + DEFERRED)) $((MTC + DEFERRED + LONG_TNT + 1)); do
		random_capture "$style" 150000 2
		# Wrong ratios make the speed uneven.
		set -- --tsc-ratio 47/1 --nom-freq 11 --tsc
		spt report --json -j1 "$@" >one
		spt report --json -j3 "$@" | expect_same one /dev/stdin
		jq -s 'map(.self_ticks) | add' one >paths
		spt report --json --by line "$@" | jq -s 'map(.self_ticks) | add' >steps
		expect_same paths steps
		spt report --json --tree --min-percent 0 "$@" | jq -s 'map(.total_ticks) | add' >paths
		spt decode "$@" | awk -v column=$((style & CYC ? 4 : 3)) '/\);|} \/\*/ { sum += $column } END { print sum }' >steps
		expect_same paths steps
	done
}

# self_times INSTRUCTION PACKET...: those of "work" and "wait", which has that instruction and packets.
self_times() {
	printf '%s\n' '== stream' 'mtc_freq=0 tsc_ratio_ebx=40 tsc_ratio_eax=1 nom_freq=10' '== code' \
		'main: call work; call wait; call work' 'end: syscall' 'work: .fill 19, 1, 0x90; ret' \
		'.type wait, @function' "wait: $1" 'woken: ret' '.size wait, . - wait' \
		'.type handler, @function' 'handler: iretq' '== packets' \
		psb 'tsc 0xfa0' 'tma ctc=0x64 fc=0x0' 'mode.exec 64-bit' 'fup main' psbend 'tnt.8 T' "${@:2}" \
		'tip 0x40100a' 'tnt.8 T' psb 'tsc 0x1f40' 'mode.exec 64-bit' 'fup end' psbend >wait.case
	build_case wait.case
	spt report --json | jq -rs 'map({(.function): .self_nanoseconds}) | add | "\(.work) \(.wait)"'
}

# 4,000 ticks pass. The 40 instructions of "work" take no more of them than usual.
test_waiting_stays_where_it_was() {
	local off='tip.pgd suppressed'

	expect_equal "$(self_times syscall "$off" 'tip.pge woken')" '40 3957'
	expect_equal "$(self_times syscall "$off" 'mtc 0x65' 'mtc 0xc7' 'tip.pge woken')" '40 3957'
	expect_equal "$(self_times nop 'fup woken' "$off" 'tip.pge woken')" '40 3957'
	expect_equal "$(self_times hlt 'fup woken' 'tip handler' 'tip woken')" '40 3956'
	expect_equal "$(self_times mwait 'tsc 0x1f2a')" '40 3957'
	expect_equal "$(self_times nop ovf 'fup woken' | cut -d' ' -f1)" 40
}

test_chunks_and_paths_change_no_time() {
	local style

	for style in {0..31..3}; do
		echo "seed $((RANDOM = style))"
		random_capture "$style" 40000 2
		expect_one_list_of_times --tsc-ratio 47/1 --nom-freq 11
		scramble "$(find spt.data -name '*.trace' | sort | head -1)" 20
		expect_one_list_of_times
	done
}

# listed COLUMN WHAT: of the lines in "moments" that end with WHAT.
listed() {
	awk -v column="$1" "/ $2\$/ { print \$column }" moments | xargs
}

test_events_with_no_code_between_keep_their_times() {
	local off=('fup woken' 'tip.pgd suppressed') on='tip.pge woken'

	# The first enable came before the MTC at 4,440 ticks.
	self_times nop "${off[@]}" 'mtc 0x6e' "$on" 'mtc 0x6f' "${off[@]}" 'mtc 0x96' "$on" 'mtc 0x97'
	expect_one_list_of_times
	expect_equal "$(listed 3 enable | cut -d' ' -f1)" 4440
}

# The second wait, in which tracing is off, is the long one.
test_a_sync_point_ends_a_sleep() {
	self_times hlt 'tsc 0x1400' psb 'tsc 0x1450' 'mode.exec 64-bit' 'fup woken' psbend \
		'fup woken' 'tip handler' 'tip woken' 'fup woken' 'tip.pgd suppressed' 'tip.pge woken'
	expect_one_list_of_times
	expect_equal "$(listed 3 'enter handler')" $((0x1450))
}

test_timestamps_before_a_change_of_mode() {
	self_times 'jmp 1f; 1: ljmp *(%rax)' 'mtc 0x65' 'mtc 0xb4' 'mode.exec 32-bit' 'tip woken'
	expect_one_list_of_times
	(($(listed 3 32-bit) >= 7200)) || fail "the far jump is listed before its MTC: $(<moments)"
}

test_a_stall_is_no_wait() {
	local interrupt=('mtc 0x65' 'mtc 0x96' 'fup woken' 'tip handler' 'tip woken')

	self_times 'jz woken' 'tnt.8 T' "${interrupt[@]}"
	expect_one_list_of_times
	expect_equal "$(listed 4 'leave wait')" 0
	self_times hlt "${interrupt[@]}"
	expect_one_list_of_times
	(($(listed 4 'leave wait') > 1900)) || fail "a halt is no wait: $(<moments)"
}

run_tests
