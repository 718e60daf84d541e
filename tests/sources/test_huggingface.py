import pickle

import numpy as np
import pytest
from hub_models import ENTAILMENT, SENTIMENT, TEXT_ENCODER, available

import weaklabel as wl

transformers = pytest.importorskip("transformers")
REVIEWS = ["A wonderful, moving film.", "Dull and far too long. " * 200, "It is a film, I suppose.", " ", None]
NEWS = ["The striker scored twice in the final.", "The central bank raised interest rates.", "Whisk the eggs."]


def votes(source, classes, texts, **options):
    return wl.SourceSet([source], classes).apply(texts, **options).to_array()[:, 0].tolist()


pytestmark = pytest.mark.slow


def test_a_classifier_votes_as_transformers_own_pipeline_and_abstains_below_its_confidence():
    answers = transformers.pipeline("text-classification", available(SENTIMENT))(REVIEWS[:3], truncation=True)
    doubt = min(answer["score"] for answer in answers)
    for confidence in (doubt - 1e-4, doubt + 1e-4):
        expected = [int(answer["label"] == "NEGATIVE") if answer["score"] > confidence else -1 for answer in answers]
        source = wl.HuggingFaceSource("sst", SENTIMENT, min_confidence=confidence, batch_size=2)
        assert votes(source, ["positive", "negative"], REVIEWS) == [*expected, -1, -1]


def test_a_mapped_classifier_saves_and_travels_by_name_and_cached_votes_need_no_weights(tmp_path):
    source = wl.HuggingFaceSource("sst", available(SENTIMENT), mapping={"positive": "keep", "negative": None})
    texts, cache = ["Superb.", "Awful."], tmp_path / "cache"
    assert votes(source, ["drop", "keep"], texts, cache=cache) == [1, -1]
    assert len(pickle.dumps(source)) < 1000
    wl.SourceSet([source], ["drop", "keep"]).save(tmp_path / "sources")
    loaded = wl.load(tmp_path / "sources")
    assert loaded.apply(texts, cache=cache).to_array().tolist() == [[1], [-1]]
    assert "_loaded" not in vars(loaded.sources[0])


def test_zero_shot_votes_as_transformers_own_pipeline():
    classes = ["sport", "finance", "cooking"]
    answers = transformers.pipeline("zero-shot-classification", available(ENTAILMENT))(NEWS, classes)
    confidence = min(answer["scores"][0] for answer in answers) + 1e-3
    expected = [classes.index(a["labels"][0]) if a["scores"][0] > confidence else -1 for a in answers]
    assert votes(wl.ZeroShotSource("zero", ENTAILMENT, min_confidence=confidence), classes, NEWS) == expected


def test_statements_describe_classes_and_reasons_to_abstain():
    statements = {
        1: ["This is about football.", "This is about tennis."],
        0: "This is about money.",
        None: "This is about food.",
    }
    assert votes(wl.ZeroShotSource("zero", available(ENTAILMENT), statements=statements), [0, 1], NEWS) == [1, 0, -1]
    lone = wl.ZeroShotSource("zero", ENTAILMENT, statements={1: "The film is good."})
    assert votes(lone, [0, 1], ["A wonderful, moving film.", "A dull, terrible film."]) == [1, -1]


@pytest.mark.parametrize(("biases", "expected"), [([1.0, 2.0, 3.0], 1), ([-2.0, -1.0, 3.0], -1)])
def test_a_multi_label_model_votes_only_for_a_label_that_it_affirms(biases, expected, tmp_path):
    transformers.AutoTokenizer.from_pretrained(available(TEXT_ENCODER)).save_pretrained(tmp_path)
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
    labels = dict(enumerate(["rude", "threat", "other"]))
    config = transformers.BertConfig(**sizes, id2label=labels, problem_type="multi_label_classification")
    network = transformers.BertForSequenceClassification(config)
    network.classifier.bias.detach().numpy()[:] = np.array(biases)
    network.save_pretrained(tmp_path)
    assert votes(wl.HuggingFaceSource("tiny", tmp_path, mapping={"other": None}), ["rude", "threat"], ["a"]) == [
        expected
    ]


@pytest.mark.parametrize(
    ("kind", "model", "options", "message"),
    [
        (wl.HuggingFaceSource, SENTIMENT, {}, "'NEGATIVE' is none of"),
        (
            wl.HuggingFaceSource,
            TEXT_ENCODER,
            {"mapping": {"LABEL_0": 0, "LABEL_1": 1}},
            "not a trained text classifier",
        ),
        (wl.ZeroShotSource, SENTIMENT, {}, "not an entailment model"),
        (wl.ZeroShotSource, ENTAILMENT, {}, "not words"),
        (wl.ZeroShotSource, ENTAILMENT, {"statements": {2: "Two."}}, "2 is not a class"),
    ],
)
def test_the_wrong_model_or_labels_are_refused_even_when_failing_rows_may_abstain(kind, model, options, message):
    with pytest.raises(wl.WeaklabelError, match=f"Source 'm': .*{message}"):
        votes(kind("m", available(model), **options), [0, 1], ["a text"], on_error="abstain")


def test_a_folder_without_tokenizer_files_is_refused_before_any_cached_vote_is_read(tmp_path):
    config = transformers.DistilBertConfig(vocab_size=50, dim=8, n_layers=1, n_heads=1, hidden_dim=8)
    transformers.DistilBertForSequenceClassification(config).save_pretrained(tmp_path / "model")
    source = wl.HuggingFaceSource("bare", tmp_path / "model", mapping={"LABEL_0": 0, "LABEL_1": 1})
    for options in ({}, {"on_error": "abstain"}, {"cache": tmp_path / "cache"}):
        with pytest.raises(wl.WeaklabelError, match="no tokenizer files"):
            votes(source, [0, 1], ["good"], **options)
    assert not (tmp_path / "cache").exists()
