// Making elements and wording figures. Strings only ever become text nodes, so users' text is never markup.

export const $ = (id) => document.getElementById(id);

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `el("p.note", { title }, ...children)`. Children that are false, null or "" are left out. */
export function el(kind, properties, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodes(children));
  return element;
}

/** An element of a drawing, whose properties are attributes. */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...nodes(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...nodes(children));

export const button = (kind, text, onclick, properties) =>
  el(`button.${kind}`, { type: "button", onclick, ...properties }, text);

/** For a click that moves on to something new, which the second half of a double click must not act on unseen. */
export const singleClick = (action) => (event) => event.detail > 1 || action(event);

/** The count above a list that is shown a page at a time, and its two buttons. */
export function showPaging({ total, offset, size, rows }, noun, count, previous, next) {
  const range = total > size ? `${number(offset + 1)}\u2013${number(offset + rows.length)} of ` : "";
  fill(count, range + counted(total, noun));
  [previous.disabled, next.disabled] = [!offset, offset + size >= total];
}

/** Fill a select from pairs of a value and its text. What was chosen stays so, if it is still on offer. */
export function offer(select, pairs) {
  const shown = [...select.options].map((option) => [option.value, option.text]);
  if (JSON.stringify(shown) === JSON.stringify(pairs)) return;
  const chosen = select.value;
  fill(select, pairs.map(([value, text]) => el("option", { value, selected: value === chosen }, text)));
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Never rounded to all or nothing unless it is. */
export function percent(share, digits = 0) {
  const step = 10 ** -digits, value = 100 * share;
  if (share > 0 && value < step / 2) return `<${step}%`;
  return share < 1 && value > 100 - step / 2 ? `>${100 - step}%` : `${value.toFixed(digits)}%`;
}

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** A name as it is typed in a list between commas. */
export const listed = (name) => (/[",]/.test(name) ? `"${name.replaceAll('"', '""')}"` : name);

export const fact = (name, value, note) => el("div", {}, el("dt", {}, name), el("dd", {}, value, note && el("small", {}, note)));

let toastTimer;
export function toast(text, action) {
  fill($("toast"), el("span", {}, text), action);
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 8000);
}

/** `mayClose` is asked before the user closes it. */
export function dialog(title, body, mayClose = () => true) {
  const box = $("dialog");
  fill($("dialog-title"), title);
  fill($("dialog-body"), body);
  $("close-dialog").onclick = () => mayClose() && box.close();
  box.oncancel = (event) => mayClose() || event.preventDefault();
  box.onkeydown = null;
  if (!box.open) box.showModal();
  return box;
}
