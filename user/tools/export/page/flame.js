// SPDX-License-Identifier: GPL-2.0 OR MIT
// The calling-context tree of all threads, with the callers on top.

const FLAME_MARGIN = 6;

// As in the timeline, the PLT's stubs give way to what they lead to.
function removeStubs(root) {
	for (const pending = [root]; pending.length;) {
		const node = pending.pop();

		node.children = node.children.flatMap((child) =>
			(child.func.isStub && child.children.length ? child.children : child));
		for (const child of node.children)
			pending.push(Object.assign(child, { parent: node, depth: node.depth + 1 }));
	}
}

removeStubs(tree);

const flame = new ScrollingSurface($("#flame"), paintFlame);
let focus = tree;
let boxes = []; // as last drawn
let hoveredNode = null;
let flameFloor = 0; // it is at least this tall, so that a new focus can stay where it was clicked
let scrollOfAll = 0; // before the first click

const flameFocus = () => focus;

// The focus and its callers take the whole width.
function layOutFlame(width) {
	const { weight } = choice;
	const scale = (width - 2 * FLAME_MARGIN) / Math.max(focus[weight], 1);
	const pending = [{ node: focus, x: FLAME_MARGIN }];

	boxes = [];
	for (let node = focus.parent; node; node = node.parent)
		boxes.push({ node, left: FLAME_MARGIN, right: width - FLAME_MARGIN });
	while (pending.length) {
		let { node, x, limit = Infinity } = pending.pop();
		const right = Math.min(limit, x + node[weight] * scale);

		boxes.push({ node, left: Math.round(x), right: Math.round(right) });
		for (const child of node.children.sort((a, b) => b[weight] - a[weight])) {
			if (Math.min(child[weight] * scale, right - x) < 0.75)
				break;
			pending.push({ node: child, x, limit: right });
			x += child[weight] * scale;
		}
	}
	flame.setFullHeight(Math.max(flameFloor,
		boxes.reduce((most, box) => Math.max(most, box.node.depth + 1), 0) * ROW + 2 * FLAME_MARGIN));
}

function paintFlame(context, width, height) {
	layOutFlame(width);
	for (const { node, left, right } of boxes) {
		const y = FLAME_MARGIN + node.depth * ROW - flame.scroll;
		const { func } = node;

		if (y < -ROW || y > height)
			continue;
		if (!func || (isMarking() && !func.marked))
			drawBox(context, left, right, y, theme.faded, func?.name ?? "all", theme.muted);
		else if (isMarking())
			drawBox(context, left, right, y, theme.accent, func.name, theme.panel);
		else
			drawBox(context, left, right, y, node.depth < focus.depth ? func.wash : func.color,
				func.name, theme.text);
		if (node === hoveredNode || (node === focus && func))
			outlineBox(context, left, right, y);
	}
}

function skipFlameTrunk() {
	const isTrunk = ({ node }) => node[choice.weight] >= TRUNK_SHARE * focus[choice.weight];

	flameFloor = 0;
	layOutFlame(flame.width);
	const depth = Math.max(...boxes.filter(isTrunk).map((box) => box.node.depth));

	flame.scroller.scrollTop = FLAME_MARGIN + ROW * (depth - 1) - 1;
}

const focusTop = () => FLAME_MARGIN + focus.depth * ROW - flame.scroll;
const isFocusInSight = () => focus !== tree && focusTop() >= 0 && focusTop() + ROW <= flame.height;

function scrollToFocus() {
	if (!isFocusInSight())
		flame.scroller.scrollTop += focusTop() - flame.height / 3;
}

function pickNode({ offsetX, offsetY }) {
	const depth = Math.floor((offsetY + flame.scroll - FLAME_MARGIN) / ROW);

	return boxes.find((box) => box.node.depth === depth && box.left <= offsetX &&
		offsetX < box.right)?.node;
}

function focusOn(node, scroll = flame.scroll) {
	if (focus === tree)
		scrollOfAll = flame.scroll;
	focus = node;
	flameFloor = node === tree ? 0 : scroll + flame.height;
	layOutFlame(flame.width);
	flame.scroller.scrollTop = scroll;
	$("#flame-back").hidden = node === tree;
	$("#flame-focus").textContent = node.func ?
		`${percent(node[choice.weight], tree[choice.weight])} in ${node.func.name}` :
		"click a function to widen it";
	flame.redraw();
}

flame.canvas.addEventListener("pointermove", (event) => {
	const node = hoveredNode = pickNode(event);
	const share = (weight, text) => `${text} (${percent(node[weight], tree[weight])})`;

	flame.canvas.style.cursor = node ? "pointer" : "";
	flame.redraw();
	if (!node)
		return hideTooltip();
	const isRough = trace.prunedPaths || (trace.droppedPaths && (choice.process || choice.range));

	showTooltip(event, node.func?.name ?? "All threads",
		!node.func ? "" : `${node.func.library.name}${isRough ? " · these are lower bounds" : ""}`, [
		["Calls", node.func && exact(node.calls)],
		["Running", node.running && share("running", duration(node.running))],
		["Waiting", node.waiting && share("waiting", duration(node.waiting))],
		["Instructions", share("instructions", exact(node.instructions))],
	]);
});
flame.canvas.addEventListener("pointerleave", () => {
	hoveredNode = null;
	flame.redraw();
});
flame.canvas.addEventListener("click", (event) => {
	const node = pickNode(event);

	if (node)
		focusOn(node);
});

function leaveFocus() {
	if (focus !== tree)
		focusOn(tree, scrollOfAll);
}

$("#flame-all").onclick = leaveFocus;
$("#flame-up").onclick = () => {
	focusOn(focus.parent);
	scrollToFocus();
};

listeners.push((change) => {
	let node = focus;

	while (node.parent && !node[choice.weight])
		node = node.parent;
	focusOn(node);
	if (node === tree && ("process" in change || "weight" in change))
		skipFlameTrunk();
});
