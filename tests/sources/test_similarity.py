import pickle

import pytest
from sentence_models import STATES, default_model, tiny_model

import weaklabel as wl
from weaklabel.sources.loading import load_rules_and_files
from weaklabel.sources.models import SimilaritySource

CLASSES = ["pets", "money", "other"]
RULES = 'classes = ["pets", "money", "other"]\n\n[[similar]]\nname = "s"\nmodel = "model"\n'


def votes(sources, texts, **options):
    return [vote if isinstance(vote, str) else None for vote in sources.apply(texts, **options).to_frame()["s"]]


@pytest.fixture
def folder(tmp_path):
    return tiny_model(tmp_path / "model")


def test_one_sentence_a_class_labels_texts_that_share_no_word_with_it():
    default_model()
    source = SimilaritySource("s", {"pets": "Looking after animals.", "money": "Finance and banking."})
    assert votes(wl.SourceSet([source], CLASSES), ["my kitten purrs", "the mortgage rate rose"]) == ["pets", "money"]


def test_a_rules_file_votes_for_the_nearest_mean_and_abstains_on_the_rest(folder, tmp_path):
    (tmp_path / "r.toml").write_text(RULES + '[similar.to]\nPets = ["cat", "кот"]\nmoney = "bank"\n"" = "?"\n', "utf-8")
    sources, files = load_rules_and_files(tmp_path / "r.toml")
    assert folder / "tokenizer.json" in files
    texts, expected = ["the dog", "loan", "unknown words", " ", None], ["pets", "money", None, None, None]
    sources.save(tmp_path / "saved")
    for copy in (sources, wl.load(tmp_path / "saved"), pickle.loads(pickle.dumps(sources))):
        assert votes(copy, texts) == expected
    assert [votes(sources, [text])[0] for text in texts] == expected


def test_cached_votes_follow_the_texts_and_the_weights_and_a_saved_source_refuses_new_weights(folder, tmp_path):
    def made(pets, money):
        return wl.SourceSet([SimilaritySource("s", {"pets": pets, "money": money}, model=folder)], CLASSES)

    made("cat", "bank").save(tmp_path / "saved")
    assert votes(made("cat", "bank"), ["dog"], cache=tmp_path / "votes") == ["pets"]
    assert votes(made("bank", "cat"), ["dog"], cache=tmp_path / "votes") == ["money"]
    tiny_model(folder, STATES[[0, 1, 4, 3, 2, 5, 6]])
    assert votes(made("cat", "bank"), ["dog"], cache=tmp_path / "votes") == ["money"]
    with pytest.raises(wl.WeaklabelError, match="has changed"):
        wl.load(tmp_path / "saved").apply(["dog"], on_error="abstain")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('to = { pets = "cat" }', "line 6.*at least two classes"),
        ('to = "cat"', "line 6.*at least two classes"),
        ('to = { pets = "cat", money = " " }', "line 6.*'money' needs a text"),
        ('to = { pets = "cat", money = [] }', "line 6.*'money' needs a text"),
        ('to = { pets = "cat", mony = "bank" }', "line 6.*'mony'.*money"),
        ('to = { pets = "cat", PETS = "dog" }', "line 6.*same class"),
        ("", "line 3.*'to' is missing"),
    ],
)
def test_a_mistake_gets_its_line(line, message, folder, tmp_path):
    (tmp_path / "r.toml").write_text(RULES + line)
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.load_rules(tmp_path / "r.toml")
