// The table of sources.

import { openPrompt } from "./asking.js";
import { $, button, counted, el, fill, number, percent } from "./dom.js";
import { openEditor } from "./editor.js";
import { openFile } from "./file.js";
import { chip, className } from "./marks.js";
import { choose } from "./rows.js";
import { on, store } from "./store.js";

const FEW = 12;
const COLUMNS = [
  ["Source", "Sort by name", (source) => source.name.toLowerCase()],
  ["Rows", "The rows on which it votes", (source) => -source.rows],
  ["Conflict", "The share of its rows on which another source contradicts it", (source) => -source.conflicts / source.rows || 0],
  ["Accuracy", "The estimated share of its votes that are right", (source) => source.accuracy ?? 2],
  ["Gold", "Its right votes, of those on rows with gold for training", (source) => (source.judged ? source.right / source.judged : 2)],
];
let sorted = null, chosen = null;

function line(source) {
  const { name, codes, against, rows } = source;
  const words = codes.length ? `${codes.length} classes` : `not ${against.length === 1 ? className(against[0]) : `${against.length} labels`}`;
  const says = codes.length === 1 ? chip(codes[0]) : rows > 0 && el("span.chip.none", {}, words);
  return el(`tr.${name === chosen ? "chosen" : ""}`, {},
    el("td.name", {},
      button("link", name, () => choose(name === chosen ? {} : { source: name }), { title: `Show the rows of ${name}` }), " ", says,
      source.unasked > 0 && button("small", `Ask about ${counted(source.unasked, "row")}\u2026`, () => openPrompt(source))),
    el("td.figure", { title: `${percent(rows / store.state.rows, 1)} of all rows` }, number(rows)),
    el("td.figure", {}, rows ? percent(source.conflicts / rows) : "\u2013"),
    el("td.figure", {}, source.accuracy === null ? "\u2013" : percent(source.accuracy)),
    store.overview.training > 0 && el("td.figure", {}, source.judged ? `${number(source.right)}/${number(source.judged)}` : "\u2013"),
    el("td.figure", {}, !store.state.python && button("link", "Edit", () => openEditor(name), { ariaLabel: `Edit ${name}` })));
}

function show() {
  const { sources, final } = store.overview, typed = $("find-source").value.trim().toLowerCase();
  const shown = sources.filter((source) => source.name.toLowerCase().includes(typed)), key = COLUMNS[sorted]?.[2];
  if (key) shown.sort((a, b) => (key(a) > key(b)) - (key(a) < key(b)));
  const heads = COLUMNS.slice(0, store.overview.training ? undefined : -1).map(([name, title], at) => {
    const sort = () => ((sorted = sorted === at ? null : at), show());
    if (name === "Accuracy" && store.overview.task === "tagging") [name, title] = ["Precision", "The estimated share of its spans that are exactly right"];
    return el(at ? "th.figure" : "th", { ariaSort: sorted === at ? "other" : null }, button("link", name, sort, { title }));
  });
  fill($("source-table").tHead, sources.length > 0 && el("tr", {}, heads, el("td")));
  fill($("source-table").tBodies[0], shown.map(line));
  $("find-source").hidden = sources.length <= FEW && !typed;
  fill($("source-note"), !sources.length ? "There are no rules yet. Search the rows for a telling word, and press New rule."
    : `${counted(sources.length, "source")}. ${store.overview.task === "tagging" ? "Precision" : "Accuracy"} is estimated${final ? "" : ", for now from the votes alone"}.`);
}

$("find-source").oninput = show;
$("new-rule").onclick = () => openEditor(null);
$("open-file").onclick = openFile;
on("overview", show);
on("chosen", (wanted) => ((chosen = wanted.source), show()));
on("state", () => {
  $("new-rule").hidden = Boolean(store.state?.python) || !store.overview;
  fill($("open-file"), store.state?.python ? "View the file" : "Whole file");
});
