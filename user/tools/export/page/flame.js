// SPDX-License-Identifier: GPL-2.0 OR MIT
// The calling-context tree of all threads, with the callers on top.

const NODE_FIELDS = 5;
const FLAME_MARGIN = 6;

// The nodes come parents first. Those that are too small to see have been left out.
function unpackTree(numbers) {
	const root = { depth: 0, children: [], time: 0, instructions: 0 };
	const path = [root];

	for (let i = 0; i < numbers.length; i += NODE_FIELDS) {
		const depth = numbers[i] + 1;

		path[depth] = {
			children: [],
			func: functions[numbers[i + 1]],
			calls: numbers[i + 2],
			instructions: numbers[i + 3],
			time: numbers[i + 4],
		};
		path[depth - 1].children.push(path[depth]);
	}
	for (const func of functions) {
		root.time += func.self.time;
		root.instructions += func.self.instructions;
	}
	return root;
}

// As in the timeline, the PLT's stubs give way to what they lead to.
function removeStubs(root) {
	for (const pending = [root]; pending.length;) {
		const node = pending.pop();

		node.children = node.children.flatMap((child) =>
			(child.func.isStub && child.children.length ? child.children : child));
		for (const child of node.children)
			pending.push(Object.assign(child, { parent: node, depth: node.depth + 1 }));
	}
	return root;
}

const tree = removeStubs(unpackTree(trace.tree));
const flame = new ScrollingSurface($("#flame"), paintFlame);
let focus = tree;
let boxes = []; // as last drawn
let hoveredNode = null;

// The focus and its callers take the whole width.
function layOutFlame(width) {
	const { weight } = choice;
	const scale = (width - 2 * FLAME_MARGIN) / Math.max(focus[weight], 1);
	const pending = [{ node: focus, x: FLAME_MARGIN }];

	boxes = [];
	for (let node = focus.parent; node; node = node.parent)
		boxes.push({ node, left: FLAME_MARGIN, right: width - FLAME_MARGIN });
	while (pending.length) {
		let { node, x } = pending.pop();

		boxes.push({ node, left: Math.round(x), right: Math.round(x + node[weight] * scale) });
		for (const child of node.children.sort((a, b) => b[weight] - a[weight])) {
			if (child[weight] * scale < 0.75)
				break;
			pending.push({ node: child, x });
			x += child[weight] * scale;
		}
	}
	flame.setFullHeight(boxes.reduce((most, box) => Math.max(most, box.node.depth + 1), 0) * ROW +
		2 * FLAME_MARGIN);
}

function paintFlame(context, width, height) {
	layOutFlame(width);
	for (const { node, left, right } of boxes) {
		const y = FLAME_MARGIN + node.depth * ROW - flame.scroll;
		const { func } = node;

		if (y < -ROW || y > height)
			continue;
		if (!func || !func.marked)
			drawBox(context, left, right, y, theme.faded, func?.name ?? "all", theme.muted);
		else if (isMarking())
			drawBox(context, left, right, y, theme.accent, func.name, theme.panel);
		else
			drawBox(context, left, right, y, node.depth < focus.depth ? func.wash : func.color,
				func.name, theme.text);
		if (node === hoveredNode)
			outlineBox(context, left, right, y);
	}
}

function skipFlameTrunk() {
	const isTrunk = ({ node }) => node[choice.weight] >= TRUNK_SHARE * focus[choice.weight];

	layOutFlame(flame.width);
	const depth = Math.max(...boxes.filter(isTrunk).map((box) => box.node.depth));

	flame.scroller.scrollTop = FLAME_MARGIN + ROW * (depth - 1) - 1;
}

function pickNode({ offsetX, offsetY }) {
	const depth = Math.floor((offsetY + flame.scroll - FLAME_MARGIN) / ROW);

	return boxes.find((box) => box.node.depth === depth && box.left <= offsetX &&
		offsetX < box.right)?.node;
}

function focusOn(node) {
	focus = node;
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
	showTooltip(event, node.func?.name ?? "All threads", node.func?.library.name ?? "", [
		["Calls", node.func && exact(node.calls)],
		[TIME_LABEL, trace.unit !== "instructions" && share("time", duration(node.time))],
		["Instructions", share("instructions", exact(node.instructions))],
	]);
});
flame.canvas.addEventListener("pointerleave", () => {
	hoveredNode = null;
	flame.redraw();
});
flame.canvas.addEventListener("click", (event) => {
	focusOn(pickNode(event) ?? tree);
	skipFlameTrunk();
});

listeners.push(() => focusOn(focus));
