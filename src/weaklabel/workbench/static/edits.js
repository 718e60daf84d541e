// Undoing edits to the rules file. The server remembers them, so they outlast a reload, and every tab has the same.

import { call } from "./api.js";
import { $, button, toast } from "./dom.js";
import { on, refresh, store } from "./store.js";

/** The server has saved an edit, and this is its answer. */
export function saved({ undo: key, description }) {
  toast(`${description}.`, button("link", "Undo", () => undo({ key, description })));
  refresh();
}

export async function undo({ key, description }) {
  try {
    await call("DELETE", `edits/${key}`);
    toast(`Undone: ${description}.`);
  } catch (error) {
    stuck.add(key);
    toast(error.message);
  }
  refresh().then(show);
}

const stuck = new Set(); // edits that a later change has overtaken, which must not hide the earlier ones
const latest = () => store.state?.edits.findLast(({ key }) => !stuck.has(key));

function show() {
  $("undo-edit").hidden = !latest();
  $("undo-edit").title = latest()?.description ?? "";
}

$("undo-edit").onclick = () => undo(latest());
on("state", show);
