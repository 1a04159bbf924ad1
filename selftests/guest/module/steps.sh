# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The half of ../module.sh that runs inside a guest.

HELPERS=$TOP/build/selftests/guest/module
KNOBS=/sys/module/simple_pt/parameters
INSTANCES=/sys/kernel/tracing/instances

# The guest takes a second to clear rings of the default size.
record() {
	spt record --source="${source:-module}" --buffer-size 4M "$@"
}

# Runs a script while its recorder is stopped, and so cannot read the sideband.
record_unattended() {
	sh -c 'exec spt record --buffer-size 1M -- sh -c "kill -STOP $$; $1; kill -CONT $$"' - "$1"
}

# Starts a recording as a terminal's job, and waits until its command runs.
start_sleeper() {
	mkfifo /tmp/ready
	setsid env --default-signal=INT spt record --buffer-size 1M -- \
		sh -c 'echo >/tmp/ready; exec sleep 600' &
	read -r </tmp/ready
	rm /tmp/ready
}

expect_nothing_left() {
	expect_equal "$(ls "$INSTANCES")" ""
	expect_equal "$(cat /sys/kernel/debug/kprobes/list)" ""
	expect_equal "$(cat /sys/module/simple_pt/refcnt)" 0
}

step_load() {
	# expect_complete relies on no two processes having code at one address.
	echo 32 >/proc/sys/vm/mmap_rnd_bits
	expect_status 1 insmod "$SPT_MODULE" pt_num_buffers=0
	dmesg >log
	expect_match log 'simple-pt: not loading: pt_num_buffers is at least 1'
	expect_status 1 spt dump
	expect_match err 'not loaded.*insmod'

	insmod "$SPT_MODULE"
	expect_status 1 spt dump
	expect_match err 'nothing has been traced'
	spt info >out
	expect_match out 'on 2 CPUs, into a ring'
}

step_load_without_pt() {
	expect_status 1 insmod "$SPT_MODULE"
	expect_match err 'No such device'
	dmesg >log
	expect_match log 'simple-pt: not loading: this CPU has no Intel PT'
	[[ ! -e /dev/simple-pt ]]
	expect_status 125 record -- true
	expect_match err 'no Intel PT .the hypervisor hides it, so trace on the host'
	[[ ! -e spt.data && ! -e spt.data.partial ]]
}

step_gzip_beside_busy_processes() {
	local cpu busy=()

	cat "$TOP"/LICENSES/* "$TOP"/kernel/*.c | head -c 20000 >text || true
	for cpu in 0 1; do
		taskset -c $cpu sh -c 'while :; do :; done' &
		busy+=($!)
	done
	spt record -- gzip -k text || failed=true
	kill "${busy[@]}"
	! ${failed:-false} || fail "the recording failed"
	zcat text.gz | cmp - text
}

step_threads_and_children() {
	# Tasks that write to one file at once could overwrite each other.
	record -- "$HELPERS/family" | cat >tasks
}

step_device() {
	"$HELPERS/device_test"
}

step_pid_namespace() {
	unshare -pf --mount-proc spt record --buffer-size 4M --timing=cyc -- sh -c 'echo $$' >pid
	expect_match spt.data/sideband "^exec .*pid=$(<pid) tid=$(<pid) comm=sh"
	spt packets --count >counts
	expect_match counts '^cyc [1-9]'
}

step_busy_and_interrupted() {
	local status=0

	start_sleeper
	expect_status 125 record -o second -- touch ran
	expect_match err 'another descriptor owns the trace'
	expect_status 1 spt dump -o second
	expect_match err 'belongs to another program'
	[[ ! -e ran && ! -e second && ! -e second.partial ]]

	kill -INT -- -$!
	wait $! || status=$?
	expect_equal $status 130
	expect_nothing_left
	[[ -e spt.data/manifest && ! -e spt.data.partial ]]
}

step_killed_recorder() {
	start_sleeper
	kill -KILL -- -$!
	wait $! || true
	expect_status 1 record -- false
	expect_nothing_left
}

step_command_that_cannot_run() {
	printf '#!/nowhere\n' >script
	chmod +x script
	expect_status 127 record -- ./script
	[[ ! -e spt.data && ! -e spt.data.partial ]]
	expect_nothing_left
}

step_full_disk() {
	mkdir /tmp/small
	mount -t tmpfs -o size=4m small /tmp/small
	record -o /tmp/small/capture -- true
	cp -r /tmp/small/capture /tmp/earlier

	expect_status 125 record -o /tmp/small/capture -- touch ran
	expect_match err 'No space left on device'
	expect_no_match err 'deleted'
	[[ -e ran ]]
	expect_nothing_left

	"$PROGRAMS/knob-spinner" 1000000 $KNOBS/start
	expect_status 1 spt dump -o /tmp/small/capture
	expect_match err 'No space left on device'
	diff -r /tmp/earlier /tmp/small/capture
}

step_replaced_program() {
	cp /bin/true /tmp/rewritten
	cp /bin/true /tmp/replaced
	record_unattended '/tmp/rewritten; cp /bin/false /tmp/rewritten
		/tmp/replaced; cp -p /tmp/replaced /tmp/twin; mv /tmp/twin /tmp/replaced' 2>err
	expect_match err '/tmp/rewritten was deleted, changed'
	expect_match spt.data/sideband 'path=/tmp/rewritten$'
	# The module held on to the file that was replaced.
	expect_same /bin/true "spt.data/code/$(sed -n 's|.*path=/tmp/replaced code=\([^ ]*\).*|\1|p' spt.data/sideband)"
	expect_match spt.data/sideband 'path=/usr/bin/cp code='
}

step_program_on_overlayfs() {
	mkdir -p /tmp/overlay/{lower,upper,work,"a b"}
	cp /bin/true /tmp/overlay/lower
	cd /tmp/overlay || exit
	modprobe overlay
	mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay "a b"
	record -- "a b/true"
	cmp /bin/true "spt.data/code/$(sed -n 's|.*/true code=||p' spt.data/sideband)"
}

step_lost_sideband() {
	record_unattended "echo 8 >$INSTANCES/spt-record/buffer_size_kb
		for i in \$(seq 600); do printf x >/proc/self/comm; done" 2>err
	expect_match err 'lost sideband records'
	expect_match spt.data/sideband '^lost '
}

# The spinner has CPU 1 to itself, and fills its ring several times over.
step_wrapped_knob_trace() {
	rmmod simple_pt
	insmod "$SPT_MODULE" pt_buffer_order=2 kernel=0
	echo 3 >$KNOBS/pt_num_buffers
	taskset -pc 0 1
	taskset -pc 0 $$
	taskset -pc 0 $BASHPID
	echo 1 >$KNOBS/start
	taskset -c 1 "$PROGRAMS/knob-spinner-static" 100000 $KNOBS/start

	"$HELPERS/old-client" 1 >old.trace
	spt dump
}

# On Broadwell, whose rings are small.
step_wrapped_recording() {
	record -o fits -- "$PROGRAMS/knob-spinner-static" 1000
	expect_no_match fits/manifest '^(break|warning)'
	record --ring -- taskset -c 1 "$PROGRAMS/knob-spinner-static" 2000000 2>err
	expect_match err 'older trace was overwritten'
	expect_match spt.data/manifest '^break file=cpu1.trace offset=0 .*cause=wrap'
	expect_status 125 record --timing=mtc -- true
	expect_match err 'use --timing=tsc'
}

# On Broadwell, which must be stopped and moved on at the end of each region. See recorder.sh.
step_streamed_recording() {
	echo -1 >/proc/sys/kernel/sched_rt_runtime_us
	taskset -c 1 chrt -f 1 spt record --buffer-size 32K -- "$PROGRAMS/requests-static" yield spin=550000
}

step_lockdown() {
	mount -t securityfs securityfs /sys/kernel/security
	echo confidentiality >/sys/kernel/security/lockdown
	expect_status 1 spt dump
	expect_match err 'Operation not permitted.*lockdown'
	expect_status 1 tee $KNOBS/start <<<1
	expect_equal "$(cat $KNOBS/start)" 0
}

step_unload_while_tracing() {
	echo 0 >$KNOBS/user
	echo 1 >$KNOBS/start
	rmmod simple_pt
	[[ ! -e /dev/simple-pt ]]
	expect_equal "$(cat /sys/kernel/debug/kprobes/list)" ""
}
