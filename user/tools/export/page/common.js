// SPDX-License-Identifier: GPL-2.0 OR MIT
// What the panels share. Text from the trace reaches the page only as text nodes and on canvases.
"use strict";

const $ = (selector) => document.querySelector(selector);
const trace = JSON.parse($("#trace").textContent);

const ROW = 18;
// A call with this share of the whole says little, so the panels start scrolled past such.
const TRUNK_SHARE = 0.95;
const HUES = [214, 30, 158, 268, 50, 340, 186, 96];
const WEIGHTS = trace.unit === "instructions" ? ["instructions"] :
	["running", "waiting", "time", "instructions"];

// What the user has chosen. A change is announced to every panel.
const choice = {
	weight: WEIGHTS[0],
	selected: null, // a function
	query: "",
	process: null,
	range: null,
};
const listeners = [];

function choose(change) {
	Object.assign(choice, change);
	for (const listener of listeners)
		listener(change);
}

function toggleSelection(func) {
	choose({ selected: func === choice.selected ? null : func });
}

function element(tag, properties, ...children) {
	const node = Object.assign(document.createElement(tag), properties);

	node.append(...children);
	return node;
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// The number of leading indexes below count of which the condition holds.
function partitionPoint(count, condition, low = 0) {
	while (low < count) {
		const middle = (low + count) >>> 1;

		if (condition(middle))
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

const exact = new Intl.NumberFormat("en-US").format;
const plural = (count, noun, nouns = `${noun}s`) => `${exact(count)} ${count === 1 ? noun : nouns}`;
const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;

// Three digits; or, for a place on a ruler, as many as tell it from one that is a step away.
function scaled(value, units, step) {
	const power = clamp(Math.floor(Math.log10(Math.max(value, 1) + 1e-6) / 3), 0, units.length - 1);
	const scale = 1000 ** power;
	const wanted = step ? -Math.floor(Math.log10(step / scale) + 1e-9) :
		power && 2 - Math.floor(Math.log10(value / scale));

	return `${(value / scale).toFixed(clamp(wanted, 0, 9))} ${units[power]}`.trim();
}

const short = (count, step) => scaled(count, ["", "k", "M", "G", "T"], step);
const duration = (time, step) =>
	trace.unit === "nanoseconds" ? scaled(time, ["ns", "µs", "ms", "s"], step) : short(time, step);
const amount = (value) => (choice.weight === "instructions" ? short(value) : duration(value));
const REAL_TIME_LABEL = trace.translated ? "Time under translation" : "Time";
const TIME_LABEL = trace.unit === "ticks" ? "Ticks" : trace.emulated ? "Emulated time" : REAL_TIME_LABEL;

const libraries = new Map();
const functions = trace.functions.map(([name, file, instructions]) => {
	if (!libraries.has(file))
		libraries.set(file, { name: file, instructions: 0 });
	libraries.get(file).instructions += instructions;
	return {
		name,
		library: libraries.get(file),
		known: [],
		isStub: name.endsWith("@plt"),
		marked: true,
	};
});
const busiestLibraries = [...libraries.values()].sort((a, b) => b.instructions - a.instructions);

const theme = {};

// A library has a hue, and each of its functions a shade of that.
function readTheme() {
	const style = getComputedStyle(document.body);
	const lightness = Number(style.getPropertyValue("--lightness"));
	const saturation = lightness > 50 ? 68 : 44;

	for (const name of ["panel", "band", "line", "text", "muted", "accent", "faded", "danger", "bar"])
		theme[name] = style.getPropertyValue(`--${name}`);
	theme.font = `11px ${style.fontFamily}`;
	busiestLibraries.forEach((library, rank) => {
		library.hue = HUES[rank % HUES.length];
		// Greens glare at the saturation that suits the other hues.
		library.saturation = saturation * (library.hue > 80 && library.hue < 190 ? 0.62 : 1);
		library.color = `hsl(${library.hue} ${library.saturation}% ${(lightness + 50) / 2}%)`;
		library.fill = `hsl(${library.hue} ${library.saturation}% ${lightness}%)`;
		library.wash = `hsl(${library.hue} ${library.saturation}% ${lightness}% / 0.45)`;
	});
	for (const func of functions) {
		let hash = 0;

		for (let i = 0; i < func.name.length; i++)
			hash = Math.imul(hash ^ func.name.charCodeAt(i), 0x9e3779b1) >>> 0;
		const tint = `${func.library.hue + (hash >>> 24) % 21 - 10} ${func.library.saturation}%`;

		func.color = `hsl(${tint} ${lightness + (hash >>> 16) % 15 - 7}%)`;
		func.wash = `hsl(${tint} ${lightness}% / 0.45)`;
	}
}

const swatch = (color) => element("span", { className: "swatch", style: `background: ${color}` });
const isMarking = () => Boolean(choice.selected || choice.query);

// A canvas that is drawn at most once a frame, at the screen's resolution.
class Surface {
	constructor(canvas, paint) {
		this.canvas = canvas;
		this.context = canvas.getContext("2d");
		this.paint = paint;
		new ResizeObserver(() => this.draw()).observe(canvas);
	}

	get width() {
		return this.canvas.clientWidth;
	}

	get height() {
		return this.canvas.clientHeight;
	}

	redraw() {
		this.request ||= requestAnimationFrame(() => this.draw());
	}

	draw() {
		const { canvas, context, width, height } = this;
		const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));

		cancelAnimationFrame(this.request);
		this.request = 0;
		if (!width)
			return;
		if (canvas.width !== across || canvas.height !== down)
			Object.assign(canvas, { width: across, height: down });
		context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
		context.clearRect(0, 0, width, height);
		context.font = theme.font;
		context.textBaseline = "middle";
		context.textRendering = "optimizeSpeed"; // no ligatures in names
		this.paint(context, width, height);
	}
}

// A surface over more rows than fit: the scroller's second child stands in for the rest.
class ScrollingSurface extends Surface {
	constructor(scroller, paint) {
		super(scroller.firstElementChild, paint);
		this.scroller = scroller;
		scroller.addEventListener("scroll", () => this.redraw());
		this.canvas.addEventListener("pointerleave", hideTooltip);
	}

	get scroll() {
		return Math.round(this.scroller.scrollTop);
	}

	setFullHeight(height) {
		this.scroller.lastElementChild.style.height = `${Math.max(0, height - this.height)}px`;
	}
}

const textWidths = new Map();

function drawLabel(context, text, x, y, room, color) {
	if (!textWidths.has(text))
		textWidths.set(text, context.measureText(text).width);
	const width = textWidths.get(text);

	if (width > room)
		text = `${text.slice(0, Math.max(0, Math.floor(text.length * (room - 12) / width)))}…`;
	context.fillStyle = color;
	if (text.length > 3 || width <= room)
		context.fillText(text, x, y + ROW / 2, room);
}

function drawBox(context, left, right, y, color, label, labelColor) {
	const width = right - left;

	context.fillStyle = color;
	context.fillRect(left, y, width > 2 ? width - 1 : width, ROW - 1);
	if (width > 30)
		drawLabel(context, label, left + 4, y, width - 8, labelColor);
}

function outlineBox(context, left, right, y) {
	context.strokeStyle = theme.text;
	context.strokeRect(left + 0.5, y + 0.5, Math.max(right - left - 2, 1), ROW - 2);
}

// Facts are pairs of a label and a value; those without a value are left out.
function showTooltip(event, title, subtitle, facts) {
	const tooltip = $("#tooltip");
	const rows = facts.filter(([, value]) => value)
		.flatMap(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]);

	tooltip.replaceChildren(element("b", {}, title), element("p", {}, subtitle),
		element("dl", {}, ...rows));
	tooltip.hidden = false;
	const place = (pointer, size, limit) =>
		Math.max(0, pointer + size + 20 > limit ? pointer - size - 12 : pointer + 14);
	const x = place(event.clientX, tooltip.offsetWidth, innerWidth);
	const y = place(event.clientY, tooltip.offsetHeight, innerHeight);

	tooltip.style.transform = `translate(${x}px, ${y}px)`;
}

function hideTooltip() {
	$("#tooltip").hidden = true;
}
