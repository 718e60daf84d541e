// The whole rules file as text: to change its settings or comments, to mend it when it is broken, or to read Python.

import { call } from "./api.js";
import { $, button, dialog, el, fill, toast } from "./dom.js";
import { saved } from "./edits.js";
import { store } from "./store.js";

let isChanged = false;

export async function openFile() {
  const file = await call("GET", "file").catch((error) => toast(error.message));
  if (!file) return;
  const { rules, python } = store.state, refusal = el("div", { role: "alert" });
  const text = el("textarea.toml.whole", {
    value: file.text, readOnly: python, spellcheck: false, ariaLabel: rules, oninput: () => (isChanged = true),
  });

  async function save(version) {
    try {
      saved(await call("PUT", "file", { text: text.value, version }));
      $("dialog").close();
    } catch (error) {
      const theirs = error.isConflict && (await call("GET", "file"));
      fill(refusal, !theirs ? el("p.error", {}, error.message) : el("div.warning", {},
        el("p", {}, `Not saved: ${error.message} It now reads:`), el("pre", {}, theirs.text),
        button("small", "Replace that with mine", () => save(theirs.version))));
    }
  }

  dialog(rules, [
    text, refusal,
    python ? el("p.note", {}, "A Python file is read-only here. Save it in an editor, and this page follows.")
      : el("div.actions", {}, button("primary", "Save", () => save(file.version))),
  ], () => !isChanged || confirm("Give up what you typed?"));
}

$("dialog").onclose = () => (isChanged = false);
addEventListener("beforeunload", (event) => isChanged && event.preventDefault());
