#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# No command loses or discloses anything: outputs, captures that are replaced, and files that are cut.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

PROGRAM=$PROGRAMS/inlined-static
FORMATS=(html perfetto folded lcov perf)

use_capture() {
	[[ -d $SHARED/capture ]] || record -o "$SHARED/capture" -- "$PROGRAM"
	cp -r "$SHARED/capture" "${1:-spt.data}"
}

# Every name below this folder, with the checksums of files.
inventory() {
	find . ! -name out ! -name err \( -type f -exec cksum {} + -o -print \) | sort
}

# refused STATUS MESSAGE COMMAND...: and no file has changed.
refused() {
	inventory >"$SHARED/before"
	expect_status "$1" "${@:3}"
	expect_match err "$2"
	inventory | expect_same "$SHARED/before" /dev/stdin
}

command_of() {
	sed -n '1s/.*command=//p' "$1/manifest"
}

# Its listing would take many seconds.
make_long_capture() {
	local copy

	"$TOOLS/random-trace" 0 300000 1 long >/dev/null
	for copy in {1..200}; do
		ln long/thread-100.trace "long/$copy.trace"
		echo "stream file=$copy.trace protocol=pt cpu=-1 mtc_freq=-1 pid=100"
	done >>long/manifest
}

# has_written PID: to a file in the folder "exports".
has_written() {
	local fd

	for fd in /proc/"$1"/fd/*; do
		[[ $(readlink "$fd") != */exports/* || ! -s $fd ]] || return 0
	done
	return 1
}

test_interrupted_export_leaves_nothing() {
	local signal

	make_long_capture
	mkdir exports
	echo old >exports/file
	for signal in INT TERM KILL; do
		env --default-signal spt export -j1 --format=perf -o exports/file long &
		wait_for has_written $!
		kill -"$signal" $!
		wait_status $! $((128 + $(kill -l "$signal")))
		expect_equal "$(ls -A exports) $(<exports/file)" 'file old'
	done
}

test_two_exports_to_one_name() {
	local slow

	make_long_capture
	sed -i '/file=\(1[0-9]\|[2-9]\)[0-9]\.trace\|file=200/d' long/manifest
	use_capture
	mkdir exports
	spt export --format=perf --period 999 -o long.alone long
	spt export --format=perf -o short.alone
	spt export -j1 --format=perf --period 999 -o exports/both long &
	slow=$!
	wait_for has_written "$slow"
	kill -STOP "$slow"
	spt export --format=perf -o exports/both
	cp exports/both meanwhile
	kill -CONT "$slow"
	wait_status "$slow" 0
	expect_same short.alone meanwhile
	expect_same long.alone exports/both
}

test_export_to_links_pipes_and_descriptors() {
	use_capture
	spt export --format=folded >expected
	mkdir folder
	ln -s ../chain folder/link
	ln -s target chain
	spt export --format=folded -o folder/link
	expect_same expected target
	echo old >target
	chmod 600 target
	ln target twin
	expect_status 1 spt export --format=folded --comm nobody -o folder/link
	expect_equal "$(<target)" old
	spt export --format=folded -o folder/link
	expect_same expected target
	expect_equal "$(stat -c %a target) $(readlink folder/link) $(<twin)" '600 ../chain old'

	{ echo first && spt export --format=folded -o /dev/stdout && echo last; } >log
	{ echo first && cat expected && echo last; } | expect_same log /dev/stdin
	spt export --format=folded -o /dev/stdout | expect_same expected /dev/stdin
	mkfifo pipe
	cat pipe >piped &
	spt export --format=folded -o pipe
	wait
	expect_same expected piped
	[[ -p pipe ]]
	refused 1 'cannot append perf.data' sh -c 'spt export --format=perf -o - >>log'
	refused 1 'cannot write folder: Is a directory' spt export --format=folded -o folder
}

test_export_to_a_full_disk() {
	unshare -rm true || skip "cannot make a mount namespace"
	use_capture
	mkdir disk
	# shellcheck disable=SC2016
	expect_status 0 unshare -rm sh -c 'mount -t tmpfs -o size=4k disk disk && echo old >disk/file &&
		for format; do
			spt export --format=$format -o disk/file
			echo $? $(ls -A disk) $(cat disk/file)
		done' - "${FORMATS[@]}"
	expect_equal "$(uniq -c out | xargs)" '5 1 file old'
	expect_equal "$(grep -c 'cannot write disk/file: No space left' err)" 5
}

# As a network file system does.
test_export_where_no_file_can_be_nameless() {
	cc -xc -D_GNU_SOURCE -shared -fPIC -o shim.so - <<-'EOF'
		#include <errno.h>
		#include <fcntl.h>
		#include <stdarg.h>
		#include <unistd.h>
		int open(const char *path, int flags, ...)
		{
			va_list rest;

			va_start(rest, flags);
			if ((flags & O_TMPFILE) != O_TMPFILE)
				return openat(AT_FDCWD, path, flags, va_arg(rest, int));
			close(creat("refused", 0600));
			errno = EOPNOTSUPP;
			return -1;
		}
	EOF
	use_capture
	mkdir exports
	spt export --format=perf -o expected
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0 LD_PRELOAD=./shim.so \
		spt export --format=perf -o exports/file
	expect_same expected exports/file
	[[ -e refused && $(ls -A exports) == file ]]
}

test_export_keeps_a_file_named_partial() {
	use_capture
	echo mine >spt.html.partial
	spt export --format=html
	expect_equal "$(<spt.html.partial)" mine
}

test_export_never_overwrites_an_input() {
	local file name

	use_capture
	use_capture other
	cp "$PROGRAM" program
	for file in spt.data/{manifest,sideband,*.trace,code/*}; do
		ln -f "$file" hard
		ln -sf "$file" soft
		for name in "$file" hard soft; do
			refused 1 "$name is being read" spt export --format=folded -o "$name"
		done
	done
	refused 1 'output is being read' sh -c 'spt export --format=folded >>spt.data/sideband'
	refused 1 'is a part of a capture' spt export --format=folded -o spt.data/events
	refused 1 'is a part of a capture' spt export --format=folded -o other/manifest
	refused 1 'program is a program' spt export --format=folded -o program
	echo 'meta family 6' >sideband
	refused 1 'sideband is being read' spt export --format=folded -o sideband \
		--pt spt.data/*.trace --sideband sideband --elf program
	cp "$TOP/selftests/samples/console/console.txt" log
	refused 1 'log is being read' spt export --format=folded -o log --log log
	expect_status 0 spt export --format=html -o spt.data/page.html
}

test_exports_have_no_arguments_or_environment() {
	local format

	cp "$PROGRAM" "it's mine"
	ulimit -c 0
	KEY=swordfish record -- "./it's mine" --password swordfish || true
	expect_match spt.data/manifest swordfish
	for format in "${FORMATS[@]}"; do
		spt export --format="$format" -o "$format"
		expect_no_match "$format" 'swordfish|--password'
	done
	expect_match html "\"title\":\"./it's mine\","
}

test_default_name_keeps_the_previous_capture() {
	record -- "$PROGRAM"
	record -- true 1
	record -- true 2
	expect_equal "$(command_of spt.data) $(command_of spt.data.old)" 'true%202 true%201'
	expect_status 0 spt stat spt.data.old
	refused 127 'not found' record -- no-such-program
	record -o named -- true
	record -o named -- true
	expect_equal "$(echo * | sed 's/err \|out //g')" 'named spt.data spt.data.old'
}

test_recording_deletes_no_file_of_the_user() {
	local capture file

	use_capture
	use_capture spt.data.old
	for capture in spt.data spt.data.old spt.data.partial; do
		[[ -d $capture ]] || use_capture "$capture"
		for file in my.trace .hidden events code/notes.txt code/2024-12 code/deep/er/file; do
			mkdir -p "$(dirname "$capture/$file")"
			echo mine >"$capture/$file"
			refused 125 "$capture holds '${file%/er/file}'" record -- touch ran
			rm -r "${capture:?}/${file%/er/file}"
		done
	done
	rm -r spt.data.old spt.data.partial
	echo mine >spt.data.old
	refused 125 'spt.data.old exists and is not a capture' record -- touch ran
}

test_file_that_comes_during_the_recording_stays() {
	use_capture named
	expect_status 125 record -o named -- sh -c 'echo mine >named/code/notes'
	expect_equal "$(<named/code/notes)" mine
	expect_status 0 spt stat named.partial
}

test_unusable_output_is_refused_before_the_command() {
	mkdir empty
	refused 125 'cannot replace empty/\.: ' record -o empty/. -- touch ran
	refused 125 'name too long' record -o "$(printf %0250d 0)" -- touch ran
	unshare -rm true || skip "cannot make a mount namespace"
	refused 125 'cannot replace empty: Device or resource busy' unshare -rm sh -c \
		'mount -t tmpfs disk empty && spt record --source=emulator -o empty -- touch ran'
}

test_damaged_capture_never_replaces_a_good_one() {
	local damage

	use_capture good
	# shellcheck disable=SC2016
	for damage in 'rm good.partial/sideband' ': >good.partial/manifest' \
		'for f in good.partial/code/*; do : >$f; done' 'mv good.partial elsewhere'; do
		expect_status 125 record -o good -- sh -c "$damage"
		expect_match err 'good.partial.* during the recording'
		diff -r "$SHARED/capture" good
		rm -rf good.partial
	done
}

test_two_recordings_to_one_name() {
	local first

	mkfifo gate
	record -- sh -c ': >waiting; read line <gate' &
	first=$!
	wait_for test -e waiting
	expect_status 125 record -- touch ran
	expect_match err 'another recording is writing spt.data.partial'
	echo >gate
	wait_status "$first" 0
	expect_equal "$(stat_value gaps)" 0
	[[ ! -e ran ]]
}

# cuts FILE: sizes to cut it to, at the ends of lines and within them.
cuts() {
	local size

	size=$(stat -c %s "$1")
	echo 0 $((size / 2)) $((size - 1))
	[[ $1 == *.trace || $1 == */code/* ]] ||
		LC_ALL=C awk -v size="$size" '(sum += length + 1) < size { print sum }' "$1"
}

# expect_cuts_named CAPTURE
expect_cuts_named() {
	local file size

	for file in $(cd "$1" && find . -type f -printf '%P\n'); do
		for size in $(cuts "$1/$file") gone; do
			rm -rf cut
			cp -r "$1" cut
			if [[ $size == gone ]]; then rm "cut/$file"; else truncate -s "$size" "cut/$file"; fi
			expect_status 1 spt stat cut
			grep -q "^spt: error: .*$file" err || fail "$file, cut to $size: $(<err)"
		done
	done
}

test_cut_or_missing_file_is_named() {
	local command

	use_capture
	printf 'event time=%d cpu=0 name=marker\n' 10 20 >spt.data/events
	sed -i '/^totals/s/$/ events=2/' spt.data/manifest
	expect_status 0 spt stat
	expect_cuts_named spt.data
	truncate -s -1 spt.data/code/*
	for command in decode report packets 'explain main' 'export --format=folded'; do
		# shellcheck disable=SC2086
		expect_status 1 spt $command
		expect_match err 'spt.data/code/.* is truncated'
	done
}

test_cut_or_missing_file_of_format_1_is_named() {
	expect_cuts_named "$TOP/selftests/samples/format-1/capture"
}

run_tests
