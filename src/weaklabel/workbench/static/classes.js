// Renaming, adding and describing classes. The rules and the gold follow a new name.

import { call } from "./api.js";
import { $, button, dialog, el, fill } from "./dom.js";
import { saved } from "./edits.js";
import { store } from "./store.js";

/** A class that has several descriptions keeps them, unless this one is typed over. */
function line(name) {
  const { descriptions } = store.overview, what = name || "a new class";
  return el("li", {},
    el("input", { defaultValue: name, ariaLabel: `The name of ${what}`, spellcheck: false, required: name !== "" }),
    descriptions && el("input", {
      defaultValue: Object.hasOwn(descriptions, name) ? descriptions[name].join(" ") : "",
      ariaLabel: `The description of ${what}`, placeholder: "What its texts are about",
    }));
}

export function openClasses() {
  const before = store.overview.classes, error = el("p.error", { role: "alert" });
  const list = el("ul.class-names", {}, before.map(line));
  const add = () => list.appendChild(line("")).firstChild.focus();

  async function onsubmit(event) {
    event.preventDefault();
    const lines = [...list.children].map(({ children }) => [...children]).filter(([name]) => name.defaultValue || name.value.trim());
    const isChanged = (input) => input && input.value !== input.defaultValue;
    const after = lines.map(([name]) => name.value.trim());
    const described = lines.filter(([, text]) => isChanged(text)).map(([name, text]) => [name.value.trim(), text.value]);
    try {
      if (lines.flat().some(isChanged)) saved(await call("PUT", "classes", { before, after, descriptions: Object.fromEntries(described) }));
      $("dialog").close();
    } catch (refusal) {
      fill(error, refusal.message);
    }
  }

  dialog("Classes", el("form", { onsubmit }, list,
    el("p.note", {}, "A new name replaces the old one in the rules and in the labels that you gave. ",
      "Look through those labels after you add a class, as they were given without it."),
    error, el("div.actions", {}, el("button.primary", {}, "Save"), button("", "Add a class", add))));
}
