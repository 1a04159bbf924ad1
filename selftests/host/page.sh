#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR MIT
# The page of spt export --format=html, in a browser, with real clicks and keys.
# shellcheck disable=SC2016,SC1003 # JavaScript, and a name that ends in a backslash
# shellcheck source=selftests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=selftests/branchy.sh
. "$TOP/selftests/branchy.sh"
# shellcheck source=selftests/browser.sh
. "$TOP/selftests/browser.sh"

# open_page NUMBER SCENE...
open_page() {
	[[ -d "$SHARED/$*" ]] || branchy "$SHARED/$*" "$@"
	cp -r "$SHARED/$*" spt.data
	spt export --format=html
	browser_open spt.html
}

# Nothing was thrown or refused, and nothing requested but the page.
expect_quiet() {
	settle
	expect_no_match "$BROWSER/events" 'Runtime.exceptionThrown|"level":"error"'
	expect_equal "$(jq -r 'select(.method == "Network.requestWillBeSent").params.request.url |
		select(startswith("data:") | not) | sub(".*/"; "")' "$BROWSER/events")" spt.html
}

text_of() {
	js "[...document.querySelectorAll('$1')].map((node) => node.innerText).join('|')"
}

view_length() {
	js 'Math.round(view.to - view.from)'
}

# point_at FUNCTION: the middle of its longest call in the timeline.
point_at() {
	js "{
		const slice = findLongest(functions.find((func) => func.name === '$1'));
		const { x, y } = lanes.canvas.getBoundingClientRect();

		\`\${x + xOf((slice.left + slice.right) / 2)} \${y + sliceTop(slice) + ROW / 2}\`;
	}"
}

# color_at "X Y": of the timeline's canvas.
color_at() {
	js "{
		const { x, y } = lanes.canvas.getBoundingClientRect();

		lanes.context.getImageData(${1% *} - x, ${1#* } - y + ROW / 2 - 3, 1, 1).data.join(' ');
	}"
}

search() {
	press /
	type_text "$1"
}

test_totals() {
	open_page 9 judge names
	expect_equal "$(js 'document.querySelectorAll("#totals div")[1].title' | tr -d ,)" \
		"$(libipt_count spt.data)"
	expect_match <(text_of '#totals dd') '\|1\|100%$'
	expect_match <(text_of '#functions tbody tr:first-child td') '^slow.*branchy-static\|2\|'
	expect_equal "$(text_of '#detail')" 'Every call is shown.'
	click "$(middle_of '#functions th:first-child')"
	expect_equal "$(text_of '#functions tbody tr:nth-child(-n + 2) td:first-child' | sed 's/branchy-static//g')" \
		"$COMMENT|$CLOSING_TAG"
	expect_quiet
}

test_zoom_and_pan() {
	local whole point start

	open_page 9 judge names
	whole=$(view_length) point=$(point_at judge)
	wheel "$point" -300
	expect_equal $((($(view_length) * 1000 + whole / 2) / whole)) 368
	mouse mouseMoved "$point"
	expect_match <(text_of '#tooltip b') '^judge$'

	start=$(js 'Math.round(view.from)')
	drag '600 300' '500 300'
	(($(js 'Math.round(view.from)') > start))
	click "$(middle_of '#zoom-all')"
	expect_equal "$(view_length)" "$whole"
	press w
	(((3 * $(view_length) - 2 * whole) ** 2 <= 9))
	drag "$(middle_of '#overview')" "1399 $(middle_of '#overview' | cut -d' ' -f2)"
	(((2 * $(view_length) - whole) ** 2 <= 4))

	press 0
	click "$(point_at judge)" 2
	expect_match <(text_of '#range') '^11[67] µs from '
	expect_quiet
}

test_search() {
	local point plain

	open_page 9 judge names
	point=$(point_at slow) plain=$(color_at "$point")
	[[ $plain == *' 255' ]]
	search QUICK
	expect_equal "$(text_of '#functions tbody td:nth-child(2)') $(text_of '#found')" '3 1 function'
	[[ $(color_at "$point") != "$plain" ]]
	press Enter
	press Enter
	expect_equal "$(text_of '#found')" '2 of 3'
	mouse mouseMoved "$(middle_of '#lanes' | cut -d' ' -f1) $(js \
		'lanes.canvas.getBoundingClientRect().y + sliceTop(current) + 4')"
	expect_match <(text_of '#tooltip b, #tooltip dd') '^quick\|.*\|4$'
	press Escape
	press 0
	expect_equal "$(color_at "$(point_at slow)")" "$plain"
	expect_quiet
}

test_names_stay_text() {
	cp "$BRANCHY" '<b>&"\'
	BRANCHY='./<b>&"\' branchy spt.data 9 names '</title><script>window.ran=1</script>'
	spt export --format=html
	browser_open spt.html
	search '</script>'
	expect_equal "$(js 'document.querySelector("#functions td").childNodes[1].data')" "$CLOSING_TAG"
	press Enter
	mouse mouseMoved "$(point_at "$CLOSING_TAG")"
	expect_equal "$(text_of '#tooltip b, #tooltip p')" "$CLOSING_TAG|<b>&\"\\"
	expect_equal "$(text_of h1)" '<b>&"\'
	expect_equal "$(js '`${window.ran} ${document.images.length} ${document.scripts.length}`')" 'undefined 0 2'
	expect_quiet
}

test_flame_graph() {
	local point

	open_page 9 judge names
	point=$(js '{
		const { node, left, right } = boxes.find((box) => box.node.func?.name === "judge");
		const { x, y } = flame.canvas.getBoundingClientRect();

		`${x + (left + right) / 2} ${y + FLAME_MARGIN + node.depth * ROW - flame.scroll + 5}`;
	}')
	mouse mouseMoved "$point"
	expect_match <(text_of '#tooltip dd' | tr -d ,) \
		"^1\|.*\|$(spt report --json | jq 'select(.function == "judge").total_instructions') \("
	click "$point"
	expect_match <(text_of '#flame-focus') '^4.\..% in judge$'
	click "$(middle_of '[data-weight=instructions]')"
	expect_match <(text_of '#functions tbody tr:first-child td:nth-child(3)') '^200 k'
	expect_quiet
}

test_threads() {
	open_page 9 threads
	expect_equal "$(js 'tracks.map((track) => track.name.split("-").pop()).sort((a, b) => a - b).join(" ")')" \
		"$(sed -n 's/^stream .* tid=\([0-9]*\) .*/\1/p' spt.data/manifest | sort -n | xargs)"
	expect_equal "$(js 'tracks[1].bottom < lanes.height')" true
	click "900 $(js 'lanes.canvas.getBoundingClientRect().y + RULER + 5')"
	expect_equal "$(js 'tracks[0].last - tracks[0].first === tracks[0].rows.length')" true
	click "900 $(js 'lanes.canvas.getBoundingClientRect().y + RULER + 5')"
	expect_equal "$(js 'tracks[1].top - tracks[0].top === HEADING')" true
	expect_quiet
}

test_gaps() {
	branchy spt.data 3 deep
	damage_end spt.data
	spt export --format=html
	browser_open spt.html
	expect_match <(text_of '#totals .holed dd') '^[89].(\..)?%, 1 gap$'
	click "$(middle_of '#totals .holed')"
	expect_match <(text_of '#gap-summary') '1 gap: damaged stream'
	click "$(middle_of '#gaps tr')"
	expect_equal "$(color_at "$(js '{
		const { x, y } = lanes.canvas.getBoundingClientRect();

		`${x + Math.round(xOf(gaps[0].left))} ${y + RULER + HEADING}`;
	}')")" '211 47 63 255'
	expect_quiet
}

# More calls than the page holds: the three slow ones stay, and so do the totals.
test_summary() {
	open_page 600000 calls
	(($(wc -c <spt.html) < 8000000))
	expect_match <(text_of '#detail') '^The [0-9,]{7} shortest calls are merged'
	expect_equal "$(js '{
		const { depth } = findLongest(functions.find((func) => func.name === "slow"));
		const calls = { quick: 0, slow: 0 };

		for (const slice of tracks[0].rows[depth])
			calls[slice.func.name] += slice.calls;
		`${calls.quick} ${calls.slow}`;
	}')" '600000 3'
	search slow
	press Enter
	expect_equal "$(text_of '#found')" '1 of 3'

	# The command that the page gives for its view shows all of that.
	eval "$(text_of '#detail code')"
	browser_open spt.html
	expect_equal "$(text_of '#detail')" 'Every call is shown.'
	expect_quiet
}

test_trace_without_time() {
	spt record --source=emulator -- "$BRANCHY" 9 judge
	sed -i 's/ clock_hz=[0-9]*//; s/ nom_freq=[0-9]*//' spt.data/manifest
	spt export --format=html
	browser_open spt.html
	expect_match <(text_of '#totals dt') '^Ticks'
	"$TOOLS/random-trace" 0 4000 1 random >ran
	spt export --format=html random
	browser_open spt.html
	expect_equal "$(js 'tree.instructions')" "$(wc -l <ran)"
	expect_quiet
}

# shellcheck disable=SC2119 # it needs no further flags
browser_start
run_tests
