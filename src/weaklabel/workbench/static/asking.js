// Calling a prompt, after the user has seen how many calls that takes.

import { call } from "./api.js";
import { $, counted, dialog, el, fill } from "./dom.js";
import { refresh } from "./store.js";

const TRIAL = 100;

export function openPrompt({ name, unasked }) {
  const calls = el("input", { type: "number", min: 1, max: unasked, value: Math.min(unasked, TRIAL), required: true });
  const go = el("button.primary"), error = el("p.error", { role: "alert" });
  calls.oninput = () => fill(go, `Make up to ${counted(Number(calls.value), "call")}`);
  calls.oninput();

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await call("POST", "ask", { name, unasked, calls: Number(calls.value) });
      $("dialog").close();
      refresh();
    } catch (refusal) {
      fill(error, refusal.message);
    }
  }

  dialog(`Ask ${name}`, el("form", { onsubmit },
    el("p", {}, `It has no answer on ${counted(unasked, "row")}. Each call sends one row to its server, and may cost money. `,
      "Rows without votes go first, and every answer is kept."),
    el("label.field", {}, "The most calls to make, retries included", calls), error, el("div.actions", {}, go)));
}
