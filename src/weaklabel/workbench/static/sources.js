// The table of sources.

import { openPrompt } from "./asking.js";
import { $, button, counted, el, fill, number, percent } from "./dom.js";
import { openEditor } from "./editor.js";
import { openFile } from "./file.js";
import { openClasses } from "./classes.js";
import { chip } from "./display.js";
import { showOnly } from "./rows.js";
import { on, store } from "./store.js";

const FEW = 12;
const COLUMNS = [
  ["Source", "Sort by name", (source) => source.name.toLowerCase()],
  ["Rows", "The rows on which it votes", (source) => -source.rows],
  ["Conflict", "The share of its rows on which another source contradicts it", (source) => -source.conflicts / source.rows || 0],
  ["Accuracy", "The estimated share of its votes that are right", (source) => source.accuracy ?? 2],
  ["Gold", "Its right votes, of those on rows with gold for training", (source) => (source.judged ? source.right / source.judged : 2)],
];
const measure = () => (store.overview.task.exclusive ? "Accuracy" : "Precision");
const hasBareNames = () => store.overview.sources[0]?.from_names && !Object.keys(store.overview.descriptions ?? {}).length;
let sorted = null, chosen = null;

function line(source) {
  const { name, labels, against, rows } = source;
  const words = labels.length ? `${labels.length} classes` : `not ${against.length === 1 ? against[0] : `${against.length} labels`}`;
  const says = labels.length === 1 ? chip(labels[0]) : rows > 0 && el("span.chip.none", {}, words);
  return el(`tr.${name === chosen ? "chosen" : ""}`, {},
    el("td.name", {},
      button("link", name, () => showOnly(name === chosen ? {} : { source: name }), { title: `Show the rows of ${name}` }), " ", says,
      source.unasked > 0 && button("small", `Ask about ${counted(source.unasked, "row")}\u2026`, () => openPrompt(source))),
    el("td.figure", { title: `${percent(rows / store.state.rows, 1)} of all rows` }, number(rows)),
    el("td.figure", {}, rows ? percent(source.conflicts / rows) : "\u2013"),
    el("td.figure", {}, source.accuracy === null ? "\u2013" : percent(source.accuracy)),
    store.overview.training > 0 && el("td.figure", {}, source.judged ? `${number(source.right)}/${number(source.judged)}` : "\u2013"),
    el("td.figure", {}, !store.state.python && button("link", "Edit", () => (source.from_names ? openClasses() : openEditor(name)), { ariaLabel: `Edit ${name}` })));
}

function withoutSources() {
  const { can_fit, training, least_gold, task } = store.overview, newRule = "search the rows for a telling word, and press New rule.";
  return can_fit ? `The ${task.learner} learns from the gold of ${counted(training, "row")} alone. To add a rule, ${newRule}`
    : `There are no rules yet. Label ${least_gold} rows or more for training, or ${newRule}`;
}

function show() {
  const { sources, final } = store.overview, typed = $("find-source").value.trim().toLowerCase();
  const shown = sources.filter((source) => source.name.toLowerCase().includes(typed)), key = COLUMNS[sorted]?.[2];
  if (key) shown.sort((a, b) => (key(a) > key(b)) - (key(a) < key(b)));
  const heads = COLUMNS.slice(0, store.overview.training ? undefined : -1).map(([name, title], at) => {
    const sort = () => ((sorted = sorted === at ? null : at), show());
    if (name === "Accuracy") name = measure();
    return el(at ? "th.figure" : "th", { ariaSort: sorted === at ? "other" : null }, button("link", name, sort, { title }));
  });
  fill($("source-table").tHead, sources.length > 0 && el("tr", {}, heads, el("td")));
  fill($("source-table").tBodies[0], shown.map(line));
  $("find-source").hidden = sources.length <= FEW && !typed;
  fill($("source-note"), sources.length ? `${counted(sources.length, "source")}. ${measure()} is estimated${final ? "" : ", for now without the classifier"}.` : withoutSources(),
    hasBareNames() && " The names vote only while there is no other source. Describe a class to keep them beside your rules.");
}

$("find-source").oninput = show;
$("new-rule").onclick = () => openEditor(null);
$("open-file").onclick = openFile;
$("open-classes").onclick = openClasses;
on("overview", show);
on("chosen", (wanted) => ((chosen = wanted.source), show()));
on("state", () => {
  $("new-rule").hidden = $("open-classes").hidden = Boolean(store.state?.python) || !store.overview;
  fill($("open-file"), store.state?.python ? "View the file" : "Whole file");
});
