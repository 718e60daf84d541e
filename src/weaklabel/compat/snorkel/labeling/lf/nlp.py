"""Labelling functions that are given a text parsed by spaCy."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from weaklabel.compat.snorkel.labeling.functions import LabelingFunction
from weaklabel.compat.snorkel.map import MemoKey
from weaklabel.compat.snorkel.preprocess.nlp import EN_CORE_WEB_SM, SpacyPreprocessor
from weaklabel.errors import WeaklabelError

__all__ = ["NLPLabelingFunction", "nlp_labeling_function"]

_shared_parser = lru_cache(maxsize=8)(SpacyPreprocessor)


class NLPLabelingFunction(LabelingFunction):
    """Runs ``pre`` and then a ``SpacyPreprocessor``. Functions with the same options share one parse of each row."""

    def __init__(
        self,
        name: str,
        f: Callable[..., int],
        resources: Mapping[str, Any] | None = None,
        pre: Sequence[Any] | None = None,
        text_field: str = "text",
        doc_field: str = "doc",
        language: str = EN_CORE_WEB_SM,
        disable: Sequence[str] | None = None,
        memoize: bool = True,
        memoize_key: MemoKey = None,
        gpu: bool = False,
    ) -> None:
        parser = _shared_parser(text_field, doc_field, language, tuple(disable or ()), tuple(pre or ()), gpu=gpu)
        super().__init__(name, f, resources, [parser])


def nlp_labeling_function(
    name: str | None = None,
    resources: Mapping[str, Any] | None = None,
    pre: Sequence[Any] | None = None,
    text_field: str = "text",
    doc_field: str = "doc",
    language: str = EN_CORE_WEB_SM,
    disable: Sequence[str] | None = None,
    memoize: bool = True,
    memoize_key: MemoKey = None,
    gpu: bool = False,
) -> Callable[[Callable[..., int]], NLPLabelingFunction]:
    """Decorate a function to make an ``NLPLabelingFunction``."""
    if callable(name):
        raise WeaklabelError("This decorator is missing parentheses: write @nlp_labeling_function().")
    options = resources, pre, text_field, doc_field, language, disable, memoize, memoize_key, gpu
    return lambda f: NLPLabelingFunction(name or f.__name__, f, *options)
