#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt export, against gcov, genhtml, perf and protoc. page.sh has the web page, and full/export.sh
# the heavier readers.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/cases.sh
. "$TOP/selftests/cases.sh"
# shellcheck source=selftests/branchy.sh
. "$TOP/selftests/branchy.sh"

EXAMPLES=/usr/share/doc/zlib1g-dev/examples

# use_capture NUMBER SCENE...: records spt.data once for all tests.
use_capture() {
	[[ -d "$SHARED/$*" ]] || branchy "$SHARED/$*" "$@"
	cp -r "$SHARED/$*" spt.data
}

weight() {
	awk '{ sum += $NF } END { print sum + 0 }'
}

# Each of gcov's lines, functions and branches, in the words of a tracefile.
gcov_says() {
	gcov --branch-probabilities --json-format --stdout "$1" | jq -r '.files[0] |
		(.functions[] | "FN:\(.start_line),\(.name)", "FNDA:\(.execution_count),\(.name)"),
		(.lines[] | "DA:\(.line_number),\(.count)",
			"BRDA:\(.line_number),\(.branches[].count)")'
}

covered_lines() {
	sed -n 's/^DA:\([0-9]*\),[1-9].*/\1/p' "$1"
}

# expect_gcov_lines TRACEFILE SOURCE: they differ only in lines that one of the two cannot know:
# gcov has no closing brace after a return, and no instruction stands for a label or va_end().
expect_gcov_lines() {
	local line

	(($(covered_lines gcov | wc -l) > 80))
	{ diff <(covered_lines "$1") <(covered_lines gcov) || true; } | sed -n '/^[<>]/p' |
		while read -r side line; do
			echo "$side$(sed -n "${line}s/^ *//p" "$2")"
		done | sed -E '/^(<\}|>case Z_OK:|>va_end\(ap\);)$/d' >unequal
	expect_no_match unequal .
	grep '^FN' "$1" | grep -v '^FN[FH]' | sort >ours
	grep '^FN' gcov | sort >theirs
	expect_same ours theirs
}

# check_coverage PROGRAM ARGUMENT...: the run that gcov counts, and then one that is not instrumented.
check_coverage() {
	cp "$EXAMPLES/$1.c" .
	gcc -O0 -g --coverage -static -o "$1" "$1.c" -lz
	gcc -O0 -g -static -o plain "$1.c" -lz
	spt record --source=emulator -- "./$1" "${@:2}" >output
	gcov_says "$1.c" >gcov
	spt export --format=lcov -o same.info
	expect_gcov_lines same.info "$1.c"
	spt report --json | jq -r '"FNDA:\(.calls),\(.function)"' | sort >reported
	expect_equal "$(grep '^FNDA:[1-9]' gcov | sort | comm -23 - reported)" ''
	spt record --source=emulator -- ./plain "${@:2}" >output
	spt export --format=lcov >plain.info
	expect_gcov_lines plain.info "$1.c"
}

test_lcov_equals_gcov() {
	check_coverage enough 24 5 9
	# Neither says which way is which, and the compiler adds a few branches of its own.
	sed -n 's/^\(BRDA:[0-9]*\),0,[0-9]*,/\1,/p' plain.info | tr - 0 | sort >ours
	grep ^BRDA gcov | sort >theirs
	expect_equal "$(comm -13 ours theirs) $(comm -23 ours theirs | wc -l)" ' 6'
	grep ^DA plain.info | sort >ours
	grep ^DA gcov | sort >theirs
	expect_equal "$(comm -13 ours theirs | xargs)" "DA:220,$(sed -n 's/^FNDA:\(.*\),string_printf/\1/p' gcov)"

	genhtml --branch-coverage -o html plain.info >log
	expect_match log "lines.*\($(covered_lines plain.info | wc -l) of $(grep -c ^DA plain.info) lines\)"
	expect_match log "functions.*\($(grep -c '^FNDA:[1-9]' gcov) of $(grep -c ^FNDA gcov) functions\)"
	expect_match log "branches.*\($(grep -c '^BRDA.*,[1-9][0-9]*$' plain.info) of $(grep -c ^BRDA plain.info) branches\)"
}

test_lcov_with_code_that_never_ran() {
	gzip <"$EXAMPLES/gun.c" >input.gz
	check_coverage gun -t input.gz
	expect_match plain.info '^FNDA:0,lunpipe$'
	expect_match plain.info '^BRDA:.*,-$'
}

test_lcov_of_optimised_and_inlined_code() {
	local line

	line=$(line_of 'the runs part here')
	use_capture 9 judge names
	spt export --format=lcov >info
	expect_match info "^DA:$line,1$"
	expect_match info "^DA:$((line + 1)),1$"
	expect_match info "^DA:$((line + 3)),0$"
	expect_equal "$(sed -n "s/^BRDA:$line,.*,//p" info | sort | xargs)" '0 1'
	spt export --format=lcov --function reject_value >info
	expect_equal "$(grep '^FNDA:[1-9]' info | xargs)" 'FNDA:3,quick FNDA:1,reject_value'
}

test_lcov_paths_are_printable() {
	local name=$'a\e]0;b\a\r\xc2\x9b\xc3\xa9.c'

	echo 'int main(void) { return 0; }' >"$name"
	gcc -g -static -o program "$name"
	spt record --source=emulator -- ./program
	spt export --format=lcov >info
	expect_equal "$(sed -n 's,^SF:.*/,,p' info)" $'a?]0;b????\xc3\xa9.c'
}

test_lcov_needs_lines() {
	build_case "$TOP/selftests/cases/conditional.case"
	expect_status 1 spt export --format=lcov -o info
	expect_match err 'compile with -g'
	[[ ! -e info && ! -e info.partial ]]
}

test_folded() {
	use_capture 9 judge names
	spt export --format=folded >folded
	expect_equal "$(weight <folded)" "$(libipt_count spt.data)"
	expect_equal "$(grep -cE '^branchy-static(;[^;]+)+ [0-9]+$' folded)" "$(wc -l <folded)"
	expect_match folded ";main;scene_names;${COMMENT//;/:} [0-9]+$"
	expect_equal "$(spt export --format=folded --weight=calls --function judge | sort | xargs -d '\n')" \
		"$(printf 'branchy-static;judge%s\n' ' 1' ';reject_value 1' ';reject_value;quick 3' ';slow 1' | sort | xargs -d '\n')"
	expect_equal "$(spt export --format=folded --weight=time | weight)" \
		"$(spt report --json | jq 'select(.function == "_start").total_nanoseconds')"
	expect_equal "$(spt export --format=folded --depth 2 | weight)" "$(libipt_count spt.data)"
}

# Each line is one of the full export's, or else has the weight of all those that it stands for.
test_folded_merges_the_lightest() {
	local weight

	use_capture 9 judge names
	for weight in instructions calls; do
		spt export --format=folded --weight $weight --max-size none >all
		expect_status 0 spt export --format=folded --weight $weight --max-size 3K
		(($(wc -c <all) > 6000 && $(wc -c <out) <= 3072))
		expect_equal "$(weight <out)" "$(weight <all)"
		expect_equal "$(tr -d , <err | grep -o 'weight of [0-9]* of [0-9]*')" \
			"weight of $(grep -F '[merged]' out | weight) of $(weight <all)"
		expect_no_match <(grep -vxFf all out | grep -vF '[merged]') .
		[[ $weight == calls ]] || expect_equal "$(grep ';slow ' out)" "$(grep ';slow ' all)"
	done
	rm -r spt.data
	use_capture 200 deep
	damage_end spt.data
	expect_status 0 spt export --format=folded --max-size 1K
	expect_match out '\[merged\];\[gap: damaged stream\] 0$'
	expect_equal "$(weight <out)" "$(stat_value instructions)"
}

test_deep_stacks_keep_their_totals() {
	use_capture 1200 deep
	expect_status 0 spt export --format=folded
	expect_match err 'cut at 1000 names'
	expect_equal "$(weight <out)" "$(libipt_count spt.data)"
	expect_status 0 spt export --format=perfetto
	expect_match err 'dropped 9[0-9][0-9] calls more than 250 deep'
}

# Branches as perf itself finds them in the raw trace, but for those into and out of the kernel.
perf_branches() {
	"$TOOLS/perf-wrap" spt.data >raw.data
	perf script -i raw.data --itrace=b -F ip,addr | awk '$1 != 0 && $3 != 0 { print $1, $3 }'
}

# The stacks of a perf.data, with each one's oldest branch first.
stacked_branches() {
	perf script -i "$1" -F brstack |
		awk '{ for (i = NF; i; i--) { split($i, ends, "/"); print substr(ends[1], 3), substr(ends[2], 3) } }'
}

test_perf_has_each_branch_once() {
	use_capture 9 judge names
	perf_branches >theirs
	spt export --format=perf --period 32
	stacked_branches spt.perf >ours
	expect_same ours theirs

	spt export --format=perf --period 1 --stack 0 -o plain.perf
	perf script -i plain.perf -F ip,addr | awk '{ print $1, $3 }' >ours
	expect_same ours theirs

	spt export --format=perf
	expect_equal "$(perf script -i spt.perf -F period | weight)" "$(wc -l <theirs)"
	# Every sample but the first repeats one branch of the sample before it.
	expect_equal "$(stacked_branches spt.perf | wc -l)" $((($(wc -l <theirs) * 32 - 1) / 31))
	expect_equal "$(spt export --format=folded spt.perf | weight)" "$(wc -l <theirs)"
	expect_status 1 spt export --format=html spt.perf
	expect_match err 'only --format=folded'
}

# How often each function branches to each, by perf's own reading of the symbols.
count_edges() {
	perf script -i spt.perf -F brstacksym | tr -s ' ' '\n' | sed 's/+0x[0-9a-f]*//g' |
		awk -F/ 'NF { print $1, $2 }' | sort | uniq -c
}

test_perf_knows_threads_and_symbols() {
	BRANCHY=$PROGRAMS/branchy branchy spt.data 9 threads
	spt export --format=perf --period 32
	perf report -i spt.perf --stdio -n --no-branch-stack -s comm,dso >shares 2>err
	expect_no_match err .
	expect_match shares ' branchy +libc.so.6'
	count_edges >edges
	expect_match edges ' 6 reject_value quick$'
	expect_match edges " $((3 * 19999)) slow slow$"
	expect_equal "$(perf script -i spt.perf -F tid | sort -u | wc -l)" 4
}

test_riscv() {
	local line

	line=$(line_of 'the runs part here')
	BRANCHY=$PROGRAMS/riscv/branchy-static branchy spt.data 9 judge
	spt export --format=perf --period 32
	expect_match <(perf report -i spt.perf --header-only) 'arch : riscv64'
	count_edges >edges
	expect_match edges ' 1 judge reject_value$'
	expect_match edges ' 19999 slow slow$'
	expect_equal "$(spt export --format=folded | weight)" "$(stat_value instructions)"
	spt export --format=lcov >info
	expect_match info "^DA:$((line + 1)),1$"
	expect_match info "^DA:$((line + 3)),0$"
	expect_equal "$(sed -n "s/^BRDA:$line,.*,//p" info | sort | xargs)" '0 1'
}

# The events of a Perfetto trace as protoc finds them: "time type track name-or-id argument=value...".
events_of() {
	protoc --decode_raw <"$1" | awk '
		/^  8: / { line = $2 }
		/^  12 \{/ { interned = 1 }
		interned && /^      1: / { id = $2 }
		interned && /^      2: / { name[id] = substr($0, 10) }
		line != "" && /^    (9|11): / { line = line " " $2 }
		line != "" && /^    10: / { line = line " " name[$2] }
		line != "" && /^    23: / { line = line " " substr($0, 9) }
		line != "" && /^      1: / { line = line " " $2 "=" }
		line != "" && /^      [36]: / { line = line substr($0, 10) }
		/^\}/ { if (line != "") print line; line = ""; interned = 0 }'
}

test_perfetto() {
	use_capture 9 judge names
	spt export --format=perfetto
	events_of spt.pftrace >events
	expect_equal "$(grep -c '^[0-9]* 1 ' events)" "$(grep -c '^[0-9]* 2 ' events)"
	expect_equal "$(grep -c ' 1 .* "quick"' events)" 3
	expect_match events " 2 [0-9]+ 1=$(libipt_count spt.data) "
	grep -qF "\"$CLOSING_TAG\"" events
	spt export --format=perfetto -j1 -o - | cmp - spt.pftrace
}

# Many short calls and three slow ones: a capped export keeps the slow ones, and the totals.
test_perfetto_drops_the_shortest() {
	local kept all

	use_capture 200000 calls
	expect_status 0 spt export --format=perfetto --max-size 8K
	(($(wc -c <spt.pftrace) <= 8192))
	events_of spt.pftrace >events
	expect_equal "$(grep -c ' 1 .* "slow"' events)" 3
	expect_match events " 2 [0-9]+ 1=[0-9]+ 2=200003$"
	kept=$(grep -c '^[0-9]* 1 ' events)
	all=$(sed -n 's/.*"decoded 100.0%.* 2=\([0-9]*\) 3=.*/\1/p' events)
	expect_match err "dropped the $((all - kept)) shortest of $all calls"
	expect_match events " 1=$(libipt_count spt.data) 2=$all 3=$((all - kept)) 4=0$"

	expect_status 1 spt export --format=perfetto --max-size 100
	expect_match err 'alone take [0-9]+ bytes; raise --max-size'
}

# With room for all, the calls that were held back come out as those that were not.
test_perfetto_with_room_for_all() {
	use_capture 9 judge names
	spt export --format=perfetto --max-size none -o streamed
	spt export --format=perfetto --max-size 1M -o held
	events_of streamed >ours
	events_of held | sed '/^[0-9]* 2 /s/ 2=[0-9]*//' >theirs
	expect_same ours theirs
	expect_status 0 spt export --format=perfetto --max-size $(($(wc -c <held) / 16))
	(($(wc -c <spt.pftrace) * 16 <= $(wc -c <held) && $(wc -c <spt.pftrace) * 24 > $(wc -c <held)))
}

test_perfetto_events_and_notes() {
	local pid tid

	use_capture 9 judge names
	read -r _ _ pid tid _ <spt.data/sideband
	sed -i 's/ cpu=-1 / cpu=0 /' spt.data/manifest
	echo "switch time=0 cpu=0 $pid $tid" >>spt.data/sideband
	cat >spt.data/events <<-EOF
		event time=20000 cpu=0 $tid name=marker text=hello%20there
		event time=30000 cpu=1 tid=7 comm=other name=sched:sched_wakeup text=pid=8
	EOF
	spt export --format=perfetto
	events_of spt.pftrace | grep '^[0-9]* 3' >events
	expect_match events '^1999. 3 [0-9] "marker" 5="hello there"$'
	expect_match events '^2999. 3 [0-9] "sched:sched_wakeup" 5="other-7: pid=8"$'
	rm -r spt.data
	build_case "$TOP/selftests/cases/ptwrite.case"
	expect_status 0 spt export --format=perfetto
	expect_match err 'each nanosecond stands for one of its instructions'
	expect_match <(events_of spt.pftrace) '^2 3 [0-9]+ "ptwrite" 5="0xcafe"$'
}

# A gap 200 calls deep leaves the outer frames standing, and shows in every export and under every
# filter.
test_no_gap_is_hidden() {
	local filter format

	use_capture 200 deep
	damage_end spt.data
	spt export --format=folded >folded
	expect_match folded ';main;scene_deep(;descend){200};slow;\[gap: damaged stream\] 0$'
	expect_equal "$(weight <folded)" "$(stat_value instructions)"
	spt export --format=perfetto
	expect_equal "$(events_of spt.pftrace | grep -c ' 10=1$')" $((200 + 6))
	for filter in --depth=6 --function=strtol '--comm=branchy*' --time=,1; do
		for format in folded lcov html perf perfetto; do
			[[ $format$filter != lcov--function=* ]] || continue
			expect_status 1 spt export --strict --format=$format "$filter" -o $format
			expect_match err 'decoded [89].\..% .* with 1 gap'
		done
		expect_match folded '\[gap: damaged stream\] 0$'
		expect_match lcov '^# 1 gap: damaged stream'
		expect_match html '"gap: damaged stream"'
		expect_match perfetto 'gap: damaged stream'
		expect_equal "$(spt stat perf 2>&1 | grep -c 'lost 1 sample')" 1
	done
	expect_match <(perf script -i perf --show-lost-events -F event) 'PERF_RECORD_LOST lost 1'
}

test_raw_streams() {
	local format

	build_case "$TOP/selftests/cases/return-compressed.case"
	for format in folded html perfetto perf; do
		spt export --format=$format --pt spt.data/case.trace --elf program -o $format
	done
	expect_equal "$(weight <folded)" "$(libipt_count spt.data)"
	expect_match <(perf script -i perf --no-demangle -F brstacksym) '[a-z]\+0x0/[a-z]\+0x0/'
	expect_status 1 spt export --format=folded --weight=time
	expect_match err 'has no times'
}

test_output_is_never_lost() {
	use_capture 9 judge names
	echo old >'my page'
	expect_status 1 spt export --format=html --comm nobody -o 'my page'
	expect_equal "$(<'my page')" old
	(
		trap '' XFSZ
		ulimit -f 8
		expect_status 1 spt export --format=html -o 'my page'
		expect_match err 'cannot write my page: File too large'
		expect_status 1 spt export --format=perf -o 'my page'
	)
	expect_equal "$(echo my*) $(<'my page')" 'my page old'
	expect_status 1 spt export --format=folded -o /dev/full
	expect_match err 'cannot write /dev/full: No space'
	expect_status 1 spt export --format=folded -o missing/file
	expect_match err 'cannot write missing/file: No such file'
	expect_status 1 spt export --format=folded -o spt.data/*.trace
	expect_match err 'is being read'
	spt export --format=perf -o - 2>err | cat >piped && fail "perf.data went into a pipe"
	expect_match err 'not seekable'
}

test_usage() {
	expect_status 2 spt export
	expect_match err 'give --format=html, perfetto, folded, callgrind, lcov or perf'
	expect_status 2 spt export --format=svg
	expect_status 2 spt export --format=lcov --max-size 1M
	expect_match err '--max-size does not go with --format=lcov'
	expect_status 2 spt export --format=perf --period 0
	expect_status 2 spt export --format=perf --stack 1025
	expect_status 2 spt export --format=folded --weight=cycles
}

run_tests
