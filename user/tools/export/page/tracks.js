// SPDX-License-Identifier: GPL-2.0 OR MIT
// Unpacks each thread's slices into rows by depth. A slice is one call, or a run of short ones.

const SLICE_FIELDS = 8;
const SLICE_RUN = 1, SLICE_START_UNSEEN = 2, SLICE_END_UNSEEN = 4, SLICE_ASYNCHRONOUS = 8;
const SLICE_SPANS_GAP = 16;

// They come in the order in which they ended, each end relative to the one before.
function unpackSlices(numbers) {
	const slices = [];
	let time = 0, count = 0;

	for (let i = 0; i < numbers.length; i += SLICE_FIELDS) {
		time += numbers[i + 4];
		count += numbers[i + 6];
		slices.push({
			depth: numbers[i],
			func: functions[numbers[i + 1]],
			flags: numbers[i + 2],
			calls: numbers[i + 3],
			time: time - numbers[i + 5],
			duration: numbers[i + 5],
			count: count - numbers[i + 7],
			instructions: numbers[i + 7],
			left: 0.5,
			right: 0.5,
		});
	}
	return slices;
}

// The clock ticks less often than calls begin. Those of one tick would be drawn on top of each
// other, so they are spread towards the next by their instructions. Their figures stay as measured.
function placeSlices(slices) {
	const ticks = new Map();
	const note = (time, count) => {
		if (!(ticks.get(time)?.count <= count))
			ticks.set(time, { count, pace: 0 });
	};

	for (const slice of slices) {
		note(slice.time, slice.count);
		note(slice.time + slice.duration, slice.count + slice.instructions);
	}
	const times = Float64Array.from(ticks.keys()).sort();
	const paces = times.subarray(1).map((next, i) =>
		(next - times[i]) / Math.max(1, ticks.get(next).count - ticks.get(times[i]).count));
	// A long wait before the next tick is time off the CPU, not slow instructions.
	const usual = paces.slice().sort()[paces.length >> 1] ?? 1;

	times.forEach((time, i) => (ticks.get(time).pace = Math.min(paces[i] ?? usual, 2 * usual)));
	const place = (time, count) => time + (count - ticks.get(time).count) * ticks.get(time).pace;

	for (const slice of slices) {
		slice.left = place(slice.time, slice.count);
		slice.right = place(slice.time + slice.duration, slice.count + slice.instructions);
	}
}

// A stub of the PLT takes a row and tells nothing, where the function that it leads to is there.
function withoutStubs(slices) {
	const lifts = [0];
	const kept = [];

	for (let i = slices.length; i--;) {
		const slice = slices[i], { depth } = slice;
		const isHidden = slice.func.isStub && slices[i - 1]?.depth > depth;

		lifts[depth + 1] = lifts[depth] + isHidden;
		slice.depth -= lifts[depth];
		if (!isHidden)
			kept.push(slice);
	}
	return kept.reverse();
}

function unpackTrack({ id, name, pid, calls }) {
	const slices = withoutStubs(unpackSlices(calls));
	const track = { id, name, pid, rows: [], marked: [], marksByKind: [[], []], instructions: 0 };

	placeSlices(slices);
	for (const slice of slices) {
		while (track.rows.length <= slice.depth)
			track.rows.push([]);
		track.rows[slice.depth].push(slice);
		if (!slice.depth)
			track.instructions += slice.instructions;
		slice.track = track;
	}
	const span = slices.at(-1)?.right - track.rows[0]?.[0].left;

	track.trunk = track.rows.findLastIndex((row) =>
		row.some((slice) => slice.right - slice.left >= TRUNK_SHARE * span));
	return track;
}

const tracks = trace.tracks.map(unpackTrack);

const tracksById = new Map(tracks.map((track) => [track.id, track]));

// The slice that is the longest call of a function, or the one that it has been merged into.
function findLongest(func) {
	const { trackId, time, duration } = func.longest;
	const around = tracksById.get(trackId).rows.flatMap((row) =>
		row.slice(partitionPoint(row.length, (at) => row[at].time + row[at].duration < time + duration),
			partitionPoint(row.length, (at) => row[at].time <= time)));

	return around.find((slice) => slice.func === func && slice.duration === duration) ?? around.at(-1);
}

// Gaps and events, each on its thread.
const marks = trace.marks.map(([track, time, isGap, name, text]) =>
	({ track: tracksById.get(track), left: time, right: time, isGap, name, text }))
	.sort((a, b) => a.left - b.left);
const gaps = marks.filter((mark) => mark.isGap);

for (const mark of marks)
	mark.track.marksByKind[mark.isGap].push(mark);

const whole = { from: Infinity, to: 0 };

for (const row of [marks, ...tracks.map((track) => track.rows[0] ?? [])].filter((any) => any.length)) {
	whole.from = Math.min(whole.from, row[0].left);
	whole.to = Math.max(whole.to, row.at(-1).right);
}
whole.from = Math.min(whole.from, whole.to);
whole.to = Math.max(whole.to, whole.from + 1);

// A marked call must show even where it is much narrower than a pixel, so it is drawn apart.
listeners.push((change) => {
	if ("query" in change || "selected" in change)
		for (const track of tracks)
			track.marked = isMarking() ?
				track.rows.map((row) => row.filter((slice) => slice.func.marked)) : [];
});

// Calls visit() for the slices of a row that show, but for only one of those that share a pixel.
function visitRow(row, from, to, width, visit) {
	const scale = width / (to - from);
	let edge = 0;

	for (let i = partitionPoint(row.length, (at) => row[at].right < from); i < row.length;) {
		const slice = row[i];

		if (slice.left > to)
			break;
		const left = Math.max(edge, Math.round((slice.left - from) * scale));

		edge = Math.max(left + 1, Math.min(width + 1, Math.round((slice.right - from) * scale)));
		visit(slice, left, edge);
		const covered = from + (edge + 0.5) / scale;

		if (++i < row.length && row[i].right < covered)
			i = partitionPoint(row.length, (at) => row[at].right < covered, i);
	}
}

// The slice at a time, or else the nearest that is within reach.
function findInRow(row, time, reach) {
	const index = partitionPoint(row.length, (at) => row[at].right < time);
	const distance = (slice) => Math.max(slice.left - time, time - slice.right, 0);

	return [row[index], row[index - 1]].filter((slice) => slice && distance(slice) <= reach)
		.sort((a, b) => distance(a) - distance(b))[0];
}
