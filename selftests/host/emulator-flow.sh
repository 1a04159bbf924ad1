#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The emulator's traces hold the instructions that ran: spt, libipt and QEMU's own log agree.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

FLOW=$PROGRAMS/flow-static

# record_without_environment STATUS COMMAND...
record_without_environment() {
	expect_status "$1" timeout 120 env -i "$BUILD/spt" record --source=emulator \
		--timing="${TIMING:-mtc}" -- "${@:2}"
}

# log_and_record STATUS COMMAND...: steps through the command in a QEMU without our plugin,
# then records it at full speed. For programs that do the same each time.
log_and_record() {
	ulimit -c 0
	expect_status "$1" env -i qemu-x86_64 "$SINGLE_STEP" -d "$QEMU_EVENTS" -D log "${@:2}"
	record_without_environment "$@"
}

expect_trace_is_log() {
	logged_ips log >expected
	decode_stream "$(streams)"
	expect_same expected "$(streams).ips"
}

test_static_program() {
	log_and_record 0 "$FLOW" plain
	expect_equal "$(cat out)" "1 1006"
	expect_trace_is_log
}

test_dynamic_program() {
	if has_qemu_7; then
		log_and_record 0 "$PROGRAMS/flow" plain
	else
		# The libraries lie among QEMU's own mappings, and so elsewhere without the plugin.
		QEMU_LOG=$QEMU_EVENTS QEMU_LOG_FILENAME=log single_stepped record -- "$PROGRAMS/flow" plain
	fi
	expect_trace_is_log
}

test_handled_faults_and_traps() {
	log_and_record 0 "$FLOW" faults
	expect_equal "$(grep -c user_queue_signal log)" 10
	expect_trace_is_log
}

# Each interrupt is a FUP outside a sync point. All of this program's code is known from the start.
test_only_signals_interrupt() {
	log_and_record 0 "$PROGRAMS/handlers-static"
	expect_equal "$(cat out)" 12
	expect_trace_is_log
	spt packets | sed '/ psb$/,/ psbend$/d' >listing
	expect_equal "$(grep -cw fup listing)" 12
}

test_crash_in_the_middle_of_a_loop() {
	log_and_record 139 "$FLOW" crash
	expect_match err 'ended by a signal: Segmentation fault'
	expect_trace_is_log
	expect_equal "$(tail -1 expected)" "$(address_of copy_in_loop "$FLOW")"
}

# Here the fault belongs to an instruction that QEMU never began; the call did complete.
test_jump_to_null() {
	log_and_record 139 "$FLOW" jump-to-null
	sed -i /user_queue_signal/d log
	expect_trace_is_log
}

# expect_threads_are_logs [BLOCKS]
expect_threads_are_logs() {
	local stream tid

	expect_equal "$(streams | wc -l)" 4
	for stream in $(streams); do
		tid=${stream#thread-}
		logged_ips "log.${tid%%-*}" "$@" >expected
		decode_stream "$stream"
		expect_same expected "$stream.ips"
	done
	(($(cat ./*.ips | grep -cx "$(address_of count_signal "$FLOW")") >= 150)) ||
		fail "too few signals"
}

test_threads_with_signals_between_blocks() {
	QEMU_LOG=$QEMU_EVENTS,in_asm,tid QEMU_LOG_FILENAME=log.%d record -- "$FLOW" threads
	cat log.* >blocks
	expect_threads_are_logs blocks
}

test_threads_with_signals_between_instructions() {
	QEMU_LOG=$QEMU_EVENTS,tid QEMU_LOG_FILENAME=log.%d single_stepped record -- "$FLOW" threads
	expect_threads_are_logs
}

test_string_instruction_counts_once_despite_signals() {
	expect_status 0 record -- "$FLOW" strings
	decode_stream "$(streams)"
	expect_equal "$(grep -cx "$(address_of fill_string "$FLOW")" "$(streams).ips")" "$(cat out)"
}

test_pipeline() {
	local stream tid

	cp "$FLOW" a
	# QEMU 10.0 crashes when it disassembles the vsyscall page.
	has_qemu_7 || export QEMU_DFILTER=0..0x7fffffffffff
	QEMU_LOG=$QEMU_EVENTS,in_asm,tid QEMU_LOG_FILENAME=log.%d single_stepped \
		expect_status 0 record -- sh -c './a plain | cat'
	expect_equal "$(cat out)" "1 1006"
	expect_equal "$(sed -n 's/^exec .*comm=//p' spt.data/sideband | sort | xargs)" "a cat sh"
	expect_equal "$(streams | wc -l)" 5
	for stream in $(streams); do
		decode_stream "$stream"
	done
	for stream in thread-*-2.trace.ips; do
		tid=${stream#thread-}
		logged_ips "log.${tid%%-*}" >expected
		expect_same expected "$stream"
		rm "log.${tid%%-*}"
	done
	# Until they exec, the shell's children write into its log. That leaves how often each
	# instruction ran, but for string instructions, which the log has once for each element.
	sed -n 's/^0x0*\([0-9a-f]*\): .*  rep[a-z]* .*/\1/p' log.* >repeated
	awk -F'[][/]' '/^Trace / { count[$3]++ } /^Stopped / { count[$2]-- }
		END { for (ip in count) while (count[ip]--) print ip }' log.* |
		sed 's/^0*//' | grep -vxFf repeated | sort >expected
	cat thread-*-1.trace.ips | grep -vxFf repeated | sort >decoded
	expect_same expected decoded
}

# end_spinner SIGNAL STATUS: leaves "expected" and "decoded".
end_spinner() {
	local recorder

	QEMU_LOG=$QEMU_EVENTS QEMU_LOG_FILENAME=log \
		env --default-signal "$SINGLE_STEP_SETTING" spt record --source=emulator -- "$FLOW" spin &
	recorder=$!
	wait_for test -e spinning
	sleep 0.1
	kill "-$1" "$(if [[ $1 == KILL ]]; then command_pid; else echo "$recorder"; fi)"
	wait_status "$recorder" "$2"
	[[ ! -e spt.data.partial ]]
	logged_ips log >expected
	decode_stream "$(streams)"
	mv "$(streams).ips" decoded
}

# Later versions of QEMU see only those fatal signals that dump core.
test_interrupted_program() {
	ulimit -c 0
	if has_qemu_7; then
		end_spinner INT 130
	else
		end_spinner QUIT 131
	fi
	expect_same expected decoded
}

# Nobody can tell whether the last instruction that began was completed.
test_killed_program() {
	end_spinner KILL 137
	(($(wc -l <expected) - $(wc -l <decoded) <= 2)) || fail "the end of the trace is missing"
	head -"$(wc -l <decoded)" expected >start
	expect_same start decoded
}

# The recorder's state must not depend on the instant at which a thread dies.
test_programs_killed_at_full_speed() {
	local round

	for ((round = 1; round <= (${SPT_FULL:-0} ? 40 : 4); round++)); do
		expect_status 137 record -- sh -c \
			"(until [ -e spinning ]; do :; done; rm spinning; kill -KILL \$\$) & exec '$FLOW' spin"
		spt stat --strict >out || fail "in round $round"
	done
}

packet_count() {
	spt packets --count | awk -v kind="$1" '$1 == kind { count = $2 } END { print count + 0 }'
}

test_timing_modes() {
	local instructions size syncs

	TIMING=tsc log_and_record 0 "$FLOW" plain
	expect_trace_is_log
	expect_equal "$(packet_count mtc) $(packet_count cyc)" "0 0"
	(($(packet_count tsc) >= $(packet_count tip.pge)))

	record -- "$FLOW" plain
	instructions=$(stat_value instructions)
	expect_equal "$(packet_count cyc)" 0
	(($(packet_count mtc) > instructions / 350 && $(packet_count mtc) < instructions / 290))
	# A sync point comes with the first branch after each 4 KiB.
	size=$(stat -c %s spt.data/*.trace) syncs=$(packet_count psb)
	((size > (syncs - 1) * 4096 && size < syncs * (4096 + 32)))

	TIMING=cyc record_without_environment 0 "$FLOW" plain
	decode_stream "$(streams)"
	expect_same expected "$(streams).ips"
	(($(packet_count cyc) > $(packet_count tnt.8)))
}

test_an_instruction_takes_a_nanosecond() {
	local instructions end

	record -- "$FLOW" plain
	instructions=$(stat_value instructions)
	end=$(sed -n 's/^exit time=\([0-9]*\) .*/\1/p' spt.data/sideband)
	((end >= instructions && end < instructions + 200)) || fail "$instructions took $end ns"
}

run_tests
