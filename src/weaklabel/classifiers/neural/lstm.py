"""An LSTM over raw text."""

from collections import Counter
from typing import Any

import numpy as np

from weaklabel.classifiers.neural.base import NeuralModel, torch_module
from weaklabel.classifiers.neural.batches import PADDING, UNKNOWN, Inputs
from weaklabel.features.inputs import as_texts
from weaklabel.io.fields import stored
from weaklabel.spans import Spans, tokens

_MAX_VOCABULARY = 50_000
_MIN_COUNT = 2


@stored(
    "lstm_model",
    "spans window max_words hidden_size max_epochs patience batch_size learning_rate device random_state",
    "vocabulary_ n_classes_ weights_ losses_",
)
class LSTMModel(NeuralModel):
    """A bidirectional LSTM that learns its word vectors from the training texts. It reads their first ``max_words``.

    With ``spans``, ``X`` is a table, and the model reads each row's marked spans with ``window`` words around each.
    """

    def __init__(
        self,
        *,
        spans: Spans | None = None,
        window: int = 10,
        max_words: int = 256,
        hidden_size: int = 64,
        max_epochs: int = 30,
        patience: int = 3,
        batch_size: int = 64,
        learning_rate: float = 0.003,
        device: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.spans = spans
        self.window = window
        self.max_words = max_words
        self.hidden_size = hidden_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.device = device
        self.random_state = random_state

    def _inputs(self, X: Any, *, learn: bool) -> Inputs:
        texts = as_texts(X) if self.spans is None else self.spans.marked(X, window=self.window)
        rows = [tokens(text)[: self.max_words] for text in texts]
        if learn:
            counts = Counter(word for row in rows for word in row)
            self.vocabulary_ = [word for word, count in counts.most_common(_MAX_VOCABULARY) if count >= _MIN_COUNT]
        number = {word: position for position, word in enumerate(self.vocabulary_, UNKNOWN + 1)}
        numbered = [np.array([number.get(word, UNKNOWN) for word in row] or [UNKNOWN], np.int32) for row in rows]
        lengths = np.array([len(row) for row in numbered])

        def take(picked: np.ndarray) -> np.ndarray:
            filled = np.arange(lengths[picked].max()) < lengths[picked, None]
            batch = np.full(filled.shape, PADDING, np.int64)
            batch[filled] = np.concatenate([numbered[row] for row in picked])
            return batch

        return Inputs(len(rows), take, lengths)

    def _network(self) -> Any:
        words = len(self.vocabulary_) + UNKNOWN + 1
        return torch_module("networks").TextNetwork(words, self.hidden_size, self.n_classes_)
