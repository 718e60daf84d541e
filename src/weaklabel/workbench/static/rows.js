// The list of rows, with its filters. While a rule is being edited it shows that rule's rows.

import { call, coalesced } from "./api.js";
import { openRow, voteChips } from "./detail.js";
import { $, counted, el, fill, number, offer } from "./dom.js";
import { rowText } from "./marks.js";
import { emit, on, store } from "./store.js";
import { task } from "./tasks.js";

const filters = $("filters").elements;
const KINDS = [["", "All rows"], ["uncovered", "Without votes"], ["conflict", "In conflict"], ["gold", "With gold"], ["wrong", "A vote against gold"]];
const DRAFT_KINDS = [["", "All matched"], ["new", "Newly covered"], ["conflict", "In conflict"], ["gold", "With gold"], ["wrong", "Wrong on gold"]];
let chosen = {}, draft = null, offset = 0, size = 0;

const isPreview = () => draft && !$("editor").closest("[hidden]");

export const query = () => ({
  text: filters.text.value,
  label: filters.label.value === "" ? null : Number(filters.label.value),
  only: filters.only.value,
  uncertain: $("uncertain").checked,
  ...(isPreview() ? { draft } : { source: chosen.source, tip: chosen.tip }),
});

/** Show only the rows of a `source` or a `tip`. */
export function choose(wanted) {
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
  offer(filters.label, [["", "Any label"], ...store.overview.classes.map((name, code) => [String(code), name])]);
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

/** The subsets and the sources, and any other advice whose rows are being shown. */
function offerChoices() {
  const { tips, sources } = store.overview, value = ({ source, tip }) => JSON.stringify({ source, tip });
  const listed = tips.filter((tip) => tip.kind === "subset" || String(tip.key) === String(chosen.tip));
  offer(filters.source, [
    [value({}), "Any source"],
    ...listed.map(({ key, kind, title }) => [value({ tip: key }), `${kind === "subset" ? "Subset" : "Advice"}: ${title}`]),
    ...sources.map(({ name }) => [value({ source: name }), name]),
  ]);
  Object.assign(filters.source, { value: value(chosen), hidden: Boolean(isPreview()) });
  for (const select of [filters.label, filters.source, filters.only]) select.classList.toggle("set", select.selectedIndex > 0);
}

function show(page) {
  const range = page.total > page.size ? `${number(page.offset + 1)}\u2013${number(page.offset + page.rows.length)} of ` : "";
  offset = Math.min(offset, Math.max(page.total - 1, 0));
  size = page.size;
  fill($("row-count"), range + counted(page.total, "row"));
  $("previous").disabled = !page.offset;
  $("next").disabled = page.offset + size >= page.total;
  $("label-these").hidden = !page.total || Boolean(page.preview);
  $("rows").classList.remove("stale");
  fill($("rows"), page.rows.map(line));
}

function line(row) {
  const gold = row.scoring ? el("span.badge", {}, "for scoring") : row.gold && el("span.badge.gold", {}, "gold");
  return el("li", { onclick: () => getSelection().isCollapsed && openRow(row.row) },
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
  const { tips, sources } = store.overview;
  const isGone = chosen.tip ? tips[0]?.key[0] !== chosen.tip[0] : chosen.source && !sources.some((each) => each.name === chosen.source);
  if (isGone) choose({});
  else load();
});
on("tab", load);
