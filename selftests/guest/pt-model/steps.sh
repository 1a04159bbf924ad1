# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# The kernel's own driver records on the model, and perf decodes. That keeps the model honest,
# and spt must then read the same perf.data as perf does. Goes after guest.sh.
# shellcheck disable=SC2153,SC2154 # lib.sh and guest.sh set these variables

PROGRAM=$PROGRAMS/every-branch-static
ROUNDS=300
LONG_ROUNDS=9500 # between half and all of a 256 KiB buffer

RECORD=(perf record -q --no-bpf-event)
WITHOUT_BUILD_IDS=(-N -B)

# Reading these is most of perf's start-up.
hide_kernel_symbols() {
	mount --bind /dev/null /proc/kallsyms
	mount -t tmpfs none /lib/modules
}

record() {
	hide_kernel_symbols
	"${RECORD[@]}" "${WITHOUT_BUILD_IDS[@]}" "$@"
}

# The guest's files are another user's.
script() {
	perf script -f "$@"
}

# Leaves "insns", with lines of "[CPU] SECONDS: ADDRESS SYMBOL+OFFSET". perf's, spt's and the
# model's instructions must be the same.
expect_all_agree() {
	local cpu

	export HOME=$PWD
	expect_equal "$(script --itrace=e | head -5)" ""
	if [[ -e untimed ]]; then
		script --itrace=i1i -F ip,sym,symoff | sed 's/^/[000] 0: /'
	else
		script --itrace=i1i --ns -F cpu,time,ip,sym,symoff
	fi >insns
	for cpu in 0 1; do
		logged $cpu >ran
		[[ -s ran ]] || continue
		awk -v cpu="[00$cpu]" '$1 == cpu { print $3 }' insns >theirs
		expect_same theirs ran
		[[ -e untimed ]] || set -- --cpu $cpu
		spt decode --strict --show=ips "$@" perf.data >ours
		expect_same ours ran
	done
	list_branches
	expect_same ours theirs
}

# Leaves "ours" and "theirs", with lines of "CPU FROM TO". Untraced code is at 0.
list_branches() {
	local cpu=cpu,

	[[ ! -e untimed ]] || cpu=
	script --itrace=b -F "${cpu}ip,addr" | awk '{ print /\[/ ? $1 : "-", $(NF - 2), $NF }' |
		sort -sk1,1 >theirs
	spt decode --show=branches perf.data | awk '/^ .* => / {
		for (i = NF; $i != "=>"; i--);
		print match($0, /\[[0-9]+\]/) ? substr($0, RSTART, RLENGTH) : "-", $(i - 2), $(i + 1)
	}' | sort -sk1,1 >ours
}

# expect_calls FUNCTION=COUNT...
expect_calls() {
	local expected

	for expected; do
		expect_equal "${expected%=*}=$(grep -c "${expected%=*}+0x0\$" insns)" "$expected"
	done
}

expect_exact_calls() {
	expect_calls once_direct=$ROUNDS once_indirect=$ROUNDS recurse=101 skip_ud2=2
}

step_kernel() {
	"${RECORD[@]}" "${WITHOUT_BUILD_IDS[@]}" -m 1M,16M --kcore -e intel_pt// "$PROGRAM" $ROUNDS
}

check_kernel() {
	expect_all_agree
	expect_exact_calls
	expect_calls sys_getppid=$ROUNDS
	spt report --json perf.data >profile
	expect_match profile "\"function\":\"[_a-z0-9]*sys_getppid\".*\"calls\":$ROUNDS,"
}

# Two processes, of a program that only perf's build-ID cache still has.
step_user() {
	hide_kernel_symbols
	cp "$PROGRAM" program
	HOME=$PWD "${RECORD[@]}" -e intel_pt//u /run/busybox sh -c "./program $ROUNDS; exit"
	rm program
}

check_user() {
	expect_all_agree
	expect_exact_calls
	expect_no_match insns ' ffff[0-9a-f]{12} '
	expect_equal "$(script -D 2>/dev/null | grep -ac 'MODE.Exec.* 32$')" 1

	script --itrace=i1i -F tid | sort | uniq -c | awk '{ print $2, $1 }' >theirs
	spt report --by thread --json perf.data |
		sed 's/.*"tid":\([0-9]*\).*"self_instructions":\([0-9]*\).*/\1 \2/' |
		awk '{ sum[$1] += $2 } END { for (tid in sum) print tid, sum[tid] }' | sort >ours
	expect_same ours theirs
	HOME=/nowhere expect_status 1 spt stat --strict perf.data
}

step_filter() {
	record -e intel_pt/cyc/u --filter "filter once_direct @ $PROGRAM" "$PROGRAM" $ROUNDS
}

# Time is read every few dozen blocks, so at each of the log's samples perf's time may lag by a
# few samples. It may lead only by the block that is under way.
expect_times_follow_log() {
	local shift multiplier zero cpu

	read -r shift multiplier zero < <(script -D 2>/dev/null |
		awk '/^  Time (Shift|Mul|Zero)/ { printf "%s ", $3 } END { print "" }')
	for cpu in 0 1; do
		read_marks $cpu 3
		awk -v cpu="[00$cpu]" '$1 == cpu' insns |
			awk -v scale="$multiplier" -v shift="$shift" -v zero=$((zero)) -v first="${bounds[0]}" '
			FILENAME != "-" { sample[$1] = ++n; ns[n] = zero + $2 * scale / 2 ^ shift; next }
			(i = sample[FNR + first]) > 8 && i < n {
				time = $2 * 1e9
				if (time < ns[i - 8] - 1000 || time > ns[i + 1] + 1000)
					printf "line %d is off by %.0f ns\n", FNR, time - ns[i]
				else
					print "right"
			}' "$model/cpu$cpu.times" -
	done >verdicts
	expect_no_match verdicts off
	(($(wc -l <verdicts) > 50)) || fail "too few times to judge by"
}

# Prints the traced and the untraced user instructions of the pages that were ever traced.
user_instructions() {
	awk '{ page = $2 " " $3 " " $6; traced[page] += $4; untraced[page] += $5 }
		END {
			for (page in traced)
				if (traced[page]) { seen += traced[page]; missed += untraced[page] }
			print seen, missed
		}' "$model/user-pages"
}

check_filter() {
	expect_all_agree
	expect_calls once_direct=$ROUNDS
	expect_equal "$(grep -vc once_direct insns)" 0
	script --itrace=b -F ip,ipc >cycles
	expect_match cycles 'IPC: [0-9.]+ \([1-9][0-9]*/[1-9]'
	[[ $(user_instructions) == *' '[1-9]* ]] || fail "nothing counts as untraced"
}

step_stop() {
	record -e intel_pt//u --filter "tracestop recurse @ $PROGRAM" "$PROGRAM" $ROUNDS
}

check_stop() {
	expect_all_agree
	expect_calls once_direct=$ROUNDS recurse=0
	expect_match "$model/summary" '^stopped [1-9]'
}

step_ptwrite() {
	record -e intel_pt/cyc,ptw,fup_on_ptw/u "$PROGRAM" $ROUNDS ptwrite
}

check_ptwrite() {
	expect_all_agree
	expect_times_follow_log
	expect_equal "$(script --itrace=w -F synth,ip,sym | awk '{ print $4, $NF }')" \
		$'0xabcd main\n0x1122334455667788 main'
	expect_equal "$(spt decode perf.data | grep -o 'ptwrite 0x[0-9a-f]*')" \
		$'ptwrite 0xabcd\nptwrite 0x1122334455667788'
}

# No timing packets, so that its size is known. perf then needs it per thread.
step_long() {
	: >untimed
	taskset -pc 0 $BASHPID
	record --per-thread -m 1M,256K -e intel_pt/config=0x2001/u "$PROGRAM" $LONG_ROUNDS
}

check_long() {
	expect_all_agree
	expect_calls once_direct=$LONG_ROUNDS
	expect_match "$model/summary" '^pmi [1-9]'
	# Where it is the only step, the log's count of what ran untraced can be checked.
	[[ $guest != broadwell ]] || expect_equal "$(user_instructions)" "$(wc -l <insns) 0"
}

# snapshot_at FILE: takes one once the program has made FILE, and lets that go on.
snapshot_at() {
	local command

	wait_for test -e "$1"
	# perf answers at once, and acts before it takes the next command.
	for command in snapshot ping; do
		echo $command >control
		read -r <answers
	done
	: >"$1.taken"
}

# Two snapshots before the ring wraps, one after it has gone round, and two that overlap that.
step_snapshots() {
	local at

	taskset -pc 0 $BASHPID
	mkfifo control answers
	record -Se -m 1M,32K --control fifo:control,answers -e intel_pt/mtc=0,psb_period=0/u \
		"$PROGRAMS/requests-static" 1 +a @a.taken 2 +b @b.taken spin=30000 4 +c @c.taken \
		spin=2000 8 +d @d.taken 16 &
	for at in a b c d; do
		snapshot_at $at
	done
	wait $!
	rm control answers
}

# perf drops the start of a snapshot that goes on from the last, up to its first sync point.
check_snapshots() {
	local before

	list_branches
	diff ours theirs >differences || true
	expect_no_match differences '^>'
	(($(wc -l <theirs) * 100 > $(wc -l <ours) * 95))
	spt decode --show=ips perf.data >ours
	logged 0 >ran
	before=$({ cmp ours ran || true; } | sed 's/.* line //')
	tail -n "+$before" ours >after
	tail -n "$(wc -l <after)" ran | expect_same after -
	expect_equal "$(script -D 2>/dev/null | grep -ac 'PERF_RECORD_AUXTRACE ')" 5
	expect_equal "$(stat_value gaps perf.data)" 1
	spt decode --show=insns perf.data >insns
	expect_equal "$(grep -cE '[0-9a-f] +handle( |$)' insns)" 31
}
