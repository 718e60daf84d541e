import io
import pickle
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from hub_models import TEXT_ENCODER, available
from rich.console import Console
from rich.progress import Progress
from sentence_models import STATES, default_model, tiny_model
from sklearn.base import clone

import weaklabel as wl
from weaklabel.features.conditions import Cuts
from weaklabel.hub import sentences
from weaklabel.hub.onnx_network import OnnxNetwork

TEXTS = ["the cat", "bank loan", "the dog", "the cat", None, "the bank bank", " "]
POOLING, SETTINGS = "1_Pooling/config.json", "sentence_bert_config.json"


def embedded(model, texts, **options):
    features = wl.DefaultFeatures(embed=model, **options).fit(texts)
    return features.transform(texts)[:, features.embedding_columns_].toarray()


@pytest.fixture
def folder(tmp_path):
    return tiny_model(tmp_path / "model")


@pytest.fixture
def computed(monkeypatch):
    """The texts that reach a network."""
    seen, embed = [], OnnxNetwork.embed
    monkeypatch.setattr(OnnxNetwork, "embed", lambda self, texts: seen.extend(texts) or embed(self, texts))
    return seen


@pytest.mark.slow
def test_the_default_model_agrees_with_transformers():
    texts = ["The cat sleeps on the sofa all afternoon.", "Shares fell.", "Ça va? 你好"]
    default_model()
    cosines = (embedded(True, texts) * wl.TextEncoder(available(TEXT_ENCODER)).transform(texts)).sum(axis=1)
    assert cosines.min() > 0.98


@pytest.mark.slow
def test_the_default_model_cuts_texts_alike_under_every_version_of_tokenizers():
    network = sentences.SentenceModel.find(default_model())._embedder.network
    assert network.token_ids("Ça va? 你好 [SEP] unaffable") == [
        101,
        6187,
        12436,
        1029,
        100,
        100,
        102,
        14477,
        20961,
        3468,
        102,
    ]
    assert network.token_ids("word " * 600) == [101, *[2773] * 126, 102]


@pytest.mark.slow
def test_with_the_default_model_a_vector_does_not_depend_on_the_batch():
    model = sentences.SentenceModel.find(default_model())
    texts = ["a red cat", "no more tax", "one two three", "word " * 600 + "cat", "word " * 600 + "dog"]
    together = model._embedder.network.embed(texts)
    np.testing.assert_allclose(together, [model._embedder.network.embed([text])[0] for text in texts], atol=1e-6)
    np.testing.assert_allclose(together[3], together[4], atol=1e-6)


def test_with_a_quantised_model_a_vector_does_not_depend_on_the_batch(tmp_path):
    texts = ["the the", "bank bank", "dog ?"]
    together = embedded(tiny_model(tmp_path / "all", STATES + 0.3, quantised=True), texts)
    for row, text in enumerate(texts):
        alone = embedded(tiny_model(tmp_path / str(row), STATES + 0.3, quantised=True), [text])
        np.testing.assert_array_equal(together[row], alone[0])


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, [5, 6, 2]),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, [4, 0, 1]),
        ({POOLING: {"pooling_mode_max_tokens": True}}, [4, 5, 1]),
        ({POOLING: {"pooling_mode": "lasttoken"}}, [0, 5, 0]),
        ({POOLING: {"pooling_mode_weightedmean_tokens": True}}, [6, 17, 3]),
        ({POOLING: {"pooling_mode": ["cls", "lasttoken"]}}, [4, 0, 1, 0, 5, 0]),
        ({SETTINGS: {"max_seq_length": 2}, "tokenizer_config.json": {"model_max_length": 512}}, [5, 1, 2]),
        (
            {"tokenizer_config.json": {"model_max_length": 1e30}, "config.json": {"max_position_embeddings": 2}},
            [5, 1, 2],
        ),
        ({"config.json": {"max_position_embeddings": 3, "model_type": "xlm-roberta"}}, [4, 0, 1]),
        ({"config_sentence_transformers.json": {"prompts": {"p": "dog "}, "default_prompt_name": "p"}}, [8, 7, 2]),
    ],
)
def test_a_models_pooling_length_and_prompt_are_respected(files, expected, tmp_path):
    found = embedded(tiny_model(tmp_path, files=files), ["кот the bank"])[0]
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected), atol=1e-6)


def modules(*kinds):
    return {"modules.json": [{"type": f"sentence_transformers.models.{kind}"} for kind in kinds]}


@pytest.mark.parametrize("kind", ["Dense", "LayerNorm"])
def test_a_module_that_the_network_leaves_out_is_refused(kind, tmp_path):
    with pytest.raises(wl.WeaklabelError, match=kind):
        embedded(tiny_model(tmp_path / "a", files=modules("Transformer", "Pooling", kind)), TEXTS)
    whole = tiny_model(tmp_path / "b", output="sentence_embedding", files=modules("Transformer", "Pooling", kind))
    plain = tiny_model(tmp_path / "c", files=modules("Transformer", "Pooling", "Normalize"))
    np.testing.assert_array_equal(embedded(whole, TEXTS), embedded(plain, TEXTS))


def test_vectors_are_the_same_on_any_number_of_cores(folder, monkeypatch):
    network, texts = sentences.SentenceModel.find(folder)._embedder.network, ["cat " * n + "loan" for n in range(9)]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = network.embed(texts)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    np.testing.assert_array_equal(network.embed(texts), alone)


def test_words_keep_their_columns_and_alone_mark_subsets(folder):
    table = pd.DataFrame({"text": TEXTS, "n": range(7), "title": ["the cat and the dog", *TEXTS[1:]]})
    features = wl.DefaultFeatures(embed=folder).fit(table)
    matrix, columns = features.transform(table), features.embedding_columns_
    np.testing.assert_array_equal(
        matrix[:, : columns.start].toarray(), wl.DefaultFeatures().fit_transform(table).toarray()
    )
    assert columns.stop == matrix.shape[1] == columns.start + 6 == len(features.get_feature_names_out())
    np.testing.assert_allclose(np.linalg.norm(matrix[:, columns][:, :3].toarray(), axis=1), [1, 1, 1, 1, 0, 1, 0], 1e-6)
    assert Cuts.learn(matrix, features).columns.max() < columns.start
    assert features.transform(table[:0]).shape == (0, columns.stop)


def test_each_distinct_text_is_embedded_once_also_across_runs(folder, computed, tmp_path):
    first = embedded(folder, TEXTS, cache=tmp_path / "cache")
    sentences._load.cache_clear()
    again = embedded(folder, [*TEXTS, "loan"], cache=tmp_path / "cache")
    assert sorted(computed) == ["bank loan", "loan", "the bank bank", "the cat", "the dog"]
    np.testing.assert_array_equal(again[:-1], first)


def test_new_weights_never_get_old_vectors_and_a_saved_model_notices_them(folder, tmp_path):
    features = wl.DefaultFeatures(embed=folder, cache=tmp_path / "cache").fit(TEXTS)
    before = features.transform(TEXTS).toarray()
    features.save(tmp_path / "saved")
    tiny_model(folder, STATES[::-1].copy())
    assert not np.allclose(clone(features).fit_transform(TEXTS).toarray(), before)
    with pytest.raises(wl.WeaklabelError, match="has changed"):
        wl.load(tmp_path / "saved").transform(TEXTS)
    tiny_model(folder)
    np.testing.assert_array_equal(wl.load(tmp_path / "saved").transform(TEXTS).toarray(), before)


def test_a_saved_or_pickled_model_holds_no_weights_and_a_saved_one_no_cache(folder, tmp_path):
    features = wl.DefaultFeatures(embed=folder, cache=tmp_path / "cache").fit(TEXTS)
    before = features.transform(TEXTS).toarray()
    features.save(tmp_path / "saved")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(features)).transform(TEXTS).toarray(), before)
    shutil.rmtree(tmp_path / "cache")
    np.testing.assert_array_equal(wl.load(tmp_path / "saved").transform(TEXTS).toarray(), before)
    assert not (tmp_path / "cache").exists()
    shutil.rmtree(folder)
    with pytest.raises(wl.WeaklabelError, match="not on this machine"):
        wl.load(tmp_path / "saved").transform(TEXTS)


@pytest.mark.slow
def test_a_saved_model_needs_no_network_once_its_commit_is_here(monkeypatch, tmp_path):
    wl.DefaultFeatures(embed=default_model()).fit(TEXTS).save(tmp_path / "saved")
    monkeypatch.setattr("huggingface_hub.snapshot_download", None)
    assert wl.load(tmp_path / "saved").transform(["a kitten"]).nnz == 384


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.onnx").unlink(), "has no onnx/model.onnx.*optimum-cli"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "has no tokenizer.json"),
        (lambda folder: (folder / "model.onnx").write_text("version https://git-lfs"), "Cannot use the model"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot use the model"),
        (lambda folder: tiny_model(folder, output="logits"), "gives no embeddings"),
        (lambda folder: tiny_model(folder, files={POOLING: {"pooling_mode": "other"}}), "its pooling, 'other'"),
        (lambda folder: (folder / "cache").write_text(""), "must be a folder"),
        pytest.param(shutil.rmtree, "is not a folder", marks=pytest.mark.slow),
    ],
)
def test_a_model_or_cache_that_cannot_be_used_is_named(damage, message, folder):
    pytest.importorskip("huggingface_hub")
    damage(folder)
    with pytest.raises(wl.WeaklabelError, match=message):
        embedded(folder, TEXTS, cache=folder / "cache")


def test_a_missing_extra_is_named_and_not_needed_without_embed(monkeypatch):
    for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, module, None)
    assert wl.DefaultFeatures().fit_transform(TEXTS).shape[0] == len(TEXTS)
    with pytest.raises(wl.WeaklabelError, match=r"pip install .*\[embed\]"):
        wl.DefaultFeatures(embed=True).fit(TEXTS)


def test_a_wrong_argument_is_refused_and_a_table_without_text_is_warned_of():
    with pytest.raises(wl.WeaklabelError, match="embed must be"):
        wl.DefaultFeatures(embed=3).fit(TEXTS)
    with pytest.warns(wl.WeaklabelWarning, match="nothing is embedded"):
        assert wl.DefaultFeatures(embed=True).fit_transform(np.eye(2)).shape == (2, 2)


def test_progress_shows_on_a_terminal_only(folder, capfd):
    embedded(folder, [f"cat {n}" for n in range(300)])
    assert capfd.readouterr() == ("", "")
    done, display = [], Progress(console=Console(file=io.StringIO()))
    display.advance = lambda task, texts: done.append(texts)
    with sentences.bars_in(display):
        embedded(folder, [f"dog {n}" for n in range(300)])
    assert sum(done) == 300
