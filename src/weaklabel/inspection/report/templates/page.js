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
}

function search(input) {
  const rows = [...document.getElementById(input.dataset.table).tBodies[0].rows];
  const wanted = input.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
    row.hidden = !wanted.every((word) => text.includes(word));
  }
  input.nextElementSibling.value = input.value ? `${rows.filter((row) => !row.hidden).length} of ${rows.length}` : "";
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
}

for (const button of document.querySelectorAll(".sortable th button")) button.onclick = () => sortBy(button.parentNode);
for (const input of document.querySelectorAll("input[data-table]")) input.oninput = () => search(input);
for (const button of document.querySelectorAll(".code button")) button.onclick = () => copy(button);
