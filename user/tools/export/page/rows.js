// SPDX-License-Identifier: GPL-2.0 OR MIT
// The body of a table, for the pointer and the keyboard. It holds only the rows around those in
// sight, so that its length costs nothing.

const ROWS_AT_ONCE = 100;

/** @template Item */
class RowList {
	/**
	 * @param {HTMLElement} pane that scrolls the table
	 * @param {(item: Item) => HTMLElement} makeRow
	 * @param {(item: Item) => void} activate for a click, Enter or the space bar
	 */
	constructor(pane, makeRow, activate) {
		this.pane = pane;
		this.body = /** @type {HTMLTableSectionElement} */ (pane.querySelector("tbody"));
		this.makeRow = makeRow;
		this.activate = activate;
		/** @type {Item[]} */
		this.items = [];
		this.first = 0; // the index of the first item that has a row
		this.active = 0; // of the one at which Tab stops
		pane.addEventListener("scroll", () => this.extend());
		this.body.addEventListener("keydown", (event) => this.takeKey(event));
		this.body.addEventListener("focusin", (event) => this.setActive(this.indexAt(event)));
		this.body.addEventListener("click", (event) => activate(this.items[this.indexAt(event)]));
	}

	/** @param {Event} event */
	indexAt({ target }) {
		const row = /** @type {HTMLElement} */ (target).closest("tr");

		return row ? this.first + row.sectionRowIndex : this.active;
	}

	/**
	 * @param {number} index
	 * @returns {HTMLElement | undefined}
	 */
	rowOf(index) {
		return this.body.rows[index - this.first];
	}

	/**
	 * @param {number} from
	 * @param {number} to
	 */
	makeRows(from, to) {
		return this.items.slice(from, to).map((item, i) =>
			Object.assign(this.makeRow(item), { tabIndex: from + i === this.active ? 0 : -1 }));
	}

	extend() {
		const { pane, body } = this, end = this.first + body.rows.length;

		if (pane.scrollTop + 2 * pane.clientHeight > pane.scrollHeight)
			body.append(...this.makeRows(end, end + ROWS_AT_ONCE));
		if (this.first && pane.scrollTop < pane.clientHeight) {
			const first = Math.max(0, this.first - ROWS_AT_ONCE);
			const below = pane.scrollHeight - pane.scrollTop;

			body.prepend(...this.makeRows(first, this.first));
			this.first = first;
			pane.scrollTop = pane.scrollHeight - below;
		}
	}

	/** @param {number} index */
	startAround(index) {
		this.first = Math.max(0, index - ROWS_AT_ONCE);
		this.body.replaceChildren(...this.makeRows(this.first, index + ROWS_AT_ONCE));
	}

	/** @param {Item[]} items */
	fill(items) {
		this.items = items;
		this.active = 0;
		this.startAround(0);
		this.pane.scrollTop = 0;
	}

	/** @param {number} index */
	setActive(index) {
		const [before, after] = [this.rowOf(this.active), this.rowOf(index)];

		if (before)
			before.tabIndex = -1;
		if (after)
			after.tabIndex = 0;
		this.active = index;
	}

	/**
	 * Scrolls the pane alone, and no further than it must.
	 * @param {number} index nothing happens if there is no such item
	 */
	scrollTo(index) {
		if (index < 0 || index >= this.items.length)
			return;
		if (!this.rowOf(index))
			this.startAround(index);
		this.setActive(index);
		const heading = this.pane.querySelector("thead"), pane = this.pane.getBoundingClientRect();
		const row = /** @type {HTMLElement} */ (this.rowOf(index)).getBoundingClientRect();
		const top = pane.top + (heading ? heading.offsetHeight : 0);

		this.pane.scrollTop += Math.min(row.top - top, Math.max(0, row.bottom - pane.bottom));
	}

	/** @param {number} index */
	focus(index) {
		this.scrollTo(clamp(index, 0, this.items.length - 1));
		const row = this.rowOf(this.active);

		if (row)
			row.focus();
	}

	/** @param {KeyboardEvent} event */
	takeKey(event) {
		const { active } = this, row = /** @type {HTMLElement} */ (this.rowOf(active));
		const page = Math.max(1, Math.floor(this.pane.clientHeight / row.offsetHeight) - 2);
		const link = row.querySelector("button");
		const press = () => (link && event.target === link ? link.click() :
			this.activate(this.items[active]));
		/** @type {Record<string, (() => void) | undefined>} */
		const actions = {
			ArrowDown: () => this.focus(active + 1),
			ArrowUp: () => this.focus(active - 1),
			PageDown: () => this.focus(active + page),
			PageUp: () => this.focus(active - page),
			Home: () => this.focus(0),
			End: () => this.focus(Infinity),
			ArrowRight: () => link && link.focus(),
			ArrowLeft: () => row.focus(),
			Enter: press,
			" ": press,
		};
		const action = actions[event.key];

		if (!action || event.ctrlKey || event.metaKey || event.altKey)
			return;
		event.preventDefault();
		event.stopPropagation();
		action();
	}
}
