// The labels that were given here, newest first, and those that cannot be used.

import { call, coalesced } from "./api.js";
import { openRow } from "./detail.js";
import { rowText } from "./display.js";
import { $, button, counted, el, fill, showPaging, singleClick, toast } from "./dom.js";
import { on, refresh, store } from "./store.js";
import { task } from "./tasks.js";

let offset = 0, size = 0, drawn = "";

const load = coalesced(async () => {
  if (!store.overview || $("labelling").hidden) return;
  const query = { text: $("given-text").value, use: $("given-use").value };
  const page = await call("POST", "gold", { ...query, offset }).catch(() => null); // the header says what is wrong
  if (!page) return;
  ({ offset, size } = page);
  $("given").hidden = !page.total && !query.text && !query.use;
  showPaging(page, "label", $("given-count"), $("given-previous"), $("given-next"));
  fill($("given-rows"), page.rows.map(line));
});

const line = (row) => el("li", { onclick: singleClick(() => getSelection().isCollapsed && openRow(row.row)) },
  el("button.link.number", { title: "Change this label" }, row.row),
  el("div.content", {}, rowText(row.cells, task().spans(row))),
  el("div.outcome", {}, el("span.badge", {}, row.scoring ? "scoring" : row.random ? "training" : "training, chosen"), task().labels(row)));

/** Gold names a class that is gone, most likely because it was renamed in an editor. */
function carryOver(former) {
  const choices = Object.keys(former).map((name) => [name, el("select", { ariaLabel: `The class that ${name} now is` },
    ["", ...store.overview.classes].map((each) => el("option", { value: each }, each || "(leave it)")))]);
  const renames = () => Object.fromEntries(choices.map(([name, select]) => [name, select.value]).filter(([, now]) => now));
  const send = () => call("PUT", "gold", { renames: renames() }).then(refresh, (error) => toast(error.message));
  return el("div.actions", {}, choices.map(([name, select]) => el("label", {}, el("b", {}, name), " is now ", select)),
    button("small", "Carry the labels over", send));
}

function showUnused() {
  const { unused, classes } = store.overview, content = JSON.stringify([unused, classes]);
  if (content === drawn) return;
  drawn = content;
  const { lost, lost_labels, unreadable, cause, former_classes, folder } = unused;
  $("unused").hidden = !lost && !unreadable;
  fill($("unused"),
    lost > 0 && el("details", {},
      el("summary", {}, `Not used: ${counted(lost, "label")} whose row has changed or left the data. Nothing was deleted from ${folder}.`),
      el("ul", {}, lost_labels.map(({ gold, text }) => el("li", {}, el("b", {}, gold), ` ${text}`)))),
    unreadable > 0 && el("p", {}, `Not used: ${counted(unreadable, "label")} that cannot be read. ${cause}`),
    Object.keys(former_classes).length > 0 && carryOver(former_classes));
}

const from = (start) => ((offset = Math.max(start, 0)), load());
$("given-text").oninput = $("given-use").oninput = () => from(0);
$("given-previous").onclick = () => from(offset - size);
$("given-next").onclick = () => from(offset + size);
on("overview", () => (showUnused(), load()));
on("tab", load);
