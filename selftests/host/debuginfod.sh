#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Names, lines and sources from a debuginfod server. Each test starts its own, on loopback: the
# protocol is plain HTTP, and the server of elfutils would listen on every interface.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

# A stripped program, whose debug file and source are only in the folder "served".
record_stripped() {
	cat >tool.c <<-'EOF'
		volatile int sink;
		static inline __attribute__((always_inline)) void mix(int n) { sink ^= n; }
		static __attribute__((noinline)) void hidden(int n) { mix(n); sink++; }
		void _start(void) { for (int i = 0; i < 500; i++) hidden(i); asm volatile("syscall" : : "a"(60), "D"(0)); }
	EOF
	gcc -O1 -g -nostdlib -static -Wl,--build-id -o tool tool.c
	served=served/buildid/$(readelf -n tool | sed -n 's/.*Build ID: //p')
	mkdir -p "$served/source$PWD"
	mv tool.c "$served/source$PWD"
	objcopy --only-keep-debug tool "$served/debuginfo"
	strip tool
	record -- ./tool
}

# serve PYTHON-ARGUMENT...: starts a server that prints its port, until the test ends.
serve() {
	python3 -u "$@" >port 2>requests &
	# shellcheck disable=SC2064 # this process
	trap "kill $!" EXIT
	wait_for grep -qs 'port [0-9]' port
	DEBUGINFOD_URLS=http://127.0.0.1:$(grep -m1 -oP 'port \K[0-9]+' port)
	export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache
}

serve_files() {
	serve -m http.server --bind 127.0.0.1 --directory served 0
}

test_without_a_server_a_profile_says_once_how_to_get_names() {
	record_stripped
	expect_status 0 spt report
	expect_match out '  tool\+0x[0-9a-f]+$'
	expect_equal "$(grep -c '100% of the instructions are in functions without symbols.*/tool; .*set DEBUGINFOD_URLS' err)" 1
	expect_status 0 spt export --format=folded
	expect_equal "$(grep -c DEBUGINFOD_URLS err)" 1
}

test_names_lines_and_sources() {
	record_stripped
	serve_files
	record -- ./tool
	spt stat >/dev/null
	expect_no_match requests GET
	expect_status 0 spt report --inline
	expect_match out ' 500  hidden  \[tool\]$'
	expect_match out ' 500  mix  \[inlined, tool.c:2\]$'
	expect_no_match err DEBUGINFOD_URLS
	expect_status 0 spt annotate hidden
	expect_match out ' 3  static __attribute__\(\(noinline\)\) void hidden'
	expect_equal "$(grep -c 'GET .*/debuginfo ' requests)" 1
}

test_a_server_without_the_file_or_with_another() {
	record_stripped
	serve_files
	rm "$served/debuginfo"
	expect_status 0 spt report
	expect_match err 'no server in DEBUGINFOD_URLS gave them'
	rm -r cache
	cp "$PROGRAMS/calls-static" "$served/debuginfo"
	expect_status 0 spt report
	expect_match err 'a server gave for .*/tool is damaged or from another build; delete .*/cache/'
	expect_match out '  tool\+0x[0-9a-f]+$'
}

# The socket holds its port, but does not listen.
test_a_server_that_refuses() {
	record_stripped
	serve -c 'import signal, socket
held = socket.socket()
held.bind(("127.0.0.1", 0))
print("port", held.getsockname()[1])
signal.pause()'
	expect_status 0 spt report --inline
	expect_equal "$(grep -c 'cannot fetch the debugging information of .*/tool: Connection refused' err)" 1
	expect_match out '  tool\+0x[0-9a-f]+$'
}

run_tests
