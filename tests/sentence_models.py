"""Sentence models for tests: the real default, and tiny ones whose answers can be worked out by hand."""

import json

import numpy as np
import pytest

from weaklabel.errors import WeaklabelError
from weaklabel.hub.sentences import DEFAULT_MODEL, SentenceModel

WORDS = ["?", "cat", "dog", "bank", "loan", "the", "кот"]
STATES = np.array([[0, 0, 1], [4, 0, 0], [3, 1, 0], [0, 5, 0], [1, 4, 0], [1, 1, 1], [4, 0, 1]], np.float32)


def default_model():
    """Its name, or a skip without the embed extra or when the hub does not serve it."""
    for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
        pytest.importorskip(module)
    try:
        pytest.importorskip("huggingface_hub").hf_hub_download(DEFAULT_MODEL, "config.json")
    except (OSError, WeaklabelError):
        pytest.skip(f"cannot download {DEFAULT_MODEL}")
    return SentenceModel.find(DEFAULT_MODEL).name


def tiny_model(folder, states=STATES, *, quantised=False, output="last_hidden_state", files=()):
    """A folder whose network gives each word its row of ``states``. ``files`` maps further paths to their JSON."""
    pytest.importorskip("onnxruntime")
    onnx, tokenizers = pytest.importorskip("onnx"), pytest.importorskip("tokenizers")
    make = onnx.helper
    nodes = [make.make_node("Gather", ["states", "input_ids"], ["exact" if quantised else output])]
    if quantised:
        nodes.append(make.make_node("DynamicQuantizeLinear", ["exact"], ["bytes", "scale", "zero"]))
        nodes.append(make.make_node("DequantizeLinear", ["bytes", "scale", "zero"], [output]))
    graph = make.make_graph(
        nodes,
        "tiny",
        [make.make_tensor_value_info("input_ids", onnx.TensorProto.INT64, ["texts", "tokens"])],
        [make.make_tensor_value_info(output, onnx.TensorProto.FLOAT, ["texts", "tokens", 3])],
        [onnx.numpy_helper.from_array(states, "states")],
    )
    folder.mkdir(exist_ok=True)
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=8), folder / "model.onnx")
    tokeniser = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?"))
    tokeniser.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    if hasattr(tokenizers, "Padding"):  # from version 1.0
        tokeniser.padding = tokenizers.Padding(length=16)
    else:
        tokeniser.enable_padding(length=16)
    tokeniser.save(str(folder / "tokenizer.json"))
    for path, content in dict(files).items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(json.dumps(content))
    return folder
