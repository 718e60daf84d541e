function sortBy(heading) {
  const table = heading.closest("table"), body = table.tBodies[0], column = heading.cellIndex;
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const words = new Intl.Collator(undefined, { numeric: true });
  const compare = (first, second) => {
    if (!("value" in first.dataset)) return direction * words.compare(first.textContent, second.textContent);
    const a = Number(first.dataset.value), b = Number(second.dataset.value);
    return isNaN(a) - isNaN(b) || direction * (a - b); // unknown figures go last either way
  };
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
  table.parentNode.scrollTop = 0;
  searchAll(); // moving a row drops its marks
}

// Only users' own words are searched, each of which stands in a <bdi>. A phrase must lie within one of them.
// Names match whole if any does, so that "worker_1" does not bring "worker_10"; running text matches anywhere.
function matches(table, query) {
  const phrase = query.split(/[\s:]+/).filter(Boolean).map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("[\\s:]+");
  if (!phrase) return null;
  const anywhere = new RegExp(phrase, "giu"), whole = new RegExp(`(?<=^|: )${phrase}(?=$|: )`, "giu");
  const hits = (fields, pattern) => fields.flatMap((field) => [...field.textContent.matchAll(pattern)].map((hit) => [field, hit]));
  const names = [...table.querySelectorAll("bdi:not(.quote)")], exact = hits(names, whole);
  return [...hits([...table.querySelectorAll("bdi.quote")], anywhere), ...(exact.length ? exact : hits(names, anywhere))];
}

function rangeOf([field, hit]) {
  const range = new Range(), texts = document.createTreeWalker(field, NodeFilter.SHOW_TEXT), end = hit.index + hit[0].length;
  for (let at = 0, node; at < end && (node = texts.nextNode()); at += node.length) {
    if (at <= hit.index) range.setStart(node, Math.min(hit.index - at, node.length));
    range.setEnd(node, Math.min(end - at, node.length));
  }
  return range;
}

function search(input) {
  const body = document.getElementById(input.dataset.table).tBodies[0], found = matches(body, input.value);
  const rows = new Set(found?.map(([field]) => field.closest("tr"))), folds = new Set(found?.map(([field]) => field.closest("details")));
  for (const row of body.rows) row.hidden = found !== null && !rows.has(row);
  for (const fold of body.querySelectorAll("details")) fold.open = folds.has(fold);
  input.nextElementSibling.value = found ? `${rows.size} of ${body.rows.length}` : "";
  return found ?? [];
}

// The history entry keeps the words, so that they are applied again when the reader comes back to the page.
function searchAll() {
  const marks = boxes.flatMap(search).map(rangeOf);
  CSS.highlights?.set("found", marks.reduce((all, range) => all.add(range), new Highlight()));
  remember();
  showExtents();
}

// A table that scrolls says so, or its last visible line would pass for its last.
function showExtent(table) {
  const box = table.parentNode, { top, bottom } = box.getBoundingClientRect();
  const rows = [...table.tBodies[0].rows].filter((row) => !row.hidden), heading = table.tHead.offsetHeight;
  const middles = rows.map((row) => row.getBoundingClientRect()).map((place) => place.top + place.height / 2);
  const first = middles.findIndex((middle) => middle > top + heading), last = middles.findLastIndex((middle) => middle < bottom);
  const notes = [];
  if (box.scrollHeight > box.clientHeight + 1) notes.push(`Showing ${first + 1} to ${last + 1} of ${rows.length} ${table.dataset.noun}.`);
  if (box.scrollWidth > box.clientWidth + 1) notes.push("Scroll sideways for more columns.");
  box.nextElementSibling.textContent = notes.join(" ");
}

function showExtents() {
  for (const table of tables) showExtent(table);
}

function remember() {
  history.replaceState(boxes.map((input) => input.value), "");
}

async function copy(button) {
  const code = button.nextElementSibling;
  getSelection().selectAllChildren(code); // where the clipboard is refused, the text is left selected
  try {
    await navigator.clipboard.writeText(code.textContent + "\n");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

const tables = document.querySelectorAll(".scroll > table"), boxes = [...document.querySelectorAll("input[data-table]")];
boxes.forEach((input, at) => Object.assign(input, { oninput: searchAll, value: history.state?.[at] ?? "" }));
for (const button of document.querySelectorAll(".sortable th button")) button.onclick = () => sortBy(button.parentNode);
for (const button of document.querySelectorAll(".code button")) button.onclick = () => copy(button);
for (const table of tables) table.parentNode.onscroll = () => showExtent(table);
onresize = showExtents;
onhashchange = remember;
searchAll();
