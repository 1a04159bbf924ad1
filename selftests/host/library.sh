#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# libspt as it is installed. guest/clients.sh traces with it.

# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"

API=$(grep -oP '^\w.*\b\Kspt_\w+(?=\()' "$TOP/include/spt.h" | LC_ALL=C sort | xargs)

install_library() {
	make -s -C "$TOP" install-library DESTDIR="$PWD/a b" PREFIX=/usr
	ln -s "a b/usr" usr
}

test_only_the_api_is_exported() {
	install_library
	expect_equal "$(nm -Dj --defined-only usr/lib/libspt.so | xargs)" "$API"
	expect_equal "$(nm -gj --defined-only usr/lib/libspt.a | xargs)" "$API"
}

test_nothing_prints_or_exits() {
	install_library
	nm -uj usr/lib/libspt.a >imports
	expect_match imports '^ioctl$'
	expect_no_match imports '^(_?exit|atexit|stderr|stdout|perror|printf|puts|signal|sigaction|fork|.*(set|long)jmp.*)$'
}

test_program_is_told_why_it_cannot_trace() {
	[[ ! -e /dev/simple-pt ]] || skip "this machine has the module"
	install_library
	c++ -Wall -Wextra -Werror -x c++ "$TOP/selftests/guest/clients/ten-lines.c" -Iusr/include \
		-Lusr/lib -lspt -o example
	LD_LIBRARY_PATH=usr/lib expect_status 1 ./example
	expect_match err '^(this CPU has no Intel PT|the module is not loaded)'
	expect_equal "$(cat out err | wc -l)" 1
	[[ ! -e spt.data ]]
}

# Of the sample's calls, fibonacci(8) is the longest, and the last from outside the recursion.
test_example_decodes() {
	local capture=$TOP/selftests/samples/format-1/capture instructions

	install_library
	cc -Wall -Wextra -Werror "$TOP/user/libspt/examples/slowest-call.c" -Iusr/include -Lusr/lib \
		-lspt -o example
	LD_LIBRARY_PATH=usr/lib expect_status 0 ./example fibonacci "$capture"
	instructions=$(spt decode "$capture" | awk '/} .. fibonacci/ { count = $4 } END { print count }')
	expect_match out "^fibonacci took [0-9]+ ns and ${instructions//,/} instructions\$"
	expect_no_match out 'called from fibonacci'
	expect_match out '^  called from '
	LD_LIBRARY_PATH=usr/lib expect_status 1 ./example main absent
	expect_match err '^absent: No such file'
}

# survive_within MIB: in the plain build, since a sanitizer cannot run under such a limit.
survive_within() {
	expect_status 0 prlimit --as=$(($1 << 20)) --core=0 "$TOP/build/selftests/tools/iterate" survive capture
	[[ ! -s err ]]
}

test_too_few_addresses_is_an_error() {
	local code size

	cp -rL "$TOP/selftests/samples/format-1/capture" .
	for size in $(seq 64 64 1536); do
		survive_within "$size"
		expect_match out "^error: out of memory: an iterator needs .* raise 'ulimit -v'"
	done
	survive_within 1700
	expect_no_match out '^error'
	for code in capture/code/*; do
		truncate -s 1G "$code"
	done
	survive_within 64
	expect_match out "^error: cannot read .*mapped whole, so raise 'ulimit -v'"
}

run_tests
