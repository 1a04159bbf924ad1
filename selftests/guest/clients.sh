#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The kernel's code in captures, libspt, and sptcmd. Each guest boots once and takes the steps in
# clients/steps.sh. The tests then decode what those recorded.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/guest/clients/steps.sh
. "$TOP/selftests/guest/clients/steps.sh"

# calls FUNCTION INPUT
calls() {
	spt decode --strict "$2" | grep -c " $1()" || true
}

check_kernel_code() {
	local capture=spt.data stream

	for stream in "$capture"/*.trace; do
		stream=$(basename "$stream" .trace)
		spt decode --strict --show=ips --stream "$stream.trace" "$capture" >ours
		logged "${stream#cpu}" >ran
		expect_same ours ran
		[[ $guest == 6.1 ]] || continue
		"$TOOLS/libipt-decode" "$capture" "$stream.trace" >libipt
		expect_same ours libipt
	done
	spt decode "$capture" >listing
	expect_match listing ' main\(\)'
	expect_match listing ' __x64_sys_exit_group\(\)'
	# The program is read through a module.
	expect_match listing ' v9fs_[a-z_]*\(\)'

	# Code without a symbol is stored bare, from offset 0.
	sed -n 's/^kernel .* offset=0x1000 .* code=\([^ ]*\).*/\1/p' "$capture/sideband" |
		(cd "$capture/code" && xargs readelf -aW) >out 2>err
	expect_match out ' FUNC +GLOBAL .* schedule$'
	expect_no_match err .
}

check_closed_kcore() {
	expect_status 1 spt stat --strict spt.data
	expect_match err 'cannot read /proc/kcore: Operation not permitted.*lockdown'
}

check_ten_lines() {
	expect_equal "$(calls fibonacci spt.data)" 177
}

check_library_use() {
	expect_equal "$(calls first_round first) $(calls second_round first)" "1 0"
	expect_equal "$(calls first_round second) $(calls second_round second)" "0 1"
	spt packets --count second >counts
	expect_match counts '^cyc [1-9]'
}

check_sptcmd_in_steps() {
	expect_match ptout.sideband '^0\.0 .*/older$'
	expect_match ptout.sideband '^0\.0 .*/ptout.vdso.so$'
	expect_match ptout.trace 'msr=RTIT_CTL <- .* TraceEn User .*DisRETC'
	(($(calls write@plt ptout) == 1))
	spt decode --strict --sideband ptout.sideband running >listing
	expect_match listing ' write@plt\(\)'
}

check_sptcmd_command() {
	expect_match ptout.cpuid '^Supports PT'
	expect_match ptout.sideband '^meta mtc_freq 4$'
	spt decode --strict --show=ips ptout >ours
	(($(wc -l <ours) > 50000))
	logged 1 | tail -n "$(wc -l <ours)" >ran
	expect_same ours ran
	spt report --by=library ptout >files
	expect_match files '\[vdso\]'
}

check_sptcmd_ptwrite() {
	spt decode --strict --show=insns values >listing
	expect_equal "$(grep -B1 '\[ptwrite' listing | grep -oE 'ptwrite( 0x[0-9a-f]+\])?' | xargs)" \
		"ptwrite ptwrite 0xabcd] ptwrite ptwrite 0x1122334455667788]"
	cat values.[01] >both
	spt packets --pt both >listed
	expect_equal "$(grep -A1 ' ptw ' listed | grep -c ' fup ')" 2
	expect_match listed ' cyc '
}

check_sptcmd_addresses() {
	local expected name

	for expected in 'gated 0 100 0' 'filtered 0 100 0' 'stopped 100 0 0'; do
		expect_equal "${expected%% *} $(for name in before during after; do
			spt decode --show=ips --pt "${expected%% *}.1" --elf scenario |
				grep -cx "$(address_of $name scenario)" || true
		done | xargs)" "$expected"
	done
}

check_sptcmd_power() {
	expect_match out 'CTL'
	spt decode --pt ptout.0 --pt ptout.1 >listing || true
	expect_match listing '\[enters C-state 1\]'
	expect_match listing '\[woken by an interrupt'
	spt packets --count --pt ptout.0 >counts
	expect_no_match counts '^(tip|tnt)[^ ]* [1-9]'
}

# nm would take seconds in a guest.
[[ ${SPT_GUEST:-} ]] || address_of during "$SCENARIO" >"$SHARED/during"
SPTCMD=(sptcmd_command sptcmd_ptwrite sptcmd_addresses sptcmd_power)
# libipt loses its return stack at a retpoline, so one guest goes without.
add_guest 6.1 --kernel 6.1 --cpu goldmont-plus --append nospectre_v2 --log-steps -- kernel_code \
	closed_kcore ten_lines library_use sptcmd_failures sptcmd_in_steps "${SPTCMD[@]}"
add_guest 6.12 --kernel 6.12 --cpu goldmont-plus --log-steps -- kernel_code +closed_kcore \
	ten_lines +library_use +sptcmd_failures +sptcmd_in_steps "${SPTCMD[@]}"
run_tests
