"""A model file whose manifest was tampered with opens, or is refused with a message. It raises nothing else."""

import json
import random
import zipfile
from pathlib import Path

import pytest

import weaklabel as wl

OLD = Path(__file__).parents[1] / "fixtures" / "format1"
STRAYS = [None, -1, 1e308, 10**30, "", "votes", [], {}, {"array": 0}, {"array": -1}, {"tuple": 3}, {"pickle": 0}]
STRAYS += [{"object": "weights", "state": {}}, {"object": "label_model", "state": {"_memory": 1}}]


def places(node):
    for key in node if isinstance(node, dict) else range(min(len(node), 4)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("resaved", [False, True], ids=["format 1", "present format"])
@pytest.mark.parametrize("name", ["models/pipeline.wl", "every_tag/crowd_stream.wl"])
def test_a_changed_manifest_gives_a_model_or_a_clear_error(name, resaved, tmp_path):
    path, rng, refused = OLD / name, random.Random(0), 0
    if resaved:
        wl.load(path).save(path := tmp_path / "resaved")
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    for _ in range(150):
        manifest = json.loads(members["weaklabel.json"])
        holder, key = rng.choice(list(places(manifest)))
        if rng.random() < 0.3:
            del holder[key]
        else:
            holder[key] = rng.choice(STRAYS)
        with zipfile.ZipFile(tmp_path / "changed", "w") as archive:
            for member, content in (members | {"weaklabel.json": json.dumps(manifest)}).items():
                archive.writestr(member, content)
        try:
            wl.load(tmp_path / "changed")
        except wl.WeaklabelError:
            refused += 1
    assert refused > 20
