"""The real Hugging Face models that tests use."""

import pytest

TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ENTAILMENT = "cross-encoder/nli-MiniLM2-L6-H768"
CONVOLUTIONAL = "microsoft/resnet-18"
VISION_TRANSFORMER = "facebook/dinov2-small"


def available(model):
    """The model's name, or a skip without the neural extra or when the hub does not serve it."""
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    try:
        pytest.importorskip("huggingface_hub").hf_hub_download(model, "config.json")
    except OSError:
        pytest.skip(f"cannot download {model}")
    return model
