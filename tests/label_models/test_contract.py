"""What every label model promises. A new public model joins this suite by itself."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from planted_votes import copy_into, noisy_votes, one_sided_votes
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import weaklabel as wl
from weaklabel.label_models.base import BaseLabelModel, evidence_of, matched_votes

PUBLIC = [getattr(wl, name) for name in wl.__all__]
MODELS = [kind for kind in PUBLIC if isinstance(kind, type) and BaseLabelModel in kind.__mro__[1:]]
LEARNERS = [kind for kind in MODELS if kind is not wl.MajorityVote]
STREAMING = [kind for kind in MODELS if hasattr(kind, "partial_fit")]
NAMES, SOURCES = ["cat", "dog", "eel"], list("abcdefgh")

pytestmark = pytest.mark.filterwarnings("ignore::weaklabel.WeaklabelWarning", "error::RuntimeWarning")
every_model = pytest.mark.parametrize("kind", MODELS)

_rng = np.random.default_rng(0)
GOLD = _rng.choice(3, 1_500, p=[0.45, 0.35, 0.2])
CODES = np.hstack(
    [
        copy_into(_rng, noisy_votes(_rng, GOLD, [0.7, 0.7, 0.9, 0.8, 0.75, 0.6], 0.6, 3), [(0, 1)], 0.7),
        one_sided_votes(_rng, GOLD, [0, 2], 0.4, 0.05),
    ]
)
CODES[:5] = -1
FRAME = pd.DataFrame(np.array([*NAMES, None])[CODES], columns=SOURCES)


def proba_of(kind, votes, classes=NAMES, y=None):
    return kind(classes).fit(votes, y).predict_proba(votes)


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=1e-4)


def assert_probabilities(proba, shape):
    assert proba.shape == shape
    assert ((proba >= 0) & (proba <= 1)).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)


@every_model
def test_it_labels_well_and_reports_what_it_learned(kind):
    model = kind(NAMES).fit(FRAME)
    assert (model.predict(FRAME) == np.array(NAMES)[GOLD]).mean() > 0.78
    assert (model.classes_.tolist(), list(model.sources_)) == (NAMES, SOURCES)
    np.testing.assert_allclose(model.coverage_, (CODES >= 0).mean(axis=0), atol=0.03)
    assert model.accuracy_[2] > model.accuracy_[5]
    assert model.class_balance_.sum() == pytest.approx(1)
    assert isinstance(model.warnings_, list)


@every_model
def test_every_form_of_votes_gives_the_same_result(kind):
    triples = [(row, SOURCES[j], FRAME.iat[row, j]) for row, j in np.ndindex(CODES.shape)]
    forms = [
        CODES.astype(np.int8),
        CODES.tolist(),
        np.asfortranarray(CODES),
        np.where(CODES < 0, np.nan, CODES),
        FRAME,
        FRAME.map(str.upper, na_action="ignore").astype("category"),
        pd.DataFrame(CODES, columns=SOURCES),
        pytest.importorskip("polars").DataFrame(CODES, schema=SOURCES),
        wl.Votes.from_triples(triples, NAMES[::-1]),
    ]
    expected = proba_of(kind, CODES)
    for votes in forms:
        assert_same(proba_of(kind, votes), expected)
    assert_same(proba_of(kind, FRAME, classes=None), expected)


@every_model
def test_fitting_is_repeatable_and_touches_nothing_else(kind):
    codes, state = CODES.copy(), np.random.get_state()[1].copy()
    model = kind(NAMES)
    parameters = model.get_params()
    first = model.fit(codes).predict_proba(codes)
    np.testing.assert_array_equal(model.fit(codes[:200, :4]).fit(codes).predict_proba(codes), first)
    np.testing.assert_array_equal(clone(model).fit(codes).predict_proba(codes), first)
    np.testing.assert_array_equal(codes, CODES)
    np.testing.assert_array_equal(np.random.get_state()[1], state)
    assert model.get_params() == parameters
    with pytest.raises(NotFittedError):
        clone(model).predict(codes)


@every_model
def test_saving_and_pickling_are_exact(kind, tmp_path):
    model = kind(NAMES).fit(FRAME)
    model.save(tmp_path / "model")
    for copy in (wl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is kind
        assert copy.get_params() == model.get_params()
        np.testing.assert_array_equal(copy.predict_proba(FRAME), model.predict_proba(FRAME))
        np.testing.assert_array_equal(copy.accuracy_, model.accuracy_)


@every_model
def test_a_failed_save_leaves_the_old_model(kind, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    old = kind(NAMES).fit(FRAME[:300])
    old.save(tmp_path / "model")
    monkeypatch.setattr("numpy.lib.format.write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        kind(NAMES).fit(FRAME).save(tmp_path / "model")
    np.testing.assert_array_equal(wl.load(tmp_path / "model").predict_proba(FRAME), old.predict_proba(FRAME))


@every_model
def test_the_order_of_rows_sources_and_classes_does_not_matter(kind):
    model, order = kind(NAMES).fit(FRAME), np.random.default_rng(1).permutation(len(FRAME))
    expected, backwards = model.predict_proba(FRAME), FRAME[SOURCES[::-1]]
    np.testing.assert_array_equal(model.predict_proba(backwards), expected)
    assert_same(proba_of(kind, backwards), expected)
    assert_same(proba_of(kind, FRAME.iloc[order]), expected[order])
    assert_same(proba_of(kind, FRAME, ["eel", "cat", "dog"]), expected[:, [2, 0, 1]])
    assert_same(proba_of(kind, FRAME.replace(dict(zip(NAMES, "zyx", strict=True))), list("zyx")), expected)


@every_model
def test_a_rows_label_depends_on_that_row_alone(kind):
    model = kind(NAMES).fit(CODES[:1_000])
    together = model.predict_proba(CODES[1_000:])
    np.testing.assert_allclose(model.predict_proba(CODES[1_007:1_008]), together[7:8], atol=1e-12)
    assert model.predict_proba(CODES[:0]).shape == (0, 3)


@every_model
def test_the_evidence_adds_up_to_the_probabilities(kind):
    model = kind(NAMES).fit(FRAME)
    votes = matched_votes(model, FRAME)
    np.testing.assert_allclose(
        softmax(evidence_of(model, votes).scores(votes), 1), model.predict_proba(FRAME), atol=1e-6
    )


@every_model
@given(codes=arrays(np.int8, st.tuples(st.integers(1, 12), st.integers(1, 5)), elements=st.integers(-1, 2)))
def test_probabilities_are_finite_and_sum_to_one(kind, codes):
    codes[0, 0] = 0
    unseen = np.repeat(np.arange(-1, 3)[:, None], codes.shape[1], axis=1)
    for repeats in (1, 30):
        model = kind(NAMES).fit(np.tile(codes, (repeats, 1)))
        assert_probabilities(model.predict_proba(np.vstack([codes, unseen])), (len(codes) + 4, 3))


@every_model
@pytest.mark.slow
def test_hundreds_of_votes_on_a_row_do_not_overflow(kind):
    rng = np.random.default_rng(0)
    gold = rng.choice(2, 200)
    proba = proba_of(kind, noisy_votes(rng, gold, np.full(400, 0.9)), [0, 1])
    assert_probabilities(proba, (200, 2))
    np.testing.assert_array_equal(proba.argmax(axis=1), gold)


@every_model
def test_unknown_gold_is_not_counted(kind):
    some = np.where(np.arange(len(GOLD)) % 10, -1, GOLD)
    assert_same(proba_of(kind, CODES, y=np.array([*NAMES, None])[some]), proba_of(kind, CODES, y=some))
    model = kind([0, 1]).fit([[1, 1, 1]] * 4, [1, 1, None, None])
    assert model.accuracy_.min() > 0.55
    with pytest.raises(wl.WeaklabelError, match="y has 3 values"):
        kind(NAMES).fit(CODES, GOLD[:3])


@pytest.mark.parametrize("kind", LEARNERS)
@pytest.mark.parametrize("sources", [1, 2])
def test_one_or_two_sources_work_and_say_what_cannot_be_learned(kind, sources):
    codes = CODES[:, 2 : 2 + sources]
    with pytest.warns(wl.WeaklabelWarning, match="(?i)accurac"):
        model = kind(NAMES).fit(codes)
    voted = (codes >= 0).any(axis=1)
    assert (model.predict_proba(codes).argmax(axis=1) == GOLD)[voted].mean() > 0.75


@every_model
def test_a_source_that_never_votes_has_no_effect(kind):
    frame = FRAME.assign(mute=None)
    model = kind(NAMES).fit(frame)
    assert np.isnan(model.accuracy_[-1])
    assert model.coverage_[-1] == 0
    assert_same(model.predict_proba(frame), proba_of(kind, FRAME))


@every_model
def test_no_votes_at_all_is_an_error(kind):
    with pytest.raises(wl.WeaklabelError, match="no votes"):
        kind(NAMES).fit(np.full((10, 3), -1))


@every_model
def test_rows_without_votes_are_marked(kind):
    frame = FRAME.set_axis(FRAME.index[::-1])
    labels = kind(NAMES).fit(frame).label(frame)
    assert labels.index.equals(frame.index)
    assert list(labels) == ["weak_label", "p_cat", "p_dog", "p_eel", "has_votes"]
    np.testing.assert_array_equal(labels["has_votes"], (CODES >= 0).any(axis=1))


@every_model
def test_a_vote_outside_the_classes_is_named(kind):
    model = kind(NAMES).fit(FRAME)
    with pytest.raises(wl.WeaklabelError, match=r"'c', row 0: 'fox'"):
        model.predict(FRAME.assign(c="fox"))
    with pytest.raises(wl.WeaklabelError, match="7 is not a class"):
        model.predict(np.full((1, 8), 7))


@pytest.mark.parametrize("kind", LEARNERS)
def test_a_class_balance_is_normalised_or_refused(kind):
    for balance in ([45, 35, 20], {"eel": 0.2, "cat": 0.45, "dog": 0.35}):
        np.testing.assert_allclose(kind(NAMES, class_balance=balance).fit(CODES).class_balance_, [0.45, 0.35, 0.2])
    for balance in ([90, 10], [1, 1, -1], "even"):
        with pytest.raises(wl.WeaklabelError, match="class_balance"):
            kind(NAMES, class_balance=balance).fit(CODES)


@pytest.mark.parametrize("kind", [kind for kind in MODELS if kind.__name__ != "IncrementalLabelModel"])
def test_changed_sources_are_named(kind):
    """Except by the model whose purpose is to let sources join and leave."""
    model = kind(NAMES).fit(FRAME)
    for frame, name in [(FRAME.rename(columns={"a": "z"}), "z"), (FRAME.assign(z="cat"), "z"), (FRAME[["a"]], "b")]:
        with pytest.raises(wl.WeaklabelError, match=f"'{name}'"):
            model.predict(frame)


@every_model
def test_an_array_of_another_width_is_refused(kind):
    with pytest.raises(wl.WeaklabelError, match="8 sources"):
        kind(NAMES).fit(CODES).predict(CODES[:, :5])


@every_model
def test_sound_votes_raise_no_warning(kind):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(action="error"):
        assert (
            kind([0, 1]).fit(noisy_votes(rng, rng.choice(2, 3_000), [0.85, 0.8, 0.75, 0.7, 0.7], 0.8)).warnings_ == []
        )


@pytest.mark.parametrize("kind", STREAMING)
def test_a_stream_resumed_from_a_file_goes_on_exactly(kind, tmp_path):
    steady, resumed = kind(NAMES), kind(NAMES)
    for start, stop in [(0, 400), (400, 401), (401, 520), (520, 1_200), (1_200, 1_500)]:
        steady.partial_fit(FRAME[start:stop])
        resumed.partial_fit(FRAME[start:stop]).save(tmp_path / "model")
        resumed = wl.load(tmp_path / "model")
        np.testing.assert_array_equal(resumed.predict_proba(FRAME), steady.predict_proba(FRAME))
