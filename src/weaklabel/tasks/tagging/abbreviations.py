"""An abbreviation is a mention of whatever it stands for, as "HD" is after "Huntington disease (HD)".

No window of words shows that, and rules seldom list abbreviations, so a tagger alone would learn that they are none.
"""

import re
from collections.abc import Sequence

import numpy as np

from weaklabel.tasks.tagging.chain import Found
from weaklabel.tasks.tagging.tokens import Tokens

_BRACKETED = re.compile(r" ?\( ?(\w[^\s(),;]{0,8}\w) ?[),;]")
_LONGEST_FORM = 120  # characters


def with_abbreviations(found: Found, texts: Sequence[str], tokens: Tokens, *, across_texts: bool = False) -> Found:
    """Adds each use of an abbreviation that follows one of the spans in brackets, with that span's probability."""
    defined: dict[tuple[int, str], int] = {}
    for span, (row, _, end) in enumerate(tokens.offsets(found.first, found.stop).tolist()):
        short = _BRACKETED.match(texts[row], end)
        if short and _abbreviates(short[1], texts[row][max(end - _LONGEST_FORM, 0) : end]):
            defined.setdefault((0 if across_texts else row, short[1]), span)
    if not defined:
        return found
    joined, sizes, initials = " ".join(texts), {len(short) for _, short in defined}, {short[0] for _, short in defined}
    stop_at, uses = {end: token + 1 for token, end in enumerate(tokens.end.tolist())}, []
    for first, (row, start) in enumerate(zip(tokens.rows.tolist(), tokens.start.tolist(), strict=True)):
        for end in (start + size for size in sizes) if joined[start] in initials else ():
            if end in stop_at and (key := (0 if across_texts else row, joined[start:end])) in defined:
                uses.append((first, stop_at[end], defined[key]))
    firsts, stops, spans = np.array(uses, np.int64).reshape(-1, 3).T
    return found.plus(Found(firsts, stops, found.label[spans], found.probability[spans]))


def _abbreviates(short: str, before: str) -> bool:
    """Much as Schwartz and Hearst (2003) test it: its letters occur in order, and the first begins a near word."""
    letters = [letter for letter in short.lower() if letter.isalpha()]
    words = re.findall(r"\w+", before.lower())[-2 * len(letters) :]
    if short == short.lower() or not letters:
        return False
    first = next((place for place, word in enumerate(words) if word[0] == letters[0]), len(words))
    rest = iter("".join(words[first:]))
    return all(letter in rest for letter in letters)
