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

/** `show` is called when `cursor` has moved. The cursor outlasts the browser's selection, which typing would clear. */
export function selector(node, text, show) {
  const words = wordsOf(text);
  let anchor = -1, head = -1, selected = null;
  node.onpointerup = () => (selected = selectedIn(node));
  return {
    cursor: null,
    take() {
      const place = selectedIn(node) ?? selected ?? this.cursor;
      getSelection().containsNode(node, true) && getSelection().removeAllRanges();
      selected = this.cursor = null;
      return place;
    },
    onKey({ key, shiftKey, target }) {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!step || !words.length || target.value) return false;
      head = Math.max(0, Math.min(head + step, words.length - 1));
      if (!shiftKey || !this.cursor) anchor = head;
      [selected, this.cursor] = [null, [words[Math.min(anchor, head)][0], words[Math.max(anchor, head)][1]]];
      show();
      return true;
    },
  };
}
