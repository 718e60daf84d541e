// Advice from the last full fit: see its rows, label them, accept it, undo it.

import { call } from "./api.js";
import { $, button, counted, el, fill, toast } from "./dom.js";
import { saved, undo } from "./edits.js";
import { labelTheFilter } from "./labelling.js";
import { showOnly } from "./rows.js";
import { on, store } from "./store.js";

let chosen = null, drawn = "";

async function accept({ key }, target) {
  target.disabled = true;
  try {
    saved(await call("PUT", `suggestions/${key.join("/")}`));
  } catch (error) {
    target.disabled = false;
    toast(error.message);
  }
}

function openCard(suggestion) {
  const { key, kind, title, text, toml, rows, acceptable } = suggestion, see = () => showOnly({ suggestion: key });
  return el(`article.suggestion.${String(key) === String(chosen) ? "chosen" : ""}`, {},
    el("h3", {}, title), el("p", {}, text), toml && el("pre", {}, toml),
    el("div.actions", {},
      rows > 0 && button("small", `See ${counted(rows, "row")}`, see),
      kind === "dispute" && button("small.primary", "Label them", () => (see(), labelTheFilter())),
      kind === "gold" && button("small", "Label random rows", () => (($("queue").value = "random"), (location.hash = "label"))),
      acceptable && button("small.primary", "Accept", ({ target }) => accept(suggestion, target))));
}

const acceptedCard = (edit) => el("article.suggestion.accepted", {},
  el("h3", {}, `Accepted: ${edit.description}`), el("pre", {}, edit.suggestion.toml),
  el("div.actions", {}, button("small", "Undo", () => undo(edit))));

function show() {
  if (!store.overview) return;
  const { suggestions, warnings, final, can_fit } = store.overview, accepted = store.state.edits.filter((edit) => edit.suggestion);
  const content = JSON.stringify([suggestions, warnings, final, can_fit, accepted, chosen]);
  if (content === drawn) return; // redrawing would take a button from under the pointer
  drawn = content;
  // Accepted advice is known by its text, which outlasts a fit's numbering.
  const editOf = ({ text }) => accepted.find((edit) => edit.suggestion.text === text);
  const open = suggestions.filter((each) => !editOf(each)), earlier = accepted.filter((edit) => !suggestions.map(editOf).includes(edit));
  const note = !can_fit ? "Advice comes once a rule votes on some rows, or enough rows have gold."
    : !final ? (suggestions.length ? "This is from before the last edit. " : "") + "New advice comes with the fit."
    : !open.length && "There is no advice now. More gold, or the least certain rows, may show what is left to mend.";
  fill($("suggestions"), suggestions.map((each) => (editOf(each) ? acceptedCard(editOf(each)) : openCard(each))),
    note && el("p.note", {}, note), warnings.map((warning) => el("p.warning", {}, warning)),
    earlier.length > 0 && el("h2", {}, "Accepted earlier"), earlier.reverse().map(acceptedCard));
  fill($("advice-count"), open.length + warnings.length || "");
}

on("overview", show);
on("state", show);
on("chosen", (wanted) => ((chosen = wanted.suggestion), show()));
