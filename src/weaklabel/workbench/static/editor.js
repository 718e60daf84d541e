// Editing one source, in a form or as TOML, with its preview. What was typed stays until it is saved or given up.

import { call } from "./api.js";
import { $, button, el, fact, fill, number, percent, toast } from "./dom.js";
import { saved } from "./edits.js";
import { openFile } from "./file.js";
import { previewWith, query } from "./rows.js";
import { on, store } from "./store.js";

const form = $("editor");
const FIELDS = {
  name: ["Name"],
  label: ["Votes for"],
  against: ["Votes against"],
  column: ["Column", "text"],
  keywords: ["Keywords", "free, check out"],
  regex: ["Regex", "https?://"],
  group: ["Mark only this group of the regex", "1"],
  unless: ["Unless it has these keywords"],
};
let draft = null, opened = "", isChanged = false;

const asked = () => {
  const { fields } = draft, hint = (fields?.keywords || fields?.label || "rule").split(",")[0];
  let name = hint.trim().replace(/[^\p{L}\p{N}]+/gu, "_");
  while (store.overview.sources.some((source) => source.name === name)) name += "_2";
  return { ...draft, fields: fields && { ...fields, name: fields.name.trim() || name } };
};
const isBlank = () => draft.name === null && draft.fields && !draft.fields.keywords.trim() && !draft.fields.regex && !draft.others.length;

export async function openEditor(name) {
  try {
    const found = await (name === null ? blank() : call("GET", `source?${new URLSearchParams({ name })}`));
    if (found.text === null) return openFile();
    draft = { name, before: name === null ? "" : found.text, ...found };
  } catch (error) {
    return toast(error.message);
  }
  [opened, isChanged] = [name, false];
  [$("sources").hidden, form.hidden, $("editor-conflict").hidden, $("delete-source").hidden] = [true, false, true, name === null];
  fill($("editor-title"), name === null ? "New rule" : `Edit ${name}`);
  showFields();
  (form.elements.keywords ?? form.elements.toml).focus();
}

/** A new rule starts from what the user has been searching for. */
function blank() {
  const { main, columns } = store.state, { text, label } = query();
  const column = store.overview.task === "tagging" || main?.trim().toLowerCase() === "text" ? "" : (main ?? columns[0]);
  const fields = { label: listed(store.overview.classes[label ?? 0]), column, keywords: text };
  return call("POST", "source", { text: '[[rule]]\nname = ""', fields });
}

const listed = (name) => (/[",]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name);

function field(name, value) {
  const [title, placeholder = ""] = FIELDS[name], { classes, task } = store.overview;
  const choices = { label: classes.map(listed), against: classes.map(listed), column: store.state.columns }[name];
  let input = el(name === "keywords" ? "textarea" : "input", { name, value, placeholder, spellcheck: false, autocomplete: "off" });
  if (choices) {
    const values = new Set([...(name === "label" && task !== "multilabel" ? [] : [""]), ...choices, value]);
    input = el("select", { name }, [...values].map((each) =>
      el("option", { value: each, selected: each === value }, each || (name === "column" ? "(the text)" : "(none)"))));
  }
  const isShown = { against: task === "multilabel", column: task !== "tagging", group: task === "tagging" }[name] ?? true;
  return isShown && el(`label.field.${name}`, {}, name === "label" && task === "tagging" ? "Marks as" : title, input, el("span.error", { role: "alert" }));
}

function showFields() {
  const { fields, others, text } = draft;
  fill($("editor-fields"), fields
    ? [Object.keys(FIELDS).filter((name) => name in fields).map((name) => field(name, fields[name])),
      others.length > 0 && el("p.note", {}, `It also has ${others.join(", ")}. Edit it as TOML to see all.`)]
    : el("textarea.toml", { name: "toml", value: text, spellcheck: false, ariaLabel: "The source as TOML" }));
  fill($("switch-form"), fields ? "As TOML" : "As a form");
  preview();
}

function preview() {
  if (isBlank()) showPreview({});
  if (draft.fields) form.elements.name.placeholder = isBlank() ? "" : asked().fields.name;
  previewWith(isBlank() ? null : asked());
}

function showPreview({ figures, error }) {
  const name = error?.match(/^In (\w+)/)?.[1], beside = form.querySelector(`.field.${name} .error`);
  form.querySelectorAll(".error").forEach((place) => fill(place));
  if (error) fill(beside ?? $("editor-error"), beside ? error.replace(/^In [\w.]+, (.)/, (_, first) => first.toUpperCase()) : error);
  fill($("preview"), figures && [
    fact("Rows matched", number(figures.matched), percent(figures.matched / store.state.rows)),
    fact("Newly covered", number(figures.new), percent(figures.new / store.state.rows)),
    fact("In conflict", number(figures.conflict), figures.matched > 0 && `${percent(figures.conflict / figures.matched)} of these`),
    fact("Precision on gold", ...(figures.judged
      ? [percent(figures.right / figures.judged), `${number(figures.right)} of ${number(figures.judged)}`] : ["\u2013", "no gold here"])),
  ]);
}

function close() {
  [draft, form.hidden, $("sources").hidden] = [null, true, false];
  previewWith(null);
}

async function send(method, verb) {
  try {
    const answer = await call(method, "source", asked());
    saved(`${verb} ${answer.name ?? opened}`, answer);
    close();
  } catch (error) {
    if (error.isConflict) await showConflict(error.message);
    else showPreview({ error: error.message });
  }
}

/** The other version is shown, and only then can the user choose to replace it. */
async function showConflict(message) {
  const { text } = draft.name === null ? {} : await call("GET", `source?${new URLSearchParams({ name: draft.name })}`);
  function replace() {
    Object.assign(draft, text ? { before: text } : { name: null });
    send("PUT", "Saved");
  }
  fill($("editor-conflict"), el("p", {}, `Not saved: ${message}`), text && el("pre", {}, text),
    draft.name !== null && button("small", text ? "Replace that with mine" : "Save mine as a new rule", replace));
  $("editor-conflict").hidden = false;
}

form.oninput = ({ target }) => {
  if (draft.fields) draft.fields[target.name] = target.value;
  else draft.text = target.value;
  isChanged = true;
  preview();
};
form.onsubmit = (event) => (event.preventDefault(), send("PUT", "Saved"));
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
$("close-editor").onclick = close;
$("delete-source").onclick = () => send("DELETE", "Deleted");
$("switch-form").onclick = async () => {
  try {
    const both = await call("POST", "source", asked());
    if (!draft.fields && !both.fields) throw new Error("The form cannot show this source.");
    Object.assign(draft, both, draft.fields && { fields: null });
    showFields();
  } catch (error) {
    showPreview({ error: error.message });
  }
};
on("preview", (result) => draft && !isBlank() && showPreview(result));
addEventListener("beforeunload", (event) => draft && isChanged && event.preventDefault());
