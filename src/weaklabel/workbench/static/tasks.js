// All that differs by task: how a row's labels and votes read, and how its gold is entered.

import { button, el, fill, percent, singleClick } from "./dom.js";
import { chip, marked, otherCells, rowText, split } from "./display.js";
import { picker } from "./picker.js";
import { selector } from "./selection.js";
import { store } from "./store.js";

const triple = ({ label, start, end }) => [label, start, end];
const classesOf = (votes) => [...new Set(votes.map((vote) => vote.label))];
const none = (text) => el("span.chip.none", {}, text);
const saveButton = (save) => button("primary", ["Save ", el("kbd", {}, "Enter")], singleClick(save));

const chips = (row) =>
  row.gold?.map(([name]) => chip(name)) ??
  row.labels?.map((label) => chip(label.label, el("small", {}, ` ${percent(label.probability)}`)));

// An entry takes a row's cells, its gold so far, and a function that saves labels. It gives a node and a key handler.
const oneClass = {
  spans: () => [],
  labels: chips,
  said: (votes) => classesOf(votes).join(" or "),
  entry(cells, gold, save) {
    const classes = picker((name) => save([[name, 0, 0]]), (name) => gold?.[0][0] === name);
    return { ...classes, node: [el("div.subject", {}, rowText(cells)), classes.node] };
  },
};

const severalLabels = {
  spans: () => [],
  labels: (row) => (chips(row)?.length === 0 ? none("no labels") : chips(row)),
  said(votes) {
    const [yes, no] = [true, false].map((present) => classesOf(votes.filter((vote) => vote.present === present)));
    return yes.join(", ") || (no.length > 3 ? "none of these" : `not ${no.join(", ")}`);
  },
  entry(cells, gold, save) {
    const chosen = new Set(gold?.map(([name]) => name));
    const done = () => save([...chosen].map((name) => [name, 0, 0]));
    const classes = picker((name) => chosen.delete(name) || chosen.add(name), (name) => chosen.has(name), done);
    const hint = el("p.note", {}, "Pick every label that applies, or none.");
    return { ...classes, node: [el("div.subject", {}, rowText(cells)), classes.node, el("div.actions", {}, saveButton(done), hint)] };
  },
};

const spansInText = {
  spans: (row) => row.gold ?? (row.labels ?? []).map(triple),
  labels: (row) => spansInText.spans(row).length === 0 && (row.gold || row.labels) && none("no spans"),
  said: (votes) => classesOf(votes).join(", ") + (votes.length > 1 ? ` \u00d7${votes.length}` : ""),
  entry(cells, gold, save) {
    let spans = [...(gold ?? [])];
    const [{ text }, others] = split(cells), node = el("p.text.selectable", { dir: "auto" }), list = el("div.spans");
    const selection = selector(node, text, () => show());
    const clear = (start, end) => (spans = spans.filter(([, a, b]) => b <= start || end <= a));
    function show() {
      fill(node, marked(text, selection.cursor ? [selection.cursor] : [], spans));
      fill(list, spans.map(([name, start, end]) => {
        const remove = button("link", "\u00d7", () => (clear(start, end), show()), { ariaLabel: "Remove this span" });
        return chip(name, `: ${[...text].slice(start, end).join("")} `, remove);
      }));
    }
    function mark(name) {
      const place = selection.take();
      if (place) spans = [...clear(...place), ...(name === null ? [] : [[name, ...place]])];
      show();
    }
    const classes = picker(mark, () => false, () => save(spans));
    const hint = el("p.note", {}, "Select text, with the mouse or \u2190 \u2192 and Shift, then pick its class. Delete clears it.");
    show();
    return {
      node: [el("div.subject", {}, node, otherCells(others)), list, classes.node, el("div.actions", {}, saveButton(() => save(spans)), hint)],
      focus: classes.focus,
      onKey: (event) => selection.onKey(event) || (event.key === "Delete" ? (mark(null), true) : classes.onKey(event)),
    };
  },
};

export function task() {
  const { exclusive, has_spans } = store.overview.task;
  return has_spans ? spansInText : exclusive ? oneClass : severalLabels;
}
