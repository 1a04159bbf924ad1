# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
#
# For tests of times under the emulator, which runs an instruction a nanosecond. After lib.sh.

# expect_self_times LABEL [OPTION]...: each row with 1% of the instructions is within 10% of them.
expect_self_times() {
	local count worst name

	spt report --json "${@:2}" | jq -rs '(map(.self_instructions) | add) as $all |
		map(select(.self_instructions * 100 >= $all) |
			[(.self_nanoseconds / .self_instructions - 1 | fabs * 1e5 | round / 1e3), .function]) |
		"\(length) \(max | join(" "))"' >errors
	read -r count worst name <errors
	echo "# $1: of $count rows, the worst is $worst% off" >>"$SHARED/notes"
	((count > 0 && ${worst%.*} < 10)) || fail "$1: $name is $worst% off"
}

# The packets' own times at which tracing is turned on.
enable_times() {
	spt decode --show=branches --tsc "$@" | awk '/ start +0 / { print $1 }'
}

# expect_emulators_clock LABEL [INSTRUCTIONS]: looks at so many of each thread. The emulator states its
# clock whenever a thread leaves the kernel, and from there on the instructions count it.
expect_emulators_clock() {
	local stream origin instants wrong worst

	origin=$(spt packets --stream "$(streams | head -1)" | grep -m1 -oP '(tsc |time=)\K\w+' || :)
	for stream in $(streams); do
		enable_times --stream "$stream" >enables
		awk -v origin=$((origin)) -v limit="${2:-0}" '
			function end_block() {
				off = time > clock ? time - clock : clock - time
				worst = pending && off > worst ? off : worst
				wrong += pending && off
				count += pending
				pending = 0
			}
			/^#/ { next }
			{ now = $1; sub(/\./, "", now); now += origin }
			/]$/ || now != time { end_block() }
			/\[trace on]$/ { getline clock <"enables"; clock += 0 }
			!/]$/ { clock++; time = now; pending = 1 }
			NR == limit { exit }
			END { print count + 0, wrong + 0, worst + 0 }' <(spt decode --show=insns --stream "$stream")
	done | awk '{ count += $1; wrong += $2; worst = $3 > worst ? $3 : worst }
		END { print count, wrong, worst + 0 }' >result
	read -r instants wrong worst <result
	echo "# $1: $wrong of $instants instants are off, by up to $worst ns" >>"$SHARED/notes"
	((instants > 1000 && wrong * 1000 <= instants)) || fail "$1: $wrong of $instants are off"
}

# expect_one_list_of_times [OPTION]...: whatever the chunks and paths. Leaves it in "moments".
expect_one_list_of_times() {
	local way

	"$TOOLS/list-times" "$@" | sort -s -n -k1,1 >moments
	expect_match moments ' leave '
	for way in --chunk=1 --paths '--paths --chunk=1'; do
		# shellcheck disable=SC2086 # a list
		"$TOOLS/list-times" $way "$@" | sort -s -n -k1,1 >other
		expect_same other moments
	done
}
