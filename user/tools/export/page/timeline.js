// SPDX-License-Identifier: GPL-2.0 OR MIT
// The threads' calls over time. A frame's cost depends on the pixels, not on the number of calls.

const RULER = 22, HEADING = 22, TRACK_MARGIN = 6;
const SHORTEST_VIEW = 4;
const FEWEST_BRIEF_ROWS = 5;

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
function setExtent(track, extent) {
	const { rows } = track;
	const room = (lanes.height - RULER) / Math.min(tracks.length, 3) - HEADING - TRACK_MARGIN;
	const count = Math.max(FEWEST_BRIEF_ROWS, Math.floor(room / ROW));

	track.first = extent === "brief" ? clamp(track.trunk, 0, rows.length - count) : 0;
	track.last = { all: rows.length, brief: Math.min(track.first + count, rows.length), none: 0 }[extent];
}

function toggleExtent(track) {
	const shown = track.last - track.first;

	setExtent(track, !shown ? "brief" : shown < track.rows.length ? "all" : "none");
}

// Several threads share the panel. One has it all, scrolled past its trunk.
function openTracks() {
	for (const track of tracks)
		setExtent(track, tracks.length > 1 ? "brief" : "all");
	layOutTracks();
	if (tracks.length === 1)
		lanes.scroller.scrollTop = ROW * (tracks[0].trunk - 1);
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

function paintRow(context, track, depth, y, width) {
	const paint = (row, faded) => visitRow(row, view.from, view.to, width, (slice, left, right) =>
		drawBox(context, left, right, y, faded ? theme.faded : sliceColor(slice, right - left),
			right - left > 30 && sliceLabel(slice),
			faded || slice.flags & SLICE_RUN ? theme.muted : theme.text));

	paint(track.rows[depth], isMarking());
	visitRow(track.marked[depth] ?? [], view.from, view.to, width, (slice, left, right) =>
		drawBox(context, left, Math.max(right, left + 2), y, theme.accent, sliceLabel(slice),
			theme.panel));
}

function paintMarks(context, track, y, bottom, width) {
	for (const isGap of [0, 1]) {
		context.fillStyle = isGap ? theme.danger : theme.accent;
		visitRow(track.marksByKind[isGap], view.from, view.to, width, (mark, x) => {
			context.beginPath();
			context.moveTo(x - 4, y + HEADING - 9);
			context.lineTo(x + 5, y + HEADING - 9);
			context.lineTo(x + 0.5, y + HEADING - 1);
			context.fill();
			if (isGap)
				context.fillRect(x, y + HEADING - 2, 1, bottom - y - HEADING + 2);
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
	context.fillStyle = theme.muted;
	context.fillText(facts.filter(Boolean).join(" · "), x, y + HEADING / 2);
	// What is sought must show even in the rows that do not.
	context.fillStyle = theme.accent;
	for (const row of track.marked.filter((_, depth) => !isShown({ track, depth })))
		visitRow(row, view.from, view.to, width, (slice, left, right) =>
			context.fillRect(left, y + HEADING - 4, Math.max(right - left, 2), 3));
	paintMarks(context, track, y, track.bottom - lanes.scroll, width);
}

const sliceTop = (slice) => slice.track.top + HEADING + (slice.depth - slice.track.first) * ROW - lanes.scroll;

const isShown = ({ track, depth }) => depth >= track.first && depth < track.last;

function paintTrack(context, track, width, height) {
	for (let depth = track.first; depth < track.last; depth++) {
		const y = sliceTop({ track, depth });

		if (y > RULER && y < height)
			paintRow(context, track, depth, y, width);
	}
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
	for (const time of times) {
		context.fillStyle = theme.line;
		context.fillRect(Math.round(xOf(time)), 0, 1, RULER);
		context.fillStyle = theme.muted;
		context.fillText(time ? duration(time, step) : "0", xOf(time) + 6, RULER / 2 + 1);
	}
}

// The whole trace in miniature: at each time, the deepest stack of any thread.
function sketchOverview(width) {
	const columns = Array.from({ length: width + 2 }, () => ({ depth: -1 }));

	for (const track of tracks)
		for (const row of track.rows)
			visitRow(row, whole.from, whole.to, width, (slice, left, right) => {
				for (let x = left; x < Math.min(right, columns.length); x++)
					if (slice.depth > columns[x].depth)
						columns[x] = slice;
			});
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
	visitRow(gaps, whole.from, whole.to, width, (gap, x) => context.fillRect(x - 1, 0, 2, height));
	if (right - left < width) {
		context.strokeStyle = theme.accent;
		context.strokeRect(left + 0.5, 0.5, right - left - 1, height - 1);
	}
}

// The page holds only the longest calls, so say how to get the others.
function describeDetail() {
	const [from, to] = [Math.floor(view.from), Math.ceil(view.to)];
	const zoomed = to - from < (whole.to - whole.from) / 2;

	if (!trace.merged)
		return ["Every call is shown."];
	return [
		`The ${exact(trace.merged)} shortest calls are merged into pale boxes.`,
		...(zoomed && trace.unit === "nanoseconds" ? [" To see those in view: ",
			element("code", {}, `spt export --format=html --time ${from}ns,${to}ns`)] : []),
	];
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

// Fits a call into the view; or puts a mark in the middle of it.
function reveal(slice) {
	const margin = slice.func ? (slice.right - slice.left) / 12 :
		Math.min(view.to - view.from, (whole.to - whole.from) / 50) / 2;

	current = slice;
	if (slice.func && !isShown(slice))
		setExtent(slice.track, "all");
	layOutTracks();
	const y = sliceTop({ depth: slice.track.first, ...slice });

	if (y < RULER + HEADING || y > lanes.height * 2 / 3)
		lanes.scroller.scrollTop += y - (slice.depth ? lanes.height / 3 : RULER + HEADING);
	show(slice.left - margin, slice.right + margin);
}

// Goes to the next marked call in time, or the one before.
function revealNext(direction) {
	const found = tracks.flatMap((track) => track.marked.flat())
		.sort((a, b) => a.left - b.left || a.depth - b.depth);
	const index = found.indexOf(current);

	if (!found.length)
		return;
	const next = index < 0 ? Math.max(0, found.findIndex((slice) => slice.left >= view.from)) :
		(index + direction + found.length) % found.length;

	reveal(found[next]);
	$("#found").textContent = `${exact(next + 1)} of ${exact(found.length)}`;
}

listeners.push(() => {
	lanes.redraw();
	overview.redraw();
});
