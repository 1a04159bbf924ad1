#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# AArch64 programs under the emulator, against QEMU's own log and OpenCSD; and the views of them.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"
# shellcheck source=selftests/emulator-foreign.sh
. "$TOP/selftests/emulator-foreign.sh"
# shellcheck source=selftests/gdb.sh
. "$TOP/selftests/gdb.sh"
# shellcheck source=selftests/self-time.sh
. "$TOP/selftests/self-time.sh"
# shellcheck source=selftests/stacks.sh
. "$TOP/selftests/stacks.sh"

FLOW=$PROGRAMS/arm64/flow-static
NESTED=$PROGRAMS/arm64/nested-static
# QEMU's own way to sign pointers is several times faster than the architecture's.
export QEMU_CPU=max,pauth-impdef=on

# expect_trace_is_log STATUS SCENE
expect_trace_is_log() {
	local bare=(env -i "QEMU_CPU=$QEMU_CPU")

	ulimit -c 0
	expect_status "$1" "${bare[@]}" qemu-aarch64 "$SINGLE_STEP" -d "$QEMU_EVENTS" -D log "$FLOW" "$2"
	expect_status "$1" timeout 120 "${bare[@]}" "$BUILD/spt" record --timing="${TIMING:-mtc}" -- "$FLOW" "$2"
	logged_ips log >expected
	spt decode --strict --show=ips >decoded
	"$TOOLS/opencsd-decode" spt.data "$(streams)" >opencsd
	vdso_at_zero expected decoded opencsd
	expect_same expected decoded
	expect_same expected opencsd
	expect_equal "$(stat_value instructions)" "$(wc -l <expected)"
}

test_dynamic_program_has_its_libraries_and_stubs() {
	record -- "$PROGRAMS/arm64/flow" faults
	expect_status 0 spt decode --strict
	expect_match out 'sigaction@plt'
	expect_no_match out '[$][xd]'
	QEMU_LD_PREFIX=/nowhere expect_status 125 record -- "$PROGRAMS/arm64/flow" plain
	expect_match err 'dynamic loader is missing; set QEMU_LD_PREFIX'
}

test_calls_with_signed_returns_nest() {
	expect_calls_nest "$NESTED"
	spt export --format=folded >folded
	expect_match folded ';main;outer;inner [0-9]+$'
	spt decode --show=insns --function outer >insns
	expect_match insns 'outer +paciasp$'
	expect_match insns " bl 0x$(address_of inner "$NESTED")"
}

test_stacks_are_those_that_the_program_records() {
	local scene

	for scene in longjmps throws signals siglongjmps; do
		record -- "$PROGRAMS/arm64/stacks" $scene 15 >own
		expect_stacks own 15
	done
}

test_gdb() {
	build_walk aarch64-linux-gnu-gcc
	record -- ./walk
	traced_route forwards traced
	expect_match traced 'step: factorial:15 factorial:17 add:23 square:28 apply:9 main:53$'
}

test_times_count_instructions() {
	local timing

	for timing in mtc cyc; do
		record --timing=$timing -- "$PROGRAMS/arm64/uneven-static"
		expect_self_times $timing
	done
}

# Each linker's stubs, also with a mark for the branch target and a check of the signature.
test_stubs() {
	local name linker layout targets

	for name in alpha beta; do
		echo ".globl $name; .type $name, %function; $name: ret"
	done | aarch64-linux-gnu-as -o library.o
	aarch64-linux-gnu-as -o caller.o <<<'.globl _start; _start: bl alpha; bl beta'
	aarch64-linux-gnu-ld -shared -o library.so library.o
	for linker in aarch64-linux-gnu-ld{,.gold} ld.lld mold; do
		for layout in -pie '-z now' '-z force-bti' '-z force-bti -z pac-plt'; do
			[[ $layout != *bti* || $linker == *ld && $linker != *[gm]old ]] || continue
			echo "$linker $layout"
			# shellcheck disable=SC2086 # several words
			$linker $layout -o program caller.o library.so
			targets=$(aarch64-linux-gnu-objdump -d program | sed -En 's/.*\sbl\s+(\w+) .*/\1/p')
			expect_equal "$("$TOOLS/describe-code" program <<<"$targets" | cut -f2 | xargs)" \
				'alpha@plt beta@plt'
		done
	done
}

# The linker bridges a call of over 128 MiB with a veneer, which is no frame of its own.
test_call_through_a_veneer() {
	aarch64-linux-gnu-gcc -O1 -static -Wl,--section-start=far=0x20000000 -o program -xc - <<-'EOF'
		__attribute__((section("far"), noipa)) int distant(int x) { return x - 1; }
		__attribute__((noipa)) int near(int x) { return x; }
		int main(int argc, char **argv) { return near(distant(argc)) * 2; }
	EOF
	record -- ./program
	spt decode --show=branches >branches
	expect_match branches 'call .* main\+.* __distant_veneer'
	spt export --format=folded >folded
	expect_match folded ';main;distant [0-9]+$'
	expect_match folded ';main;near [0-9]+$'
}

run_tests
