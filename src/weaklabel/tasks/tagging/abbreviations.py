"""An abbreviation and what it stands for are mentions of one thing, as in "Huntington disease (HD)".

No window of words shows that, and rules seldom list abbreviations, so a tagger alone would learn that they are none.
Saved taggers depend on these rules.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from weaklabel.tasks.tagging.chain import ScoredSpans
from weaklabel.tasks.tagging.tokens import TokenOffsets

_BRACKETED = re.compile(r" ?\( ?(\w[^\s(),;]{0,8}\w) ?[),;]")
_LONGEST_FORM = 120  # characters


def with_abbreviations(found: ScoredSpans, texts: Sequence[str], tokens: TokenOffsets) -> ScoredSpans:
    """Where a likely span is an abbreviation as it is defined, or ends its long form: adds that form and each use.

    They get the span's label and probability. A span that is longer than the long form means something else.
    """
    starts, ends = tokens.start[found.first].tolist(), tokens.end[found.stop - 1].tolist()
    ending, joined = {end: span for span, end in enumerate(ends)}, " ".join(texts)
    defined: dict[tuple[int, str], int] = {}
    added = []
    for row, form, short in _definitions(texts, tokens.origins.tolist()):
        is_abbreviation = short[1] in ending and starts[ending[short[1]]] == short[0]
        span = ending.get(form[1], ending[short[1]] if is_abbreviation else None)
        if span is not None and starts[span] >= form[0] and found.probability[span] > 0.5:
            defined.setdefault((row, joined[slice(*short)]), span)
            added.append((*form, span))
    if not defined:
        return found
    sizes, initials = sorted({len(short) for _, short in defined}), {short[0] for _, short in defined}
    token_ends = set(tokens.end.tolist())
    for row, start in zip(tokens.rows.tolist(), tokens.start.tolist(), strict=True):
        for end in (start + size for size in sizes) if joined[start] in initials else ():
            if end in token_ends and (row, joined[start:end]) in defined:
                added.append((start, end, defined[row, joined[start:end]]))
    low, high, spans = np.array(added, np.int64).T
    first, stop = np.searchsorted(tokens.end, low, "right"), np.searchsorted(tokens.start, high)
    return found.plus(ScoredSpans(first, stop, found.label[spans], found.probability[spans]))


def _definitions(texts: Sequence[str], origins: list[int]) -> Iterator[tuple[int, tuple[int, int], tuple[int, int]]]:
    """The row, and the places of a long form and of its abbreviation."""
    for row, (text, origin) in enumerate(zip(texts, origins, strict=False)):
        for match in _BRACKETED.finditer(text) if "(" in text else ():
            end = match.start()
            size = _long_form(match[1], text[max(end - _LONGEST_FORM, 0) : end])
            if size:
                yield row, (origin + end - size, origin + end), (origin + match.start(1), origin + match.end(1))


def _long_form(short: str, before: str) -> int:
    """The length of the shortest end of ``before`` that has the letters in order, the first at the start of a word.

    That is Schwartz and Hearst's (2003) test, with their limit on its words. It is 0 where there is none.
    """
    letters, at = [letter.lower() for letter in short if letter.isalnum()], len(before)
    left = len(letters) if short != short.lower() else 0
    while left and at:
        at -= 1
        left -= before[at].lower() == letters[left - 1] and (left > 1 or not before[at - 1 : at].isalnum())
    is_near = len(before[at:].split()) <= min(len(letters) + 5, 2 * len(letters))
    return len(before) - at if is_near and not left else 0
