#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# spt report, against QEMU's log of what ran and against the program's own record.
# shellcheck disable=SC2094 # "record" is both a function and a file
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/emulator.sh
. "$TOP/selftests/emulator.sh"

PROGRAM=$PROGRAMS/stacks-static

# Leaves "ran": how often each instruction of the program's own functions ran, by QEMU's log, as
# "ADDRESS COUNT FUNCTION FILE:LINE".
use_recording() {
	if mkdir "$SHARED/recording" 2>/dev/null; then
		(
			cd "$SHARED/recording"
			QEMU_LOG=$QEMU_EVENTS QEMU_LOG_FILENAME=log single_stepped \
				record -- "$PROGRAM" returns 25 >record
			logged_ips log >ips
			sort ips | uniq -c | awk '{ print $2, $1 }' >counts
			cut -d' ' -f1 counts | addr2line -sfie "$PROGRAM" -a | awk '
				/^0x/ { if (NR > 1) print outer, line; n = 0; next }
				++n == 2 { line = $1 }
				n % 2 { outer = $1 }
				END { print outer, line }' | paste -d' ' counts - | grep ' f_' >ran
		)
	fi
	ln -s "$SHARED/recording"/* .
}

# own FIELDS [OPTION]...: those fields of the rows of the program's own functions.
own() {
	spt report --json "${@:2}" | jq -r "select(.function | startswith(\"f_\")) | [$1] | join(\" \")" | sort
}

test_self_instructions_and_calls() {
	use_recording
	nm "$PROGRAM" | sed -n 's/^0*\(.*\) T f_[a-z]*$/\1/p' >entries
	awk 'NR == FNR { entry[$1]; next }
		{ self[$3] += $2; if ($1 in entry) calls[$3] = $2 }
		END { for (name in self) print name, calls[name], self[name] }' entries ran | sort >expected
	own '.function, .calls, .self_instructions' >got
	expect_same got expected
	expect_equal "$(spt report --json | jq -s 'map(.self_instructions) | add')" "$(wc -l <ips)"
}

# f_rounds() calls nothing but f_guard(), which also calls itself through others.
test_recursion_counts_once() {
	use_recording
	spt report --json | jq -es 'INDEX(.function) | .f_guard.calls > 25 and
		.f_guard.total_instructions == .f_rounds.total_instructions - .f_rounds.self_instructions and
		.f_guard.total_nanoseconds <= .f_rounds.total_nanoseconds'
	expect_equal "$(own .total_instructions --function f_step --top 1 --sort total)" \
		"$(stat_value instructions --function f_step)"
}

test_lines() {
	use_recording
	awk '$4 ~ /^stacks.cc/ { self[$3 " " $4] += $2 } END { for (key in self) print key, self[key] }' \
		ran | sort >expected
	own '.function, (.file // "" | sub(".*/"; "")) + ":\(.line)", .self_instructions' --by line |
		grep stacks.cc >got
	expect_same got expected
}

test_lines_of_one_block_share_its_time() {
	gcc -g -o shares -xc - <<-'EOF'
		int main(void)
		{
			for (volatile int i = 0, sum = 0; i < 10000; i++)
				sum += i;
		}
	EOF
	record -- ./shares
	spt report --json --by line --function main | jq -es 'map(select(.calls >= 10000)) | length == 2 and
		all(.self_nanoseconds > .self_instructions / 4)'
}

# The record has the path of each call of f_probe().
test_tree_and_callers() {
	use_recording
	spt report --tree --min-percent 0 --function f_rounds --json | jq -r '"\(.depth) \(.function) \(.calls)"' |
		awk '{ path[$1] = ($1 ? path[$1 - 1] " " : "") $2 }
			$2 == "f_probe" { print $3, path[$1 - 1] }' | sort >got
	cut -d' ' -f2- record | sort | uniq -c | awk '{ $1 = $1; print }' | sort >expected
	expect_same got expected

	awk '{ calls[$NF]++ } END { for (name in calls) print name, calls[name] }' record | sort >expected
	own '.function, .calls' --callers f_probe >got
	expect_same got expected
	expect_equal "$(own '.function, .calls' --callees f_bottom)" 'f_probe 25'
	expect_equal "$(own '.function, .calls' --callees f_rounds)" 'f_guard 25'
	(($(spt report --tree --min-percent 50 | wc -l) < 12))
}

test_threads_and_libraries() {
	record -- sh -c "$PROGRAMS/stacks-dynamic returns 3 >record; true"
	spt report --json --by thread >threads
	expect_equal "$(jq -r .comm threads | sort | xargs)" 'sh sh stacks-dynamic'
	expect_equal "$(jq 'select(.comm != "sh") | .total_instructions' threads)" \
		"$(stat_value instructions --comm stacks-dynamic)"
	spt report --json | jq -sc 'group_by(.library)[] | [.[0].library, (map(.self_instructions) | add)]' |
		sort >expected
	spt report --json --by library | jq -c '[.library, .self_instructions]' | sort >got
	expect_same got expected
	expect_match got 'libc\.so\.6'
}

test_a_thread_has_its_last_name() {
	echo 'int prctl(int, ...); int main(void) { return prctl(15, "renamed"); }' |
		gcc -static -o program -xc -
	record -- ./program
	expect_equal "$(spt report --json --by thread | jq -r .comm)" renamed
}

test_lines_without_symbols() {
	strip -o stripped "$PROGRAM"
	record -- ./stripped returns 1 >record
	spt report --json | jq -r .function | sort -u >functions
	spt report --json --by line | jq -r .function | sort -u >rows
	[[ -s rows ]]
	# The few instructions that the unwind tables leave out have a row for their file.
	expect_equal "$(comm -13 functions rows)" stripped
}

# The plain profile has a loop of its own over cached paths. The call trace goes block by block.
test_cached_paths_and_steps_agree() {
	local scene

	for scene in 'dynamic throws 20' 'thunks siglongjmps 100' 'dynamic coroutines 100'; do
		# shellcheck disable=SC2086
		record --timing=cyc -- "$PROGRAMS"/stacks-$scene >record
		spt report --json >quick
		spt report --json --depth 1000 -j1 >careful
		expect_same quick careful
		spt decode | awk '/\/\* f_probe \*\// { calls++; time += $4; count += $6 }
			END { print calls, time, count }' >listed
		jq -r 'select(.function == "f_probe") | "\(.calls) \(.total_nanoseconds) \(.total_instructions)"' \
			quick | diff - listed
	done
}

test_table() {
	use_recording
	spt report --top 3 --sort calls >table
	expect_match table "^# [0-9,]+ instructions in .* of emulated time .*; 100.0% decoded, 0 gaps$"
	expect_equal "$(grep -c '^ *[0-9.]*% ' table)" 3
	expect_match table '^# and [0-9]+ more$'
	expect_equal "$(awk '!/^#/ { gsub(/,/, ""); print $8 }' table | xargs)" \
		"$(spt report --json | jq -s 'map(.calls) | sort | reverse | .[:3][]' | xargs)"
}

test_names_stay_text() {
	objcopy --redefine-sym $'f_probe=a"\\\e[2J\xed\xa0\x80z' "$PROGRAM" odd
	record -- ./odd returns 1 >record
	expect_equal "$(spt report --json | jq -r 'select(.function | startswith("a\"")) | .function')" \
		'a"\?[2J???z'
	spt report >table
	expect_no_match table $'\e'
}

test_refusals() {
	use_recording
	expect_status 2 spt report --by colour
	expect_match err "--by takes function, thread, library or line, not 'colour'"
	expect_status 2 spt report --tree --by line
	expect_status 2 spt report --tree --sort calls
	expect_status 2 spt report --min-percent 101
	expect_status 1 spt report --callers probe
	expect_match err "no function 'probe' ran; these did: 'f_probe'"
}

# Blocks are numbered as the threads find them, so the order in which two rows were made means nothing.
test_equal_costs_of_one_name_have_a_fixed_order() {
	local first

	echo 'static void twin(void) { asm(".rept 10; nop; .endr"); }
		void once(void) { twin(); }' >once.c
	echo 'static void twin(void) { }
		void often(void) { for (int i = 0; i < 3; i++) twin(); }' >often.c
	for first in 'once(), often()' 'often(), once()'; do
		echo "void once(void), often(void); int main(void) { $first; }" >main.c
		gcc -static -o twins main.c once.c often.c
		record -- ./twins
		expect_equal "$(spt report --json --by line |
			jq 'select(.function == "twin") | .self_instructions, .calls' | xargs)" "15 3 15 1"
	done
}

run_tests
