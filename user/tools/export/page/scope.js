// SPDX-License-Identifier: GPL-2.0 OR MIT
// The controls that choose a process and a time, and the line that says what the shares are of.

const processMenu = /** @type {HTMLSelectElement} */ ($("#process"));

/** @param {PeriodRange | null} range */
function chooseRange(range) {
	const { range: before } = choice;

	if (range && before ? range.first !== before.first || range.end !== before.end : range !== before)
		choose({ range });
}

const chooseTimeInView = () => chooseRange(nearestPeriods(view.from, view.to));

/** @param {PeriodRange} range */
function describeRange({ from, to }) {
	const step = (to - from) / 10;

	return `${from ? duration(from, step) : 0} to ${duration(to, step)}`;
}

function describeBase() {
	const { range, weight } = choice;
	const count = tracks.filter(({ rows: [row] }) => row && row.length &&
		(!range || (row[0].left < range.to && row[row.length - 1].right > range.from))).length;
	const threads = count > 1 ? `, summed over ${plural(count, "thread")}` : "";
	const [running, waiting] = [duration(tree.running), duration(tree.waiting)];

	return `100% = ${{
		running: `${running} running${threads}${tree.waiting ? `; ${waiting} waiting is left out` : ""}`,
		waiting: `${waiting} waiting${threads}`,
		time: `${duration(tree.time)}${threads}: ${running} running and ${waiting} waiting`,
		instructions: `${exact(tree.instructions)} instructions${threads}`,
	}[weight]}`;
}

processMenu.append(element("option", {}, `All ${plural(processes.length, "process", "processes")}`),
	...processes.map(({ name, instructions }) =>
		element("option", {}, `${name} (${short(instructions)} instructions)`)));
processMenu.hidden = processes.length < 2;
processMenu.onchange = () => choose({ process: processes[processMenu.selectedIndex - 1] || null });
$("#whole-time").onclick = () => chooseRange(null);
$("#time-in-view").onclick = chooseTimeInView;

listeners.push(() => {
	const { process, range } = choice;

	processMenu.selectedIndex = process ? processes.indexOf(process) + 1 : 0;
	$("#whole-time").setAttribute("aria-pressed", String(!range));
	$("#time-in-view").setAttribute("aria-pressed", String(Boolean(range)));
	$("#chosen-time").textContent = range ? describeRange(range) : "";
	$("#chosen-time").title = range ? `From ${range.from} up to ${range.to} ${trace.unit}` : "";
	$("#base").textContent = describeBase();
});
