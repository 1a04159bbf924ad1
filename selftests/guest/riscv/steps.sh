# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The half of ../riscv.sh that runs inside the guest. Between steps, only CPUs 0 and 1 are online.

REQUESTS=$TOP/build/selftests/guest/riscv/requests-static
# shellcheck disable=SC2034 # for ../recorder/steps.sh
MOVABLE=$TOP/build/selftests/guest/riscv/requests
KNOBS=/sys/module/simple_pt/parameters

prepare_guest() {
	spt info >"$SHARED/unloaded" || true
	insmod "$SPT_MODULE" pt_buffer_order=6
	head -c 8000 /usr/include/elf.h >/tmp/text
}

set_online() {
	local cpu

	for cpu in "${@:2}"; do
		echo "$1" >"/sys/devices/system/cpu/cpu$cpu/online"
	done
}

# with_cpus CPU...: until the step ends.
with_cpus() {
	# shellcheck disable=SC2064 # the CPUs are known now
	trap "set_online 0 $*" EXIT
	set_online 1 "$@"
}

# compress_on CPU CPU: prints a command that keeps both busy, and ends with a program on each.
compress_on() {
	echo "taskset -c $1 gzip </tmp/text | taskset -c $2 gunzip >copy
		taskset -c $1 '$REQUESTS' 3; taskset -c $2 '$REQUESTS' 4"
}

# write_register ADDRESS VALUE: behind the module's back. It takes effect while it is polled.
write_register() {
	devmem "$1" 32 "$2"
	devmem "$1" && devmem "$1"
}

# Copying the kernel's code takes the guest several seconds.
without_kernel_code() {
	local status=0

	mount --bind /dev/null /proc/kcore
	"$@" || status=$?
	umount /proc/kcore
	return $status
}

step_info() {
	cp "$SHARED/unloaded" .
	spt info >loaded
}

step_own_sinks() {
	spt record -u -k --buffer-size 8M -- /run/busybox sh -c "$(compress_on 0 1)"
	cmp /tmp/text copy
	cp /boot/fw_dynamic.elf firmware
}

# Both harts trace all the time, so the sink is not emptied before the end.
step_shared_sink() {
	with_cpus 2 3
	taskset -c 0 spt record -a -C 2,3 --buffer-size 256K -- /run/busybox sh -c "$(compress_on 2 3)" 2>err
	cmp /tmp/text copy
	cp /boot/fw_dynamic.elf firmware
}

# Neither hart ever stops, so the sink goes round many times before the dump empties it.
step_shared_flight() {
	with_cpus 2 3
	taskset -p 1 $BASHPID
	spt start -u -C 2,3 --buffer-size 64K
	taskset -c 2 "$REQUESTS" spin=50000 5
	taskset -c 3 "$REQUESTS" 6
	spt dump
	spt stop
}

step_user_only() {
	spt record --buffer-size 2M -- taskset -c 1 "$REQUESTS" ppid spin=100000 9
}

step_kernel_only() {
	grep -m 1 -w __riscv_sys_getppid /proc/kallsyms | cut -c 1-16 >getppid
	echo 0 >$KNOBS/user
	echo 1 >$KNOBS/cr3_filter
	echo requests-static >$KNOBS/comm_filter
	echo 1 >$KNOBS/dis_retc
	echo __riscv_sys_getppid >$KNOBS/trace_start
	echo 1 >$KNOBS/start
	taskset -c 1 "$REQUESTS" ppid 5 ppid ppid
	echo 0 >$KNOBS/start
	taskset -c 1 "$REQUESTS" ppid
	without_kernel_code spt dump
	echo 1 >$KNOBS/user
	echo 0 >$KNOBS/cr3_filter
	echo 0 >$KNOBS/dis_retc
	echo 0 >$KNOBS/trace_start
}

step_refused_knobs() {
	local knob value

	for knob in cyc_thresh mtc_freq psb_freq ptw pwr_evt disable_branch single_range addr{0,1}_cfg; do
		expect_status 1 eval "echo 1 >$KNOBS/$knob"
		read -r value <"$KNOBS/$knob"
		[[ $value == [0N] ]]
	done
	dmesg >log
	expect_status 125 spt record --timing=cyc -- "$REQUESTS"
	expect_match err "are Intel PT's"
	expect_status 125 spt record --filter handle -- "$REQUESTS"
	expect_match err 'has 0 address ranges'
}

step_sram() {
	with_cpus 4
	spt record -C 4 --buffer-size 1M -- taskset -c 4 "$REQUESTS" 5 spin=20000 3 2>err
}

# It has neither a filter nor a clock.
step_minimal() {
	with_cpus 5
	expect_status 125 spt record -C 5 -u -- "$REQUESTS"
	expect_match err 'CPU 5 cannot trace only user space or the kernel'
	without_kernel_code taskset -c 5 spt record -C 5 --buffer-size 8M -- "$REQUESTS" 7 2>err
}

step_timeouts() {
	with_cpus 6 8
	expect_status 125 spt record -C 8 -- "$REQUESTS"
	expect_match err 'there is no CPU 8 that can trace'
	spt record --buffer-size 1M -- sh -c "taskset -c 6 '$REQUESTS' 5; taskset -c 1 '$REQUESTS' 6" 2>err
	spt info >after
}

# CPU 1's encoder is at 0x8003000.
step_lost_power() {
	local pid

	spt record --buffer-size 1M -- taskset -c 1 "$REQUESTS" 2 +ready @go 8 &
	wait_for test -e ready
	pid=$(pidof requests-static)
	kill -STOP "$pid"
	wait_for grep -q '(requests-static) T' "/proc/$pid/stat"
	write_register 0x8003000 0
	: >go
	kill -CONT "$pid"
	wait $!
}

# The module is not loaded. As a debugger would, this enables the sinks of both CPUs.
step_debugger() {
	local sinks=(0x8000000 0x8002000) sink pointer

	for sink in "${sinks[@]}"; do
		write_register "$sink" 1
		for pointer in 0x10 0x18 0x20; do
			devmem $((sink + pointer)) 32 0xbf000000
			devmem $((sink + pointer + 4)) 32 0
		done
		write_register "$sink" 3
	done
	insmod "$SPT_MODULE"
	expect_status 1 spt info
	expect_match out '^  0x8002000: component$'
	expect_match out '^    not driven: it is tracing for someone else, such as a debugger$'
	expect_match out "^module: unavailable: the module can drive no CPU's encoder"
	expect_status 1 eval "echo 1 >$KNOBS/start"
	rmmod simple_pt
	for sink in "${sinks[@]}"; do
		expect_equal "$(devmem "$sink")" 0x0000001B
		write_register "$sink" 0
	done
}
