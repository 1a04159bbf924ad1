// SPDX-License-Identifier: GPL-2.0 OR MIT
// The functions and the gaps, as tables.

const ROWS_AT_ONCE = 100;

// Fills a table a screenful ahead of its scrolling, so that its length costs nothing.
function lazyTable(pane, makeRow) {
	const body = pane.querySelector("tbody");
	let items = [];
	const extend = (count) => body.append(...items.slice(body.rows.length, count).map(makeRow));

	pane.addEventListener("scroll", () => {
		if (pane.scrollTop + 2 * pane.clientHeight > pane.scrollHeight)
			extend(body.rows.length + ROWS_AT_ONCE);
	});
	return (newItems) => {
		items = newItems;
		body.replaceChildren();
		pane.scrollTop = 0;
		extend(ROWS_AT_ONCE);
	};
}

function shareCell(value) {
	const share = percent(value, tree[choice.weight]);

	return element("td", { className: "share", style: `--share: ${share}`, title: exact(value) },
		amount(value), element("small", {}, share));
}

function longestCell(func) {
	const onclick = (event) => {
		event.preventDefault();
		event.stopPropagation();
		reveal(findLongest(func));
	};

	return element("td", {}, !func.longest ? "" :
		element("a", { href: "#", title: "Show it in the timeline", onclick },
			duration(func.longest.duration)));
}

const COLUMNS = [{
	title: "Function",
	key: (func) => func.name,
	cell: (func) => element("td", { title: func.name }, swatch(func.library.color), func.name,
		element("small", {}, func.name.startsWith(func.library.name) ? "" : func.library.name)),
}, {
	title: "Calls",
	key: (func) => func.calls,
	cell: (func) => element("td", {}, exact(func.calls)),
}, {
	title: "Self",
	className: "share",
	key: (func) => func.self[choice.weight],
	cell: (func) => shareCell(func.self[choice.weight]),
}, {
	title: "Total",
	className: "share",
	key: (func) => func.total[choice.weight],
	cell: (func) => shareCell(func.total[choice.weight]),
}, {
	title: "Longest",
	key: (func) => func.longest.duration ?? -1,
	cell: longestCell,
}];

const order = { column: COLUMNS[2], sign: -1 };

const fillFunctions = lazyTable($("#functions"), (func) => element("tr", {
	func,
	className: func === choice.selected ? "selected" : "",
	onclick: () => toggleSelection(func),
}, ...COLUMNS.map((column) => column.cell(func))));

function listFunctions() {
	const { column: { key }, sign } = order;
	const listed = functions.filter((func) => func.matches && (func.calls || func.total.instructions));

	for (const column of COLUMNS)
		column.heading.ariaSort = column !== order.column ? null :
			sign < 0 ? "descending" : "ascending";
	fillFunctions(listed.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b)))));
	$("#function-count").textContent = exact(listed.length);
	$("#found").textContent = choice.query && plural(listed.length, "function");
}

for (const column of COLUMNS) {
	column.heading = element("th", { className: column.className ?? "" }, column.title);
	column.heading.onclick = () => {
		order.sign = column === order.column ? -order.sign : column === COLUMNS[0] ? 1 : -1;
		order.column = column;
		listFunctions();
	};
	$("#functions tr").append(column.heading);
}

listeners.push((change) => {
	if ("query" in change || "weight" in change)
		listFunctions();
	for (const row of $("#functions tbody").rows)
		row.classList.toggle("selected", row.func === choice.selected);
});

function listGaps() {
	const paragraph = (...children) => element("p", {}, ...children);

	$("#gap-count").textContent = exact(trace.gaps);
	$("#gap-count").classList.toggle("holed", trace.gaps > 0);
	$("#gap-summary").append(
		paragraph(`spt ${trace.verdict}.`),
		...trace.warnings.map((warning) => paragraph(element("b", {}, "Warning: "), warning)),
		...trace.causes.map(([count, cause, remedy]) =>
			paragraph(element("b", {}, plural(count, "gap")), `: ${cause}`,
				element("small", {}, remedy))),
		marks.length - gaps.length < trace.events ?
			paragraph(`Only the first ${exact(marks.length - gaps.length)} of ${exact(trace.events)} events are marked.`) : "",
		gaps.length < trace.gaps ? paragraph(`Only the first ${exact(gaps.length)} gaps are marked.`) : "");
	lazyTable($("#gaps"), (gap) => element("tr", { onclick: () => reveal(gap) },
		element("td", {}, `${duration(gap.left, 1)} in ${gap.track.name}`,
			element("small", {}, gap.text))))(gaps);
}

function openPane(name) {
	for (const tab of document.querySelectorAll("[role=tab]")) {
		tab.ariaSelected = tab.dataset.pane === name;
		$(`#${tab.dataset.pane}`).hidden = tab.dataset.pane !== name;
	}
}
