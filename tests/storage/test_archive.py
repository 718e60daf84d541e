import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from capped import with_file_limit, with_spare_memory

import weaklabel as wl
from weaklabel import limits
from weaklabel.storage.atomic import atomic_path
from weaklabel.storage.model_files import FORMAT, save

VOTES = np.array([[0, 0, 1], [1, 1, -1], [-1, 0, 0], [1, -1, 1]])


@pytest.fixture
def path(tmp_path):
    wl.MajorityVote(["ham", "spam"]).fit(VOTES).save(tmp_path / "saved.model")
    return tmp_path / "saved.model"


def forge(path, root, members=(), **fields):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("weaklabel.json", json.dumps({"format": FORMAT, "code": [], "root": root} | fields))
        for number, content in enumerate(members):
            archive.writestr(f"{number}.npy", content)
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_model_predicts_the_same_after_loading(path):
    assert wl.load(path).predict(VOTES).tolist() == ["ham", "spam", "ham", "spam"]


def test_the_same_model_gives_the_same_bytes(path, tmp_path):
    wl.load(path).save(tmp_path / "again.model")
    assert (tmp_path / "again.model").read_bytes() == path.read_bytes()


def test_a_file_cut_anywhere_is_called_damaged(path):
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(wl.WeaklabelError, match="damaged"):
            wl.load(path)


@pytest.mark.slow
def test_a_changed_byte_is_noticed_or_changes_nothing(path, tmp_path):
    whole, broken, noticed = path.read_bytes(), tmp_path / "broken.model", 0
    expected = repr(vars(wl.load(path)))
    for at in range(len(whole)):
        broken.write_bytes(whole[:at] + bytes([whole[at] ^ (1 << at % 8)]) + whole[at + 1 :])
        try:
            assert repr(vars(wl.load(broken))) == expected
        except wl.WeaklabelError:
            noticed += 1
    assert noticed > len(whole) / 2


def test_a_newer_format_asks_for_an_upgrade(path):
    with pytest.raises(wl.WeaklabelError, match=f"format {FORMAT + 1}, newer.*Upgrade"):
        wl.load(forge(path, None, format=FORMAT + 1))


def test_a_kind_of_model_that_this_version_lacks_asks_for_an_upgrade(path):
    with pytest.raises(wl.WeaklabelError, match=r"'invented_later'.*[Uu]pgrade"):
        wl.load(forge(path, {"object": "invented_later", "state": {}}))


@pytest.mark.parametrize(
    ("root", "members"),
    [
        ({"array": 0}, []),
        ({"array": 0}, [npy(np.arange(9))[:-8]]),
        ({"array": 0}, [npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")]),
        ({"surprise": 1}, []),
        ({"keys": [[1]], "values": [2]}, []),
        ({"csr": [{"array": n} for n in range(3)], "shape": [1, 2]}, map(npy, ([1.0], [5], [0, 1]))),
        ({"csr": [{"array": n} for n in range(3)], "shape": [1, 10**30]}, map(npy, ([1.0], [0], [0, 1]))),
    ],
    ids=["missing array", "short array", "huge header", "unknown entry", "bad key", "bad index", "bad shape"],
)
def test_inconsistent_contents_are_called_damaged(path, root, members):
    with pytest.raises(wl.WeaklabelError, match="damaged"):
        wl.load(forge(path, root, members))


@pytest.mark.parametrize("form", ["declared", "undeclared", "object array", "bare pickle"])
def test_no_code_runs_without_trust(path, tmp_path, form):
    code = MakesAFolder(tmp_path / "ran")
    if form == "declared":
        save(code, path)
    elif form == "undeclared":
        forge(path, {"pickle": 0}, [npy(np.frombuffer(pickle.dumps(code), np.uint8))])
    elif form == "object array":
        forge(path, {"array": 0}, [npy(np.array([code]))])
    else:
        path.write_bytes(pickle.dumps(code))
    with pytest.raises(wl.WeaklabelError):
        wl.load(path)
    assert not code.path.exists()


@pytest.mark.parametrize(
    ("code", "message"), [(b"cnot_installed\nthing\n.", "missing module"), (b"\xffjunk", "damaged")]
)
def test_trusted_code_that_cannot_load_says_why(path, code, message):
    with pytest.raises(wl.WeaklabelError, match=message):
        wl.load(forge(path, {"pickle": 0}, [npy(np.frombuffer(code, np.uint8))]), trust_code=True)


def load_with_little_memory(path, setup=""):
    imports = f"from weaklabel import limits\nfrom weaklabel.storage.model_files import load\n{setup}"
    return with_spare_memory(100, imports, f"load({str(path)!r})").stderr.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("member", ["weaklabel.json", "0.npy"])
def test_a_file_that_unpacks_past_the_limit_is_refused_under_a_memory_cap(path, member):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        if member != "weaklabel.json":
            archive.writestr("weaklabel.json", json.dumps({"format": FORMAT, "code": [], "root": {"array": 0}}))
        with archive.open(member, "w") as file:
            for _ in range(limits.MAX_MANIFEST_BYTES // 2**20 + 1):
                file.write(bytes(2**20))
    lowered = "limits.MAX_UNPACKED_BYTES = limits.MAX_MANIFEST_BYTES" if member == "0.npy" else ""
    assert "unpacks to 257 MiB; the limit is 256 MiB" in load_with_little_memory(path, lowered)


@pytest.mark.slow
def test_one_array_named_many_times_cannot_get_round_the_limit(path):
    forge(path, [{"array": 0}] * 10_000, [npy(np.zeros(2**20, np.uint8))])
    assert "damaged" in load_with_little_memory(path)


def test_a_model_too_large_to_load_is_not_saved(path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 20_000)
    with pytest.raises(wl.WeaklabelError, match="the limit is"):
        save([np.zeros(1) for _ in range(200)], path)


@pytest.mark.slow
def test_a_save_that_runs_out_of_space_leaves_the_old_model(path):
    before = path.read_bytes()
    imports = "import numpy\nfrom weaklabel.storage.model_files import save"
    assert "OSError" in with_file_limit(10_000, imports, f"save(numpy.ones(10**5), {str(path)!r})").stderr
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_interrupted_save_leaves_the_old_model(path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(np.ones(3), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_replacing_a_file_keeps_its_links_and_permissions(path, tmp_path):
    path.chmod(0o600)
    (tmp_path / "latest.model").symlink_to(path)
    save("new", tmp_path / "latest.model")
    assert wl.load(path) == "new"
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_longest_file_name_can_be_saved(tmp_path):
    save("value", tmp_path / ("é" * 124 + ".model"))
    assert [wl.load(file) for file in tmp_path.iterdir()] == ["value"]


@pytest.mark.parametrize(("name", "message"), [("none/a.model", "does not exist"), (".", "is a folder")])
def test_a_place_that_cannot_hold_a_file_is_named(tmp_path, name, message):
    with pytest.raises(wl.WeaklabelError, match=message), atomic_path(tmp_path / name):
        pass
