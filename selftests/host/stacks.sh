#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Call stacks, against the record that the traced program keeps of its own; and the filters.
# shellcheck disable=SC2094 # "record" is both a function and a file
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/stacks.sh
. "$TOP/selftests/stacks.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/self-time.sh
. "$TOP/selftests/self-time.sh"

# play BUILD SCENE ROUNDS
play() {
	record -- "$PROGRAMS/stacks-$1" "$2" "$3" >record
}

# check_scene BUILD SCENE ROUNDS
check_scene() {
	play "$@"
	expect_stacks record "$3"
}

# record_stripped PROGRAM [ARGUMENT]...
record_stripped() {
	strip -o bare "$1"
	record -- ./bare "${@:2}"
}

# offsets_of PROGRAM REGEX: "OFFSET NAME" for those functions of a static program.
offsets_of() {
	local address name base

	base=$(readelf -lW "$1" | awk '$1 == "LOAD" && !seen++ { print $3 }')
	nm "$1" | sed -n "s/ [TW] \($2\)$/ \1/p" | while read -r address name; do
		printf '%x %s\n' $((0x$address - base)) "$name"
	done
}

# with_names_of PROGRAM REGEX: puts those names back in a listing of its stripped copy.
with_names_of() {
	sed "$(offsets_of "$@" | sed 's|\(.*\) \(.*\)|s/bare+0x\1\\b/\2/|')"
}

test_longjmps() {
	check_scene dynamic longjmps 1000
}

test_two_setjmps_without_symbols() {
	local tools

	cat >jumps.c <<-'EOF'
		#include <setjmp.h>
		#include <unistd.h>
		jmp_buf first, second;
		int count;
		void jump(void) { longjmp(count % 2 ? first : second, 1); }
		int main(void)
		{
			setjmp(first);
			setjmp(second);
			getppid();
			if (count++ < 10)
				jump();
		}
	EOF
	gcc -O0 -s -o jumps jumps.c
	record -- ./jumps
	expect_equal "$(spt report --json --tree --min-percent 0 |
		jq 'select(.function == "getppid@plt") | .calls')" 11
	for tools in '' riscv64-linux-gnu-; do
		"${tools}gcc" -O0 -static -o jumps jumps.c
		"${tools}strip" -o bare jumps
		record -- ./bare
		spt decode | with_names_of jumps getppid | grep -o ' *getppid(' | uniq -c >depths
		expect_equal "$(awk '{ print $1 }' depths)" 11
	done
}

test_a_stripped_static_program() {
	local scene

	for scene in 'longjmps 100' 'siglongjmps 50' 'throws 20' 'coroutines 50'; do
		# shellcheck disable=SC2086
		record_stripped "$PROGRAMS/stacks-static" $scene >record
		spt decode --strict | with_names_of "$PROGRAMS/stacks-static" 'f_[a-z]*' |
			stacks_in_calls | sed 's/^\([0-9]* f_scheduler\) ?/\1/' >decoded
		expect_same decoded record
		spt report --json >quick
		spt report --json --depth 1000 -j1 >careful
		expect_same quick careful
	done
}

# It ends as a long jump does, but leads to no place that setjmp() returned to.
test_a_jump_that_only_frees_its_stack() {
	gcc -O0 -static -o frees -xc - <<-'EOF'
		#include <unistd.h>
		void jump(void)
		{
			asm("mov %%rsp, %%rcx; lea 1f(%%rip), %%rax; mov %%rcx, %%rsp; jmp *%%rax; 1:" ::: "rax", "rcx");
			getppid();
		}
		int main(void) { jump(); }
	EOF
	record_stripped frees
	spt decode --function "bare+0x$(offsets_of frees jump | cut -d' ' -f1)" | with_names_of frees getppid >calls
	expect_match calls 'getppid\('
}

test_throws() {
	play static throws 1000
	# The unwinder's own calls are nearly all of the trace.
	expect_stacks record 1000 --depth 24
}

test_throws_through_libraries() {
	check_scene dynamic throws 30
}

# Without optimisation, landing pads follow the calls that throw and that go on unwinding.
test_destructors_and_rethrows() {
	local level

	cat >unwind.cc <<-'EOF'
		#define TRACKED extern "C" __attribute__((noipa))
		extern "C" int printf(const char *, ...), gettid();

		TRACKED void f_probe(int depth)
		{
			printf("%d f_rounds", gettid());
			while (depth--)
				printf(" f_dive");
			printf("\n");
		}

		struct witness {
			int depth;
			__attribute__((always_inline)) ~witness() { f_probe(depth); }
		};

		TRACKED void f_dive(int depth)
		{
			witness witness = { depth };

			if (depth == 6)
				throw depth;
			if (depth % 3)
				return f_dive(depth + 1);
			try {
				f_dive(depth + 1);
			} catch (int) {
				f_probe(depth);
				throw;
			}
		}

		TRACKED void f_rounds()
		{
			try {
				f_dive(1);
			} catch (int) {
				f_probe(0);
			}
		}

		int main() { f_rounds(); }
	EOF
	for level in 0 2; do
		g++ -O$level -static -o unwind unwind.cc
		record -- ./unwind >record
		expect_stacks record 8
		spt decode >calls
		expect_no_match calls suspended
	done
}

test_signals() {
	check_scene dynamic signals 1000
	expect_equal "$(spt report --json --function f_handler | jq -c '.latency.whole // empty')" 1000
}

test_longjmps_out_of_handlers() {
	check_scene static siglongjmps 300
}

test_thunks() {
	check_scene thunks longjmps 100
	check_scene inline-thunks signals 100
	play thunks returns 10
	spt decode --show=branches >branches
	expect_match branches '=> .* __x86_return_thunk'
	expect_match branches '=> .* __x86_indirect_thunk'
	spt decode >calls
	expect_no_match calls '__x86_.*thunk'
	expect_status 1 spt decode --function __x86_return_thunk
	expect_match err 'counts as part of the function that runs it'
}

test_coroutines() {
	play dynamic coroutines 300
	# A coroutine's frames stand on those of the swapcontext() that resumed it.
	decoded_stacks | sed 's/^\([0-9]* f_scheduler\) ? ?/\1/' >decoded
	expect_same decoded record
	spt decode >calls
	expect_match calls ' f_waiter\(\) \{ /\* resumed \*/'
	expect_match calls '} /\* f_waiter, suspended \*/'
}

# Each caller is found as the flow returns to it, and nothing is indented further for that.
test_a_trace_that_starts_deep() {
	local start

	play static returns 20
	start=$(spt decode | awk 'index($0, " puts() {") > 90 && !seen++ { print $1 }')
	spt decode --time "$start," >calls
	expect_match calls '^.{65}f_step\(\)[; {]* /\* already running \*/'
	expect_match calls '^.{65}f_rounds\(\) \{ /\* already running \*/'
	grep ' f_guard() {$' calls | tail -n 30 | awk '{ print index($0, "f_guard") }' | sort -nu >columns
	expect_equal "$(head -n 1 columns)" 68
}

test_deep_recursion_across_a_gap() {
	{
		printf '%s\n' '== code' 'main: call dive; syscall' '.type dive, @function' 'dive: jz back; call dive' 'back: ret' '.size dive, . - dive' \
			'== packets' 'psb+ main'
		printf 'tnt.8 n\n%.0s' {1..200}
		printf '%s\n' ovf 'fup back'
		printf 'tip back\n%.0s' {1..150}
		printf '%s\n' 'tip 0x401005' 'tip.pgd suppressed'
	} >gap.case
	build_case gap.case
	spt decode >calls
	expect_equal "$(grep -c ' dive() {' calls)" "$(grep -c '} /\* dive, \(across a gap\|no return seen\) \*/' calls)"
	(($(grep -c 'dive, across a gap' calls) >= 150))
	expect_match calls '^.{65}} /\* main, no return seen'
	expect_no_match calls 'dive.*already running'
	# No filter hides it.
	spt decode --depth 1 >shallow
	expect_match shallow '\[gap: hardware overflow\]'
	spt decode --show=branches --function main --depth 1 >shallow
	expect_match shallow '\[gap: hardware overflow\]'
}

test_a_trace_that_starts_with_a_signal() {
	cat >signal.case <<-EOF
		== code
		main:	call work; syscall
		work:	ret
		handler: syscall
		== packets
		psb+ main
		fup main
		tip handler
		tip.pgd suppressed
		tip.pge main
		tip 0x401005
		tip.pgd suppressed
	EOF
	build_case signal.case
	expect_equal "$(spt report --json --callers work | jq -r .function)" main
	spt decode --strict >calls
	expect_match calls ' main\(\) \{ /\* already running'
}

# perf's driver does not pause the trace at a switch, so its time is a little early or late.
# switch_case SIDEBAND PACKET...: by the sideband, thread 2 runs from the time 30 (0x1e) on.
switch_case() {
	cat >switch.case <<-EOF
		== sideband
		$1
		fork time=0 pid=1 tid=2 parent_pid=1 parent_tid=1
		switch time=10 cpu=0 pid=1 tid=1
		switch time=30 cpu=0 pid=1 tid=2
		== code
		one:	call before; call before; call __switch_to_asm
		before:	ret
		__switch_to_asm: ret
		two:	call after; call after; syscall
		after:	ret
		== packets
		$(printf '%s\n' psb 'tsc 0x14' psbend 'tip.pge one' "${@:2}" 'tip 0x40101b' 'tip.pgd suppressed')
	EOF
	build_case switch.case
	sed -i 's/cpu=-1 pid=1 tid=1/cpu=0/' spt.data/manifest
}

expect_exact_switch() {
	local way

	spt decode --strict >calls
	expect_equal "$(grep -c 'case-1 .* before();' calls) $(grep -c 'case-2 .* after();' calls)" '2 2'
	for way in --chunk=1 --paths '--paths --chunk=1'; do
		# shellcheck disable=SC2086 # a list
		"$TOOLS/list-times" $way | awk '/enter (before|after)/ { print $NF, $1 }' >entries
		expect_equal "$(uniq -c entries | awk '{ print $1, $2 }' | xargs)" '2 before 2 after'
		expect_equal "$(cut -d' ' -f2 entries | uniq | wc -l)" 2
	done
}

test_a_switch_is_found_in_the_flow() {
	local returns=('tip 0x401005' 'tip 0x40100a' 'tip two' 'tip 0x401016')

	switch_case '' 'tsc 0x28' "${returns[@]}"
	expect_exact_switch
	switch_case '' "${returns[@]}" 'tsc 0x28'
	expect_exact_switch
}

# The sideband's time is before the sync point, and the call that switches is after or before that.
test_a_switch_is_found_across_a_sync_point() {
	local sync=(psb 'tsc 0x32' 'mode.exec 64-bit') kernel

	kernel=$(printf '%s\n' 'exec time=0 pid=1 tid=1 comm=case' \
		'kernel time=0 address=0x401000 length=0x100 offset=0x1000 path=[kernel] code=program')
	switch_case "$kernel" 'tsc 0x28' 'tip 0x401005' "${sync[@]}" 'fup before' psbend \
		'tip 0x40100a' 'tip two' 'tip 0x401016'
	expect_exact_switch
	switch_case "$kernel" 'tip 0x401005' 'tip 0x40100a' 'tip two' "${sync[@]}" 'fup after' psbend \
		'tip 0x401016'
	expect_exact_switch
}

# The switch was in the lost part, and the call that follows is another.
test_a_switch_within_a_gap() {
	switch_case '' 'tip 0x401005' 'tip 0x900000' psb 'tsc 0x1000' 'mode.exec 64-bit' 'fup one' psbend \
		'tip 0x401005' 'tip 0x40100a' 'tip two' 'tip 0x401016'
	spt decode >calls
	expect_equal "$(grep -c 'case-2 .* before();' calls)" 2
}

# CPU 1 loses trace from the time 20 to 512, and then runs the thread that CPU 0 had until 256.
test_a_thread_that_migrates_within_a_gap() {
	local sideband

	sideband=$(printf 'switch time=%s cpu=1 pid=1 tid=%s\n' 10 2 400 1)
	switch_case "$sideband" 'tip 0x401005' ovf 'tsc 0x200' 'fup two' 'tip 0x401016'
	mv spt.data/case.trace other.trace
	switch_case "$sideband" 'tip 0x401005' 'fup 0x401005' 'tip.pgd suppressed' 'tsc 0x100' \
		'tip.pge 0x401005' 'tip 0x40100a' 'tip two' 'tip 0x401016'
	sed -i '/^switch time=30 /d' spt.data/sideband
	mv other.trace spt.data
	printf '%s\n' 'stream file=other.trace protocol=pt cpu=1 mtc_freq=-1' \
		"size file=other.trace bytes=$(wc -c <spt.data/other.trace)" >>spt.data/manifest
	# shellcheck disable=SC2119 # it needs no options
	expect_one_list_of_times
	expect_match moments ' 512 .* enter two$'
}

test_function_and_depth_filters() {
	local below

	play static returns 20
	spt decode >all
	spt decode --function f_bottom >some
	expect_equal "$(grep -c '^.\{65\}f_bottom() {' some)" 20
	expect_equal "$(grep -c '^.\{65\}[^ }]' some)" 21
	below=$(awk '/} \/\* f_bottom \*\// { sum += $4 } END { print sum }' all)
	expect_equal "$(stat_value instructions --function f_bottom)" "$below"
	expect_equal "$(spt decode --show=ips --function 'f_bot*' | wc -l)" "$below"

	spt decode --function f_bottom --depth 2 | cut -c66- | sed 1d | sort -u >shallow
	printf '%s\n' '  f_probe();' 'f_bottom() {' '} /* f_bottom */' | sort | diff - shallow
	spt decode --show=insns --function f_bottom --depth 1 | sed 1d | grep -v ' f_bottom' >others || true
	expect_equal "$(<others)" ''

	expect_status 1 spt decode --function F_BOT
	expect_match err "no function 'F_BOT' ran; these did: 'f_bottom'"
	expect_status 2 spt decode --depth 0
}

test_thread_filters() {
	local shell child

	record -- sh -c "$PROGRAMS/stacks-static returns 3 >record; echo \$\$ >shell"
	shell=$(<shell) child=$(awk '{ print $1; exit }' record)
	spt decode --pid "$shell" >calls
	expect_no_match calls "-$child "
	expect_stacks record 3 --tid "$child"
	expect_stacks record 3 --comm 'stacks-*'
	expect_equal $(($(stat_value instructions --pid "$shell") + $(stat_value instructions --pid "$child"))) \
		"$(stat_value instructions)"
	# Process IDs wrap, so the child's may be the lower one.
	expect_equal "$(stat_value instructions --pid "$(printf '%s\n' "$shell" "$child" | sort -n | paste -sd-),1")" \
		"$(stat_value instructions)"
	# Before its exec, the child was a shell too.
	(($(stat_value instructions --comm sh) > $(stat_value instructions --pid "$shell")))

	expect_status 1 spt stat --comm nobody
	expect_match err "has no such thread; it has sh \(pid $shell, tid $shell\)"
	expect_status 1 spt stat --cpu 0
	expect_match err 'does not say on which CPUs'
	expect_status 2 spt stat --pid 3-2
}

run_tests
