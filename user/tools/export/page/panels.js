// SPDX-License-Identifier: GPL-2.0 OR MIT
// Enlarges a panel, and keeps the reader's place in it. The others keep their size beneath it.

/** @type {HTMLElement | null} */
let enlarged = null;

/**
 * For each scroller of the enlarged panel, where it was before and just after.
 * @type {{ scroller: Element, before: number, after: number }[]}
 */
let scrollsAtEnlarging = [];

/**
 * The row at the top of the timeline, which does not depend on the window's height.
 * @returns {TimelinePlace | null}
 */
function timelinePlace() {
	const y = lanes.scroll + RULER, track = tracks.find((any) => y < any.bottom);

	return track ? { track, depth: y > track.top ? track.first + (y - track.top) / ROW : 0 } : null;
}

/** @param {TimelinePlace | null} place */
function returnToPlace(place) {
	layOutTracks();
	if (place)
		lanes.scroller.scrollTop =
			place.track.top - RULER + Math.round(Math.max(0, place.depth - place.track.first) * ROW);
}

/** @param {HTMLElement | null} panel null to show all of them again */
function enlarge(panel) {
	const changing = panel || enlarged, place = timelinePlace();

	if (!changing || panel === enlarged)
		return;
	const scrolls = [...changing.querySelectorAll(".scroller, .pane")]
		.map((scroller) => ({ scroller, before: scroller.scrollTop, after: 0 }));
	const unmoved = scrollsAtEnlarging.filter(({ scroller, after }) => scroller.scrollTop === after);
	const showedCall = isInSight(current), showedFocus = isFocusInSight();

	enlarged = panel;
	for (const section of document.querySelectorAll("section")) {
		const button = /** @type {HTMLElement} */ (section.querySelector(".enlarge"));

		section.classList.toggle("enlarged", section === panel);
		button.textContent = section === panel ? "← All panels" : "⤢";
		button.title = section === panel ? "Show all panels again (Escape)" : "Fill the window";
		button.setAttribute("aria-label", button.title);
	}
	applyExtents();
	returnToPlace(place);
	flame.draw();
	// A taller panel cannot scroll as far, so going back is not enough to find the place again.
	for (const { scroller, before } of unmoved)
		scroller.scrollTop = before;
	if (current && showedCall)
		scrollToSlice(current);
	if (showedFocus)
		scrollToFocus();
	scrollsAtEnlarging = !panel ? [] :
		scrolls.map((scroll) => ({ ...scroll, after: scroll.scroller.scrollTop }));
}

for (const section of document.querySelectorAll("section")) {
	/** @type {HTMLElement} */ (section.querySelector(".enlarge")).onclick = () =>
		enlarge(section === enlarged ? null : section);
}
