#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The manual's commands that need a guest, or heavy tools. Where a page goes on with commands that
# only read, a check runs those on the host.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/guest.sh
. "$TOP/selftests/guest.sh"
# shellcheck source=selftests/crasher.sh
. "$TOP/selftests/crasher.sh"
# shellcheck source=selftests/manual.sh
. "$TOP/selftests/manual.sh"

REQUESTS=$PROGRAMS/requests-static
SPIN=$PROGRAMS/spin-static
FIXTURES=$TOP/build/selftests/manual

# A guest's user is root already, and its modules are installed in memory.
prepare_guest() {
	local modules

	modules=/tmp/root/lib/modules/$(uname -r)
	mkdir -p /tmp/bin "$modules"
	program /tmp/bin/sudo '"$@"'
	mount -t tmpfs state /var/lib
	cp "$SPT_MODULE" "$modules"
	if [[ $HOSTTYPE == riscv64 ]]; then
		# BusyBox's modprobe cannot be told where to look.
		mount --bind /tmp/root/lib/modules /lib/modules
		depmod
	else
		cp "$TOP/build/selftests/crasher-x86.ko" "$modules/the_suspect.ko"
		depmod -b /tmp/root 2>/dev/null
	fi
}

if [[ ${SPT_GUEST:-} ]]; then
	export PATH=/tmp/bin:$PATH MODPROBE_OPTIONS='-d /tmp/root'
fi

use_module() {
	[[ -e /dev/simple-pt ]] || modprobe simple-pt
}

is_tracing() {
	spt status 2>/dev/null | grep -x 'state running'
}

# serve RECORDER: lets $target go on once that traces it, and waits for both.
serve() {
	wait_for is_tracing
	: >go
	wait "$target"
	wait "$1"
}

step_module() {
	page module
	mkdir -p build/module
	ln -s "$SPT_MODULE" build/module
	ln -s "$BUILD/spt" build
	echo text >FILE
	run 'sudo insmod *'
	run 'sudo build/spt record *'
}

check_module() {
	spt decode --strict >calls
	expect_match calls '\[00.\] gzip-[0-9]+ .* write\(\)'
}

step_installing() {
	page installing
	use_module
	run 'spt info' '^module: works'
	run 'sudo spt selftest' '^([0-9]+) of \1 passed$'
}

step_slow_calls() {
	page slow-calls
	use_module
	"$REQUESTS" +ready @go 300 a &
	target=$!
	wait_for test -e ready
	start 'sudo spt record *'
	serve $!
}

check_slow_calls() {
	page slow-calls
	run 'spt explain handle spt.data.1' 'off the CPU, waiting in clock_nanosleep'
}

step_crashes() {
	page crashes
	use_module
	cp "$FIXTURES/flaky" .
	STATUS=139 run 'sudo spt record *'
}

check_crashes() {
	page crashes
	run 'spt decode * spt.data.1' ' put\(\);' '\[SIGSEGV: 0 .*no code there\]'
}

step_triggers() {
	page flight-recorder
	use_module
	"$FIXTURES/server" +ready @go a &
	target=$!
	wait_for test -e ready
	start 'sudo spt record *'
	serve $!
}

check_triggers() {
	page flight-recorder
	run 'spt decode spt.data.1' ' slow_a\(\) \{'
}

step_flight_recorder() {
	page flight-recorder
	use_module
	run 'sudo spt start'
	"$REQUESTS" 7
	run 'sudo spt dump'
	run 'sudo spt stop'
	spt status | grep -x 'state stopped'
}

check_flight_recorder() {
	spt report --comm requests-static --function handle >profile
	expect_match profile '^handle: 7 whole calls'
}

step_events() {
	page events
	use_module
	program server "${REQUESTS@Q}" "'mark=request 7'" +ready a @go
	start 'sudo spt record *'
	wait_for test -e ready
	run 'echo * | sudo tee *'
	: >go
	wait $!
}

check_events() {
	page events
	run 'spt decode' '\[marker: request 7\]' '\[marker: cache is warm\]' '\[sched:sched_wakeup: comm=requests'
}

step_code() {
	page code
	use_module
	cp "$REQUESTS" server
	run 'sudo spt record *'
	mkdir release
	mv server release
	cat /proc/kallsyms >kallsyms
}

check_code() {
	page code
	ln -s "$("$TOP/scripts/vm" --print-kdir)/../../../uncompressed/vmlinux" .
	run 'spt decode --symfs ./release *' ' __libc_start_main(_impl)?\(\)' ' (asm_exc_page_fault|entry_SYSCALL_64)\(\)'
}

step_library() {
	page library
	use_module
	echo 'static void work(void) {}' >example.c
	# shellcheck disable=SC2016 # Markdown
	sed -n '/^```c$/,/^```$/{/^```$/q;/^```/!p}' "$page" >>example.c
	export CPATH=$TOP/include LIBRARY_PATH=$TOP/build LD_LIBRARY_PATH=$TOP/build
	run 'cc example.c *' ' work\(\);'
}

step_simple_pt() {
	page simple-pt
	use_module
	taskset -cp 0 $BASHPID
	run 'sudo sptcmd *'
	run 'spt decode ptout' ' closedir\(\)'
	run 'sudo spt decode --elf /proc/kcore *' ' closedir\(\)'
	run 'sptdecode *' ' -> closedir'
	sptarchive
}

check_simple_pt() {
	page simple-pt
	mkdir copies
	tar -xf ptout.tar.gz -C copies
	sed -i 's|/usr/bin/ls$|/gone/ls|' ptout.sideband
	mv copies/usr/bin/ls copies
	run 'spt decode --symfs *' ' closedir\(\)'
}

step_perf() {
	page perf
	run 'perf record -e *'
	run 'spt decode -i *' ' closedir\(\)'
	run 'spt report -i *' '%.*ld-linux'
	page sampling
	run 'sudo spt sample *'
	expect_match <(spt decode perf.data) ' sleep-[0-9]+ .* sched:sched_switch '
}

step_watching() {
	page watching
	use_module
	start 'sudo spt watch'
	wait_for grep -q watching "$said"
	"$SPIN" poison
	wait_for grep -q 'ras:memory_failure_event: .*Recovered' "$said"
	kill $!
	wait $!
	start 'sudo spt watch --snapshot *'
	wait_for grep -q watching "$said"
	"$SPIN" poison
	wait_for grep -q 'errors/snapshot.1' "$said"
	kill $!
	wait $!
}

check_watching() {
	page watching
	run 'spt decode errors/*' ' memory_failure\(\)'
}

step_oops() {
	page kernel-crashes
	[[ ! -e /dev/simple-pt ]] || rmmod simple_pt
	run 'sudo modprobe simple-pt *'
	run 'sudo modprobe the_suspect'
	run 'sudo spt start *'
	run 'echo 8 | *'
	run 'sudo dmesg | *' ' \[00.\] .*\(\)'
	echo 0 >/proc/sys/kernel/panic_on_oops
	crash null
	run 'sudo spt dump'
	dmesg >console.txt
	run 'sudo spt decode --log console.txt *' '\[oops: .* dereference_null\+'
	cp -r /var/lib/spt /run/results/copied
}

check_oops() {
	page kernel-crashes
	run 'spt decode --last 20' '\[oops: .* dereference_null\+'
}

step_panic() {
	crash panic
}

# The guest dies of this step, and leaves only its console.
check_panic() {
	page kernel-crashes
	ln -s console console.txt
	run 'spt decode --log console.txt * copied/' ' panic_plainly\(\)' '\[panic: '
}

step_bring_up() {
	page riscv-hardware
	run 'sudo modprobe simple-pt'
	run 'sudo spt info' '^trace hardware: RISC-V trace' '^module: works'
	run 'sudo spt selftest' '^([0-9]+) of \1 passed$'
	echo text >notes.txt
	run 'sudo spt record *'
	cp /boot/fw_dynamic.elf .
}

check_bring_up() {
	page riscv-hardware
	run 'spt decode --firmware *' ' gzip-[0-9]+ .* fw_dynamic.elf\+0x'
	page ntrace
	run 'spt decode -m *' ' fw_dynamic.elf\+0x'
}

write_makefile() {
	printf 'all:\n\t"%s" main=300\n' "$SPIN" >Makefile
}

# Not in a guest, whose counters of cycles stand still.
test_perf_samples() {
	page perf
	export HOME=$PWD
	program server "${SPIN@Q}" main=300
	run 'perf record -g *'
	run 'spt report perf.data' '^# [0-9,]+ samples of ' ' in_main '
	run 'spt report --sort *' '^ +[0-9.]+% +[0-9.]+% ' '^# and [0-9]+ more'
	write_makefile
	run 'perf record -o - *' ' in_main '
}

test_sampling() {
	page sampling
	write_makefile
	run 'spt sample -g *'
	expect_match <(spt report perf.data) ' in_main '
	"$SPIN" +ready @go main=1000 &
	target=$!
	wait_for test -e ready
	start 'spt sample -p *'
	wait_for test -e server.data
	: >go
	wait $!
	expect_match <(spt report server.data) '^ *[1-9][0-9]+\.[0-9]+% .*\[spin-static\]'
	write_tool
	sed 's/10000/100000000/' tool.c | cc -O2 -gdwarf-4 -no-pie -xc -o program -
	run 'spt sample -e *'
	run 'create_llvm_prof *'
	expect_match program.prof often
}

test_optimisers() {
	page export
	PATH=$PATH:/usr/lib/llvm-19/bin:/usr/share/perl5/Devel/NYTProf
	write_tool
	run 'clang -O2 -gdwarf-4 *'
	run 'spt record -- ./tool'
	run 'spt export --format=folded *'
	expect_match flame.svg '<title>often '
	run 'spt export --format=perf'
	run 'perf report *' ' often'
	run 'create_llvm_prof *'
	run 'clang * -fprofile-sample-use=*'
	expect_no_match "$said" warning
	expect_match tool.prof often
	rm tool.prof
	run 'llvm-profgen *'
	run 'clang * -fprofile-sample-use=*'
	expect_match tool.prof often
	./tool.fdo
	run 'perf2bolt *' 'mismatching disassembled function contents: 0 '
	run 'llvm-bolt *' 'modified layout of [1-9]'
	./tool.bolt
}

test_node() {
	page code
	echo 'function hot(i) { return i % 7 } for (let i = 0; i < 1e5; i++) hot(i)' >app.js
	run 'spt record -- node *'
	spt report >profile
	expect_match profile ':.hot '
}

test_working_on_spt() {
	cd "$TOP" || exit
	page guest
	run 'scripts/vm -- *'
	run 'build/spt decode build/*' ' closedir\(\)'
	run 'scripts/vm --arch *'
	run 'build/spt decode --firmware *' ' fw_dynamic.elf\+0x'
	page testing
	run 'SPT_TESTS=* scripts/test *' '^[1-9][0-9]* passed, 0 failed'
	run 'scripts/lint *' '^ok .* clang_tidy'
}

make_fixtures() (
	set -e
	# shellcheck source=scripts/lib.sh
	(. "$TOP/scripts/lib.sh" && need_packages bolt-19 llvm-19 libdevel-nytprof-perl nodejs)
	mkdir -p "$FIXTURES"
	cd "$FIXTURES"
	write_flaky
	cc -g -o flaky flaky.c
	objcopy --redefine-sym handle=handle_request "$REQUESTS" server
	build_crasher x86
)

add_guest x86 -- module installing slow_calls crashes triggers flight_recorder events code library \
	simple_pt perf watching oops panic
add_guest riscv --arch riscv64 -- bring_up
unset -f test_x86_no_harm
test_x86_panic() {
	crash_guest x86
	check_panic
}

[[ ${SPT_GUEST:-} ]] || make_fixtures
run_tests
