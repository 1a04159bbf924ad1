#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# What the views make of a real kernel: against ftrace, against Debian's DWARF, and after triggers.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/exerciser.sh
. "$TOP/selftests/exerciser.sh"

TRACING=/sys/kernel/tracing
SYSTEM_CALLS=(__x64_sys_{openat,writev,pread64,fchmod,close})

prepare_guest() {
	insmod "$SPT_MODULE"
}

step_slow_read() {
	spt record -k --trigger vfs_read --slower-than 500ms -- sh -c '(sleep 1; echo) | cat'
}

check_slow_read() {
	local fired

	spt explain --strict --json vfs_read spt.data.1 >causes
	expect_equal "$(jq -cs '.[1] | [.cause, .path, (.calls | length)]' causes | sed s/anon_//)" \
		'["off-cpu",["vfs_read","pipe_read"],1]'
	# The sleep may begin before cat does. The trigger's time is that of the kernel's own clock.
	fired=$(sed -n 's/^trigger .*of%20\([0-9.]*\)%20us.*/\1/p' spt.data.1/sideband)
	expect_equal "$(jq -s ".[1].calls[0].nanoseconds / 1000 / $fired | . > 0.9 and . < 1.01" causes)" true
	expect_no_match causes 'simple_pt|spt_|rethook|kprobe|ftrace'
}

step_one_second() {
	spt record -k --buffer-size 8M -- "$PROGRAMS/system-calls-static" >own
}

check_one_second() {
	local took

	took=$(spt report --strict --json --function pipe_read | jq '.latency.nanoseconds.max // empty')
	echo "# the read took $took ns; by the program's clock, $(<own)" >>"$SHARED/notes"
	((took >= 10 ** 9 && took <= $(<own)))
}

step_function_graph() {
	echo 32768 >$TRACING/buffer_size_kb
	echo 1 >$TRACING/set_ftrace_pid
	echo "${SYSTEM_CALLS[*]}" >$TRACING/set_graph_function
	echo 0 >$TRACING/options/context-info
	echo function_graph >$TRACING/current_tracer
	spt record -u -k --buffer-size 64M -- "$PROGRAMS/system-calls-static" file >>$TRACING/set_ftrace_pid
	echo 0 >$TRACING/tracing_on
	cat $TRACING/trace >graph
	cat $TRACING/available_filter_functions >traceable
	echo nop >$TRACING/current_tracer
	echo 1024 >$TRACING/buffer_size_kb
}

# calls_below FUNCTION...: "FUNCTION CALLS" for all that they ran.
calls_below() {
	spt report --strict --json "${@/#/--function=}" |
		jq -r 'select(.library == "[kernel]") | "\(.function) \(.calls)"'
}

# Both tracers see the same run. An interrupt or a switch may fall between the two's ideas of where a
# system call begins, so what those run is left out.
check_function_graph() {
	calls_below "${SYSTEM_CALLS[@]}" >ours
	calls_below 'asm_*' irq_entries_start __schedule >shared
	sed -n 's/^ *\([^ }#/]*\)().*/\1 1/p' graph >theirs
	for side in ours theirs; do
		awk 'FILENAME == "traceable" { counts[$1] = NF == 1; next }
			FILENAME == "shared" { counts[$1] = 0; next }
			counts[$1] { calls[$1] += $2 }
			END { for (name in calls) print name, calls[name] }' traceable shared $side | sort >$side.calls
	done
	expect_same ours.calls theirs.calls
	expect_equal "$(grep -c '^__x64_sys_.* 200$' ours.calls)" 5
	(($(wc -l <ours.calls) > 100))
	echo "# $(wc -l <ours.calls) functions agree" >>"$SHARED/notes"
}

step_lines() {
	modprobe loop
	spt record -u -k --buffer-size 4M -- /run/busybox dd if=/dev/loop0 of=/dev/null
}

debian_dwarf() {
	bash -ec 'set -o pipefail; . "$0/scripts/lib.sh"; . selftests/rig/cache.sh
		. selftests/rig/kernel-dwarf.sh; kernel_dwarf 6.12' "$TOP"
}

check_lines() {
	local root vmlinux

	root=$(debian_dwarf)
	vmlinux=$(echo "$root"/usr/lib/debug/boot/vmlinux-*)
	expect_kernel_lines "$vmlinux" 10000 --vmlinux "$vmlinux"
	expect_kernel_lines "$(link_module "$root"/usr/lib/debug/lib/modules/*/kernel/drivers/block/loop.ko)" \
		20 --symfs "$root"
	spt export --format=lcov --symfs "$root" --include '*' -o info
	expect_match info '^FNDA:1,lo_open$'
	expect_match info '^FNDA:0,__x64_sys_reboot$'
	expect_match info "^FNDA:$(calls_below do_syscall_64 | sed -n 's/^x64_sys_call //p'),x64_sys_call$"
	expect_status 1 spt decode --source --vmlinux "$PROGRAMS/system-calls-static"
	expect_match err 'is not the \[kernel\] that ran'
}

# on_trigger NAME LETTERS OPTION...
on_trigger() {
	spt record -o "$1" --buffer-size 1M --max-captures 1 "${@:3}" -- \
		/run/busybox sh -c "echo -n $2 >/proc/exerciser"
}

step_triggers() {
	insmod "$(exerciser_folder)/exerciser.ko"
	on_trigger entry ..p --trigger poll_device
	on_trigger slow ...s.. --trigger my_op --slower-than 200ms
	on_trigger alone s -a --trigger my_op --slower-than 200ms
	on_trigger tracepoint . --trigger tracepoint:sched_process_exit
	spt record -o user --buffer-size 1M -u -k --max-captures 1 --trigger handle -- "$PROGRAMS/requests-static" 2
	spt start --buffer-size 1M --trigger exerciser:poll_freely
	echo -n p >/proc/exerciser
	spt dump -o flight
	spt stop
	echo 0 >/proc/sys/kernel/printk
	on_trigger warn .w --trigger warn
	echo 1 >/proc/sys/kernel/hung_task_timeout_secs
	on_trigger hung h -a --trigger hung-task
	echo 0 >/proc/sys/kernel/hung_task_timeout_secs
	echo 2 >/proc/sys/kernel/watchdog_thresh
	on_trigger lockup .l --trigger softlockup
}

# expect_mark CAPTURE PATTERN: every CPU's listing ends before the probes, and the last at that mark.
expect_mark() {
	spt decode --last 2 --source --symfs "$(exerciser_folder)" "$1.1" >"$1.last"
	expect_equal "$(grep -o '\[trigger: .*' "$1.last" | grep -cE "^.trigger: [0-9a-f]+ $2")" 1
	expect_match <(tail -1 "$1.last") '^# The trace was frozen by '
	spt decode --last 12 --show=branches "$1.1" >"$1.branches"
	expect_no_match "$1.branches" 'write_msr|pt_disable|spt_|kprobe|rethook|vsnprintf'
}

check_triggers() {
	expect_mark entry 'poll_device(\+0x4)?: call'
	expect_mark slow 'my_op\+.*: (ret|jmp)'
	expect_mark alone 'my_op\+.*: (ret|jmp)'
	expect_mark tracepoint 'do_exit\+.*: call'
	expect_mark flight 'poll_freely(\+0x4)?: call'
	expect_mark hung '(watchdog|check_hung|hung_task).*: call'
	expect_mark user 'handle: '
	expect_mark warn "complain\+.*: ud2 .*exerciser.c:$(line_in_exerciser 'the warning')\]"
	expect_mark lockup '(delay_tsc|__const_udelay|lock_up)'
	spt explain my_op alone.1 >text
	expect_match text '^1\. .* blocked in my_op > msleep'
}

add_guest 6.12 --kernel 6.12 -- slow_read one_second lines triggers function_graph
add_guest 6.12-rt --kernel 6.12-rt -- driver one_second
add_guest newest --kernel newest -- driver slow_read triggers
for kernel in 6.12 6.12-rt newest; do
	build_exerciser $kernel
done
run_tests
