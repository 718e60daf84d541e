// Editing one source, in a form or as TOML, with its preview. What was typed stays until it is saved or given up.

import { call } from "./api.js";
import { $, button, el, fact, fill, listed, number, percent, toast } from "./dom.js";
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
  equals: ["The whole cell is one of these", "email, chat"],
  group: ["Mark only this group of the regex", "1"],
  unless: ["Unless it has these keywords"],
};
let draft = null, previewed = null, isChanged = false;

const asked = () => {
  const { fields } = draft, hint = (fields?.keywords || fields?.equals || fields?.label || noun()).split(",")[0];
  let name = hint.trim().replace(/[^\p{L}\p{N}]+/gu, "_");
  while (store.overview[draft.subset ? "subsets" : "sources"].some((other) => other.name === name)) name += "_2";
  return { ...draft, fields: fields && { ...fields, name: fields.name.trim() || name } };
};
const noun = () => (draft.subset ? "subset" : "rule");
const hasTest = ({ keywords, regex, equals = "" }) => keywords.trim() || regex || equals.trim();
const isBlank = () => draft.name === null && draft.fields && !hasTest(draft.fields) && !draft.others.length;
const onDisk = (name, subset) => call("GET", `source?${new URLSearchParams({ name, subset })}`);

/** Open a source or a subset by its name, or with null a new one. */
export async function openEditor(name, subset = false) {
  try {
    const found = await (name === null ? blank(subset) : onDisk(name, subset));
    if (found.text === null) return openFile();
    draft = { name, subset, before: name === null ? "" : found.text, ...found };
  } catch (error) {
    return toast(error.message);
  }
  isChanged = false;
  [$("lists").hidden, form.hidden, $("editor-conflict").hidden, $("delete-source").hidden] = [true, false, true, name === null];
  fill($("editor-title"), name === null ? `New ${noun()}` : `Edit ${name}`);
  showFields();
  (form.elements.keywords ?? form.elements.toml).focus();
}

/** A new rule starts from what the user has been searching for. */
function blank(subset) {
  const { main, columns } = store.state, { text, label } = query();
  const column = store.overview.task.has_spans || main?.trim().toLowerCase() === "text" ? "" : (main ?? columns[0]);
  const fields = { label: listed(label ?? store.overview.classes[0]), column, keywords: text };
  return call("POST", "source", { text: `[[${subset ? "subset" : "rule"}]]\nname = ""`, fields });
}

function field(name, value) {
  const [title, placeholder = ""] = FIELDS[name], { classes, task } = store.overview;
  const takesAgainst = !task.exclusive && !task.has_spans;
  const choices = { label: classes.map(listed), against: classes.map(listed), column: store.state.columns }[name];
  let input = el(name === "keywords" ? "textarea" : "input", { name, value, placeholder, spellcheck: false, autocomplete: "off" });
  if (choices) {
    const values = new Set([...(name === "label" && !takesAgainst ? [] : [""]), ...choices, value]);
    input = el("select", { name }, [...values].map((each) =>
      el("option", { value: each, selected: each === value }, each || (name === "column" ? "(the text)" : "(none)"))));
  }
  const isShown = { against: takesAgainst, column: !task.has_spans, group: task.has_spans }[name] ?? true;
  return isShown && el(`label.field.${name}`, {}, name === "label" && task.has_spans ? "Marks as" : title, input, el("span.error", { role: "alert" }));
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
  previewed = isBlank() ? null : asked();
  previewWith(previewed);
}

/** An error that begins "In regex," is about this very draft, and goes beside that field. Others name their line. */
function showPreview({ figures, error }) {
  const name = error?.match(/^In (\w+)/)?.[1], beside = form.querySelector(`.field.${name} .error`);
  form.querySelectorAll(".error").forEach((place) => fill(place));
  if (error) fill(beside ?? $("editor-error"), beside ? error.replace(/^In [\w.]+, (.)/, (_, first) => first.toUpperCase()) : error);
  fill($("preview"), figures && [
    fact("Rows matched", number(figures.matched), percent(figures.matched / store.state.rows)),
    fact(draft.subset ? "Without votes" : "Newly covered", number(figures.new), percent(figures.new / store.state.rows)),
    fact("In conflict", number(figures.conflict), figures.matched > 0 && `${percent(figures.conflict / figures.matched)} of these`),
    "gold" in figures ? fact("With gold", number(figures.gold)) : fact("Precision on gold", ...(figures.judged
      ? [percent(figures.right / figures.judged), `${number(figures.right)} of ${number(figures.judged)}`] : ["\u2013", "no gold here"])),
  ]);
}

function close() {
  [draft, form.hidden, $("lists").hidden] = [null, true, false];
  previewWith(null);
}

async function send(method) {
  try {
    saved(await call(method, "source", asked()));
    close();
  } catch (error) {
    if (error.isConflict) await showConflict(error.message, method);
    else showPreview({ error: error.message });
  }
}

/** The other version is shown, and only then can the user choose to replace it or to delete it. */
async function showConflict(message, method) {
  const { text } = draft.name === null ? {} : await onDisk(draft.name, draft.subset), isDeleting = method === "DELETE";
  function insist() {
    Object.assign(draft, text ? { before: text } : { name: null });
    send(method);
  }
  const choice = isDeleting ? text && "Delete that too" : text ? "Replace that with mine" : `Save mine as a new ${noun()}`;
  fill($("editor-conflict"), el("p", {}, `Not ${isDeleting ? "deleted" : "saved"}: ${message}`), text && el("pre", {}, text),
    draft.name !== null && choice && button("small", choice, insist));
  $("editor-conflict").hidden = false;
}

form.oninput = ({ target }) => {
  if (draft.fields) draft.fields[target.name] = target.value;
  else draft.text = target.value;
  isChanged = true;
  preview();
};
form.onsubmit = (event) => (event.preventDefault(), send("PUT"));
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
};
$("close-editor").onclick = close;
$("delete-source").onclick = () => send("DELETE");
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
on("preview", (result) => draft && result.draft === previewed && showPreview(result));
addEventListener("beforeunload", (event) => draft && isChanged && event.preventDefault());
