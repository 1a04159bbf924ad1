#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt gdb. full/gdb.sh has more compilers, and guest/crash.sh has a kernel's crashes.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/gdb.sh
. "$TOP/selftests/gdb.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"

SAMPLE=$TOP/selftests/samples/format-1

record_walk() {
	if [[ ! -e $SHARED/walk ]]; then
		mkdir "$SHARED/walk"
		(cd "$SHARED/walk" && build_walk cc && record -- ./walk)
	fi
	ln -s "$SHARED"/walk/{walk,spt.data} .
}

test_forwards_as_live() {
	record_walk
	expect_route_as_live forwards
	expect_match traced ': factorial:15 factorial:17 add:23 square:28 apply:9 main:53$'
}

test_backwards_as_in_gdbs_own_record() {
	record_walk
	expect_route_as_live backwards
	expect_match traced 'reverse-step: apply:11 main:53$'
}

need_xml() {
	"${SPT_GDB:-gdb}" --configuration | grep -e --with-expat >/dev/null || skip 'this gdb reads no XML'
}

test_values_are_unavailable() {
	need_xml
	record_walk
	# shellcheck disable=SC2016 # gdb's
	debug -- 'break factorial' reverse-continue 'print n' 'print total' 'print &n' 'print $sp' \
		'print $rax + 1' 'up 2' 'frame function main' 'print local' 'frame 0' delete finish \
		'print greeting' 'set var total = 1' 'print total' 'print factorial(1)' 'x/x &total'
	expect_equal "$(sed -n 's/^\$[0-9]* = //p' said | uniq -c | xargs)" \
		'5 <unavailable> 1 hello 1 <unavailable>'
	expect_match said '^value is not available'
	expect_match said 'factorial \(n=<unavailable>\)'
	expect_match said '<total>:\s+<unavailable>'
	expect_match said 'Cannot call functions'
	expect_no_match said 'Value returned|1234$'
}

test_listings() {
	need_xml
	record_walk
	debug -- 'break apply' reverse-continue list 'disassemble /r' 'info sharedlibrary'
	expect_match said '^9\s+sum \+= function\(i\);'
	expect_match said "Yes +$SHARED/walk/libwalk.so\$"
	sed -nE 's/^(=>|  ) 0x[0-9a-f]+ <\+[0-9]+>:\t([0-9a-f ]+[0-9a-f]) *\t.*/\2/p' said >shown
	objdump -w --disassemble=apply "$SHARED/walk/libwalk.so" |
		sed -nE 's/^ +[0-9a-f]+:\t([0-9a-f ]+[0-9a-f]) *\t.*/\1/p' >expected
	expect_same expected shown
}

test_signal_handler_and_long_jump() {
	record_walk
	debug -- 'break handle' reverse-continue bt
	expect_match said '^#1 .* in <interrupted> '
	expect_match said '^#[0-9] .* in main .*walk.c:57$'
	debug -- 'break walk.c:57' reverse-continue delete next next next bt
	expect_match said 'long jump has ended the call'
	expect_match said '^#0 .*main .*walk.c:58$'
	debug -- 'break walk.c:58' reverse-continue reverse-continue delete reverse-next bt
	expect_no_match said 'handle \('
}

test_every_instruction_in_both_directions() {
	cat >all.py <<-'EOF'
		with open("seen", "w") as seen:
		    for command in ["stepi"] * 300 + ["reverse-stepi"] * 300:
		        print("%x" % gdb.newest_frame().pc(), file=seen)
		        gdb.execute(command, to_string=True)
	EOF
	debug "$SAMPLE/capture" -- 'replay start' 'source all.py' reverse-stepi
	{ head -300 "$SAMPLE/expected.ips" && sed -n 2,301p "$SAMPLE/expected.ips" | tac; } >expected
	expect_same expected seen
	expect_match said 'No more reverse-execution history|Reached end of recorded'
}

test_smashed_stack() {
	expect_guilty_found cc -O2
}

test_crash_among_threads() {
	ulimit -c 0
	expect_status 139 record -- "$PROGRAMS/crashes-static" null thread
	debug -- 'info threads' 'replay start' continue bt
	expect_match said "^\* [0-9]+ +Thread $(<out) \(crashes-static\) +0x0+ in \?\? "
	expect_equal "$(grep -cE '^. [0-9]+ +Thread ' said)" 5
	expect_equal "$(grep -cE '^  [0-9]+ +Thread .* spin ' said)" 2
	expect_match said 'received signal SIGSEGV'
	expect_equal "$(frames | cut -d' ' -f1-4)" '?? die run start_thread'
}

test_breakpoints_of_all_threads() {
	cc -g -pthread -o threads "$GDB_SOURCES/threads.c"
	record -- ./threads
	debug -- 'break tick' 'ignore 1 1000' reverse-continue 'info breakpoints' continue \
		'info breakpoints' 'info threads' 'ignore 1 30' reverse-continue 'info threads' delete \
		'thread 1' reverse-stepi bt
	expect_equal "$(sed -n 's/.*already hit \([0-9]*\) times/\1/p' said | xargs)" '60 120'
	expect_equal "$(grep -cE '^. [0-9]+ +Thread ' said)" $((1 + 4))
	expect_equal "$(sed -n 's/^\[Switching to thread \([0-9]*\).*/\1/p' said | tail -1)" 1
	expect_no_match said '^#[0-9]+ .* (work|tick) '
}

# The trace is long enough for the search to take the quick way, and to need several stretches.
test_distant_breakpoints() {
	cat >far.c <<-'EOF'
		volatile int sink;
		__attribute__((noinline)) void rare(void) { sink--; }
		__attribute__((noinline)) void often(int i) { if (i % 400000) sink++; else rare(); }
		int main(void) { for (int i = 0; i < 1600000; i++) often(i); }
	EOF
	cc -g -O1 -o far far.c
	record -- ./far
	debug -- 'break *rare' reverse-continue 'replay when' 'replay call rare 4' 'ignore 1 100' \
		reverse-continue 'info breakpoints' continue 'info breakpoints' 'replay call often 1200001' \
		delete 'tbreak *rare' continue 'replay when' bt
	expect_equal "$(sed -n 's/.*already hit \([0-9]*\) times/\1/p' said | xargs)" '4 8'
	expect_equal "$(grep -o 'after [0-9,]* of' said | sed -n '2p; 3p; $p' | uniq -c | awk '{ print $1 }')" 3
	expect_equal "$(frames)" 'rare often main'
}

test_calls_that_explain_names() {
	local number time

	record -- "$PROGRAMS/latencies-static" branch >/dev/null
	spt explain handle >explained
	read -r number time < <(sed -nE 's/^ +call ([0-9]+) .* at ([0-9.]+) in .*/\1 \2/p' explained | head -1)
	debug -- "tbreak $(grep -om1 '[^ ]*:[0-9]* in handle$' explained | cut -d' ' -f1)" \
		"replay call handle $number" bt finish "replay seek $time" \
		'replay call handle 100000' 'replay seek 100' 'replay seek soon' 'replay call handle'
	# Only a slow call comes to that line before it returns.
	expect_match said '^Temporary breakpoint 1, .*handle'
	expect_equal "$(grep -A1 -m1 '^#0  handle' said | tail -1)" $'59\t{'
	expect_equal "$(grep -c "^latencies-[-a-z0-9]* at $time s" said)" 1
	expect_match said '^The trace has 1000 calls of handle'
	expect_match said '^The trace ends before 100'
	expect_match said "^replay seek takes a time .* not 'soon'"
	expect_match said '^replay call takes a function and a number'
}

test_gaps_are_told() {
	build_case "$TOP/selftests/cases/overflow.case"
	debug -- reverse-continue
	expect_match said '^\[Crossed a gap in the trace: .*overflow'
	debug -- 'replay start' 'stepi 20'
	expect_equal "$(grep -c '^\[Crossed a gap in the trace: .*overflow' said)" 1
	debug -- reverse-stepi
	expect_no_match said Crossed
	expect_status 1 spt gdb --strict -- -batch
}

test_code_as_it_was_then() {
	build_case "$TOP/selftests/cases/patch-by-time.case"
	debug -- 'replay start' 'x/i site' 'replay seek 200' 'x/i site' 'replay end' 'x/i site'
	expect_equal "$(sed -nE 's/.*<site>:\s+([a-z]+).*/\1/p' said | xargs)" 'jmp xchg jmp'
}

# The code ran at 0x401000, and its vmlinux was linked for 0x800000.
test_kernel_lines_are_moved() {
	cat >kernel.case <<-'EOF'
		== code
		start_kernel: call helper
		int3
		helper: call panic
		int3
		panic: hlt
		== packets
		psb+ start_kernel
		fup panic
		tip.pgd suppressed
		== manifest
		crash cpu=0 address=0x40100c cause=panic
	EOF
	build_case kernel.case
	sed -i 's/cpu=-1 pid=1 tid=1/cpu=0/' spt.data/manifest
	echo "kernel time=0 address=$CASE_ADDRESS length=0x100 offset=0x1000 path=[kernel] code=program" \
		>spt.data/sideband
	debug -- bt 'info threads'
	expect_equal "$(frames)" 'panic helper start_kernel'
	expect_match said 'Thread 1 \(CPU 0\)'
	as -g -o vmlinux.o code
	ld -e 0 -Ttext=0x800000 -o vmlinux vmlinux.o
	debug --vmlinux vmlinux -- reverse-stepi bt
	expect_match said '^#0 .*helper \(\) at code:3$'
	expect_match said '^#1  0x0+401005 in start_kernel \(\) at code:1$'
}

test_compiled_code_has_the_name_of_its_time() {
	local at="pid=1 tid=1 address=$CASE_ADDRESS length=6 offset=0"

	cat >jit.case <<-'EOF'
		== code
		again: nop
		jz again
		syscall
		nop
		== packets
		psb
		tsc 0x64
		mode.exec 64-bit
		fup again
		psbend
		tnt.8 TT
		tsc 0x1f4
		tnt.8 TTn
		tip.pgd suppressed
	EOF
	build_case jit.case
	objcopy -O binary program spt.data/code/early
	cp spt.data/code/{early,late}
	printf '%s\n' 'exec time=0 pid=1 tid=1 comm=case' "jit time=1 $at name=early code=early" \
		"jit time=400 $at name=late code=late" >spt.data/sideband
	debug -- 'replay start' bt
	expect_equal "$(frames)" early
	debug -- 'replay start' continue bt
	expect_equal "$(frames)" late
}

test_libraries_at_one_address() {
	local name

	for name in first second; do
		echo "void $name(void) {}" | cc -g -shared -fPIC -Wl,-Ttext-segment=0x30000000 -o "$name & <co>.so" -xc -
	done
	cc -g -o plugins "$GDB_SOURCES/plugins.c"
	record -- ./plugins "./first & <co>.so" first "./second & <co>.so" second
	expect_equal "$(grep 'path=[^ ]*\(first\|second\)' spt.data/sideband | grep -o 'address=[^ ]*' | uniq | wc -l)" 1
	# The capture has copies, for which gdb gets temporary names.
	rm ./*.so plugins
	mkdir 'temporary files'
	# A gdb that reads no XML also stops where the libraries change.
	cat >hits.gdb <<-'EOF'
		python
		for command in ["reverse-continue"] * 6 + ["continue"] * 6:
		    gdb.execute(command)
		end
		reverse-continue
	EOF
	TMPDIR="$PWD/temporary files" debug -- 'set breakpoint pending on' 'break first' 'break second' \
		'source hits.gdb' bt
	expect_equal "$(sed -nE 's/^Breakpoint [0-9], ([a-z]+) .*/\1/p' said | xargs)" 'second first first second second'
	expect_equal "$(frames)" 'second main'
	rmdir 'temporary files'
}

test_several_programs() {
	record_walk
	record -o both.data -- sh -c "./walk; $PROGRAMS/calls-static; true" >/dev/null
	debug both.data -- 'replay process' 'replay call square 2' bt 'replay process 1' 'replay process 99'
	expect_match said '^The trace has 4 other programs'
	expect_match said '^#1 .* in apply .*library.c:9$'
	expect_match said '^sh-[0-9]+ at '
	expect_match said "^replay process takes an Id from its list, 1 to 5, not '99'"
	debug --comm walk both.data -- 'break square' reverse-continue bt
	expect_equal "$(frames)" 'square apply main'
}

test_raw_stream_of_32_bit_code() {
	# shellcheck disable=SC2016 # assembly
	printf '%s\n' '_start: call outer' 'int $0x80' 'outer: call inner' ret 'inner: ret' |
		as --32 -g -o code.o
	ld -m elf_i386 -e 0 -Ttext=0x8049000 -o program code.o
	printf '%s\n' psb 'mode.exec 32-bit' 'fup 0x8049000' psbend 'tnt.8 TT' 'tip.pgd suppressed' |
		"$TOOLS/libipt-encode" >raw.pt
	debug --pt raw.pt --elf program -- 'break *inner' reverse-continue bt 'replay seek 1'
	expect_equal "$(frames)" 'inner outer _start'
	expect_match said '^#1  0x0804900c in outer'
	expect_match said '^The trace has no times'
}

test_riscv() {
	[[ ! ${SPT_GDB:-} ]] || skip 'it needs gdb-multiarch'
	build_walk riscv64-linux-gnu-gcc
	QEMU_LD_PREFIX=/usr/riscv64-linux-gnu record -- ./walk
	traced_route forwards traced
	expect_match traced 'step: factorial:15 factorial:17 add:23 square:28 apply:9 main:53$'
}

test_debuginfod_is_offered() {
	local id

	"${SPT_GDB:-gdb}" --configuration | grep -e --with-debuginfod >/dev/null || skip 'this gdb lacks it'
	cc -g -static -o whole "$GDB_SOURCES"/{walk,library}.c
	strip -o walk whole
	record -- ./walk
	id=$(readelf -n walk | sed -n 's/.*Build ID: //p')
	install -D whole "server/buildid/$id/debuginfo"
	export DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache
	expect_status 0 spt gdb ${SPT_GDB:+--gdb "$SPT_GDB"} -- -nx -batch
	expect_match out 'Enable debuginfod for this session'
	expect_status 0 spt gdb ${SPT_GDB:+--gdb "$SPT_GDB"} -- -nx -batch -iex 'set debuginfod enabled on' -ex bt
	expect_match out '^#[0-9]+ .* in exit '
}

test_no_port_is_opened() {
	# The table of sockets has the inode of each in its tenth column.
	cat >ports.sh <<-'EOF'
		spt=$(cut -d' ' -f4 /proc/$1/stat)
		ls -l /proc/$1/fd /proc/$spt/fd | sed -n 's/.*socket:\[\(.*\)\]/\1/p' >sockets
		cat /proc/net/{tcp,udp}* | awk '{ print $10 }' >ports
	EOF
	debug "$SAMPLE/capture" -- 'python import os; os.system("bash ports.sh %d" % os.getpid())'
	[[ -s sockets ]]
	! grep -xFf sockets ports || fail 'these sockets have ports'
}

test_failures() {
	expect_status 1 spt gdb nowhere -- -batch
	expect_status 127 spt gdb --gdb ./nothing "$SAMPLE/capture"
	expect_match err 'cannot run ./nothing: No such file.*install gdb'
	expect_status 1 spt gdb --gdb true "$SAMPLE/capture"
	expect_match err 'gdb never opened the trace'
	expect_status 7 spt gdb "$SAMPLE/capture" -- -nx -batch -ex 'quit 7'
	printf '%s\n' reverse-stepi quit | expect_status 0 spt gdb "$SAMPLE/capture" -- -nx
	expect_no_match out 'y or n'
}

run_tests
