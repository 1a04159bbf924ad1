#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The RISC-V back end, on a board that has one of every part. The guest boots once, and takes the
# steps in riscv/steps.sh and some of the x86 guests'; their captures are decoded here.

# shellcheck source=selftests/guest/recorder.sh
. "$(dirname "$0")/recorder.sh"
# shellcheck source=selftests/guest/riscv/steps.sh
. "$TOP/selftests/guest/riscv/steps.sh"

PARTS=ram,ram,funnel,funnel,sram,minimal,clogged,fixed,stuck,e-trace,pre-1.0,coresight
FIRMWARE=(--firmware firmware --firmware-base 0x80000000)
declare -A MODES=([user]='^(.{5,6}|[0-7].{9,13})$' [kernel]='^ffffffff' [firmware]='^800[0-3]....$')

# expect_modes FILE MODE...: it has addresses of each of these, and of no other.
expect_modes() {
	local mode

	for mode in "${!MODES[@]}"; do
		if [[ " ${*:2} " == *" $mode "* ]]; then
			expect_match "$1" "${MODES[$mode]}"
		else
			expect_no_match "$1" "${MODES[$mode]}"
		fi
	done
}

# expect_log CPU OPTION...: the decode is exactly what ran. Leaves it in the file "ours".
expect_log() {
	spt decode --strict --show=ips "${@:2}" >ours
	logged "$1" >ran
	expect_same ours ran
}

# expect_end_of_log CPU OPTION...: the decode is exactly the last of what ran, and not all of it.
expect_end_of_log() {
	spt decode --show=ips "${@:2}" >ours
	logged "$1" >all
	tail -n "$(wc -l <ours)" all >ran
	expect_same ours ran
	(($(size ours) < $(size all)))
}

# expect_rate FILE TICKS-IN-32-NS: between the first two clock pairs, to a thousandth.
expect_rate() {
	awk -F '[ =]' -v file="$1" -v rate="$2" '
		$1 == "clock" && $3 == file { ticks[++n] = $5; ns[n] = $7 }
		END { error = (ticks[2] - ticks[1]) / (ns[2] - ns[1]) * 32 / rate - 1
		      exit !(n > 1 && error * error < 1e-6) }' spt.data/manifest
}

check_info() {
	expect_match unloaded '^trace hardware: RISC-V trace, 25 components; the module can tell more$'
	expect_match unloaded '^module: unavailable: the module is not loaded'
	sed -E '/^[a-z]*:/,$d; s/at 93\.[78] /at 93.75 /; s/at 156\.[23] /at 156.25 /' loaded >topology
	expect_same topology "$TOP/selftests/guest/riscv/topology"
	expect_match loaded '^module: works'
}

check_own_sinks() {
	local cpu

	for cpu in 0 1; do
		expect_log $cpu "${FIRMWARE[@]}" --stream cpu$cpu.trace
		expect_modes ours user kernel firmware
		expect_rate cpu$cpu.trace 3
	done
	grep -E '^(break|warning)' spt.data/manifest >remarks
	expect_equal "$(wc -l <remarks)" 1
	expect_match remarks patches
	expect_match spt.data/manifest ' implicit_return=1 .*context_is_tid=1'
	expect_status 1 spt stat --strict
	expect_match err '--firmware'

	# The clock pairs alone must give each thread the same instructions as scontext does.
	spt decode "${FIRMWARE[@]}" --show=branches | cksum >by-context
	sed -i 's/ context_is_tid=1//' spt.data/manifest
	spt decode "${FIRMWARE[@]}" --show=branches | cksum >by-time
	expect_same by-context by-time
}

check_shared_sink() {
	local cpu

	expect_match err 'CPU 2 has a shared sink, so only the end of the trace is kept'
	expect_equal "$(cd spt.data && echo ./*.trace)" ./sink-8004000.trace
	expect_equal "$(size spt.data/sink-8004000.trace)" $((256 * 1024))
	# Only the sink's laps are not counted, unlike the ring's.
	expect_match spt.data/manifest '^break file=sink-8004000.trace offset=0 cause=wrap$'
	expect_rate sink-8004000.trace 5
	for cpu in 2 3; do
		expect_end_of_log $cpu "${FIRMWARE[@]}" --stream "sink-8004000.trace#cpu$cpu"
		expect_modes ours user kernel firmware
	done
}

check_shared_flight() {
	expect_match spt.data/manifest 'cause=wrap'
	expect_calls spt.data handle=11
}

check_user_only() {
	expect_log 1 --stream cpu1.trace
	expect_modes ours user
	expect_calls spt.data handle=9 quick=100009
}

check_kernel_only() {
	logged 1 >ran
	expect_no_match ran "${MODES[user]}"
	# The first of the three calls starts the trace.
	expect_equal "$(grep -cxf getppid ran)" 2
	expect_no_match spt.data/manifest implicit_return
	[[ -s spt.data/cpu1.trace ]]
}

check_refused_knobs() {
	sed -n 's/.*simple-pt: //p' log | tail -n 9 >reasons
	expect_same reasons <(
		cat <<-'EOF'
			cyc_thresh is unchanged: CPU 0 lacks cyc_thresh 1; the bitmap of its values is 0x1
			mtc_freq is unchanged: CPU 0 lacks mtc_freq 1; the bitmap of its values is 0x1
			psb_freq is unchanged: CPU 0 lacks psb_freq 1; the bitmap of its values is 0x1
			ptw is unchanged: CPU 0 cannot record PTWRITE
			pwr_evt is unchanged: CPU 0 cannot record power events
			disable_branch is unchanged: CPU 0 cannot trace without branches
			single_range is unchanged: CPU 0 cannot write to a single range
			addr0_cfg is unchanged: CPU 0 has 0 address ranges, not 1
			addr1_cfg is unchanged: CPU 0 has 0 address ranges, not 2
		EOF
	)
}

check_sram() {
	expect_match err 'CPU 4 has only an SRAM sink'
	expect_match err 'the sink of CPU 4 went round [0-9]+ times? before it could be emptied'
	expect_status 1 spt decode --strict --show=ips
	expect_match err overflow
	logged 4 | tail -n 2000 >ran
	tail -n 2000 out >ours
	expect_same ours ran
}

check_minimal() {
	expect_match err 'CPU 5 has no privilege filter'
	expect_match err 'CPU 5 has no timestamps'
	spt decode --show=insns --elf "$REQUESTS" >insns
	expect_equal "$(grep -cE '[0-9a-f] +handle( |$)' insns)" 7
}

check_timeouts() {
	expect_match err 'CPU 6 lost trace to [0-9]+ hardware errors?'
	expect_match err "CPU 8 was not traced; 'spt info' says why"
	expect_match after '^    failed: timed out waiting for Empty$'
	expect_calls spt.data handle=6
}

check_lost_power() {
	expect_calls spt.data handle=10
}

check_debugger() {
	expect_match "$model/summary" '^abandoned 0$'
}

add_guest riscv --arch riscv64 --cpu $PARTS --cpus 12 --append 'maxcpus=2 iomem=relaxed' --log-steps -- \
	info own_sinks shared_sink shared_flight user_only kernel_only refused_knobs sram minimal \
	lost_power older_process by_name slow_calls other_triggers flight_recorder timeouts \
	unload debugger
run_tests
