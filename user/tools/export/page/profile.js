// SPDX-License-Identifier: GPL-2.0 OR MIT
// Sums up the functions and the paths of calls for the chosen process and time.

const PATH_FIELDS = 6, FUNCTION_ROW_FIELDS = 8, PATH_ROW_FIELDS = 5;

/** @returns {Figures} */
const noFigures = () => ({ instructions: 0, running: 0, waiting: 0, time: 0 });

/**
 * Adds the instructions, the ticks of running and the ticks of waiting that begin at an index.
 * @param {Figures} figures
 * @param {number[]} numbers
 * @param {number} index
 */
function addFigures(figures, numbers, index) {
	const scale = 1e9 / trace.clockRate;

	figures.instructions += numbers[index];
	if (trace.unit === "instructions")
		return;
	figures.running += numbers[index + 1] * scale;
	figures.waiting += numbers[index + 2] * scale;
	figures.time = figures.running + figures.waiting;
}

/** @type {PathNode} */
const tree = { id: -1, depth: 0, children: [], calls: 0, ...noFigures() };

/**
 * The nodes come parents first. Those that are too small to see have been left out.
 * @returns {PathNode[]}
 */
function unpackPaths() {
	const path = [tree], nodes = [];

	for (let i = 0; i < trace.tree.length; i += PATH_FIELDS) {
		const depth = trace.tree[i] + 1, func = functions[trace.tree[i + 1]];

		path[depth] = { id: nodes.length, depth, func, children: [], calls: 0, ...noFigures() };
		path[depth - 1].children.push(path[depth]);
		nodes.push(path[depth]);
	}
	return nodes;
}

const paths = unpackPaths();

/** @returns {Process[]} the busiest first */
function findProcesses() {
	/** @type {Map<number, Process>} */
	const found = new Map();

	// The tracks come busiest first, so after an exec a process has its new name.
	for (const track of allTracks) {
		const process = found.get(track.process) ||
			{ index: track.process, name: track.name, pids: new Set(), instructions: 0 };

		if (track.name.endsWith(`-${track.pid}`) && !process.name.endsWith(`-${track.pid}`))
			process.name = track.name;
		process.pids.add(track.pid);
		process.instructions += track.instructions;
		found.set(track.process, process);
	}
	for (const process of found.values())
		if (process.pids.size > 1)
			process.name = `${exact(process.pids.size)} other processes`;
	return [...found.values()].sort((a, b) => b.instructions - a.instructions);
}

const processes = findProcesses();

/**
 * The periods that come closest to a stretch of time; null if that is all of them.
 * @param {number} from
 * @param {number} to
 * @returns {PeriodRange | null}
 */
function nearestPeriods(from, to) {
	const edges = trace.periods, count = edges.length - 1;
	/** @param {number} time */
	const nearest = (time) => partitionPoint(count, (at) => (edges[at] + edges[at + 1]) / 2 < time);
	let first = nearest(from), end = nearest(to);

	if (first === end) {
		first = partitionPoint(count - 1, (at) => edges[at + 1] <= (from + to) / 2);
		end = first + 1;
	}
	return end - first === count ? null : { first, end, from: edges[first], to: edges[end] };
}

/**
 * Whether a call began in the chosen process and time.
 * @param {Slice} slice
 */
function isInScope({ track, time }) {
	const { process, range } = choice;

	return (!process || track.process === process.index) &&
		(!range || (time >= range.from && time < range.to));
}

/** @param {Part[]} parts */
function sumFunctions(parts) {
	for (const func of functions)
		Object.assign(func, { calls: 0, self: noFigures(), total: noFigures() });
	Object.assign(tree, noFigures());
	for (const [, , rows] of parts) {
		for (let i = 0, id = 0; i < rows.length; i += FUNCTION_ROW_FIELDS) {
			const func = functions[id += rows[i]];

			func.calls += rows[i + 1];
			addFigures(func.total, rows, i + 2);
			addFigures(func.self, rows, i + 5);
			addFigures(tree, rows, i + 5);
		}
	}
}

/** @param {Part[] | null} parts null for the whole trace, for which the tree has its own figures */
function sumPaths(parts) {
	for (const node of paths) {
		node.calls = node.instructions = node.running = node.waiting = node.time = 0;
		if (!parts) {
			node.calls = trace.tree[node.id * PATH_FIELDS + 2];
			addFigures(node, trace.tree, node.id * PATH_FIELDS + 3);
		}
	}
	for (const [, , , rows] of parts || []) {
		for (let i = 0, id = 0; i < rows.length; i += PATH_ROW_FIELDS) {
			const node = paths[id += rows[i]];

			node.calls += rows[i + 1];
			addFigures(node, rows, i + 2);
		}
	}
}

function sumProfile() {
	const { process, range } = choice;
	const parts = trace.parts.filter(([index, period]) => (!process || index === process.index) &&
		(!range || (period >= range.first && period < range.end)));

	sumFunctions(parts);
	sumPaths(process || range ? parts : null);
}

/** @param {Partial<Choice>} change */
const changesScope = (change) => "process" in change || "range" in change;

sumProfile();
listeners.push((change) => changesScope(change) && sumProfile());
