#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Keeps the model honest: the kernel's own driver records on it, and perf decodes.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

PROGRAM=$PROGRAMS/every-branch-static
ROUNDS=300
LONG_ROUNDS=9500 # between half and all of a 256 KiB buffer

# In the guest. Makes one perf.data for each recording that is named.
record_in_guest() {
	local name

	cd "$1"
	# perf reads symbols in pieces too small for 9p.
	cp "$PROGRAM" /tmp/program
	mount --bind /tmp/program "$PROGRAM"
	for name in "${@:2}"; do
		set -- perf record -q -N -B --no-bpf-event -o "$name"
		case $name in
		kernel) "$@" -m 1M,16M --kcore -e intel_pt// "$PROGRAM" "$ROUNDS" ;;
		*)
			# Reading these is most of perf's start-up.
			mount --bind /dev/null /proc/kallsyms
			mount -t tmpfs none /lib/modules
			;;&
		user) "$@" -e intel_pt//u "$PROGRAM" "$ROUNDS" ;;
		filter) "$@" -e intel_pt/cyc/u --filter "filter once_direct @ $PROGRAM" \
			"$PROGRAM" "$ROUNDS" ;;
		stop) "$@" -e intel_pt//u --filter "tracestop recurse @ $PROGRAM" "$PROGRAM" "$ROUNDS" ;;
		ptwrite) "$@" -e intel_pt/cyc,ptw,fup_on_ptw/u "$PROGRAM" "$ROUNDS" ptwrite ;;
		# No timing packets, so that its size is known. perf then needs it per thread.
		long) taskset 1 "$@" --per-thread -m 1M,256K -e intel_pt/config=0x2001/u \
			"$PROGRAM" "$LONG_ROUNDS" ;;
		esac
	done
}

# Leaves NAME.insns, with lines of "[CPU] SECONDS: ADDRESS SYMBOL+OFFSET".
decode() {
	perf script -f -i "$1" --itrace=e >"$1.errors"
	expect_equal "$(head -5 "$1.errors")" ""
	if [[ $1 == */long ]]; then
		perf script -f -i "$1" --itrace=i1i -F ip,sym,symoff | sed 's/^/[000] 0: /'
	else
		perf script -f -i "$1" --itrace=i1i --ns -F cpu,time,ip,sym,symoff
	fi >"$1.insns"
}

# use_guest KERNEL CPU RECORDING...: boots it once for all tests, and enters its results.
use_guest() {
	local folder=$SHARED/$1-$2 name

	recordings=("${@:3}")
	if mkdir "$folder" 2>/dev/null; then
		"$TOP/scripts/vm" --kernel "$1" --cpu "$2" --log "$folder/log" -- bash -ec \
			"$(declare -p PROGRAM ROUNDS LONG_ROUNDS && declare -f record_in_guest)
			record_in_guest \"\$@\"" - "$folder" "${recordings[@]}"
		for name in "${recordings[@]}"; do
			decode "$folder/$name"
		done
		touch "$folder/done"
	fi
	cd "$folder"
	[[ -e "done" ]] || fail "recording or decoding failed in an earlier test"
}

skylake() {
	use_guest 6.1 skylake kernel user filter stop long
}

hybrid() {
	use_guest 6.12 hybrid kernel user filter ptwrite
}

broadwell() {
	use_guest 6.12 broadwell long
}

# expect_calls RECORDING FUNCTION COUNT
expect_calls() {
	expect_equal "$(grep -c "$2+0x0\$" "$1.insns")" "$3"
}

expect_exact_calls() {
	local name

	for name in kernel user; do
		expect_calls $name once_direct $ROUNDS
		expect_calls $name once_indirect $ROUNDS
		expect_calls $name recurse 101
		expect_calls $name skip_ud2 2
	done
	expect_calls kernel sys_getppid $ROUNDS
	expect_no_match user.insns ' ffff[0-9a-f]{12} '
}

# on_cpu CPU: what perf says it ran, through all the recordings.
on_cpu() {
	cat "${recordings[@]/%/.insns}" | awk -v cpu="[00$1]" '$1 == cpu'
}

expect_log_equals_perf() {
	local cpu

	for cpu in 0 1; do
		on_cpu $cpu | awk '{ print $3 }' >"perf$cpu.ips"
	done
	cat perf[01].ips >perf.ips
	cat log/cpu[01].ips >log.ips
	expect_same perf.ips log.ips
	expect_match log/summary '^gp 0$'
	expect_match log/summary '^error 0$'
}

# Time is read every few dozen blocks, so at each of the log's samples perf's time may lag by a
# few samples. It may lead only by the block that is under way.
expect_times_follow_log() {
	local shift multiplier zero cpu

	read -r shift multiplier zero < <(perf script -f -i filter -D 2>/dev/null |
		awk '/^  Time (Shift|Mul|Zero)/ { printf "%s ", $3 } END { print "" }')
	for cpu in 0 1; do
		on_cpu $cpu | awk -v scale="$multiplier" -v shift="$shift" -v zero=$((zero)) '
			FILENAME != "-" { sample[$1] = ++n; ns[n] = zero + $2 * scale / 2 ^ shift; next }
			(i = sample[FNR]) > 8 && i < n {
				time = $2 * 1e9
				if (time < ns[i - 8] - 1000 || time > ns[i + 1] + 1000)
					printf "line %d is off by %.0f ns\n", FNR, time - ns[i]
				else
					print "right"
			}' "log/cpu$cpu.times" -
	done >verdicts
	expect_no_match verdicts off
	(($(wc -l <verdicts) > 1000)) || fail "too few times to judge by"
}

expect_filter_and_cycles() {
	expect_calls filter once_direct $ROUNDS
	expect_equal "$(grep -vc once_direct filter.insns)" 0
	perf script -f -i filter --itrace=b -F ip,ipc >cycles
	expect_match cycles 'IPC: [0-9.]+ \([1-9][0-9]*/[1-9]'
}

expect_interrupts() {
	expect_calls long once_direct $LONG_ROUNDS
	expect_match log/summary '^pmi [1-9]'
}

test_calls_on_6_1() {
	skylake
	expect_exact_calls
}

test_calls_on_6_12() {
	hybrid
	expect_exact_calls
}

test_log_on_6_1() {
	skylake
	expect_log_equals_perf
}

test_log_on_6_12() {
	hybrid
	expect_log_equals_perf
}

test_filter_with_cyc_on_6_1() {
	skylake
	expect_filter_and_cycles
}

test_filter_with_cyc_on_6_12() {
	hybrid
	expect_filter_and_cycles
}

test_times() {
	hybrid
	expect_times_follow_log
}

test_ptwrite() {
	hybrid
	expect_equal "$(perf script -f -i ptwrite --itrace=w -F synth,ip,sym | awk '{ print $4, $NF }')" \
		$'0xabcd main\n0x1122334455667788 main'
}

test_32_bit_code() {
	skylake
	expect_equal "$(perf script -f -i user -D 2>/dev/null | grep -ac 'MODE.Exec.* 32$')" 1
}

test_trace_stop() {
	skylake
	expect_calls stop once_direct $ROUNDS
	expect_calls stop recurse 0
	expect_match log/summary '^stopped [1-9]'
}

test_topa_interrupt() {
	skylake
	expect_interrupts
}

test_single_entry_topa() {
	broadwell
	expect_interrupts
	expect_log_equals_perf
}

# Prints the traced and the untraced user instructions of the pages that were ever traced.
user_instructions() {
	awk '{ page = $2 " " $3 " " $6; traced[page] += $4; untraced[page] += $5 }
		END {
			for (page in traced)
				if (traced[page]) { seen += traced[page]; missed += untraced[page] }
			print seen, missed
		}' log/user-pages
}

test_log_counts_untraced_user_code() {
	broadwell
	expect_equal "$(user_instructions)" "$(wc -l <long.insns) 0"
	# Here a filter left most of the program out.
	hybrid
	[[ $(user_instructions) == *' '[1-9]* ]] || fail "nothing counts as untraced"
}

run_tests
