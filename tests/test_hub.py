import subprocess
import sys

import pytest

WITHOUT_THE_EXTRA = """
import sys
from importlib.abc import MetaPathFinder

import weaklabel.compat.snorkel.labeling.model.label_model
assert not {"spacy", "dask", "torch", "snorkel", "transformers", "huggingface_hub"} & set(sys.modules)

class Absent(MetaPathFinder):
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("torch", "transformers", "huggingface_hub"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
import weaklabel as wl

wl.LSTMModel().save(sys.argv[1])
for use in (
    lambda: wl.load(sys.argv[1]).fit(["a"], [[0, 1]]),
    lambda: wl.CNNModel().fit(["a.png"], [[0, 1]]),
    lambda: wl.TorchModel(None).fit([[1.0]], [[0, 1]]),
    lambda: wl.TextEncoder("model").transform(["a"]),
    lambda: wl.ImageEncoder("model").transform(["a.png"]),
    lambda: wl.SourceSet([wl.HuggingFaceSource("a", "model")], [0, 1]),
    lambda: wl.SourceSet([wl.ZeroShotSource("a")], [0, 1]),
):
    try:
        use()
    except wl.WeaklabelError as error:
        print(error)
"""


@pytest.mark.slow
def test_without_the_extra_everything_imports_and_each_use_names_the_install_command(tmp_path):
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA, tmp_path / "model"]
    messages = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert ['pip install ".[neural]"' in message for message in messages] == [True] * 7
