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
# shellcheck source=selftests/firefox.sh
[[ ${SPT_BROWSER:-} != firefox ]] || . "$TOP/selftests/firefox.sh"
# shellcheck source=selftests/page.sh
. "$TOP/selftests/page.sh"

# open_page NUMBER SCENE...
open_page() {
	[[ -d "$SHARED/$*" ]] || branchy "$SHARED/$*" "$@"
	cp -r "$SHARED/$*" spt.data
	spt export --format=html
	browser_open spt.html
}

view_length() {
	js 'Math.round(view.to - view.from)'
}

# point_at FUNCTION: the middle of its longest call in the timeline.
point_at() {
	js "{
		const slice = findLongest(functions.find((func) => func.name === '$1'));
		const { x, y } = lanes.canvas.getBoundingClientRect();

		return \`\${x + xOf((slice.left + slice.right) / 2)} \${y + sliceTop(slice) + ROW / 2}\`;
	}"
}

test_totals() {
	open_page 9 judge names
	expect_equal "$(js 'document.querySelectorAll("#totals div")[1].title' | tr -d ,)" \
		"$(libipt_count spt.data)"
	expect_match <(text_of '#totals dd') '\|1\|100%$'
	expect_match <(text_of '#functions tbody tr:first-child td') '^slow.*branchy-static\|2\|'
	expect_equal "$(text_of '#detail')" 'Every call is shown.'
	click "$(middle_of '#functions th:first-child button')"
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
	hover "$point"
	expect_match <(text_of '#tooltip b') '^judge$'

	start=$(js 'Math.round(view.from)')
	drag '600 300' '500 300'
	(($(js 'Math.round(view.from)') > start))
	click "$(middle_of '#zoom-all')"
	expect_equal "$(view_length)" "$whole"
	press w
	(((3 * $(view_length) - 2 * whole) ** 2 <= 9))
	drag "$(middle_of '#overview')" "1399 $(middle_of '#overview' | cut -d' ' -f2)"
	(((2 * $(view_length) - whole) ** 2 <= 400))

	press Escape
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
	expect_equal "$(text_of '#functions tbody td:nth-child(2)') $(text_of '#found')" '3 3 calls'
	[[ $(color_at "$point") != "$plain" ]]
	press Enter
	press Enter
	expect_equal "$(text_of '#found')" '2 of 3 calls'
	hover "$(middle_of '#lanes' | cut -d' ' -f1) $(js \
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
	hover "$(point_at "$CLOSING_TAG")"
	expect_equal "$(text_of '#tooltip b, #tooltip p')" "$CLOSING_TAG|<b>&\"\\"
	expect_equal "$(text_of h1)" '<b>&"\'
	expect_equal "$(js '`${window.ran} ${document.images.length} ${document.scripts.length}`')" 'undefined 0 2'
	expect_quiet
}

test_flame_graph() {
	local point

	open_page 9 judge names
	point=$(flame_point 'node.func?.name === "judge"')
	hover "$point"
	expect_match <(text_of '#tooltip dd' | tr -d ,) \
		"^1\|.*\|$(spt report --json | jq 'select(.function == "judge").total_instructions') \("
	click "$point"
	expect_match <(text_of '#flame-focus') '^[1-9].\..% in judge$'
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

		return `${x + Math.round(xOf(gaps[0].left))} ${y + RULER + HEADING}`;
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
		return `${calls.quick} ${calls.slow}`;
	}')" '600000 3'
	search slow
	press Enter
	expect_equal "$(text_of '#found')" '1 of 3 calls'
	press Escape
	search quick
	press Enter
	expect_match <(text_of '#found') '^1 of [0-9,]+; [0-9,]{7} more merged$'
	expect_equal $(($(text_of '#found' | tr -d , | sed 's/1 of//; s/;/+/; s/more.*//'))) 600000
	press Escape
	search slow
	press Enter

	# The command that the page gives for its view shows all of that.
	eval "$(text_of '#detail code')"
	browser_open spt-part.html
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

# A pipeline with more calls than the page holds. Its capture has a name that needs quotes.
PIPELINE="$SHARED/pipeline" CAPTURE="it's a pipe"

make_pipeline() {
	[[ ! -e $PIPELINE/spt.html ]] || return 0
	mkdir "$PIPELINE"
	(
		cd "$PIPELINE"
		spt record --source=emulator -o "$CAPTURE" -- sh -c 'seq 3500 | sort | gzip | wc'
		spt export --format=html "$CAPTURE"
	)
}

# One page serves all these, as it takes long to load.
test_pipeline() {
	make_pipeline
	cd "$PIPELINE"
	browser_open spt.html
	(($(js trace.merged) > 100000))
	check_figures "$CAPTURE"
	check_busy_tracks_first "$CAPTURE"
	check_running_and_waiting "$CAPTURE" 'wait4|syscall_cancel'
	check_process "$CAPTURE" gzip
	check_time_range "$CAPTURE"
	check_search "$CAPTURE"
	check_longest
	check_part_commands 4
	check_narrow_windows
	expect_quiet
}

test_flame_keeps_its_place() {
	local point top

	open_page 40 deep
	evaluate 'flame.scroller.scrollTop = 25 * ROW'
	settle
	point=$(flame_point 'node.depth === 30')
	click "$point"
	expect_equal "$(js focus.depth) $(flame_point 'node === focus' | cut -d' ' -f2)" "30 ${point#* }"
	point=$(flame_point 'node === focus')

	click "$(middle_of '#flame-panel .enlarge')"
	expect_equal "$(js 'flame.height > 600 && isFocusInSight()') $(text_of '#flame-panel .enlarge')" \
		'true ← All panels'
	click "$(middle_of '#flame-panel .enlarge')"
	expect_equal "$(flame_point 'node === focus')" "$point"
	click "$(middle_of '#flame-up')"
	expect_equal "$(js '`${focus.depth} ${isFocusInSight()}`')" '29 true'
	click "$(middle_of '#flame-all')"
	expect_equal "$(js '`${focus.depth} ${flame.scroll / ROW}`')" '0 25'

	# The timeline keeps the call that it was brought to, also while another panel covers it.
	search slow
	press Enter
	point=$(js '`${lanes.scroll} ${view.from}`')
	for top in table timeline; do
		click "$(middle_of "#$top-panel .enlarge")"
		expect_equal "$(js 'isInSight(current)')" true
		press Escape
		expect_equal "$(js '`${lanes.scroll} ${view.from} ${enlarged}`')" "$point null"
	done
	expect_quiet
}

# What the reader sees, by other means than the address is made from.
describe_view() {
	js '[...["#range", "#found", "#base", "#flame-focus", "#chosen-time", "#functions tbody", "[aria-sort]"]
		.map((part) => $(part).innerText), $("#search").value, $(".selected")?.innerText, flame.scroll,
		lanes.scroll, tracks.map((track) => track.last), $(".enlarged")?.id].join("|")'
}

# The page rewrites its address a moment after a step.
address() {
	js 'new Promise(function wait(done) {
		if (rewriteTimer || pendingKind)
			setTimeout(wait, 20, done);
		else
			done(location.hash);
	})'
}

go_in_history() {
	evaluate "new Promise((done) => { addEventListener('popstate', () => done()); history.go($1); })"
	settle
}

test_address() {
	local opening zoomed found last sent

	open_page 9 threads
	opening=$(describe_view)
	expect_equal "$(address)" ''
	wheel "$(middle_of '#lanes')" -200
	zoomed=$(describe_view)
	search quick
	press Enter
	press Enter
	found=$(describe_view)
	expect_equal "$(text_of '#found')" '2 of 7 calls'
	go_in_history -3
	expect_equal "$(describe_view)" "$zoomed"
	go_in_history -1
	expect_equal "$(describe_view)" "$opening"
	go_in_history 4
	expect_equal "$(describe_view)" "$found"

	click "$(middle_of '#functions tbody td')"
	drag "700 $(middle_of '#overview' | cut -d' ' -f2)" '1300 200'
	click "$(middle_of '[data-weight=instructions]')"
	click "$(middle_of '#functions th:nth-child(2) button')"
	click "$(flame_point 'node.func?.name === "judge"')"
	click "$(middle_of '#table-panel .enlarge')"
	last=$(describe_view) sent=$(address)
	expect_match <(echo "$sent") '^#view=[0-9.,]+&search=quick&function=quick&.*time=.*&flame=.*&panel='
	expect_quiet
	browser_open "spt.html$sent"
	expect_equal "$(describe_view)" "$last"

	# As from another trace, or cut short.
	browser_open 'spt.html#view=9,x&function=none&call=7&process=1&time=5&weight=w&sort=&flame=1e9&tabs=x&top=,&panel=x&%'
	expect_equal "$(describe_view)" "$opening"
	expect_quiet
}

focused() {
	js 'document.activeElement.innerText.split(/\s/)[0].replace("branchy-static", "")'
}

test_tables_by_keyboard() {
	local names presses=0

	open_page 9 judge names
	mapfile -t names < <(spt report --json --sort self | jq -r '.function | split(" ")[0]')
	press /
	press ArrowDown
	press ArrowDown
	expect_equal "$(focused)" "${names[1]}"
	press End
	expect_equal "$(js 'document.activeElement.func === functionRows.items.at(-1) &&
		functionRows.items.length > ROWS_AT_ONCE')" true
	press PageUp
	expect_equal "$(js '{
		const row = document.activeElement.getBoundingClientRect();

		return document.elementFromPoint(row.x + 9, row.y + 5).closest("tr") === document.activeElement &&
			functionRows.items.length - functionRows.active > 5;
	}')" true
	press Home
	press Enter
	expect_equal "$(js '`${choice.selected.name} ${document.activeElement.ariaSelected}`')" 'slow true'
	press ' '
	expect_equal "$(js choice.selected)" null
	press ArrowRight
	press Enter
	expect_equal "$(js '`${current.func.name} ${isInSight(current)}`') $(text_of '#found')" 'slow true 1 of 2 calls'

	evaluate '$("[data-pane=functions]").focus()'
	until [[ $(focused) == Calls ]]; do
		((++presses < 9))
		press Tab
	done
	press Enter
	expect_equal "$(text_of '#functions tbody tr:first-child td:nth-child(2)' | tr -d ,)" \
		"$(spt report --json | jq -s 'map(.calls) | max')"
	expect_quiet
}

test_overwritten_stream() {
	local stream lost middle

	branchy spt.data 40000 calls
	stream=$(echo spt.data/*.trace)
	# These bytes are good packets of branch bits, so the first sign is that the code does not fit.
	head -c 400 /dev/zero | tr '\0' '\200' |
		dd of="$stream" bs=1 seek=$(($(late_packet spt.data psbend) + 2)) conv=notrunc status=none
	sed -i 's/ checksums=.*//' spt.data/manifest
	expect_status 0 spt export --format=html
	expect_match err 'code does not match the trace'
	browser_open spt.html
	click "$(middle_of '[data-pane=gaps]')"
	expect_equal "$(text_of '#gap-summary p:nth-child(2)')" "$(sed -n 's/^spt: diagnosis:/Diagnosis:/p' err)"
	expect_no_match <(text_of '#gap-summary') rebuilt

	# Under the emulator, the time that no instruction accounts for is that of the gaps.
	lost=$(spt report --json | jq -s 'map(.self_nanoseconds - .self_instructions) | add')
	(((lost - $(js 'gaps.reduce((sum, gap) => sum + gap.right - gap.left, 0) + tree.waiting')) ** 2 < 25))
	evaluate '$("#gaps tr:last-child").focus()'
	press Enter
	expect_equal "$(js 'Math.round(5 * (xOf(current.right) - xOf(current.left)) / lanes.width)')" 1
	middle=$(js 'Math.round(xOf((current.left + current.right) / 2))')
	hover "$middle $(js 'lanes.canvas.getBoundingClientRect().y + RULER + HEADING + ROW')"
	expect_match <(text_of '#tooltip') '^Lost'
	expect_equal "$(js "{
		const column = lanes.context.getImageData($middle, RULER + HEADING + 2 * ROW, 1, 3 * ROW);

		return new Set(new Uint32Array(column.data.buffer)).size;
	}")" 1
	expect_quiet
}

source_rows() {
	js '[...$("#source tbody").rows].map(({ cells }) => `${cells[3].innerText} ${
		cells[0].innerText.replaceAll(",", "") || "-"} ${cells[4].textContent}`).join("\n")'
}

# The counts are gcov's, which has none for the inlined call. The text is the file's, which
# has Windows' line ends and markup.
test_source() {
	mkdir 'my src'
	sed 's/$/\r/' >'my src/sum.c' <<-'EOF'
		static volatile int sink;

		static inline __attribute__((always_inline)) void add(int value)
		{
		    sink += value;
		}

		int main(int argc, char **argv)
		{
		    int left = 1500;

		    do {
		        /* </script><img src=x onerror="window.ran=1"> */
		        if (left % 3 == 0)
		            add(left);
		        if (argc > 1)
		            sink = 0;
		    } while (--left);
		    return 0;
		}
	EOF
	gcc -g -static -o sum 'my src/sum.c'
	gcc --coverage -o counted 'my src/sum.c'
	./counted
	gcov -t counted-sum.gcda | tr -d '\r' | sed -nE 's/#####/0/; s/^ *([0-9-]+)\*?: *([0-9]+):/\2 \1 /p' |
		awk '$1 >= 10 && $1 <= 19 && $1 != 15' >expected
	spt record --source=emulator -- ./sum
	spt export --format=html
	expect_no_match spt.html 'sum\.c|left = 1500'
	expect_status 2 spt export --format=html --include sum.c
	mv 'my src' moved
	expect_status 0 spt export --format=html --sources
	expect_match err 'holds no source'
	spt export --format=html --sources --source-dir moved --exclude 'my src/'
	expect_no_match spt.html 'left = 1500'

	spt export --format=html --sources --source-dir moved --inline
	browser_open spt.html
	search main
	click "$(middle_of '#functions tbody td')"
	source_rows | awk '$1 >= 10 && $1 <= 19 && $1 != 15' >shown
	expect_same shown expected
	expect_match <(text_of '#source-base') '^main in sum\.c'
	expect_equal "$(js '`${window.ran} ${document.images.length}`')" 'undefined 0'
	browser_open "spt.html$(address)"
	expect_equal "$(js 'document.elementFromPoint(99, innerHeight - 99).closest("#source") !== null')" true
	press Escape
	expect_equal "$(js 'document.elementFromPoint(99, innerHeight - 99) === flame.canvas')" true
	search add
	click "$(middle_of '#functions tbody td')"
	expect_match <(source_rows) '^5 500     sink \+= value;$'
	expect_quiet
}

# shellcheck disable=SC2119 # it needs no further flags
browser_start
run_tests
