#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The times that spt decodes from a recording through the module are those of the model's clock.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

MTC_PERIOD=800

# In the guest.
record_in_guest() {
	local timing

	cd "$1"
	insmod "$SPT_MODULE"
	cp "$PROGRAMS/every-branch-static" /tmp/program
	for timing in mtc cyc; do
		spt record --source=module --timing=$timing -o $timing.data -- /tmp/program 2000
	done
}

# A packet dates a whole run of instructions. So each decoded time must lie between the log's times
# some way before and after it: further before without CYC, when the model reads its clock only
# every 64 blocks.
test_times_are_the_models() {
	local timing

	"$TOP/scripts/vm" --cpus 1 --log "$PWD/log" -- bash -ec \
		"$(declare -p PROGRAMS && declare -f record_in_guest); record_in_guest \"\$1\"" - "$PWD"
	for timing in mtc cyc; do
		spt decode --strict --show=ips $timing.data >>ips
		spt decode --show=insns --tsc $timing.data | awk '!/^#|]$/ { print $1 }' >>ticks
	done
	expect_same log/cpu0.ips ips
	expect_equal "$(wc -l <ticks)" "$(wc -l <ips)"
	sort -cn ticks

	awk -v mtc_lines="$(stat_value instructions mtc.data)" '
		function note(ticks) { if (ticks > worst) worst = ticks }
		FILENAME != "ticks" { line[++count] = $1; model[count] = $2; next }
		FNR == line[at + 1] {
			for (before = ++at; before && line[before] > FNR - (FNR > mtc_lines ? 256 : 2048);)
				before--
			for (after = at; after <= count && line[after] < FNR + 256;)
				after++
			note(before ? model[before] - $1 : 0)
			note(after <= count ? $1 - model[after] : 0)
		}
		END { printf "%d %d\n", at, worst }' log/cpu0.times ticks >result
	read -r samples worst <result
	((samples > 500 && worst <= MTC_PERIOD)) || fail "of $samples times, one is $worst ticks off"
}

run_tests
