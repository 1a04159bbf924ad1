// SPDX-License-Identifier: GPL-2.0 OR MIT
// For tsc alone: the page's data, and what the checked scripts use of the others.

type Weight = "running" | "waiting" | "time" | "instructions";
type Figures = Record<Weight, number>;
type Extent = "all" | "brief" | "none";
/** A process, a period, and the rows of its functions and of its paths. */
type Part = [number, number, number[], number[]];

/** Its number, runs, instructions and time, those of its callees, its text, and a new file's name. */
type PackedLine = [number, number, number, number, number, number, string, string?];

interface Span {
	left: number;
	right: number;
}

interface Func {
	name: string;
	library: { name: string };
	isStub: boolean;
	calls: number;
	self: Figures;
	total: Figures;
	/** Those of its calls that the page has. */
	known: Slice[];
	matches: boolean;
	marked: boolean;
}

interface Slice extends Span {
	track: Track;
	func: Func;
	depth: number;
	flags: number;
	time: number;
	duration: number;
	/** How many instructions its thread ran before it. */
	count: number;
}

interface Mark extends Span {
	track: Track;
}

interface Track {
	id: number;
	name: string;
	pid: number;
	process: number;
	instructions: number;
	rows: Slice[][];
	marked: Slice[][];
	/** The boxes that stand for more calls than they show. */
	merged: Slice[];
	/** Calls that have no box in the rows. */
	covered: Slice[];
	/** Only if the reader has chosen one. */
	extent?: Extent;
	first: number;
	top: number;
	bottom: number;
}

interface TimelinePlace {
	track: Track;
	depth: number;
}

interface PathNode extends Figures {
	id: number;
	depth: number;
	calls: number;
	func?: Func;
	parent?: PathNode;
	children: PathNode[];
}

interface Process {
	index: number;
	name: string;
	pids: Set<number>;
	instructions: number;
}

/** The periods from first up to end, and their times. */
interface PeriodRange {
	first: number;
	end: number;
	from: number;
	to: number;
}

interface Choice {
	weight: Weight;
	selected: Func | null;
	query: string;
	process: Process | null;
	range: PeriodRange | null;
}

interface ScrollingSurface {
	scroller: HTMLElement;
	scroll: number;
	draw(): void;
}

// common.js
declare const trace: {
	unit: "instructions" | "ticks" | "nanoseconds";
	clockRate: number;
	shortest: number;
	merged: number;
	tooDeep: number;
	capture: string;
	options: string[];
	periods: number[];
	tree: number[];
	parts: Part[];
	/** By the index of the function. */
	sources?: Record<number, PackedLine[] | undefined>;
	cutSources?: number;
};
declare const ROW: number;
declare const WEIGHTS: Weight[];
declare const functions: Func[];
declare const choice: Choice;
declare const listeners: ((change: Partial<Choice>) => unknown)[];
declare function $(selector: string): HTMLElement;
declare function choose(change: Partial<Choice>): void;
declare function isMarking(): boolean;
declare function element(tag: string, properties: object, ...children: (string | Node)[]): HTMLElement;
declare function clamp(value: number, low: number, high: number): number;
declare function partitionPoint(count: number, condition: (index: number) => boolean): number;
declare function exact(count: number): string;
declare function short(count: number): string;
declare function duration(time: number, step?: number): string;
declare function amount(value: number): string;
declare function plural(count: number, noun: string, nouns?: string): string;

// tracks.js
declare const SLICE_RUN: number, SLICE_START_UNSEEN: number;
declare const allTracks: Track[], tracks: Track[];
declare const whole: { from: number; to: number };

// timeline.js
declare const RULER: number;
declare const EXTENTS: Extent[];
declare const view: { from: number; to: number };
declare const lanes: ScrollingSurface;
declare let current: Slice | Mark | null;
declare function applyExtents(): void;
declare function layOutTracks(): void;
declare function makeRowFor(slice: Slice | Mark): void;
declare function isInSight(slice: Slice | Mark | null): boolean;
declare function scrollToSlice(slice: Slice | Mark): void;
declare function show(from: number, to: number): void;
declare function reveal(slice: Slice): void;

// flame.js
declare const flame: ScrollingSurface;
declare function flameFocus(): PathNode;
declare function focusOn(node: PathNode, scroll: number): void;
declare function isFocusInSight(): boolean;
declare function scrollToFocus(): void;

// tables.js
declare const COLUMNS: { id: string }[];
declare const order: { column: { id: string }; sign: number };
declare function openPane(name: string): void;
declare function openPanes(): string[];
