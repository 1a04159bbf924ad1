# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The half of ../driver.sh that runs inside a guest.

KNOBS=/sys/module/simple_pt/parameters
RESERVED=0x20000000 # left alone by the kernel
TRACING=/sys/kernel/tracing
declare -A DEFAULTS=([kernel]=0 [pt_buffer_order]=6 [comm_filter]=scenario [cr3_filter]=1)

# turn KNOB=VALUE...
turn() {
	local setting

	for setting; do
		echo "${setting#*=}" >"$KNOBS/${setting%%=*}"
	done
}

# trace_with FILE KNOB=VALUE...: saves CPU 1's trace of the scenario, and turns the knobs back.
trace_with() {
	local setting knob

	turn "${@:2}" start=1
	/tmp/scenario untraced
	turn start=0
	/tmp/old-client 1 >"$1"
	for setting in "${@:2}"; do
		knob=${setting%%=*}
		turn "$knob=${DEFAULTS[$knob]:-0}"
	done
}

# refused KNOB=VALUE REASON: the last step looks for the reason in the kernel's log.
refused() {
	local knob=${1%%=*} before after

	read -r before <"$KNOBS/$knob"
	! turn "$1" || fail "$1 was accepted"
	read -r after <"$KNOBS/$knob"
	expect_equal "$after" "$before"
	echo "$knob is unchanged: $2" >>/tmp/reasons
}

step_by_comm() {
	trace_with named
	trace_with other comm_filter=other
}

# The shell's first child is not followed, but what the shell itself executes is.
step_by_pid() {
	mkfifo /tmp/go
	sh -c 'read -r go </tmp/go; /tmp/scenario untraced; exec /tmp/scenario untraced' &
	turn cr3_filter=$! start=1
	echo >/tmp/go
	wait $!
	turn tsc=1 start=0 cr3_filter=1
	/tmp/old-client 1 >trace
}

step_ranges() {
	local during last

	during=0x$(<"$SHARED/../during")
	last=$((during + 3))

	trace_with filtered addr1_start="$during" addr1_end=$last addr1_cfg=1
	trace_with stopped addr0_start="$during" addr0_end=$last addr0_cfg=2
}

step_start_and_stop() {
	trace_with trace trace_start=__x64_sys_getppid trace_stop=__x64_sys_getpgrp
}

# Reading all of the kernel's symbols is slow, and this one is among the first.
step_symbols() {
	local address

	address=$(grep -m1 ' T do_one_initcall$' /proc/kallsyms | cut -d' ' -f1)
	turn addr0_start=do_one_initcall+0x10
	expect_equal "$(printf %x "$(<$KNOBS/addr0_start)")" "$(printf %x $((0x$address + 16)))"
	turn addr0_start=0
}

step_packets() {
	echo 1 >$TRACING/events/pttp/msr/enable
	trace_with timed mtc_freq=4 cyc_thresh=2 psb_freq=3
	trace_with branchless disable_branch=1
	trace_with single single_range=1
	echo 0 >$TRACING/events/pttp/msr/enable
	cp $TRACING/trace events
}

step_ptwrite() {
	echo >$TRACING/trace
	echo 1 >$TRACING/events/pttp/msr/enable
	trace_with trace ptw=1 fup_on_ptw=1
	echo 0 >$TRACING/events/pttp/msr/enable
	cp $TRACING/trace events
	turn ptw=1 fup_on_ptw=1 comm_filter=every-branch-st start=1
	taskset -c 1 "$PROGRAMS/every-branch-static" 1 ptwrite
	turn start=0 ptw=0 fup_on_ptw=0 comm_filter=scenario
	/tmp/old-client 1 >values
	# Only the E-cores have this one.
	refused cyc_thresh=8 'CPU 0 lacks cyc_thresh 8'
}

step_turned_while_tracing() {
	turn start=1
	/tmp/scenario untraced
	turn comm_filter=other
	/tmp/scenario untraced
	turn comm_filter=scenario
	refused cr3_filter=4000000 'there is no process'
	/tmp/scenario untraced
	turn start=0
	/tmp/old-client 1 >trace
}

step_refusals() {
	refused mtc_freq=2 'CPU 0 lacks mtc_freq 2'
	refused psb_freq=7 'CPU 0 lacks psb_freq 7'
	refused pwr_evt=1 'CPU 0 cannot record power events'
	refused addr0_cfg=3 'range 0 has an unknown action'
	refused addr0_end=no_such_function 'the kernel has no function no_such_function'
	refused trace_start=vfs_read+x 'expected an address'
	refused trace_stop=0x1000 'a kprobe cannot go'
	turn addr0_cfg=1
	refused addr0_end=0x4000000000000000 'range 0 has an address that is not canonical'
	turn addr0_cfg=0
}

step_pttp_events() {
	local event

	echo >$TRACING/trace
	for event in exec mmap process; do
		echo 1 >$TRACING/events/pttp/${event}_cr3/enable
	done
	turn enumerate_all=1
	/tmp/scenario untraced &
	echo $! >pid
	wait $!
	/bin/true
	echo 0 >$TRACING/events/pttp/enable
	cp $TRACING/trace events
	expect_equal "$(cat /sys/kernel/debug/kprobes/list)" ""
}

step_stream_without_watchdog() {
	expect_equal "$(</proc/sys/kernel/nmi_watchdog)" 1
	echo 0 >/proc/sys/kernel/nmi_watchdog
	/tmp/scenario stream >trace
}

# Huge pages take nearly all memory, so the rings run out of it part of the way.
step_out_of_memory() {
	local pages=/proc/sys/vm/nr_hugepages before after

	echo 1000 >$pages
	echo $(($(<$pages) - 8)) >$pages
	before=$(free_kib)
	refused pt_num_buffers=512 'no memory for a ring of 134217728 bytes'
	after=$(free_kib)
	echo 0 >$pages
	((after > before - 8192)) || fail "free memory fell from $before to $after KiB"
	trace_with trace
}

# With the pages that each CPU keeps at hand, which MemFree leaves out.
free_kib() {
	local name count pages=0

	while read -r name count; do
		[[ $name != nr_free_pages && $name != count: ]] || pages=$((pages + count))
	done <<<"$(</proc/zoneinfo)"
	echo $((4 * pages))
}

# The trace is read where the user put it, after the module has gone. CPU 1 has the second ring.
step_reserved_memory() {
	local load=(insmod "$SPT_MODULE" single_range=1 pt_buffer_order=4 kernel=0)

	rmmod simple_pt
	expect_status 1 "${load[@]}" sro_bases=$((RESERVED / 4096 / 2))
	expect_match err 'Device or resource busy'
	expect_status 1 setpriv --bounding-set -sys_rawio "${load[@]}" sro_bases=$((RESERVED / 4096))
	expect_match err 'Operation not permitted'

	"${load[@]}" sro_bases=$((RESERVED / 4096)) comm_filter=scenario cr3_filter=1
	trace_with mapped
	rmmod simple_pt
	dd if=/dev/mem of=memory bs=64K skip=$((RESERVED / 65536 + 1)) count=1
	insmod "$SPT_MODULE"
}

step_unload() {
	rmmod simple_pt
	dmesg >log
	grep -oFf /tmp/reasons log >reasons
	expect_same reasons /tmp/reasons
}

prepare_guest() {
	local knob

	cp "$TOP"/build/selftests/guest/module/{scenario,old-client} /tmp
	insmod "$SPT_MODULE" tasklist_lock_ptr=0x1234 force=0
	for knob in "${!DEFAULTS[@]}"; do
		turn "$knob=${DEFAULTS[$knob]}"
	done
}
