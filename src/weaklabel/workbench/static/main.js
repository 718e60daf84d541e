// The frame of the page: its header, tabs, progress and problems. The other files each bring one view to life.

import "./advice.js";
import "./export.js";
import "./given.js";
import "./labelling.js";
import "./sources.js";
import "./start.js";
import "./subsets.js";
import { call } from "./api.js";
import { $, button, el, fact, fill, number, percent } from "./dom.js";
import { openFile } from "./file.js";
import { scoreFacts } from "./score.js";
import { emit, on, poll, refresh, store } from "./store.js";

const ask = (method, path) => () => call(method, path).finally(refresh);
let shownTab = null;

function showTab() {
  const links = [...$("tabs").children], isStarting = store.state?.blank;
  const tab = store.overview ? (links.find((link) => link.hash === location.hash) ?? links[0]).hash.slice(1) : "";
  [$("start").hidden, $("tabs").hidden] = [!isStarting, !tab];
  if (tab === shownTab) return;
  document.body.dataset.tab = shownTab = tab;
  links.forEach((link) => (link.ariaCurrent = link.hash === `#${tab}` ? "page" : null));
  document.querySelectorAll("[data-tabs]").forEach((part) => (part.hidden = !part.dataset.tabs.split(" ").includes(tab)));
  emit("tab");
}

function showFacts() {
  const { rows } = store.state, { covered, conflicting, training, scoring } = store.overview;
  fill($("facts"),
    fact("Rows", number(rows)),
    fact("With a vote", percent(covered / rows)),
    fact("In conflict", percent(conflicting / rows)),
    fact("Training gold", number(training)),
    fact("Scoring gold", number(scoring)),
    scoreFacts());
  const { lost, unreadable } = store.overview.unused;
  fill($("unused-count"), lost + unreadable > 0 && `${number(lost + unreadable)} unused`);
}

function showStatus() {
  const { data, rules, stages, problems } = store.state, jobs = Object.values(stages);
  document.title = `${data} \u00b7 weaklabel workbench`;
  fill($("files"), data, el("span", {}, ` with ${rules}`));
  const busy = [...new Set(jobs)].filter(Boolean).join(" \u00b7 ") || "Working";
  const idle = store.overview && !problems.labelling && !problems.training && !problems.gold
    && (store.state.old_export ? "The last export is old" : "Up to date");
  fill($("status"), !store.lost && (jobs.length ? [el("progress"), `${busy}\u2026`] : idle),
    "asking" in stages && button("link", "Stop", ask("DELETE", "ask")));
}

function showProblems() {
  const { labelling, training, gold, ...others } = store.state?.problems ?? {};
  const retry = () => button("small", "Try again", ask("POST", "retry"));
  const kept = store.overview ? " The page shows the last rules that worked." : "";
  const lines = store.lost ? [[store.lost]] : [
    labelling && [labelling + kept, button("small", "Open the file", openFile), retry()],
    gold ? [gold] : training && [training, retry()],
    ...Object.values(others).map((problem) => problem && [problem]),
  ];
  fill($("problems"), lines.filter(Boolean).map(([text, ...actions]) => el("div.problem", {}, el("p", {}, text), actions)));
}

on("overview", () => (showFacts(), showTab()));
on("state", () => (store.state && showStatus(), showProblems(), showTab()));
addEventListener("hashchange", showTab);
poll();
