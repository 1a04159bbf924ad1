// SPDX-License-Identifier: GPL-2.0 OR MIT
// The threads' calls over time. A frame's cost depends on the pixels, not on the number of calls.

const RULER = 22, HEADING = 22, TRACK_MARGIN = 6;
const SHORTEST_VIEW = 4;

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

function layOutTracks() {
	let top = RULER;

	for (const track of tracks) {
		track.top = top;
		top += HEADING + (track.folded ? 0 : track.rows.length * ROW + TRACK_MARGIN);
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
	const name = `${track.folded ? "▸" : "▾"}  ${track.name}`;

	context.fillStyle = theme.band;
	context.fillRect(0, y, width, HEADING - 1);
	context.font = `600 ${theme.font}`;
	context.fillStyle = theme.text;
	context.fillText(name, 10, y + HEADING / 2);
	const x = context.measureText(name).width + 22;

	context.font = theme.font;
	context.fillStyle = theme.muted;
	context.fillText(`${track.pid ? `process ${track.pid} · ` : ""}${short(track.instructions)} instructions`,
		x, y + HEADING / 2);
	paintMarks(context, track, y, track.bottom - lanes.scroll, width);
}

const sliceTop = (slice) => slice.track.top + HEADING + slice.depth * ROW - lanes.scroll;

function paintTrack(context, track, width, height) {
	const top = track.top + HEADING - lanes.scroll;

	for (let depth = 0; !track.folded && depth < track.rows.length; depth++)
		if (top + depth * ROW > RULER && top + depth * ROW < height)
			paintRow(context, track, depth, top + depth * ROW, width);
	for (const slice of [hovered, current])
		if (slice?.func && slice.track === track && !track.folded)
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
	slice.track.folded = false;
	layOutTracks();
	const y = sliceTop({ depth: 0, ...slice });

	if (y < RULER + HEADING || y > lanes.height * 2 / 3)
		lanes.scroller.scrollTop += y - (slice.depth ? lanes.height / 3 : RULER + HEADING);
	show(slice.left - margin, slice.right + margin);
}

function skipTrunk() {
	const [{ rows }] = tracks;
	const isTrunk = (row) => row.some((slice) => slice.duration >= TRUNK_SHARE * (whole.to - whole.from));

	layOutTracks();
	if (tracks.length === 1)
		lanes.scroller.scrollTop = ROW * (rows.findLastIndex(isTrunk) - 1);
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

// A slice, a mark, a track for its heading, or nothing.
function pick({ offsetX, offsetY }) {
	const track = offsetY > RULER && tracks.find((any) => offsetY + lanes.scroll < any.bottom);
	const near = (row, pixels) => findInRow(row ?? [], timeAt(offsetX), timeAt(pixels) - view.from);

	if (!track)
		return null;
	if (offsetY < headingTop(track) + HEADING)
		return near(track.marksByKind[1], 5) ?? near(track.marks, 5) ?? track;
	const depth = Math.floor((offsetY + lanes.scroll - track.top - HEADING) / ROW);

	return near(track.marked[depth], 2) ?? near(track.rows[depth], 2);
}

function describeSlice(event, slice) {
	const { func, flags } = slice;
	const facts = [
		["Start", duration(slice.time, Math.max(slice.duration / 100, 1))],
		[TIME_LABEL, trace.unit !== "instructions" && duration(slice.duration)],
		["Instructions", exact(slice.instructions)],
	];

	if (flags & SLICE_RUN)
		return showTooltip(event, `${plural(slice.calls, "short call")}, merged`,
			`led by ${func.name}`, facts);
	showTooltip(event, func.name, [
		func.library.name,
		flags & SLICE_ASYNCHRONOUS && "an interrupt or a signal",
		flags & SLICE_START_UNSEEN && "already running",
		flags & SLICE_END_UNSEEN && "no return seen",
		flags & SLICE_SPANS_GAP && "uncertain, as it spans a gap",
	].filter(Boolean).join(" · "), [...facts, ["Calls inside", slice.calls > 1 && exact(slice.calls - 1)]]);
}

function hover(event) {
	hovered = pick(event);
	lanes.canvas.style.cursor = hovered ? "pointer" : "grab";
	if (hovered?.func)
		describeSlice(event, hovered);
	else if (hovered?.track)
		showTooltip(event, hovered.name, hovered.text,
			[["At", duration(hovered.left, 1)]]);
	else
		hideTooltip();
	lanes.redraw();
}

// Calls move() with the event at which a drag began and the present one. A drag is no click.
function onDrag(canvas, begin, move, click) {
	let start = null, dragged = false;

	canvas.addEventListener("pointerdown", (event) => {
		start = event.button ? null : { x: event.offsetX, y: event.offsetY, ...begin() };
		dragged = false;
		canvas.setPointerCapture(event.pointerId);
	});
	canvas.addEventListener("pointermove", (event) => {
		dragged ||= start && Math.hypot(event.offsetX - start.x, event.offsetY - start.y) > 3;
		if (!start || !dragged)
			return;
		event.stopImmediatePropagation();
		hideTooltip();
		move(start, event);
	});
	canvas.addEventListener("lostpointercapture", () => (start = null));
	canvas.addEventListener("click", (event) => dragged || click(event));
}

onDrag(lanes.canvas, () => ({ ...view, scroll: lanes.scroll }), (start, event) => {
	const distance = (start.x - event.offsetX) * (start.to - start.from) / lanes.width;

	lanes.scroller.scrollTop = start.scroll + start.y - event.offsetY;
	show(start.from + distance, start.to + distance);
}, (event) => {
	const picked = pick(event);

	current = null;
	if (picked?.rows)
		picked.folded = !picked.folded;
	else if (picked?.func)
		toggleSelection(picked.func);
	else
		choose({ selected: null });
	lanes.redraw();
});

const overviewTime = (x) => whole.from + (whole.to - whole.from) * x / overview.width;

onDrag(overview.canvas, () => ({}), (start, { offsetX }) =>
	show(overviewTime(Math.max(0, Math.min(start.x, offsetX))),
		overviewTime(Math.min(overview.width, Math.max(start.x, offsetX)))),
	({ offsetX }) => pan((overviewTime(offsetX) - view.from) / (view.to - view.from) - 0.5));

lanes.canvas.addEventListener("pointermove", hover);
lanes.canvas.addEventListener("pointerleave", () => {
	hovered = null;
	lanes.redraw();
});
lanes.canvas.addEventListener("dblclick", (event) => pick(event)?.track && reveal(pick(event)));
lanes.canvas.addEventListener("wheel", (event) => {
	const pixels = event.deltaMode ? 30 : 1;

	event.preventDefault();
	hideTooltip();
	if (event.shiftKey)
		lanes.scroller.scrollTop += (event.deltaY || event.deltaX) * pixels;
	else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
		pan(event.deltaX * pixels / lanes.width);
	else
		zoom(Math.exp(clamp(event.deltaY * pixels, -300, 300) / 300), timeAt(event.offsetX));
}, { passive: false });

for (const track of tracks)
	track.marksByKind = [0, 1].map((isGap) => track.marks.filter((mark) => mark.isGap === isGap));

listeners.push(() => {
	lanes.redraw();
	overview.redraw();
});
