"""Generate the example tables. Every text, worker and vote in them is made up by this script.

Run ``python examples/generate.py`` to write them again, byte for byte.
"""

import csv
import json
import random
import string
from collections.abc import Callable, Iterable, Iterator, Sequence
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

TICKET_WORDS = {
    "item": ["kettle", "lamp", "desk", "blender", "rucksack", "monitor", "jacket", "toaster", "chair", "speaker"],
    "when": ["yesterday", "last week", "on Monday", "this morning", "two days ago", "in March"],
    "parcel": ["parcel", "package", "order", "box"],
    "bill": ["invoice", "bill", "receipt", "statement"],
    "broken": ["broken", "cracked", "faulty", "dented", "scratched", "leaking"],
    "enter": ["log in", "sign in", "get in"],
}
# Each label's share of the tickets, and how it is put. The rules know only some of the words.
TOPICS = {
    "billing": (0.35, [
        "I was charged twice on my card {when}", "the {bill} shows the wrong amount", "the amount on my card is wrong",
        "there is an extra fee on the {bill}", "my card payment was taken twice", "why was I charged an extra fee",
    ]),
    "delivery": (0.35, [
        "my {parcel} has not turned up", "the courier left the {parcel} at the wrong address",
        "tracking has not moved since it shipped", "delivery is late and tracking shows nothing",
        "the courier never turned up", "the {parcel} shipped {when} and is late",
    ]),
    "damage": (0.2, [
        "the {item} is {broken}", "the {item} came {broken} and stopped working", "one side is {broken} and {broken}",
        "the {item} stopped working {when}", "it was {broken} on one side when I unpacked it",
    ]),
    "refund": (0.15, [
        "I want a refund", "please refund my money", "I want my money back", "can I send it back for a refund",
        "I would like to return it and get my money back",
    ]),
    "account": (0.06, [
        "I cannot {enter} to my account", "my password is rejected when I {enter}", "the password reset link expired",
        "I am locked out and the reset link does nothing", "my account is locked",
    ]),
}  # fmt: skip
# Some of these hold a rule's word in another sense.
ASIDES = [
    "I bought the {item} {when}", "do you sell the {item} in blue", "I have shopped with you for years",
    "is there a manual for the {item}", "the {item} looks great", "I have written before", "this is my second message",
    "sorry for the late reply", "I charged the speaker overnight", "I do not want a refund",
    "please take that into account",
]  # fmt: skip

PLACES = [
    "Lisbon", "Oslo", "Nairobi", "Osaka", "Toronto", "Lima", "Hanoi", "Cape Town", "New Delhi", "Buenos Aires",
    "Kenya", "Portugal", "Chile", "Norway", "Vietnam", "Canada", "Porto", "Accra", "Tallinn", "Quito", "Busan", "Leeds",
    "Kuala Lumpur", "San Diego", "Ghana", "Estonia", "New Zealand", "Tunis", "Perth", "Bergen", "Cork", "Malta",
]  # fmt: skip
# A firm's name is two of these parts, or a place, and often a trade.
NAME_PARTS = ["Vel", "Quor", "Zan", "Brix", "Ald", "Nym", "Tarv", "Osk"], ["ovia", "antix", "umbra", "elta", "ionex"]
TRADES = ["Ltd", "Group", "Bank", "Motors", "Energy", "Foods", "Labs", "Airways"]
NEWS_WORDS = {
    "day": ["Monday", "Tuesday", "Friday"],
    "month": ["January", "April", "October"],
    "site": ["plant", "warehouse", "office", "research centre"],
    "moved": ["rose", "fell", "doubled", "held steady"],
}
HEADLINES = [
    "{company} will open a new {site} in {place} in {month}.",
    "Shares of {company} {moved} on {day}.",
    "{company} has agreed to buy {company}, which is based in {place}.",
    "Regulators in {place} fined {company} on {day}.",
    "Profits at {company} {moved} in {month}, helped by demand from {place}.",
    "Flights from {place} to {place} were delayed by fog.",
    "Workers at the {place} {site} of {company} voted to strike.",
    "{company} said that exports to {place} {moved}.",
    "Storms closed the roads around {place} on {day}.",
    "A supplier to {company} is moving its {site} to {place}.",
    "Prices {moved} again in {month}, the Treasury said.",
    "Markets were quiet on {day}.",
]

# A review's text is only its opening. It always shows the domain, but only sometimes gives the verdict away.
REVIEW_OPENINGS = {
    "film": ["We saw this film", "I watched the movie", "I rented this film", "We caught the movie"],
    "hotel": ["We stayed at this hotel", "I booked a room here", "We checked into the hotel", "I had a room here"],
}
REVIEW_SUBJECTS = {
    "film": ["plot", "cast", "script", "soundtrack", "ending", "director"],
    "hotel": ["bed", "lobby", "breakfast", "pool", "staff", "shower"],
}
REVIEW_TIMES = ["last week", "in May", "on Friday", "with friends", "over the holidays", "again"]
VERDICTS = {"negative": ["dull", "poor", "awful", "a letdown"], "positive": ["great", "lovely", "superb", "a treat"]}
# How often each old model is right, in each domain.
REVIEW_MODELS = {
    "film_model": {"film": 0.92, "hotel": 0.55},
    "hotel_model": {"film": 0.55, "hotel": 0.92},
    "general_model": {"film": 0.7, "hotel": 0.7},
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


def ticket_rows(rng: random.Random, count: int) -> Iterator[list[str]]:
    for number in range(1, count + 1):
        labels = [label for label, (share, _) in TOPICS.items() if rng.random() < share]
        parts = [part for label in labels for part in rng.sample(TOPICS[label][1], rng.choice([1, 1, 2]))]
        parts += rng.sample(ASIDES, rng.randint(0 if labels else 1, 1))
        rng.shuffle(parts)
        filled = [filled_in(part, lambda slot: rng.choice(TICKET_WORDS[slot]))[0] for part in parts]
        text = " ".join(f"{part[0].upper()}{part[1:]}." for part in filled)
        yield [f"{number:04}", text, ("; ".join(labels) or "none") if rng.random() < 0.1 else ""]


def news_rows(rng: random.Random, count: int) -> Iterator[list[str]]:
    def word(slot: str) -> str:
        if slot != "company":
            return rng.choice(PLACES if slot == "place" else NEWS_WORDS[slot])
        if rng.random() < 0.1:
            return f"{rng.choice(PLACES)} {rng.choice(TRADES)}"
        name = "".join(map(rng.choice, NAME_PARTS))
        return f"{name} {rng.choice(TRADES)}" if rng.random() < 0.7 else name

    for number in range(1, count + 1):
        text, slots = filled_in(" ".join(rng.sample(HEADLINES, rng.choice([1, 1, 2]))), word)
        spans = [slot for slot in slots if slot[2] in ("company", "place")]
        yield [f"{number:03}", text, json.dumps(spans) if rng.random() < 0.1 else ""]


def review_rows(rng: random.Random, count: int) -> Iterator[list[str]]:
    def noisy(label: str, accuracy: float) -> str:
        other = "negative" if label == "positive" else "positive"
        return label if rng.random() < accuracy else other

    for number in range(1, count + 1):
        domain, label = rng.choice(list(REVIEW_OPENINGS)), rng.choice(list(VERDICTS))
        first, second = rng.sample(REVIEW_SUBJECTS[domain], 2)
        if rng.random() < 0.4:
            remark = f"The {first} was {rng.choice(VERDICTS[noisy(label, 0.8)])}, and as for the {second}"
        else:
            remark = f"First, a word on the {first} and the {second}"
        text = f"{rng.choice(REVIEW_OPENINGS[domain])} {rng.choice(REVIEW_TIMES)}. {remark}..."
        votes = [noisy(label, accuracy[domain]) for accuracy in REVIEW_MODELS.values()]
        yield [f"{number:04}", text, *votes, label if rng.random() < 0.25 else ""]


def filled_in(template: str, word: Callable[[str], str]) -> tuple[str, list[tuple[int, int, str]]]:
    """The text, and the start, end and name of each slot in it."""
    text, slots = "", []
    for before, slot, _, _ in string.Formatter().parse(template):
        start = len(text := text + before)
        if slot:
            text += word(slot)
            slots.append((start, len(text), slot))
    return text, slots


def write(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with (Path(__file__).parent / name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


if __name__ == "__main__":
    write("comments.csv", ["id", "text", "gold"], comment_rows(random.Random(0), 1000))
    write("crowd.csv", ["item", "worker", "answer", "text"], crowd_rows(random.Random(1), 200))
    write("tickets.csv", ["id", "text", "gold"], ticket_rows(random.Random(2), 1000))
    write("news.csv", ["id", "text", "gold"], news_rows(random.Random(3), 600))
    write("reviews.csv", ["id", "text", *REVIEW_MODELS, "gold"], review_rows(random.Random(4), 1200))
