// SPDX-License-Identifier: GPL-2.0 OR MIT
// The heading, the keys and the start.

const LEGEND_LENGTH = 5;

function showTotals() {
	const total = (label, value, properties = {}) =>
		element("div", properties, element("dt", {}, label), element("dd", {}, value));
	const count = (label, value) => total(label, short(value), { title: exact(value) });
	const calls = functions.reduce((sum, func) => sum + func.calls, 0);

	$("#title").title = trace.title;
	$("#title").textContent = trace.title.replace(/^\S*\/(?=\S)/, "");
	document.title = `${$("#title").textContent} – spt`;
	$("#totals").append(
		trace.unit === "instructions" ? total("Time", "not traced") :
			total(TIME_LABEL, duration(whole.to - whole.from)),
		count("Instructions", tree.instructions),
		count("Calls", calls),
		count("Threads", tracks.length),
		total("Decoded", `${trace.decoded / 10}%${trace.gaps ? `, ${plural(trace.gaps, "gap")}` : ""}`,
			{ className: trace.gaps ? "holed" : "whole", onclick: () => openPane("gaps") }));
}

function applyTheme() {
	readTheme();
	theme.hatching = makeHatching(theme.panel);
	$("#legend").replaceChildren(...busiestLibraries.slice(0, LEGEND_LENGTH).map((library) =>
		element("span", {}, swatch(library.color), library.name)));
	if (trace.waits.length)
		$("#legend").prepend(element("span", {}, element("span", { className: "swatch hatched" }), "waiting"));
	choose({ query: choice.query });
}

function reset() {
	$("#search").value = "";
	$("#search").blur();
	current = null;
	choose({ query: "", selected: null });
	chooseRange(null);
	leaveFocus();
}

const KEYS = {
	w: () => zoom(1 / 1.5),
	s: () => zoom(1.5),
	a: () => pan(-0.15),
	d: () => pan(0.15),
	0: () => show(whole.from, whole.to),
	"/": () => $("#search").focus(),
	r: chooseTimeInView,
	escape: () => (enlarged ? enlarge(null) : reset()),
	enter: (event) => revealNext(event.shiftKey ? -1 : 1),
};

Object.assign(KEYS, { "+": KEYS.w, "=": KEYS.w, "-": KEYS.s, arrowleft: KEYS.a, arrowright: KEYS.d });

addEventListener("keydown", (event) => {
	const key = event.key.toLowerCase();
	const isTyping = event.target.matches("input, select") && key !== "escape" && key !== "enter";
	const isPressing = key === "enter" && event.target.matches("button, select");

	if (event.target === $("#search") && key === "arrowdown") {
		event.preventDefault();
		functionRows.focus(0);
	}
	if (!KEYS[key] || isTyping || isPressing || event.ctrlKey || event.metaKey || event.altKey)
		return;
	event.preventDefault();
	KEYS[key](event);
});

$("#zoom-in").onclick = () => zoom(1 / 2);
$("#zoom-out").onclick = () => zoom(2);
$("#zoom-all").onclick = KEYS[0];
$("#search").oninput = ({ target }) => {
	openPane("functions");
	choose({ query: target.value.trim(), selected: null });
};
for (const tab of tabs)
	tab.onclick = () => openPane(tab.dataset.pane);
for (const button of $("#weights").children) {
	button.onclick = () => choose({ weight: button.dataset.weight });
	listeners.push(() => (button.ariaPressed = button.dataset.weight === choice.weight));
}
$("#weights").hidden = trace.unit === "instructions";
matchMedia("(prefers-color-scheme: dark)").onchange = applyTheme;

showTotals();
listGaps();
openPane("flame");
openPane("functions");
applyTheme();
show(whole.from, whole.to);
openTracks();
skipFlameTrunk();
followAddress();
