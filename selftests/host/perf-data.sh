#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# perf.data as input. perf itself makes the files, and says what is in them.
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/traces.sh
. "$TOP/selftests/traces.sh"

export PERF_BUILDID_DIR=$SHARED/cache
PROGRAM=$SHARED/nesting-load
RECORD=(perf --buildid-dir "$PERF_BUILDID_DIR" record -q --no-bpf-event -g -F 5000)

# Sets $data to a recording that all tests share.
sampled() {
	data=$SHARED/perf.data
	[[ ! -e $data ]] || return 0
	cp "$PROGRAMS/nesting-load" "$PROGRAM"
	"${RECORD[@]}" -e cpu-clock:u,page-faults/period=1/u --sample-cpu -o "$data" "$PROGRAM"
}

# Both print "TID EVENT PERIOD ADDRESS" for each sample.
their_samples() {
	perf script -G -F tid,event,period,ip "$@" | awk '{ sub(/:$/, "", $3); print $1, $3, $2, $4 }'
}

our_samples() {
	spt decode "$@" | awk '/^ / { n = $2 ~ /^\[/; sub(/.*-/, "", $(2 + n)); print $(2 + n), $(4 + n), $(3 + n), $(5 + n) }'
}

# expect_same_samples FILE: as on standard input. Each thread's come in the same order.
expect_same_samples() {
	sort -sk1,1 >theirs
	our_samples - < <(cat "$1") | sort -sk1,1 >ours
	expect_same ours theirs
	expect_equal "$(stat_value samples "$1")" "$(wc -l <theirs)"
}

test_samples() {
	sampled
	their_samples -i "$data" | expect_same_samples "$data"
	spt decode --show=ips "$data" | sort >ips
	cut -d' ' -f4 theirs | sort | expect_same ips -
}

test_times_and_cpus() {
	sampled
	perf script -i "$data" -G --ns --reltime -F time,cpu | awk '{ print $2 + 0, $1 }' | sort >theirs
	spt decode "$data" | awk '/^ / { print $1 + 0, $2 }' >ordered
	sort -gcsk1,1 ordered
	sort ordered | expect_same theirs -
}

test_symbols_and_call_chains() {
	sampled
	perf script -i "$data" -F ip,sym,symoff,dso --no-inline |
		awk -v file="($PROGRAM)" '$NF == file && $2 ~ /^(spin|work|descend|leave|in_thread)\+/ {
			sub(/\+0x0$/, "", $2); print $2 }' | sort | uniq -c >theirs
	spt decode "$data" >listing
	awk -v file="($PROGRAM)" '$NF == file && $(NF - 1) ~ /^(spin|work|descend|leave|in_thread)(\+|$)/ {
		print $(NF - 1) }' listing | sort | uniq -c >ours
	# perf takes the address after a last call for the start of the next function.
	grep -v ' \(descend\|in_thread\|leave\|work\)$' theirs >inner || true
	grep -v ' \(descend\|in_thread\|leave\|work\)$' ours | expect_same inner -
	awk '{ printf /^\t/ ? "<" : "\n"; sub(/\+.*/, "", $(NF - 1)); printf "%s", $(NF - 1) }' listing >chains
	expect_match chains '^spin<work<descend<descend<descend<main<'
	expect_match chains '^spin<work<leave<in_child<main<'
	expect_match chains '^spin<work<in_thread<'
	expect_match listing ' helper-[0-9]+ .* spin\+'
	spt decode --source "$data" >listing
	expect_match listing $'^\t.* in_child\\+.*nesting-load.c:'"$(grep -n $'^\tleave();' "$TOP/selftests/programs/nesting-load.c" | cut -d: -f1)\$"
}

# A sample may also fall in a BPF program or a trampoline, which neither need know.
in_kernel_text() {
	awk 'FILENAME != "-" { if ($3 ~ /^_[se]text$/) edge[$3] = $1; next }
		$1 "" >= edge["_stext"] && $1 "" < edge["_etext"]' /proc/kallsyms - | sort
}

test_kernel_symbols() {
	grep -qE '^0*[1-9a-f][0-9a-f]* T _stext' /proc/kallsyms || skip "the kernel's addresses are hidden"
	"${RECORD[@]}" -N -e cpu-clock:k dd if=/dev/zero of=/dev/null bs=64 count=50000 status=none
	# Of several names for one function, each may choose another.
	perf script -G -F ip,sym,symoff | awk '{ sub(/.*\+/, "", $2); print $1, $2 }' | in_kernel_text >theirs
	spt decode perf.data >listing
	awk '/^ / { print $(NF - 2), sub(/.*\+/, "", $(NF - 1)) ? $(NF - 1) : "0x0" }' listing |
		in_kernel_text >ours
	expect_same ours theirs
	expect_match listing $'^\t.* (vfs|ksys)_(read|write)\\+0x[0-9a-f]+ \\(\\[kernel\\]\\)'
}

test_piped() {
	"${RECORD[@]}" -e cpu-clock:u,page-faults:u -o - "$PROGRAMS/nesting-load" >piped
	their_samples -i - <piped >listed
	expect_same_samples piped <listed
}

test_compressed() {
	"${RECORD[@]}" -z -e cpu-clock:u "$PROGRAMS/nesting-load"
	perf report --stats >stats
	expect_match stats 'COMPRESSED events'
	their_samples | expect_same_samples perf.data
}

# members NAME...: of each line of JSON.
members() {
	local name line values

	while read -r line; do
		values=()
		for name; do
			[[ $line =~ \"$name\":\"?([^\",}]*) ]] && values+=("${BASH_REMATCH[1]}")
		done
		echo "${values[*]}"
	done
}

# cpu_clock OPTION...: the rows of spt's report for that event.
cpu_clock() {
	spt report --json "$@" "$data" | grep -F '"event":"cpu-clock'
}

# their_report OPTION...: the rows of perf's, with commas between the columns.
their_report() {
	perf report -i "$data" --stdio -g none -t , "$@" 2>/dev/null |
		awk '/^# Samples:/ { wanted = /cpu-clock/ } wanted && /^ *[0-9]/' | tr -d ' %' | sed 's/\[\.\]//'
}

test_report() {
	local name self total

	sampled
	their_report --children --sort symbol -n >theirs
	spt report "$data" | awk '/^# .* samples? of/ { wanted = /cpu-clock/ } wanted' | tr -d % >ours
	for name in spin work descend in_thread; do
		read -r self total < <(awk -v name=$name '$5 == name { print $1, $2 }' ours)
		expect_match theirs "^$total,$self,[0-9]+,$name(,|\$)"
	done
	cpu_clock | members function self_samples total_samples >rows
	expect_match rows "^spin $(awk -F, '$4 == "spin" { print $3, $3 }' theirs)\$"
	# Recursion counts once.
	expect_match rows "^descend [0-9]+ $(spt decode --function descend "$data" | grep -c ' cpu-clock')\$"
}

test_report_by_thread_and_library() {
	sampled
	their_report --no-children --sort pid -n | awk -F '[,:]' '{ sum[$3] += $2 } END { for (tid in sum) print tid, sum[tid] }' | sort >theirs
	cpu_clock --by thread | members tid self_samples | sort >ours
	expect_same ours theirs
	their_report --no-children --sort dso -n >theirs
	cpu_clock --by library | members library self_samples >ours
	expect_match ours "^$PROGRAM $(awk -F, '$3 == "nesting-load" { print $2 }' theirs)\$"
	cpu_clock --by line --top 1 | members function file >ours
	expect_match ours '^spin .*nesting-load.c$'
}

test_report_paths_and_filters() {
	local range

	sampled
	# A sample in a function without a frame adds a small row, whose chain lacks the caller.
	expect_equal "$(cpu_clock --callers work --sort total --top 3 | members function | sort | xargs)" \
		"descend in_thread leave"
	expect_equal "$(cpu_clock --callees leave --sort total --top 1 | members function)" work
	cpu_clock --tree --function in_child --depth 3 | members depth function >tree
	expect_equal "$(head -3 tree | xargs)" "0 in_child 1 leave 2 work"
	expect_no_match tree '^3'
	cpu_clock --comm helper | members function >names
	expect_match names '^in_thread$'
	expect_no_match names '^descend$'
	expect_equal "$(stat_value samples --comm helper "$data")" "$(perf script -i "$data" -G -F comm --comms helper | wc -l)"
	# The program may have waited for a CPU at any time, so its samples choose the range.
	spt decode "$data" | awk '/^ / { print $1 }' >instants
	range=$(sed -n '50p;150p' instants | paste -sd,)
	expect_equal "$(stat_value samples --time "$range" "$data")" \
		"$(awk -v from="${range%,*}" -v to="${range#*,}" '$1 >= from && $1 < to' instants | wc -l)"

	expect_status 1 spt report --callers absent "$data"
	expect_match err "no function 'absent' ran"
	expect_status 1 spt report --function absent "$data"
	expect_match err 'none of the [0-9]+ samples in .* passes the filters'
	expect_status 1 spt report --sort calls "$data"
	expect_match err 'sort by self or total'
	expect_status 1 spt explain spin "$data"
	expect_match err 'has samples but no trace'
	expect_status 1 spt packets "$data"
	expect_match err 'has samples but no trace'
}

test_only_the_right_build_is_used() {
	sampled
	mv "$PROGRAM" right
	trap 'mv -f right "$PROGRAM"' EXIT
	cp "$PROGRAMS/calls" "$PROGRAM"
	expect_status 0 spt report "$data"
	expect_match out ' spin '
	PERF_BUILDID_DIR=/nowhere expect_status 0 spt report "$data"
	expect_match err "warning: $PROGRAM here is not the build that ran"
	expect_match out '\[unknown\]  \[nesting-load\]'
	mkdir folder
	cp right folder/nesting-load
	PERF_BUILDID_DIR=/nowhere expect_status 0 spt report --symfs folder "$data"
	expect_match out ' spin '
}

test_file_without_a_build_id_may_be_another() {
	cp "$PROGRAMS/nesting-load" program
	"${RECORD[@]}" -B -e cpu-clock:u -o data ./program
	expect_status 0 spt report data
	expect_no_match err warning
	LC_ALL=C sed "s/$(uname -n)\x00/$(uname -n | tr -c '\n' _)\x00/" data >foreign
	expect_status 0 spt report foreign
	expect_match err 'warning: foreign is from the machine _+ and has no build ID'
	touch -d tomorrow program
	expect_status 0 spt report data
	expect_match err 'warning: .*/program changed after data was written'
}

test_mappings_without_times_that_replace_each_other() {
	random_capture 0 1000
	"$TOOLS/perf-wrap" spt.data >data
	expect_status 0 spt stat data
	expect_no_match err warning
	sed -n '2s/address=[^ ]*/address=0x400000/p' spt.data/sideband >overlap
	cat overlap >>spt.data/sideband
	"$TOOLS/perf-wrap" spt.data >data
	spt stat data >out 2>err || true
	expect_match err 'warning: process 100 mapped .* at 0x400000 in the place of other code'
}

# with_setting INDEX VALUE: changes one of the words that follow Intel PT's number and its PMU's.
with_setting() {
	perl -0777 -pe "substr(\$_, index(\$_, pack 'Q4', 1, 8, 0, 1) + 16 + 8 * $1, 8) = pack 'Q', $2" data
}

test_threads_that_cannot_be_told_apart() {
	random_capture 0 1000
	"$TOOLS/perf-wrap" spt.data >data
	with_setting 6 1 >changed
	expect_status 0 spt stat changed
	expect_match err 'warning: changed has its context switches as tracepoints'
	with_setting 8 1 >changed
	spt stat changed >out 2>err || true
	expect_match err "warning: .* so each CPU's goes to the last thread there"
}

test_trace_in_pieces() {
	random_capture 64 100000
	"$TOOLS/perf-wrap" spt.data 1001 >'odd name'
	spt decode --strict --show=ips 'odd name' | expect_same ran -
	spt decode --strict --show=ips - < <(cat 'odd name') | expect_same ran -
	mkdir folder
	cp 'odd name' folder/data
	expect_equal "$(stat_value instructions --stream thread-100 folder)" "$(wc -l <ran)"
	expect_equal "$(stat_value samples folder)" 0
	expect_status 1 spt decode --show=samples folder
	expect_match err 'folder has no samples'

	head -c 50000 'odd name' >half
	expect_status 1 spt decode --show=ips half
	expect_match err 'half is truncated: it has [0-9]+ of its [0-9]+ bytes'
	(($(wc -l <out) > $(wc -l <ran) / 3))
	head -n "$(wc -l <out)" ran | expect_same out -
}

test_killed_perf() {
	sampled
	perf report -i "$data" --header-only >header
	head -c "$(awk '/feat offset/ { print $NF }' header)" "$data" >killed
	dd if=/dev/zero of=killed bs=1 seek=48 count=8 conv=notrunc status=none
	expect_status 0 spt stat killed
	expect_match err 'killed is from a recording that did not finish'
	expect_match out "^samples $(stat_value samples "$data")\$"
}

refused() {
	expect_status 1 spt stat "${@:2}"
	expect_match err "$1"
}

test_refusals() {
	printf '2ELIFREP\0\0\0\0\0\0\0\150' >swapped
	refused 'swapped is from a big-endian machine' swapped
	printf 'PERFFILE%104s' '' >ancient
	refused 'ancient is in the format of perf before' ancient
	printf 'PERFILE2\150\0' >short
	refused 'short: its header is truncated' short
	printf 'PERFILE2\20\0\0\0\0\0\0\0' >bare
	refused 'bare lists no events' bare
	refused 'bare has its own sideband' --sideband bare bare
	refused 'stdin is empty' - </dev/null
	refused 'stdin is not perf.data' - < <(yes)
	TMPDIR=/nowhere refused 'cannot keep stdin in /nowhere: .*TMPDIR' - < <(cat bare)
	cp bare perf.data
	refused 'name perf.data to read that'
}

needs_corpus() {
	corpus=${SPT_CORPUS:-}/perf
	[[ -e $corpus/INDEX.tsv ]] || skip "SPT_CORPUS has no perf/INDEX.tsv"
}

test_corpus_counts() {
	local file samples status

	needs_corpus
	while read -r file samples _; do
		status=$((samples ? 0 : 1))
		expect_status $status spt stat "$corpus/$file"
		expect_match out "^samples $samples\$"
		expect_status $status spt decode --show=samples - < <(cat "$corpus/$file")
		expect_equal "$file $(grep -c '^ ' out)" "$file $samples"
		expect_status $status spt report --samples "$corpus/$file"
	done < <(tail -n +2 "$corpus/INDEX.tsv")
	expect_status 1 spt stat "$corpus/simpleperf-etm-perf_etm.data"
	expect_match err 'no code at this address, in /data/local/tmp/etm_test_loop'
}

test_corpus_branch_stacks() {
	local file

	needs_corpus
	for file in "$corpus"/quipper-perf.data.{branch-4.14,raw_callgraph_branch-3.4}; do
		perf script -f -i "$file" -F brstack 2>/dev/null | tr -s ' ' '\n' |
			awk -F '[/]' 'NF > 2 && $1 $2 != "0x00x0" { print substr($1, 3), substr($2, 3), $3 == "M" }' >theirs
		spt decode --show=branches "$file" 2>/dev/null | awk '/ => / { print $1, $4, /mispredicted/ }' >ours
		expect_same ours theirs
	done
}

test_corpus_packets() {
	local file kind

	needs_corpus
	file=$corpus/quipper-perf.data.intel_pt-4.14
	perf report -f -D -i "$file" >dump 2>/dev/null
	spt packets --count "$file" >counts 2>/dev/null
	for kind in psb tip tip.pge tip.pgd fup mtc tsc; do
		expect_match counts "^$kind $(grep -acE "^\. .* ${kind^^}( |\$)" dump)\$"
	done
}

run_tests
