// The list of rows, with its filters. While a rule is being edited it shows that rule's rows.

import { call, coalesced } from "./api.js";
import { openRow, voteChips } from "./detail.js";
import { $, el, fill, offer, showPaging, singleClick } from "./dom.js";
import { rowText } from "./display.js";
import { emit, on, store } from "./store.js";
import { task } from "./tasks.js";

const filters = $("filters").elements;
const KINDS = [["", "All rows"], ["uncovered", "Without votes"], ["conflict", "In conflict"], ["gold", "With gold"], ["wrong", "A vote against gold"]];
const DRAFT_KINDS = [["", "All matched"], ["new", "Newly covered"], ["conflict", "In conflict"], ["gold", "With gold"], ["wrong", "Wrong on gold"]];
let chosen = {}, draft = null, offset = 0, size = 0;

const isPreview = () => draft && !$("editor").closest("[hidden]");

export const query = () => ({
  text: filters.text.value,
  label: filters.label.value || null,
  only: filters.only.value,
  uncertain: $("uncertain").checked,
  ...(isPreview() ? { draft } : chosen),
});

/** Show all the rows of a `source`, a `subset` or a `suggestion`, whatever filters were set. */
export function showOnly(wanted) {
  for (const filter of [filters.text, filters.label, filters.only]) filter.value = "";
  choose(wanted);
  $("browser").scrollIntoView({ block: "nearest" });
}

function choose(wanted) {
  chosen = wanted;
  emit("chosen", chosen);
  restart();
}

export function previewWith(wanted) {
  draft = wanted;
  restart();
}

function restart() {
  offset = 0;
  load().then(() => ($("rows").scrollTop = 0));
}

export const load = coalesced(async () => {
  if (!store.overview || $("browser").hidden) return;
  offer(filters.label, [["", "Any label"], ...store.overview.classes.map((name) => [name, name])]);
  offer(filters.only, isPreview() ? DRAFT_KINDS : KINDS);
  offerChoices();
  const asked = query();
  document.body.classList.add("waiting");
  try {
    const page = await call("POST", "rows", { ...asked, offset });
    show(page);
    $("rows").classList.toggle("sought", Boolean(asked.text || asked.source || asked.draft));
    if (asked.draft) emit("preview", { draft: asked.draft, figures: page.preview });
  } catch (error) {
    $("rows").classList.add("stale");
    if (asked.draft) emit("preview", { draft: asked.draft, error: error.message });
    else fill($("row-count"), error.message);
  }
  document.body.classList.remove("waiting");
});

/** The subsets and the sources, and any advice whose rows are being shown. */
function offerChoices() {
  const { suggestions, subsets, sources } = store.overview, value = JSON.stringify;
  const advice = suggestions.filter(({ key }) => String(key) === String(chosen.suggestion));
  offer(filters.source, [
    [value({}), "Any source"],
    ...advice.map(({ key, title }) => [value({ suggestion: key }), `Advice: ${title}`]),
    ...subsets.map(({ name }) => [value({ subset: name }), `Subset: ${name}`]),
    ...sources.map(({ name }) => [value({ source: name }), name]),
  ]);
  Object.assign(filters.source, { value: value(chosen), hidden: Boolean(isPreview()) });
  for (const select of [filters.label, filters.source, filters.only]) select.classList.toggle("set", select.selectedIndex > 0);
}

function show(page) {
  offset = Math.min(offset, Math.max(page.total - 1, 0));
  size = page.size;
  showPaging(page, "row", $("row-count"), $("previous"), $("next"));
  $("label-these").hidden = !page.total || Boolean(page.preview);
  $("rows").classList.remove("stale");
  fill($("rows"), page.rows.map(line));
}

function line(row) {
  const gold = row.scoring ? el("span.badge", {}, "for scoring") : row.gold && el("span.badge.gold", {}, "gold");
  return el("li", { onclick: singleClick(() => getSelection().isCollapsed && openRow(row.row)) },
    el("button.link.number", { title: "Explain this row's label" }, row.row),
    el("div.content", {}, rowText(row.cells, task().spans(row)), voteChips(row.votes, 6)),
    el("div.outcome", {}, gold, task().labels(row)));
}

function turn(pages) {
  offset = Math.max(0, offset + pages * size);
  load().then(() => ($("rows").scrollTop = 0));
}

$("filters").oninput = ({ target }) => (target === filters.source ? choose(JSON.parse(target.value)) : restart());
$("uncertain").oninput = restart;
$("filters").onsubmit = (event) => event.preventDefault();
$("previous").onclick = () => turn(-1);
$("next").onclick = () => turn(1);
on("overview", () => {
  const { suggestions, subsets, sources } = store.overview, lacks = (all, name) => name && !all.some((each) => each.name === name);
  const isOldAdvice = chosen.suggestion && suggestions[0]?.key[0] !== chosen.suggestion[0];
  const isGone = isOldAdvice || lacks(sources, chosen.source) || lacks(subsets, chosen.subset);
  if (isGone) choose({});
  else load();
});
on("tab", load);
