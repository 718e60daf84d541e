from weaklabel.features.columns import Landmarks  # noqa: F401
