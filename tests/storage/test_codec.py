import math
from collections import OrderedDict, deque
from functools import cached_property
from threading import Lock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

import weaklabel as wl
from weaklabel.storage.fields import FIELDS, stored
from weaklabel.storage.model_files import save


@stored("test_box", "content")
class Box:
    def __init__(self, content):
        self.content = content

    @cached_property
    def lock(self):
        return Lock()


class BiggerBox(Box):
    pass


@pytest.fixture(scope="module")
def again(tmp_path_factory):
    path = tmp_path_factory.mktemp("codec") / "value.model"

    def again(value, **options):
        save(value, path)
        return wl.load(path, **options)

    return again


keys = st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["array", "pickle", "object", "tuple"])
plain = st.recursive(
    keys | st.floats(),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys | st.tuples(keys), inner),
    max_leaves=10,
)


@given(plain)
def test_plain_values_come_back_with_their_types_and_order(again, value):
    assert repr(again(value)) == repr(value)


@given(
    arrays.arrays(
        arrays.scalar_dtypes() | arrays.unicode_string_dtypes(max_len=3), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    st.booleans(),
)
def test_arrays_come_back_bit_for_bit(again, array, transposed):
    array = array.T if transposed else array
    loaded = again(array)
    assert (loaded.dtype, loaded.shape, loaded.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert loaded.flags.writeable


def test_object_arrays_need_no_trust(again):
    array = np.array([["a", 1], [None, (2, 3)]], dtype=object)
    assert again(array).tolist() == array.tolist()


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_matrices_keep_their_values(again, kind):
    dense = np.array([[0, 1.5, 0], [2, 0, 0]], np.float32)
    np.testing.assert_array_equal(again(kind(dense)).toarray(), dense, strict=True)


def test_numpy_scalars_become_plain_numbers(again):
    assert again([np.int8(3), np.float32(0.5), np.True_, np.str_("a")]) == [3, 0.5, True, "a"]
    assert math.isnan(again(np.float64("nan")))


@pytest.mark.parametrize("value", [np.longdouble(1) / 3, np.datetime64(1, "ns"), np.timedelta64(1, "D")])
def test_scalars_with_no_plain_equal_are_kept_exactly(again, value):
    assert repr(again(value)) == repr(value)


def test_a_stored_class_keeps_its_attributes_but_not_its_cache(again):
    box = Box(Box(np.arange(3)))
    assert not box.lock.locked()
    loaded = again(box)
    assert list(vars(loaded)) == ["content"]
    assert loaded.content.content.tolist() == [0, 1, 2]


def test_two_classes_cannot_share_a_tag():
    with pytest.raises(TypeError, match="test_box"):
        stored("test_box")(BiggerBox)


@pytest.mark.parametrize("value", [BiggerBox(1), OrderedDict(a=1), len], ids=["subclass", "dict subclass", "function"])
def test_anything_else_is_code_and_needs_trust(again, value):
    with pytest.raises(wl.WeaklabelError, match="trust_code=True"):
        again(Box([value]))


def test_trusted_code_works_after_loading(again):
    offset = 2
    assert again(Box(lambda number: number + offset), trust_code=True).content(1) == 3


def test_what_cannot_be_saved_is_named(again):
    with pytest.raises(wl.WeaklabelError, match="Cannot save lock"):
        again(Box(Lock()))


@pytest.mark.parametrize("wrap", [list, deque], ids=["as data", "inside a pickle"])
def test_renaming_an_attribute_does_not_change_what_a_file_holds(wrap, tmp_path, monkeypatch):
    save(wrap([Box(7)]), tmp_path / "box")
    monkeypatch.setitem(FIELDS, "test_box", {"content": "_renamed"})
    assert vars(wl.load(tmp_path / "box", trust_code=True)[0]) == {"_renamed": 7}


def test_an_attribute_that_a_user_added_is_kept(again):
    box = Box(1)
    box.note = "mine"
    assert vars(again(box)) == {"content": 1, "note": "mine"}
