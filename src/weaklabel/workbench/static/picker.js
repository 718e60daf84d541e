// Buttons for the classes. A few get a digit each; among many, one types a part of the name and presses Enter.

import { button, el, fill, singleClick } from "./dom.js";
import { colour } from "./display.js";
import { store } from "./store.js";

const DIGITS = 9;

export const hasManyClasses = () => store.overview.classes.length > DIGITS;

/** `pick` and `isPicked` are given a class's name. `done` is for Enter when no class is being looked for. */
export function picker(pick, isPicked, done) {
  const { classes } = store.overview, list = el("div.classes");
  const search = hasManyClasses() && el("input.find", {
    type: "search", placeholder: "Type a class, then Enter", ariaLabel: "Find a class", oninput: () => show(0),
  });
  let shown = [], active = 0;

  function choose(code) {
    pick(classes[code]);
    if (search) search.value = "";
    show(0);
  }

  function show(at) {
    const typed = search ? search.value.trim().toLowerCase() : "", name = (code) => classes[code].toLowerCase();
    const rank = (code) => (name(code) === typed ? 0 : name(code).startsWith(typed) ? 1 : 2);
    shown = [...classes.keys()].filter((code) => typed.split(/\s+/).every((part) => name(code).includes(part)));
    shown.sort((a, b) => rank(a) - rank(b));
    active = Math.max(0, Math.min(at, shown.length - 1));
    fill(list, shown.map((code, place) =>
      button(`${colour(classes[code])}.${typed && place === active ? "active" : ""}`,
        [!search && el("kbd", {}, code + 1), classes[code]], singleClick(() => choose(code)),
        // Pressing a button must not take away the selected text.
        { ariaPressed: String(isPicked(classes[code])), onmousedown: (event) => event.preventDefault() })));
  }

  function onKey({ key, target }) {
    if (key === "Enter" && target.matches("button, a")) return false;
    if (key === "Enter" && search && search.value.trim()) shown.length && choose(shown[active]);
    else if (key === "Enter" && done) done();
    else if (search && (key === "ArrowDown" || key === "ArrowUp")) show(active + (key === "ArrowDown" ? 1 : -1));
    else if (!search && /^[1-9]$/.test(key) && key <= classes.length) choose(key - 1);
    else {
      if (search && key.length === 1 && !target.matches("button")) search.focus();
      return false;
    }
    return true;
  }

  function focus() {
    if (!search) return;
    search.focus({ preventScroll: true });
    list.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
  }

  show(0);
  return { node: [search, list], onKey, focus };
}
