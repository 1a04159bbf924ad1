#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The manual: its commands that need neither a guest nor heavy tools, which full/manual.sh has; that
# no command is left out of both; and its links.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/manual.sh
. "$TOP/selftests/manual.sh"
# shellcheck source=selftests/branchy.sh
. "$TOP/selftests/branchy.sh"

PAGES=("$TOP/README.md" "$TOP"/Documentation/*.md)

test_no_command_is_left_out() {
	local word argument file

	sed -nE "s/^\t+(page) ([-a-zA-Z]+)$/\1 \2/p
		s/^\t+(STATUS=[0-9]+ )?(run|start|tied|excused) '([^']*)'.*/pick \3/p" \
		"$TOP"/selftests/{host,full}/manual.sh >claims
	while read -r word argument; do
		"$word" "$argument"
		[[ $word == page ]] || echo "${page##*/}: $picked"
	done <claims | sort -u >claimed
	for file in "${PAGES[@]}"; do
		commands_of "$file" | sed "s/^/${file##*/}: /"
	done | sort -u | comm -23 - claimed >left-out
	[[ ! -s left-out ]] || fail "selftests/*/manual.sh do not run: $(<left-out)"
}

# Such as `spt decode --last N`, which is too incomplete to run.
test_commands_in_the_text_have_their_options() {
	local command words option

	# shellcheck disable=SC2016 # Markdown
	cat "${PAGES[@]}" | grep -v '^```' | tr '\n' ' ' | grep -oE '`[^`]*`' |
		sed -nE 's/^`(sudo )?spt ([a-z].*)`$/\2/p' | sed 's/ -- .*//' | sort -u >mentions
	(($(wc -l <mentions) > 50))
	while read -r command words; do
		[[ -e $command.help ]] || spt help "$command" >"$command.help"
		for option in $(grep -oP '(^|[ []) ?\K(--[a-z][-a-z0-9]*|-[a-zA-Z])' <<<"$words" || true); do
			grep -qE -- "^ +(-., )?${option}[ ,=]" "$command.help" || fail "spt $command has no $option"
		done
	done <mentions
}

test_links() {
	local file link target

	for file in "${PAGES[@]}"; do
		[[ $file == */README.md ]] || grep -qF "(Documentation/${file##*/})" "$TOP/README.md" ||
			fail "the README has no link to $file"
		while read -r link; do
			target=${file%/*}/${link%#*}
			[[ $link != '#'* ]] || target=$file
			[[ -e $target ]] || fail "$file links to $link"
			[[ $link != *'#'* ]] || sed -nE '/^#+ /{s/^#+ //; s/[^-[:alnum:] ]//g; y/ /-/; p}' "$target" |
				grep -ix -- "${link#*#}" >/dev/null || fail "$file links to $link"
		done < <(grep -oP '\]\(\K[^):]+(?=\))' "$file")
	done
}

test_commands_of_other_tests() {
	page README
	tied 'scripts/demo' selftests/host/demo.sh '/scripts/demo"'
	tied 'scripts/test' .ci/run 'exec scripts/test'
	page installing
	tied 'scripts/setup deb' selftests/full/packages.sh 'scripts/setup" deb'
	tied 'make deb' selftests/full/packages.sh 'make -sC clone deb'
	tied 'sudo modprobe simple-pt' selftests/full/packages.sh 'modprobe simple-pt'
	page kernel
	tied 'spt decode --source *' selftests/exerciser.sh 'spt decode --strict --show=insns --source'
	tied 'spt export *' selftests/full/kernel-views.sh 'spt export --format=lcov --symfs'
	tied 'spt report *' selftests/host/kernel-views.sh 'spt report --irqs-off --top 1'
	page kernel-crashes
	tied 'spt dump --vmcore /var/crash/*[0-9]' selftests/full/kdump.sh 'spt dump --vmcore'
	page module
	tied 'make module' scripts/lint 'make -s module'
	page testing
	tied 'scripts/test' .ci/run 'exec scripts/test'
	tied 'SPT_SEED=* scripts/test selftests/full/stress.sh' selftests/full/stress.sh SPT_STRESS_SECONDS
}

test_commands_that_cannot_run() {
	page installing
	excused 'sudo apt install *' 'DKMS would build for this machine; full/packages.sh unpacks the packages'
	page watching
	excused 'sudo systemctl enable --now spt-watch' 'no guest runs systemd'
	excused 'journalctl -u spt-watch' 'no guest runs systemd'
	page testing
	excused 'scripts/test --quick' 'it is what runs these tests'
	excused 'scripts/test --full' 'it is what runs these tests'
}

test_readme() {
	page README
	run 'spt record -- ls'
	run 'spt decode' '^# .* THREAD +NANOSEC +INSNS +FUNCTION' ' ls-[0-9]+ .* closedir\(\) \{' ' with 0 gaps'
}

test_getting_started() {
	page getting-started
	# shellcheck disable=SC2016 # Markdown
	sed -n '/^```c$/,/^```$/{/```/!p}' "$page" >shop.c
	run 'cc *'
	run 'spt record *'
	run 'spt report *' ' with 0 gaps'
	run 'spt explain *' '^price: 1,000 whole calls' 'the branch at shop.c:13 in price went the other way'
	run 'spt annotate *' ' 3 +24 .* 14 +cached'
	run 'spt decode *' ' usleep\(\) \{'
	run 'spt export *'
	expect_match shop.html '"fetch"'
}

test_recording() {
	page recording
	echo text >notes.txt
	run 'spt record -- gzip *'
	gunzip -c notes.txt.gz | cmp - notes.txt
	run 'spt decode' ' gzip-[0-9]+ .* write\(\)'
	page installing
	run 'spt info' '^software: works' '^emulator: works'
}

test_software() {
	page software
	echo text >notes.txt
	run 'spt record --source=software -- gzip *'
	run 'spt decode' ' gzip-[0-9]+ .*\[syscall: write = [0-9]+\]'
	cp "$PROGRAMS/server" .
	run 'spt record * ./server' '4 captures saved'
	run 'spt decode spt.data.1' 'wait_for_disk'
	tied 'sudo spt record * -p 4242 *' selftests/host/software-record.sh '-- sleep 0.2'
}

test_slow_calls_and_profiles() {
	page slow-calls
	cp "$PROGRAMS/latencies" .
	run 'spt record * ./latencies *'
	run 'spt explain handle' '^handle: 1,000 whole calls' 'in 10 calls: the branch .* went the other way' \
		'in 4 calls: the loop .* turned 399 times, not 3'
	run 'spt decode --function *' '\} /\* handle \*/'
	page profiles
	run 'spt report --top 3' ' 5,594 +grind '
}

test_crashes() {
	page crashes
	write_flaky
	cc -g -o flaky flaky.c
	ulimit -c 0
	STATUS=139 run 'spt record -- ./flaky'
	run 'spt decode --last 5 *' ' put\(\);  @ flaky.c:5' '\[SIGSEGV: 0 \[unknown\]: no code there\]'
	run 'spt decode * --show=branches *' ' jcc .* parse\+.* @ flaky.c:4' ' call\* .* dispatch\+.* => +0 '
}

test_gdb() {
	page gdb
	write_flaky
	cc -g -o flaky flaky.c
	ulimit -c 0
	STATUS=139 run 'spt record -- ./flaky'
	run 'spt gdb *' '^#0  (0x[0-9a-f]+ in )?dispatch \(word=<unavailable>\) at flaky.c:5' '^Breakpoint 1.*, parse .* at flaky.c:4'
}

test_diff() {
	page diff
	BRANCHY=$PROGRAMS/branchy branchy good.data 1 judge
	BRANCHY=$PROGRAMS/branchy branchy bad.data 9 judge
	STATUS=1 run 'spt diff *' 'The runs part in check at .*branchy.c:[0-9]+, after [0-9]+ equal branches'
}

test_source() {
	page source
	# shellcheck disable=SC2016 # Markdown
	sed -n '/^```c++$/,/^```$/{/^```/!p}' "$page" >sorter.cc
	run 'g++ *'
	run 'spt record -- ./sorter'
	run 'spt report --inline *' ' 1,000  shuffle  \[inlined, sorter.cc:4\]$'
	run 'spt explain handle' '^   reached from sorter.cc:8 in handle'
	run 'spt annotate shuffle' ' 5 +for \(int i' ' taken [0-9,]+ '
	page export
	run 'spt export --format=callgrind'
	run 'callgrind_annotate *' 'PROGRAM TOTALS' 'sorter.cc:main'
	page names
	excused 'export DEBUGINFOD_URLS=*' 'tests reach no network; host/debuginfod.sh has a server of its own'
}

test_code() {
	page code
	cp "$PROGRAMS/calls-static" server
	run 'spt record --no-code -- ./server'
	run 'spt decode --symfs /' ' main\(\) \{' ' with 0 gaps'
}

test_json() {
	page json
	branchy spt.data 1 judge
	run 'spt decode --json *' $'^[0-9]+\tjudge$'
}

test_raw_stream() {
	page decoding
	branchy spt.data 1 judge
	cp spt.data/*.trace firmware.pt
	cp "$BRANCHY" firmware.elf
	run 'spt decode --pt *' ' accept_value\(\) \{'
}

test_export() {
	page export
	write_tool
	run 'gcc -g *'
	run 'spt record -- ./tool'
	run 'spt export --format=lcov *'
	expect_match tool.info '^FNDA:100,rare$'
	run 'genhtml *' 'functions.*100.0%'
	run 'spt export --format=html'
	expect_match spt.html often
	run 'spt export --format=html --sources' 'holds the source of'
	run 'spt export --format=perfetto'
	expect_match spt.pftrace often
}

test_ntrace() {
	page ntrace
	cp "$PROGRAMS/riscv/branchy-static" app.elf
	cp app.elf riscv-program
	run 'spt record -- ./riscv-program'
	cp spt.data/*.trace dump.bin
	run 'spt decode --ntrace dump.bin *' ' main\(\)' ' with 0 gaps'
	"$TOOLS/gtrace-wrap" spt.data perf.data
	run 'spt report perf.data' ' 1 +main '
}

test_arm() {
	# shellcheck source=selftests/etm.sh
	. "$TOP/selftests/etm.sh"
	page arm
	build_arm 1
	encode_arm restarts framed context
	"$TOOLS/etm-wrap" bare perf.data
	mkdir copies
	cp bare copies
	excused 'perf record *' 'it needs CoreSight'
	run 'spt report perf.data *' ' 120 +play '
	run 'spt decode -C 1 *' ' \[001\] .* play\(\) \{'
	cp bare app.elf
	mv bare arm-program
	run 'spt record -- ./arm-program'
	cp spt.data/*.trace dump.bin
	run 'spt decode --etm dump.bin *' ' play\(\) \{' ' with 0 gaps'
}

# The encoder adds a kernel and firmware, which are gaps without their code.
test_sifive() {
	# shellcheck source=selftests/ntrace.sh
	. "$TOP/selftests/ntrace.sh"
	page ntrace
	build_bare 64 1
	"$TOOLS/ntrace-encode" bare log 1 history src sifive
	mv trace dump.rtd
	mv bare app.elf
	run 'spt decode --ntrace dump.rtd *' ' \[002\] .* play\(\) \{'
	expect_no_match "$said" 'settings .* look wrong|does not match'
}

run_tests
