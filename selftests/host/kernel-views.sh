#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The views of a kernel's flow, on scripted traces. guest/stacks.sh and full/kernel-views.sh have real ones.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"

# script_kernel [LABEL=PATH]...: builds the case on standard input, whose labels are functions
# unless they begin with a dot. The code is the user's up to the first LABEL, and PATH's from each on.
script_kernel() {
	local part start

	cat >script.case
	build_case script.case
	objcopy --wildcard --strip-symbol='.*' program spt.data/code/program
	sed -i "s/length=0x100/length=$((0x$(address_of "${1%=*}" program) - CASE_ADDRESS))/" spt.data/sideband
	for part; do
		start=$((0x$(address_of "${part%=*}" program)))
		cp spt.data/code/program "spt.data/code/${part%=*}"
		echo "kernel time=0 address=$start length=$((CASE_ADDRESS + 0x100 - start))" \
			"offset=$((start - CASE_ADDRESS + 0x1000)) path=${part#*=} code=${part%=*}"
	done >>spt.data/sideband
}

# on_cpu: makes the stream that of CPU 0, on which thread 1 runs.
on_cpu() {
	sed -i 's/cpu=-1 pid=1 tid=1/cpu=0/' spt.data/manifest
	echo 'switch time=0 cpu=0 pid=1 tid=1' >>spt.data/sideband
}

# repeat COUNT LINE
repeat() {
	local lines

	printf -v lines "%$1s"
	echo -n "${lines// /$2$'\n'}"
}

# Three stays in a guest, each of 40 sync points, 120 KB and 32,000 ticks: several chunks of any view.
script_long_guest() {
	local mtc=0 bits

	bits=$(repeat 3000 'tnt.8 TnT')
	script_kernel vcpu_run='[kernel]' < <(
		cat <<-'EOF'
			== stream
			mtc_freq=3 tsc_ratio_ebx=100 tsc_ratio_eax=1
			== code
			vcpu_run: call enter_guest
				jz vcpu_run
				sysretq
			enter_guest: vmresume
			vmx_vmexit: ret
			== packets
			psb
			tsc 0x100000
			tma ctc=0x0 fc=0x0
			pip 0x9000
			mode.exec 64-bit
			fup vcpu_run
			psbend
		EOF
		for again in T T n; do
			printf '%s\n' 'pip 0x7000 guest' 'tip vcpu_run'
			for _ in {1..40}; do
				printf '%s\nmtc 0x%x\npsb\ntsc 0x%x\n' "$bits" $((++mtc)) $((2 ** 50 + mtc * 800))
				printf '%s\n' 'pip 0x7000 guest' 'vmcs 0x5000' 'mode.exec 64-bit' 'fup vcpu_run' psbend
			done
			printf '%s\n' 'fup vcpu_run' 'pip 0x9000' 'tip vmx_vmexit' 'tip 0x401005' "tnt.8 $again"
		done
		echo 'tip.pgd suppressed'
	)
}

test_guest_in_every_view() {
	local format

	script_long_guest
	expect_status 0 spt stat --strict --tsc
	expect_match out '^instructions 13$'
	expect_match err 'ran a virtual machine'
	expect_equal "$(spt report --tsc --json | jq -c 'select(.function == "[virtual machine]") |
		[.calls, .self_instructions, (.self_ticks / 1000 | round)]')" '[3,0,96]'
	spt decode --tsc -j1 >calls
	expect_equal "$(grep -c ' \[virtual machine\]();$' calls) $(grep -c '} /\* enter_guest \*/$' calls)" '3 3'
	expect_equal "$(awk 'END { print $1 - 2 ^ 20 <= 96000 + 13 }' calls)" 1
	spt decode --tsc -j3 | cmp - calls
	expect_equal "$(spt decode --show=branches | grep -c '\[virtual machine')" 3
	# The second stay lasts from 32,000 to 64,000.
	spt decode --show=insns --tsc --time $((2 ** 20 + 50000)),$((2 ** 20 + 70000)) >insns
	expect_equal "$(awk '!/^#/ { print $1 - 2 ^ 20, $3 ~ /^\[/ ? $3 : $4 }' insns | sed -n '1p;3p' | xargs)" \
		'50400 [virtual 64000 vmx_vmexit'
	spt export --format=folded --weight calls >paths
	expect_match paths '^[^ ]*vcpu_run;enter_guest;\[virtual machine\] 3$'
	for format in perfetto html; do
		spt export --format=$format -o out.$format
		grep -aq 'virtual machine' out.$format
	done
	spt diff spt.data spt.data
}

test_page_tables_are_shown_on_request() {
	build_case "$TOP/selftests/cases/pip.case"
	for view in calls branches insns; do
		expect_equal "$(spt decode --show=$view | grep -c cr3.0x) $(spt decode --show=$view --cr3 | grep -c cr3.0x)" '0 1'
	done
}

test_kernel_is_one_row() {
	script_kernel first='[kernel]' second='[kernel]' <"$TOP/selftests/cases/kernel-call.case"
	expect_equal "$(spt report --by library --json | jq -c '[.library, .self_instructions]')" '["[kernel]",3]'
	expect_status 0 spt annotate second
	expect_match out '^second  \[kernel\]$'
}

# For each stretch, its instructions and its two ends. One that was not seen has a "?".
stretches() {
	spt report --irqs-off --json --strict | jq -r 'select(.first) | [.instructions, (.first, .last |
		"\(.at.function)+\(.at.offset)\(if .seen then "" else "?" end)")] | join(" ")' | sort -k2 | paste -sd,
}

test_irqs_off_from_system_call_to_return() {
	script_kernel entry_SYSCALL_64='[kernel]' <<-'EOF'
		== code
		main:	syscall
		.back:	syscall
		entry_SYSCALL_64: nop
			sti
			call work
			cli
			nop
			sysretq
		work:	cli
			call helper
			nop
			sti
			ret
		helper:	pushf
			cli
			popf
			ret
		== packets
		psb+ main
		tip entry_SYSCALL_64
		tnt.8 TT
		tip .back
		tip.pgd suppressed
	EOF
	expect_equal "$(stretches)" '2 entry_SYSCALL_64+0 entry_SYSCALL_64+1,2 entry_SYSCALL_64+7 entry_SYSCALL_64+9,7 work+0 work+7'
	expect_status 0 spt report --irqs-off --top 1
	expect_match out '^Interrupts were off 3 times, for 11 instructions in all\.$'
	expect_match out '^ +turned off at +work, called at entry_SYSCALL_64\+0x2$'
	expect_match out '^ +4 instructions main > entry_SYSCALL_64 > work > helper$'
	expect_match out 'and 2 more'
	expect_no_match out 'does not tell'
}

# A fault with interrupts off belongs to that stretch. One with them on is a stretch of its own.
test_irqs_off_across_interrupts() {
	script_kernel work='[kernel]' <<-'EOF'
		== code
		work:	sti
		.on:	nop
			cli
		.off:	nop
			sti
			sysretq
		asm_exc_page_fault: nop
			iretq
		== packets
		psb+ work
		fup .on
		tip asm_exc_page_fault
		tip .on
		fup .off
		tip asm_exc_page_fault
		tip .off
		tip.pgd suppressed
	EOF
	expect_equal "$(stretches)" '2 asm_exc_page_fault+0 asm_exc_page_fault+1,4 work+2 work+4'
	# A timer's interrupt proves that they were on.
	objcopy --redefine-sym asm_exc_page_fault=asm_sysvec_timer spt.data/code/work
	expect_equal "$(spt report --irqs-off --json | jq -sc '[.[0].refuted, .[1:][].first.at.function]')" '[1,"asm_sysvec_timer"]'
}

test_irqs_off_says_what_is_unknown() {
	script_kernel start='[kernel]' <<-'EOF'
		== code
		start:	nop
			cli
			nop
			sti
		restore: cli
			push %rdi
			popf
			nop
			nop
			sti
		lose:	cli
			jz .found
		.found:	nop
			sysretq
		== packets
		psb+ start
		tnt.8 T
		ovf
		fup .found
		tip.pgd suppressed
	EOF
	stretches() { spt report --irqs-off --json | jq -c 'if .first then [.instructions, .first.seen, .last.seen]
		else .unknown_instructions end' | paste -sd ' '; }
	expect_equal "$(stretches | tr ' ' '\n' | sort | xargs)" '7 [1,true,false] [2,false,true] [2,true,false]'
	expect_status 0 spt report --irqs-off
	expect_equal "$(grep -c '^[1-3]\. at least' out)" 3
	expect_match out 'first known off at +start\+0x1$'
	expect_match out 'does not tell whether they were in 7 of'
}

# The processor wakes from these for an interrupt, whatever the flag.
test_irqs_off_leaves_out_idle_and_guests() {
	script_kernel idle='[kernel]' <<-'EOF'
		== code
		idle:	sti
			cli
			mwait
		woken:	nop
			nop
			vmresume
		left:	nop
			nop
			nop
			sti
			sysretq
		== packets
		psb+ idle
		pip 0x7000 guest
		tip idle
		fup idle
		pip 0x9000
		tip left
		tip.pgd suppressed
	EOF
	expect_equal "$(stretches)" '1 idle+1 idle+2,4 left+0 left+3,3 woken+0 woken+2'
}

test_irqs_off_refusals() {
	build_case "$TOP/selftests/cases/conditional.case"
	expect_status 1 spt report --irqs-off
	expect_match err 'record with -k'
	expect_status 2 spt report --irqs-off --function a
	expect_status 2 spt report --irqs-off --tree
}

# script_probed: my_op() has a probe of spt's, whose handler loops. The packets come on standard input.
script_probed() {
	script_kernel caller='[kernel]' trampoline='[__builtin__ftrace]' on_call='[simple_pt]' < <(
		cat <<-'EOF'
			== code
			caller:	call my_op
				jz caller
				sysretq
			my_op:	call trampoline
				ret
			trampoline: call on_call
				ret
			on_call: jz on_call
				jz .freeze
				ret
			.freeze: wrmsr
			== packets
			psb+ caller
		EOF
		cat
	)
	on_cpu
}

test_our_probe_is_never_the_cause() {
	script_probed < <(
		repeat 8 'tnt.8 nnTTTT'
		repeat 100 'tnt.8 TTTTT'
		printf '%s\n' 'tnt.8 nnTTTn' 'tip.pgd suppressed'
	)
	expect_equal "$(spt report --json --function my_op | jq '.latency.instructions.max // empty')" 507
	expect_equal "$(spt explain --json my_op | jq -c '[.whole, .slow, .typical_instructions]')" '[9,0,2]'
}

# script_kprobe ENTRY STEP: without ftrace, my_op() begins with ENTRY, and the instruction that was
# there runs in a slot, followed by STEP. Its own are a loop and a return. Packets come on standard input.
script_kprobe() {
	script_kernel caller='[kernel]' slot='[__builtin__kprobes]' on_call='[simple_pt]' < <(
		cat <<-EOF
			== code
			caller:	call my_op
				sysretq
			my_op:	$1
			.loop:	jz .loop
				ret
			asm_exc_int3: jz .leave
				call on_call
			.leave:	iretq
			slot:	nop
			.later:	nop
			.step:	$2
			detour:	call on_call
				nop
				jmp .loop
			on_call: ret
			== packets
			psb+ caller
		EOF
		cat
		printf '%s\n' 'tnt.8 TTnT' 'tip.pgd suppressed'
	)
	on_cpu
}

# expect_length INSTRUCTIONS
expect_length() {
	expect_equal "$(spt report --json | jq 'select(.function == "my_op").calls')" 1
	expect_status 0 spt explain --strict my_op
	expect_match out "^my_op: 1 whole call, of $1 instructions"
	expect_no_match out 'slot|int3|detour|on_call'
}

test_no_kind_of_kprobe_is_the_cause() {
	local slot trap

	for slot in slot .later; do
		trap=('fup my_op' 'tip asm_exc_int3' 'tnt.8 nT' "tip $slot")
		printf '%s\n' "${trap[@]}" 'fup .step' 'tip asm_exc_int3' 'tnt.8 T' 'tip .loop' |
			script_kprobe int3 int3
		expect_length 4
		printf '%s\n' "${trap[@]}" | script_kprobe int3 'jmp .loop'
		expect_length 4
	done
	echo 'tnt.8 T' | script_kprobe 'jmp detour' nop
	expect_length 5
}

# The handler runs for longer than --last would otherwise look back.
test_last_ends_at_the_trigger() {
	script_probed < <(
		repeat 2 'tnt.8 nnTTTT'
		repeat 1000 'tnt.8 TTTTT'
		printf '%s\n' 'tnt.8 nT' 'fup .freeze' 'tip.pgd suppressed'
	)
	echo 'trigger time=0 cpu=0 tid=1 name=a%20call' >>spt.data/sideband
	spt decode --show=branches --last 2 >last
	expect_equal "$(awk '!/^#/ && /=>/ { print $(NF) }' last | xargs)" 'my_op [untraced]'
	expect_match last '\[trigger: [0-9a-f]+ my_op: call'
	expect_equal "$(tail -1 last)" '# The trace was frozen by a call'
	spt decode --last 2 >last
	expect_match last ' my_op\(\) \{$'
	expect_no_match last 'trampoline|on_call'
}

run_tests
