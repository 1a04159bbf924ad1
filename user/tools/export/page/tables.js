// SPDX-License-Identifier: GPL-2.0 OR MIT
// The functions and the gaps, as tables.

function shareCell(value) {
	const share = percent(value, tree[choice.weight]);

	return element("td", { className: "share", style: `--share: ${share}`, title: exact(Math.round(value)) },
		amount(value), element("small", {}, share));
}

function longestCell(func) {
	const longest = findLongest(func);
	const onclick = (event) => {
		event.stopPropagation();
		choose({ selected: func });
		reveal(longest);
	};

	if (longest)
		return element("td", {}, element("button", { tabIndex: -1, title: "Show it in the timeline", onclick },
			duration(longest.duration)));
	return !func.calls || trace.tooDeep ? element("td", {}) :
		element("td", { title: "Its calls here are short, and merged" }, `< ${duration(trace.shortest)}`);
}

// The part of the time that Self and Total leave out; or, if they hold both, the waiting.
const otherWeight = () => (choice.weight === "waiting" ? "running" : "waiting");

const COLUMNS = [{
	id: "function",
	title: "Function",
	key: (func) => func.name,
	cell: (func) => element("td", { title: func.name }, swatch(func.library.color), func.name,
		element("small", {}, func.name.startsWith(func.library.name) ? "" : func.library.name)),
}, {
	id: "calls",
	title: "Calls",
	key: (func) => func.calls,
	cell: (func) => element("td", {}, exact(func.calls)),
}, {
	id: "self",
	title: "Self",
	className: "share",
	key: (func) => func.self[choice.weight],
	cell: (func) => shareCell(func.self[choice.weight]),
}, {
	id: "total",
	title: "Total",
	className: "share",
	key: (func) => func.total[choice.weight],
	cell: (func) => shareCell(func.total[choice.weight]),
}, {
	id: "other",
	title: "Waiting",
	key: (func) => func.total[otherWeight()],
	cell: (func) => element("td", { className: "other", title: exact(Math.round(func.total[otherWeight()])) },
		func.total[otherWeight()] ? duration(func.total[otherWeight()]) : ""),
}, {
	id: "longest",
	title: "Longest",
	key: (func) => findLongest(func)?.duration ?? -1,
	cell: longestCell,
}].filter(({ id }) => id !== "other" || trace.unit !== "instructions");

const order = { column: COLUMNS[2], sign: -1 };

const functionRows = new RowList($("#functions"), (func) => element("tr", {
	func,
	className: func === choice.selected ? "selected" : "",
	ariaSelected: func === choice.selected,
}, ...COLUMNS.map((column) => column.cell(func))), toggleSelection);

function listFunctions() {
	const { column: { key }, sign } = order;
	const query = choice.query.toLowerCase();
	const listed = functions.filter((func) => func.matches)
		.map((func) => ({ func, key: key(func), isMeant: func.name.toLowerCase() === query }));

	for (const column of COLUMNS) {
		column.heading.ariaSort = column !== order.column ? null :
			sign < 0 ? "descending" : "ascending";
		if (column.id === "other")
			column.heading.firstChild.textContent = otherWeight() === "waiting" ? "Waiting" : "Running";
	}
	listed.sort((a, b) => b.isMeant - a.isMeant || sign * ((a.key > b.key) - (a.key < b.key)));
	functionRows.fill(listed.map(({ func }) => func));
	$("#function-count").textContent = exact(listed.length);
}

for (const column of COLUMNS) {
	column.heading = element("th", { className: column.className ?? "" },
		element("button", {}, column.title));
	column.heading.onclick = () => {
		order.sign = column === order.column ? -order.sign : column === COLUMNS[0] ? 1 : -1;
		order.column = column;
		listFunctions();
	};
	$("#functions tr").append(column.heading);
}

listeners.push((change) => {
	if ("query" in change || "weight" in change || changesScope(change))
		listFunctions();
	functionRows.scrollTo(functionRows.items.indexOf(choice.selected));
	for (const row of $("#functions tbody").rows)
		row.ariaSelected = row.classList.toggle("selected", row.func === choice.selected);
});

function listGaps() {
	const paragraph = (...children) => element("p", {}, ...children);

	$("#gap-count").textContent = exact(trace.gaps);
	$("#gap-count").classList.toggle("holed", trace.gaps > 0);
	$("#gap-summary").append(
		paragraph(`spt ${trace.verdict}.`),
		trace.diagnosis && paragraph(element("b", {}, "Diagnosis: "), trace.diagnosis),
		...trace.warnings.map((warning) => paragraph(element("b", {}, "Warning: "), warning)),
		...trace.causes.map(([count, cause, remedy]) =>
			paragraph(element("b", {}, plural(count, "gap")), `: ${cause}`,
				element("small", {}, remedy))),
		marks.length - gaps.length < trace.events ?
			paragraph(`Only the first ${exact(marks.length - gaps.length)} of ${exact(trace.events)} events are marked.`) : "",
		gaps.length < trace.gaps ? paragraph(`Only the first ${exact(gaps.length)} gaps are marked.`) : "");
	new RowList($("#gaps"), (gap) => element("tr", {},
		element("td", {}, `${gap.right > gap.left ? `${duration(gap.right - gap.left)} from ` : "At "}${
			duration(gap.left, 1)} in ${gap.track.name}`,
			element("small", {}, gap.text))), reveal).fill(gaps);
}

const tabs = [...document.querySelectorAll("[role=tab]")];
const openPanes = () => tabs.filter((tab) => tab.ariaSelected === "true").map((tab) => tab.dataset.pane);

function openPane(name) {
	const list = tabs.find((tab) => tab.dataset.pane === name && !tab.hidden)?.parentNode;

	for (const tab of tabs.filter((any) => any.parentNode === list)) {
		tab.ariaSelected = tab.dataset.pane === name;
		$(`#${tab.dataset.pane}`).hidden = tab.dataset.pane !== name;
	}
}
