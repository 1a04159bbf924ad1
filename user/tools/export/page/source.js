// SPDX-License-Identifier: GPL-2.0 OR MIT
// The chosen function's source, with what each line cost. Only "--sources" puts it in the page.

/**
 * @typedef {object} SourceLine
 * @property {number} number
 * @property {number} runs -1 if it has no code
 * @property {number} self
 * @property {number} callees
 * @property {string} text
 * @property {string} file
 * @property {boolean} followsBreak whether lines are left out before it
 */

/** @type {Func | null} */
let annotated = null;
let costliestLine = 0;
// Choosing a function brings up its source, until the reader goes back to the flame graph.
let prefersFlame = false;

/** @param {Func | null} func */
const packedSource = (func) => (func && trace.sources && trace.sources[functions.indexOf(func)]) || [];

/**
 * @param {Func | null} func
 * @returns {SourceLine[]}
 */
function unpackSource(func) {
	const byTime = choice.weight !== "instructions";
	let file = "";

	return packedSource(func).map(([number, runs, own, ownTime, called, calledTime, text, newFile], i, all) => ({
		number,
		runs,
		self: byTime ? ownTime : own,
		callees: byTime ? calledTime : called,
		text,
		file: (file = newFile || file),
		followsBreak: i > 0 && (Boolean(newFile) || number !== all[i - 1][0] + 1),
	}));
}

/** @param {SourceLine} line */
function makeSourceRow({ number, runs, self, callees, text, file, followsBreak }) {
	/**
	 * @param {number} value
	 * @param {string} label
	 */
	const cell = (value, label) => element("td", value > 0 ? { title: exact(value) } : {}, label);
	const isElsewhere = followsBreak && file !== sourceRows.items[0].file;

	return element("tr", {
		className: `${runs ? "" : "unrun"} ${followsBreak ? "break" : ""}`,
		style: `--heat: ${costliestLine ? (self + callees) / costliestLine : 0}`,
	},
	cell(runs, runs < 0 ? "" : runs < 1e6 ? exact(runs) : short(runs)),
	cell(self, self ? amount(self) : ""),
	cell(callees, callees ? amount(callees) : ""),
	element("td", { title: `${file}:${number}` }, String(number)),
	element("td", { style: `--indent: ${Math.max(0, text.search(/\S/))}ch` },
		isElsewhere ? element("small", {}, file) : "", text));
}

/** @type {RowList<SourceLine>} */
const sourceRows = new RowList($("#source .pane"), makeSourceRow, () => {});

/** @param {SourceLine[]} lines */
function describeSource(lines) {
	const { selected, process, range, weight } = choice;

	if (!selected)
		return "Choose a function in the table or the timeline.";
	if (!lines.length)
		return `The page has no source of ${selected.name}${
			trace.cutSources ? "; that of the cheapest functions did not fit" : ""}.`;
	return `${selected.name} in ${lines[0].file} · ${
		weight === "instructions" ? "instructions" : "running and waiting"} in the whole trace${
		process || range ? ", not only in the chosen part" : ""}`;
}

function listSource() {
	const lines = unpackSource(choice.selected), costs = lines.map((line) => line.self + line.callees);
	const { pane } = sourceRows, isNew = annotated !== choice.selected, { active } = sourceRows;

	annotated = choice.selected;
	if (isNew && !prefersFlame)
		openPane(lines.length ? "source" : "flame");
	costliestLine = costs.reduce((most, cost) => Math.max(most, cost), 0);
	$("#source-base").textContent = describeSource(lines);
	// Tabs have become eight spaces, which a narrow panel has no room for.
	pane.classList.toggle("tabbed", !lines.some(({ text }) => /^ {2,7}\S/.test(text)));
	$("#source table").hidden = !lines.length;
	sourceRows.fill(lines);
	sourceRows.scrollTo(isNew ? costs.indexOf(costliestLine) : active);
	if (pane.scrollTop)
		pane.scrollTop += pane.clientHeight / 3;
}

if (trace.sources) {
	$("[data-pane=source]").hidden = false;
	$("[data-pane=source]").addEventListener("click", () => (prefersFlame = false));
	$("[data-pane=flame]").addEventListener("click", () => (prefersFlame = Boolean(annotated)));
	listeners.push(listSource);
}
