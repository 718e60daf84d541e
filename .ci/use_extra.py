"""One real use of an extra, in an environment that has only that extra: ``python .ci/use_extra.py EXTRA``."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import urllib.request
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd

import weaklabel as wl

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
DATA, RULES = EXAMPLES / "comments.csv", EXAMPLES / "rules.toml"
COMMAND = [sys.executable, "-m", "weaklabel"]


def workbench(folder: Path) -> None:
    data, rules = shutil.copy(DATA, folder), shutil.copy(RULES, folder)
    arguments = [*COMMAND, "workbench", data, "--rules", rules, "--no-browser"]
    with subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            addresses = (re.search(r"http://127\.0\.0\.1:\S+", line) for line in server.stdout)
            address = next(filter(None, addresses))[0]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=60) as page:
                assert b"<html" in page.read().lower()
        finally:
            server.terminate()


def embed(folder: Path) -> None:
    subprocess.run(
        [*COMMAND, "label", DATA, "--rules", RULES, "--embed", "--out", folder / "out.csv", "--quiet"], check=True
    )
    features = wl.DefaultFeatures(embed=True)
    vectors = features.fit_transform(["a cat", "a kitten", "a bank loan"])[:, features.embedding_columns_].toarray()
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


class _Judge(BaseHTTPRequestHandler):
    """A chat server that calls everything spam."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "spam"}}
        body = json.dumps({"id": "1", "object": "chat.completion", "created": 0, "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def llm(folder: Path) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Judge) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        judge = wl.PromptSource("judge", "any", "{text}", base_url=f"http://127.0.0.1:{server.server_port}/v1")
        votes = wl.SourceSet([judge], ["ham", "spam"]).apply(["free money"], cache=folder / "replies")
        server.shutdown()
    assert votes.to_array().tolist() == [[1]]


def dask(folder: Path) -> None:
    import dask.dataframe as dd
    from distributed import Client

    table = pd.read_csv(DATA, usecols=["text"])
    with Client(host="127.0.0.1", n_workers=1, processes=False, protocol="tcp", dashboard_address=None):
        labelled = wl.label_dask(wl.Pipeline(wl.load_rules(RULES)), dd.from_pandas(table, npartitions=2)).compute()
    assert set(labelled["weak_label"]) == {"ham", "spam"}


def spacy(folder: Path) -> None:
    import spacy

    from weaklabel.compat.snorkel import PandasLFApplier, nlp_labeling_function

    spacy.blank("en").to_disk(folder / "blank")

    @nlp_labeling_function(language=str(folder / "blank"))
    def has_link(row):
        return 1 if any(token.like_url for token in row.doc) else -1

    table = pd.DataFrame({"text": ["see example.com", "a song"]})
    assert PandasLFApplier([has_link]).apply(table, progress_bar=False).tolist() == [[1], [-1]]


def neural(folder: Path) -> None:
    cat, kitten, loan = wl.TextEncoder("sentence-transformers/all-MiniLM-L6-v2").transform(
        ["a cat", "a kitten", "a loan"]
    )
    assert cat @ kitten > cat @ loan
    images = np.random.default_rng(0).integers(256, size=(8, 16, 16, 3), dtype=np.uint8)
    network = wl.CNNModel(image_size=16, max_epochs=1).fit(images, np.eye(2)[np.arange(8) % 2])
    assert network.predict_proba(images).shape == (8, 2)
    assert wl.ImageEncoder("microsoft/resnet-18").transform(images).shape == (8, 512)


if __name__ == "__main__":
    warnings.simplefilter("ignore", wl.WeaklabelWarning)
    uses = {use.__name__: use for use in (workbench, embed, llm, dask, spacy, neural)}
    with tempfile.TemporaryDirectory() as scratch:
        uses[sys.argv[1]](Path(scratch))
    print(f"The extra {sys.argv[1]} works by itself.")
