// SPDX-License-Identifier: GPL-2.0 OR MIT
// What the pointer does in the timeline.

// A slice, a mark, a track for its heading, or nothing.
function pick({ offsetX, offsetY }) {
	const track = offsetY > RULER && tracks.find((any) => offsetY + lanes.scroll < any.bottom);
	const near = (row, pixels) => findInRow(row ?? [], timeAt(offsetX), timeAt(pixels) - view.from);

	if (!track)
		return null;
	if (offsetY < headingTop(track) + HEADING)
		return near(track.marksByKind[1], 5) ?? near(track.marksByKind[0], 5) ?? track;
	const depth = track.first + Math.floor((offsetY + lanes.scroll - track.top - HEADING) / ROW);

	return near(track.marksByKind[1], 0) ??
		(isShown({ track, depth }) ? near(track.marked[depth], 2) ?? near(track.rows[depth], 2) : null);
}

function describeSlice(event, slice) {
	const { func, flags } = slice;
	const wait = findInRow(slice.track.waits, timeAt(event.offsetX), 0);
	const facts = [
		["Start", duration(slice.time, Math.max(slice.duration / 100, 1))],
		[TIME_LABEL, trace.unit !== "instructions" && duration(slice.duration)],
		["Instructions", exact(slice.instructions)],
		["Waiting here", wait && duration(wait.right - wait.left)],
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
			[["At", duration(hovered.left, 1)],
				["Lost", hovered.right > hovered.left && duration(hovered.right - hovered.left)]]);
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
		toggleExtent(picked);
	else if (picked?.func)
		toggleSelection(picked.func);
	else
		choose({ selected: null });
	lanes.redraw();
});

const overviewTime = (x) => whole.from + (whole.to - whole.from) * x / overview.width;

onDrag(overview.canvas, () => ({}), (start, { offsetX }) => {
	show(overviewTime(Math.max(0, Math.min(start.x, offsetX))),
		overviewTime(Math.min(overview.width, Math.max(start.x, offsetX))));
	chooseTimeInView();
}, ({ offsetX }) => pan((overviewTime(offsetX) - view.from) / (view.to - view.from) - 0.5));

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
