// One row in full: its votes, why it got its label, and its gold.

import { call } from "./api.js";
import { $, button, dialog, el, fill, toast } from "./dom.js";
import { rowText } from "./display.js";
import { refresh } from "./store.js";
import { task } from "./tasks.js";

export function voteChips(votes, most = Infinity) {
  const bySource = new Map();
  for (const vote of votes) bySource.set(vote.name, [...(bySource.get(vote.name) ?? []), vote]);
  const chips = [...bySource].slice(0, most).map(([name, own]) =>
    el(`span.vote.${own[0].draft ? "draft" : ""}`, {}, `${name}: `, el("b", {}, task().said(own))));
  return el("p.votes", {}, chips, bySource.size > most && `and ${bySource.size - most} more`, !votes.length && "No votes");
}

function table({ columns, data }) {
  const kinds = columns.map((_, at) => (data.some((line) => /^[+-]?\d+\.\d+%?$/.test(line[at])) ? "figure" : ""));
  const line = (tag, cells) => el("tr", {}, cells.map((cell, at) => el(`${tag}.${kinds[at]}`, {}, cell)));
  return el("div.scroll", {}, el("table.parts", {},
    el("thead", {}, line("th", columns)), el("tbody", {}, data.map((cells) => line("td", cells)))));
}

export async function openRow(number) {
  const row = await call("GET", `rows/${number}`).catch((error) => toast(error.message));
  if (!row) return;
  const error = el("p.error", { role: "alert" });

  async function save(labels, before = row.gold, isUndo = false) {
    try {
      await call("PUT", `gold/${number}`, { labels, before });
      $("dialog").close();
      const undo = !isUndo && button("link", "Undo", () => save(before, labels, true));
      toast(`${labels ? "Saved" : "Removed"} the gold of row ${number}.`, undo);
    } catch (refusal) {
      $("dialog").open ? fill(error, refusal.message) : toast(refusal.message);
    }
    refresh();
  }

  const entry = task().entry(row.cells, row.gold, (labels) => save(labels));
  const box = dialog(`Row ${number}`, [
    entry.node,
    el("div.actions", {},
      el("p.note", {}, row.scoring ? "This row's gold is kept for scoring." : "Gold that you give here is trained on."),
      row.gold && button("link", "Remove its gold", () => save(null))),
    error,
    row.labels && el("h3", {}, "Its label, and why"),
    task().spans({ labels: row.labels }).length > 0 && rowText(row.cells.slice(0, 1), task().spans({ labels: row.labels })),
    el("div.outcome", {}, task().labels({ labels: row.labels })),
    voteChips(row.votes),
    row.parts?.data.length > 0 && [table(row.parts), el("p.note", {}, row.legend)],
  ]);
  box.onkeydown = (event) => {
    if (!(event.ctrlKey || event.metaKey || event.altKey) && entry.onKey(event)) event.preventDefault();
  };
  box.focus();
  entry.focus();
}
