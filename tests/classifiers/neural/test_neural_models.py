import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import weaklabel as wl

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:The loss was still falling")


def texts(rows, seed):
    """The class is which of two words comes first, so a bag of words cannot tell."""
    rng = np.random.default_rng(seed)
    gold = rng.integers(2, size=rows)
    filler = [" ".join(rng.choice(["so", "the", "a"], rng.integers(3))) for _ in gold]
    return [f"{f} dog bites man" if y else f"man bites {f} dog" for y, f in zip(gold, filler, strict=True)], gold


def images(rows, seed):
    """Stripes that run down or across."""
    rng = np.random.default_rng(seed)
    gold, stripes = rng.integers(2, size=rows), np.tile([0, 150], (8, 4))
    pixels = np.where(gold[:, None, None], stripes, stripes.T)[..., None] + rng.integers(100, size=(rows, 8, 8, 3))
    return pixels.astype(np.uint8), gold


def points(rows, seed):
    X = np.random.default_rng(seed).normal(size=(rows, 2))
    return X, (X[:, 0] > X[:, 1]).astype(int)


def linear(**options):
    return wl.TorchModel(lambda: torch.nn.Linear(2, 2), **{"learning_rate": 0.05} | options)


CASES = {
    "lstm": (wl.LSTMModel(hidden_size=8, max_epochs=4, learning_rate=0.03), texts),
    "cnn": (wl.CNNModel(image_size=8, hidden_size=16, max_epochs=4, learning_rate=0.02), images),
    "module": (linear(max_epochs=4), points),
}


def soft(gold, sure=0.8):
    return np.where(np.eye(2)[gold] == 1, sure, 1 - sure)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    model, make = CASES[request.param]
    X, gold = make(200, 0)
    with warnings.catch_warnings(action="ignore", category=wl.WeaklabelWarning):
        return clone(model).fit(X, soft(gold)), make


def test_learns_from_soft_labels(case):
    model, make = case
    X, gold = make(100, 1)
    proba = model.predict_proba(X)
    assert (model.predict(X) == gold).mean() >= 0.9
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert proba[np.arange(100), gold].mean() < 0.9  # hard labels would push it to 1


def test_a_rows_result_does_not_depend_on_its_batch(case):
    model, make = case
    X, _ = make(12, 2)
    alone = np.vstack([model.predict_proba(X[row : row + 1]) for row in range(12)])
    np.testing.assert_allclose(model.predict_proba(X), alone, atol=1e-5)
    assert model.predict_proba(X[:0]).shape == (0, 2)


def test_the_seed_decides_the_fit_and_global_generators_are_untouched(case):
    model, make = case
    X, gold = make(60, 0)

    def run(seed):
        return clone(model).set_params(random_state=seed, max_epochs=1).fit(X, soft(gold)).predict_proba(X)

    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    first, other = run(1), run(2)
    assert torch.equal(before[0], torch.get_rng_state())
    assert np.array_equal(before[1], np.random.get_state()[1])
    torch.rand(1)
    assert np.array_equal(first, run(1))
    assert not np.array_equal(first, other)


def test_save_then_load_is_exact_and_only_a_users_module_needs_trust(case, tmp_path):
    model, make = case
    X, _ = make(10, 3)
    model.save(tmp_path / "model")
    is_code = isinstance(model, wl.TorchModel)
    if is_code:
        with pytest.raises(wl.WeaklabelError, match="trust_code"):
            wl.load(tmp_path / "model")
    assert np.array_equal(wl.load(tmp_path / "model", trust_code=is_code).predict_proba(X), model.predict_proba(X))


def test_the_loss_is_the_expectation_over_hard_labels():
    from weaklabel.classifiers.neural.networks import noise_aware_loss

    generator = torch.Generator().manual_seed(0)
    logits, labels = torch.randn(5, 3, generator=generator), torch.rand(5, 3, generator=generator).softmax(1)
    hard = [torch.nn.functional.cross_entropy(logits, torch.full((5,), k), reduction="none") for k in range(3)]
    assert torch.isclose(noise_aware_loss(logits, labels), (torch.stack(hard, 1) * labels).sum(1).mean())


def test_weights_move_the_fit_to_the_weighted_mean_label():
    gold = np.arange(40) % 2
    model = linear(learning_rate=0.01, patience=10).fit(np.zeros((40, 2)), np.eye(2)[gold], 1 + 2 * gold)
    assert model.predict_proba(np.zeros((1, 2)))[0, 1] == pytest.approx(0.75, abs=0.02)


def test_overfitting_stops_early_and_the_best_epoch_is_kept():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(200, 300)), np.eye(2)[rng.integers(2, size=200)]
    model = wl.TorchModel(lambda: torch.nn.Linear(300, 2), patience=2, learning_rate=0.01).fit(X, noise)
    best = int(np.argmin(model.losses_)) + 1
    assert len(model.losses_) == best + 2 < model.max_epochs
    stopped_there = clone(model).set_params(max_epochs=best).fit(X, noise)
    assert np.array_equal(model.predict_proba(X), stopped_there.predict_proba(X))


def test_running_out_of_epochs_warns():
    X, gold = points(200, 0)
    with pytest.warns(wl.WeaklabelWarning, match="Raise max_epochs"):
        linear(max_epochs=2, learning_rate=0.01).fit(X, np.eye(2)[gold])


def test_a_module_with_one_logit_takes_sparse_rows_and_is_left_unchanged():
    X, gold = points(200, 0)
    module = torch.nn.Linear(2, 1)
    start = module.weight.detach().clone()
    model = wl.TorchModel(module, learning_rate=0.05, max_epochs=5).fit(sparse.csr_array(X), soft(gold))
    assert (model.predict(X) == gold).mean() > 0.9
    assert torch.equal(module.weight, start)


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (wl.TorchModel(lambda: torch.nn.Linear(2, 5)), np.ones((4, 2)), "one logit per class"),
        (wl.TorchModel("resnet"), np.ones((4, 2)), "must be a torch module"),
        (wl.TorchModel(torch.nn.Identity()), np.ones((4, 2)), "no parameters"),
        (linear(), np.full((4, 2), np.nan), "NaN"),
        (linear(), ["a"] * 4, "array of numbers"),
        (linear(device="abacus"), np.ones((4, 2)), "device='abacus'"),
        (linear(learning_rate=0), np.ones((4, 2)), "learning_rate"),
        (wl.LSTMModel(max_epochs=0), ["a"] * 4, "max_epochs"),
        (wl.LSTMModel(), ["a"] * 3, "soft_labels needs 3 rows"),
        (wl.LSTMModel(), pd.DataFrame({"a": ["x"] * 4, "b": "y"}), "one column of texts"),
        (wl.CNNModel(), ["absent.png"] * 4, "Row 0: cannot read the image"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_model_unfitted(model, X, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        model.fit(X, soft([0, 1, 0, 1]))
    with pytest.raises(NotFittedError):
        model.predict_proba(X)


def test_empty_missing_and_unknown_texts_get_probabilities():
    model = wl.LSTMModel(hidden_size=4, max_epochs=1).fit(["", None, "a a", "b"], soft([0, 1, 0, 1]))
    proba = model.predict_proba(["", np.nan, "unseen"])
    assert np.isfinite(proba).all()
    np.testing.assert_allclose(proba[0], proba[1])


def noisy_votes(gold):
    rng = np.random.default_rng(0)
    votes = np.where(rng.random((len(gold), 4)) < 0.85, gold[:, None], 1 - gold[:, None])
    return np.where(rng.random(votes.shape) < 0.6, votes, -1)


@pytest.mark.parametrize("name", CASES)
def test_is_an_end_model_of_the_socratic_loop(name):
    model, make = CASES[name]
    (X, gold), (X_test, gold_test) = make(200, 0), make(100, 1)
    classifier = wl.SocraticClassifier([0, 1], end_model=model, max_subsets=1).fit(X, noisy_votes(gold))
    assert (classifier.predict(X_test) == gold_test).mean() >= 0.85


def test_an_lstm_reads_marked_spans_while_span_features_mark_the_subsets(tmp_path):
    gold = np.arange(200) % 2
    table = pd.DataFrame({"text": "flu or cold", "a_start": 7 * gold, "a_end": 3 + 8 * gold})
    spans = wl.Spans("a")
    lstm = clone(CASES["lstm"][0]).set_params(spans=spans)
    classifier = wl.SocraticClassifier([0, 1], end_model=lstm, features=wl.SpanFeatures(spans), max_subsets=1)
    classifier.fit(table, noisy_votes(gold)).save(tmp_path / "model")
    assert wl.load(tmp_path / "model").predict(table).tolist() == gold.tolist()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_a_model_trained_on_the_gpu_predicts_the_same_on_the_cpu(case):
    model, make = case
    X, _ = make(20, 1)
    on_gpu = model.predict_proba(X)
    np.testing.assert_allclose(model.set_params(device="cpu").predict_proba(X), on_gpu, atol=1e-2)
