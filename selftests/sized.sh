# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# Inputs that have a given number of one thing. Needs $TOP and $TOOLS. Each sized_* function takes
# that number, fills the working directory, and leaves in "input" the arguments that read it.

# describe N STATEMENTS: runs them with the words of sized.awk.
describe() {
	LC_ALL=C awk -v n="$1" "$(<"$TOP/selftests/sized.awk") BEGIN { $2 }"
}

# capped MIB STATUS REGEX ARGUMENT...: with so much memory and 10 seconds of CPU time, spt must end
# with that status and say that, unless REGEX is empty. The sanitizers cannot run under such a cap.
capped() {
	expect_status "$2" prlimit --as=$(($1 << 20)) --cpu=10 --core=0 "$TOP/build/spt" "${@:4}"
	[[ -z $3 ]] || expect_match err "$3"
}

# make_program LEAVES: main() and handle() each call wherever the trace says.
make_program() {
	{
		printf '%s\n' 'main: call *%rax; jmp main' 'handle: call *%rax; ret' '.org 16'
		seq -f 'leaf%.0f: ret' "$1"
	} >program.s
	as -g -o program.o program.s
	ld -e 0 -Ttext=0x401000 -o program program.o
}

# make_capture N STATEMENTS [LEAVES]: of CPU 0, on which process 1 is in main() at first.
make_capture() {
	make_program "${3:-100}"
	mkdir -p spt.data/code
	cp program spt.data/code
	describe "$1" "process(1); run(1, 1); sync(MAIN); $2; print \"tip.pgd 0\"" |
		"$TOOLS/libipt-encode" >spt.data/cpu0.trace
	cat >spt.data/manifest <<-EOF
		spt-capture version=1 clock_hz=1000000000
		stream file=cpu0.trace protocol=pt cpu=0 mtc_freq=-1
		size file=cpu0.trace bytes=$(wc -c <spt.data/cpu0.trace)
	EOF
	input=(spt.data)
}

# each N STATEMENTS [LEAVES]: a capture in which they hold for each i from 1 to N.
each() {
	make_capture "$1" "for (i = 1; i <= n; i++) { $2 }" "${3:-}"
}

# repeat_file COUNT FILE
repeat_file() {
	seq "$1" | sed "s|.*|$2|" | xargs cat
}

sized_calls() {
	each "$1" 'call(LEAVES + i % 100)'
}

sized_functions() {
	each "$1" 'call(LEAVES + i - 1)' "$1"
}

sized_symbols() {
	each 100 'call(LEAVES + i - 1)' "$1"
}

sized_depth() {
	make_capture "$1" 'for (i = 0; i < n; i++) go(HANDLE); go(LEAVES)
		for (i = 0; i < n; i++) go(HANDLE + 2); go(MAIN + 2)
		for (i = 0; i < 10; i++) call(LEAVES)'
}

# Each return that goes astray leaves one more function on the stack.
sized_strays() {
	make_capture "$1" 'for (i = 0; i < 10; i++) call(LEAVES)
		for (i = 0; i < n; i++) { go(HANDLE); go(LEAVES + i) }' "$1"
}

sized_gaps() {
	each "$1" 'call(LEAVES); print "ovf"; printf "fup %x\n", MAIN; go(ELSEWHERE + i); sync(MAIN)'
}

# The stream is in pieces, and each has its own pair of clocks.
sized_pieces() {
	local size

	sized_calls 3
	size=$(wc -c <spt.data/cpu0.trace)
	repeat_file "$1" spt.data/cpu0.trace >trace
	mv trace spt.data/cpu0.trace
	describe "$1" 'for (i = 1; i < n; i++)
		printf "break file=cpu0.trace offset=%d cause=overrun\nclock file=cpu0.trace trace=%d sideband=%d\n",
			i * '"$size"', i, i' >>spt.data/manifest
}

sized_streams() {
	local size

	each 10 'call(LEAVES + i)'
	size=$(wc -c <spt.data/cpu0.trace)
	repeat_file "$1" spt.data/cpu0.trace | split -b "$size" -da6 - spt.data/
	describe "$1" 'print "spt-capture version=1 clock_hz=1000000000"
		for (i = 0; i < n; i++) {
			printf "stream file=%06d protocol=pt cpu=-1 pid=1 tid=%d mtc_freq=-1\n", i, i + 2
			printf "size file=%06d bytes='"$size"'\n", i
			print "fork time=1002 pid=1 parent_pid=1 parent_tid=1 tid=" i + 2 >>"spt.data/sideband"
		}' >spt.data/manifest
}

sized_switches() {
	each "$1" 'run(1, 1 + i % 2); call(LEAVES)'
}

sized_threads() {
	each "$1" 'record("fork", "pid=1 parent_pid=1 parent_tid=1 tid=" i + 1); run(1, i + 1)
		call(LEAVES); call(LEAVES)'
}

sized_processes() {
	each "$1" 'record("fork", "parent_pid=1 parent_tid=1 pid=" i + 1 " tid=" i + 1)
		process(i + 1); run(i + 1, i + 1); call(LEAVES); call(LEAVES)'
}

# From the top down, as Linux places them.
sized_mappings() {
	each "$1" 'map("mmap", 1, ELSEWHERE - 16 * i, 1, 4112, "library"); call(ELSEWHERE - 16 * i)'
}

# Each new mapping comes with one that takes the place of another.
sized_reloads() {
	each "$1" 'map("mmap", 1, ELSEWHERE - 16 * i, 1, 4112, "library")
		map("mmap", 1, ELSEWHERE, 1, 4112 + i % 2, "plugin"); call(ELSEWHERE)'
}

sized_files() {
	each "$1" 'printf "%c", 195 >("spt.data/code/" i); close("spt.data/code/" i)
		record("mmap", "pid=1 tid=1 length=1 offset=0 address=" ELSEWHERE + i " path=/" i " code=" i)
		call(ELSEWHERE + i)'
}

sized_events() {
	each "$1" 'call(LEAVES); print "event cpu=0 name=marker text=" i " time=" now >"spt.data/events"'
}

sized_compiled() {
	each "$1" 'map("jit", 1, ELSEWHERE - i, 1, 4111 + i, "compiled" i); call(ELSEWHERE - i)' "$1"
}

sized_recompiled() {
	each "$1" 'map("jit", 1, ELSEWHERE, 1, 4112, "compiled" i); call(ELSEWHERE)'
}

# A return, and a return with a prefix, by turns.
sized_patches() {
	make_capture "$1" 'record("kernel", "address=" ELSEWHERE " length=16 offset=4112 code=program")
		for (i = 1; i <= n; i++) {
			record("patch", "address=" ELSEWHERE (i % 2 ? " old_bytes=c3 new_bytes=f3" : " old_bytes=f3 new_bytes=c3"))
			call(ELSEWHERE)
		}'
}

sized_kallsyms() {
	sized_calls 100
	describe "$1" 'printf "%x T _stext\n%x T _etext\n", ELSEWHERE, ELSEWHERE + 16 * n
		for (i = 1; i < n; i++)
			printf "%x t function%d\n", ELSEWHERE + 16 * i, i' >kallsyms
	input+=(--kallsyms kallsyms)
}

# Each process has a library at an address of its own.
sized_ptout() {
	sized_calls 100
	describe "$1" 'printf "0.0 1 1000 %x 1000 4096 program\n", MAIN
		for (i = 1; i < n; i++)
			printf "%d.5 %d %x000 %x 4096 1 program\n", i, i + 1, i + 1, ELSEWHERE - 16 * i' >sideband
	input=(--pt spt.data/cpu0.trace --sideband sideband)
}

# make_perf_data N STATEMENTS [LEAVES]
make_perf_data() {
	make_program "${3:-200}"
	describe "$1" "perf_begin(); $2" | basenc --base16 -d >perf.data
	input=(perf.data --symfs .)
}

sized_samples() {
	make_perf_data "$1" 'for (i = 0; i < n; i++) perf_sample(i % 100, 8)'
}

sized_chains() {
	make_perf_data "$1" 'for (i = 0; i < 200; i++) perf_sample(i % 10, n)' $(($1 + 10))
}

# make_log N STATEMENTS: their lines come before the stored log.
make_log() {
	describe "$1" "$2" | cat - "$TOP/selftests/samples/console/console.txt" >console
	input=(--log console)
}

sized_log() {
	make_log "$1" 'for (i = 0; i < n; i++) log_line(sprintf("<pt 09db88 0 %x>AAAAAAAA", 200000 + 6 * i))'
}

sized_dumps() {
	make_log "$1" 'for (i = 0; i < n; i++) log_line(sprintf("<pt 1%06x 0 0>AAAAAAAA", i))'
}

# Its last line is wrong, so that it is read but nothing is watched.
sized_config() {
	describe "$1" 'for (i = 0; i < n; i++) print "a:" i; print "wrong"' >rasd.cfg
	# shellcheck disable=SC2034 # for the caller
	input=(--config rasd.cfg)
}
