"""Candidate disease mentions in the NCBI disease corpus (Dogan, Leaman and Lu, 2014).

A candidate is an acronym, or a word that could name a disease with the words that qualify it. Finding them uses no
annotation. A candidate's gold is 1 if it overlaps an annotated mention.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

FILES = {"train": "NCBItrainset_corpus.txt", "valid": "NCBIdevelopset_corpus.txt", "test": "NCBItestset_corpus.txt"}

_PASSAGE = re.compile(r"^\d+ ?\|[ta]\| ?(.*)$", re.MULTILINE)
_MENTION = re.compile(r"^\d+\t(\d+)\t(\d+)\t", re.MULTILINE)
_SENTENCE = re.compile(r"\S.*?(?:\.(?= +[A-Z])|$)")
_WORD = re.compile(r"\w+(?:-\w+)*")
_ACRONYM = re.compile(r"[A-Z][A-Z0-9-]{0,5}[A-Z0-9]")
_HEAD = re.compile(
    r"(.*-)?(disease|syndrome|disorder|cancer|tumou?r|deficien(t|cy|cies)|defect|abnormalit(y|ies)|malformation|anomal(y|ies)"
    r"|retardation|degeneration|dysfunction|failure|infection|lesion|loss|damage|death|palsy|fever|diabetes|cataract"
    r"|seizure|deafness|weakness|neoplasm|malignanc(y|ies)|impairment|insufficiency|hemorrhage|polyp|condition)s?"
    r"|\w{2,}(-\w+)*(ia|oma|[ioa]sis|esis|itis|pathy|pathies|trophy|trophies|ism|epsy)s?",
    re.IGNORECASE,
)
_QUALIFIERS = 2


@dataclass(frozen=True)
class Abstract:
    text: str
    mentions: list[tuple[int, int]]


def read_abstracts(path: Path) -> Iterator[Abstract]:
    """A PubTator file's documents. Offsets count from the title, with one space before the abstract."""
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        mentions = [(int(start), int(end)) for start, end in _MENTION.findall(block)]
        yield Abstract(" ".join(_PASSAGE.findall(block)), mentions)


def find_spans(sentence: str) -> Iterator[tuple[int, int]]:
    """Candidates from right to left, none overlapping."""
    words = list(_WORD.finditer(sentence))
    while words:
        word = words.pop()
        start = word.start()
        if _HEAD.fullmatch(word[0]):
            for _ in range(_QUALIFIERS):
                if words and sentence[words[-1].end() : start] == " " and _qualifies(words[-1][0]):
                    start = words.pop().start()
        elif not _ACRONYM.fullmatch(word[0]):
            continue
        yield start, word.end()


def _qualifies(word: str) -> bool:
    return word.lower() not in ENGLISH_STOP_WORDS and not word.isdigit()


def candidates(abstract: Abstract) -> Iterator[dict]:
    for sentence in _SENTENCE.finditer(abstract.text):
        for start, end in sorted(find_spans(sentence[0])):
            first, last = sentence.start() + start, sentence.start() + end
            touched = [(a, b) for a, b in abstract.mentions if a < last and first < b]
            row = {"text": sentence[0], "mention_start": start, "mention_end": end, "abstract": abstract.text}
            yield row | {"gold": int(bool(touched))}


def load(folder: Path) -> pd.DataFrame:
    """A row per candidate: split, text (its sentence), mention_start, mention_end, abstract and gold."""
    return pd.DataFrame(
        {"split": split} | row
        for split, name in FILES.items()
        for abstract in read_abstracts(folder / name)
        for row in candidates(abstract)
    )
