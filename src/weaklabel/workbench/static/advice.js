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
    choose({ tip: tip.key });
    $("browser").scrollIntoView({ block: "nearest" });
  };
  const isChosen = String(tip.key) === String(chosen);
  return el(`article.tip.${undo ? "accepted" : isChosen ? "chosen" : ""}`, {},
    el("h3", {}, undo ? `Accepted${tip.source ? ` for ${tip.source}` : ""}` : tip.title),
    !undo && el("p", {}, tip.text),
    tip.toml && el("pre", {}, tip.toml),
    el("div.actions", {}, undo ? button("small", "Undo", undo) : [
      tip.rows > 0 && button("small", `See ${counted(tip.rows, tip.kind === "remark" ? "example" : "row")}`, see),
      tip.acceptable && button("small.primary", "Accept", ({ target }) => ((target.disabled = true), accept(tip))),
    ]));
}

function show() {
  const { tips, warnings, final, covered } = store.overview;
  const [steps, subsets] = [false, true].map((wanted) => tips.filter((tip) => (tip.kind === "subset") === wanted));
  const open = steps.filter((tip) => !accepted.has(tip.text)), cards = (some) => some.map((tip) => card(tip, accepted.get(tip.text)?.undo));
  const note = !covered ? "Advice comes once a rule votes on some rows."
    : !final ? (tips.length ? "This is from before the last edit. " : "") + "New advice comes with the fit."
    : !open.length && "There is no advice now. More gold, or the least certain rows, may show what is left to mend.";
  const earlier = [...accepted.values()].map(({ tip }) => tip).filter((tip) => !tips.some((each) => each.text === tip.text));
  fill($("tips"), cards(steps), note && el("p.note", {}, note), warnings.map((warning) => el("p.warning", {}, warning)),
    subsets.length > 0 && el("h2", {}, "Where a source behaves differently"), cards(subsets),
    earlier.length > 0 && el("h2", {}, "Accepted earlier"), cards(earlier.reverse()));
  fill($("tip-count"), open.length + warnings.length || "");
}

on("overview", show);
on("chosen", (wanted) => ((chosen = wanted.tip), show()));
