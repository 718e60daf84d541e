"""How the examples in docstrings are run as tests."""

import re
from importlib.util import find_spec

import pytest

_NEEDS = {
    r"TextEncoder|ImageEncoder|HuggingFaceSource|ZeroShotSource": "transformers",
    r"LSTMModel|CNNModel|TorchModel": "torch",
    r"SimilaritySource|embed=True": "onnxruntime",
    r"\bdask\b|label_dask": "distributed",
    r"Spacy|nlp_labeling_function|NLPLabelingFunction": "spacy",
}


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    """An example may write files."""
    monkeypatch.chdir(tmp_path)


def pytest_ignore_collect(collection_path):
    """A module without examples is not imported, as it may need an extra."""
    if collection_path.suffix == ".py" and ">>>" not in collection_path.read_text("utf-8"):
        return True
    return None


def pytest_collection_modifyitems(items):
    """An example that needs an extra is slow, and is skipped where that extra is missing."""
    for item in items:
        if not isinstance(item, pytest.DoctestItem):
            continue
        code = "".join(example.source for example in item.dtest.examples)
        for pattern, module in _NEEDS.items():
            if re.search(pattern, code):
                item.add_marker(pytest.mark.slow)
                item.add_marker(pytest.mark.skipif(find_spec(module) is None, reason=f"needs {module}"))
