# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# The steps and checks of ../recorder.sh that are particular to the perf source.

has_trace_after_break() {
	local offset

	offset=$(sed -n 's/^break .*offset=\([0-9]*\).*/\1/p' spt.data.partial/manifest | tail -1)
	# Decoding goes on at the next sync point, and one comes in every 2 KiB.
	(($(stat -c %s spt.data.partial/cpu1.trace) > offset + 2200))
}

# The kernel turns the trace off when its ring is full, and spt must turn it on again.
step_perf_overrun() {
	use_perf
	taskset -c 1 spt record --buffer-size 32K --timing=tsc -- \
		"$REQUESTS" 5 +ready @go spin=100000 +finished @end 7 2>err &
	stall $!
	wait_for grep -q cause=overrun spt.data.partial/manifest
	# Trace after the break shows that it is on again.
	wait_for has_trace_after_break
	: >end
	wait $!
}

check_perf_overrun() {
	# The kernel may find the ring full once more before it has turned the trace off.
	expect_match err 'fell behind [12] times? and lost trace'
	expect_status 1 spt stat --strict
	expect_match err 'offset 0x[0-9a-f]+.*fell behind'
	expect_calls spt.data handle=12
}

step_perf_user_filter() {
	use_perf
	mkdir 'a b,c'
	cp "$MOVABLE" 'a b,c'
	spt record --buffer-size 1M --filter handle -- 'a b,c/requests' 9 spin=100
	expect_status 125 spt record -o refused -a --filter "$MOVABLE:handle" -- "$MOVABLE" +ran
	expect_match err 'only for a command or -p'
	[[ ! -e ran && ! -e refused && ! -e refused.partial ]]
}

check_perf_user_filter() {
	expect_no_gaps spt.data
	expect_calls spt.data handle=9 quick=0 spin=0 main=0
}

# With no buffer size given, spt must find one that this user may lock.
step_perf_unprivileged() {
	local nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups prlimit --memlock=65536)

	use_perf
	# The project's folder may be closed to others.
	install -D -t /tmp/public "$BUILD/spt" "$REQUESTS"
	echo 3 >/proc/sys/kernel/perf_event_paranoid
	"${nobody[@]}" /tmp/public/spt info >refused || true
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	"${nobody[@]}" /tmp/public/spt info >allowed
	"${nobody[@]}" /tmp/public/spt record -o /tmp/nobodys -- "/tmp/public/${REQUESTS##*/}" 6
	mv /tmp/nobodys spt.data
	expect_status 125 "${nobody[@]}" /tmp/public/spt record -o /tmp/nobodys -a -- true
}

check_perf_unprivileged() {
	expect_match refused '^perf: unavailable: kernel.perf_event_paranoid is 3; .* set that to 2'
	expect_match allowed '^module: unavailable: the module is not loaded'
	expect_match allowed '^perf: works \(the default\)'
	expect_match err 'perf_event_paranoid is 2; .* set that to 0'
	expect_no_gaps spt.data
	expect_calls spt.data handle=6
}

step_perf_whole_machine() {
	use_perf
	taskset -pc 0 $BASHPID
	spt record -a -C 1 --buffer-size 16M -- taskset -c 1 "$REQUESTS" 11 ppid
}

check_perf_whole_machine() {
	check_whole_machine
}

# For a file on overlayfs, some kernels' records have another inode than /proc and stat() have.
step_perf_overlayfs() {
	use_perf
	mkdir lower upper work merged
	cp "$REQUESTS" lower/program
	modprobe overlay
	mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged
	spt record --buffer-size 1M -- merged/program 4 +ready @go &
	wait_for grep -qs 'program code=' spt.data.partial/sideband
	: >go
	wait $!
	umount merged
	rm -r lower upper work
}

check_perf_overlayfs() {
	expect_no_gaps spt.data
	expect_calls spt.data handle=4
}
