#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# ptfeature on a CPU with PT, and simple-pt's files of a real kernel's processes and page tables.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
. "$TOP/selftests/ptout.sh"

# In the guest. A shell runs four programs, each of which tells its own mappings.
run_in_guest() {
	local knobs=/sys/module/simple_pt/parameters feature pid

	cd /tmp
	ptfeature >ptout.cpuid
	grep -r . /sys/devices/intel_pt/caps >caps
	for feature in 'pt filter stop cyc psb mtc topa multi_topa single_range' lip \
		'mtc_freq 4 psb_freq 1 cyc_thresh 2' 'mtc_freq 3' 'psb_freq 7' mtc_freq sideways; do
		# shellcheck disable=SC2086
		echo "$feature: $(ptfeature $feature 2>/dev/null; echo $?)" | xargs
	done >answers
	cp "$1"/program-* .
	insmod "$SPT_MODULE"
	hold_hooks
	cat /proc/$$/maps >maps.10
	echo 1 >$knobs/start
	for pid in {11..14}; do
		"./program-$pid" >"maps.$pid"
	done
	echo 0 >$knobs/start
	spt dump
	cp spt.data/cpu0.trace ptout.0
	save_kernel_text "$(awk '$3 == "_stext" { print $1; exit }' /proc/kallsyms)"
	save_kernel_text ffffffffc0000000 # the modules

	echo 0 >$knobs/user
	echo 1 >$knobs/start
	echo 0 >$knobs/start
	spt dump
	sptdecode --insn --pt spt.data/cpu0.trace >kernel.listing
	cp ptout.* maps.* kernel.* caps answers "$1"
}

# In the guest. The module's hooks patch the kernel while it traces. With two more users of each, the
# code stays the same afterwards.
hold_hooks() {
	local tracing=/sys/kernel/tracing instance

	echo 'p:held perf_event_mmap' >$tracing/kprobe_events
	for instance in $tracing/instances/{one,two}; do
		mkdir "$instance"
		echo 0 >"$instance/tracing_on"
		echo sched_switch sched_process_exit task_newtask task_rename held >"$instance/set_event"
	done
}

# In the guest. save_kernel_text ADDRESS: 16 MiB from the start of that segment of kcore.
save_kernel_text() {
	local offset

	read -r _ offset _ < <(readelf -lW /proc/kcore | grep "LOAD.* 0x$1 ")
	dd if=/proc/kcore of="kernel.$1" bs=1M count=16 iflag=skip_bytes skip=$((offset)) status=none
}

use_guest() {
	if mkdir "$SHARED/guest" 2>/dev/null; then
		cc -static-pie -o "$SHARED/program" "$TOP/selftests/programs/own-maps.c"
		tee "$SHARED"/guest/program-{11..14} <"$SHARED/program" >/dev/null
		chmod +x "$SHARED"/guest/program-*
		"$TOP/scripts/vm" --cpus 1 --log "$SHARED/guest/log" -- bash -ec \
			"$(declare -f run_in_guest hold_hooks save_kernel_text); run_in_guest \"\$1\"" - "$SHARED/guest"
	fi
	cd "$SHARED/guest"
}

# expect_values LABEL CAPABILITY: ptfeature lists the bits of the kernel's bitmap, from 1.
expect_values() {
	local bitmap=$((0x$(sed -n "s/.*\/$2://p" caps))) values='' bit

	for bit in {0..15}; do
		((!(bitmap >> bit & 1))) || values+="$((bit + 1)) "
	done
	expect_match ptout.cpuid "^$1:\s+$values\$"
}

test_ptfeature() {
	use_guest
	expect_values 'Valid MTC frequencies' mtc_periods
	expect_values 'Valid PSB frequencies' psb_periods
	expect_values 'Valid cycles thresholds' cycle_thresholds
	expect_match ptout.cpuid "^Number of address ranges:\s$(sed -n 's/.*num_address_ranges://p' caps)\$"
	expect_match ptout.cpuid '^Model:\s+94$'
	diff - answers <<-EOF
		pt filter stop cyc psb mtc topa multi_topa single_range: 0
		lip: Payloads are not LIP 1
		mtc_freq 4 psb_freq 1 cyc_thresh 2: 0
		mtc_freq 3: MTC Freq 3 not supported 1
		psb_freq 7: PSB Freq 7 not supported 1
		mtc_freq: 1
		sideways: 1
	EOF
}

# The kernel's half of the page table on which most of the code at START to END ran.
page_table_of() {
	local table address count
	local -A counts=()

	while read -r _ table address count _; do
		((0x$address < 0x$1 || 0x$address >= 0x$2)) || counts[$table]=$((counts[$table] + count))
	done <log/user-pages
	for table in "${!counts[@]}"; do
		printf '%d %x\n' "${counts[$table]}" $((0x$table & ~0x1000))
	done | sort -n | sed -n '$s/.* //p'
}

write_sideband() {
	local pid range modes offset path table

	for pid in {10..14}; do
		table=
		while read -r range modes offset _ _ path; do
			[[ $modes == r-xp && $path == /* ]] || continue
			: "${table:=$(page_table_of "${range%-*}" "${range#*-}")}"
			mapping_line "$( ((pid == 10)) && echo early || echo "9.$pid")" "$pid" "$table" \
				"0x${range%-*}" "0x$offset" $((0x${range#*-} - 0x${range%-*})) "$path"
		done <"maps.$pid"
	done >ptout.sideband
}

# Each program runs first as a fork of the shell, and the later ones inherit page tables.
test_processes() {
	local file

	use_guest
	write_sideband
	(($(cut -d' ' -f3 ptout.sideband | sort -u | wc -l) < 5)) || fail "no page table was reused"
	set -- --symfs . ptout
	for file in kernel.ffff*; do
		set -- --raw "$file@${file#*.}" "$@"
	done
	expect_status 0 spt decode --strict --show=ips "$@"
	expect_no_match err warning
	head -n "-$(grep -c ' insn: ' kernel.listing)" log/cpu0.ips >expected
	expect_same expected out
	# An interrupt before main's first instruction returns to that address too.
	spt decode --show=branches "$@" | awk '$4 == "call*" && $NF == "main" { print $3 }' >out
	expect_equal "$(xargs <out)" "program-11-11 program-12-12 program-13-13 program-14-14"
}

test_sptdecode_reads_the_running_kernel() {
	use_guest
	awk '$4 == "insn:" { print $1 }' kernel.listing >out
	tail -n "$(wc -l <out)" log/cpu0.ips >expected
	expect_same expected out
	expect_no_match kernel.listing ': error '
	expect_match kernel.listing ' ksys_write\+[0-9]+ -> vfs_write$'
}

run_tests
