# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Holds "spt record --source=perf" to the steps and checks of the module. Goes after guest.sh.

# In the guest. Without the module, the perf source is the default.
use_perf() {
	# shellcheck disable=SC2034 # for steps that name their source
	source=perf
	[[ ! -e /dev/simple-pt ]] || rmmod simple_pt
}

# through_perf STEP...: for each, defines the step perf_STEP, with the same check.
through_perf() {
	local step

	for step; do
		eval "step_perf_$step() { use_perf; step_$step; }"
		eval "check_perf_$step() {
			expect_match spt.data/manifest '^spt-capture .*source=perf'
			$(declare -F "check_$step")
		}"
	done
}
