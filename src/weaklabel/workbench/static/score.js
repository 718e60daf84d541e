// The score on the rows that are kept for it: the latest, for the header, and each fit's.

import { $, capital, counted, el, fact, fill, percent } from "./dom.js";
import { curvePlot } from "./curve.js";
import { on, store } from "./store.js";

const range = ({ low, high }) => `${Math.floor(100 * low)}\u2013${Math.ceil(100 * high)}%`;
const metric = () => capital(store.overview.task.metric);

function change({ by, clear }, since = "") {
  if (!by) return el("span.change", {}, `no change${since}`);
  const points = `${by > 0 ? "+" : "\u2212"}${Math.abs(100 * by).toFixed(1)} points${since}`;
  return el(`span.change.${clear ? (by > 0 ? "better" : "worse") : ""}`, {}, `${points}, ${clear ? "beyond" : "within"} noise`);
}

export function scoreFacts() {
  const { rounds, scoring, final } = store.overview, { score } = rounds.at(-1) ?? {};
  if (!score) return fact(metric(), "\u2013", scoring ? "after a fit" : el("a", { href: "#label" }, "label random rows"));
  const latest = fact(`${metric()}${final ? "" : " before the edit"}`, percent(score.value, 1), range(score));
  latest.id = "latest-score";
  latest.title = `The labels against gold on ${counted(scoring, "row")} that no fit has seen, with a 95% interval`;
  if (final && score.step) latest.append(el("dd.under", {}, change(score.step)));
  return latest;
}

function track({ low, high, value }) {
  const [bar, dot] = [el("i"), el("b")];
  Object.assign(bar.style, { left: `${100 * low}%`, right: `${100 - 100 * high}%` });
  dot.style.left = `${100 * value}%`;
  return el("span.track", {}, bar, dot);
}

function show() {
  const { rounds, scoring, curve, task } = store.overview, last = rounds.at(-1);
  if (!last?.score) {
    return fill($("rounds"), el("p.note", {}, !scoring || last ? "Label some random rows to get a score." : "The score comes with the first fit."));
  }
  const lines = rounds.toReversed().map(({ change: what, score }) =>
    el("li", {},
      el("p.what", {}, what),
      el("p.interval", {}, el("b", {}, percent(score.value, 1)), track(score), el("span.note", {}, range(score))),
      score.step && el("p", {}, change(score.step))));
  fill($("rounds"),
    el("p.note", {}, `${metric()} of the labels on the ${counted(scoring, "row")} kept for scoring, with a 95% interval. Every fit is scored on the same rows.`),
    last.score.total && el("p", {}, change(last.score.total, " since the first fit")),
    last.classifier && el("p.note", {}, `The saved model by itself, as on new rows: ${percent(last.classifier.value, 1)} (${range(last.classifier)}).`),
    el("ol.rounds", {}, lines),
    curvePlot(curve, task));
}

on("overview", show);
