// SPDX-License-Identifier: GPL-2.0 OR MIT
// The threads' calls over time. A frame's cost depends on the pixels, not on the number of calls.

const RULER = 22, HEADING = 22, TRACK_MARGIN = 6;
const SHORTEST_VIEW = 4;
const FEWEST_BRIEF_ROWS = 4;
const EXTENTS = ["all", "brief", "none"];
// A thread with less than this share of the busiest one's instructions starts as a heading.
const IDLE_SHARE = 0.005;
const NARROWEST_GAP = 4;

const view = { ...whole };
let hovered = null;
let current = null; // the call that was last jumped to

const lanes = new ScrollingSurface($("#lanes"), paintLanes);
const overview = new Surface($("#overview"), paintOverview);

const timeAt = (x) => view.from + (view.to - view.from) * x / lanes.width;
const xOf = (time) => (time - view.from) * lanes.width / (view.to - view.from);

// Thin ones all have their library's colour, or they would flicker in the eye.
function sliceColor({ func, flags }, width) {
	if (width < 4)
		return flags & SLICE_RUN ? func.library.wash : func.library.fill;
	return flags & SLICE_RUN ? func.wash : func.color;
}

function sliceLabel(slice) {
	return slice.flags & SLICE_RUN ? `${slice.func.name} … ${short(slice.calls)} calls` :
		slice.func.name;
}

// A track shows its rows from "first" up to "last": all, none, or a few below its trunk.
function setExtent(track, extent, sharers) {
	const { rows } = track;
	const room = (lanes.height - RULER) / Math.min(sharers, 4) - HEADING - TRACK_MARGIN;
	const count = Math.max(FEWEST_BRIEF_ROWS, Math.floor(room / ROW));

	track.first = extent === "brief" ? clamp(track.trunk, 0, rows.length - count) : 0;
	track.last = { all: rows.length, brief: Math.min(track.first + count, rows.length), none: 0 }[extent];
}

function applyExtents() {
	const isBusy = (track) => track.instructions >= IDLE_SHARE * tracks[0].instructions;
	const sharers = tracks.filter(isBusy).length;

	for (const track of tracks)
		setExtent(track, track.extent ?? (tracks.length === 1 ? "all" : isBusy(track) ? "brief" : "none"),
			sharers);
	layOutTracks();
	lanes.redraw();
}

function toggleExtent(track) {
	const shown = track.last - track.first;

	track.extent = !shown ? "brief" : shown < track.rows.length ? "all" : "none";
	applyExtents();
}

// Several threads share the panel. One has it all, scrolled past its trunk.
function openTracks() {
	tracks = allTracks.filter((track) => !choice.process || track.process === choice.process.index);
	sketch = [];
	applyExtents();
	lanes.scroller.scrollTop = tracks.length === 1 ? ROW * (tracks[0].trunk - 1) : 0;
}

function layOutTracks() {
	let top = RULER;

	for (const track of tracks) {
		track.top = top;
		top += HEADING + (track.last && (track.last - track.first) * ROW + TRACK_MARGIN);
		track.bottom = top;
	}
	lanes.setFullHeight(top);
}

function rulerTicks(width) {
	const rough = (view.to - view.from) * 130 / width;
	const power = 10 ** Math.floor(Math.log10(rough));
	const step = Math.max(1, power * [1, 2, 5, 10].find((factor) => factor * power >= rough));
	const times = [];

	for (let time = Math.ceil(view.from / step) * step; time < view.to; time += step)
		times.push(time);
	return { step, times };
}

// The labels come later, on top of the waits.
function paintRow(context, track, depth, y, width, labels) {
	const faded = isMarking();

	visitRow(track.rows[depth], view.from, view.to, width, (slice, left, right) => {
		drawBox(context, left, right, y, !faded ? sliceColor(slice, right - left) :
			slice.func.marked ? theme.bar : theme.faded, "");
		if (right - left > 30)
			labels.push([sliceLabel(slice), left + 4, y, right - left - 8,
				faded || slice.flags & SLICE_RUN ? theme.muted : theme.text]);
	});
}

function paintMarked(context, track, depth, y, width) {
	visitRow(track.marked[depth] ?? [], view.from, view.to, width, (slice, left, right) =>
		drawBox(context, left, Math.max(right, left + 2), y, theme.accent, sliceLabel(slice),
			theme.panel));
}

function makeHatching(color) {
	const context = element("canvas", { width: 6, height: 6 }).getContext("2d");

	context.fillStyle = color;
	context.globalAlpha = 0.45;
	context.fillRect(0, 0, 6, 6);
	context.globalAlpha = 0.8;
	for (let i = 0; i < 12; i++)
		context.fillRect((i + (i > 5)) % 6, 5 - i % 6, 1, 1);
	return context.createPattern(context.canvas, "repeat");
}

// Calls are hatched where their thread waits, and hidden where its trace is lost.
function paintWaits(context, track, top, bottom, width) {
	context.fillStyle = theme.hatching;
	visitRow(track.waits, view.from, view.to, width, (wait, left, right) => {
		context.globalAlpha = Math.min(1, xOf(wait.right) - xOf(wait.left));
		context.fillRect(left, top, right - left, bottom - top);
	});
	context.globalAlpha = 1;
}

function paintGaps(context, track, top, bottom, width) {
	visitRow(track.marksByKind[1], view.from, view.to, width, (gap, left, right) => {
		const across = Math.max(right - left, NARROWEST_GAP);

		context.fillStyle = theme.panel;
		context.fillRect(left, top, across, bottom - top);
		context.fillStyle = theme.danger;
		context.globalAlpha = 0.18;
		context.fillRect(left, top, across, bottom - top);
		context.globalAlpha = 1;
		context.fillRect(left, top, 1, bottom - top);
		context.fillRect(left + across - 1, top, 1, bottom - top);
		if (across > 30 && bottom - top > ROW)
			drawLabel(context, `${gap.name} · ${duration(gap.right - gap.left)} lost`, left + 6, top + 2,
				across - 12, theme.danger);
	});
}

function paintMarks(context, track, y, width) {
	for (const isGap of [0, 1]) {
		context.fillStyle = isGap ? theme.danger : theme.accent;
		visitRow(track.marksByKind[isGap], view.from, view.to, width, (mark, x) => {
			context.beginPath();
			context.moveTo(x - 4, y + HEADING - 9);
			context.lineTo(x + 5, y + HEADING - 9);
			context.lineTo(x + 0.5, y + HEADING - 1);
			context.fill();
		});
	}
}

// The heading stays in sight for as long as some of its track is.
const headingTop = (track) =>
	Math.min(Math.max(track.top - lanes.scroll, RULER), track.bottom - lanes.scroll - HEADING);

function paintHeading(context, track, width) {
	const y = headingTop(track);
	const shown = track.last - track.first;
	const name = `${shown < track.rows.length ? "▸" : "▾"}  ${track.name}`;
	const facts = [
		track.pid && `process ${track.pid}`,
		track.instructions && `${short(track.instructions)} instructions`,
		shown && shown < track.rows.length && `${shown} of ${track.rows.length} levels; click for all`,
	];

	context.fillStyle = theme.band;
	context.fillRect(0, y, width, HEADING - 1);
	context.font = `600 ${theme.font}`;
	context.fillStyle = theme.text;
	context.fillText(name, 10, y + HEADING / 2);
	const x = context.measureText(name).width + 22;

	context.font = theme.font;
	drawLabel(context, facts.filter(Boolean).join(" · "), x, y + (HEADING - ROW) / 2, width - x - 6, theme.muted);
	// What is sought must show even in the rows that do not.
	context.fillStyle = theme.accent;
	for (const row of track.marked.filter((_, depth) => !isShown({ track, depth })))
		visitRow(row, view.from, view.to, width, (slice, left, right) =>
			context.fillRect(left, y + HEADING - 4, Math.max(right - left, 2), 3));
	paintGaps(context, track, y + HEADING - 2, track.bottom - lanes.scroll, width);
	paintMarks(context, track, y, width);
}

const sliceTop = (slice) => slice.track.top + HEADING + (slice.depth - slice.track.first) * ROW - lanes.scroll;

const isShown = ({ track, depth }) => depth >= track.first && depth < track.last;

function paintTrack(context, track, width, height) {
	const labels = [];
	const paintRows = (paint) => {
		for (let depth = track.first; depth < track.last; depth++) {
			const y = sliceTop({ track, depth });

			if (y > RULER && y < height)
				paint(context, track, depth, y, width, labels);
		}
	};

	paintRows(paintRow);
	paintWaits(context, track, track.top + HEADING - lanes.scroll, track.bottom - lanes.scroll, width);
	for (const label of labels)
		drawLabel(context, ...label);
	paintRows(paintMarked);
	for (const slice of [hovered, current])
		if (slice?.track === track && isShown(slice))
			outlineBox(context, Math.max(-2, Math.round(xOf(slice.left))),
				Math.min(width + 3, Math.round(xOf(slice.right))), sliceTop(slice));
	paintHeading(context, track, width);
}

function paintLanes(context, width, height) {
	const { step, times } = rulerTicks(width);

	layOutTracks();
	context.fillStyle = theme.faded;
	for (const time of times)
		context.fillRect(Math.round(xOf(time)), 0, 1, height);
	for (const track of tracks)
		if (track.bottom > lanes.scroll && track.top < lanes.scroll + height)
			paintTrack(context, track, width, height);
	context.fillStyle = theme.panel;
	context.fillRect(0, 0, width, RULER);
	if (choice.range) {
		const [left, right] = [choice.range.from, choice.range.to].map((time) => clamp(xOf(time), 0, width));

		context.fillStyle = theme.bar;
		context.fillRect(left, 0, right - left, RULER);
	}
	for (const time of times) {
		context.fillStyle = theme.line;
		context.fillRect(Math.round(xOf(time)), 0, 1, RULER);
		context.fillStyle = theme.muted;
		const label = time ? duration(time, step) : "0";

		if (xOf(time) + 6 + context.measureText(label).width < width)
			context.fillText(label, xOf(time) + 6, RULER / 2 + 1);
	}
}

// The whole trace in miniature: at each time, the deepest stack of any thread that runs.
function sketchOverview(width) {
	const columns = Array.from({ length: width + 2 }, () => ({ depth: -1 }));

	for (const track of tracks) {
		const waiting = new Set();

		visitRow(track.waits, whole.from, whole.to, width, (wait, left, right) => {
			for (let x = left + 1; x < right; x++)
				waiting.add(x);
		});
		for (const row of track.rows)
			visitRow(row, whole.from, whole.to, width, (slice, left, right) => {
				for (let x = left; x < Math.min(right, columns.length); x++)
					if (slice.depth > columns[x].depth && !waiting.has(x))
						columns[x] = slice;
			});
	}
	return columns;
}

let sketch = [];

function paintOverview(context, width, height) {
	const place = (time) => Math.round((time - whole.from) * width / (whole.to - whole.from));
	const left = place(view.from), right = Math.max(place(view.to), left + 2);

	if (sketch.length !== width + 2)
		sketch = sketchOverview(width);
	const unit = (height - 4) / sketch.reduce((most, slice) => Math.max(most, slice.depth + 1), 1);

	sketch.forEach((slice, x) => {
		context.globalAlpha = x >= left && x < right ? 0.85 : 0.3;
		context.fillStyle = slice.func?.library.color;
		context.fillRect(x, height, 1, -(slice.depth + 1) * unit);
	});
	context.globalAlpha = 1;
	context.fillStyle = theme.danger;
	for (const track of tracks)
		visitRow(track.marksByKind[1], whole.from, whole.to, width, (gap, from, to) => {
			context.fillRect(from - 1, 0, 2, height);
			context.fillRect(from, height - 4, to - from, 4);
		});
	if (choice.range) {
		context.fillStyle = theme.accent;
		context.fillRect(place(choice.range.from), 0, place(choice.range.to) - place(choice.range.from), 3);
	}
	if (right - left < width) {
		context.strokeStyle = theme.accent;
		context.strokeRect(left + 0.5, 0.5, right - left - 1, height - 1);
	}
}

function show(from, to) {
	const length = Math.min(Math.max(to - from, SHORTEST_VIEW), whole.to - whole.from);

	view.from = clamp((from + to - length) / 2, whole.from, whole.to - length);
	view.to = view.from + length;
	$("#range").textContent = length < whole.to - whole.from ?
		`${duration(length)} from ${duration(view.from, length / 10)}` : `all ${duration(length)}`;
	$("#detail").replaceChildren(...describeDetail());
	lanes.redraw();
	overview.redraw();
}

function zoom(factor, pivot = (view.from + view.to) / 2) {
	factor = Math.max(factor, SHORTEST_VIEW / (view.to - view.from));
	show(pivot - (pivot - view.from) * factor, pivot + (view.to - pivot) * factor);
}

function pan(share) {
	const distance = (view.to - view.from) * share;

	show(view.from + distance, view.to + distance);
}

// A call within a merged box may lie deeper than any box does.
function makeRowFor({ track, depth }) {
	while (track.rows.length <= depth)
		track.rows.push([]);
}

function isInSight(slice) {
	const y = slice && sliceTop({ depth: slice.track.first, ...slice });

	return Boolean(slice) && tracks.includes(slice.track) && (!slice.func || isShown(slice)) &&
		y >= RULER + HEADING && y + ROW <= lanes.height;
}

function scrollToSlice(slice) {
	makeRowFor(slice);
	if (slice.func && !isShown(slice))
		slice.track.extent = "all";
	else if (!slice.track.last)
		slice.track.extent = "brief";
	applyExtents();
	const y = sliceTop({ depth: slice.track.first, ...slice });

	if (y < RULER + HEADING || y > lanes.height * 2 / 3)
		lanes.scroller.scrollTop += y - Math.max(slice.depth ? lanes.height / 3 : 0, RULER + HEADING);
}

// Fits a call or a gap into the view; or puts a mark in the middle of it.
function reveal(slice) {
	const length = slice.right - slice.left;
	const margin = slice.func ? length / 12 :
		2 * length || Math.min(view.to - view.from, (whole.to - whole.from) / 50) / 2;

	if (!tracks.includes(slice.track))
		choose({ process: null });
	if (enlarged && enlarged !== $("#timeline-panel"))
		enlarge(null);
	$("#panels").scrollTop = 0;
	current = slice;
	scrollToSlice(slice);
	show(slice.left - margin, slice.right + margin);
	showCallCount();
}

listeners.push((change) => {
	if ("process" in change) {
		openTracks();
		show(view.from, view.to);
	}
	lanes.redraw();
	overview.redraw();
});
