import numpy as np
import pandas as pd
import pytest

import weaklabel as wl
from weaklabel.features.inputs import as_image, as_texts, image_rows

Image = pytest.importorskip("PIL.Image")
GREY = np.arange(12, dtype=np.uint8).reshape(3, 4) * 20
RGB = np.dstack([GREY] * 3)


def test_every_form_of_an_image_gives_the_same_pixels(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    opaque = np.dstack([RGB, np.full_like(GREY, 255)])
    forms = [RGB, GREY, GREY[..., None], RGB / 255, RGB.astype(int), opaque, Image.fromarray(GREY), tmp_path / "a.png"]
    for row, form in enumerate(image_rows([*forms, str(tmp_path / "a.png")])):
        assert np.array_equal(as_image(form, row), RGB)


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(as_image(tmp_path / "a.png", 0), np.rot90(RGB, -1))


@pytest.mark.parametrize("bad", [None, np.ones(5), np.ones((3, 8, 8)), RGB * 1.0, RGB - 300.0, RGB * np.nan, __file__])
def test_what_is_no_image_names_its_row(bad):
    with pytest.raises(wl.WeaklabelError, match="Row 4"):
        as_image(bad, 4)


def test_texts_come_from_a_column_in_order_and_one_text_alone_is_refused():
    assert as_texts(pd.DataFrame({"body": ["b", None, "a"]}, index=[2, 0, 1])) == ["b", "", "a"]
    with pytest.raises(wl.WeaklabelError, match="Put it in a list"):
        as_texts("one text")
