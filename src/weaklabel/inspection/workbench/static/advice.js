// Advice from the last full fit: see its rows, accept it, undo it.

import { call } from "./api.js";
import { $, button, counted, el, fill, toast } from "./dom.js";
import { saved } from "./edits.js";
import { choose } from "./rows.js";
import { on, store } from "./store.js";

const accepted = new Map(); // by text, which outlasts a fit's numbering: the tip, and how to undo it
let chosen = null;

async function accept(tip) {
  try {
    const answer = await call("PUT", `tips/${tip.key.join("/")}`);
    const what = tip.source ? `Added an exception to ${tip.source}` : "Added a rule";
    accepted.set(tip.text, { tip, undo: saved(what, answer, () => (accepted.delete(tip.text), show())) });
  } catch (error) {
    toast(error.message);
  }
  show();
}

function card(tip, undo) {
  const see = () => {
    choose({ tip: tip.key, what: tip.source ? `${tip.title}: ${tip.source}` : tip.title });
    $("browser").scrollIntoView({ block: "nearest" });
  };
  const isChosen = String(tip.key) === String(chosen);
  return el(`article.tip.${undo ? "accepted" : isChosen ? "chosen" : ""}`, {},
    el("h3", {}, undo ? `Accepted${tip.source ? ` for ${tip.source}` : ""}` : tip.title),
    !undo && el("p", {}, tip.text),
    tip.toml && el("pre", {}, tip.toml),
    el("div.actions", {}, undo ? button("small", "Undo", undo) : [
      tip.rows > 0 && button("small", `See ${counted(tip.rows, "row")}`, see),
      tip.acceptable && button("small.primary", "Accept", ({ target }) => ((target.disabled = true), accept(tip))),
    ]));
}

function show() {
  const { tips, warnings, final, covered } = store.overview, open = tips.filter((tip) => !accepted.has(tip.text));
  const note = !covered ? "Advice comes once a rule votes on some rows."
    : !final ? (tips.length ? "This is from before the last edit. " : "") + "New advice comes with the fit."
    : !open.length && "There is no advice now. More gold, or the least certain rows, may show what is left to mend.";
  const earlier = [...accepted.values()].filter(({ tip }) => !tips.some((each) => each.text === tip.text));
  fill($("tips"), tips.map((tip) => card(tip, accepted.get(tip.text)?.undo)), note && el("p.note", {}, note),
    earlier.reverse().map(({ tip, undo }) => card(tip, undo)));
  fill($("warnings"), warnings.map((warning) => el("p.warning", {}, warning)));
  fill($("tip-count"), open.length + warnings.length || "");
}

on("overview", show);
on("chosen", (wanted) => ((chosen = wanted.tip), show()));
