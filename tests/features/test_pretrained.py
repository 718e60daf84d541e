import os

import numpy as np
import pytest
from hub_models import CONVOLUTIONAL, TEXT_ENCODER, VISION_TRANSFORMER, available
from sklearn.base import clone

import weaklabel as wl
from weaklabel.features.pretrained import TextEncoder

transformers = pytest.importorskip("transformers")
TEXTS = ["The cat sleeps on the sofa all afternoon.", "Shares fell.", "A kitten is napping.", "Shares fell.", None]


@pytest.fixture(scope="module")
def encoder():
    return wl.TextEncoder(available(TEXT_ENCODER))


@pytest.fixture
def embedded(monkeypatch):
    """The texts that reach the network."""
    seen, embed = [], TextEncoder._embed
    monkeypatch.setattr(TextEncoder, "_embed", lambda self, items: seen.extend(items) or embed(self, items))
    return seen


def test_vectors_equal_the_mean_of_transformers_own_features_and_follow_meaning(encoder):
    vectors = encoder.transform(TEXTS)
    alone = np.mean(transformers.pipeline("feature-extraction", TEXT_ENCODER)(TEXTS[1])[0], axis=0)
    np.testing.assert_allclose(vectors[1], alone / np.linalg.norm(alone), atol=1e-4)
    assert vectors[0] @ vectors[2] > vectors[0] @ vectors[1] + 0.2


def test_a_text_past_the_models_limit_loses_its_end(encoder):
    first, second = encoder.transform(["word " * 600 + "cat", "word " * 600 + "dog"])
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_each_distinct_text_is_encoded_once_also_across_runs(encoder, embedded, tmp_path):
    cached = clone(encoder).set_params(cache=tmp_path / "cache", batch_size=2)
    first = cached.transform(TEXTS)
    cached.save(tmp_path / "encoder")
    again = wl.load(tmp_path / "encoder").transform([*TEXTS[::-1], "New."])
    assert sorted(embedded) == sorted({text or "" for text in TEXTS} | {"New."})
    assert np.array_equal(again[:5], first[::-1])


def test_new_weights_in_a_folder_never_get_old_vectors(encoder, tmp_path):
    folder, results = tmp_path / "model", []
    encoder._loaded[0].save_pretrained(folder)
    config = transformers.BertConfig(hidden_size=4, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4)
    for time in (1, 2):
        transformers.BertModel(config).save_pretrained(folder)
        os.utime(folder / "model.safetensors", (time, time))
        results.append(wl.TextEncoder(folder, cache=tmp_path / "cache").transform(["a text"]))
    assert not np.allclose(*results)


def test_a_damaged_cache_and_a_folder_without_a_model_are_named(encoder, tmp_path):
    with pytest.raises(wl.WeaklabelError, match="Cannot load the model"):
        wl.TextEncoder(tmp_path).transform(["a"])
    (tmp_path / "embeddings-1.sqlite").write_bytes(b"not a database" * 20)
    with pytest.raises(wl.WeaklabelError, match="delete it"):
        clone(encoder).set_params(cache=tmp_path).transform(["a"])


def test_the_socratic_loop_encodes_once_and_saves_no_code(encoder, embedded, tmp_path):
    texts = [f"{subject} number {n}" for n in range(20) for subject in ("a football match", "a bank loan")]
    votes = np.tile([[0, 0, -1], [1, -1, 1]], (20, 1))
    wl.SocraticClassifier(["sport", "money"], features=encoder).fit(texts, votes).save(tmp_path / "model")
    assert len(embedded) == len(texts)
    assert wl.load(tmp_path / "model").predict(["a soccer game", "a mortgage"]).tolist() == ["sport", "money"]


@pytest.mark.parametrize("model", [CONVOLUTIONAL, VISION_TRANSFORMER])
def test_like_images_get_like_vectors_from_arrays_and_files(model, tmp_path):
    stripes = np.tile(np.repeat([0, 255], 4), (32, 4)).astype(np.uint8)
    noise = np.random.default_rng(0).integers(256, size=(20, 40, 3), dtype=np.uint8)
    pytest.importorskip("PIL.Image").fromarray(stripes).save(tmp_path / "a.png")
    images = [stripes, np.roll(stripes, 2, axis=1), noise, tmp_path / "a.png"]
    vectors = wl.ImageEncoder(available(model), batch_size=3).transform(images)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.1
    assert np.array_equal(vectors[0], vectors[3])
