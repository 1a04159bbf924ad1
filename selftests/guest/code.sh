#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# A capture has the code that ran, as it was then, and the thread that ran it. KPTI and
# retpolines are on, and on 6.12 also KASLR.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/changes.sh
. "$TOP/selftests/changes.sh"

PATCHER=$PROGRAMS/patcher-static
CHANGES=$PROGRAMS/changes-static
TRACING=/sys/kernel/tracing
STATIC_KEY=/proc/sys/kernel/sched_schedstats
FUNCTION=__task_pid_nr_ns
# A recorder that streams the whole machine mostly traces itself, which is left to ../full/code.sh.
WHOLE_MACHINE=(-a --buffer-size 32M "${SPT_RECORD_OPTION:---ring}")

prepare_guest() {
	local name

	expect_match /sys/devices/system/cpu/vulnerabilities/meltdown PTI
	expect_match /sys/devices/system/cpu/vulnerabilities/spectre_v2 Retpolines
	insmod "$SPT_MODULE"
	for name in ascii cp437 utf8; do
		xz -dcf /lib/modules/*/kernel/fs/nls/nls_"$name".ko* >"/tmp/$name.ko"
	done
	# The first BPF program makes the kernel check all its types, which need not be traced.
	"$PATCHER" bpf:first btf:$FUNCTION >/tmp/btf-id
}

# Each CPU's flow is what the model saw it run.
expect_flow_as_logged() {
	local cpu

	for cpu in 0 1; do
		cmp <(logged $cpu) <(spt decode --strict --show=ips --stream cpu$cpu || echo failed)
	done
	expect_no_match spt.data/manifest '^(break|warning)'
}

# expect_calls FUNCTION=COUNT...: FUNCTION is a pattern.
expect_calls() {
	local expected

	spt report --json | sed -n 's/.*"function": *"\([^"]*\)".*"calls": *\([0-9]*\).*/\1 \2/p' >calls
	for expected; do
		expect_equal "${expected%=*}=$(awk -v name="^${expected%=*}\$" \
			'$1 ~ name { sum += $2 } END { print sum + 0 }' calls)" "$expected"
	done
}

# The seccomp filter is older than the trace, and has no symbol.
step_pipeline() {
	"$PATCHER" seccomp -- spt record "${WHOLE_MACHINE[@]}" -- \
		dash -c 'taskset 1 seq 50 | taskset 2 tr 0-9 a-j | wc -l' >out
	expect_equal "$(<out)" 50
}

check_pipeline() {
	expect_flow_as_logged
	spt decode --depth 2 >listing
	awk '!/^#/ { sub(/-[0-9]+$/, "", $3); print $3 }' listing | sort -u >names
	for name in dash seq tr wc spt 'swapper/[01]'; do
		expect_match names "^$name\$"
	done
	expect_no_match names '^([0-9]+|.*\(\).*|}|)$'
	spt decode --comm wc >listing
	expect_match listing ' (anon_)?pipe_read\(\)'
}

step_patches() {
	local address

	echo $FUNCTION >$TRACING/set_ftrace_filter
	# After the first instructions, which belong to ftrace.
	address=$(grep -m1 " $FUNCTION\$" /proc/kallsyms)
	address=$(printf %#x $((0x${address%% *} + $([[ $guest == 6.1 ]] && echo 5 || echo 9))))
	spt record "${WHOLE_MACHINE[@]}" -- "$PATCHER" $STATIC_KEY=1 $STATIC_KEY=0 \
		+/tmp/ascii.ko -nls_ascii +/tmp/cp437.ko -nls_cp437 \
		bpf:short nap bpf:a_longer_one seccomp ppid \
		"$TRACING/kprobe_events=p:pid $address" $TRACING/events/kprobes/pid/enable=1 ppid nap ppid \
		$TRACING/events/kprobes/pid/enable=0 "$TRACING/kprobe_events=-:pid" ppid \
		$TRACING/current_tracer=function ppid $TRACING/current_tracer=nop ppid
}

check_patches() {
	expect_flow_as_logged
	expect_calls 'bpf_prog_.*_short=1' 'bpf_prog_.*_a_longer_one=1' '(exit_nls_.*|cleanup_module)=2'
	expect_match calls '^function_trace_call [1-9]'
	expect_match calls '^kprobe_dispatcher [1-9]'
	# The patches matter: without them, the kernel's text does not fit.
	sed -i '/^patch .*old_bytes.*new_bytes/d' spt.data/sideband
	sed -i '/^totals/d' spt.data/manifest
	expect_status 1 spt stat --strict
}

# The kernel is copied at the start.
step_stream() {
	spt record -k --buffer-size 8M -- "$PATCHER" $STATIC_KEY=1 +/tmp/cp437.ko -nls_cp437 \
		"fentry:$(</tmp/btf-id)" $STATIC_KEY=0
}

check_stream() {
	expect_flow_as_logged
	expect_calls '(exit_nls_cp437|cleanup_module)=1'
	expect_match calls '^bpf_trampoline_[0-9_]* [1-9]'
	expect_match calls '^bpf_prog_.*_at_entry [1-9]'
}

# The kernel is copied at the end: without the module, and with the key as it is then. Only the
# timestamps that the module forces are near the patches.
step_ring() {
	"$PATCHER" +/tmp/utf8.ko
	spt record -a --ring --timing=tsc --buffer-size 8M -- "$PATCHER" \
		-nls_utf8 $STATIC_KEY=1 +/tmp/ascii.ko
	echo 0 >$STATIC_KEY
}

check_ring() {
	expect_flow_as_logged
	expect_no_match spt.data/sideband '^kernel time=0 .*nls_utf8'
	spt decode >listing
	expect_match listing ' exit_nls_utf8\(\)'
	expect_match listing ' init_(module|nls_ascii)\(\)'
}

step_no_code() {
	spt record --no-code -u -k --buffer-size 8M -- "$PROGRAMS/requests-static" ppid
}

check_no_code() {
	local root

	(($(du -bs spt.data/code | cut -f1) < 20000))
	root=$("$TOP/scripts/vm" --kernel "$guest" --print-kdir)
	expect_status 1 spt stat --vmlinux "$PROGRAMS/requests-static"
	expect_match err 'requests-static is not the \[kernel\] that ran: its build ID is'
	expect_status 0 spt decode --symfs "$PROGRAMS" --vmlinux "$root/../../../uncompressed/vmlinux"
	expect_match err 'lacks the changes that a kernel makes to itself'
	# The kernel's gaps may hide any one function of the program, but not all of them.
	expect_match out ' [a-z_]+\(\)'
	expect_no_match err 'no code at this address, in .*requests-static'
}

step_user_code() {
	spt record -o moves --buffer-size 1M -- "$CHANGES" move
	spt record -o compiled --buffer-size 1M -- "$CHANGES" jit dump map
	rm ./*piece* jit-*.dump /tmp/perf-*.map
}

check_user_code() {
	expect_moves moves
	expect_compiled compiled mapped 1 mapped 2 mapped 3 mapped 3
	# The compiler read the clock through the vDSO of a kernel that the host does not run.
	rm "compiled/code/$(sed -n 's/.* path=.vdso. code=//p' compiled/sideband)"
	expect_status 1 spt stat --strict compiled
	expect_match err 'no code at this address, in \[vdso\]'
}

step_unrecorded() {
	spt record -o module --buffer-size 1M -- "$PROGRAMS/unprotect-static"
	spt record --source=perf -o perf --buffer-size 1M -- "$PROGRAMS/unprotect-static"
	spt record -o module-patch --buffer-size 1M -- "$PROGRAMS/unprotect-static" patch
	spt record --source=perf -o perf-patch --buffer-size 1M -- "$PROGRAMS/unprotect-static" patch
	spt record --source=perf -o untouched --buffer-size 1M -- "$PROGRAMS/calls"
	echo 0 >/sys/devices/system/cpu/cpu1/online
	spt record --source=perf -o hotplug --buffer-size 1M -- \
		/run/busybox sh -c 'echo 1 >/sys/devices/system/cpu/cpu1/online'
}

check_unrecorded() {
	expect_match module/manifest '^warning .*unprotect-static.*made.*writable'
	expect_match perf/manifest '^warning .*unprotect-static.*made.*writable'
	expect_status 0 spt stat module-patch
	expect_match err 'unprotect-static is unverified.* could write to it'
	expect_status 0 spt stat perf-patch
	expect_match err 'unprotect-static is unverified.* executable a second time'
	expect_status 0 spt stat untouched
	expect_no_match err unverified
	expect_status 0 spt stat hotplug
	expect_match err 'CPU 1 came online meanwhile, and was not traced'
}

# Two programs in turn have one path and one process ID, in a container. All is gone before the
# recorder, which is held up, can look.
step_container() {
	mkdir box
	cp "$PROGRAMS/calls-static" box/program
	# shellcheck disable=SC2016 # the other shell expands these
	spt record --buffer-size 8M -- /run/busybox sh -c '
		kill -STOP $PPID
		/run/busybox unshare -m /run/busybox sh -ec "
			mount -t tmpfs box box
			for name in nested requests; do
				rm -f box/program
				cp $0/\$name-static box/program
				echo 4999 >/proc/sys/kernel/ns_last_pid
				box/program 3
			done"
		kill -CONT $PPID' "$PROGRAMS" &
	wait -f $!
	rm -r box
}

check_container() {
	expect_no_match spt.data/manifest '^warning'
	spt decode --strict >listing
	expect_equal "$(grep -cE ' program-5000 .* inner\(\)' listing)" 6
	expect_equal "$(grep -cE ' program-5000 .* handle\(\)' listing)" 3
}

step_older_threads() {
	"$CHANGES" threads &
	wait_for test -e left -a -e right
	grep -H . /proc/$!/task/*/comm | awk -F '[/:]' '{ print $NF "_work " $NF "-" $5 }' | sort >expected
	spt record -a -u --timing=tsc --buffer-size 8M -- \
		/run/busybox sh -c ": >go; while [ -e /proc/$!/cwd ]; do sleep 0.1; done"
}

check_older_threads() {
	local cpu

	for cpu in 0 1; do
		spt decode --strict --stream cpu$cpu | awk '/_work\(\)/ { sub(/\(.*/, "", $NF); print $NF, $3 }' |
			sort | uniq -c | awk '$1 == 3 { print $2, $3 }' >found
		expect_same found expected
	done
}

add_guest 6.1 --kernel 6.1 --log-steps -- pipeline patches stream +ring no_code user_code container
add_guest 6.12 --kernel 6.12 --log-steps -- pipeline patches +stream ring +container older_threads +unrecorded
run_tests
