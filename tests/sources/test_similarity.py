import pickle

import numpy as np
import pytest
from sentence_models import STATES, default_model, tiny_model

import weaklabel as wl
from weaklabel.pipeline.rules_file import load_rules_and_files
from weaklabel.sources.models import SimilaritySource, source_from_class_names
from weaklabel.sources.models.similarity import fit_prototypes

CLASSES = ["pets", "money", "other"]
RULES = 'classes = ["pets", "money", "other"]\n\n[[similar]]\nname = "s"\nmodel = "model"\n'


def votes(sources, texts, **options):
    return [vote if isinstance(vote, str) else None for vote in sources.apply(texts, **options).to_frame()["s"]]


@pytest.fixture
def folder(tmp_path):
    return tiny_model(tmp_path / "model")


@pytest.mark.slow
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


def planted(sizes, rng):
    """Clusters of unit vectors, and for each a name that is far from its centre and leans towards the first."""
    centres = np.eye(40)[: len(sizes)]
    truth = np.repeat(np.arange(len(sizes)), sizes)
    vectors = centres[truth] + rng.normal(0, 0.2, (len(truth), 40))
    names = centres + 0.5 * centres[0] + rng.normal(0, 0.25, centres.shape)
    return *(some / np.linalg.norm(some, axis=1, keepdims=True) for some in (names, vectors)), truth


def test_prototypes_move_from_poor_names_to_their_clusters():
    names, vectors, truth = planted([150] * 4, np.random.default_rng(0))
    by_name, by_prototype = (
        (vectors @ some.T).argmax(axis=1) for some in (names, fit_prototypes(names, vectors, False))
    )
    assert (by_name == truth).mean() < 0.9
    assert (by_prototype == truth).mean() > 0.95


def test_the_catch_all_gets_the_clusters_that_have_no_name():
    names, vectors, truth = planted([150] * 4, np.random.default_rng(0))
    nearest = (vectors @ fit_prototypes(names[:2], vectors, True).T).argmax(axis=1)
    assert (np.minimum(nearest, 2) == np.minimum(truth, 2)).mean() > 0.9


def test_a_prototype_never_holds_just_a_few_texts():
    names, vectors, _ = planted([2, 2], np.random.default_rng(0))
    assert fit_prototypes(names, vectors, False) == pytest.approx(names)


def test_a_source_from_class_names_is_saved_cached_and_votes_on_each_row_alone(folder, tmp_path):
    texts = [f"{word} {'the ' * (n % 2)}{word * (n // 2)}".strip() for word in ("dog", "loan") for n in range(2)]
    texts += [f"unknown{n}" for n in range(12)]
    made = source_from_class_names(
        ("cat", "money", "other"), texts, descriptions={"Money": "bank"}, catch_all="other", model=folder
    )
    wl.SourceSet([made], ["cat", "money", "other"]).save(tmp_path / "saved")
    sources, new = wl.load(tmp_path / "saved"), ["dog", "loan", "strange", " "]
    assert sources.apply(new, cache=tmp_path / "votes").to_array().ravel().tolist() == [0, 1, 2, -1]
    assert [sources.apply([text]).to_array().item() for text in new] == [0, 1, 2, -1]


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        ((0, 1), {}, "0 is not a word"),
        (("cat", "bank"), {"catch_all": "bnak"}, "bnak"),
        (("cat", "bank"), {"descriptions": {"dog": "dog"}}, "dog"),
        (("cat", "bank"), {"catch_all": "bank"}, "too few"),
    ],
)
def test_names_that_cannot_start_a_source_are_refused(folder, classes, options, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        source_from_class_names(classes, ["cat"], model=folder, **options)
