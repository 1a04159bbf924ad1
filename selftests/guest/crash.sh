#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The trace of an oops or a panic, from the serial console. Each x86 guest survives two oopses, and
# then dies of a panic, so its console has four dumps with the one that log_dump asks for.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/crasher.sh
. "$TOP/selftests/crasher.sh"
# shellcheck source=selftests/gdb.sh
. "$TOP/selftests/gdb.sh"

KNOBS=/sys/module/simple_pt/parameters
APPROACH='approach witness witness witness'

# The rings are small, so that they have wrapped.
survive_oopses() {
	mkdir -p /run/results/kept/kernel-000000000000000{1,2,3,4}
	spt start -k --timing=tsc --buffer-size 64K --crash-dir /run/results/kept
	crash null
	spt dump -o /run/results/survived 2>/run/results/dump.err
	echo 8 >/proc/sys/kernel/printk
	echo 1 >/proc/sys/kernel/sched_schedstats
	echo 0 >/proc/sys/kernel/sched_schedstats
	echo 3 >$KNOBS/log_dump
	crash smash
}

step_nmi() {
	survive_oopses
	spt dump
	echo 0 >$KNOBS/print_panic_psbs
	crash call
	spt dump -o /run/results/null-call
	echo 6 >$KNOBS/print_panic_psbs
	crash nmi
}

step_reconfiguration() {
	survive_oopses
	spt stop
	echo 0 >$KNOBS/user
	echo 1 >$KNOBS/start
	crash trap
	spt dump -o /run/results/with-knobs
	sync
	echo 1 >$KNOBS/dis_retc
}

# CPU 0 has a sink of its own, and the other two share one.
step_sinks() {
	spt start -k --buffer-size 64K --crash-dir /run/results/kept
	crash null
	spt dump
	echo 1 >/proc/sys/kernel/panic_on_oops
	crash null 2
}

# The trigger is set before the module is there, and must outlast its first loading.
step_reports() {
	local crasher=$TOP/build/selftests/crasher-reports.ko options=(--buffer-size 1M --timing=tsc)

	rmmod crasher
	spt record "${options[@]}" -o /run/results/init --trigger crasher:crasher_init -- \
		/run/busybox sh -c "insmod '$crasher'; until [ -e /run/results/init.1 ]; do sleep 1; done
			rmmod crasher; insmod '$crasher'"
	spt record "${options[@]}" -o /run/results/warn --trigger warn -- \
		/run/busybox sh -c 'echo warn >/proc/crasher'
	echo 2 >/proc/sys/kernel/hung_task_timeout_secs
	echo 1 >/proc/sys/kernel/watchdog_thresh
	spt record "${options[@]}" -o /run/results/hung --max-captures 1 --trigger hung-task -- \
		/run/busybox sh -c 'echo hang >/proc/crasher'
	spt record "${options[@]}" -o /run/results/lockup --max-captures 1 --trigger softlockup -- \
		/run/busybox sh -c 'echo lockup >/proc/crasher'
}

check_kernel_reports() {
	local capture

	crash_guest reports
	for capture in init.1 init.2; do
		spt decode $capture >last
		expect_match last ' (crasher_init|init_module)\(\)'
	done
	spt decode warn.1 >calls
	expect_match calls ' warn_plainly\(\)'
	expect_no_match calls 'show_trace_log_lvl'
	spt decode hung.1 >calls
	expect_match calls ' hang\(\)'
	spt decode lockup.1 >calls
	expect_match calls 'watchdog_timer_fn'
}

test_riscv_null_dereference() {
	local story="$APPROACH dereference_null oops:dereference_null"

	crash_guest riscv
	expect_equal "$(story --log console --dump 1 --cpu 0 kept)" "$story"
	expect_equal "$(story --log console --cpu 2 kept)" "$story"
}

check_null_dereference() {
	expect_equal "$(story --log console --dump 1 --strict kept)" \
		"$APPROACH dereference_null oops:dereference_null"
	spt decode --log console --dump 1 --last 5 kept >last
	# The kernel's own report names the same instruction.
	expect_match last "\[oops: .* $(grep -aom1 'dereference_null+0x[0-9a-f]*' console | sed 's/+/\\+/'): "
}

check_oops_that_was_survived() {
	local cpu

	expect_match dump.err 'frozen by an oops of the kernel'
	expect_match survived/manifest '^break file=cpu0.trace offset=0 .*cause=wrap'
	expect_equal "$(story survived)" "$APPROACH dereference_null oops:dereference_null"
	for cpu in 0 1; do
		spt decode --log console --dump 1 --show=ips --cpu $cpu kept >logged 2>err
		! grep -q "CPU $cpu had not stopped" err || continue
		spt decode --show=ips --cpu $cpu survived | tail -n "$(wc -l <logged)" >saved
		expect_same logged saved
	done
}

check_smashed_stack() {
	sed -n '/RIP: 0010:0xffffffffffe41414/,/PT DUMP START/{p;/PT DUMP START/q}' console >report
	expect_match report 'Call Trace'
	expect_no_match report 'smash_stack|approach|crasher_write'
	expect_equal "$(story --log console --dump 3 kept)" "$APPROACH smash_stack oops:[unknown"
}

test_6_1_call_of_a_null_pointer() {
	crash_guest 6.1
	expect_equal "$(story null-call)" "$APPROACH call_null oops:[unknown"
	spt decode --last 1 null-call >last
	expect_match last '\[oops: 0 \[unknown\]: no code there\]$'
}

test_6_1_panic_in_nmi() {
	crash_guest 6.1
	expect_match console 'Kernel panic - not syncing: in an NMI'
	spt decode --log console --last 10 kept >last 2>err
	expect_match err 'console has 4 dumps; this is the last'
	expect_no_match err 'had not stopped'
	expect_equal "$(story --log console --cpu 0 kept | grep -o 'panic_in_nmi.*')" 'panic_in_nmi panic:panic'
	spt decode --log console --cpu 1 --show=branches kept >deaf
	expect_match deaf 'async .* (spin_deaf|witness).* => .* asm_exc_nmi'
}

test_6_1_crashes_in_gdb() {
	crash_guest 6.1
	debug --log console kept -- 'info threads' reverse-stepi reverse-finish bt
	expect_match said '^#0 .* in panic \('
	# gdb's own numbers depend on which CPU's part of the dump begins earlier.
	expect_match said '^\* [12] +Thread 1 \(CPU 0\)'
	expect_match said '^  [12] +Thread 2 \(CPU 1\)'
	[[ $(frames) == nmi_handle*' exc_nmi '*' raise_nmi approach crasher_write'* ]] || fail "$(frames)"
	debug null-call -- bt
	[[ $(frames) == '?? call_null approach '* ]] || fail "$(frames)"
	debug --log console --dump 3 --symfs "$SHARED/crasher-6.1" kept -- 'break smash_stack' \
		reverse-continue bt
	expect_match said '^#1 .* in approach .*crasher.c:[0-9]+$'
}

test_6_12_panic_in_reconfiguration() {
	crash_guest 6.12
	expect_match console 'Kernel panic - not syncing: in the driver'
	spt decode --log console --cpu 0 --show=branches with-knobs >branches 2>err
	expect_no_match err 'CPU 0 had not stopped'
	expect_match branches 'panic_in_driver.* => .* panic$'
}

test_6_1_four_copies_are_kept() {
	crash_guest 6.1
	expect_equal "$(find kept/ -maxdepth 1 -name 'kernel-*' | wc -l)" 4
}

# What simple-pt's base64log.py does with a log.
test_6_12_old_scripts_get_the_trace() {
	crash_guest 6.12
	tr -d '\r' <console | sed -E 's/\[[^]]*\]|<[^>]*>| //g' >bare
	sed -n '/^PTDUMPSTART/,/^PTDUMPEND/{/^PTDUMPEND/q;/^PTDUMP/!p}' bare | base64 -d >raw
	tail -c "$(stat -c %s raw)" survived/cpu0.trace | cmp - raw
	spt packets --count --pt raw >counts
	expect_match counts '^psb 6$'
}

# A static key is switched between the first two dumps.
check_patch_since_the_start() {
	expect_status 0 spt stat --log console --dump 1 kept
	# The kernel is free to patch itself at any time.
	[[ ! ${SPT_FULL:-} ]] || expect_no_match err unverified
	expect_status 0 spt stat --log console --dump 2 kept
	expect_match err 'is unverified.* the kernel patched itself during the trace'
}

test_6_12_log_on_request() {
	crash_guest 6.12
	spt packets --count --log - --dump 2 --stream cpu0 kept <console >counts
	expect_match counts '^psb 3$'
	expect_status 1 spt decode --log console --dump 5 kept
	expect_match err 'console has only 4 dumps'
}

test_6_12_log_as_it_is_saved() {
	local line

	crash_guest 6.12
	spt decode --log console --dump 1 --cpu 0 --show=ips kept >whole
	{
		printf '\xef\xbb\xbf'
		sed 's/^/Dec 25 10:00:00 host kernel: /; 0~3a eth0: link is up\r' console
	} >noisy
	spt decode --log noisy --dump 1 --cpu 0 --show=ips --strict kept >decoded
	expect_same whole decoded

	line=$(($(grep -anm1 'PT DUMP START' console | cut -d: -f1) + 5))
	sed "${line}s/>./>!/; $((line + 1))d" console >damaged
	expect_status 1 spt decode --log damaged --dump 1 --cpu 0 --show=ips --strict kept
	expect_match err "1 damaged line, the first being line $line$"
	expect_match err 'part of the log .* is missing'
	diff whole out >changes || true
	expect_match changes '^<'
	expect_no_match changes '^>'
}

test_6_12_only_vmlinux() {
	local kernel start

	crash_guest 6.12
	kernel=$(echo "$("$TOP/scripts/vm" --kernel 6.12 --print-kdir)"/../../../boot/vmlinuz-*)
	start=$(LC_ALL=C grep -obaPm1 '\x28\xb5\x2f\xfd' "$kernel" | head -1 | cut -d: -f1)
	tail -c +$((start + 1)) "$kernel" | zstd -dq >vmlinux || true
	spt decode --log console --dump 1 --show=ips kept | sort -u >all
	spt decode --log console --dump 1 --show=ips --vmlinux vmlinux 2>err | sort -u >some
	expect_match err 'vmlinux lacks the changes that a kernel makes to itself'
	expect_match err 'gap'
	(($(comm -12 all some | wc -l) > 200))
}

test_6_12_code_of_another_boot_is_refused() {
	crash_guest 6.12
	cp -rL survived other
	sed -i '/^kernel /s/address=0xffffffff/address=0xfffffffe/' other/sideband
	expect_status 1 spt decode --log console other
	expect_match err 'other does not have the kernel of the boot that crashed'
}

add_crashing_guest 6.1 --kernel 6.1 --cpu broadwell -- nmi
add_crashing_guest 6.12 --kernel 6.12 --cpu skylake -- reconfiguration
add_crashing_guest riscv --arch riscv64 --cpu ram,funnel --cpus 3 -- sinks
if [[ ${SPT_FULL:-} ]]; then
	add_crashing_guest reports --kernel 6.12 -- reports
	test_kernel_reports() { check_kernel_reports; }
fi
for kernel in 6.1 6.12; do
	for check in null_dereference oops_that_was_survived smashed_stack patch_since_the_start; do
		eval "test_${kernel/./_}_$check() { crash_guest $kernel; check_$check; }"
	done
done
run_tests
