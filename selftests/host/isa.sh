#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Each instruction set's lengths, kinds of branches and direct targets, against LLVM's disassembler.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

# expect_llvm_agrees LIBRARY: for each instruction of its code that LLVM knows.
expect_llvm_agrees() {
	# LLVM 19 would go by the build ID to the debug file, and disassemble its empty sections.
	llvm-objcopy -R .note.gnu.build-id -R .gnu_debuglink "$1" library
	llvm-objdump -d --no-show-raw-insn "${@:2}" -j .text library | perl -ne '
		($address, $name, $rest) = /^ *([0-9a-f]+):\s+(?:(?:rep|notrack|bnd)\s+)*(\S+)\s*(.*)/ or next;
		($target) = $rest =~ /(?:^|, )0x([0-9a-f]+)( <|$)/;
		$kind = "plain";
		$kind = "conditional" if $name =~ /^(j(?!mp|al|r$)\w+|b\.\w+|[ct]bn?z|b(eq|ne|lt|ge|gt|le)[uz]?)$/;
		$kind = "jump" if $name =~ /^(jmpq?|b|br|j|jr)$/;
		$kind = "call" if $name =~ /^(callq?|bl|blr|jal|jalr)$/;
		$kind = "return" if $name =~ /^retq?$/ || "$name $rest" =~ /^jr t0$/;
		$target = "" if $kind eq "plain" || $rest =~ /^\*/;
		print "$address $kind $target\n" unless $name =~ /^(<unknown>|lock|data16)$/' >llvm
	(($(wc -l <llvm) > 20000))
	cut -d' ' -f1 llvm | "$TOOLS/classify-code" "$1" >ours
	expect_same llvm ours
}

test_x86_64() {
	expect_llvm_agrees "$(cc -print-file-name=libm.so.6)"
}

test_riscv64() {
	expect_llvm_agrees /usr/riscv64-linux-gnu/lib/libm.so.6 --mattr=+m,+a,+f,+d,+c
}

test_arm64() {
	expect_llvm_agrees /usr/aarch64-linux-gnu/lib/libm.so.6
}

run_tests
