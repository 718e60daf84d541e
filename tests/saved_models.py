"""Models that hold every stored tag between them, and the questions that a saved one must always answer alike.

Models may be added, but the questions must stay. It writes a format's fixtures, which are never remade once that format
is released. FOLDER is tests/fixtures/formatN/every_tag:

    PYTHONPATH=tests python - FOLDER < tests/saved_models.py

It is read from standard input, as pickled functions would otherwise hold its path.
"""

import itertools
import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from hub_models import CONVOLUTIONAL, ENTAILMENT, SENTIMENT, TEXT_ENCODER
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import MultinomialNB

import weaklabel as wl
from weaklabel.sources.models.similarity import source_from_class_names

CLASSES = ["ham", "spam"]
NEEDS_TORCH = {"lstm", "cnn", "torch"}
NEEDS_HUB = {"text_encoder": [TEXT_ENCODER], "image_encoder": [CONVOLUTIONAL], "hub_sources": [SENTIMENT, ENTAILMENT]}
NEEDS_SENTENCES = {"embedded", "class_names"}
HOLDS_CODE = {"wrapped", "python_sources", "inside_a_pickle", "torch"}


def draws(seed, *shape):
    """The legacy generator, whose numbers NumPy promises never to change."""
    return np.random.RandomState(seed).random_sample(shape)


def crowd(rows=400, seed=0):
    """Three classes and eight workers; the last nearly copies the first."""
    truth = (draws(seed, rows) ** 1.3 * 3).astype(int)
    right = draws(seed + 1, rows, 8) < np.linspace(0.9, 0.5, 8)
    votes = np.where(right, truth[:, None], (draws(seed + 2, rows, 8) * 3).astype(int))
    votes[draws(seed + 3, rows, 8) < 0.35] = -1
    votes[:, 7] = np.where(draws(seed + 4, rows) < 0.9, votes[:, 0], votes[:, 7])
    votes[3] = -1
    return truth, votes


def soft_crowd(rows=400, seed=0):
    votes = crowd(rows, seed)[1]
    proba = (np.eye(3)[votes] + draws(seed + 5, rows, 8, 3)) / 2
    return wl.Votes.from_proba(np.where(votes[:, :, None] < 0, np.nan, proba))


def numbers(rows=300, seed=10):
    """Dense features, of which the last marks where two sources are mostly wrong."""
    truth = (draws(seed, rows) < 0.4).astype(int)
    x = draws(seed + 1, rows, 4) + truth[:, None] * [0.6, 0.4, 0.3, 0]
    accuracy = np.where((x[:, 3:] > 0.75) & (np.arange(5) < 2), 0.15, 0.87)
    votes = np.where(draws(seed + 2, rows, 5) < accuracy, truth[:, None], 1 - truth[:, None])
    votes[draws(seed + 3, rows, 5) < 0.3] = -1
    votes[3] = -1
    return truth, x, votes


def domains(rows=400, seed=70):
    """Two clusters that no single feature parts, and sources that are each good in one of them."""
    truth, domain = (draws(seed, rows) < 0.5).astype(int), draws(seed + 1, rows, 1) < 0.5
    right = draws(seed + 2, rows, 4) < np.where(domain == (np.arange(4) < 2), 0.95, 0.4)
    return truth, draws(seed + 3, rows, 30) + 0.3 * domain, np.where(right, truth[:, None], 1 - truth[:, None])


def texts(rows=200, seed=20):
    words = [["song", "voice", "lovely", "guitar"], ["free", "click", "subscribe", "Café"], ["the", "my", "this", "!"]]
    truth = (draws(seed, rows) < 0.4).astype(int)
    kinds = np.where(draws(seed + 1, rows, 5) < 0.45, truth[:, None], (draws(seed + 2, rows, 5) ** 0.3 * 3).astype(int))
    lines = [" ".join(line) for line in np.array(words)[kinds, (draws(seed + 3, rows, 5) * 4).astype(int)]]
    old, kind = np.where(draws(seed + 4, rows) < 0.8, truth, 1 - truth), np.where(draws(seed + 5, rows) < 0.5, "a", "b")
    return pd.DataFrame({"text": lines, "old": old, "kind": kind})


def rules():
    listed = [wl.Rule(word, "spam", keywords=[word]) for word in ("free", "click")]
    return wl.SourceSet([*listed, wl.Rule("song", "ham", regex="song|voice")], CLASSES)


def relations():
    rows = []
    for link, drug, effect in itertools.product(["induced", "treats", "caused no"], "abc", ["pain", "fever"]):
        text = f"{drug} {link} {effect}"
        rows.append([text, 0, 1, len(text) - len(effect), len(text)])
    return pd.DataFrame(rows, columns=["text", "drug_start", "drug_end", "effect_start", "effect_end"])


def images(rows=12):
    return (draws(30, rows, 16, 16, 3) * 255).astype(np.uint8)


def some(truth, count):
    return np.where(np.arange(len(truth)) >= len(truth) - count, truth, -1)


def label_models():
    truth, votes = crowd()
    stream = wl.IncrementalLabelModel(range(3))
    for start in range(0, 400, 100):
        stream.partial_fit(votes[start : start + 100], some(truth, 30)[start : start + 100])
    drifted, fired = wl.IncrementalLabelModel([0, 1], alpha=0.5), numbers(2_400)[2]
    fired[1_200:, 4] = -1
    for start in range(0, 2_400, 200):
        drifted.partial_fit(fired[start : start + 200])
    assert drifted.alerts_
    return {
        "crowd": wl.LabelModel().fit(votes),
        "crowd_gold": wl.LabelModel(dependencies=[(0, 7)]).fit(votes, some(truth, 40)),
        "crowd_trusted": wl.LabelModel().fit(crowd(8_000)[1]),
        "crowd_stream": stream,
        "rules_balance": wl.LabelModel(class_balance=[9, 1]).fit(rules().apply(texts())),
        "drifted_stream": drifted,
        "crowd_majority": wl.MajorityVote().fit(votes),
        "crowd_covariance": wl.CovarianceModel().fit(votes),
        "crowd_running_covariance": wl.IncrementalCovarianceModel().fit(votes),
        "crowd_soft": wl.LabelModel().fit(soft_crowd()),
        "crowd_soft_stream": wl.IncrementalLabelModel().fit(soft_crowd()),
        "unfitted": wl.LabelModel(CLASSES, dependencies=None),
    }


def classifiers():
    truth, x, votes = numbers()
    table, spans = texts(), wl.Spans("drug", "effect")
    span_sources = [
        wl.SpanRule("induced", "spam", spans, column="between", keywords=["induced"], accuracy=0.9),
        wl.SpanRule("treats", "ham", spans, column="between", keywords=["treats", "no"]),
        wl.PairLookup("known", "spam", spans, pairs=[("a", "pain")], otherwise="ham", accuracy=0.8),
    ]
    paper = {"label_model": wl.DataProgramming(), "refine": False}
    on_spans = wl.SocraticClassifier(features=wl.SpanFeatures(spans))
    wrapped = wl.SocraticClassifier(end_model=MultinomialNB())
    inside = wl.SocraticClassifier(features=make_column_transformer((wl.DefaultFeatures(), ["text"])))
    embedded = wl.SocraticClassifier(features=wl.DefaultFeatures(embed=True))
    similar = wl.SourceSet([*rules(), wl.SimilaritySource("near", {"ham": "music", "spam": "an advert"})], CLASSES)
    models = {
        "dense": wl.SocraticClassifier().fit(x, votes),
        "dense_regions": wl.SocraticClassifier().fit(x, votes, some(truth, 150)),
        "dense_gold": wl.SocraticClassifier(metric="f1").fit(x[:150], votes[:150], some(truth[:150], 60)),
        "dense_paper": wl.SocraticClassifier(**paper).fit(x, votes),
        "text": wl.Pipeline(rules(), feature_columns="text").fit(table),
        "columns": wl.Pipeline(rules(), feature_columns=["text", "old", "kind"]).fit(table),
        "embedded": wl.Pipeline(similar, feature_columns=["text"], classifier=embedded).fit(table),
        "wrapped": wl.Pipeline(rules(), feature_columns=["text"], classifier=wrapped).fit(table),
        "inside_a_pickle": wl.Pipeline(rules(), feature_columns=["text"], classifier=inside).fit(table),
        "spans": wl.Pipeline(wl.SourceSet(span_sources, CLASSES), feature_columns=spans.columns, classifier=on_spans),
    }
    models["spans"].fit(relations())
    assert models["dense_regions"].subsets_
    assert models["dense_paper"].subsets_
    return models | {"subset_stream": wl.IncrementalLabelModel.from_model(models["dense_regions"])}


def informed_models():
    """Fitted with all that a user can state, with a promise, or with clusters as subsets."""
    table, sources = texts(), [*rules(), wl.Rule("voice", "ham", keywords=["voice"], accuracy=0.9)]
    truth = np.array(CLASSES)[(draws(20, 200) < 0.4).astype(int)]
    stated = {"class_balance": {"ham": 0.6, "spam": 0.4}, "subsets": {"loud": {"regex": "!"}}, "catch_all": "ham"}
    sources = wl.SourceSet([*sources, wl.VoteColumn("old", accuracy=0.8)], CLASSES, **stated)
    pipeline = wl.Pipeline(sources, feature_columns=["text"], precision=0.7, metric="f1")
    gold, x, votes = domains()
    return {
        "domains": wl.SocraticClassifier().fit(x, votes, some(gold, 300)),
        "promised": pipeline.fit(table, np.where(np.arange(200) < 120, truth, None)),
        "crowd_ratings": wl.LabelModel(ordered=True, accuracy={0: 0.9}, class_balance=[4, 3, 3]).fit(crowd()[1]),
    }


def task_models():
    """Each task has rules, a reader in the column ``read`` and some gold."""
    classes = ["music", "offer"]
    for_labels = [
        wl.Rule("both", classes, keywords=["guitar"]),
        wl.Rule("free", "offer", against="music", regex="free"),
        wl.Rule("song", "music", keywords=["song", "voice"]),
    ]
    for_spans = [
        wl.Rule("mine", "music", regex=r"my (\w+)", group=1),
        wl.Rule("shop", "offer", keywords=["Café", "free"], match_case=True, unless={"keywords": ["the"], "within": 1}),
    ]
    sources = {
        "multilabel": wl.SourceSet([*for_labels, wl.VoteColumn("read")], classes, task="multilabel"),
        "tagging": wl.SourceSet([*for_spans, wl.VoteColumn("read")], classes, task="tagging"),
    }
    return {
        task: wl.Pipeline(sources[task], accuracy={"read": 0.9}).fit(read_texts(task), gold="gold") for task in sources
    }


def read_texts(task, seed=20):
    table, kinds = texts(seed=seed), {"song": "music", "guitar": "music", "free": "offer", "click": "offer"}
    marks = [[[*at.span(), kinds[at[0]]] for at in re.finditer("|".join(kinds), text)] for text in table["text"]]
    cells = pd.Series(map(json.dumps, marks if task == "tagging" else [sorted({at[2] for at in row}) for row in marks]))
    return table[["text"]].assign(read=cells.where(cells.index % 3 > 0), gold=cells.where(cells.index >= 180))


def task_answers(task, pipeline):
    table = read_texts(task, seed=40).head(12).drop(columns="gold")
    frames = {"labels": pipeline.label(table), "predictions": pipeline.predict(table)}
    if task == "multilabel":
        found = {name: frame[["p_music", "p_offer"]] for name, frame in frames.items()}
    else:
        found = {
            name: [
                [row, span["start"], span["end"], span["label"] == "offer", span["probability"]]
                for row, spans in enumerate(frame["weak_spans"])
                for span in spans
            ]
            for name, frame in frames.items()
        }
    return found | estimates(pipeline.label_model_)


def probability_columns():
    with tempfile.TemporaryDirectory() as folder:
        table = '[[votes]]\nname = "given"\naccuracy = 0.9\nprobabilities = { ham = "p_ham", spam = "p_spam" }'
        (path := Path(folder, "rules.toml")).write_text(f"classes = {CLASSES}\n{table}")
        return wl.load_rules(path)


def source_sets():
    table = texts()
    old_model = wl.Pipeline(rules(), feature_columns="text").fit(table).classifier_

    @wl.preprocessor
    def count(row):
        return len(set(row.text.split()))

    @wl.source
    def varied(row):
        return "spam" if count(row) > 4 else None

    @wl.source
    def earlier(row):
        return old_model.predict([row.text])[0]

    from_hub = [
        wl.HuggingFaceSource("mood", SENTIMENT, mapping={"positive": "ham", "negative": "spam"}),
        wl.ZeroShotSource("topic", ENTAILMENT, statements={"spam": "This is an advert.", "ham": "This is music."}),
    ]
    return {
        "class_names": wl.SourceSet([source_from_class_names(tuple(CLASSES), list(table["text"]))], CLASSES),
        "model_sources": wl.SourceSet([wl.VoteColumn("old"), wl.ClassifierSource("model", old_model)], CLASSES),
        "python_sources": wl.SourceSet([*rules(), varied, earlier], CLASSES),
        "prompt": wl.SourceSet([wl.PromptSource("judge", "any", "{text}", base_url="http://127.0.0.1:1/v1")], CLASSES),
        "probability_columns": probability_columns(),
        "hub_sources": wl.SourceSet(from_hub, CLASSES),
    }


def neural_models():
    def head():
        import torch

        return torch.nn.Linear(4, 2)

    soft, small = np.eye(2)[numbers()[0][:12]], {"hidden_size": 2, "max_epochs": 1}
    return {
        "lstm": wl.LSTMModel(**small).fit(texts()["text"][:12], soft),
        "cnn": wl.CNNModel(image_size=16, **small).fit(images(), soft),
        "torch": wl.TorchModel(head, max_epochs=1).fit(numbers()[1][:12], soft),
        "text_encoder": wl.TextEncoder(TEXT_ENCODER),
        "image_encoder": wl.ImageEncoder(CONVOLUTIONAL),
    }


def estimates(model):
    names = "accuracy_", "accuracy_interval_", "coverage_", "class_balance_", "trust_"
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def answers(name, model):
    """Arrays by name."""
    table = (relations() if name == "spans" else texts(seed=40)).head(12)
    _, x, votes = (domains if name == "domains" else numbers)(12, seed=50)
    if name == "prompt":  # which must not be asked
        return {"names": [model.names == ("judge",)]}
    if name == "probability_columns":
        return {"votes": model.apply({"p_ham": [0.2, 0.9], "p_spam": [0.8, 0.1]}).to_proba()}
    if name in ("multilabel", "tagging"):
        return task_answers(name, model)
    if isinstance(model, wl.SourceSet):
        return {"votes": model.apply(table).to_array()}
    if isinstance(model, wl.Pipeline):
        labelled = model.label(table)
        found = {"labels": labelled["p_spam"], "predictions": model.predict_proba(table)}
        if name == "promised":
            found |= {"accepted": labelled["accepted"], "decisions": labelled["weak_label"] == "spam"}
        return found | estimates(model.label_model_)
    if isinstance(model, wl.SocraticClassifier):
        found = {"labels": model.label_proba(x, votes), "predictions": model.predict_proba(x)}
        return found | {"marks": model.subset_marks(x), "training labels": model.label_proba_[:12]}
    if name in NEEDS_TORCH:
        return {"predictions": model.predict_proba({"lstm": table["text"], "cnn": images(), "torch": x}[name])}
    if name in NEEDS_HUB:
        return {"vectors": model.transform(table["text"][:2] if name == "text_encoder" else images(2))[:, :8]}
    if name == "unfitted":
        return {"classes": [model.classes == CLASSES, model.dependencies is None]}
    if name == "subset_stream":
        return {"labels": model.predict_proba(votes, subset_marks=np.eye(12, model_subsets(model)))}
    if name == "crowd_ratings":
        return {"ratings": model.predict(crowd(12, seed=60)[1]), **estimates(model)}
    if "soft" in name:
        return {"labels": model.predict_proba(soft_crowd(12, seed=60)), **estimates(model)}
    asked = crowd(12, seed=60)[1] if "crowd" in name else rules().apply(table) if "rules" in name else votes
    return {"labels": model.predict_proba(asked), **estimates(model)}


def model_subsets(stream):
    """How many subsets a stream has, which only its complaint tells."""
    for count in range(50):
        try:
            stream.predict_proba(numbers(12)[2], subset_marks=np.zeros((12, count)))
        except wl.WeaklabelError:
            continue
        return count


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, expected = Path(sys.argv[1]), {}
    folder.mkdir()
    models = label_models() | classifiers() | informed_models() | task_models() | source_sets() | neural_models()
    for name, model in models.items():
        found = answers(name, model).items()  # first, since that pins a model from the hub
        model.save(folder / f"{name}.wl")
        expected[name] = {question: np.asarray(answer, float).round(9).tolist() for question, answer in found}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
