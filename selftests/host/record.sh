#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt record and spt info: options, exit statuses, signals, and failures that must lose nothing.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

FLOW=$PROGRAMS/flow-static
PROCESS=$PROGRAMS/process-static
# Makes more than a megabyte of trace, then the file "finished".
# shellcheck disable=SC2016
BUSY=(sh -c 'i=0; while [ $((i += 1)) -lt 10000 ]; do :; done; : >finished')

make_earlier_capture() {
	record -- "$PROCESS" landmark 2>/dev/null
	cp -r spt.data earlier
}

test_says_in_one_line_that_it_emulates() {
	echo input | expect_status 0 record -o 'my capture/' cat -n -
	expect_equal "$(cat out)" $'     1\tinput'
	expect_equal "$(wc -l <err)" 1
	expect_match err 'emulation.*times.*not real'
	expect_match 'my capture/manifest' 'emulated=1 command=cat%20-n%20-$'
	expect_equal "$(echo ./*)" './err ./my capture ./out'
}

test_exit_status_is_the_commands() {
	expect_status 42 record -- sh -c 'exit 42'
	expect_status 143 record -- sh -c 'kill $$'
	spt decode --strict --show=ips >/dev/null
}

test_malformed_trace_options() {
	local option

	for option in -p0 -px -C3-1 -C1,,2 -C99999 --comm= --comm=sixteen-letters-x --filter= \
		--buffer-size={0,-1,4Q,99999999999G} --trigger={,tracepoint:} --slower-than={200,0us}; do
		expect_status 2 spt record "$option" -- touch ran
		expect_match err "not '"
		expect_status 2 spt start "$option"
	done
	expect_status 2 spt record -a -p 1
	expect_status 2 spt record --trigger crash --slower-than 1ms true
	expect_status 2 spt record --max-captures 3 true
	expect_status 2 spt start --trigger signal
	[[ ! -e ran ]]
}

test_emulator_refuses_by_name() {
	local option

	for option in -a '-p 1' '--comm x' '-C 0' --kernel '--filter main' '--stop-at main' --ring \
		'--buffer-size 1M' '--trigger crash'; do
		# shellcheck disable=SC2086
		expect_status 125 spt record --source=emulator $option -- touch ran
		expect_match err "emulator: ${option% *} needs trace hardware"
	done
	expect_match err 'needs trace hardware; try --source=software$'
	expect_status 125 spt record --source=emulator --kernel -- touch ran
	expect_match err 'needs trace hardware$'
	[[ ! -e ran && ! -e spt.data ]]
	spt record --source=emulator --user --timing=tsc -- true
	spt decode >calls
	expect_match calls '^#.*time resolution: a sync point'
}

test_wrong_usage() {
	expect_status 2 spt record
	expect_match err 'no command'
	expect_status 2 spt record --source=magic true
	expect_match err "module, perf, software or emulator, not 'magic'"
	expect_status 2 spt record --timing=fast true
	expect_match err "tsc, mtc or cyc, not 'fast'"
	expect_status 2 spt record -o
	expect_status 2 spt record -o '' true
	expect_status 2 spt record --frobnicate true
	expect_status 2 spt info extra
	expect_status 0 spt record --help
	expect_match out '^Examples:'
	expect_status 0 spt info --help
	expect_match out '^Examples:'
}

test_program_that_cannot_be_run() {
	make_earlier_capture
	echo text >text
	echo '#!/no/such/interpreter' >script
	chmod +x script
	expect_status 127 record -- no-such-program
	expect_match err "'no-such-program': not found on PATH"
	expect_status 127 record -- ./no-such-program
	expect_status 127 record -- ''
	expect_status 127 record -- ./script
	expect_match err 'interpreter'
	expect_status 126 record -- ./text
	expect_match err 'Permission denied'
	PATH=$PWD:$PATH expect_status 126 record -- text
	expect_status 126 record -- ./earlier
	expect_match err 'Is a directory'
	diff -r earlier spt.data
	[[ ! -e spt.data.partial ]]
}

test_truncated_program() {
	make_earlier_capture
	head -c 2000 "$PROCESS" >truncated
	chmod +x truncated
	ulimit -c 0
	expect_status 125 record -- ./truncated
	expect_match err "the emulator ended before './truncated' began"
	diff -r earlier spt.data
	[[ ! -e spt.data.partial ]]
}

test_path_search_passes_over_what_cannot_run() {
	mkdir -p a/tool b c
	touch b/tool
	ln -s "$PROCESS" c/tool
	PATH=a:b:c:$PATH expect_status 0 record -- tool show
	expect_match out '^argument \[tool\]$'
}

test_output_that_is_no_capture_stops_it_before_the_command() {
	mkdir folder
	touch folder/precious
	expect_status 125 record -o folder -- touch ran
	expect_match err "folder holds 'precious'"
	expect_status 125 record -o no/such/place -- touch ran
	[[ -e folder/precious && ! -e ran ]]
}

test_file_size_limit() {
	make_earlier_capture
	ulimit -f 2048
	expect_status 125 record -- "${BUSY[@]}"
	expect_match err 'cannot write spt.data.partial/.*\.trace: File too large'
	diff -r earlier spt.data
	[[ -e finished ]]
}

test_full_disk() {
	unshare -rm true || skip "cannot make a mount namespace"
	make_earlier_capture
	mkdir disk
	# A disk that fills bit by bit ends the recording cleanly, but this copy comes all at once.
	cp /bin/true large
	truncate -s 32M large
	# shellcheck disable=SC2016
	expect_status 125 unshare -rm sh -c '
		mount -t tmpfs -o size=24m disk disk && cp -r earlier disk/capture || exit
		timeout 120 spt record --source=emulator -o disk/capture -- "$@"
		status=$?
		cp -r disk after
		exit $status' - sh -c "${BUSY[2]}; rm finished; ./large; : >finished"
	expect_match err 'No space left on device; free some space'
	expect_equal "$(grep -c error: err)" 1
	diff -r earlier after/capture
	[[ -e finished ]]
	(($(stat_value instructions after/capture.partial) > 100000))
}

has_trace() {
	[[ -n $(find spt.data.partial -name '*.trace' -size +8) ]]
}

test_killed_recorder_leaves_a_decodable_capture_and_a_running_program() {
	local recorder

	make_earlier_capture
	spt record --source=emulator -- sh -c 'until [ -e go ]; do :; done; touch finished' &
	recorder=$!
	trap 'touch go' EXIT
	wait_for has_trace
	kill -KILL "$recorder"
	wait_status "$recorder" 137
	touch go
	wait_for test -e finished
	(($(stat_value instructions spt.data.partial) > 10000))
	diff -r earlier spt.data
	record -- true
	[[ ! -e spt.data.partial ]]
}

test_termination_goes_to_the_command() {
	local recorder

	spt record --source=emulator -- "$FLOW" spin &
	recorder=$!
	wait_for test -e spinning
	kill -TERM "$recorder"
	wait_status "$recorder" 143
	expect_equal "$(stat_value gaps)" 0
	[[ ! -e spt.data.partial ]]
	# No shared memory is left.
	# shellcheck disable=SC2016
	wait_for awk -v pid="$recorder" '$5 == pid { exit 1 }' /proc/sysvipc/shm
}

test_ctrl_c_reaches_the_command_once() {
	{ wait_for test -e waiting && printf '\003'; } |
		expect_status 1 timeout 120 env --default-signal script -qec \
			"exec spt record --source=emulator -- '$PROCESS' count-interrupts" /dev/null
	expect_equal "$(stat_value gaps)" 0
}

test_signal_ends_the_wait_for_a_daemon() {
	local recorder

	spt record --source=emulator -- \
		sh -c '(until [ -e go ]; do sleep 0.1; done; touch finished) & exit 4' 2>err &
	recorder=$!
	trap 'touch go' EXIT
	wait_for grep -q 'children run on' err
	kill -TERM "$recorder"
	wait_status "$recorder" 4
	expect_match spt.data/manifest '^warning .*stopped'
	touch go
	wait_for test -e finished
}

test_inherited_children_are_not_waited_for() {
	timeout 60 bash -c 'exec spt record --source=emulator -- true 2> >(cat >err)'
	[[ -d spt.data ]]
}

test_module_is_not_silently_replaced() {
	[[ ! -e /dev/simple-pt ]] || skip "the module is loaded"
	expect_status 125 spt record --source=module -- touch ran
	expect_match err 'cannot record with the module: .'
	[[ ! -e ran && ! -e spt.data ]]
	expect_status 0 spt record -- true
	expect_match spt.data/manifest source=software
}

test_broken_installation() {
	mkdir alone other
	cp "$BUILD/spt" alone
	expect_status 125 alone/spt record --source=emulator -- true
	expect_match err 'spt-plugin.so is neither beside spt'

	printf '#!/bin/sh\necho "unknown option" >&2; exit 1\n' >other/qemu-x86_64
	chmod +x other/qemu-x86_64
	PATH=$PWD/other:$PATH expect_status 125 record -- true
	expect_match err 'other/qemu-x86_64 does not work with .*\(unknown option\).*qemu-user 7.2'
	PATH=$PWD/other:$PATH spt info >out || true
	expect_match out '^emulator: unavailable: '
}

cpuinfo() {
	sed -n "/^$1\t*: /{s///p;q}" /proc/cpuinfo
}

test_perf_source_refuses_by_name() {
	local option

	for option in --comm=x --stop-at=main --trigger=crash --event=sched:sched_wakeup; do
		expect_status 125 spt record --source=perf "$option" -- touch ran
		expect_match err "${option%=*} needs the module"
	done
	[[ ! -e ran ]]
}

test_info_agrees_with_the_kernel() {
	expect_status 0 spt info
	expect_match out "^processor: .* $(cpuinfo 'cpu family')/$(cpuinfo model)/$(cpuinfo stepping)\$"
	if [[ $(cpuinfo flags) == *intel_pt* ]]; then
		expect_match out '^trace hardware: Intel PT$'
	else
		expect_match out '^trace hardware: none; .'
		expect_match out '^module: unavailable: .'
		expect_match out '^perf: unavailable: .'
		expect_match out '^spt record uses software: module and perf are unavailable$'
	fi
	expect_match out '^emulator: works'
}

# Always the plain build: ASan does not run under QEMU.
test_info_says_why_there_is_no_hardware() {
	qemu-x86_64 -cpu EPYC "$TOP/build/spt" info >out
	expect_match out "^processor: AMD EPYC.* 23/1/2$"
	expect_match out "only Intel's"
	qemu-x86_64 -cpu Skylake-Client "$TOP/build/spt" info >out
	expect_match out 'the hypervisor hides it'
	qemu-x86_64 -cpu Haswell,-hypervisor "$TOP/build/spt" info >out
	expect_match out 'came with Broadwell'
}

run_tests
