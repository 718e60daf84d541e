// All that differs by task: how a row's labels and votes read, and how its gold is entered.

import { button, el, fill, percent } from "./dom.js";
import { chip, className, marked, otherCells, rowText, split } from "./marks.js";
import { picker } from "./picker.js";
import { selector } from "./selection.js";
import { store } from "./store.js";

const triple = (mark) => [mark.code, mark.start, mark.end];
const classesOf = (votes) => [...new Set(votes.map((vote) => className(vote.code)))];
const none = (text) => el("span.chip.none", {}, text);
const saveButton = (save) => button("primary", ["Save ", el("kbd", {}, "Enter")], save);

const chips = (row) =>
  row.gold?.map(([code]) => chip(code)) ??
  row.labels?.map((label) => chip(label.code, el("small", {}, ` ${percent(label.probability)}`)));

// An entry takes a row's cells, its gold so far, and a function that saves marks. It gives a node and a key handler.
const classification = {
  spans: () => [],
  labels: chips,
  said: (votes) => classesOf(votes).join(" or "),
  entry(cells, gold, save) {
    const classes = picker((code) => save([[code, 0, 0]]), (code) => gold?.[0][0] === code);
    return { ...classes, node: [el("div.subject", {}, rowText(cells)), classes.node] };
  },
};

const multilabel = {
  spans: () => [],
  labels: (row) => (chips(row)?.length === 0 ? none("no labels") : chips(row)),
  said(votes) {
    const [yes, no] = [true, false].map((present) => classesOf(votes.filter((vote) => vote.present === present)));
    return yes.join(", ") || (no.length > 3 ? "none of these" : `not ${no.join(", ")}`);
  },
  entry(cells, gold, save) {
    const chosen = new Set(gold?.map(([code]) => code));
    const done = () => save([...chosen].map((code) => [code, 0, 0]));
    const classes = picker((code) => chosen.delete(code) || chosen.add(code), (code) => chosen.has(code), done);
    const hint = el("p.note", {}, "Pick every label that applies, or none.");
    return { ...classes, node: [el("div.subject", {}, rowText(cells)), classes.node, el("div.actions", {}, saveButton(done), hint)] };
  },
};

const tagging = {
  spans: (row) => row.gold ?? (row.labels ?? []).map(triple),
  labels: (row) => tagging.spans(row).length === 0 && (row.gold || row.labels) && none("no spans"),
  said: (votes) => classesOf(votes).join(", ") + (votes.length > 1 ? ` \u00d7${votes.length}` : ""),
  entry(cells, gold, save) {
    let spans = [...(gold ?? [])];
    const [{ text }, others] = split(cells), node = el("p.text.selectable", { dir: "auto" }), list = el("div.spans");
    const selection = selector(node, text, () => show());
    const clear = (start, end) => (spans = spans.filter(([, a, b]) => b <= start || end <= a));
    function show() {
      fill(node, marked(text, selection.cursor ? [selection.cursor] : [], spans));
      fill(list, spans.map(([code, start, end]) => {
        const remove = button("link", "\u00d7", () => (clear(start, end), show()), { ariaLabel: "Remove this span" });
        return chip(code, `: ${[...text].slice(start, end).join("")} `, remove);
      }));
    }
    function mark(code) {
      const place = selection.take();
      if (place) spans = [...clear(...place), ...(code === null ? [] : [[code, ...place]])];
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

export const task = () => ({ classification, multilabel, tagging })[store.overview.task];
