// SPDX-License-Identifier: GPL-2.0 OR MIT
// Keeps the view in the address, so that it survives a reload, can be sent, and Back undoes a step.

// Browsers refuse a page that rewrites its address many times a second.
const REWRITE_DELAY = 250;
// Steps of one kind that come closer together than this are one step for Back.
const GESTURE_PAUSE = 1500;

/** @typedef {Record<string, string>} ViewState */

/** @type {ViewState} */
let openingState = {};
let lastGesture = { kind: "", time: 0 };
let pendingKind = "";
let rewriteTimer = 0;
let wantedAddress = "";

/** @param {string} name */
const namesakes = (name) => functions.filter((func) => func.name === name);

/** @param {number} value */
const rounded = (value) => Number(value.toFixed(2));

/** @returns {ViewState} */
function readState() {
	const { selected, process, range } = choice, place = timelinePlace();
	const call = current && "func" in current ? current : null;

	return {
		view: [view.from, view.to].map(rounded).join(),
		search: choice.query,
		function: selected ? selected.name : "",
		namesake: String(selected ? namesakes(selected.name).indexOf(selected) : 0),
		call: call ? [call.track.id, call.depth, call.count].join() : "",
		process: process ? String([...process.pids][0]) : "",
		time: range ? [range.from, range.to].join() : "",
		weight: choice.weight,
		sort: `${order.sign < 0 ? "-" : ""}${order.column.id}`,
		flame: String(flameFocus().id),
		tabs: openPanes().join(),
		panel: enlarged ? enlarged.id : "",
		tracks: allTracks.filter((track) => track.extent)
			.map((track) => `${track.id}:${track.extent}`).join(),
		top: place ? [place.track.id, rounded(place.depth)].join() : "",
		scroll: String(flame.scroll),
	};
}

/** @param {string} text */
const numbersIn = (text) => (text ? text.split(",").map(Number) : []);

/**
 * An address may have been cut short or made for another trace, so each part is checked.
 * @param {ViewState} state
 */
function restoreChoice(state) {
	const [from, to] = numbersIn(state.time), [pid] = numbersIn(state.process);
	const column = COLUMNS.find(({ id }) => id === state.sort.replace(/^-/, ""));
	const weight = WEIGHTS.find((any) => any === state.weight);

	if (column)
		Object.assign(order, { column, sign: state.sort.startsWith("-") ? -1 : 1 });
	/** @type {HTMLInputElement} */ ($("#search")).value = state.search;
	choose({
		query: state.search,
		selected: namesakes(state.function)[Number(state.namesake)] || null,
		process: processes.find(({ pids }) => pids.has(pid)) || null,
		range: from < to ? nearestPeriods(from, to) : null,
		weight: weight || WEIGHTS[0],
	});
}

/** @param {ViewState} state */
function restoreTimeline(state) {
	const [from, to] = numbersIn(state.view), [topId, topDepth] = numbersIn(state.top);
	const [id, depth, count] = numbersIn(state.call);
	const extents = new Set(state.tracks.split(","));
	const top = tracks.find((track) => track.id === topId);

	current = tracks.filter((track) => track.id === id).flatMap(singleCalls)
		.find((slice) => slice.depth === depth && slice.count === count) || null;
	for (const track of allTracks)
		track.extent = EXTENTS.find((extent) => extents.has(`${track.id}:${extent}`));
	if (current)
		makeRowFor(current);
	applyExtents();
	returnToPlace(top ? { track: top, depth: topDepth || 0 } : null);
	// The sender's window may have been taller.
	if (current && !isInSight(current) && current.left < to && current.right > from)
		scrollToSlice(current);
	if (Number.isFinite(to - from) && from < to)
		show(from, to);
	else
		show(whole.from, whole.to);
	showCallCount();
}

/** @param {ViewState} state */
function addressOf(state) {
	/** @param {string} text */
	const encode = (text) => encodeURIComponent(text).replace(/%2C|%3A/g, decodeURIComponent);

	return `#${Object.keys(state).filter((name) => state[name] !== openingState[name])
		.map((name) => `${name}=${encode(state[name])}`).join("&")}`;
}

function restoreAddress() {
	const state = { ...openingState, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
	const node = paths[Number(state.flame)];

	enlarge(null);
	enlarge([...document.querySelectorAll("section")].find(({ id }) => id === state.panel) || null);
	restoreChoice(state);
	state.tabs.split(",").forEach(openPane);
	restoreTimeline(state);
	focusOn(node && node.parent ? node : tree, Number(state.scroll) || 0);
	clearTimeout(rewriteTimer);
	rewriteTimer = 0;
	lastGesture = { kind: "", time: 0 };
	wantedAddress = addressOf(readState());
}

function rewriteAddress() {
	if (rewriteTimer)
		history.replaceState(null, "", wantedAddress);
	clearTimeout(rewriteTimer);
	rewriteTimer = 0;
}

/** @param {string} kind of the input that may have changed the view */
function recordStep(kind) {
	const address = addressOf(readState()), time = performance.now();
	const goesOn = kind === "scroll" ||
		(kind !== "press" && kind === lastGesture.kind && time - lastGesture.time < GESTURE_PAUSE);

	if (address === wantedAddress)
		return;
	if (!goesOn) {
		rewriteAddress();
		history.pushState(null, "", address);
	} else if (!rewriteTimer) {
		rewriteTimer = setTimeout(rewriteAddress, REWRITE_DELAY);
	}
	wantedAddress = address;
	if (kind !== "scroll")
		lastGesture = { kind, time };
}

/** @param {Event} event */
function noteInput(event) {
	const isHeld = event instanceof KeyboardEvent && (event.repeat || /^[wasd]$/i.test(event.key));
	const kind = isHeld ? "keys" : ["click", "dblclick", "keydown", "change"].includes(event.type) ?
		"press" : event.type;

	if (event instanceof PointerEvent && event.type === "pointermove" && !event.buttons)
		return;
	if (!pendingKind) {
		requestAnimationFrame(() => {
			recordStep(pendingKind);
			pendingKind = "";
		});
	}
	// Scrolling may be a mere effect, and a drag ends with a click.
	if (!pendingKind || (kind !== "scroll" && !(kind === "press" && pendingKind === "pointermove")))
		pendingKind = kind;
}

/** Once the opening view stands. The address holds only what differs from that. */
function followAddress() {
	openingState = readState();
	wantedAddress = "#";
	if (location.hash)
		restoreAddress();
	for (const type of ["click", "dblclick", "keydown", "change", "input", "wheel", "pointermove", "scroll"])
		addEventListener(type, noteInput, { capture: true, passive: true });
	addEventListener("popstate", restoreAddress);
}
