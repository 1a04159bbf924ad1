#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# Bad files, bad arguments and an output that will not take more.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"
# shellcheck source=selftests/library.sh
. "$TOP/selftests/library.sh"

# refused MESSAGE ARGUMENT...: by each command that reads a trace, and by the library.
refused() {
	local command

	for command in decode stat packets; do
		expect_status 1 timeout 60 spt "$command" "${@:2}"
		expect_match err "^spt: error: $1"
	done
	expect_library_survives "${@:2}"
	expect_match heard "^(error|notice 2): $1"
}

# refused_after FILE SED-SCRIPT MESSAGE
refused_after() {
	cp "spt.data/$1" kept
	sed -i "$2" "spt.data/$1"
	refused "$3"
	cp kept "spt.data/$1"
}

expect_all_decoded() {
	expect_status 0 spt decode --strict --show=ips "$@"
	expect_same ran out
}

test_what_is_no_trace() {
	touch empty
	seq 1000 >numbers
	mkdir folder
	mkfifo pipe
	refused "spt.data: No such file.*'spt record'"
	refused 'empty is (an )?empty' empty
	refused 'empty is empty' --pt empty
	refused 'numbers is .*--pt FILE' numbers
	refused 'numbers is not an Intel PT stream.* 3893 bytes hold no sync point' --pt numbers
	refused 'folder is not a capture: it has no manifest' folder
	refused 'folder: Is a directory' --pt folder
	refused 'pipe: .*regular file' --pt pipe
}

test_what_is_no_code() {
	random_capture 0 1000
	touch empty
	head -c 5000 "$PROGRAMS/calls-static" >cut-short
	refused 'absent: No such file' --elf absent
	refused 'empty is empty' --raw empty@1000
	refused 'ran is not a whole ELF.*--raw' --elf ran
	refused 'cut-short is (truncated|not a whole)' --elf cut-short
	refused 'ran would end past the last address' --raw ran@ffffffffffffffff
}

test_truncated_stream_is_decoded_and_fails() {
	random_capture 0 6000
	truncate -s 4000 "$TRACE"
	expect_status 1 spt decode --show=ips
	expect_match err "error: $TRACE is truncated: it has 4000 of its 60[0-9][0-9] bytes"
	expect_match err 'gap: .*the file is truncated; 20[0-9][0-9] bytes lost'
	head -n "$(wc -l <out)" ran | expect_same out /dev/stdin
	rm "$TRACE"
	refused "cannot read $TRACE: No such file"
}

test_bad_records() {
	random_capture 0 1000
	refused_after manifest d 'spt.data/manifest is empty'
	refused_after manifest 1d 'spt.data is not a capture'
	refused_after manifest s/version=1/version=2/ 'spt.data has format version 2.*upgrade spt'
	refused_after manifest s/protocol=pt/protocol=future/ "$TRACE is in the protocol 'future'"
	refused_after manifest s/protocol=pt/protocol=etrace/ "$TRACE is E-Trace"
	refused_after manifest 2p 'spt.data/manifest:3: thread-100.trace is listed twice'
	refused_after manifest 2d 'spt.data/manifest:3: no stream record for thread-100.trace'
	refused_after manifest 's/ cpu=-1//' 'spt.data/manifest:2: the stream record has no cpu'
	refused_after sideband '3s/pid=100/pid=1x/' 'spt.data/sideband:3: pid is not a number'
	refused_after sideband '3s/time=0/time=18446744073709551616/' '.*:3: time is not a number'
	refused_after sideband '2s/$/ stray/' "spt.data/sideband:2: 'stray' is not NAME=VALUE"
	refused_after sideband '1s/path=/&%00/' 'spt.data/sideband:1: path is not %-encoded text'
	refused_after sideband '1s/^/\x00/' 'spt.data/sideband is not text'
}

test_names_stay_inside_the_capture() {
	local code

	random_capture 0 1000
	refused_after manifest 's,file=,&../spt.data/,' ".*:2: '../$TRACE' is not a file of the capture"
	refused_after manifest "s,file=,&${PWD//[ ,&]/_}/," ".*:2: '.*' is not a file of the capture"
	refused_after sideband 's,code=,&..%2fcode%2f,' ".*:1: '../code/.*' is not a file of the capture"

	mkdir outside
	mv spt.data/code/* outside
	for code in outside/*; do
		ln -s "$PWD/$code" spt.data/code
	done
	expect_status 1 spt stat
	expect_match err 'cannot read the code of /first .*symbolic links'
	rm -r spt.data/code
	ln -s ../outside spt.data/code
	expect_status 1 spt stat
	expect_match out '^instructions 0$'
	mv "$TRACE" outside
	ln -s "../outside/${TRACE##*/}" spt.data
	refused "cannot read $TRACE: .*symbolic links"
}

test_control_characters_never_reach_the_terminal() {
	local view evil=%1b]0%3bx%07%0a%c2%9b%ff

	random_capture 0 1000
	sed -i "s/comm=/&$evil/; s,path=/,&$evil," spt.data/sideband
	cat >>spt.data/manifest <<-EOF
		warning text=$evil
		stream file=$evil protocol=pt cpu=-1 mtc_freq=-1
	EOF
	cp "$TRACE" "spt.data/$(printf %b "${evil//%/\\x}")"
	for view in 'decode --show='{calls,branches,insns} packets; do
		# shellcheck disable=SC2086
		spt $view >all 2>&1
		expect_match all '\?]0;x\?\?\?\?\?'
		LC_ALL=C expect_no_match all '[^ -~]'
	done
}

test_other_line_ends_and_a_byte_order_mark() {
	random_capture 0 1000
	sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/; 2i # a comment\n' spt.data/{manifest,sideband}
	expect_all_decoded
}

test_unknown_records_are_counted_and_unknown_fields_ignored() {
	random_capture 0 1000
	sed -i 's/$/ colour=red/; 2i weather sky=blue' spt.data/{manifest,sideband}
	echo 'weather ==' >>spt.data/sideband
	expect_all_decoded
	expect_match err 'manifest: skipped 1 record of unknown kinds'
	expect_match err 'sideband: skipped 2 records of unknown kinds'
}

test_odd_path() {
	random_capture 0 1000
	mv -- spt.data $'-a b\t(c)%41\xff'
	expect_all_decoded -- $'-a b\t(c)%41\xff/'
}

test_unfinished_recording() {
	random_capture 0 1000
	mv spt.data spt.data.partial
	sed -i '/^size/d' spt.data.partial/manifest
	printf 'mmap time=5 pi' >>spt.data.partial/sideband
	refused 'spt.data: .*name spt.data.partial'
	expect_all_decoded spt.data.partial
	expect_match err 'did not finish'
}

# Whatever one word is changed to, spt decodes or says why not, and names the file.
test_any_word_changed() {
	local values=(0 1 -1 255 0x7fffffffffffffff 0xffffffffffffffff '' % %2f x ' ' '=')
	local files=(manifest sideband) round file status

	RANDOM=${SPT_SEED:-0}
	random_capture $((MTC + CYC)) 300
	cat >>spt.data/manifest <<-EOF
		break file=${TRACE##*/} offset=200 lost=5 cause=wrap
		clock file=${TRACE##*/} trace=1000000000 sideband=5
		clock file=${TRACE##*/} trace=1000005000 sideband=9000
	EOF
	cp spt.data/{manifest,sideband} .
	for round in {1..100}; do
		file=${files[round % 2]}
		cp manifest sideband spt.data
		sed -i "$((1 + RANDOM % 6))s/=[^ ]*/=${values[RANDOM % 12]}/$((1 + RANDOM % 7))" \
			"spt.data/$file"
		status=0
		timeout 60 spt decode >out 2>err || status=$?
		((status == 0)) || { ((status == 1)) && grep -q '^spt: error: .*spt.data' err; } ||
			fail "status $status after $(diff "$file" "spt.data/$file"): $(<err)"
	done
}

test_wrong_usage() {
	local arguments

	random_capture 0 1000
	for arguments in --show --show=all --bogus -x -j0 -j257 -jx --raw=ran --elf=ran@xyz \
		--cpu-model=6 --mtc-freq=16 --tsc-ratio=1/0 --nom-freq=0 --ip-filter=2-1 --time=1 \
		--time=2,1 --time=1h,2h --time=-1,2 'spt.data spt.data'; do
		# shellcheck disable=SC2086
		expect_status 2 spt decode $arguments
		expect_match err "^spt: error: .*; see 'spt decode --help'\$"
		expect_equal "$(<out)" ""
	done
	expect_status 1 spt stat --stream cpu9
	expect_match err "spt.data has no stream 'cpu9'"
}

test_help() {
	local command

	for command in decode stat packets; do
		expect_status 0 spt "$command" --help
		expect_match out "^  spt $command"
	done
}

# Listing all of this takes minutes. It must end at the first write that nobody reads.
test_head_ends_it() {
	local copy

	random_capture 0 1000000
	for copy in {1..200}; do
		ln "$TRACE" "spt.data/$copy.trace"
		echo "stream file=$copy.trace protocol=pt cpu=-1 mtc_freq=-1 pid=100"
	done >>spt.data/manifest
	{ spt decode --show=insns 2>err || echo $? >status; } | head -3 >out
	expect_equal "$(wc -l <out)" 3
	expect_match status '^(141|1)$'
	expect_no_match err decoded
}

test_full_output() {
	local command status

	random_capture 0 1000
	for command in decode stat packets 'packets --count' 'decode --help'; do
		status=0
		# shellcheck disable=SC2086
		spt $command >/dev/full 2>err || status=$?
		expect_equal "$status" 1
		expect_match err 'error: cannot write to standard output: No space left'
	done
}

# write_capture PATH, through the writer that every source uses.
write_capture() {
	"$TOOLS/random-trace" 0 1000 1 "$1"
}

test_writer_replaces_only_a_capture() {
	local path

	mkdir empty notes fake
	expect_status 0 write_capture empty
	expect_status 0 write_capture empty/
	cp -r empty annotated
	cp -r empty nested
	mkdir nested/old.trace busy.partial
	echo mine | tee file {notes,annotated,nested/old.trace,busy.partial}/text fake/manifest
	ln -s empty link
	find . ! -name out ! -name err | sort >"$SHARED/before"
	for path in file notes fake annotated nested link busy; do
		expect_status 1 write_capture "$path"
		expect_match err "^spt: error: $path.*(not|no part of) a capture; .* another name with -o"
	done
	find . ! -name out ! -name err | sort | expect_same "$SHARED/before" /dev/stdin
}

run_tests
