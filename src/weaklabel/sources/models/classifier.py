"""A fitted classifier as a source."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from weaklabel.errors import WeaklabelError
from weaklabel.sources.base import Source, check_accuracy, check_count, check_name
from weaklabel.sources.models.voting import check_confidence, confident_votes, mapped_codes, naming, on_written
from weaklabel.sources.rows import Rows
from weaklabel.storage.fields import stored
from weaklabel.votes.classes import Classes


@stored("classifier_source", "name model version takes_text columns mapping min_confidence batch_size soft accuracy")
class ClassifierSource(Source):
    """A source that votes with a fitted classifier, such as last year's model.

    Parameters
    ----------
    name : str
        The source's name.
    model : classifier
        Anything with scikit-learn's ``classes_``, and ``predict_proba`` or ``predict``.
    column : str or list of str, default="text"
        What the model reads. One column is handed to it as a list of texts, and a list of columns as a data frame.
    mapping : dict, optional
        From the model's labels to your classes, or to None to abstain. A label that is a class needs no entry.
    min_confidence : float, default=0
        It abstains where the probability of its vote is lower than this.
    batch_size : int, optional
        The most rows to give the model at once.
    version : str or int, optional
        Stands for the model in the vote cache, if that cannot inspect it. Change it whenever the model changes.
    soft : bool, default=False
        Whether to vote with its probabilities, and not just for the most probable class.
    accuracy : float, optional
        The share of its votes that you expect to be right.

    Examples
    --------
    >>> import weaklabel as wl
    >>> from sklearn.feature_extraction.text import CountVectorizer
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> from sklearn.pipeline import make_pipeline
    >>> model = make_pipeline(CountVectorizer(), MultinomialNB()).fit(["nice song", "free cash"], ["ok", "junk"])
    >>> old = wl.ClassifierSource("old", model, mapping={"ok": "ham", "junk": "spam"})
    >>> wl.SourceSet([old], ["ham", "spam"]).apply(["a song", "cash now"]).to_frame()["old"].tolist()
    ['ham', 'spam']
    """

    def __init__(
        self,
        name: str,
        model: Any,
        *,
        column: str | Sequence[str] = "text",
        mapping: Mapping[Any, Any] | None = None,
        min_confidence: float = 0.0,
        batch_size: int | None = None,
        version: str | int | None = None,
        soft: bool = False,
        accuracy: float | None = None,
    ) -> None:
        self.name, self.model, self.version, self.soft = check_name(name), model, version, bool(soft)
        self.takes_text = isinstance(column, str)
        self.columns = (column,) if isinstance(column, str) else tuple(column)
        self.mapping, self.min_confidence = dict(mapping or {}), check_confidence(min_confidence)
        self.batch_size = None if batch_size is None else check_count(batch_size, "batch_size")
        self.accuracy = check_accuracy(accuracy, name)
        if not hasattr(model, "classes_") or not (hasattr(model, "predict") or hasattr(model, "predict_proba")):
            raise WeaklabelError(f"Source {name!r} needs a fitted classifier, with classes_ and predict. Fit it first.")
        if (min_confidence or soft) and not hasattr(model, "predict_proba"):
            raise WeaklabelError(
                f"Source {name!r}: {'soft' if soft else 'min_confidence'} needs predict_proba, which "
                f"{type(model).__name__} lacks. Wrap it in scikit-learn's CalibratedClassifierCV."
            )

    def check(self, classes: Classes) -> None:
        with naming(self.name):
            mapped_codes(self._labels, classes, self.mapping)

    def vote(self, rows: Rows, classes: Classes) -> np.ndarray:
        return self._on_inputs(rows, lambda inputs: self._predict(inputs, classes))

    def definition(self) -> Any:
        definition = self.model, self.columns, self.takes_text, self.mapping, self.min_confidence
        return (*definition, "soft") if self.soft else definition

    def _on_inputs(self, rows: Rows, predict: Callable[[Any], np.ndarray]) -> np.ndarray:
        """Call ``predict`` with the rows in the form that the model was fitted on."""
        if self.takes_text:
            return on_written(rows.texts((self.columns or ())[0]), predict)
        frame = rows.frame(self.columns)
        fitted_on_array = hasattr(self.model, "n_features_in_") and not hasattr(self.model, "feature_names_in_")
        return predict(frame.to_numpy() if fitted_on_array else frame)

    @property
    def _labels(self) -> list[Any]:
        return [label.item() if isinstance(label, np.generic) else label for label in self.model.classes_]

    def _predict(self, inputs: Any, classes: Classes) -> np.ndarray:
        if hasattr(self.model, "predict_proba"):
            proba = self.model.predict_proba(inputs)
        else:
            proba = np.asarray(self.model.predict(inputs))[:, None] == np.asarray(self.model.classes_)
        return confident_votes(proba, self._labels, classes, self.mapping, self.min_confidence, self.soft)
