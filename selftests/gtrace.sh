# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of gtrace perf.data, after lib.sh.

# ips_by_thread FOLDER INPUT [OPTION]...: a file for each of the caller's tids.
ips_by_thread() {
	local tid

	mkdir -p "$1"
	for tid in "${tids[@]}"; do
		spt decode --show=ips --tid "$tid" "${@:2}" >"$1/$tid" 2>err || fail "$(<err)"
	done
}

# expect_gtrace_form 'FORM...' [OPTION]...
expect_gtrace_form() {
	local tid

	# shellcheck disable=SC2086 # a list of words
	"$TOOLS/gtrace-wrap" "$capture" perf.data $1
	ips_by_thread wrapped perf.data --strict "${@:2}"
	for tid in "${tids[@]}"; do
		expect_same "wrapped/$tid" "unwrapped/$tid"
	done
}

# cpu_changes OPTION...: how often a listing of perf.data goes from one CPU to the other.
cpu_changes() {
	spt decode --show=branches perf.data "$@" | grep -oE ' \[00[23]\] ' | uniq | tail -n +2 | wc -l
}

# expect_gtrace_forms CAPTURE [OPTION]...: in each form, every thread ran what it does in CAPTURE.
# No process in it may exec another program, because perf.data cannot say where that was.
expect_gtrace_forms() {
	local capture=$1 tids cpu lacking

	# perf.data has neither the kernel's code nor this setting.
	mapfile -t lacking < <(
		sed -nE "s|^kernel .* code=([^ ]*).*|--elf=$capture/code/\1|p" "$capture/sideband"
		sed -n '/extend_addresses=1/{s/.*/--extend-addresses/p;q}' "$capture/manifest"
	)
	set -- "${@:2}" "${lacking[@]}"
	mapfile -t tids < <(sed -nE 's/^(exec|fork) .* tid=([0-9]+) .*/\2/p' "$capture/sideband" | sort -u)
	((${#tids[@]} > 1)) || fail "$capture has only one thread"
	ips_by_thread unwrapped "$capture" --strict "$@"

	expect_gtrace_form timed "$@"
	(($(cpu_changes "$@") > 1)) || fail "the CPUs are not merged by time"
	expect_equal "$(cpu_changes "$@" --timeless)" 1
	expect_equal $(($(stat_value instructions perf.data --cpu 2 "$@") + $(stat_value instructions perf.data --cpu 3 "$@"))) \
		"$(stat_value instructions "$capture" "$@")"
	expect_gtrace_form framed "$@"
	expect_gtrace_form per-thread "$@"
	expect_gtrace_form 'per-thread framed' "$@"
	expect_gtrace_form base "$@"

	# The start of each CPU's trace is lost, and nothing else. Threads migrate, so it is by CPU.
	"$TOOLS/gtrace-wrap" "$capture" whole.data timed
	"$TOOLS/gtrace-wrap" "$capture" perf.data snapshot
	for cpu in 2 3; do
		spt decode --show=branches --cpu $cpu perf.data "$@" | grep '^ .* => ' | cut -c18- >kept
		spt decode --show=branches --cpu $cpu whole.data "$@" | grep '^ .* => ' | cut -c18- |
			tail -n "$(wc -l <kept)" >end
		expect_same kept end
	done
	expect_status 1 spt stat --strict perf.data "$@"
	expect_match err '^spt: 2 gaps of .*the stream begins in the middle'

	ips_by_thread unwrapped "$capture" --strict --timeless "$@"
	expect_gtrace_form timeless "$@"
	expect_equal "$(cpu_changes "$@")" 1
}
