#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt watch with injected hardware errors, and what spt sample does only with privilege.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"

SPIN=$PROGRAMS/spin-static
# Nothing but "spin calls=N" makes this system call.
COUNTED=syscalls:sys_enter_getsid
RAS_MODULE=build/selftests/guest/watch

# start_watch NAME OPTION...: reports go to the file NAME, and messages to NAME.err.
start_watch() {
	spt watch "${@:2}" >"$1" 2>"$1.err" &
	watcher=$!
	wait_for has_lines "$1.err" '^spt: (watching|error)'
	expect_no_match "$1.err" error
}

stop_watch() {
	kill "${1:-$watcher}"
	wait "${1:-$watcher}"
}

monitor() {
	echo "$*" >>"$SPT_RESULTS/../monitor"
}

# has_lines FILE REGEX [COUNT]: starts no process, which would keep the guest busy.
has_lines() {
	local line count=0

	while read -r line; do
		[[ ! $line =~ $2 ]] || count=$((count + 1))
	done <"$1"
	((count >= ${3:-1}))
}

# expect_json FILE FILTER EXPECTED
expect_json() {
	expect_equal "$(jq -cs "$2" "$1")" "$3"
}

# Each error is alone, and must come out with nothing behind it to push it.
step_errors() {
	local text

	start_watch text --config "$TOP/user/record/watch/rasd.cfg"
	text=$watcher
	start_watch json --json
	date +%s >began
	monitor pcie_aer_inject_error rng POISON_TLP
	wait_for has_lines json aer_event
	"$SPIN" poison >poisoned
	wait_for has_lines json memory_failure_event
	# The kernel finds a corrected error when it next looks.
	echo 1 >/sys/devices/system/machinecheck/machinecheck0/check_interval
	monitor mce 1 2 0x9c00000000000091 0 0x1234000 0x8c
	wait_for has_lines json mce_record
	date +%s >ended
	stop_watch
	stop_watch "$text"
}

check_errors() {
	local page pid

	read -r page pid <poisoned
	expect_match json.err 'watching.* ras:mc_event'
	expect_json json 'map(.event)' '["ras:aer_event","ras:memory_failure_event","mce:mce_record"]'
	expect_json json "map(.time | sub(\"\\\\.[0-9]{6}Z\"; \"Z\") | fromdate |
		. >= $(<began) and . <= $(<ended)) | all" true
	# Bit 12 of the register of uncorrectable errors.
	expect_json json '.[0].fields | [.dev_name, .status, (.tlp_header | length)]' '["0000:01:00.0",4096,4]'
	expect_json json '.[1] | [.fields.pfn, .pid, .origin]' "[\"$page\",$pid,\"kernel\"]"
	expect_json json '.[2] | [.cpu, (.fields | .bank, .status, .addr, .misc)]' \
		'[1,2,"0x9c00000000000091","0x1234000","0x8c"]'
	expect_equal "$(wc -l <text)" 3
	expect_match text ' ras:aer_event: 0000:01:00.0 PCIe Bus Error: severity=Uncorrected, non-fatal, Poisoned TLP'
	expect_match text "Z cpu . kernel tid $pid ras:memory_failure_event: pfn $page: .*dirty LRU page: Recovered"
	expect_match text 'Z cpu 1 kernel .* mce:mce_record: CPU: 1, .*MC2: 9c00000000000091, .*0000000001234000'
}

# The exception may also strike while the busy process is in the kernel.
step_machine_check_in_user_space() {
	local count

	echo 0 >/sys/devices/system/machinecheck/machinecheck0/monarch_timeout
	start_watch text -e mce:mce_record
	taskset -c 1 "$SPIN" +ready main=1000000 &
	wait_for test -e ready
	for count in {1..20}; do
		monitor mce 1 9 0xbd000000000000c0 5 $((0x70000000 + count * 4096)) 0x8c
		wait_for has_lines text mce_record "$count"
		! has_lines text 'RIP: 33:' || break
	done
	kill $!
	stop_watch
}

check_machine_check_in_user_space() {
	expect_match text 'Z cpu 1 user .*MC9: bd000000000000c0.*RIP: 33:'
	expect_no_match text 'Z cpu . user .*RIP: 10:'
}

step_memory_controller() {
	start_watch json --json -e ras:mc_event
	insmod "$TOP/$RAS_MODULE/memory-error.ko"
	wait_for has_lines json mc_event
	stop_watch
}

check_memory_controller() {
	expect_json json '.[0].fields | [.error_count, .label, .top_layer, .lower_layer, .address]' \
		'[3,"DIMM \"A\"?[0m",1,-1,"0x5000"]'
	expect_match json '"text":"3 Uncorrected errors: ?scrub on DIMM'
}

switches() {
	grep ctxt_switches "/proc/$watcher/status"
}

step_idle_and_user_origin() {
	local before address

	address=$(<"$SPT_RESULTS/../main")
	echo "p:spin/main $SPIN:$address" >/sys/kernel/tracing/uprobe_events
	start_watch text -e spin:main
	wait_for has_lines "/proc/$watcher/status" '^State:.S'
	before=$(switches)
	sleep 1.5
	expect_equal "$(switches)" "$before"
	taskset -c 1 "$SPIN"
	wait_for has_lines text 'cpu 1 user tid [0-9]* spin:main'
	stop_watch
}

# CPU 1 is offline at the start, and goes and comes again while the watcher cannot look.
step_hotplug() {
	local online=/sys/devices/system/cpu/cpu1/online

	echo 0 >$online
	start_watch text -e $COUNTED
	echo 1 >$online
	wait_for has_lines text.err 'CPU 1 is online'
	taskset -c 1 "$SPIN" calls=1
	wait_for has_lines text 'cpu 1'
	kill -STOP "$watcher"
	taskset -c 1 "$SPIN" calls=2
	echo 0 >$online
	echo 1 >$online
	kill -CONT "$watcher"
	wait_for has_lines text.err 'CPU 1 is online' 2
	taskset -c 1 "$SPIN" calls=4
	stop_watch
	expect_equal "$(grep -c 'cpu 1 ' text)" 7
}

reload() {
	printf %b "$1" >rasd.cfg
	kill -HUP "$watcher"
	wait_for has_lines json.err 'watching|nothing was reloaded' "$2"
}

step_reload() {
	echo $COUNTED >rasd.cfg
	start_watch json --json --config rasd.cfg
	"$SPIN" calls=1
	reload "\xef\xbb\xbf${COUNTED^^} \r\n\r\nsyscalls:sys_exit_getsi?\r\n" 2
	"$SPIN" calls=2
	reload "syscalls:sys_enter_getpid\nras:nothing\n" 3
	"$SPIN" calls=4
	reload "syscalls:sys_exit_getsid\n" 4
	"$SPIN" calls=8
	stop_watch
}

check_reload() {
	expect_json json 'group_by(.event) | map([.[0].event, length])' \
		"[[\"$COUNTED\",7],[\"syscalls:sys_exit_getsid\",14]]"
	expect_match json.err "rasd.cfg:2: no tracepoint matches 'ras:nothing'"
}

# The reader is stopped during the first events and the last, and races with those between.
# stall READER
stall() {
	wait_for test -e ready
	kill -STOP "$1"
	touch first
	wait_for test -e stalled
	kill -CONT "$1"
	touch second
	wait_for test -e raced
	kill -STOP "$1"
	touch third
	wait_for test -e finished
	kill -CONT "$1"
}

STALLED=(+ready @first calls=1000 +stalled @second calls=3000 +raced @third calls=1000 +finished)

step_sample_accounts_for_all() {
	spt sample -m 1 -e $COUNTED -- "$SPIN" "${STALLED[@]}" 2>err &
	stall $!
	wait $!
}

check_sample_accounts_for_all() {
	local lost samples

	lost=$(sed -n 's/.*warning: lost \([0-9]*\) samples.*/\1/p' err)
	samples=$(perf script -F event,trace 2>/dev/null | grep -c "$COUNTED: pid: 0x0*$")
	((lost > 1800 && samples > 100))
	expect_equal $((samples + lost)) 5000
	expect_equal "$(stat_value samples perf.data)" "$samples"
}

step_watch_accounts_for_all() {
	start_watch json --json -m 1 -e $COUNTED
	"$SPIN" "${STALLED[@]}" &
	stall "$watcher"
	stop_watch
}

check_watch_accounts_for_all() {
	expect_json json 'map(.count // 1) | add' 5000
	expect_json json 'map(.count // 0) | add > 1800' true
}

# The process is older than the sampling, which enters a module's code.
step_whole_machine() {
	"$SPIN" +ready @"$SPT_RESULTS/../go" calls=3 +finished &
	wait_for test -e ready
	spt sample -a -g -e $COUNTED,9p:9p_client_req 2>err &
	wait_for has_lines err 'until Ctrl-C'
	touch "$SPT_RESULTS/../go"
	wait_for test -e finished
	kill $!
	wait $!
	cat /proc/kallsyms >kallsyms
}

check_whole_machine() {
	perf script --kallsyms kallsyms -F comm,event,ip,sym,dso >samples 2>warnings
	[[ ! -s warnings ]] || fail "$(<warnings)"
	expect_equal "$(grep -c "^spin-static *$COUNTED" samples)" 3
	expect_match samples ' do_syscall_64 \(\[kernel.kallsyms\]\)'
	expect_match samples ' p9_client_rpc \(\[9pnet\]\)'
	expect_match samples " (__)?getsid \($SPIN\)"
}

# Busy processes overwrite each CPU's buffer many times a second, and the recorder is stopped: only
# a freeze inside the tracepoint keeps the function.
step_snapshot() {
	local cpu recorder load=()

	expect_status 1 spt watch --snapshot errors
	expect_match err 'simple-pt'
	insmod "$SPT_MODULE"
	start_watch json --json --snapshot errors --buffer-size 256K --max-captures 1
	for cpu in 0 1; do
		taskset -c $cpu "$SPIN" calls=1000000000 &
		load+=($!)
	done
	recorder=$(<"/proc/$watcher/task/$watcher/children")
	kill -STOP "${recorder% }"
	"$SPIN" poison main=300 >poisoned
	wait_for has_lines json memory_failure_event
	kill -CONT "${recorder% }"
	kill "${load[@]}"
	wait_for has_lines json.err 'no snapshots are taken'
	kill -HUP "$watcher"
	wait_for has_lines json.err watching 2
	spt status | grep -x 'state running'
	stop_watch
	rmmod simple_pt
}

check_snapshot() {
	local page pid

	read -r page pid <poisoned
	expect_json json 'map([.kind, .event, .tid, .fields.pfn // .path])' "$(
		printf '[["event","%s",%d,"%s"],["snapshot","%s",%d,"errors/snapshot.1"]]' \
			ras:memory_failure_event "$pid" "$page" ras:memory_failure_event "$pid"
	)"
	expect_match json.err 'older trace was overwritten'
	spt decode --show=insns errors/snapshot.1 >insns
	expect_match insns '[0-9a-f] +poison_page( |$)'
	expect_match insns '[0-9a-f] +memory_failure( |$)'
	expect_no_match insns '[0-9a-f] +in_main( |$)'
}

# No guest has a memory controller that reports errors, so a module raises the tracepoint.
build_memory_error() {
	mkdir -p "$TOP/$RAS_MODULE"
	cp -u "$TOP/selftests/guest/watch/memory-error.c.in" "$TOP/$RAS_MODULE/memory-error.c"
	echo 'obj-m := memory-error.o' >"$TOP/$RAS_MODULE/Kbuild"
	make -s -C "$("$TOP/scripts/vm" --kernel "$1" --print-kdir)" M="$TOP/$RAS_MODULE" modules >&2
}

if [[ ! ${SPT_GUEST:-} ]]; then
	build_memory_error 6.1
	# Where main() is in its file: a static program's first segment begins at 0x400000.
	printf '%#x\n' $((0x$(nm "$SPIN" | sed -n 's/ T main$//p') - 0x400000)) >"$SHARED/main"
fi

# shellcheck disable=SC2054 # QEMU's commas
MACHINE=(--monitor "$SHARED/monitor" --append pcie_ports=native
	--device pcie-root-port,id=root,hotplug=off --device virtio-rng-pci,id=rng,bus=root,aer=on)

add_guest 6.1 --kernel 6.1 "${MACHINE[@]}" -- errors machine_check_in_user_space memory_controller \
	idle_and_user_origin hotplug reload sample_accounts_for_all whole_machine
add_guest 6.12 --kernel 6.12 "${MACHINE[@]}" -- errors watch_accounts_for_all snapshot
run_tests
