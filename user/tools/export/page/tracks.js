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
			lift: 0,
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
function withoutStubs(slices, hidden) {
	const lifts = [0];
	const kept = [];

	for (let i = slices.length; i--;) {
		const slice = slices[i], { depth } = slice;
		const isHidden = slice.func.isStub && slices[i - 1]?.depth > depth;

		lifts[depth + 1] = lifts[depth] + isHidden;
		slice.lift = lifts[depth];
		slice.depth -= slice.lift;
		(isHidden ? hidden : kept).push(slice);
	}
	return kept.reverse();
}

const keptCalls = new Map(trace.tracks.map(({ id }) => [id, []]));

trace.functions.forEach(([, , , numbers], index) => {
	for (let i = 0; i < numbers.length; i += SLICE_FIELDS) {
		const [id, depth, flags, calls, time, duration, count, instructions] =
			numbers.slice(i, i + SLICE_FIELDS);

		keptCalls.get(id).push({ depth, func: functions[index], flags, calls, time, duration, count,
			instructions });
	}
});

// Gives each kept call the innermost box around it, and leaves out those that are that box.
function coveredCalls(kept, slices) {
	const rows = [];

	for (const slice of slices)
		(rows[slice.depth] ??= []).push(slice);
	return kept.filter((call) => {
		for (let depth = Math.min(call.depth, rows.length - 1); depth >= 0 && !call.cover; depth--) {
			const row = rows[depth];
			const box = row[partitionPoint(row.length, (at) =>
				row[at].count + row[at].instructions < call.count + call.instructions)];

			if (box?.count <= call.count)
				call.cover = box;
		}
		return call.cover?.depth !== call.depth || call.cover.flags & SLICE_RUN;
	});
}

function unpackTrack({ id, name, pid, process, calls }) {
	const all = unpackSlices(calls);
	const merged = all.filter((slice, i) => slice.calls > 1 && !(all[i - 1]?.depth > slice.depth));
	const covered = coveredCalls(keptCalls.get(id), all);
	const track = { id, name, pid, process, rows: [], marked: [], merged, covered, marksByKind: [[], []],
		waits: [], instructions: 0 };

	placeSlices(all.concat(covered));
	const slices = withoutStubs(all, covered);

	for (const call of covered) {
		call.depth -= call.cover?.lift ?? 0;
		call.track = track;
	}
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

const allTracks = trace.tracks.map(unpackTrack).sort((a, b) => b.instructions - a.instructions);
let tracks = allTracks; // those of the chosen process

const tracksById = new Map(tracks.map((track) => [track.id, track]));

// Gaps and events, each on its thread.
const marks = trace.marks.map(([track, left, right, isGap, name, text]) =>
	({ track: tracksById.get(track), left, right, isGap, name, text }))
	.sort((a, b) => a.left - b.left);
const gaps = marks.filter((mark) => mark.isGap);

for (const mark of marks)
	mark.track.marksByKind[mark.isGap].push(mark);
for (const [track, left, length] of trace.waits)
	tracksById.get(track).waits.push({ left, right: left + length });

const whole = { from: Infinity, to: 0 };

for (const row of [marks, ...tracks.map((track) => track.rows[0] ?? [])].filter((any) => any.length)) {
	whole.from = Math.min(whole.from, row[0].left);
	whole.to = Math.max(whole.to, row.at(-1).right);
}
whole.from = Math.min(whole.from, whole.to);
whole.to = Math.max(whole.to, whole.from + 1);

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
