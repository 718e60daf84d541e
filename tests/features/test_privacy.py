"""A saved model holds what rows have in common, and no one person's words, numbers or row."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import weaklabel as wl
from weaklabel.features.columns import Landmarks
from weaklabel.features.text import Fragments, TextColumn
from weaklabel.storage.model_files import save

NAME, NUMBER = "quillfeather", "7391846205"
WORDS = ["song", "free", "voice", "click", "my", "the", "this", "lovely", "now", "here"]


def comments(count):
    return [" ".join(words) for words in np.random.default_rng(0).choice(WORDS, (count, 6))]


def saved_text(value, folder):
    save(value, folder / "saved")
    with zipfile.ZipFile(folder / "saved") as archive:
        return archive.read("weaklabel.json").decode()


@pytest.mark.parametrize("learn", [TextColumn.learn, Fragments.learn])
@pytest.mark.parametrize(
    ("others", "own"),
    [
        (30, [f"song for {NAME} {NUMBER}"]),
        (30, [f"{NAME} {NAME} {NAME} {NUMBER} {NUMBER}"]),
        (300, [f"song for {NAME} {NUMBER}"] * 20),
        (300, [f"song for {NAME}", f"Song  for {NAME.upper()} ", f"{NAME} for song"] * 2),
        (300, [f"song for {NAME}", f"click here, {NAME}"]),
        (300, [f"{word} {NUMBER}" for word in WORDS[:8]]),
    ],
    ids=["few texts", "said again", "pasted", "retyped", "two texts", "a number in eight texts"],
)
def test_no_piece_of_one_persons_name_or_number_is_kept(learn, others, own, tmp_path):
    text = saved_text(learn(comments(others) + own), tmp_path)
    pieces = {secret[at : at + 3] for secret in (NAME, NUMBER) for at in range(len(secret) - 2)} - {"the", "her"}
    assert [piece for piece in pieces if piece in text] == []
    assert "song" in text


def test_common_words_and_numbers_are_kept():
    texts = comments(300) + [f"{word} error 404" for word in WORDS] + ["thanks"] * 40
    assert {"404", "error 404", "thanks"} <= set(map(str, terms(TextColumn.learn(texts))))


def terms(column):
    return [column.term(at) for at in range(column.width)]


def test_a_rare_category_and_a_number_that_few_rows_have_are_left_out(tmp_path):
    table = pd.DataFrame({"city": ["paris", "rome"] * 100 + [NAME] * 6, "salary": [None] * 205 + [NUMBER]})
    features = wl.DefaultFeatures().fit(table)
    assert features.get_feature_names_out().tolist() == ["city=paris", "city=rome"]
    assert NUMBER not in saved_text(features, tmp_path)


def test_a_mention_of_one_text_is_left_out_however_many_candidates_it_has():
    rows = [(text, 0, text.index(" ")) for text in comments(100)] + [(f"{NAME} song", 0, len(NAME))] * 5
    table = pd.DataFrame(rows, columns=["text", "who_start", "who_end"])
    names = " ".join(wl.SpanFeatures(wl.Spans("who")).fit(table).names_)
    assert NAME not in names
    assert "span is: song" in names


@pytest.mark.parametrize(("rows", "copies"), [(3, 1), (40, 1), (40, 9), (3_000, 1)])
def test_no_landmark_is_a_training_row(rows, copies):
    matrix = np.random.default_rng(0).normal(size=(rows, 4)).astype(np.float32).repeat(copies, axis=0)
    landmarks = Landmarks.learn(matrix)
    assert cdist(landmarks.points / landmarks.scale + landmarks.centre, matrix).min() > 1e-3


@pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning")
@pytest.mark.parametrize(
    ("data", "rules"), [("comments.csv", "rules.toml"), ("tickets.csv", "tickets.toml"), ("news.csv", "news.toml")]
)
def test_a_whole_pipeline_holds_no_one_persons_text_category_or_id(data, rules, tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    table = pd.read_csv(examples / data)[["text", "gold"]].head(300)
    own = (
        table.dropna().iloc[[0] * 4].assign(text=lambda rows: rows["text"] + f" {NAME.title()} {NUMBER}", channel=NAME)
    )
    table = pd.concat([own, table.assign(channel=["web", "mail"] * 150)])
    table.index = [f"{NAME}{at}@example.com" for at in range(len(table))]
    wl.Pipeline(wl.load_rules(examples / rules)).fit(table, gold="gold").save(tmp_path / "saved")
    with zipfile.ZipFile(tmp_path / "saved") as archive:
        content = b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"").lower()
    assert [secret for secret in (NAME[:5], NUMBER) if secret.encode() in content] == []
