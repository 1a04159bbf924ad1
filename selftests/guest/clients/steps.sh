# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The half of ../clients.sh that runs inside a guest.

CLIENTS=$TOP/build/selftests/guest/clients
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

step_sptcmd_command() {
	cp "$PROGRAMS/knob-spinner" "a spinner"
	echo stale >ptout.0
	expect_status 0 taskset -c 1 sptcmd -K -c "a spinner" --mtc 4 -- "./a spinner" 1000
	expect_match out '^cpu   1 offset .* KB, writing to ptout.1$'
	[[ ! -e ptout.0 ]]
	expect_equal "$(stat -c %a ptout.* | sort -u)" 600
	sptdump again
	cmp again.1 ptout.1
}
