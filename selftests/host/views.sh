#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Calls, branches, instructions and their names, for real programs under the emulator.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"

record() {
	LD_BIND_NOW=${BIND_NOW-1} timeout 120 spt record --source=emulator -- "$@"
}

# use_recording PROGRAM: records it once for all tests, and leaves its call trace in "calls".
use_recording() {
	if mkdir "$SHARED/$1" 2>/dev/null; then
		(cd "$SHARED/$1" && record "$PROGRAMS/$1" && spt decode --strict >calls)
	fi
	ln -s "$SHARED/$1"/* .
}

# scene NAME [LEAVE-OUT]: what that function calls, from the call trace on standard input.
scene() {
	awk -v name="$1" -v out="${2:-^$}" '
		indent && index($0, "} /* " name) == indent { exit }
		indent && substr($0, indent) !~ out { print substr($0, indent + 2) }
		!indent && index($0, " " name "() {") { indent = index($0, name "() {") }'
}

# expect_scene NAME [LEAVE-OUT] <EXPECTED
expect_scene() {
	scene "$@" <calls >got
	diff - got
}

test_tail_calls() {
	use_recording calls
	expect_scene scene_tail <<-EOF
		jumps_twice() {
		  jumps_once() {
		    leaf();
		  } /* jumps_once */
		} /* jumps_twice */
		leaf();
	EOF
}

test_instruction_counts() {
	local leaf

	use_recording calls
	leaf=$(objdump --disassemble=leaf "$PROGRAMS/calls" | grep -cP '^ +\w+:\t.*\t')
	expect_match calls " $((3 + leaf)) +} /\* jumps_once \*/"
	expect_match calls " $leaf +leaf\(\);"
	expect_match calls " $((2 + 3 + leaf)) +} /\* jumps_twice \*/"
}

test_plt_and_shared_library() {
	use_recording calls
	expect_scene scene_plt <<-EOF
		getppid@plt() {
		  getppid();
		} /* getppid@plt */
		getppid@plt() {
		  getppid();
		} /* getppid@plt */
	EOF
}

test_lazy_binding() {
	BIND_NOW='' record "$PROGRAMS/calls"
	spt decode >calls
	# The loader's resolver has a name only where its debug symbols are installed.
	scene scene_plt <calls | grep -E '^ {0,2}[a-z]' | grep -v ld-linux | xargs >got
	expect_equal "$(<got)" 'getppid@plt() { resolve@plt(); getppid(); getppid@plt() { getppid();'
}

test_recursion() {
	use_recording calls
	expect_scene scene_recursion <<-EOF
		recurse() {
		  recurse() {
		    recurse();
		  } /* recurse */
		} /* recurse */
	EOF
	expect_equal "$(scene scene_deep <calls | grep -c 'recurse()')" 301
	expect_scene scene_deep recurse <<<'leaf();'
}

test_signal() {
	use_recording calls
	expect_scene scene_signal 'sig|restore_rt|libc' <<-EOF
		trap() {
		  handler() { /* asynchronous */
		    leaf();
		  } /* handler */
		} /* trap */
		leaf();
	EOF
}

test_longjmp() {
	use_recording calls
	expect_scene scene_longjmp 'jmp|pthread|libc' <<-EOF
		dive() {
		  dive() {
		  } /* dive, no return seen */
		} /* dive, no return seen */
		leaf();
		dive() {
		  dive() {
		  } /* dive, no return seen */
		} /* dive, no return seen */
		leaf();
	EOF
	expect_scene scene_siglongjmp 'jmp|sig|pthread|libc' <<-EOF
		trap() {
		  handler() { /* asynchronous */
		    leaf();
		  } /* handler, no return seen */
		} /* trap, no return seen */
		leaf();
	EOF
}

test_each_thread_has_its_own_stack() {
	local thread

	use_recording calls
	awk '/scene_thread\(\) \{/ { print $2 }' calls >threads
	expect_equal "$(sort -u threads | wc -l)" 2
	while read -r thread; do
		grep " $thread " calls >one
		# A call that calls nothing takes two lines if the other thread comes between them.
		scene scene_thread <one | sed -z 's| {\n *} /\* recurse \*/|;|g' | LC_ALL=C sort | uniq -c | xargs >got
		expect_equal "$(<got)" '500 recurse(); 500 recurse() { 500 } /* recurse */'
	done <threads
}

# A trap's FUP names the trap, and the return goes past it. A fixup returns somewhere else.
test_interrupts_in_a_trace_of_the_kernel() {
	cat >kernel.case <<-EOF
		== code
		main:	call work; syscall
		work:	int3; nop; ret
		handler: iretq
		== packets
		psb+ main
		fup work
		tip handler
		tip 0x401008
		fup 0x401008
		tip handler
		tip 0x401009
		tnt.8 T
		tip.pgd suppressed
	EOF
	build_case kernel.case
	spt decode --strict >calls
	expect_scene work <<-EOF
		handler(); /* asynchronous */
		handler(); /* asynchronous */
	EOF
}

test_outer_frames_survive_a_gap() {
	cat >gap.case <<-EOF
		== code
		main:	call outer; syscall
		outer:	call inner; ret
		inner:	jz inner; call *%rax; ret
		== packets
		psb+ main
		tnt.8 T
		ovf
		fup inner
		tnt.8 n
		tip 0x401011
		tnt.8 T
		tip 0x40100c
		tip 0x401005
		tip.pgd suppressed
	EOF
	build_case gap.case
	spt decode >calls
	expect_scene main <<-EOF
		outer() {
		  inner() {
		    [gap: hardware overflow]
		    inner();
		  } /* inner, across a gap */
		} /* outer, across a gap */
	EOF
}

# One thread is switched out two calls deep, and goes on on another CPU.
test_threads_that_share_a_cpu() {
	cat >switch.case <<-EOF
		== sideband
		fork time=0 pid=1 tid=2 parent_pid=1 parent_tid=1
		switch time=10 cpu=0 pid=1 tid=1
		switch time=30 cpu=0 pid=1 tid=2
		switch time=50 cpu=1 pid=1 tid=1
		== code
		one:	call deep; syscall
		deep:	call yield; ret
		two:	call yield; syscall
		yield:	syscall; ret
		== packets
		psb
		tsc 0x14
		psbend
		tip.pge one
		tip.pgd suppressed
		tsc 0x28
		tip.pge two
		tip.pgd suppressed
		tip.pge 0x401016
		tip 0x401012
		tip.pgd suppressed
	EOF
	build_case switch.case
	printf '%s\n' psb 'tsc 0x3c' psbend 'tip.pge 0x401016' 'tip 0x40100c' 'tip 0x401005' tip.pgd |
		"$TOOLS/libipt-encode" >spt.data/cpu1.trace
	sed -i 's/cpu=-1 pid=1 tid=1/cpu=0/' spt.data/manifest
	echo 'stream file=cpu1.trace protocol=pt cpu=1 mtc_freq=-1' >>spt.data/manifest
	spt decode --strict --tsc | sed -E '1d; s/^ *//; s/ {2,}[0-9 ]*/ /2g; s/ +/ /g' >calls
	diff - calls <<-EOF
		20 [000] case-1 one() {
		21 [000] case-1 deep() {
		22 [000] case-1 yield() {
		40 [000] case-2 two() {
		41 [000] case-2 yield();
		61 [001] case-1 } /* yield */
		62 [001] case-1 } /* deep */
		63 [001] case-1 } /* one, no return seen */
		63 [000] case-2 } /* two, no return seen */
	EOF
}

# Lines of "ADDRESS MNEMONIC OPERAND", without prefixes.
disassemble() {
	objdump -d --no-show-raw-insn "$PROGRAMS/calls-static" |
		sed -En 's/^ +([0-9a-f]+):\t((notrack|bnd|addr32|data16|cs|lock|rep[nz]*) +)*/\1 /p' >listing
}

test_branches_agree_with_objdump() {
	local main

	use_recording calls-static
	disassemble
	main=$(sed -n 's/^stream file=\([^ ]*\).*/\1/p;T;q' spt.data/manifest)
	spt decode --show=ips --stream "$main" >ips
	awk 'FILENAME == "listing" { name[$1] = $2; operand[$1] = $3; after[last] = $1; last = $1; next }
		{ kind = name[from] }
		kind ~ /^(jmp|call)/ { print kind (operand[from] ~ /^\*/ ? "*" : ""), from, $1 }
		kind ~ /^j[^m]/ && $1 "" != after[from] { print "jcc", from, $1 }
		kind == "ret" { print "return", from, $1 }
		{ from = $1 }' listing ips >expected
	spt decode --show=branches --stream "$main" |
		awk '$3 ~ /^(j|call|return)/ { print $3, $4, $7 }' | expect_same expected /dev/stdin
}

# Zydis and objdump spell sizes and conditions differently, so the first letters must do.
test_instructions_agree_with_objdump() {
	use_recording calls-static
	disassemble
	nm "$PROGRAMS/calls-static" >symbols
	spt decode --show=insns | awk '!/^#|]$/ { $1 = $2 = ""; print }' | sort -u >insns
	(($(wc -l <insns) > 3000)) || fail "too few instructions"
	awk 'function number(hex,    i, n) {
			for (i = 1; i <= length(hex); i++)
				n = 16 * n + index("123456789abcdef", substr(hex, i, 1))
			return n
		}
		function stem(name) { return name ~ /^j[^m]/ ? "jcc" : substr(name, 1, 2) }
		FILENAME == "listing" { name[$1] = $2; operand[$1] = $3; next }
		FILENAME == "symbols" { starts[$3, number($1)]; next }
		{ sub(/ (notrack|bnd|lock|rep[nez]*) /, " "); split($2, place, /\+0x/) }
		$2 !~ /@plt|^calls-static/ && !((place[1], number($1) - number(place[2])) in starts) ||
		stem($3) != stem(name[$1]) && name[$1] $3 !~ /^(xchgnop|cltq|cqto|cltd|cwtl|salshl)/ ||
		$3 ~ /^(j|call)/ && operand[$1] !~ /^\*/ && $4 != "0x" operand[$1] {
			print $0 " is " name[$1] " " operand[$1]
		}' listing symbols insns >wrong
	expect_equal "$(head wrong)" ""
}

test_separate_debug_file() {
	cp "$PROGRAMS/calls" program
	objcopy --only-keep-debug program symbols.debug
	objcopy --strip-all --add-gnu-debuglink=symbols.debug program
	record ./program
	spt decode >calls
	expect_match calls ' scene_tail\(\) \{'
	rm symbols.debug
	record ./program
	spt decode >calls
	expect_no_match calls scene_tail
	expect_match calls ' program\+0x[0-9a-f]+\(\) \{'
	expect_match calls ' getppid@plt\(\) \{'
}

test_symbols_outlive_the_program() {
	echo 'static int hidden(void) { return 0; } int shown(void) { return hidden(); }' >library.c
	echo 'int shown(void); int main(void) { return shown(); }' >program.c
	cc -shared -fPIC -o 'lib (1).so' library.c
	cc -pie -fPIE -fcf-protection -Wl,-z,ibtplt -o program program.c "$PWD/lib (1).so"
	record ./program
	rm program ./*.so
	spt decode >calls
	expect_scene main <<-EOF
		shown@plt() {
		  shown() {
		    hidden();
		  } /* shown */
		} /* shown@plt */
	EOF
}

test_demangling() {
	cat >program.cc <<-EOF
		namespace shop { template <class T> struct cart { void add(const T &, int) {} }; }
		void legacy() asm("_ZN4core3fmt5write17h0123456789abcdefE");
		void v0() asm("_RNvNtCs1234_7mycrate3foo3bar");
		void legacy() {}
		void v0() {}
		int main() { shop::cart<long>().add(1, 2); legacy(); v0(); }
	EOF
	g++ -Wl,--as-needed -o program program.cc
	record ./program
	spt decode >calls
	expect_scene main <<-EOF
		shop::cart<long>::add(long const&, int);
		core::fmt::write();
		mycrate::foo::bar();
	EOF
}

run_tests
