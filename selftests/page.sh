# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# shellcheck disable=SC2016 # JavaScript and jq
#
# Checks of the open page that hold for any trace from the emulator, after browser.sh. Each check_*
# leaves the page as it found it.

text_of() {
	js "[...document.querySelectorAll('$1')].map((node) => node.innerText).join('|')"
}

# color_at "X Y": of the timeline's canvas.
color_at() {
	js "{
		const { x, y } = lanes.canvas.getBoundingClientRect();

		return lanes.context.getImageData(${1% *} - x, ${1#* } - y + ROW / 2 - 3, 1, 1).data.join(' ');
	}"
}

# flame_point CONDITION: the middle of the first box of whose node it holds.
flame_point() {
	js "{
		const { node, left, right } = boxes.find(({ node }) => $1);
		const { x, y } = flame.canvas.getBoundingClientRect();

		return \`\${x + (left + right) / 2} \${y + FLAME_MARGIN + node.depth * ROW - flame.scroll + 5}\`;
	}"
}

search() {
	press /
	type_text "$1"
}

# check_figures CAPTURE [PID]: the table is what "spt report" gives. With --pid, that lacks the
# frames that the process inherited, so only what each function did itself is compared.
check_figures() {
	local count=$(($# > 1 ? 4 : 6))

	spt report --json ${2:+--pid "$2"} "$1" | jq -r "[.function, .calls, .self_instructions, .self_nanoseconds,
		.total_instructions, .total_nanoseconds][:$count] | join(\" \")" | grep -vE '^\S*( 0)+$' | sort >reported
	js "functionRows.items.map(({ name, calls, self, total }) => [name, calls, self.instructions, self.time,
		total.instructions, total.time].slice(0, $count).join(' ')).join('\\n')" |
		grep -vE '^\S*( 0)+$' | sort >listed
	expect_same listed reported
}

# check_busy_tracks_first CAPTURE
check_busy_tracks_first() {
	expect_equal "$(js 'tracks.slice(0, 3).map((track) => `${track.name} ${track.last > 0}`).join()')" \
		"$(spt report --json --by thread "$1" |
			jq -rs 'sort_by(-.self_instructions)[:3] | map("\(.comm)-\(.tid) true") | join(",")')"
	expect_equal "$(js 'tracks[2].top + HEADING + ROW < lanes.height')" true
}

# check_running_and_waiting CAPTURE WAITER: an emulated instruction takes a nanosecond, and all other
# time is waiting.
check_running_and_waiting() {
	local running waiting leader

	read -r running waiting leader < <(spt report --json "$1" | jq -rs '(map(.self_instructions) | add) as $running |
		"\($running) \((map(.self_nanoseconds) | add) - $running) \(max_by(.self_instructions).function)"')
	expect_equal "$(js "Math.abs(tree.running / $running - 1) < 0.001 && tree.time")" $((running + waiting))
	expect_equal "$(js 'functionRows.items[0].name')" "$leader"
	expect_equal "$(text_of '#base')" "$(js '`100% = ${duration(tree.running)} running, summed over ${
		tracks.length} threads; ${duration(tree.waiting)} waiting is left out`')"
	click "$(middle_of '[data-weight=waiting]')"
	expect_match <(text_of '#functions tbody tr:nth-child(-n + 3) td:first-child') "$2"
	expect_match <(text_of '#base') '^100% = [0-9.]+ ms waiting'
	click "$(middle_of '[data-weight=running]')"
}

# check_process CAPTURE NAME: chooses it by keyboard.
check_process() {
	local pid

	pid=$(spt report --json --by thread "$1" | jq --arg comm "$2" 'select(.comm == $comm).pid')
	evaluate '$("#process").focus()'
	for _ in $(seq "$(js "processes.findIndex(({ name }) => name === '$2-$pid') + 1")"); do
		press ArrowDown
	done
	expect_equal "$(js '[...new Set(tracks.map((track) => track.pid))].join()')" "$pid"
	check_figures "$1" "$pid"
	expect_equal "$(js 'boxes.filter(({ node }) => node.depth === 1)
		.reduce((sum, { node }) => sum + node.instructions, 0) / tree.instructions > 0.99')" true
	expect_equal "$(js 'boxes.every(({ node }) => node === tree || node.func.matches)')" true
	press Home
	evaluate '$("#process").blur()'
	expect_equal "$(js 'tracks === allTracks || tracks.length === allTracks.length')" true
}

# check_time_range CAPTURE: --time takes whole blocks, so each edge may differ by one in each thread.
check_time_range() {
	local range y

	y=$(middle_of '#overview' | cut -d' ' -f2)
	drag "500 $y" "800 $y"
	range=$(js '`${choice.range.from}ns,${choice.range.to}ns`')
	expect_equal "$(js 'Math.round(10 * (choice.range.to - choice.range.from) / (view.to - view.from))')" 10
	expect_match <(text_of '#chosen-time') '^[0-9.]+ ms to [0-9.]+ ms$'
	spt report --json --time "$range" "$1" | jq -cs 'map(select(.self_instructions > 2000)) | group_by(.function) |
		map([.[0].function, (map(.self_instructions) | add)])' >reported
	expect_equal "$(js "$(<reported).map(([name, count]) => Math.abs(count - namesakes(name)
		.reduce((sum, func) => sum + func.self.instructions, 0)) < 100 + count / 100 || name).join()" |
		tr , '\n' | sort -u)" true
	expect_equal "$(js "Math.abs(tree.instructions - $(stat_value instructions --time "$range" "$1")) < 1000")" true
	expect_equal "$(js 'tree.children.reduce((sum, node) => sum + node.instructions, 0) / tree.instructions > 0.99 &&
		paths.every((node) => node.instructions <= node.func.total.instructions)')" true
	click "$(middle_of '#whole-time')"
	press 0
	expect_equal "$(js choice.range)" null
}

# check_search CAPTURE: for a function that is called through the PLT, up to a hundred times.
check_search() {
	local name calls

	read -r name calls < <(spt report --json "$1" | jq -rs 'group_by(.function) |
		map({ key: .[0].function, value: (map(.calls) | add) }) | from_entries as $calls |
		map(select(.value <= 100 and $calls[.key + "@plt"])) | max_by(.value) | "\(.key) \(.value)"')
	search "$name"
	press Enter
	press Enter
	expect_equal "$(text_of '#found') $(js '`${current.func.name} ${isInSight(current)}`')" \
		"2 of $calls calls $name true"
	expect_no_match <(text_of '#functions tbody td:first-child') @plt
	press Escape
	press 0
	# The page has every call of such functions, once, though most are within merged boxes.
	expect_equal "$(js 'functions.filter((func) => func.calls <= 100 &&
		func.known.filter(hasStart).length !== func.calls).map((func) => func.name).join()')" ''
	expect_equal "$(js 'allTracks.some((track) => track.covered.length > 100)')" true
}

# A real click for a function whose calls are all merged, and then the link's action for every other.
check_longest() {
	local name

	name=$(js 'functionRows.items.find((func) => func.calls > 1024 && !func.isStub && findLongest(func).cover).name')
	search "$name"
	click "$(middle_of '#functions tbody td button')"
	hover "$(js '{
		const { x, y } = lanes.canvas.getBoundingClientRect();

		return `${x + lanes.width / 2} ${y + sliceTop(current) + ROW / 2}`;
	}')"
	expect_equal "$(text_of '#tooltip b, #tooltip dd:nth-of-type(2)')" "$name|$(text_of '#functions tr.selected button')"
	press Escape
	expect_equal "$(js 'functionRows.items.filter((func) => {
		const longest = findLongest(func);

		if (!longest)
			return true;
		scrollToSlice(longest);
		return longest.func !== func || longest.flags & SLICE_RUN || !isInSight(longest) ||
			longest.duration * (func.calls + func.known.length) < func.total.time;
	}).map((func) => func.name).join()')" ''
	evaluate '{ allTracks.forEach((track) => delete track.extent); openTracks(); show(whole.from, whole.to); }'
}

# check_part_commands COUNT: at so many places and zooms, pastes the command that the page offers.
check_part_commands() {
	local command

	js "Array.from({ length: 40 * $1 }, (_, i) => {
		const middle = whole.from + (i * 0.618034 % 1) * (whole.to - whole.from), half = 4 ** (i % 8);

		show(middle - half, middle + half);
		return \$('#detail code')?.textContent;
	}).filter(Boolean).slice(0, $1).join('\\n')" >commands
	expect_equal "$(wc -l <commands)" "$1"
	while read -r command; do
		rm -f spt-part.html
		expect_status 0 sh -c "$command"
		expect_match spt-part.html '^"merged":0,'
	done <commands
	press 0
}

check_narrow_windows() {
	local width

	for width in 500 960 1400; do
		browser_resize $width 860
		settle
		expect_equal "$(js '[innerWidth, document.documentElement.scrollWidth <= innerWidth,
			[...document.querySelectorAll("#functions tbody td:first-child")].every((cell) => cell.clientWidth > 250),
			[...document.querySelectorAll("#functions tbody td + td")].every((cell) => cell.scrollWidth <= cell.clientWidth),
			[...document.querySelectorAll(".bar button, nav button")].every((button) =>
				button.getBoundingClientRect().right < innerWidth)].join()')" "$width,true,true,true,true"
	done
}
