"""Moved to ``inputs``."""

from weaklabel.features.inputs import as_image, as_texts, image_rows

__all__ = ["as_image", "as_texts", "image_rows"]
