"""A preprocessor that parses text with spaCy, which is imported only when one is made."""

from collections.abc import Sequence
from typing import Any

from weaklabel.compat.snorkel.map import MemoKey
from weaklabel.compat.snorkel.preprocess import Preprocessor
from weaklabel.errors import WeaklabelError, require

__all__ = ["SpacyPreprocessor"]

EN_CORE_WEB_SM = "en_core_web_sm"


class SpacyPreprocessor(Preprocessor):
    """Puts the ``Doc`` of ``text_field`` in ``doc_field``. ``language`` is an installed pipeline or its folder."""

    def __init__(
        self,
        text_field: str,
        doc_field: str,
        language: str = EN_CORE_WEB_SM,
        disable: Sequence[str] | None = None,
        pre: Sequence[Any] | None = None,
        memoize: bool = False,
        memoize_key: MemoKey = None,
        gpu: bool = False,
    ) -> None:
        super().__init__(type(self).__name__, {"text": text_field}, {"doc": doc_field}, pre, memoize, memoize_key)
        spacy, self.gpu = require("spacy", "spacy"), gpu
        if gpu:
            spacy.prefer_gpu()
        try:
            self._nlp = spacy.load(language, disable=list(disable or ()))
        except OSError as error:
            raise WeaklabelError(
                f"spaCy cannot load {str(language)!r}. Give a pipeline's folder, or install one, "
                f"as with: python -m spacy download {EN_CORE_WEB_SM}"
            ) from error

    def run(self, text: str) -> dict[str, Any]:  # type: ignore[override]
        return {"doc": self._nlp(text)}
