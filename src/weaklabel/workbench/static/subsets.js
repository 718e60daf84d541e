// The subsets: those that the rules name, and those that the fit found. Each shows the sources that differ there.

import { $, button, counted, el, fill, percent } from "./dom.js";
import { openEditor } from "./editor.js";
import { showOnly } from "./rows.js";
import { on, store } from "./store.js";

let chosen = null;

function line({ name, named, rows, changes_labels, sources }) {
  const effect = changes_labels === null ? "" : changes_labels ? ", changes labels" : ", changes no label";
  return el(`li.${name === chosen ? "chosen" : ""}`, {},
    el("div.heading", {},
      button("link.name", name, () => showOnly(name === chosen ? {} : { subset: name }), { title: "Show its rows" }),
      named && !store.state.python && button("link", "Edit", () => openEditor(name, true), { ariaLabel: `Edit the subset ${name}` })),
    el("p.badge", {}, counted(rows, "row") + effect),
    sources.map((source) => el("p.note", { title: `On its ${counted(source.votes, "vote")} here` },
      el("b", {}, source.name), ` ${percent(source.inside)} right here, ${percent(source.outside)} elsewhere`)));
}

function show() {
  const { subsets, sources, task } = store.overview;
  $("subsets").hidden = !task.has_subsets || !(sources.length || subsets.length);
  $("new-subset").hidden = store.state.python;
  fill($("subset-list"), subsets.map(line));
  fill($("subset-note"), subsets.length ? "The accuracies are estimates, which gold makes firmer."
    : "Name a group of rows, such as a channel, in which a source may be better or worse than elsewhere.");
}

$("new-subset").onclick = () => openEditor(null, true);
on("overview", show);
on("chosen", (wanted) => ((chosen = wanted.subset), show()));
