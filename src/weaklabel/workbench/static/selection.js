// The part of a text that is selected, by mouse or word by word with the arrow keys, as offsets in code points.

const length = (text) => [...text].length;

function wordsOf(text) {
  let at = 0;
  return [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)].flatMap(({ segment }) => {
    const place = [at, (at += length(segment))];
    return segment.trim() ? [place] : [];
  });
}

/** What the browser has selected within the node, without outer spaces. */
function selectedIn(node) {
  const selection = getSelection();
  if (selection.isCollapsed || !selection.containsNode(node, true)) return null;
  const range = selection.getRangeAt(0).cloneRange(), before = new Range();
  before.selectNodeContents(node);
  if (range.compareBoundaryPoints(Range.START_TO_START, before) < 0) range.setStart(node, 0);
  if (range.compareBoundaryPoints(Range.END_TO_END, before) > 0) range.setEnd(node, node.childNodes.length);
  before.setEnd(range.startContainer, range.startOffset);
  const text = range.toString(), start = length(before.toString()) + length(text) - length(text.trimStart());
  return text.trim() ? [start, start + length(text.trim())] : null;
}

let onSelectionChange = null; // that of the text which was shown or clicked last
document.addEventListener("selectionchange", () => onSelectionChange?.());

/** `show` is called when `cursor` has changed. The cursor is a selection that the page draws itself. */
export function selector(node, text, show) {
  const words = wordsOf(text);
  let anchor = -1, head = -1, selected = null;

  function moveCursor(place) {
    if (place === self.cursor) return;
    self.cursor = place;
    show();
  }

  /** Typing a class's name takes the browser's selection away, so it then becomes the cursor. Any other loss is meant. */
  function follow() {
    const before = selected;
    selected = selectedIn(node);
    if (before && !selected && document.activeElement.matches("input.find")) moveCursor(before);
  }

  const self = {
    cursor: null,
    take() {
      const place = selectedIn(node) ?? self.cursor ?? (document.activeElement.matches("input.find") ? selected : null);
      selected = self.cursor = null;
      if (getSelection().containsNode(node, true)) getSelection().removeAllRanges();
      return place;
    },
    onKey({ key, shiftKey, target }) {
      follow(); // the browser tells of a selection only some time after it was made
      if (key === "Escape") return Boolean(self.take()) && (show(), true);
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!step || !words.length || target.value) return false;
      head = Math.max(0, Math.min(head + step, words.length - 1));
      if (!shiftKey || !self.cursor) anchor = head;
      selected = null;
      moveCursor([words[Math.min(anchor, head)][0], words[Math.max(anchor, head)][1]]);
      return true;
    },
  };
  onSelectionChange = follow;
  node.onpointerdown = () => {
    onSelectionChange = follow;
    moveCursor(null);
  };
  return self;
}
