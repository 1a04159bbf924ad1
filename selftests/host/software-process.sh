#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# Under the software source a program does what it does natively, or is let go by name.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/software.sh
. "$TOP/selftests/software.sh"

SCENES=$PROGRAMS/translated-static

is_traced() {
	as_native "$SCENES" "$1"
	expect_no_match err warning
}

# is_let_go SCENE REASON
is_let_go() {
	as_native "$SCENES" "$1"
	expect_match err "warning: .*$2.*untraced"
	spt stat 2>decoded >/dev/null
	expect_match decoded "$2"
}

test_blocked_signals_keep_their_handlers() { is_traced blocked_traps; }
test_interrupted_system_calls() { is_traced restarts; }
test_a_timer_among_threads() { is_traced timer_among_threads; }
test_code_patched_under_running_threads() { is_traced patch_under_threads; }
test_job_control() { is_traced job_control; }
test_fork_vfork_and_sigkill() { is_traced children; }
test_no_descriptor_is_taken() { is_traced descriptors; }
test_an_unknown_instruction_faults() { is_traced unknown; }
test_a_jump_to_no_address() { WILD=1 is_traced faults; }

test_deep_recursion_through_a_stub_that_changes() {
	is_traced recursion
	decode_stream "$(streams)"
}

test_a_full_cache() {
	[[ ${SPT_FULL:-} ]] || skip "only under --full"
	is_traced much_code
}

test_too_many_threads() {
	[[ ${SPT_FULL:-} ]] || skip "only under --full"
	expect_status 0 record -- "$PROGRAMS/process-static" crowd 2100
	expect_match err 'more than 2048 threads'
	expect_no_gaps
}

test_rseq_is_refused() {
	expect_equal "$(record -- "$SCENES" rseq)" "registered 0"
}

test_a_mapping_over_the_cache() { is_let_go map_over_cache "uses the addresses"; }
test_a_shadow_stack() { is_let_go shadow_stack "shadow stack"; }
test_a_seccomp_filter() { is_let_go seccomp "seccomp filter"; }
test_a_limit_on_addresses() { is_let_go address_limit "limits its address space"; }

test_the_gs_segment() {
	is_let_go set_gs "GS segment"
	is_let_go read_through_gs "GS segment"
}

test_a_debugger() {
	is_let_go debugger "another tracer"
	expect_match err "traced by its parent"
}

test_rare_instructions() {
	is_let_go trap_flag "trap flag"
	is_let_go transaction "hardware transaction"
	is_let_go int80 "32-bit system call"
	is_let_go far_return "far branch"
}

test_leak_sanitizer_can_attach() {
	cc -fsanitize=leak -x c -o leaky - <<<'void *malloc(unsigned long); int main() { for (int i = 0; i < 9; i++) malloc(9); }'
	expect_status 23 env -u LSAN_OPTIONS spt record --source=software -- ./leaky
	expect_match err "detected memory leaks"
}

test_a_32_bit_program() {
	# shellcheck disable=SC2016 # assembly
	as --32 -o exit.o <<<'.globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80'
	ld -m elf_i386 -o exit exit.o
	expect_status 125 record -- ./exit
	expect_match err "not an x86-64 program"
	./exit || (($? == 7)) || skip "this kernel runs none"
	expect_status 7 record -- sh -c ./exit
	expect_match err "is a 32-bit program"
}

test_threads_and_execs() {
	record -- "$PROGRAMS/process-static" fork-among-threads
	expect_no_gaps
	record -- "$PROGRAMS/process-static" crowd 100
	expect_equal "$(streams | wc -l)" 101
	expect_no_gaps
	for scene in exec exec-from-thread exec-descriptor spawn; do
		as_native "$PROGRAMS/process-static" $scene "$SCENES" scenes contexts
		spt decode >calls
		expect_match calls 'skip_instruction\(\)'
	done
}

test_a_pipeline_and_its_status() {
	expect_status 3 record -- sh -c 'echo abc | tr a-c x-z; exit 3'
	expect_equal "$(<out)" xyz
	expect_no_gaps
	expect_status 139 record -- "$PROGRAMS/flow-static" crash
}

test_a_program_in_a_memfd() {
	cc -D_GNU_SOURCE -x c -o launch - <<<'
		#include <sys/mman.h>
		#include <sys/sendfile.h>
		#include <unistd.h>
		int main(int argc, char **argv) {
			int fd = memfd_create("program", MFD_CLOEXEC);
			sendfile(fd, 0, 0, 1 << 30);
			return fexecve(fd, argv, environ);
		}'
	record -- ./launch contexts <"$SCENES" >/dev/null
	spt decode --strict >calls
	expect_match calls 'skip_instruction\(\)'
}

# Sets $USER_FOLDER, which has spt and the scenes, and belongs to nobody.
prepare_other_user() {
	((EUID == 0)) || skip "it takes root to become another user"
	USER_FOLDER=$(mktemp -d /tmp/spt-test.XXXXXX)
	trap 'rm -rf "$USER_FOLDER"' EXIT
	cp "$BUILD/spt" "$SCENES" "$USER_FOLDER"
	chown nobody "$USER_FOLDER"
	cd "$USER_FOLDER"
}

record_as_nobody() {
	timeout 120 setpriv --reuid=nobody --regid=nogroup --clear-groups \
		./spt record --source=software "$@"
}

test_without_root() {
	prepare_other_user
	for scene in changes undumpable; do
		./translated-static $scene >native
		expect_status 0 record_as_nobody -- ./translated-static $scene
		expect_same native out
		expect_no_gaps
	done
	install -m 4755 /usr/bin/id id
	expect_status 125 record_as_nobody -- ./id -u
	expect_match err "would lose its privileges"
	expect_status 0 record_as_nobody -- sh -c './id -u'
	expect_equal "$(<out)" "$(setpriv --reuid=nobody ./id -u)"
	expect_match err "set-user-ID"
}

test_where_ptrace_is_forbidden() {
	cc -x c -o forbid - <<<'
		#include <linux/filter.h>
		#include <linux/seccomp.h>
		#include <sys/prctl.h>
		#include <sys/syscall.h>
		#include <unistd.h>
		int main(int argc, char **argv) {
			struct sock_filter filter[] = {
				BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
				BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
				BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
			};
			prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
			prctl(PR_SET_SECCOMP, 2, &(struct sock_fprog){ 4, filter });
			return execvp(argv[1], argv + 1);
		}'
	# LeakSanitizer needs ptrace too.
	export ASAN_OPTIONS=detect_leaks=0
	expect_status 125 ./forbid spt record --source=software -- true
	expect_match err "ptrace is forbidden"
	[[ ! -e /sys/bus/event_source/devices/intel_pt ]] || return 0
	expect_status 0 ./forbid spt record -- true
	expect_match err "ptrace is forbidden"
	expect_match spt.data/manifest source=emulator
}

run_tests
