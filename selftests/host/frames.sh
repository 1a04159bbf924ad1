#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Which code gets a frame, and how long its call lasts.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/toolchains.sh
. "$TOP/selftests/toolchains.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/self-time.sh
. "$TOP/selftests/self-time.sh"

# paths FIRST: each path of calls from that function on, with its number of calls.
paths() {
	spt export --format=folded --weight calls | sed -n "s/.*;\($1[; ]\)/\1/p" | LC_ALL=C sort
}

# unnamed FUNCTION PROGRAM: what it is called in the stripped copy "bare".
unnamed() {
	printf 'bare+0x%x' $((0x$(address_of "$1" "$2") -
		$(readelf -lW "$2" | awk '$1 == "LOAD" && !seen++ { print $3 }')))
}

# latency FUNCTION MEMBER
latency() {
	spt report --json --function "$1" | jq ".latency.$2 // empty"
}

test_a_chain_of_tail_calls() {
	gcc -O2 -o chain -xc - <<-'EOF'
		#define KEEP __attribute__((noipa))
		volatile int count;
		KEEP int ping(int), pong(int);
		KEEP int work(int turns) { while (turns--) count++; return 0; }
		KEEP int ping(int left) { return left ? pong(left - 1) : work(1000); }
		KEEP int pong(int left) { return ping(left); }
		KEEP int enter(int left) { return ping(left + 1); }
		KEEP int wrap(int left) { return enter(left + 1); }
		int main(void) { wrap(98); return count != 1000; }
	EOF
	record -- ./chain
	paths wrap >got
	diff - got <<-EOF
		wrap 1
		wrap;enter 1
		wrap;enter;ping 101
		wrap;enter;ping;pong 100
		wrap;enter;ping;work 1
	EOF
	(($(spt report --json | jq 'select(.function == "enter") | .total_instructions') > 3000))
	# Without symbols, the unwind tables tell where the functions begin.
	strip -o bare chain
	record -- ./bare
	expect_equal "$(paths "$(unnamed wrap chain)" | tr -dc ';\n' | xargs)" '; ;; ;;; ;;;'
}

test_a_ring_of_tail_calls_does_not_pile_up() {
	local link

	{
		# shellcheck disable=SC2016 # it is assembly
		echo '.globl main; main: mov $5, %edi; call link0; xor %eax, %eax; ret'
		for link in {0..299}; do
			echo "link$link: jmp link$((link + 1))"
		done
		echo 'link300: dec %edi; jnz link0; ret; .section .note.GNU-stack, ""'
	} | gcc -o ring -xassembler -
	record -- ./ring
	expect_equal "$(spt report --json | jq 'select(.function == "link299") | .calls')" 5
	(($(paths link0 | tr -dc ';\n' | wc -L) < 300))
}

test_calls_that_are_unwound_have_a_length() {
	local way start

	cat >late.cc <<-'EOF'
		#include <csetjmp>
		jmp_buf way_out;
		volatile int count;
		extern "C" __attribute__((noipa)) void serve(int request)
		{
			for (int left = request % 50 ? 100 : 100000; left--;)
				count = left;
			if (request % 50 == 0)
				LEAVE;
		}
		int main()
		{
			static int request;

			setjmp(way_out);
			while (++request <= 200)
				try { serve(request); } catch (int) {}
		}
	EOF
	for way in 'throw 1' 'longjmp(way_out, 1)'; do
		g++ -O1 -DLEAVE="$way" -o late late.cc
		record -- ./late
		expect_equal "$(latency serve whole)" 200
		expect_equal "$(spt explain --json serve | jq -sc '.[0] | [.whole, .slow, .unfinished]')" \
			'[200,4,0]'
		# Seen from within a slow call, the frame that goes on is below all that are known.
		start=$(spt explain --json serve | jq -s '.[1].calls[0].start_nanoseconds + 1000')
		expect_equal "$(spt export --format=folded --weight calls --time "${start}ns," |
			sed -n 's/^late;\(.*serve\) [0-9]*$/\1/p')" 'main;serve'
		spt explain --slower-than 1s --time "${start}ns," serve >verdict
		expect_no_match verdict none
	done
}

test_a_long_jump_that_fits_two_frames_is_marked() {
	gcc -O1 -o twice -xc - <<-'EOF'
		#include <setjmp.h>
		#include <stdlib.h>
		jmp_buf levels[2];
		__attribute__((noipa)) void dive(int depth, int goes_on)
		{
			if (setjmp(levels[depth]))
				goes_on ? (void)0 : exit(0);
			else if (depth)
				longjmp(levels[0], 1);
			else
				dive(1, goes_on);
			asm volatile("");
		}
		int main(int count, char **arguments) { dive(0, count > 1); }
	EOF
	record -- ./twice
	expect_status 0 spt decode
	expect_match out '\[inferred: the jump fits an outer frame too\]'
	expect_status 0 spt report
	expect_match err '1 long jump can fit several frames'
	# Here the return that follows shows the frame.
	record -- ./twice on
	expect_status 0 spt decode --function dive --depth 2
	expect_no_match err 'long jump'
	expect_no_match out inferred
	expect_match out '^.{67}} /\* dive, no return seen'
	expect_match out '^.{65}} /\* dive \*/'
}

test_a_jump_out_of_a_deep_recursion() {
	local way

	cat >deep.cc <<-'EOF'
		#include <setjmp.h>
		jmp_buf way_out;
		volatile int count;
		extern "C" [[gnu::noipa]] void dive(int depth) { if (!depth) LEAVE; dive(depth - 1); count = 0; }
		extern "C" [[gnu::noipa]] void after() { count = 1; }
		int main() { try { if (!setjmp(way_out)) dive(66000); } catch (int) {} after(); }
	EOF
	for way in 'longjmp(way_out, 1)' ${SPT_FULL:+'throw 1'}; do
		g++ -O1 -static -DLEAVE="$way" -o deep deep.cc
		record -- ./deep
		expect_equal "$(spt report --json | jq 'select(.function == "main") | .calls')" 1
		spt report --json --function dive >within
		expect_no_match within '"after"'
	done
}

test_builtin_longjmp_without_symbols() {
	local tools

	cat >builtin.c <<-'EOF'
		#include <unistd.h>
		void *place[5];
		volatile int count;
		__attribute__((noipa)) void jump(void) { __builtin_longjmp(place, 1); }
		__attribute__((noipa)) void pass(void) { jump(); count = 0; }
		int main(void)
		{
			__builtin_setjmp(place);
			getppid();
			if (count++ < 10)
				pass();
		}
	EOF
	for tools in '' riscv64-linux-gnu-; do
		"${tools}gcc" -O1 -static -fasynchronous-unwind-tables -o builtin builtin.c
		"${tools}strip" -o bare builtin
		record -- ./bare
		expect_equal "$(spt report --json --tree --min-percent 0 |
			jq "select(.function == \"$(unnamed getppid builtin)\") | .calls")" 11
	done
}

# So V8 goes to a handler: a test follows the load of the stack pointer, and the target is a function.
test_a_handler_that_is_a_function() {
	gcc -o engine -xassembler - <<-'EOF'
		.globl main
		main:	call guard; call after; xor %eax, %eax; ret
		guard:	mov %rsp, saved(%rip); call inner; ud2
		inner:	call throw; ud2
		throw:	mov saved(%rip), %rsp; lea handler(%rip), %rax; test %rax, %rax; jz 1f
		1:	jmp *%rax
		handler: call after; ret
		after:	ret
		.lcomm saved, 8
		.section .note.GNU-stack, ""
	EOF
	record -- ./engine
	expect_equal "$(paths main | grep after | xargs)" 'main;after 1 main;guard;handler;after 1'
}

test_a_trace_that_starts_in_a_handler() {
	local start

	gcc -O1 -o handled -xc - <<-'EOF'
		#include <signal.h>
		volatile int count;
		void handle(int signal) { for (count = 0; count < 10000;) count++; }
		__attribute__((noipa)) void after(void) {}
		int main(void) { signal(SIGUSR1, handle); raise(SIGUSR1); after(); }
	EOF
	record -- ./handled
	start=$(spt decode --function handle | awk '/ handle\(\)/ { printf "%d", $1 * 1e9 + 5000 }')
	expect_equal "$(spt export --format=folded --weight calls --time "${start}ns," | grep after)" \
		'handled;main;after 1'
}

# The time in which no instruction is counted says nothing of the speed of the code after it.
test_time_after_a_loop_that_sends_no_trace() {
	gcc -O1 -static -o alarmed -xc - <<-'EOF'
		#include <setjmp.h>
		#include <signal.h>
		#include <unistd.h>
		sigjmp_buf way_out;
		volatile int count;
		void handle(int signal) { siglongjmp(way_out, 1); }
		__attribute__((noipa)) void after(void) { for (count = 0; count < 20;) count++; }
		int main(void)
		{
			signal(SIGALRM, handle);
			if (!sigsetjmp(way_out, 1))
				for (ualarm(30000, 0);;)
					count++;
			after();
			_exit(0);
		}
	EOF
	record -- ./alarmed
	expect_equal "$(spt report --json |
		jq 'select(.function == "after") | .self_nanoseconds < 2 * .self_instructions')" true
}

test_a_recursion_that_sends_no_trace_is_named() {
	gcc -w -o endless -xc - <<<'int main(void) { volatile char room[4000]; return main() + room[0]; }'
	expect_status 139 record -- ./endless
	expect_status 0 spt report
	expect_match err 'recursion at 0x[0-9a-f]+ has no conditional branch'
}

test_parts_of_a_function() {
	local name

	cat >parts.s <<-'EOF'
		.globl main; .type main, @function
		main:	.cfi_startproc; push %rbx; .cfi_def_cfa_offset 16
			call leaf; jmp framed
			.cfi_endproc; .size main, . - main
		.type framed, @function
		framed:	.cfi_startproc; .cfi_def_cfa_offset 16
			call leaf; pop %rbx; xor %eax, %eax; ret
			.cfi_endproc; .size framed, . - framed
		.type leaf, @function
		leaf:	.cfi_startproc; jmp detour
		1:	jmp NAME
			.cfi_endproc; .size leaf, . - leaf
		.type detour, @function
		detour:	.cfi_startproc; jmp 1b
			.cfi_endproc; .size detour, . - detour
		.type NAME, @function
		NAME:	ret
			.size NAME, . - NAME
		.section .note.GNU-stack, ""
	EOF
	for name in leaf.cold leaf.cold.1 leaf.warm leaf.__part.2; do
		sed "s/NAME/$name/g" parts.s | gcc -o parts -xassembler -
		record -- ./parts
		expect_equal "$(paths main | xargs)" 'main 1 main;leaf 2'
	done
	sed s/NAME/leaf.coldly/g parts.s | gcc -o parts -xassembler -
	record -- ./parts
	expect_equal "$(paths main | xargs)" 'main 1 main;leaf 2 main;leaf;leaf.coldly 2'
}

test_thunks_of_any_name() {
	gcc -O2 -mindirect-branch=thunk -mfunction-return=thunk -S -o - -xc - <<-'EOF' >thunks.s
		volatile int count;
		void callee(void) { count++; }
		void (*volatile pointer)(void) = callee;
		int main(void) { pointer(); pointer(); return count - 2; }
	EOF
	sed 's/__x86_indirect_thunk/bounce/g; s/__x86_return_thunk/rebound/g' thunks.s |
		gcc -o thunks -xassembler -
	record -- ./thunks
	expect_equal "$(paths main | xargs)" 'main 1 main;callee 2'
}

test_a_gap_that_ends_in_a_part() {
	cat >part.case <<-EOF
		== code
		main:	call leaf
		back:	jz main
		.type leaf, @function
		leaf:	jmp leaf.cold
		2:	jz 1f
		1:	ret
		.size leaf, . - leaf
		.type leaf.cold, @function
		leaf.cold: jmp 2b
		.size leaf.cold, . - leaf.cold
		== packets
		psb+ main
		tnt.8 TT
		ovf
		fup leaf.cold
		tnt.8 T
		tip back
		fup back
		tip.pgd suppressed
	EOF
	build_case part.case
	expect_equal "$(spt report --json | jq -r 'select(.function | test("leaf")) | .function, .calls' | xargs)" 'leaf 1'
}

test_a_child_has_its_parents_frames() {
	local fork

	for fork in fork vfork; do
		gcc -O1 -DFORK=$fork -o family -xc - <<-'EOF'
			#include <sys/wait.h>
			#include <unistd.h>
			__attribute__((noipa)) void in_child(void) {}
			__attribute__((noipa)) void spawn(void)
			{
				if (!FORK()) {
					in_child();
					_exit(0);
				}
				wait(0);
			}
			int main(void) { spawn(); }
		EOF
		record -- ./family
		expect_equal "$(paths main | grep in_child)" 'main;spawn;in_child 1'
		spt decode >calls
		expect_match calls ' main\(\) \{ /\* inherited \*/'
		expect_equal "$(latency spawn whole) $(latency spawn unfinished)" '1 0'
	done
}

test_a_return_probe_is_no_part_of_the_call() {
	cat >probe.case <<-EOF
		== code
		main:	call work; syscall
		work:	ret
		arch_rethook_trampoline: call handler; ret
		handler: ret
		== packets
		psb+ main
		tip arch_rethook_trampoline
		tnt.8 T
		tip 0x401005
		tip.pgd suppressed
	EOF
	build_case probe.case
	expect_equal "$(paths main | xargs)" \
		'main;arch_rethook_trampoline 1 main;arch_rethook_trampoline;handler 1 main;work 1'
}

test_a_sync_point_within_a_switch_from_a_goroutine() {
	cat >switch.case <<-EOF
		== code
		main:	call runtime.mcall
		.type runtime.mcall, @function
		runtime.mcall: mov 0x38(%r14), %rsp
		loaded:	call *%r12
		.size runtime.mcall, . - runtime.mcall
		park:	call schedule
		schedule: syscall
		.section .go.buildinfo
		.byte 0
		== packets
		psb+ main
		psb+ loaded
		tip park
		tip.pgd suppressed
	EOF
	build_case switch.case
	expect_equal "$(paths park | xargs)" 'park 1 park;schedule 1'
	expect_equal "$(paths main | xargs)" 'main;runtime.mcall 1'
}

test_goroutines() {
	local tid instructions

	build_program go
	record -- ./go
	spt export --format=folded --weight calls >all
	expect_match all '^go;[^;]*;main\.serve;main\.handle [0-9]+$'
	expect_no_match all 'main\.(ask|main);.*main\.(serve|grow)|gopark;.*(schedule|main\.)'
	expect_equal "$(spt report --json | jq -cs 'INDEX(.function) | [.["main.handle", "main.fail"].calls]')" '[120,13]'
	expect_equal "$(latency main.ask whole)" 3
	# If Go preempts just after a recovery, its frame is a guess, and a wrong one cuts a call short.
	(($(latency main.handle whole) >= 118 && $(latency main.fail whole) >= 11))
	spt report --json --by thread | jq -r 'select(.tid) | "\(.tid) \(.self_instructions)"' >threads
	(($(wc -l <threads) > 2))
	while read -r tid instructions; do
		expect_equal "$(stat_value instructions --tid "$tid")" "$instructions"
	done <threads
	# The clients wait at one place, so no verdict on their calls is certain. One may have run alone.
	spt explain --slower-than 1s main.ask >verdict
	expect_match verdict '^Inferred: [1-3] of the calls'
	expect_no_match verdict none
	spt decode >calls
	expect_match calls '\[on goroutine 5\]'
	spt export --format=html -o page.html
	spt export --format=perfetto -o trace.pftrace
	grep -qa ' goroutine 5' trace.pftrace
	expect_status 0 spt diff spt.data spt.data
}

# The threads' clocks differ, so one often seems to resume a goroutine before another has parked it.
test_goroutines_in_cached_paths() {
	local source

	cat >relay.go <<-'EOF'
		package main

		import "runtime"

		//go:noinline
		func step(n int) int { return n%7 + 1 }

		func run(length int, done chan int) {
			sum := 0
			for lap := 0; lap < 30; lap++ {
				for i := 0; i < length; i++ { sum += step(i) }
				runtime.Gosched()
			}
			done <- sum
		}

		func main() {
			done := make(chan int)
			for i := 1; i <= 5; i++ { go run(200*i, done) }
			for i := 1; i <= 5; i++ { <-done }
		}
	EOF
	GOCACHE=$TOP/build/go-cache go build -o relay relay.go
	for source in emulator software; do
		GOMAXPROCS=3 spt record --source=$source -- ./relay
		expect_one_list_of_times
		expect_equal "$(spt report --json | jq 'select(.function == "main.step").calls')" 90000
	done
	# Without a parked goroutine to find, a thread waits until its time is up.
	expect_one_list_of_times --time "$(spt decode --function main.step --depth 1 |
		awk '/main.step/ && ++seen == 20000 { print $1 }'),"
}

# The one that has waited longest is the wrong one here, and only its second return shows that.
test_a_wrong_guess_of_a_goroutine_is_mended() {
	cat >pair.go <<-'EOF'
		package main

		import "runtime"

		var count int

		//go:noinline
		func work(turns int) { for ; turns > 0; turns-- { count++ } }

		//go:noinline
		func twice(gate chan int) { <-gate; <-gate }

		//go:noinline
		func serve(gate chan int) { twice(gate); work(1) }

		//go:noinline
		func other(gate chan int) { twice(gate); work(2) }

		// It outgrows its stack several times, and gives way at the bottom.
		//go:noinline
		func grow(depth int) int {
			var room [64]int
			if depth == 0 { runtime.Gosched(); return 0 }
			room[depth%64] = depth
			return grow(depth-1) + room[depth%7]
		}

		func open(gate chan int) { gate <- 0; runtime.Gosched(); gate <- 0; runtime.Gosched() }

		func main() {
			first, second := make(chan int), make(chan int)
			go serve(first)
			runtime.Gosched()
			go other(second)
			runtime.Gosched()
			open(second)
			work(500000)
			grow(100)
			open(first)
			for count < 500003 { runtime.Gosched() }
		}
	EOF
	GOCACHE=$TOP/build/go-cache go build -o pair pair.go
	GOMAXPROCS=1 record -- ./pair
	spt export --format=folded --weight calls >all
	expect_no_match all 'main\.serve;.*main\.other|main\.other;.*main\.serve'
	expect_equal "$(latency main.serve whole) $(latency main.other whole)" '1 1'
	expect_equal "$(latency main.grow whole)" 101
	spt explain --json main.serve >causes
	expect_match causes '"cause": ?"off-cpu", ?"function": ?"main\.twice"'
}

# Goroutines that parked before the start are unknown, and no others may be taken for them.
test_a_trace_that_starts_among_goroutines() {
	local start

	build_program go
	record -- ./go
	start=$(spt decode --function main.handle --depth 1 | awk '/main.handle/ && ++seen == 30 { print $1 }')
	spt export --format=folded --weight instructions --time "$start," >all
	expect_match all 'main\.serve;main\.handle;sort\.'
	expect_no_match all 'main\.ask;.*main\.handle|main\.handle;.*main\.(ask|handle)'
}

test_damaged_unwind_tables() {
	local offset size round copy instructions

	g++ -O1 -s -o thrower -xc++ - <<<'int main() { try { throw 1; } catch (int) {} }'
	record -- ./thrower
	instructions=$(stat_value instructions)
	copy=$(echo spt.data/code/*-"$(stat -c %s thrower)")
	# .gcc_except_table follows it.
	read -r offset size < <(objdump -h thrower | awk '$2 == ".eh_frame" { print $6, $3 }')
	chmod u+w "$copy"
	RANDOM=1
	for round in {1..25}; do
		cp thrower "$copy"
		for _ in 1 2 3; do
			printf '%b' "\\x$(printf %x $((RANDOM % 256)))" | dd of="$copy" bs=1 conv=notrunc \
				status=none seek=$((0x$offset + RANDOM % (0x$size + 32)))
		done
		spt report --json >"report.$round"
		expect_equal "$(jq -s 'map(.self_instructions) | add' "report.$round")" "$instructions"
	done
}

run_tests
