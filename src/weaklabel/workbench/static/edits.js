// This tab's edits to the rules file, and undoing them.

import { call } from "./api.js";
import { $, button, toast } from "./dom.js";
import { refresh } from "./store.js";

const made = [];

function show() {
  $("undo-edit").hidden = !made.length;
  $("undo-edit").title = made.at(-1)?.what ?? "";
}

/** The server has saved an edit. Returns a function that undoes it. */
export function saved(what, answer, onUndone) {
  const edit = { what, key: answer.undo, onUndone };
  made.push(edit);
  show();
  toast(`${what}.`, button("link", "Undo", () => undo(edit)));
  refresh();
  return () => undo(edit);
}

async function undo(edit) {
  try {
    await call("DELETE", `edits/${edit.key}`);
    made.splice(made.indexOf(edit), 1);
    edit.onUndone?.();
    toast(`Undone: ${edit.what}.`);
  } catch (error) {
    toast(error.message);
  }
  show();
  refresh();
}

$("undo-edit").onclick = () => undo(made.at(-1));
