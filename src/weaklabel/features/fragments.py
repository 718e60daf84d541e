from weaklabel.features.text import Fragments  # noqa: F401
