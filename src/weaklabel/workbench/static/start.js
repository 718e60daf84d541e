// Starting from nothing: ask for the task and the classes, and create the rules file.

import { call } from "./api.js";
import { $, el, fill, listed, offer } from "./dom.js";
import { on, refresh, store } from "./store.js";

const form = $("start");
let tasks = null, proposed = "";

const inWords = ({ exclusive, has_spans }) => (has_spans ? "Spans in its text" : exclusive ? "One class" : "Any number of labels");

/** The classes in the data's own gold are proposed, until the user types others. */
function showTask() {
  const task = tasks.find(({ name }) => name === form.elements.task.value), { classes } = form.elements;
  $("start-column").hidden = !task.has_spans;
  if (classes.value === proposed) classes.value = proposed = task.classes.map(listed).join(", ");
  fill($("start-note"), store.state.embed ? "The names of the classes give the first labels, so choose telling ones."
    : "Then write rules, label some rows, or do both.");
}

async function open() {
  const { rules, main, columns } = store.state;
  tasks = [];
  fill($("create"), `Create ${rules}`);
  offer(form.elements.column, [...new Set([main ?? columns[0], ...columns])].map((name) => [name, name]));
  tasks = await call("GET", "start");
  fill($("start-tasks"), tasks.map((task, at) =>
    el("label", {}, el("input", { type: "radio", name: "task", value: task.name, checked: !at, oninput: showTask }), ` ${inWords(task)}`)));
  showTask();
  $("create").disabled = false;
  if (!form.contains(document.activeElement)) form.elements.classes.focus();
}

$("create").disabled = true;
form.onsubmit = (event) => {
  event.preventDefault();
  call("PUT", "start", Object.fromEntries(new FormData(form))).then(refresh, (error) => fill($("start-error"), error.message));
};
on("state", () => store.state?.blank && !tasks && open());
