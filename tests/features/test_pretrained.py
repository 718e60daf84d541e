import os
import re
import shutil

import numpy as np
import pytest
from hub_models import CONVOLUTIONAL, TEXT_ENCODER, VISION_TRANSFORMER, available
from sklearn.base import clone

import weaklabel as wl
from weaklabel.features.embeddings import TextEncoder

pytestmark = pytest.mark.slow
transformers = pytest.importorskip("transformers")
TINY = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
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
    folder, config = tmp_path / "model", transformers.BertConfig(**TINY)
    encoder._loaded.preprocessor.save_pretrained(folder)
    transformers.BertModel(config).save_pretrained(folder)
    os.utime(folder / "model.safetensors", (0, 0))
    old = wl.TextEncoder(folder, cache=tmp_path / "cache")
    old.transform(["seen before"])
    transformers.BertModel(config).save_pretrained(folder)
    texts = ["seen before", "seen after, with the old weights still in memory"]
    stale, fresh = old.transform(texts), clone(old).transform(texts)
    assert np.array_equal(fresh, wl.TextEncoder(folder).transform(texts))
    assert not np.isclose(fresh, stale).all(axis=1).any()


@pytest.mark.parametrize("first_use", ["fit", "transform"])
def test_a_saved_encoder_notices_new_weights_but_not_a_copy_of_its_own(encoder, first_use, tmp_path):
    folder, config = tmp_path / "model", transformers.BertConfig(**TINY)
    encoder._loaded.preprocessor.save_pretrained(folder)
    transformers.BertModel(config).save_pretrained(folder)
    shutil.copytree(folder, tmp_path / "copy", copy_function=shutil.copyfile)
    before, own = wl.TextEncoder(folder).transform(TEXTS), wl.TextEncoder(folder)
    getattr(own, first_use)(TEXTS)
    own.save(tmp_path / "saved")
    transformers.BertModel(config).save_pretrained(folder)
    with pytest.raises(wl.WeaklabelError, match="has changed"):
        wl.load(tmp_path / "saved").transform(TEXTS)
    assert not np.allclose(wl.load(tmp_path / "saved").fit().transform(TEXTS), before)
    shutil.copytree(tmp_path / "copy", folder, dirs_exist_ok=True)
    np.testing.assert_array_equal(wl.load(tmp_path / "saved").transform(TEXTS), before)


def test_a_saved_encoder_asks_the_hub_for_its_own_commit(encoder, monkeypatch, tmp_path):
    clone(encoder).fit().save(tmp_path / "saved")
    asked, real = [], transformers.AutoModel.from_pretrained
    monkeypatch.setattr(
        transformers.AutoModel, "from_pretrained", lambda *name, **given: asked.append(given) or real(*name, **given)
    )
    wl.load(tmp_path / "saved").transform(["a"])
    assert re.fullmatch("[0-9a-f]{40}", asked[0]["revision"])


@pytest.mark.parametrize("family", ["GPT2", "T5"])
def test_decoders_without_padding_and_encoder_decoders_ignore_the_rest_of_the_batch(family, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(available(TEXT_ENCODER))
    tokenizer.model_input_names, tokenizer.eos_token = ["input_ids", "attention_mask"], "[SEP]"
    config = getattr(transformers, f"{family}Config")(**TINY, vocab_size=len(tokenizer))
    network = transformers.AutoModel.from_config(config).half()
    tokenizer.pad_token = None
    encoder = wl.TextEncoder(tmp_path)
    encoder._part = {"AutoModel": network, "AutoTokenizer": tokenizer}.get
    together = encoder.transform(TEXTS[:2])
    np.testing.assert_allclose(together[1], encoder.transform(TEXTS[1:2])[0], atol=1e-5)


@pytest.mark.parametrize("family", ["CLIP", "ViT"])
def test_an_image_vector_uses_only_weights_that_the_checkpoint_has(family, tmp_path):
    sizes = TINY | {"image_size": 224, "patch_size": 112}
    if family == "CLIP":
        network = transformers.CLIPModel(transformers.CLIPConfig(text_config=TINY, vision_config=sizes))
    else:
        network = transformers.ViTForImageClassification(transformers.ViTConfig(**sizes))
    network.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(f'{{"image_processor_type": "{family}ImageProcessor"}}')
    first, second = (wl.ImageEncoder(tmp_path).transform([np.eye(9)]) for _ in range(2))
    assert first.shape == (1, 4)
    assert np.array_equal(first, second)


def test_a_damaged_cache_and_a_folder_without_a_model_are_named(encoder, tmp_path):
    with pytest.raises(wl.WeaklabelError, match="Cannot load the model"):
        wl.TextEncoder(tmp_path).transform(["a"])
    (tmp_path / "embeddings-1.sqlite").write_bytes(b"not a database" * 20)
    with pytest.raises(wl.WeaklabelError, match="delete it"):
        clone(encoder).set_params(cache=tmp_path).transform(["a"])


def test_a_folder_without_tokenizer_files_is_refused(tmp_path):
    transformers.BertModel(transformers.BertConfig(**TINY)).save_pretrained(tmp_path)
    with pytest.raises(wl.WeaklabelError, match="tokenizer"):
        wl.TextEncoder(tmp_path).transform(["a"])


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
