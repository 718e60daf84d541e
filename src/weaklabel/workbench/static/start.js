// Starting from nothing: ask for the task and the classes, and create the rules file.

import { call } from "./api.js";
import { $, fill, offer } from "./dom.js";
import { on, refresh, store } from "./store.js";

const form = $("start");

form.oninput = () => ($("start-column").hidden = form.elements.task.value !== "tagging");
form.onsubmit = (event) => {
  event.preventDefault();
  call("PUT", "start", Object.fromEntries(new FormData(form))).then(refresh, (error) => fill($("start-error"), error.message));
};
on("state", () => {
  if (!store.state) return;
  const { rules, main, columns } = store.state;
  if (store.state.blank) requestAnimationFrame(() => form.contains(document.activeElement) || form.elements.classes.focus());
  fill($("create"), `Create ${rules}`);
  offer(form.elements.column, [...new Set([main ?? columns[0], ...columns])].map((name) => [name, name]));
});
