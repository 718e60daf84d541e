"""Generate comments.csv and crowd.csv. Every comment, worker and vote in them is made up by this script.

Run ``python examples/generate.py`` to write both again, byte for byte.
"""

import csv
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

WORDS = {
    "praise": ["amazing", "beautiful", "brilliant", "catchy", "perfect", "timeless", "underrated", "so good"],
    "part": ["chorus", "melody", "guitar solo", "drum fill", "bass line", "bridge", "harmony", "intro"],
    "moment": ["on the train", "every morning", "while studying", "at the gym", "after work", "on repeat"],
    "venue": ["channel", "page", "blog", "shop", "profile", "stream"],
    "prize": ["gift cards", "followers", "coins", "phones", "vouchers", "crypto"],
    "urge": ["now", "today", "before it ends", "right away", "guys", "everyone"],
    "site": ["prizes", "deals", "clips", "offers", "promo"],
}
# "check out" usually means spam, but not beside "song": a subset for the Socratic loop to find.
OPENINGS = {
    "ham": [
        "this song is {praise}",
        "I love the {part}",
        "love this song",
        "the {part} is {praise}",
        "still listening {moment}",
        "check out the {part} in this song",
        "what a {praise} voice",
        "please play this live",
        "her voice in the {part} gives me chills",
    ],
    "spam": [
        "check out my {venue}",
        "check out these {prize}",
        "subscribe to my {venue}",
        "please subscribe {urge}",
        "win free {prize} at https://{site}.example",
        "visit https://{site}.example {urge}",
        "please follow my {venue}",
        "earn {prize} from home",
        "I love giving away {prize}",
    ],
}
ENDINGS = {
    "ham": ["the {part} is {praise}", "I play it {moment}", "such a {praise} voice", "it brings back memories"],
    "spam": ["free {prize} {urge}", "new {prize} on my {venue}", "join {urge}", "click to claim {prize}"],
    "either": ["hello from far away", "who is here this year?", "wow", "thanks", "no joke", "really"],
}


def comment(rng: random.Random) -> tuple[str, str]:
    """A text and its class."""
    label = "spam" if rng.random() < 0.45 else "ham"
    ending = rng.choices([label, "either", "ham" if label == "spam" else "spam"], [55, 42, 3])[0]
    template = rng.choice(OPENINGS[label]) + rng.choice([", ", ". ", "! "]) + rng.choice(ENDINGS[ending])
    text = template.format_map({slot: rng.choice(words) for slot, words in WORDS.items()})
    return text[0].upper() + text[1:], label


def comment_rows(rng: random.Random, count: int) -> Iterator[list[str]]:
    for number in range(1, count + 1):
        text, label = comment(rng)
        yield [f"{number:04}", text, label if rng.random() < 0.1 else ""]


def crowd_rows(rng: random.Random, count: int) -> Iterator[list[str]]:
    accuracy = {f"worker_{number:02}": 0.5 + 0.45 * rng.random() ** 0.6 for number in range(1, 13)}
    for number in range(1, count + 1):
        text, label = comment(rng)
        for worker in rng.sample(sorted(accuracy), rng.randint(3, 5)):
            vote = label if rng.random() < accuracy[worker] else "ham" if label == "spam" else "spam"
            yield [f"{number:03}", worker, vote, text]


def write(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with (Path(__file__).parent / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    write("comments.csv", ["id", "text", "gold"], comment_rows(random.Random(0), 1000))
    write("crowd.csv", ["item", "worker", "answer", "text"], crowd_rows(random.Random(1), 200))
