// Showing classes, and text with its matches and spans. Offsets count code points, as Python does, not UTF-16 units.

import { el } from "./dom.js";
import { store } from "./store.js";

// Classes go by name everywhere, since their positions shift when the rules file is edited.
export const colour = (name) => `c${Math.max(store.overview.classes.indexOf(name), 0) % 10}`;
export const chip = (name, ...more) => el(`span.chip.${colour(name)}`, { title: name }, name, more);

/** `spans` are [class, start, end]. Their classes are written by the style sheet, so the text stays exactly the cell's. */
export function marked(text, matches, spans = []) {
  const letters = [...text];
  const edges = [...new Set([0, letters.length, ...matches.flat(), ...spans.flatMap((span) => span.slice(1))])]
    .filter((at) => at >= 0 && at <= letters.length)
    .sort((a, b) => a - b);
  return edges.slice(1).map((end, at) => {
    const start = edges[at], piece = letters.slice(start, end).join("");
    const inner = matches.some(([a, b]) => a <= start && end <= b) ? el("mark", {}, piece) : piece;
    const over = spans.filter(([, a, b]) => a <= start && end <= b);
    if (!over.length) return inner;
    const span = el(`span.span.${colour(over[0][0])}`, {}, inner), ending = over.filter(([, , b]) => b === end);
    if (ending.length) span.dataset.label = ending.map(([name]) => name).join(", ");
    return span;
  });
}

/** A row's cells other than its text, each with its column's name. */
export const otherCells = (cells) =>
  cells.length > 0 &&
  el("p.cells", {}, cells.map((cell) => el("span", {}, el("i", {}, `${cell.column} `), marked(cell.text, cell.matches))));

/** The text of a row, if it has one, and its other cells. */
export function split(cells) {
  const hasText = store.state.main || store.overview.task.has_spans;
  return hasText ? [cells[0], cells.slice(1)] : [null, cells];
}

export function rowText(cells, spans) {
  const [main, others] = split(cells);
  return [main && el("p.text", { dir: "auto" }, marked(main.text, main.matches, spans)), otherCells(others)];
}
