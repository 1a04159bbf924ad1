# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The half of ../clients.sh that runs inside a guest.

CLIENTS=$TOP/build/selftests/guest/clients
SCENARIO=$TOP/build/selftests/guest/module/scenario
KNOBS=/sys/module/simple_pt/parameters
EVENTS=/sys/kernel/tracing/events/pttp

prepare_guest() {
	insmod "$SPT_MODULE"
}

step_kernel_code() {
	spt record --user --kernel -- "$PROGRAMS/knob-spinner-static" 10
}

# Lockdown would close the module too. Without this capability, kcore refuses in the same way.
step_closed_kcore() {
	setpriv --bounding-set -sys_rawio spt record --user --kernel -- "$PROGRAMS/knob-spinner-static" 10
}

step_ten_lines() {
	expect_status 0 "$CLIENTS/ten-lines"
	[[ ! -s out && ! -s err ]]
}

step_library_use() {
	"$CLIENTS/library-use" 2>err
	[[ ! -s err && ! -e never ]]
}

step_sptcmd_failures() {
	expect_status 127 sptcmd missing
	expect_status 125 sptcmd --mtc 2 touch ran
	expect_match err "knob mtc_freq to '2'"
	expect_status 125 sptcmd -K -c touch -o /nowhere/ptout touch ran
	[[ ! -e ran ]]
	expect_equal "$(cat $KNOBS/start $EVENTS/enable | xargs)" "0 0"
}

# The program is older than the trace, so only PREFIX.maps tells where its code is.
step_sptcmd_in_steps() {
	cp /bin/cat older
	mkfifo /tmp/in /tmp/out
	./older </tmp/in >/tmp/out &
	exec 3>/tmp/in 4</tmp/out
	echo >&3
	read -r <&4
	sptcmd --enable --no-kernel --comm older --enumerate --disretc --msr-trace >out
	expect_equal "$(cat out $KNOBS/start $KNOBS/dis_retc | xargs)" "PT running 1 1"
	echo >&3
	read -r <&4
	sptdump running
	sptcmd --disable --dump --msr-trace
	expect_equal "$(cat $KNOBS/start $EVENTS/enable | xargs)" "0 0"
	exec 3>&-
	wait $!
}

# date reads the clock through the vDSO.
step_sptcmd_command() {
	cp /bin/date "a clock"
	echo mine >ptout.0
	expect_status 125 sptcmd -K -c touch -- touch ran
	expect_match err 'ptout.0 exists and is not a trace'
	[[ $(<ptout.0) == mine && ! -e ran ]]
	printf '\x02\x82%.0s' {1..8} >ptout.0
	expect_status 0 taskset -c 1 sptcmd -K -c "a clock" --mtc 4 -- "./a clock"
	expect_match out '^cpu   1 offset .* KB, writing to ptout.1$'
	[[ ! -e ptout.0 ]]
	expect_equal "$(stat -c %a ptout.* | sort -u)" 600
	sptdump again
	cmp again.1 ptout.1
}

step_sptcmd_ptwrite() {
	cp "$PROGRAMS/every-branch-static" program
	sptcmd -K -c program --ptwrite --fup-on-ptw --cyc 1 --psb 1 -o values ./program 1 ptwrite
}

# The trace is on from getppid() to getpgrp(); in a range; and until a range.
step_sptcmd_addresses() {
	local first last

	read -r first <"$SHARED/../during"
	last=$((0x$first + 3))
	cp "$SCENARIO" scenario
	sptcmd -K -c scenario -o gated -s __x64_sys_getppid -y __x64_sys_getpgrp ./scenario untraced
	sptcmd -K -c scenario -o filtered --filter "0x$first,$last" ./scenario untraced
	sptcmd -K -c scenario -o stopped --stop-range "0x$first,$last" ./scenario untraced
}

# The CPUs go idle while the command sleeps. sptcmd finds the module in its folder.
step_sptcmd_power() {
	ln -s "$SPT_MODULE" simple-pt.ko
	echo 5 >$KNOBS/pt_num_buffers
	modprobe msr
	sptcmd --reload --force --no-user --power --disable-branch --print-regs --dont-dump --keep \
		/run/busybox sleep 0.1 >out
	expect_equal "$(cat $KNOBS/{pt_num_buffers,force,user,start} $EVENTS/exec_cr3/enable | xargs)" "1 Y 0 0 1"
	[[ ! -e ptout.0 ]]
	sptdump
}
