// Labelling one row after another, from the keyboard. The next row shows only once the last one's gold is on disk.

import { call } from "./api.js";
import { $, el, fill, singleClick } from "./dom.js";
import { hasManyClasses } from "./picker.js";
import { query } from "./rows.js";
import { on, refresh, store } from "./store.js";
import { task } from "./tasks.js";

const NOTES = {
  random: "Half of these are kept for scoring, and half are trained on. Skipping hard rows would flatter the score.",
  scoring: "These are kept for scoring, and never trained on. Skipping hard rows would flatter the score.",
  uncertain: "These are trained on. They are not a random draw, so they never count in the score.",
  filter: "These are trained on. They are not a random draw, so they never count in the score.",
};
const done = []; // each row that was labelled or skipped, with its labels
let waiting = [], entry = null, isSaving = false, shape = "";

const skipped = () => done.filter(({ labels }) => !labels).map(({ row }) => row.row);
const tell = (text, kind = "note") => fill($("saved"), el(`span.${kind}`, {}, text));

/** Keys that are pressed meanwhile are dropped, as they were not meant for a row that has been seen. */
async function step(work) {
  if (isSaving) return;
  isSaving = true;
  try {
    await work();
    if (!waiting.length) {
      waiting = await call("POST", "queue", { queue: $("queue").value, skipped: skipped(), query: { ...query(), draft: null } });
    }
    show();
  } catch (error) {
    tell(error.message, "error");
  }
  isSaving = false;
  refresh();
}

const save = (labels) => step(async () => {
  const [row] = waiting;
  try {
    const { scoring } = await call("PUT", `gold/${row.row}`, { labels, before: null, drawn: row.drawn });
    done.push({ row: waiting.shift(), labels });
    tell(`Saved row ${row.row} for ${scoring ? "scoring" : "training"}.`);
  } catch (error) {
    if (!error.isConflict) throw error;
    waiting = [];
    tell(error.message, "error");
  }
});

const skip = () => step(() => waiting.length && (done.push({ row: waiting.shift() }), tell("Skipped.")));

/** The row comes back with what was entered, so that a slip can be mended without starting again. */
const undo = () => done.length && step(async () => {
  const { row, labels } = done.at(-1);
  if (labels) {
    await call("PUT", `gold/${row.row}`, { labels: null, before: labels }).catch((error) => {
      if (error.isConflict) done.pop();
      throw error;
    });
  }
  done.pop();
  waiting = [{ ...row, labels }, ...waiting.filter((other) => other.row !== row.row)];
  tell(labels ? `Took back the gold of row ${row.row}.` : "");
});

function show() {
  const [row] = waiting, alt = hasManyClasses() ? "Alt+" : "";
  entry = row && task().entry(row.cells, row.labels ?? null, save);
  fill($("turn"), row ? [el("p.note", { id: "turn-row" }, `Row ${row.row}`), entry.node] : el("p.subject", {}, "No such row is left without gold."));
  fill($("queue-note"), NOTES[$("queue").value]);
  fill($("skip").lastChild, `${alt}S`);
  fill($("undo-gold").lastChild, `${alt}U`);
  [$("skip").disabled, $("undo-gold").disabled] = [!row, !done.length];
  document.activeElement.blur();
  entry?.focus();
}

export function labelTheFilter() {
  $("queue").value = "filter";
  location.hash = "label";
}

const restart = () => store.overview && !$("labelling").hidden && step(() => (waiting = []));

document.addEventListener("keydown", (event) => {
  if ($("labelling").hidden || $("dialog").open || event.target.matches("select, #given input")) return;
  const command = event.ctrlKey || event.metaKey, letter = event.altKey ? event.code.replace("Key", "") : event.key;
  let action = command ? event.key === "z" && undo : (event.altKey || !hasManyClasses()) && { s: skip, u: undo }[letter.toLowerCase()];
  if (event.repeat && !event.key.startsWith("Arrow")) action &&= () => {}; // a held key must not run through rows
  if (action) action();
  if (action || (!command && !event.altKey && !isSaving && (!event.repeat || event.key.startsWith("Arrow")) && entry?.onKey(event))) {
    event.preventDefault();
  }
});
$("skip").onclick = singleClick(skip);
$("undo-gold").onclick = undo;
$("queue").onchange = restart;
$("label-these").onclick = labelTheFilter;
on("tab", restart);
on("overview", () => {
  const now = JSON.stringify([store.overview.task, store.overview.classes]);
  if (now === shape) return;
  [shape, done.length] = [now, 0];
  restart();
});
