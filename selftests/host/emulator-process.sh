#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Whatever a program does to its process, it behaves as it does untraced, and stays traced.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

PROCESS=$PROGRAMS/process-static

# expect_landmarks COUNT: the capture decodes without gaps, with that many calls of landmark().
expect_landmarks() {
	spt decode --strict --show=ips >ips
	expect_equal "$(grep -cx "$(address_of landmark "$PROCESS")" ips)" "$1"
}

# The emulator moves it within the environment.
loader_variable_last() {
	sed /LD_LIBRARY_PATH/d "$1"
	sed -n /LD_LIBRARY_PATH/p "$1"
}

# expect_as_native STATUS COMMAND...
expect_as_native() {
	local status=$1 environment=(env -i --default-signal B=1 A='x,y z' LD_LIBRARY_PATH=/nowhere)

	shift
	expect_status "$status" "${environment[@]}" "$@"
	loader_variable_last out >native
	expect_status "$status" timeout 120 "${environment[@]}" "$BUILD/spt" record --source=emulator -- "$@"
	loader_variable_last out >emulated
	diff native emulated
	expect_no_match spt.data/manifest '^warning'
}

test_arguments_environment_and_descriptors() {
	cp "$PROCESS" './odd, name'
	expect_as_native 0 './odd, name' show '' -E 'a,b' 'two words' $'line\nbreak' 7<"$PROCESS"
	expect_match emulated '^descriptor 7$'
	expect_as_native 0 "$PROCESS" exec './odd, name' -other,argv0 show ''
	expect_match emulated '^argument \[-other,argv0\]$'
}

test_blocked_and_ignored_signals_survive_exec() {
	local signals=(env --ignore-signal=HUP --ignore-signal=CHLD --block-signal=USR1)

	"${signals[@]}" "$PROCESS" exec "$PROCESS" name show | grep ^signal >native
	timeout 120 "${signals[@]}" spt record --source=emulator -- "$PROCESS" exec "$PROCESS" name show |
		grep ^signal >emulated
	expect_match emulated '^signal 1 ignored'
	expect_match emulated '^signal 10 blocked'
	grep -xFf native emulated >common
	expect_same emulated common
}

test_scripts() {
	cp "$PROCESS" show
	printf '#! \t./show  show \t\nignored\n' >'inner, script'
	ln -s 'inner, script' inner
	printf '#!./inner one  argument' >outer
	chmod +x 'inner, script' outer
	expect_as_native 0 './inner, script' last
	expect_as_native 0 "$PROCESS" exec ./outer lost-name last
	expect_match emulated '^argument \[one  argument\]$'

	echo "'$PROCESS' \$1" >bare
	chmod +x bare
	record -- ./bare landmark
	expect_landmarks 1
}

test_preloaded_library_is_not_loaded_into_the_emulator() {
	gcc -shared -fPIC -xc -o preload.so - <<-EOF
		#include <stdio.h>
		__attribute__((constructor)) void greet(void) { dprintf(1, "loaded"); }
	EOF
	expect_status 0 record -- env LD_PRELOAD=./preload.so "$PROGRAMS/process" landmark
	expect_equal "$(cat out)" loaded
	expect_match spt.data/sideband 'preload\.so'
	spt decode --strict --show=ips >/dev/null
}

test_failed_exec_reaches_the_program() {
	echo text >text
	echo text >no-format
	echo '#!/no/such/interpreter' >no-interpreter
	echo '#!./loop' >loop
	echo 'int main(void) { return 0; }' | gcc -xc -Wl,-I/no/such/loader -o no-loader -
	chmod +x no-* loop
	expect_as_native 2 "$PROCESS" exec ./missing name
	expect_as_native 13 "$PROCESS" exec ./text name
	expect_as_native 13 "$PROCESS" exec . name
	expect_as_native 8 "$PROCESS" exec ./no-format name
	expect_as_native 2 "$PROCESS" exec ./no-interpreter name
	expect_as_native 2 "$PROCESS" exec ./no-loader name
	expect_as_native 40 "$PROCESS" exec ./loop name
	expect_as_native 14 "$PROCESS" exec-bad-pointer "$PROCESS"
	expect_as_native 7 "$PROCESS" exec-too-long "$PROCESS"
	expect_equal "$(streams | wc -l)" 1
	decode_stream "$(streams)"
}

test_every_way_to_exec_is_followed() {
	local scene

	for scene in exec exec-from-thread exec-descriptor exec-after-tidying; do
		record -- "$PROCESS" "$scene" "$PROCESS" name landmark
		expect_landmarks 1
	done
	record -- "$PROCESS" exec /proc/self/exe name landmark
	expect_landmarks 1
	record -- "$PROCESS" spawn "$PROCESS" name landmark
	expect_landmarks 2
}

test_exec_relative_to_a_folder() {
	gcc -xc -o at - <<-'EOF'
		#define _GNU_SOURCE
		#include <errno.h>
		#include <fcntl.h>
		#include <unistd.h>
		int main(int argc, char **argv)
		{
			execveat(open("in", O_PATH | O_CLOEXEC), argv[1], argv + 1, environ, AT_SYMLINK_NOFOLLOW);
			return errno;
		}
	EOF
	mkdir in
	cp "$PROCESS" in/program
	ln -s program in/link
	record -- ./at program landmark
	expect_landmarks 1
	record -- ./at link landmark || echo refused >outcome
	expect_match outcome refused
}

test_many_threads_and_processes() {
	ulimit -n 64
	record -- "$PROCESS" many 300
	expect_equal "$(grep -c '^fork' spt.data/sideband) $(grep -c '^exit' spt.data/sideband)" "600 601"
	expect_landmarks 600
}

test_thread_in_the_child_of_a_threaded_process() {
	record -- "$PROCESS" fork-among-threads 1
	expect_landmarks 2
}

test_threads_beyond_the_limit_are_reported() {
	"$PROCESS" crowd 4100 || skip "this machine does not allow so many threads"
	expect_status 0 record -- "$PROCESS" crowd 4100
	expect_match err 'warning: 5 threads were not traced'
	expect_equal "$(streams | wc -l)" 4096
}

test_exec_amid_signals() {
	expect_status 0 record -- "$PROCESS" exec-in-a-storm 20
	expect_no_match out blocked
	expect_equal "$(streams | wc -l)" 22
	expect_equal "$(stat_value gaps)" 0
}

test_child_that_outlives_the_command() {
	expect_status 3 record -- sh -c "(sleep 0.3; '$PROCESS' landmark) & exit 3"
	expect_landmarks 1
}

test_code_replaced_at_one_address() {
	local place stream

	printf '\x90\xc3' >one
	printf '\x66\x90\x90\xc3' >two
	expect_status 0 record -- "$PROCESS" remap one two two one one two
	place=$(sed 's/.$//' out)
	expect_equal "$(streams | wc -l)" 2
	for stream in $(streams); do
		spt decode --strict --show=ips --stream "$stream" >ips
		expect_equal "$(sed -n "s/^$place//p" ips | tr -d '\n')" 010230230101023
	done
}

test_libraries_loaded_and_unloaded() {
	local name

	for name in first second; do
		echo "volatile int v; __attribute__((constructor)) void $name(void) { v = ${#name}; }" |
			gcc -shared -fPIC -xc -o "$name.so" -
	done
	gcc -xc -o loader - <<-EOF
		#include <dlfcn.h>
		int main(int argc, char **argv) { while (*++argv) dlclose(dlopen(*argv, RTLD_NOW)); }
	EOF
	record -- sh -c './loader ./first.so ./second.so ./first.so && rm loader *.so'
	spt decode --strict >calls
	expect_equal "$(grep -owE 'first|second' calls | uniq | xargs)" "first second first"
}

test_code_in_anonymous_memory_is_reported() {
	expect_status 0 record -- "$PROCESS" anonymous-code
	expect_match err 'warning: process-static ran code in anonymous memory'
	expect_status 0 spt decode --show=ips
	expect_match err 'anonymous memory'
	expect_match out "^$(address_of landmark "$PROCESS")\$"
}

test_writable_code_is_reported() {
	cc -xc -o patcher - <<-'EOF'
		#include <sys/mman.h>
		int main(int argc, char **argv)
		{
			return argc > 1 && mprotect((void *)((long)main & -4096), 1, PROT_READ | PROT_WRITE | PROT_EXEC);
		}
	EOF
	expect_status 0 record -- ./patcher
	expect_no_match err warning
	record -- ./patcher unprotect
	expect_status 0 spt stat
	expect_match err 'warning from the recording: the code of .*/patcher was made writable'
}

test_32_bit_program_is_reported() {
	# shellcheck disable=SC2016
	echo '.globl _start; _start: mov $1, %eax; mov $9, %ebx; int $0x80' | as --32 -o old.o
	ld -m elf_i386 -o old old.o
	expect_status 125 record -- ./old
	expect_match err "cannot trace './old': it is a 32-bit program"
	[[ ! -e spt.data && ! -e spt.data.partial ]]

	./old || (($? == 9)) || skip "this kernel runs no 32-bit programs"
	expect_status 9 record -- sh -c './old; ./old'
	expect_equal "$(grep -c 'warning: not traced.*old: it is a 32-bit program' err)" 1
	expect_match spt.data/manifest '^warning .*32-bit'
}

test_foreign_program_is_refused() {
	cp "$PROCESS" power
	printf '\x15' | dd of=power bs=1 seek=18 conv=notrunc status=none
	expect_status 125 record -- ./power
	expect_match err 'it is not an x86-64, RISC-V or AArch64 program'
}

test_code_of_the_vdso_is_named() {
	! has_qemu_7 || skip "QEMU 7.2 has no vDSO"
	record -- date >/dev/null
	spt decode --strict >calls
	expect_match spt.data/sideband 'path=\[vdso\] code='
	expect_no_match calls '\[vdso\]\+'
}

test_new_name_is_recorded() {
	record -- "$PROCESS" rename 'new name'
	expect_match spt.data/sideband '^comm .*comm=new%20name$'
}

# Also from an installed copy, in a folder that QEMU's options cannot spell unescaped.
test_needs_no_root() {
	local as_user=()

	home=$(mktemp -d -t 'spt, test.XXXXXX')
	trap 'rm -rf "$home"' EXIT
	((EUID)) || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	install -D "$BUILD/spt" "$home/bin/spt"
	install -D "$BUILD/spt-plugin.so" "$home/lib/spt/spt-plugin.so"
	install "$PROCESS" "$home/program"
	chmod 777 "$home"
	(cd "$home" && timeout 120 "${as_user[@]}" bin/spt record --source=emulator -- \
		sh -c './program landmark; rm program')
	cp -r "$home/spt.data" .
	expect_landmarks 1
}

test_change_of_user_is_reported() {
	((EUID == 0)) || skip "needs root"
	expect_status 0 record -- setpriv --reuid=65534 id -u
	expect_equal "$(cat out)" 65534
	expect_match err 'warning: not traced.*id: its user'
}

test_pid_namespace_is_reported() {
	unshare -pf true || skip "cannot make a PID namespace"
	expect_status 0 record -- unshare -pf sh -c 'echo $$'
	expect_equal "$(cat out)" 1
	expect_match err 'warning: processes in another PID namespace were not traced'
	expect_equal "$(stat_value gaps)" 0
}

test_low_address_limit_is_explained() {
	ulimit -v 500000
	# The plain build: ASan needs far more addresses than this.
	expect_status 125 "$TOP/build/spt" record --source=emulator -- true
	expect_match err "ulimit -v"
}

# At an exit, QEMU stops telling plugins of code, while the other threads still run and take signals.
test_threads_that_outlive_an_exit() {
	local version=4

	! has_qemu_7 || version=1
	gcc -shared -fPIC -DVERSION=$version -o linger.so -xc - <<-'EOF'
		#include <unistd.h>
		int qemu_plugin_version = VERSION;
		void qemu_plugin_register_atexit_cb(long id, void *callback, void *data);
		static void linger(void) { usleep(300000); }
		int qemu_plugin_install(long id) { qemu_plugin_register_atexit_cb(id, linger, 0); return 0; }
	EOF
	gcc -static -pthread -w -o busy -xc - <<-'EOF'
		#define _GNU_SOURCE
		#include <pthread.h>
		#include <unistd.h>
		#include <signal.h>
		volatile int turns;
		void handle(int signal) {}
		void *run(void *unused)
		{
			signal(SIGALRM, handle);
			turns = 10;
			ualarm(1000, 1000);
			for (;;)
				asm(".rept 100; nop; jz .+3; nop; .endr");
			return 0;
		}
		int main(void)
		{
			pthread_t thread;

			pthread_create(&thread, 0, run, 0);
			sighold(SIGALRM);
			while (!turns)
				usleep(100);
			usleep(5000);
			_exit(0);
		}
	EOF
	QEMU_PLUGIN=$PWD/linger.so record -- ./busy
	expect_equal "$(stat_value gaps)" 0
}

# The psABI has the stack aligned to 16 bytes before a call, and so before a handler's too.
test_handlers_begin_aligned() {
	gcc -O0 -pthread -o aligned -xc - <<-'EOF'
		#include <pthread.h>
		#include <signal.h>
		#include <stdio.h>
		#include <unistd.h>
		void handle(int signal, siginfo_t *info, void *context)
		{
			printf("%d %d\n", info->si_signo, (int)((long)__builtin_frame_address(0) % 16));
		}
		void *wait_for_ever(void *unused) { for (;;) pause(); }
		int main(void)
		{
			struct sigaction action = { .sa_sigaction = handle, .sa_flags = SA_SIGINFO };
			pthread_t thread;
			sigset_t all;

			sigaction(SIGUSR1, &action, 0);
			sigaction(SIGUSR2, &action, 0);
			sigfillset(&all);
			sigprocmask(SIG_BLOCK, &all, 0);
			raise(SIGUSR1);
			raise(SIGUSR2);
			sigprocmask(SIG_UNBLOCK, &all, 0);
			pthread_create(&thread, 0, wait_for_ever, 0);
			usleep(100000);
			pthread_cancel(thread);
			return pthread_join(thread, 0);
		}
	EOF
	./aligned >native
	record -- ./aligned >emulated
	expect_same emulated native
}

run_tests
