#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The module beside KVM and a costly NMI handler, and with triggers on its own interrupts.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"

NEIGHBOUR=$TOP/build/selftests/neighbour

prepare_guest() {
	cp "$TOP"/build/selftests/guest/module/{scenario,vcpu} /tmp
	insmod "$SPT_MODULE"
	insmod "$NEIGHBOUR-$guest/neighbour.ko"
}

step_interrupt_storm() {
	/tmp/scenario interrupt_storm >worst
}

check_interrupt_storm() {
	echo "# $(<worst)" >>"$SHARED/notes"
}

step_triggers_on_wakeups() {
	/tmp/scenario triggers_on_wakeups >/dev/null
}

# The guest's CPU has no VMX, so this is only the part of KVM that has the tracepoints.
load_kvm() {
	local address name

	modprobe kvm
	grep -wE '__traceiter_kvm_(entry|userspace_exit)' /proc/kallsyms | while read -r address _ name _; do
		echo "0x$address" >"/sys/module/neighbour/parameters/${name#__traceiter_}"
	done
}

# KVM is loaded before one trace, and comes and goes during another.
step_kvm() {
	load_kvm
	spt record --buffer-size 1M -o stream -- /tmp/vcpu
	trap 'spt stop' EXIT
	spt start -u --comm vcpu --buffer-size 1M
	rmmod kvm
	load_kvm
	/tmp/vcpu
	rmmod kvm
	spt dump -o flight
}

check_kvm() {
	local capture

	for capture in stream flight; do
		expect_equal "$(spt report --strict --json --top 100000 $capture |
			jq -r 'select(.function // "" | test("^(guest|emulate_device|kvm_run|on_kick|.virtual.*)$")) |
				"\(.function) \(.calls)"' | LC_ALL=C sort | xargs)" \
			'[virtual machine] 3 emulate_device 3 kvm_run 3 on_kick 1'
		spt export --format=folded -o folded $capture
		expect_match folded ';main;kvm_run;.*write;on_kick '
		spt decode $capture >calls
		expect_equal "$(grep -c ' vcpu-[0-9]* .*\[virtual machine\]()' calls)" 3
	done
}

# As in kernel/module.mk.
build_neighbour() {
	[[ ${guest_steps[$1]:-} && ! ${SPT_GUEST:-} ]] || return 0
	mkdir -p "$NEIGHBOUR-$1"
	ln -sf "$TOP"/selftests/guest/kernel/neighbour/* "$NEIGHBOUR-$1"
	make -s -C "$("$TOP/scripts/vm" --kernel "$2" --print-kdir)" M=/proc/self/fd/9 \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules 9<"$NEIGHBOUR-$1"
}

add_guest hybrid --kernel 6.12 --cpu hybrid -- kvm interrupt_storm triggers_on_wakeups
add_guest broadwell --kernel 6.1 --cpu broadwell -- kvm interrupt_storm
build_neighbour hybrid 6.12
build_neighbour broadwell 6.1
run_tests
