"""Run a sentence model's files with ONNX Runtime: tokenise, apply the network, and pool its states."""

import hashlib
import json
import mmap
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from weaklabel.compiled import in_threads
from weaklabel.errors import listing, require

SETTINGS_FILES = (
    "1_Pooling/config.json",
    "config.json",
    "config_sentence_transformers.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
)
# Each takes the tokens' states, (texts, tokens, width). Scale does not matter, as vectors get unit length.
_POOLING: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "weightedmean": lambda states: np.arange(1, states.shape[1] + 1, dtype=np.float32) @ states,
    "lasttoken": lambda states: states[:, -1],
}
_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 16_384
_CPU, _GPU = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxNetwork:
    """A tokeniser, an ONNX session and the pooling, as the files of sentence-transformers describe them.

    ``weights`` lists the network's file and then its data files. ``digest`` covers all that a vector depends on.
    """

    def __init__(self, folder: Path, weights: Sequence[Path]) -> None:
        pooling, config, prompts, sentence, tokeniser_config = (read_json(folder / path) for path in SETTINGS_FILES)
        tokeniser_file = folder / "tokenizer.json"
        truncation = read_json(tokeniser_file).get("truncation") or {}
        most_tokens = sentence.get("max_seq_length") or _lowest_stated_length(truncation, tokeniser_config, config)
        self._tokeniser = _tokeniser(tokeniser_file, most_tokens)
        self._pooling = _pooling_modes(pooling)
        self._prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name"), "")
        self._lower_case = bool(sentence.get("do_lower_case"))
        self.digest = _digest([*weights, tokeniser_file], [most_tokens, self._pooling, self._prompt, self._lower_case])

        is_quantised = _scales_whole_batches(weights[0])
        self._session = _session(weights[0], try_gpu=not is_quantised)
        on_gpu = _GPU in self._session.get_providers()
        self._batch_tokens = 1 if is_quantised else _GPU_BATCH_TOKENS if on_gpu else _BATCH_TOKENS
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self.pools_itself = "sentence_embedding" in outputs
        self._output = "sentence_embedding" if self.pools_itself else outputs[0]
        if self._output == "logits":
            raise ValueError("it is a classifier or a language model, and gives no embeddings.")
        self.width = self._run([self.token_ids("a")]).shape[1]

    def token_ids(self, text: str) -> list[int]:
        text = (self._prompt + text.strip()).encode(errors="replace").decode()
        return self._tokeniser.encode(text.lower() if self._lower_case else text).ids

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A vector of unit length for each text. The batches run side by side, each on one core."""
        ids = [self.token_ids(text) for text in texts]
        batches = self._batches(ids)
        results = in_threads(lambda rows: self._run([ids[row] for row in rows]), batches)
        vectors = np.zeros((len(texts), self.width), np.float32)
        for rows, result in zip(batches, results, strict=True):
            vectors[rows] = result
        return vectors

    def _batches(self, ids: list[list[int]]) -> list[list[int]]:
        """Only texts with as many tokens share a batch: none is padded, so none depends on the others."""
        rows_of_length = defaultdict(list)
        for row, tokens in enumerate(ids):
            if tokens:
                rows_of_length[len(tokens)].append(row)
        batches = []
        for length, rows in rows_of_length.items():
            size = max(1, self._batch_tokens // length)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        return batches

    def _run(self, batch: list[list[int]]) -> np.ndarray:
        ids = np.array(batch, np.int64)
        known_inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.zeros_like(ids) + np.arange(ids.shape[1]),
        }
        inputs = {name: value for name, value in known_inputs.items() if name in self._inputs}
        vectors = self._session.run([self._output], inputs)[0].astype(np.float32, copy=False)
        if vectors.ndim == 3:
            vectors = np.hstack([_POOLING[mode](vectors) for mode in self._pooling])
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def read_json(path: Path) -> Any:
    """A settings file's content. Each is optional, so a missing one is empty."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def has_gpu_runtime() -> bool:
    """Whether the installed ONNX Runtime is a build for CUDA."""
    return _GPU in require("onnxruntime", "embed").get_available_providers()


def _tokeniser(file: Path, most_tokens: int) -> Any:
    """An object whose ``encode`` cuts a text off at that many tokens, and does not pad it."""
    tokenizers = require("tokenizers", "embed")
    tokeniser = tokenizers.Tokenizer.from_file(str(file))
    if hasattr(tokeniser, "compile"):  # from version 1.0, a tokeniser is first edited and then compiled
        tokeniser.padding = None
        tokeniser.truncation = tokenizers.Truncation(max_length=most_tokens)
        return tokeniser.compile()
    tokeniser.no_padding()
    tokeniser.enable_truncation(most_tokens)
    return tokeniser


def _lowest_stated_length(truncation: dict[str, Any], tokeniser: dict[str, Any], config: dict[str, Any]) -> int:
    positions = config.get("max_position_embeddings", 512)
    if "roberta" in config.get("model_type", ""):
        positions -= 2  # which it reserves
    return int(min(filter(None, [truncation.get("max_length"), tokeniser.get("model_max_length"), positions])))


def _pooling_modes(config: dict[str, Any]) -> list[str]:
    """Older files have a flag for each mode, such as ``pooling_mode_cls_token``; newer ones name the modes."""
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if key.startswith("pooling_mode_") and on]
    named = config.get("pooling_mode") or flags or "mean"
    modes = [mode.partition("_")[0] for mode in ([named] if isinstance(named, str) else named)]
    unknown = set(modes) - set(_POOLING)
    if unknown:
        raise ValueError(f"its pooling, {listing(unknown)}, is not one of {listing(_POOLING)}.")
    return modes


def _session(file: Path, try_gpu: bool) -> Any:
    runtime = require("onnxruntime", "embed")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # its errors arrive as exceptions too
    options.intra_op_num_threads = 1  # short texts gain more from a batch on each core
    # TF32 keeps ten bits of each number, so a model would answer differently on a GPU and on a CPU.
    gpu = [(_GPU, {"use_tf32": "0"})] if try_gpu and has_gpu_runtime() else []
    return runtime.InferenceSession(str(file), options, providers=[*gpu, _CPU])


def _scales_whole_batches(file: Path) -> bool:
    """Dynamic quantisation does, so such a network must read each text alone. A file spells out its operators."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(b"DynamicQuantize") >= 0


def _digest(files: Sequence[Path], settings: list[Any]) -> str:
    whole = hashlib.sha256(json.dumps(settings).encode())
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
