// SPDX-License-Identifier: GPL-2.0 OR MIT
// Finds calls: those that are searched for, the longest, and those that the page lacks.

/**
 * A track's calls are in its rows, but for those that lie within a merged box or are stubs.
 * @param {Track} track
 */
const singleCalls = (track) =>
	[...track.rows.flat(), ...track.covered].filter((slice) => !(slice.flags & SLICE_RUN));

for (const track of allTracks)
	for (const slice of singleCalls(track))
		slice.func.known.push(slice);

/**
 * A function that was found running has a box, but counts no call.
 * @param {Slice} slice
 */
const hasStart = (slice) => !(slice.flags & SLICE_START_UNSEEN);

/**
 * @param {Slice[]} calls
 * @returns {Slice | undefined}
 */
const longestOf = (calls) =>
	calls.reduce((best, slice) => (slice.duration > best.duration ? slice : best), calls[0]);

/**
 * The longest call in the chosen process and time, unless a longer one may have been merged.
 * @param {Func} func
 * @returns {Slice | undefined}
 */
function findLongest(func) {
	const calls = func.known.filter(isInScope), longest = longestOf(calls);

	return longest && (longest.duration >= trace.shortest || longest === longestOf(func.known) ||
		calls.filter(hasStart).length >= func.calls) ? longest : undefined;
}

/** @param {Func} func */
const hasRun = (func) => func.calls > 0 || func.total.instructions > 0 || func.total.time > 0;

/**
 * Decides which functions the table lists, and which of those the panels mark. A stub only doubles
 * the calls of its function, and one that has the very name is meant before those that contain it.
 */
function matchFunctions() {
	const query = choice.query.toLowerCase();
	const named = functions.filter((func) => hasRun(func) &&
		(func.name.toLowerCase().includes(query) || func.library.name.toLowerCase() === query));
	const proper = named.filter((func) => !query || !func.isStub);
	const listed = proper.length ? proper : named;
	const exactly = listed.filter((func) => func.name.toLowerCase() === query);

	for (const func of functions)
		func.matches = func.marked = false;
	for (const func of listed)
		func.matches = true;
	for (const func of choice.selected ? [choice.selected] : exactly.length ? exactly : listed)
		func.marked = true;
}

/** A marked call must show even where it is much narrower than a pixel, so it is drawn apart. */
function markCalls() {
	for (const track of allTracks)
		track.marked = [];
	for (const func of isMarking() ? functions.filter((any) => any.marked) : []) {
		for (const slice of func.known) {
			while (slice.track.marked.length <= slice.depth)
				slice.track.marked.push([]);
			slice.track.marked[slice.depth].push(slice);
		}
	}
	for (const row of allTracks.flatMap((track) => track.marked))
		row.sort((a, b) => a.left - b.left);
}

/**
 * The marked calls in the order of time, and how many more the table counts.
 * @returns {{ calls: Slice[], missing: number }}
 */
function soughtCalls() {
	const sought = isMarking() ? functions.filter((func) => func.marked) : [];
	const boxes = sought.flatMap((func) => func.known.filter(isInScope))
		.sort((a, b) => a.left - b.left || a.depth - b.depth);
	const total = sought.reduce((sum, func) => sum + func.calls, 0);
	const calls = total ? boxes.filter(hasStart) : boxes;

	return { calls, missing: Math.max(0, total - calls.length) };
}

function showCallCount() {
	const { calls, missing } = soughtCalls();
	const index = calls.findIndex((slice) => slice === current);
	const place = `${index < 0 ? "" : `${exact(index + 1)} of `}${exact(calls.length)}`;
	const why = trace.tooDeep ? "merged or too deep" : "merged";

	$("#found").textContent = !isMarking() ? "" :
		!calls.length ? missing ? `${plural(missing, "call")}, all ${why}` : "no calls" :
		missing ? `${place}${index < 0 ? " shown" : ""}; ${exact(missing)} more ${why}` :
		hasStart(calls[0]) ? `${place} call${calls.length > 1 ? "s" : ""}` : `${place}, found running`;
}

/**
 * Goes to the next marked call in time, or the one before.
 * @param {number} direction 1 or -1
 */
function revealNext(direction) {
	const { calls } = soughtCalls();
	const index = calls.findIndex((slice) => slice === current);

	if (calls.length)
		reveal(calls[index < 0 ? Math.max(0, calls.findIndex((slice) => slice.left >= view.from)) :
			(index + direction + calls.length) % calls.length]);
}

/**
 * The view, widened to take in whole the merged boxes that it touches; null if it touches none.
 * Boxes are drawn spread out within a tick, so it is their measured times that count.
 * @returns {[number, number] | null}
 */
function mergedTimeInView() {
	let from = Math.floor(view.from), to = Math.ceil(view.to), isTouched = false;

	for (const { merged } of tracks) {
		const first = partitionPoint(merged.length, (at) => merged[at].right < view.from);
		const last = partitionPoint(merged.length, (at) => merged[at].left <= view.to) - 1;

		if (first > last)
			continue;
		isTouched = true;
		from = Math.min(from, merged[first].time);
		to = Math.max(to, merged[last].time + merged[last].duration + 1);
	}
	return isTouched ? [from, to] : null;
}

/** @param {string} word */
const shellWord = (word) =>
	(/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.split("'").join("'\\''")}'`);

/**
 * The command that makes a page of only this time.
 * @param {[number, number]} time
 */
function partCommand([from, to]) {
	const capture = !trace.capture ? [] : [trace.capture.replace(/^-/, "./-")];

	return ["spt", "export", ...trace.options, `--time=${from}ns,${to}ns`, "-o", "spt-part.html",
		...capture].map(shellWord).join(" ");
}

/**
 * The page holds only the longest calls, so say how to get the others.
 * @returns {(string | HTMLElement)[]}
 */
function describeDetail() {
	const time = mergedTimeInView();

	if (!time)
		return [trace.merged ? "Every call in view is shown." : "Every call is shown."];
	// A capture that came through a pipe cannot be read again.
	if (view.to - view.from >= (whole.to - whole.from) / 2 || trace.unit !== "nanoseconds" ||
		trace.capture === "-")
		return [`The ${exact(trace.merged)} shortest calls are merged into pale boxes.`];
	const code = element("code", { title: "Run it in the folder where this page was made" },
		partCommand(time));
	const onclick = () => {
		/** @type {Selection} */ (getSelection()).selectAllChildren(code);
		document.execCommand("copy");
	};

	return ["For the merged calls in view:", code, element("button", { onclick }, "Copy")];
}

listeners.push((change) => {
	if (!("query" in change || "selected" in change || changesScope(change)))
		return;
	matchFunctions();
	markCalls();
	showCallCount();
});
